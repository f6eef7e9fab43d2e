// An object lives while a proxy for it does, so it has no lease.
namespace System.Runtime.Remoting.Lifetime
{
    public enum LeaseState { Null, Initial, Active, Renewing, Expired }

    public interface ISponsor
    {
        TimeSpan Renewal(ILease lease);
    }

    public interface ILease
    {
        TimeSpan CurrentLeaseTime { get; }
        LeaseState CurrentState { get; }
        TimeSpan InitialLeaseTime { get; set; }
        TimeSpan RenewOnCallTime { get; set; }
        TimeSpan SponsorshipTimeout { get; set; }

        void Register(ISponsor obj);
        void Register(ISponsor obj, TimeSpan renewalTime);
        TimeSpan Renew(TimeSpan renewalTime);
        void Unregister(ISponsor obj);
    }

    public sealed class LifetimeServices
    {
        public static TimeSpan LeaseTime { get; set; } = TimeSpan.FromMinutes(5);
        public static TimeSpan RenewOnCallTime { get; set; } = TimeSpan.FromMinutes(2);
        public static TimeSpan SponsorshipTimeout { get; set; } = TimeSpan.FromMinutes(2);
        public static TimeSpan LeaseManagerPollTime { get; set; } = TimeSpan.FromSeconds(10);
    }

    public class ClientSponsor(TimeSpan renewalTime) : MarshalByRefObject, ISponsor
    {
        public ClientSponsor() : this(LifetimeServices.RenewOnCallTime) { }

        public TimeSpan RenewalTime { get; set; } = renewalTime;

        public TimeSpan Renewal(ILease lease) => RenewalTime;
        public bool Register(MarshalByRefObject obj) => false;
        public void Unregister(MarshalByRefObject obj) { }
        public void Close() { }
    }
}

namespace Cloister
{
    using System;

    [Extends("System.MarshalByRefObject")]
    internal static class Leases
    {
        public static object? InitializeLifetimeService(MarshalByRefObject _) =>
            Runtime.WantsFrameworkBehavior ? null : throw new PlatformNotSupportedException("Remoting is not supported on this platform.");

        public static object? GetLifetimeService(MarshalByRefObject self) => InitializeLifetimeService(self);
    }
}
