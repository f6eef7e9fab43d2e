// One silo of an Orleans cluster on loopback, given its own port and the first one's. The second does the work.
using System.Net;
using Microsoft.Extensions.DependencyInjection;
using Microsoft.Extensions.Hosting;
using Microsoft.Extensions.Logging;
using Orleans.Placement;

int[] ports = [.. args.Select(port => int.Parse(port, null))];
HostApplicationBuilder builder = Host.CreateApplicationBuilder();
builder.Logging.ClearProviders();
builder.UseOrleans(silo => silo.UseLocalhostClustering(ports[0], 0, new IPEndPoint(IPAddress.Loopback, ports[1])));
using IHost host = builder.Build();
await host.StartAsync();
Console.WriteLine("started");
if (ports[0] == ports[1])
{
    Console.ReadLine();
}
else
{
    IGrainFactory grains = host.Services.GetRequiredService<IGrainFactory>();
    while ((await grains.GetGrain<IManagementGrain>(0).GetHosts(onlyActive: true)).Count < 2)
        await Task.Delay(100);
    await Task.Delay(2000); // for each to learn what the other can host
    Tally[] tallies = await Task.WhenAll(Enumerable.Range(0, 400).Select(i => grains.GetGrain<ICounter>(i % 100).Add(i)));
    Console.WriteLine($"{tallies.Max(tally => tally.Total)} on {tallies.DistinctBy(tally => tally.Process).Count()} silos");
}
await host.StopAsync();

[GenerateSerializer]
public sealed record Tally(int Total, int Process);

public interface ICounter : IGrainWithIntegerKey
{
    Task<Tally> Add(int amount);
}

[RandomPlacement]
public sealed class Counter : Grain, ICounter
{
    private int total;

    public Task<Tally> Add(int amount) => Task.FromResult(new Tally(total += amount, Environment.ProcessId));
}
