using System.Linq;
using System.Reflection;

// Usage: SDK-FOLDER TEMPLATE OUTPUT DLL-NAME RESOURCES-FROM. The SDK's own writer, as the oracle.
MethodInfo create = Assembly.LoadFrom(args[0] + "/Microsoft.NET.HostModel.dll").GetType("Microsoft.NET.HostModel.AppHost.HostWriter")!.GetMethod("CreateAppHost")!;
create.Invoke(null, [args[1], args[2], args[3], true, args[4], .. create.GetParameters().Skip(5).Select(parameter => parameter.DefaultValue)]);
