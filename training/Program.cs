using System;

// Uses the class library as common programs do. Whatever this has compiled goes into the framework's native image, in
// this order, so what every program needs comes first and lies close together.
internal static partial class Training
{
    private static void Main()
    {
        Console.WriteLine("Hello");
        UseConsole();
        UseDomains();
        UseText();
        UseCollections();
        UseQueries();
        UseFiles();
        UseExceptions();
        UseTasks().GetAwaiter().GetResult();
        UseReflection();
        UsePatterns();
        UseJson();
        UseSystem();
        UseHosting();
    }

    private static void Use(params object?[] values)
    {
        foreach (object? value in values)
            Console.WriteLine(value);
    }
}
