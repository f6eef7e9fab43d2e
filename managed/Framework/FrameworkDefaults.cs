// What .NET Framework programs take for granted about their surroundings.
using System;
using System.Collections.Generic;
using System.IO;
using System.Runtime.CompilerServices;
using System.Runtime.ExceptionServices;
using System.Text;

namespace Cloister;

internal static class FrameworkDefaults
{
    // The runtime calls this in each new domain.
    private static void Apply()
    {
        Encoding.RegisterProvider(new CodePages());
        if (AppContext.TryGetSwitch("legacyUnhandledExceptionPolicy", out bool isLegacy) && isLegacy)
            ExceptionHandling.SetUnhandledExceptionHandler(Survive);
    }

    private static bool Survive(Exception exception)
    {
        UnhandledHandlers(null)?.Invoke(AppDomain.CurrentDomain, new(exception, isTerminating: false));
        return true;
    }

    [UnsafeAccessor(UnsafeAccessorKind.StaticField, Name = "UnhandledException")]
    private static extern ref UnhandledExceptionEventHandler? UnhandledHandlers([UnsafeAccessorType("System.AppContext")] object? context);

    /// <summary>Loads the tables only when a program asks for one. Code page 0 is UTF-8.</summary>
    private sealed class CodePages : EncodingProvider
    {
        public override Encoding? GetEncoding(int codepage) => codepage is 0 or 1200 or 1201 or 20127 or 65001 ? null : CodePagesEncodingProvider.Instance.GetEncoding(codepage);

        public override Encoding? GetEncoding(string name) =>
            name.Equals("utf-7", StringComparison.OrdinalIgnoreCase) ? Encoding.UTF7 : name.StartsWith("utf", StringComparison.OrdinalIgnoreCase) ? null : CodePagesEncodingProvider.Instance.GetEncoding(name);

        public override IEnumerable<EncodingInfo> GetEncodings() => CodePagesEncodingProvider.Instance.GetEncodings();
    }
}

/// <summary>Every file operation goes through this, so it is where backslashes and letter case are dealt with.</summary>
[Extends("System.IO.Path", Scope.FrameworkPrograms)]
internal static class WindowsPaths
{
    public static string GetFullPathInternal(string path)
    {
        path = Runtime.MatchPath(path is ['/' or '\\', ..] ? path : Path.Join(Environment.CurrentDirectory, path));
        return RemoveRelativeSegments(null, path, 1) is [_, ..] full ? full : "/";
    }

    public static ReadOnlySpan<char> GetFileName(ReadOnlySpan<char> path) => path[(path.LastIndexOfAny('/', '\\') + 1)..];

    [UnsafeAccessor(UnsafeAccessorKind.StaticMethod)]
    private static extern string RemoveRelativeSegments([UnsafeAccessorType("System.IO.PathInternal")] object? owner, string path, int rootLength);
}

[Extends("System.IO.PathInternal", Scope.FrameworkPrograms)]
internal static class WindowsSeparators
{
    public static bool IsDirectorySeparator(char c) => c is '/' or '\\';
}

[Extends("System.Environment", Scope.FrameworkPrograms)]
internal static class FrameworkVersion
{
    extension(Environment)
    {
        public static Version Version => new(4, 0, 30319, 42000);
    }
}

[Extends("System.Configuration.ClientConfigurationHost", Scope.FrameworkPrograms)]
internal static class MachineConfiguration
{
    extension(object)
    {
        public static string MachineConfigFilePath => Path.Combine(Path.GetDirectoryName(typeof(Runtime).Assembly.Location)!, "framework", "machine.config");
    }
}
