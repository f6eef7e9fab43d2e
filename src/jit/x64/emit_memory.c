// Loads, stores, atomics, the write barrier and checks.
#include "jit/x64/emitter.h"
#include "vm/fault.h"

// Leaves r10 free.
static Operand access_address(Emitter *e, const Node *node)
{
    Operand address = use_address(e, node->in[0], (int32_t)node->imm, R11);
    if (!(node->flags & NODE_INDEXED))
        return address;
    address.index = use_register(e, node->in[node->count - 1], R10);
    address.scale_log = (uint8_t)node->index;
    if (address.index != R10)
        return address;
    asm_instruction(&e->a, X_LEA, SIZE_64, R11, address);
    return in_memory(R11, 0);
}

// Uses r10 alone.
static void mark_card(Emitter *e, Operand address)
{
    asm_instruction(&e->a, X_LEA, SIZE_64, R10, address);
    asm_shift(&e->a, EXT_SHR, SIZE_64, R10, CARD_SHIFT);
    asm_alu_immediate(&e->a, ALU_AND, SIZE_32, in_register(R10), (int32_t)gc_card_mask);
    asm_store_immediate(&e->a, SIZE_8, in_memory(R10, (int32_t)address32(gc_cards)), 1);
}

static bool has_barrier(const Node *node) { return node->scalar == SCALAR_REF && !(node->flags & NODE_NO_BARRIER); }

static void emit_store(Emitter *e, const Node *node)
{
    Operand address = access_address(e, node);
    const Node *value = node->in[1];
    Size size = scalar_size(node->scalar);
    if (ir_is_const(value) && fits_int32(value->imm))
        asm_store_immediate(&e->a, size, address, (int32_t)value->imm);
    else if (ir_is_integer(value->type))
        asm_instruction(&e->a, size == SIZE_8 ? X_MOV_STORE_8 : X_MOV_STORE, size, use_register(e, value, R10),
                        address);
    else
        asm_store(&e->a, value->type, address, use_register(e, value, XMM15));
    if (has_barrier(node))
        mark_card(e, address);
}

// Moves a piece of 1 to 16 bytes between memory and xmm15.
static void move_piece(Emitter *e, uint32_t size, Operand memory, bool stores)
{
    enum { PINSRB = 0x20, PEXTRB = 0x14 };
    if (size == 1) {
        asm_vex(&e->a, (Vex){ PREFIX_66, MAP_0F3A, stores ? PEXTRB : PINSRB, false, false }, XMM15, stores ? 0 : XMM15,
                memory, 1);
        return asm_byte(&e->a, 0);
    }
    IrType type = size == 16 ? IR_V128 : size == 8 ? IR_F64 : IR_F32;
    stores ? asm_store(&e->a, type, memory, XMM15) : asm_load(&e->a, type, XMM15, memory);
}

// Whole aligned words are always moved at once, so no reference is ever torn.
static void emit_block(Emitter *e, const Node *node)
{
    Operand to = use_address(e, node->in[0], 0, R11), from = to;
    if (node->op == IR_COPY)
        from = use_address(e, node->in[1], 0, R10);
    else
        load_into(e, XMM15, ir_zero(e->c, IR_F64));
    for (int32_t offset = 0, size; offset < node->imm; offset += size) {
        int64_t left = node->imm - offset;
        size = left >= 16 ? 16 : left >= 8 ? 8 : left >= 4 ? 4 : 1;
        if (node->op == IR_COPY)
            move_piece(e, (uint32_t)size, displaced(from, offset), false);
        move_piece(e, (uint32_t)size, displaced(to, offset), true);
    }
    if (has_barrier(node)) {
        mark_card(e, to);
        mark_card(e, displaced(to, (int32_t)node->imm - 1));
    }
}

static void emit_atomic(Emitter *e, const Node *node)
{
    Assembler *a = &e->a;
    Size size = scalar_size(node->scalar);
    bool compares = node->op == IR_COMPARE_EXCHANGE;
    load_into(e, R11, node->in[0]);
    load_into(e, R10, node->in[1]);
    if (compares) {
        asm_transfer(a, SIZE_64, XMM15, RAX);
        load_into(e, RAX, node->in[2]);
    }
    if (node->op != IR_EXCHANGE)
        asm_byte(a, X_LOCK);
    uint32_t opcode = compares ? X_CMPXCHG : node->op == IR_EXCHANGE ? X_XCHG : X_XADD;
    asm_instruction(a, opcode - (size == SIZE_8), size, R10, in_memory(R11, 0));
    if (compares) {
        asm_load(a, IR_I64, R10, in_register(RAX));
        asm_transfer(a, SIZE_64, RAX, XMM15);
    }
    define(e, node, R10);
    if (node->scalar == SCALAR_REF)
        mark_card(e, in_memory(R11, 0));
}

// If the next thing to touch memory goes through the same pointer, its fault does the job.
static void emit_null_check(Emitter *e, const Node *node)
{
    Node *next = node->next;
    while (ir_has(next, OP_PURE) && !ir_has(next, OP_SAFEPOINT))
        next = next->next;
    bool is_access = (next->op == IR_LOAD || next->op == IR_STORE) && !(next->flags & NODE_INDEXED);
    if (is_access && next->in[0] == node->in[0] && (uint64_t)next->imm < NULL_PAGE_SIZE)
        next->site = node->site;
    else
        asm_alu_immediate(&e->a, ALU_CMP, SIZE_8, use_address(e, node->in[0], 0, R11), 0);
}

static void slow_burn(Emitter *e, UNUSED const SlowPath *path)
{
    asm_load_immediate(&e->a, R11, address32(e->c->meter));
    call_preserving(e, HELPER_SAMPLE);
}

static void emit_burn(Emitter *e, Node *node)
{
    asm_instruction(&e->a, ALU_SUB << 3 | 1, SIZE_32, use_register(e, node->in[0], R10),
                    in_context(CONTEXT_OFFSET(fuel)));
    asm_bind(&e->a, defer(e, CC_S, node, slow_burn));
}

void emit_memory(Emitter *e, Node *node)
{
    switch (node->op) {
    case IR_LOAD:
        load_extended(e, node->scalar, result_register(node), access_address(e, node));
        return define(e, node, result_register(node));
    case IR_STORE:
        return emit_store(e, node);
    case IR_COPY:
    case IR_CLEAR:
        return emit_block(e, node);
    case IR_COUNT:
        if (is_immediate(node->in[1]))
            return asm_alu_immediate(&e->a, ALU_ADD, SIZE_32, use_address(e, node->in[0], 0, R11),
                                     (int32_t)node->in[1]->imm);
        return asm_instruction(&e->a, ALU_ADD << 3 | 1, SIZE_32, use_register(e, node->in[1], R10),
                               use_address(e, node->in[0], 0, R11));
    case IR_BURN:
        return emit_burn(e, node);
    case IR_FENCE:
        if (node->imm == FENCE_PAUSE) {
            asm_bytes(&e->a, X_PAUSE, 2);
        } else if (node->imm == FENCE_FULL) {
            asm_byte(&e->a, X_LOCK);
            asm_alu_immediate(&e->a, ALU_OR, SIZE_32, in_memory(RSP, -8), 0);
        }
        return;
    case IR_CHECK:
        return jump_if(e, node, condition_negate(node->cond, node->in[0]->type), throw_label(e, (ErrorKind)node->imm));
    case IR_CHECK_NULL:
        return emit_null_check(e, node);
    default:
        return emit_atomic(e, node);
    }
}
