using System.Numerics;

double[] reals = [0, -0.0, 0.5, -0.5, -1, 1.5, 2.5, 127.9, 128, -128.9, -129, 255.9, 256, 65535.5, 2147483647.5, 2147483648, -2147483648.9,
    -2147483649, 4294967295.5, 4294967296, 9.223372036854775807e18, -9.223372036854775808e18, 1e19, 1.8446744073709552e19, 1e300,
    double.NaN, double.PositiveInfinity, double.NegativeInfinity];
long[] integers = [0, 1, -1, 2, 7, -7, 127, 128, -129, 255, 65536, int.MaxValue, int.MinValue, uint.MaxValue, 1L << 32, long.MaxValue,
    long.MinValue, 0x7FFFFF4000000001, -1234567890123];

// Through a delegate, the method's own body runs.
Show((Opaque<WideProduct<long>>(Math.BigMul)(-3, long.MaxValue, out long signedLow), signedLow, Opaque<WideProduct<ulong>>(Math.BigMul)(3, ulong.MaxValue, out ulong low), low));

foreach (double d in reals)
{
    float f = (float)d;
    Show(new object[] { d, (int)d, (uint)d, (long)d, (ulong)d, (int)f, (uint)f, (long)f, (ulong)f, (byte)d, (short)d, (ushort)f }, "convert");
    Show(new Func<object>[] { () => checked((sbyte)d), () => checked((byte)d), () => checked((ushort)d), () => checked((int)d), () => checked((uint)d),
        () => checked((long)d), () => checked((ulong)d), () => checked((int)f), () => checked((ulong)f) }.Select(Outcome), "checked");
    Show(new object[] { Math.Round(d), Math.Floor(d), Math.Ceiling(f), MathF.Truncate(f), Math.Abs(d), Math.Sqrt(d), -d, d % 3, f % -2, Math.Max(d, 0),
        Math.FusedMultiplyAdd(d, 3, 1), (Half)d }, "math");
    Show(new[] { d == 0.5, d != 0.5, d < 1, d <= -1, d > 1, d >= 128, !(d < 1), !(d >= 1), f == d }, "compare");
}

foreach (long a in integers)
{
    int i = (int)a;
    ulong u = (ulong)a;
    Show(new object[] { a, (sbyte)a, (ushort)a, (double)a, (float)a, (double)u, (float)u, (double)(uint)i, i / 7, i % 10, i / 8, i % 8, (uint)i / 7, (uint)i / 10,
        a / 7, a % 1000000007, a / 16, u / 7, u / 10, u % 3, i / -3, BitOperations.PopCount(u), BitOperations.Log2((uint)i), BitOperations.LeadingZeroCount(u),
        BitOperations.TrailingZeroCount(i), System.Buffers.Binary.BinaryPrimitives.ReverseEndianness(a) }, "unary");
    Show(new Func<object>[] { () => checked((sbyte)a), () => checked((byte)i), () => checked((int)a), () => checked((uint)a), () => checked((uint)i),
        () => checked((ulong)i), () => checked((long)u), () => checked((int)u), () => checked((int)(uint)i), () => checked(-a) }.Select(Outcome), "narrow");
    foreach (long b in integers)
    {
        int j = (int)b;
        Show(new Func<object>[] { () => a / b, () => a % b, () => i / j, () => i % j, () => u / (ulong)b, () => (uint)i % (uint)j, () => checked(a + b),
            () => checked(a - b), () => checked(a * b), () => checked(i * j), () => checked(u + (ulong)b), () => checked(u - (ulong)b), () => checked(u * (ulong)b),
            () => a << j, () => i >> j, () => u >> j, () => BitOperations.RotateLeft(u, j), () => Math.Min(u, (ulong)b), () => Math.Max(i, j),
            () => Math.BigMul(a, b) }.Select(Outcome), "binary");
    }
}

Show(BigInteger.Pow(3, 200) % BigInteger.Pow(7, 31));
Show(Opaque(1.1m) * 3.3333333333333333m / 7);
Show((Int128)long.MaxValue * Opaque(1000) / 17);
Show(Complex.Exp(new Complex(0, Opaque(1.0))));
Show(Math.SinCos(Opaque(1.0)));
Show(Sum<byte>([1, 2, 254]) + Sum<double>([0.25, 0.5]));

static T Sum<T>(T[] values) where T : INumber<T> => values.Aggregate(T.Zero, (total, value) => total + value);

internal delegate T WideProduct<T>(T a, T b, out T low);
