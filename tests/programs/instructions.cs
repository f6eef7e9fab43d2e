using System.Numerics;
using System.Reflection;
using System.Runtime.InteropServices;
using System.Runtime.Intrinsics;
using System.Runtime.Intrinsics.X86;

// Calls every x86 intrinsic through AVX2, and the portable operations on wide vectors, with seeded random operands.
internal static unsafe class Instructions
{
    private const int MemorySize = 1024;
    private static readonly byte* Memory = (byte*)NativeMemory.AlignedAlloc(MemorySize, 64);
    private static Random random = new(1);

    private static void Main()
    {
        Type[] sets = [typeof(X86Base), typeof(Sse), typeof(Sse2), typeof(Sse3), typeof(Ssse3), typeof(Sse41), typeof(Sse42), typeof(Avx), typeof(Avx2),
            typeof(Bmi1), typeof(Bmi2), typeof(Fma), typeof(Lzcnt), typeof(Popcnt), typeof(Aes), typeof(Pclmulqdq)];
        foreach (Type set in sets.Where(set => (bool)set.GetProperty("IsSupported")!.GetValue(null)!).SelectMany(set => new[] { set, set.GetNestedType("X64")! }))
            foreach (MethodInfo method in Methods(set).Where(method => method.Name != "CpuId"))
                Exercise(method);
        Show(X86Base.CpuId(0, 0));
        string[] portable = ["Abs", "AddSaturate", "AndNot", "ConditionalSelect", "ConvertToSingle", "Create", "CreateScalar", "Dot", "Equals", "EqualsAny", "ExtractMostSignificantBits",
            "GetLower", "GetUpper", "GreaterThan", "LessThanOrEqual", "LessThanAll", "Max", "Multiply", "Narrow", "Negate", "ShiftLeft", "ShiftRightArithmetic", "Shuffle", "Sum", "Widen", "WithUpper"];
        foreach (MethodInfo method in Methods(typeof(Vector256)).Where(method => portable.Contains(method.Name)))
            foreach (Type element in method.IsGenericMethod ? new[] { typeof(byte), typeof(short), typeof(int), typeof(ulong), typeof(float) } : [typeof(void)])
                if (method.GetParameters().All(parameter => parameter.ParameterType is { IsByRefLike: false, IsArray: false }))
                    Exercise(method.IsGenericMethod ? method.MakeGenericMethod(element) : method);
        Vector256<int> wide = Opaque(Vector256<int>.Indices);
        Show((Vector256.Shuffle(wide, Vector256.Create(7, 0, 9, 3, -1, 2, 5, 1)), wide.WithElement(5, 50), wide.GetElement(6), Opaque((wide, 1.5, -wide)), Vector512.Sum(Vector512.Create(wide, wide))));
    }

    private static IEnumerable<MethodInfo> Methods(Type type) =>
        type.GetMethods(BindingFlags.Public | BindingFlags.Static).OrderBy(method => method.ToString(), StringComparer.Ordinal);

    private static void Exercise(MethodInfo method)
    {
        random = new(method.MetadataToken);
        uint hash = 0;
        for (int round = 0; round < 12; round++)
        {
            var memory = new Span<byte>(Memory, MemorySize);
            random.NextBytes(memory);
            object? result = method.Invoke(null, [.. method.GetParameters().Select(parameter => Operand(method, parameter, round))]);
            foreach (char letter in $"{result}")
                hash = hash * 31 + letter;
            foreach (ulong word in MemoryMarshal.Cast<byte, ulong>(memory))
                hash = BitOperations.Crc32C(hash, word);
        }
        Console.WriteLine($"{method.DeclaringType!.Name} {method} {hash}");
    }

    private static object Operand(MethodInfo method, ParameterInfo parameter, int round)
    {
        Type type = parameter.ParameterType;
        if (type.IsPointer)
            return Pointer.Box(Memory + MemorySize / 2, type);
        if (type.IsEnum)
            return Enum.ToObject(type, random.Next(32));
        if (parameter.Name == "scale")
            return (byte)(1 << round % 4);
        if (method.Name == "DivRem")
            return Number(type, parameter.Name == "upper" ? random.Next(9) : random.Next(99, 9999));
        Type element = type.IsPrimitive ? type : type.GenericTypeArguments[0];
        bool isSmall = round % 2 == 0 || parameter.Name == "index" && !type.IsPrimitive;
        byte[] bytes = new byte[32];
        for (int at = 0, size = RuntimeHelpers.SizeOf(element.TypeHandle); at < bytes.Length; at += size)
        {
            long bits = isSmall ? random.Next(round % 4 == 0 ? 3 : 36) : random.NextInt64() * 3;
            double real = (bits % 2000 - 1) / 4.0;
            (element == typeof(float) ? BitConverter.GetBytes((float)real) : element == typeof(double) ? BitConverter.GetBytes(real) : BitConverter.GetBytes(bits)).AsSpan(0, size).CopyTo(bytes.AsSpan(at));
        }
        return RuntimeHelpers.Box(ref bytes[0], type.TypeHandle)!;
    }

    private static object Number(Type type, long value) => RuntimeHelpers.Box(ref Unsafe.As<long, byte>(ref value), type.TypeHandle)!;
}
