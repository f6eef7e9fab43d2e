#include "base/table.h"
#define XXH_INLINE_ALL
#include <xxhash.h>

uint32_t hash_bytes(const void *data, size_t size) { return (uint32_t)XXH3_64bits(data, size); }

static void place(Table *table, TableEntry entry)
{
    uint32_t mask = table->capacity - 1, index = entry.hash & mask;
    while (table->entries[index].item)
        index = (index + 1) & mask;
    table->entries[index] = entry;
}

static void grow(Table *table, Arena *arena)
{
    Table old = *table;
    table->capacity = old.capacity ? old.capacity * 2 : 16;
    size_t size = table->capacity * sizeof(TableEntry);
    table->entries = arena ? arena_alloc(arena, size) : memory_new(size);
    for (uint32_t i = 0; i < old.capacity; i++)
        if (old.entries[i].item)
            place(table, old.entries[i]);
    if (!arena)
        free(old.entries);
}

void table_add(Table *table, Arena *arena, uint32_t hash, void *item)
{
    if (table->count * 3 >= table->capacity * 2)
        grow(table, arena);
    place(table, (TableEntry){ hash, item });
    table->count++;
}

void table_remove(Table *table, uint32_t hash, const void *item)
{
    uint32_t mask = table->capacity - 1, index = hash & mask;
    while (table->entries[index].item != item)
        index = (index + 1) & mask;
    table->entries[index].item = NULL;
    table->count--;
    // The rest of the run may have been placed past the gap.
    for (index = (index + 1) & mask; table->entries[index].item; index = (index + 1) & mask) {
        TableEntry entry = table->entries[index];
        table->entries[index].item = NULL;
        place(table, entry);
    }
}

uint32_t hash_text_ignoring_case(const char *text)
{
    enum { LOWER_CASE_BIT = 0x20 };
    uint32_t hash = 0;
    while (*text)
        hash = hash * 31 + (uint8_t)(*text++ | LOWER_CASE_BIT);
    return hash_mix(0, hash);
}
