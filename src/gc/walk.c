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

void gc_for_each_object(Heap *heap, void (*visit)(Object *, void *), void *argument)
{
    for (Block *block = gc_blocks; block < gc_blocks + gc_block_limit; block++)
        if (block->heap == heap)
            walk_block(heap, block, visit, argument);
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
