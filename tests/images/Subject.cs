#pragma warning disable SYSLIB0024 // obsolete only because .NET lacks it
using System;
using System.IO;
using System.Linq;
using System.Reflection;
using System.Reflection.Emit;
using System.Runtime;
using System.Runtime.CompilerServices;

// Does what its first argument says, and then prints how many methods have been compiled.
public sealed class Subject : MarshalByRefObject
{
    private static int initializations;

    [ModuleInitializer]
    internal static void Initialize() => initializations++;

    public override string ToString() => $"{initializations}";

    private static void Main(string[] args)
    {
        switch (args[0])
        {
            case "part": Console.WriteLine(Ask()); break;
            case "resolve":
                AppDomain.CurrentDomain.AssemblyResolve += (_, _) => Assembly.LoadFrom(args[1]);
                Console.WriteLine(Ask());
                break;
            case "domain":
                var remote = (Subject)AppDomain.CreateDomain("child").CreateInstanceAndUnwrap(typeof(Subject).Assembly.FullName!, nameof(Subject))!;
                Console.WriteLine($"{initializations} {remote}");
                break;
            case "loads":
                bool before = AppDomain.CurrentDomain.GetAssemblies().Any(assembly => assembly.GetName().Name == "System.Text.Json");
                AppDomain.CurrentDomain.AssemblyLoad += (_, e) => Console.Write(e.LoadedAssembly.GetName().Name == "System.Text.Json" ? "event " : "");
                Assembly.Load("System.Text.Json");
                Console.WriteLine(before);
                break;
            case "hot": Console.WriteLine(Heat(args[1] == "words" ? "text" : 5)); break;
            case "pointer": CallThroughPointer(); break;
            case "secret": Console.WriteLine(Emit(File.ReadAllText(args[1])).Length); break;
        }
        Console.WriteLine(JitInfo.GetCompiledMethodCount());
    }

    [MethodImpl(MethodImplOptions.NoInlining)]
    private static int Ask() => Part.Number();

    private static long Heat(object item)
    {
        long total = 0;
        for (int i = 0; i < 1_000_000; i++)
            total += Weigh(item, i);
        return total;
    }

    [MethodImpl(MethodImplOptions.NoInlining)]
    private static int Weigh(object item, int i) => item is string word ? word[i & 3] : ((IComparable)item).CompareTo(i & 7);

    private static unsafe void CallThroughPointer()
    {
        RuntimeMethodHandle handle = typeof(Part).GetMethod(nameof(Part.Number))!.MethodHandle;
        Console.WriteLine($"{handle.GetFunctionPointer() == (nint)(delegate*<int>)&Part.Number} {((delegate*<int>)handle.GetFunctionPointer())()}");
    }

    private static string Emit(string secret)
    {
        TypeBuilder type = AssemblyBuilder.DefineDynamicAssembly(new(secret), AssemblyBuilderAccess.Run).DefineDynamicModule(secret).DefineType(secret);
        var method = new DynamicMethod(secret, typeof(string), []);
        ILGenerator il = method.GetILGenerator();
        il.Emit(OpCodes.Ldstr, string.Intern(secret));
        il.Emit(OpCodes.Ret);
        AppDomain.CreateDomain(type.CreateType().Name);
        return method.CreateDelegate<Func<string>>()();
    }
}
