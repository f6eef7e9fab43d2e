using System;
using System.IO;
using System.Reflection;
using System.Runtime.CompilerServices;
using System.Runtime.Hosting;
using System.Security;
using System.Security.Policy;

namespace Cloister;

/// <summary>The state of an <see cref="AppDomainSetup"/>, which has no fields of its own.</summary>
[Serializable]
internal sealed record Setup
{
    private static readonly ConditionalWeakTable<AppDomainSetup, Setup> States = [];

    /// <summary>What this domain was created with.</summary>
    internal static Setup Current
    {
        get => field ??= new()
        {
            ApplicationBase = AppContext.BaseDirectory,
            ApplicationName = Path.GetFileName(Assembly.GetEntryAssembly()?.Location),
            ConfigurationFile = AppContext.GetData("APP_CONFIG_FILE") as string,
            TargetFrameworkName = AppContext.TargetFrameworkName,
        };
        set;
    }

    internal string? ApplicationBase { get; set; }
    internal string? ApplicationName { get; set; }
    internal string? AppDomainManagerAssembly { get; set; }
    internal string? AppDomainManagerType { get; set; }
    internal string? CachePath { get; set; }
    internal string? ConfigurationFile { get; set; }
    internal string? DynamicBase { get; set; }
    internal string? LicenseFile { get; set; }
    internal string? PrivateBinPath { get; set; }
    internal string? PrivateBinPathProbe { get; set; }
    internal string? ShadowCopyDirectories { get; set; }
    internal string? ShadowCopyFiles { get; set; }
    internal string? TargetFrameworkName { get; set; }
    internal bool DisallowApplicationBaseProbing { get; set; }
    internal bool DisallowBindingRedirects { get; set; }
    internal bool DisallowCodeDownload { get; set; }
    internal bool DisallowPublisherPolicy { get; set; }
    internal bool SandboxInterop { get; set; }
    internal string[]? AppDomainInitializerArguments { get; set; }
    internal string[]? PartialTrustVisibleAssemblies { get; set; }
    internal AppDomainInitializer? AppDomainInitializer { get; set; }
    internal LoaderOptimization LoaderOptimization { get; set; }
    internal ActivationArguments? ActivationArguments { get; set; }
    internal ApplicationTrust? ApplicationTrust { get; set; }
    internal byte[]? ConfigurationBytes { get; set; }
    internal string[]? CompatibilitySwitches { get; set; }
    internal PermissionSet? PermissionSet { get; set; }

    internal static Setup Of(AppDomainSetup setup) => States.GetValue(setup, static _ => new());

    /// <summary>A copy, as programs see it.</summary>
    internal AppDomainSetup Expose()
    {
        var setup = (AppDomainSetup)RuntimeHelpers.GetUninitializedObject(typeof(AppDomainSetup));
        States.Add(setup, this with { });
        return setup;
    }
}
