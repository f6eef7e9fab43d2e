using System.Diagnostics;
using System.Threading;

// Code that is hot enough to be compiled again, and then meets what its profile did not foresee.
internal static class Tiers
{
    private const int Long = 400_000, Often = 20_000;
    private static readonly int[] Table = [3, 1, 4, 1, 5];
    private static readonly (int Scale, string Name) Pair = (7, "seven");

    private static void Main()
    {
        Show(LeavesLoopsWithEveryKindOfVariable(3, new Wide { Last = 2 }));
        Show(LeavesLoopInsideHandlers());
        Show(RunsInPhases());
        Show(AlternatesBetweenLoops());
        Show(FramesAfterLongLoop());
        LoopEdges();
        Guesses();
        Show(Repeat(Temporaries));
        Show(Repeat(i => Table[i % Table.Length] * Pair.Scale + Pair.Name.Length + Table[0]++));
        Show(Repeat(Filtered));
        Show(Repeat(i => ThroughPointer(ref i % 1000 == 999 ? ref Unsafe.NullRef<int>() : ref Table[1])));
        Repeat(i => Crowded(ref Table[2], i, 2, 3, 4, 5));
        Try(() => Crowded(ref Unsafe.NullRef<int>(), 1, 2, 3, 4, 5));
        Show(KeepsWhatItIndexes());
        Enumerators();
        ArraysAsInterfaces();
        Saturation();
        LeavesTheUsualWay();
        Delegates();
        Show(Repeat(i => { try { return Guarded(i); } catch (FormatException) { return -cleanups; } }));
        Show(Repeat(NullsInProtectedBlocks));
        Try(() => { try { throw new FormatException(); } finally { while (Opaque(false)) { } } });
        Try(() => { try { try { Opaque(1); } finally { Opaque(2); } } finally { while (Opaque(false)) { } } });
    }

    private static void ArraysAsInterfaces()
    {
        IList<object>[] lists = [new string[] { "one", "three" }, new object[] { 1, "" }, Array.Empty<string>(), new List<object> { 2 }];
        IList<uint> unsigned = (IList<uint>)(object)Table;
        Show(Repeat(i =>
        {
            IList<object> list = lists[i < Often / 2 ? 0 : i % lists.Length];
            long total = unsigned[i % unsigned.Count] + ((ICollection<int>)new[] { i, 1 }).Count;
            foreach (object item in list)
                total += item.ToString()!.Length;
            try { list[0] = i % 1000 == 0 ? i : "two"; }
            catch (SystemException e) { total += e.GetType().Name.Length; }
            return total;
        }));
    }

    private sealed class Stage
    {
        public Func<int, int> Step = n => n + 1;
        public int Position;
    }

    // The guesses hold for thousands of trips at a time, and what they rest on changes in the middle of the loop.
    private static void LeavesTheUsualWay()
    {
        [MethodImpl(MethodImplOptions.NoInlining)]
        static long Run(Stage stage, int[] values, int change)
        {
            long total = 0;
            double scale = 1;
            for (stage.Position = 0; total >= 0;)
            {
                while (stage.Position < values.Length - 1 && values[stage.Position] % 3 == 0)
                    stage.Position++;
                total += stage.Step(values[stage.Position]);
                scale += 0.5;
                if (++stage.Position == change)
                    stage.Step = n => Opaque(n) * ++stage.Position % 7;
                if (stage.Position == values.Length)
                    break;
            }
            return total + (long)scale;
        }

        int[] values = [.. Enumerable.Range(0, 20_000).Select(n => n is > 9000 and < 15_000 ? 3 : n)];
        for (int round = 0; round < 300; round++)
            Run(new(), values, -1);
        foreach (int change in new[] { -1, 2, 5, 6002, 8999, 19_997, 19_998 })
            Try(() => Run(new(), values, change));
        Show(Repeat(i => Enumerable.Range(i, 60).Where(n => n % 3 != 0).Select(n => (long)n * i).Sum()));
    }

    private static void Saturation()
    {
        double[] edges = [1.9, -1.9, double.NaN, 2147483647.5, 2147483648, -2147483648.5, -2147483649, 1e19, -1e19, double.NegativeInfinity, long.MinValue];
        double[] doubles = [.. Enumerable.Range(0, 67).Select(i => edges[i % edges.Length])];
        float[] singles = [.. doubles.Select(value => (float)value)];
        int[] results = new int[doubles.Length];
        Show(Repeat(round =>
        {
            for (int i = 0; i < results.Length; i++)
                results[i] = (int)doubles[i] ^ (int)singles[i] >> 1;
            return results[round % results.Length] + (long)doubles[round % edges.Length] / 7 + (long)singles[round % edges.Length] / 9;
        }));
    }

