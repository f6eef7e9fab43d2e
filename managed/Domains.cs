using System;
using System.IO;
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
        options ??= new();
        var setup = new Setup
        {
            ApplicationBase = options.BaseDirectory,
            ConfigurationFile = options.ConfigurationFile,
            PrivateBinPath = options.ProbingPaths.Count > 0 ? string.Join(';', options.ProbingPaths) : null,
            LoaderOptimization = options.LoaderOptimization,
        };
        return Create(name, setup, options, hasFrameworkRules: false);
    }

    internal static AppDomain Create(string name, Setup setup, DomainOptions options, bool hasFrameworkRules)
    {
        if (setup.ConfigurationFile != null)
            setup.ConfigurationFile = Path.GetFullPath(setup.ConfigurationFile, Path.GetFullPath(setup.ApplicationBase ?? AppContext.BaseDirectory));
        AppDomain domain = Runtime.CreateDomain(name, setup.ApplicationBase, setup.ConfigurationFile, setup.PrivateBinPath, options.MemoryLimit ?? 0,
            options.CpuTimeLimit?.Ticks ?? 0, options.Grants?.ToNative() ?? 0, setup.LoaderOptimization == LoaderOptimization.MultiDomain, hasFrameworkRules);
        try
        {
            if (setup != new Setup { ApplicationBase = setup.ApplicationBase })
                Runtime.AgentBeside(domain).Adopt(setup);
            return domain;
        }
        catch (Exception e) when (e is not AppDomainUnloadedException)
        {
            AppDomain.Unload(domain);
            throw;
        }
    }

    private static void ChangeListeners(Func<EventHandler<DomainTerminatedException>?, EventHandler<DomainTerminatedException>?> change)
    {
        if (!AppDomain.CurrentDomain.IsDefaultAppDomain())
            throw new InvalidOperationException("Only the default domain can listen for terminations.");
        lock (Gate)
            Runtime.ReportTerminations((terminated = change(terminated)) != null);
    }

    // The runtime calls this.
    private static void OnTerminated(string name, string reason) => terminated?.Invoke(null, new(name, reason));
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
