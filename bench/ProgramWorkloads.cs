using System;
using System.Collections.Generic;
using System.Globalization;
using System.IO;
using System.Linq;
using System.Text;

// Small versions of what applications do all day.
internal static partial class Workloads
{
    public static long Closures()
    {
        var values = Numbers.Take(50).ToList();
        long total = 0;
        for (int i = 0; i < 20_000; i++)
        {
            int floor = i << 9;
            total += values.Where(n => n > floor).Select(n => n % 7).Take(5).Sum() + values.FindIndex(n => n % 50 == floor % 49);
        }
        return total;
    }

    public static long Iterators()
    {
        long total = 0;
        foreach (int n in Evens(Counted(1_000_000)))
            total += n;
        return total;
    }

    public static long TreeInterpreter()
    {
        Term term = Term.Grow(9, 1);
        var variables = new Dictionary<string, object>();
        long total = 0;
        for (int i = 0; i < 1000; i++)
        {
            variables["x"] = i;
            total += (int)term.Evaluate(variables);
        }
        return total;
    }

    public static long EditDistance()
    {
        string a = Prose.Substring(0, 1500), b = Prose.Substring(3000, 1500);
        var cost = new int[a.Length + 1, b.Length + 1];
        for (int i = 1; i <= a.Length; i++)
            for (int j = 1; j <= b.Length; j++)
                cost[i, j] = Math.Max(Math.Max(cost[i - 1, j], cost[i, j - 1]), cost[i - 1, j - 1] + (a[i - 1] == b[j - 1] ? 1 : 0));
        return cost[a.Length, b.Length];
    }

    public static long OrderedCollections()
    {
        var ordered = new SortedDictionary<int, int>();
        var seen = new HashSet<(int, int)>();
        var waiting = new Queue<int>();
        foreach (int n in Numbers.Take(25_000))
        {
            ordered[n % 9000] = n;
            if (seen.Add((n % 300, n % 70)))
                waiting.Enqueue(n);
        }
        return ordered.Sum(pair => (long)pair.Value) + waiting.Count;
    }

    public static long TextRecords()
    {
        var text = new StringBuilder();
        for (int i = 0; i < 15_000; i++)
            text.Append(Words[i]).Append(", ").Append(Numbers[i]).Append(", ").Append(Words[i + 1].ToUpperInvariant()).Append('\n');
        using var reader = new StreamReader(new MemoryStream(Encoding.UTF8.GetBytes(text.ToString())));
        long total = 0;
        while (reader.ReadLine() is string line)
        {
            string[] cells = line.Split(',');
            total += int.Parse(cells[1].Trim(), CultureInfo.InvariantCulture) + $"{cells[0]}/{cells[2].Trim()}".Length;
        }
        return total;
    }

#if !MONO
    public static long BigIntegers()
    {
        System.Numerics.BigInteger product = 1;
        for (int i = 2; i < 3000; i++)
            product *= i;
        return product.ToString(CultureInfo.InvariantCulture).Length + (long)(System.Numerics.BigInteger.ModPow(3, product >> 28_000, (product >> 29_500) + 1) % 1000);
    }

    public static long Xml()
    {
        var document = new System.Xml.Linq.XElement("rows", Words.Take(8000).Select((word, i) => new System.Xml.Linq.XElement("row", new System.Xml.Linq.XAttribute("id", i), word)));
        return System.Xml.Linq.XElement.Parse(document.ToString()).Elements().Sum(row => (long)row.Attribute("id")! + row.Value.Length);
    }
#endif

    private static IEnumerable<int> Counted(int count)
    {
        for (int i = 0; i < count; i++)
            yield return i;
    }

    private static IEnumerable<int> Evens(IEnumerable<int> numbers)
    {
        foreach (int n in numbers)
            if (n % 2 == 0)
                yield return n;
    }

    private abstract class Term
    {
        public abstract object Evaluate(Dictionary<string, object> variables);

        public static Term Grow(int depth, int seed) => depth == 0 ? seed % 3 == 0 ? new Variable("x") : new Constant(seed % 11)
            : new Operation("+-*"[seed % 3], Grow(depth - 1, seed * 2), Grow(depth - 1, seed * 2 + 1));
    }

    private sealed class Constant(object value) : Term { public override object Evaluate(Dictionary<string, object> variables) => value; }
    private sealed class Variable(string name) : Term { public override object Evaluate(Dictionary<string, object> variables) => variables[name]; }

    private sealed class Operation(char sign, Term left, Term right) : Term
    {
        public override object Evaluate(Dictionary<string, object> variables)
        {
            int a = (int)left.Evaluate(variables), b = (int)right.Evaluate(variables);
            return sign switch { '+' => a + b, '-' => a - b, _ => a * b };
        }
    }
}
