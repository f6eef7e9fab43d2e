#pragma warning disable SYSLIB0024 // obsolete only because .NET lacks it
using System;
using System.Collections.Generic;
using System.Diagnostics;
using System.Globalization;
using System.IO;
using System.Linq;
using System.Threading;

// Prints a line for each figure. With "contexts", it uses a collectible AssemblyLoadContext, which is all that dotnet has.
// The plugin is a copy of this assembly under another name, at the path that the second argument gives.
public static class DomainBench
{
    private static string pluginPath = "";

    public static void Main(string[] args)
    {
        pluginPath = args[1];
        bool usesContexts = args[0] == "contexts";
        Action cycle = usesContexts ? CycleContext : CycleDomain;
        Report("create, load, call, unload, us", Time(cycle));
        long before = ResidentKilobytes();
        int cycles = Repeat(cycle, TimeSpan.FromSeconds(3));
        Report("growth per cycle, KB", Math.Max(0.01, (ResidentKilobytes() - before) / (double)cycles));

        Worker worker = usesContexts ? new Worker() : Make(AppDomain.CreateDomain("worker"));
        if (!usesContexts)
        {
            Report("call with two ints, us", Time(() => { for (int i = 0; i < 1000; i++) worker.Add(i, 2); }) / 1000);
            var message = new Message { Id = 1, Text = "hello" };
            Report("small object there and back, us", Time(() => { for (int i = 0; i < 100; i++) worker.Echo(message); }) / 100);
            before = ResidentKilobytes();
            Worker[] idle = Enumerable.Range(0, 50).Select(_ => Make(AppDomain.CreateDomain("idle"))).ToArray();
            Report("idle domain, KB", (ResidentKilobytes() - before) / (double)idle.Length);
        }
        worker.Fill();
        Report("host's stall in a 300 MB collection, us", MedianStall(worker.Collect));
        Report("the same, if the plugin only spins, us", MedianStall(worker.Spin));
    }

    private static void CycleDomain()
    {
        AppDomain domain = AppDomain.CreateDomain("plugin");
        GC.KeepAlive(((IComparable)domain.CreateInstanceFrom(pluginPath, nameof(Worker))!.Unwrap()!).CompareTo(1));
        AppDomain.Unload(domain);
    }

    private static void CycleContext()
    {
#if !MONO
        var context = new System.Runtime.Loader.AssemblyLoadContext("plugin", isCollectible: true);
        GC.KeepAlive(((IComparable)Activator.CreateInstance(context.LoadFromAssemblyPath(pluginPath).GetType(nameof(Worker))!)!).CompareTo(1));
        context.Unload();
        GC.Collect();
        GC.WaitForPendingFinalizers();
#endif
    }

    private static double MedianStall(ThreadStart work) => Enumerable.Range(0, 9).Select(_ => LongestStall(work)).OrderBy(time => time).ElementAt(4);

    private static double LongestStall(ThreadStart work)
    {
        var collector = new Thread(work);
        collector.Start();
        double longest = 0;
        for (var watch = Stopwatch.StartNew(); collector.IsAlive; watch.Restart())
        {
            GC.KeepAlive(new byte[16]);
            Thread.Sleep(0);
            longest = Math.Max(longest, watch.Elapsed.TotalMilliseconds * 1000);
        }
        return longest;
    }

    private static Worker Make(AppDomain domain) => (Worker)domain.CreateInstanceAndUnwrap(typeof(Worker).Assembly.FullName!, nameof(Worker))!;

    private static int Repeat(Action action, TimeSpan duration)
    {
        int count = 0;
        for (var watch = Stopwatch.StartNew(); watch.Elapsed < duration; count++)
            action();
        return count;
    }

    // The median, in microseconds.
    private static double Time(Action action)
    {
        var times = new List<double>();
        Repeat(() => { var watch = Stopwatch.StartNew(); action(); times.Add(watch.Elapsed.TotalMilliseconds * 1000); }, TimeSpan.FromSeconds(1));
        return times.OrderBy(time => time).ElementAt(times.Count / 2);
    }

    private static long ResidentKilobytes() => long.Parse(File.ReadAllText("/proc/self/statm").Split(' ')[1], CultureInfo.InvariantCulture) * 4;

    private static void Report(string name, double figure) => Console.WriteLine(FormattableString.Invariant($"{name}={figure}"));
}

[Serializable]
public sealed class Message
{
    public int Id { get; set; }
    public string Text { get; set; } = "";
}

public sealed class Worker : MarshalByRefObject, IComparable
{
    private readonly List<object> kept = new();

    public int Add(int a, int b) => a + b + kept.Count;
    public Message Echo(Message message) => kept.Count < 0 ? new Message() : message;
    public int CompareTo(object? obj) => Add(1, 2);

    public void Fill()
    {
        for (int i = 0; i < 5_000_000; i++)
            kept.Add(new object[] { kept, kept, kept, kept });
    }

    public void Spin()
    {
        Thread.Sleep(20);
        for (var watch = Stopwatch.StartNew(); watch.ElapsedMilliseconds < 80;)
            GC.KeepAlive(kept);
    }

    public void Collect()
    {
        Thread.Sleep(20);
        GC.Collect();
        GC.KeepAlive(kept);
    }
}
