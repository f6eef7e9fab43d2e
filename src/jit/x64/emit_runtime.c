// The operations that have an inline fast path and call the runtime otherwise.
// Each works in r10 and r11, so its inputs are intact on the slow path, which leaves its result in r11.
#include "jit/x64/emitter.h"
#include "types/dispatch.h"
#include "types/known.h"
#include "types/slots.h"

static void set_slow_argument(Emitter *e, const Node *value)
{
    asm_store(&e->a, IR_I64, in_context(CONTEXT_OFFSET(slow_argument)), use_register(e, value, R11));
}

static void call_with_data(Emitter *e, const Node *node, Helper helper)
{
    asm_load_immediate(&e->a, R11, node->imm);
    call_preserving(e, helper);
}

static void finish(Emitter *e, const Node *node, Label resume)
{
    asm_bind(&e->a, resume);
    define(e, node, R11);
}

static void slow_new(Emitter *e, const SlowPath *path)
{
    if (path->node->op == IR_NEW_ARRAY)
        set_slow_argument(e, path->node->in[0]);
    call_with_data(e, path->node, path->node->op == IR_NEW ? HELPER_NEW_OBJECT : HELPER_NEW_ARRAY);
}

// Takes r10 as the new cursor. Leaves the object in r11.
static Label bump_allocate(Emitter *e, Node *node)
{
    Assembler *a = &e->a;
    asm_alu(a, ALU_CMP, SIZE_64, R10, in_context(CONTEXT_OFFSET(allocator.limit)));
    Label resume = defer(e, CC_A, node, slow_new);
    asm_store(a, IR_I64, in_context(CONTEXT_OFFSET(allocator.cursor)), R10);
    asm_alu_immediate(a, ALU_ADD, SIZE_64, in_register(R11), OBJECT_HEADER_SIZE);
    asm_store_immediate(a, SIZE_32, in_memory(R11, 0), (int32_t)node->imm);
    return resume;
}

static void emit_new(Emitter *e, Node *node)
{
    const Type *type = node->data;
    if (type->flags & TYPE_HAS_FINALIZER) {
        call_with_data(e, node, HELPER_NEW_OBJECT);
        return define(e, node, R11);
    }
    asm_load(&e->a, IR_I64, R11, in_context(CONTEXT_OFFSET(allocator.cursor)));
    asm_instruction(&e->a, X_LEA, SIZE_64, R10, in_memory(R11, (int32_t)type->base_size));
    finish(e, node, bump_allocate(e, node));
}

static void emit_new_array(Emitter *e, Node *node)
{
    Assembler *a = &e->a;
    const Type *type = node->data;
    Register length = use_register(e, node->in[0], R10);
    asm_alu_immediate(a, ALU_CMP, SIZE_64, in_register(length), MAX_INLINE_LENGTH);
    Label resume_if_long = defer(e, CC_A, node, slow_new);
    asm_instruction(a, X_IMUL_IMMEDIATE, SIZE_64, R10, in_register(length));
    asm_bytes(a, type_component_size(type), 4);
    asm_load(a, IR_I64, R11, in_context(CONTEXT_OFFSET(allocator.cursor)));
    asm_instruction(a, X_LEA, SIZE_64, R10, (Operand){ OPERAND_MEMORY, R11, R10, 0, (int32_t)type->base_size + 7 });
    asm_alu_immediate(a, ALU_AND, SIZE_64, in_register(R10), -8);
    Label resume = bump_allocate(e, node);
    asm_store(a, IR_I32, in_memory(R11, LENGTH_OFFSET), use_register(e, node->in[0], R10));
    asm_bind(a, resume_if_long);
    finish(e, node, resume);
}

static void slow_initialize(Emitter *e, const SlowPath *path)
{
    call_with_data(e, path->node, HELPER_INITIALIZE_CLASS);
}

static void emit_initialize(Emitter *e, Node *node)
{
    Slot flag = slot_for_flag(&((Type *)node->data)->initialized_slot);
    asm_alu_immediate(&e->a, ALU_CMP, SIZE_8, use_address(e, node->in[0], (int32_t)flag, R11), 0);
    asm_bind(&e->a, defer(e, CC_E, node, slow_initialize));
}

static void slow_lazy_object(Emitter *e, const SlowPath *path)
{
    const Node *node = path->node;
    if (node->op == IR_LITERAL)
        asm_store_immediate(&e->a, SIZE_64, in_context(CONTEXT_OFFSET(slow_argument)), (int32_t)node->index);
    if (node->data)
        asm_load_immediate(&e->a, R11, node->imm);
    else
        load_into(e, R11, node->in[1]);
    call_preserving(e, lazy_object_helper(node));
}

// An object in a slot of the domain, made on first use.
static void emit_lazy_object(Emitter *e, Node *node)
{
    Slot slot = lazy_object_slot(node);
    Operand place = in_memory(use_register(e, node->in[0], R11), (int32_t)slot);
    if (!slot) { // a type with no slot yet reads the block's first word, which is always zero
        asm_load(&e->a, IR_I32, R10, use_address(e, node->in[1], offsetof(Type, object_slot), R10));
        place.index = R10;
    }
    asm_load(&e->a, IR_I64, R11, place);
    asm_instruction(&e->a, X_TEST, SIZE_64, R11, in_register(R11));
    finish(e, node, defer(e, CC_E, node, slow_lazy_object));
}

