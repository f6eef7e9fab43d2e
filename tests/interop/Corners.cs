// The corners of the calling convention and of marshalling, against peer.c.
#pragma warning disable CA2101, CA1051, CA1815, CA1838, CA1417, CA1420, CS0618, CS0649, CS0169 // the declarations are what is being tested
using System;
using System.Linq;
using System.Reflection;
using System.Reflection.Emit;
using System.Runtime.CompilerServices;
using System.Runtime.InteropServices;
using System.Runtime.Intrinsics;
using System.Text;
using Microsoft.Win32.SafeHandles;
using static System.Runtime.InteropServices.UnmanagedType;

internal struct Empty;
internal record struct FloatAndEmpty(float A, Empty B);
internal record struct DoubleAndEmpty(double A, Empty B);
internal record struct EmptyAndDouble(Empty A, double B);
internal record struct ThreeFloats(float A, float B, float C);
internal record struct Halves(Half A, Half B);
internal record struct Pair<T>(T A, T B);
internal record struct BoolAndFloats(bool A, float B, float C);
internal record struct DateAndFloat(DateTime A, float B);
internal record struct WithTuple((int, long) A);
internal record struct WithNullable(int? A);
internal record struct WithDecimal(byte A, decimal B);
internal record struct WithVector(Vector128<float> A);
internal record struct WithInt128(Int128 A);
internal record struct Money(byte A, [field: MarshalAs(Currency)] decimal B);
internal record struct Named(string? Name);
internal record struct WithHandle(SafeFileHandle? Handle);
internal record struct WithHandles(WithHandle First, SafeFileHandle? Second);
[StructLayout(LayoutKind.Sequential)] internal sealed class Keeper { public SafeFileHandle? Handle; }
internal record struct WithLetters([field: MarshalAs(ByValArray, SizeConst = 4)] char[] Letters);
internal record struct WithNarrowBstr([field: MarshalAs(AnsiBStr)] string Text);
internal record struct WithWideChar([field: MarshalAs(U2)] char Letter, byte After);
internal record struct WithBuilder(StringBuilder Text);
internal record struct WithRows([field: MarshalAs(ByValArray, SizeConst = 2)] float[] Row, bool Flag);
[StructLayout(LayoutKind.Sequential, CharSet = CharSet.Unicode)] internal record struct WithNarrowChar([field: MarshalAs(U1)] char Letter, byte After);
[StructLayout(LayoutKind.Sequential, CharSet = CharSet.Auto)] internal record struct WithAutoChar(char Letter, byte After);
[StructLayout(LayoutKind.Auto)] internal record struct Automatic(byte A, long B);
[StructLayout(LayoutKind.Sequential, Size = 16)] internal record struct PaddedFloats(float A, float B);
[StructLayout(LayoutKind.Sequential, Size = 16)] internal record struct PaddedMixed(int A, float B);
[StructLayout(LayoutKind.Sequential, Size = 16)] internal record struct PaddedDouble(double A);
[StructLayout(LayoutKind.Sequential, Size = 16)] internal record struct PaddedBool(bool A, float B);
[StructLayout(LayoutKind.Sequential, Pack = 1)] internal record struct Misaligned(byte A, int B);
[StructLayout(LayoutKind.Sequential, Pack = 1)] internal record struct MisalignedBool(byte A, bool B);
[StructLayout(LayoutKind.Explicit)] internal record struct Union([field: FieldOffset(0)] double A, [field: FieldOffset(0)] int B, [field: FieldOffset(8)] float C);
[StructLayout(LayoutKind.Explicit)] internal record struct LateFloat([field: FieldOffset(4)] float A);
[StructLayout(LayoutKind.Explicit)] internal record struct LateDouble([field: FieldOffset(8)] double A);
[StructLayout(LayoutKind.Explicit)] internal record struct GapBetween([field: FieldOffset(0)] float A, [field: FieldOffset(12)] float B);
[StructLayout(LayoutKind.Explicit, Size = 16)] internal record struct ExplicitFloat([field: FieldOffset(0)] float A);
[InlineArray(3)] internal struct FloatRow { private float first; }
[InlineArray(3)] internal struct BoolRow { private bool first; }
[InlineArray(2)] internal struct TextRow { private string first; }
internal record struct BoolAndRow(bool A, FloatRow B);
internal unsafe struct BoolAndInts { public bool A; public fixed int B[3]; }
internal unsafe struct BoolAndBuffer { public bool A; public fixed float B[3]; }
internal unsafe struct Letters { public fixed char A[4]; }
[StructLayout(LayoutKind.Sequential)] internal class Shape { public bool IsOn = true; }
[StructLayout(LayoutKind.Sequential)] internal sealed class Circle : Shape { public int Radius = 5; }
[StructLayout(LayoutKind.Sequential)] internal class Plain { public int A = 1; }
[StructLayout(LayoutKind.Sequential)] internal sealed class NotPlain : Plain { public bool B = true; public bool C = true; }
[StructLayout(LayoutKind.Sequential)] internal sealed class Label { public string? Text; }

