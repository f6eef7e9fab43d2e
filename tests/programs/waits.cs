using System.Threading;
using Microsoft.Win32.SafeHandles;

// The runtime replaces the class library's monitors and wait handles, down to how they refuse.
object gate = new();
Explain(() => Monitor.Enter(null!));
Explain(() => Monitor.Exit(null!));
Explain(() => Monitor.TryEnter(null!));
Explain(() => Monitor.IsEntered(null!));
Explain(() => Monitor.Wait(null!));
Explain(() => Monitor.Pulse(null!));
Explain(() => Monitor.Exit(gate));
Explain(() => Monitor.Wait(gate));
Explain(() => Monitor.PulseAll(gate));
Explain(() => Monitor.Wait(gate, -2));
Explain(() => Monitor.TryEnter(gate, -2));
lock (gate)
{
    var watch = System.Diagnostics.Stopwatch.StartNew();
    Show((Monitor.Wait(gate, TimeSpan.FromMilliseconds(10)), watch.Elapsed < TimeSpan.FromSeconds(30), Monitor.IsEntered(gate)));
    Explain(() => Monitor.Wait(gate, TimeSpan.FromDays(-1)));
    OnThread(() => Show((Monitor.TryEnter(gate), Monitor.TryEnter(gate, 5), Monitor.IsEntered(gate))));
}

using AutoResetEvent auto = new(false);
using ManualResetEvent set = new(true);
using Semaphore full = new(1, 1);
using Mutex mutex = new();
Explain(() => full.Release());
Explain(mutex.ReleaseMutex);
Explain(() => WaitHandle.SignalAndWait(full, set));
Explain(() => WaitHandle.SignalAndWait(mutex, set));
Show((WaitHandle.SignalAndWait(auto, set), auto.WaitOne(0), auto.WaitOne(0)));
Explain(() => WaitHandle.WaitAll([set, auto, set]));
Show((WaitHandle.WaitAny([auto, set, set]), WaitHandle.WaitAll([set])));
using ManualResetEvent disguised = new(false) { SafeWaitHandle = new SafeWaitHandle(full.SafeWaitHandle.DangerousGetHandle(), ownsHandle: false) };
using ManualResetEvent empty = new(false) { SafeWaitHandle = new SafeWaitHandle() };
Explain(() => disguised.Set());
Explain(() => disguised.Reset());
Explain(() => empty.WaitOne());
OnThread(() => mutex.WaitOne());
Explain(() => WaitHandle.WaitAny([auto, mutex]));

string name = $"waits{Environment.ProcessId}";
Show(Mutex.TryOpenExisting(name, out _));
using (Mutex first = new(true, name, out bool isNew), second = new(true, $@"Local\{name}", out bool isNewAgain), global = new(false, $@"Global\{name}", out bool isOther))
{
    Show((isNew, isNewAgain, isOther));
    OnThread(() => Show((second.WaitOne(5), global.WaitOne(0))));
    Explain(() => global.WaitOne());
    global.ReleaseMutex();
    Explain(() => WaitHandle.WaitAny([first, auto]));
    Show(WaitHandle.WaitAny([second]));
    first.ReleaseMutex();
    second.ReleaseMutex();
    Explain(first.ReleaseMutex);
}
Show(Mutex.TryOpenExisting(name, out _));
Explain(() => new Mutex(false, "a/b").Dispose());
Try(() => new Mutex(false, $@"a\{name}").Dispose());
Try(() => new Mutex(false, new string('n', 300)).Dispose());
Explain(() => new Semaphore(0, 1, name).Dispose());

Lock modern = new();
Thread main = Thread.CurrentThread;
using ManualResetEventSlim slim = new();
long contentions = Monitor.LockContentionCount;
lock (gate)
    lock (modern)
        foreach (Action wait in new Action[] { () => Thread.Sleep(Timeout.Infinite), () => Monitor.Enter(gate), modern.Enter, () => auto.WaitOne(), slim.Wait, () => main.Join(200) })
        {
            var thread = new Thread(() => Try(wait));
            thread.Start();
            SpinWait.SpinUntil(() => thread.ThreadState != ThreadState.Running);
            thread.Interrupt();
            thread.Join();
            thread.Interrupt();
            Show(thread.ThreadState);
        }
Show(Monitor.LockContentionCount - contentions >= 2);
foreach (Action wait in new Action[] { () => Thread.Sleep(0), () => set.WaitOne(0), () => WaitHandle.SignalAndWait(auto, set) })
{
    main.Interrupt();
    Try(wait);
}
Show(auto.WaitOne(0));
var early = new Thread(() => Try(() => Thread.Sleep(Timeout.Infinite)));
Explain(early.Join);
early.Interrupt();
early.Start();
early.Join();
OnThread(() => Show((Thread.CurrentThread.ManagedThreadId == Environment.CurrentManagedThreadId, new System.Diagnostics.StackTrace().GetFrames()[^1].GetMethod()!.Name)));

static void OnThread(Action work)
{
    var thread = new Thread(() => work());
    thread.Start();
    thread.Join();
}

static void Explain(Action action)
{
    try { action(); Console.WriteLine("no exception"); }
    catch (Exception e) { Console.WriteLine($"{e.GetType().Name} {e.HResult:X} {e.Message} {e.InnerException?.GetType().Name} {(e as ArgumentOutOfRangeException)?.ActualValue}"); }
}
