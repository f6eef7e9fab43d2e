#include "win32/memory.h"
#include "base/lock.h"
#include "win32/gate.h"
#include "win32/thread.h"
#include <sys/mman.h>

enum {
    COMMITTED = 0x1000,
    RESERVED = 0x2000,
    DECOMMIT = 0x4000,
    RELEASE = 0x8000,
    FREE = 0x10000,
    RESET = 0x80000,
    GUARD = 0x100
};
enum { LOWEST_32 = 16 * MB, MAPPING_FLAGS = MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE };

typedef struct {
    uint8_t *base;
    size_t size;
    uint32_t kind, protection;
    uint8_t *pages; // the protection of each, once they may differ
} Allocation;

bool pages_are_all_executable;
static Lock lock;
static VECTOR(Allocation) allocations; // by address

int pages_linux_protection(uint32_t protection)
{
    int writes =
        protection & (PAGES_READ_WRITE | PAGES_WRITE_COPY | PAGES_EXECUTE_READ_WRITE | PAGES_EXECUTE_WRITE_COPY)
            ? PROT_WRITE
            : 0;
    return protection <= PAGES_NO_ACCESS
               ? PROT_NONE
               : PROT_READ | writes | (protection >= PAGES_EXECUTE || pages_are_all_executable ? PROT_EXEC : 0);
}

// The first that ends after the address.
static uint32_t index_for(const void *address)
{
    uint32_t low = 0;
    for (uint32_t high = allocations.count; low < high;) {
        uint32_t middle = (low + high) / 2;
        bool is_after = allocations.items[middle].base + allocations.items[middle].size > (const uint8_t *)address;
        *(is_after ? &high : &low) = middle + !is_after;
    }
    return low;
}

static Allocation *allocation_of(const void *address, size_t size)
{
    uint32_t index = index_for(address);
    Allocation *found = index < allocations.count ? &allocations.items[index] : NULL;
    return found && found->base <= (const uint8_t *)address &&
                   size <= found->size - (size_t)((const uint8_t *)address - found->base)
               ? found
               : NULL;
}

static bool map_at(uint8_t *address, size_t size, uint32_t protection)
{
    return mmap(address, size, pages_linux_protection(protection), MAPPING_FLAGS | MAP_FIXED_NOREPLACE, -1, 0) ==
           address;
}

static uint8_t *map_between(uintptr_t start, uintptr_t end, size_t size, uint32_t protection)
{
    for (uint32_t index = index_for((void *)start); start + size <= end; index++) {
        const Allocation *next = index < allocations.count ? &allocations.items[index] : NULL;
        if (!next || start + size <= (uintptr_t)next->base) {
            if (map_at((uint8_t *)start, size, protection))
                return (uint8_t *)start;
            if (errno != EEXIST)
                return NULL;
            start += max_size(align_up(size, GRANULARITY), MB); // something else has put memory there
            index = index_for((void *)start) - 1;
        } else {
            start = align_up((uintptr_t)next->base + next->size, GRANULARITY);
        }
    }
    return NULL;
}

static uintptr_t next_place; // where the last search ended, so that the next is short

void pages_keep_clear(const void *address, size_t size)
{
    if (guest_is_32bit() && (uintptr_t)address < GB)
        next_place = max_size(align_up((uintptr_t)address + size, GRANULARITY), LOWEST_32);
}

static uint8_t *map_anywhere(size_t size, uint32_t protection)
{
    uintptr_t start = guest_is_32bit() ? LOWEST_32 : 16 * GUEST_CODE_START,
              end = guest_is_32bit() ? 2 * GB - GRANULARITY : GUEST_CODE_END;
    uint8_t *address = size < end ? map_between(next_place ?: start, end, size, protection)
                                        ?: map_between(start, end, size, protection)
                                  : NULL;
    next_place = align_up((uintptr_t)address + (address ? size : 0), GRANULARITY);
    return address;
}

void *pages_allocate_at(void *address, size_t size, uint32_t protection, PagesKind kind)
{
    KEEP_ERRNO;
    SCOPED_LOCK(&lock);
    size = align_up(size, PAGE_BYTES);
    if (!size || (address ? !map_at(address, size, protection) : !(address = map_anywhere(size, protection))))
        return NULL;
    uint32_t index = index_for(address);
    VECTOR_PUSH(NULL, allocations, { 0 });
    memmove(&allocations.items[index + 1], &allocations.items[index],
            (allocations.count - 1 - index) * sizeof(Allocation));
    allocations.items[index] = (Allocation){ address, size, kind, protection, NULL };
    return address;
}

static uint8_t *page_of(Allocation *allocation, const void *address)
{
    size_t count = allocation->size / PAGE_BYTES;
    if (!allocation->pages) {
        allocation->pages = memory_new(count);
        if (allocation->protection)
            memset(allocation->pages, (int)allocation->protection, count);
    }
    return &allocation->pages[(size_t)((const uint8_t *)address - allocation->base) / PAGE_BYTES];
}

static uint8_t *page_start(const void *address) { return (uint8_t *)((uintptr_t)address & -(uintptr_t)PAGE_BYTES); }

bool pages_protect(void *address, size_t size, uint32_t protection, uint32_t *old)
{
    SCOPED_LOCK(&lock);
    uint8_t *start = page_start(address);
    Allocation *allocation = allocation_of(address, size);
    size = align_up((size_t)((uint8_t *)address - start) + size, PAGE_BYTES);
    if (!allocation || (old && memchr(page_of(allocation, start), 0, size / PAGE_BYTES)) ||
        mprotect(start, size, pages_linux_protection(protection)) != 0)
        return false;
    if (old)
        *old = *page_of(allocation, start);
    memset(page_of(allocation, start), (int)protection, size / PAGE_BYTES);
    return protection || madvise(start, size, MADV_DONTNEED) == 0;
}