internal sealed class Handle() : SafeHandleMinusOneIsInvalid(true)
{
    protected override bool ReleaseHandle() => true;
}

internal sealed class Noting : ICustomMarshaler
{
    public static ICustomMarshaler GetInstance(string cookie) => new Noting();

    public nint MarshalManagedToNative(object value) => Note($"to native {value}", Marshal.StringToCoTaskMemUTF8((string)value));
    public object MarshalNativeToManaged(nint native) => Note("to managed", Marshal.PtrToStringUTF8(native) + "'");
    public void CleanUpNativeData(nint native) => Note("clean native", 0);
    public void CleanUpManagedData(object value) => Note($"clean {value}", 0);
    public int GetNativeDataSize() => -1;

    private static T Note<T>(string text, T result)
    {
        Console.Write($"({text}) ");
        return result;
    }
}

internal static unsafe class Corners
{
    private const string Peer = "peer", Count = "count_registers";

    [DllImport(Peer)] private static extern string heard();

    private static class Registers
    {
        [DllImport(Peer)] public static extern void count_registers(Empty value, long mark, double real);
        [DllImport(Peer)] public static extern void count_registers(FloatAndEmpty value, long mark, double real);
        [DllImport(Peer)] public static extern void count_registers(DoubleAndEmpty value, long mark, double real);
        [DllImport(Peer)] public static extern void count_registers(EmptyAndDouble value, long mark, double real);
        [DllImport(Peer)] public static extern void count_registers(ThreeFloats value, long mark, double real);
        [DllImport(Peer)] public static extern void count_registers(Half value, long mark, double real);
        [DllImport(Peer)] public static extern void count_registers(Halves value, long mark, double real);
        [DllImport(Peer)] public static extern void count_registers(Pair<float> value, long mark, double real);
        [DllImport(Peer)] public static extern void count_registers(BoolAndFloats value, long mark, double real);
        [DllImport(Peer)] public static extern void count_registers(DateAndFloat value, long mark, double real);
        [DllImport(Peer)] public static extern void count_registers(WithNullable value, long mark, double real);
        [DllImport(Peer)] public static extern void count_registers(WithVector value, long mark, double real);
        [DllImport(Peer)] public static extern void count_registers(WithInt128 value, long mark, double real);
        [DllImport(Peer)] public static extern void count_registers(Money value, long mark, double real);
        [DllImport(Peer)] public static extern void count_registers(WithRows value, long mark, double real);
        [DllImport(Peer)] public static extern void count_registers(Automatic value, long mark, double real);
        [DllImport(Peer)] public static extern void count_registers(PaddedFloats value, long mark, double real);
        [DllImport(Peer)] public static extern void count_registers(PaddedMixed value, long mark, double real);
        [DllImport(Peer)] public static extern void count_registers(PaddedDouble value, long mark, double real);
        [DllImport(Peer)] public static extern void count_registers(PaddedBool value, long mark, double real);
        [DllImport(Peer)] public static extern void count_registers(Misaligned value, long mark, double real);
        [DllImport(Peer)] public static extern void count_registers(MisalignedBool value, long mark, double real);
        [DllImport(Peer)] public static extern void count_registers(Union value, long mark, double real);
        [DllImport(Peer)] public static extern void count_registers(LateFloat value, long mark, double real);
        [DllImport(Peer)] public static extern void count_registers(LateDouble value, long mark, double real);
        [DllImport(Peer)] public static extern void count_registers(GapBetween value, long mark, double real);
        [DllImport(Peer)] public static extern void count_registers(ExplicitFloat value, long mark, double real);
        [DllImport(Peer)] public static extern void count_registers(FloatRow value, long mark, double real);
        [DllImport(Peer)] public static extern void count_registers(BoolRow value, long mark, double real);
        [DllImport(Peer)] public static extern void count_registers(BoolAndRow value, long mark, double real);
        [DllImport(Peer)] public static extern void count_registers(BoolAndInts value, long mark, double real);
        [DllImport(Peer)] public static extern void count_registers(BoolAndBuffer value, long mark, double real);
        [DllImport(Peer)] public static extern void count_registers(decimal value, long mark, double real);
        [DllImport(Peer)] public static extern void count_registers(Guid value, long mark, double real);
        [DllImport(Peer)] public static extern void count_registers(Int128 value, long mark, double real);
        [DllImport(Peer)] public static extern void count_registers(Vector64<float> value, long mark, double real);
        [DllImport(Peer)] public static extern void count_registers(Vector128<float> value, long mark, double real);
        [DllImport(Peer)] public static extern void count_registers(System.Numerics.Vector3 value, long mark, double real);
        [DllImport(Peer)] public static extern void count_registers(DateTimeOffset value, long mark, double real);
        [DllImport(Peer)] public static extern void count_registers(TimeSpan value, long mark, double real);
        [DllImport(Peer)] public static extern void count_registers(NFloat value, long mark, double real);
        [DllImport(Peer)] public static extern void count_registers(CLong value, long mark, double real);
    }

