// The objects that have finalizers, and the queues of those that have become unreachable.
#include "gc/heap.h"

void gc_register_finalizer(Heap *heap, Object *object)
{
    SCOPED_LOCK(&heap->lock);
    VECTOR_PUSH(NULL, heap->finalizable, object);
}

// Suppression cancels one finalization.
static bool consume_suppression(Object *object)
{
    uint32_t *bits = &object_header(object)->bits;
    return OBSERVE(*bits) & HEADER_FINALIZER_SUPPRESSED &&
           __atomic_fetch_and(bits, ~(uint32_t)HEADER_FINALIZER_SUPPRESSED, __ATOMIC_RELAXED) &
               HEADER_FINALIZER_SUPPRESSED;
}

Object *gc_next_finalizable(Heap *heap)
{
    SCOPED_LOCK(&heap->lock);
    for (size_t queue = 0; queue < COUNT_OF(heap->ready); queue++) {
        while (heap->ready_head[queue] < heap->ready[queue].count) {
            Object *object = heap->ready[queue].items[heap->ready_head[queue]++];
            if (!consume_suppression(object))
                return object;
        }
        heap->ready_head[queue] = heap->ready[queue].count = 0;
    }
    return NULL;
}

void finalize_mark_ready(Heap *heap)
{
    for (size_t queue = 0; queue < COUNT_OF(heap->ready); queue++)
        for (uint32_t i = heap->ready_head[queue]; i < heap->ready[queue].count; i++)
            gc_mark(heap, heap->ready[queue].items[i]);
}

void finalize_queue_dead(Heap *heap)
{
    uint32_t kept = heap->is_full_collection ? 0 : heap->old_finalizable_count;
    for (uint32_t i = kept; i < heap->finalizable.count; i++) {
        enum { LOOKAHEAD = 8 };
        Object *object = heap->finalizable.items[i];
        __builtin_prefetch(
            object_header(heap->finalizable.items[min_size(i + LOOKAHEAD, heap->finalizable.count - 1)]));
        if (is_marked(object))
            heap->finalizable.items[kept++] = object;
        else if (!consume_suppression(object))
            VECTOR_PUSH(NULL, heap->ready[object->type->has_critical_finalizer], object);
    }
    heap->finalizable.count = heap->old_finalizable_count = kept;
    finalize_mark_ready(heap);
}

bool gc_finalize_everything(Heap *heap)
{
    FOR_EACH (object, heap->finalizable)
        if (!consume_suppression(*object))
            VECTOR_PUSH(NULL, heap->ready[(*object)->type->has_critical_finalizer], *object);
    heap->finalizable.count = heap->old_finalizable_count = 0;
    return gc_statistics(heap).pending_finalizers;
}
