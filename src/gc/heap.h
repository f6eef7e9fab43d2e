// The collector's own structures.
// One reservation is cut into blocks, and a block into lines. Small objects are bump-allocated into holes, which are
// runs of lines that held nothing alive at the last collection. A large object has a run of blocks to itself.
// An object is old exactly when its mark bit is set: a young collection leaves the bits, and a full one starts afresh.
#pragma once
#include "base/lock.h"
#include "gc/handle.h"

enum {
    BLOCK_SHIFT = 15,
    BLOCK_SIZE = 1 << BLOCK_SHIFT,
    LINE_SHIFT = CARD_SHIFT, // so writing to a young object never has old ones scanned
    LINE_SIZE = 1 << LINE_SHIFT,
    LINES_PER_BLOCK = BLOCK_SIZE / LINE_SIZE,
    CARD_SIZE = 1 << CARD_SHIFT,
    CARDS_PER_BLOCK = BLOCK_SIZE / CARD_SIZE,

    BITMAP_WORDS = BLOCK_SIZE / 8 / 64, // a bit for every 8 bytes, so a word for every card
    LARGE_OBJECT_SIZE = BLOCK_SIZE / 2,
};
static_assert(BITMAP_WORDS == CARDS_PER_BLOCK, "card scanning takes one bitmap word per card");

static_assert(LINES_PER_BLOCK == 64, "one word has a bit for each line");

typedef enum { BLOCK_FREE, BLOCK_SMALL, BLOCK_LARGE, BLOCK_LARGE_TAIL } BlockState;

typedef struct {
    Heap *heap;
    uint32_t run; // a large object's block count; in a tail, the distance back to the head
    uint8_t state;
    bool is_dirty;   // may hold something other than zeros
    bool is_young;   // allocated into since the last collection
    bool has_starts; // `starts` is to be cleared after this collection
    bool has_marks;
    uint8_t live_line_count;
    uint64_t young_lines; // a bit for each that has been handed out since the last collection
    uint8_t live_lines[LINES_PER_BLOCK];
    uint64_t marks[BITMAP_WORDS];
    uint64_t starts[BITMAP_WORDS]; // objects not marked yet, filled in when a conservative root points here
} Block;

typedef VECTOR(uint32_t) BlockList;
typedef VECTOR(Object *) ObjectList;

typedef struct {
    ObjectList gray;
    size_t marked_bytes;
} Marker;

enum { HANDLES_PER_CHUNK = 64 };

typedef struct HandleChunk {
    struct HandleChunk *next;
    bool is_dirty; // one of them has been written since the last collection, and so may have a young target
    Handle handles[HANDLES_PER_CHUNK];
} HandleChunk;

struct Heap {
    Lock lock;
    void *owner;
    BlockList blocks;       // small blocks and heads of large objects that held a survivor at the last collection
    BlockList young_blocks; // those allocated into since
    BlockList recyclable;   // old blocks with holes
    BlockList roomy;        // and those that are nearly all holes

    BlockList parsed; // those that have `starts`
    Marker marker;
    HandleChunk *handle_chunks;
    Handle *free_handles;
    VECTOR(Handle *) doubtful_handles; // of this collection
    ObjectList finalizable, ready[2];  // ready[1] holds the critical ones
    uint32_t old_finalizable_count, ready_head[2];
    HeapStatistics statistics;
    size_t occupied_bytes, full_threshold, pressure_bytes;
    size_t usual_promotion; // by a young collection
    size_t reachable_bytes; // marked by this collection, before it turns to finalizers
    size_t surviving_bytes; // of the last full collection
    uint64_t last_collection_end;
    uint64_t stress_interval, stress_count, failing_allocation;
    Quiet quiet;
    bool verifies, is_full_collection, has_loaders, is_watching_loaders;
};

// blocks.c
extern uint8_t *gc_base;
extern Block *gc_blocks;
extern size_t gc_block_limit; // no block from here on has ever been used

static inline size_t block_index(const void *address)
{
    return ((uintptr_t)address - (uintptr_t)gc_base) >> BLOCK_SHIFT;
}
static inline Block *block_of(const void *address) { return &gc_blocks[block_index(address)]; }
static inline uint8_t *block_start(const Block *block)
{
    return gc_base + ((size_t)(block - gc_blocks) << BLOCK_SHIFT);
}
static inline size_t bit_index(const void *address) { return (uintptr_t)address % BLOCK_SIZE / 8; }
static inline Object *object_at_bit(const Block *block, size_t bit) { return (Object *)(block_start(block) + bit * 8); }
static inline bool bitmap_test(const uint64_t *bitmap, size_t bit) { return bitmap[bit / 64] >> (bit % 64) & 1; }
static inline void bitmap_set(uint64_t *bitmap, size_t bit) { bitmap[bit / 64] |= (uint64_t)1 << (bit % 64); }
static inline bool is_marked(const Object *object) { return bitmap_test(block_of(object)->marks, bit_index(object)); }

// Consecutive free blocks, lowest first, or NULL.
Block *blocks_take(Heap *heap, size_t count);
void blocks_give_back(Block *first, size_t count);
// Returns free memory to the system, except for the lowest `keep_bytes`.
void blocks_trim(size_t keep_bytes);
size_t blocks_capacity_bytes(void);

// collect.c
extern uint32_t gc_heap_count;
bool collection_is_due(const Heap *heap);
// Collects unless another thread has done so since the count was `seen_collections`.
void collect_if_still_due(Heap *heap, size_t seen_collections);

// mark.c
// Adds all the young objects to `starts`.
void mark_parse_holes(Heap *heap, Block *block);
void mark_prepare_full(Heap *heap);
void mark_dirty_cards(Heap *heap);
void mark_drain(Heap *heap);
void mark_finish(Heap *heap);

// handle.c
void handles_mark_strong(Heap *heap);
void handles_mark_dependents(Heap *heap);
void handles_clear_dead(Heap *heap, HandleKind kind);

// finalize.c
void finalize_mark_ready(Heap *heap);
void finalize_queue_dead(Heap *heap);

// verify.c
void verify_heap(Heap *heap);

// Calls `visit` with the address of each reference in the object that lies in [low, high).
static inline __attribute__((always_inline)) void visit_references(void *context, Object *object, uintptr_t low,
                                                                   uintptr_t high, void (*visit)(void *, Object **))
{
    const Type *type = object->type;
    if (!(type->flags & TYPE_HAS_REFERENCES)) // which saves reading more of the type
        return;
    const uint32_t *offsets = type->reference_offsets, count = type->reference_count;
    if (!(type->flags & TYPE_HAS_COMPONENT_SIZE)) {
        for (uint32_t i = 0; i < count; i++)
            visit(context, (Object **)(object_data(object) + offsets[i]));
        return;
    }

    size_t stride = type_component_size(type);
    uintptr_t element = (uintptr_t)array_elements((Array *)object);
    uintptr_t end = min_size(element + ((Array *)object)->length * stride, high);
    if (stride == sizeof(Object *)) {
        for (element = max_size(element, low); element < end; element += stride)
            visit(context, (Object **)element);
        return;
    }
    for (element += low > element ? (low - element) / stride * stride : 0; element < end; element += stride)
        for (uint32_t i = 0; i < count; i++)
            visit(context, (Object **)(element + offsets[i]));
}