    [DllImport(Peer)] private static extern void say_number(char letter);
    [DllImport(Peer)] private static extern void say_number(sbyte number);
    [DllImport(Peer)] private static extern void say_number([MarshalAs(Currency)] decimal money);
    [DllImport(Peer)] private static extern void say_number(Handle? handle);
    [DllImport(Peer)] private static extern void say_number(WithHandle holder);
    [DllImport(Peer, EntryPoint = "say_number")] private static extern void SayAny([MarshalAs(AsAny)] object? value);
    [DllImport(Peer, EntryPoint = "same")] private static extern char Letter(int value);
    [DllImport(Peer, EntryPoint = "same")] private static extern sbyte Small(int value);
    [DllImport(Peer, EntryPoint = "same")] private static extern StringBuilder? Builder(nint value);
    [DllImport(Peer, EntryPoint = "same")][return: MarshalAs(LPStruct)] private static extern Guid Identifier(nint value);
    [DllImport(Peer)] private static extern nint copy_of(byte[] bytes, int count);
    [DllImport(Peer)] private static extern void dump(Shape shape, int count);
    [DllImport(Peer)] private static extern void dump(Plain plain, int count);
    [DllImport(Peer)] private static extern void dump(char[] letters, int count);
    [DllImport(Peer)] private static extern void dump(in DateTime date, int count);
    [DllImport(Peer)] private static extern void dump([MarshalAs(AnsiBStr)] string text, int count);
    [DllImport(Peer)] private static extern void dump([MarshalAs(LPStruct)] decimal number, int count);
    [DllImport(Peer)] private static extern void dump(bool[,] flags, int count);
    [DllImport(Peer, EntryPoint = "dump", CharSet = CharSet.Unicode)] private static extern void DumpNarrow([MarshalAs(LPArray, ArraySubType = U1)] char[] letters, int count);
    [DllImport(Peer, EntryPoint = "dump", CharSet = CharSet.Unicode)] private static extern void DumpWide([MarshalAs(AsAny)] object value, int count);
    [DllImport(Peer)] private static extern void dump_indirect([MarshalAs(LPStruct)] ref Guid guid, int count);
    [DllImport(Peer)] private static extern void dump_indirect(ref int[] numbers, int count);
    [DllImport(Peer)] private static extern void dump_indirect([MarshalAs(LPArray, SizeConst = 2)] ref short[] numbers, int count);
    [DllImport(Peer)] private static extern void dump_indirect(ref Shape shape, int count);
    [DllImport(Peer)] private static extern void replace(ref StringBuilder? text);
    [DllImport(Peer)] private static extern void replace([MarshalAs(CustomMarshaler, MarshalTypeRef = typeof(Noting))] ref string text);
    [DllImport(Peer)] private static extern void overwrite(StringBuilder text, int count, byte[] others);
    [DllImport(Peer)] private static extern void overwrite(ref DateTime date, int count, in double other);
    [DllImport(Peer)] private static extern void overwrite(ref char letter, int count, byte[] others);
    [DllImport(Peer)] private static extern void overwrite([In, Out] char[] letters, int count, byte[] others);
    [DllImport(Peer)] private static extern void overwrite([Out] bool[] flags, int count, byte[] others);
    [DllImport(Peer)] private static extern void overwrite([Out] Shape shape, int count, byte[] others);
    [DllImport(Peer)] private static extern void overwrite(decimal[] numbers, int count, byte[] others);
    [DllImport(Peer)] private static extern void overwrite([MarshalAs(LPArray, ArraySubType = U2)] char[] letters, long count, byte[] others);
    [DllImport(Peer)] private static extern void overwrite([MarshalAs(Currency)] ref decimal money, int count, byte[] others);
    [DllImport(Peer)] private static extern void overwrite([In, Out] ArrayWithOffset part, int count, byte[] others);
    [DllImport(Peer)] private static extern void overwrite(ref Handle? handle, int count, byte[] others);
    [DllImport(Peer)] private static extern void overwrite([In, Out, MarshalAs(CustomMarshaler, MarshalTypeRef = typeof(Noting))] string text, int count, byte[] others);
    [DllImport(Peer, EntryPoint = "overwrite")] private static extern void MakeHandle(out Handle handle, int count, byte[] others);
    [DllImport(Peer, EntryPoint = "dump")] private static extern void LeaveHandle(out Handle handle, int count);
    [DllImport(Peer, EntryPoint = "overwrite")] private static extern void OnlyIn([In] StringBuilder text, int count, byte[] others);
    [DllImport(Peer, EntryPoint = "overwrite")] private static extern void OnlyOut([Out] StringBuilder text, long count, byte[] others);
    [DllImport(Peer, EntryPoint = "overwrite")] private static extern void Any([MarshalAs(AsAny)] object? value, int count, byte[] others);
    [DllImport(Peer, EntryPoint = "overwrite")] private static extern void AnyBothWays([In, Out, MarshalAs(AsAny)] object? value, int count, byte[] others);
    [DllImport(Peer, EntryPoint = "overwrite", CharSet = CharSet.Unicode)] private static extern void OverwriteWide(StringBuilder text, int count, byte[] others);
    [DllImport("libc")] private static extern int snprintf(StringBuilder text, nint size, string format, double real, int number);

