#include "gc/walk.h"
#include "gc/heap.h"

static void walk_block(Heap *heap, Block *block, void (*visit)(Object *, void *), void *argument)
{
    if (block->state == BLOCK_LARGE && object_at_bit(block, 1)->type)
        visit(object_at_bit(block, 1), argument);
    if (block->state != BLOCK_SMALL)
        return;
    mark_parse_holes(heap, block);
    for (size_t word = 0; word < BITMAP_WORDS; word++)
        for (uint64_t bits = block->marks[word] | block->starts[word]; bits; bits &= bits - 1)
            visit(object_at_bit(block, word * 64 + (size_t)__builtin_ctzll(bits)), argument);
}

static int compare_indexes(const void *a, const void *b)
{
    return (*(const uint32_t *)a > *(const uint32_t *)b) - (*(const uint32_t *)a < *(const uint32_t *)b);
}

// In order of address.
void gc_for_each_object(Heap *heap, void (*visit)(Object *, void *), void *argument)
{
    BlockList all = { 0 };
    FOR_EACH (index, heap->blocks)
        if (!gc_blocks[*index].is_young)
            VECTOR_PUSH(NULL, all, *index);
    FOR_EACH (index, heap->young_blocks)
        VECTOR_PUSH(NULL, all, *index);
    if (all.count)
        qsort(all.items, all.count, sizeof *all.items, compare_indexes);
    FOR_EACH (index, all)
        walk_block(heap, &gc_blocks[*index], visit, argument);
    free(all.items);
}

Heap *gc_heap_of(const void *address) { return block_index(address) < gc_block_limit ? block_of(address)->heap : NULL; }

typedef struct {
    void (*visit)(Object **place, void *argument);
    void *argument;
} Visitor;

static void relay(void *visitor, Object **place) { ((Visitor *)visitor)->visit(place, ((Visitor *)visitor)->argument); }

void gc_for_each_reference(Object *object, void (*visit)(Object **, void *), void *argument)
{
    visit_references(&(Visitor){ visit, argument }, object, 0, UINTPTR_MAX, relay);
}

void gc_for_each_handle(Heap *heap, void (*visit)(Handle *, void *), void *argument)
{
    for (HandleChunk *chunk = heap->handle_chunks; chunk; chunk = chunk->next)
        for (Handle *handle = chunk->handles; handle < chunk->handles + HANDLES_PER_CHUNK; handle++)
            if (handle->kind != HANDLE_FREE && handle->target)
                visit(handle, argument);
}

void gc_for_each_queued(Heap *heap, void (*visit)(Object *, void *), void *argument)
{
    for (size_t queue = 0; queue < COUNT_OF(heap->ready); queue++)
        for (uint32_t i = heap->ready_head[queue]; i < heap->ready[queue].count; i++)
            visit(heap->ready[queue].items[i], argument);
}
