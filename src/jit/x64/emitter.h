// Shared by the files that turn allocated IR into instructions.
// r10, r11, xmm14 and xmm15 are scratch. A node's result may share a register with an input that dies there.
#pragma once
#include "jit/x64/assembler.h"
#include "jit/x64/backend.h"
#include "vm/thread.h"

typedef struct Emitter Emitter;

// Code that is rarely run, emitted after the method's blocks.
typedef struct SlowPath {
    void (*emit)(Emitter *e, const struct SlowPath *path);
    Node *node;
    Label entry, resume;
    uint32_t site, detail;
} SlowPath;

typedef struct {
    Label label;
    uint8_t size, bytes[32];
} PoolEntry;

struct Emitter {
    Assembler a;
    Compile *c;
    Allocation allocation;
    Label *block_labels; // by order
    Block *next_block;
    VECTOR(SlowPath) slow_paths;
    VECTOR(PoolEntry) pool;
    VECTOR(CodeSite) sites;
    uint32_t site;
};

static inline Size size_of_type(IrType type) { return ir_bits(type) / 8; }
static inline bool is_immediate(const Node *node)
{
    return ir_is_const(node) && ir_is_integer(node->type) && fits_int32(node->imm);
}
static inline Register scratch_for(IrType type) { return ir_is_integer(type) ? R11 : XMM15; }

// operands.c
Operand interval_home(const Interval *interval);
// Where an allocated value is.
Operand place_of(const Node *node);
void load_into(Emitter *e, Register to, const Node *node);
// The value's own register, or else `scratch`, loaded with it.
Register use_register(Emitter *e, const Node *node, Register scratch);
// The value's register or memory. Only an integer constant or a slot's address goes through `scratch`.
Operand use_operand(Emitter *e, const Node *node, Register scratch);
// The memory at `base`. May use r11.
Operand use_address(Emitter *e, const Node *base, int32_t offset, Register scratch);
// The register in which to compute the result, and then the call that puts it in its place.
Register result_register(const Node *node);
void define(Emitter *e, const Node *node, Register from);

typedef struct {
    Operand to, from;
    const Node *floating; // the source, if it is not `from`
    IrType type;
} Move;
typedef VECTOR(Move) MoveList;

void add_move(Emitter *e, MoveList *moves, Operand to, const Node *value);
// As if all at once.
void emit_moves(Emitter *e, MoveList *moves);

// emit.c
// Jumps to a slow path if `cc`. Give the result to resume_here where it is to come back.
Label defer(Emitter *e, ConditionCode cc, Node *node, void (*emit)(Emitter *e, const SlowPath *path));
Label throw_label(Emitter *e, ErrorKind kind);
void call_helper_directly(Emitter *e, Helper helper);
// The first argument is in r11, and so is the result. Keeps every allocated register.
void call_preserving(Emitter *e, Helper helper);
void emit_poll(Emitter *e);
// Ahead of any way out, since they would slow the C library's SSE code.
void clear_upper_halves(Emitter *e);
void emit_epilogue(Emitter *e);

// emit_calls.c
void emit_receives(Emitter *e, Node *first);
void emit_call_node(Emitter *e, Node *node);
void emit_tail_call(Emitter *e, Node *node);
void emit_return_node(Emitter *e, Node *node);

// emit_arithmetic.c
void emit_arithmetic(Emitter *e, Node *node);
// Compares the node's first two inputs, and jumps if `cond` holds.
void jump_if(Emitter *e, const Node *node, Condition cond, Label target);
void load_extended(Emitter *e, Scalar scalar, Register to, Operand from);

// emit_memory.c
void emit_memory(Emitter *e, Node *node);
// emit_runtime.c
void emit_runtime(Emitter *e, Node *node);
