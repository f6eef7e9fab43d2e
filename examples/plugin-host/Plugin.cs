using System;
using System.Collections.Generic;
using System.Threading;

public sealed class Plugin : MarshalByRefObject, IPlugin
{
#if SECOND_VERSION
    private const string Greeting = "Hello again, from version 2";
#else
    private const string Greeting = "Hello from version 1";
#endif
    private static readonly List<object> Kept = [];

    public string Run(string task)
    {
        switch (task)
        {
            case "greet":
                // Any one of these would keep an AssemblyLoadContext from unloading.
                Kept.Add(new Timer(_ => { }, null, 0, 10));
                new Thread(() => Thread.Sleep(Timeout.Infinite)).Start();
                return Greeting;
            case "work":
                for (int i = 0; i < 200_000; i++)
                    Kept.Add(i.ToString(null, null));
                GC.Collect();
                break;
            case "overflow the stack":
                return Run(task) + "!";
            case "hoard memory":
                while (true)
                    Kept.Add(new byte[4096]);
            case "spin":
                while (true) { }
            case "exit":
                Environment.Exit(1);
                break;
        }
        return "done";
    }
}
