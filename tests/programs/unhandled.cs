AppDomain.CurrentDomain.UnhandledException += (_, e) => Show((((Exception)e.ExceptionObject).Message, e.IsTerminating));
AppDomain.CurrentDomain.ProcessExit += (_, _) => Console.WriteLine("not reached");
try
{
    Fail(1);
}
finally
{
    Console.WriteLine("finally");
}

static void Fail(int value) => throw new InvalidOperationException($"unhandled {value}", new FormatException("inner"));
