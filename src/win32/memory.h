// Memory that the guest can address: pages, as VirtualAlloc gives them, and heaps.
#pragma once
#include "win32/windows.h"

enum {
    PAGES_NO_ACCESS = 1,
    PAGES_READ = 2,
    PAGES_READ_WRITE = 4,
    PAGES_WRITE_COPY = 8,
    PAGES_EXECUTE = 0x10,
    PAGES_EXECUTE_READ = 0x20,
    PAGES_EXECUTE_READ_WRITE = 0x40,
    PAGES_EXECUTE_WRITE_COPY = 0x80
};
typedef enum { PAGES_PRIVATE = 0x20000, PAGES_MAPPED = 0x40000, PAGES_IMAGE = 0x1000000 } PagesKind;
enum { GRANULARITY = 64 * KB };

// As for a 32-bit program from before data execution prevention.
extern bool pages_are_all_executable;

// Nothing goes there unless it asks to.
void pages_keep_clear(const void *address, size_t size);
// At `address`, or anywhere if that is NULL. A protection of 0 only reserves. NULL if there is no room.
void *pages_allocate_at(void *address, size_t size, uint32_t protection, PagesKind kind);
static inline void *pages_allocate(size_t size, uint32_t protection)
{
    return pages_allocate_at(NULL, size, protection, PAGES_PRIVATE);
}
// Commits them too. `old` may be NULL.
bool pages_protect(void *address, size_t size, uint32_t protection, uint32_t *old);
bool pages_free(void *base, PagesKind kind);
int pages_linux_protection(uint32_t protection);
// How many bytes of its allocation there are from the address on.
size_t pages_remaining(const void *address);

// The process heap. These give NULL if there is no memory.
void *process_heap(void);
void *guest_allocate(size_t size);
void *guest_allocate_zeroed(size_t size);
void *guest_reallocate(void *memory, size_t size);
void *guest_copy(const void *data, size_t size);
void guest_free(void *memory);
size_t guest_size(void *memory);
// Zeroed, and never NULL.
void *guest_new(size_t size);
