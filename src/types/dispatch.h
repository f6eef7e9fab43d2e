// Which method a virtual or interface call reaches, and the per-type cache of such answers.
#pragma once
#include "types/member.h"

// The type is complete.
uint32_t type_slot_count(const Type *type);
Method *type_method_in_slot(Type *type, uint32_t slot);
// NO_SLOT unless the method is a virtual method of a class. Its owner is complete.
uint32_t method_slot(const Method *method);

// The implementation of a virtual, interface or static virtual method for the complete type `type`. Fails if there
// is none, if it is abstract, or if default implementations compete.
Method *dispatch_resolve(Type *type, Method *method, Error *err);
// As above for an interface's method, but the answer may be abstract, and `err` is set only if defaults compete.
Method *dispatch_find_in_interface(Type *type, Method *method, Error *err);

// What every class that derives from `type` has for a virtual method, up to that serial number. NULL if they differ.
Method *dispatch_only_implementation(Type *type, const Method *method, uint32_t *serial);

// The head of a list of the shared heap's complete types.
Type *type_last_completed(void);

// Generated code probes `entries[hash & mask]` inline. A key is a Method, whose value is code, or a Type, whose
// value is CAST_SUCCEEDS or CAST_FAILS. An entry is written once, atomically.
typedef struct {
    Address32 key, value;
} DispatchEntry;

struct DispatchCache {
    uint32_t byte_mask;
    uint32_t count : 16, used : 16; // live entries, and those plus purged ones
    DispatchEntry entries[];
};

enum { CAST_FAILS = 1, CAST_SUCCEEDS = 2 };

// A method's key is tagged, so that a miss can tell which question was asked.
static inline void *dispatch_method_key(Method *method) { return (char *)method + 1; }
static inline Method *dispatch_key_method(void *key) { return (Method *)((char *)key - 1); }
static inline bool dispatch_key_is_type(const void *key) { return !((uintptr_t)key & 1); }

// A byte offset, to be masked.
static inline uint32_t dispatch_hash(const void *key) { return (address32(key) * 0x9E3779B1u >> 12) & ~7u; }

static inline Address32 dispatch_cache_find(const Type *type, const void *key)
{
    const DispatchCache *cache = OBSERVE(type->cache);
    for (uint32_t offset = dispatch_hash(key);; offset += sizeof(DispatchEntry)) {
        uint64_t entry = OBSERVE(*(const uint64_t *)((const char *)cache->entries + (offset & cache->byte_mask)));
        if ((Address32)entry == address32(key) || !entry)
            return (Address32)(entry >> 32);
    }
}

void dispatch_cache_add(Type *type, const void *key, Address32 value);
DispatchCache *dispatch_empty_cache(void);
// Changes every answer `old` in the type's cache.
void dispatch_cache_replace(Type *type, Address32 old, Address32 value);
// Takes out of the shared types' caches whatever points into the heap.
void dispatch_purge(LoaderHeap *heap);

// type_is_assignable through the cache.
bool dispatch_can_cast(Type *from, Type *to);

// For types/ alone.
[[nodiscard]] bool type_check_interfaces(Type *definition, Error *err);
bool type_declares_interface(Type *definition, const Type *interface);
