#pragma warning disable SYSLIB0024 // obsolete only because .NET lacks it
using System;
using System.Collections.Generic;
using System.ComponentModel;
using System.Diagnostics;
using System.IO;
using System.Linq;
using System.Reflection;
using System.Security.Cryptography;
using System.Text.Json;
using System.Text.Json.Nodes;
using System.Text.RegularExpressions;
using System.Threading;
using System.Threading.Tasks;

internal static partial class Training
{
    private static readonly JsonSerializerOptions Indented = new() { WriteIndented = true, PropertyNamingPolicy = JsonNamingPolicy.CamelCase, PropertyNameCaseInsensitive = true };

    private static void UseDomains()
    {
        AppDomain domain = Cloister.Domains.Create("training", new() { BaseDirectory = AppContext.BaseDirectory });
        Use(((Remote)domain.CreateInstanceAndUnwrap(typeof(Remote).Assembly.FullName!, typeof(Remote).FullName!)!).Echo(Words).Length);
        Use(domain.CreateInstanceFrom(typeof(Remote).Assembly.Location, typeof(Remote).FullName!)!.Unwrap());
        AppDomain.Unload(domain);
    }

    private static void UseFiles()
    {
        string folder = Directory.CreateTempSubdirectory().FullName, path = Path.Combine(Directory.CreateDirectory(Path.Join(folder, "a", "b")).FullName, "words.txt");
        File.WriteAllLines(path, Words);
        File.AppendAllText(path, File.ReadAllText(path));
        File.WriteAllBytes(path + ".bin", File.ReadAllBytes(path));
        File.WriteAllText(Path.ChangeExtension(path, ".md"), Path.GetFileNameWithoutExtension(path));
        using (var reader = new StreamReader(File.OpenRead(path)))
        using (var writer = new StreamWriter(new MemoryStream()))
            writer.WriteLine(reader.ReadLine() + reader.ReadToEnd());
        Use(File.ReadLines(path).Count(), File.ReadAllLines(path).Length, File.Exists(path), Directory.Exists(folder), new FileInfo(path).Length, Path.GetRelativePath(folder, Path.GetFullPath(path)), Environment.CurrentDirectory);
        Use(Directory.EnumerateFiles(folder, "*.txt", SearchOption.AllDirectories).ToList().Count, Directory.GetFiles(folder).Length, Directory.GetDirectories(folder).Length, File.ReadAllTextAsync(path).Result);
        Directory.Delete(folder, recursive: true);
    }

    private static void UseExceptions()
    {
        foreach (Action action in new Action[] { () => File.ReadAllText("/none/at/all"), () => Use(int.Parse("x", null)), () => ArgumentNullException.ThrowIfNull((object?)Environment.GetEnvironmentVariable("none")), () => Use(Words[99]) })
        {
            try { action(); }
            catch (Exception e) when (e is not OutOfMemoryException) { Use(e.Message, e); }
        }
    }

    private static async Task UseTasks()
    {
        using var source = new CancellationTokenSource(60_000);
        using var gate = new SemaphoreSlim(0);
        var thread = new Thread(() => { lock (Words) gate.Release(); });
        thread.Start();
        await gate.WaitAsync(source.Token);
        thread.Join();
        await Task.Delay(1, source.Token);
        await Task.Yield();
        await Task.WhenAll(Task.Run(() => Thread.Sleep(1)), Task.Run(() => Task.Delay(1)));
        Use(await Task.Run(() => 1), await Task.Run(() => "a"), Parallel.For(0, 4, _ => Thread.Sleep(1)).IsCompleted, Parallel.ForEach(Words, word => Use(word)).IsCompleted);
        await source.CancelAsync();
    }

