#pragma warning disable SYSLIB0006, SYSLIB0024 // obsolete only because .NET lacks them
using System;
using System.Diagnostics;
using System.Linq;
using System.Runtime.CompilerServices;
using System.Threading;
using System.Threading.Tasks;
using Cloister;

// Waits and locks, where they meet aborts and domains.
internal static partial class Scenarios
{
    public static void UnloadEndsEveryWait()
    {
        var host = new Host();
        AppDomain domain = AppDomain.CreateDomain("waiter");
        domain.SetData("host", host);
        int count = Make(domain).Run(static () =>
        {
            var host = (Host)AppContext.GetData("host")!;
            object gate = new(), signal = new();
            Lock modern = new();
            Thread caller = Thread.CurrentThread;
            Mutex named = new(true, $"scenario{Environment.ProcessId}");
            Process silent = Process.Start(new ProcessStartInfo("cat") { RedirectStandardInput = true, RedirectStandardOutput = true, RedirectStandardError = true })!;
            Monitor.Enter(gate);
            modern.Enter();
            Task.Delay(1).Wait(); // leaves the pool and the timer thread idle
            Action[] waits = [() => Monitor.Enter(gate), modern.Enter, caller.Join, () => named.WaitOne(), new ManualResetEventSlim().Wait, new SemaphoreSlim(0).Wait,
                new TaskCompletionSource().Task.Wait, () => WaitHandle.WaitAny([new AutoResetEvent(false), new Semaphore(0, 1)]), () => silent.ReadAllText(),
                () => { lock (signal) Monitor.Wait(signal); }];
            using var started = new CountdownEvent(waits.Length);
            foreach (Action wait in waits)
                new Thread(() => { try { started.Signal(); wait(); } catch (ThreadAbortException) { host.Tell("aborted"); } }).Start();
            started.Wait();
            return waits.Length;
        });
        Thread.Sleep(200);
        Equal(0, host.Heard().Length);
        AppDomain.Unload(domain);
        Equal(count, host.Heard().Length);
    }

    public static void AbortsLeaveLocksWhole()
    {
        Lock modern = new();
        using ReaderWriterLockSlim shared = new();
        using ManualResetEventSlim slim = new(false, spinCount: 0);
        Action[] uses = [() => { lock (modern) Thread.SpinWait(1); }, () => { slim.Reset(); slim.Set(); slim.Wait(1); },
            () => { shared.EnterReadLock(); try { } finally { shared.ExitReadLock(); } }, () => Task.Run(static () => { }).Wait()];
        foreach (Action use in uses)
            for (int round = 0; round < 25; round++)
            {
                Thread[] users = [.. Enumerable.Range(0, 2).Select(_ => new Thread(() => { for (; ; ) use(); }))];
                Array.ForEach(users, user => user.Start());
                Thread.Sleep(1);
                Array.ForEach(users, user => user.Abort());
                Array.ForEach(users, user => user.Join());
            }
        Equal(true, Task.Run(() => Array.ForEach(uses, use => use())).Wait(20_000));
        Equal((0, true), (shared.CurrentReadCount, modern.TryEnter()));
    }

    public static void AWrappedAbortIsStillAnAbort()
    {
        Throws<ThreadAbortException>(() =>
        {
            try { new Task(static () => { }).Start(new AbortingScheduler()); }
            finally { Thread.ResetAbort(); }
        });
    }

    public static void AnAbortedIdleWorkerLeavesThePool()
    {
        ThreadPool.SetMinThreads(1, 1);
        Equal(true, ThreadPool.SetMaxThreads(1, 1));
        for (int round = 0; round < 3; round++)
        {
            // With no event, whose lock would be another place for the worker to wait.
            var found = new StrongBox<Thread?>();
            ThreadPool.QueueUserWorkItem(_ => Volatile.Write(ref found.Value, Thread.CurrentThread));
            Equal(true, SpinWait.SpinUntil(() => Volatile.Read(ref found.Value) != null, 20_000));
            Thread worker = found.Value!;
            SpinWait.SpinUntil(() => worker.ThreadState.HasFlag(System.Threading.ThreadState.WaitSleepJoin));
            worker.Abort();
            Equal((true, 0), (worker.Join(10_000), ThreadPool.ThreadCount));
        }
    }

    public static void AnAbortEndsAWorkItemAndNotThePool()
    {
        ThreadPool.SetMinThreads(1, 1);
        Equal(true, ThreadPool.SetMaxThreads(1, 1));
        for (int round = 0; round < 3; round++)
        {
            ThreadPool.QueueUserWorkItem(_ => Thread.CurrentThread.Abort());
            Equal(true, Task.Run(() => Thread.Sleep(1)).Wait(20_000));
        }
    }

    public static void AThreadKeepsItsMutexesAndInterrupts()
    {
        AppDomain domain = AppDomain.CreateDomain("child");
        Remote remote = Make(domain);
        using Mutex mutex = new(true, Name());
        Equal(true, remote.Run(static () => Mutex.OpenExisting(Name()) is var same && same.WaitOne(0) && Works<ApplicationException>(same.ReleaseMutex)));
        Equal(false, remote.Run(static () => Task.Factory.StartNew(() => Mutex.OpenExisting(Name()).WaitOne(10), TaskCreationOptions.LongRunning).Result));
        mutex.ReleaseMutex();

        Thread.CurrentThread.Interrupt();
        Equal(false, remote.Run(static () => Works<ThreadInterruptedException>(() => Thread.Sleep(Timeout.Infinite))));
        Equal(Environment.CurrentManagedThreadId, remote.Run(static () => Environment.CurrentManagedThreadId));

        domain.DoCallBack(static () =>
        {
            using ManualResetEventSlim isHeld = new();
            new Thread(() => { Mutex.OpenExisting(Name()).WaitOne(); isHeld.Set(); Thread.Sleep(Timeout.Infinite); }).Start();
            isHeld.Wait();
        });
        Equal(false, mutex.WaitOne(0));
        AppDomain.Unload(domain);
        Throws<AbandonedMutexException>(() => mutex.WaitOne());
        Equal(false, Make(Domains.Create("restricted", new() { Grants = new() })).Run(static () => Works<UnauthorizedAccessException>(() => Mutex.OpenExisting(Name()))));

        static string Name() => $"scenario{Environment.ProcessId}";
    }
}

internal sealed class AbortingScheduler : TaskScheduler
{
    protected override void QueueTask(Task task) => Thread.CurrentThread.Abort();
    protected override bool TryExecuteTaskInline(Task task, bool taskWasPreviouslyQueued) => false;
    protected override System.Collections.Generic.IEnumerable<Task> GetScheduledTasks() => [];
}
