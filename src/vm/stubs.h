// The routines in stubs.S.
#pragma once
#include "vm/code.h"
#include "vm/exception.h"

void *stub_call_managed(void *code, const Arguments *arguments, Boundary *boundary);
int32_t stub_call_filter(void *code, void *frame, Boundary *boundary, Object *exception);
// Jumps to `code` with rbp = frame, rax = exception and rdx = target.
NORETURN void stub_land(const void *code, void *frame, uintptr_t target, Object *exception);

// A call from native code, as stub_callback lays it out. The return address and the stack arguments follow.
typedef struct {
    struct {
        uint64_t integers[2];
        uint8_t vectors[2][16];
    } results;
    uint8_t vectors[8][16];
    uint64_t integers[6];
    struct Callback *callback;
    uint64_t padding, caller_frame;
} NativeCall;
// Repeats the call, to code with the C convention.
void stub_call_native(void *code, NativeCall *call, Boundary *boundary, size_t stack_bytes);
// Called from stub_callback.
void callback_dispatch(NativeCall *call);
// Called from stub_to_windows, and found in interop/.
void windows_dispatch(NativeCall *call);

// Found in jit/. The first two return the code to go on in, which for a loop may be NULL.
void *tiering_at_entry(const Code *code, const Object *receiver);
void *tiering_at_loop(uint32_t start, const void *const *addresses, uint32_t count);
void tiering_sample(Meter *meter);
void profile_sight(void *cells, const void *value, const Method *method);

// Not callable from C.
extern const uint8_t stub_boundary_exit[], stub_fixup[], stub_slot_fixup[], stub_slow_call[], stub_lookup[],
    stub_top_slow_call[], stub_top_lookup[], stub_hot[], stub_callback[], stub_to_windows[];
