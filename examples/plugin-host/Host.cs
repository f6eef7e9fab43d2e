#pragma warning disable SYSLIB0024 // AppDomain.Unload is obsolete only because .NET lacks it
using System;
using System.IO;
using Cloister;

string builds = Path.Combine(AppContext.BaseDirectory, "plugins");
string live = Directory.CreateTempSubdirectory().FullName;
AppDomain.MonitoringIsEnabled = true;

Console.WriteLine("Hot reload:");
foreach (string version in new[] { "1", "2" })
{
    File.Copy(Path.Combine(builds, version, "Plugin.dll"), Path.Combine(live, "Plugin.dll"), overwrite: true);
    var (domain, plugin) = Load($"version {version}");
    Console.WriteLine($"  {plugin.Run("greet")}");
    AppDomain.Unload(domain);
}

Console.WriteLine($"\n{"Domain",-12}{"Allocated KB",14}{"Survived KB",14}{"CPU ms",10}");
var busy = Load("busy");
var idle = Load("idle");
busy.Plugin.Run("work");
foreach (AppDomain domain in new[] { AppDomain.CurrentDomain, busy.Domain, idle.Domain })
    Console.WriteLine($"{domain.FriendlyName,-12}{domain.MonitoringTotalAllocatedMemorySize / 1024,14}"
        + $"{domain.MonitoringSurvivedMemorySize / 1024,14}{domain.MonitoringTotalProcessorTime.TotalMilliseconds,10:F1}");

Console.WriteLine("\nPlugins that misbehave:");
foreach (string task in new[] { "overflow the stack", "hoard memory", "spin", "exit" })
{
    try
    {
        Load(task).Plugin.Run(task);
    }
    catch (DomainTerminatedException e)
    {
        Console.WriteLine($"  '{e.DomainName}' was ended because {e.Reason.Split('\n')[0]}");
    }
}
Console.WriteLine("The host is still running.");
Directory.Delete(live, recursive: true);

(AppDomain Domain, IPlugin Plugin) Load(string name)
{
    AppDomain domain = Domains.Create(name, new DomainOptions { BaseDirectory = live, MemoryLimit = 64 << 20, CpuTimeLimit = TimeSpan.FromMilliseconds(500) });
    return (domain, (IPlugin)domain.CreateInstanceAndUnwrap("Plugin", "Plugin")!);
}
