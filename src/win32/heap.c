// Heaps. malloc will not do, because a 32-bit guest needs low addresses and HeapDestroy frees a whole heap.
// A slab holds blocks of one size, and goes back to the system when they are all free.
#include "base/lock.h"
#include "win32/api.h"
#include "win32/memory.h"
#include <errno.h>
#include <sched.h>

enum {
    STEP = 16,
    FINE_LIMIT = 256,
    SMALL_LIMIT = 4 * KB,
    SHARED_LIMIT = 512 * KB,
    CLASS_COUNT = 64,
    SMALL_SLAB = 256 * KB,
    LARGE_SLAB = 2 * MB
};
enum { IN_USE = 0x55534564, IS_HEAP = 0x48454150 };
enum { ZEROES = 8, IN_PLACE = 0x10, LOCAL_MOVEABLE = 2, LOCAL_ZEROES = 0x40 };

typedef struct Block {
    uint32_t state, slab_offset;
    union {
        size_t size;
        struct Block *next_free;
    };
} Block;

typedef struct Slab {
    struct Slab *next, **link; // in its class if it has room, or else among the full
    struct GuestHeap *heap;
    Block *free;
    uint8_t *unused, *end;
    size_t block_size;
    uint32_t class, used_count;
} Slab;
static_assert(sizeof(Slab) % STEP == 0, "blocks are aligned");

typedef struct GuestHeap {
    uint32_t state;
    bool is_locked;
    Slab *with_room[CLASS_COUNT], *full;
} GuestHeap;

static void acquire(GuestHeap *heap)
{
    while (UNLIKELY(__atomic_test_and_set(&heap->is_locked, __ATOMIC_ACQUIRE)))
        sched_yield();
}

static void release(GuestHeap *heap) { __atomic_clear(&heap->is_locked, __ATOMIC_RELEASE); }

// Steps of 16 bytes, and then four sizes to each doubling. Class 0 is for blocks that have a slab to themselves.
static uint32_t class_of(size_t *size)
{
    if (*size <= FINE_LIMIT)
        return (uint32_t)((*size = align_up(*size, STEP)) / STEP);
    int shift = 61 - __builtin_clzll(*size - 1);
    *size = align_up(*size, (size_t)1 << shift);
    return *size > SHARED_LIMIT ? 0 : (uint32_t)(FINE_LIMIT / STEP + (shift - 7) * 4 + (int)(*size >> shift));
}

static void unlink_slab(Slab *slab)
{
    if ((*slab->link = slab->next))
        slab->next->link = slab->link;
}

static void link_slab(Slab *slab, Slab **list)
{
    if ((slab->next = *list))
        slab->next->link = &slab->next;
    *(slab->link = list) = slab;
}

static NOINLINE Slab *add_slab(GuestHeap *heap, uint32_t class, size_t block_size)
{
    size_t size = !class ? sizeof(Slab) + block_size : block_size <= SMALL_LIMIT ? SMALL_SLAB : LARGE_SLAB;
    Slab *slab = pages_allocate(size, PAGES_READ_WRITE);
    if (slab) {
        *slab = (Slab){ .heap = heap,
                        .unused = (uint8_t *)(slab + 1),
                        .end = (uint8_t *)slab + size,
                        .block_size = block_size,
                        .class = class };
        link_slab(slab, &heap->with_room[class]);
    }
    return slab;
}

static bool is_full(const Slab *slab) { return !slab->free && slab->unused + slab->block_size > slab->end; }
static Slab *slab_of(const Block *block) { return (Slab *)((uint8_t *)block - block->slab_offset); }

static void *allocate(GuestHeap *heap, size_t size, bool zeroes)
{
    size_t block_size = min_size(size, SIZE_MAX / 4) + sizeof(Block);
    uint32_t class = class_of(&block_size);
    acquire(heap);
    Slab *slab = heap->with_room[class] ?: add_slab(heap, class, block_size);
    if (!slab)
        return release(heap), errno = ENOMEM, NULL;
    Block *used = slab->free, *block = used ?: (Block *)slab->unused;
    if (used)
        slab->free = used->next_free;
    else
        slab->unused += block_size;
    slab->used_count++;
    if (is_full(slab)) {
        unlink_slab(slab);
        link_slab(slab, &heap->full);
    }
    release(heap);
    *block = (Block){ IN_USE, (uint32_t)((uint8_t *)block - (uint8_t *)slab), { size } };
    return zeroes && used ? memset(block + 1, 0, size) : block + 1;
}

static Block *block_of(void *memory)
{
    return memory && ((Block *)memory)[-1].state == IN_USE ? (Block *)memory - 1 : NULL;
}

static void free_block(Block *block)
{
    Slab *slab = slab_of(block);
    GuestHeap *heap = slab->heap;
    acquire(heap);
    if (is_full(slab)) {
        unlink_slab(slab);
        link_slab(slab, &heap->with_room[slab->class]);
    }
    *block = (Block){ .next_free = slab->free };
    slab->free = block;
    bool is_spare = !--slab->used_count && (!slab->class || slab->next || heap->with_room[slab->class] != slab);
    if (is_spare)
        unlink_slab(slab);
    release(heap);
    if (is_spare)
        pages_free(slab, PAGES_PRIVATE);
}

