using System;
using System.Globalization;
using System.Linq;
using System.Reflection;
using System.Runtime.Serialization;
using System.Security;
using System.Text;
using System.Threading.Tasks;

namespace Cloister;

/// <summary>Describes, for another domain, what is not serializable but can be made again there.</summary>
internal static class StandIns
{
    private const BindingFlags Declared = BindingFlags.Public | BindingFlags.NonPublic | BindingFlags.Static | BindingFlags.Instance | BindingFlags.DeclaredOnly;

    // The runtime calls this. Null means that the value cannot cross.
    private static object? For(object value) => value switch
    {
        Delegate { Method.DeclaringType: null } => throw new SerializationException("A delegate for a dynamic method cannot leave its domain."),
        Delegate d => Make((Type: d.GetType(), d.Target, Method: Describe(d.Method)), static s => Delegate.CreateDelegate(s.Type, s.Target, (MethodInfo)Find(s.Method))),
        MemberInfo { DeclaringType: not null } member and not Type => Make(Describe(member), Find),
        Assembly { IsDynamic: false } assembly => Make(assembly.FullName!, static name => Assembly.Load(name)),
        AssemblyName name => Make(name.FullName, static full => new AssemblyName(full)),
        CultureInfo culture => Make(culture.Name, static name => new CultureInfo(name)),
        UTF8Encoding utf8 => Make(utf8.Preamble.Length > 0, static marks => new UTF8Encoding(marks)),
        Encoding encoding => Make(encoding.CodePage, static page => Encoding.GetEncoding(page)),
        UnhandledExceptionEventArgs e => Make((e.ExceptionObject, e.IsTerminating), static s => new UnhandledExceptionEventArgs(s.ExceptionObject, s.IsTerminating)),
        AppDomainSetup setup => Make(Setup.Of(setup), static state => state.Expose()),
        PermissionSet set => Make(Permissions.Of(set), static state => state.Expose()),
        ValueTask task => Make(task.AsTask(), static follower => new ValueTask(follower)),
        _ when Is(value, typeof(ValueTask<>)) => Call(nameof(ForValueTask), value),
        _ when Is(value, typeof(ReadOnlyMemory<>)) => Call(nameof(ForMemory), value),
        _ => null,
    };

    private static object ForValueTask<T>(ValueTask<T> task) => Make(task.AsTask(), static follower => new ValueTask<T>(follower));

    private static object ForMemory<T>(ReadOnlyMemory<T> memory) => Make(memory.ToArray(), static items => new ReadOnlyMemory<T>(items));

    private static bool Is(object value, Type definition) => value.GetType() is { IsGenericType: true } type && type.GetGenericTypeDefinition() == definition;

    private static object? Call(string method, object value) =>
        typeof(StandIns).GetMethod(method, Declared)!.MakeGenericMethod(value.GetType().GenericTypeArguments).Invoke(null, [value]);

    // A type only arrives if both domains have the same build of it, so a token names the same member in both.
    private static (Type Owner, int Token, Type[] Arguments) Describe(MemberInfo member) =>
        (member.DeclaringType!, member.MetadataToken, member is MethodInfo { IsConstructedGenericMethod: true } method ? method.GetGenericArguments() : []);

    private static MemberInfo Find((Type Owner, int Token, Type[] Arguments) description)
    {
        MemberInfo member = description.Owner.GetMembers(Declared).First(candidate => candidate.MetadataToken == description.Token);
        return description.Arguments.Length > 0 ? ((MethodInfo)member).MakeGenericMethod(description.Arguments) : member;
    }

    private static StandIn<T> Make<T>(T state, Func<T, object> restore) => new(state, restore);

    [Serializable]
    private sealed class StandIn<T>(T state, Func<T, object> restore) : IObjectReference
    {
        public object GetRealObject(StreamingContext context) => restore(state);
    }
}
