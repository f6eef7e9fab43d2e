// A domain: a heap, a block of statics, and whatever else managed code sees as global.
#pragma once
#include "base/lock.h"
#include "types/slots.h"
#include "vm/thread.h"

// A domain only moves down this list, except that it may go back and forth between the two before the last.
typedef enum {
    DOMAIN_ALIVE,
    DOMAIN_UNLOADING,  // its threads are being aborted, and their handlers run
    DOMAIN_HALTED,     // its threads are being thrown out, and none of its code runs
    DOMAIN_FINALIZING, // only its last finalizers run
    DOMAIN_GONE,
} DomainState;

typedef struct {
    void (*release)(void *resource);
    void *resource;
} Cleanup;

// Outlives its heap and statics, for as long as a visit or an export refers to it.
struct Domain {
    uint8_t *statics;
    Heap *heap;
    LoadContext *context;
    char *name;
    char *end_reason;      // if it was terminated
    struct Grants *grants; // NULL if it may do anything
    uint32_t id, state, references;
    void *signal_listeners[4]; // its callback for each kind of process-wide event
    uint32_t inside_count;     // threads that started here, and calls from other domains; a futex
    uint32_t stop_in_progress; // a futex
    uint64_t processor_nanoseconds, processor_limit;
    bool can_end; // false for the default domain, unless the runtime is embedded
    bool has_framework_rules, has_memory_limit, is_being_unloaded, is_end_reported, has_started_processes;
    size_t departed_allocated_bytes;
    Lock visits_lock; // held throughout a stop, so never taken by a thread that is running here
    struct Visit *visits;
    Domain *older, *newer;

    // vm/collectible.c keeps these, under the loader lock.
    LoaderHeap *collectibles, *dead_collectibles, *dynamic_methods;
    uint32_t collectibles_with_types, dynamic_method_count;

    Lock lock; // guards the rest
    Table interned_strings, initializations;
    uint32_t initialization_count; // a futex that changes whenever a class constructor ends
    VECTOR(Cleanup) cleanups;
    int ending_descriptor; // -1 until it is asked for
    Handle *out_of_memory;
    void *delegate_callbacks; // interop/ keeps these
    Thread *finalizer;
    uint32_t finalizer_requests, finalizer_passes; // futexes
};

Domain *domain_new(const char *name, LoadContext *context);
void domain_retain(Domain *domain);
void domain_release(Domain *domain);
// Frees the heap and statics of a domain that nothing is inside.
void domain_destroy(Domain *domain);
// The part of that which frees what the domain alone has loaded.
void domain_release_assemblies(LoadContext *root);
void domain_on_destroy(Domain *domain, void (*release)(void *resource), void *resource);
// Becomes readable when the domain stops being alive. Check its state between asking and waiting.
int domain_ending_descriptor(Domain *domain);
// Calls `visit` for every domain that is not gone. None is destroyed meanwhile.
void domains_for_each(void (*visit)(Domain *domain, void *argument), void *argument);
// The same as a list, of those that pass the test. They may end, but are not freed before the list is.
typedef VECTOR(Domain *) DomainList;
DomainList domains_where(bool (*test)(Domain *domain, void *argument), void *argument);
void domain_list_free(DomainList *list);
// A domain admits nothing once it has begun to end, except `for_finalizing`.
bool domain_count_in(Domain *domain, bool for_finalizing);
void domain_count_out(Domain *domain);
// The main function of the thread that finalizes everything in a domain that is being unloaded.
void domain_run_last_finalizers(void);
// Counts a thread into the default domain. NULL if there is none, or it has begun to end.
Domain *domain_count_in_default(void);
// Frees a handle, unless it has gone with the domain, and releases the domain. Any thread may call this.
void domain_drop_handle(Domain *domain, Handle *handle);

// The newest domain with the default load context.
Domain *domain_default(void);
// Makes the objects that the class library takes for granted. The caller is a running thread of the domain.
void domain_populate(Domain *domain);
// Whether Environment.Exit or an unhandled exception there ends the whole process.
static inline bool domain_ends_with_process(const Domain *domain)
{
    return (domain == domain_default() || domain->has_framework_rules) && OBSERVE(domain->state) == DOMAIN_ALIVE;
}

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
// Before the types of that heap are freed.
void class_forget_failures(Domain *domain, const LoaderHeap *heap);
[[nodiscard]] bool module_initialize(Module *module, Error *err);
bool module_has_initializer(Module *module);
// Where a static field is for this thread, after its class has been initialised.
void *static_field_address(Field *field, Error *err);
