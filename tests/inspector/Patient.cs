// What the inspector's tests look into. The first argument picks what it does.
#pragma warning disable SYSLIB0024 // domains are obsolete only because .NET lacks them
using System;
using System.Collections.Generic;
using System.Reflection;
using System.Runtime.CompilerServices;
using System.Threading;

internal sealed class Customer(string name, int age)
{
    public string Name { get; } = name;
    public int Age { get; } = age;
}

internal sealed class Node(Node? next)
{
    public Node? Next { get; } = next;
}

public sealed class Worker : MarshalByRefObject
{
    private object? latest;

    public void MakeAssembly() => latest = System.Reflection.Emit.AssemblyBuilder.DefineDynamicAssembly(new("Own"), System.Reflection.Emit.AssemblyBuilderAccess.Run);

    public bool IsChurning => latest is byte[];

    public void Churn()
    {
        while (true)
            latest = new byte[100];
    }

    public override string ToString() => $"{latest}";
}

internal static class Patient
{
    private static readonly List<Customer> Customers = [];
    private static readonly object Left = new(), Right = new();
    private static Node? chain;

    private static int Main(string[] args)
    {
        switch (args[0])
        {
            case "calls": return Twice(Twice(3));
            case "pointers": ShowPointers(); break;
            case "wait": Prepare(); break;
            case "deadlock": Deadlock(); break;
            case "busy": StartWorker(); break;
            case "crowd":
                for (int i = int.Parse(args[1], null); i > 0; i--)
                    chain = new Node(chain);
                break;
            case "throw": Fail(); break;
            case "abort": Abort(); break;
            case "collect":
                GC.Collect();
                AppDomain.Unload(AppDomain.CreateDomain("brief"));
                return 0;
        }
        Console.WriteLine("ready");
        Console.WriteLine($"got {Console.ReadLine()}");
        return 0;
    }

    [MethodImpl(MethodImplOptions.NoInlining)]
    private static int Twice(int number)
    {
        return Add(number, number); // the line of Twice
    }

    private static int Add(int a, int b) => a + b;

    [MethodImpl(MethodImplOptions.NoInlining)]
    private static int Seven() => 7;

    private static unsafe void ShowPointers()
    {
        static string Describe(string name)
        {
            RuntimeMethodHandle handle = typeof(Patient).GetMethod(name, BindingFlags.NonPublic | BindingFlags.Static)!.MethodHandle;
            nint pointer = handle.GetFunctionPointer(), code = ((nint*)handle.Value)[1];
            return $"{(pointer == code ? "body" : "precode")}, {(code == 0 ? "no code" : "code")}";
        }
        Console.WriteLine($"before: {Describe(nameof(Seven))}");
        var early = (delegate*<int>)typeof(Patient).GetMethod(nameof(Seven), BindingFlags.NonPublic | BindingFlags.Static)!.MethodHandle.GetFunctionPointer();
        Console.WriteLine($"callers use it: {(nint)early == (nint)(delegate*<int>)&Seven}");
        int first = Seven();
        Console.WriteLine($"after: {Describe(nameof(Seven))}");
        Console.WriteLine($"Main: {Describe(nameof(Main))}");
        Console.WriteLine($"results: {first} {early()}");
    }

    [MethodImpl(MethodImplOptions.NoInlining)]
    private static void Prepare()
    {
        Customers.Add(new Customer("Ada \"A\"\n", 36));
        try
        {
            Fail();
        }
        catch (InvalidOperationException e)
        {
            AppDomain.CurrentDomain.SetData("kept", e);
        }
    }

    [MethodImpl(MethodImplOptions.NoInlining)]
    private static void Fail()
    {
        throw new InvalidOperationException("out of tea", new FormatException("no leaves")); // the line of Fail
    }

    private static void Deadlock()
    {
        using var both = new Barrier(3);
        void Take(object first, object second)
        {
            lock (first)
            {
                both.SignalAndWait();
                lock (second)
                    Console.WriteLine("impossible");
            }
        }
        new Thread(() => Take(Left, Right)) { Name = "lefty", IsBackground = true }.Start();
        new Thread(() => Take(Right, Left)) { Name = "righty", IsBackground = true }.Start();
        both.SignalAndWait();
        Thread.Sleep(200);
    }

    private static void StartWorker()
    {
        var worker = (Worker)AppDomain.CreateDomain("busy").CreateInstanceAndUnwrap(typeof(Worker).Assembly.FullName!, nameof(Worker))!;
        worker.MakeAssembly();
        new Thread(worker.Churn) { IsBackground = true }.Start();
        SpinWait.SpinUntil(() => worker.IsChurning);
    }

    [System.Runtime.InteropServices.DllImport("libc", EntryPoint = "abort")]
    private static extern void NativeAbort();

    [MethodImpl(MethodImplOptions.NoInlining)]
    private static void Abort() => NativeAbort();
}
