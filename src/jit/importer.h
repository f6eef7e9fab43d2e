// The front end: IL to IR. Only jit/ includes this.
// Blocks are imported as they are found to be reachable, with callees inlined and constants folded on the way, so a
// dead branch costs nothing and loads nothing. Arguments and locals start out in frame slots; promote.c lifts them.
// Whatever cannot be loaded or is invalid ends the compilation through Compile.failure.
#pragma once
#include "jit/async.h"
#include "jit/ir.h"
#include "jit/profile.h"
#include "types/known.h"

typedef enum {
    VALUE_SCALAR,
    VALUE_LEAVES, // a flat struct, as one node for each leaf
    VALUE_MEMORY, // any other struct, as its address
} ValueKind;

// An entry of the evaluation stack.
typedef struct Value {
    uint8_t kind;
    bool is_borrowed; // the memory is a variable's, and must be copied before anything writes to it
    bool is_this;     // and so certainly not a proxy
    bool is_method;   // a function pointer, made by ldftn
    bool is_fresh;    // an object that this compilation has made, and so might keep out of the heap
    bool is_exact;    // a reference to an instance of `type` itself
    Type *type;       // always for a struct; for a reference, when known
    union {
        Node *node;
        Node **leaves;
    };
    const struct Value *boxed; // what a box holds, while nothing else can have seen the box
} Value;

// An argument or a local.
typedef struct {
    Type *type;
    Node *address; // NULL for an argument that is never written, which is just `value`
    Value value;
    bool is_indirect; // `address` holds the address
    bool is_written, is_address_taken;
    uint8_t stores; // in the IL, up to 2
    bool is_fresh;
    Type *exact_type;       // of all that it ever holds
    uint32_t value_epoch;   // with an address, `value` is valid while this is the importer's epoch
    uint32_t buffer_offset; // on its way to a continuation
} IlVariable;

// A branch whose target has not been imported yet.
typedef struct {
    Block *from;
    uint32_t successor; // or OPEN_END
    Value *stack;
} Edge;
enum { OPEN_END = UINT32_MAX }; // the block has no terminator yet

typedef struct {
    uint32_t offset, depth, predecessor_count;
    VECTOR(Edge) edges;
    Block *block; // once imported, if more edges may come
    Value *stack; // the phis that those feed
    bool is_imported, polls, only_throws, is_in_loop, starts_loop, is_inner_loop, follows_one_that_ran;
} IlBlock;

// A finally handler is imported once. It ends by switching on how it was entered.
typedef struct {
    Node *selector, *exception, *target; // slots
    VECTOR(uint32_t) leave_targets;      // by selector value; any other value means that an exception is passing
    Blocks routes;                       // the blocks that go on to those targets
    Block *dispatcher;                   // where endfinally goes

} ClauseState;

// The method being compiled, or one being inlined.
typedef struct Frame {
    struct Frame *caller;
    Method *method;
    Signature *signature;
    MethodBody body;
    IlVariable *arguments, *locals;
    uint32_t argument_count, index, depth, stack_base, next_offset;
    IlBlock **blocks; // by IL offset
    IlBlock *current, exit;
    VECTOR(IlBlock *) all_blocks;
    ClauseState *clauses;
    uint16_t regions_before, outer_region; // the clauses of frames imported earlier, and the innermost around the call
    bool is_in_handler;
    IlInstruction instruction;
    bool has_loops, is_in_loop;
    Profile *profile;
    uint32_t entry_count;
    float frequency; // of its entry, where that of the whole compilation is 1
} Frame;

static inline uint32_t variable_count(const Frame *frame) { return frame->argument_count + frame->body.local_count; }

static inline IlVariable *variable_numbered(const Frame *frame, uint32_t number)
{
    return number < frame->argument_count ? &frame->arguments[number] : &frame->locals[number - frame->argument_count];
}

typedef struct AsyncBody AsyncBody;

typedef struct {
    Type *constrained;
    bool is_volatile, is_tail, is_readonly;
} Prefixes;

