global using System;
global using System.Collections.Generic;
global using System.Linq;
global using System.Runtime.CompilerServices;
global using static Check;
using System.Globalization;

// Compiled into every test program. A program prints what it sees, and the harness compares that with dotnet's output.
internal static class Check
{
    public static void Show(object? value, [CallerArgumentExpression(nameof(value))] string label = "") =>
        Console.WriteLine($"{label.ReplaceLineEndings(" ")} = {Text(value)}");

    // Prints the result, or else the type of the exception.
    public static void Try(Func<object?> compute, [CallerArgumentExpression(nameof(compute))] string label = "") =>
        Show(Outcome(compute), label);

    public static void Try(Action act, [CallerArgumentExpression(nameof(act))] string label = "") =>
        Show(Outcome(() => { act(); return "done"; }), label);

    public static string Outcome(Func<object?> compute)
    {
        try
        {
            return Text(compute());
        }
        catch (Exception e)
        {
            return e.GetType().Name;
        }
    }

    // Hides a value from constant folding.
    [MethodImpl(MethodImplOptions.NoInlining)]
    public static T Opaque<T>(T value) => value;

    public static string Text(object? value) => value switch
    {
        null => "null",
        string text => text,
        System.Collections.IEnumerable items => $"[{string.Join(", ", items.Cast<object?>().Select(Text))}]",
        IFormattable formattable => formattable.ToString(null, CultureInfo.InvariantCulture),
        _ => value.ToString() ?? "",
    };
}
