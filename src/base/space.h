// The loader space: one reservation below 2 GB that holds every type, method descriptor and piece of code.
// Generated code can therefore name any of them, and the card table, with a 32-bit immediate.
#pragma once
#include "base/base.h"

enum { PAGE_BYTES = 4096 };

typedef enum {
    REGION_MALLOC,    // not in the space at all
    REGION_SAVED,     // may point only into the space, so that it can be written out and mapped back
    REGION_TRANSIENT, // may point anywhere; is zero when a saved heap is loaded
    REGION_CODE,      // executable; written through space_writable
    REGION_CARDS,     // the collector's card table
    REGION_COUNT
} Region;

// An address in the loader space.
typedef uint32_t Address32;
static inline Address32 address32(const void *pointer) { return (Address32)(uintptr_t)pointer; }
static inline void *address32_pointer(Address32 address) { return (void *)(uintptr_t)address; }

// At a random address, or at the one that an image needs.
void space_init(void);
[[nodiscard]] bool space_init_at(Address32 base);
// Makes the start of a region what it was in the process that wrote it out. With a file of -1, it is only taken.
[[nodiscard]] bool space_restore(Region region, size_t size, int file, size_t offset);
size_t space_restored_size(Region region);
bool space_is_restored(Region region, const void *address);
void space_release(void);
// Gives up the end of what has been taken.
void space_trim(Region region, const void *end);
size_t space_capacity(Region region);
// Thread-safe. The memory is zero. Exhausting a region is fatal.
void *space_take(Region region, size_t size);
// The memory is kept for the next taker of that size.
void space_give_back(Region region, void *memory, size_t size);
// Each page of the saved and code regions records whose it is. The default is NULL.
void space_set_owner(const void *memory, size_t size, const void *owner);
void *space_owner(const void *address);
uint8_t *space_start(Region region);
size_t space_used(Region region);
bool space_contains(Region region, const void *address);
// Code is mapped twice, so that no page is writable and executable at one address.
void *space_writable(const void *code);
