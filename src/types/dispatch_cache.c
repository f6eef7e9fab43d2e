// Each type's hashed cache of interface calls, generic virtual calls and casts, which is read without a lock.
#include "types/dispatch.h"
#include "types/journal.h"

// A key that misses its first probe costs a call, so a small table grows to separate its keys.
enum { FIRST_CAPACITY = 4, SPREAD_LIMIT = 16 };
// The key of a purged entry. It is no object's address, and keeps later entries reachable.
enum { PURGED = 2 };

// An entry whose key is in a heap that will be freed before the type's.
typedef struct DispatchNote {
    Type *type;
    const void *key;
} DispatchNote;

static DispatchCache *cache_new(const void *near, uint32_t capacity)
{
    DispatchCache *cache = loader_alloc(near, sizeof *cache + capacity * sizeof(DispatchEntry));
    cache->byte_mask = (capacity - 1) * (uint32_t)sizeof(DispatchEntry);
    return cache;
}

DispatchCache *dispatch_empty_cache(void)
{
    SAVED_ROOT static DispatchCache *empty;
    if (!empty)
        empty = cache_new(NULL, 1);
    return empty;
}

static DispatchEntry *entry_at(DispatchCache *cache, uint32_t offset)
{
    return &cache->entries[(offset & cache->byte_mask) / sizeof(DispatchEntry)];
}

static void insert(DispatchCache *cache, DispatchEntry entry)
{
    uint32_t offset = dispatch_hash(address32_pointer(entry.key));
    while (entry_at(cache, offset)->key > PURGED)
        offset += sizeof(DispatchEntry);
    cache->count++;
    cache->used += !entry_at(cache, offset)->key;
    PUBLISH(*(uint64_t *)entry_at(cache, offset), entry.key | (uint64_t)entry.value << 32);
}

static bool needs_to_grow(DispatchCache *cache, const void *key)
{
    uint32_t capacity = cache->byte_mask / sizeof(DispatchEntry) + 1, count = cache->count + 1;
    uint32_t offset = dispatch_hash(key);
    while (entry_at(cache, offset)->key > PURGED)
        offset += sizeof(DispatchEntry);
    bool takes_last_gap = !entry_at(cache, offset)->key && cache->used + 1u >= capacity; // a search must end
    return count * 2 > capacity || takes_last_gap ||
           (entry_at(cache, dispatch_hash(key))->key > PURGED &&
            capacity < min_size((size_t)count * SPREAD_LIMIT, 256));
}

void dispatch_cache_add(Type *type, const void *key, Address32 value)
{
    LOADER_LOCKED;
    if (dispatch_cache_find(type, key) || type->cache->used == UINT16_MAX) // a full cache only costs time
        return;
    DispatchCache *cache = type->cache;
    while (needs_to_grow(cache, key)) {
        uint32_t capacity = cache->byte_mask / sizeof(DispatchEntry) + 1;
        DispatchCache *grown = cache_new(type, (uint32_t)max_size((size_t)capacity * 2, FIRST_CAPACITY));
        for (uint32_t i = 0; i < capacity; i++)
            if (cache->entries[i].key > PURGED)
                insert(grown, cache->entries[i]);
        cache = grown;
    }
    insert(cache, (DispatchEntry){ address32(key), value });
    PUBLISH(type->cache, cache);
    journal_note(EVENT_DISPATCH, type, address32(key));
    if (loader_is_collectible(type))
        loader_add_need(type, key);
    else if (loader_heap(type) != loader_heap(key) && !loader_is_shared(key))
        VECTOR_PUSH(loader_arena(key), loader_heap(key)->shared_cache_entries, { type, key });
}

void dispatch_cache_replace(Type *type, Address32 old, Address32 value)
{
    for (uint32_t offset = 0; offset <= type->cache->byte_mask; offset += sizeof(DispatchEntry))
        if (entry_at(type->cache, offset)->value == old)
            PUBLISH(entry_at(type->cache, offset)->value, value);
}

void dispatch_purge(LoaderHeap *heap)
{
    LOADER_LOCKED;
    FOR_EACH (note, heap->shared_cache_entries) {
        DispatchCache *cache = note->type->cache;
        uint32_t offset = dispatch_hash(note->key);
        while (entry_at(cache, offset)->key != address32(note->key))
            offset += sizeof(DispatchEntry);
        PUBLISH(*(uint64_t *)entry_at(cache, offset), PURGED);
        cache->count--;
        // Purged entries just before a gap lead nowhere, and so become gaps.
        while (entry_at(cache, offset)->key == PURGED && !entry_at(cache, offset + sizeof(DispatchEntry))->key) {
            PUBLISH(*(uint64_t *)entry_at(cache, offset), 0);
            cache->used--;
            offset -= sizeof(DispatchEntry);
        }
    }
}

bool dispatch_can_cast(Type *from, Type *to)
{
    Address32 answer = dispatch_cache_find(from, to);
    if (!answer) {
        answer = type_is_assignable(from, to) ? CAST_SUCCEEDS : CAST_FAILS;
        dispatch_cache_add(from, to, answer);
    }
    return answer == CAST_SUCCEEDS;
}
