// The slow path of allocation: finding a hole, a fresh block or a run of blocks.
#include "base/trace.h"
#include "gc/heap.h"

typedef struct {
    uint8_t *start, *end;
    bool is_dirty;
} Span;

typedef struct {
    size_t first, count;
} Lines;

static void make_young(Heap *heap, Block *block)
{
    if (!block->is_young)
        VECTOR_PUSH(NULL, heap->young_blocks, (uint32_t)(block - gc_blocks));
    block->is_young = true;
}

static void account(Heap *heap, size_t size)
{
    heap->statistics.young_bytes += size;
    heap->statistics.granted_bytes += size;
}

static Block *take_blocks(Heap *heap, size_t count, BlockState state)
{
    bool fits = heap->statistics.committed_bytes + count * BLOCK_SIZE <= heap->statistics.limit_bytes;
    Block *block = fits ? blocks_take(heap, count) : NULL;
    if (!block)
        return NULL;
    for (uint32_t i = 1; i < count; i++) {
        block[i].state = BLOCK_LARGE_TAIL;
        block[i].run = i;
    }
    block->state = state;
    block->run = (uint32_t)count;
    heap->statistics.committed_bytes += count * BLOCK_SIZE;
    make_young(heap, block);
    return block;
}

// The first run of free lines from `line` on that holds `size` bytes. It is empty if there is none.
static Lines find_hole(const Block *block, size_t line, size_t size)
{
    const uint8_t *lines = block->live_lines, *end = lines + LINES_PER_BLOCK;
    for (const uint8_t *first = lines + line, *last; (first = memchr(first, 0, (size_t)(end - first))); first = last) {
        last = memchr(first, 1, (size_t)(end - first)) ?: end;
        if ((size_t)(last - first) * LINE_SIZE >= size)
            return (Lines){ (size_t)(first - lines), (size_t)(last - first) };
    }
    return (Lines){ 0 };
}

// Small objects fill the crowded blocks first, and so leave the large holes to those that need them.
static Block *take_old_block(Heap *heap, size_t size)
{
    if (size <= LINE_SIZE && heap->recyclable.count)
        return &gc_blocks[heap->recyclable.items[--heap->recyclable.count]];
    while (heap->roomy.count) {
        uint32_t index = heap->roomy.items[--heap->roomy.count];
        if (find_hole(&gc_blocks[index], 0, size).count)
            return &gc_blocks[index];
        VECTOR_PUSH(NULL, heap->recyclable, index);
    }
    return NULL;
}

// The heap's lock is taken once for a block, however many holes that has.
static Block *take_block(Heap *heap, size_t size)
{
    SCOPED_LOCK(&heap->lock);
    Block *block = take_old_block(heap, size) ?: take_blocks(heap, 1, BLOCK_SMALL);
    if (block) {
        make_young(heap, block);
        account(heap, (size_t)(LINES_PER_BLOCK - block->live_line_count) * LINE_SIZE);
    }
    return block;
}

// The next that fits after the one that has been used up, in its block or in another.
static Span take_hole(Heap *heap, const uint8_t *last_end, size_t size)
{
    size_t line = (uintptr_t)last_end % BLOCK_SIZE / LINE_SIZE;
    Block *block = line ? block_of(last_end) : NULL;
    Lines hole = block ? find_hole(block, line, size) : (Lines){ 0 };
    if (!hole.count && !(block = take_block(heap, size)))
        return (Span){ 0 };
    hole = hole.count ? hole : find_hole(block, 0, size);
    block->young_lines |= UINT64_MAX >> (LINES_PER_BLOCK - hole.count) << hole.first;
    uint8_t *start = block_start(block) + hole.first * LINE_SIZE;
    return (Span){ start, start + hole.count * LINE_SIZE, block->is_dirty || block->live_line_count };
}

static bool refill(Allocator *allocator, Span span, uint8_t **cursor, uint8_t **end)
{
    if (span.is_dirty)
        memset(span.start, 0, (size_t)(span.end - span.start));
    allocator->granted_bytes += (size_t)(span.end - span.start) - (size_t)(*end - *cursor);
    *cursor = span.start;
    *end = span.end;
    return span.start;
}

static uint8_t *bump(uint8_t **cursor, const uint8_t *end, size_t size)
{
    if (size > (size_t)(end - *cursor))
        return NULL;
    *cursor += size;
    return *cursor - size;
}

