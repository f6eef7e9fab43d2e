// Channels can be made and registered, as programs do even when all their work is in one process. None opens a socket,
// and RemotingServices.Connect says so for any object that is elsewhere.
using System.Collections;
using System.Collections.Concurrent;
using System.IO;
using System.Linq;
using System.Runtime.Remoting.Messaging;
using System.Runtime.Serialization.Formatters;

namespace System.Runtime.Remoting.Channels
{
    public enum ServerProcessing { Complete, OneWay, Async }

    public interface IChannel
    {
        string ChannelName { get; }
        int ChannelPriority { get; }

        string? Parse(string url, out string? objectURI);
    }

    public interface IChannelReceiver : IChannel
    {
        object ChannelData { get; }

        string[] GetUrlsForUri(string objectURI);
        void StartListening(object? data);
        void StopListening(object? data);
    }

    public interface IChannelDataStore
    {
        string[] ChannelUris { get; }
    }

    public interface IChannelSinkBase
    {
        IDictionary Properties { get; }
    }

    public interface ITransportHeaders;

    public interface IServerResponseChannelSinkStack;

    public interface IServerChannelSinkStack : IServerResponseChannelSinkStack;

    public interface IServerChannelSink : IChannelSinkBase
    {
        IServerChannelSink NextChannelSink { get; }

        void AsyncProcessResponse(IServerResponseChannelSinkStack sinkStack, object state, IMessage msg, ITransportHeaders headers, Stream stream);
        Stream GetResponseStream(IServerResponseChannelSinkStack sinkStack, object state, IMessage msg, ITransportHeaders headers);

        ServerProcessing ProcessMessage(IServerChannelSinkStack sinkStack, IMessage requestMsg, ITransportHeaders requestHeaders, Stream requestStream,
            out IMessage responseMsg, out ITransportHeaders responseHeaders, out Stream responseStream);
    }

    public interface IServerChannelSinkProvider
    {
        IServerChannelSinkProvider? Next { get; set; }

        IServerChannelSink CreateSink(IChannelReceiver channel);
        void GetChannelData(IChannelDataStore channelData);
    }

    public interface IClientChannelSinkProvider
    {
        IClientChannelSinkProvider? Next { get; set; }
    }

    [Serializable]
    public class ChannelDataStore(string[] channelURIs) : IChannelDataStore
    {
        public string[] ChannelUris { get; set; } = channelURIs;
    }

    public class BinaryServerFormatterSinkProvider : IServerChannelSinkProvider
    {
        public IServerChannelSinkProvider? Next { get; set; }
        public TypeFilterLevel TypeFilterLevel { get; set; }

        public IServerChannelSink CreateSink(IChannelReceiver channel) => throw new NotSupportedException("Cloister has no remoting between processes.");
        public void GetChannelData(IChannelDataStore channelData) { }
    }

    public class BinaryClientFormatterSinkProvider : IClientChannelSinkProvider
    {
        public IClientChannelSinkProvider? Next { get; set; }
    }

    public sealed class ChannelServices
    {
        private static readonly ConcurrentDictionary<IChannel, bool> Channels = [];

        private ChannelServices() { }

        public static IChannel[] RegisteredChannels => [.. Channels.Keys.OrderByDescending(channel => channel.ChannelPriority)];

        public static IChannel? GetChannel(string name) => Channels.Keys.FirstOrDefault(channel => channel.ChannelName == name);
        public static void RegisterChannel(IChannel chnl) => RegisterChannel(chnl, false);
        public static void UnregisterChannel(IChannel? chnl) => _ = chnl != null && Channels.TryRemove(chnl, out _);

        public static void RegisterChannel(IChannel chnl, bool ensureSecurity)
        {
            if ((chnl.ChannelName is not (null or "") && GetChannel(chnl.ChannelName) != null) || !Channels.TryAdd(chnl, ensureSecurity))
                throw new RemotingException($"The channel '{chnl.ChannelName}' is already registered.");
        }
    }
}

namespace System.Runtime.Remoting.Channels.Tcp
{
    public class TcpChannel : IChannelReceiver
    {
        private readonly string address;

        public TcpChannel() : this(0) { }
        public TcpChannel(int port) : this(new Hashtable { ["port"] = port }, null, null) { }

        public TcpChannel(IDictionary properties, IClientChannelSinkProvider? clientSinkProvider, IServerChannelSinkProvider? serverSinkProvider) =>
            (ChannelName, address) = (properties["name"] as string ?? "tcp", $"tcp://127.0.0.1:{properties["port"] ?? 0}");

        public string ChannelName { get; }
        public int ChannelPriority => 1;
        public object ChannelData => new ChannelDataStore([address]);

        public string[] GetUrlsForUri(string objectURI) => [$"{address}/{objectURI.TrimStart('/')}"];
        public void StartListening(object? data) { }
        public void StopListening(object? data) { }

        public string? Parse(string url, out string? objectURI)
        {
            bool isTcp = Uri.TryCreate(url, UriKind.Absolute, out Uri? parsed) && parsed.Scheme == "tcp";
            objectURI = isTcp ? parsed!.AbsolutePath : null;
            return isTcp ? parsed!.GetLeftPart(UriPartial.Authority) : null;
        }
    }
}
