using System.Runtime.InteropServices;

public static class Calls
{
    [UnmanagedCallersOnly]
    public static int Add(int a, int b) => a + b;

    public static int Plain(int a, int b) => a + b;
}
