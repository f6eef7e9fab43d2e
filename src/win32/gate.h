// Calls between the guest and C. C runs on the guest's stack, so the guest can reach C's locals.
#pragma once
#include "vm/guest_code.h"
#include "win32/api.h"
#include "win32/gate_offsets.h"
#include <sys/ucontext.h>

enum { WIN_RAX, WIN_RCX, WIN_RDX, WIN_RBX, WIN_RSP, WIN_RBP, WIN_RSI, WIN_RDI, WIN_R12 = 12, WIN_INTEGER_COUNT = 16 };

// x64's CONTEXT. It holds the registers of 32-bit code too.
typedef struct __attribute__((aligned(16))) {
    uint64_t home[6];
    uint32_t contents, mxcsr;
    uint16_t cs, ds, es, fs, gs, ss;
    uint32_t flags;
    uint64_t debug[6], integers[WIN_INTEGER_COUNT], ip;
    struct _libc_fpstate floats;
    uint8_t unused[464];
} Context;

// What the guest was doing when it left for C.
typedef struct Gate {
    struct _libc_xmmreg vectors[10]; // xmm6 and up
    double reals[4];
    uint64_t saved[8]; // rbx, rbp, rsi, rdi, r12 and up
    uint8_t *stack;    // at the return address
    bool returns_real;
    const Thunk *thunk;
    Arena arena;
    // In place of the registers above, for a fault or a frame that is being unwound.
    const Context *context;
    const struct Dispatch *unwinding;
} Gate;

static_assert(offsetof(Gate, reals) == GATE_REALS && offsetof(Gate, saved) == GATE_SAVED &&
                  offsetof(Gate, stack) == GATE_STACK && offsetof(Gate, returns_real) == GATE_RETURNS_REAL &&
                  sizeof(Gate) <= GATE_SIZE && offsetof(Context, flags) == CONTEXT_FLAGS_REGISTER &&
                  offsetof(Context, integers) == CONTEXT_INTEGERS && offsetof(Context, ip) == CONTEXT_IP &&
                  offsetof(Context, floats) == CONTEXT_FLOATS,
              "gate.S relies on these");

// A function's result, as both conventions leave it.
typedef struct {
    uint64_t integer;
    double real;
} GuestResult;

// The registers that the guest will have when the call returns.
void gate_context(const Gate *gate, Context *out);
// Calls the function of a variable's row, on any thread.
void *call_for_variable(const Thunk *thunk);
// Called from gate.S. The second is in interop/.
GuestResult gate_dispatch(Gate *gate, uint32_t thunk_index);
GuestResult gate_dispatch_callback(Gate *gate, uint32_t callback_address);

// A 32-bit function may pop its arguments or not. The first four of a 64-bit one are passed in both kinds of register.
GuestResult guest_call(const void *function, const uint64_t *arguments, size_t count);
static inline uint64_t guest_call_for_integer(const void *function, const uint64_t *arguments, size_t count)
{
    return guest_call(function, arguments, count).integer;
}
#define GUEST_CALL(function, ...)                                                       \
    guest_call_for_integer((const void *)(function), (const uint64_t[]){ __VA_ARGS__ }, \
                           COUNT_OF(((const uint64_t[]){ __VA_ARGS__ })))
NORETURN void guest_resume(const Context *context);

// For managed code, which keeps the last error in errno.
GuestResult win32_call(const void *function, const uint64_t *arguments, size_t count);

// gate.S
GuestResult guest_call_64(const void *function, const uint64_t *arguments, size_t count);
uint32_t guest_call_32(const void *function, const uint64_t *arguments, size_t count, uint32_t entry);
NORETURN void guest_resume_in(const Context *context, uint32_t code_segment);
extern const uint8_t gate_64[], gate_callback[], gate_32[], guest_return_64[], guest_return_32[];
// The gate that was open when a frame at guest_return_64 was made. NULL if the caller was not the guest.
static inline const Gate *gate_before(const Context *context)
{
    return ((const Gate *const *)context->integers[WIN_RBP])[-1];
}
