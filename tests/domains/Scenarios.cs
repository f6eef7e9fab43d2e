#pragma warning disable SYSLIB0006, SYSLIB0024 // obsolete only because .NET lacks them
using System;
using System.Collections.Generic;
using System.Diagnostics;
using System.IO;
using System.Linq;
using System.Runtime.CompilerServices;
using System.Runtime.InteropServices;
using System.Threading;
using System.Threading.Tasks;
using Cloister;

// Usage: scenarios NAME FIRST-PLUGIN-FOLDER SECOND-PLUGIN-FOLDER. 
internal static partial class Scenarios
{
    private static string[] folders = [];

    private static void Main(string[] args)
    {
        
        folders = args[1..];
        typeof(Scenarios).GetMethod(args[0])!.CreateDelegate<Action>()();
        Console.WriteLine("passed");
    }

    public static void PrivateStatics()
    {
        var (first, one) = Load();
        var (second, two) = Load(new() { BaseDirectory = folders[1] });
        Equal("version 1, call 1|version 2, call 1|version 1, call 2", $"{one.Describe()}|{two.Describe()}|{one.Describe()}");
        first.SetData("key", "first");
        Equal(("first", null, null), (first.GetData("key"), second.GetData("key"), AppContext.GetData("key")));
        Equal(("plugin", false, true, folders[1] + "/"), (first.FriendlyName, first.IsDefaultAppDomain(), AppDomain.CurrentDomain.IsDefaultAppDomain(), second.BaseDirectory));
        Equal(3, new[] { first.Id, second.Id, AppDomain.CurrentDomain.Id }.Distinct().Count());
        Equal(false, AppDomain.CurrentDomain.GetAssemblies().Any(a => a.GetName().Name == "Plugin"));
        Make(first).Silence();
        Equal((1, 2), (Make(second).Count(), Make(second).Count()));
        Equal(1, new Remote().Count());
    }

    public static void Marshalling()
    {
        AppDomain domain = AppDomain.CreateDomain("child");
        Remote remote = Make(domain);
        var ring = new Link("a") { Next = new Link("b") };
        ring.Next.Next = ring;
        Link copy = remote.Echo(ring);
        copy.Label = "changed";
        Equal(("a", "b", true, "deserialized, finished"), (ring.Label, copy.Next!.Label, copy.Next.Next == copy, copy.Note));

        var host = new Host();
        Equal((true, true), (ReferenceEquals(host, remote.Echo(host)), ReferenceEquals(remote, remote.Echo(remote))));
        remote.Changed += host.Tell;
        remote.Changed += host.Tell;
        remote.Raise();
        Equal("child child", string.Join(' ', host.Heard()));
        System.Reflection.FieldInfo field = typeof(Remote).GetField(nameof(Remote.Field))!, note = typeof(Remote).GetField(nameof(Remote.Note))!;
        for (int value = 1; value < 4; value++)
        {
            field.SetValue(remote, value);
            note.SetValue(remote, $"note {value}");
            Equal((value, $"note {value}"), (remote.Field++, remote.Note));
            Equal<(object?, object?)>((value + 1, $"note {value}"), (field.GetValue(remote), note.GetValue(remote)));
        }
        remote.Field = 5;
        int number = 2;
        Equal((7L, 3, "child"), (remote.Mix(ref number, out string where), number, where));
        Equal((5, "child", "child"), (remote.Field, remote.ToString(), ((IFormattable)remote).ToString(null, null)));
        Equal("child", remote.Run(static () => AppDomain.CurrentDomain.FriendlyName));
        Equal(2.5m, remote.Echo(new Dictionary<string, decimal> { ["k"] = 2.5m })["k"]);
        Equal((DayOfWeek.Friday, (int?)4, typeof(List<int>), new DateTime(2000, 1, 2)), remote.Echo((DayOfWeek.Friday, (int?)4, typeof(List<int>), new DateTime(2000, 1, 2))));
        Equal("z", remote.Echo(new[,] { { "y", "z" } })[0, 1]);
        Equal(99_999, remote.Echo(Enumerable.Range(0, 100_000).Select(n => (object)n).ToList())[^1]);
        Equal(true, remote.Echo(new HashSet<string> { "x" }).Contains("x"));
        Equal((Singleton.Instance, Singleton.Instance), (remote.Echo(Singleton.Instance), remote.Echo(new Dictionary<int, Singleton> { [1] = Singleton.Instance })[1]));
        Contains("'System.Version' arrived", Throws<System.Runtime.Serialization.SerializationException>(() => remote.Echo(new Impostor())).Message);

        Contains("'Unmarked'", Throws<System.Runtime.Serialization.SerializationException>(() => remote.Echo(new Unmarked())).Message);
        PluginException thrown = Throws<PluginException>(() => Load().Plugin.Misbehave("anything", host));
        Equal(7, thrown.Code);
        Contains("Plugin.Misbehave", thrown.StackTrace);
        Contains("Scenarios.Throws", thrown.StackTrace);
    }