bool pages_free(void *base, PagesKind kind)
{
    SCOPED_LOCK(&lock);
    Allocation *allocation = allocation_of(base, 1);
    if (!allocation || allocation->base != base || allocation->kind != kind)
        return false;
    munmap(base, allocation->size);
    free(allocation->pages);
    memmove(allocation, allocation + 1,
            (size_t)(allocations.items + --allocations.count - allocation) * sizeof *allocation);
    return true;
}

size_t pages_remaining(const void *address)
{
    SCOPED_LOCK(&lock);
    const Allocation *allocation = allocation_of(address, 1);
    return allocation ? (size_t)(allocation->base + allocation->size - (const uint8_t *)address) : 0;
}

static bool is_protection(uint32_t protection)
{
    return __builtin_popcount(protection) == 1 && protection < GUARD
               ? true
               : win_fail(protection & GUARD ? WIN_NOT_SUPPORTED : WIN_INVALID_PARAMETER);
}

static void *virtual_alloc(uint8_t *address, size_t size, uint32_t action, uint32_t protection)
{
    if (!is_protection(protection))
        return NULL;
    if (action & RESET) // says only that the contents are not needed
        return address;
    if (!size || !(action & (COMMITTED | RESERVED)))
        return win_fail(WIN_INVALID_PARAMETER), NULL;
    size_t excess = (uintptr_t)address % GRANULARITY;
    void *result = !address || (action & RESERVED)
                       ? pages_allocate_at((void *)((uintptr_t)address - excess), size + excess,
                                           action & COMMITTED ? protection : 0, PAGES_PRIVATE)
                   : pages_protect(address, size, protection, NULL) ? page_start(address)
                                                                    : NULL;
    return result ?: (win_fail(address ? WIN_INVALID_ADDRESS : WIN_NO_MEMORY), NULL);
}

static WinBool virtual_free(void *address, size_t size, uint32_t action)
{
    if (action != DECOMMIT && (action != RELEASE || size))
        return win_fail(WIN_INVALID_PARAMETER);
    return (action == RELEASE ? pages_free(address, PAGES_PRIVATE)
                              : pages_protect(address, size ?: pages_remaining(address), 0, NULL)) ||
           win_fail(WIN_INVALID_ADDRESS);
}

static WinBool virtual_protect(void *address, size_t size, uint32_t protection, uint32_t *old)
{
    uint32_t before;
    if (!is_protection(protection))
        return false;
    return old && pages_protect(address, size, protection, &before) ? (*old = before, true)
                                                                    : win_fail(WIN_INVALID_ADDRESS);
}

// As MEMORY_BASIC_INFORMATION's members.
static bool describe_pages(uint8_t *start, uint64_t members[static 7])
{
    uintptr_t end = guest_is_32bit() ? 2 * GB : (uintptr_t)1 << 47;
    SCOPED_LOCK(&lock);
    Allocation *allocation = allocation_of(start, 1);
    if (!allocation) {
        uint32_t next = index_for(start);
        memcpy(members,
               (uint64_t[7]){ (uintptr_t)start, 0, 0,
                              (next < allocations.count ? (uintptr_t)allocations.items[next].base : end) -
                                  (uintptr_t)start,
                              FREE, PAGES_NO_ACCESS },
               7 * sizeof *members);
        return (uintptr_t)start < end;
    }
    const uint8_t *first = page_of(allocation, start), *last = first,
                  *limit = allocation->pages + allocation->size / PAGE_BYTES;
    while (last < limit && *last == *first)
        last++;
    memcpy(members,
           (uint64_t[7]){ (uintptr_t)start, (uintptr_t)allocation->base, allocation->protection ?: PAGES_NO_ACCESS,
                          (size_t)(last - first) * PAGE_BYTES, *first ? COMMITTED : RESERVED, *first,
                          allocation->kind },
           7 * sizeof *members);
    return true;
}

static size_t virtual_query(const void *address, void *out, size_t capacity)
{
    uint64_t members[7];
    size_t size = guest_is_32bit() ? 28 : 48;
    if (capacity < size || !describe_pages(page_start(address), members))
        return (size_t)win_fail(WIN_INVALID_PARAMETER);
    guest_pack(memset(out, 0, size), "ppipiii", members);
    return size;
}

static size_t virtual_query_in(WinHandle process, const void *address, void *out, size_t capacity)
{
    return is_own_process(process) ? virtual_query(address, out, capacity) : 0;
}
static WinBool virtual_lock(void *address, size_t size) { return win_check(mlock(address, size)); }
static WinBool virtual_unlock(void *address, size_t size) { return win_check(munlock(address, size)); }
// The processor keeps its caches coherent.
static WinBool flush_instruction_cache(WinHandle process) { return is_own_process(process); }

const Api memory_apis[] = {
    API("VirtualAlloc", "pppii", virtual_alloc),
    API("VirtualFree", "ippi", virtual_free),
    API("VirtualProtect", "ippip", virtual_protect),
    API("VirtualQuery", "pppp", virtual_query),
    API("VirtualQueryEx", "phppp", virtual_query_in),
    API("VirtualLock", "ipp", virtual_lock),
    API("VirtualUnlock", "ipp", virtual_unlock),
    API("FlushInstructionCache", "ihpp", flush_instruction_cache),
    END_OF_APIS,
};
