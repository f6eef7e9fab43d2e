using System;
using System.Globalization;
using System.Runtime.CompilerServices;

namespace Cloister;

/// <summary>
/// ICU ignores control characters, and does not find "\n" in "\r\n". Programs from before it search for those as if
/// ordinally, so that is how such a search is done.
/// </summary>
[Extends("System.Globalization.CompareInfo", Scope.FrameworkPrograms)]
internal static unsafe class Searching
{
    public static int IndexOfCore(CompareInfo info, ReadOnlySpan<char> source, ReadOnlySpan<char> target, CompareOptions options, int* matched, bool fromStart) =>
        !HasControl(target) ? IcuIndexOfCore(info, source, target, options, matched, fromStart)
        : Matching(target, matched, fromStart ? source.IndexOf(target, Ordinal(options)) : source.LastIndexOf(target, Ordinal(options)));

    public static bool StartsWithCore(CompareInfo info, ReadOnlySpan<char> source, ReadOnlySpan<char> prefix, CompareOptions options, int* matched) =>
        HasControl(prefix) ? Matching(prefix, matched, source.StartsWith(prefix, Ordinal(options))) : IcuStartsWith(info, source, prefix, options, matched);

    public static bool EndsWithCore(CompareInfo info, ReadOnlySpan<char> source, ReadOnlySpan<char> suffix, CompareOptions options, int* matched) =>
        HasControl(suffix) ? Matching(suffix, matched, source.EndsWith(suffix, Ordinal(options))) : IcuEndsWith(info, source, suffix, options, matched);

    private static bool HasControl(ReadOnlySpan<char> text) => text.ContainsAnyInRange('\0', '\x1F');
    private static StringComparison Ordinal(CompareOptions options) => options.HasFlag(CompareOptions.IgnoreCase) ? StringComparison.OrdinalIgnoreCase : StringComparison.Ordinal;

    private static T Matching<T>(ReadOnlySpan<char> target, int* matched, T result)
    {
        if (matched != null)
            *matched = result is false or -1 ? 0 : target.Length;
        return result;
    }

    [UnsafeAccessor(UnsafeAccessorKind.Method)]
    private static extern int IcuIndexOfCore(CompareInfo info, ReadOnlySpan<char> source, ReadOnlySpan<char> target, CompareOptions options, int* matched, bool fromStart);

    [UnsafeAccessor(UnsafeAccessorKind.Method)]
    private static extern bool IcuStartsWith(CompareInfo info, ReadOnlySpan<char> source, ReadOnlySpan<char> prefix, CompareOptions options, int* matched);

    [UnsafeAccessor(UnsafeAccessorKind.Method)]
    private static extern bool IcuEndsWith(CompareInfo info, ReadOnlySpan<char> source, ReadOnlySpan<char> suffix, CompareOptions options, int* matched);
}
