using System;
using System.Collections.Generic;
using System.Globalization;
using System.Linq;
using System.Text.Json;
using System.Text.RegularExpressions;

// A small tool of the everyday kind: it summarises a web server's log as JSON.
string[] lines = [.. Enumerable.Range(0, 200).Select(n => $"10.1.{n % 7}.{n % 13} \"GET /page/{n % 11}?id={n}\" {(n % 9 == 0 ? 404 : 200)} {n * 31 % 977}ms")];
var pattern = new Regex(@"^(?<client>\S+) ""(?<verb>[A-Z]+) (?<path>[^?""]*)[^""]*"" (?<status>\d{3}) (?<time>\d+)ms$");
List<Page> pages = [.. lines.Select(line => pattern.Match(line)).Where(match => match.Success)
    .Select(match => (Path: match.Groups["path"].Value, Failed: match.Groups["status"].Value != "200", Time: int.Parse(match.Groups["time"].Value, CultureInfo.InvariantCulture)))
    .GroupBy(request => request.Path)
    .Select(group => new Page(group.Key, group.Count(), group.Count(request => request.Failed), group.Average(request => request.Time)))
    .OrderByDescending(page => page.MeanTime)];
string json = JsonSerializer.Serialize(pages);
Console.WriteLine(JsonSerializer.Deserialize<List<Page>>(json)![0]);

internal sealed record Page(string Path, int Requests, int Failures, double MeanTime);