    private static int cleanups;

    private static int Twice(string text) => 2 * text.Length;
    private static int Joined(string first, string second) => (first + second).Length;

    // A static method is guessed, and then comes every other kind of delegate.
    private static void Delegates()
    {
        Func<string, int> plain = Twice;
        Func<string, int>[] kinds = [plain, plain + (text => -1), "own".IndexOf, typeof(string).GetProperty("Length")!.GetMethod!.CreateDelegate<Func<string, int>>(),
            ((Delegate)Joined).Method.CreateDelegate<Func<string, int>>("closed")];
        Show(Repeat(i => kinds[i < Often / 2 ? 0 : i % kinds.Length]("wn")));
    }

    // Small enough to be inlined, with both its handlers.
    private static int Guarded(int i)
    {
        try
        {
            try { return i % 997 == 996 ? throw new FormatException() : i % 3 == 0 ? i : -i; }
            finally { for (int n = i % 3; n > 0; n--) cleanups += n; }
        }
        finally { cleanups ^= i; }
    }

    private static long NullsInProtectedBlocks(int i)
    {
        int[]? first = i % 101 == 100 ? null : Table, second = i % 103 == 102 ? null : Table;
        int progress = 0;
        try
        {
            progress = first!.Length;
            try { progress += second![1]; }
            catch (NullReferenceException) { progress += 100; }
        }
        catch (NullReferenceException) { progress += 1000; }
        return progress;
    }

    private sealed class Countdown(int left) : IEnumerable<int>, IEnumerator<int>
    {
        public int Current => left == 77 ? throw new FormatException() : left;
        object System.Collections.IEnumerator.Current => Current;
        public bool MoveNext() => --left % 5 > 0;
        public void Dispose() => cleanups += left;
        public void Reset() => left = 4;
        public IEnumerator<int> GetEnumerator() => new Countdown(left);
        System.Collections.IEnumerator System.Collections.IEnumerable.GetEnumerator() => GetEnumerator();
    }

    // Gives an enumerator of the guessed type that is really in the heap.
    private sealed class Borrower(IEnumerable<int> lender) : IEnumerable<int>
    {
        public IEnumerator<int> GetEnumerator() => Opaque(lender.GetEnumerator());
        System.Collections.IEnumerator System.Collections.IEnumerable.GetEnumerator() => GetEnumerator();
    }

    private static long Total(IEnumerable<int> numbers)
    {
        long total = 0;
        foreach (int n in numbers)
            total = total * 3 + n;
        return total;
    }

    private static long TotalWithTypeTest(IEnumerable<int> numbers)
    {
        long total = 0;
        using IEnumerator<int> walker = numbers.GetEnumerator();
        while (walker.MoveNext())
            total += walker is Countdown ? walker.Current : 1000;
        return total;
    }

    // Two enumerators from one allocation are alive together.
    private static long Overlapping(IEnumerable<int> numbers)
    {
        long total = 0;
        IEnumerator<int>? last = null;
        for (int i = 0; i < 3; i++)
        {
            IEnumerator<int> next = numbers.GetEnumerator();
            total = total * 7 + (next.MoveNext() ? next.Current : 0) + (last != null && last.MoveNext() ? last.Current : 0);
            last = next;
        }
        return total;
    }

    private static IEnumerable<int> Yielded(int count)
    {
        try
        {
            for (int i = 0; i < count; i++)
                yield return i == 6 ? throw new FormatException() : i;
        }
        finally { cleanups += count; }
    }

    private static void Enumerators()
    {
        static IEnumerable<int> Source(int i) => i < Often / 2 || i % 4 == 0 ? new Countdown(i % 100)
            : i % 4 == 1 ? new Borrower(new Countdown(i % 100)) : i % 4 == 2 ? Table : new List<int>(Table[..(i % 5)]);
        foreach (Func<IEnumerable<int>, long> use in new[] { Total, TotalWithTypeTest, Overlapping })
            Show(Repeat(i => { try { return use(Source(i)); } catch (FormatException) { return cleanups; } }));
        Show(Repeat(i =>
        {
            long total = 0;
            try
            {
                foreach (int n in Yielded(i % 200 == 0 ? 9 : i % 5))
                    total += n;
            }
            catch (FormatException) { total -= cleanups; }
            return total;
        }));
    }

    private static long Repeat(Func<int, long> step)
    {
        long hash = 0;
        for (int i = 0; i < Often; i++)
            hash = hash * 31 + step(i);
        return hash;
    }

