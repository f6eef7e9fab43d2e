// What a method did while it was being watched. All code that has the method in it, inlined or not, adds to one
// profile. Threads: counts are updated without locks, so they are approximate.
#pragma once
#include "vm/code.h"

enum { SIGHTED_VALUES = 2 };

// The receivers of a call or the operands of a cast, the more common first. A value is a Type, or a delegate's code.
typedef struct {
    uint32_t total;
    struct {
        Address32 value;
        uint32_t count;
    } common[SIGHTED_VALUES];
} Sightings;

// An instruction has a cell for each of its bytes: a branch counts its two ways there, a switch its cases, and a call
// or a cast keeps its Sightings. As many cells again count the entries to blocks.
typedef struct Profile {
    uint32_t il_size;
    uint32_t surprises;    // how often guided code has gone a way that was never seen
    bool is_noted;         // in the journal
    uint16_t *block_sizes; // by offset
    uint8_t *sighted;      // by offset: a Sighted
    uint32_t cells[];
} Profile;

typedef enum { SIGHTED_NOTHING, SIGHTED_TYPES, SIGHTED_CODE } Sighted;

// Of the cells and the two arrays, which follow them.
static inline size_t profile_data_size(uint32_t il_size)
{
    return (2 * sizeof(uint32_t) + sizeof(uint16_t) + sizeof(uint8_t)) * il_size;
}

// The one that it has, or else a new one.
Profile *profile_open(Method *method, uint32_t il_size);
// For an image's builder: a blank one, in place of any other.
Profile *profile_new_saved(Method *method, uint32_t il_size);
// NULL if the method has not been watched.
static inline Profile *profile_of(const Method *method) { return address32_pointer(OBSERVE(method->profile)); }
static inline uint32_t *profile_block_count(Profile *profile, uint32_t offset)
{
    return &profile->cells[profile->il_size + offset];
}
