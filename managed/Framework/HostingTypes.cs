// The types in the signatures of AppDomain and AppDomainSetup that .NET lacks.
using System.Collections.Generic;

namespace System
{
    public delegate void CrossAppDomainDelegate();

    public delegate void AppDomainInitializer(string[]? args);

    public class AppDomainManager : MarshalByRefObject;

    // ClickOnce makes these two, so there is never an instance.
    public sealed class ActivationContext
    {
        private ActivationContext() { }
    }

    public sealed class ApplicationIdentity
    {
        private ApplicationIdentity() { }
    }
}

namespace System.Runtime.Hosting
{
    [Serializable]
    public sealed class ActivationArguments(ActivationContext activationData)
    {
        public ActivationContext ActivationContext => activationData;
    }
}

namespace System.Security
{
    public enum SecurityContextSource { CurrentAppDomain, CurrentAssembly }
}

namespace System.Security.Policy
{
    [Serializable]
    public sealed class ApplicationTrust()
    {
        public ApplicationTrust(PermissionSet defaultGrantSet, IEnumerable<StrongName> _) : this() => DefaultGrantSet = new(defaultGrantSet);

        public PolicyStatement? DefaultGrantSet { get; set; }
    }

    [Serializable]
    public sealed class PolicyStatement(PermissionSet permSet)
    {
        public PermissionSet PermissionSet { get; set; } = permSet;
    }

    // Grants belong to a domain, and never to an assembly or a level of policy, so there is never an instance of these two.
    public sealed class StrongName
    {
        private StrongName() { }
    }

    public sealed class PolicyLevel
    {
        private PolicyLevel() { }
    }
}
