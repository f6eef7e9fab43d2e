// File mappings.
#include "win32/api.h"
#include "win32/file.h"
#include "win32/memory.h"
#include <fcntl.h>
#include <sys/mman.h>
#include <unistd.h>

typedef struct {
    WinObject object;
    int descriptor;
    uint64_t size;
} Mapping;

static void mapping_destroy(void *mapping) { close(((Mapping *)mapping)->descriptor); }

static WinHandle create_mapping(WinHandle file, UNUSED void *security, uint32_t protection, uint32_t size_high,
                                uint32_t size_low, const char *name)
{
    struct stat status;
    int descriptor = file == INVALID_HANDLE ? memfd_create("mapping", MFD_CLOEXEC)
                                            : fcntl(handle_descriptor(file), F_DUPFD_CLOEXEC, 0);
    if (!win_check(descriptor) || !win_check(fstat(descriptor, &status)))
        return 0;
    uint64_t size = ((uint64_t)size_high << 32 | size_low) ?: (uint64_t)status.st_size;
    bool may_grow = file == INVALID_HANDLE || (protection & (PAGES_READ_WRITE | PAGES_EXECUTE_READ_WRITE));
    if (!size || (protection & PAGES_IMAGE) ||
        (size > (uint64_t)status.st_size && (!may_grow || ftruncate(descriptor, (off_t)size) != 0)))
        return close(descriptor), win_fail(!size                      ? WIN_FILE_INVALID
                                           : protection & PAGES_IMAGE ? WIN_NOT_SUPPORTED
                                                                      : WIN_NO_MEMORY);
    Mapping *mapping = memory_new(sizeof *mapping);
    *mapping = (Mapping){ { OBJECT_MAPPING, 1, .destroy = mapping_destroy }, descriptor, size };
    return handle_open_named(&mapping->object, name);
}

static void *map_view_at(WinHandle handle, uint32_t access, uint32_t offset_high, uint32_t offset_low, size_t size,
                         void *address)
{
    enum { COPIES = 1, WRITES = 2, EXECUTES = 0x20 };
    SCOPED_OBJECT(Mapping, mapping, handle, OBJECT_MAPPING);
    uint64_t offset = (uint64_t)offset_high << 32 | offset_low;
    if (!mapping || offset >= mapping->size || size > mapping->size - offset)
        return win_fail(mapping ? WIN_ACCESS_DENIED : WIN_INVALID_HANDLE), NULL;
    size = size ?: mapping->size - offset;
    uint32_t protection = (access & (COPIES | WRITES) ? PAGES_READ_WRITE : PAGES_READ) << (access & EXECUTES ? 4 : 0);
    void *view = pages_allocate_at(address, size, protection, PAGES_MAPPED);
    if (!view)
        return win_fail(address ? WIN_INVALID_ADDRESS : WIN_NO_MEMORY), NULL;
    if (mmap(view, size, pages_linux_protection(protection), MAP_FIXED | (access == COPIES ? MAP_PRIVATE : MAP_SHARED),
             mapping->descriptor, (off_t)offset) == MAP_FAILED)
        return win_fail_errno(), pages_free(view, PAGES_MAPPED), NULL;
    return view;
}

static void *map_view(WinHandle handle, uint32_t access, uint32_t offset_high, uint32_t offset_low, size_t size)
{
    return map_view_at(handle, access, offset_high, offset_low, size, NULL);
}
static WinBool unmap_view(void *view) { return pages_free(view, PAGES_MAPPED) || win_fail(WIN_INVALID_ADDRESS); }

static WinBool flush_view(uint8_t *address, size_t size)
{
    size_t excess = (uintptr_t)address % PAGE_BYTES;
    return win_check(msync(address - excess, (size ?: pages_remaining(address)) + excess, MS_SYNC));
}

const Api mapping_apis[] = {
    API("CreateFileMapping*", "hhpiiis", create_mapping),
    API("MapViewOfFile", "phiiip", map_view),
    API("MapViewOfFileEx", "phiiipp", map_view_at),
    API("UnmapViewOfFile", "ip", unmap_view),
    API("FlushViewOfFile", "ipp", flush_view),
    END_OF_APIS,
};
