using System.Collections.Generic;
using Cloister;

namespace System.Runtime.Remoting.Messaging;

public interface ILogicalThreadAffinative;

public static class CallContext
{
    [ThreadStatic]
    private static Dictionary<string, object?>? local;

    public static object? HostContext
    {
        get => GetData(nameof(HostContext));
        set => SetData(nameof(HostContext), value);
    }

    public static object? LogicalGetData(string name) => LogicalContext.Get(name);

    public static object? GetData(string name) => LogicalContext.Get(name) ?? local?.GetValueOrDefault(name);

    public static void LogicalSetData(string name, object? data)
    {
        local?.Remove(name);
        LogicalContext.Set(name, data);
    }

    public static void SetData(string name, object? data)
    {
        LogicalSetData(name, data as ILogicalThreadAffinative);
        if (data is not ILogicalThreadAffinative)
            (local ??= [])[name] = data;
    }

    public static void FreeNamedDataSlot(string name) => LogicalSetData(name, null);
}
