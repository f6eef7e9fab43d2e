using System;
using System.Collections.Generic;
using System.Runtime.CompilerServices;

// Prints the most megabytes that the heap has taken, while next to nothing was alive.
internal static class Footprint
{
    private static object? latest;
    private static long peak;

    private static void Main(string[] args)
    {
        if (args[0] == "finalizers")
            MakeFinalizableGarbage();
        else
            MakeMediumGarbage();
        Console.Write(peak >> 20);
    }

    private static void NotePeak() => peak = Math.Max(peak, GC.GetGCMemoryInfo().TotalCommittedBytes);

    // A table and all that it holds outlast two full collections.
    private static void MakeFinalizableGarbage()
    {
        for (int round = 0; round < 250; round++)
        {
            var table = new ConditionalWeakTable<object, object>();
            for (int i = 0; i < 10_000; i++)
            {
                var key = new Finalizable();
                table.Add(key, new WeakReference(key));
            }
            GC.WaitForPendingFinalizers();
            NotePeak();
        }
    }

    // Each survivor holds on to a block, whose holes only medium objects could fill.
    private static void MakeMediumGarbage()
    {
        var survivors = new List<object>();
        for (int round = 0; round < 1500; round++)
        {
            for (int i = 0; i < 400; i++)
                latest = new byte[3000];
            survivors.Add(latest!);
            NotePeak();
        }
    }

    private sealed class Finalizable
    {
        ~Finalizable() => latest = null;
    }
}
