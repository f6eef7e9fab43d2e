// Remoting within the process. An object is published under a name in its domain.
using System.Collections.Concurrent;
using System.Collections.Generic;
using System.Linq;
using System.Runtime.Remoting.Messaging;
using System.Runtime.Remoting.Proxies;
using System.Runtime.Serialization;
using Cloister;

namespace System.Runtime.Remoting
{
    [Serializable]
    public class RemotingException : SystemException
    {
        public RemotingException() { }
        public RemotingException(string? message) : base(message) { }
        public RemotingException(string? message, Exception? InnerException) : base(message, InnerException) { }
        protected RemotingException(SerializationInfo info, StreamingContext context) : base(info, context) { }
    }

    [Serializable]
    public class ObjRef(MarshalByRefObject? o, Type? requestedType)
    {
        public ObjRef() : this(null, null) { }

        public virtual string? URI { get; set; }
        internal MarshalByRefObject? Target { get; } = o;
        internal Type? RequestedType { get; } = requestedType;
    }

    public static class RemotingServices
    {
        private static readonly ConcurrentDictionary<string, MarshalByRefObject> Published = new(StringComparer.OrdinalIgnoreCase);

        public static bool IsTransparentProxy(object? proxy) => Cloister.Runtime.IsProxy(proxy);
        public static bool IsObjectOutOfAppDomain(object? tp) => IsTransparentProxy(tp) && GetRealProxy(tp) == null;
        public static bool IsObjectOutOfContext(object? tp) => IsTransparentProxy(tp);
        public static bool IsOneWay(Reflection.MethodBase method) => method.IsDefined(typeof(OneWayAttribute), false);
        public static RealProxy? GetRealProxy(object? proxy) => LocalProxies.Behind(proxy);
        public static object? GetLifetimeService(MarshalByRefObject? obj) => obj?.GetLifetimeService();
        public static string? GetObjectUri(MarshalByRefObject obj) => Published.FirstOrDefault(entry => entry.Value == obj).Key;
        public static ObjRef Marshal(MarshalByRefObject Obj) => Marshal(Obj, null, null);
        public static ObjRef Marshal(MarshalByRefObject Obj, string? URI) => Marshal(Obj, URI, null);
        public static object? Unmarshal(ObjRef? objectRef) => objectRef?.Target;
        public static bool Disconnect(MarshalByRefObject obj) => GetObjectUri(obj) is { } uri && Published.TryRemove(uri, out _);

        public static ObjRef Marshal(MarshalByRefObject Obj, string? ObjURI, Type? RequestedType)
        {
            string uri = ObjURI?.TrimStart('/') ?? GetObjectUri(Obj) ?? $"{Guid.NewGuid():N}.rem";
            return Published.GetOrAdd(uri, Obj) == Obj ? new(Obj, RequestedType) { URI = uri } : throw new RemotingException($"Found two different objects associated with the same URI, '/{uri}'.");
        }

        public static object Connect(Type classToProxy, string url) =>
            Published.GetValueOrDefault(Uri.TryCreate(url, UriKind.Absolute, out Uri? parsed) && (parsed.IsLoopback || parsed.Scheme == "ipc") ? parsed.AbsolutePath.TrimStart('/') : url)
            ?? throw new RemotingException($"'{url}' is not published in this domain, and Cloister has no remoting between processes.");

        public static IMethodReturnMessage ExecuteMessage(MarshalByRefObject target, IMethodCallMessage reqMsg)
        {
            object?[] arguments = reqMsg.Args;
            try
            {
                object? result = reqMsg.MethodBase.Invoke(target, Reflection.BindingFlags.DoNotWrapExceptions, null, arguments, null);
                return new ReturnMessage(result, arguments, arguments.Length, null, reqMsg);
            }
            catch (Exception e)
            {
                return new ReturnMessage(e, reqMsg);
            }
        }
    }
}
