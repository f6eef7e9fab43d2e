#include "base/space.h"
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
}

void *space_take(Region region, size_t size)
{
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
