using System;
using System.IO;
using System.Reflection;
using System.Security;
using System.Security.Permissions;
using AssemblyHashAlgorithm = System.Configuration.Assemblies.AssemblyHashAlgorithm;

namespace Cloister;

/// <summary>The members of <see cref="AppDomain"/> that .NET has made constant or empty. They run in that domain.</summary>
[Extends("System.AppDomain")]
internal static class AppDomainState
{
    // The default domain of a .NET program ignores changes, as it does on .NET.
    private static Setup Changed => Runtime.WantsFrameworkBehavior ? Setup.Current : new();

    extension(AppDomain domain)
    {
        public AppDomainSetup SetupInformation => Setup.Current.Expose();
        public string? RelativeSearchPath => Setup.Current.PrivateBinPath;
        public bool ShadowCopyFiles => "true".Equals(Setup.Current.ShadowCopyFiles, StringComparison.OrdinalIgnoreCase);
        public string? DynamicDirectory => Setup.Current is { DynamicBase: { } folder } setup ? Path.Combine(folder, setup.ApplicationName ?? "") : null;
        public PermissionSet PermissionSet => Setup.Current.PermissionSet?.Copy() ?? new(domain.IsFullyTrusted ? PermissionState.Unrestricted : PermissionState.None);

        public void SetDynamicBase(string? path) => Changed.DynamicBase = path;
        public void SetCachePath(string? path) => Changed.CachePath = path;
        public void SetShadowCopyFiles() => Changed.ShadowCopyFiles = "true";
        public void SetShadowCopyPath(string? path) => Changed.ShadowCopyDirectories = path;
        public void ClearShadowCopyPath() => Changed.ShadowCopyDirectories = "";

        public void AppendPrivatePath(string? path)
        {
            if (string.IsNullOrEmpty(path) || !Runtime.WantsFrameworkBehavior)
                return;
            Changed.PrivateBinPath = string.IsNullOrEmpty(Changed.PrivateBinPath) ? path : $"{Changed.PrivateBinPath};{path}";
            Runtime.AddPrivatePaths(path);
        }

        public void ClearPrivatePath()
        {
            Changed.PrivateBinPath = "";
            Runtime.ClearPrivatePaths();
        }

        public int ExecuteAssembly(string assemblyFile, string?[]? args)
        {
            ArgumentNullException.ThrowIfNull(assemblyFile);
            return Execute(Runtime.WantsFrameworkBehavior ? Assembly.LoadFrom(assemblyFile) : Assembly.LoadFile(Path.GetFullPath(assemblyFile)), args);
        }

        // The hash is only for an assembly of several files.
        public int ExecuteAssembly(string assemblyFile, string?[]? args, byte[]? hashValue, AssemblyHashAlgorithm hashAlgorithm) => domain.ExecuteAssembly(assemblyFile, args);

        public int ExecuteAssemblyByName(string assemblyName, string?[]? args) => Execute(Assembly.Load(assemblyName), args);

        public int ExecuteAssemblyByName(AssemblyName assemblyName, string?[]? args) => Execute(Assembly.Load(assemblyName), args);
    }

    private static int Execute(Assembly assembly, string?[]? args)
    {
        MethodInfo main = assembly.EntryPoint ?? throw new MissingMethodException($"Entry point not found in assembly '{assembly.FullName}'.");
        if (Assembly.GetEntryAssembly() == null)
            Assembly.SetEntryAssembly(assembly);
        object?[]? arguments = main.GetParameters().Length > 0 ? [args ?? (Runtime.WantsFrameworkBehavior ? [] : null)] : null;
        return main.Invoke(null, BindingFlags.DoNotWrapExceptions, null, arguments, null) as int? ?? 0;
    }
}
