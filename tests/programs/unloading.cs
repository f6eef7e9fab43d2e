// Collectible contexts, collectible assemblies and dynamic methods are freed when nothing can reach them, and not before.
using System;
using System.Collections.Generic;
using System.Diagnostics;
using System.Linq;
using System.Linq.Expressions;
using System.Reflection;
using System.Reflection.Emit;
using System.Runtime.CompilerServices;
using System.Runtime.Loader;
using System.Threading;

public sealed class Guest : IComparable<Guest>
{
    private static readonly List<Guest> All = [];
    [ThreadStatic]
    private static Guest? latest;
    private static int count;

    public Guest() => All.Add(latest = this);

    public int CompareTo(Guest? other) => 0;
    public override string ToString() => $"guest {++count} of {All.Count}, {latest == this}";

    public static int Count() => count;
    public static Func<int> Counter() => Count;
    public static void Fail() => throw new FormatException();
    public static int Query() => ((Expression<Func<Guest, int>>)(guest => guest.CompareTo(guest) + 5)).Compile()(new Guest[] { new(), new() }.Order().First());

    public static void Wait(Barrier barrier)
    {
        barrier.SignalAndWait();
        barrier.SignalAndWait();
        Console.WriteLine(new Guest());
    }
}

public static class Broken
{
    static Broken() => throw new FormatException();
}

internal static class Unloading
{
    private static object? held;

    // On a thread of its own, so that nothing is left on a stack.
    private static void Apart(Action action)
    {
        var thread = new Thread(() => action());
        thread.Start();
        thread.Join();
    }

    private static bool Dies(WeakReference reference)
    {
        for (int i = 0; i < 10 && reference.IsAlive; i++)
        {
            Thread.Sleep(i);
            GC.Collect();
            GC.WaitForPendingFinalizers();
        }
        return !reference.IsAlive;
    }

    private static WeakReference Load(Func<Type, object?> take)
    {
        WeakReference? reference = null;
        Apart(() =>
        {
            var context = new AssemblyLoadContext("guests", isCollectible: true);
            held = take(context.LoadFromAssemblyPath(typeof(Guest).Assembly.Location).GetType(nameof(Guest))!);
            context.Unload();
            reference = new(context, trackResurrection: true);
        });
        return reference!;
    }

    private static void Keeps(string what, Func<Type, object?> take, Func<object, object?> use)
    {
        WeakReference context = Load(take);
        bool diedEarly = Dies(context);
        Apart(() => Console.WriteLine($"{what}: {diedEarly} {use(held!)}"));
        held = null;
        Console.WriteLine(Dies(context));
    }

    private static object? Call(Type type, string method, params object[] arguments) => type.GetMethod(method)!.Invoke(null, arguments);

    private static Exception Catch(Action action)
    {
        try
        {
            action();
        }
        catch (Exception e)
        {
            return e.InnerException!;
        }
        throw new InvalidOperationException();
    }

    private static Func<int> Constant(int value, out WeakReference reference)
    {
        var inner = new DynamicMethod("inner", typeof(int), []);
        inner.GetILGenerator().Emit(OpCodes.Ldc_I4, value);
        inner.GetILGenerator().Emit(OpCodes.Ret);
        var outer = new DynamicMethod("outer", typeof(int), []);
        outer.GetILGenerator().Emit(OpCodes.Call, inner);
        outer.GetILGenerator().Emit(OpCodes.Ret);
        reference = new(outer);
        return outer.CreateDelegate<Func<int>>();
    }

    private static bool StaysFlat(int rounds, Action<int> round)
    {
        long Run()
        {
            for (int i = 0; i < rounds; i++)
            {
                round(i);
                if (i % (rounds / 10) == 0)
                    Dies(new(new object()));
            }
            return Environment.WorkingSet;
        }
        long early = Run();
        return Run() - early < 16 << 20; // the young generation may grow meanwhile
    }

    private static void Main()
    {
        Keeps("an object", Activator.CreateInstance, guest => guest);
        Keeps("an array", type => Array.CreateInstance(type, 0), array => array.GetType().IsCollectible);
        Keeps("a list", type => Activator.CreateInstance(typeof(List<>).MakeGenericType(type)), list => list.GetType().Name);
        Keeps("a type", type => type, type => Activator.CreateInstance((Type)type));
        Keeps("an assembly", type => type.Assembly, assembly => AssemblyLoadContext.GetLoadContext((Assembly)assembly)!.Name);
        Keeps("a delegate", type => Call(type, nameof(Guest.Counter)), counter => ((Func<int>)counter)());
        Keeps("a method", type => typeof(Array).GetMethod(nameof(Array.Empty))!.MakeGenericMethod(type), method => ((MethodInfo)method).IsCollectible);
        Keeps("an exception", type => Catch(() => Call(type, nameof(Guest.Fail))), e => new StackTrace((Exception)e).GetFrame(0)!.GetMethod()!.Name);

        using var barrier = new Barrier(2);
        WeakReference running = Load(type => ThreadPool.QueueUserWorkItem(type.GetMethod(nameof(Guest.Wait))!.CreateDelegate<Action<Barrier>>(), barrier, false) ? null : type);
        barrier.SignalAndWait();
        Console.WriteLine($"a frame: {Dies(running)}");
        barrier.SignalAndWait();
        Thread.Sleep(200);

        Console.WriteLine(Dies(Load(type => Catch(() => RuntimeHelpers.RunClassConstructor(type.Assembly.GetType(nameof(Broken))!.TypeHandle)).Message + Call(type, nameof(Guest.Query)))) + $" {held}");

        WeakReference? reference = null;
        Apart(() =>
        {
            Type type = AssemblyBuilder.DefineDynamicAssembly(new("brief"), AssemblyBuilderAccess.RunAndCollect).DefineDynamicModule("brief").DefineType("Brief").CreateType();
            (held, reference) = (Activator.CreateInstance(type), new(type));
        });
        Console.WriteLine($"emitted: {Dies(reference!)} {(held = null) == null} {Dies(reference!)}");
        Apart(() => held = Constant(7, out reference));
        bool diedEarly = Dies(reference!);
        Apart(() => Console.WriteLine($"dynamic: {diedEarly} {((Func<int>)held!)()}"));
        held = null;
        Console.WriteLine(Dies(reference!));

        bool isStressed = Environment.GetEnvironmentVariable("CLOISTER_GC_STRESS") != null;
        Console.WriteLine(StaysFlat(isStressed ? 100 : 20000, i => _ = Constant(i, out _)() == i ? 0 : throw new InvalidOperationException()));
        Console.WriteLine(StaysFlat(isStressed ? 10 : 300, i => Load(type => $"{Activator.CreateInstance(type)}" is "guest 1 of 1, True" ? null : throw new InvalidOperationException())));
    }
}
