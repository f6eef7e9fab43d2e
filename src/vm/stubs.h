// The routines in stubs.S.
#pragma once
#include "vm/exception.h"

void *stub_call_managed(void *code, const Arguments *arguments, Boundary *boundary);
int32_t stub_call_filter(void *code, void *frame, Boundary *boundary, Object *exception);
// Jumps to `code` with rbp = frame, rax = exception and rdx = target.
NORETURN void stub_land(const void *code, void *frame, uintptr_t target, Object *exception);

// Not callable from C.
extern const uint8_t stub_boundary_exit[], stub_fixup[], stub_slot_fixup[], stub_slow_call[], stub_lookup[];
