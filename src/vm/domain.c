#include "vm/domain.h"
#include "base/os.h"
#include "vm/exception.h"

static Domain *default_domain;

Domain *domain_default(void) { return default_domain; }

Domain *domain_new(void)
{
    Domain *domain = memory_new(sizeof *domain);
    domain->statics = os_reserve(DOMAIN_BLOCK_SIZE);
    domain->heap = gc_heap_new(domain);
    if (!default_domain)
        default_domain = domain;
    return domain;
}

void domain_populate(Domain *domain)
{
    enum { OUT_OF_MEMORY_HRESULT = (int32_t)0x8007000E };
    Error err;
    // Made without running a constructor, so that start-up compiles nothing for it.
    Object *out_of_memory = object_new(known_completed(known_type_named("System", "OutOfMemoryException")));
    *(int32_t *)field_address(out_of_memory, KNOWN_EXCEPTION_HRESULT) = OUT_OF_MEMORY_HRESULT;
    gc_store(field_address(out_of_memory, KNOWN_EXCEPTION_MESSAGE),
             string_from_utf8("Insufficient memory to continue the execution of the program."));
    domain->out_of_memory = handle_new(domain->heap, HANDLE_STRONG, out_of_memory);
    domain_slot_fill(slot_for_static(known_field(KNOWN_STRING_EMPTY), &err), string_intern(string_new(0), true));
}

Object *domain_slot_fill(Slot slot, void *object)
{
    Object *first = NULL;
    return __atomic_compare_exchange_n((Object **)domain_slot(slot), &first, object, false, __ATOMIC_ACQ_REL,
                                       __ATOMIC_ACQUIRE)
               ? object
               : first;
}

void domain_mark_slots(Heap *heap, const uint8_t *block, SlotScope scope)
{
    SlotList slots = slots_with_references(scope);
    for (uint32_t i = 0; i < slots.count; i++)
        gc_mark(heap, *(Object *const *)(block + slots.items[i]));
}

static void run_finalizers(void)
{
    Domain *domain = domain_current();
    for (;;) {
        uint32_t requests = OBSERVE(domain->finalizer_requests);
        if (requests == domain->finalizer_passes) {
            WHILE_BLOCKED(os_futex_wait(&domain->finalizer_requests, requests, WAIT_FOREVER));
            continue;
        }
        call_outermost(known_method(KNOWN_GC_RUN_FINALIZERS), NO_ARGUMENTS);
        PUBLISH(domain->finalizer_passes, requests);
        os_futex_wake_all(&domain->finalizer_passes);
    }
}

// The thread starts when there is first work for it.
static uint32_t request_finalization(Domain *domain)
{
    uint32_t request = __atomic_add_fetch(&domain->finalizer_requests, 1, __ATOMIC_ACQ_REL);
    os_futex_wake_all(&domain->finalizer_requests);
    SCOPED_LOCK(&domain->lock);
    if (!domain->finalizer) {
        Error err;
        domain->finalizer = thread_new(domain);
        thread_set_background(domain->finalizer, true);
        if (!thread_start(domain->finalizer, 0, run_finalizers, &err))
            fatal("%s", err.message);
    }
    return request;
}

void domain_collected(Domain *domain)
{
    if (gc_statistics(domain->heap).pending_finalizers)
        request_finalization(domain);
}

void domain_await_finalizers(Domain *domain)
{
    if (!OBSERVE(domain->finalizer) || domain->finalizer == thread_current())
        return;
    for (uint32_t request = request_finalization(domain), passes;
         (int32_t)(request - (passes = OBSERVE(domain->finalizer_passes))) > 0;)
        WHILE_BLOCKED(os_futex_wait(&domain->finalizer_passes, passes, WAIT_FOREVER));
}
