// A program whose libraries are each found in another way. With LIBRARY, it is one of those.
using System;
using System.Configuration;
using System.Reflection;

#if LIBRARY
#if NEWER
[assembly: AssemblyVersion("2.0.0.0")]
#else
[assembly: AssemblyVersion("1.0.0.0")]
#endif
public static class Library
{
}
#else
public class Binding : MarshalByRefObject
{
    public void Load(string[] names)
    {
        Console.WriteLine($"{ConfigurationManager.AppSettings["word"]} {typeof(System.Net.Http.HttpClient).Assembly.GetName().Version.Major} {GetType().Name}");
        foreach (string name in names)
            Console.WriteLine(Assembly.Load(name).GetName().Version.Major);
    }

    private static void Main(string[] args)
    {
        new Binding().Load(args);
        var setup = new AppDomainSetup { ConfigurationFile = "child.config", ShadowCopyFiles = "true" };
        AppDomain child = AppDomain.CreateDomain("child", null, setup);
        ((Binding)child.CreateInstanceAndUnwrap(typeof(Binding).Assembly.FullName, nameof(Binding))).Load(new[] { "ChildsOwn" });
        AppDomain.Unload(child);
    }
}
#endif
