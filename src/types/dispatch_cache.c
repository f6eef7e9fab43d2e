#include "types/dispatch.h"

// A key that misses its first probe costs a call, so a small table grows to separate its keys.
enum { FIRST_CAPACITY = 4, SPREAD_LIMIT = 16 };

static DispatchCache *cache_new(uint32_t capacity)
{
    DispatchCache *cache = loader_alloc(sizeof *cache + capacity * sizeof(DispatchEntry));
    cache->byte_mask = (capacity - 1) * (uint32_t)sizeof(DispatchEntry);
    return cache;
}

DispatchCache *dispatch_empty_cache(void)
{
    static DispatchCache *empty;
    if (!empty)
        empty = cache_new(1);
    return empty;
}

static DispatchEntry *entry_at(DispatchCache *cache, uint32_t offset)
{
    return &cache->entries[(offset & cache->byte_mask) / sizeof(DispatchEntry)];
}

static void insert(DispatchCache *cache, DispatchEntry entry)
{
    uint32_t offset = dispatch_hash(address32_pointer(entry.key));
    while (entry_at(cache, offset)->key)
        offset += sizeof(DispatchEntry);
    PUBLISH(*(uint64_t *)entry_at(cache, offset), entry.key | (uint64_t)entry.value << 32);
    cache->count++;
}

static bool needs_to_grow(DispatchCache *cache, const void *key)
{
    uint32_t capacity = cache->byte_mask / sizeof(DispatchEntry) + 1, count = cache->count + 1;
    return count * 2 > capacity ||
           (entry_at(cache, dispatch_hash(key))->key && capacity < min_size((size_t)count * SPREAD_LIMIT, 256));
}

void dispatch_cache_add(Type *type, const void *key, Address32 value)
{
    LOADER_LOCKED;
    if (dispatch_cache_find(type, key))
        return;
    DispatchCache *cache = type->cache;
    while (needs_to_grow(cache, key)) {
        uint32_t capacity = cache->byte_mask / sizeof(DispatchEntry) + 1;
        DispatchCache *grown = cache_new((uint32_t)max_size((size_t)capacity * 2, FIRST_CAPACITY));
        for (uint32_t i = 0; i < capacity; i++)
            if (cache->entries[i].key)
                insert(grown, cache->entries[i]);
        cache = grown;
    }
    insert(cache, (DispatchEntry){ address32(key), value });
    PUBLISH(type->cache, cache);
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
