using System;
using System.Collections.Generic;
using System.Runtime.CompilerServices;
using System.Threading;

namespace Cloister;

/// <summary>One for each source, however often its token crosses.</summary>
internal sealed class TokenBridge : Bridge
{
    private static readonly ConditionalWeakTable<CancellationTokenSource, TokenBridge> Bridges = [];

    // Only the source keeps its followers, because they keep this, and no collector sees a cycle across domains.
    private readonly WeakReference<List<TokenFollower>> followers;
    private volatile bool isCanceled;

    private TokenBridge(CancellationTokenSource source)
    {
        List<TokenFollower> list = [];
        followers = new(list);
        TokenOf(source).UnsafeRegister(_ =>
        {
            lock (list)
                isCanceled = true;
            list.ForEach(follower => TryTell(follower.Cancel));
        }, null);
    }

    internal static TokenBridge For(CancellationTokenSource source) => Bridges.GetValue(source, static s => new TokenBridge(s));

    /// <summary>False if the token has already been canceled.</summary>
    internal bool Subscribe(TokenFollower follower)
    {
        if (!followers.TryGetTarget(out List<TokenFollower>? list))
            return !isCanceled;
        lock (list)
        {
            if (isCanceled)
                return false;
            if (list.Count == list.Capacity)
                list.RemoveAll(old => !TryTell(() => old.GetHashCode()));
            list.Add(follower);
            return true;
        }
    }

    // The Token property throws once the source has been disposed, but its tokens stay usable.
    [UnsafeAccessor(UnsafeAccessorKind.Constructor)]
    private static extern CancellationToken TokenOf(CancellationTokenSource source);
}

internal sealed class TokenFollower(TokenBridge bridge, CancellationTokenSource source) : MarshalByRefObject
{
    private static readonly ConditionalWeakTable<TokenBridge, CancellationTokenSource> Sources = [];

    internal static CancellationTokenSource Follow(TokenBridge bridge) => Sources.GetValue(bridge, static bridge =>
    {
        var source = new CancellationTokenSource();
        if (!bridge.Subscribe(new TokenFollower(bridge, source)))
            source.Cancel();
        return source;
    });

    internal void Cancel()
    {
        source.Cancel();
        GC.KeepAlive(bridge); // the key under which the source is found again
    }
}
