using System.Reflection;
using System.Runtime.Loader;

const BindingFlags Declared = BindingFlags.Public | BindingFlags.NonPublic | BindingFlags.Instance | BindingFlags.Static | BindingFlags.DeclaredOnly;
Type[] types = [typeof(Sample<>), typeof(Sample<string>), typeof(Sample<int>.Nested[,]), typeof(int*), typeof(int).MakeByRefType(), typeof(int?), typeof(Colour), typeof(void),
    typeof(Sample<>).GetGenericArguments()[0], typeof(IShape), typeof(delegate*<int, string>), typeof(string[]), typeof(Span<byte>)];
foreach (Type t in types)
    Show(new object?[] { t.Name, t.FullName, t.Namespace, t.BaseType, t.DeclaringType, t.GetElementType(), t.Attributes, t.IsValueType, t.IsEnum, t.IsPrimitive, t.IsVisible, t.IsByRefLike,
        t.ContainsGenericParameters, t.GetGenericArguments(), t.GetInterfaces().Select(i => i.ToString()).Order(StringComparer.Ordinal), Type.GetTypeCode(t) }, t.ToString());

Show((typeof(string).MakeFunctionPointerType([typeof(int)]) == typeof(delegate*<int, string>), typeof(void).MakeFunctionPointerType([], true).IsUnmanagedFunctionPointer));
Show(types.Select(t => (t.IsCollectible, t.GetNullableUnderlyingType())));
Show(new[] { 1, 64, 4096 }.Select(alignment => RuntimeHelpers.AllocateTypeAssociatedMemory(typeof(Colour), 10, alignment) % alignment));
Try(() => typeof(AsyncHelpers).GetMethod("Await", [typeof(System.Threading.Tasks.Task)])!.Invoke(null, [System.Threading.Tasks.Task.CompletedTask]));

Type sample = typeof(Sample<string>);
Show(sample.GetMembers(Declared).Select(m => m.ToString()).Order(StringComparer.Ordinal));
Show(typeof(Derived).GetMethods().Select(m => m.DeclaringType!.Name + "." + m.Name).Order(StringComparer.Ordinal));
Show(typeof(Derived).GetMethod("Area")!.GetBaseDefinition().DeclaringType + Text(typeof(Derived).GetInterfaceMap(typeof(IShape)).TargetMethods));
Show(sample.GetCustomAttributes<NoteAttribute>().Select(a => Text(new[] { a.Text, a.Kind, a.Values, a.Extra, a.Colour })));
Show(sample.GetCustomAttributesData().Select(a => a.ToString()).Order(StringComparer.Ordinal));
MethodInfo mix = sample.GetMethod("Mix")!;
Show(mix.GetParameters().Select(p => (p.Name, p.IsOut, p.DefaultValue)));

object instance = Activator.CreateInstance(sample, "seed")!;
for (int call = 0; call < 3; call++)
{
    object?[] arguments = [2.5, 1, null, Type.Missing, (int?)4];
    Show(Text(mix.MakeGenericMethod(typeof(double)).Invoke(instance, arguments)) + Text(arguments));
    Show(typeof(DateTime).GetMethod("AddDays")!.Invoke(new DateTime(2000, 1, 1), [call]));
    Show(typeof(Base).GetMethod("Area")!.Invoke(new Derived(), null));
    Try(() => sample.GetMethod("Fail")!.Invoke(null, null));
}
sample.GetField("count", Declared)!.SetValue(instance, 5);
sample.GetField("Shared")!.SetValue(null, (1, "one"));
sample.GetProperty("Value")!.SetValue(instance, "set");
Show(sample.GetFields(Declared).OrderBy(f => f.Name, StringComparer.Ordinal).Select(f => f.GetValue(instance)));
Show(Access.Count((Sample<string>)instance) + Access.Secret(Access.Make()));

Show(new object?[] { Type.GetType("System.Collections.Generic.Dictionary`2[System.Int32,System.String[]]"), Type.GetType("Sample`1+Nested"), Type.GetType("system.int32", false, true),
    Type.GetType("Missing"), typeof(List<>).MakeGenericType(typeof(Colour)).AssemblyQualifiedName, Activator.CreateInstance<Derived>().Area(), Activator.CreateInstance(typeof(int?)),
    RuntimeHelpers.GetUninitializedObject(typeof(Derived)).GetType(), Enum.GetValues<Colour>(), Enum.GetUnderlyingType(typeof(Colour)), Assembly.GetExecutingAssembly().GetName().Name,
    Assembly.GetEntryAssembly()!.EntryPoint!.Name, typeof(Uri).Assembly.FullName, typeof(Derived).GetMethod("Area")!.GetMethodBody()!.GetILAsByteArray(),
    Assembly.GetExecutingAssembly().GetTypes().Count(t => t.IsInterface), Assembly.Load("System.Linq").GetType("System.Linq.Enumerable") });
