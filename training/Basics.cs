using System;
using System.Collections.Concurrent;
using System.Collections.Generic;
using System.Globalization;
using System.Linq;
using System.Text;

internal static partial class Training
{
    private static readonly string[] Words = "the quick brown fox jumps over the lazy dog, and naïve Zoë naps at 12:30".Split(' ');

    private static void UseConsole()
    {
        Console.Write("a");
        Console.Write('b');
        Console.WriteLine();
        Console.WriteLine(42);
        Console.WriteLine(42L);
        Console.WriteLine(1.5);
        Console.WriteLine(true);
        Console.WriteLine($"{Words[0],-8} {Words.Length,4} {1.25:F1} {7L:N0} {'c'} {false} {2.5m} {1f} {3u:x4}");
        Console.WriteLine("{0} {1} {2} {3}", 1, "2", 3.0, DayOfWeek.Friday);
        Console.Error.WriteLine(Environment.GetCommandLineArgs()[0] + Environment.NewLine + Environment.GetEnvironmentVariable("LANG"));
        Use(Console.ReadLine(), Console.In.ReadToEnd(), Console.IsOutputRedirected);
    }

    private static void UseText()
    {
        string text = string.Join(" ", Words), longer = string.Concat(Enumerable.Repeat(text, 20));
        foreach (string s in new[] { text, longer, "ab" })
        {
            Use(s.ToUpperInvariant(), s.ToLowerInvariant(), s.ToUpper(CultureInfo.CurrentCulture), s.ToLower(CultureInfo.CurrentCulture), s.Trim(), s.TrimEnd('0', '3'), s.TrimStart('t'), s.PadLeft(90), s[1..]);
            Use(s.Replace("fox", "cat"), s.Replace('o', '0'), s.Contains("dog"), s.Contains('z'), s.IndexOfAny([',', ':']), s.LastIndexOf('t'), s.Insert(1, "x"), s.Remove(1, 1), string.IsNullOrWhiteSpace(s));
            Use(s.Split([' ', ','], StringSplitOptions.RemoveEmptyEntries | StringSplitOptions.TrimEntries).Length, s.Split(", ").Length, new string(s.ToCharArray()), Encoding.UTF8.GetString(Encoding.UTF8.GetBytes(s)));
            foreach (StringComparison how in Enum.GetValues<StringComparison>())
                Use(s.StartsWith("the", how), s.EndsWith("30", how), s.IndexOf("lazy", how), s.Equals(text, how), string.Compare(s, text, how), s.GetHashCode(how));
        }
        CultureInfo culture = CultureInfo.InvariantCulture;
        Use(new StringBuilder().Append(text).Append(1).Append(' ').Append(2.5).AppendLine().Append(culture, $"{3} {text}").AppendFormat(culture, "{0:D2}", 4).Insert(0, "x").Replace("x", "y"));
        Use(int.Parse("-12", culture), long.TryParse("x", out _), double.Parse("1.5e3", culture), decimal.Parse("1.25", culture) * 3 / 7, bool.Parse("true"), Math.Round(Math.Sqrt(2), 3), Convert.ToInt32("7", culture));
        Use(Convert.ToBase64String(Convert.FromBase64String("AAEC")), Convert.ToHexString([1, 2]), Guid.Parse(Guid.NewGuid().ToString()), Enum.Parse<DayOfWeek>("Monday"), char.IsLetterOrDigit('é'), new Random(1).Next(10), Random.Shared.NextDouble());
        Use(DateTime.Now, DateTime.UtcNow.ToString("o"), DateTime.Parse("2020-01-02 03:04:05", culture).AddDays(1).ToString("yyyy-MM-dd HH:mm", culture), DateTimeOffset.Now, TimeSpan.FromSeconds(90.5), new Version(1, 2), new Uri("https://example.org/a b?c=1").AbsoluteUri);
    }

    // The class library's generic code is compiled anew for each type, so these are the types that programs use most.
    private static void UseCollections()
    {
        int[] numbers = [.. Enumerable.Range(0, 100).Select(n => n * 37 % 101)];
        UseLists(Words);
        UseLists(numbers);
        UseLists(Array.ConvertAll(numbers, n => (long)n));
        UseLists(Array.ConvertAll(numbers, n => n / 3.0));
        UseLists(string.Concat(Words).ToCharArray());
        UseLists<object>([.. Words]);
        UseMaps(Words, "value");
        UseMaps(Words, 1);
        UseMaps(Words, new object());
        UseMaps(numbers, 1);
        UseMaps(numbers, "value");
        UseMaps(Words, new List<string>());
        var ignoringCase = new Dictionary<string, string>(StringComparer.OrdinalIgnoreCase) { ["a"] = "b" };
        var concurrent = new ConcurrentDictionary<string, object>();
        Use(ignoringCase["A"], concurrent.GetOrAdd("a", key => key), concurrent.TryRemove("a", out _), new SortedDictionary<string, int> { ["b"] = 1, ["a"] = 2 }.First(), new Lazy<string>(() => "a").Value, (1, "a"));
    }

