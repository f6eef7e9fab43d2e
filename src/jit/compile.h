// The compiler's entry point.
// CLOISTER_JIT_DUMP=text prints the IR of each method whose name contains the text, after every pass or only after
// the one that CLOISTER_JIT_DUMP_PASS names.
#pragma once
#include "vm/code.h"

// Refuses a processor that lacks the instructions that the back end uses.
[[nodiscard]] bool jit_init(Error *err);
// Returns the installed Code. Takes no lock while it works, and may run managed code.
void *jit_compile(Method *method, Error *err);

typedef struct {
    uint64_t methods, il_bytes, nanoseconds;
} JitTotals;

JitTotals jit_totals(bool this_thread_only);
void jit_count_il(size_t bytes);
