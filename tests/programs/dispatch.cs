Animal[] animals = [new Animal(), new Dog(), new Puppy(), new Hidden()];
Show(animals.Select(a => a.Speak() + a.Wrap(1) + a.Wrap("s") + a.Clone().GetType().Name + ((INamed)a).Name + ((INamed)a).Greet()));
Show(new IGreeter[] { new Plain(), new Fancy(), new Own(), new ValueGreeter() }.Select(g => g.Greet() + g.Echo(2.5)));
Show(Describe<Metre>() + Describe<Second>());

IProducer<object> producer = new Both();
IConsumer<Puppy> consumer = new Both();
Show(producer.Make() + consumer.Take(new Puppy()));
Show(((IOverload<int>)new Overloads<int>()).Pick(1) + new Overloads<string>().Pick(1) + ((IOverload<int>)new Collapsed()).Pick(1));

object[] things = [new string[1], new int[1], new DayOfWeek[1], new List<string>(), new int[1, 1], (Func<string>)(() => ""), new Dog[1][], 5, "s", new Deep10()];
foreach (object thing in things)
    Show(new[] { thing is object[], thing is uint[], thing is IEnumerable<object>, thing is IList<int>, thing is IReadOnlyList<Animal[]>, thing is Func<object>,
        thing is Array, thing is ValueType, thing is IComparable<int>, thing is System.Collections.IList, thing is Deep9, thing is Deep3 }, thing.GetType().Name);
Try(() => Opaque<object[]>(new string[1])[0] = 1);
Try(() => Opaque<Animal[]>(new Dog[1])[0] = new Puppy());
Try(() => { ref Animal slot = ref Opaque<Animal[]>(new Dog[1])[0]; slot = new Dog(); });
try { _ = (Dog)Opaque<object>(new List<int>()); } catch (InvalidCastException e) { Show(e.Message); }
try { _ = (List<List<int>.Enumerator>.Enumerator[])Opaque<object>(default(List<int>.Enumerator)); } catch (InvalidCastException e) { Show(e.Message); }
unsafe
{
    Conventions<int> conventions = new OverriddenConventions();
    Show(conventions.Pick((delegate* unmanaged[Cdecl]<void>)null) + conventions.Pick((delegate* unmanaged[Stdcall]<void>)null) + conventions.Pick((delegate* unmanaged[Cdecl, SuppressGCTransition]<void>)null));
}

IList<string> words = new[] { "a", "b" };
Show((words.Count, words[1], words.Contains("a"), words.IndexOf("b"), ((IEnumerable<object>)words).First()));

int[,] grid = { { 1, 2, 3 }, { 4, 5, 6 } };
grid[1, 2] += 10;
Array shifted = Array.CreateInstance(typeof(string), [2, 2], [5, -1]);
((string[,])shifted)[6, 0] = "corner";
Show((Text(grid), grid.GetLength(1), shifted.GetValue(6, 0), shifted.GetLowerBound(1), Array.CreateInstance(typeof(int), [1], [1]).GetType()));
Try(() => grid[Opaque(0), 3]);
Try(() => new int[Opaque(-1)]);
Try(() => new byte[Opaque(int.MaxValue)]);
Try(() => new byte[Opaque(1L << 40)]);

Func<string> chain = animals[1].Speak;
chain += () => "lambda";
chain += Metre.Name;
chain += new ValueGreeter().Greet;
chain += "extended".Shout;
Show(chain() + Text(chain.GetInvocationList().Select(d => d.Method.Name + d.DynamicInvoke())));
Show(((chain - animals[1].Speak)!.GetInvocationList().Length, new Func<string>(animals[2].Speak) == animals[2].Speak));
Show(typeof(Animal).GetMethod("Speak")!.CreateDelegate<Func<Animal, string>>()(animals[2]));
Show(((Func<int, string>)animals[1].Wrap)(3));

// A delegate is equal to every other for the same method, however it was made and however often that has been compiled.
IGreeter boxed = Opaque<IGreeter>(new ValueGreeter());
Func<Delegate>[] makers = [() => animals[2].Speak, () => ((Puppy)animals[2]).Speak, () => typeof(Animal).GetMethod("Speak")!.CreateDelegate<Func<string>>(animals[2]),
    () => animals[1].Speak, () => ((Puppy)animals[2]).BaseSpeech(), () => typeof(Dog).GetMethod("Speak")!.CreateDelegate<Func<string>>(animals[1]), () => ((INamed)animals[1]).Greet, () => (Func<int, string>)animals[1].Wrap,
    () => boxed.Greet, () => typeof(ValueGreeter).GetMethod("Greet")!.CreateDelegate<Func<string>>(boxed)];
Delegate[] early = [.. makers.Select(make => make())];
for (int round = 0; round < 40; round++)
    foreach (Delegate made in early)
        _ = made is Func<string> plain ? plain() : ((Func<int, string>)made)(round);
