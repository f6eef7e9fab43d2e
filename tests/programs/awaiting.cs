#pragma warning disable SYSLIB5007, CA2012
using System.Diagnostics;
using System.Numerics;
using System.Reflection;
using System.Runtime.Intrinsics;
using System.Threading;
using System.Threading.Tasks;
using System.Threading.Tasks.Sources;

// Compiled so that the runtime, and not the C# compiler, makes the state machines.
internal static class Awaiting
{
    private static readonly AsyncLocal<string?> Ambient = new();

    private static async Task Main()
    {
        Show(typeof(Awaiting).GetMethod(nameof(Later), BindingFlags.NonPublic | BindingFlags.Static)!.MethodImplementationFlags);
        foreach (bool waits in new[] { false, true })
        {
            Show(await KeepsEveryKindOfVariable(waits, (1, "two", 3.5f), new Wide { Text = "wide", Last = 9 }));
            Show(await KeepsTheStack(waits));
            Show(await Handlers(waits));
            Show(await new Counter { Start = 4 }.Next(waits));
            Show(await ((Base)new Derived()).Name<Guid>(waits));
            await Outcomes(waits);
        }
        await Contexts();
        await Awaiters();
        await Traces();
        Show(await LongLoop());
        Show(await Early.Outlast());
        Try(() => AsyncHelpersByReflection());
    }

    private static async ValueTask<T> Later<T>(T value, bool waits)
    {
        if (waits)
        {
            await Task.Yield();
            GC.Collect(0);
        }
        return value;
    }

    private struct Wide
    {
        public byte First;
        public string? Text;
        public decimal Amount;
        public object? More;
        public Guid Id;
        public long Last;
    }

    private static async Task<string> KeepsEveryKindOfVariable(bool waits, (short, string, float) tuple, Wide wide)
    {
        (byte small, char letter, float real, double precise) = (Opaque((byte)200), Opaque('x'), Opaque(0.1f), Opaque(0.1));
        (decimal? money, Vector256<int> lanes, Vector3 place) = (Opaque(1.25m), Vector256.Create(Opaque(7)), Opaque(Vector3.UnitY));
        wide.More = new List<int> { await Later(1, waits) };
        foreach (int n in new List<int> { 1, 2 })
            wide.Amount += await Later(n, waits);
        (wide.First, wide.Id) = (small, await Later(Guid.Empty, waits));
        return $"{small} {letter} {real} {precise} {money} {lanes} {place} {tuple} {wide.Text} {wide.First} {wide.Id} {wide.Amount} {((List<int>)wide.More).Count} {wide.Last}";
    }

    private static string Gather(object? a, long b, float c, Wide d, string? e, Vector128<int> f, int g) => $"{a} {b} {c} {d.Text} {e} {f} {g}";

    private static async Task<string> KeepsTheStack(bool waits)
    {
        int[] cells = [1, 2];
        cells[Opaque(1)] = Opaque(-5) + await Later(3, waits) * await Later(4, waits);
        return new string('a', 3) + cells[1] + Gather(Opaque(true) ? new Version(1, 2) : "no", Opaque(long.MinValue), Opaque(0.3f), new Wide { Text = new('w', 2) },
            Opaque<object>(1) as string, Vector128.Create(Opaque(2)), await Later(7, waits));
    }

    private static async Task<string> Handlers(bool waits)
    {
        string log = "";
        for (int i = 0; i < 3; i++)
        {
            int onlyForHandler = i * 10;
            try
            {
                try
                {
                    log += await Later(i, waits) == 1 ? throw new FormatException() : "t";
                    if (i == 2)
                        break;
                }
                finally { log += $"f{onlyForHandler}"; }
            }
            catch (FormatException) when (Opaque(i) == 1) { log += await Later("c", waits); }
            finally { log += await Later("F", waits); }
        }
        return log;
    }

    private struct Counter
    {
        public int Start;
        public async Task<int> Next(bool waits) => Start++ + await Later(1, waits) + Start;
    }

    private class Base { public virtual async Task<string> Name<T>(bool waits) => await Later(typeof(T).Name, waits); }
    private sealed class Derived : Base { public override async Task<string> Name<T>(bool waits) => "derived " + await base.Name<T[]>(waits).ConfigureAwait(false); }

