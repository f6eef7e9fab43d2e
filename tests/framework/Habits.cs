// What a program written for Windows takes for granted. The first argument names the method to run.
using System;
using System.Collections;
using System.Collections.Generic;
using System.Configuration;
using System.IO;
using System.Reflection;
using System.Runtime.InteropServices;
using System.Runtime.Remoting;
using System.Runtime.Remoting.Messaging;
using System.Runtime.Remoting.Proxies;
using System.Runtime.Serialization.Formatters.Binary;
using System.Security.Permissions;
using System.Text;
using System.Threading;
using Microsoft.Win32;

[Serializable]
public class Order
{
    public Dictionary<string, decimal> Prices { get; } = new Dictionary<string, decimal> { { "tea", 1.5m } };
    public Hashtable Notes { get; } = new Hashtable { { 1, new DateTime(2001, 2, 3) } };
    public ArrayList Items { get; } = new ArrayList { "cup", DayOfWeek.Friday };
}

public interface IScale
{
    double Scale(double value, ref int count, out string note);
}

public class Doubler : MarshalByRefObject, IScale
{
    private readonly int factor = 2;

    public double Scale(double value, ref int count, out string note)
    {
        note = "scaled " + count++;
        return value < 0 ? throw new ArgumentOutOfRangeException(nameof(value)) : factor * value;
    }
}

internal sealed class Logger : RealProxy
{
    public Logger(Type type) : base(type) { }

    public override IMessage Invoke(IMessage msg)
    {
        var call = (IMethodCallMessage)msg;
        Console.WriteLine($"calling {call.MethodName} with {call.InArgCount} of {call.ArgCount}");
        object[] arguments = call.Args;
        object result = call.MethodBase.Invoke(new Doubler(), arguments);
        return new ReturnMessage(result, arguments, arguments.Length, call.LogicalCallContext, call);
    }
}

internal static class Habits
{
    private delegate double Scaler(double value, ref int count, out string note);
    private delegate bool ControlHandler(int kind);

    private static readonly ControlHandler OnControl = kind =>
    {
        Console.WriteLine($"control {kind}");
        Environment.Exit(7);
        return true;
    };

    [DllImport("kernel32", CharSet = CharSet.Unicode)]
    private static extern int GetPrivateProfileString(string section, string key, string otherwise, StringBuilder value, int capacity, string path);
    [DllImport("Kernel32", CharSet = CharSet.Auto)]
    private static extern bool WritePrivateProfileString(string section, string key, string value, string path);
    [DllImport("kernel32.dll")]
    private static extern bool SetConsoleCtrlHandler(ControlHandler handler, bool adds);

    private static void Main(string[] args) => typeof(Habits).GetMethod(args[0]).Invoke(null, new object[] { args[1] });

    public static void Save(string folder)
    {
        using (FileStream file = File.Create(Path.Combine(folder, "order.bin")))
            new BinaryFormatter().Serialize(file, new Order());
    }

    public static void Restore(string folder)
    {
        using (FileStream file = File.OpenRead(Path.Combine(folder, "order.bin")))
        {
            var order = (Order)new BinaryFormatter().Deserialize(file);
            Console.WriteLine($"{order.Prices["tea"]} {((DateTime)order.Notes[1]).Year} {order.Items[1]}");
        }
    }

    public static void Calls(string folder)
    {
        int count = 5;
        string note;
        Scaler scaler = new Doubler().Scale;
        using (var called = new ManualResetEvent(false))
        {
            IAsyncResult call = scaler.BeginInvoke(4, ref count, out note, result => called.Set(), "state");
            Console.WriteLine($"{scaler.EndInvoke(ref count, out note, call)} {count} {note} {call.AsyncState} {called.WaitOne()} {((AsyncResult)call).AsyncDelegate.Equals(scaler)}");
        }
        try
        {
            int ignored = 0;
            scaler.EndInvoke(ref ignored, out note, scaler.BeginInvoke(-1, ref ignored, out note, null, null));
        }
        catch (ArgumentOutOfRangeException e)
        {
            Console.WriteLine(e.ParamName);
        }
        var byInterface = (IScale)new Logger(typeof(IScale)).GetTransparentProxy();
        var byClass = (Doubler)new Logger(typeof(Doubler)).GetTransparentProxy();
        Console.WriteLine($"{byInterface.Scale(1, ref count, out note)} {byClass.Scale(2, ref count, out note)} {count} {note} {RemotingServices.GetRealProxy(byClass) is Logger}");
        Console.WriteLine($"{Encoding.GetEncoding(1252).GetString(new byte[] { 0x80 })} {Environment.Version.Major} {"a\r\nb".IndexOf("\n")} {"ab".IndexOf("\u0001")}");
        new ReflectionPermission(PermissionState.Unrestricted).Demand();
        Assembly inspected = Assembly.ReflectionOnlyLoadFrom(typeof(Habits).Assembly.Location);
        Console.WriteLine($"{inspected.ReflectionOnly} {typeof(Habits).Assembly.ReflectionOnly} {inspected.GetType("Doubler").BaseType.Name} {inspected.GetType("Doubler") == typeof(Doubler)}");
    }

    public static void Files(string folder)
    {
        Console.WriteLine($"{File.ReadAllText(folder + @"\SUB\..\sub\notes.TXT")} {Path.GetFileName(@"a\b.txt")} {Directory.GetFiles(folder + @"\sub\").Length}");
        var value = new StringBuilder(40);
        Console.WriteLine($"{WritePrivateProfileString("WINDOW", "Height", "20", folder + @"\Tool.ini")} {GetPrivateProfileString("window", "title", "", value, 40, folder + @"\tool.INI")} {value}");
    }

    public static void Remember(string folder)
    {
        using (RegistryKey key = Registry.CurrentUser.CreateSubKey(@"Software\Example\Tool"))
        {
            key.SetValue("Runs", (int)key.GetValue("RUNS", 0) + 1);
            key.SetValue("Recent", new[] { "a\"", "b" });
        }
        Console.WriteLine($"{Registry.GetValue(@"HKEY_CURRENT_USER\software\example\tool", "runs", null)} {string.Join("", Registry.CurrentUser.OpenSubKey("Software").GetSubKeyNames())} {Registry.LocalMachine.OpenSubKey("Software") == null}");
    }

    public static void Interrupt(string folder)
    {
        Console.WriteLine(SetConsoleCtrlHandler(OnControl, true));
        Thread.Sleep(Timeout.Infinite);
    }

    public static void Crash(string folder)
    {
        AppDomain.CurrentDomain.UnhandledException += (sender, e) => Console.WriteLine($"terminating: {e.IsTerminating}");
        var thread = new Thread(() => throw new InvalidOperationException());
        thread.Start();
        thread.Join();
        Console.WriteLine($"{ConfigurationManager.AppSettings["word"]} {AppContext.TryGetSwitch("Example.Switch", out bool isOn) && isOn}");
    }

    public static void Windows(string folder) => Console.WriteLine(System.Web.HttpUtility.UrlEncode("a b") + Type.GetType("System.Windows.Forms.Form, System.Windows.Forms", true));
}
