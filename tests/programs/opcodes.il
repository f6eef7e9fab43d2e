// What C# does not emit: tail calls, jmp, fault handlers, block operations, odd stack shapes and odd overrides.
.assembly extern mscorlib { .ver 4:0:0:0 .publickeytoken = (B7 7A 5C 56 19 34 E0 89) }
.assembly extern System.Runtime { .ver 10:0:0:0 .publickeytoken = (B0 3F 5F 7F 11 D5 0A 3A) }
.assembly opcodes { }

.class sequential sealed Big extends [mscorlib]System.ValueType
{
    .field public int64 a
    .field public int64 b
    .field public int64 c
    .field public int64 d
    .field public object e
}

.method static void Show(int64) { ldarg.0 call void [mscorlib]System.Console::WriteLine(int64) ret }
.method static void Say(string) { ldarg.0 call void [mscorlib]System.Console::WriteLine(string) ret }

// Ten million calls that alternate between no stack arguments and several.
.method static int64 Few(int32 n, int64 total)
{
    .maxstack 12
    ldarg.0 brtrue more
    ldarg.1 ret
more:
    ldarg.0 ldc.i4.1 sub ldarg.1 ldc.i8 1 ldc.i8 2 ldc.i8 3 ldc.i8 4 ldc.i8 5 ldc.i8 6 ldc.i8 7
    tail. call int64 Many(int32, int64, int64, int64, int64, int64, int64, int64, int64)
    ret
}

.method static int64 Many(int32 n, int64 total, int64, int64, int64, int64, int64, int64, int64 last)
{
    ldarg.0 ldarg.1 ldarg.s 8 add ldarg.s 6 sub
    ldftn int64 Few(int32, int64)
    tail. calli int64(int32, int64)
    ret
}

.method static valuetype Big Grow(valuetype Big big, int32 n)
{
    ldarg.1 brtrue more
    ldarg.0 ret
more:
    ldarga 0 dup ldfld int64 Big::d ldc.i8 3 add stfld int64 Big::d
    ldarg.0 ldarg.1 ldc.i4.1 sub
    tail. call valuetype Big Grow(valuetype Big, int32)
    ret
}

.method static int64 Jump(int32, int64) { jmp int64 Few(int32, int64) }

.method static void Handlers()
{
    .try {
        .try { ldstr "no exception" call void Say(string) leave next }
        fault { ldstr "not reached" call void Say(string) endfinally }
    next:
        .try { ldc.r8 1.0 ldc.r8 0.0 div ckfinite pop leave done }
        fault { ldstr "fault" call void Say(string) endfinally }
    }
    filter { pop ldstr "filter" call void Say(string) ldc.i4.1 endfilter }
    { callvirt instance class [mscorlib]System.Type [mscorlib]System.Object::GetType() call void [mscorlib]System.Console::WriteLine(object) leave done }
done:
    ret
}

.method static void Throw(object) noinlining { ldarg.0 throw }
.method static void SayType(object) { ldarg.0 callvirt instance class [mscorlib]System.Type [mscorlib]System.Object::GetType() call void [mscorlib]System.Console::WriteLine(object) ret }

// This assembly does not ask for what is thrown to be wrapped.
.method static void Unwrapped(object thrown)
{
    .try {
        .try {
            .try {
                .try { ldarg.0 call void Throw(object) leave done }
                finally { ldstr "finally" call void Say(string) endfinally }
            }
            catch [mscorlib]System.Exception { ldstr "as an exception" call void Say(string) call void SayType(object) rethrow }
            catch [mscorlib]System.String { call void Say(string) rethrow }
        }
        filter { call void SayType(object) ldc.i4.1 endfilter }
        { call void SayType(object) rethrow }
    }
    catch [mscorlib]System.Object { call void SayType(object) leave done }
done:
    ret
}

.method static void Blocks()
{
    .locals init (native int memory, valuetype Big first, valuetype Big second)
    ldc.i4 32 localloc stloc.0
    ldloc.0 ldc.i4 0x11 ldc.i4 9 initblk
    ldloc.0 ldc.i4 17 add ldloc.0 ldc.i4.4 add ldc.i4.8 unaligned. 1 cpblk
    ldloc.0 ldc.i4 17 add unaligned. 1 volatile. ldind.i8 call void Show(int64)
    ldloca 1 ldc.i8 77 stfld int64 Big::c
    ldloca 2 ldloca 1 cpobj Big
    ldloc.2 ldloca 2 initobj Big ldfld int64 Big::c call void Show(int64)
    sizeof Big conv.i8 call void Show(int64)
    ret
}

