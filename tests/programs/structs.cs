using System.Runtime.InteropServices;

var mixed = new Mixed(1, 2.5, "three", 4);
Show(Opaque(mixed));
Show(Many(mixed, new Pair(5, 6), 7, 8.5f, new Big(9), Opaque((short)-10), 11, 12, new Pair(13, 14), 15, 16, 17, 18, 19, 20, 21, 22.5));
Big big = new(1), copy = big;
Mutate(big);
copy.Tail = "changed";
Show((big.Describe(), copy.Describe()));
Show(Swap(ref big, new Big(3)).Describe() + big.Describe());
Show(new Union { Whole = 0x0102030405060708 } is var union ? (union.Low, union.High, union.Real) : default);
Show(new[] { Unsafe.SizeOf<Packed>(), Unsafe.SizeOf<Mixed>(), Unsafe.SizeOf<Union>(), Unsafe.SizeOf<Four>(), Unsafe.SizeOf<Empty>(), Unsafe.SizeOf<Guid?>(),
    Unsafe.SizeOf<(byte, long, byte)>(), Unsafe.SizeOf<KeyValuePair<byte, Int128>>(), Unsafe.SizeOf<decimal>(), Marshal.SizeOf<Packed>() });
Show(new[] { Unsafe.SizeOf<(byte, byte, byte)>(), Unsafe.SizeOf<(int, int, byte)>(), Unsafe.SizeOf<(byte, Guid)>(), Unsafe.SizeOf<ValueTuple<Packed>>(),
    Unsafe.SizeOf<KeyValuePair<byte, (int, int)>>(), Unsafe.SizeOf<(byte, byte, byte)?>(), Unsafe.SizeOf<Understated>(), Unsafe.SizeOf<InOrder>() });
var extended = new Extended();
Show(Unsafe.ByteOffset(ref extended.Last, ref extended.Added));
Try(() => default(Four).Equals(default(Four)));
Try(() => default(Four).GetHashCode());
Try(() => Opaque(default(KeyValuePair<int, InlineArray2<int>>)).Equals(default(KeyValuePair<int, InlineArray2<int>>)));
Try(() => typeof(Overlaid<int>));
Try(() => NullFar().Value);
Try(() => NullFar().Value = 1);

Four four = default;
for (int i = 0; i < 4; i++)
    four[i] = $"item {i}";
GC.Collect();
Show(((ReadOnlySpan<string>)four).ToArray());

int? some = Opaque<int?>(5), none = Opaque<int?>(null);
Show(new object?[] { some, none, (int?)Opaque<object>(7), Opaque<object>(8) is int?, some + none, (Mixed?)Opaque<object>(mixed) });
Try(() => (long?)Opaque<object>(1));
Try(() => (int)Opaque<object?>(null)!);
Show((Opaque(DayOfWeek.Monday).Equals(Opaque(DayOfWeek.Monday)), Opaque(DayOfWeek.Monday).Equals(DayOfWeek.Friday), Opaque(DayOfWeek.Monday).Equals(1), Opaque(DayOfWeek.Monday).Equals((ConsoleColor)1)));
Try(() => (DayOfWeek)Opaque<object>(3));
Try(() => (uint)Opaque<object>(3));

object boxed = new Counter();
((ICounter)boxed).Increment();
((Counter)boxed).Increment();
Show(((Counter)boxed).Count + Bump(new Counter()));
Show(new[] { new Packed { A = 1 }.Equals(new Packed { A = 1 }), new Plain { Text = "a", Real = 0.0 }.Equals(new Plain { Text = new('a', 1), Real = -0.0 }),
    new Plain { Text = "a" }.GetHashCode() == new Plain { Text = new('a', 1) }.GetHashCode() });

var holders = new Big[3];
for (int i = 0; i < holders.Length; i++)
    holders[i] = new Big(i);
holders[0] = holders[2];
holders[1].Tail += "!";
Show(holders.Select(h => h.Describe()));

Span<int> onStack = stackalloc int[Opaque(100)];
var cursor = new Cursor(ref onStack[3]);
cursor.Value = 42;
Show(onStack[..5].ToArray());
TypedReference reference = __makeref(big);
__refvalue(reference, Big).Tail = "through a TypedReference";
Show(__reftype(reference).Name + big.Tail);
unsafe
{
    Buffered buffered = default;
    buffered.Bytes[5] = 7;
    Buffered other = Opaque(buffered);
    delegate*<Pair, Pair> flip = &Flip;
    Show((other.Bytes[5], flip(new Pair(1, 2))));
}

[MethodImpl(MethodImplOptions.NoInlining)]
static ref Far NullFar() => ref Unsafe.NullRef<Far>();

static Pair Flip(Pair pair) => new(pair.B, pair.A);
static int Bump<T>(T counter) where T : struct, ICounter { counter.Increment(); counter.Increment(); return counter.Count; }

[MethodImpl(MethodImplOptions.NoInlining)]
static void Mutate(Big big) => big.Tail = "mutated";

static Big Swap(ref Big place, Big value)
{
    (place, value) = (value, place);
    return value;
}

[MethodImpl(MethodImplOptions.NoInlining)]
static string Many(Mixed a, Pair b, byte c, float d, Big e, short f, long g, long h, Pair i, double j, double k, double l, double m, double n, double o, float p, double q) =>
    Text(new object[] { a, b, c, d, e.Describe(), f, g, h, i, j, k, l, m, n, o, p, q });

internal readonly record struct Mixed(byte A, double B, string C, long D);
internal readonly record struct Pair(float A, float B);
internal struct Empty;
internal struct Plain { public string Text; public double Real; }
internal unsafe struct Buffered { public fixed byte Bytes[11]; }
[StructLayout(LayoutKind.Sequential, Pack = 1)] internal struct Packed { public byte A; public long B; public short C; }
[StructLayout(LayoutKind.Sequential, Size = 2)] internal struct Understated { public long A; public byte B; }
[StructLayout(LayoutKind.Explicit)] internal struct Far { [FieldOffset(1_000_000)] public int Value; }
[StructLayout(LayoutKind.Sequential)] internal class Padded { public long First; public byte Last; }
[StructLayout(LayoutKind.Sequential)] internal sealed class Extended : Padded { public byte Added; }
internal ref struct InOrder(Span<int> span) { public byte A = 1; public Span<int> B = span; public byte C = 2; }
[StructLayout(LayoutKind.Explicit)] internal struct Overlaid<T> { [FieldOffset(0)] public T Value; }
[InlineArray(4)] internal struct Four { private string first; }
internal interface ICounter { int Count { get; } void Increment(); }
internal struct Counter : ICounter { public int Count { get; private set; } public void Increment() => Count++; }
internal ref struct Cursor(ref int value) { public ref int Value = ref value; }

[StructLayout(LayoutKind.Explicit)]
internal struct Union
{
    [FieldOffset(0)] public long Whole;
    [FieldOffset(0)] public int Low;
    [FieldOffset(4)] public int High;
    [FieldOffset(0)] public double Real;
}

internal struct Big(int seed)
{
    private readonly (long, long, long, long, long) numbers = (seed, seed + 1, seed + 2, seed + 3, seed + 4);
    private readonly (string, string, string, string) words = ("a" + seed, "b", "c", "d" + seed);
    public string Tail = "tail" + seed;

    public readonly string Describe() => $"{numbers}{words}{Tail}";
}
