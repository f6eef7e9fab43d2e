using System;
using System.Collections.Concurrent;
using System.Runtime.Serialization;
using System.Threading;
using System.Threading.Tasks;

namespace Cloister;

internal sealed class TaskBridge(Task task) : Bridge
{
    // Kept so that an unload finalizes them, even if nothing else refers to the task.
    private static readonly ConcurrentDictionary<Promise, bool> Unfinished = [];

    internal Type? ResultType => TypeWithResult?.GenericTypeArguments[0];

    private Type? TypeWithResult
    {
        get
        {
            Type? type = task.GetType();
            while (type != null && !(type.IsGenericType && type.GetGenericTypeDefinition() == typeof(Task<>)))
                type = type.BaseType;
            // An async method without a result makes a Task<VoidTaskResult>.
            return type?.GenericTypeArguments[0] is { Name: "VoidTaskResult", IsPublic: false } ? null : type;
        }
    }

    internal void Subscribe(TaskFollower follower)
    {
        var promise = new Promise(follower);
        if (!AppDomain.CurrentDomain.IsDefaultAppDomain())
            Unfinished[promise] = true;
        task.ContinueWith(_ =>
        {
            TryTell(() => Report(follower));
            promise.IsKept = true;
            Unfinished.TryRemove(promise, out bool _);
        }, CancellationToken.None, TaskContinuationOptions.ExecuteSynchronously, TaskScheduler.Default);
    }

    private void Report(TaskFollower follower)
    {
        try
        {
            if (task.IsCanceled)
                follower.Cancel();
            else if (task.Exception is { } failure)
                follower.Fail([.. failure.InnerExceptions]);
            else
                follower.Complete(TypeWithResult?.GetProperty(nameof(Task<>.Result))!.GetValue(task));
        }
        catch (Exception e) when (e is not AppDomainUnloadedException)
        {
            follower.Fail([new SerializationException(e.Message)]);
        }
    }

    private sealed class Promise(TaskFollower follower)
    {
        internal bool IsKept { get; set; }

        ~Promise()
        {
            if (!IsKept && AppDomain.CurrentDomain.IsFinalizingForUnload())
                TryTell(() => follower.Fail([new AppDomainUnloadedException()]));
        }
    }
}

internal abstract class TaskFollower : MarshalByRefObject
{
    private protected abstract Task Task { get; }

    internal static Task Follow(TaskBridge bridge)
    {
        var follower = (TaskFollower)Activator.CreateInstance(typeof(Of<>).MakeGenericType(bridge.ResultType ?? typeof(object)))!;
        bridge.Subscribe(follower);
        return follower.Task;
    }

    internal abstract void Complete(object? result);
    internal abstract void Fail(Exception[] exceptions);
    internal abstract void Cancel();

    private sealed class Of<T> : TaskFollower
    {
        // Continuations must not run on the other domain's thread, which its unload would abort.
        private readonly TaskCompletionSource<T> source = new(TaskCreationOptions.RunContinuationsAsynchronously);

        private protected override Task Task => source.Task;

        internal override void Complete(object? result) => source.TrySetResult((T)result!);
        internal override void Fail(Exception[] exceptions) => source.TrySetException(exceptions);
        internal override void Cancel() => source.TrySetCanceled();
    }
}
