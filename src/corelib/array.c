// Arrays and blocks of memory.
#include "corelib/icall.h"
#include "vm/precode.h"

static uint8_t element_kind(const Array *array)
{
    const Type *element = array->type->element;
    return element->primitive;
}

// The class library would read an untagged handle, and so take a pointer for a reference.
static TypeHandle element_handle(const Type *array_type) { return type_handle(array_type->element); }

static bool check_element_type(Type *element, Error *err)
{
    if (!type_lay_out(element, err))
        return false;
    if (element->is_open)
        return error_set(err, ERROR_NOT_SUPPORTED, "Cannot create arrays of open type.");
    if (element->kind == ELEMENT_VOID)
        return error_set(err, ERROR_NOT_SUPPORTED, "Arrays of System.Void are not supported.");
    if (element->is_byref_like || type_is_byref(element))
        return error_set(err, ERROR_NOT_SUPPORTED, "Cannot create arrays of ByRef-like values.");
    return true;
}

static void create_instance(TypeArgument argument, int32_t rank, const int32_t *lengths, const int32_t *lower_bounds,
                            Bool is_array_type, Object **out)
{
    Error err;
    Type *element = is_array_type ? type_of(argument)->element : type_of(argument);
    if (rank > ARRAY_MAX_RANK)
        throw_new(ERROR_TYPE_LOAD, "An array may have at most %d dimensions.", ARRAY_MAX_RANK);
    else if (OR_THROW(check_element_type(element, &err) && type_complete(type_array_of(element, (uint32_t)rank), &err),
                      &err))
        give(out, array_new_general(type_array_of(element, (uint32_t)rank), lengths, lower_bounds));
}

static void *element_constructor(TypeArgument array_type)
{
    return method_precode(type_default_constructor(type_of(array_type)->element));
}

const Icall array_icalls[] = {
    ICALL("Array", "GetCorElementTypeOfElementType", element_kind),
    REPLACE("MethodTable", "GetArrayElementTypeHandle", 0, element_handle),
    QCALL("Array_CreateInstance", create_instance),
    QCALL("Array_GetElementConstructorEntrypoint", element_constructor),
    QCALL("memset", memset),
    QCALL("memmove", memmove),
    ICALL("Buffer", "BulkMoveWithWriteBarrierInternal", gc_move),
    END_OF_ROWS,
};