    private static unsafe Wide LeavesLoopsWithEveryKindOfVariable(int argument, Wide wide)
    {
        int pointedAt = 0, copied = 1;
        ref int alias = ref Opaque(true) ? ref pointedAt : ref copied;
        Span<int> cells = stackalloc int[4];
        List<int>.Enumerator walker = new List<int>(Table).GetEnumerator();
        (byte Small, double Real) pair = (1, 0.5);
        fixed (int* pinned = Table)
            for (int i = 0; i < Long; i++)
            {
                alias += argument++ & 3;
                copied ^= pointedAt;
                cells[i & 3] += pinned[i % 5];
                pair = ((byte)(pair.Small * 3), pair.Real + 1);
                wide.Last += i % 90_000 == 0 && walker.MoveNext() ? walker.Current : 0;
            }
        return wide with { First = $"{pointedAt} {copied} {cells[2]} {pair} {argument}" };
    }

    private static string LeavesLoopInsideHandlers()
    {
        string log = "";
        int i = 0;
        try
        {
            try
            {
                for (long sum = 0; ; i++)
                    sum += Long / (Long - i);
            }
            finally { log += $"finally {i}, "; }
        }
        catch (DivideByZeroException) when ((log += $"filter {i}, ").Length > 0)
        {
            return log + "caught";
        }
    }

    private static long RunsInPhases()
    {
        long total = 0;
        for (int i = 0; i < Long; i++)
            total += i ^ 5;
        for (int i = 0; i < 3; i++)
            for (int j = 0; j < 6_000_000; j++)
                total += j % 3 == i ? 1 : 0;
        foreach (int n in Enumerable.Range(0, Long))
            total -= n;
        return total;
    }

    // Each loop is first reached from code whose profile lacks it.
    private static long AlternatesBetweenLoops()
    {
        long total = 0;
        for (int round = 0; round < 400_000; round++)
        {
            for (int i = round < 100_000 ? 9 : 0; i < 9; i++)
                total += Opaque(i);
            for (int i = round < 200_000 ? 9 : 0; i < 9; i++)
                total ^= Opaque(round);
        }
        return total;
    }

    [MethodImpl(MethodImplOptions.NoInlining)]
    private static int FramesAfterLongLoop()
    {
        for (int i = 0; ; i++)
            if (Opaque(i) == Long)
                return new StackTrace().GetFrames().Count(frame => frame.GetMethod()!.Name == nameof(FramesAfterLongLoop));
    }

    private static void LoopEdges()
    {
        (int Start, int End, int Shift, int Step)[] cases = [(0, 100, 0, 1), (0, 100, 1, 1), (0, 100, -1, 1), (5, 101, 0, 3), (-1, 9, 1, 1), (50, 0, 0, 1),
            (int.MaxValue - 40, int.MaxValue, int.MinValue + 41, 7), (9, 60, 0, -1), (1, 99, 0, int.MaxValue), (0, 64, int.MaxValue, 1),
            (int.MinValue, int.MinValue + 40, int.MinValue + 2, 1), (-9, 70, 0, 1)];
        Func<int[], int[]?, int, int, int, int, long>[] loops = [Shifted, Strided, Conditional, ThroughFields, Inclusive, Downward, DownwardByThree, DownwardUnsigned];
        foreach (var loop in loops)
        {
            Repeat(_ => loop(new int[100], new int[100], 0, 90, 1, 1));
            foreach (var (start, end, shift, step) in cases)
                for (int source = 0; source < 3; source++)
                {
                    int[] to = [.. Enumerable.Range(1, 100)];
                    int[]? from = source == 0 ? to : source == 1 ? [.. Enumerable.Range(7, 70)] : null;
                    Show($"{Outcome(() => loop(to, from, start, end, shift, step))} {to.Aggregate((hash, n) => hash * 31 + n)}", loop.Method.Name);
                }
        }
    }

    private static long Shifted(int[] to, int[]? from, int start, int end, int shift, int step)
    {
        for (int i = start; i < end; i++)
            to[i + shift] += from![i] * step;
        return 0;
    }

    private static long Strided(int[] to, int[]? from, int start, int end, int shift, int step)
    {
        int i = start;
        for (; i < end; i += step)
            to[i + shift] = i;
        return i;
    }

    private static long Conditional(int[] to, int[]? from, int start, int end, int shift, int step)
    {
        long sum = 0;
        for (int i = start; i < end; i++)
        {
            if (from != null && i >= shift)
                sum += from[i - shift];
            if ((to[i]++ ^ step) == 97)
                return -sum;
        }
        return sum;
    }

