// A domain: a heap, a block of statics, and whatever else managed code sees as global.
#pragma once
#include "base/lock.h"
#include "types/slots.h"
#include "vm/thread.h"

struct Domain {
    uint8_t *statics;
    Heap *heap;
    Lock lock; // guards the rest
    Table interned_strings, initializations;
    uint32_t initialization_count; // a futex that changes whenever a class constructor ends
    Handle *out_of_memory;
    Thread *finalizer;
    uint32_t finalizer_requests, finalizer_passes; // futexes
};

Domain *domain_new(void);
// The first domain that was made.
Domain *domain_default(void);
// Makes the objects that the class library takes for granted. The caller is a running thread of the domain.
void domain_populate(Domain *domain);
static inline Domain *domain_current(void) { return thread_context.domain; }
static inline void *domain_slot(Slot slot) { return thread_context.statics + slot; }
// Stores `object` in an empty reference slot, and returns what the slot holds afterwards.
Object *domain_slot_fill(Slot slot, void *object);

void domain_mark_slots(Heap *heap, const uint8_t *block, SlotScope scope);
void domain_collected(Domain *domain);
// Returns once the finalizers that are due have run.
void domain_await_finalizers(Domain *domain);

// Runs the type's class constructor unless it has run, or is running on a thread that waits for this one.
[[nodiscard]] bool class_initialize(Type *type, Error *err);
[[nodiscard]] bool module_initialize(Module *module, Error *err);
bool module_has_initializer(Module *module);
// Where a static field is for this thread, after its class has been initialised.
void *static_field_address(Field *field, Error *err);
