#include "vm/helpers.h"
#include "base/upcalls.h"
#include "types/dispatch.h"
#include "vm/domain.h"
#include "vm/fault.h"
#include "vm/guest_code.h"
#include "vm/precode.h"
#include "vm/stubs.h"
#include <math.h>

static Object *helper_new_object(Type *type)
{
    KEEP_ERRNO;
    return object_new(type);
}

static Array *helper_new_array(Type *type, intptr_t length)
{
    KEEP_ERRNO;
    if (type->kind != ELEMENT_SZARRAY)
        return (Array *)string_new((size_t)length);
    return length > INT32_MAX ? throw_kind(ERROR_OVERFLOW) : array_new(type, length);
}

static Array *new_jagged_array(Type *type, const int32_t *lengths, uint32_t levels)
{
    Error err;
    Array *array = type_complete(type, &err) ? array_new(type, lengths[0]) : throw_error(&err);
    for (uint32_t i = 0; array && levels > 1 && i < array->length; i++) {
        Array *inner = new_jagged_array(type->element, lengths + 1, levels - 1);
        if (!inner)
            return NULL;
        array_set(array, i, inner);
    }
    return array;
}

// `arguments` are those of one of the array's constructors.
static Array *helper_new_general_array(Type *type, const int32_t *arguments, uint32_t count)
{
    if (type->kind == ELEMENT_SZARRAY)
        return new_jagged_array(type, arguments, count);
    if (count == type->rank)
        return array_new_general(type, arguments, NULL);
    int32_t lengths[ARRAY_MAX_RANK] = { 0 }, lower_bounds[ARRAY_MAX_RANK] = { 0 };
    for (size_t i = 0; i < type->rank; i++) {
        lower_bounds[i] = arguments[2 * i];
        lengths[i] = arguments[2 * i + 1];
    }
    return array_new_general(type, lengths, lower_bounds);
}

static void helper_initialize_class(Type *type)
{
    KEEP_ERRNO;
    Error err;
    if (!class_initialize(type, &err))
        throw_error(&err);
}

static Object *helper_type_object(Type *type)
{
    KEEP_ERRNO;
    return type_object(type);
}

static Object *helper_literal(Module *module, Token token)
{
    KEEP_ERRNO;
    Bytes units = md_user_string(module_md(module), token);
    String *string = string_intern(string_from_utf16(units.data, units.size / sizeof(char16_t)), true);
    return string ? domain_slot_fill(slot_for_literal(module, token), string) : NULL;
}

// Called from stubs.S when a dispatch cache has no entry for the key.
uintptr_t helper_lookup(Type *type, void *key);
uintptr_t helper_lookup(Type *type, void *key)
{
    KEEP_ERRNO;
    if (dispatch_key_is_type(key))
        return dispatch_can_cast(type, key) ? CAST_SUCCEEDS : CAST_FAILS;
    Error err;
    return (uintptr_t)(method_for_dispatch(type, dispatch_key_method(key), &err) ?: throw_error(&err));
}

static Object *helper_static_object(Field *field)
{
    KEEP_ERRNO;
    Error err;
    Object **address = static_field_address(field, &err);
    return address ? *address : throw_error(&err);
}

static void helper_unbox_nullable(void *place, Type *type, Object *object)
{
    if (object && object->type != type_without_nullable(type))
        throw_invalid_cast(object->type, type);
    else
        object_unbox_into(place, type, object);
}

// Of a signed number that has twice the bits.
static uint64_t helper_divide_wide(uint64_t lower, int64_t upper, int64_t divisor, uint32_t bits)
{
    if (!divisor)
        return (uintptr_t)throw_kind(ERROR_DIVIDE_BY_ZERO);
    unsigned __int128 dividend = (unsigned __int128)upper << bits | lower;
    unsigned __int128 quotient = divisor == -1 ? 0 - dividend : (unsigned __int128)((__int128)dividend / divisor);
    bool fits = !((quotient + ((unsigned __int128)1 << (bits - 1))) >> bits);
    return fits ? (uint64_t)quotient : (uintptr_t)throw_kind(ERROR_OVERFLOW);
}

static const void *helper_windows_target(const void *function, const Signature *signature)
{
    thread_context.windows_function = function;
    thread_context.windows_signature = signature;
    return stub_to_windows;
}

static void *helper_function_pointer(Method *method)
{
    KEEP_ERRNO;
    Error err;
    return upcalls.function_pointer(method, &err) ?: throw_error(&err);
}

void *throw_invalid_cast(Type *from, Type *to)
{
    SCOPED_TEXT(source);
    SCOPED_TEXT(target);
    type_format(&source, from, NAME_NAMESPACE | NAME_WITHOUT_ENCLOSING);
    type_format(&target, to, NAME_NAMESPACE | NAME_WITHOUT_ENCLOSING);
    return throw_new(ERROR_INVALID_CAST, "Unable to cast object of type '%s' to type '%s'.", text_string(&source),
                     text_string(&target));
}

static NORETURN void helper_throw_invalid_cast(Object *object, Type *type)
{
    if (type_is_interface(type) && type_is_assignable(object->type, known_type_named("System.Runtime.InteropServices",
                                                                                     "IDynamicInterfaceCastable")))
        throw_new(ERROR_NOT_IMPLEMENTED, "Cloister does not implement IDynamicInterfaceCastable, which '%s' relies on.",
                  type_display_name(object->type));
    else
        throw_invalid_cast(object->type, type);
    exception_throw_pending();
}

// An enum and its underlying type unbox as each other.
static void helper_check_unbox(Object *object, Type *type)
{
    if (object->type->primitive != type->primitive || type->primitive == ELEMENT_VALUETYPE)
        throw_invalid_cast(object->type, type);
}

// These stand in for instructions, so a null address is an exception and not a fault in C.
static bool are_accessible(const void *first, const void *second, size_t size)
{
    return !size || ((uintptr_t)first >= NULL_PAGE_SIZE && (uintptr_t)second >= NULL_PAGE_SIZE) ||
           throw_kind(ERROR_NULL_REFERENCE);
}

static void helper_move(void *to, const void *from, size_t size)
{
    if (are_accessible(to, from, size))
        memmove(to, from, size);
}

static void helper_move_references(void *to, const void *from, size_t size)
{
    if (are_accessible(to, from, size))
        gc_move(to, from, size);
}

static void helper_fill(void *to, int value, size_t size)
{
    if (are_accessible(to, to, size))
        memset(to, value, size);
}

#define AS_ROW(id, function, throws) { (const void *)(function), #function, throws },
static const struct {
    const void *function;
    const char *name;
    bool throws;
} rows[] = { HELPERS(AS_ROW) };
#undef AS_ROW

SAVED_ROOT static const void **table;

void helpers_init(void)
{
    table = table ?: loader_alloc_transient(NULL, HELPER_COUNT * sizeof *table);
    for (Helper helper = 0; helper < HELPER_COUNT; helper++)
        table[helper] = rows[helper].function;
}

const void **helper_slot(Helper helper) { return &table[helper]; }
bool helper_throws(Helper helper) { return rows[helper].throws; }

const char *helper_name(Helper helper) { return rows[helper].name; }
