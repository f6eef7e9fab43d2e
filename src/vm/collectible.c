#include "vm/collectible.h"
#include "types/binder.h"
#include "types/dispatch.h"
#include "vm/code.h"
#include "vm/modules.h"
#include "vm/objects.h"
#include "vm/symbols.h"
#include "vm/visit.h"

// Dynamic methods share heaps, since one has at least two pages.
enum { METHODS_PER_HEAP = 64, PRESSURE_BYTES = 128 * KB };

static LoaderHeap *heap_new(Domain *domain)
{
    gc_add_pressure(domain->heap, PRESSURE_BYTES);
    LOADER_LOCKED;
    LoaderHeap *heap = loader_heap_new();
    heap->parent = loader_is_shared(domain->context) ? NULL : loader_heap(domain->context);
    heap->collector = domain->id;
    heap->next = domain->collectibles;
    gc_watch_loaders(domain->heap);
    return domain->collectibles = heap;
}

LoaderHeap *collectible_new(void)
{
    LoaderHeap *heap = heap_new(domain_current());
    LOADER_LOCKED;
    heap->has_types = true;
    domain_current()->collectibles_with_types++;
    return heap;
}

// One that may use collectible types is kept apart, so that its neighbours do not keep those alive.
LoaderHeap *collectible_for_dynamic_method(void)
{
    Domain *domain = domain_current();
    loader_lock();
    bool shares = !domain->collectibles_with_types;
    LoaderHeap *heap = shares && domain->dynamic_method_count++ % METHODS_PER_HEAP ? domain->dynamic_methods : NULL;
    loader_unlock();
    heap = heap ?: heap_new(domain);
    if (shares)
        PUBLISH(domain->dynamic_methods, heap);
    return heap;
}

Handle *collectible_adopt_handle(const void *near, Handle *handle)
{
    LOADER_LOCKED;
    LoaderHeap *heap = loader_heap(near);
    if (heap->collector) {
        heap->handles = heap->handles ?: loader_alloc_transient(heap, sizeof *heap->handles);
        VECTOR_PUSH(&heap->transient, *heap->handles, handle);
    }
    return handle;
}

static void mark_slots(Domain *domain, const LoaderHeap *heap)
{
    FOR_EACH (slot, heap->slots[SCOPE_DOMAIN].references)
        gc_mark(domain->heap, *(Object **)(domain->statics + *slot));
    for (const Visit *visit = domain->visits; visit; visit = visit->next_in_domain)
        FOR_EACH (slot, heap->slots[SCOPE_THREAD].references)
            gc_mark(domain->heap, *(Object **)(visit->thread_statics + *slot));
}

static void mark(Domain *domain, LoaderHeap *heap)
{
    if (!heap || heap->collector != domain->id || heap->is_marked)
        return;
    LOADER_LOCKED;
    heap->is_marked = true;
    heap->next_gray = NULL;
    for (LoaderHeap *at = heap; at; at = at->next_gray) {
        mark_slots(domain, at);
        FOR_EACH (needed, at->needs)
            if (!(*needed)->is_marked) {
                (*needed)->is_marked = true;
                (*needed)->next_gray = at->next_gray;
                at->next_gray = *needed;
            }
    }
}

__attribute__((no_sanitize("address"))) void collectibles_mark_words(Heap *heap, const void *start, const void *end)
{
    for (void *const *word = start; gc_is_watching_loaders(heap) && (const void *)word < end; word++)
        if (space_contains(REGION_SAVED, *word) || space_contains(REGION_CODE, *word))
            mark(gc_heap_owner(heap), space_owner(*word));
}

void collectible_mark_from(Heap *heap, Object *object)
{
    mark(gc_heap_owner(heap), space_owner(object->type));
    if (!object->type->holds_handles)
        return;
    collectibles_mark_words(heap, object_data(object), object_data(object) + object->type->data_size);
    const Array *trace =
        type_derives_from(object->type, known_type(KNOWN_EXCEPTION)) ? FIELD(Array *, object, EXCEPTION_TRACE) : NULL;
    for (uint32_t i = 0; trace && i < trace->length; i++)
        mark(gc_heap_owner(heap), space_owner(address32_pointer((Address32)((const uint64_t *)trace->data)[i])));
}

// A young collection does not see every object, so it frees none of them.
void collectibles_mark_roots(Domain *domain)
{
    LOADER_LOCKED;
    for (LoaderHeap *heap = domain->collectibles; heap; heap = heap->next)
        if (!gc_is_watching_loaders(domain->heap))
            mark_slots(domain, heap);
        else if (heap->pins)
            mark(domain, heap);
}

static void bury(Domain *domain, LoaderHeap *heap)
{
    heap->collector = UINT32_MAX; // nobody's
    heap->next = domain->dead_collectibles;
    PUBLISH(domain->dead_collectibles, heap);
    domain->collectibles_with_types -= heap->has_types;
    if (domain->dynamic_methods == heap)
        domain->dynamic_methods = NULL;
    if (heap->has_types)
        binder_unlist_heap(heap);
}

void collectibles_sweep(Heap *objects)
{
    Domain *domain = gc_heap_owner(objects);
    LOADER_LOCKED;
    for (LoaderHeap **link = &domain->collectibles, *heap; (heap = *link);) {
        if (heap->is_marked) {
            heap->is_marked = false;
            link = &heap->next;
            continue;
        }
        *link = heap->next;
        FOR_EACH (slot, heap->slots[SCOPE_DOMAIN].taken)
            write_u64(domain->statics + *slot, 0);
        for (const Visit *visit = domain->visits; visit; visit = visit->next_in_domain)
            FOR_EACH (slot, heap->slots[SCOPE_THREAD].taken)
                write_u64(visit->thread_statics + *slot, 0);
        bury(domain, heap);
    }
}

static void release(Domain *domain, LoaderHeap *heap)
{
    if (heap->has_types)
        modules_remove_heap(heap);
    if (OBSERVE(domain->state) != DOMAIN_GONE) {
        class_forget_failures(domain, heap);
        for (uint32_t i = 0; heap->handles && i < heap->handles->count; i++)
            handle_free(domain->heap, heap->handles->items[i]);
    }
    LOADER_LOCKED;
    for (Module *module = heap->modules; module; module = module->next_in_heap)
        module_close(module);
    slots_give_back(heap);
    dispatch_purge(heap);
    code_release(heap);
    loader_heap_release(heap);
}

void collectibles_release(Domain *domain, bool all)
{
    loader_lock();
    for (LoaderHeap *heap; all && (heap = domain->collectibles); bury(domain, heap))
        domain->collectibles = heap->next;
    LoaderHeap *dead = __atomic_exchange_n(&domain->dead_collectibles, NULL, __ATOMIC_ACQ_REL);
    loader_unlock();
    for (LoaderHeap *heap = dead, *next; heap; heap = next) {
        next = heap->next;
        release(domain, heap);
    }
    if (dead)
        symbols_refresh();
}
