#include "gc/heap.h"

static void push_free(Heap *heap, Handle *handle)
{
    *handle = (Handle){ .next_free = heap->free_handles, .kind = HANDLE_FREE, .index = handle->index };
    heap->free_handles = handle;
}

void handle_note_write(Handle *handle)
{
    HandleChunk *chunk = (HandleChunk *)((char *)(handle - handle->index) - offsetof(HandleChunk, handles));
    if (!OBSERVE(chunk->is_dirty))
        PUBLISH(chunk->is_dirty, true);
}

void handle_set(Handle *handle, void *target)
{
    PUBLISH(handle->target, target);
    handle_note_write(handle);
}

Handle *handle_new(Heap *heap, HandleKind kind, void *target)
{
    SCOPED_LOCK(&heap->lock);
    if (!heap->free_handles) {
        HandleChunk *chunk = memory_new(sizeof *chunk);
        chunk->next = heap->handle_chunks;
        heap->handle_chunks = chunk;
        for (uint32_t i = HANDLES_PER_CHUNK; i--;) {
            chunk->handles[i].index = i;
            push_free(heap, &chunk->handles[i]);
        }
    }
    Handle *handle = heap->free_handles;
    heap->free_handles = handle->next_free;
    *handle = (Handle){ .target = target, .kind = kind, .index = handle->index };
    handle_note_write(handle);
    return handle;
}

void handle_free(Heap *heap, Handle *handle)
{
    SCOPED_LOCK(&heap->lock);
    if (handle->kind != HANDLE_FREE)
        push_free(heap, handle);
}

static bool is_settled(const Object *object) { return !object || is_marked(object); }

// Most weak handles are to what is marked already, and need no second look.
static void mark_chunk(Heap *heap, HandleChunk *chunk)
{
    for (Handle *handle = chunk->handles; handle < chunk->handles + HANDLES_PER_CHUNK; handle++) {
        if (handle->kind == HANDLE_STRONG || handle->kind == HANDLE_PINNED)
            gc_mark(heap, handle->target);
        else if (!is_settled(handle->target) || (handle->kind == HANDLE_DEPENDENT && !is_settled(handle->dependent)))
            VECTOR_PUSH(NULL, heap->doubtful_handles, handle);
    }
    chunk->is_dirty = false;
}

void handles_mark_strong(Heap *heap)
{
    heap->doubtful_handles.count = 0;
    for (HandleChunk *chunk = heap->handle_chunks; chunk; chunk = chunk->next)
        if (chunk->is_dirty || heap->is_full_collection)
            mark_chunk(heap, chunk);
}

// Leaves nothing gray. A dependent may make another handle's target reachable, so this runs to a fixed point.
void handles_mark_dependents(Heap *heap)
{
    mark_drain(heap);
    for (bool progress = true; progress;) {
        progress = false;
        FOR_EACH (entry, heap->doubtful_handles) {
            const Handle *handle = *entry;
            if (handle->kind != HANDLE_DEPENDENT || !handle->target || !is_marked(handle->target) ||
                is_settled(handle->dependent))
                continue;
            gc_mark(heap, handle->dependent);
            mark_drain(heap);
            progress = true;
        }
    }
}

void handles_clear_dead(Heap *heap, HandleKind kind)
{
    FOR_EACH (entry, heap->doubtful_handles)
        if ((*entry)->kind == kind && (!(*entry)->target || !is_marked((*entry)->target)))
            (*entry)->target = (*entry)->dependent = NULL;
}
