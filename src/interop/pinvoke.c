#include "interop/pinvoke.h"
#include "interop/delegate.h"
#include "interop/marshal.h"

#include "interop/callback.h"
#include "types/slots.h"
#include "vm/domain.h"
#include "vm/exception.h"
#include "vm/precode.h"

static bool finish_or_discard(IlBuilder *il, bool ok)
{
    if (!ok)
        il_discard(il);
    return ok;
}

bool pinvoke_generate(Method *method, NativeBinder bind, Error *err)
{
    Type *pointer = known_type(KNOWN_INTPTR);
    if (!method_is_static(method))
        return error_set(err, ERROR_MARSHAL_DIRECTIVE, "Cannot call '%s': a [DllImport] method must be static.",
                         method_display_name(method));
    IlBuilder il = { .near = method };
    // Each domain binds for itself, since its resolvers and grants are its own.
    Field *cell = LOADER_NEW(method, Field);
    *cell = (Field){ .owner = known_type(KNOWN_OBJECT), .type = pointer, .attributes = FIELD_STATIC };
    slot_for_word(&cell->offset);
    uint32_t target = il_local(&il, pointer, false);
    IlLabel is_bound = il_label(&il);
    il_emit_field(&il, IL_LDSFLD, cell);
    il_emit_branch(&il, IL_BRTRUE, is_bound);
    il_emit_pointer(&il, method);
    il_emit_runtime_call(&il, bind, SIGNATURE(pointer, pointer));
    il_emit_field(&il, IL_STSFLD, cell);
    il_bind(&il, is_bound);
    il_emit_field(&il, IL_LDSFLD, cell);
    il_emit_int(&il, IL_STLOC, target);
    MarshalOptions options = marshal_options_for_import(method);
    if (!finish_or_discard(&il, marshal_call_out(&il, &options, 0, target, err)))
        return false;
    PUBLISH(method->body, il_finish(&il));
    return true;
}

static bool needs_converting(const Signature *signature)
{
    for (uint32_t i = 0; i < signature->count; i++)
        if (!type_is_blittable(signature->params[i], true))
            return true;
    return signature->result->kind != ELEMENT_VOID && !type_is_blittable(signature->result, true);
}

bool pinvoke_call_stub(Method *caller, const Signature *signature, Method **out, Error *err)
{
    *out = NULL;
    if (signature_has_this(signature) || !needs_converting(signature) || marshal_is_disabled(caller))
        return true;
    Type *owner = known_type(KNOWN_OBJECT), *pointer = known_type(KNOWN_INTPTR);
    Signature *plain = signature_make(caller, signature->result, signature->count, signature->params),
              *wider = signature_make(caller, signature->result, signature->count + 1u, NULL);
    memcpy(wider->params, signature->params, signature->count * sizeof(Type *));
    wider->params[signature->count] = pointer;
    MarshalOptions options = { method_new_synthetic(caller, METHOD_STUB, owner, "calli", plain),
                               .suppresses_transition = signature->suppresses_transition };
    IlBuilder il = { .near = caller };
    uint32_t target = il_local(&il, pointer, false);
    il_emit_int(&il, IL_LDARG, signature->count);
    il_emit_int(&il, IL_STLOC, target);
    if (!finish_or_discard(&il, marshal_call_out(&il, &options, 0, target, err)))
        return false;
    return *out = il_finish_stub(&il, owner, "CallNative", wider), true;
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

Object *pinvoke_delegate_for(void *function, Type *type, Error *err)
{
    Object *delegate = callback_delegate(function);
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
    FIELD(intptr_t, delegate, DELEGATE_EXTRA) = DELEGATE_COUNT_NATIVE;
    return delegate;
}
