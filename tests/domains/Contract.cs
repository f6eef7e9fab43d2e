using System;
using System.Collections.Generic;
using System.Runtime.Serialization;

// What the host and its plugins share.
public interface IPlugin
{
    string Describe();
    void Misbehave(string how, Host host);
}

public sealed class Host : MarshalByRefObject
{
    private readonly List<string> heard = [];

    public event Action<string>? Announced;

    public void Announce(string message) => Announced?.Invoke(message);

    public Action<string>? Listeners() => Announced;

    public void Spin()
    {
        for (long end = Environment.TickCount64 + 500; Environment.TickCount64 < end;) { }
        Tell("spun");
    }

    public void Tell(string message)
    {
        lock (heard) heard.Add(message);
    }

    public string[] Heard()
    {
        lock (heard) return [.. heard];
    }
}

[Serializable]
public sealed class Link(string label) : IDeserializationCallback
{
    [NonSerialized] private string note = "original";

    public string Label { get; set; } = label;
    public Link? Next { get; set; }
    public string Note => note;

    [OnDeserialized] private void Arrived(StreamingContext context) => note += "deserialized";
    void IDeserializationCallback.OnDeserialization(object? sender) => note += ", finished";
}

#pragma warning disable SYSLIB0050 // obsolete only because .NET has no domains to serialize for
[Serializable]
public sealed class Singleton : ISerializable
{
    public static readonly Singleton Instance = new();

    void ISerializable.GetObjectData(SerializationInfo info, StreamingContext context) => info.SetType(typeof(StandIn));

    [Serializable]
    private sealed class StandIn : IObjectReference
    {
        public object GetRealObject(StreamingContext context) => Instance;
    }
}

[Serializable]
public sealed class Impostor : ISerializable
{
    void ISerializable.GetObjectData(SerializationInfo info, StreamingContext context) => info.SetType(typeof(Version));
}

public sealed class Unmarked;

public sealed class PluginException(string message, int code) : Exception(message)
{
    public int Code => code;
}
