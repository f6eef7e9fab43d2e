// A .NET Framework 4.8 program, whose output is compared with Mono's. Its arguments are a case and a plugin's folder.
#pragma warning disable 618
using System;
using System.Globalization;
using System.IO;
using System.Reflection;
using System.Reflection.Emit;
using System.Runtime.InteropServices;
using System.Runtime.Remoting;
using System.Runtime.Remoting.Messaging;
using System.Security;
using System.Security.Permissions;
using System.Threading;

public static class Framework
{
    private static string folder;

    public static int Main(string[] args)
    {
        folder = args[1];
        typeof(Framework).GetMethod(args[0]).Invoke(null, null);
        return 0;
    }

    public static void Setup()
    {
        var setup = new AppDomainSetup { ApplicationBase = folder, ApplicationName = "name", PrivateBinPath = "none;bin", ShadowCopyFiles = "true" };
        setup.ConfigurationFile = Path.Combine(folder, "other.config");
        AppDomain domain = AppDomain.CreateDomain("child", null, setup);
        setup.ApplicationName = "changed";
        AppDomainSetup seen = domain.SetupInformation;
        Print(seen.ApplicationName, seen.PrivateBinPath, seen.ConfigurationFile, domain.RelativeSearchPath, domain.ShadowCopyFiles, domain.BaseDirectory.TrimEnd('/'));
        Print(domain.ExecuteAssemblyByName("Tool", "a", "b"), domain.IsFullyTrusted, domain.GetData("APP_CONFIG_FILE"));
        Print(AppDomain.CurrentDomain.SetupInformation.ConfigurationFile, AppDomain.CurrentDomain.FriendlyName);

        AppDomain bare = AppDomain.CreateDomain("bare", null, folder, null, false);
        Attempt(() => bare.ExecuteAssemblyByName("Tool"));
        Print(bare.ExecuteAssembly(Path.Combine(folder, "bin", "Tool.exe")));
        AppDomain.CreateDomain("initialized", null, new AppDomainSetup { AppDomainInitializer = Initialize, AppDomainInitializerArguments = new[] { "x", "y" } });
    }

    public static void Calls()
    {
        AppDomain domain = AppDomain.CreateDomain("child");
        domain.DoCallBack(() => Print(AppDomain.CurrentDomain.FriendlyName));
        domain.DoCallBack(new Worker().Announce);
        var worker = (Worker)domain.CreateInstance(typeof(Worker).Assembly.FullName, "Worker").Unwrap();
        Print(RemotingServices.IsTransparentProxy(worker), RemotingServices.IsTransparentProxy(new Worker()), worker.GetType());

        CallContext.LogicalSetData("trip", "out");
        CallContext.SetData("local", "here");
        Print(worker.Travel(), CallContext.LogicalGetData("trip"), CallContext.GetData("local"));

        int[] kept = { 1 }, filled = { 1 };
        worker.Fill(kept, filled);
        Print(kept[0], filled[0]);
        Print(worker.Echo(new AssemblyName("A, Version=1.2.3.4")), worker.Echo(CultureInfo.InvariantCulture).Equals(CultureInfo.InvariantCulture));
        Print(worker.Echo(typeof(Worker).GetMethod("Fill")), domain.Load(typeof(Worker).Assembly.FullName) == typeof(Worker).Assembly);
        Attempt(() => worker.Echo(new Plain()));
    }

    public static void Events()
    {
        AppDomain domain = AppDomain.CreateDomain("child"), last = AppDomain.CreateDomain("last");
        domain.DomainUnload += (sender, _) => Print("unloading", ((AppDomain)sender).FriendlyName, AppDomain.CurrentDomain.FriendlyName);
        domain.AssemblyResolve += (_, e) => { Print("resolving", e.Name.Split(',')[0]); return null; };
        Attempt(() => domain.CreateInstance("Missing", "Type"));
        AppDomain.Unload(domain);
        Attempt(() => domain.DoCallBack(Console.WriteLine));
        last.ProcessExit += (_, __) => Print("exiting");
    }

