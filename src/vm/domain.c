#include "vm/domain.h"
#include "base/os.h"
#include "base/trace.h"
#include "types/binder.h"
#include "types/dispatch.h"
#include "vm/code.h"
#include "vm/collectible.h"
#include "vm/exception.h"
#include "vm/modules.h"
#include "vm/symbols.h"
#include "vm/visit.h"
#include <sys/eventfd.h>
#include <unistd.h>

static Lock domains_lock;
static Domain *default_domain, *newest_domain;

Domain *domain_default(void) { return default_domain; }

Domain *domain_new(const char *name, LoadContext *context)
{
    static uint32_t last_id;
    Domain *domain = memory_new(sizeof *domain);
    *domain = (Domain){ .statics = os_reserve(DOMAIN_BLOCK_SIZE),
                        .heap = gc_heap_new(domain),
                        .context = context,
                        .name = memory_copy_text(name),
                        .ending_descriptor = -1,
                        .can_end = true,
                        .references = 1 };
    SCOPED_LOCK(&domains_lock);
    domain->id = ++last_id;
    TRACE("domain", "'%s' is created, with id %u and heap %p", name, domain->id, (void *)domain->heap);
    if ((domain->older = newest_domain))
        newest_domain->newer = domain;
    newest_domain = domain;
    if (context != binder_default_context())
        return domain;
    if (default_domain)
        domain_release(default_domain);
    domain_retain(domain);
    PUBLISH(default_domain, domain);
    return domain;
}

Domain *domain_count_in_default(void)
{
    SCOPED_LOCK(&domains_lock);
    return default_domain && domain_count_in(default_domain, false) ? default_domain : NULL;
}

void domain_drop_handle(Domain *domain, Handle *handle)
{
    lock_acquire(&domain->lock);
    if (domain->state != DOMAIN_GONE)
        handle_free(domain->heap, handle);
    lock_release(&domain->lock);
    domain_release(domain);
}

void domain_retain(Domain *domain) { __atomic_add_fetch(&domain->references, 1, __ATOMIC_RELAXED); }

void domain_release(Domain *domain)
{
    if (__atomic_sub_fetch(&domain->references, 1, __ATOMIC_ACQ_REL))
        return;
    free(domain->name);
    free(domain->end_reason);
    free(domain);
}

void domains_for_each(void (*visit)(Domain *, void *), void *argument)
{
    SCOPED_LOCK(&domains_lock);
    for (Domain *domain = newest_domain; domain; domain = domain->older)
        visit(domain, argument);
}

DomainList domains_where(bool (*test)(Domain *, void *), void *argument)
{
    DomainList list = { 0 };
    SCOPED_LOCK(&domains_lock);
    for (Domain *domain = newest_domain; domain; domain = domain->older)
        if (test(domain, argument)) {
            domain_retain(domain);
            VECTOR_PUSH(NULL, list, domain);
        }
    return list;
}

void domain_list_free(DomainList *list)
{
    FOR_EACH (domain, *list)
        domain_release(*domain);
    free(list->items);
}

static void unlist(const Domain *domain)
{
    SCOPED_LOCK(&domains_lock);
    *(domain->newer ? &domain->newer->older : &newest_domain) = domain->older;
    if (domain->older)
        domain->older->newer = domain->newer;
}

void domain_release_assemblies(LoadContext *root)
{
    LoaderHeap *heap = loader_heap(root);
    if (loader_is_shared(root))
        return;
    modules_remove_heap(heap);
    binder_close_root(root);
    dispatch_purge(heap);
    code_release(heap);
    loader_heap_release(heap);
    symbols_refresh();
}

void domain_on_destroy(Domain *domain, void (*release)(void *), void *resource)
{
    SCOPED_LOCK(&domain->lock);
    VECTOR_PUSH(NULL, domain->cleanups, (Cleanup){ release, resource });
}

int domain_ending_descriptor(Domain *domain)
{
    SCOPED_LOCK(&domain->lock);
    if (domain->ending_descriptor < 0)
        __atomic_store_n(&domain->ending_descriptor, eventfd(0, EFD_CLOEXEC), __ATOMIC_SEQ_CST);
    return domain->ending_descriptor;
}

