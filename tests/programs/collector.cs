using System.Runtime.InteropServices;

var random = new Random(1);
var table = new Node?[2000];
long checksum = 0;
for (int step = 0; step < 60000; step++)
{
    int index = random.Next(table.Length);
    // Sizes on both sides of a line and of the large-object limit, stored into objects that are already old.
    var node = new Node(step, new byte[step % 997 == 0 ? random.Next(40000) : random.Next(300)], table[random.Next(table.Length)]?.Label);
    node.Payload.AsSpan().Fill((byte)step);
    if (table[index] is { } old)
    {
        checksum += old.Payload.Length == 0 ? 0 : old.Payload[^1] + (old.Next?.Id ?? 0);
        old.Next = null;
    }
    table[random.Next(table.Length)]?.Next = node;
    table[index] = node;
}
Show(checksum);

// The handles of dead delegates' function pointers are used again, for young ones.
unsafe
{
    for (int i = 0; i < 1500; i++)
    {
        int offset = i;
        Adder adder = value => value + offset;
        checksum += ((delegate* unmanaged<int, int>)Marshal.GetFunctionPointerForDelegate(adder))(1);
        GC.KeepAlive(adder);
        if (i % 500 == 0)
            GC.Collect();
    }
}
Show(checksum);

Show(SurvivesThroughInteriorPointer());
// Enough for several threads to mark.
if (Environment.GetEnvironmentVariable("CLOISTER_GC_STRESS") == null)
{
    var crowd = new SortedSet<string>(Enumerable.Range(0, 400_000).Select(n => $"{n}"), StringComparer.Ordinal);
    GC.Collect();
    if (crowd.Select(text => new string(text.AsSpan())).Sum(long.Parse) != 79_999_800_000)
        Show("objects were lost");
}
var (weak, tracking, dependents, key) = MakeGarbage();
GC.Collect();
Show(weak.Count(w => w.IsAlive) < 5);
GC.WaitForPendingFinalizers();
Show(Finalizable.Finalized is > 95 and <= 100 && tracking.Count(w => w.IsAlive) > 95);
Finalizable.Resurrected.Clear();
GC.Collect();
Show(tracking.Count(w => w.IsAlive) < 5);
Show(dependents.Count() < 5 && dependents.TryGetValue(key, out object? value) && value is string);

byte[] buffer = new byte[10];
GCHandle pin = GCHandle.Alloc(buffer, GCHandleType.Pinned);
nint address = pin.AddrOfPinnedObject();
GC.Collect();
Marshal.WriteByte(address, 3, 9);
pin.Free();
Show((buffer[3], GC.MaxGeneration, GC.CollectionCount(2) >= 3, GC.GetTotalMemory(false) > 0, GC.AllocateArray<int>(3, pinned: true).Length));
long before = GC.GetAllocatedBytesForCurrentThread();
Opaque(new long[10]);
Show(GC.GetAllocatedBytesForCurrentThread() - before >= 104);
Show(ReferenceEquals(string.Intern(new string("interned".AsSpan())), "interned"));

[MethodImpl(MethodImplOptions.NoInlining)]
static int SurvivesThroughInteriorPointer()
{
    ref int last = ref Opaque(Enumerable.Range(0, 100).ToArray())[99];
    for (int i = 0; i < 3; i++)
    {
        GC.Collect();
        Opaque(Enumerable.Repeat(-1, 100).ToArray());
    }
    return last;
}

// Stack scanning is conservative, so the checks above allow for a few stragglers.
[MethodImpl(MethodImplOptions.NoInlining)]
static (WeakReference[], WeakReference[], ConditionalWeakTable<object, object>, object) MakeGarbage()
{
    var objects = Enumerable.Range(0, 100).Select(_ => new Finalizable()).ToArray();
    var dependents = new ConditionalWeakTable<object, object>();
    object key = new();
    dependents.Add(key, new string('x', 3));
    for (int i = 0; i < 100; i++)
    {
        object cyclic = new();
        dependents.Add(cyclic, new[] { cyclic });
        new Finalizable().Dispose();
    }
    var result = (objects.Select(o => new WeakReference(o)).ToArray(), objects.Select(o => new WeakReference(o, true)).ToArray(), dependents, key);
    Array.Clear(objects);
    return result;
}

internal sealed class Node(int id, byte[] payload, string? inherited)
{
    public int Id => id;
    public byte[] Payload => payload;
    public string Label { get; } = inherited ?? Text(id);
    public Node? Next { get; set; }
}

internal sealed class Finalizable : IDisposable
{
    public static int Finalized { get; private set; }
    // It must not grow: one stale word that pointed at a discarded array would keep dozens alive.
    public static List<object> Resurrected { get; } = new(100);

    ~Finalizable()
    {
        Finalized++;
        Resurrected.Add(this);
    }

    public void Dispose() => GC.SuppressFinalize(this);
}

internal delegate int Adder(int value);
