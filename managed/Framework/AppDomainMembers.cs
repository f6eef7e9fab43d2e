using System;
using System.Globalization;
using System.Reflection;
using System.Runtime.Remoting;
using System.Security;
using System.Security.Policy;
using AssemblyHashAlgorithm = System.Configuration.Assemblies.AssemblyHashAlgorithm;

namespace Cloister;

/// <summary>The members that <see cref="AppDomain"/> had on .NET Framework 4.8. As on .NET, evidence holds nothing.</summary>
[Extends("System.AppDomain")]
public static class AppDomainMembers
{
    extension(AppDomain domain)
    {
        public Evidence Evidence => new();
        public ApplicationTrust? ApplicationTrust => domain.SetupInformation.ApplicationTrust;

        // No domain is made by ClickOnce, or has a manager.
        public ActivationContext? ActivationContext => null;
        public ApplicationIdentity? ApplicationIdentity => null;
        public AppDomainManager? DomainManager => null;

        public static AppDomain CreateDomain(string friendlyName, Evidence? securityInfo) => CreateDomain(friendlyName, securityInfo, null);

        public static AppDomain CreateDomain(string friendlyName, Evidence? securityInfo, AppDomainSetup? info) =>
            Create(friendlyName, (info == null ? new() : Setup.Of(info)) with { PermissionSet = null });

        public static AppDomain CreateDomain(string friendlyName, Evidence? securityInfo, AppDomainSetup info, PermissionSet grantSet, params StrongName[]? fullTrustAssemblies)
        {
            ArgumentNullException.ThrowIfNull(info);
            ArgumentNullException.ThrowIfNull(grantSet);
            return Setup.Of(info).ApplicationBase == null ? throw new InvalidOperationException("This API requires the ApplicationBase to be specified explicitly in the AppDomainSetup parameter.")
                : Create(friendlyName, Setup.Of(info) with { PermissionSet = grantSet });
        }

        public static AppDomain CreateDomain(string friendlyName, Evidence? securityInfo, string? appBasePath, string? appRelativeSearchPath, bool shadowCopyFiles) =>
            CreateDomain(friendlyName, securityInfo, appBasePath, appRelativeSearchPath, shadowCopyFiles, null, null);

        public static AppDomain CreateDomain(string friendlyName, Evidence? securityInfo, string? appBasePath, string? appRelativeSearchPath, bool shadowCopyFiles,
            AppDomainInitializer? adInit, string[]? adInitArgs) => Create(friendlyName, new()
            {
                ApplicationBase = appBasePath,
                PrivateBinPath = appRelativeSearchPath,
                ShadowCopyFiles = shadowCopyFiles ? "true" : null,
                AppDomainInitializer = adInit,
                AppDomainInitializerArguments = adInitArgs,
            });

        public void DoCallBack(CrossAppDomainDelegate callBackDelegate)
        {
            ArgumentNullException.ThrowIfNull(callBackDelegate);
            Runtime.AgentBeside(domain).Run(callBackDelegate);
        }

        public void SetData(string name, object? data, IPermission? permission) => domain.SetData(name, data);

        public void SetAppDomainPolicy(PolicyLevel domainPolicy) => throw new NotSupportedException("This method uses CAS policy, which .NET Framework 4 made obsolete.");

        public ObjectHandle? CreateInstance(string assemblyName, string typeName, bool ignoreCase, BindingFlags bindingAttr, Binder? binder, object?[]? args,
            CultureInfo? culture, object?[]? activationAttributes, Evidence? securityAttributes) =>
            domain.CreateInstance(assemblyName, typeName, ignoreCase, bindingAttr, binder, args, culture, activationAttributes);

        public object? CreateInstanceAndUnwrap(string assemblyName, string typeName, bool ignoreCase, BindingFlags bindingAttr, Binder? binder, object?[]? args,
            CultureInfo? culture, object?[]? activationAttributes, Evidence? securityAttributes) =>
            domain.CreateInstanceAndUnwrap(assemblyName, typeName, ignoreCase, bindingAttr, binder, args, culture, activationAttributes);

