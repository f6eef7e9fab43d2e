// Loader heaps that the collector frees: those of collectible contexts and assemblies, and of dynamic methods.
// One is alive while there is an object of one of its types, a reflection object, delegate, exception or stack that
// points into it, or a live heap that needs it. Its statics are alive only while it is.
#pragma once
#include "vm/domain.h"

// For the current domain. It is alive for as long as the caller holds the pointer.
LoaderHeap *collectible_new(void);
// Where the next dynamic method is to go.
LoaderHeap *collectible_for_dynamic_method(void);
// The handle is freed with the heap of `near`, if that is collectible.
Handle *collectible_adopt_handle(const void *near, Handle *handle);

// The collector's upcalls.
void collectible_mark_from(Heap *heap, Object *object);
void collectibles_sweep(Heap *objects);
// While the domain is stopped.
void collectibles_mark_roots(Domain *domain);
void collectibles_mark_words(Heap *heap, const void *start, const void *end);
// Frees those that have been found dead, or all. The caller is blocked.
void collectibles_release(Domain *domain, bool all);
