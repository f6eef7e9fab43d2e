using System.Threading;

AppDomain.CurrentDomain.ProcessExit += (_, _) => Show(Environment.ExitCode++);

new Thread(() => Thread.Sleep(Timeout.Infinite)) { IsBackground = true }.Start();
new Thread(() =>
{
    Thread.Sleep(200);
    Console.WriteLine("a foreground thread outlives Main");
    try
    {
        Environment.Exit(7);
    }
    finally
    {
        Console.WriteLine("not reached");
    }
}).Start();
return 3;
