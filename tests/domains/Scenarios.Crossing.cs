#pragma warning disable SYSLIB0024 // obsolete only because .NET lacks it
using System;
using System.Globalization;
using System.IO;
using System.Linq;
using System.Runtime.Remoting.Messaging;
using System.Runtime.Serialization;
using System.Threading;
using System.Threading.Tasks;
using Cloister;

// What crosses between domains in ways of its own.
internal static partial class Scenarios
{
    public static void StreamsAndSpans()
    {
        Remote remote = Make(AppDomain.CreateDomain("child"));
        Stream stream = remote.Run<Stream>(static () => new MemoryStream());
        stream.Write([0, 1, 2], 1, 2);
        stream.Write([3, 4]);
        stream.WriteAsync(new byte[] { 5, 6 }).AsTask().Wait();
        stream.EndWrite(stream.BeginWrite([7, 8, 9], 0, 3, null, null));
        stream.Position = 0;
        var bytes = new byte[9];
        Equal((2, 2), (stream.Read(bytes, 0, 2), stream.Read(bytes.AsSpan(2, 2))));
        stream.ReadExactly(bytes, 4, 1);
        stream.ReadExactlyAsync(bytes, 5, 1).AsTask().Wait();
        Equal((1, 2), (stream.EndRead(stream.BeginRead(bytes, 6, 1, null, null)), stream.ReadAsync(bytes, 7, 2).Result));
        Equal("123456789", string.Concat(bytes));

        TextWriter writer = remote.Run<TextWriter>(static () => new StringWriter());
        writer.Write("{0}{1}{2}{3}", 1, "2", 3.0, '4');
        writer.Write("56".AsSpan());
        Equal(("123456", "utf-16"), (writer.ToString(), writer.Encoding.WebName));
        TextReader reader = remote.Run<TextReader>(static () => new StringReader("abcdef"));
        var chars = new char[6];
        Equal((2, 2, 2), (reader.Read(chars, 0, 2), reader.ReadBlock(chars, 2, 2), reader.ReadAsync(chars, 4, 2).Result));
        Equal("abcdef", new string(chars));

        string[] names = ["a", "b"];
        remote.Reverse(names);
        Equal("ba", string.Concat(names));
        Contains("Memory`1", Throws<SerializationException>(() => remote.Echo(bytes.AsMemory())).Message);
    }

    public static void StandIns()
    {
        Remote remote = Make(AppDomain.CreateDomain("child"));
        Equal(3, remote.Run<ValueTask<int>>(static async () => { await Task.Delay(5); return 3; }).AsTask().Result);
        Equal("fr-FR", remote.Echo(new CultureInfo("fr-FR")).Name);
        Equal((typeof(Remote).Assembly, typeof(Remote).GetField("Field")), remote.Echo((typeof(Remote).Assembly, typeof(Remote).GetField("Field"))));
    }

    public static void Structs()
    {
        Remote remote = Make(AppDomain.CreateDomain("child"));
        (int, (DayOfWeek, double?))[] nested = [(1, (DayOfWeek.Monday, null)), (2, (DayOfWeek.Friday, 2.5))];
        Equal(true, nested.SequenceEqual(remote.Echo(nested)));
        Equal((1, new Partial(2, 0)), remote.Echo(new[] { (0, new Partial(0, 0)), (1, new Partial(2, 3)) })[1]);
        Contains("Guarded", Throws<SerializationException>(() => remote.Echo(new (int, Guarded)[1])).Message);

        var (numbers, names) = (new Three<int>(), new Three<string>());
        (numbers[2], names[2]) = (7, "last");
        Equal((7, 7, "last", "last"), (remote.Echo(numbers)[2], remote.Echo(new[] { numbers })[0][2], remote.Echo(names)[2], remote.Echo(new[] { names })[0][2]));
    }

    [Serializable] private record struct Partial(int Sent, [field: NonSerialized] int Kept);
    private record struct Guarded(int Number);
    [Serializable, System.Runtime.CompilerServices.InlineArray(3)] private struct Three<T> { private T first; }

