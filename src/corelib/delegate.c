// Binding delegates through reflection.
#include "interop/delegate.h"
#include "corelib/icall.h"
#include "vm/precode.h"
#include <strings.h>

// DelegateBindingFlags
enum {
    STATIC_ONLY = 1,
    INSTANCE_ONLY = 2,
    OPEN_ONLY = 4,
    CLOSED_ONLY = 8,
    NEVER_CLOSE_OVER_NULL = 0x10,
    CASELESS = 0x20,
    RELAXED = 0x40
};

// BindToMethodDetails
typedef struct {
    Bool is_own_target;
    DelegateCode code;
    Method *declared;   // what a closed delegate says its method is, even if it calls an override
    Handle *keep_alive; // not needed: the collector follows a delegate's code
} Binding;

// Whether a location of type `to` can be given a value of type `from` with no conversion.
static bool passes_as(Type *from, Type *to, bool is_relaxed)
{
    Error ignored;
    if (from == to || !is_relaxed)
        return from == to;
    if (type_is_reference(from))
        return type_is_assignable(from, to);
    return type_is_value(from) && type_is_value(to) && type_lay_out(from, &ignored) && type_lay_out(to, &ignored) &&
           (type_is_enum(from) || type_is_enum(to)) && from->primitive == to->primitive;
}

static bool accepts_target(Method *method, Type *first, const Object *target, uint32_t flags)
{
    Type *wanted = method_is_static(method) ? first : method->owner;
    if (method_is_static(method) && !type_is_reference(wanted))
        return false;
    return target ? type_is_assignable(target->type, wanted) : !(flags & NEVER_CLOSE_OVER_NULL);
}

static bool try_bind(Type *delegate, Object *target, Method *method, uint32_t flags, Binding *out)
{
    Error err;
    if (flags & (method_is_static(method) ? INSTANCE_ONLY : STATIC_ONLY) || method_is_generic_definition(method))
        return false;
    Signature *invoke = OR_THROW(method_signature(delegate_invoke_method(delegate), &err), &err);
    Signature *declared = invoke ? OR_THROW(method_signature(method, &err), &err) : NULL;
    if (!declared || signature_argument_count(declared) - invoke->count > 1)
        return false;
    bool has_this = signature_has_this(declared);
    Signature *callee = signature_init(alloca(signature_size(declared->count + 1u)), SIG_DEFAULT, declared->result,
                                       NULL, declared->count + has_this);
    callee->params[0] = type_is_value(method->owner) ? type_byref_to(method->owner) : method->owner;
    memcpy(callee->params + has_this, declared->params, declared->count * sizeof(Type *));
    bool is_open = callee->count == invoke->count;
    if (is_open ? (flags & CLOSED_ONLY) || target
                : (flags & OPEN_ONLY) || !accepts_target(method, callee->params[0], target, flags))
        return false;
    for (uint32_t i = 0; i < invoke->count; i++)
        if (!passes_as(invoke->params[i], callee->params[i + !is_open], flags & RELAXED))
            return false;
    out->is_own_target = is_open;
    out->declared = is_open ? NULL : method;
    return passes_as(callee->result, invoke->result, flags & RELAXED) &&
           OR_THROW(delegate_find_code(delegate, target, method, is_open, true, &out->code, &err), &err);
}

static Bool bind_to_method(Type *delegate, UNUSED Type *target_type, Method *method, UNUSED TypeArgument owner,
                           uint32_t flags, Object **target, Binding *out)
{
    return try_bind(delegate, *target, method, flags, out);
}

static Bool bind_to_name(Type *delegate, UNUSED Type *target_type, TypeArgument owner, const char *name, uint32_t flags,
                         Object **target, Binding *out)
{
    for (Type *type = type_of(owner); type; type = type->parent)
        for (uint32_t i = 0; i < type_method_count(type) && !exception_is_pending(); i++) {
            Method *method = type_method_at(type, i);
            if (!(flags & CASELESS ? strcasecmp : strcmp)(method_name(method), name) &&
                try_bind(delegate, *target, method, flags, out))
                return true;
        }
    return false;
}

static void *multicast_invoke(Type *type)
{
    Error err;
    Method *stub = OR_THROW(delegate_multicast_stub(type, &err), &err);
    return stub ? method_precode(stub) : NULL;
}

static Method *find_method(Object **delegate) { return delegate_method(*delegate); }
static void describe_method(Method *method, Object **out) { give(out, method_handle_object(method)); }

const Icall delegate_icalls[] = {
    ICALL("Delegate", "GetMulticastInvoke", multicast_invoke),
    ICALL("Delegate", "GetInvokeMethod", delegate_invoke_method),
    QCALL("Delegate_GetMethodDesc", find_method),
    QCALL("Delegate_BindToMethodName", bind_to_name),
    QCALL("Delegate_BindToMethodInfo", bind_to_method),
    QCALL("Delegate_CreateMethodInfo", describe_method),
    END_OF_ROWS,
};
