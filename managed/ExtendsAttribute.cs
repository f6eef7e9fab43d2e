using System;

namespace Cloister;

/// <summary>
/// Gives a stock type the public methods of this static class. Each replaces the one with the same name and signature, or
/// else is added. <c>this</c> is the first parameter, and a constructor is named <c>Ctor</c>.
/// </summary>
[AttributeUsage(AttributeTargets.Class)]
internal sealed class ExtendsAttribute(string type, Scope scope = Scope.Always) : Attribute
{
    public string Type => type;
    public Scope Scope => scope;
}

internal enum Scope
{
    Always,
    FrameworkPrograms,

    /// <summary>The methods run on the caller's side, in place of a call through a proxy.</summary>
    Proxies,
}