    public static void PrivateGraphs()
    {
        var host = new Host();
        Load().Plugin.Misbehave("send private objects", host);
        Equal("Leaf 0|Branch 1|Leaf 2|Branch 3|Leaf 4", string.Join('|', host.Heard()));
    }

    public static void CallsAmongDomainsThatComeAndGo()
    {
        Remote Start(int number) => Make(AppDomain.CreateDomain($"{number}"));
        Remote[] remotes = [.. Enumerable.Range(0, 20).Select(Start)];
        for (int number = remotes.Length; number < 100; number++)
        {
            Remote old = remotes[number % remotes.Length];
            Thread[] visitors = [.. Enumerable.Range(0, 3).Select(_ => new Thread(() => old.Count()))];
            Array.ForEach(visitors, visitor => visitor.Start());
            Array.ForEach(visitors, visitor => visitor.Join());
            AppDomain.Unload(old.Run(static () => AppDomain.CurrentDomain));
            remotes[number % remotes.Length] = Start(number);
            Throws<AppDomainUnloadedException>(() => old.Count());
            Equal(true, remotes.Select(remote => int.Parse(remote.ToString(), CultureInfo.InvariantCulture)).Order().SequenceEqual(Enumerable.Range(number - 19, 20)));
        }
    }

    public static void PrivateDelegates()
    {
        var host = new Host();
        var (domain, plugin) = Load();
        plugin.Misbehave("subscribe", host);
        host.Announce("one");
        plugin.Misbehave("unsubscribe", host);
        host.Announce("two");
        plugin.Misbehave("send a static method", host);
        Equal("plugin heard one|home True|sibling", string.Join('|', host.Heard()));
        Equal(false, AppDomain.CurrentDomain.GetAssemblies().Any(a => a.GetName().Name == "Plugin"));
        plugin.Misbehave("subscribe", host);
        AppDomain.Unload(domain);
        Throws<AppDomainUnloadedException>(() => host.Announce("three"));
    }

    public static void CallContextFlows()
    {
        AppDomain domain = AppDomain.CreateDomain("child");
        CallContext.LogicalSetData("user", "first");
        Equal("first", Make(domain).Run(static () => Task.Run(static () => CallContext.LogicalGetData("user"))).Result);
        domain.DoCallBack(static () => CallContext.LogicalSetData("user", "second"));
        Equal("second", CallContext.LogicalGetData("user"));
        CallContext.FreeNamedDataSlot("user");
        Equal(null, Make(domain).Run(static () => CallContext.LogicalGetData("user")));
    }

    public static unsafe void NativeCallbacks()
    {
        var host = new Host();
        var (domain, plugin) = Load();
        plugin.Misbehave("give callbacks", host);
        nint[] pointers = [.. host.Heard().Select(text => nint.Parse(text, CultureInfo.InvariantCulture))];
        var count = (delegate* unmanaged<nint, nint>)pointers[0];
        var sum = (delegate* unmanaged<double, int, int, int, int, int, int, int, int, double>)pointers[1];
        Equal((1, 2, 36.5), (count(0), OnNativeThread(count), sum(0.5, 1, 2, 3, 4, 5, 6, 7, 8)));
        Equal("version 1, call 3", plugin.Describe());

        var waiting = Task.Run(() => OnNativeThread((delegate* unmanaged<nint, nint>)pointers[2]));
        Thread.Sleep(100);
        AppDomain.Unload(domain);
        Load().Plugin.Misbehave("give callbacks", host);
        Equal((0, 0, 0, 0.0), (waiting.Result, count(0), OnNativeThread(count), sum(0.5, 1, 2, 3, 4, 5, 6, 7, 8)));
        Contains("in a callback", Throws<DomainTerminatedException>(() => Load().Plugin.Misbehave("throw in a callback", host)).Reason);
    }

    private static unsafe nint OnNativeThread(delegate* unmanaged<nint, nint> main)
    {
        _ = pthread_create(out nint thread, 0, main, 0);
        _ = pthread_join(thread, out nint result);
        return result;
    }

    [System.Runtime.InteropServices.DllImport("libc")] private static extern unsafe int pthread_create(out nint thread, nint attributes, void* main, nint argument);
    [System.Runtime.InteropServices.DllImport("libc")] private static extern int pthread_join(nint thread, out nint result);
}