    private static void UseReflection()
    {
        Type type = Type.GetType(typeof(Order).FullName!)!;
        object order = Activator.CreateInstance(type)!;
        foreach (PropertyInfo property in type.GetProperties())
            for (int i = 0; i < 3; i++)
                property.SetValue(order, property.GetValue(order));
        Assembly assembly = Assembly.GetExecutingAssembly();
        Use(type.GetMethods().Length, type.GetFields(BindingFlags.NonPublic | BindingFlags.Instance)[0].GetValue(order), type.GetCustomAttribute<DescriptionAttribute>()?.Description, typeof(List<>).MakeGenericType(type).Name);
        Use(assembly.GetName().Version, assembly.GetTypes().Length, assembly.GetCustomAttributes().Count(), new Line("a", 1, 2.5) with { Count = 2 }, new System.Runtime.Loader.AssemblyDependencyResolver(assembly.Location).ResolveAssemblyToPath(assembly.GetName()));
    }

    private static void UsePatterns()
    {
        string text = string.Join(' ', Words) + "\nuser@example.org 10.0.0.1 [warn] key=value";
        foreach (string pattern in new[] { @"\w+", @"\b(?<word>[a-z]{3,})\b", @"^(\d+):(\d+)$", @"(fox|dog|cat)s?", @"[\w.]+@[\w.]+\.\w{2,}", @"\[(.*?)\]\s+(\S+)=(.*)", @"(?:\d{1,3}\.){3}\d+", @"[^\s,]+(?=,)", "lazy" })
            foreach (RegexOptions options in new[] { RegexOptions.None, RegexOptions.IgnoreCase | RegexOptions.Multiline | RegexOptions.CultureInvariant, RegexOptions.Compiled })
            {
                var regex = new Regex(pattern, options);
                Use(regex.IsMatch(text), regex.Match(text).Groups[1].Value, regex.Match(text).Groups["word"].Success, regex.Replace(text, "<$0>"), regex.Replace(text, match => match.Value), regex.Split(text).Length);
                Use(regex.Matches(text).Select(match => match.Value).ToList().Count, Regex.IsMatch(text, pattern), Regex.Escape(pattern));
            }
    }

    private static void UseJson()
    {
        var order = new Order { Name = "é<\"", Lines = [new("a", 1, 2.5)], Tags = [.. Words], Counts = new() { ["a"] = 1 }, Extra = new() { ["a"] = "b" } };
        foreach (JsonSerializerOptions options in new[] { JsonSerializerOptions.Default, Indented })
        {
            string json = JsonSerializer.Serialize(order, options);
            using var document = JsonDocument.Parse(json);
            Use(JsonSerializer.Deserialize<Order>(json, options), JsonSerializer.Deserialize<Dictionary<string, object>>(json, options), JsonNode.Parse(json)!.ToJsonString(), JsonSerializer.Serialize(new { Words, order.Id }, options));
            Use(JsonSerializer.Serialize(order.Counts, options), JsonSerializer.Serialize(Words, options), document.RootElement.EnumerateObject().Select(member => member.Name + member.Value).ToList()[0]);
        }
    }

    private static void UseSystem()
    {
        var watch = Stopwatch.StartNew();
        using (Process child = Process.Start(new ProcessStartInfo("/bin/sh", ["-c", "echo a"]) { RedirectStandardOutput = true })!)
        {
            Use(child.StandardOutput.ReadToEnd());
            child.WaitForExit();
        }
        GC.Collect();
        GC.WaitForPendingFinalizers();
        Use(watch.Elapsed, Environment.ProcessorCount, Environment.ProcessId, Environment.GetFolderPath(Environment.SpecialFolder.UserProfile), SHA256.HashData([1]).Length);
    }

    public sealed class Remote : MarshalByRefObject
    {
        private int calls;

        public string[] Echo(string[] words) => words[calls++..];
    }

    private sealed record Line(string Product, int Count, double Price);

    [Description("order")]
    private sealed class Order
    {
        public int Id { get; set; }
        public long Size { get; set; }
        public string? Name { get; set; }
        public bool IsPaid { get; set; }
        public decimal Total { get; set; }
        public DateTime Date { get; set; }
        public Guid Key { get; set; }
        public DayOfWeek Day { get; set; }
        public int? Priority { get; set; }
        public List<string> Tags { get; set; } = [];
        public List<Line> Lines { get; set; } = [];
        public Dictionary<string, int> Counts { get; set; } = [];
        public Dictionary<string, string> Extra { get; set; } = [];
    }
}
