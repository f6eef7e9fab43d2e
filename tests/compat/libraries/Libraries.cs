using System.Globalization;
using Dapper;
using Markdig;
using Moq;
using Newtonsoft.Json;
using Newtonsoft.Json.Linq;
using ProtoBuf;
using Serilog;
using Serilog.Core;
using Serilog.Events;
using SixLabors.ImageSharp;
using SixLabors.ImageSharp.PixelFormats;
using SixLabors.ImageSharp.Processing;
using Xunit;
using YamlDotNet.Serialization;
using Test = NUnit.Framework.TestAttribute;

[ProtoContract(ImplicitFields = ImplicitFields.AllPublic)]
public sealed class Order
{
    public long Id { get; set; }
    public string Name { get; set; } = "";
    public decimal Price { get; set; }
    public Dictionary<string, int> Counts { get; set; } = [];
}

public interface IStore
{
    event EventHandler Changed;

    Task<T> FetchAsync<T>(string key);
    bool TryCount(ref int count, out string unit);
}

public sealed class Libraries
{
    private static readonly Order Example = new() { Id = 7, Name = "té", Price = 1.25m, Counts = { ["cup"] = 2 } };

    [Fact, Test]
    public void NewtonsoftJson()
    {
        string json = JsonConvert.SerializeObject(Example);
        Assert.Equal("""{"Id":7,"Name":"té","Price":1.25,"Counts":{"cup":2}}""", json);
        Assert.Equivalent(Example, JsonConvert.DeserializeObject<Order>(json));
        dynamic tree = JObject.Parse(json);
        Assert.Equal(9, (int)(tree.Id + tree.Counts.cup));
    }

    [Fact, Test]
    public async Task Moq()
    {
        var store = new Mock<IStore>();
        string unit = "kg";
        int count = 0;
        store.Setup(s => s.FetchAsync<Order>(It.IsRegex("^a"))).ReturnsAsync(Example);
        store.Setup(s => s.TryCount(ref It.Ref<int>.IsAny, out unit)).Returns(true);
        store.Object.Changed += (_, _) => count++;
        store.Raise(s => s.Changed += null, EventArgs.Empty);
        Assert.Same(Example, await store.Object.FetchAsync<Order>("apple"));
        Assert.Equal((true, "kg", 1), (store.Object.TryCount(ref count, out string given), given, count));
        Assert.Throws<MockException>(() => store.Verify(s => s.FetchAsync<int>("pear")));
    }

    [Fact, Test]
    public void Jint()
    {
        using var engine = new Jint.Engine().SetValue("order", Example);
        Assert.Equal("té,6765,A-B,18446744073709551616", engine.Evaluate("""
            function* numbers() { let [a, b] = [0, 1]; for (;;) { yield a; [a, b] = [b, a + b]; } }
            const all = numbers();
            [order.Name, Array.from({ length: 21 }, () => all.next().value).pop(), 'a b'.replace(/(\w) (\w)/, '$1-$2').toUpperCase(), 2n ** 64n].join()
            """).ToString());
    }

    [Fact, Test]
    public void IronPython()
    {
        var engine = global::IronPython.Hosting.Python.CreateEngine();
        var scope = engine.CreateScope();
        engine.Execute("""
            from System import IComparable
            class Box(IComparable):
                def CompareTo(self, other): return sum(n * n for n in range(other))
            def safe(x):
                try: return 1 // x
                except ZeroDivisionError as e: return type(e).__name__
            box, text = Box(), '%s %s' % (safe(0), 2 ** 70)
            """, scope);
        Assert.Equal((328350, "ZeroDivisionError 1180591620717411303424"), (scope.GetVariable<IComparable>("box").CompareTo(100), scope.GetVariable<string>("text")));
    }

    [Fact, Test]
    public void Markdig() =>
        Assert.Equal("<h1 id=\"a-b\">A <em>b</em></h1>\n<p><del>c</del> <a href=\"d\">é</a></p>\n", Markdown.ToHtml("# A *b*\n~~c~~ [é](d)", new MarkdownPipelineBuilder().UseAdvancedExtensions().Build()));

    [Fact, Test]
    public void YamlDotNet() => Assert.Equivalent(Example, new DeserializerBuilder().Build().Deserialize<Order>(new SerializerBuilder().Build().Serialize(Example)));

    [Fact, Test]
    public void ImageSharp()
    {
        using var image = new Image<Rgba32>(200, 100, new Rgba32(200, 100, 50));
        image[0, 0] = new(0, 0, 0);
        image.Mutate(context => context.Resize(100, 50).Rotate(90).GaussianBlur(1));
        using MemoryStream png = new(), jpeg = new();
        image.SaveAsPng(png);
        image.SaveAsJpeg(jpeg);
        using Image<Rgba32> exact = Image.Load<Rgba32>(png.ToArray()), lossy = Image.Load<Rgba32>(jpeg.ToArray());
        Assert.Equal((50, 100, new Rgba32(200, 100, 50)), (exact.Width, exact.Height, exact[25, 50]));
        Assert.InRange(lossy[25, 50].R, 196, 204);
    }

    [Fact, Test]
    public void ProtobufNet() => Assert.Equivalent(Example, ProtoBuf.Serializer.DeepClone(Example));

    [Fact, Test]
    public void Dapper()
    {
        using var connection = new Microsoft.Data.Sqlite.SqliteConnection("Data Source=:memory:");
        connection.Open();
        connection.CreateFunction("twice", (long value) => 2 * value);
        connection.Execute("create table orders (Id integer, Name text)");
        connection.Execute("insert into orders values (@Id, @Name)", new[] { Example, new() { Id = 8, Name = "b" } });
        Assert.Equal(["14 té"], connection.Query<Order>("select twice(Id) Id, Name from orders where Id in @ids", new { ids = new[] { 7, 9 } }).Select(order => $"{order.Id} {order.Name}"));
    }

    [Fact, Test]
    public void Serilog()
    {
        var sink = new Sink();
        using (Logger log = new LoggerConfiguration().WriteTo.Sink(sink).CreateLogger())
            log.Information("Sold {@Order} at {Price:F1}", new { Example.Id, Example.Name }, 2.26);
        Assert.Equal("Sold { Id: 7, Name: \"té\" } at 2.3", sink.Text);
    }

    private sealed class Sink : ILogEventSink
    {
        public string? Text { get; private set; }

        public void Emit(LogEvent logEvent) => Text = logEvent.RenderMessage(CultureInfo.InvariantCulture);
    }
}
