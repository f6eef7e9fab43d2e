using System;
using System.Reflection;
using System.Runtime.CompilerServices;
using System.Runtime.ExceptionServices;
using System.Runtime.Remoting;
using System.Runtime.Remoting.Messaging;
using System.Runtime.Remoting.Proxies;
using Cloister;

namespace System.Runtime.Remoting.Proxies
{
    public abstract class RealProxy
    {
        private readonly Type? proxied;
        private readonly object? transparent;

        protected RealProxy() { }

        protected RealProxy(Type classToProxy)
        {
            if (!classToProxy.IsInterface && !classToProxy.IsAssignableTo(typeof(MarshalByRefObject)))
                throw new ArgumentException("Trying to create a proxy to an unbound type.", nameof(classToProxy));
            (proxied, transparent) = (classToProxy, LocalProxies.Create(classToProxy, this));
        }

        public abstract IMessage Invoke(IMessage msg);
        public virtual object? GetTransparentProxy() => transparent;
        public Type? GetProxiedType() => proxied;
    }
}

namespace Cloister
{
    internal static class LocalProxies
    {
        private static readonly ConditionalWeakTable<object, RealProxy> Handlers = [];

        internal static RealProxy? Behind(object? proxy) => proxy != null && Handlers.TryGetValue(proxy, out RealProxy? handler) ? handler : null;

        internal static object Create(Type type, RealProxy handler)
        {
            object proxy = Runtime.NewLocalProxy(type.TypeHandle.Value);
            Handlers.Add(proxy, handler);
            return proxy;
        }

        // The runtime calls this.
        private static unsafe void Dispatch(object proxy, nint handle, nint owner, void** addresses, void* result)
        {
            var method = (MethodInfo)MethodBase.GetMethodFromHandle(RuntimeMethodHandle.FromIntPtr(handle), RuntimeTypeHandle.FromIntPtr(owner))!;
            ParameterInfo[] parameters = method.GetParameters();
            object?[] arguments = RawArguments.Read(parameters, addresses);
            if (Behind(proxy)!.Invoke(new MethodCallMessageWrapper(method, arguments)) is not IMethodReturnMessage reply)
                throw new RemotingException("The message returned from the RealProxy is not an IMethodReturnMessage.");
            if (reply.Exception != null)
                ExceptionDispatchInfo.Throw(reply.Exception);
            foreach (ParameterInfo parameter in parameters)
                if (parameter.ParameterType.IsByRef && parameter.Position < reply.ArgCount)
                    RawArguments.Write(parameter.ParameterType, addresses[parameter.Position], reply.GetArg(parameter.Position));
            RawArguments.Write(method.ReturnType, result, reply.ReturnValue);
        }
    }
}