    private static async Task Fails(Exception exception, bool waits) => throw await Later(exception, waits);

    private static async Task Outcomes(bool waits)
    {
        foreach (Exception exception in new Exception[] { new FormatException(), new OperationCanceledException() })
        {
            Task task = Fails(exception, waits);
            await task.ConfigureAwait(ConfigureAwaitOptions.SuppressThrowing);
            Show(task.Status);
        }
        try { await Opaque<Task>(null!); }
        catch (NullReferenceException) { Show("null"); }
    }

    private sealed class Posting : SynchronizationContext
    {
        public override void Post(SendOrPostCallback callback, object? state) => ThreadPool.QueueUserWorkItem(_ =>
        {
            SetSynchronizationContext(this);
            callback(state);
        });
    }

    private static async Task<string> ChangesContexts(Task gate, bool returnsToContext)
    {
        Ambient.Value = "inner";
        SynchronizationContext.SetSynchronizationContext(new Posting());
        await gate.ConfigureAwait(returnsToContext);
        return $"{Ambient.Value} {SynchronizationContext.Current is Posting}";
    }

    private static async Task Contexts()
    {
        Ambient.Value = "outer";
        foreach (bool returnsToContext in new[] { true, false })
        {
            var gate = new TaskCompletionSource();
            Task<string> inner = ChangesContexts(gate.Task, returnsToContext);
            Show($"{Ambient.Value} {SynchronizationContext.Current is Posting}");
            gate.SetResult();
            Show($"{await inner} {Ambient.Value}");
        }
    }

    private sealed class Plain : INotifyCompletion, IValueTaskSource<string>
    {
        public bool IsCompleted => Opaque(this) == null;
        public Plain GetAwaiter() => this;
        public int GetResult() => Opaque(this) == null ? 0 : 42;
        public void OnCompleted(Action continuation) => Task.Run(continuation);
        public string GetResult(short token) => $"token {token}";
        public ValueTaskSourceStatus GetStatus(short token) => ValueTaskSourceStatus.Pending;

        public void OnCompleted(Action<object?> continuation, object? state, short token, ValueTaskSourceOnCompletedFlags flags) => Task.Run(() => continuation(state));
    }

    private static async Task Awaiters()
    {
        Show(Opaque(1) + await new Plain());
        Show(await new ValueTask<string>(new Plain(), 7) + await new ValueTask<string>(new Plain(), -8).ConfigureAwait(false));
    }

    private static async Task Traces()
    {
        try { await Fails(new FormatException(), true); }
        catch (FormatException exception)
        {
            Show(exception.StackTrace);
            Show(exception.TargetSite == typeof(Awaiting).GetMethod(nameof(Fails), BindingFlags.NonPublic | BindingFlags.Static));
        }
        Show(new StackFrame().GetMethod()!.Name);
    }

    // Hot enough to be left for better code, and to be resumed by another tier than suspended it.
    private static async Task<long> LongLoop()
    {
        (long total, string text) = (0, "");
        for (int i = 0; i < 300_000; i++)
        {
            total = total * 3 + await Later(i, false);
            if (i > 100_000 && i % 20 == 0)
                await Task.Yield();
            text = i % 9999 == 0 ? $"{total}" : text;
        }
        return total + text.Length;
    }

    // One call begins while the class constructor runs, and resumes once the method is hot.
    private static class Early
    {
        private static readonly TaskCompletionSource Gate = new();
        private static readonly Task<string> First = Describe();
        private static readonly Base? Ready = new Derived();

        private static async Task<string> Describe()
        {
            Base chosen = Ready ?? new Base();
            if (Ready == null)
                await Gate.Task;
            return chosen.GetType().Name;
        }

        public static async Task<string> Outlast()
        {
            for (int i = 0; i < 1000; i++)
                await Describe();
            Gate.SetResult();
            return await First;
        }
    }

    private static object? AsyncHelpersByReflection() => typeof(AsyncHelpers).GetMethod("Await", [typeof(Task)])!.Invoke(null, [Task.CompletedTask]);
}
