using System.Collections.Generic;
using System.Linq;
using System.Threading;

namespace Cloister;

/// <summary>The values that follow a flow of control into tasks, threads and other domains. An array of them is never changed.</summary>
internal static class LogicalContext
{
    private static readonly AsyncLocal<KeyValuePair<string, object>[]?> Current = new();

    internal static object? Get(string name) => Current.Value?.FirstOrDefault(entry => entry.Key == name).Value;

    internal static void Set(string name, object? value)
    {
        if (value != null)
            Runtime.CarryCallContext();
        var others = (Current.Value ?? []).Where(entry => entry.Key != name);
        KeyValuePair<string, object>[] entries = value == null ? [.. others] : [.. others, new(name, value)];
        Current.Value = entries.Length > 0 ? entries : null;
    }

    // The runtime calls these two around a call through a proxy.
    private static KeyValuePair<string, object>[]? Capture() => Current.Value;

    private static KeyValuePair<string, object>[]? Swap(KeyValuePair<string, object>[]? entries)
    {
        (Current.Value, entries) = (entries, Current.Value);
        return entries;
    }
}
