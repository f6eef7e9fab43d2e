// The messages that stand for calls on a RealProxy.
using System.Collections;
using System.Linq;
using System.Reflection;

namespace System.Runtime.Remoting.Messaging;

[AttributeUsage(AttributeTargets.Method)]
public class OneWayAttribute : Attribute;

[Serializable]
public sealed class LogicalCallContext
{
    internal LogicalCallContext() { }

    public object? GetData(string name) => CallContext.LogicalGetData(name);
    public void SetData(string name, object? data) => CallContext.LogicalSetData(name, data);
    public void FreeNamedDataSlot(string name) => CallContext.FreeNamedDataSlot(name);
}

public interface IMessage
{
    IDictionary Properties { get; }
}

public interface IMessageCtrl
{
    void Cancel(int msToCancel);
}

public interface IMessageSink
{
    IMessageSink? NextSink { get; }

    IMessage? SyncProcessMessage(IMessage msg);
    IMessageCtrl? AsyncProcessMessage(IMessage msg, IMessageSink? replySink);
}

public interface IMethodMessage : IMessage
{
    int ArgCount { get; }
    object?[] Args { get; }
    bool HasVarArgs { get; }
    LogicalCallContext LogicalCallContext { get; }
    MethodBase MethodBase { get; }
    string MethodName { get; }
    object MethodSignature { get; }
    string? TypeName { get; }
    string? Uri { get; }

    object? GetArg(int argNum);
    string? GetArgName(int index);
}

public interface IMethodCallMessage : IMethodMessage
{
    int InArgCount { get; }
    object?[] InArgs { get; }

    object? GetInArg(int argNum);
    string? GetInArgName(int index);
}

public interface IMethodReturnMessage : IMethodMessage
{
    Exception? Exception { get; }
    int OutArgCount { get; }
    object?[] OutArgs { get; }
    object? ReturnValue { get; }

    object? GetOutArg(int argNum);
    string? GetOutArgName(int index);
}

public abstract class MethodMessage : IMethodMessage
{
    private protected MethodMessage(MethodBase? method, object?[] arguments) => (MethodBase, Args) = (method!, arguments);

    public virtual IDictionary Properties => field ??= new Hashtable { ["__MethodName"] = MethodName, ["__TypeName"] = TypeName, ["__Args"] = Args, ["__MethodSignature"] = MethodSignature };
    public virtual object?[] Args { get; set; }
    public int ArgCount => Args.Length;
    public bool HasVarArgs => false;
    public LogicalCallContext LogicalCallContext => new();
    public MethodBase MethodBase { get; }
    public string MethodName => MethodBase.Name;
    public object MethodSignature => MethodBase.GetParameters().Select(parameter => parameter.ParameterType).ToArray();
    public string? TypeName => MethodBase.DeclaringType?.AssemblyQualifiedName;
    public string? Uri { get; set; }

    public object? GetArg(int argNum) => Args[argNum];
    public string? GetArgName(int index) => MethodBase.GetParameters()[index].Name;

    private protected ParameterInfo[] Inputs => [.. MethodBase.GetParameters().Where(parameter => !parameter.IsOut || !parameter.ParameterType.IsByRef)];
    private protected ParameterInfo[] Outputs => [.. MethodBase.GetParameters().Where(parameter => parameter.ParameterType.IsByRef && parameter.Position < Args.Length)];
}

public class MethodCallMessageWrapper : MethodMessage, IMethodCallMessage
{
    public MethodCallMessageWrapper(IMethodCallMessage msg) : this(msg.MethodBase, msg.Args) { }
    internal MethodCallMessageWrapper(MethodBase method, object?[] arguments) : base(method, arguments) { }

    public int InArgCount => Inputs.Length;
    public object?[] InArgs => [.. Inputs.Select(parameter => Args[parameter.Position])];

    public object? GetInArg(int argNum) => InArgs[argNum];
    public string? GetInArgName(int index) => Inputs[index].Name;
}

public class ReturnMessage : MethodMessage, IMethodReturnMessage
{
    public ReturnMessage(object? ret, object?[]? outArgs, int outArgsCount, LogicalCallContext? callCtx, IMethodCallMessage? mcm) : base(mcm?.MethodBase, outArgs ?? []) => ReturnValue = ret;
    public ReturnMessage(Exception e, IMethodCallMessage? mcm) : base(mcm?.MethodBase, []) => Exception = e;

    public Exception? Exception { get; }
    public virtual object? ReturnValue { get; }
    public int OutArgCount => Outputs.Length;
    public object?[] OutArgs => [.. Outputs.Select(parameter => Args[parameter.Position])];

    public object? GetOutArg(int argNum) => OutArgs[argNum];
    public string? GetOutArgName(int index) => Outputs[index].Name;
}
