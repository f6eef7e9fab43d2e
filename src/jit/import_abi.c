// Passing arguments and results, in both directions and both conventions. See x64/abi.h.
#include "jit/il_builder.h"
#include "jit/importer.h"
#include "jit/x64/abi.h"

enum { EIGHTBYTE = 8, MAX_CALL_INPUTS = UINT16_MAX - 1 };

typedef struct {
    Importer *im;
    Abi abi;
    VECTOR(Node *) nodes;
    VECTOR(Location) locations;
} Outgoing;

static bool is_struct(const Type *type) { return type->scalar == SCALAR_STRUCT; }
static bool is_native(const Signature *signature) { return (signature->convention & SIG_KIND_MASK) != SIG_DEFAULT; }
static uint32_t eightbytes(const Type *type) { return (uint32_t)align_up(type->data_size, EIGHTBYTE) / EIGHTBYTE; }

static bool returns_through_pointer(Type *type, bool native)
{
    return is_struct(type) && (native ? !abi_classify_native(type).count : !abi_returns_as_leaves(type));
}

static void send_to(Outgoing *out, Node *node, Location location)
{
    if (out->nodes.count == MAX_CALL_INPUTS)
        import_invalid(out->im, "a call has too many arguments");
    VECTOR_PUSH(&out->im->c->arena, out->nodes, node);
    VECTOR_PUSH(&out->im->c->arena, out->locations, location);
}

// A wide vector travels as its halves, so that no upper half of a register is ever live across a call.
static void send_through(Outgoing *out, Node *node, Location (*next)(Abi *, IrType))
{
    if (node->type != IR_V256)
        return send_to(out, node, next(&out->abi, node->type));
    send_through(out, vector_half(out->im->c, node, false), next);
    send_through(out, vector_half(out->im->c, node, true), next);
}

static void send(Outgoing *out, Node *node) { send_through(out, node, abi_next_argument); }

// Native structs move as whole eightbytes, by way of a slot that has room for them.
static Node *native_staging(Importer *im, const Type *type)
{
    return ir_new_slot(im->c, eightbytes(type) * EIGHTBYTE, (uint32_t)max_size(type->alignment, EIGHTBYTE));
}

static Node *load_eightbyte(Importer *im, Node *staging, uint32_t index, IrType type)
{
    return ir_load(im->c, ir_type_scalar(type), staging, (int64_t)index * EIGHTBYTE, ALIAS_ANY);
}

static void send_native_struct(Outgoing *out, Value value)
{
    Node *staging = native_staging(out->im, value.type);
    store_value(out->im, value.type, staging, 0, value, ALIAS_ANY);
    NativeClass class = abi_classify_native(value.type);
    bool in_registers = abi_has_registers_for(&out->abi, class);
    for (uint32_t i = 0; i < eightbytes(value.type); i++) {
        Node *part = load_eightbyte(out->im, staging, i, in_registers ? class.types[i] : IR_I64);
        send_to(out, part, (in_registers ? abi_next_argument : abi_next_on_stack)(&out->abi, part->type));
    }
}

static void send_managed_struct(Outgoing *out, Value value, bool is_tail)
{
    Importer *im = out->im;
    if (abi_passes_as_leaves(value.type)) {
        for (uint32_t i = 0; i < value.type->leaf_count; i++)
            send(out, value.leaves[i]);
    } else if (is_tail) { // this frame will be gone
        Node *box = new_object(im, value.type).node;
        store_value(im, value.type, box, OBJECT_DATA_OFFSET, value, ALIAS_ANY);
        send(out, ir_binary_imm(im->c, IR_ADD, box, OBJECT_DATA_OFFSET));
    } else {
        send(out, private_copy(im, value, value.type));
    }
}

Node *receive(Importer *im, IrType type, Location location)
{
    Node *node = ir_node(im->c, IR_RECEIVE, type, 0, NULL);
    node->imm = location_pack(location);
    return ir_add(im->c, node);
}

// Managed code extends a small integer before passing it; native code need not.
static Node *receive_scalar(Importer *im, Scalar scalar, Location location, bool native)
{
    Node *node = receive(im, scalar_ir_type(scalar), location);
    node->scalar = native ? SCALAR_VOID : scalar;
    return node;
}

// A value that has arrived in pieces. Receiving comes first, so that RECEIVE nodes stay together.
typedef struct {
    Type *type;
    Node **parts; // then the upper half of each, or NULL
    uint32_t count;
    bool is_pointer;
} Incoming;

