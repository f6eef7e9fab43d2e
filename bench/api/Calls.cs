#pragma warning disable SYSLIB0024 // obsolete only because .NET lacks it
using System;
using System.Collections.Generic;
using System.Globalization;
using System.IO;
using System.Linq;
using System.Threading;
using Cloister;

// Usage: calls PLUGIN (domains COUNT | payloads COUNT | wait OBJECTS THREADS DOMAINS)
// Prints the processor time of each call. The plugin is a copy of this assembly under another name.
public static class Calls
{
    private static string plugin = "";
    private static object? kept;

    public static void Main(string[] args)
    {
        plugin = args[0];
        int[] sizes = [.. args[2..].Select(size => int.Parse(size, CultureInfo.InvariantCulture))];
        if (args[1] == "domains")
            AmongDomains(sizes[0]);
        else if (args[1] == "payloads")
            WithPayloads(sizes[0]);
        else
            WaitForInspector(sizes[0], sizes[1], sizes[2]);
    }

    private static void AmongDomains(int count)
    {
        Queue<AppDomain> domains = new(Enumerable.Range(0, count).Select(_ => WithPlugin()));
        Worker[] workers = [.. domains.Select(MakeWorker)];
        AppDomain domain = domains.Peek();
        int turn = 0;
        Report("a call", () => workers[0].Plus(1));
        Report("a call, to each in turn", () => workers[turn++ % count].Plus(1));
        Report("a call that throws", () => Fail(workers[0]));
        Report("a call that gives a task", () => workers[0].Later().Wait());
        Report("CreateInstanceAndUnwrap", () => MakeWorker(domain));
        Report("DoCallBack", () => domain.DoCallBack(Nothing));
        Report("SetData and GetData", () => { domain.SetData("name", "value"); domain.GetData("name"); });
        Report("GetAssemblies, inside", () => domain.DoCallBack(() => kept = AppDomain.CurrentDomain.GetAssemblies()));
        Report("SetupInformation", () => kept = domain.SetupInformation);
        Report("Create and Unload", () => AppDomain.Unload(Domains.Create("brief")));
        Report("the same, with probing paths", () => AppDomain.Unload(Domains.Create("brief", new() { ProbingPaths = ["a", "b"] })));
        Report("the same, with grants", () => AppDomain.Unload(Domains.Create("brief", new() { Grants = new() { ReadPaths = [plugin] } })));
        Report("the same, with a plugin", () => AppDomain.Unload(WithPlugin()));
        Report("the same, unloading the oldest", () => { domains.Enqueue(WithPlugin()); AppDomain.Unload(domains.Dequeue()); });
        Report("the same, with MultiDomain", () => AppDomain.Unload(WithPlugin(LoaderOptimization.MultiDomain)));
        AppDomain.MonitoringIsEnabled = true;
        domain = domains.Peek();
        Report("MonitoringTotalAllocatedMemorySize", () => _ = domain.MonitoringTotalAllocatedMemorySize);
        Report("MonitoringTotalProcessorTime", () => _ = domain.MonitoringTotalProcessorTime);
        Report("MonitoringSurvivedMemorySize", () => _ = domain.MonitoringSurvivedMemorySize);
        Report("MonitoringSurvivedProcessMemorySize", () => _ = AppDomain.MonitoringSurvivedProcessMemorySize);
        Report("Create and Unload, with limits", () => AppDomain.Unload(Domains.Create("brief", new() { MemoryLimit = 64 << 20, CpuTimeLimit = TimeSpan.FromSeconds(1) })));
    }

    private static void WithPayloads(int count)
    {
        Worker worker = MakeWorker(Domains.Create("worker"));
        IEnumerable<int> numbers = Enumerable.Range(0, count);
        void Send(string name, object payload) => Report(name, () => worker.Echo(payload), 1000.0 / count);
        Send("byte[]", new byte[count]);
        Send("string", new string('x', count));
        Send("an array of structs", new Point[count]);
        Send("string[]", numbers.Select(number => $"{number}").ToArray());
        Send("a linked list", numbers.Aggregate((Node?)null, (next, number) => new(next, number))!);
        Send("Dictionary<int, int>", numbers.ToDictionary(number => number));
        Send("an array of MarshalByRefObjects", numbers.Select(_ => new Worker()).ToArray());
    }

    private static void WaitForInspector(int objects, int threads, int domains)
    {
        object chain = new Leaf();
        for (int i = 0; i < objects; i++)
            chain = Tuple.Create(chain);
        for (int i = 0; i < threads; i++)
            new Thread(() => Thread.Sleep(Timeout.Infinite)) { IsBackground = true }.Start();
        kept = (chain, Enumerable.Range(0, domains).Select(_ => WithPlugin()).ToArray(), Fail(new Worker()));
        Console.WriteLine("ready");
        Console.ReadLine();
    }

    private static AppDomain WithPlugin(LoaderOptimization sharing = default)
    {
        AppDomain domain = Domains.Create("plugin", new() { BaseDirectory = Path.GetDirectoryName(plugin), LoaderOptimization = sharing });
        _ = ((IComparable)domain.CreateInstanceAndUnwrap("plugin", nameof(Worker))!).CompareTo(null);
        return domain;
    }

    private static Worker MakeWorker(AppDomain domain) => (Worker)domain.CreateInstanceAndUnwrap("calls", nameof(Worker))!;

    private static void Nothing() { }

    private static InvalidOperationException? Fail(Worker worker)
    {
        try
        {
            worker.Fail();
            return null;
        }
        catch (InvalidOperationException e)
        {
            return e;
        }
    }

    // In microseconds, from the first batch that is long enough.
    private static void Report(string name, Action action, double scale = 1)
    {
        action();
        for (int batch = 1; ; batch *= 2)
        {
            TimeSpan start = Environment.CpuUsage.TotalTime;
            for (int i = 0; i < batch; i++)
                action();
            TimeSpan spent = Environment.CpuUsage.TotalTime - start;
            if (spent.TotalMilliseconds < 100)
                continue;
            Console.WriteLine(FormattableString.Invariant($"{name}={spent.TotalMicroseconds / batch * scale}"));
            return;
        }
    }
}
