using System;
using System.Diagnostics;
using System.Runtime.CompilerServices;
using System.Threading.Tasks;

namespace Cloister;

#pragma warning disable CS0649 // the runtime's compiler writes the fields

/// <summary>
/// The state machine of a method that is marked <c>async</c> in metadata. Its body keeps what it needs in
/// <see cref="References"/> and <see cref="Words"/>, so methods of about one size share an instantiation.
/// </summary>
/// <typeparam name="TResult">What the task gives.</typeparam>
/// <typeparam name="TReferences">Pairs of pairs of objects.</typeparam>
/// <typeparam name="TWords">The same of numbers.</typeparam>
/// <typeparam name="TOwner">Keeps collectible code alive while it waits.</typeparam>
[StackTraceHidden]
internal unsafe struct AsyncMachine<TResult, TReferences, TWords, TOwner> : IAsyncStateMachine
{
    private const int Faulted = -1;

    private AsyncTaskMethodBuilder<TResult> builder;

    /// <summary>Returns false if it has been suspended.</summary>
    internal delegate*<ref AsyncMachine<TResult, TReferences, TWords, TOwner>, bool> Body;

    /// <summary>The number of the await at which it last stopped, or 0.</summary>
    internal int State;
    internal TResult Result;
    internal TReferences References;
    internal TWords Words;

    public void MoveNext()
    {
        try
        {
            if (!Body(ref this) || State == 0)
                return;
        }
        catch (Exception exception)
        {
            State = Faulted;
            builder.SetException(exception);
            return;
        }
        builder.SetResult(Result);
    }

    public readonly void SetStateMachine(IAsyncStateMachine stateMachine) => builder.SetStateMachine(stateMachine);

    internal Task StartTask() => EndsAtOnce() ? Task.CompletedTask : builder.Task;
    internal Task<TResult> StartTaskWithResult() => EndsAtOnce() ? Task.FromResult(Result) : builder.Task;
    internal ValueTask StartValueTask() => EndsAtOnce() ? default : new(builder.Task);
    internal ValueTask<TResult> StartValueTaskWithResult() => EndsAtOnce() ? new(Result) : new(builder.Task);

    internal void Suspend<TAwaiter>(ref TAwaiter awaiter) where TAwaiter : INotifyCompletion => builder.AwaitOnCompleted(ref awaiter, ref this);
    internal void SuspendUnsafely<TAwaiter>(ref TAwaiter awaiter) where TAwaiter : ICriticalNotifyCompletion => builder.AwaitUnsafeOnCompleted(ref awaiter, ref this);

    /// <summary>A call to this is compiled to save the caller's arguments.</summary>
    internal readonly void TakeArguments() => throw new UnreachableException();

    private bool EndsAtOnce()
    {
        builder.Start(ref this);
        return State == 0;
    }
}

internal struct Pair<TFirst, TSecond>
{
    internal TFirst First;
    internal TSecond Second;
}
