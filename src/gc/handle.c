#include "gc/heap.h"

#define FOR_EACH_HANDLE(handle, heap)                                            \
    for (HandleChunk *chunk = (heap)->handle_chunks; chunk; chunk = chunk->next) \
        for (Handle * (handle) = chunk->handles; (handle) < chunk->handles + HANDLES_PER_CHUNK; (handle)++)

static void push_free(Heap *heap, Handle *handle)
{
    *handle = (Handle){ .next_free = heap->free_handles, .kind = HANDLE_FREE };
    heap->free_handles = handle;
}

Handle *handle_new(Heap *heap, HandleKind kind, void *target)
{
    SCOPED_LOCK(&heap->lock);
    if (!heap->free_handles) {
        HandleChunk *chunk = memory_new(sizeof *chunk);
        chunk->next = heap->handle_chunks;
        heap->handle_chunks = chunk;
        for (size_t i = HANDLES_PER_CHUNK; i--;)
            push_free(heap, &chunk->handles[i]);
    }
    Handle *handle = heap->free_handles;
    heap->free_handles = handle->next_free;
    *handle = (Handle){ .target = target, .kind = kind };
    return handle;
}

void handle_free(Heap *heap, Handle *handle)
{
    SCOPED_LOCK(&heap->lock);
    if (handle->kind != HANDLE_FREE)
        push_free(heap, handle);
}

void handles_mark_strong(Heap *heap)
{
    FOR_EACH_HANDLE(handle, heap)
    if (handle->kind == HANDLE_STRONG || handle->kind == HANDLE_PINNED)
        gc_mark(heap, handle->target);
}

// Leaves nothing gray. A dependent may make another handle's target reachable, so this runs to a fixed point.
void handles_mark_dependents(Heap *heap)
{
    mark_drain(heap);
    for (bool progress = true; progress;) {
        progress = false;
        FOR_EACH_HANDLE(handle, heap)
        {
            if (handle->kind != HANDLE_DEPENDENT || !handle->target || !handle->dependent ||
                !is_marked(handle->target) || is_marked(handle->dependent))
                continue;
            gc_mark(heap, handle->dependent);
            mark_drain(heap);
            progress = true;
        }
    }
}

void handles_clear_dead(Heap *heap, HandleKind kind)
{
    FOR_EACH_HANDLE(handle, heap)
    if (handle->kind == kind && (!handle->target || !is_marked(handle->target)))
        handle->target = handle->dependent = NULL;
}