static Incoming receive_parts(Importer *im, Type *type, bool native, Abi *abi, Location (*next)(Abi *, IrType))
{
    Incoming in = { type, NULL, 1,
                    is_struct(type) && !native && next == abi_next_argument && !abi_passes_as_leaves(type) };
    NativeClass class = { 0 };
    if (is_struct(type) && !in.is_pointer)
        in.count = native ? eightbytes(type) : type->leaf_count;
    if (is_struct(type) && native && !abi_has_registers_for(abi, class = abi_classify_native(type))) {
        class.count = 0;
        next = abi_next_on_stack;
    }
    in.parts = NEW_ARRAY(&im->c->arena, Node *, 2 * in.count);
    for (uint32_t i = 0; i < in.count; i++) {
        Scalar scalar = !is_struct(type)          ? type->scalar
                        : class.count             ? ir_type_scalar(class.types[i])
                        : native || in.is_pointer ? SCALAR_I64
                                                  : type->leaves[i].scalar;
        Scalar part = scalar == SCALAR_V256 ? SCALAR_V128 : scalar;
        in.parts[i] = receive_scalar(im, part, next(abi, scalar_ir_type(part)), native);
        in.parts[in.count + i] = part == scalar ? NULL : receive(im, IR_V128, next(abi, IR_V128));
    }
    return in;
}

static Value assemble(Importer *im, Incoming in, bool native)
{
    for (uint32_t i = 0; i < in.count; i++)
        if (in.parts[in.count + i])
            in.parts[i] = vector_from_halves(im->c, in.parts[i], in.parts[in.count + i]);
    if (!is_struct(in.type))
        return coerce(im, scalar_value(in.parts[0]), in.type);
    if (in.is_pointer)
        return (Value){ .kind = VALUE_MEMORY, .type = in.type, .node = in.parts[0] };
    if (!native)
        return struct_from_leaves(im, in.type, in.parts);
    Node *staging = native_staging(im, in.type);
    for (uint32_t i = 0; i < in.count; i++)
        ir_store(im->c, ir_type_scalar(in.parts[i]->type), staging, (int64_t)i * EIGHTBYTE, in.parts[i], ALIAS_ANY);
    return load_value(im, in.type, staging, 0, ALIAS_ANY);
}

static Node *make_call(Outgoing *out, CallTarget target, IrOpcode op, CallSite site)
{
    Compile *c = out->im->c;
    site.slot = target.slot;
    site.target_offset = target.offset;
    site.is_through_memory = target.is_through_memory;
    site.locations = out->locations.items;
    site.argument_count = out->nodes.count;
    site.stack_bytes = out->abi.stack_bytes;
    if (!target.slot)
        VECTOR_PUSH(&c->arena, out->nodes, target.node);
    Node *call = ir_node(c, op, IR_VOID, out->nodes.count, out->nodes.items);
    call->data = arena_copy(&c->arena, &site, sizeof site);
    return call;
}

static bool can_tail_call(const Importer *im, const Signature *signature, const Value *arguments)
{
    const Type *mine = im->frame->signature->result, *theirs = signature->result;
    if (im->frame->caller || im->region || is_native(signature) || im->c->method->is_native_callable || im->async ||
        (is_struct(mine) ? mine != theirs : mine->scalar != theirs->scalar))
        return false;
    for (uint32_t i = 0; i < signature_argument_count(signature); i++)
        if (arguments[i].kind == VALUE_SCALAR
                ? arguments[i].node->op == IR_SLOT
                : arguments[i].type->is_byref_like && !abi_passes_as_leaves(arguments[i].type))
            return false;
    return true;
}

void emit_call(Importer *im, CallTarget target, const Signature *signature, Value *arguments, bool is_tail)
{
    Compile *c = im->c;
    Outgoing out = { .im = im };
    bool native = is_native(signature);
    Type *result = signature->result;
    is_tail = is_tail && can_tail_call(im, signature, arguments);
    own_stack(im);
    Node *buffer = !returns_through_pointer(result, native) ? NULL
                   : is_tail                                ? ir_load(c, SCALAR_I64, im->result_buffer, 0, ALIAS_ANY)
                                                            : new_temporary(im, result);
    if (buffer && native)
        send(&out, buffer);
    for (uint32_t i = 0; i < signature_argument_count(signature); i++) {
        if (arguments[i].kind == VALUE_SCALAR)
            send(&out, arguments[i].node);
        else
            native ? send_native_struct(&out, arguments[i]) : send_managed_struct(&out, arguments[i], is_tail);
    }
    if (buffer && !native)
        send(&out, buffer);
    CallSite site = { .is_native = native,
                      .blocks_thread = native && !signature->suppresses_transition,
                      .may_leave_exception = signature->may_leave_exception };
    if (is_tail)
        return ir_end_block(c, make_call(&out, target, IR_TAIL_CALL, site), 0);
    ir_add(c, make_call(&out, target, IR_CALL, site));
    if (buffer) {
        Value value = load_value(im, result, buffer, 0, ALIAS_ANY);
        value.is_borrowed = false;
        push(im, value);
    } else if (result->kind != ELEMENT_VOID) {
        push(im, assemble(im, receive_parts(im, result, native, &(Abi){ 0 }, abi_next_result), native));
    }
}