void domain_destroy(Domain *domain)
{
    TRACE("domain", "'%s' is gone", domain->name);
    unlist(domain);
    lock_acquire(&domain->lock); // another domain may be freeing one of its handles
    PUBLISH(domain->state, DOMAIN_GONE);
    lock_release(&domain->lock);
    visits_close(domain);
    gc_heap_free(domain->heap);
    os_release(domain->statics, DOMAIN_BLOCK_SIZE);
    collectibles_release(domain, true);
    domain_release_assemblies(domain->context);
    for (uint32_t i = 0; i < domain->initializations.capacity; i++)
        free(domain->initializations.entries[i].item);
    free(domain->initializations.entries);
    free(domain->interned_strings.entries);
    FOR_EACH (cleanup, domain->cleanups)
        cleanup->release(cleanup->resource);
    free(domain->cleanups.items);
    if (domain->ending_descriptor >= 0)
        close(domain->ending_descriptor);
    if (domain->finalizer)
        thread_release(domain->finalizer);
    domain_release(domain);
}

bool domain_count_in(Domain *domain, bool for_finalizing)
{
    __atomic_add_fetch(&domain->inside_count, 1, __ATOMIC_SEQ_CST);
    if (OBSERVE(domain->state) == DOMAIN_ALIVE || for_finalizing)
        return true;
    domain_count_out(domain);
    return false;
}

void domain_count_out(Domain *domain)
{
    // The domain may be freed as soon as the count is zero, so its state is read first. A wake-up that is missed
    // costs the unloader one short sleep.
    bool is_ending = OBSERVE(domain->state) != DOMAIN_ALIVE;
    if (!__atomic_sub_fetch(&domain->inside_count, 1, __ATOMIC_SEQ_CST) && is_ending)
        os_futex_wake_all(&domain->inside_count);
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
    const LoadContext *own = ((Domain *)gc_heap_owner(heap))->context;
    SlotList lists[] = { slots_with_references(NULL, scope),
                         loader_is_shared(own) ? (SlotList){ 0 } : slots_with_references(own, scope) };
    for (size_t list = 0; list < COUNT_OF(lists); list++)
        for (uint32_t i = 0; i < lists[list].count; i++)
            gc_mark(heap, *(Object *const *)(block + lists[list].items[i]));
}

static void run_finalizers(void)
{
    Domain *domain = domain_current();
    for (;;) {
        uint32_t requests = OBSERVE(domain->finalizer_requests);
        if (OBSERVE(domain->state) != DOMAIN_ALIVE)
            return;
        if (requests == domain->finalizer_passes) {
            WHILE_BLOCKED(os_futex_wait(&domain->finalizer_requests, requests, WAIT_FOREVER));
            continue;
        }
        call_outermost(known_method(KNOWN_GC_RUN_FINALIZERS), NO_ARGUMENTS);
        WHILE_BLOCKED(collectibles_release(domain, false));
        PUBLISH(domain->finalizer_passes, requests);
        os_futex_wake_all(&domain->finalizer_passes);
    }
}

void domain_run_last_finalizers(void) { call_outermost(known_method(KNOWN_GC_RUN_FINALIZERS), NO_ARGUMENTS); }

// The thread starts when there is first work for it.
static uint32_t request_finalization(Domain *domain)
{
    uint32_t request = __atomic_add_fetch(&domain->finalizer_requests, 1, __ATOMIC_ACQ_REL);
    os_futex_wake_all(&domain->finalizer_requests);
    SCOPED_LOCK(&domain->lock);
    if (!domain->finalizer) {
        Error err;
        if (!thread_start_background(domain, run_finalizers, &domain->finalizer, &err) &&
            err.kind != ERROR_DOMAIN_UNLOADED)
            fatal("%s", err.message);
    }
    return request;
}

void domain_collected(Domain *domain)
{
    if (gc_statistics(domain->heap).pending_finalizers || OBSERVE(domain->dead_collectibles))
        request_finalization(domain);
}

void domain_await_finalizers(Domain *domain)
{
    if (!OBSERVE(domain->finalizer) || domain->finalizer == thread_current())
        return;
    for (uint32_t request = request_finalization(domain), passes;
         (int32_t)(request - (passes = OBSERVE(domain->finalizer_passes))) > 0 && domain->state == DOMAIN_ALIVE;)
        WHILE_BLOCKED(os_futex_wait(&domain->finalizer_passes, passes, WAIT_FOREVER));
}
