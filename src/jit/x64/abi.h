// Registers and calling conventions.
// Native calls follow System V. Managed calls use the same registers under LLVM's tailcc rules: results come back in
// rax, rdx, rcx, xmm0 and xmm1, and the callee pops its stack arguments, which is what makes tail calls general.
#pragma once
#include "jit/ir.h"

typedef enum {
    RAX,
    RCX,
    RDX,
    RBX,
    RSP,
    RBP,
    RSI,
    RDI,
    R8,
    R9,
    R10,
    R11,
    R12,
    R13,
    R14,
    R15,
    XMM0,
    XMM1,
    XMM14 = XMM0 + 14,
    XMM15,
    REGISTER_COUNT,
    NO_REGISTER = ON_STACK
} Register;

enum { CALLEE_SAVED = 1 << RBX | 1 << R12 | 1 << R13 | 1 << R14 | 1 << R15 };
enum {
    INTEGER_ARGUMENT_REGISTERS = 6,
    VECTOR_ARGUMENT_REGISTERS = 8,
    INTEGER_RESULT_REGISTERS = 3,
    VECTOR_RESULT_REGISTERS = 2
};

static inline bool register_is_vector(Register reg) { return reg >= XMM0; }

// A zeroed Abi is at the first argument or result.
typedef struct {
    uint32_t integers, vectors, stack_bytes;
} Abi;

Location abi_next_argument(Abi *abi, IrType type);
Location abi_next_on_stack(Abi *abi, IrType type);
Location abi_next_result(Abi *abi, IrType type);

// What a managed callee pops: its stack arguments, and padding that leaves room for a 16-byte aligned return address.
static inline uint32_t abi_popped_bytes(uint32_t stack_bytes) { return (uint32_t)align_up(stack_bytes + 8, 16) - 8; }

// How a struct travels. Otherwise it is passed, or returned, through a pointer; a result's pointer is the last
// argument of a managed call and the first of a native one.
bool abi_passes_as_leaves(const Type *type);
bool abi_returns_as_leaves(const Type *type);

// The eightbytes of a struct under System V. `count` is 0 if the struct goes in memory.
typedef struct {
    uint32_t count;
    IrType types[2];
} NativeClass;

NativeClass abi_classify_native(Type *type);
bool abi_has_registers_for(const Abi *abi, NativeClass class);
