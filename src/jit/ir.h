// The compiler's intermediate representation: typed SSA values in basic blocks.
// - References and byrefs are plain I64 values, because the collector scans registers and frames conservatively.
// - The upper half of a register that holds an I32 is undefined. A small integer is kept extended to I32.
// - Constants and the addresses of frame slots float: they belong to no block.
// - There are no use lists. A node that is replaced points at its replacement, and passes follow the pointer.
// - Exceptions add no edges. A handler starts at a landing block that has no predecessors, where every variable is
//   loaded afresh from its slot.
#pragma once
#include "jit/tiering.h"
#include "vm/helpers.h"
#include <setjmp.h>

typedef enum { IR_VOID, IR_I32, IR_I64, IR_F32, IR_F64, IR_V128, IR_V256 } IrType;

enum {
    OP_PURE = 1,      // has no effect, and equal inputs give equal results
    OP_REMOVABLE = 2, // may be dropped when its result is unused
    OP_COMMUTES = 4,
    OP_IDEMPOTENT = 8, // has an effect, but only the first time
    OP_CLOBBERS = 16,  // may write any memory
    OP_SAFEPOINT = 32, // may collect
    OP_ENDS_BLOCK = 64,
    OP_FLOATS = 128,
};

// clang-format off
#define IR_OPCODES(X) /* id, text, properties */ \
    X(CONST, "const", OP_FLOATS)                       /* imm holds the bits */ \
    X(VECTOR_CONST, "vconst", OP_FLOATS)               /* data points at 32 bytes */ \
    X(SLOT, "slot", OP_FLOATS)                         /* the address of frame slot `index`, plus imm */ \
    X(PHI, "phi", OP_REMOVABLE) \
    X(RECEIVE, "receive", OP_REMOVABLE)                /* a parameter, result or landing value, from Location imm */ \
    X(CONTEXT, "context", OP_PURE)                     /* the word of the thread's context at imm */ \
    X(EXPOSED_SLOT, "exposed", OP_REMOVABLE)           /* the address of slot `index` if others have it, or 0 */ \
    X(ADD, "add", OP_PURE | OP_COMMUTES) X(SUB, "sub", OP_PURE) X(MUL, "mul", OP_PURE | OP_COMMUTES) \
    X(DIV, "div", OP_PURE) X(UDIV, "udiv", OP_PURE) X(REM, "rem", OP_PURE) X(UREM, "urem", OP_PURE) \
    X(MUL_HIGH, "mulhi", OP_PURE | OP_COMMUTES) X(UMUL_HIGH, "umulhi", OP_PURE | OP_COMMUTES) \
    X(AND, "and", OP_PURE | OP_COMMUTES) X(OR, "or", OP_PURE | OP_COMMUTES) X(XOR, "xor", OP_PURE | OP_COMMUTES) \
    X(SHL, "shl", OP_PURE) X(SHR, "shr", OP_PURE) X(SAR, "sar", OP_PURE) X(ROTATE_RIGHT, "ror", OP_PURE) \
    X(NEG, "neg", OP_PURE) X(NOT, "not", OP_PURE) X(BYTE_SWAP, "bswap", OP_PURE) \
    X(POPULATION, "popcnt", OP_PURE) X(LEADING_ZEROS, "lzcnt", OP_PURE) X(TRAILING_ZEROS, "tzcnt", OP_PURE) \
    X(ADD_CHECKED, "add.ovf", OP_IDEMPOTENT)           /* imm is nonzero for unsigned */ \
    X(SUB_CHECKED, "sub.ovf", OP_IDEMPOTENT) X(MUL_CHECKED, "mul.ovf", OP_IDEMPOTENT) \
    X(UDIV_WIDE, "udiv.wide", OP_IDEMPOTENT) /* in2:in0 by in1, where in2 is less than in1 */ \
    X(COMPARE, "cmp", OP_PURE) \
    X(SELECT, "select", OP_PURE)                       /* in0 cond in1 ? in2 : in3, on integers */ \
    X(NARROW, "narrow", OP_PURE)                       /* to `scalar`, and back to I32 */ \
    X(SIGN_EXTEND, "sext", OP_PURE) X(ZERO_EXTEND, "zext", OP_PURE) X(TRUNCATE, "trunc", OP_PURE) \
    X(INT_TO_FLOAT, "itof", OP_PURE) X(UINT_TO_FLOAT, "utof", OP_PURE) \
    X(FLOAT_TO_INT, "ftoi", OP_PURE) X(FLOAT_TO_UINT, "ftou", OP_PURE) /* both saturate; the second gives I64 */ \
    X(FLOAT_RESIZE, "fconv", OP_PURE) \
    X(BITCAST, "bitcast", OP_PURE)                     /* keeps the low bits; any others are undefined */ \
    X(VECTOR, "vector", OP_PURE)                       /* VectorOp `index`, with the immediate imm */ \
    X(LOAD, "load", OP_REMOVABLE)                      /* the `scalar` at in0 + imm */ \
    X(STORE, "store", 0)                               /* in1, to the same */ \
    X(COPY, "copy", OP_CLOBBERS)                       /* imm bytes, from in1 to in0 */ \
    X(CLEAR, "clear", OP_CLOBBERS)                     /* imm bytes at in0 */ \
    X(EXCHANGE, "xchg", OP_CLOBBERS) X(FETCH_ADD, "xadd", OP_CLOBBERS) \
    X(COMPARE_EXCHANGE, "cmpxchg", OP_CLOBBERS)        /* address, value, comparand */ \
    X(FENCE, "fence", OP_CLOBBERS)                     /* Fence imm */ \
    X(COUNT, "count", 0)                               /* adds in1 to the counter at in0, which nothing else sees */ \
    X(BURN, "burn", 0)                                 /* takes in0 from the thread's fuel */ \
    X(CHECK, "check", 0)                               /* throws ErrorKind imm unless in0 cond in1 */ \
    X(CHECK_NULL, "check.null", 0) \
    X(CHECK_ELEMENT, "check.element", OP_IDEMPOTENT | OP_SAFEPOINT) /* that array in0 can hold in1 */ \
    X(KEEP_ALIVE, "keepalive", 0) \
    X(POLL, "poll", OP_SAFEPOINT)                      /* imm is nonzero if it is only there for a loop */ \
    X(NEW, "new", OP_REMOVABLE | OP_SAFEPOINT)         /* of Type data */ \
    X(NEW_ARRAY, "newarray", OP_SAFEPOINT)             /* or string, of length in0 */ \
    X(STACK_ALLOCATE, "localloc", OP_CLOBBERS | OP_SAFEPOINT) /* imm is nonzero to clear it */ \
    /* The next four take the domain's statics as in0. */ \
    X(INITIALIZE, "initialize", OP_IDEMPOTENT | OP_CLOBBERS | OP_SAFEPOINT) /* Type data */ \
    X(TYPE_OBJECT, "typeof", OP_PURE | OP_SAFEPOINT)   /* of Type data, or else of in1 */ \
    X(LITERAL, "literal", OP_PURE | OP_SAFEPOINT)      /* token `index` of Module data */ \
    X(STATIC_OBJECT, "static", OP_PURE | OP_SAFEPOINT) /* Field data, which its class constructor fills for good */ \
    X(MEMBER_HANDLE, "handle", OP_PURE | OP_SAFEPOINT) /* for the method or field in0, made by Helper imm */ \
    X(LOOKUP, "lookup", OP_PURE | OP_SAFEPOINT)        /* key data, in the dispatch cache of type in0 */ \
    X(CALL, "call", OP_CLOBBERS | OP_SAFEPOINT)        /* CallSite data; RECEIVE nodes follow */ \
    X(JUMP, "jump", OP_ENDS_BLOCK) \
    /* The data of the next two, unless NULL, is how often each successor was taken. */ \
    X(BRANCH, "branch", OP_ENDS_BLOCK)                 /* to the first successor if in0 cond in1 */ \
    X(SWITCH, "switch", OP_ENDS_BLOCK)                 /* the last successor is the default */ \
    X(RETURN, "return", OP_ENDS_BLOCK)                 /* to the Locations in data */ \
    X(TAIL_CALL, "tailcall", OP_ENDS_BLOCK) \
    X(END_FILTER, "endfilter", OP_ENDS_BLOCK) \
    X(UNREACHABLE, "unreachable", OP_ENDS_BLOCK)

