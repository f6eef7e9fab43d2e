using System;
using System.Diagnostics;
using System.IO;
using System.Linq;
using System.Linq.Expressions;
using System.Threading;
using System.Threading.Tasks;

#pragma warning disable SYSLIB0024

// For the given seconds, many threads create, call and unload domains at random moments. Fails unless the process stays flat.
internal static class Soak
{
    private static readonly (AppDomain Domain, Worker Worker)?[] Live = new (AppDomain, Worker)?[6];
    private static long calls, unloads;

    private static int Main(string[] args)
    {
        var duration = TimeSpan.FromSeconds(int.Parse(args[0], provider: null));
        Usage[] phases = [.. Enumerable.Range(0, 10).Select(phase => RunPhase(duration / 10, phase, args[1]))];
        foreach (Usage usage in phases)
            Console.Error.WriteLine(usage);
        Console.Error.WriteLine($"{calls} calls, {unloads} unloads");
        Usage[] early = phases[..5];
        Usage last = phases[^1];
        bool isFlat = last.Descriptors <= early.Max(usage => usage.Descriptors) + 2 && last.Threads <= early.Max(usage => usage.Threads) + 4
            && phases[^3..].Min(usage => usage.Megabytes) <= early.Max(usage => usage.Megabytes) * 1.2 + 16;
        return isFlat && unloads > 0 && calls > 0 ? 0 : 1;
    }

    private static Usage RunPhase(TimeSpan duration, int phase, string folder)
    {
        var watch = Stopwatch.StartNew();
        Thread[] threads = [.. Enumerable.Range(0, 8).Select(number => new Thread(() =>
        {
            for (var random = new Random(phase * 100 + number); watch.Elapsed < duration;)
                Step(random, folder);
        }))];
        Array.ForEach(threads, thread => thread.Start());
        Array.ForEach(threads, thread => thread.Join());
        for (int place = 0; place < Live.Length; place++)
            Replace(place, null);
        GC.Collect();
        GC.WaitForPendingFinalizers();
        GC.Collect();
        return new(Environment.WorkingSet >> 20, Directory.GetDirectories("/proc/self/task").Length, Directory.GetFiles("/proc/self/fd").Length);
    }

    private static void Step(Random random, string folder)
    {
        int place = random.Next(Live.Length), seed = random.Next();
        Worker? worker;
        lock (Live)
            worker = Live[place]?.Worker;
        if (worker == null || random.Next(20) == 0)
        {
            AppDomain domain = AppDomain.CreateDomain("soak");
            Replace(place, (domain, (Worker)domain.CreateInstanceAndUnwrap(typeof(Worker).Assembly.FullName!, nameof(Worker))!));
            return;
        }
        try
        {
            if (worker.Work(seed, folder) != seed % 1000)
                Environment.FailFast($"a wrong result for {seed}");
            Interlocked.Increment(ref calls);
        }
        catch (AppDomainUnloadedException) { }
    }

    private static void Replace(int place, (AppDomain, Worker)? newcomer)
    {
        AppDomain? old;
        lock (Live)
            (old, Live[place]) = (Live[place]?.Domain, newcomer);
        if (old == null)
            return;
        AppDomain.Unload(old);
        Interlocked.Increment(ref unloads);
    }

    private sealed record Usage(long Megabytes, int Threads, int Descriptors);
}

internal sealed class Worker : MarshalByRefObject
{
    private readonly object?[] kept = new object?[500];

    // Gives the seed's last three digits, by one roundabout way or another.
    public int Work(int seed, string folder)
    {
        int answer = seed % 1000;
        switch (seed / 1000 % 7)
        {
            case 0:
                for (int i = 0; i < 30_000; i++)
                    kept[i % kept.Length] = new int[i % 300];
                return answer;
            case 1:
                try { throw new InvalidDataException($"{answer}"); }
                catch (InvalidDataException thrown) when (thrown.StackTrace != null) { return int.Parse(thrown.Message, provider: null); }
            case 2:
                return Expression.Lambda<Func<int>>(Expression.Modulo(Expression.Constant(seed), Expression.Constant(1000))).Compile()();
            case 3:
                Console.WriteLine(seed);
                return answer;
            case 4:
                using (var file = new FileStream(Path.Combine(folder, Path.GetRandomFileName()), FileMode.Create, FileAccess.ReadWrite, FileShare.None, 0, FileOptions.DeleteOnClose))
                {
                    file.Write(new byte[answer]);
                    return (int)file.Length;
                }
            case 5:
                return Task.Run(async () => { await Task.Delay(1); return answer; }).Result;
            default:
                new Thread(() => { for (long i = 0; i < 3_000_000; i++) kept[0] = i; }).Start();
                return answer;
        }
    }
}
