#pragma warning disable SYSLIB0024 // obsolete only because .NET lacks it
using System;
using System.ComponentModel;
using System.Diagnostics;
using System.IO;
using System.Linq;
using System.Net;
using System.Net.Sockets;
using System.Reflection;
using System.Runtime.InteropServices;
using System.Security;
using System.Text;
using Cloister;

// Where a domain's assemblies come from, and what it may do.
internal static partial class Scenarios
{
    public static void Probing()
    {
        string root = Directory.CreateTempSubdirectory().FullName;
        Deploy(1, Directory.CreateDirectory(root + "/a/b").FullName);
        Equal("version 2, call 1", Load(new() { BaseDirectory = root, ProbingPaths = ["none", "a/b"] }).Plugin.Describe());

        const string Probing = """<configuration><runtime><a:assemblyBinding xmlns:a="x"><a:probing privatePath="none; a\b"/></a:assemblyBinding></runtime></configuration>""";
        foreach (Encoding encoding in new[] { Encoding.UTF8, Encoding.Unicode })
        {
            File.WriteAllText(root + "/plugin.config", "<!-- note -->\r\n" + Probing, encoding);
            var (domain, plugin) = Load(new() { BaseDirectory = root, ConfigurationFile = "plugin.config" });
            Equal((root + "/plugin.config", "version 2, call 1"), (domain.GetData("APP_CONFIG_FILE"), plugin.Describe()));
        }
        File.WriteAllText(root + "/plugin.config", "<configuration>\n</oops>");
        Contains("mismatched tag at line 2", Throws<FileLoadException>(() => Load(new() { BaseDirectory = root, ConfigurationFile = "plugin.config" })).Message);
        Directory.Delete(root, recursive: true);
    }

    // The harness has put the first version there before the start.
    public static void PluginBesideTheHost()
    {
        foreach (int version in new[] { 1, 0 })
        {
            Deploy(version, AppContext.BaseDirectory);
            var (domain, plugin) = Load(new());
            Equal($"version {version + 1}, call 1", plugin.Describe());
            AppDomain.Unload(domain);
        }
    }

    public static void MultiDomain()
    {
        string folder = Directory.CreateTempSubdirectory().FullName;
        Deploy(0, folder);
        string first = Describe();
        Equal(first, Describe());
        Deploy(1, folder);
        Equal(("version 1, call 1", "version 2, call 1"), (first[..17], Describe()[..17]));
        Directory.Delete(folder, recursive: true);

        string Describe()
        {
            var host = new Host();
            var (domain, plugin) = Load(new() { BaseDirectory = folder, LoaderOptimization = LoaderOptimization.MultiDomain });
            plugin.Misbehave("identify", host);
            string description = plugin.Describe() + host.Heard()[0];
            AppDomain.Unload(domain);
            _ = Load(); // takes the memory that a private copy would have had
            return description;
        }
    }

