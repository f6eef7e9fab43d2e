// The process-wide supply of blocks.
#include "base/os.h"
#include "gc/heap.h"
#include <sys/mman.h>

enum { HUGE_PAGE_SIZE = 2 * MB, SMALL_PAGE_PREFIX = 4 * MB, SMALLEST_RESERVATION = 16 * MB };
// Beyond this, two heap addresses would share a card.
#define LARGEST_RESERVATION ((size_t)space_capacity(REGION_CARDS) << CARD_SHIFT)

uint8_t *gc_base, *gc_cards;
uint32_t gc_card_mask;
Block *gc_blocks;
size_t gc_block_limit;

static Lock lock;
static uint64_t *in_use;
static size_t capacity, lowest_free;

void gc_init(void)
{
    const char *hard_limit = getenv("DOTNET_GCHeapHardLimit");
    size_t size = hard_limit ? strtoull(hard_limit, NULL, 16) : os_memory_limit();
    if (os_address_shift()) // a quarter of the address space, or less
        size = min_size(size, 2 * GB >> os_address_shift());
    size = max_size(min_size(size, LARGEST_RESERVATION), SMALLEST_RESERVATION);
    uint8_t *memory;
    while (!(memory = os_try_reserve(size + HUGE_PAGE_SIZE))) // as under `ulimit -v`
        if ((size /= 2) < SMALLEST_RESERVATION)
            fatal("cannot reserve address space for the heap");
    gc_base = (uint8_t *)align_up((uintptr_t)memory, HUGE_PAGE_SIZE);
    capacity = size / BLOCK_SIZE;
    gc_blocks = os_reserve(capacity * sizeof(Block));
    in_use = os_reserve(capacity / 8 + sizeof *in_use);
    gc_cards = space_start(REGION_CARDS);
    gc_card_mask = (uint32_t)space_capacity(REGION_CARDS) - 1;
    // A small program should not pay for a huge page.
    madvise(gc_base + SMALL_PAGE_PREFIX, size - SMALL_PAGE_PREFIX, MADV_HUGEPAGE);
}

size_t blocks_capacity_bytes(void) { return capacity * BLOCK_SIZE; }

// The first block from `index` on whose bit in `in_use` equals `used`, or `limit`.
static size_t find_next(size_t index, bool used, size_t limit)
{
    for (; index < limit; index = (index | 63) + 1) {
        uint64_t word = (used ? in_use[index / 64] : ~in_use[index / 64]) >> (index % 64);
        if (word)
            return min_size(index + (size_t)__builtin_ctzll(word), limit);
    }
    return limit;
}

Block *blocks_take(Heap *heap, size_t count)
{
    SCOPED_LOCK(&lock);
    size_t first = lowest_free = find_next(lowest_free, false, capacity);
    for (size_t used; first + count <= capacity && (used = find_next(first, true, first + count)) < first + count;)
        first = find_next(used, false, capacity);
    if (first + count > capacity)
        return NULL;
    for (size_t i = first; i < first + count; i++) {
        bitmap_set(in_use, i);
        gc_blocks[i].heap = heap;
    }
    gc_block_limit = max_size(gc_block_limit, first + count);
    return &gc_blocks[first];
}

void blocks_give_back(Block *first, size_t count)
{
    SCOPED_LOCK(&lock);
    size_t index = (size_t)(first - gc_blocks);
    lowest_free = min_size(lowest_free, index);
    for (size_t i = index; i < index + count; i++) {
        in_use[i / 64] &= ~((uint64_t)1 << (i % 64));
        gc_blocks[i].heap = NULL;
        gc_blocks[i].state = BLOCK_FREE;
        gc_blocks[i].is_dirty = true;
    }
}

void blocks_trim(size_t keep_bytes)
{
    SCOPED_LOCK(&lock);
    size_t keep = keep_bytes / BLOCK_SIZE;
    for (size_t first = 0, end; (first = find_next(first, false, gc_block_limit)) < gc_block_limit; first = end) {
        end = find_next(first, true, gc_block_limit);
        size_t kept = min_size(keep, end - first);
        keep -= kept;
        bool any_dirty = false;
        for (size_t i = first + kept; i < end; i++) {
            any_dirty |= gc_blocks[i].is_dirty;
            gc_blocks[i].is_dirty = false;
        }
        if (any_dirty)
            os_discard(block_start(&gc_blocks[first + kept]), (end - first - kept) * BLOCK_SIZE);
    }
}
