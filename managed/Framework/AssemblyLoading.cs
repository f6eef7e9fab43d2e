// .NET Framework's ways to load an assembly.
using System;
using System.Collections.Concurrent;
using System.IO;
using System.Linq;
using System.Reflection;
using System.Runtime.Loader;
using System.Security.Policy;

namespace Cloister;

/// <summary>Holds what is loaded only to be looked at. It is apart from what runs, though nothing stops it from running.</summary>
internal sealed class InspectionContext() : AssemblyLoadContext("Reflection only")
{
    internal static InspectionContext Instance { get; } = new();
    internal static ResolveEventHandler? Resolvers { get; set; }

    internal Assembly LoadOnce(string path) => Assemblies.FirstOrDefault(loaded => loaded.FullName == GetAssemblyName(path).FullName) ?? LoadFromAssemblyPath(path);

    internal Assembly LoadNamed(string name) => Default.LoadFromAssemblyName(new(name)) is var found && IsShared(found) ? found : LoadOnce(found.Location);

    protected override Assembly? Load(AssemblyName assemblyName) =>
        assemblyName.Name is "mscorlib" or "System" or "netstandard" || assemblyName.Name!.StartsWith("System.", StringComparison.Ordinal) ? null
        : Delegate.EnumerateInvocationList(Resolvers) is var resolvers && Ask(resolvers, assemblyName) is { } answer ? answer
        : Assemblies.Where(loaded => loaded.Location != "").Select(loaded => Path.Join(Path.GetDirectoryName(loaded.Location), $"{assemblyName.Name}.dll")).FirstOrDefault(File.Exists) is { } beside ? LoadOnce(beside) : null;

    private static bool IsShared(Assembly assembly) => assembly == typeof(object).Assembly || assembly.Location == "";

    private static Assembly? Ask(Delegate.InvocationListEnumerator<ResolveEventHandler> resolvers, AssemblyName name)
    {
        foreach (ResolveEventHandler resolver in resolvers)
            if (resolver(AppDomain.CurrentDomain, new(name.FullName)) is { } answer)
                return answer;
        return null;
    }
}

/// <summary>What <see cref="Assembly.LoadFrom(string)"/> has loaded. Each finds its own references beside itself.</summary>
internal static class LoadedFromFiles
{
    private static readonly ConcurrentDictionary<string, Assembly> ByIdentity = [];

    static LoadedFromFiles() => AppDomain.CurrentDomain.AssemblyResolve += FindBeside;

    internal static Assembly Load(string file)
    {
        ArgumentNullException.ThrowIfNull(file);
        string path = Path.GetFullPath(file.StartsWith("file:", StringComparison.OrdinalIgnoreCase) ? new Uri(file).LocalPath : file);
        Assembly assembly;
        try
        {
            assembly = AssemblyLoadContext.Default.LoadFromAssemblyPath(path);
        }
        catch (FileLoadException) // another build has its name, which is the same assembly only if it has the same identity too
        {
            AssemblyName name = AssemblyLoadContext.GetAssemblyName(path);
            Assembly other = AssemblyLoadContext.Default.LoadFromAssemblyName(new(name.Name!));
            assembly = other.FullName == name.FullName ? other : ByIdentity.GetOrAdd(name.FullName, _ => Assembly.LoadFile(path));
        }
        return ByIdentity.GetOrAdd(assembly.FullName!, assembly);
    }

    private static Assembly? FindBeside(object? sender, ResolveEventArgs request)
    {
        string? stem = request.RequestingAssembly is { Location: not "" } requester && ByIdentity.ContainsKey(requester.FullName!)
            ? Path.Join(Path.GetDirectoryName(requester.Location), new AssemblyName(request.Name).Name) : null;
        return stem == null ? null : File.Exists($"{stem}.dll") ? Load($"{stem}.dll") : File.Exists($"{stem}.exe") ? Load($"{stem}.exe") : null;
    }
}

[Extends("System.Reflection.Assembly", Scope.FrameworkPrograms)]
internal static class AssemblyMembers
{
    extension(Assembly assembly)
    {
        public Evidence Evidence => new();

        public static Assembly ReflectionOnlyLoad(string assemblyString) => InspectionContext.Instance.LoadNamed(assemblyString);
        public static Assembly ReflectionOnlyLoad(byte[] rawAssembly) => InspectionContext.Instance.LoadFromStream(new MemoryStream(rawAssembly));
        public static Assembly ReflectionOnlyLoadFrom(string assemblyFile) => InspectionContext.Instance.LoadOnce(Path.GetFullPath(assemblyFile));

        public static Assembly LoadFrom(string assemblyFile) => LoadedFromFiles.Load(assemblyFile);

        public static Assembly Load(string assemblyString, Evidence? assemblySecurity) => Assembly.Load(assemblyString);
        public static Assembly Load(AssemblyName assemblyRef, Evidence? assemblySecurity) => Assembly.Load(assemblyRef);
        public static Assembly Load(byte[] rawAssembly, byte[]? rawSymbolStore, Evidence? securityEvidence) => Assembly.Load(rawAssembly, rawSymbolStore);
        public static Assembly LoadFrom(string assemblyFile, Evidence? securityEvidence) => Assembly.LoadFrom(assemblyFile);
    }
}

[Extends("System.Reflection.RuntimeAssembly", Scope.FrameworkPrograms)]
internal static class LoadedAssemblyMembers
{
    extension(Assembly assembly)
    {
        public bool ReflectionOnly => AssemblyLoadContext.GetLoadContext(assembly) is InspectionContext;
    }
}

[Extends("System.AppDomain", Scope.FrameworkPrograms)]
internal static class InspectedAssemblies
{
    public static Assembly[] ReflectionOnlyGetAssemblies(AppDomain _) => [.. InspectionContext.Instance.Assemblies];
    public static void add_ReflectionOnlyAssemblyResolve(AppDomain _, ResolveEventHandler? handler) => InspectionContext.Resolvers += handler;
    public static void remove_ReflectionOnlyAssemblyResolve(AppDomain _, ResolveEventHandler? handler) => InspectionContext.Resolvers -= handler;
}

[Extends("System.Type", Scope.FrameworkPrograms)]
internal static class InspectedTypes
{
    public static Type? ReflectionOnlyGetType(string typeName, bool throwIfNotFound, bool ignoreCase) =>
        Type.GetType(typeName, name => InspectionContext.Instance.LoadNamed(name.FullName), null, throwIfNotFound, ignoreCase);
}
