// Looking at a heap whose threads are stopped for good, as in the inspector's copy of a process.
#pragma once
#include "gc/handle.h"

// Objects that have died since the last collection that could have freed them are among these.
void gc_for_each_object(Heap *heap, void (*visit)(Object *object, void *argument), void *argument);
// The object that has that address in it, or NULL.
Object *gc_object_containing(Heap *heap, const void *address);
// The heap that the address is in, or NULL.
Heap *gc_heap_of(const void *address);
void gc_for_each_reference(Object *object, void (*visit)(Object **place, void *argument), void *argument);
void gc_for_each_handle(Heap *heap, void (*visit)(Handle *handle, void *argument), void *argument);
// Those whose finalizers are due.
void gc_for_each_queued(Heap *heap, void (*visit)(Object *object, void *argument), void *argument);
