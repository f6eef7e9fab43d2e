using System;
using System.Threading;
using System.Threading.Tasks;

namespace Cloister;

/// <summary>Stands for a task or a cancellation token on its way to another domain, which gets a local one that follows it.</summary>
internal abstract class Bridge : MarshalByRefObject
{
    // The runtime calls these two, in the sending and the receiving domain.
    private static Bridge Send(object value) => value is Task task ? new TaskBridge(task) : TokenBridge.For((CancellationTokenSource)value);
    private static object Receive(Bridge bridge) => bridge is TaskBridge task ? TaskFollower.Follow(task) : TokenFollower.Follow((TokenBridge)bridge);

    /// <summary>False if the other domain has been unloaded, and so no longer cares.</summary>
    internal static bool TryTell(Action call)
    {
        try
        {
            call();
            return true;
        }
        catch (AppDomainUnloadedException)
        {
            return false;
        }
    }
}