    [DllImport(Peer)] private static extern void during(Action action, ref SafeFileHandle handle);
    [DllImport(Peer)] private static extern void during(Action action, WithHandle holder);
    [DllImport(Peer)] private static extern void during(Action action, ref WithHandles holder);
    [DllImport(Peer)] private static extern void during(Action action, Keeper holder);
    [DllImport(Peer)] private static extern void lend_text(ChangesText callback);
    [DllImport(Peer)] private static extern void lend_text(ChangesNamed callback);
    [DllImport(Peer)] private static extern void lend_text(ChangesCustom callback);
    [DllImport(Peer)] private static extern void lend_text(ReadsText callback);
    [DllImport(Peer)] private static extern void lend_text(GivesText callback);
    [DllImport(Peer)] private static extern void lend_words(ChangesWords callback);

    private delegate void ChangesText(ref string? text);
    private delegate void ChangesNamed(ref Named named);
    private delegate void ChangesCustom([MarshalAs(CustomMarshaler, MarshalTypeRef = typeof(Noting))] ref string text);
    private delegate void ChangesWords([MarshalAs(LPArray, SizeConst = 2)] ref string[] words);
    private delegate void ReadsText(in string text);
    private delegate void GivesText(out string text);
    private delegate void TakesBuilder(StringBuilder? text);
    private delegate void FillsBuilder([Out] StringBuilder text);
    private delegate void TakesWideBuilder([MarshalAs(LPWStr)] StringBuilder text);
    private delegate void FillsWords([Out, MarshalAs(LPArray, SizeConst = 1)] string[] words);
    private delegate void FillsLabel([Out] Label label);
    private delegate void TakesPlain(Plain plain);
    private delegate void TakesNumbers([MarshalAs(LPArray, SizeConst = 2)] byte[] numbers);
    private delegate void TakesUncounted(byte[] numbers);
    private delegate void TakesCustom([MarshalAs(CustomMarshaler, MarshalTypeRef = typeof(Noting))] string text);
    private delegate void TakesMoney([MarshalAs(Currency)] ref decimal money);

