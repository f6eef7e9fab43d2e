using System;
using System.Collections.Generic;

namespace Cloister;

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

    /// <summary>More folders to look for assemblies in. A relative one is under the base directory.</summary>
    public IReadOnlyList<string> ProbingPaths { get; init; } = [];

    /// <summary>The domain's .NET Framework configuration file. A relative one is under the base directory.</summary>
    public string? ConfigurationFile { get; init; }

    /// <summary>With <see cref="LoaderOptimization.MultiDomain"/>, domains that have the same folders share their assemblies' code, which is never unloaded.</summary>
    public LoaderOptimization LoaderOptimization { get; init; }

    /// <summary>What the domain may do. The default is whatever its creator may.</summary>
    public Grants? Grants { get; init; }
}
