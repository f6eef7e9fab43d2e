using System.Linq.Expressions;
using System.Reflection;
using System.Reflection.Emit;

var method = new DynamicMethod("Divide", typeof(string), [typeof(int), typeof(int)]);
ILGenerator il = method.GetILGenerator();
LocalBuilder result = il.DeclareLocal(typeof(string));
il.BeginExceptionBlock();
il.Emit(OpCodes.Ldarg_0);
il.Emit(OpCodes.Ldarg_1);
il.Emit(OpCodes.Div);
il.Emit(OpCodes.Call, typeof(Convert).GetMethod("ToString", [typeof(int)])!);
il.Emit(OpCodes.Stloc, result);
il.BeginCatchBlock(typeof(DivideByZeroException));
il.Emit(OpCodes.Pop);
il.Emit(OpCodes.Ldstr, "undefined");
il.Emit(OpCodes.Stloc, result);
il.EndExceptionBlock();
il.Emit(OpCodes.Ldloc, result);
il.Emit(OpCodes.Ret);
var divide = method.CreateDelegate<Func<int, int, string>>();
Show(divide(7, 2) + divide(1, 0) + method.Invoke(null, [9, 3]));

// A handler sees a thrown object as it is, unless its assembly asks for a wrapper.
ParameterExpression caught = Expression.Parameter(typeof(object));
Show(Expression.Lambda<Func<object>>(Expression.TryCatch(Expression.Throw(Expression.Constant("text"), typeof(object)), Expression.Catch(caught, caught))).Compile()().GetType());
foreach (DynamicMethod thrower in new DynamicMethod[] { new("Hosted", typeof(object), []), new("Owned", typeof(object), [], typeof(Proxy)), new("InModule", typeof(object), [], typeof(Proxy).Module) })
{
    il = thrower.GetILGenerator();
    il.DeclareLocal(typeof(object));
    il.BeginExceptionBlock();
    il.Emit(OpCodes.Ldstr, "text");
    il.Emit(OpCodes.Throw);
    il.BeginCatchBlock(typeof(object));
    il.Emit(OpCodes.Stloc_0);
    il.EndExceptionBlock();
    il.Emit(OpCodes.Ldloc_0);
    il.Emit(OpCodes.Ret);
    Show(thrower.Invoke(null, null)!.GetType(), thrower.Name);
}

int captured = 10;
Expression<Func<int[], int>> query = items => items.Where(n => n > captured).Select(n => n * 2).Sum();
Show(query.Compile()([5, 20, 30]));
Show(Enumerable.Range(1, 5).AsQueryable().Where(n => n % 2 == 1).OrderByDescending(n => n).Select(n => new { n, Text = "#" + n }));
ParameterExpression byReference = Expression.Parameter(typeof(int).MakeByRefType());
object[] box = [4];
Expression.Lambda(Expression.PreIncrementAssign(byReference), byReference).Compile().DynamicInvoke(box);
dynamic late = new List<int> { 1 };
late.Add(2);
Show((box[0], (int)(late.Count + late[1])));

ModuleBuilder module = AssemblyBuilder.DefineDynamicAssembly(new AssemblyName("Made"), AssemblyBuilderAccess.Run).DefineDynamicModule("Made");
TypeBuilder builder = module.DefineType("Space.Holder", TypeAttributes.Public, typeof(object), [typeof(IFormattable)]);
GenericTypeParameterBuilder parameter = builder.DefineGenericParameters("T")[0];
FieldBuilder field = builder.DefineField("Value", parameter, FieldAttributes.Public);
builder.SetCustomAttribute(new CustomAttributeBuilder(typeof(ObsoleteAttribute).GetConstructor([typeof(string)])!, ["old"]));
MethodBuilder format = builder.DefineMethod("Format", MethodAttributes.Private | MethodAttributes.Virtual, typeof(string), [typeof(string), typeof(IFormatProvider)]);
il = format.GetILGenerator();
il.Emit(OpCodes.Ldstr, "holds ");
il.Emit(OpCodes.Ldarg_0);
il.Emit(OpCodes.Ldfld, field);
il.Emit(OpCodes.Box, parameter);
il.Emit(OpCodes.Call, typeof(string).GetMethod("Concat", [typeof(object), typeof(object)])!);
il.Emit(OpCodes.Ret);
builder.DefineMethodOverride(format, typeof(IFormattable).GetMethod("ToString")!);
Type holder = builder.CreateType().MakeGenericType(typeof(double));
object instance = Activator.CreateInstance(holder)!;
holder.GetField("Value")!.SetValue(instance, 4);
Show(Text(instance) + holder + holder.GetCustomAttribute<ObsoleteAttribute>()!.Message + holder.Assembly.IsDynamic);
EnumBuilder colours = module.DefineEnum("Colour", TypeAttributes.Public, typeof(byte));
colours.DefineLiteral("Red", (byte)3);
Show(Enum.ToObject(colours.CreateType(), 3));
Show(DispatchProxy.Create<IComparer<string>, Proxy>().Compare("abc", "de"));

internal class Proxy : DispatchProxy
{
    protected override object Invoke(MethodInfo? targetMethod, object?[]? args) => targetMethod!.Name.Length + args!.Length;
}
