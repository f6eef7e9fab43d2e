using System;
using System.Reflection;
using System.Runtime.CompilerServices;
using System.Runtime.ExceptionServices;
using System.Runtime.Remoting.Messaging;
using System.Threading;

namespace System.Runtime.Remoting.Messaging
{
    [Diagnostics.CodeAnalysis.SuppressMessage("Design", "CA1001", Justification = "The caller may wait on the handle at any time.")]
    public class AsyncResult : IAsyncResult
    {
        internal AsyncResult(Delegate target, object? state) => (AsyncDelegate, AsyncState) = (target, state);

        public virtual object AsyncDelegate { get; }
        public virtual object? AsyncState { get; }
        public virtual WaitHandle AsyncWaitHandle => Done.WaitHandle;
        public virtual bool CompletedSynchronously => false;
        public virtual bool IsCompleted => Done.IsSet;
        public bool EndInvokeCalled { get; set; }

        internal ManualResetEventSlim Done { get; } = new();
        internal object?[] Arguments { get; init; } = [];
        internal object? Value { get; set; }
        internal ExceptionDispatchInfo? Failure { get; set; }
    }
}

namespace Cloister
{
    /// <summary>A delegate's BeginInvoke and EndInvoke, which the runtime sends here.</summary>
    internal static unsafe class AsynchronousCalls
    {
        private static MethodInfo InvokeOf(Delegate target) => target.GetType().GetMethod(nameof(Action.Invoke))!;

        private static void Begin(Delegate target, void** addresses, void* result)
        {
            if (!target.HasSingleTarget)
                throw new ArgumentException("The delegate must have only one target.");
            MethodInfo invoke = InvokeOf(target);
            object?[] arguments = RawArguments.Read(invoke.GetParameters(), addresses);
            AsyncCallback? callback = Unsafe.AsRef<AsyncCallback?>(addresses[arguments.Length]);
            var call = new AsyncResult(target, Unsafe.AsRef<object?>(addresses[arguments.Length + 1])) { Arguments = arguments };
            Unsafe.AsRef<IAsyncResult>(result) = call;
            ThreadPool.QueueUserWorkItem(_ =>
            {
                try
                {
                    call.Value = invoke.Invoke(target, BindingFlags.DoNotWrapExceptions, null, arguments, null);
                }
                catch (Exception e)
                {
                    call.Failure = ExceptionDispatchInfo.Capture(e);
                }
                call.Done.Set();
                callback?.Invoke(call);
            });
        }

        // It takes the arguments that are passed by reference, and then the call.
        private static void End(Delegate target, void** addresses, void* result)
        {
            MethodInfo invoke = InvokeOf(target);
            ParameterInfo[] outputs = Array.FindAll(invoke.GetParameters(), parameter => parameter.ParameterType.IsByRef);
            if (Unsafe.AsRef<object?>(addresses[outputs.Length]) is not AsyncResult call || !call.AsyncDelegate.Equals(target))
                throw new InvalidOperationException("The IAsyncResult object provided does not match this delegate.");
            if (call.EndInvokeCalled)
                throw new InvalidOperationException("EndInvoke can only be called once for each asynchronous operation.");
            call.EndInvokeCalled = true;
            call.Done.Wait();
            call.Failure?.Throw();
            for (int i = 0; i < outputs.Length; i++)
                RawArguments.Write(outputs[i].ParameterType, addresses[i], call.Arguments[outputs[i].Position]);
            RawArguments.Write(invoke.ReturnType, result, call.Value);
        }
    }
}
