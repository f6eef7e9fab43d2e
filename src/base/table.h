// A hash set of pointers. The caller supplies hashes and compares candidates, so the table holds no callbacks and
// can live in a saved loader heap. Not thread-safe.
#pragma once
#include "base/arena.h"

typedef struct {
    uint32_t hash;
    void *item;
} TableEntry;

typedef struct {
    TableEntry *entries;
    uint32_t count, capacity;
} Table;

typedef struct {
    const Table *table;
    uint32_t hash, index;
} TableProbe;

// The entries come from `arena`, or from malloc when it is NULL.
void table_add(Table *table, Arena *arena, uint32_t hash, void *item);
void table_remove(Table *table, uint32_t hash, const void *item);

static inline TableProbe table_probe(const Table *table, uint32_t hash) { return (TableProbe){ table, hash, hash }; }

// The next item that has the probe's hash, or NULL.
static inline void *table_next(TableProbe *probe)
{
    while (probe->table->count) {
        TableEntry *entry = &probe->table->entries[probe->index++ & (probe->table->capacity - 1)];
        if (!entry->item || entry->hash == probe->hash)
            return entry->item;
    }
    return NULL;
}

uint32_t hash_bytes(const void *data, size_t size);
static inline uint32_t hash_text(const char *text) { return hash_bytes(text, strlen(text)); }
uint32_t hash_text_ignoring_case(const char *text);
static inline uint32_t hash_mix(uint32_t hash, uint64_t value)
{
    return (uint32_t)(((value ^ (uint64_t)hash << 31) + hash) * 0x9E3779B97F4A7C15u >> 32);
}
static inline uint32_t hash_pointer(uint32_t hash, const void *pointer) { return hash_mix(hash, (uintptr_t)pointer); }
