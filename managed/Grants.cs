using System;
using System.Collections.Generic;
using System.IO;
using System.Linq;

namespace Cloister;

/// <summary>What a restricted domain may do. It can always read its own folders and the frameworks.</summary>
public sealed class Grants
{
    /// <summary>Files, and folders with all that is in them, that the domain may read.</summary>
    public IReadOnlyList<string> ReadPaths { get; init; } = [];

    /// <summary>Files and folders that it may read, create, change and delete.</summary>
    public IReadOnlyList<string> WritePaths { get; init; } = [];

    /// <summary>Whether it may open sockets and look up host names.</summary>
    public bool Network { get; init; }

    /// <summary>Whether it may start and signal processes, which its grants do not bind.</summary>
    public bool ChildProcesses { get; init; }

    /// <summary>Whether code outside the frameworks may use P/Invoke and <c>NativeLibrary</c>, which its grants do not bind.</summary>
    public bool NativeCode { get; init; }

    internal IReadOnlyList<string> WriteOnlyPaths { get; init; } = [];

    internal nint ToNative() => Runtime.MakeGrants((Network ? 1 : 0) | (ChildProcesses ? 2 : 0) | (NativeCode ? 4 : 0),
        Full(ReadPaths.Concat(WritePaths)), Full(WritePaths.Concat(WriteOnlyPaths)));

    private static string[] Full(IEnumerable<string> paths) => [.. paths.Select(path => Path.GetFullPath(path))];
}
