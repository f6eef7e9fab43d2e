// The inner loop of marking, compiled once for a thread on its own and once for one of several.
#pragma once
#include "base/upcalls.h"
#include "gc/heap.h"

static inline void mark_alone(void *marker, Object **place)
{
    Object *object = *place;
    if (!object || is_marked(object))
        return;
    bitmap_set(block_of(object)->marks, bit_index(object));
    VECTOR_PUSH(NULL, ((Marker *)marker)->gray, object);
}

static inline void mark_with_others(void *marker, Object **place)
{
    Object *object = *place;
    uint64_t bit = (uint64_t)1 << (bit_index(object) % 64),
             *word = object ? &block_of(object)->marks[bit_index(object) / 64] : NULL;
    if (word && !(OBSERVE(*word) & bit) && !(__atomic_fetch_or(word, bit, __ATOMIC_RELAXED) & bit))
        VECTOR_PUSH(NULL, ((Marker *)marker)->gray, object);
}

static inline __attribute__((always_inline)) void blacken(Heap *heap, Marker *marker, Object *object, bool has_company)
{
    Block *block = block_of(object);
    size_t size = object_size(object);
    marker->marked_bytes += size;
    if (!block->has_marks)
        block->has_marks = true;
    if (block->state == BLOCK_SMALL) {
        size_t start = (uintptr_t)object % BLOCK_SIZE - OBJECT_HEADER_SIZE, first = start >> LINE_SHIFT,
               last = (start + size - 1) >> LINE_SHIFT;
        block->live_lines[first] = block->live_lines[last] = 1;
        if (UNLIKELY(last > first + 1))
            memset(&block->live_lines[first], 1, last - first);
    }
    if (UNLIKELY(heap->is_watching_loaders) && (object->type->holds_handles || space_owner(object->type)))
        upcalls.mark_loaders_of(heap, object);
    visit_references(marker, object, 0, UINTPTR_MAX, has_company ? mark_with_others : mark_alone);
}

// Blackens up to that many objects, and returns whether none is left gray.
static inline __attribute__((always_inline)) bool drain(Heap *heap, Marker *marker, size_t limit, bool has_company)
{
    // Objects wait in a short queue between being prefetched and being read.
    enum { QUEUE_SIZE = 8 };
    Object *queue[QUEUE_SIZE];
    for (size_t head = 0, tail = 0;;) {
        for (; marker->gray.count && tail - head < QUEUE_SIZE && tail < limit; tail++)
            __builtin_prefetch(queue[tail % QUEUE_SIZE] = marker->gray.items[--marker->gray.count]);
        if (head == tail)
            return !marker->gray.count;
        blacken(heap, marker, queue[head++ % QUEUE_SIZE], has_company);
    }
}

void mark_in_parallel(Heap *heap, uint32_t thread_count);
