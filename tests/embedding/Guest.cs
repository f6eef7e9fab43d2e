using System;
using System.Diagnostics;
using System.Runtime.InteropServices;
using System.Threading;
using System.Threading.Tasks;

// The managed side of the C programs beside it.
public sealed class Guest(int start)
{
    private static int count;
    private static Timer? timer;

    public int Value { get; private set; } = start;

    public static int Count() => ++count;
    public static int Version() =>
#if SECOND
        2;
#else
        1;
#endif
    public void Add(Guest other) => Value += other.Value;
    public void Fail() => throw new InvalidOperationException($"at {Value}");

    public static string Choose(int value) => $"int {value}";
    public static string Choose(double value) => $"double {value}";
    public static string Choose(string? value) => $"string {value}";
    public static DayOfWeek Next(DayOfWeek day, byte days) => day + days;
    public static float Half(float value) => value / 2;
    public static int Length(string text, bool doubled) => text.Length * (doubled ? 2 : 1);
    public static object? Data(string name) => AppContext.GetData(name);
    public static int Overflow(int depth) => Overflow(depth + 1) + 1;
    public static int AskHost(int value) => host_answer(value);

    public static void LeaveAMess()
    {
        timer = new Timer(_ => GC.KeepAlive(timer), null, 0, 1);
        new Thread(() => Thread.Sleep(Timeout.Infinite)).Start();
        Task.Run(() => GC.Collect()).Wait();
        AppDomain.CurrentDomain.ProcessExit += (_, _) => Note("ProcessExit");
    }

    public static bool CatchesNull(string? text)
    {
        try { return text!.Length < 0; }
        catch (NullReferenceException) { return true; }
    }

    public static int RunChild()
    {
        using var child = Process.Start("sh", ["-c", "exit 5"]);
        child.WaitForExit();
        return child.ExitCode;
    }

    public static void Exit(int code) => Environment.Exit(code);

    public static int Component(nint argument, int size) => Marshal.ReadInt32(argument) + size + (AppContext.GetData("Added") is "yes" ? 100 : 0);

    private static void Note(string text) => host_note(System.Text.Encoding.UTF8.GetBytes(text + '\0'));

    [DllImport("host")] private static extern int host_answer(int value);
    [DllImport("host")] private static extern void host_note(byte[] text);
}
