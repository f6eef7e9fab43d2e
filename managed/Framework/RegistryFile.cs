using System;
using System.Collections.Generic;
using System.IO;
using System.Linq;
using System.Text.Json;
using System.Text.Json.Nodes;
using System.Threading;
using Microsoft.Win32;

namespace Cloister;

/// <summary>The registry, as one JSON file. Each change reads it, and replaces it whole, under a lock.</summary>
internal static class RegistryFile
{
    private const int Version = 1;
    private static readonly JsonNodeOptions AnyCase = new() { PropertyNameCaseInsensitive = true };

    private static string Location => Environment.GetEnvironmentVariable("CLOISTER_REGISTRY")
        ?? Path.Combine(Environment.GetFolderPath(Environment.SpecialFolder.LocalApplicationData, Environment.SpecialFolderOption.DoNotVerify), "cloister", "registry.json");

    /// <summary>Each key's values, by the key's full name.</summary>
    internal static JsonObject Read()
    {
        try
        {
            JsonNode? root = File.Exists(Location) ? JsonNode.Parse(File.ReadAllText(Location), AnyCase, new() { CommentHandling = JsonCommentHandling.Skip, AllowTrailingCommas = true }) : null;
            return root == null ? new(AnyCase) : (int?)root["version"] == Version && root["keys"] is JsonObject keys && root.AsObject().Remove("keys") ? keys
                : throw new IOException($"'{Location}' is not a registry of version {Version}.");
        }
        catch (Exception e) when (e is JsonException or InvalidOperationException)
        {
            throw new IOException($"'{Location}' is damaged: {e.Message}", e);
        }
    }

    internal static void Change(Action<JsonObject> change)
    {
        Directory.CreateDirectory(Path.GetDirectoryName(Path.GetFullPath(Location))!);
        using FileStream held = Lock();
        JsonObject keys = Read();
        change(keys);
        string draft = Location + ".new";
        using (FileStream stream = Open(draft))
        {
            stream.Write(System.Text.Encoding.UTF8.GetBytes(new JsonObject { ["version"] = Version, ["keys"] = keys }.ToJsonString(new() { WriteIndented = true })));
            stream.Flush(flushToDisk: true);
        }
        File.Move(draft, Location, overwrite: true);
    }

    internal static JsonObject NewKey() => new(AnyCase);

    internal static IEnumerable<string> Below(JsonObject keys, string name) => keys.Select(key => key.Key).Where(key => key.StartsWith(name + '\\', StringComparison.OrdinalIgnoreCase));

    internal static JsonObject Encode(object value, RegistryValueKind kind) => new()
    {
        ["kind"] = kind.ToString(),
        ["data"] = kind switch
        {
            RegistryValueKind.DWord => Convert.ToInt32(value, null),
            RegistryValueKind.QWord => Convert.ToInt64(value, null),
            RegistryValueKind.Binary or RegistryValueKind.None => Convert.ToBase64String((byte[])value),
            RegistryValueKind.MultiString => new JsonArray([.. ((string[])value).Select(text => (JsonNode)text)]),
            _ => value.ToString(),
        },
    };

    internal static RegistryValueKind KindOf(JsonNode value) => Enum.Parse<RegistryValueKind>((string)value["kind"]!, ignoreCase: true);

    internal static object Decode(JsonNode value) => (KindOf(value), value["data"]!) switch
    {
        (RegistryValueKind.DWord, var data) => (int)data,
        (RegistryValueKind.QWord, var data) => (long)data,
        (RegistryValueKind.Binary or RegistryValueKind.None, var data) => Convert.FromBase64String((string)data!),
        (RegistryValueKind.MultiString, var data) => data.AsArray().Select(text => (string)text!).ToArray(),
        (_, var data) => (object)(string)data!,
    };

    private static FileStream Open(string path) =>
        new(path, new FileStreamOptions { Mode = FileMode.Create, Access = FileAccess.Write, Share = FileShare.None, UnixCreateMode = UnixFileMode.UserRead | UnixFileMode.UserWrite });

    private static FileStream Lock()
    {
        const int wouldBlock = 11;
        while (true)
        {
            try
            {
                return Open(Location + ".lock");
            }
            catch (IOException e) when (e.HResult == wouldBlock)
            {
                Thread.Sleep(1);
            }
        }
    }
}
