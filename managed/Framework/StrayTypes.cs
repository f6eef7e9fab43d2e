// Types of System.Web and WPF that console programs use, and that need nothing else of those.
using System.Collections.Generic;
using System.Linq;
using System.Runtime.CompilerServices;

namespace System.Web.UI
{
    public interface ICallbackEventHandler
    {
        string GetCallbackResult();
        void RaiseCallbackEvent(string eventArgument);
    }
}

namespace System.Windows
{
    public interface IWeakEventListener
    {
        bool ReceiveWeakEvent(Type managerType, object? sender, EventArgs e);
    }

    public abstract class WeakEventManager
    {
        [ThreadStatic]
        private static Dictionary<Type, WeakEventManager>? managers;
        private readonly ConditionalWeakTable<object, List<WeakReference>> listeners = [];

        protected static WeakEventManager? GetCurrentManager(Type managerType) => managers?.GetValueOrDefault(managerType);
        protected static void SetCurrentManager(Type managerType, WeakEventManager manager) => (managers ??= [])[managerType] = manager;

        protected abstract void StartListening(object? source);
        protected abstract void StopListening(object? source);

        protected void ProtectedAddListener(object? source, IWeakEventListener listener)
        {
            if (ListenersOf(source).Count == 0)
                StartListening(source);
            ListenersOf(source).Add(new(listener));
        }

        protected void ProtectedRemoveListener(object? source, IWeakEventListener listener)
        {
            if (ListenersOf(source).RemoveAll(weak => !weak.IsAlive || weak.Target == listener) > 0 && ListenersOf(source).Count == 0)
                StopListening(source);
        }

        protected void DeliverEvent(object? sender, EventArgs args)
        {
            foreach (IWeakEventListener listener in ListenersOf(sender).Select(weak => weak.Target).OfType<IWeakEventListener>().ToList())
                listener.ReceiveWeakEvent(GetType(), sender, args);
        }

        private List<WeakReference> ListenersOf(object? source) => listeners.GetOrCreateValue(source ?? this);
    }
}
