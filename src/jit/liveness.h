// Which of a method's variables may be read before they are written, at each offset of its IL. Arguments are numbered
// before locals. Taking a variable's address counts as reading it, and nothing is known of where that goes.
#pragma once
#include "types/member.h"

typedef struct {
    uint64_t *bits;
    uint32_t words; // for each offset
} Liveness;

// Nothing need be valid.
Liveness liveness_of(const MethodBody *body, uint32_t argument_count, Arena *arena);

static inline bool liveness_has(Liveness liveness, uint32_t offset, uint32_t variable)
{
    return liveness.bits[(size_t)offset * liveness.words + variable / 64] >> (variable % 64) & 1;
}
