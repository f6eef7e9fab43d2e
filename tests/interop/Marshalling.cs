// Classic marshalling, against peer.c.
#pragma warning disable CA2101, CA1051, CA1815 // the declarations are what is being tested
using System;
using System.Linq;
using System.Runtime.InteropServices;
using Microsoft.Win32.SafeHandles;

internal delegate int Twice(int value);
internal delegate Entry Callback(Flag flag, ref Entry entry, [In, Out, MarshalAs(UnmanagedType.LPArray, SizeParamIndex = 3)] int[] numbers, int count, out string text);
internal record struct Flag(bool IsOn, float Weight);
internal record struct Entry(string? Name, double Score);

internal struct Record
{
    public char Initial;
    [MarshalAs(UnmanagedType.U1)] public bool IsSmall;
    [MarshalAs(UnmanagedType.ByValTStr, SizeConst = 4)] public string Code;
    [MarshalAs(UnmanagedType.ByValArray, SizeConst = 3)] public short[] Numbers;
    public EntryObject Entry;
    [MarshalAs(UnmanagedType.LPWStr)] public string Wide;
    public Twice Twice;
    public DateTime Date;
    [MarshalAs(UnmanagedType.ByValArray, SizeConst = 2)] public Flag[] Flags;

    public override readonly string ToString() => $"{Initial} {IsSmall} {Code} {Numbers[0]} {Entry.Name} {Wide} {Twice(1)} {Date:s} {Flags[1]}";
}

[StructLayout(LayoutKind.Sequential)]
internal sealed class EntryObject
{
    public string? Name;
    public double Score;
}

[StructLayout(LayoutKind.Sequential)]
internal class Base
{
    public int First = 1;
}

[StructLayout(LayoutKind.Sequential)]
internal sealed class Derived : Base
{
    public int Second;
}

[StructLayout(LayoutKind.Sequential, Pack = 1, CharSet = CharSet.Unicode)]
internal struct Packed
{
    public byte Tag;
    public bool Flag;
    [MarshalAs(UnmanagedType.ByValTStr, SizeConst = 3)] public string Text;
}

[StructLayout(LayoutKind.Explicit, Size = 40)]
internal struct Placed
{
    [FieldOffset(8)] public string Text;
    [FieldOffset(17)] public bool Flag;
}

internal sealed class Ticket() : CriticalHandleZeroOrMinusOneIsInvalid
{
    public nint Value => handle;

    protected override bool ReleaseHandle() => true;
}

internal sealed class Shouting(string suffix) : ICustomMarshaler
{
    public static ICustomMarshaler GetInstance(string cookie) => new Shouting(cookie);

    public nint MarshalManagedToNative(object value) => Marshal.StringToCoTaskMemUTF8(((string)value).ToUpperInvariant() + suffix);
    public object MarshalNativeToManaged(nint native) => $"<{Marshal.PtrToStringUTF8(native)}>";
    public void CleanUpNativeData(nint native) => Marshal.FreeCoTaskMem(native);
    public void CleanUpManagedData(object value) { }
    public int GetNativeDataSize() => -1;
}

internal static class Marshalling
{
    private const string Peer = "peer";

    [DllImport(Peer)] private static extern string heard();
    [DllImport(Peer)] private static extern Flag flip(Flag flag);
    [DllImport(Peer)] private static extern Entry rename_entry(Entry entry);
    [DllImport(Peer)] private static extern void read_record(Record record);
    [DllImport(Peer)] private static extern void change_record(ref Record record);
    [DllImport(Peer)] private static extern void score([In, Out] Entry[]? entries, int count);
    [DllImport(Peer, EntryPoint = "score")] private static extern void ScoreCopy(EntryObject entry, int count);
    [DllImport(Peer)] private static extern void score([In, Out] EntryObject entry, int count);
    [DllImport(Peer)] private static extern void negate([In, Out] bool[] flags, int count);
    [DllImport(Peer)] private static extern void negate(ref bool flag, int count);
    [DllImport(Peer)] private static extern void negate(Derived pair, int count);
    [DllImport(Peer)] private static extern void join(string?[] words, int count);
    [DllImport(Peer)] private static extern void measure([MarshalAs(UnmanagedType.BStr)] string text);
    [DllImport(Peer)] private static extern void first_word([MarshalAs(UnmanagedType.LPStruct)] Guid guid);
    [DllImport(Peer)] private static extern Ticket same(HandleRef value);
    [DllImport(Peer)] private static extern nint same(Ticket value);
    [DllImport(Peer)] private static extern nint same(object value);
    [DllImport(Peer, PreserveSig = false)] private static extern int divide(int a, int b);
    [DllImport(Peer)] private static extern void replace(ref string text);
    [DllImport(Peer, EntryPoint = "replace")] private static extern void Make(out string text);
    [DllImport(Peer, EntryPoint = "replace")] private static extern void Shout([MarshalAs(UnmanagedType.CustomMarshaler, MarshalTypeRef = typeof(Shouting), MarshalCookie = "!")] ref string text);
    [DllImport(Peer)] private static extern void make_words([MarshalAs(UnmanagedType.LPArray, SizeParamIndex = 1)] out string[] words, out int count);
    [DllImport(Peer)] private static extern void call_back(Callback callback);

