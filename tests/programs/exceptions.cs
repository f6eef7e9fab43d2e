using System.Diagnostics;
using System.Runtime.ExceptionServices;

int progress = 0;
try
{
    try { progress = 1; Fail("first"); progress = 2; }
    catch (ArgumentException) { Console.WriteLine("wrong handler"); }
    finally { Console.WriteLine($"finally {progress++}"); }
}
catch (InvalidOperationException e) when (Log("filter", progress++) && e.Message == "other") { Console.WriteLine("wrong filter"); }
catch (Exception) when (Fail("inside a filter")) { Console.WriteLine("failed filter"); }
catch (Exception e) when (Log("last filter", progress)) { Show((e.Message, progress)); }

Show(Enumerable.Range(0, 5).Select(n => Outcome(() => Leave(n))));
Show(Outcome(() => { try { return Fail("lost"); } finally { Opaque<Action>(() => throw new FormatException())(); } }));
Show(Survive(3, 2.5, "kept"));

Try(() => Opaque<string?>(null)!.Length);
Try(() => Opaque<int[]?>(null)![0]);
Try(() => Opaque<object?>(null)!.ToString());
Try(() => Opaque<IDisposable?>(null)!.Dispose());
Try(() => Opaque<Action?>(null)!());
Try(() => Opaque<Wide?>(null)!.Last);
Try(() => Unsafe.NullRef<long>());
BadPointers.Run();
Try(() => Fail(null!) ? 0 : throw null!);
Try(() => "abc"[Opaque(3)]);
Try(() => new int[2].AsSpan()[Opaque(-1)]);

try { Outer(); } catch (InvalidOperationException e) { Show(Frames(new StackTrace(e)) + e.TargetSite); }
try { try { Outer(); } catch (InvalidOperationException) { throw; } } catch (InvalidOperationException e) { Show(Frames(new StackTrace(e))); }
ExceptionDispatchInfo? captured = null;
try { Outer(); } catch (InvalidOperationException e) { captured = ExceptionDispatchInfo.Capture(e); }
try { captured!.Throw(); } catch (InvalidOperationException e) { Show(e.StackTrace); }
Show(Where());

AppDomain.CurrentDomain.FirstChanceException += (_, args) =>
{
    if (args.Exception is TimeoutException)
        throw new FormatException("dropped, and the next handler still runs");
};
AppDomain.CurrentDomain.FirstChanceException += (_, args) => Console.WriteLine("first chance " + args.Exception.Message);
Try(() => throw new TimeoutException("late"));
Try(() => Recurse(2000));
Try(() => Exhaust());
AppDomain.CurrentDomain.ProcessExit += (_, _) => Console.WriteLine($"exiting with {Environment.ExitCode}");
return 42;

static bool Fail(string message) => throw new InvalidOperationException(message);
static void Outer() => Inner(1);
static void Inner<T>(T value) => Fail($"from {value}");
static string Frames(StackTrace trace) => Text(trace.GetFrames().Select(f => f.GetMethod()!.Name));
static string Where() => Frames(new StackTrace()) + System.Reflection.MethodBase.GetCurrentMethod()!.Name;
static int Recurse(int depth) => depth == 0 ? (Fail("deep") ? 1 : 0) : Recurse(depth - 1) + 1;

static int Exhaust()
{
    RuntimeHelpers.EnsureSufficientExecutionStack();
    return Exhaust() + 1;
}

static bool Log(string what, int value)
{
    Console.WriteLine($"{what} {value}");
    return true;
}

static string Leave(int way)
{
    string path = "";
    for (int i = 0; i < 2; i++)
    {
        try
        {
            try
            {
                if (way == 0) continue;
                if (way == 1) break;
                if (way == 2) return path + "r";
                if (way == 3) Fail("");
                path += "n";
            }
            catch (InvalidOperationException) { path += "c"; continue; }
            finally { try { path += "f"; Fail(""); } catch (InvalidOperationException) { path += "g"; } }
            path += "a";
        }
        finally { path += "F"; }
    }
    return path;
}

static string Survive(int count, double real, string text)
{
    Span<int> scratch = stackalloc int[count * 100];
    long total = 0;
    for (int i = 0; i < count; i++)
    {
        try { total += i; real *= 2; scratch[i] = i + 1; Fail(""); }
        catch (InvalidOperationException) { total += 100 * scratch[i]; }
    }
    return Text(new object[] { total, real, text });
}

internal sealed class Wide
{
    public Padding Before { get; set; }
    public long Last { get; set; }
    [InlineArray(20000)] internal struct Padding { private long first; }
}