    private static void Show(Func<object?> action, [CallerArgumentExpression(nameof(action))] string text = "")
    {
        Console.Write($"{text[6..Math.Min(text.Length, 70)]}: ");
        try
        {
            say_number((sbyte)0);
            Console.WriteLine($"{Describe(action())} | {heard()}");
        }
        catch (Exception e)
        {
            Console.WriteLine(e.GetBaseException().GetType());
        }
    }

    private static void Show(Action action, [CallerArgumentExpression(nameof(action))] string text = "") => Show(() => { action(); return null; }, text);

    private static string? Describe(object? value) => value switch
    {
        Array array => string.Join(',', array.Cast<object>().Select(Describe)),
        char letter => $"U+{(int)letter:X4}",
        DateTime date => $"{date:O}",
        SafeHandle handle => $"{handle.DangerousGetHandle()}",
        _ => value?.ToString(),
    };

    private static T Change<T>(T value, Action<T> change)
    {
        change(value);
        return value;
    }

    private static byte[] Bytes(string text) => Encoding.Latin1.GetBytes(text.PadRight(32, '\0'));

    // Calls it as native code would, and gives what it has left in the buffer.
    private static string CallBack<T>(string contents, T callback) where T : Delegate
    {
        byte[] buffer = Bytes(contents);
        fixed (byte* start = buffer)
            ((delegate* unmanaged<byte*, void>)Marshal.GetFunctionPointerForDelegate(callback))(start);
        GC.KeepAlive(callback);
        return Convert.ToHexString(buffer, 0, 12);
    }

    private static (string, T) ThereAndBack<T>(T value) where T : notnull
    {
        byte[] buffer = new byte[Marshal.SizeOf<T>()];
        fixed (byte* start = buffer)
        {
            Marshal.StructureToPtr(value, (nint)start, fDeleteOld: false);
            return (RuntimeHelpers.IsReferenceOrContainsReferences<T>() && buffer.Length >= 8 ? "" : Convert.ToHexString(buffer), Marshal.PtrToStructure<T>((nint)start)!);
        }
    }