static uint8_t *allocate_small(Allocator *allocator, size_t size)
{
    uint8_t *memory = bump(&allocator->cursor, allocator->span_end, size);
    // Every hole fits an object of at most one line. A bigger one does not get to waste the rest of this hole.
    if (!memory && (size_t)(allocator->span_end - allocator->cursor) < LINE_SIZE &&
        refill(allocator, take_hole(allocator->heap, allocator->span_end, LINE_SIZE), &allocator->cursor,
               &allocator->span_end))
        memory = bump(&allocator->cursor, allocator->span_end, size);
    if (!memory)
        memory = bump(&allocator->overflow_cursor, allocator->overflow_end, size);
    if (!memory && refill(allocator, take_hole(allocator->heap, allocator->overflow_end, size),
                          &allocator->overflow_cursor, &allocator->overflow_end))
        memory = bump(&allocator->overflow_cursor, allocator->overflow_end, size);
    allocator->limit = allocator->heap->stress_interval ? allocator->cursor : allocator->span_end;
    return memory;
}

static uint8_t *allocate_large(Allocator *allocator, size_t size)
{
    size_t count = align_up(size, BLOCK_SIZE) / BLOCK_SIZE;
    lock_acquire(&allocator->heap->lock);
    Block *first = take_blocks(allocator->heap, count, BLOCK_LARGE);
    account(allocator->heap, first ? size : 0);
    allocator->granted_bytes += first ? size : 0;
    lock_release(&allocator->heap->lock);
    for (size_t i = 0; first && i < count; i++)
        if (first[i].is_dirty)
            memset(block_start(first + i), 0, min_size(size - i * BLOCK_SIZE, BLOCK_SIZE));
    return first ? block_start(first) : NULL;
}

static uint8_t *try_allocate(Allocator *allocator, size_t size)
{
    return size > LARGE_OBJECT_SIZE ? allocate_large(allocator, size) : allocate_small(allocator, size);
}

Object *gc_allocate_slow(Allocator *allocator, Type *type, uint32_t length)
{
    enum { STRESS_FULL_PERIOD = 8 };
    Heap *heap = allocator->heap;
    size_t size = type_instance_size(type, length);
    if (size > blocks_capacity_bytes())
        return NULL;
    if (heap->failing_allocation && !--heap->failing_allocation) {
        TRACE("gc", "failing now");
        return NULL;
    }
    if (heap->stress_interval && heap->quiet != QUIET_SO_FAR &&
        __atomic_add_fetch(&heap->stress_count, 1, __ATOMIC_RELAXED) % heap->stress_interval == 0)
        gc_collect(heap, heap->statistics.collections % STRESS_FULL_PERIOD ? COLLECT_YOUNG : COLLECT_FULL);
    else if (collection_is_due(heap))
        collect_if_still_due(heap, heap->statistics.collections);
    uint8_t *memory = try_allocate(allocator, size);
    if (!memory) {
        gc_collect(heap, COLLECT_FULL);
        if (!(memory = try_allocate(allocator, size)))
            return NULL;
    }
    Array *object = (Array *)(memory + OBJECT_HEADER_SIZE);
    object->type = type;
    object->length = length;
    if (type->flags & TYPE_HAS_FINALIZER)
        gc_register_finalizer(heap, (Object *)object);
    return (Object *)object;
}

size_t gc_allocated_bytes(const Allocator *allocator)
{
    return allocator->granted_bytes - (size_t)(allocator->span_end - allocator->cursor) -
           (size_t)(allocator->overflow_end - allocator->overflow_cursor);
}

void gc_allocator_reset(Allocator *allocator)
{
    *allocator = (Allocator){ .heap = allocator->heap, .granted_bytes = gc_allocated_bytes(allocator) };
}

void gc_move(void *to, const void *from, size_t size)
{
    if (!size)
        return;
    // glibc's memmove copies aligned memory in whole words or more, and the collector never runs during the copy.
    memmove(to, from, size);
    if (block_index(to) >= gc_block_limit)
        return;
    for (uintptr_t address = (uintptr_t)to & ~(uintptr_t)(CARD_SIZE - 1); address < (uintptr_t)to + size;
         address += CARD_SIZE)
        *gc_card((void *)address) = 1;
}
