using System.Buffers;
using System.Globalization;
using System.Text;
using System.Text.Json;
using System.Text.Json.Nodes;
using System.Text.Json.Serialization;
using System.Text.RegularExpressions;

CultureInfo invariant = CultureInfo.InvariantCulture;
const string Sample = "The quick brown fox — naïve café, 東京 🙂 — jumps over the lazy dog; mail ada@example.org by 2024-02-29.";
for (int length = 0; length <= Sample.Length; length += 7)
{
    string s = Sample[..length];
    byte[] utf8 = Encoding.UTF8.GetBytes(s);
    Show(new object[] { s.IndexOf('o', StringComparison.Ordinal), s.LastIndexOf("the", StringComparison.OrdinalIgnoreCase), s.AsSpan().IndexOfAny(";,—"), s.AsSpan().Count(' '),
        s.AsSpan().IndexOfAnyExcept(SearchValues.Create("The quickbrownfx")), s.AsSpan().IndexOfAnyInRange('0', '9'), s.ToUpperInvariant(), s.Replace('o', '0'), s.Split(' ').Length,
        Encoding.UTF8.GetString(utf8) == s, Convert.ToBase64String(utf8), Convert.ToHexString(utf8), Ascii.IsValid(s), string.CompareOrdinal(s, Sample), new string([.. s.Reverse()]).Length }, "text");
}

var moment = new DateTimeOffset(2024, 2, 29, 13, 5, 9, 123, TimeSpan.FromHours(2));
Show(string.Create(invariant, $"{1234567.891:N2}|{-0.000123:E3}|{255:X4}|{1e21}|{0.1f + 0.2f}|{12.5m,10:C}|{moment:O}|{moment:R}|{TimeSpan.FromMinutes(1500.5)}|{new Guid(1, 2, 3, new byte[8]):B}"));
Show(new object[] { double.Parse("1.7976931348623157e308", invariant), decimal.Parse("-79228162514264337593543950335", invariant), DateTime.Parse("2001-02-03T04:05:06", invariant).DayOfWeek,
    Enum.Parse<FileAccess2>("read, write", true), (FileAccess2)9, Enum.GetNames<FileAccess2>(), FileAccess2.Both.HasFlag(FileAccess2.Read), Version.Parse("1.2.3"), new Uri("https://example.org/a b/../c?d=é").AbsoluteUri });
Show(new StringBuilder("abc").Append(1.5).Insert(1, "-", 3).AppendJoin(',', 1, 2).Replace("-", "+").AppendFormat(invariant, "{0,5}{1:P0}", 'x', 0.5));
Show(new[] { "b", "A", "a", "Ä", "B" }.Order(StringComparer.InvariantCulture));
Try(() => int.Parse("99999999999", invariant));

foreach (RegexOptions options in new[] { RegexOptions.None, RegexOptions.Compiled | RegexOptions.IgnoreCase, RegexOptions.NonBacktracking })
    Show(new object[] { Regex.Matches(Sample, @"\b\w{5}\b", options), Regex.Match(Sample, @"(?<user>\w+)@([\w.]+)", options).Groups.Values,
        Regex.Replace(Sample, @"(\d+)-(\d+)-(\d+)", "$3/$2/$1", options), Regex.Split("a1b22c", @"\d+", options), Regex.IsMatch(Sample, "fox|wolf|hound", options) }, options.ToString());

var order = new Order(7, "Zoë <b>", [new Line("bolt", 0.25m, 100), new Line("nut", 1e-3m, null)], new() { ["rush"] = 1.5 }, moment) { Access = FileAccess2.Both, Shape = new Circle(2) };
var settings = new JsonSerializerOptions(JsonSerializerDefaults.Web) { WriteIndented = true, Converters = { new JsonStringEnumConverter() } };
string json = JsonSerializer.Serialize(order, settings);
Show(json);
Show(JsonSerializer.Serialize(JsonSerializer.Deserialize<Order>(json, settings)));
Show(JsonNode.Parse(json)!["lines"]![0]!.ToJsonString() + JsonDocument.Parse(json).RootElement.GetProperty("id").GetInt32());
Try(() => JsonSerializer.Deserialize<Order>("{\"Id\": [}"));
Show(System.Xml.Linq.XElement.Parse("<a x='1'><b>t&amp;</b><b/></a>").Elements("b").Select(e => e.ToString()));

[Flags] internal enum FileAccess2 : byte { None = 0, Read = 1, Write = 2, Both = 3 }
internal sealed record Line(string Item, decimal Price, int? Count);
[JsonDerivedType(typeof(Circle), "circle")] internal abstract record Shape;
internal sealed record Circle(double Radius) : Shape;

internal sealed record Order(int Id, string Customer, List<Line> Lines, Dictionary<string, double> Fees, DateTimeOffset Placed)
{
    [JsonPropertyName("mode")] public FileAccess2 Access { get; init; }
    public Shape? Shape { get; set; }
}
