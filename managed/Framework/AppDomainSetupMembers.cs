using System;
using System.Collections.Generic;
using System.Runtime.Hosting;
using System.Security.Policy;

namespace Cloister;

/// <summary>The members that <see cref="AppDomainSetup"/> had on .NET Framework 4.8.</summary>
[Extends("System.AppDomainSetup")]
public static class AppDomainSetupMembers
{
    extension(AppDomainSetup setup)
    {
        public string? ApplicationBase { get => Setup.Of(setup).ApplicationBase; set => Setup.Of(setup).ApplicationBase = value; }
        public string? ApplicationName { get => Setup.Of(setup).ApplicationName; set => Setup.Of(setup).ApplicationName = value; }
        public string? AppDomainManagerAssembly { get => Setup.Of(setup).AppDomainManagerAssembly; set => Setup.Of(setup).AppDomainManagerAssembly = value; }
        public string? AppDomainManagerType { get => Setup.Of(setup).AppDomainManagerType; set => Setup.Of(setup).AppDomainManagerType = value; }
        public string? CachePath { get => Setup.Of(setup).CachePath; set => Setup.Of(setup).CachePath = value; }
        public string? ConfigurationFile { get => Setup.Of(setup).ConfigurationFile; set => Setup.Of(setup).ConfigurationFile = value; }
        public string? DynamicBase { get => Setup.Of(setup).DynamicBase; set => Setup.Of(setup).DynamicBase = value; }
        public string? LicenseFile { get => Setup.Of(setup).LicenseFile; set => Setup.Of(setup).LicenseFile = value; }
        public string? PrivateBinPath { get => Setup.Of(setup).PrivateBinPath; set => Setup.Of(setup).PrivateBinPath = value; }
        public string? PrivateBinPathProbe { get => Setup.Of(setup).PrivateBinPathProbe; set => Setup.Of(setup).PrivateBinPathProbe = value; }
        public string? ShadowCopyDirectories { get => Setup.Of(setup).ShadowCopyDirectories; set => Setup.Of(setup).ShadowCopyDirectories = value; }
        public string? ShadowCopyFiles { get => Setup.Of(setup).ShadowCopyFiles; set => Setup.Of(setup).ShadowCopyFiles = value; }
        public string? TargetFrameworkName { get => Setup.Of(setup).TargetFrameworkName; set => Setup.Of(setup).TargetFrameworkName = value; }
        public bool DisallowApplicationBaseProbing { get => Setup.Of(setup).DisallowApplicationBaseProbing; set => Setup.Of(setup).DisallowApplicationBaseProbing = value; }
        public bool DisallowBindingRedirects { get => Setup.Of(setup).DisallowBindingRedirects; set => Setup.Of(setup).DisallowBindingRedirects = value; }
        public bool DisallowCodeDownload { get => Setup.Of(setup).DisallowCodeDownload; set => Setup.Of(setup).DisallowCodeDownload = value; }
        public bool DisallowPublisherPolicy { get => Setup.Of(setup).DisallowPublisherPolicy; set => Setup.Of(setup).DisallowPublisherPolicy = value; }
        public bool SandboxInterop { get => Setup.Of(setup).SandboxInterop; set => Setup.Of(setup).SandboxInterop = value; }
        public string[]? AppDomainInitializerArguments { get => Setup.Of(setup).AppDomainInitializerArguments; set => Setup.Of(setup).AppDomainInitializerArguments = value; }
        public string[]? PartialTrustVisibleAssemblies { get => Setup.Of(setup).PartialTrustVisibleAssemblies; set => Setup.Of(setup).PartialTrustVisibleAssemblies = value; }
        public AppDomainInitializer? AppDomainInitializer { get => Setup.Of(setup).AppDomainInitializer; set => Setup.Of(setup).AppDomainInitializer = value; }
        public LoaderOptimization LoaderOptimization { get => Setup.Of(setup).LoaderOptimization; set => Setup.Of(setup).LoaderOptimization = value; }
        public ActivationArguments? ActivationArguments { get => Setup.Of(setup).ActivationArguments; set => Setup.Of(setup).ActivationArguments = value; }
        public ApplicationTrust? ApplicationTrust { get => Setup.Of(setup).ApplicationTrust; set => Setup.Of(setup).ApplicationTrust = value; }

        public byte[]? GetConfigurationBytes() => (byte[]?)Setup.Of(setup).ConfigurationBytes?.Clone();

        public void SetConfigurationBytes(byte[]? value) => Setup.Of(setup).ConfigurationBytes = (byte[]?)value?.Clone();

        public void SetCompatibilitySwitches(IEnumerable<string>? switches) => Setup.Of(setup).CompatibilitySwitches = [.. switches ?? []];

        public void SetNativeFunction(string functionName, int functionVersion, nint functionPointer) =>
            throw new PlatformNotSupportedException("Cloister has no native functions that a domain could replace.");
    }

    public static void Ctor(AppDomainSetup setup, ActivationArguments activationArguments) => setup.ActivationArguments = activationArguments;

    public static void Ctor(AppDomainSetup setup, ActivationContext activationContext) => setup.ActivationArguments = new(activationContext);
}
