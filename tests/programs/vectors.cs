using System.Numerics;
using System.Runtime.InteropServices;
using System.Runtime.Intrinsics;

var random = new Random(3);
Exercise<sbyte>();
Exercise<byte>();
Exercise<short>();
Exercise<ushort>();
Exercise<int>();
Exercise<uint>();
Exercise<long>();
Exercise<ulong>();
Exercise<float>();
Exercise<double>();

Show(Enumerable.Range(0, 1 << 16).Aggregate(0L, (hash, bits) => hash * 31 + BitConverter.SingleToInt32Bits((float)BitConverter.Int16BitsToHalf((short)bits))
    + BitConverter.HalfToInt16Bits((Half)BitConverter.Int32BitsToSingle(bits * 0x10001 + (bits & 3) * 0x1000))));

Vector128<short> shorts = Random<short>();
Vector128<byte> bytes = Random<byte>();
Show(new object[] { Vector128.Narrow(shorts, ~shorts), Vector128.Narrow(shorts.AsUInt32(), bytes.AsUInt32()), Vector128.Narrow(shorts.AsInt64(), bytes.AsInt64()), Vector128.Widen(bytes),
    Vector128.Widen(shorts), Vector128.Widen(bytes.AsInt32()), Vector128.Shuffle(bytes, bytes >>> 3), Vector128.Shuffle(shorts, Vector128.Create((short)7, 0, 9, 3, -1, 2, 2, 1)),
    Vector128.ConvertToSingle(shorts.AsInt32()), Vector128.Create(Opaque(1), 2, 3, Opaque(4)), Vector128.Create(Opaque((byte)1), 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15, 16),
    Vector256.Create(Opaque(2)) * Vector256<int>.Indices, Vector3.Cross(new(1, 2, 3), Opaque(new Vector3(4, 5, 6))), Vector4.Dot(Vector4.One, Opaque(new Vector4(1, 2, 3, 4))),
    Opaque(new Vector4(1, 2, 3, 4)).AsVector128().AsVector3().AsVector128(), Opaque(new Vector2(5, 6)).AsVector128().AsQuaternion(), Vector3.Normalize(Opaque(Vector3.One) + Vector3.UnitX),
    Vector2.Transform(new Vector2(1, 2), Matrix4x4.CreateScale(Opaque(2f)) * Matrix4x4.CreateTranslation(1, 2, 3)), Vector.Sum(new Vector<int>(Opaque(3)) * Vector<int>.One) / Vector<int>.Count });

for (int round = 0; round < 8; round++)
{
    // Magnitudes of every size, so that some are in range and some are not.
    Vector256<long> a = Vector256.Create([.. Enumerable.Range(0, 4).Select(_ => random.NextInt64(long.MinValue, long.MaxValue) >> random.Next(8 * round))]), b = Vector256.Reverse(a) >> 20;
    Vector256<int> ints = Vector256.Create([.. Enumerable.Range(0, 8).Select(_ => random.Next(-1, 10) + (random.Next(9) == 0 ? 256 : 0))]);
    Vector256<long> longs = Vector256.WidenLower(ints) - Vector256<long>.One;
    Vector256<short> words = Vector256.Narrow(ints, ints * 2);
    Vector256<float> singles = Vector256.Create(Opaque(float.NaN), 2147483648f, -3e9f, 2.5f, -0.5f, 2147483520f, round * 0.75f, float.NegativeInfinity);
    Show(new object[] { a * b, Vector256.NarrowWithSaturation(a, b), Vector256.NarrowWithSaturation(a.AsUInt64(), b.AsUInt64()), Vector256.NarrowWithSaturation(a.AsInt32(), b.AsInt32()),
        Vector256.NarrowWithSaturation(a.AsUInt32(), b.AsUInt32()), Vector128.NarrowWithSaturation(a.GetLower().AsInt16(), b.GetLower().AsInt16()), Vector256.NarrowWithSaturation(a.AsUInt16(), b.AsUInt16()),
        Vector256.Narrow(Vector256.ConvertToDouble(a), Vector256.ConvertToDouble(b)), Vector128.Narrow(Vector128.ConvertToDouble(a.GetLower()), Vector128.Create(1e300, 0.1)),
        Vector256.Shuffle(a, longs), Vector128.Shuffle(a.GetLower(), longs.GetLower() >> 1), Vector256.Shuffle(a.AsInt32(), ints), Vector128.Shuffle(singles.GetUpper(), ints.GetLower()),
        Vector256.Shuffle(a.AsInt16(), words), Vector128.Shuffle(a.GetUpper().AsInt16(), words.GetLower()), Vector256.ConvertToSingle(a.AsUInt32()), Vector256.ConvertToInt32(singles),
        Vector256.Round(singles), Vector256.Floor(singles), Vector256.Exp(Vector256.ConvertToSingle(ints)), Vector256.Exp(Vector256.ConvertToDouble(longs)), Vector256.Sin(Vector256.ConvertToSingle(ints)) }, "edges");
}