    private static void Structs()
    {
        foreach (MethodInfo method in typeof(Registers).GetMethods().Where(method => method.IsStatic))
        {
            Type type = method.GetParameters()[0].ParameterType;
            Show(() => method.Invoke(null, [null, 77L, 77.0]), $"() => {type}");
            Show(() => Marshal.SizeOf(type), "() => its size");
        }
        foreach (Type type in new[] { typeof(WithDecimal), typeof(WithTuple), typeof(WithWideChar), typeof(WithNarrowChar), typeof(WithAutoChar), typeof(WithBuilder), typeof(TextRow), typeof(Letters), typeof(DayOfWeek), typeof(DateTime), typeof(NotPlain), typeof(int*), typeof(HandleRef), typeof(Action) })
            Show(() => Marshal.SizeOf(type), $"() => {type}");
        Show(() => ThereAndBack(new Money(1, -12.34565M)));
        Show(() => ThereAndBack(new WithNarrowChar('a', 2)));
        Show(() => ThereAndBack(new WithWideChar('é', 2)));
        Show(() => ThereAndBack(new WithAutoChar('é', 2)));
        Show(() => ThereAndBack(new WithNarrowBstr("é\0b")));
        Show(() => ThereAndBack(new WithLetters(['a', 'b', '\0', 'c'])).Item2.Letters);
        Show(() => { BoolRow row = default; row[2] = true; return ThereAndBack(row).Item1; });
        Show(() => { TextRow row = default; row[1] = "second"; TextRow back = ThereAndBack(row).Item2; return back[1]; });
        Show(() => { Letters letters = default; (letters.A[0], letters.A[1]) = ('a', 'b'); return ThereAndBack(letters).Item1; });
        Show(() => ThereAndBack(new Automatic(1, 2)));
        Show(() => dump(new Circle(), 8));
        Show(() => dump(new NotPlain(), 12));
        Show(() => { Shape shape = new Circle(); dump_indirect(ref shape, 4); return shape; });
        Show(() => Change(new Shape(), shape => overwrite(shape, 4, Bytes(""))).IsOn);
    }

    private static void Scalars()
    {
        Show(() => say_number('é'));
        Show(() => say_number('Ā'));
        Show(() => say_number((sbyte)-2));
        Show(() => Letter(0x1E9));
        Show(() => Small(0x1FE));
        Show(() => { char letter = 'é'; overwrite(ref letter, 1, [0xE9]); return letter; });
        Show(() => Change(new StringBuilder(20), text => snprintf(text, 20, "%g %d", 1.5, 2)));
        Show(() => say_number(1.00005M));
        Show(() => say_number(1.00015M));
        Show(() => say_number(decimal.MaxValue));
        Show(() => { decimal money = 2; overwrite(ref money, 8, Bytes("\x10\x27")); return money; });
        Show(() => dump(1.5M, 16));
        Show(() => { Guid guid = new("12345678-0000-0000-0000-000000000000"); dump_indirect(ref guid, 4); return guid; });
        Show(() => Identifier(copy_of(Bytes("abcd"), 16)));
        foreach (DateTime date in new[] { default, new(2001, 2, 3, 4, 5, 6, 7, 800), new(1850, 1, 1, 6, 7, 8), new(50, 1, 1), DateTime.MaxValue })
            Show(() => dump(date, 8));
        foreach (double days in new[] { -1.25, 36925.123456789, double.NaN, 1e9 })
            Show(() => { DateTime date = default; overwrite(ref date, 8, days); return date; });
    }

    private static void ArraysAndText()
    {
        Show(() => dump(['a', 'é', 'b'], 4));
        Show(() => DumpNarrow(['a', 'b'], 2));
        Show(() => Change<char[]>(['a', 'b', 'c'], letters => overwrite(letters, 3, Bytes("x\xC3\xA9"))));
        Show(() => Change<char[]>(['a', 'b'], letters => overwrite(letters, 2L, Bytes("x"))));
        Show(() => Change<bool[]>([true, true], flags => overwrite(flags, 4, Bytes("x"))));
        Show(() => Change(new decimal[1], numbers => overwrite(numbers, 12, Bytes("\0\0\0\0\0\0\0\0x"))));
        Show(() => dump(new[,] { { true, false }, { true, true } }, 16));
        Show(() => Change<byte[]>([1, 2, 3], bytes => overwrite(new ArrayWithOffset(bytes, 1), 1, [9])));
        Show(() => { int[] numbers = [1, 2, 3]; dump_indirect(ref numbers, 12); return numbers; });
        Show(() => { short[] numbers = [1, 2, 3]; dump_indirect(ref numbers, 6); return numbers; });
        Show(() => dump("é", 3));
        Show(() => Change(new StringBuilder("old"), text => OnlyIn(text, 2, Bytes("xy"))));
        Show(() => Change(new StringBuilder("old"), text => OnlyOut(text, 0, Bytes(""))).Capacity);
        Show(() => Change(new StringBuilder("old", 3), text => overwrite(text, 4, Bytes("ful"))));
        Show(() => Change(new StringBuilder("old", 3), text => OverwriteWide(text, 8, Bytes("f\0u\0l\0l"))));
        Show(() => Change(new StringBuilder("old", 40), text => overwrite(text, 1, Bytes("x"))).Capacity);
        Show(() => { StringBuilder? first = new("old"), text = first; replace(ref text); return (first, text); });
        Show(() => Builder(copy_of(Bytes("made"), 5)));
        Show(() => { string text = "old"; replace(ref text); return text; });
        Show(() => overwrite("old", 1, Bytes("x")));
    }

