using System;
using System.Collections;
using System.Collections.Generic;
using System.Linq;
using System.Net;
using System.Runtime.CompilerServices;
using System.Security;
using System.Security.Permissions;

namespace Cloister;

/// <summary>The state of a <see cref="PermissionSet"/>, which has no fields of its own.</summary>
[Serializable]
internal sealed class Permissions
{
    private static readonly ConditionalWeakTable<PermissionSet, Permissions> States = [];

    internal bool IsUnrestricted { get; set; }
    internal List<IPermission> Items { get; } = [];

    internal static Permissions Of(PermissionSet set) => States.GetValue(set, static _ => new());

    internal PermissionSet Expose()
    {
        var set = new PermissionSet(PermissionState.None);
        States.AddOrUpdate(set, this);
        return set;
    }

    /// <summary>A permission that is not known here, or that allows less than a grant would, grants nothing.</summary>
    internal Grants? ToGrants() => IsUnrestricted ? null : new()
    {
        ReadPaths = Paths(FileIOPermissionAccess.Read),
        WriteOnlyPaths = Paths(FileIOPermissionAccess.Write),
        Network = Items.OfType<SocketPermission>().Any(permission => permission.IsUnrestricted()),
        NativeCode = Items.OfType<SecurityPermission>().Any(permission => permission.Flags.HasFlag(SecurityPermissionFlag.UnmanagedCode)),
    };

    private string[] Paths(FileIOPermissionAccess access) =>
        [.. Items.OfType<FileIOPermission>().SelectMany(files => (files.AllFiles | files.AllLocalFiles).HasFlag(access) ? ["/"] : files.GetPathList(access) ?? [])];
}

/// <summary>Records what is put in a set, which .NET does not.</summary>
[Extends("System.Security.PermissionSet")]
internal static class PermissionSetChanges
{
    public static void Ctor(PermissionSet set, PermissionState state) => Permissions.Of(set).IsUnrestricted = state == PermissionState.Unrestricted;

    public static void Ctor(PermissionSet set, PermissionSet? other)
    {
        Permissions source = other == null ? new() : Permissions.Of(other);
        Permissions.Of(set).IsUnrestricted = source.IsUnrestricted;
        Permissions.Of(set).Items.AddRange(source.Items.Select(permission => permission.Copy()));
    }

    public static IPermission? AddPermissionImpl(PermissionSet set, IPermission? permission)
    {
        if (permission != null && RemovePermissionImpl(set, permission.GetType()) is { } old)
            permission = old.Union(permission);
        if (permission != null)
            Permissions.Of(set).Items.Add(permission);
        return permission;
    }

    public static IPermission? SetPermissionImpl(PermissionSet set, IPermission? permission)
    {
        Permissions.Of(set).IsUnrestricted &= permission == null;
        RemovePermissionImpl(set, permission?.GetType());
        return AddPermissionImpl(set, permission);
    }

    public static IPermission? RemovePermissionImpl(PermissionSet set, Type? type) =>
        PermissionSetQueries.GetPermissionImpl(set, type) is { } old && Permissions.Of(set).Items.Remove(old) ? old : null;
}

[Extends("System.Security.PermissionSet", Scope.FrameworkPrograms)]
internal static class PermissionSetQueries
{
    extension(PermissionSet set)
    {
        public int Count => Permissions.Of(set).Items.Count;

        public bool IsUnrestricted() => Permissions.Of(set).IsUnrestricted;
        public bool IsEmpty() => Permissions.Of(set) is { IsUnrestricted: false, Items: [] };
        public IEnumerator GetEnumeratorImpl() => Permissions.Of(set).Items.GetEnumerator();
        public IPermission? GetPermissionImpl(Type? type) => Permissions.Of(set).Items.Find(permission => permission.GetType() == type);
    }
}