    private static void Show(Func<object?> action)
    {
        try
        {
            Console.WriteLine($"{action()} | {heard()}");
        }
        catch (Exception e)
        {
            Console.WriteLine(e.GetType());
        }
    }

    private static void Show(Action action, Func<object?>? result = null) => Show(() =>
    {
        action();
        return result?.Invoke();
    });

    private static void Main()
    {
        var record = new Record
        {
            Initial = 'r', IsSmall = true, Code = "long code", Numbers = [1, 2, 3], Entry = new() { Name = "inner" }, Wide = "wide", Twice = value => 2 * value,
            Date = new(2001, 2, 3, 6, 0, 0), Flags = [default, new(true, 1)],
        };
        Show(() => flip(new(true, 1.5F)));
        Show(() => rename_entry(new("name", 2)));
        Show(() => read_record(record));
        Show(() => change_record(ref record), () => record);
        Show(() => read_record(record with { Numbers = [1] }));
        Entry[] entries = [new("a", 0), new("äbc", 0)];
        Show(() => { score(entries, 2); score((Entry[]?)null, 2); }, () => entries[1]);
        var entry = new EntryObject { Name = "four" };
        Show(() => ScoreCopy(entry, 1), () => entry.Score);
        Show(() => score(entry, 1), () => entry.Score);
        bool[] flags = [true, false];
        var pair = new Derived();
        Show(() => { negate(flags, 2); negate(ref flags[0], 1); negate(pair, 2); }, () => (flags[0], flags[1], pair.First, pair.Second));
        Show(() => join(["a", "b", null], 3));
        Show(() => measure("a\0b"));
        Show(() => first_word(new("12345678-0000-0000-0000-000000000000")));
        Show(() => same(same(new HandleRef(entry, 42))));
        Show(() => same(new object()));
        Show(() => divide(7, 2));
        Show(() => divide(7, 0));
        string text = "old";
        Show(() => replace(ref text), () => text);
        Show(() => Make(out text), () => text);
        Show(() => Shout(ref text), () => text);
        Show(() => { make_words(out string[] words, out int count); return $"{string.Join(',', words)} {count}"; });
        Show(() => call_back((Flag flag, ref Entry given, int[] numbers, int count, out string made) =>
        {
            (given.Name, numbers[2], made) = ($"{flag}", numbers.Sum(), "made");
            return new("result", 0);
        }));

        foreach (Type type in new[] { typeof(Record), typeof(Flag), typeof(Derived), typeof(Packed), typeof(Placed), typeof(bool), typeof(char), typeof(Guid), typeof(string), typeof(Shouting) })
            Show(() => Marshal.SizeOf(type));
        Show(() => (Marshal.OffsetOf<Record>(nameof(Record.Date)), Marshal.OffsetOf<Packed>(nameof(Packed.Text)), Marshal.OffsetOf<Placed>(nameof(Placed.Flag))));
        nint memory = Marshal.AllocHGlobal(Marshal.SizeOf<Record>());
        Marshal.StructureToPtr(record, memory, fDeleteOld: false);
        Marshal.StructureToPtr(record with { Wide = "again" }, memory, fDeleteOld: true);
        Show(() => Marshal.PtrToStructure<Record>(memory));
        Marshal.DestroyStructure<Record>(memory);
        Marshal.StructureToPtr(new Packed { Tag = 1, Flag = true, Text = "abcd" }, memory, fDeleteOld: false);
        Show(() => Marshal.PtrToStructure<Packed>(memory).Text);
        Marshal.FreeHGlobal(memory);
        foreach (uint code in new uint[] { 0x80070057, 0x80004001, 0x80004002, 0x80004003, 0x80004005, 0x80070002, 0x80070003, 0x80070005, 0x8007000E, 0x80070020, 0x80131509, 0x80131500, 0x81234567 })
            Show(() => Marshal.GetExceptionForHR((int)code) is { } e ? (e.GetType(), e.HResult) : default);
        Corners.Run();
    }
}
