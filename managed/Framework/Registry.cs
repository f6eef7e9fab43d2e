// In place of the class library's, which only throw on Linux.
using System;
using System.IO;
using System.Linq;
using System.Text.Json.Nodes;
using Cloister;

namespace Microsoft.Win32;

public static class Registry
{
    public static readonly RegistryKey ClassesRoot = new("HKEY_CLASSES_ROOT"), CurrentUser = new("HKEY_CURRENT_USER"), LocalMachine = new("HKEY_LOCAL_MACHINE"),
        Users = new("HKEY_USERS"), PerformanceData = new("HKEY_PERFORMANCE_DATA"), CurrentConfig = new("HKEY_CURRENT_CONFIG");

    internal static RegistryKey[] Roots => [ClassesRoot, CurrentUser, LocalMachine, Users, PerformanceData, CurrentConfig];

    public static object? GetValue(string keyName, string? valueName, object? defaultValue) => RootOf(keyName, out string rest).OpenSubKey(rest)?.GetValue(valueName, defaultValue);
    public static void SetValue(string keyName, string? valueName, object value) => SetValue(keyName, valueName, value, RegistryValueKind.Unknown);
    public static void SetValue(string keyName, string? valueName, object value, RegistryValueKind valueKind) => RootOf(keyName, out string rest).CreateSubKey(rest).SetValue(valueName, value, valueKind);

    private static RegistryKey RootOf(string keyName, out string rest)
    {
        string name = keyName.Split('\\')[0];
        rest = keyName[name.Length..];
        return Array.Find(Roots, root => root.Name.Equals(name, StringComparison.OrdinalIgnoreCase)) ?? throw new ArgumentException("Registry key name must start with a valid base key name.", nameof(keyName));
    }
}

public sealed class RegistryKey : MarshalByRefObject, IDisposable
{
    private readonly bool isWritable;

    internal RegistryKey(string name, bool isWritable = true) => (Name, this.isWritable) = (name, isWritable);

    public string Name { get; }
    public RegistryView View => RegistryView.Default;
    public int SubKeyCount => GetSubKeyNames().Length;
    public int ValueCount => GetValueNames().Length;

    public static RegistryKey OpenBaseKey(RegistryHive hKey, RegistryView view) => Registry.Roots[hKey - RegistryHive.ClassesRoot];

    public RegistryKey? OpenSubKey(string name) => OpenSubKey(name, false);
    public RegistryKey? OpenSubKey(string name, RegistryKeyPermissionCheck permissionCheck) => OpenSubKey(name, permissionCheck == RegistryKeyPermissionCheck.ReadWriteSubTree);
    public RegistryKey? OpenSubKey(string name, bool writable) => Join(name) == Name || RegistryFile.Read().ContainsKey(Join(name)) ? new(Join(name), writable) : null;

    public RegistryKey CreateSubKey(string subkey) => CreateSubKey(subkey, true);
    public RegistryKey CreateSubKey(string subkey, RegistryKeyPermissionCheck permissionCheck) => CreateSubKey(subkey, permissionCheck != RegistryKeyPermissionCheck.ReadSubTree);

    public RegistryKey CreateSubKey(string subkey, bool writable)
    {
        string[] parts = Join(subkey).Split('\\');
        if (OpenSubKey(subkey) == null)
            Change(keys =>
            {
                for (int count = 2; count <= parts.Length; count++)
                    keys.TryAdd(string.Join('\\', parts[..count]), RegistryFile.NewKey());
            });
        return new(Join(subkey), writable);
    }

    public void DeleteSubKey(string subkey) => DeleteSubKey(subkey, true);
    public void DeleteSubKeyTree(string subkey) => DeleteSubKeyTree(subkey, true);

    public void DeleteSubKey(string subkey, bool throwOnMissingSubKey)
    {
        if (OpenSubKey(subkey)?.SubKeyCount > 0)
            throw new InvalidOperationException("Registry key has subkeys and recursive removes are not supported by this method.");
        DeleteSubKeyTree(subkey, throwOnMissingSubKey);
    }

    public void DeleteSubKeyTree(string subkey, bool throwOnMissingSubKey) => Change(keys =>
    {
        if (!Join(subkey).Contains('\\') || (!keys.Remove(Join(subkey)) && throwOnMissingSubKey))
            throw new ArgumentException("Cannot delete a subkey tree because the subkey does not exist.");
        foreach (string name in RegistryFile.Below(keys, Join(subkey)).ToList())
            keys.Remove(name);
    });

    public string[] GetSubKeyNames() => [.. RegistryFile.Below(RegistryFile.Read(), Name).Select(name => name[(Name.Length + 1)..]).Where(name => !name.Contains('\\')).Order(StringComparer.OrdinalIgnoreCase)];
    public string[] GetValueNames() => [.. Values(RegistryFile.Read()).Select(value => value.Key)];

    public object? GetValue(string? name) => GetValue(name, null);
    public object? GetValue(string? name, object? defaultValue) => GetValue(name, defaultValue, RegistryValueOptions.None);

    public object? GetValue(string? name, object? defaultValue, RegistryValueOptions options) =>
        Values(RegistryFile.Read())[name ?? ""] is not { } value ? defaultValue
        : RegistryFile.KindOf(value) == RegistryValueKind.ExpandString && options == RegistryValueOptions.None ? Environment.ExpandEnvironmentVariables((string)RegistryFile.Decode(value))
        : RegistryFile.Decode(value);

    public RegistryValueKind GetValueKind(string? name) => RegistryFile.KindOf(Values(RegistryFile.Read())[name ?? ""] ?? throw new IOException("The specified registry key does not exist."));

    public void SetValue(string? name, object value) => SetValue(name, value, RegistryValueKind.Unknown);

    public void SetValue(string? name, object value, RegistryValueKind valueKind)
    {
        ArgumentNullException.ThrowIfNull(value);
        RegistryValueKind natural = value switch { int => RegistryValueKind.DWord, byte[] => RegistryValueKind.Binary, string[] => RegistryValueKind.MultiString, _ => RegistryValueKind.String };
        Change(keys => Values(keys)[name ?? ""] = RegistryFile.Encode(value, valueKind == RegistryValueKind.Unknown ? natural : valueKind));
    }

    public void DeleteValue(string name) => DeleteValue(name, true);

    public void DeleteValue(string name, bool throwOnMissingValue) => Change(keys =>
    {
        if (!Values(keys).Remove(name) && throwOnMissingValue)
            throw new ArgumentException("No value exists with that name.");
    });

    // Each change is written as it is made, and a key holds nothing open.
    public void Flush() { }
    public void Close() { }
    public void Dispose() { }

    public override string ToString() => Name;

    private string Join(string name) => string.Join('\\', [Name, .. name.Split('\\', StringSplitOptions.RemoveEmptyEntries)]);

    private JsonObject Values(JsonObject keys) =>
        (keys[Name] ??= Name.Contains('\\') ? throw new IOException("Illegal operation attempted on a registry key that has been marked for deletion.") : RegistryFile.NewKey()).AsObject();

    private void Change(Action<JsonObject> change) => RegistryFile.Change(isWritable ? change : throw new UnauthorizedAccessException("Cannot write to the registry key."));
}
