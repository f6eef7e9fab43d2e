using System;
using System.Collections.Generic;
using System.Globalization;
using System.Linq;
using System.Reflection;

namespace Cloister;

/// <summary>Finds and calls methods for cloister.h, whose numbers are all <c>long</c> or <c>double</c>. The runtime calls these.</summary>
internal static class Embedding
{
    private const int Unfit = 1000;
    private static readonly Dictionary<string, Type> Types = [];
    private static readonly Dictionary<(Type, string, bool), Overload[]> Overloads = [];

    private sealed record Overload(MethodBase Method, Type[] Parameters);

    private static void Load(string path) => Assembly.LoadFrom(path);

    private static nint FindStatic(string typeName, string name) => Find(FindType(typeName), name, isStatic: true) switch
    {
        [{ Method: MethodInfo method }] => method.MethodHandle.Value,
        [_, _, ..] => throw new AmbiguousMatchException($"'{typeName}' has several static methods named '{name}'."),
        _ => throw new MissingMethodException($"'{typeName}' has no public static method '{name}'."),
    };

    private static object? Call(string? typeName, object? target, string name, object?[] arguments)
    {
        Type type = target?.GetType() ?? FindType(typeName ?? throw new ArgumentNullException(nameof(target), "A call needs an object or a type."));
        (Overload? best, int lowest) = (null, Unfit);
        foreach (Overload overload in Find(type, name, isStatic: target == null))
        {
            int cost = overload.Parameters.Length == arguments.Length ? 0 : Unfit;
            for (int i = 0; i < arguments.Length && cost < Unfit; i++)
                cost += Cost(arguments[i], overload.Parameters[i]);
            if (cost < lowest)
                (best, lowest) = (overload, cost);
        }
        if (best == null)
            throw new MissingMethodException($"'{type}' has no public method {name}({string.Join(", ", arguments.Select(a => a?.GetType().Name ?? "null"))}).");
        for (int i = 0; i < arguments.Length; i++)
            arguments[i] = Narrow(arguments[i], best.Parameters[i]);
        return Widen(best.Method is ConstructorInfo constructor ? constructor.Invoke(BindingFlags.DoNotWrapExceptions, null, arguments, null)
            : best.Method.Invoke(target, BindingFlags.DoNotWrapExceptions, null, arguments, null));
    }

    private static Type FindType(string name)
    {
        lock (Types)
            if (Types.TryGetValue(name, out Type? known))
                return known;
        Type type = (name.Contains(',') ? null : AppDomain.CurrentDomain.GetAssemblies().Reverse().Where(assembly => assembly != typeof(Embedding).Assembly)
            .Select(assembly => assembly.GetType(name)).FirstOrDefault(found => found != null)) ?? Type.GetType(name, throwOnError: true)!;
        lock (Types)
            return Types[name] = type;
    }

    private static Overload[] Find(Type type, string name, bool isStatic)
    {
        lock (Overloads)
            if (Overloads.TryGetValue((type, name, isStatic), out Overload[]? known))
                return known;
        BindingFlags flags = BindingFlags.Public | (isStatic && name != ".ctor" ? BindingFlags.Static : BindingFlags.Instance);
        Overload[] found = [.. type.GetMember(name, flags).OfType<MethodBase>().Where(method => !method.ContainsGenericParameters)
            .Select(method => new Overload(method, [.. method.GetParameters().Select(parameter => parameter.ParameterType)]))];
        lock (Overloads)
            return Overloads[(type, name, isStatic)] = found;
    }

    // Of the overloads that fit, the one that loses least is chosen.
    private static int Cost(object? value, Type wanted)
    {
        Type plain = Nullable.GetUnderlyingType(wanted) ?? wanted;
        return value switch
        {
            null => !wanted.IsValueType || plain != wanted ? 1 : Unfit,
            _ when value.GetType() == plain => 0,
            long when plain == typeof(int) => 1,
            long or double when plain == typeof(double) || plain == typeof(decimal) => 3,
            long or double when plain == typeof(float) => 4,
            long when plain != typeof(bool) && (plain.IsPrimitive || plain.IsEnum || plain.IsPointer) => 2,
            _ => plain.IsInstanceOfType(value) ? (plain == typeof(object) ? 6 : 5) : Unfit,
        };
    }

    private static object? Narrow(object? value, Type wanted) => (value, Nullable.GetUnderlyingType(wanted) ?? wanted) switch
    {
        (_, var plain) when value == null || plain.IsInstanceOfType(value) => value,
        (long number, var plain) when plain.IsPointer || plain == typeof(nint) => (nint)number,
        (long number, var plain) when plain == typeof(nuint) => (nuint)number,
        (long number, var plain) when plain == typeof(ulong) => (ulong)number,
        (long number, { IsEnum: true } plain) => Enum.ToObject(plain, Narrow(number, plain.GetEnumUnderlyingType())!),
        (_, var plain) => Convert.ChangeType(value, plain, CultureInfo.InvariantCulture),
    };

    private static unsafe object? Widen(object? value) => value switch
    {
        float number => (double)number,
        nint number => (long)number,
        nuint number => (long)number,
        ulong number => (long)number,
        Pointer pointer => (long)Pointer.Unbox(pointer),
        Enum item => Widen(Convert.ChangeType(item, item.GetTypeCode(), CultureInfo.InvariantCulture)),
        sbyte or byte or short or ushort or char or int or uint => Convert.ToInt64(value, CultureInfo.InvariantCulture),
        _ => value,
    };
}
