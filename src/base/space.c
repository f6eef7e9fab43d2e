#include "base/space.h"
#include "base/lock.h"
#include "base/os.h"
#include <errno.h>
#include <sys/mman.h>
#include <sys/random.h>
#include <unistd.h>

// The lowest base leaves the customary load address of Windows programs free.
enum { LOWEST_BASE = 32 * MB, BASE_CHOICES = 2048, BASE_STEP = 64 * KB, PLACEMENT_ATTEMPTS = 16 };

static struct {
    const char *name;
    size_t size, used;
    uint8_t *start;
} regions[REGION_COUNT] = {
    [REGION_SAVED] = { .name = "types and methods", .size = 896 * MB },
    [REGION_TRANSIENT] = { .name = "loader state", .size = 128 * MB },
    [REGION_CODE] = { .name = "compiled code", .size = 512 * MB },
    [REGION_CARDS] = { .name = "cards", .size = CARD_TABLE_BYTES },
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

static uint8_t *reserve_low(size_t size)
{
    for (int attempt = 0; attempt < PLACEMENT_ATTEMPTS; attempt++) {
        uint32_t random = 0;
        if (getrandom(&random, sizeof random, 0) < 0)
            break;
        void *wanted = address32_pointer(LOWEST_BASE + random % BASE_CHOICES * BASE_STEP);
        int flags = MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE | MAP_FIXED_NOREPLACE;
        if (mmap(wanted, size, PROT_READ | PROT_WRITE, flags, -1, 0) == wanted)
            return wanted;
    }
    fatal("cannot reserve %zu MB of address space below 2 GB: %s", size / MB, strerror(errno));
}

static void map_code(void)
{
    size_t size = regions[REGION_CODE].size;
    int file = memfd_create("cloister-code", MFD_CLOEXEC);
    if (file < 0 || ftruncate(file, (off_t)size) != 0 ||
        mmap(regions[REGION_CODE].start, size, PROT_READ | PROT_EXEC, MAP_SHARED | MAP_FIXED, file, 0) == MAP_FAILED ||
        (writable_code = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_SHARED, file, 0)) == MAP_FAILED)
        fatal("cannot map executable memory: %s", strerror(errno));
    close(file);
}

void space_init(void)
{
    size_t total = 0;
    for (Region region = REGION_SAVED; region < REGION_COUNT; region++)
        total += regions[region].size;
    uint8_t *next = reserve_low(total);
    for (Region region = REGION_SAVED; region < REGION_COUNT; region++) {
        regions[region].start = next;
        next += regions[region].size;
    }
    map_code();
    page_owners = os_reserve(regions[REGION_SAVED].size / PAGE_BYTES * sizeof *page_owners);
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
    if (offset + size > regions[region].size)
        fatal("the %zu MB set aside for %s are full", regions[region].size / MB, regions[region].name);
    return regions[region].start + offset;
}

uint8_t *space_start(Region region) { return regions[region].start; }
size_t space_used(Region region) { return OBSERVE(regions[region].used); }

bool space_contains(Region region, const void *address)
{
    return (uintptr_t)address - (uintptr_t)regions[region].start < space_used(region);
}

void *space_writable(const void *code) { return writable_code + ((const uint8_t *)code - regions[REGION_CODE].start); }
