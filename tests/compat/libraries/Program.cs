// Runs the same tests under NUnit or xunit, in this domain or a child.
#pragma warning disable SYSLIB0024
using NUnit.Framework.Api;
using NUnit.Framework.Internal;

switch (args)
{
    case ["child", .. var rest]:
        AppDomain child = AppDomain.CreateDomain("child");
        int status = child.ExecuteAssembly(typeof(Libraries).Assembly.Location, rest);
        AppDomain.Unload(child);
        Console.WriteLine("unloaded");
        return status;
    case ["nunit"]:
        var runner = new NUnitTestAssemblyRunner(new DefaultTestAssemblyBuilder());
        runner.Load(typeof(Libraries).Assembly, new Dictionary<string, object>());
        NUnit.Framework.Interfaces.ITestResult result = runner.Run(TestListener.NULL, TestFilter.Empty);
        Console.WriteLine($"Total: {result.PassCount + result.FailCount}, Errors: 0, Failed: {result.FailCount}");
        Console.Error.Write(result.FailCount > 0 ? result.ToXml(true).OuterXml : "");
        return result.FailCount;
    default:
        return await Xunit.Runner.InProc.SystemConsole.ConsoleRunner.Run(["-noColor", .. args[1..]]);
}