    public static void TasksAndTokens()
    {
        AppDomain domain = AppDomain.CreateDomain("child");
        Remote remote = Make(domain);
        Equal("child", remote.Run(static async () => { await Task.Delay(10); return AppDomain.CurrentDomain.FriendlyName; }).Result);
        remote.Run<Task>(static async () => await Task.Yield()).Wait();
        Equal(4, remote.Echo(Task.FromResult(4)).Result);
        Equal(9, Throws<PluginException>(remote.Run(static () => Task.FromException(new PluginException("late", 9))).GetAwaiter().GetResult).Code);
        Contains("'Unmarked'", Throws<AggregateException>(remote.Run(static () => Task.FromResult(new Unmarked())).Wait).Message);

        using var source = new CancellationTokenSource();
        Task waiting = remote.Wait(source.Token);
        CancellationToken returned = remote.Echo(source.Token);
        remote.Keep(0);
        GC.Collect();
        Equal((false, false, false), (waiting.IsCompleted, returned.IsCancellationRequested, remote.Echo(CancellationToken.None).CanBeCanceled));
        source.Cancel();
        Throws<TaskCanceledException>(waiting.GetAwaiter().GetResult);
        Equal((true, true), (returned.IsCancellationRequested, remote.Echo(new CancellationToken(true)).IsCancellationRequested));
        Throws<System.Runtime.Serialization.SerializationException>(() => remote.Echo(source));

        Task orphan = remote.Wait(CancellationToken.None);
        remote.Keep(0);
        AppDomain.Unload(domain);
        Throws<AppDomainUnloadedException>(orphan.GetAwaiter().GetResult);
    }

    public static void CollectionsAreIndependent()
    {
        Remote remote = Make(AppDomain.CreateDomain("child"));
        var link = new Link("kept");
        Thread[] threads = [.. Enumerable.Range(0, 3).Select(_ => new Thread(() =>
        {
            var host = new Host();
            for (int i = 0; i < 300; i++)
                Equal("kept", remote.CollectAround(host, link).Label);
        }))];
        Array.ForEach(threads, t => t.Start());
        for (int i = 0; i < 100; i++)
            GC.Collect();
        Array.ForEach(threads, t => t.Join());
    }

    public static void UntidyPlugin()
    {
        var host = new Host();
        var (domain, plugin) = Load();
        plugin.Misbehave("untidy", host);
        Thread.Sleep(100);
        AppDomain.Unload(domain);
        Equal("unloading finally finalized", string.Join(' ', host.Heard()));
        Throws<AppDomainUnloadedException>(() => plugin.Describe());
        Throws<AppDomainUnloadedException>(() => AppDomain.Unload(domain));
        Equal(false, Directory.GetFiles("/proc/self/fd").Any(link => new FileInfo(link).LinkTarget?.EndsWith("Plugin.dll", StringComparison.Ordinal) == true));
        Throws<CannotUnloadAppDomainException>(() => AppDomain.Unload(AppDomain.CurrentDomain));
    }

    public static void CachesDoNotHoldAPlugin()
    {
        for (int cycle = 0; cycle < 4; cycle++)
        {
            var host = new Host();
            var (domain, plugin) = Load(new() { BaseDirectory = folders[cycle % 2] });
            plugin.Misbehave("caches", host);
            AppDomain.Unload(domain);
            Equal($"{{\"Version\":{cycle % 2 + 1}}} Version True True {cycle % 2 + 1} Events", string.Join(' ', host.Heard()));
        }
    }

