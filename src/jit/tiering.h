// When a method is compiled again, and how.
// Code below the top tier has a meter, which calls and loop trips heat. At a threshold, the thread that is running it
// compiles the next tier, or for the top one hands the work to LLVM and looks for the result at a later threshold.
#pragma once
#include "vm/code.h"

enum { HEAT_OF_CALL = 4, NO_DOMAIN = 0 };

// What one compilation is to produce.
typedef struct {
    Tier tier;
    bool is_last;                 // nothing will replace it, so it counts nothing
    bool is_kept;                 // for an image
    uint32_t domain;              // the id of the only one that it need serve
    uint32_t start;               // for a continuation, the IL offset of its loop
    const void *const *addresses; // and for each variable, null if it is passed by value
} Goal;

static inline bool goal_counts(const Goal *goal) { return goal->tier != TIER_TOP && !goal->is_last; }

// Guided code may stay for long, so it does not write to a meter that all threads share.
static inline bool goal_burns_fuel(const Goal *goal) { return goal->tier == TIER_GUIDED && !goal->is_last; }

void tiering_init(void);
uint32_t tier_call_threshold(Tier tier);
uint32_t tier_loop_threshold(Tier tier, bool is_inner_loop);
// Whether its profile can still be thrown away, should that prove wrong.
bool tiering_may_start_again(const Method *method);
// Returns a method's first Code. Takes no lock while it works, and may run managed code.
void *tiering_compile_first(Method *method, Error *err);

// For an image's builder: makes guided code the method's own. Returns whether there is any.
bool tiering_keep(Method *method, bool uses_llvm);
