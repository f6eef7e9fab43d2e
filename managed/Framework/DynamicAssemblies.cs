using System;
using System.Collections.Generic;
using System.Reflection;
using System.Reflection.Emit;
using System.Security;
using System.Security.Policy;

namespace Cloister;

/// <summary>.NET Framework's ways to define a dynamic assembly. It can be run, but not saved.</summary>
[Extends("System.AppDomain")]
public static class DynamicAssemblies
{
    extension(AppDomain domain)
    {
        public AssemblyBuilder DefineDynamicAssembly(AssemblyName name, AssemblyBuilderAccess access) =>
            Define(domain, name, access, null);

        public AssemblyBuilder DefineDynamicAssembly(AssemblyName name, AssemblyBuilderAccess access, IEnumerable<CustomAttributeBuilder>? attributes) =>
            Define(domain, name, access, attributes);

        public AssemblyBuilder DefineDynamicAssembly(AssemblyName name, AssemblyBuilderAccess access, IEnumerable<CustomAttributeBuilder>? attributes, SecurityContextSource source) =>
            Define(domain, name, access, attributes);

        public AssemblyBuilder DefineDynamicAssembly(AssemblyName name, AssemblyBuilderAccess access, string? dir) =>
            Define(domain, name, access, null);

        public AssemblyBuilder DefineDynamicAssembly(AssemblyName name, AssemblyBuilderAccess access, Evidence? evidence) =>
            Define(domain, name, access, null);

        public AssemblyBuilder DefineDynamicAssembly(AssemblyName name, AssemblyBuilderAccess access, PermissionSet? required, PermissionSet? optional, PermissionSet? refused) =>
            Define(domain, name, access, null);

        public AssemblyBuilder DefineDynamicAssembly(AssemblyName name, AssemblyBuilderAccess access, string? dir, Evidence? evidence) =>
            Define(domain, name, access, null);

        public AssemblyBuilder DefineDynamicAssembly(AssemblyName name, AssemblyBuilderAccess access, string? dir, PermissionSet? required, PermissionSet? optional, PermissionSet? refused) =>
            Define(domain, name, access, null);

        public AssemblyBuilder DefineDynamicAssembly(AssemblyName name, AssemblyBuilderAccess access, Evidence? evidence, PermissionSet? required, PermissionSet? optional, PermissionSet? refused) =>
            Define(domain, name, access, null);

        public AssemblyBuilder DefineDynamicAssembly(AssemblyName name, AssemblyBuilderAccess access, string? dir, Evidence? evidence, PermissionSet? required, PermissionSet? optional, PermissionSet? refused) =>
            Define(domain, name, access, null);

        public AssemblyBuilder DefineDynamicAssembly(AssemblyName name, AssemblyBuilderAccess access, string? dir, Evidence? evidence, PermissionSet? required, PermissionSet? optional, PermissionSet? refused, bool isSynchronized) =>
            Define(domain, name, access, null);

        public AssemblyBuilder DefineDynamicAssembly(AssemblyName name, AssemblyBuilderAccess access, string? dir, Evidence? evidence, PermissionSet? required, PermissionSet? optional, PermissionSet? refused, bool isSynchronized, IEnumerable<CustomAttributeBuilder>? attributes) =>
            Define(domain, name, access, attributes);

        public AssemblyBuilder DefineDynamicAssembly(AssemblyName name, AssemblyBuilderAccess access, string? dir, bool isSynchronized, IEnumerable<CustomAttributeBuilder>? attributes) =>
            Define(domain, name, access, attributes);
    }

    private static AssemblyBuilder Define(AppDomain domain, AssemblyName name, AssemblyBuilderAccess access, IEnumerable<CustomAttributeBuilder>? attributes) =>
        Runtime.IsProxy(domain) ? throw new InvalidOperationException("A dynamic assembly can only be defined in the current domain.")
        : AssemblyBuilder.DefineDynamicAssembly(name, access == AssemblyBuilderAccess.RunAndCollect ? access : AssemblyBuilderAccess.Run, attributes);
}
