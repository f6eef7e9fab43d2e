// Making managed objects and calling managed code from C. The caller is a running thread.
// Whatever allocates returns NULL when memory is exhausted, with OutOfMemoryException pending.
#pragma once
#include "types/known.h"
#include "vm/thread.h"

enum { ARRAY_MAX_LENGTH = 0x7FFFFFC7, STRING_MAX_LENGTH = 0x3FFFFFDF };

// The type is complete.
Object *object_new(Type *type);
// A copy of a value, boxed as the `box` instruction would. Anything else but a reference is boxed as a native integer.
Object *object_box(Type *type, const void *value);
// The reverse. The object is of the type, or null.
void object_unbox_into(void *place, Type *type, Object *object);
uint32_t object_hash(Object *object);

// A negative length leaves OverflowException pending.
Array *array_new(Type *vector_type, intptr_t length);
Array *array_of(Type *element, size_t length);
Array *array_from_bytes(Bytes bytes);
// `lower_bounds` may be NULL.
Array *array_new_general(Type *type, const int32_t *lengths, const int32_t *lower_bounds);
static inline Object **array_references(const Array *vector) { return (Object **)vector->data; }
static inline void array_set(Array *vector, size_t index, const void *reference)
{
    gc_store(&array_references(vector)[index], reference);
}

String *string_new(size_t length);
String *string_from_utf16(const void *units, size_t length);
String *string_from_bytes(Bytes utf8);
String *string_from_utf8(const char *text);
static inline void text_add_string(Text *text, const String *string)
{
    text_add_utf16(text, string->chars, string->length);
}
// The domain's string with the same characters. If there is none, `string` becomes it if `add`, and otherwise NULL.
String *string_intern(String *string, bool add);

static inline void *field_address(const void *object, KnownField field)
{
    return object_data(object) + known_field(field)->offset;
}
#define FIELD(T, object, id) (*(T *)field_address(object, KNOWN_##id))
#define SET_FIELD(object, id, reference) gc_store(field_address(object, KNOWN_##id), reference)

// The class library marks the handles of pointer, byref and generic-parameter types.
typedef uintptr_t TypeHandle;
enum { TYPE_HANDLE_DESCRIPTOR_TAG = 2 };
static inline TypeHandle type_handle(const Type *type)
{
    return (uintptr_t)type | (type && type_is_descriptor(type) ? TYPE_HANDLE_DESCRIPTOR_TAG : 0);
}
static inline Type *type_from_handle(TypeHandle handle)
{
    return (Type *)(handle & ~(uintptr_t)TYPE_HANDLE_DESCRIPTOR_TAG);
}

// This domain's RuntimeType. NULL with an exception pending if the type cannot be loaded.
Object *type_object(Type *type);
static inline Type *type_from_object(const Object *object)
{
    return type_from_handle(FIELD(TypeHandle, object, RUNTIME_TYPE_HANDLE));
}
// What RuntimeMethodHandle and RuntimeFieldHandle wrap.
Object *method_handle_object(Method *method);
Object *field_handle_object(Field *field);

// Up to six arguments, each a reference, pointer or integer.
typedef struct {
    const void *items[6];
} Arguments;
#define ARGUMENTS(...) ((Arguments){ { __VA_ARGS__ } })
#define NO_ARGUMENTS ARGUMENTS(NULL)
#define INTEGER_ARGUMENT(value) ((const void *)(intptr_t)(value))

// An exception comes back as ERROR_THROWN. `result` may be NULL.
[[nodiscard]] bool call_managed(Method *method, Arguments arguments, void *result, Error *err);
[[nodiscard]] bool call_virtual(Method *method, Arguments arguments, void *result, Error *err);
// For the class library's entry points for its runtime, which take references by address, and put what they catch
// behind their last parameter. That argument is supplied here.
[[nodiscard]] bool call_entry(Method *method, Arguments arguments, void *result, Error *err);
// For the bottom of a thread's stack, where an exception is unhandled and ends the process.
void *call_outermost(Method *method, Arguments arguments);