#define AS_ENUM(id, ...) IR_##id,
typedef enum { IR_OPCODES(AS_ENUM) IR_OPCODE_COUNT } IrOpcode;
#undef AS_ENUM
// clang-format on

// On floats, NE and the U forms are also true when the operands are unordered.
typedef enum { COND_EQ, COND_NE, COND_LT, COND_GE, COND_LE, COND_GT, COND_ULT, COND_UGE, COND_ULE, COND_UGT } Condition;

// The longest array that code allocates for itself, so that the size cannot overflow.
enum { MAX_INLINE_LENGTH = 0xFFFF };

// The first binds only the compiler.
typedef enum { FENCE_ORDER, FENCE_FULL, FENCE_PAUSE } Fence;

// What an access may overlap. Fields and statics overlap only at the same offset.
typedef enum { ALIAS_ANY, ALIAS_FIELD, ALIAS_ELEMENT, ALIAS_STATIC, ALIAS_IMMUTABLE, ALIAS_VOLATILE } Alias;

enum {
    NODE_NOT_NULL = 1,
    NODE_NOT_NEGATIVE = 2,
    NODE_NO_BARRIER = 4,  // a store of a reference that the collector need not hear of
    NODE_INDEXED = 8,     // after lowering: the last input, shifted left by `index`, is added to the address
    NODE_MARKED = 16,     // for the use of one pass
    NODE_TESTS_BITS = 32, // after lowering: compares in0 & in1 with zero
    NODE_IS_OBJECT = 64,  // a constant that is a reference
    NODE_GUESSES = 128,   // a branch whose second way would do in any case
    NODE_MAY_FAULT = 128, // an access whose fault the program may be counting on, so that it keeps its place
};