static void slow_lookup(Emitter *e, const SlowPath *path)
{
    load_into(e, R11, path->node->in[0]);
    asm_load_immediate(&e->a, R10, path->node->imm);
    call_helper_directly(e, HELPER_LOOKUP);
}

static void emit_lookup(Emitter *e, Node *node)
{
    Assembler *a = &e->a;
    Operand entry = { OPERAND_MEMORY, R11, R10, 0, offsetof(DispatchCache, entries) };
    asm_load(a, IR_I64, R11, use_address(e, node->in[0], offsetof(Type, cache), R11));
    asm_load_immediate(a, R10, dispatch_hash(node->data));
    asm_alu(a, ALU_AND, SIZE_32, R10, in_memory(R11, offsetof(DispatchCache, byte_mask)));
    asm_alu_immediate(a, ALU_CMP, SIZE_32, entry, (int32_t)node->imm);
    Label resume = defer(e, CC_NE, node, slow_lookup);
    asm_load(a, IR_I32, R11, displaced(entry, offsetof(DispatchEntry, value)));
    finish(e, node, resume);
}

// Has the array's element type in r10.
static void slow_check_element(Emitter *e, const SlowPath *path)
{
    Assembler *a = &e->a;
    asm_alu_immediate(a, ALU_CMP, SIZE_32, in_register(R10), (int32_t)address32(known_type(KNOWN_OBJECT)));
    asm_jump(a, CC_E, path->resume);
    asm_load(a, IR_I64, R11, use_address(e, path->node->in[1], 0, R11));
    call_helper_directly(e, HELPER_LOOKUP);
    asm_alu_immediate(a, ALU_CMP, SIZE_32, in_register(R11), CAST_SUCCEEDS);
    asm_jump(a, CC_NE, throw_label(e, ERROR_ARRAY_TYPE_MISMATCH));
}

static void emit_check_element(Emitter *e, Node *node)
{
    Assembler *a = &e->a;
    Register value = use_register(e, node->in[1], R11);
    asm_instruction(a, X_TEST, SIZE_64, value, in_register(value));
    uint32_t is_null = asm_hop(a, CC_E);
    asm_load(a, IR_I64, R10, use_address(e, node->in[0], 0, R10));
    asm_load(a, IR_I64, R10, in_memory(R10, offsetof(Type, element)));
    asm_alu(a, ALU_CMP, SIZE_64, R10, in_memory(value, 0));
    asm_bind(a, defer(e, CC_NE, node, slow_check_element));
    asm_land(a, is_null);
}

static void slow_stack_allocate(Emitter *e, UNUSED const SlowPath *path)
{
    call_helper_directly(e, HELPER_STACK_OVERFLOW);
}

static void emit_stack_allocate(Emitter *e, Node *node)
{
    Assembler *a = &e->a;
    Operand block = in_memory(RSP, (int32_t)e->allocation.outgoing_size);
    load_into(e, R10, node->in[0]);
    asm_load(a, IR_I64, R11, in_register(RSP));
    asm_alu(a, ALU_SUB, SIZE_64, R11, in_context(CONTEXT_OFFSET(overflow_limit)));
    asm_alu(a, ALU_CMP, SIZE_64, R10, in_register(R11));
    asm_bind(a, defer(e, CC_A, node, slow_stack_allocate));
    asm_alu_immediate(a, ALU_ADD, SIZE_64, in_register(R10), 15);
    asm_alu_immediate(a, ALU_AND, SIZE_64, in_register(R10), -16);
    asm_load(a, IR_I64, R11, in_register(R10)); // no bytes give a null pointer
    uint32_t is_empty = asm_hop(a, CC_E);
    asm_alu(a, ALU_SUB, SIZE_64, RSP, in_register(R10));
    asm_store(a, IR_I64, in_memory(RBP, e->allocation.stack_pointer_home), RSP);
    asm_instruction(a, X_LEA, SIZE_64, R11, block);
    if (node->imm) {
        Label again = asm_label(a);
        load_into(e, XMM15, ir_zero(e->c, IR_F64));
        asm_bind(a, again);
        asm_store(a, IR_V128, (Operand){ OPERAND_MEMORY, R11, R10, 0, -16 }, XMM15);
        asm_alu_immediate(a, ALU_SUB, SIZE_64, in_register(R10), 16);
        asm_jump(a, CC_NE, again);
    }
    asm_land(a, is_empty);
    define(e, node, R11);
}

void emit_runtime(Emitter *e, Node *node)
{
    switch (node->op) {
    case IR_CONTEXT:
        if (node->interval->reg != NO_REGISTER || node->interval->home) {
            asm_load(&e->a, IR_I64, result_register(node), in_context((int32_t)node->imm));
            define(e, node, result_register(node));
        }
        return;
    case IR_POLL:
        return emit_poll(e);
    case IR_NEW:
        return emit_new(e, node);
    case IR_NEW_ARRAY:
        return emit_new_array(e, node);
    case IR_STACK_ALLOCATE:
        return emit_stack_allocate(e, node);
    case IR_INITIALIZE:
        return emit_initialize(e, node);
    case IR_TYPE_OBJECT:
    case IR_LITERAL:
    case IR_STATIC_OBJECT:
        return emit_lazy_object(e, node);
    case IR_MEMBER_HANDLE:
        load_into(e, R11, node->in[0]);
        call_preserving(e, (Helper)node->imm);
        return define(e, node, R11);
    case IR_LOOKUP:
        return emit_lookup(e, node);
    case IR_CHECK_ELEMENT:
        return emit_check_element(e, node);
    default:
        UNREACHABLE();
    }
}