typedef struct {
    Compile *c;
    Frame *frame;
    VECTOR(Value) stack;
    Prefixes prefixes;
    uint32_t epoch, inlined_bytes;
    Block *last_block; // the source of the latest edge, if nothing has been imported since
    uint16_t region;
    bool is_in_handler;
    Node *result_buffer, *buffer; // slots; the second is for continuations
    Liveness liveness;            // once a continuation needs it
    AsyncBody *async;
} Importer;

// The notes in Method.compiler_traits.
enum {
    TRAIT_BODY_GENERATED = 1,
    TRAIT_SCANNED = 2,
    TRAIT_NOT_INLINABLE = 4,
    TRAIT_NEVER_RETURNS = 8,
    TRAIT_LARGE = 16, // inlined only where a profile asks for it
    TRAIT_HAS_CLEANUP = 32
};

// import.c
NORETURN void import_fail(Importer *im);
NORETURN PRINTF(2) void import_invalid(Importer *im, const char *cause, ...);
// Passes a result through, or fails with the error that it stands for.
#define REQUIRE(im, result) ((result) ?: (import_fail(im), (__typeof__(result))0))
void import_return(Importer *im);
// The variable is never given any other.
void note_only_value(IlVariable *variable, Value value);
void create_locals(Importer *im, Frame *frame);
// Imports a body whose arguments are set. Its returns gather at frame->exit.
void import_frame(Importer *im, Frame *frame);
void *resolve_operand(Importer *im, Token token, MdTable kind);
Type *resolve_laid_out_type(Importer *im, Token token);
Type *laid_out(Importer *im, Type *type);
Type *completed(Importer *im, Type *type);
Signature *signature_of(Importer *im, Method *method);

// import_flow.c
void find_blocks(Importer *im, Frame *frame);
IlBlock *block_at(Importer *im, int64_t offset);
// Makes the block current, with its stack. Fails if nothing reaches it.
bool enter_block(Importer *im, IlBlock *target);
void jump_to(Importer *im, IlBlock *target);
void import_conditional(Importer *im, Condition cond, Node *a, Node *b);
void import_switch(Importer *im);
// Continues in a new block if `a cond b`, and goes to `otherwise` if not.
void continue_if(Importer *im, Condition cond, Node *a, Node *b, Block *otherwise);

// Two ways to a value: the current block has pushed one, and `otherwise` gives the other.
void or_else(Importer *im, Block *otherwise, Node *value);

// import_handlers.c
void prepare_handlers(Importer *im);
uint16_t region_at(const Frame *frame, uint32_t offset);
// Or in a filter.
bool is_in_handler(const Frame *frame, uint32_t offset);
// Adds the landings of the clauses that protect the current block.
void reach_handlers(Importer *im);
void import_leave(Importer *im, uint32_t target);
void import_end_finally(Importer *im);
void import_end_filter(Importer *im);
void import_rethrow(Importer *im);
// Connects finally handlers to where their leave instructions go. Returns whether that made more reachable.
bool route_finally_exits(Importer *im);
void finish_handlers(Importer *im);

