#include "base/space.h"
#include "base/lock.h"
#include "base/os.h"
#include <errno.h>
#include <sys/mman.h>
#include <sys/random.h>

// The lowest base leaves the customary load address of Windows programs free.
enum { LOWEST_BASE = 32 * MB, BASE_CHOICES = 2048, BASE_STEP = 64 * KB, PLACEMENT_ATTEMPTS = 16 };

static struct {
    const char *name;
    size_t size, used, restored;
    uint8_t *start;
} regions[REGION_COUNT] = {
    [REGION_SAVED] = { .name = "types and methods", .size = 896 * MB },
    [REGION_TRANSIENT] = { .name = "loader state", .size = 128 * MB },
    [REGION_CODE] = { .name = "compiled code", .size = 512 * MB },
    [REGION_CARDS] = { .name = "cards", .size = 256 * MB },
};
static uint8_t *writable_code;
static Address32 *page_owners;

typedef struct Spare {
    struct Spare *next;
    void *memory;
    size_t size;
} Spare;

static Lock spares_lock;
static Spare *spares[REGION_COUNT];

size_t space_capacity(Region region) { return regions[region].size >> os_address_shift(); }

static size_t total_capacity(void)
{
    size_t total = 0;
    for (Region region = REGION_SAVED; region < REGION_COUNT; region++)
        total += space_capacity(region);
    return total;
}

// A second view of anonymous memory, and not of a file, whose size `ulimit -f` could forbid.
static void map_code(void)
{
    size_t size = space_capacity(REGION_CODE);
    uint8_t *start = regions[REGION_CODE].start;
    writable_code = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
    if (writable_code == MAP_FAILED || mremap(writable_code, 0, size, MREMAP_MAYMOVE | MREMAP_FIXED, start) != start ||
        mprotect(start, size, PROT_READ | PROT_EXEC) != 0)
        fatal("cannot map executable memory: %s", strerror(errno));
}

bool space_init_at(Address32 base)
{
    uint8_t *next = address32_pointer(base);
    if (mmap(next, total_capacity(), PROT_READ | PROT_WRITE,
             MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE | MAP_FIXED_NOREPLACE, -1, 0) != next)
        return false;
    for (Region region = REGION_SAVED; region < REGION_COUNT; region++) {
        regions[region].start = next;
        regions[region].used = regions[region].restored = 0;
        next += space_capacity(region);
    }
    map_code();
    page_owners = page_owners ?: os_reserve(total_capacity() / PAGE_BYTES * sizeof *page_owners);
    return true;
}

void space_init(void)
{
    uint32_t random = 0;
    for (int attempt = 0; attempt < PLACEMENT_ATTEMPTS && getrandom(&random, sizeof random, 0) > 0; attempt++)
        if (space_init_at(LOWEST_BASE + random % BASE_CHOICES * BASE_STEP))
            return;
    fatal("cannot reserve %zu MB of address space below 2 GB: %s", total_capacity() / MB, strerror(errno));
}

bool space_restore(Region region, size_t size, int file, size_t offset)
{
    regions[region].used = regions[region].restored = size;
    return file < 0 || mmap(regions[region].start, size, PROT_READ | (region == REGION_CODE ? PROT_EXEC : PROT_WRITE),
                            MAP_PRIVATE | MAP_FIXED, file, (off_t)offset) != MAP_FAILED;
}

size_t space_restored_size(Region region) { return regions[region].restored; }
bool space_is_restored(Region region, const void *address)
{
    return (uintptr_t)address - (uintptr_t)regions[region].start < regions[region].restored;
}

void space_release(void)
{
    os_release(writable_code, space_capacity(REGION_CODE));
    os_release(regions[REGION_SAVED].start, total_capacity());
    regions[REGION_SAVED].start = NULL;
}

void space_trim(Region region, const void *end)
{
    regions[region].used = align_up((size_t)((const uint8_t *)end - regions[region].start), PAGE_BYTES);
}

static Address32 *owner_entry(const void *address)
{
    return &page_owners[((const uint8_t *)address - regions[REGION_SAVED].start) / PAGE_BYTES];
}
void *space_owner(const void *address) { return address32_pointer(*owner_entry(address)); }

void space_set_owner(const void *memory, size_t size, const void *owner)
{
    for (size_t page = 0; page < size / PAGE_BYTES; page++)
        owner_entry(memory)[page] = address32(owner);
}

void space_give_back(Region region, void *memory, size_t size)
{
    memset(region == REGION_CODE ? space_writable(memory) : memory, 0, size);
    Spare *spare = memory_new(sizeof *spare);
    SCOPED_LOCK(&spares_lock);
    *spare = (Spare){ spares[region], memory, size };
    spares[region] = spare;
}

static void *take_spare(Region region, size_t size)
{
    SCOPED_LOCK(&spares_lock);
    for (Spare **link = &spares[region], *spare; (spare = *link); link = &spare->next) {
        if (spare->size != size)
            continue;
        void *memory = spare->memory;
        *link = spare->next;
        free(spare);
        return memory;
    }
    return NULL;
}

void *space_take(Region region, size_t size)
{
    void *spare = take_spare(region, size);
    if (spare)
        return spare;
    size_t offset = __atomic_fetch_add(&regions[region].used, size, __ATOMIC_RELAXED);
    if (offset + size > space_capacity(region))
        fatal("the %zu MB set aside for %s are full", space_capacity(region) / MB, regions[region].name);
    return regions[region].start + offset;
}

uint8_t *space_start(Region region) { return regions[region].start; }
size_t space_used(Region region) { return OBSERVE(regions[region].used); }

bool space_contains(Region region, const void *address)
{
    return (uintptr_t)address - (uintptr_t)regions[region].start < space_used(region);
}

void *space_writable(const void *code) { return writable_code + ((const uint8_t *)code - regions[REGION_CODE].start); }
