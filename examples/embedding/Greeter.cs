public sealed class Greeter(string greeting)
{
    public string Greet(string name) => name.Length > 0 ? $"{greeting}, {name}!" : throw new System.ArgumentException("Nobody is there.");

    public static int Add(int a, int b) => a + b;
}
