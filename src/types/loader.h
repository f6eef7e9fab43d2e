// Loader heaps, which hold types, method descriptors and code, and the lock that guards them all.
// One heap is shared by every domain and never released. Each child domain has another for what it alone loads, and
// vm/collectible.h describes the rest.
// Invariant: a heap's saved part never points outside the loader space. Pointers to mapped files, malloc memory or
//            libraries belong in its transient part. loader_verify checks this.
// Invariant: the shared heap never points into another, except from dispatch caches, which are purged. So whatever is
//            made from several things goes in the heap of the youngest.
// Threads:   the lock is recursive. It is given up entirely around a call to a managed resolver, so whatever is
//            computed under it is published only if nobody else has published it meanwhile.
#pragma once
#include "base/os.h"
#include "base/table.h"

int loader_lock(void);
void loader_unlock(void);
static inline void loader_unlock_scoped(UNUSED const int *token) { loader_unlock(); }
#define LOADER_LOCKED __attribute__((cleanup(loader_unlock_scoped), unused)) const int loader_token = loader_lock()

// For the inspector, which must not hang with the program. The second is for a forked copy, and leaves it free.
[[nodiscard]] bool loader_try_lock(int milliseconds);
void loader_reset_lock(void);
// Releases every level that this thread holds, and returns the count for loader_resume.
int loader_suspend(void);
void loader_resume(int held);

// An offset into each domain's block, or each thread's. Zero means that none has been assigned.
typedef uint32_t Slot;

typedef struct {
    uint8_t *start;
    size_t size;
} CodeChunk;

typedef struct LoaderHeap {
    Arena saved, transient;
    Table constructed_types, instantiated_methods, stubs, proxy_types, serialization_callbacks, native_forms;
    struct {
        size_t used;
        VECTOR(Slot) references, taken, vacant; // the last two are words, of and for collectible heaps
    } slots[2];                                 // by SlotScope
    VECTOR(CodeChunk) code_chunks;
    size_t code_used; // of the last chunk
    struct Code *last_code;
    VECTOR(struct DispatchNote) shared_cache_entries;
    VECTOR(struct RuntimeCell) runtime_cells;

    uint64_t birth;
    uint32_t collector;        // the id of the domain that frees it; 0 unless it is collectible
    struct LoaderHeap *parent; // that domain's heap, which lends it slots
    VECTOR(struct LoaderHeap *) needs;
    VECTOR(struct Handle *) * handles; // transient
    struct LoaderHeap *next, *next_gray;
    struct Module *modules; // those that have been registered, from the newest; the shared heap keeps no list
    Slot allocator_object;
    uint64_t pins;
    bool has_types, is_marked;
} LoaderHeap;

// Below, `near` is anything in a loader heap's saved part and stands for that heap. NULL is the shared heap.
LoaderHeap *loader_heap(const void *near);
static inline bool loader_is_shared(const void *near) { return !near || !space_owner(near); }
static inline bool loader_is_collectible(const void *near)
{
    return !loader_is_shared(near) && loader_heap(near)->collector;
}
// What is made from both goes there, so that one comes to need the other.
const void *loader_younger(const void *a, const void *b);
// Keeps the heap of `needed` alive for as long as that of `user`.
void loader_add_need(const void *user, const void *needed);

// The result is in its own saved part, and so serves as `near`.
LoaderHeap *loader_heap_new(void);
// Nothing may point into the heap any more.
void loader_heap_release(LoaderHeap *heap);

// The caller holds the lock.
static inline Arena *loader_arena(const void *near) { return &loader_heap(near)->saved; }

void *loader_alloc(const void *near, size_t size);
void *loader_alloc_transient(const void *near, size_t size);
void *loader_copy(const void *near, const void *data, size_t size);
#define LOADER_NEW(near, T) ((T *)loader_alloc(near, sizeof(T)))
#define LOADER_NEW_ARRAY(near, T, count) ((T *)loader_alloc(near, sizeof(T) * (size_t)(count)))

// A transient word that holds an address in the runtime's own binary, and is set again when an image is loaded.
const void *const *loader_runtime_cell(const void *near, const void *address);

// Marks a static variable that points into the shared heap, and so is part of an image.
#define SAVED_ROOT __attribute__((section("saved_roots"), used))
// The bytes of all those variables, and the reverse.
Bytes loader_prepare_to_save(void);
void loader_restore(Bytes roots);

// Ends the process if a saved part points at anything outside the loader space.
void loader_verify(void);
