// Marshal's methods for structures.
#include "corelib/icall.h"
#include "interop/form.h"
#include "interop/pinvoke.h"

static bool has_layout(const Type *type) { return type_is_descriptor(type) || type_layout(type); }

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

// The class library asks for an object that converts a type, and then calls the three methods below on it. Here the
// type serves as that object, which saves making a generic class and three delegates by reflection.
static Object *converter_for(Object *type_object)
{
    Type *type = type_from_object(type_object);
    if (!type_layout(type) && !type_is_blittable(type, true)) {
        Error err;
        error_set(&err, ERROR_ARGUMENT, "The specified structure must be blittable or have layout information.");
        error_set_subject(&err, "type");
        return throw_error(&err);
    }
    return type_object;
}

// NULL if a plain copy will do, or with an exception pending.
static const Form *form_to_convert(const Object *converter)
{
    Type *type = type_from_object(converter);
    Error err;
    err.kind = ERROR_NONE;
    const Form *form = form_of_fields(type, &err);
    if (form)
        return form->is_identical && type_is_value(type) ? NULL : form;
    if (type_is_blittable(type, true))
        return NULL;
    return err.kind ? throw_error(&err)
                    : throw_new(ERROR_TYPE_LOAD, "Cannot marshal a field of type '%s'.", type_display_name(type));
}

static void release_and_clear(const Form *form, void *native)
{
    form_release(form, NULL, native, 0);
    memset(native, 0, form->size);
}

static void store_structure(Object *converter, Object *structure, void *native)
{
    const Form *form = form_to_convert(converter);
    if (!form && !exception_is_pending())
        memmove(native, object_data(structure), structure->type->data_size);
    if (!form)
        return;
    memset(native, 0, form->size);
    form_store(form, object_data(structure), native);
    Object *failure = thread_context.pending;
    if (failure) {
        thread_context.pending = NULL;
        release_and_clear(form, native);
        throw_object(failure);
    }
}

static void load_structure(Object *converter, Object *structure, void *native)
{
    const Form *form = form_to_convert(converter);
    if (form)
        form_load(form, object_data(structure), native, 0);
    else if (!exception_is_pending())
        memmove(object_data(structure), native, structure->type->data_size);
}

static void destroy_structure(Object *converter, void *native)
{
    const Form *form = form_to_convert(converter);
    if (form && !form->is_identical && native)
        release_and_clear(form, native);
}

const Icall structure_icalls[] = {
    QCALL("MarshalNative_SizeOfHelper", native_size),
    QCALL("MarshalNative_OffsetOf", native_offset),
    REPLACE("LayoutTypeMarshalerMethods", "GetMarshalMethodsForType", 1, converter_for),
    REPLACE("LayoutTypeMarshalerMethods", "ConvertToUnmanaged", 3, store_structure),
    REPLACE("LayoutTypeMarshalerMethods", "ConvertToManaged", 2, load_structure),
    REPLACE("LayoutTypeMarshalerMethods", "Free", 1, destroy_structure),
    END_OF_ROWS,
};
