using System;
using System.Diagnostics.CodeAnalysis;
using System.IO;
using System.Threading;
using System.Threading.Tasks;

namespace Cloister;

/// <summary>Does, in the domain where an object is, what the object has no method for.</summary>
[SuppressMessage("Performance", "CA1822", Justification = "Only instance methods are forwarded.")]
internal sealed class Agent : MarshalByRefObject
{
    internal void Run(CrossAppDomainDelegate callback) => callback();

    internal void Adopt(Setup setup)
    {
        Setup.Current = setup with { ApplicationBase = AppContext.BaseDirectory, ConfigurationFile = setup.ConfigurationFile ?? Setup.Current.ConfigurationFile };
        AppContext.SetData("APP_CONFIG_FILE", Setup.Current.ConfigurationFile);
        foreach (string name in setup.CompatibilitySwitches ?? [])
            AppContext.SetSwitch(name, true);
        setup.AppDomainInitializer?.Invoke(setup.AppDomainInitializerArguments);
    }

    internal async Task<byte[]> ReadAsync(Stream stream, int count, CancellationToken token)
    {
        var buffer = new byte[count];
        return buffer[..await stream.ReadAsync(buffer, token).ConfigureAwait(false)];
    }

    internal async Task<char[]> ReadAsync(TextReader reader, int count, bool fills, CancellationToken token)
    {
        var buffer = new char[count];
        return buffer[..await (fills ? reader.ReadBlockAsync(buffer, token) : reader.ReadAsync(buffer, token)).ConfigureAwait(false)];
    }
}