// An access faults in its place among the others, whether or not its value is wanted.
internal static unsafe class BadPointers
{
    public static void Run()
    {
        foreach (nint address in new nint[] { 0, 8 })
        {
            Try(() => Ignore(*(int*)address));
            Try(() => Ignore(((int*)address)[Opaque(1)]));
            Try(() => Ignore(*((int, long)*)address));
            Try(() => Ignore(*(Guid*)address));
            Try(() => Ignore((((int, long)*)address)->Item2));
            Try(() => *(long*)address * 0 + 1);
            Try(() => Handled((int*)address));
            Try(() => Ignore(Unsafe.ReadUnaligned<long>((void*)address)));
            Try(() => { long copy; Unsafe.CopyBlock(&copy, (void*)address, sizeof(long)); });
            Try(() => Ignore(System.Runtime.Intrinsics.Vector128.Load((int*)address)));
            Try(() => Ignore(((TimeSpan*)address)->Ticks));
            Try(() => WantedOnlySometimes(ref *(int*)address, false));
            Try(() => IndexedOnlySometimes((int*)address, 1, false));
            Try(() => BeforeBoundsCheck((int*)address, 1, []));
            Try(() => Ignore(BitConverter.ToInt32(new ReadOnlySpan<byte>((void*)address, 4))));
            int[] steps = [0];
            Try(() => StoreBetween(steps, (int*)address, 1));
            Show(steps);
            Try(() => ClearBetween(steps, (Guid*)address));
            Show(steps);
        }
        // The loops first get hot, so that they have their fast copies.
        int* good = stackalloc int[64];
        for (int round = 0; round < 2000; round++)
            Ignore(FillBoth(new int[64], good) + FromFarAhead(good + 2048, 64) + Indexed(good, 64, false) + Stepped(good, 64, false) + Walked(good, good + 64, false));
        foreach (nint address in new nint[] { 0, 8 })
        {
            Try(() => Indexed((int*)address, 64, false));
            Try(() => Stepped((int*)address, 64, false));
            Try(() => Walked((int*)address, (int*)address + 64, false));
            Try(() => Indexed((int*)address, 0, true));
            Try(() => FromFarAhead((int*)address + 2048, 64));
            int[] filled = new int[64];
            Try(() => FillBoth(filled, (int*)address));
            Show(filled.Sum());
        }
    }

    private static int Ignore<T>(T value) => 1;

    [MethodImpl(MethodImplOptions.NoInlining)]
    private static int Handled(int* place)
    {
        try { return Ignore(*place); }
        catch (NullReferenceException) { return -1; }
    }

    [MethodImpl(MethodImplOptions.NoInlining)]
    private static int WantedOnlySometimes(ref int place, bool isWanted)
    {
        int value = place;
        return isWanted ? Opaque(value) : 0;
    }

    [MethodImpl(MethodImplOptions.NoInlining)]
    private static int IndexedOnlySometimes(int* items, int index, bool isWanted)
    {
        int value = items[index];
        return isWanted ? Opaque(value) : 0;
    }

    [MethodImpl(MethodImplOptions.NoInlining)]
    private static int BeforeBoundsCheck(int* items, int index, int[] others)
    {
        int value = items[index];
        return others[index] + value;
    }

    [MethodImpl(MethodImplOptions.NoInlining)]
    private static int Indexed(int* items, int count, bool isWanted)
    {
        int sum = 0;
        for (int i = 0; i < count; i++)
            sum += items[i] & 0;
        return isWanted ? Opaque(sum) : 0;
    }

    [MethodImpl(MethodImplOptions.NoInlining)]
    private static void StoreBetween(int[] steps, int* items, int index)
    {
        steps[0] = 1;
        items[index] = 2;
        steps[0] = 3;
    }

    [MethodImpl(MethodImplOptions.NoInlining)]
    private static void ClearBetween(int[] steps, Guid* place)
    {
        steps[0] = 4;
        *place = default;
        steps[0] = 5;
    }

    [MethodImpl(MethodImplOptions.NoInlining)]
    private static int FromFarAhead(int* items, int count)
    {
        for (int i = 0; i < count; i++)
            Ignore(items[i - 2048]);
        return 0;
    }

    [MethodImpl(MethodImplOptions.NoInlining)]
    private static int FillBoth(int[] first, int* second)
    {
        for (int i = 0; i < first.Length; i++)
            (first[i], second[i]) = (1, 2);
        return 0;
    }

    [MethodImpl(MethodImplOptions.NoInlining)]
    private static int Stepped(int* next, int count, bool isWanted)
    {
        int last = 0;
        for (int i = 0; i < count; i++)
            last = *next++;
        return isWanted ? Opaque(last) : 0;
    }

    [MethodImpl(MethodImplOptions.NoInlining)]
    private static int Walked(int* next, int* end, bool isWanted)
    {
        int last = 0;
        while (next < end)
            last = *next++;
        return isWanted ? Opaque(last) : 0;
    }
}