// import_values.c
static inline Value scalar_value(Node *node) { return (Value){ .node = node }; }
static inline Value reference_value(Node *node, Type *type) { return (Value){ .node = node, .type = type }; }
static inline bool is_fresh_object(Value value)
{
    return value.kind == VALUE_SCALAR && (value.is_fresh || value.node->op == IR_NEW);
}
void push(Importer *im, Value value);
static inline void push_node(Importer *im, Node *node) { push(im, scalar_value(node)); }
Value pop(Importer *im);
Node *pop_node(Importer *im);
Node *as_node(Importer *im, Value value);
// An address or a reference.
Node *as_pointer(Importer *im, Value value);
static inline Node *pop_pointer(Importer *im) { return as_pointer(im, pop(im)); }
Node *convert_implicitly(Importer *im, Node *node, IrType type);
// As assignment to a variable of the type would.
Value coerce(Importer *im, Value value, Type *type);
Value struct_from_leaves(Importer *im, Type *type, Node *const *leaves);
Value zero_value(Importer *im, Type *type);
Value load_value(Importer *im, Type *type, Node *address, int64_t offset, Alias alias);
void store_value(Importer *im, Type *type, Node *address, int64_t offset, Value value, Alias alias);
// To a place that cannot fault and needs no barrier.
void store_plainly(Importer *im, Type *type, Node *address, int64_t offset, Value value);
void clear_memory(Importer *im, Node *address, uint32_t size);
void clear_value(Importer *im, Type *type, Node *address);
void copy_memory(Importer *im, Node *to, Node *from, uint32_t size, bool has_references);
Node *new_temporary(Importer *im, const Type *type);
// The address of a copy that nothing else uses.
Node *private_copy(Importer *im, Value value, Type *type);
// Copies the borrowed values on the stack, ahead of a write to memory.
void own_stack(Importer *im);
Node *variable_address(Importer *im, IlVariable *variable);
Value load_variable(Importer *im, IlVariable *variable);
void store_variable(Importer *im, IlVariable *variable, Value value);
// The reference's class if no other is possible, or NULL.
Type *exact_type(Value value);
Node *load_type(Importer *im, Node *object);
Node *load_length(Importer *im, Node *array);
Node *domain_statics(Importer *im);
Node *type_object_node(Importer *im, Type *type);

// import_arithmetic.c
void import_arithmetic(Importer *im, IlOpcode opcode);
void import_conversion(Importer *im, IlOpcode opcode);
// Pops two operands and gives them one type.
void pop_comparable(Importer *im, Node **a, Node **b);

// import_objects.c
void import_object_instruction(Importer *im, const IlInstruction *it);
// As load_value and ir_load, but a bad pointer faults even if the value is not needed.
Value load_for_program(Importer *im, Type *type, Node *address, int64_t offset, Alias alias);
Node *load_scalar_for_program(Importer *im, Scalar scalar, Node *address, int64_t offset);
Node *field_data_address(Importer *im, Field *field);
void initialize_class(Importer *im, Type *type);
Value new_object(Importer *im, Type *type);
Node *new_array(Importer *im, Type *type, Node *length);
// The address of the value inside a box; for a Nullable, of a copy.
Node *unbox(Importer *im, Value value, Type *type);
Value box_value(Importer *im, Type *type, Value value);
void import_array_method(Importer *im, Method *method, Value *arguments);

// import_abi.c
typedef struct {
    const void *slot; // holds the address to call
    Node *node;       // or else the address, or where it is
    int32_t offset;
    bool is_through_memory;
} CallTarget;

// Pushes the result. `arguments` start with `this`, and have been coerced.
void emit_call(Importer *im, CallTarget target, const Signature *signature, Value *arguments, bool is_tail);
Node *call_helper(Importer *im, Helper helper, IrType result, uint32_t count, Node *const *arguments);
#define CALL_HELPER(im, helper, result, ...) \
    call_helper(im, helper, result, COUNT_OF(((Node *[]){ __VA_ARGS__ })), (Node *[]){ __VA_ARGS__ })
void end_unreachable(Importer *im);
Node *receive(Importer *im, IrType type, Location location);
void receive_arguments(Importer *im, Frame *frame);
// In place of the method's own arguments.
Node *receive_one_pointer(Importer *im);
Node *keep_in_slot(Importer *im, Node *pointer);
void emit_return(Importer *im, Value value);

// import_calls.c
void import_call(Importer *im, Method *method, bool is_virtual);
void import_indirect_call(Importer *im, Token token);
void import_new_object(Importer *im, Method *constructor);
void import_function_pointer(Importer *im, Method *method, bool is_virtual);
// A non-virtual call, expanded or inlined if it can be. Pushes the result.
void call_directly(Importer *im, Method *method, Value *arguments, bool is_tail);
void call_without_inlining(Importer *im, Method *method, Value *arguments);
Type *this_type(const Method *method);
// For the start of a method of a MarshalByRefObject: if `this` is a proxy, forwards the call and returns.
void forward_if_proxy(Importer *im);
Node *load_is_proxy(Importer *im, Node *object);

