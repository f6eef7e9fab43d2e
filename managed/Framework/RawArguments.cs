using System;
using System.Reflection;
using System.Runtime.CompilerServices;

namespace Cloister;

/// <summary>Boxes and unboxes the arguments of a call, given the address of each value.</summary>
internal static unsafe class RawArguments
{
    internal static object?[] Read(ParameterInfo[] parameters, void** addresses)
    {
        var values = new object?[parameters.Length];
        for (int i = 0; i < values.Length; i++)
            values[i] = Read(parameters[i].ParameterType, addresses[i]);
        return values;
    }

    internal static object? Read(Type type, void* address) =>
        Held(type).IsValueType ? RuntimeHelpers.Box(ref *(byte*)address, Held(type).TypeHandle) : Unsafe.AsRef<object?>(address);

    internal static void Write(Type type, void* address, object? value)
    {
        if (type != typeof(void))
            typeof(RawArguments).GetMethod(nameof(Store), BindingFlags.NonPublic | BindingFlags.Static)!.MakeGenericMethod(Held(type))
                .Invoke(null, BindingFlags.DoNotWrapExceptions, null, [(nint)address, value], null);
    }

    private static Type Held(Type type) => type.IsByRef ? Held(type.GetElementType()!) : type.IsPointer ? typeof(nint) : type;

    private static void Store<T>(nint address, object? value) => Unsafe.AsRef<T?>((void*)address) = value == null ? default : (T)value;
}