    public static void UnloadsAtRandomMoments()
    {
        var random = new Random(1);
        for (int cycle = 0; cycle < 30; cycle++)
        {
            var (domain, plugin) = Load();
            var caller = new Thread(() => Throws<AppDomainUnloadedException>(() => { for (; ; ) plugin.Misbehave("caches", new Host()); }));
            caller.Start();
            Thread.Sleep(random.Next(cycle * 8));
            AppDomain.Unload(domain);
            caller.Join();
        }
    }

    public static void RepeatedOverflows()
    {
        string[] ways = ["overflow", "overflow by reflection", "overflow on the pool"];
        for (int i = 0; i < 100; i++)
            Contains("Plugin.Recurse", Throws<DomainTerminatedException>(() => Load().Plugin.Misbehave(ways[i % ways.Length], new Host())).Reason);
    }

    public static void CodeThatWillNotStop()
    {
        var (domain, plugin) = Load();
        plugin.Misbehave("stubborn", new Host());
        Thread.Sleep(100);
        AppDomain.Unload(domain);
        Throws<AppDomainUnloadedException>(() => plugin.Describe());
    }

    public static void CallerInside()
    {
        foreach (string how in new[] { "stay", "native" })
        {
            var host = new Host();
            var (domain, plugin) = Load();
            var caller = new Thread(() => Throws<AppDomainUnloadedException>(() => plugin.Misbehave(how, host)));
            caller.Start();
            SpinWait.SpinUntil(() => host.Heard().Length > 0);
            Thread.Sleep(200);
            if (how == "native")
            {
                Contains($"Thread {caller.ManagedThreadId} is in native code:\n   at Plugin.sleep\n   at Plugin.Misbehave", Throws<CannotUnloadAppDomainException>(() => AppDomain.Unload(domain)).Message);
                caller.Join();
            }
            AppDomain.Unload(domain);
            caller.Join();
        }
    }

    public static void SignalsReachEveryDomain()
    {
        var host = new Host();
        var (domain, plugin) = Load();
        plugin.Misbehave("process", host);
        plugin.Misbehave("signal", host);
        using var cancel = PosixSignalRegistration.Create(PosixSignal.SIGTERM, context => { context.Cancel = true; host.Tell("host"); });
        foreach (string expected in new[] { "host plugin", "host host plugin" })
        {
            using (var kill = Process.Start("sh", ["-c", $"kill {Environment.ProcessId}"]))
                kill.WaitForExit();
            Equal(true, SpinWait.SpinUntil(() => string.Join(' ', host.Heard().Order()) == expected, 20_000));
            if (expected == "host plugin")
                AppDomain.Unload(domain);
        }
    }

    public static void ChildProcessesAreReaped()
    {
        var host = new Host();
        var (domain, plugin) = Load();
        plugin.Misbehave("orphan", host);
        AppDomain.Unload(domain);
        using (var orphan = Process.GetProcessById(int.Parse(host.Heard()[0], provider: null)))
            orphan.Kill();
        Equal(true, SpinWait.SpinUntil(() => !Directory.Exists($"/proc/{host.Heard()[0]}"), 20_000));
    }

    public static void SocketsAreClosed()
    {
        var host = new Host();
        var (domain, plugin) = Load();
        int before = Count();
        plugin.Misbehave("sockets", host);
        AppDomain.Unload(domain);
        Equal(("finally", before), (host.Heard()[1], Count()));
        using var again = new System.Net.Sockets.TcpListener(System.Net.IPEndPoint.Parse(host.Heard()[0]));
        again.Start();

        static int Count() => Directory.GetFiles("/proc/self/fd").Count(link => new FileInfo(link).LinkTarget?.Split(':')[0] is "socket" or "anon_inode");
    }

    public static void Reload()
    {
        string folder = Directory.CreateTempSubdirectory().FullName;
        (int Descriptors, int Threads, long Bytes) early = default;
        for (int cycle = 0; cycle < 1000; cycle++)
        {
            Deploy(cycle % 2, folder);
            var host = new Host();
            var (domain, plugin) = Load(new() { BaseDirectory = folder });
            File.WriteAllText(Path.Combine(folder, "Plugin.dll"), "");
            plugin.Misbehave("ask the partner", host);
            Equal(($"version {cycle % 2 + 1}, call 1", $"{cycle % 2 + 1}"), (plugin.Describe(), host.Heard()[0]));
            AppDomain.Unload(domain);
            if (cycle is 10 or 499)
                early = Usage();
        }
        SpinWait.SpinUntil(() => Usage().Threads <= early.Threads + 1, 10_000); // an ended thread takes a moment to go
        var late = Usage();
        Equal((early.Descriptors, true, true), (late.Descriptors, late.Threads <= early.Threads + 1, late.Bytes < early.Bytes + (8 << 20)));
        Directory.Delete(folder, recursive: true);
    }