static void *resize(Block *block, size_t size, uint32_t flags)
{
    size_t old_size = block->size, room = slab_of(block)->block_size - sizeof *block;
    uint8_t *memory = (uint8_t *)(block + 1);
    if (size <= room && ((flags & IN_PLACE) || size >= room / 4)) {
        if ((block->size = size) > old_size && (flags & ZEROES))
            memset(memory + old_size, 0, size - old_size);
        return memory;
    }
    void *moved = flags & IN_PLACE ? NULL : allocate(slab_of(block)->heap, size, flags & ZEROES);
    if (moved) {
        memcpy(moved, memory, min_size(size, old_size));
        free_block(block);
    }
    return moved;
}

static GuestHeap *heap_create(void)
{
    GuestHeap *heap = pages_allocate(sizeof *heap, PAGES_READ_WRITE);
    return heap ? (heap->state = IS_HEAP, heap) : NULL;
}

void *process_heap(void)
{
    static GuestHeap *heap; // made before there is a second thread
    return heap ?: (heap = heap_create());
}

void *guest_allocate(size_t size) { return allocate(process_heap(), size, false); }
void *guest_allocate_zeroed(size_t size) { return allocate(process_heap(), size, true); }
void *guest_new(size_t size) { return guest_allocate_zeroed(size) ?: (fatal("out of memory"), NULL); }

void *guest_copy(const void *data, size_t size)
{
    void *copy = guest_allocate(size);
    return copy ? memcpy(copy, data, size) : NULL;
}

static Block *owned_block(void *memory)
{
    return block_of(memory)
               ?: (fatal("the program has used %p as a heap block, which it is not, or is no longer", memory), NULL);
}
size_t guest_size(void *memory) { return owned_block(memory)->size; }
void *guest_reallocate(void *memory, size_t size)
{
    return memory ? resize(owned_block(memory), size, 0) : guest_allocate(size);
}

void guest_free(void *memory)
{
    if (memory)
        free_block(owned_block(memory));
}

static bool is_heap(const GuestHeap *heap) { return (heap && heap->state == IS_HEAP) || win_fail(WIN_INVALID_HANDLE); }
static void *heap_alloc(GuestHeap *heap, uint32_t flags, size_t size)
{
    return is_heap(heap) ? allocate(heap, size, flags & ZEROES) : NULL;
}
static void *heap_realloc(UNUSED GuestHeap *heap, uint32_t flags, void *memory, size_t size)
{
    return block_of(memory) ? resize(block_of(memory), size, flags) : NULL;
}
static size_t heap_size(UNUSED GuestHeap *heap, UNUSED uint32_t flags, void *memory)
{
    return block_of(memory) ? block_of(memory)->size : SIZE_MAX;
}
static WinBool heap_validate(GuestHeap *heap, UNUSED uint32_t flags, void *memory)
{
    return is_heap(heap) && (!memory || (pages_remaining(memory) && block_of(memory)));
}

static WinBool heap_free(UNUSED GuestHeap *heap, UNUSED uint32_t flags, void *memory)
{
    return !memory || (block_of(memory) ? (free_block(block_of(memory)), true) : win_fail(WIN_INVALID_PARAMETER));
}

static WinBool heap_destroy(GuestHeap *heap)
{
    if (!is_heap(heap) || heap == process_heap())
        return win_fail(WIN_INVALID_HANDLE);
    for (size_t class = 0; class <= CLASS_COUNT; class ++)
        for (Slab *slab = class < CLASS_COUNT ? heap->with_room[class] : heap->full, *next; slab; slab = next) {
            next = slab->next;
            pages_free(slab, PAGES_PRIVATE);
        }
    return pages_free(heap, PAGES_PRIVATE);
}

// Nothing is moved behind the program's back, so a handle to memory is its address.
static void *local_alloc(uint32_t flags, size_t size)
{
    return allocate(process_heap(), size, flags & LOCAL_ZEROES) ?: (win_fail(WIN_NO_MEMORY), NULL);
}
static void *local_realloc(void *memory, size_t size, uint32_t flags)
{
    return heap_realloc(NULL, (flags & LOCAL_ZEROES ? ZEROES : 0) | (flags & LOCAL_MOVEABLE ? 0 : IN_PLACE), memory,
                        size);
}
static void *local_free(void *memory) { return heap_free(NULL, 0, memory) ? NULL : memory; }
static void *local_lock(void *memory) { return block_of(memory) ? memory : NULL; }
static WinBool local_unlock(void *memory) { return win_fail(block_of(memory) ? WIN_SUCCESS : WIN_INVALID_HANDLE); }
static size_t local_size(void *memory) { return block_of(memory) ? block_of(memory)->size : 0; }

const Api heap_apis[] = {
    API("GetProcessHeap", "p", process_heap),
    API("HeapCreate", "pipp", heap_create),
    API("HeapDestroy", "ip", heap_destroy),
    API("HeapAlloc", "ppip", heap_alloc),
    API("HeapReAlloc", "ppipp", heap_realloc),
    API("HeapFree", "ipip", heap_free),
    API("HeapSize", "ppip", heap_size),
    API("HeapValidate", "ipip", heap_validate),
    API("LocalAlloc", "pip", local_alloc),
    API("LocalReAlloc", "pppi", local_realloc),
    API("LocalFree", "pp", local_free),
    API("LocalLock", "pp", local_lock),
    API("LocalUnlock", "ip", local_unlock),
    API("LocalSize", "pp", local_size),
    API("GlobalAlloc", "pip", local_alloc),
    API("GlobalReAlloc", "pppi", local_realloc),
    API("GlobalFree", "pp", local_free),
    API("GlobalLock", "pp", local_lock),
    API("GlobalUnlock", "ip", local_unlock),
    API("GlobalSize", "pp", local_size),
    END_OF_APIS,
};