// import_profile.c
void open_profile(Importer *im, Frame *frame);
float block_frequency(const Frame *frame);
void add_count(Importer *im, Node *address);
// According to the profile.
bool has_run(const Frame *frame, const IlBlock *block);
void watch_block(Importer *im);
// These two watch the current instruction, or else read what was seen there.
void profile_branch(Importer *im, Node *branch, uint32_t successor_count);
typedef struct {
    void *value;
    uint32_t hits_and_misses[2];
} Guess;
typedef struct {
    Guess items[2];
    uint32_t count;
} Guesses;
Guesses profile_value(Importer *im, Node *value, Sighted kind);
void continue_if_guessed(Importer *im, Node *value, const Guess *guess, Block *otherwise);

// import_continuation.c
void begin_loop_trip(Importer *im);
void receive_variables(Importer *im);

// import_async.c
// Gives the frame one more local, which points at its machine.
void prepare_async_body(Importer *im, Frame *frame);
// These two bracket the import of a whole body. In between, the current block is that of its first call.
void begin_async_body(Importer *im, Node *machine);
void finish_async_body(Importer *im);
// Both return whether they have dealt with the call.
bool expand_await(Importer *im, Method *method, Value *arguments);
bool expand_taking_arguments(Importer *im, Method *method, const Value *arguments);
// Sees to it that every reference on the stack, and nothing else, has a type.
void type_async_result(Importer *im, const IlInstruction *it);
// Leaves the task's result in the machine, and what the body returns on the stack.
void store_async_result(Importer *im);

// specialize.c
bool is_initialized_for_good(Compile *c, Type *type);
// Pushes the value of a static field that can no longer change.
bool push_if_settled(Importer *im, Field *field, Type *type);

// inline.c
// The method's IL, whether it is in metadata or generated.
bool read_body(Method *method, Arena *arena, MethodBody *out, Error *err);
bool would_inline(Importer *im, Method *method, const Value *arguments);
// Pushes the result if it inlines.
bool try_inline(Importer *im, Method *method, Value *arguments);
void bind_argument(Importer *im, IlVariable *variable, Value value);

// intrinsics.c
void intrinsics_init(void);
// Calls `report` with each row that matches no method of the installed library, and returns how many there are.
size_t intrinsics_check_rows(void (*report)(const char *type, const char *name));
// Pushes the result if it expands the call.
bool expand_intrinsic(Importer *im, Method *method, Value *arguments);
// Whether the method has no IL that could run, so that its body is a call to its own expansion.
bool must_expand(Method *method);

typedef struct {
    Importer *im;
    Compile *c;
    Method *method;
    const Signature *signature;
    Value *arguments;
    int detail; // from the intrinsic's row
} Expansion;

// intrinsics_memory.c
void move_bytes(Importer *im, Node *to, Node *from, Node *size);
void fill_bytes(Importer *im, Node *to, Node *byte, Node *size);
// Which part of a string is to match a literal.
enum { MATCH_WHOLE, MATCH_START, MATCH_END };
bool expand_string_match(Expansion *e);

// intrinsics_vector.c
bool expand_vector(Expansion *e);
// The first four are the processor's rounding modes.
enum {
    FLOAT_ROUND,
    FLOAT_FLOOR,
    FLOAT_CEILING,
    FLOAT_TRUNCATE,
    FLOAT_ABS,
    FLOAT_FUSED,
    FLOAT_SQRT,
    FLOAT_RECIPROCAL,
    FLOAT_RECIPROCAL_SQRT
};
bool expand_float_function(Expansion *e);
bool expand_half_conversion(Expansion *e);

// intrinsics_x86.c
bool expand_hardware(Expansion *e);

// vectors.c
Node *vector_half(Compile *c, Node *vector, bool is_upper);
Node *vector_from_halves(Compile *c, Node *lower, Node *upper);