    public static void UnloadingLosesNoDescriptor()
    {
        int Open() => Directory.GetFiles("/proc/self/fd").Count(path => new FileInfo(path).LinkTarget == "/dev/zero");
        for (int round = 0; round < 60; round++)
        {
            AppDomain domain = AppDomain.CreateDomain("opener");
            domain.DoCallBack(() => new Thread(() =>
            {
                while (true)
                    File.OpenHandle("/dev/zero").Dispose();
            }).Start());
            Thread.Sleep(3);
            AppDomain.Unload(domain);
        }
        Equal(0, Open());
    }

    public static void ThousandsAtOnce()
    {
        Remote[] remotes = [.. Enumerable.Range(0, 2000).Select(n => Make(AppDomain.CreateDomain($"{n}")))];
        Equal(true, remotes.Select((remote, n) => remote.ToString() == $"{n}" && remote.Count() == 1).All(isOwn => isOwn));
    }

    public static void TimeInTheHostIsTheHosts()
    {
        IPlugin plugin = Load(new() { BaseDirectory = folders[0], CpuTimeLimit = TimeSpan.FromMilliseconds(200) }).Plugin;
        plugin.Misbehave("keep the host busy", new Host());
        Contains("processor time", Throws<DomainTerminatedException>(() => plugin.Misbehave("spin on the pool", new Host())).Reason);
    }

    public static void AbortsWaitForProtectedCode()
    {
        foreach (Action work in new Action[] { () => { try { } finally { Slow.Work(); } }, () => GC.KeepAlive(SlowToStart.Value) })
        {
            Slow.Stage = 0;
            var thread = new Thread(() => { work(); Thread.Sleep(Timeout.Infinite); });
            thread.Start();
            SpinWait.SpinUntil(() => Slow.Stage > 0);
            thread.Abort();
            thread.Join();
            Equal(2, Slow.Stage);
        }
        Equal("ready", SlowToStart.Value);
    }

    public static void Aborts()
    {
        object gate = new();
        foreach (Action stall in new Action[] { () => { for (; ; ) { } }, () => Thread.Sleep(Timeout.Infinite), () => { lock (gate) { } } })
        {
            string path = "";
            using var started = new ManualResetEventSlim();
            var thread = new Thread(() =>
            {
                try
                {
                    try { started.Set(); stall(); }
                    catch (ThreadAbortException) { path += "caught "; }
                    finally { Thread.Sleep(20); path += "finally "; }
                    path += "not reached ";
                }
                catch (ThreadAbortException) { Thread.ResetAbort(); }
                path += "reset";
            });
            lock (gate)
            {
                thread.Start();
                started.Wait();
                Thread.Sleep(50);
                thread.Abort();
                thread.Join();
            }
            Equal("caught finally reset", path);
        }
    }

    public static void Containment()
    {
        (string How, string Reason)[] cases = [("overflow", "Plugin.Recurse"), ("exit", "Environment.Exit(3)"), ("fail fast", "on purpose"), ("unhandled", "on the pool"),
            ("async void", "after an await"), ("finalizer", "in a finalizer"),
            ("hoard", "memory limit"), ("huge", "memory limit"), ("spin", "processor time")];
        foreach (var (how, reason) in cases)
        {
            TimeSpan? time = how == "spin" ? TimeSpan.FromMilliseconds(200) : null;
            IPlugin plugin = Load(new() { BaseDirectory = folders[0], MemoryLimit = 32 << 20, CpuTimeLimit = time }).Plugin;
            Contains(reason, Throws<DomainTerminatedException>(() => plugin.Misbehave(how, new Host())).Reason);
            Throws<DomainTerminatedException>(() => plugin.Describe());
        }
        Load(new() { BaseDirectory = folders[0], MemoryLimit = 32 << 20 }).Plugin.Misbehave("garbage", new Host());
        Load(new() { BaseDirectory = folders[0], CpuTimeLimit = TimeSpan.FromMilliseconds(300) }).Plugin.Misbehave("sleep", new Host());
    }