// The compiler knows methods by name, so a new one in the class library could be taken for another.
object[] samples = [Vector128.Create(0.5f, -0.25f, 3, 0), Vector256.Create(0.5, -0.25, 3, 0), new Vector<float>(0.5f)];
foreach (Type owner in new[] { typeof(Vector128), typeof(Vector256), typeof(Vector) })
    foreach (var method in owner.GetMethods().Where(m => m.IsStatic && !m.IsGenericMethod && !m.Name.Contains("Unsafe") && !m.Name.Contains("Native")).OrderBy(m => m.MetadataToken))
        if (method.GetParameters() is [var only] && samples.FirstOrDefault(only.ParameterType.IsInstanceOfType) is { } sample)
            Show(method.Invoke(null, [sample]), method.Name);

Vector128<T> Random<T>() where T : struct, INumber<T> =>
    Vector128.Create<T>(Enumerable.Range(0, Vector128<T>.Count).Select(_ => T.CreateTruncating(random.Next(-300, 300))).ToArray());

void Exercise<T>() where T : struct, INumber<T>
{
    Vector128<T> a = Random<T>(), b = Random<T>().WithElement(1, a[1]);
    T[] stored = new T[Vector128<T>.Count + 1];
    a.StoreUnsafe(ref MemoryMarshal.GetArrayDataReference(stored), 1);
    Show(new object[] { a + b, a - b, a * b, a * a[0], -a, a & b, a | b, (a ^ b).AsByte(), (~a).AsByte(), Vector128.AndNot(a, b), Vector128.Min(a, b), Vector128.Max(a, b), Vector128.Abs(a),
        (a << 3).AsByte(), (a >> Opaque(2)).AsByte(), (a >>> 65).AsByte(), Vector128.AddSaturate(a, b), Vector128.SubtractSaturate(a, b), Vector128.Sum(a), Vector128.Dot(a, b), a.ToScalar(),
        a.GetElement(Opaque(1)), a.ExtractMostSignificantBits(), Vector128.Equals(a, b).AsByte(), Vector128.LessThan(a, b).AsByte(), Vector128.GreaterThanOrEqual(a, b).AsByte(),
        Vector128.ConditionalSelect(Vector128.GreaterThan(a, b), a, b), a == b, a != Opaque(a), Vector128.EqualsAny(a, b), Vector128.LessThanOrEqualAll(a, Vector128.Max(a, b)),
        Vector128.Create(a[1]), Vector128.CreateScalar(a[1]), Vector128.LoadUnsafe(ref stored[0]), a.GetUpper() }, typeof(T).Name);
    Vector256<T> wide = Vector256.Create(a, b), other = Vector256.Create(Random<T>(), Random<T>());
    Show(new object[] { Vector128.Reverse(a), Vector128.Zip(a, b), Vector128.Unzip(a, b), Vector128.ConcatLowerLower(a, b), Vector128.ConcatLowerUpper(a, b), Vector128.ConcatUpperLower(a, b),
        Vector128.ConcatUpperUpper(a, b), Vector256.Reverse(wide), Vector256.Zip(wide, other), Vector256.Unzip(wide, other), Vector128.MinNative(a, b), Vector256.MaxNative(wide, other),
        Vector256.Min(wide, other), wide * other, Vector256.Dot(wide, other), (wide << Opaque(5)).AsByte(), (wide >> 7).AsByte(), (wide >> Opaque(-1)).AsByte(), (wide >>> Opaque(3)).AsByte() }, typeof(T).Name);
}
