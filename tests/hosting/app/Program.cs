using System;
using System.Linq;
using System.Runtime.InteropServices;
using System.Runtime.Loader;

// Prints what the host has decided, for comparison with dotnet.
internal static class Program
{
    private static int Main(string[] args)
    {
        if (args is ["resolve", string component])
        {
            var resolver = new AssemblyDependencyResolver(component);
            Console.WriteLine($"{resolver.ResolveAssemblyToPath(new("library"))}|{resolver.ResolveAssemblyToPath(new("library.resources, Culture=de"))}|{resolver.ResolveUnmanagedDllToPath("native")}");
            return 0;
        }
        if (args is ["load", string assembly])
        {
            Console.WriteLine($"{System.Reflection.Assembly.Load(assembly).Location}|{AppContext.GetData("APP_PATHS")}");
            return 0;
        }
        if (args is ["limits"])
        {
            Console.WriteLine($"{GC.GetGCMemoryInfo().TotalAvailableMemoryBytes >> 24} {System.IO.File.ReadLines("/proc/self/limits").Single(line => line.Contains("open files", StringComparison.Ordinal))}");
            return 0;
        }
        Console.WriteLine($"{string.Join('|', args)} {Library.Greeting("en")} {Library.Greeting("de-AT")} {answer()} {AppContext.GetData("Test.Setting")}");
        if (args is not ["properties"])
            return 3;
        Console.WriteLine($"{typeof(Library).Assembly.Location}|{Environment.GetCommandLineArgs()[0]}");
        foreach (string name in new[] { "APP_CONTEXT_BASE_DIRECTORY", "APP_CONTEXT_DEPS_FILES", "FX_DEPS_FILE", "NATIVE_DLL_SEARCH_DIRECTORIES", "PLATFORM_RESOURCE_ROOTS", "PROBING_DIRECTORIES", "RUNTIME_IDENTIFIER" })
            Console.WriteLine($"{name}={AppContext.GetData(name)}");
        Console.WriteLine(string.Join('\n', $"{AppContext.GetData("TRUSTED_PLATFORM_ASSEMBLIES")}".Split(':', StringSplitOptions.RemoveEmptyEntries).Distinct().Order(StringComparer.Ordinal)));
        return 3;
    }

    [DllImport("native")] private static extern int answer();
}
