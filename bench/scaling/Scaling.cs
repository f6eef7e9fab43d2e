using System;
using System.Diagnostics;
using System.Globalization;
using System.IO;
using System.Linq;
using System.Reflection;
using System.Reflection.Emit;
using System.Threading;

#pragma warning disable SYSLIB0024

// Prints the milliseconds that one kind of work takes at a given size. Each method prepares the work that is timed.
internal static class Scaling
{
    private static void Main(string[] args)
    {
        var work = (Action)typeof(Scaling).GetMethod(args[0])!.Invoke(null, [int.Parse(args[1], CultureInfo.InvariantCulture)])!;
        var watch = Stopwatch.StartNew();
        work();
        Console.WriteLine(watch.Elapsed.TotalMilliseconds.ToString(CultureInfo.InvariantCulture));
    }

    public static Action Methods(int count) => Running([Build("methods", count, 1)]);
    public static Action Statements(int count) => Running([Build("statements", 1, count)]);
    public static Action Assemblies(int count) => Running([.. Enumerable.Range(0, count).Select(number => Build($"assembly{number}", 1, 1))]);

    public static Action Threads(int count) => () =>
    {
        using var release = new ManualResetEvent(false);
        Thread[] threads = [.. Enumerable.Range(0, count).Select(_ => new Thread(() => release.WaitOne()))];
        Array.ForEach(threads, thread => thread.Start());
        GC.Collect();
        release.Set();
        Array.ForEach(threads, thread => thread.Join());
    };

    public static Action Domains(int count) => () => Enumerable.Range(0, count).Select(number => AppDomain.CreateDomain($"{number}")).ToList().ForEach(AppDomain.Unload);

    public static Action LiveObjects(int count)
    {
        static Tuple<object?, object?>? Tree(int size) => size == 0 ? null : new(Tree(size / 2), Tree((size - 1) / 2));
        object? tree = Tree(count);
        return () =>
        {
            GC.Collect();
            GC.KeepAlive(tree);
        };
    }

    private static Action Running(byte[][] images) => () =>
    {
        foreach (byte[] image in images)
            Assembly.Load(image).GetType("Generated")!.GetMethod("All")!.Invoke(null, [3]);
    };

    // Methods of branching statements, and one that calls them all.
    private static byte[] Build(string name, int methods, int statements)
    {
        var assembly = new PersistedAssemblyBuilder(new(name), typeof(object).Assembly);
        TypeBuilder type = assembly.DefineDynamicModule(name).DefineType("Generated", TypeAttributes.Public);
        MethodBuilder Define(string method) => type.DefineMethod(method, MethodAttributes.Public | MethodAttributes.Static, typeof(int), [typeof(int)]);
        ILGenerator all = Define("All").GetILGenerator();
        all.Emit(OpCodes.Ldarg_0);
        for (int number = 0; number < methods; number++)
        {
            MethodBuilder method = Define($"Method{number}");
            method.SetImplementationFlags(MethodImplAttributes.NoInlining);
            ILGenerator il = method.GetILGenerator();
            for (int statement = 0; statement < statements; statement++)
                EmitStatement(il, statement);
            il.Emit(OpCodes.Ldarg_0);
            il.Emit(OpCodes.Ret);
            all.Emit(OpCodes.Call, method);
        }
        all.Emit(OpCodes.Ret);
        type.CreateType();
        using var image = new MemoryStream();
        assembly.Save(image);
        return image.ToArray();
    }

    private static void EmitStatement(ILGenerator il, int number)
    {
        Label skip = il.DefineLabel();
        LocalBuilder local = il.DeclareLocal(typeof(int));
        il.Emit(OpCodes.Ldarg_0);
        il.Emit(OpCodes.Ldc_I4, number);
        il.Emit(OpCodes.Blt, skip);
        il.Emit(OpCodes.Ldarg_0);
        il.Emit(OpCodes.Call, typeof(Math).GetMethod(nameof(Math.Sign), [typeof(int)])!);
        il.Emit(OpCodes.Stloc, local);
        il.MarkLabel(skip);
        il.Emit(OpCodes.Ldarg_0);
        il.Emit(OpCodes.Ldloc, local);
        il.Emit(OpCodes.Add);
        il.Emit(OpCodes.Starg_S, (byte)0);
    }
}
