using System;
using System.Diagnostics;
using System.Globalization;
using System.Reflection;

// With no argument, lists the workloads. With a name, prints that workload's result and its best time in milliseconds.
// It runs for the given seconds, or without those fifty times.
internal static class Program
{
    private static void Main(string[] args)
    {
        if (args.Length == 0)
        {
            foreach (MethodInfo method in typeof(Workloads).GetMethods(BindingFlags.Public | BindingFlags.Static))
                Console.WriteLine(method.Name);
            return;
        }

        var workload = (Func<long>)Delegate.CreateDelegate(typeof(Func<long>), typeof(Workloads), args[0]);
        // Long enough for a tiered compiler to reach its final code.
        TimeSpan? duration = args.Length > 1 ? TimeSpan.FromSeconds(double.Parse(args[1], CultureInfo.InvariantCulture)) : null;
        int count = 0;
        double best = double.MaxValue;
        long result = 0;
        for (var total = Stopwatch.StartNew(); duration == null ? count < 50 : total.Elapsed < duration; count++)
        {
            var watch = Stopwatch.StartNew();
            result = workload();
            best = Math.Min(best, watch.Elapsed.TotalMilliseconds);
        }
        Console.WriteLine(FormattableString.Invariant($"{result} {best}"));
    }
}