Try(() => typeof(Nullable<>).MakeGenericType(typeof(string)));
Try(() => mix.MakeGenericMethod(typeof(string)));
Try(() => Activator.CreateInstance<IShape>());
Try(() => Activator.CreateInstance<int[]>());
Try(() => typeof(Broken).GetField("Value")!.GetValue(null));
Try(() => typeof(Broken).GetField("Value")!.SetValue(null, 1));
Show(typeof(Outline).GetInterfaceMap(typeof(IShape)).TargetMethods);
Show(new[] { typeof(Derived).GUID, typeof(Sample<int>.Nested).GUID, typeof(int).GUID, typeof(Uri).GUID, typeof(int[]).GUID });
Show(typeof(IShape).GUID == typeof(IDisposable).GUID);
RuntimeHelpers.GetUninitializedObject(typeof(Quiet));
foreach (object value in new object[] { (short)-7, "text" })
    foreach (FieldInfo field in typeof((long, string)).GetFields().Append(typeof((int, int)).GetFields()[0]))
        Try(() => { (long, string) pair = default; field.SetValueDirect(__makeref(pair), value); return pair; });
Try(() => Array.CreateInstance(typeof(int*), 1).GetValue(0));
Try(() => Array.Copy(Array.CreateInstance(typeof(int*), 1), new object[1], 1));
Try(() => Assembly.Load("No.Such.Assembly"));
Try(() => Assembly.Load(new byte[100]));

var context = new AssemblyLoadContext("second");
Assembly again = context.LoadFromAssemblyPath(Assembly.GetExecutingAssembly().Location);
Show((again == Assembly.GetExecutingAssembly(), AssemblyLoadContext.GetLoadContext(again)!.Name, Activator.CreateInstance(again.GetType("Derived")!) is IShape));
AppDomain.CurrentDomain.AssemblyResolve += (_, e) => e.Name.StartsWith("Alias", StringComparison.Ordinal) ? again : null;
Show(Assembly.Load("Alias") == again);

internal enum Colour : short { Red = -1, Green = 5 }
internal interface IShape { int Area(); }
internal abstract class Base : IShape { public virtual int Area() => 1; }
internal abstract class Outline : IShape { public abstract int Area(); }
internal static class Broken { public static int Value = int.Parse("", null); }
internal class Loud { static Loud() => Console.WriteLine("loud"); }
internal sealed class Quiet : Loud;
internal sealed class Derived : Base { private readonly int side = 3; public override int Area() => 2; private int Secret() => side; }

[AttributeUsage(AttributeTargets.All, AllowMultiple = true)]
internal sealed class NoteAttribute(string? text, Type kind, params int[] values) : Attribute
{
    public string? Text => text;
    public Type Kind => kind;
    public int[] Values => values;
    public object? Extra { get; set; }
    public Colour Colour { get; set; }
}

[Note("first", typeof(List<int>), 1, 2, Extra = new[] { "x" }), Note(null, typeof(Colour), Extra = Colour.Green, Colour = Colour.Red)]
internal sealed class Sample<T>(T value) where T : notnull
{
    public const string Constant = "constant";
    public static (int, string) Shared = (0, "");
    private int count;
    public T Value { get; set; } = value;
    public event Action? Changed { add => count++; remove => count--; }
    public static void Fail() => throw new FormatException();

    public string Mix<TNumber>(TNumber number, ref int total, out T copy, string text = "default", int? optional = null) where TNumber : struct
    {
        total += count + 1;
        copy = Value;
        return $"{number}{text}{optional}";
    }

    internal struct Nested;
}

internal static class Access
{
    public static int Count<T>(Sample<T> sample) where T : notnull => Of<T>.Count(sample);
    [UnsafeAccessor(UnsafeAccessorKind.Constructor)] public static extern Derived Make();
    [UnsafeAccessor(UnsafeAccessorKind.Method)] public static extern int Secret([UnsafeAccessorType("Derived")] object target);

    private static class Of<T> where T : notnull
    {
        [UnsafeAccessor(UnsafeAccessorKind.Field, Name = "count")] public static extern ref int Count(Sample<T> sample);
    }
}
