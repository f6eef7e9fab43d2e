using System;
using Cloister;

namespace System.Runtime.Remoting
{
    public static class RemotingServices
    {
        public static bool IsTransparentProxy(object? proxy) => Cloister.Runtime.IsProxy(proxy);

        public static bool IsObjectOutOfAppDomain(object? tp) => Cloister.Runtime.IsProxy(tp);
    }
}

namespace Cloister
{
    /// <summary>An object lives while a proxy for it does, so it has no lease.</summary>
    [Extends("System.MarshalByRefObject")]
    internal static class Leases
    {
        public static object? InitializeLifetimeService(MarshalByRefObject _) =>
            Runtime.WantsFrameworkBehavior ? null : throw new PlatformNotSupportedException("Remoting is not supported on this platform.");

        public static object? GetLifetimeService(MarshalByRefObject self) => InitializeLifetimeService(self);
    }
}