    private static void UseLists<T>(T[] items)
    {
        var list = new List<T>();
        foreach (T item in items)
            list.Add(item);
        list.AddRange(items);
        list.Insert(0, items[0]);
        list.RemoveAt(1);
        list.Sort();
        list.Sort(Comparer<T>.Default.Compare);
        list.Reverse();
        var (set, queue, stack) = (new HashSet<T>(list), new Queue<T>(), new Stack<T>());
        foreach (T item in set)
        {
            queue.Enqueue(item);
            stack.Push(item);
        }
        Use(list.Contains(items[1]), list.Remove(items[2]), list.ToArray().Length, set.Remove(items[0]), set.Contains(items[1]), queue.Dequeue(), stack.Pop(), Array.IndexOf(items, items[3]), string.Join(",", list));
    }

    private static void UseMaps<TKey, TValue>(TKey[] keys, TValue value) where TKey : notnull
    {
        var map = new Dictionary<TKey, TValue>();
        foreach (TKey key in keys)
            map[key] = map.GetValueOrDefault(key, value);
        foreach (var (key, item) in map)
            Use(map.TryGetValue(key, out _), map.ContainsKey(key), item);
        Use(map.Remove(keys[0]), map.Keys.ToList().Count, map.Values.ToArray().Length, map.TryAdd(keys[0], value));
    }

    private static void UseQueries()
    {
        foreach (IEnumerable<string> words in new[] { Words, [.. Words], Words.ToList(), Words.ToHashSet().Where(word => word.Length > 0) })
        {
            UseQueries(words, word => word.Length);
            UseQueries(words, word => word.ToUpperInvariant());
            IEnumerable<int> lengths = words.Select(word => word.Length);
            Use(lengths.Sum(), lengths.Max(), lengths.Min(), lengths.Average(), words.Sum(word => word.Length), words.Max(word => word.Length), words.Average(word => word.Length), words.SelectMany(word => word).Count());
        }
        foreach (IEnumerable<int> numbers in new[] { Enumerable.Range(1, 40), Enumerable.Range(1, 40).ToArray(), Enumerable.Range(1, 40).ToList() })
        {
            UseQueries(numbers, number => number % 3);
            UseQueries(numbers, number => $"{number}");
            Use(numbers.Sum(), numbers.Max(), numbers.Select(number => number / 2.0).Sum(), numbers.Sum(number => (long)number), numbers.Aggregate((a, b) => a + b));
        }
        var counts = Words.GroupBy(word => word).ToDictionary(group => group.Key, group => group.Count());
        Use(counts.OrderByDescending(pair => pair.Value).ThenBy(pair => pair.Key, StringComparer.Ordinal).Take(3).Select(pair => $"{pair.Key}").ToList()[0]);
    }

    private static void UseQueries<T, TKey>(IEnumerable<T> items, Func<T, TKey> key) where TKey : notnull
    {
        static bool Always(T item) => item != null;
        IEnumerable<T>[] queries = [items.Where(Always), items.OrderBy(key), items.OrderByDescending(key).ThenBy(item => item).Take(5), items.Skip(1).Take(3), items.Distinct(), items.Concat(items), items.Reverse()];
        foreach (IEnumerable<T> query in queries)
            Use(query.ToList().Count, query.Select(key).ToArray().Length, query.Select(key).ToList().Count, query.ToArray().Length, query.First(), query.Count(), string.Join(" ", query), string.Join(" ", query.Select(key)));
        Use(items.Select(key).Count(), items.Select(key).ToArray().Length, items.Select(key).ToList().Count, items.Any(Always), items.All(Always), items.Any(), items.Count(Always), items.FirstOrDefault(Always), items.Last(), items.Contains(items.First()));
        Use(items.GroupBy(key).OrderByDescending(group => group.Count()).ThenBy(group => group.Key).Take(3).Select(group => $"{group.Key}").ToArray()[0], items.GroupBy(key).ToDictionary(group => group.Key, group => group.Count()).Count);
    }
}
