using System;
using System.Reflection;

internal static class Tool
{
    private static int Main(string[] args)
    {
        Console.WriteLine(AppDomain.CurrentDomain.FriendlyName + " runs " + Assembly.GetExecutingAssembly().GetName().Name);
        return 40 + args.Length;
    }
}
