// The shape of managed objects. A reference points at the type word; the header is the eight bytes before it.
#pragma once
#include "types/type.h"

typedef struct Object {
    Type *type;
} Object;

typedef struct {
    uint32_t lock; // see vm/monitor.c
    uint32_t bits; // the hash code, and the flags below
} ObjectHeader;
static_assert(sizeof(ObjectHeader) == OBJECT_HEADER_SIZE, "the header is part of the base size");

enum { HEADER_HASH_MASK = (1 << 26) - 1, HEADER_FINALIZER_SUPPRESSED = 1 << 26 };

typedef struct {
    Type *type;
    uint32_t length, padding;
    uint8_t data[]; // a general array has its lengths and lower bounds here, before its elements
} Array;
static_assert(offsetof(Array, length) == LENGTH_OFFSET && offsetof(Array, data) == ARRAY_DATA_OFFSET,
              "generated code relies on these");

typedef struct {
    Type *type;
    uint32_t length;
    char16_t chars[];
} String;
static_assert(offsetof(String, chars) == STRING_CHARS_OFFSET, "generated code relies on this");

static inline ObjectHeader *object_header(const void *object) { return (ObjectHeader *)object - 1; }
static inline uint8_t *object_data(const void *object) { return (uint8_t *)object + OBJECT_DATA_OFFSET; }
static inline void *array_elements(const Array *array)
{
    return (uint8_t *)array + array->type->base_size - OBJECT_HEADER_SIZE;
}

static inline size_t type_instance_size(const Type *type, size_t length)
{
    if (!(type->flags & TYPE_HAS_COMPONENT_SIZE))
        return type->base_size;
    return align_up(type->base_size + length * type_component_size(type), 8);
}

// Header included.
static inline size_t object_size(const Object *object)
{
    const Type *type = object->type;
    return type->flags & TYPE_HAS_COMPONENT_SIZE ? type_instance_size(type, ((const Array *)object)->length)
                                                 : type->base_size;
}
