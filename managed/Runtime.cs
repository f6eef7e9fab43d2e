using System;
using System.Runtime.CompilerServices;

namespace Cloister;

/// <summary>Calls into the runtime.</summary>
internal static class Runtime
{
    internal static extern bool IsFrameworkProgram { [MethodImpl(MethodImplOptions.InternalCall)] get; }

    /// <summary>Whether what .NET has made obsolete should work here as it did on .NET Framework.</summary>
    internal static bool WantsFrameworkBehavior => IsFrameworkProgram || !AppDomain.CurrentDomain.IsDefaultAppDomain();

    [MethodImpl(MethodImplOptions.InternalCall)]
    internal static extern AppDomain CreateDomain(string name, string? baseDirectory, string? configurationFile, string? privatePaths,
        long memoryLimit, long cpuTicks, nint grants, bool isNeutral, bool hasFrameworkRules);

    /// <summary><see cref="CreateDomain"/> takes the result over.</summary>
    [MethodImpl(MethodImplOptions.InternalCall)]
    internal static extern nint MakeGrants(int rights, string[] readable, string[] writable);

    [MethodImpl(MethodImplOptions.InternalCall)]
    internal static extern void ReportTerminations(bool value);

    [MethodImpl(MethodImplOptions.InternalCall)]
    internal static extern void AddPrivatePaths(string paths);

    [MethodImpl(MethodImplOptions.InternalCall)]
    internal static extern void ClearPrivatePaths();

    /// <summary>An agent in the domain where the object really is.</summary>
    [MethodImpl(MethodImplOptions.InternalCall)]
    internal static extern Agent AgentBeside(MarshalByRefObject value);

    [MethodImpl(MethodImplOptions.InternalCall)]
    internal static extern bool IsProxy(object? value);

    [MethodImpl(MethodImplOptions.InternalCall)]
    internal static extern void CarryCallContext();

    /// <summary>The file that Windows would take an absolute path to mean.</summary>
    [MethodImpl(MethodImplOptions.InternalCall)]
    internal static extern string MatchPath(string path);

    [MethodImpl(MethodImplOptions.InternalCall)]
    internal static extern object NewLocalProxy(nint type);
}
