#pragma warning disable SYSLIB0006, SYSLIB0024 // obsolete only because .NET lacks it
using System;
using System.Collections.Generic;
using System.Diagnostics;
using System.IO;
using System.Net;
using System.Net.Sockets;
using System.Runtime.InteropServices;
using System.Text.Json;
using System.Threading;
using System.Threading.Tasks;

public sealed class Plugin : MarshalByRefObject, IPlugin
{
#if SECOND
    private const int Version = 2;
#else
    private const int Version = 1;
#endif
    private static readonly List<object> Kept = [];
    private static int calls;
    private Host? listened;

    public string Describe() => $"version {Version}, call {++calls}";

    public void Misbehave(string how, Host host)
    {
        switch (how)
        {
            case "untidy":
                AppDomain.CurrentDomain.DomainUnload += (_, _) => host.Tell("unloading");
                AppDomain.CurrentDomain.ProcessExit += (_, _) => Console.WriteLine("not reached");
                Kept.Add(new Timer(_ => JsonSerializer.Serialize(new { Version }), null, 0, 1));
                Kept.Add(Task.Run(() => Task.Delay(Timeout.Infinite)));
                Kept.Add(new AsyncLocal<object> { Value = this });
                Kept.Add(ThreadPool.RegisterWaitForSingleObject(new AutoResetEvent(false), (_, _) => calls++, null, 1, false));
                Kept.Add(GCHandle.Alloc(new byte[10], GCHandleType.Pinned));
                Kept.Add(File.OpenRead(typeof(Plugin).Assembly.Location));
                Kept.Add(new Finalizer(() => host.Tell("finalized")));
                Start(() => Thread.Sleep(Timeout.Infinite));
                Start(Spin);
                using (var started = new ManualResetEventSlim())
                {
                    Start(() => { try { started.Set(); Spin(); } finally { host.Tell("finally"); } });
                    started.Wait();
                }
                break;
            case "stubborn":
                Start(() => { for (; ; ) try { Spin(); } catch (ThreadAbortException) { Thread.ResetAbort(); } });
                Start(() => { try { Spin(); } finally { Spin(); } });
                Start(() => { for (; ; ) GC.KeepAlive(new byte[100]); });
                Kept.Add(new Finalizer(Spin));
                AppDomain.CurrentDomain.DomainUnload += (_, _) => Spin();
                break;
            case "process":
                using (var child = Process.Start("sleep", "0.05"))
                    child.WaitForExit();
                break;
            case "orphan": host.Tell($"{Process.Start("sleep", "60").Id}"); break;
            case "signal": Kept.Add(PosixSignalRegistration.Create(PosixSignal.SIGTERM, _ => host.Tell("plugin"))); break;
            case "sockets":
                var listener = new TcpListener(IPAddress.Loopback, 0);
                listener.Start();
                host.Tell($"{listener.LocalEndpoint}");
                var client = new TcpClient();
                Task.WaitAll(listener.AcceptSocketAsync(), client.ConnectAsync((IPEndPoint)listener.LocalEndpoint));
                Kept.Add(listener.AcceptSocketAsync());
                Start(() => { try { Thread.Sleep(Timeout.Infinite); } finally { Thread.Sleep(100); host.Tell("finally"); } });
                Thread.Sleep(200);
                break;
            case "stay": host.Tell("inside"); Spin(); break;
            case "native": host.Tell("inside"); _ = sleep(5); break;
            case "overflow": Recurse(0); break;
            case "overflow by reflection": typeof(Plugin).GetMethod(nameof(Misbehave))!.Invoke(this, ["overflow", host]); break;
            case "overflow on the pool": Task.Run(() => Recurse(0)).Wait(); break;
            case "exit later": Start(() => { Thread.Sleep(200); Environment.Exit(4); }); break;
            case "async void": ThrowLater(); Spin(); break;
            case "finalizer":
                for (; ; GC.Collect())
                    GC.KeepAlive(new Finalizer(() => throw new PluginException("in a finalizer", 0)));
            case "give callbacks": GiveCallbacks(host); break;
            case "throw in a callback": ThrowInCallback(); break;
            case "subscribe": (listened = host).Announced += Hear; break;
            case "unsubscribe":
                host.Tell($"home {host.Listeners() == Hear}");
                host.Announced -= Hear;
                break;
            case "send a static method":
                AppDomain sibling = Cloister.Domains.Create("sibling", new() { BaseDirectory = AppContext.BaseDirectory });
                sibling.SetData("host", host);
                Cloister.AppDomainMembers.DoCallBack(sibling, static () => ((Host)AppContext.GetData("host")!).Tell(AppDomain.CurrentDomain.FriendlyName));
                break;
            case "send private objects":
                AppDomain receiver = Cloister.Domains.Create("receiver", new() { BaseDirectory = AppContext.BaseDirectory });
                ((IProgress<object>)receiver.CreateInstanceAndUnwrap("Plugin", "Plugin+Teller")!).Report(new object[] { host, new Leaf(0), new Branch(1), new Leaf(2), new Branch(3), new Leaf(4) });
                break;
            case "identify": host.Tell($"{typeof(Plugin).TypeHandle.Value}"); break;
            case "ask the partner": host.Tell($"{Partner.Version()}"); break;
            case "keep the host busy": host.Spin(); break;
            case "spin on the pool": Task.Run(Spin).Wait(); break;
            case "caches": FillCaches(host); break;
            case "exit": Environment.Exit(3); break;
            case "fail fast": Environment.FailFast("on purpose"); break;
            case "unhandled": ThreadPool.QueueUserWorkItem(_ => throw new PluginException("on the pool", 0)); Spin(); break;
            case "hoard": for (; ; ) Kept.Add(new byte[1000]);
            case "huge": Kept.Add(new byte[100 << 20]); break;
            case "garbage": for (int i = 0; i < 1_000_000; i++) GC.KeepAlive(new byte[1000]); break;
            case "sleep": Thread.Sleep(600); break;
            case "spin": Spin(); break;
            default: throw new PluginException(how, 7);
        }
    }

