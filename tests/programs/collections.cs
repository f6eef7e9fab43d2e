using System.Collections;
using System.Collections.Frozen;
using System.Collections.Immutable;

var random = new Random(7);
int[] numbers = [.. Enumerable.Range(0, 500).Select(_ => random.Next(-1000, 1000))];
string[] words = [.. numbers.Select(n => Convert.ToString(n * n, 16))];

Show(numbers.Where(n => n % 3 == 0).OrderByDescending(Math.Abs).ThenBy(n => n).Skip(3).Take(8));
Show(words.GroupBy(w => w.Length).OrderBy(g => g.Key).Select(g => (g.Key, g.Count(), g.Max(StringComparer.Ordinal))));
Show((numbers.Sum(), numbers.Min(), numbers.Average(), numbers.Select(n => (long)n).Max(), numbers.Distinct().Count(), numbers.Aggregate(0, (a, b) => a * 31 + b)));
Show(from a in numbers.Take(40) join b in numbers.Skip(40) on a equals -b let sum = a - b orderby sum select new { a, sum });
Show(numbers.Zip(words).Chunk(100).Select(c => c[^1]).Reverse());
Show(new ArrayList { 1, "a", 2.5, null }.OfType<IComparable>());

var byPoint = new Dictionary<Point, List<string>>();
foreach (var (n, w) in numbers.Zip(words))
    (System.Runtime.InteropServices.CollectionsMarshal.GetValueRefOrAddDefault(byPoint, new Point(n % 3, n % 2), out _) ??= []).Add(w);
Show(byPoint.Select(p => (p.Key, p.Value.Count)));
Show(new SortedDictionary<string, int>(words.Distinct().ToDictionary(w => w, w => w.Length), StringComparer.Ordinal).Take(5));
Show(new SortedSet<int>(numbers).GetViewBetween(-20, 20));
Show(new HashSet<DayOfWeek?> { DayOfWeek.Monday, null, DayOfWeek.Monday }.Count);
Show(words.ToFrozenSet().Contains(words[17]) && numbers.ToImmutableList().Sort().BinarySearch(numbers[3]) >= 0);
Show(ImmutableDictionary<int, string>.Empty.Add(1, "a").SetItem(2, "b").Remove(1));
var heap = new PriorityQueue<string, int>(words.Zip(numbers));
Show(new[] { heap.Dequeue(), heap.Dequeue(), new Stack<string>(words).Pop(), new Queue<string>(words).Dequeue(), new LinkedList<string>(words).Last!.Value });
Show(new BitArray(numbers).Xor(new BitArray(numbers.Reverse().ToArray())).Cast<bool>().Count(b => b));

Array.Sort(numbers, words);
Array.Reverse(words, 5, 100);
object[] objects = new object[3];
long[] widened = new long[3];
Array.Copy(numbers, objects, 3);
Array.Copy(numbers, widened, 3);
Show(new object[] { objects, widened, words[5], Array.IndexOf(words, words[200]), Array.BinarySearch(numbers, 0), ((int[])numbers.Clone())[9] });
Try(() => Array.Copy(objects, words, 1));
Try(() => { foreach (Point key in byPoint.Keys) byPoint[new Point(9, key.X)] = []; });
Show(new Person("Ada", 36) with { Age = 37 } is { Age: > 30 } person ? person.ToString() + (person == new Person("Ada", 37)) : "");
Show(Walk(3));

static IEnumerable<int> Walk(int depth)
{
    try
    {
        if (depth == 0) yield break;
        foreach (int inner in Walk(depth - 1)) yield return inner * 2;
        yield return depth;
    }
    finally { Console.WriteLine($"leaving {depth}"); }
}

internal readonly record struct Point(int X, int Y);
internal sealed record Person(string Name, int Age);
