// Marshalling by value. No reference crosses between heaps: the sender flattens values into a Parcel, and the receiver
// rebuilds them. A graph keeps its cycles and sharing. A MarshalByRefObject inside it travels as its Export.
// Every step leaves an exception pending and returns false on failure.
#pragma once
#include "domain/proxy.h"
#include "types/known.h"

// `heads` says what to allocate, so that all objects exist before `bodies` fills any. A zeroed Parcel is empty.
typedef struct {
    Text heads, bodies;
    uint32_t object_count;
    VECTOR(Export *) exports;
} Parcel;

// A place that holds a value of the type.
typedef struct {
    Type *type;
    void *address;
} Variable;

[[nodiscard]] bool parcel_pack(Parcel *parcel, const Variable *values, uint32_t count);
// Into variables of the same types.
[[nodiscard]] bool parcel_unpack(const Parcel *parcel, const Variable *values, uint32_t count);
void parcel_free(Parcel *parcel);

// Whether a value of the laid-out type is just its bytes.
static inline bool type_is_plain_data(const Type *type)
{
    return type->primitive != ELEMENT_VALUETYPE && !type_is_reference(type);
}

static inline bool type_is_span(const Type *type)
{
    return type->definition == known_type(KNOWN_SPAN) || type->definition == known_type(KNOWN_READ_ONLY_SPAN);
}

// Nothing moves, and the caller's frame outlives the call, so a callee can use such a span's memory where it is.
static inline bool type_is_plain_span(const Type *type)
{
    return type_is_span(type) && !type_value_has_references(type->arguments.items[0]);
}

typedef struct {
    void *items;
    uint32_t length;
} Span;
