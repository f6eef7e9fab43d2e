// Marshal's methods for structures.
#include "corelib/icall.h"
#include "interop/form.h"
#include "interop/pinvoke.h"
#include "vm/precode.h"

static bool has_layout(const Type *type)
{
    return type_is_descriptor(type) || (type->attributes & (TYPEDEF_SEQUENTIAL | TYPEDEF_EXPLICIT));
}

static const Form *require_form(Type *type, bool throws)
{
    Error err = { 0 };
    const Form *form = type_is_reference(type) || !has_layout(type)
                           ? form_of_fields(type, &err)
                           : form_for(type, (FormSite){ type, type->module, .is_field = true }, &err);
    if (!form && throws)
        err.kind ? throw_error(&err)
                 : throw_new(ERROR_ARGUMENT,
                             "Type '%s' cannot be marshaled as an unmanaged structure; no meaningful size or offset "
                             "can be computed.",
                             type_display_name(type));
    return form;
}

// This is called often, and of the two ways to a struct's form only form_of_fields keeps its result.
static const Form *cached_form(Type *type, bool throws)
{
    Error err = { 0 };
    return (type->primitive == ELEMENT_VALUETYPE ? form_of_fields(type, &err) : NULL) ?: require_form(type, throws);
}

static uint32_t native_size(TypeArgument argument)
{
    Type *type = type_of(argument);
    if (type->kind == ELEMENT_VOID || (has_layout(type) && type_is_blittable(type, true)))
        return type->kind == ELEMENT_VOID ? 1 : type_value_size(type);
    const Form *form = cached_form(type, true);
    return form ? form->size : 0;
}

static size_t native_offset(Field *field)
{
    const Form *form = cached_form(field->owner, true);
    for (uint32_t i = 0; form && i < form->count; i++)
        if (form->parts[i].field == field)
            return form->parts[i].offset;
    return 0;
}

static void convert(void *managed, void *native, int32_t operation, const Form *form)
{
    enum { STORE, LOAD };
    operation == STORE  ? form_store(form, managed, native)
    : operation == LOAD ? form_load(form, managed, native, 0)
                        : form_release(form, NULL, native, 0);
}

static Method *make_stub(void *type, UNUSED Error *err)
{
    Type *pointer = known_type(KNOWN_INTPTR), *params[] = { pointer, pointer, known_type(KNOWN_INT32), pointer };
    Signature *signature = signature_make(type, known_type(KNOWN_VOID), COUNT_OF(params), params);
    IlBuilder il = { .near = type };
    il_emit_arguments(&il, 0, 3);
    il_emit_pointer(&il, cached_form(type, false));
    il_emit_runtime_call(&il, convert, signature);
    il_emit(&il, IL_RET);
    return il_finish_stub(&il, type, "MarshalStructure", signature);
}

// Without a stub, a plain copy will do.
static Bool structure_stub(TypeHandle handle, void **stub, size_t *size)
{
    Error err;
    Type *type = type_from_handle(handle);
    *stub = NULL;
    *size = type_value_size(type);
    if (type_is_blittable(type, true))
        return true;
    const Form *form = type->attributes & (TYPEDEF_SEQUENTIAL | TYPEDEF_EXPLICIT) ? cached_form(type, true) : NULL;
    if (form)
        *stub = method_precode(stub_for(STUB_STRUCTURE, type, make_stub, &err));
    return form != NULL;
}

const Icall structure_icalls[] = {
    QCALL("MarshalNative_SizeOfHelper", native_size),
    QCALL("MarshalNative_OffsetOf", native_offset),
    QCALL("MarshalNative_TryGetStructMarshalStub", structure_stub),
    END_OF_ROWS,
};