typedef struct Block Block;
typedef struct Node Node;
typedef VECTOR(Block *) Blocks;

struct Node {
    uint8_t op, type, cond, scalar, alias, flags;
    uint16_t count;
    uint32_t id, site, index, uses;
    union {
        int64_t imm;
        void *data;
    };
    Node **in;
    Node *previous, *next, *replacement;
    Block *block;
    union { // for the use of one pass
        Node *twin;
        struct Fact *facts;
        struct Variable *variable;
        struct Interval *interval;
    };
};

struct Block {
    uint32_t id;
    Node *first, *last;
    Blocks predecessors; // a phi's inputs are in this order
    Block **successors;
    uint32_t successor_count;
    bool is_landing, is_filter, is_cold, is_loop_header;
    bool is_new, is_fast, may_vectorize; // for version.c
    uint8_t loop_depth;
    Block *twin; // while it is being copied
    // Valid after ir_order_blocks.
    uint32_t order, dominator_enter, dominator_exit;
    Block *dominator;
};

typedef struct {
    uint32_t size, alignment;
    bool stays_in_memory, is_used, is_exposed;
    int32_t offset;             // from the frame pointer, once the frame is laid out
    struct Variable *variables; // for promote.c
} FrameSlot;

// A register, or else a place among the stack arguments.
enum { ON_STACK = 0xFF };
typedef struct {
    uint8_t reg;
    uint32_t offset;
} Location;

static inline int64_t location_pack(Location location) { return (int64_t)location.offset << 8 | location.reg; }
static inline Location location_unpack(int64_t packed)
{
    return (Location){ (uint8_t)packed, (uint32_t)(packed >> 8) };
}