    // Whether a handle that is disposed of in the middle of a call is closed by then, and afterwards.
    private static (bool, bool) Closes(Action<Action, SafeFileHandle> call)
    {
        var handle = new SafeFileHandle(5, ownsHandle: false);
        bool wasClosed = false;
        call(() => { handle.Dispose(); GC.Collect(); wasClosed = handle.IsClosed; }, handle);
        return (wasClosed, handle.IsClosed);
    }

    private static void Handles()
    {
        Show(() => Closes((action, handle) => during(action, ref handle)));
        Show(() => Closes((action, handle) => during(() => { action(); handle = null!; }, ref handle)));
        Show(() => Closes((action, handle) => during(action, new WithHandle(handle))));
        Show(() => Closes((action, handle) => during(action, new Keeper { Handle = handle })));
        Show(() => Closes((action, handle) => { WithHandles both = new(new(handle), handle); during(action, ref both); }));
        Show(() => Closes((action, handle) => { WithHandles half = new(new(handle), null); Show(() => during(action, ref half)); action(); }));
        Show(() => say_number((Handle?)null));
        Show(() => say_number(Change(new Handle(), handle => handle.Dispose())));
        Show(() => say_number(new WithHandle(null)));
        Show(() => say_number(new WithHandle(Change(new SafeFileHandle(5, false), handle => handle.Dispose()))));
        Show(() => { LeaveHandle(out Handle handle, 8); return handle; });
        Show(() => { MakeHandle(out Handle handle, 8, Bytes("a")); return handle; });
        Show(() => { Handle? handle = new(); overwrite(ref handle, 8, Bytes("a")); return handle; });
        Show(() => { Handle? handle = null; overwrite(ref handle, 8, Bytes("a")); return handle; });
        Show(() => { Handle? handle = Change(new Handle(), handle => handle.Dispose()); overwrite(ref handle, 8, Bytes("a")); return handle; });
    }

    private static void Anything()
    {
        Show(() => SayAny(null));
        foreach (Func<object> make in new Func<object>[] { () => 1, () => "text", () => new StringBuilder("text"), () => new[] { 1, 2 }, () => new[] { true, true }, () => "abcd".ToCharArray(), () => new Shape(), () => new Plain(), () => new BoolAndFloats(true, 1, 2), () => new object(), () => new[] { "a" }, () => new ThreeFloats[1], () => DayOfWeek.Monday, () => new[] { DayOfWeek.Monday }, () => true, () => new nint[1] })
        {
            Show(() => Change(make(), value => Any(value, 4, Bytes("xy"))) is var value && value is Plain plain ? plain.A : value, $"() => {make().GetType()}");
            Show(() => Change(make(), value => AnyBothWays(value, 4, Bytes("xy"))) is var value && value is Plain plain ? plain.A : value, "() => both ways");
            Show(() => DumpWide(make(), 4), "() => wide");
        }
    }

