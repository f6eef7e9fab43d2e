using System;
using System.Threading.Tasks;

public sealed class Worker : MarshalByRefObject, IComparable
{
    private readonly int bias = Environment.ProcessorCount;

    public static int Add(int a, int b) => a + b;
    public static string Same(string text) => text;

    public int CompareTo(object? obj) => bias;
    public int Plus(int number) => number + bias;
    public object? Echo(object value) => bias > 0 ? value : null;
    public Task<int> Later() => Task.FromResult(bias);
    public void Fail() => throw new InvalidOperationException($"{bias}");
}

[Serializable]
public sealed record Node(Node? Next, int Number);

[Serializable]
public record struct Point(double X, double Y);

// The object that the inspector looks for.
public sealed class Leaf;