typedef struct {
    const void *slot;      // holds the target. If NULL, the call's last input is the target, or points at it
    int32_t target_offset; // with `is_through_memory`
    Location *locations;   // of the arguments
    uint32_t argument_count, stack_bytes;
    bool is_through_memory, is_native, blocks_thread, may_leave_exception;
} CallSite;

typedef struct {
    CodeClause description; // without its offsets
    Block *landing, *filter;
} Handler;

// One compilation. All its memory is in the arena, so a failure anywhere simply jumps to `failure`.
typedef struct {
    Arena arena;
    Method *method;
    Goal goal;
    Meter *meter; // NULL if the code is never to be replaced
    bool depends_on_domain, has_loops, has_continuations, is_imported, is_for_llvm;
    // While importing a program's code, or the class library's that it has given a pointer or a span.
    bool has_doubtful_pointers;
    Error *err;
    jmp_buf failure;
    Blocks blocks;  // in the order of their code
    Blocks ordered; // reverse postorder
    VECTOR(FrameSlot) slots;
    VECTOR(CodeSite) sites;
    VECTOR(InlineFrame) frames;
    VECTOR(Handler) handlers;
    Table constants;
    uint32_t node_count, block_count, incoming_stack_bytes;
    // New nodes go into `block`, ahead of `cursor` or at the end, and belong to `site`.
    Block *block;
    Node *cursor;
    uint32_t site;
} Compile;

static inline bool is_guided(const Compile *c) { return c->goal.tier >= TIER_GUIDED; }

