using System;
using System.Collections.Concurrent;
using System.Collections.Generic;
using System.Globalization;
using System.Linq;
using System.Text;
using System.Text.RegularExpressions;
using System.Threading.Tasks;

// Each workload takes some milliseconds and returns a number that every runtime must agree on.
internal static partial class Workloads
{
    private static readonly int[] Numbers = MakeNumbers(200_000);
    private static readonly string[] Words = Numbers.Take(50_000).Select(n => "w" + (n % 20_000).ToString("x", CultureInfo.InvariantCulture)).ToArray();
    private static readonly string Prose = string.Join(" ", Words.Select((w, i) => i % 50 == 0 ? w + "@example.org" : w));
    private static readonly Regex Address = new(@"(\w+)@(\w+)\.org"), CompiledAddress = new(@"(\w+)@(\w+)\.org", RegexOptions.Compiled);

    public static long ShortLivedObjects()
    {
        long total = 0;
        for (int i = 0; i < 200; i++)
            total += Tree.Build(12).Count();
        return total;
    }

    public static long LongLivedObjects()
    {
        var kept = new Tree[4096];
        for (int i = 0; i < 40_000; i++)
            kept[Numbers[i] % kept.Length] = Tree.Build(5);
        return kept.Sum(tree => tree?.Count() ?? 0);
    }

    public static long Sieve()
    {
        var composite = new bool[3_000_000];
        long count = 0;
        for (int i = 2; i < composite.Length; i++)
        {
            if (composite[i])
                continue;
            count++;
            for (int j = i * 2; j < composite.Length; j += i)
                composite[j] = true;
        }
        return count;
    }

    public static long Matrices()
    {
        const int Size = 200;
        double[][] a = Enumerable.Range(0, Size).Select(i => Numbers.Skip(i).Take(Size).Select(n => n % 10.0).ToArray()).ToArray();
        var product = new double[Size, Size];
        for (int i = 0; i < Size; i++)
            for (int j = 0; j < Size; j++)
            {
                double sum = 0;
                for (int k = 0; k < Size; k++)
                    sum += a[i][k] * a[k][j];
                product[i, j] = sum;
            }
        return (long)product[17, 23];
    }

    public static long StructMath()
    {
        Point[] positions = Numbers.Take(60).Select(n => new Point(n % 100, n % 77, n % 31 + n * 1e-9)).ToArray();
        for (int step = 0; step < 300; step++)
            for (int i = 0; i < positions.Length; i++)
            {
                Point pull = default;
                foreach (Point other in positions)
                {
                    Point offset = other - positions[i];
                    pull += offset * (0.01 / Math.Sqrt(offset.SquaredLength + 1));
                }
                positions[i] += pull;
            }
        return (long)positions[0].SquaredLength;
    }

    public static long Recursion() => Fibonacci(32);

    public static long VirtualCalls()
    {
        Shape[] shapes = Enumerable.Range(0, 1000).Select(n => n % 10 == 0 ? new Circle(n) : (Shape)new Square(n)).ToArray();
        long total = 0;
        for (int round = 0; round < 3000; round++)
            foreach (Shape shape in shapes)
                total += shape.Area();
        return total;
    }

    public static long InterfacesAndCasts()
    {
        object[] things = Enumerable.Range(0, 1000).Select(n => n % 3 == 0 ? new Circle(n) : n % 3 == 1 ? new Square(n) : (object)n).ToArray();
        long total = 0;
        for (int round = 0; round < 2000; round++)
            foreach (object thing in things)
                total += thing is IMeasured measured ? measured.Area() : (int)thing;
        return total;
    }

    public static long Sorting()
    {
        int[] numbers = (int[])Numbers.Clone();
        Array.Sort(numbers);
        var words = new List<string>(Words);
        words.Sort((a, b) => string.CompareOrdinal(a, b));
        return numbers[1000] + words[1000].Length;
    }

    public static long IntegerDictionary()
    {
        var counts = new Dictionary<int, int>();
        for (int round = 0; round < 4; round++)
            foreach (int n in Numbers)
                counts[n % 50_000] = counts.TryGetValue(n % 50_000, out int count) ? count + 1 : 1;
        return counts.Count;
    }

    public static long StringDictionary()
    {
        var counts = new Dictionary<string, int>();
        for (int round = 0; round < 4; round++)
            foreach (string word in Words)
                counts[word] = counts.TryGetValue(word, out int count) ? count + 1 : 1;
        return counts.Count;
    }

