using System;
using System.Reflection;
using System.Runtime.InteropServices;

internal static partial class Training
{
    [UnmanagedCallersOnly]
    public static int Component(int value) => value;

    public static long Twice(int value, string text) => 2L * value + text.Length;

    // What native hosts call, through hostfxr and through cloister.h.
    private static unsafe void UseHosting()
    {
        const BindingFlags Any = BindingFlags.Static | BindingFlags.Public | BindingFlags.NonPublic;
        Assembly self = typeof(Training).Assembly;
        MethodInfo activator = Type.GetType("Internal.Runtime.InteropServices.ComponentActivator")!.GetMethod("LoadAssemblyAndGetFunctionPointer", Any)!;
        var load = (delegate* unmanaged<nint, nint, nint, nint, nint, nint*, int>)activator.MethodHandle.GetFunctionPointer();
        nint function;
        Use(load(Marshal.StringToHGlobalAnsi(self.Location), Marshal.StringToHGlobalAnsi(typeof(Training).AssemblyQualifiedName), Marshal.StringToHGlobalAnsi(nameof(Component)), -1, 0, &function));

        Type embedding = typeof(Cloister.Domains).Assembly.GetType("Cloister.Embedding")!;
        embedding.GetMethod("Load", Any)!.Invoke(null, [self.Location]);
        embedding.GetMethod("FindStatic", Any)!.Invoke(null, [nameof(Training), nameof(Twice)]);
        MethodInfo call = embedding.GetMethod("Call", Any)!;
        for (int i = 0; i < 3; i++)
            Use(call.Invoke(null, [typeof(Training).AssemblyQualifiedName, null, nameof(Twice), new object[] { 1L, "a" }]), call.Invoke(null, [typeof(Remote).FullName, null, ".ctor", Array.Empty<object>()]));
    }
}