foreach (Func<Delegate> make in makers)
    Show(early.Select(old => old.Equals(make()) && old.GetHashCode() == make().GetHashCode() && Delegate.Remove(old, make()) is null ? 1 : 0), $"{make().Method.DeclaringType}.{make().Method}");

Show(Nest<int>(4));
Statics<int>.Count += 2;
Statics<string>.Count += 3;
Show((Statics<int>.Count, Statics<string>.Count, Statics<object>.Count, Cycle1.Value, Cycle2.Value));
Console.WriteLine("before precise");
Precise.Touch();
for (int attempt = 0; attempt < 2; attempt++)
    try { Broken.Touch(); } catch (TypeInitializationException e) { Show(e.Message + e.InnerException!.Message + e.StackTrace!.Split("<Main>").Length); }

static string Describe<T>() where T : IUnit<T> => T.Name() + T.Plural() + ((Func<string>)T.Name)();
static string Nest<T>(int depth) => depth == 0 ? typeof(T).ToString() : Nest<KeyValuePair<T, byte>>(depth - 1);

internal interface INamed { string Name { get; } string Greet() => "hi " + Name; }
internal class Animal : INamed
{
    string INamed.Name => "animal";
    public virtual string Speak() => "...";
    public virtual string Wrap<T>(T value) => $"({value})";
    public virtual Animal Clone() => new();
}
internal class Dog : Animal, INamed
{
    public virtual string Name => "dog";
    public override string Speak() => "woof";
    public override string Wrap<T>(T value) => $"<{typeof(T).Name} {base.Wrap(value)}>";
    public override Dog Clone() => new();
}
internal sealed class Puppy : Dog
{
    public override string Name => "puppy";
    public override string Speak() => base.Speak() + "!";
    public override Puppy Clone() => new();
    public Func<string> BaseSpeech() => base.Speak;
}
internal sealed class Hidden : Dog { public new static string Speak() => "hidden"; }

internal interface IGreeter { string Greet() => "default"; string Echo<T>(T value) => $"echo {value}"; }
internal interface IFancy : IGreeter { string IGreeter.Greet() => "fancy"; }
internal sealed class Plain : IGreeter;
internal sealed class Fancy : IFancy;
internal sealed class Own : IFancy { public string Greet() => "own"; public string Echo<T>(T value) => typeof(T).Name; }
internal readonly struct ValueGreeter : IGreeter { public string Greet() => "value"; }

internal interface IUnit<T> where T : IUnit<T> { static abstract string Name(); static virtual string Plural() => T.Name() + "s"; }
internal struct Metre : IUnit<Metre> { public static string Name() => "metre"; }
internal sealed class Second : IUnit<Second> { public static string Name() => "second"; public static string Plural() => "secs"; }

internal interface IProducer<out T> { T Make(); }
internal interface IConsumer<in T> { string Take(T value); }
internal sealed class Both : IProducer<string>, IConsumer<Animal> { public string Make() => "made"; public string Take(Animal value) => value.Speak(); }
internal interface IOverload<T> { string Pick(T value); }
internal sealed class Overloads<T> : IOverload<T> { public string Pick(int value) => "int" + GetType().Name; public string Pick(T value) => "T"; }
internal class Alike<TFirst, TLast> { public virtual string Pick(TFirst value) => "first"; public virtual string Pick(TLast value) => "last"; }
#pragma warning disable CS1956 // which one implements the interface is what is tested
internal sealed class Collapsed : Alike<int, int>, IOverload<int>;
#pragma warning restore CS1956
internal unsafe class Conventions<T>
{
    public virtual string Pick(delegate* unmanaged[Cdecl]<void> function) => "cdecl";
    public virtual string Pick(delegate* unmanaged[Stdcall]<void> function) => "stdcall";
    public virtual string Pick(delegate* unmanaged[Cdecl, SuppressGCTransition]<void> function) => "suppressed";
}
internal sealed unsafe class OverriddenConventions : Conventions<int> { public override string Pick(delegate* unmanaged[Stdcall]<void> function) => "overridden"; }

internal class Deep3 : Dog;
internal class Deep4 : Deep3;
internal class Deep5 : Deep4;
internal class Deep6 : Deep5;
internal class Deep7 : Deep6;
internal class Deep8 : Deep7;
internal class Deep9 : Deep8;
internal sealed class Deep10 : Deep9;

internal static class Extensions { public static string Shout(this string text) => text.ToUpperInvariant(); }
internal static class Statics<T> { public static int Count = typeof(T).Name.Length; }
internal static class Cycle1 { public static readonly int Value; static Cycle1() => Value = Cycle2.Value + 1; }
internal static class Cycle2 { public static readonly int Value; static Cycle2() => Value = Cycle1.Value + 10; }
internal static class Precise { static Precise() => Console.WriteLine("precise"); public static void Touch() { } }
internal static class Broken { static Broken() => Opaque<Action>(() => throw new FormatException("no"))(); public static void Touch() { } }
internal static class Startup { [ModuleInitializer] internal static void Run() => Console.WriteLine("module initializer"); }