    [DllImport("libc")] private static extern uint sleep(uint seconds);
    private static void Start(ThreadStart work) => new Thread(work).Start();
    private static void Spin() { for (; ; ) { } }
    private static int Recurse(int depth) => Recurse(depth + 1) + 1;

    private static async void ThrowLater()
    {
        await Task.Yield();
        throw new PluginException("after an await", 0);
    }

    private void Hear(string message) => listened!.Tell($"{AppDomain.CurrentDomain.FriendlyName} heard {message}");

    private delegate double Sum(double a, int b, int c, int d, int e, int f, int g, int h, int i);

    private static unsafe void GiveCallbacks(Host host)
    {
        Sum sum = (a, b, c, d, e, f, g, h, i) => a + b + c + d + e + f + g + h + i;
        Kept.Add(sum);
        host.Tell($"{(nint)(delegate* unmanaged<nint, nint>)&CountCall}");
        host.Tell($"{Marshal.GetFunctionPointerForDelegate(sum)}");
        host.Tell($"{(nint)(delegate* unmanaged<nint, nint>)&NeverReturn}");
    }

    private static unsafe void ThrowInCallback() => ((delegate* unmanaged<void>)&Throw)();

    [UnmanagedCallersOnly] private static nint CountCall(nint argument) => ++calls;
    [UnmanagedCallersOnly] private static nint NeverReturn(nint argument) { for (; ; ) Thread.Sleep(10); }
    [UnmanagedCallersOnly] private static void Throw() => throw new PluginException("in a callback", 0);

    private static void FillCaches(Host host)
    {
        var data = new Data();
        host.Tell(JsonSerializer.Serialize(data));
        host.Tell(System.ComponentModel.TypeDescriptor.GetProperties(data)[0].Name);
        using var stream = new MemoryStream();
        new System.Xml.Serialization.XmlSerializer(typeof(Data)).Serialize(stream, data);
        host.Tell($"{stream.Length > 0}");
        stream.SetLength(0);
        new System.Runtime.Serialization.DataContractSerializer(typeof(Data)).WriteObject(stream, data);
        host.Tell($"{stream.Length > 0}");
        System.Linq.Expressions.Expression<Func<Data, int>> read = d => d.Version;
        host.Tell($"{read.Compile()(data)}");
        host.Tell(Events.Log.Name);
    }

    public sealed class Data
    {
        public static int Current => Plugin.Version;
        public int Version { get; set; } = Plugin.Version;
    }

    [Serializable] private sealed record Leaf(int Number) { public override string ToString() => $"Leaf {Number}"; }
    [Serializable] private sealed record Branch(long Number) { public override string ToString() => $"Branch {Number}"; }

    public sealed class Teller : MarshalByRefObject, IProgress<object>
    {
        public void Report(object value) => Array.ForEach(((object[])value)[1..], item => ((Host)((object[])value)[0]).Tell($"{item}"));
    }

    private sealed class Events : System.Diagnostics.Tracing.EventSource
    {
        public static readonly Events Log = new();
    }

    private sealed class Finalizer(Action action)
    {
        ~Finalizer() => action();
    }
}
