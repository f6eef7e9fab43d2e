internal static class Sum
{
    private static int Add(int a, int b) => a + b;

    private static void Report(int sum) => System.Console.WriteLine(sum);

    private static void Main() => Report(Add(1, 2));
}
