#include "interop/pinvoke.h"
#include "interop/delegate.h"
#include "interop/marshal.h"
#include "vm/code.h"
#include "vm/domain.h"
#include "vm/exception.h"
#include "vm/precode.h"

// A native entry point that invokes one delegate at a time. It is reused once that delegate has died.
typedef struct {
    Type *type;
    Domain *domain;
    Handle *delegate; // weak
    void *function;
} Callback;

static Lock callbacks_lock;
static VECTOR(Callback *) callbacks; // transient

static bool finish_or_discard(IlBuilder *il, bool ok)
{
    if (!ok)
        il_discard(il);
    return ok;
}

bool pinvoke_generate(Method *method, NativeBinder bind, Error *err)
{
    Type *pointer = known_type(KNOWN_INTPTR);
    if (!(method->impl_attributes & IMPL_PRESERVE_SIG) || !method_is_static(method))
        return error_set(err, ERROR_MARSHAL_DIRECTIVE,
                         "Cannot call '%s': Cloister needs a [DllImport] method to be static and to have PreserveSig.",
                         method_display_name(method));
    IlBuilder il = { .near = method };
    void **cell = loader_alloc_transient(method, sizeof *cell);
    uint32_t target = il_local(&il, pointer, false);
    IlLabel is_bound = il_label(&il);
    il_emit_pointer(&il, cell);
    il_emit(&il, IL_LDIND_I);
    il_emit_branch(&il, IL_BRTRUE, is_bound);
    il_emit_pointer(&il, cell);
    il_emit_pointer(&il, method);
    il_emit_runtime_call(&il, bind, SIGNATURE(pointer, pointer));
    il_emit(&il, IL_STIND_I);
    il_bind(&il, is_bound);
    il_emit_pointer(&il, cell);
    il_emit(&il, IL_LDIND_I);
    il_emit_int(&il, IL_STLOC, target);
    MarshalOptions options = marshal_options_for_import(method);
    if (!finish_or_discard(&il, marshal_call_out(&il, &options, 0, target, err)))
        return false;
    PUBLISH(method->body, il_finish(&il));
    return true;
}

// Compiled at once, because the prestub cannot run on a thread that is not attached.
static void *compile_native_entry(Method *stub, Error *err)
{
    stub->is_native_callable = loader_heap(stub)->is_pinned = true;
    return method_prepare(stub, err);
}

static Method *make_native_entry(void *subject, Error *err)
{
    Method *method = subject;
    Signature *signature = method_signature(method, err);
    if (!signature)
        return NULL;
    IlBuilder il = { .near = subject };
    il_emit_arguments(&il, 0, signature->count);
    il_emit_method(&il, IL_CALL, method);
    il_emit(&il, IL_RET);
    return il_finish_stub(&il, known_type(KNOWN_OBJECT), "NativeEntry", signature);
}

void *pinvoke_function_pointer(Method *method, Error *err)
{
    if (method->kind != METHOD_DEFINED || !method_is_static(method) ||
        !md_find_attribute(type_md(method->owner), method->token, "System.Runtime.InteropServices",
                           "UnmanagedCallersOnlyAttribute"))
        return method_precode(method);
    Method *stub = stub_for(STUB_NATIVE_ENTRY, method, make_native_entry, err);
    // The entry must not inline its method, or a method that takes its own address could never be compiled.
    if (stub)
        stub->impl_attributes = IMPL_NO_OPTIMIZATION;
    return stub ? compile_native_entry(stub, err) : NULL;
}

static Method *make_native_delegate_stub(void *type, Error *err)
{
    MarshalOptions options = marshal_options_for_delegate(type);
    Signature *signature = signature_as_static(options.method, err);
    if (!signature)
        return NULL;
    IlBuilder il = { .near = type };
    uint32_t target = il_local(&il, known_type(KNOWN_INTPTR), false);
    il_emit_arguments(&il, 0, 1);
    il_emit_field(&il, IL_LDFLD, known_field(KNOWN_DELEGATE_OPEN_CODE));
    il_emit_int(&il, IL_STLOC, target);
    return finish_or_discard(&il, marshal_call_out(&il, &options, 1, target, err))
               ? il_finish_stub(&il, type, "InvokeNative", signature)
               : NULL;
}

static Object *delegate_behind(const void *function)
{
    SCOPED_LOCK(&callbacks_lock);
    FOR_EACH (callback, callbacks)
        if ((*callback)->function == function && (*callback)->domain == domain_current())
            return (*callback)->delegate->target;
    return NULL;
}

Object *pinvoke_delegate_for(void *function, Type *type, Error *err)
{
    Object *delegate = space_contains(REGION_CODE, function) ? delegate_behind(function) : NULL;
    if (delegate)
        return delegate;
    Method *stub =
        type_complete(type, err) ? stub_for(STUB_NATIVE_DELEGATE, type, make_native_delegate_stub, err) : NULL;
    if (!stub)
        return NULL;
    if (!(delegate = object_new(type)))
        return error_take_pending(err), NULL;
    SET_FIELD(delegate, DELEGATE_TARGET, delegate);
    FIELD(void *, delegate, DELEGATE_CODE) = method_precode(stub);
    FIELD(void *, delegate, DELEGATE_OPEN_CODE) = function;
    FIELD(intptr_t, delegate, DELEGATE_COUNT) = DELEGATE_COUNT_NATIVE;
    return delegate;
}

static Object *live_delegate(const Callback *callback)
{
    if (callback->domain != domain_current())
        fatal("native code called a delegate of domain '%s' %s", callback->domain->name,
              callback->domain->state == DOMAIN_GONE ? "after it was unloaded"
                                                     : "on a thread that is in another domain");
    if (!callback->delegate->target)
        fatal("native code called a delegate that has been garbage collected");
    return callback->delegate->target;
}

static void *reuse_callback(Object *delegate)
{
    SCOPED_LOCK(&callbacks_lock);
    Callback *vacant = NULL;
    FOR_EACH (entry, callbacks) {
        Callback *callback = *entry;
        if (callback->domain != domain_current())
            continue;
        if (callback->delegate->target == delegate)
            return callback->function;
        if (!callback->delegate->target && callback->type == delegate->type)
            vacant = callback;
    }
    if (vacant)
        vacant->delegate->target = delegate;
    return vacant ? vacant->function : NULL;
}

void *pinvoke_function_for(Object *delegate, Error *err)
{
    void *function = FIELD(intptr_t, delegate, DELEGATE_COUNT) == DELEGATE_COUNT_NATIVE
                         ? FIELD(void *, delegate, DELEGATE_OPEN_CODE)
                         : reuse_callback(delegate);
    if (function)
        return function;
    Callback *callback = loader_alloc_transient(NULL, sizeof *callback);
    IlBuilder il = { .near = delegate->type };
    il_emit_pointer(&il, callback);
    il_emit_runtime_call(&il, live_delegate, SIGNATURE(delegate->type, known_type(KNOWN_INTPTR)));
    MarshalOptions options = marshal_options_for_delegate(delegate->type);
    Signature *signature = marshal_call_in(&il, &options, err);
    if (!finish_or_discard(&il, signature) ||
        !(callback->function =
              compile_native_entry(il_finish_stub(&il, known_type(KNOWN_OBJECT), "NativeCallback", signature), err)))
        return NULL;
    domain_retain(callback->domain = domain_current());
    callback->type = delegate->type;
    callback->delegate = handle_new(domain_current()->heap, HANDLE_WEAK_TRACKING, delegate);
    SCOPED_LOCK(&callbacks_lock);
    VECTOR_PUSH(NULL, callbacks, callback);
    return callback->function;
}
