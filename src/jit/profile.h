// What a method did while it was being watched. All code that has the method in it, inlined or not, adds to one
// profile. Threads: counts are updated without locks, so they are approximate.
#pragma once
#include "vm/code.h"

// The receivers of a call or the operands of a cast, the more common first. A value is a Type, or a delegate's code.
typedef struct {
    uint32_t total;
    struct {
        Address32 value;
        uint32_t count;
    } common[2];
} Sightings;

// An instruction has a cell for each of its bytes: a branch counts its two ways there, a switch its cases, and a call
// or a cast keeps its Sightings. As many cells again count the entries to blocks.
typedef struct Profile {
    uint32_t il_size;
    uint16_t *block_sizes; // by offset
    uint32_t cells[];
} Profile;

Profile *profile_create(Method *method, uint32_t il_size);
// NULL if the method has not been watched.
static inline Profile *profile_of(const Method *method) { return address32_pointer(OBSERVE(method->profile)); }
static inline uint32_t *profile_block_count(Profile *profile, uint32_t offset)
{
    return &profile->cells[profile->il_size + offset];
}