    public static void FileGrants()
    {
        string root = Directory.CreateTempSubdirectory().FullName;
        foreach (string name in new[] { "read", "write", "writer", "other" })
            File.WriteAllText(Directory.CreateDirectory($"{root}/{name}").FullName + "/file", name);
        File.CreateSymbolicLink(root + "/write/link", root + "/other/file");
        File.CreateSymbolicLink(root + "/write/dangling", root + "/other/new");
        Deploy(0, root + "/other");
        AppDomain domain = Domains.Create("restricted", new() { Grants = new() { ReadPaths = [root + "/read"], WritePaths = [root + "/write/"] } });
        domain.SetData("root", root);
        domain.DoCallBack(static () =>
        {
            string root = (string)AppContext.GetData("root")!;
            Equal(("read", 1), (File.ReadAllText(root + "/read/file"), Directory.GetFiles(root + "/read").Length));
            Directory.CreateDirectory(root + "/write/a/b");
            File.Copy(root + "/read/file", root + "/write/a/b/copy");
            File.Move(root + "/write/a/b/copy", root + "/write/a/moved");
            Directory.Delete(root + "/write/a", recursive: true);
            Action[] refused = [() => File.AppendAllText(root + "/read/file", "x"), () => File.Delete(root + "/read/file"), () => File.ReadAllText(root + "/writer/file"),
                () => File.ReadAllText(root + "/write/../other/file"), () => File.ReadAllText(root + "/write/link"), () => File.WriteAllText(root + "/write/dangling", ""),
                () => Directory.GetFiles(root), () => Directory.CreateDirectory(root + "/new/deep"), () => File.Move(root + "/write/file", root + "/read/moved"),
                () => File.SetUnixFileMode(root + "/read/file", 0), () => File.SetUnixFileMode(File.OpenHandle(root + "/read/file"), 0), () => Directory.SetCurrentDirectory(root + "/write"),
                () => File.CreateHardLink(root + "/write/hard", root + "/read/file"), () => File.CreateHardLink(root + "/read/hard", root + "/write/file")];
            Array.ForEach(refused, action => Throws<UnauthorizedAccessException>(action));
            Equal((false, false), (File.Exists(root + "/other/file"), AppDomain.CurrentDomain.IsFullyTrusted));
            Throws<SecurityException>(() => System.Runtime.Loader.AssemblyLoadContext.Default.LoadFromAssemblyPath(root + "/other/Plugin.dll"));
            File.Delete(root + "/write/link");

            // A domain that it makes can do no more.
            foreach (Grants? grants in new Grants?[] { null, new() { ReadPaths = ["/"] } })
            {
                AppDomain inner = Domains.Create("inner", new() { Grants = grants });
                inner.SetData("root", root);
                Equal((true, false), Make(inner).Run(static () => (File.Exists(AppContext.GetData("root") + "/read/file"), File.Exists(AppContext.GetData("root") + "/other/file"))));
            }
            Throws<ArgumentException>(() => Domains.Create("inner", new() { BaseDirectory = root + "/other" }));
        });
        Equal(("other", false), (File.ReadAllText(root + "/other/file"), File.Exists(root + "/other/new")));
        Directory.Delete(root, recursive: true);
    }

    public static void OtherGrants()
    {
        Equal("True True True True", TryRights()); // binds each function first, without restrictions
        (Grants, string)[] cases = [(new(), "False False False False"), (new() { Network = true }, "True False False False"),
            (new() { ChildProcesses = true, ReadPaths = ["/bin/true"] }, "False True False False"), (new() { NativeCode = true }, "False False True True")];
        foreach (var (grants, expected) in cases)
        {
            Remote remote = Make(Domains.Create("restricted", new() { Grants = grants }));
            Equal(expected, remote.Run(TryRights));
            Equal(Ordinary(), remote.Run(Ordinary));
        }

        static string Ordinary() => $"{TimeZoneInfo.Local.Id} {1.5.ToString(new System.Globalization.CultureInfo("de"))} {System.Security.Cryptography.SHA256.HashData([1])[0]} {Console.IsOutputRedirected} {Assembly.Load("System.Xml").IsDynamic}";
    }

    private static string TryRights() => string.Join(' ',
        Works<SocketException>(() => { using var listener = new TcpListener(IPAddress.Loopback, 0); listener.Start(); }),
        Works<Win32Exception>(() => Process.Start("/bin/true").WaitForExit()),
        Works<SecurityException>(() => _ = getpid()),
        Works<SecurityException>(() => NativeLibrary.Load("libm.so.6")));

    private static bool Works<TRefusal>(Action action) where TRefusal : Exception
    {
        try { action(); }
        catch (TRefusal) { return false; }
        return true;
    }

    private static void Deploy(int version, string folder)
    {
        foreach (string file in Directory.GetFiles(folders[version], "P*.dll"))
            File.Copy(file, Path.Combine(folder, Path.GetFileName(file)), overwrite: true);
    }

    [DllImport("libc")] private static extern int getpid();
}
