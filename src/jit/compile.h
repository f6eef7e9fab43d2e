// The compiler's entry point.
// CLOISTER_JIT_DUMP=text prints the IR of each method whose name contains the text, after every pass or only after
// the one that CLOISTER_JIT_DUMP_PASS names.
#pragma once
#include "jit/tiering.h"

// Refuses a processor that lacks the instructions that the back end uses.
[[nodiscard]] bool jit_init(Error *err);
// Both take no lock while they work, and may run managed code. The first installs the code, for any tier but the top.
Code *jit_compile(Method *method, Goal goal, Error *err);
// Gives the ticket for llvm_collect, or 0 if the method is not for the top tier.
uint32_t jit_submit(Method *method, Goal goal, Error *err);

typedef struct {
    uint64_t methods, il_bytes, nanoseconds;
} JitTotals;

JitTotals jit_totals(bool this_thread_only);
void jit_count_il(size_t bytes);
