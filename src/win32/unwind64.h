// Undoes one x64 frame, by the tables that Microsoft's "x64 exception handling" describes.
#pragma once
#include "win32/gate.h"

// RUNTIME_FUNCTION
typedef struct {
    uint32_t start, end, info;
} FunctionEntry;

enum { WANTS_SEARCH_HANDLER = 1, WANTS_UNWIND_HANDLER = 2 };

// RtlLookupFunctionEntry. NULL for a leaf.
const FunctionEntry *unwind_find_function(const uint8_t *ip, const uint8_t **base);
// RtlVirtualUnwind. Makes the context the caller's, and gives the frame's handler of that kind, if it has one at `ip`.
const void *unwind_frame(uint32_t wanted, const uint8_t *base, const uint8_t *ip, const FunctionEntry *function,
                         Context *context, const void **handler_data, uint64_t *frame);