Node *call_helper(Importer *im, Helper helper, IrType result, uint32_t count, Node *const *arguments)
{
    Outgoing out = { .im = im };
    for (uint32_t i = 0; i < count; i++)
        send(&out, arguments[i]);
    ir_add(im->c, make_call(&out, (CallTarget){ .slot = helper_slot(helper) }, IR_CALL,
                            (CallSite){ .is_native = true, .may_leave_exception = helper_throws(helper) }));
    return result ? receive(im, result, abi_next_result(&(Abi){ 0 }, result)) : NULL;
}

void end_unreachable(Importer *im)
{
    im->c->block->is_cold = true;
    ir_end_block(im->c, ir_node(im->c, IR_UNREACHABLE, IR_VOID, 0, NULL), 0);
}

Node *keep_in_slot(Importer *im, Node *pointer)
{
    Node *slot = ir_new_slot(im->c, sizeof(void *), sizeof(void *));
    ir_store(im->c, SCALAR_I64, slot, 0, pointer, ALIAS_ANY);
    return slot;
}

Node *receive_one_pointer(Importer *im)
{
    Abi abi = { 0 };
    Node *pointer = receive(im, IR_I64, abi_next_argument(&abi, IR_I64));
    if (returns_through_pointer(im->frame->signature->result, false))
        im->result_buffer = keep_in_slot(im, receive(im, IR_I64, abi_next_argument(&abi, IR_I64)));
    return pointer;
}

void receive_arguments(Importer *im, Frame *frame)
{
    const Signature *signature = frame->signature;
    bool native = frame->method->is_native_callable, has_buffer = returns_through_pointer(signature->result, native);
    Abi abi = { 0 };
    Incoming *incoming = NEW_ARRAY(&im->c->arena, Incoming, frame->argument_count);
    Node *buffer = has_buffer && native ? receive(im, IR_I64, abi_next_argument(&abi, IR_I64)) : NULL;
    for (uint32_t i = 0; i < frame->argument_count; i++)
        incoming[i] = receive_parts(im, frame->arguments[i].type, native, &abi, abi_next_argument);
    if (has_buffer && !native)
        buffer = receive(im, IR_I64, abi_next_argument(&abi, IR_I64));
    im->c->incoming_stack_bytes = abi.stack_bytes;
    if (buffer)
        im->result_buffer = keep_in_slot(im, buffer);
    for (uint32_t i = 0; i < frame->argument_count; i++) {
        IlVariable *argument = &frame->arguments[i];

        if ((argument->is_indirect = incoming[i].is_pointer && (argument->is_written || !argument->type->is_flat)))
            argument->address = keep_in_slot(im, incoming[i].parts[0]);
        else if (incoming[i].is_pointer)
            bind_argument(im, argument, load_value(im, argument->type, incoming[i].parts[0], 0, ALIAS_ANY));
        else
            bind_argument(im, argument, assemble(im, incoming[i], native));
    }
}

void emit_return(Importer *im, Value value)
{
    Compile *c = im->c;
    Type *type = im->frame->signature->result;
    bool native = c->method->is_native_callable;
    Outgoing out = { .im = im };
    Node *parts[MAX_LEAVES];
    uint32_t count = 0;
    if (im->result_buffer) {
        // The buffer is a temporary in some caller's frame.
        Node *buffer = ir_load(c, SCALAR_I64, im->result_buffer, 0, ALIAS_ANY);
        store_plainly(im, type, buffer, 0, value);
        parts[0] = buffer;
        count = native;
    } else if (is_struct(type) && native) {
        Node *staging = native_staging(im, type);
        store_value(im, type, staging, 0, value, ALIAS_ANY);
        for (NativeClass class = abi_classify_native(type); count < class.count; count++)
            parts[count] = load_eightbyte(im, staging, count, class.types[count]);
    } else if (type->kind != ELEMENT_VOID) {
        count = is_struct(type) ? type->leaf_count : 1;
        memcpy(parts, is_struct(type) ? value.leaves : &value.node, count * sizeof(Node *));
    }
    for (uint32_t i = 0; i < count; i++)
        send_through(&out, parts[i], abi_next_result);
    Node *node = ir_node(c, IR_RETURN, IR_VOID, out.nodes.count, out.nodes.items);
    node->data = out.locations.items;
    ir_end_block(c, node, 0);
}
