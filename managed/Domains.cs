using System;
using System.Runtime.CompilerServices;
using System.Threading;

namespace Cloister;

/// <summary>Creates application domains with settings of their own.</summary>
public static class Domains
{
    private static readonly Lock Gate = new();
    private static EventHandler<DomainTerminatedException>? terminated;

    /// <summary>Raised, on a thread of its own, after the runtime has ended a domain. Only the default domain can listen.</summary>
    public static event EventHandler<DomainTerminatedException>? Terminated
    {
        add => ChangeListeners(old => old + value);
        remove => ChangeListeners(old => old - value);
    }

    /// <summary>Creates a domain. Unload it with <see cref="AppDomain.Unload"/>.</summary>
    public static AppDomain Create(string name, DomainOptions? options = null)
    {
        ArgumentNullException.ThrowIfNull(name);
        return CreateDomain(name, options?.BaseDirectory, options?.MemoryLimit ?? 0, options?.CpuTimeLimit?.Ticks ?? 0);
    }

    private static void ChangeListeners(Func<EventHandler<DomainTerminatedException>?, EventHandler<DomainTerminatedException>?> change)
    {
        if (!AppDomain.CurrentDomain.IsDefaultAppDomain())
            throw new InvalidOperationException("Only the default domain can listen for terminations.");
        lock (Gate)
            ReportTerminations((terminated = change(terminated)) != null);
    }

    // The runtime calls this.
    private static void OnTerminated(string name, string reason) => terminated?.Invoke(null, new(name, reason));

    [MethodImpl(MethodImplOptions.InternalCall)]
    private static extern void ReportTerminations(bool value);

    [MethodImpl(MethodImplOptions.InternalCall)]
    private static extern AppDomain CreateDomain(string name, string? baseDirectory, long memoryLimit, long cpuTicks);
}

/// <summary>The settings of one domain. A domain that exceeds a limit is ended.</summary>
public sealed class DomainOptions
{
    /// <summary>Where the domain's own assemblies are. The default is the program's folder.</summary>
    public string? BaseDirectory { get; init; }

    /// <summary>The most bytes that the domain's managed heap may take.</summary>
    public long? MemoryLimit
    {
        get;
        init => field = value <= 0 ? throw new ArgumentOutOfRangeException(nameof(value), "The limit must be positive.") : value;
    }

    /// <summary>The most processor time that threads may spend inside the domain, in all.</summary>
    public TimeSpan? CpuTimeLimit
    {
        get;
        init => field = value <= TimeSpan.Zero ? throw new ArgumentOutOfRangeException(nameof(value), "The limit must be positive.") : value;
    }
}

/// <summary>Thrown by a call into a domain that the runtime has ended.</summary>
[Serializable]
public sealed class DomainTerminatedException : AppDomainUnloadedException
{
    internal DomainTerminatedException(string domainName, string reason)
        : base($"Domain '{domainName}' was ended because {reason}")
    {
        DomainName = domainName;
        Reason = reason;
    }

    /// <summary>The domain's friendly name.</summary>
    public string DomainName { get; }

    /// <summary>What the domain did, followed by the stack if one thread was at fault.</summary>
    public string Reason { get; }
}
