// The permissions that map to a domain's grants. Nothing demands them: the grants are enforced where native code is called.
using System.Collections.Generic;
using System.Linq;
using System.Security;
using System.Security.Permissions;

namespace System.Security
{
    [Serializable]
    public abstract class CodeAccessPermission : IPermission, IStackWalk
    {
        public abstract IPermission Copy();
        public abstract IPermission? Union(IPermission? target);
        public virtual IPermission? Intersect(IPermission? target) => throw Unsupported(nameof(Intersect));
        public virtual bool IsSubsetOf(IPermission? target) => throw Unsupported(nameof(IsSubsetOf));
        public virtual SecurityElement? ToXml() => throw Unsupported(nameof(ToXml));
        public virtual void FromXml(SecurityElement e) => throw Unsupported(nameof(FromXml));
        public void Deny() => throw Unsupported(nameof(Deny));
        public void PermitOnly() => throw Unsupported(nameof(PermitOnly));

        public void Demand() { }
        public void Assert() { }
        public static void RevertAssert() { }

        private static NotSupportedException Unsupported(string method) => new($"Cloister does not support CodeAccessPermission.{method}.");
    }
}

namespace System.Security.Permissions
{
    [Flags]
    public enum FileIOPermissionAccess { NoAccess = 0, Read = 1, Write = 2, Append = 4, PathDiscovery = 8, AllAccess = 15 }

    [Serializable]
    public sealed class FileIOPermission(PermissionState state) : CodeAccessPermission
    {
        private readonly List<(FileIOPermissionAccess Access, string Path)> paths = [];

        public FileIOPermission(FileIOPermissionAccess access, string path) : this(access, [path]) { }
        public FileIOPermission(FileIOPermissionAccess access, string[] pathList) : this(PermissionState.None) => AddPathList(access, pathList);

        public FileIOPermissionAccess AllFiles { get; set; } = state == PermissionState.Unrestricted ? FileIOPermissionAccess.AllAccess : 0;
        public FileIOPermissionAccess AllLocalFiles { get; set; }

        public bool IsUnrestricted() => AllFiles == FileIOPermissionAccess.AllAccess;
        public void AddPathList(FileIOPermissionAccess access, string path) => AddPathList(access, [path]);
        public void AddPathList(FileIOPermissionAccess access, string[] pathList) => paths.AddRange(pathList.Select(path => (access, path)));
        public string[]? GetPathList(FileIOPermissionAccess access) => paths.Where(entry => entry.Access.HasFlag(access)).Select(entry => entry.Path).ToArray() is [_, ..] found ? found : null;
        public override IPermission Copy() => Union(null);

        public override IPermission Union(IPermission? target)
        {
            FileIOPermission other = (FileIOPermission?)target ?? new(PermissionState.None);
            var union = new FileIOPermission(PermissionState.None) { AllFiles = AllFiles | other.AllFiles, AllLocalFiles = AllLocalFiles | other.AllLocalFiles };
            union.paths.AddRange([.. paths, .. other.paths]);
            return union;
        }
    }

    [Serializable]
    public sealed class SecurityPermission(SecurityPermissionFlag flag) : CodeAccessPermission
    {
        public SecurityPermission(PermissionState state) : this(state == PermissionState.Unrestricted ? SecurityPermissionFlag.AllFlags : 0) { }

        public SecurityPermissionFlag Flags { get; set; } = flag;

        public bool IsUnrestricted() => Flags == SecurityPermissionFlag.AllFlags;
        public override IPermission Copy() => Union(null);
        public override IPermission Union(IPermission? target) => new SecurityPermission(Flags | (((SecurityPermission?)target)?.Flags ?? 0));
    }
}

namespace System.Net
{
    [Serializable]
    public sealed class SocketPermission(PermissionState state) : CodeAccessPermission
    {
        public bool IsUnrestricted() => state == PermissionState.Unrestricted;
        public override IPermission Copy() => new SocketPermission(state);
        public override IPermission Union(IPermission? target) => IsUnrestricted() || target == null ? Copy() : target.Copy();
    }
}