    private static long ThroughFields(int[] to, int[]? from, int start, int end, int shift, int step)
    {
        StrongBox<int[]?> first = Opaque(new StrongBox<int[]?>(to)), second = Opaque(step == 3 ? first : new(from));
        object unknown = shift == 0 ? "text" : first;
        long sum = 0;
        for (int i = start; i < end; i++)
        {
            sum += first.Value![i] + (unknown is StrongBox<int[]?> box ? box.Value!.Length : 0);
            second.Value = i == 20 ? from : second.Value;
        }
        return sum;
    }

    private static long Inclusive(int[] to, int[]? from, int start, int end, int shift, int step)
    {
        long sum = 0;
        Span<int> span = to;
        for (int i = start; i <= end; i++)
            sum += (uint)(i + shift) + (span[i + shift] = i);
        return sum;
    }

    private static long Downward(int[] to, int[]? from, int start, int end, int shift, int step)
    {
        for (int i = end - 1; i >= start; i--)
            to[i + shift] += from![i] * step;
        return 0;
    }

    private static long DownwardByThree(int[] to, int[]? from, int start, int end, int shift, int step)
    {
        long sum = 0;
        Span<int> span = to;
        int i = end;
        for (; i > start; i -= 3)
            sum += (uint)(i - 50) + (long)(i - shift) + (span[i + shift] = i);
        return sum + i;
    }

    private static long DownwardUnsigned(int[] to, int[]? from, int start, int end, int shift, int step)
    {
        uint i = (uint)end - 1;
        for (; i > (uint)start && to[(int)i + shift] != 60 * step; i--)
            to[(int)i + shift]++;
        return i;
    }

    private static void Guesses()
    {
        static long Measure(object value, Func<object, int> measure) =>
            value.GetHashCode() + (value is IComparable<int> number ? number.CompareTo(5) : 9) + measure(value);

        Show(Repeat(i => Measure(i, _ => 1)));
        Animal[] animals = [new Cat(), new Dog(), new Animal()];
        long Legs(int i) => animals[i % 3].Legs();
        Show(Repeat(Legs));
        animals[1] = (Animal)Activator.CreateInstance(Type.GetType("Tiers+Hen")!)!;
        Show(Repeat(Legs));
        Func<object, int> twice = _ => 2;
        foreach (object value in new object[] { 7L, 'c', DayOfWeek.Friday, null! })
            foreach (Func<object, int> measure in new[] { twice, twice + (_ => 3), Convert.ToInt32, null! })
                Try(() => Measure(value, measure));
    }

    private static long Temporaries(int i)
    {
        int[] small = [i, 0, 2];
        object boxed = i * 3L;
        var cell = new StrongBox<int>();
        Func<int, int> add = n => cell.Value += n + small[n % 3];
        for (int n = 0; n < 3; n++)
            small[new StrongBox<int>().Value++ + n] += add(n);
        return (long)boxed + small[i % 3] + cell.Value;
    }

    private static long Filtered(int i)
    {
        long progress = 1;
        try
        {
            progress *= 3;
            progress += Table[i % 16 == 0 ? 9 : 1];
        }
        catch (Exception) when ((progress += 100) < 0 || i % 32 == 0) { progress *= 5; }
        catch (IndexOutOfRangeException) { progress *= 7; }
        finally { progress++; }
        return progress;
    }

    private static long ThroughPointer(ref int place)
    {
        try { return place; }
        catch (NullReferenceException) { return -1; }
    }

    // It calls nothing, and needs registers that it must save.
    [MethodImpl(MethodImplOptions.NoInlining)]
    private static long Crowded(ref int place, long a, long b, long c, long d, long e)
    {
        long f = a * b, g = b * c, h = c * d, i = d * e, j = Volatile.Read(ref place);
        return (a * j ^ b + j) + (c * j ^ d + j) + (e * j ^ f + j) + (g * j ^ h + j) + (i * j ^ Volatile.Read(ref place));
    }

    private static long KeepsWhatItIndexes()
    {
        static long Sum(int offset)
        {
            long[] values = Opaque(Enumerable.Range(0, 20).Select(n => (long)n).ToArray());
            long sum = 0;
            for (long k = offset; k < offset + 20; k++)
                sum += Unsafe.Add(ref System.Runtime.InteropServices.MemoryMarshal.GetArrayDataReference(values), (nint)(k - offset)) + Opaque(new long[20]).Length;
            return sum;
        }

        return Enumerable.Range(0, 500).Sum(_ => Sum(100_000));
    }

    private class Animal { public virtual int Legs() => 4; }
    private sealed class Cat : Animal;
    private sealed class Dog : Animal;
    private sealed class Hen : Animal { public override int Legs() => 2; }

    private record struct Wide(string First, long A, long B, long C, long D, long E, long F, long G, long H, long Last);
}