    public static void TerminationEvent()
    {
        var heard = new TaskCompletionSource<DomainTerminatedException>();
        Domains.Terminated += (_, e) => heard.SetResult(e);
        Load().Plugin.Misbehave("exit later", new Host());
        Equal("plugin", heard.Task.Result.DomainName);
        Contains("Environment.Exit(4)", heard.Task.Result.Reason);
    }

    public static void Monitoring()
    {
        Equal(false, AppDomain.MonitoringIsEnabled);
        AppDomain.MonitoringIsEnabled = true;
        Equal(true, AppDomain.MonitoringIsEnabled);
        Throws<ArgumentException>(() => AppDomain.MonitoringIsEnabled = false);
        AppDomain busy = AppDomain.CreateDomain("busy"), idle = AppDomain.CreateDomain("idle");
        Make(busy).Keep(10 << 20);
        Equal((10, 10, 0), (busy.MonitoringTotalAllocatedMemorySize >> 20, busy.MonitoringSurvivedMemorySize >> 20, idle.MonitoringTotalAllocatedMemorySize >> 20));
        Equal(true, AppDomain.MonitoringSurvivedProcessMemorySize >= busy.MonitoringSurvivedMemorySize && busy.MonitoringTotalProcessorTime > TimeSpan.Zero);
    }

    private static (AppDomain Domain, IPlugin Plugin) Load(DomainOptions? options = null)
    {
        AppDomain domain = Domains.Create("plugin", options ?? new() { BaseDirectory = folders[0] });
        return (domain, (IPlugin)domain.CreateInstanceAndUnwrap("Plugin", "Plugin")!);
    }

    private static (int Descriptors, int Threads, long Bytes) Usage() => (Directory.GetFiles("/proc/self/fd").Length, Directory.GetDirectories("/proc/self/task").Length, Environment.WorkingSet);

    private static Remote Make(AppDomain domain) => (Remote)domain.CreateInstanceAndUnwrap(typeof(Remote).Assembly.FullName!, nameof(Remote))!;

    private static void Equal<T>(T expected, T actual, [CallerLineNumber] int line = 0)
    {
        if (!Equals(expected, actual))
            Environment.FailFast($"line {line}: expected {expected}, got {actual}");
    }

    private static void Contains(string part, string? text, [CallerLineNumber] int line = 0) => Equal(part, text?.Contains(part, StringComparison.Ordinal) == true ? part : text, line);

    private static T Throws<T>(Action action, [CallerLineNumber] int line = 0) where T : Exception
    {
        try { action(); }
        catch (T e) { return e; }
        throw new InvalidOperationException($"line {line}: expected {typeof(T)}");
    }
}

internal static class Slow
{
    public static volatile int Stage;

    internal static void Work()
    {
        Stage = 1;
        for (var watch = Stopwatch.StartNew(); watch.ElapsedMilliseconds < 200;) { }
        Stage = 2;
    }
}

internal static class SlowToStart
{
    public static readonly string Value;

    static SlowToStart()
    {
        Slow.Work();
        Value = "ready";
    }
}

internal sealed class Remote : MarshalByRefObject, IFormattable
{
    private static int count;
    private static byte[]? kept;
    public int Field;
    public string? Note = "none";

    public event Action<string>? Changed;

    public int Count() => ++count + Field;
    public T Echo<T>(T value) => Field < 0 ? default! : value;
    public T Run<T>(Func<T> work) => Echo(work());
    public Task Wait(CancellationToken token) => Task.Delay(Timeout.Infinite, Echo(token));
    public void Reverse(Span<string> items) => items[Field..].Reverse();
    public void Raise() => Changed?.Invoke(ToString());
    public void Silence() => Console.SetOut(Field < 0 ? Console.Error : TextWriter.Null);
    public override string ToString() => AppDomain.CurrentDomain.FriendlyName;
    string IFormattable.ToString(string? format, IFormatProvider? formatProvider) => ToString();

    public long Mix(ref int number, out string where)
    {
        where = ToString();
        return Field + number++;
    }

    public void Keep(int bytes)
    {
        kept = Echo(new byte[bytes]);
        GC.Collect();
    }

    public Link CollectAround(Host host, Link link)
    {
        GC.Collect(0);
        host.Tell(link.Label);
        return Echo(link);
    }
}
