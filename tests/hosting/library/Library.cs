using System.Globalization;
using System.Resources;

public static class Library
{
    public static string? Greeting(string culture) => new ResourceManager("library.Words", typeof(Library).Assembly).GetString("Greeting", new CultureInfo(culture));
}
