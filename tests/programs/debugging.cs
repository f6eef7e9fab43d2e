using System.Threading.Tasks;

// Compiled without optimisation, where a local keeps its object alive after its last use.
var first = new Mortal();
Show(Mortal.DeathsSoFar());
Waits().Wait();

static async Task Waits()
{
    var second = new Mortal();
    await Task.Yield();
    Show(Mortal.DeathsSoFar());
}

internal sealed class Mortal
{
    private static int deaths;

    ~Mortal() => deaths++;

    public static int DeathsSoFar()
    {
        GC.Collect();
        GC.WaitForPendingFinalizers();
        return deaths;
    }
}
