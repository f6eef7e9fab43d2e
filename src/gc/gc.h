// The collector: generational mark-region with sticky mark bits, one independent heap per domain.
// Roots:   stacks and registers are scanned conservatively, so C code may keep plain pointers to objects in locals.
// Barrier: whoever stores a reference into an object marks the card that holds it.
// Threads: a thread uses a heap only while it counts as running, so that stopping it excludes the collector.
#pragma once
#include "gc/object.h"

typedef struct Heap Heap;

// A thread's place in a heap. Memory from cursor to limit is zero; generated code bumps the cursor inline.
typedef struct {
    uint8_t *cursor, *limit;
    uint8_t *span_end;                       // the true limit; under stress `limit` is kept short of it
    uint8_t *overflow_cursor, *overflow_end; // for objects too big for the current hole
    Heap *heap;
    size_t granted_bytes;
} Allocator;

void gc_init(void);
Heap *gc_heap_new(void *owner);
// No thread is using the heap. Its handles go with it.
void gc_heap_free(Heap *heap);
void *gc_heap_owner(const Heap *heap);
// Allocation fails rather than commit more than this.
void gc_set_limit(Heap *heap, size_t bytes);

// NULL when memory is exhausted. The type is complete. `length` is for arrays and strings.
Object *gc_allocate_slow(Allocator *allocator, Type *type, uint32_t length);

static inline Object *gc_allocate(Allocator *allocator, Type *type, uint32_t length)
{
    size_t size = type_instance_size(type, length);
    if (size > (size_t)(allocator->limit - allocator->cursor) || (type->flags & TYPE_HAS_FINALIZER))
        return gc_allocate_slow(allocator, type, length);
    Array *object = (Array *)(allocator->cursor + OBJECT_HEADER_SIZE);
    allocator->cursor += size;
    object->type = type;
    object->length = length;
    return (Object *)object;
}

size_t gc_allocated_bytes(const Allocator *allocator);
// Gives up the unused rest of the allocator's memory.
void gc_allocator_reset(Allocator *allocator);

// The barrier is unconditional: any address has a card, though only those of heap addresses are read.
enum { CARD_SHIFT = 9 };
extern uint8_t *gc_cards;
extern uint32_t gc_card_mask;

static inline uint8_t *gc_card(const void *address)
{
    return &gc_cards[((uintptr_t)address >> CARD_SHIFT) & gc_card_mask];
}

static inline void gc_store(void *place, const void *reference)
{
    PUBLISH(*(const void **)place, reference);
    *gc_card(place) = 1;
}

// memmove for memory that may hold references: none is ever torn, and cards are marked.
void gc_move(void *to, const void *from, size_t size);

typedef enum { COLLECT_YOUNG, COLLECT_FULL } Collection;
void gc_collect(Heap *heap, Collection kind);
// Collects, and then does not again until that much has been allocated. Fails if there is no room for it.
bool gc_begin_quiet(Heap *heap, size_t bytes);
typedef enum { QUIET_NONE, QUIET_SO_FAR, QUIET_BROKEN_ON_REQUEST, QUIET_OUTGROWN } Quiet;
Quiet gc_quiet(Heap *heap, bool ends);
// Counts memory outside the heap towards the next collection.
void gc_add_pressure(Heap *heap, size_t bytes);

// For upcalls.mark_roots.
void gc_mark(Heap *heap, Object *object);
void gc_mark_conservatively(Heap *heap, const void *start, const void *end);

// Makes full collections tell upcalls.mark_loaders_of about objects. The second is whether this one does.
void gc_watch_loaders(Heap *heap);
bool gc_is_watching_loaders(const Heap *heap);

// 0 until the object has survived a collection, and then 2, the oldest. Large objects are born old.
int gc_generation(const Object *object);

typedef struct {
    size_t collections, full_collections;
    size_t live_bytes;    // after the last collection
    size_t young_bytes;   // handed out since
    size_t granted_bytes; // handed out ever
    size_t committed_bytes, limit_bytes, young_budget, promoted_bytes, pending_finalizers;
    uint64_t pause_nanoseconds, last_pause_nanoseconds, last_pause_percent;
    Collection last_kind;
} HeapStatistics;

HeapStatistics gc_statistics(Heap *heap);

void gc_register_finalizer(Heap *heap, Object *object);
// The next unreachable object whose finalizer is due, or NULL. Critical finalizers come last.
Object *gc_next_finalizable(Heap *heap);
// Makes every finalizer due, reachable or not, and returns whether there is any. No thread is using the heap.
bool gc_finalize_everything(Heap *heap);
