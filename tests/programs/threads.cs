using System.Collections.Concurrent;
using System.Threading;
using System.Threading.Channels;
using System.Threading.Tasks;

object gate = new();
Lock modern = new();
int locked = 0, viaLock = 0, atomic = 0;
var queue = new ConcurrentQueue<string>();
Thread[] workers = [.. Enumerable.Range(0, 4).Select(id => new Thread(() =>
{
    for (int i = 0; i < 20000; i++)
    {
        lock (gate) locked++;
        lock (modern) viaLock++;
        Interlocked.Increment(ref atomic);
        PerThread.Count++;
        if (i % 16 == 0) queue.Enqueue(new string('x', i % 50));
    }
    queue.Enqueue(Text(PerThread.Count + Slow.Value + (id % 2 == 0 ? Left.Value : Right.Value) * 0));
    PerThread.Synchronized();
}))];
Show(workers[0].ThreadState);
Array.ForEach(workers, w => w.Start());
Array.ForEach(workers, w => w.Join());
Show((locked, viaLock, atomic, queue.Sum(s => s.Length), PerThread.Count, PerThread.Calls, Slow.Runs, workers[0].IsAlive));
Try(workers[0].Start);
Try(() => Monitor.Exit(gate));

bool ready = false, stop = false;
string heard = "";
var spinner = new Thread(() => { while (!Volatile.Read(ref stop)) { } });
var waiter = new Thread(() => { lock (gate) lock (gate) { while (!ready) Monitor.Wait(gate); heard = "pulsed"; } Try(() => Thread.Sleep(Timeout.Infinite)); });
spinner.Start();
waiter.Start();
GC.Collect();
lock (gate) { ready = true; Monitor.PulseAll(gate); Show(Monitor.Wait(new Func<object>(() => gate)(), 20)); }
Volatile.Write(ref stop, true);
SpinWait.SpinUntil(() => { lock (gate) return waiter.ThreadState == ThreadState.WaitSleepJoin; });
Thread.Sleep(100);
waiter.Interrupt();
waiter.Join();
Show(heard);
for (int i = 0; i < 2000; i++) Monitor.Enter(gate);
for (int i = 0; i < 2000; i++) Monitor.Exit(gate);
Show(Monitor.IsEntered(gate));

using AutoResetEvent auto = new(true);
using ManualResetEvent manual = new(false);
using Semaphore semaphore = new(1, 2);
using Mutex mutex = new();
Show((WaitHandle.WaitAny([manual, auto]), auto.WaitOne(5), WaitHandle.WaitAll([semaphore, manual], 5), semaphore.Release()));
Try(() => semaphore.Release());
Try(mutex.ReleaseMutex);
var abandoner = new Thread(() => mutex.WaitOne());
abandoner.Start();
abandoner.Join();
Try(() => mutex.WaitOne());
using (new Timer(_ => manual.Set(), null, 10, Timeout.Infinite))
    Show(manual.WaitOne());

var flowing = new AsyncLocal<string> { Value = "flows" };
Show(await Task.WhenAll(Enumerable.Range(0, 5).Select(async n => { await Task.Delay(5 - n); await Task.Yield(); return flowing.Value + n; })));
var channel = Channel.CreateBounded<int>(3);
Task producer = Task.Run(async () => { await foreach (int n in Count(200)) await channel.Writer.WriteAsync(n); channel.Writer.Complete(); });
Show(await channel.Reader.ReadAllAsync().SumAsync());
await producer;
using var cancellation = new CancellationTokenSource(10);
try { await Task.Delay(Timeout.Infinite, cancellation.Token); } catch (OperationCanceledException e) { Show(e.GetType()); }
try { await FailLater(); } catch (FormatException e) { Show(e.Message + e.StackTrace!.Contains("FailLater", StringComparison.Ordinal)); }
var squares = new ConcurrentDictionary<int, long>();
Parallel.For(0, 2000, n => squares.AddOrUpdate(n % 7, n, (_, total) => total + n));
Show(squares.OrderBy(p => p.Key));
Show(Enumerable.Range(0, 5000).AsParallel().Where(n => n % 3 == 0).Sum());

static async ValueTask FailLater()
{
    await Task.Yield();
    throw new FormatException("later");
}

static async IAsyncEnumerable<int> Count(int limit)
{
    for (int i = 0; i < limit; i++)
    {
        await Task.Yield();
        yield return i;
    }
}

internal static class PerThread
{
    [ThreadStatic] public static int Count;
    public static int Calls { get; private set; }
    [MethodImpl(MethodImplOptions.Synchronized)] public static void Synchronized() => Calls += Monitor.IsEntered(typeof(PerThread)) ? 1 : 0;
}

internal static class Slow
{
    public static readonly int Value;
    public static readonly int Runs;
    static Slow() { Runs++; Thread.Sleep(30); Value = 7; }
}

// Two threads that start from opposite ends must not deadlock.
internal static class Left { public static readonly int Value; static Left() { Thread.Sleep(20); Value = Right.Value + 1; } }
internal static class Right { public static readonly int Value; static Right() { Thread.Sleep(20); Value = Left.Value + 1; } }
