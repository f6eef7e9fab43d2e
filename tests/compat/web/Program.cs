// Minimal APIs, MVC and EF Core, over HTTP and HTTPS on loopback. It prints its addresses, and keeps its files in the given folder.
using System.ComponentModel.DataAnnotations;
using System.Net;
using System.Security.Cryptography;
using System.Security.Cryptography.X509Certificates;
using Microsoft.AspNetCore.Mvc;
using Microsoft.EntityFrameworkCore;

using var key = ECDsa.Create(ECCurve.NamedCurves.nistP256);
using X509Certificate2 certificate = new CertificateRequest("CN=localhost", key, HashAlgorithmName.SHA256).CreateSelfSigned(DateTimeOffset.Now.AddDays(-1), DateTimeOffset.Now.AddDays(1));
File.WriteAllText(Path.Combine(args[0], "certificate.pem"), certificate.ExportCertificatePem());

WebApplicationBuilder builder = WebApplication.CreateBuilder();
builder.Logging.SetMinimumLevel(LogLevel.Error);
builder.WebHost.ConfigureKestrel(kestrel =>
{
    kestrel.Listen(IPAddress.Loopback, 0);
    kestrel.Listen(IPAddress.Loopback, 0, listener => listener.UseHttps(certificate));
});
builder.Services.AddControllers();
builder.Services.AddDbContext<Shop>(options => options.UseSqlite($"Data Source={Path.Combine(args[0], "shop.db")}"));
WebApplication app = builder.Build();
using (IServiceScope scope = app.Services.CreateScope())
    scope.ServiceProvider.GetRequiredService<Shop>().Database.EnsureCreated();
app.MapGet("/hello/{name}", (string name, int times = 1) => new { Greeting = string.Concat(Enumerable.Repeat($"Hello, {name}!", times)) });
app.MapControllers();
await app.StartAsync();
Console.WriteLine(string.Join(' ', app.Urls));
await app.WaitForShutdownAsync();

public sealed class Product
{
    public int Id { get; set; }
    [Required, StringLength(10)] public string Name { get; set; } = "";
    public double Price { get; set; }
}

public sealed class Shop(DbContextOptions<Shop> options) : DbContext(options)
{
    public DbSet<Product> Products => Set<Product>();
}

[ApiController, Route("products")]
public sealed class ProductsController(Shop shop) : ControllerBase
{
    [HttpGet]
    public Task<List<Product>> Cheaper(double than) => shop.Products.Where(product => product.Price < than).OrderBy(product => product.Name).ToListAsync();

    [HttpPost]
    public async Task<IActionResult> Add(Product product)
    {
        shop.Add(product);
        await shop.SaveChangesAsync();
        return Created($"/products/{product.Id}", product);
    }
}