#define FOR_EACH_BLOCK(block, list)                     \
    for (Block **block##_link = (list).items, *(block); \
         block##_link < (list).items + (list).count && ((block) = *block##_link); block##_link++)
// The current node may be removed.
#define FOR_EACH_NODE(node, block)                                                                   \
    for (Node * (node) = (block)->first, *node##_next; (node) && (node##_next = (node)->next, true); \
         (node) = node##_next)

typedef struct {
    const char *text;
    uint8_t properties;
} IrOpcodeInfo;
extern const IrOpcodeInfo ir_opcodes[IR_OPCODE_COUNT];

static inline bool ir_has(const Node *node, unsigned properties)
{
    return ir_opcodes[node->op].properties & properties;
}
static inline bool ir_is_float(IrType type) { return type == IR_F32 || type == IR_F64; }
static inline bool ir_is_integer(IrType type) { return type == IR_I32 || type == IR_I64; }
static inline bool ir_is_vector(IrType type) { return type >= IR_V128; }
static inline bool ir_is_const(const Node *node) { return node->op == IR_CONST; }
static inline bool ir_is_int(const Node *node, int64_t value) { return node->op == IR_CONST && node->imm == value; }
static inline uint32_t ir_bits(IrType type)
{
    return type == IR_I32 || type == IR_F32 ? 32 : type == IR_V128 ? 128 : type == IR_V256 ? 256 : 64;
}
static inline bool ir_dominates(const Block *a, const Block *b)
{
    return a->dominator_enter <= b->dominator_enter && b->dominator_exit <= a->dominator_exit;
}

// What is left of an address without its offsets.
static inline const Node *ir_address_root(const Node *address)
{
    while (address->op == IR_ADD)
        address = address->in[0];
    return address;
}

static inline bool ir_is_sure_address(const Node *address)
{
    const Node *root = ir_address_root(address);
    return root->op == IR_SLOT || root->op == IR_CONTEXT || root->op == IR_NEW || root->op == IR_NEW_ARRAY ||
           (address->flags & NODE_NOT_NULL && !ir_is_const(address));
}

static inline bool ir_is_write(const Node *node)
{
    return node->op == IR_STORE || node->op == IR_COPY || node->op == IR_CLEAR;
}

// Whether an access is to a field or a static, and can overlap only those in the same word.
static inline bool ir_is_within_word(const Node *access)
{
    return (access->alias == ALIAS_FIELD || access->alias == ALIAS_STATIC) &&
           (uint64_t)access->imm % 8 + scalar_size(access->scalar) <= 8;
}

static inline Block *ir_block_of_use(const Node *user, uint32_t index)
{
    return user->op == IR_PHI ? user->block->predecessors.items[index] : user->block;
}

static inline Node *ir_resolve(Node *node)
{
    while (node->replacement)
        node = node->replacement;
    return node;
}

static inline void ir_resolve_inputs(Node *node)
{
    for (uint32_t i = 0; i < node->count; i++)
        node->in[i] = ir_resolve(node->in[i]);
}

IrType scalar_ir_type(Scalar scalar);
Scalar ir_type_scalar(IrType type);
Condition condition_negate(Condition cond, IrType operands);
Condition condition_swap(Condition cond);

// Building (ir.c). A node is made, filled in, and then given to ir_add, which may return a simpler one.
Node *ir_node(Compile *c, IrOpcode op, IrType type, uint32_t count, Node *const *inputs);
#define IR_NODE(c, op, type, ...) ir_node(c, op, type, COUNT_OF(((Node *[]){ __VA_ARGS__ })), (Node *[]){ __VA_ARGS__ })
Node *ir_add(Compile *c, Node *node);
// In no block, with the same inputs.
Node *ir_duplicate(Compile *c, const Node *node);
void ir_insert(Block *block, Node *before, Node *node);
void ir_remove(Node *node);
void ir_replace(Node *node, Node *replacement);

Node *ir_const(Compile *c, IrType type, int64_t bits);
static inline Node *ir_int32(Compile *c, int64_t value) { return ir_const(c, IR_I32, value); }
static inline Node *ir_int64(Compile *c, int64_t value) { return ir_const(c, IR_I64, value); }
static inline Node *ir_pointer(Compile *c, const void *pointer) { return ir_int64(c, (intptr_t)pointer); }
Node *ir_float(Compile *c, IrType type, double value);
double ir_float_value(const Node *constant);
Node *ir_vector_const(Compile *c, IrType type, const void *bytes);
Node *ir_zero(Compile *c, IrType type);
Node *ir_new_slot(Compile *c, uint32_t size, uint32_t alignment);
Node *ir_slot_address(Compile *c, uint32_t index, int64_t offset);

Node *ir_unary(Compile *c, IrOpcode op, IrType type, Node *a);
Node *ir_binary(Compile *c, IrOpcode op, Node *a, Node *b);
Node *ir_binary_imm(Compile *c, IrOpcode op, Node *a, int64_t b);
Node *ir_with_data(Compile *c, Node *node, const void *data);
Node *ir_compare(Compile *c, Condition cond, Node *a, Node *b);
Node *ir_select(Compile *c, Condition cond, Node *a, Node *b, Node *if_true, Node *if_false);
Node *ir_narrow(Compile *c, Scalar scalar, Node *a);
Node *ir_load(Compile *c, Scalar scalar, Node *address, int64_t offset, Alias alias);
void ir_store(Compile *c, Scalar scalar, Node *address, int64_t offset, Node *value, Alias alias);
void ir_fence(Compile *c, Fence kind);
void ir_check(Compile *c, Condition cond, Node *a, Node *b, ErrorKind otherwise);
void ir_check_null(Compile *c, Node *reference);
// Sets NODE_MAY_FAULT, if the node is an access that might.
void ir_keep_fault(Node *node);

// Values in slots, for passes that copy blocks (detour.c)
Node *ir_new_slot_for(Compile *c, const Node *value);
void ir_store_at_end(Compile *c, Block *block, Node *slot, Node *value);
// `slots` is by node id. A value that has one is stored there, and other blocks load it.
void ir_pass_through_slots(Compile *c, Node *const *slots, uint32_t count);

// The control-flow graph (graph.c)
Block *ir_new_block(Compile *c);
// Ends the current block. Its successors are filled in with ir_link.
void ir_end_block(Compile *c, Node *terminator, uint32_t successor_count);
void ir_link(Compile *c, Block *from, uint32_t successor, Block *to);
void ir_jump(Compile *c, Block *to);
void ir_branch(Compile *c, Condition cond, Node *a, Node *b, Block *if_true, Block *if_false);
Node *ir_new_phi(Compile *c, Block *block, IrType type);
void ir_add_phi_input(Compile *c, Node *phi, Node *input);
uint32_t ir_predecessor_index(const Block *block, const Block *predecessor);
void ir_unlink(Block *from, Block *to);
// The edges that led to `old` lead to `fresh` instead, which had none.
void ir_take_predecessors(Block *fresh, Block *old);
// Leaves the copies as twins. They have the same inputs as before, and no edges yet.
void ir_copy_block(Compile *c, Block *block);
// Gives `from`, which jumps, its own copy of all that it can reach before `end`. The copy goes on to `new_end`.
// Fails if anything else enters that part further on.
bool ir_copy_ahead(Compile *c, Block *from, Block *end, Block *new_end);
// Turns a branch or switch into a jump.
void ir_keep_one_successor(Block *block, uint32_t successor);
// Drops unreachable blocks, and computes `ordered` and the dominator tree.
void ir_order_blocks(Compile *c);
void ir_find_loops(Compile *c);
void ir_find_cold_blocks(Compile *c);

// Simplification that needs no context (fold.c). May rewrite the node, and may add nodes ahead of it.
// Returns the node, another that has its value, or NULL if it has no value and does nothing.
Node *ir_fold(Compile *c, Node *node);
typedef enum { OUTCOME_FALSE, OUTCOME_TRUE, OUTCOME_UNKNOWN } Outcome;
// For a COMPARE, SELECT, CHECK or BRANCH.
Outcome ir_fold_condition(Compile *c, Node *node);
Outcome ir_evaluate(Condition cond, const Node *a, const Node *b);
Node *ir_divide_by_constant(Compile *c, Node *node); // divide.c

typedef struct {
    int64_t low, high;
} Range;
// What an integer's definition alone says about its signed value.
Range ir_range(const Node *node);
Outcome range_compare(Condition cond, Range a, Range b);

// Passes, in order.
void import_method(Compile *c);
void thread_jumps(Compile *c);
// Returns whether a further round could promote more.
bool promote_slots(Compile *c);
void remove_trivial_phis(Compile *c);
// Returns whether it changed the graph.
bool optimize(Compile *c);
// Also counts uses.
void remove_dead_code(Compile *c);
// For the guided tiers. The first three return whether they have made slots to promote.
bool move_objects_to_frame(Compile *c);
bool version_loops(Compile *c);
bool streamline_loops(Compile *c);
// Returns whether it has freed an object to be moved.
bool disguise_objects(Compile *c);
// For an allocation: the size with the header, or 0 if it must be in the heap.
uint32_t movable_size(const Node *node);
// Whether an object can be in the frame, for all that this use of it, or of an address in it, can tell.
bool is_local_use(const Node *user, uint32_t index);
void bind_lazy_objects(Compile *c);
// Where a LITERAL, TYPE_OBJECT or STATIC_OBJECT is in the domain, or 0 if that is not known until it runs.
Slot lazy_object_slot(const Node *node);
Helper lazy_object_helper(const Node *node);
// After the last promotion.
void settle_exposed_slots(Compile *c);
// Leaves one in each cycle.
void remove_spare_polls(Compile *c);
// Sets NODE_NO_BARRIER where it can.
void elide_barriers(Compile *c);

// Debugging (dump.c)
// Whether CLOISTER_JIT_DUMP asks for it.
bool ir_wants_dump(const Compile *c, const char *pass);
void ir_dump(const Compile *c, const char *title);
void ir_verify(Compile *c, const char *after_pass);