        public ObjectHandle? CreateInstanceFrom(string assemblyFile, string typeName, bool ignoreCase, BindingFlags bindingAttr, Binder? binder, object?[]? args,
            CultureInfo? culture, object?[]? activationAttributes, Evidence? securityAttributes) =>
            domain.CreateInstanceFrom(assemblyFile, typeName, ignoreCase, bindingAttr, binder, args, culture, activationAttributes);

        public object? CreateInstanceFromAndUnwrap(string assemblyFile, string typeName, bool ignoreCase, BindingFlags bindingAttr, Binder? binder, object?[]? args,
            CultureInfo? culture, object?[]? activationAttributes, Evidence? securityAttributes) =>
            domain.CreateInstanceFromAndUnwrap(assemblyFile, typeName, ignoreCase, bindingAttr, binder, args, culture, activationAttributes);

        public ObjectHandle CreateComInstanceFrom(string assemblyName, string typeName) => throw new PlatformNotSupportedException("Cloister does not support COM.");

        public ObjectHandle CreateComInstanceFrom(string assemblyFile, string typeName, byte[]? hashValue, AssemblyHashAlgorithm hashAlgorithm) =>
            domain.CreateComInstanceFrom(assemblyFile, typeName);

        public int ExecuteAssembly(string assemblyFile, Evidence? assemblySecurity) => domain.ExecuteAssembly(assemblyFile);

        public int ExecuteAssembly(string assemblyFile, Evidence? assemblySecurity, string[]? args) => domain.ExecuteAssembly(assemblyFile, args);

        public int ExecuteAssembly(string assemblyFile, Evidence? assemblySecurity, string[]? args, byte[]? hashValue, AssemblyHashAlgorithm hashAlgorithm) =>
            domain.ExecuteAssembly(assemblyFile, args, hashValue, hashAlgorithm);

        public int ExecuteAssemblyByName(string assemblyName, Evidence? assemblySecurity) => domain.ExecuteAssemblyByName(assemblyName);

        public int ExecuteAssemblyByName(string assemblyName, Evidence? assemblySecurity, params string[]? args) => domain.ExecuteAssemblyByName(assemblyName, args);

        public int ExecuteAssemblyByName(AssemblyName assemblyName, Evidence? assemblySecurity, params string[]? args) => domain.ExecuteAssemblyByName(assemblyName, args);

        public Assembly Load(AssemblyName assemblyRef, Evidence? assemblySecurity) => domain.Load(assemblyRef);

        public Assembly Load(string assemblyString, Evidence? assemblySecurity) => domain.Load(assemblyString);

        public Assembly Load(byte[] rawAssembly, byte[]? rawSymbolStore, Evidence? securityEvidence) => domain.Load(rawAssembly, rawSymbolStore);
    }

    private static AppDomain Create(string friendlyName, Setup setup)
    {
        ArgumentNullException.ThrowIfNull(friendlyName);
        string? unsupported = setup.AppDomainManagerType != null ? nameof(setup.AppDomainManagerType) : setup.ActivationArguments != null ? nameof(setup.ActivationArguments)
            : setup.ConfigurationBytes != null ? "SetConfigurationBytes" : setup.DisallowApplicationBaseProbing ? nameof(setup.DisallowApplicationBaseProbing) : null;
        if (unsupported != null)
            throw new NotSupportedException($"Cloister does not support AppDomainSetup.{unsupported}.");
        if (setup.AppDomainInitializer is { Target: not null, Method.IsStatic: false, Method.DeclaringType.IsSerializable: false })
            throw new ArgumentException("The AppDomainInitializer must be a static method.");
        setup.PermissionSet ??= setup.ApplicationTrust?.DefaultGrantSet?.PermissionSet;
        var options = new DomainOptions { Grants = setup.PermissionSet == null ? null : Permissions.Of(setup.PermissionSet).ToGrants() };
        return Domains.Create(friendlyName, setup, options, Runtime.IsFrameworkProgram);
    }
}
