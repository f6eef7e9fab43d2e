#include "interop/delegate.h"
#include "interop/stub.h"
#include "types/dispatch.h"
#include "vm/code.h"
#include "vm/exception.h"
#include "vm/precode.h"

Method *delegate_invoke_method(Type *type)
{
    Method *invoke = address32_pointer(OBSERVE(type->delegate.invoke));
    if (!invoke)
        PUBLISH(type->delegate.invoke, address32(invoke = type_find_method(type, "Invoke", -1)));
    return invoke;
}

static Method *make_open_stub(void *type, Error *err)
{
    Signature *outer = signature_as_static(delegate_invoke_method(type), err);
    if (!outer)
        return NULL;
    IlBuilder il = { .near = type };
    il_emit_arguments(&il, 1, outer->count);
    il_emit_arguments(&il, 0, 1);
    il_emit_field(&il, IL_LDFLD, known_field(KNOWN_DELEGATE_OPEN_CODE));
    il_emit(&il, IL_TAIL);
    il_emit_calli(&il, signature_make(type, outer->result, outer->count - 1u, outer->params + 1));
    il_emit(&il, IL_RET);
    return il_finish_stub(&il, type, "InvokeOpen", outer);
}

static Method *make_virtual_call_stub(void *subject, Error *err)
{
    Method *method = subject;
    Signature *signature = signature_as_static(method, err);
    if (!signature)
        return NULL;
    IlBuilder il = { .near = subject };
    il_emit_arguments(&il, 0, signature->count);
    il_emit_method(&il, IL_CALLVIRT, method); // its first operand, where delegate_method looks
    il_emit(&il, IL_RET);
    return il_finish_stub(&il, known_type(KNOWN_OBJECT), FORWARDING_STUB_NAME, signature);
}

static Method *make_multicast_stub(void *type, Error *err)
{
    Method *invoke = delegate_invoke_method(type);
    Signature *signature = signature_as_static(invoke, err);
    if (!signature)
        return NULL;
    IlBuilder il = { .near = type };
    bool has_result = signature->result->kind != ELEMENT_VOID;
    uint32_t index = il_local(&il, known_type(KNOWN_INTPTR), false),
             result = has_result ? il_local(&il, signature->result, false) : 0;
    IlLabel again = il_label(&il);
    il_bind(&il, again);
    il_emit_arguments(&il, 0, 1);
    il_emit_field(&il, IL_LDFLD, known_field(KNOWN_DELEGATE_LIST));
    il_emit_int(&il, IL_LDLOC, index);
    il_emit(&il, IL_LDELEM_REF); // each element is a struct of one reference
    il_emit_arguments(&il, 1, signature->count);
    il_emit_method(&il, IL_CALL, invoke);
    if (has_result)
        il_emit_int(&il, IL_STLOC, result);
    il_emit_int(&il, IL_LDLOC, index);
    il_emit_int(&il, IL_LDC_I4, 1);
    il_emit(&il, IL_ADD);
    il_emit(&il, IL_DUP);
    il_emit_int(&il, IL_STLOC, index);
    il_emit_arguments(&il, 0, 1);
    il_emit_field(&il, IL_LDFLD, known_field(KNOWN_DELEGATE_EXTRA));
    il_emit_branch(&il, IL_BLT, again);
    if (has_result)
        il_emit_int(&il, IL_LDLOC, result);
    il_emit(&il, IL_RET);
    return il_finish_stub(&il, type, "InvokeAll", signature);
}

// Making or combining a delegate is to take no lock.
static Method *remembered_stub(Address32 *place, StubKind kind, Type *type, Method *(*make)(void *, Error *),
                               Error *err)
{
    Method *stub = address32_pointer(OBSERVE(*place));
    if (!stub && (stub = stub_for(kind, type, make, err)))
        PUBLISH(*place, address32(stub));
    return stub;
}

Method *delegate_open_stub(Type *type, Error *err)
{
    return remembered_stub(&type->delegate.open_stub, STUB_OPEN_DELEGATE, type, make_open_stub, err);
}

Method *delegate_virtual_stub(Method *method, Error *err)
{
    return stub_for(STUB_VIRTUAL_CALL, method, make_virtual_call_stub, err);
}

Method *delegate_multicast_stub(Type *type, Error *err)
{
    return remembered_stub(&type->delegate.multicast_stub, STUB_MULTICAST, type, make_multicast_stub, err);
}

bool delegate_find_code(Type *type, const Object *target, Method *method, bool is_open, bool is_virtual,
                        DelegateCode *out, Error *err)
{
    is_virtual &= method_is_virtual(method) && !method_is_static(method) && !type_is_value(method->owner);
    if (!is_open) {
        if (is_virtual && target && !(method = dispatch_resolve(target->type, method, err)))
            return false;
        *out = (DelegateCode){ method_boxed_precode(method), NULL };
        return true;
    }
    Method *shuffle = delegate_open_stub(type, err);
    if (!shuffle || (is_virtual && !(method = delegate_virtual_stub(method, err))))
        return false;
    *out = (DelegateCode){ method_precode(shuffle), method_precode(method) };
    return true;
}

bool delegate_bind(Object *delegate, Object *target, Method *method, bool is_open, bool is_virtual, Error *err)
{
    DelegateCode found;
    if (!delegate_find_code(delegate->type, target, method, is_open, is_virtual, &found, err))
        return false;
    SET_FIELD(delegate, DELEGATE_TARGET, is_open ? delegate : target);
    FIELD(void *, delegate, DELEGATE_CODE) = found.code;
    FIELD(void *, delegate, DELEGATE_OPEN_CODE) = found.open_code;
    return true;
}

static bool construct(Object *delegate, Object *target, void *code, Error *err)
{
    if (!space_contains(REGION_CODE, code))
        return error_set(err, code ? ERROR_ARGUMENT : ERROR_ARGUMENT_NULL,
                         "A delegate needs the address of a managed method.");
    Method *method = method_from_entry(code);
    Signature *signature = method_signature(method, err),
              *invoke = signature ? method_signature(delegate_invoke_method(delegate->type), err) : NULL;
    if (!invoke)
        return false;
    bool is_open = signature_argument_count(signature) == invoke->count;
    if (!is_open && !target && !method_is_static(method))
        return error_set(err, ERROR_ARGUMENT, "Delegate to an instance method cannot have null 'this'.");
    return delegate_bind(delegate, target, method, is_open, is_open, err);
}

void delegate_construct(Object *delegate, Object *target, void *code)
{
    Error err;
    if (!construct(delegate, target, code, &err))
        throw_error(&err);
}

intptr_t delegate_count(const Object *delegate)
{
    return FIELD(void *, delegate, DELEGATE_OPEN_CODE) ? FIELD(intptr_t, delegate, DELEGATE_EXTRA) : 0;
}

Method *delegate_method(const Object *delegate)
{
    if (delegate_count(delegate)) // multicast or native
        return delegate_invoke_method(delegate->type);
    Method *method =
        method_from_entry(FIELD(void *, delegate, DELEGATE_OPEN_CODE) ?: FIELD(void *, delegate, DELEGATE_CODE));
    return method->kind == METHOD_STUB && text_equal(method->name, FORWARDING_STUB_NAME) ? method->body->operands[0]
                                                                                         : method;
}
