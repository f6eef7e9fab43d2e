#include "types/loader.h"
#include "base/binary.h"
#include "base/lock.h"
#include <sys/mman.h>

typedef struct RuntimeCell {
    Address32 cell;
    uint32_t offset;
} RuntimeCell;

// The linker defines these.
extern uint8_t roots_start[] __asm__("__start_saved_roots") __attribute__((visibility("hidden")));
extern uint8_t roots_end[] __asm__("__stop_saved_roots") __attribute__((visibility("hidden")));

static Lock lock;
static _Thread_local int depth;
static uint64_t births;
SAVED_ROOT static LoaderHeap shared_heap = { .saved.region = REGION_SAVED, .transient.region = REGION_TRANSIENT };

int loader_lock(void)
{
    if (!depth)
        lock_acquire(&lock);
    return ++depth;
}

void loader_unlock(void)
{
    if (!--depth)
        lock_release(&lock);
}

bool loader_try_lock(int milliseconds)
{
    if (!lock_acquire_by(&lock, os_nanoseconds() + (uint64_t)milliseconds * 1000000))
        return false;
    depth = 1;
    return true;
}

void loader_reset_lock(void)
{
    lock = (Lock)PTHREAD_MUTEX_INITIALIZER;
    depth = 0;
}

int loader_suspend(void)
{
    int held = depth;
    depth = 0;
    if (held)
        lock_release(&lock);
    return held;
}

void loader_resume(int held)
{
    if (held)
        lock_acquire(&lock);
    depth = held;
}

LoaderHeap *loader_heap(const void *near) { return loader_is_shared(near) ? &shared_heap : space_owner(near); }

LoaderHeap *loader_heap_new(void)
{
    Arena saved = { .region = REGION_SAVED };
    LoaderHeap *heap = NEW(&saved, LoaderHeap);
    space_set_owner(saved.chunks, ARENA_FIRST_CHUNK_SIZE, saved.owner = heap);
    heap->saved = saved;
    heap->transient.region = REGION_TRANSIENT;
    heap->birth = __atomic_add_fetch(&births, 1, __ATOMIC_RELAXED);
    return heap;
}

void loader_add_need(const void *user, const void *needed)
{
    LoaderHeap *from = loader_heap(user), *to = loader_heap(needed);
    if (from == to || !to->collector)
        return;
    LOADER_LOCKED;
    FOR_EACH (known, from->needs)
        if (*known == to)
            return;
    if (from->collector)
        VECTOR_PUSH(&from->saved, from->needs, to);
    else
        to->pins++;
}

const void *loader_younger(const void *a, const void *b)
{
    if (loader_is_shared(a) || loader_is_shared(b))
        return loader_is_shared(a) ? b : a;
    if (loader_heap(a)->birth < loader_heap(b)->birth)
        SWAP(a, b);
    loader_add_need(a, b);
    return a;
}

void loader_heap_release(LoaderHeap *heap)
{
    LOADER_LOCKED;
    Arena saved = heap->saved;
    arena_release(&heap->transient);
    arena_release(&saved);
}

void *loader_alloc(const void *near, size_t size)
{
    LOADER_LOCKED;
    return arena_alloc(&loader_heap(near)->saved, size);
}

void *loader_alloc_transient(const void *near, size_t size)
{
    LOADER_LOCKED;
    return arena_alloc(&loader_heap(near)->transient, size);
}

void *loader_copy(const void *near, const void *data, size_t size)
{
    LOADER_LOCKED;
    return arena_copy(&loader_heap(near)->saved, data, size);
}

const void *const *loader_runtime_cell(const void *near, const void *address)
{
    ASSERT(binary_contains(address));
    LOADER_LOCKED;
    const void **cell = loader_alloc_transient(near, sizeof *cell);
    *cell = address;
    if (loader_is_shared(near))
        VECTOR_PUSH(&shared_heap.saved, shared_heap.runtime_cells, { address32(cell), binary_offset(address) });
    return cell;
}

Bytes loader_prepare_to_save(void)
{
    shared_heap.transient = (Arena){ .region = REGION_TRANSIENT }; // its chunks will be blank
    return (Bytes){ roots_start, (uintptr_t)roots_end - (uintptr_t)roots_start };
}

void loader_restore(Bytes roots)
{
    memcpy(roots_start, roots.data, roots.size);
    FOR_EACH (cell, shared_heap.runtime_cells)
        *(void **)address32_pointer(cell->cell) = binary_address(cell->offset);
}

// The kernel puts the program, its libraries, its stacks and every other mapping in the top half of user space.
// Two 32-bit fields side by side can look like an address there, even of a page in use. Those are below 2 GB, so bit 31
// must be set. Addresses are random, so that still catches a real pointer in every other run.
static bool is_mapped_outside_space(uintptr_t word)
{
    unsigned char resident;
    return word >> 46 == 1 && (word >> 31 & 1) &&
           mincore((void *)(word & ~(uintptr_t)(PAGE_BYTES - 1)), PAGE_BYTES, &resident) == 0 && (resident & 1);
}

void loader_verify(void)
{
    LOADER_LOCKED;
    const uintptr_t *words = (const uintptr_t *)space_start(REGION_SAVED);
    for (size_t i = 0; i < space_used(REGION_SAVED) / sizeof *words; i++)
        if (is_mapped_outside_space(words[i]))
            fatal("the saved loader heap points outside itself: %p holds %#lx", (void *)&words[i], words[i]);
}