    private static void Callbacks()
    {
        Show(() => CallBack<TakesBuilder>("abcd", text => text!.Replace("bc", $"{text.Capacity}")));
        Show(() => CallBack<TakesBuilder>("abcd", text => text!.Replace("bc", "é")));
        Show(() => CallBack<TakesBuilder>("ab", text => text!.Append("longer")));
        Show(() => CallBack<TakesWideBuilder>("a", text => text.Append("more")));
        Show(() => CallBack<FillsBuilder>("abcd", text => text.Append(text.Length)));
        Show(() => CallBack<TakesWideBuilder>("a\0b\0c", text => text.Replace("bc", $"{text.Capacity}")));
        Show(() => CallBack<FillsWords>("garbage!", words => Console.Write(words[0] ?? "null")));
        Show(() => CallBack<FillsLabel>("garbage!", label => Console.Write(label.Text ?? "null")));
        Show(() => CallBack<TakesPlain>("a", plain => plain.A++));
        Show(() => CallBack<TakesNumbers>("ab", numbers => numbers[1]++));
        Show(() => CallBack<TakesUncounted>("ab", numbers => Console.Write(numbers.Length)));
        Show(() => CallBack<TakesCustom>("ab", Console.Write));
        Show(() => CallBack<TakesMoney>("ab", (ref decimal money) => money++));
        Show(() => lend_text((ChangesText)((ref string? text) => text += "!")));
        Show(() => lend_text((ChangesText)((ref string? text) => text = null)));
        Show(() => lend_text((ref Named named) => named.Name += "!"));
        Show(() => lend_words((ref string[] words) => words = [words[1], "more", "most"]));
        // After these, something is always kept.
        Show(() => lend_text((ReadsText)((in string text) => Console.Write(text))));
        Show(() => lend_text((GivesText)((out string text) => text = "given")));
        Show(() => lend_text((ChangesCustom)((ref string text) => text += "!")));
    }

    [DllImport("searched"), DefaultDllImportSearchPaths(DllImportSearchPath.SafeDirectories)] private static extern void Flagged();
    [DllImport("searched")] private static extern void Unflagged();

    private static void Libraries()
    {
        NativeLibrary.SetDllImportResolver(typeof(Corners).Assembly, (name, _, path) => { Console.Write($"({name} {path}) "); return 0; });
        Show(() => Flagged());
        Show(() => Unflagged());
    }

    private static void Pointers()
    {
        nint peer = NativeLibrary.Load(Peer, typeof(Corners).Assembly, null), same = NativeLibrary.GetExport(peer, "same");
        Show(() => ((delegate* unmanaged<int, bool>)same)(0x100));
        Show(() => ((delegate* unmanaged<char, int>)same)('é'));
        Show(() => ((delegate* unmanaged<string, int, void>)NativeLibrary.GetExport(peer, "dump"))("ab", 3));
        Show(() => ((delegate* unmanaged<int[], int, void>)NativeLibrary.GetExport(peer, "dump"))([1, 2], 8));
        Show(() => { int number = 7; ((delegate* unmanaged<ref int, int, void>)NativeLibrary.GetExport(peer, "dump"))(ref number, 4); return number; });
        Show(() => ((delegate* unmanaged<Flag, Flag>)NativeLibrary.GetExport(peer, "flip"))(new(true, 1.5F)));
        var dynamic = new DynamicMethod("Dump", null, [typeof(string), typeof(nint)]);
        ILGenerator il = dynamic.GetILGenerator();
        il.Emit(OpCodes.Ldarg_0);
        il.Emit(OpCodes.Ldc_I4_2);
        il.Emit(OpCodes.Ldarg_1);
        il.EmitCalli(OpCodes.Calli, CallingConvention.Cdecl, typeof(void), [typeof(string), typeof(int)]);
        il.Emit(OpCodes.Ret);
        Show(() => dynamic.Invoke(null, ["cd", NativeLibrary.GetExport(peer, "dump")]));
    }

    public static void Run()
    {
        Structs();
        Scalars();
        ArraysAndText();
        Handles();
        Anything();
        Callbacks();
        Pointers();
        Libraries();
    }
}
