#if !MONO
using System;
using System.Collections.Concurrent;
using System.Collections.Generic;
using System.Collections.Immutable;
using System.Globalization;
using System.Linq;
using System.Text;
using System.Text.Json.Nodes;
using System.Threading.Channels;
using System.Threading.Tasks;

// Everyday use of the class library, through its interfaces.
internal static partial class Workloads
{
    private static readonly Lazy<List<Order>> Orders = new(MakeOrders);

    private static List<Order> MakeOrders() => [.. Numbers.Take(30_000).Select((n, i) => new Order(i, Words[n % 700], n % 1000 / 4m, n % 13))];

    public static long LinqReport() => Orders.Value.Where(order => order.Quantity > 2).GroupBy(order => order.Customer)
        .Select(group => new { group.Key, Total = group.Sum(order => order.Quantity), Last = group.Max(order => order.Id) })
        .OrderByDescending(row => row.Total).ThenBy(row => row.Last).Take(20).ToList().Sum(row => row.Total);

    public static long LinqJoins()
    {
        Dictionary<string, int> regions = Words.Take(700).Distinct().ToDictionary(word => word, word => word.Length);
        return Orders.Value.Join(regions, order => order.Customer, pair => pair.Key, (order, pair) => order.Quantity * pair.Value)
            .Zip(Numbers, (a, b) => a + b % 3).SelectMany(n => new[] { n, n + 1 }).Where(n => n % 2 == 0).Aggregate(0L, (sum, n) => sum + n);
    }

    public static long SmallSequences()
    {
        IEnumerable<int>[] rows = [.. Enumerable.Range(0, 2000).Select(i => Numbers.Skip(i).Take(i % 7).ToList())];
        long total = 0;
        for (int round = 0; round < 60; round++)
            foreach (IEnumerable<int> row in rows)
                total += CountOdd(row) + (row.Any(n => n % 5 == round % 5) ? 1 : 0);
        return total;
    }

    public static long Decimals() => (long)Orders.Value.Sum(order => decimal.Round(order.Price * order.Quantity * 1.2m / 7, 2));

    public static long ShortestPaths()
    {
        const int Count = 20_000;
        List<(int To, int Cost)>[] edges = [.. Enumerable.Range(0, Count).Select(_ => new List<(int, int)>())];
        for (int i = 0; i < 4 * Count; i++)
            edges[i % Count].Add((Numbers[i] % Count, Numbers[i + 1] % 100));
        var best = new Dictionary<int, int>();
        var waiting = new PriorityQueue<int, int>([(0, 0)]);
        while (waiting.TryDequeue(out int node, out int cost))
            if (best.TryAdd(node, cost))
                foreach ((int to, int more) in edges[node])
                    waiting.Enqueue(to, cost + more);
        return best.Values.Sum();
    }

    public static long RecordKeys()
    {
        var seen = new Dictionary<Order, int>();
        foreach (Order order in Orders.Value)
        {
            Order key = order with { Id = order.Id % 5, Price = 0 };
            seen[key] = seen.GetValueOrDefault(key) + 1;
        }
        return seen.Count;
    }

    public static long ImmutableCollections()
    {
        ImmutableDictionary<int, int> map = ImmutableDictionary<int, int>.Empty;
        ImmutableList<int> list = [];
        foreach (int n in Numbers.AsSpan(0, 8000))
            (map, list) = (map.SetItem(n % 3000, n), list.Add(n % 10));
        return map.Count + list.Sum();
    }

    public static long JsonNodes()
    {
        var rows = new JsonArray([.. Orders.Value.Take(2500).Select(order => new JsonObject { ["id"] = order.Id, ["who"] = order.Customer, ["tags"] = new JsonArray(1, 2) })]);
        return JsonNode.Parse(rows.ToJsonString())!.AsArray().Sum(row => (long)row!["id"]! + row["tags"]!.AsArray().Count);
    }

    public static long DatesAndEnums()
    {
        long total = 0;
        foreach (int n in Numbers.AsSpan(0, 8000))
        {
            string text = DateTime.UnixEpoch.AddMinutes(n).ToString("yyyy-MM-dd HH:mm", CultureInfo.InvariantCulture);
            total += (int)Enum.Parse<DayOfWeek>(DateTime.Parse(text, CultureInfo.InvariantCulture).DayOfWeek.ToString());
        }
        return total;
    }

    public static long Tokenizer()
    {
        var counts = new SortedSet<string>(StringComparer.OrdinalIgnoreCase);
        var word = new StringBuilder();
        foreach (char c in Prose.AsSpan(0, 120_000))
        {
            if (char.IsLetterOrDigit(c))
            {
                word.Append(char.ToUpperInvariant(c));
                continue;
            }
            counts.Add(word.ToString());
            word.Clear();
        }
        return counts.Count;
    }

    public static long LockedCache()
    {
        var cache = new RecentlyUsed(500);
        long total = 0;
        foreach (int n in Numbers.AsSpan(0, 120_000))
            total += cache.Get(n % 700).Length;
        return total;
    }

    public static long Channels() => Task.Run(async () =>
    {
        var channel = Channel.CreateBounded<int>(256);
        var done = new ConcurrentQueue<int>();
        var writer = Task.Run(async () =>
        {
            for (int i = 0; i < 40_000; i++)
                await channel.Writer.WriteAsync(i);
            channel.Writer.Complete();
        });
        await foreach (int n in channel.Reader.ReadAllAsync())
            done.Enqueue(n % 7);
        await writer;
        return done.Sum();
    }).Result;

    public static long Reflection()
    {
        long total = 0;
        foreach (Order order in Orders.Value.Take(10_000))
            foreach (System.Reflection.PropertyInfo property in typeof(Order).GetProperties())
                total += property.GetValue(order) is int number ? number : property.Name.Length;
        return total;
    }

    private static int CountOdd(IEnumerable<int> numbers)
    {
        int count = 0;
        foreach (int n in numbers)
            count += n & 1;
        return count;
    }

    private sealed record Order(int Id, string Customer, decimal Price, int Quantity);

    private sealed class RecentlyUsed(int capacity)
    {
        private readonly Dictionary<int, LinkedListNode<(int Key, string Text)>> nodes = [];
        private readonly LinkedList<(int Key, string Text)> order = new();

        public string Get(int key)
        {
            lock (nodes)
            {
                if (nodes.TryGetValue(key, out LinkedListNode<(int Key, string Text)>? node))
                    order.Remove(node);
                else
                    nodes[key] = node = new((key, Words[key]));
                order.AddFirst(node);
                if (nodes.Count > capacity)
                {
                    nodes.Remove(order.Last!.Value.Key);
                    order.RemoveLast();
                }
                return node.Value.Text;
            }
        }
    }
}
#endif