// Values stay on the stack across a loop, and paths that meet bring different widths.
.method static void Stack(int32 n)
{
    ldc.i8 1
    br test
again:
    ldc.i8 3 mul
test:
    ldarg.0 ldc.i4.1 sub dup starg 0 brtrue again
    call void Show(int64)
    ldarg.0 brtrue wide
    ldc.i4.m1 br join
wide:
    ldc.i4.1 conv.i
join:
    conv.i8 call void Show(int64)
    ldarg.0 ldc.i4.2 sub conv.r.un ldc.r4 0.5 add conv.ovf.u8 call void Show(int64)
    ldarg.0 ldc.i4.1 add switch (zero, one)
zero:
    ret
one:
    ldstr "one" call void Say(string)
    ret
}

// An array of rank one with bounds may be a vector.
.method static void RankOne(int32[0...] numbers, int32 index)
{
    ldarg.0 ldarg.1 ldc.i4.7 call instance void int32[0...]::Set(int32, int32)
    ldarg.0 ldarg.1 callvirt instance object [mscorlib]System.Array::GetValue(int32) call void [mscorlib]System.Console::WriteLine(object)
    ldarg.0 ldarg.1 call instance int32 int32[0...]::Get(int32) conv.i8 call void Show(int64)
    ret
}

.method static void DiscardedLoad(native int address) noinlining
{
    .try { ldarg.0 ldobj Big pop leave done }
    catch [mscorlib]System.NullReferenceException { pop ldstr "null" call void Say(string) leave done }
done:
    ret
}

.class interface abstract INamed { .method public newslot abstract virtual instance string Name() { } }

.class abstract Root implements INamed
{
    .method public newslot virtual instance object Make() { ldstr "root" ret }
    .method public newslot virtual instance string Open() { ldstr "root" ret }
}

.class Middle extends Root
{
    .method public newslot virtual instance string Name() { ldstr "left to a descendant" ret }
    .method public newslot virtual final instance string Closed() { .override Root::Open ldstr "middle" ret }
    .method public newslot virtual instance string Make()
    {
        .custom instance void [System.Runtime]System.Runtime.CompilerServices.PreserveBaseOverridesAttribute::.ctor() = (01 00 00 00)
        .override method instance object Root::Make()
        ldstr "middle" ret
    }
}

// As if it had been compiled before Middle had these overrides.
.class Leaf extends Middle
{
    .method public specialname rtspecialname instance void .ctor() { ret }
    .method public virtual instance string Open() { ldstr "leaf" ret }
    .method public newslot virtual instance string Make()
    {
        .custom instance void [System.Runtime]System.Runtime.CompilerServices.PreserveBaseOverridesAttribute::.ctor() = (01 00 00 00)
        .override method instance object Root::Make()
        ldstr "leaf" ret
    }
}

.method static void Overrides(class Root root, class Middle middle) noinlining
{
    ldarg.0 callvirt instance string INamed::Name() call void Say(string)
    ldarg.0 callvirt instance string Root::Open() call void Say(string)
    ldarg.1 callvirt instance string Middle::Make() call void Say(string)
    ret
}

.method static int32 Main()
{
    .entrypoint
    .locals init (valuetype Big big)
    ldc.i4 5000000 ldc.i8 0 call int64 Jump(int32, int64) call void Show(int64)
    ldloc.0 ldc.i4 200000 call valuetype Big Grow(valuetype Big, int32) ldfld int64 Big::d call void Show(int64)
    call void Handlers()
    ldstr "a string" call void Unwrapped(object)
    ldc.i4.1 box int32 call void Unwrapped(object)
    ldstr "wrapped by hand" newobj instance void [mscorlib]System.Runtime.CompilerServices.RuntimeWrappedException::.ctor(object) call void Unwrapped(object)
    call void Blocks()
    ldc.i4.5 call void Stack(int32)
    ldc.i4.3 newobj instance void int32[0...]::.ctor(int32) ldc.i4.2 call void RankOne(int32[0...], int32)
    ldc.i4.5 ldc.i4.3 newobj instance void int32[0...]::.ctor(int32, int32) ldc.i4.7 call void RankOne(int32[0...], int32)
    ldc.i4.0 conv.i call void DiscardedLoad(native int)
    newobj instance void Leaf::.ctor() dup call void Overrides(class Root, class Middle)
    ldc.i4.0 ret
}