    public static long StringSearch()
    {
        long total = 0;
        for (int round = 0; round < 5; round++)
            total += Prose.Split(' ').Length + Prose.Replace("example", "test").ToUpperInvariant().IndexOf("MISSING", StringComparison.Ordinal)
                + Encoding.UTF8.GetString(Encoding.UTF8.GetBytes(Prose)).Length;
        return total;
    }

    public static long FormatAndParse()
    {
        var text = new StringBuilder();
        long total = 0;
        foreach (int n in Numbers.Take(30_000))
        {
            text.AppendFormat(CultureInfo.InvariantCulture, "{0,8}:{1:F2};", n, n / 4.0);
            total += int.Parse(n.ToString(CultureInfo.InvariantCulture), CultureInfo.InvariantCulture);
        }
        return total + text.Length;
    }

    public static long Linq() => Numbers.Where(n => n % 3 != 0).Select(n => (Key: n % 1000, Value: (long)n)).GroupBy(pair => pair.Key)
        .Select(group => group.Sum(pair => pair.Value)).OrderBy(sum => sum).Skip(10).First();

    public static long RegexInterpreted() => Address.Matches(Prose).Cast<Match>().Sum(match => match.Groups[1].Length);

    public static long RegexCompiled() => CompiledAddress.Matches(Prose).Cast<Match>().Sum(match => match.Groups[1].Length);

#if !MONO
    public static long Json()
    {
        Row[] rows = Words.Take(5000).Select((word, i) => new Row(i, word, i / 8.0, [i, i + 1, i + 2])).ToArray();
        return System.Text.Json.JsonSerializer.Deserialize<Row[]>(System.Text.Json.JsonSerializer.Serialize(rows))!.Sum(row => row.Tags[2]);
    }

    private sealed record Row(int Id, string Name, double Score, List<int> Tags);
#endif

    public static long Exceptions()
    {
        long caught = 0;
        for (int i = 0; i < 2000; i++)
        {
            try { Descend(5); }
            catch (InvalidOperationException) { caught++; }
        }
        return caught;
    }

    public static long Async() => Task.Run(async () =>
    {
        long total = 0;
        for (int i = 0; i < 100_000; i++)
            total += await Step(i);
        return total;
    }).Result;

    public static long Threads()
    {
        var totals = new ConcurrentDictionary<int, int>();
        object gate = new();
        long total = 0;
        Parallel.For(0, Numbers.Length, i =>
        {
            int value = totals.GetOrAdd(Numbers[i] % 5000, key => key * 2);
            if (i % 8 == 0)
                lock (gate) total += value;
        });
        return total;
    }

    private static int[] MakeNumbers(int count)
    {
        uint state = 1;
        return Enumerable.Range(0, count).Select(_ => (int)((state = state * 1664525 + 1013904223) >> 8)).ToArray();
    }

    private static int Fibonacci(int n) => n < 2 ? n : Fibonacci(n - 1) + Fibonacci(n - 2);

    private static int Descend(int depth) => depth == 0 ? throw new InvalidOperationException("bottom") : Descend(depth - 1) + 1;

    private static async Task<int> Step(int i)
    {
        if (i % 10 == 0)
            await Task.Yield();
        return i;
    }

    private sealed class Tree(Tree? left, Tree? right)
    {
        public static Tree Build(int depth) => depth == 0 ? new Tree(null, null) : new Tree(Build(depth - 1), Build(depth - 1));
        public int Count() => left == null ? 1 : 1 + left.Count() + right!.Count();
    }

    private readonly struct Point(double x, double y, double z)
    {
        private readonly double x = x, y = y, z = z;
        public double SquaredLength => x * x + y * y + z * z;
        public static Point operator +(Point a, Point b) => new(a.x + b.x, a.y + b.y, a.z + b.z);
        public static Point operator -(Point a, Point b) => new(a.x - b.x, a.y - b.y, a.z - b.z);
        public static Point operator *(Point a, double scale) => new(a.x * scale, a.y * scale, a.z * scale);
    }

    private interface IMeasured { int Area(); }
    private abstract class Shape : IMeasured { public abstract int Area(); }
    private sealed class Circle(int radius) : Shape { public override int Area() => 3 * radius * radius; }
    private sealed class Square(int side) : Shape { public override int Area() => side * side; }
}
