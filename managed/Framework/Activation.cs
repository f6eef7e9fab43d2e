using System;
using System.Globalization;
using System.Reflection;
using System.Runtime.Remoting;
using System.Security.Policy;

namespace Cloister;

/// <summary>The members of <see cref="Activator"/> that take a domain, evidence or a URL.</summary>
[Extends("System.Activator", Scope.FrameworkPrograms)]
internal static class Activation
{
    public static object GetObject(Type type, string url) => RemotingServices.Connect(type, url);

    public static ObjectHandle? CreateInstance(AppDomain domain, string assemblyName, string typeName) => domain.CreateInstance(assemblyName, typeName);
    public static ObjectHandle? CreateInstanceFrom(AppDomain domain, string assemblyFile, string typeName) => domain.CreateInstanceFrom(assemblyFile, typeName);

    public static ObjectHandle? CreateInstance(AppDomain domain, string assemblyName, string typeName, bool ignoreCase, BindingFlags flags, Binder? binder, object?[]? args, CultureInfo? culture, object?[]? attributes) =>
        domain.CreateInstance(assemblyName, typeName, ignoreCase, flags, binder, args, culture, attributes);

    public static ObjectHandle? CreateInstance(AppDomain domain, string assemblyName, string typeName, bool ignoreCase, BindingFlags flags, Binder? binder, object?[]? args, CultureInfo? culture, object?[]? attributes, Evidence? _) =>
        domain.CreateInstance(assemblyName, typeName, ignoreCase, flags, binder, args, culture, attributes);

    public static ObjectHandle? CreateInstance(string assemblyName, string typeName, bool ignoreCase, BindingFlags flags, Binder? binder, object?[]? args, CultureInfo? culture, object?[]? attributes, Evidence? _) =>
        Activator.CreateInstance(assemblyName, typeName, ignoreCase, flags, binder, args, culture, attributes);

    public static ObjectHandle? CreateInstanceFrom(AppDomain domain, string assemblyFile, string typeName, bool ignoreCase, BindingFlags flags, Binder? binder, object?[]? args, CultureInfo? culture, object?[]? attributes) =>
        domain.CreateInstanceFrom(assemblyFile, typeName, ignoreCase, flags, binder, args, culture, attributes);

    public static ObjectHandle? CreateInstanceFrom(AppDomain domain, string assemblyFile, string typeName, bool ignoreCase, BindingFlags flags, Binder? binder, object?[]? args, CultureInfo? culture, object?[]? attributes, Evidence? _) =>
        domain.CreateInstanceFrom(assemblyFile, typeName, ignoreCase, flags, binder, args, culture, attributes);

    public static ObjectHandle? CreateInstanceFrom(string assemblyFile, string typeName, bool ignoreCase, BindingFlags flags, Binder? binder, object?[]? args, CultureInfo? culture, object?[]? attributes, Evidence? _) =>
        Activator.CreateInstanceFrom(assemblyFile, typeName, ignoreCase, flags, binder, args, culture, attributes);
}
