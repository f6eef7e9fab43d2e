// CLOISTER_GC_VERIFY: after a collection, every survivor is well formed and refers only to survivors.
// A store that missed its barrier shows up here as a reference to an unmarked object.
#include "gc/heap.h"

static _Thread_local const Object *current;

static void verify_place(void *heap, Object **place)
{
    Object *target = *place;
    if (target && ((uintptr_t)target % 8 || block_index(target) >= gc_block_limit || block_of(target)->heap != heap ||
                   !is_marked(target)))
        fatal("heap verification: the %s at %p holds, at offset %td, a reference to %p, which is not alive",
              type_display_name(current->type), (void *)current, (const char *)place - (const char *)current,
              (void *)target);
}

static void verify_block(Heap *heap, const Block *block)
{
    const uint8_t *previous_end = block_start(block);
    for (size_t word = 0; word < BITMAP_WORDS; word++) {
        for (uint64_t bits = block->marks[word]; bits; bits &= bits - 1) {
            Object *object = object_at_bit(block, word * 64 + (size_t)__builtin_ctzll(bits));
            const uint8_t *start = (const uint8_t *)object_header(object);
            if (!space_contains(REGION_SAVED, object->type) || object->type->level != LEVEL_COMPLETE ||
                start < previous_end)
                fatal("heap verification: the object at %p is corrupt", (void *)object);
            previous_end = start + object_size(object);
            if (previous_end > block_start(block + block->run))
                fatal("heap verification: the %s at %p overruns its block", type_display_name(object->type),
                      (void *)object);
            current = object;
            visit_references(heap, object, 0, UINTPTR_MAX, verify_place);
        }
    }
}

void verify_heap(Heap *heap)
{
    FOR_EACH (index, heap->blocks)
        verify_block(heap, &gc_blocks[*index]);
    for (const HandleChunk *chunk = heap->handle_chunks; chunk; chunk = chunk->next)
        for (const Handle *handle = chunk->handles; handle < chunk->handles + HANDLES_PER_CHUNK; handle++)
            if (handle->target && !is_marked(handle->target))
                fatal("heap verification: the handle at %p has a target that is not alive", (const void *)handle);
}