    public static void Exit()
    {
        AppDomain.CurrentDomain.ProcessExit += (_, __) => Print("exiting");
        AppDomain.CreateDomain("child").DoCallBack(() => Environment.Exit(7));
        Print("not reached");
    }

    public static void Unhandled()
    {
        AppDomain.CurrentDomain.UnhandledException += (_, e) => { Print(((Exception)e.ExceptionObject).Message, AppDomain.CurrentDomain.IsDefaultAppDomain()); Environment.Exit(9); };
        AppDomain.CreateDomain("child").DoCallBack(() => new Thread(() => { throw new InvalidOperationException("in the child"); }).Start());
        Thread.Sleep(20000);
    }

    // Mono ignores a child's probing element and its permissions, so the harness knows the answers to these two.
    public static void Configured() =>
        Print(AppDomain.CreateDomain("configured", null, new AppDomainSetup { ApplicationBase = folder, ConfigurationFile = "probing.config" }).ExecuteAssemblyByName("Tool"));

    public static void Restricted()
    {
        var permissions = new PermissionSet(PermissionState.None);
        permissions.AddPermission(new SecurityPermission(SecurityPermissionFlag.Execution));
        permissions.AddPermission(new FileIOPermission(FileIOPermissionAccess.Read, folder));
        AppDomain domain = AppDomain.CreateDomain("restricted", null, new AppDomainSetup { ApplicationBase = AppDomain.CurrentDomain.BaseDirectory }, permissions);
        domain.SetData("file", Path.Combine(folder, "probing.config"));
        Print(domain.IsFullyTrusted, domain.PermissionSet.Count);
        domain.DoCallBack(() =>
        {
            var file = (string)AppDomain.CurrentDomain.GetData("file");
            Attempt(() => File.ReadAllText(file));
            Attempt(() => File.AppendAllText(file, ""));
            Attempt(() => getpid());
        });
    }

    // Mono runs this, to write a program that refers to every member in the reference assembly.
    public static void WriteEveryMember()
    {
        AssemblyBuilder assembly = AppDomain.CurrentDomain.DefineDynamicAssembly(new AssemblyName("Members"), AssemblyBuilderAccess.Save, folder);
        TypeBuilder program = assembly.DefineDynamicModule("Members.exe").DefineType("Program");
        MethodBuilder main = program.DefineMethod("Main", MethodAttributes.Static);
        ILGenerator il = main.GetILGenerator();
        foreach (Type type in new[] { typeof(AppDomain), typeof(AppDomainSetup) })
            foreach (MemberInfo member in type.GetMembers(BindingFlags.Public | BindingFlags.Static | BindingFlags.Instance | BindingFlags.DeclaredOnly))
            {
                if (member is MethodInfo)
                    il.Emit(OpCodes.Ldtoken, (MethodInfo)member);
                else if (member is ConstructorInfo)
                    il.Emit(OpCodes.Ldtoken, (ConstructorInfo)member);
                if (member is MethodBase)
                    il.Emit(OpCodes.Pop);
            }
        il.EmitWriteLine("resolved");
        il.Emit(OpCodes.Ret);
        program.CreateType();
        assembly.SetEntryPoint(main);
        assembly.Save("Members.exe");
    }

    internal static void Print(params object[] values) => Console.WriteLine(string.Join("|", values));

    private static void Initialize(string[] args) => Print(AppDomain.CurrentDomain.FriendlyName, string.Concat(args));

    private static void Attempt(Action action)
    {
        try { action(); Print("done"); }
        catch (Exception e) { Print(e.GetType().Name); }
    }

    [DllImport("libc")] private static extern int getpid();

    private sealed class Plain { }
}

public sealed class Worker : MarshalByRefObject
{
    public override object InitializeLifetimeService() { base.InitializeLifetimeService(); return null; }
    public void Announce() => Framework.Print(AppDomain.CurrentDomain.IsDefaultAppDomain());
    public void Fill(int[] kept, [In, Out] int[] filled) => kept[0] = filled[0] = 2;
    public T Echo<T>(T value) => value;

    public string Travel()
    {
        string seen = CallContext.LogicalGetData("trip") + " " + CallContext.GetData("local");
        CallContext.LogicalSetData("trip", "back");
        return seen;
    }
}
