// What the class library asks of the runtime beyond running code: collector controls, named mutexes, events and aborts.
#pragma warning disable SYSLIB0046
using System;
using System.Diagnostics;
using System.Diagnostics.Tracing;
using System.Runtime;
using System.Threading;
using System.Threading.Tasks;

[EventSource(Name = "Example")]
internal sealed class Source : EventSource
{
    [Event(1)]
    public void Said(string word, int count) => WriteEvent(1, word, count);
}

internal sealed class Listener : EventListener
{
    protected override void OnEventSourceCreated(EventSource eventSource) => EnableEvents(eventSource, EventLevel.Verbose, EventKeywords.All);

    protected override void OnEventWritten(EventWrittenEventArgs eventData)
    {
        if (eventData.EventSource is Source)
            Console.WriteLine($"{eventData.EventName} {string.Join(' ', eventData.Payload!)}");
    }
}

internal static class Services
{
    private static void Try(Action action)
    {
        try
        {
            action();
            Console.WriteLine("done");
        }
        catch (Exception e)
        {
            Console.WriteLine(e.GetType());
        }
    }

    private static void AskAnother(string name, string task)
    {
        using Process child = Process.Start(Environment.ProcessPath!, [typeof(Services).Assembly.Location, task, name]);
        child.WaitForExit();
    }

    private static void ShareMutex()
    {
        string name = $@"Global\services-{Environment.ProcessId}";
        Console.WriteLine(Mutex.TryOpenExisting(name, out _));
        using (var mutex = new Mutex(true, name, out bool isNew))
        {
            using var again = new Mutex(true, name, out bool isNewAgain);
            Console.WriteLine($"{isNew} {isNewAgain} {again.WaitOne(0)} {Task.Run(() => again.WaitOne(10)).Result}");
            again.ReleaseMutex();
            AskAnother(name, "take");
            mutex.ReleaseMutex();
            AskAnother(name, "take");
            Try(() => mutex.WaitOne());
            mutex.ReleaseMutex();
            Try(mutex.ReleaseMutex);
        }
        Console.WriteLine(Mutex.TryOpenExisting(name, out _));
    }

    private static void PauseCollector()
    {
        Try(GC.EndNoGCRegion);
        Console.WriteLine($"{GC.TryStartNoGCRegion(40 << 20)} {GCSettings.LatencyMode}");
        int before = GC.CollectionCount(0);
        for (int i = 0; i < 30000; i++)
            GC.KeepAlive(new byte[1000]);
        Console.WriteLine(GC.CollectionCount(0) - before);
        Try(GC.EndNoGCRegion);
        GC.TryStartNoGCRegion(1 << 20);
        GC.Collect();
        Try(GC.EndNoGCRegion);
        Console.WriteLine(GC.GetConfigurationVariables()["ServerGC"]);
        AppContext.SetData("GCHeapHardLimit", 1UL << 30);
        GC.RefreshMemoryLimit();
        GC.Collect();
        Console.WriteLine(GC.GetGCMemoryInfo().TotalAvailableMemoryBytes);
    }

    private static void Main(string[] args)
    {
        if (args[0] == "take") // and dies with it
        {
            Console.WriteLine($"another has it: {Mutex.OpenExisting(args[1]).WaitOne(20)}");
            Process.GetCurrentProcess().Kill();
        }
        ShareMutex();
        PauseCollector();
        using (new Listener())
        using (var source = new Source())
        {
            Task.Run(() => source.Said("word", 2)).Wait();
            Try(() => System.Reflection.Assembly.Load("Absent"));
        }
        using var soon = new CancellationTokenSource(50);
        Try(() => ControlledExecution.Run(() => SpinWait.SpinUntil(() => false), soon.Token));
    }
}
