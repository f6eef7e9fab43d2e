// Reaching values wherever the allocator put them, and moving many at once.
#include "jit/x64/emitter.h"

// A word of the thread's context needs no copy in the frame.
Operand interval_home(const Interval *interval)
{
    return interval->home ? in_memory(RBP, interval->home) : in_context((int32_t)interval->definition->imm);
}

Operand place_of(const Node *node)
{
    return node->interval->reg == NO_REGISTER ? interval_home(node->interval) : in_register(node->interval->reg);
}

static Operand pooled(Emitter *e, const void *bytes, size_t size)
{
    enum { SEARCH_LIMIT = 64 };
    PoolEntry entry = { .size = (uint8_t)max_size(size, 16) };
    memcpy(entry.bytes, bytes, size);
    for (uint32_t i = e->pool.count; i-- && i + SEARCH_LIMIT >= e->pool.count;)
        if (e->pool.items[i].size == entry.size && !memcmp(e->pool.items[i].bytes, entry.bytes, sizeof entry.bytes))
            return at_label(e->pool.items[i].label);
    entry.label = asm_label(&e->a);
    VECTOR_PUSH(&e->c->arena, e->pool, entry);
    return at_label(entry.label);
}

static Operand pooled_constant(Emitter *e, const Node *node)
{
    return pooled(e, node->op == IR_VECTOR_CONST ? node->data : &node->imm, size_of_type(node->type));
}

static Operand slot_memory(const Emitter *e, const Node *slot, int32_t offset)
{
    return in_memory(RBP, (int32_t)(e->c->slots.items[slot->index].offset + slot->imm + offset));
}

static bool is_zero(const Node *node)
{
    return node->op == IR_VECTOR_CONST ? !memcmp(node->data, (uint64_t[4]){ 0 }, size_of_type(node->type)) : !node->imm;
}

void load_into(Emitter *e, Register to, const Node *node)
{
    if (!ir_has(node, OP_FLOATS))
        asm_load(&e->a, node->type, to, place_of(node));
    else if (node->op == IR_SLOT)
        asm_instruction(&e->a, X_LEA, SIZE_64, to, slot_memory(e, node, 0));
    else if (ir_is_integer(node->type))
        asm_load_immediate(&e->a, to, node->type == IR_I32 ? (uint32_t)node->imm : node->imm);
    else if (is_zero(node))
        asm_vex(&e->a, (Vex){ PREFIX_NONE, MAP_0F, 0x57, false, false }, to, to, in_register(to), 0);
    else
        asm_load(&e->a, node->type, to, pooled_constant(e, node));
}

Register use_register(Emitter *e, const Node *node, Register scratch)
{
    if (!ir_has(node, OP_FLOATS) && node->interval->reg != NO_REGISTER)
        return node->interval->reg;
    load_into(e, scratch, node);
    return scratch;
}

Operand use_operand(Emitter *e, const Node *node, Register scratch)
{
    if (!ir_has(node, OP_FLOATS))
        return place_of(node);
    return ir_is_integer(node->type) ? in_register(use_register(e, node, scratch)) : pooled_constant(e, node);
}

Operand use_address(Emitter *e, const Node *base, int32_t offset, Register scratch)
{
    if (base->op == IR_SLOT && fits_int32(e->c->slots.items[base->index].offset + base->imm + offset))
        return slot_memory(e, base, offset);
    if (is_immediate(base) && fits_int32(base->imm + offset))
        return in_memory(NO_REGISTER, (int32_t)(base->imm + offset));
    return in_memory(use_register(e, base, scratch), offset);
}

Register result_register(const Node *node)
{
    return node->interval->reg == NO_REGISTER ? scratch_for(node->type) : node->interval->reg;
}

void define(Emitter *e, const Node *node, Register from)
{
    const Interval *interval = node->interval;
    if (interval->reg != NO_REGISTER)
        asm_load(&e->a, node->type, interval->reg, in_register(from));
    if (interval->home && (interval->reg == NO_REGISTER || interval->is_saved_when_defined))
        asm_store(&e->a, node->type, interval_home(interval), from);
}

void add_move(Emitter *e, MoveList *moves, Operand to, const Node *value)
{
    bool floats = ir_has(value, OP_FLOATS);
    Move move = { to, floats ? at_label(0) : place_of(value), floats ? value : NULL, value->type };
    if (!operands_equal(move.to, move.from))
        VECTOR_PUSH(&e->c->arena, *moves, move);
}

static void emit_move(Emitter *e, const Move *move)
{
    bool to_memory = move->to.kind != OPERAND_REGISTER;
    if (to_memory && move->floating && is_immediate(move->floating))
        return asm_store_immediate(&e->a, size_of_type(move->type), move->to, (int32_t)move->floating->imm);
    Register via = !to_memory                            ? move->to.base
                   : move->from.kind == OPERAND_REGISTER ? move->from.base
                                                         : scratch_for(move->type);
    if (move->floating)
        load_into(e, via, move->floating);
    else
        asm_load(&e->a, move->type, via, move->from);
    asm_store(&e->a, move->type, move->to, via);
}

static Move *reader_of(MoveList *moves, Operand place)
{
    FOR_EACH (move, *moves)
        if (operands_equal(move->from, place))
            return move;
    return NULL;
}

// Every move waits for another, so one source steps aside into a scratch register.
static void break_cycle(Emitter *e, MoveList *moves)
{
    Operand place = moves->items[0].to;
    Move *reader = reader_of(moves, place);
    Register aside = ir_is_integer(reader->type) ? R10 : XMM14;
    asm_load(&e->a, ir_is_integer(reader->type) ? IR_I64 : reader->type, aside, place);
    for (; reader; reader = reader_of(moves, place))
        reader->from = in_register(aside);
}

void emit_moves(Emitter *e, MoveList *moves)
{
    while (moves->count) {
        uint32_t before = moves->count;
        for (uint32_t i = moves->count; i--;) {
            // Nothing is ever read from the outgoing arguments.
            if ((moves->items[i].to.kind == OPERAND_MEMORY && moves->items[i].to.base == RSP) ||
                !reader_of(moves, moves->items[i].to)) {
                emit_move(e, &moves->items[i]);
                moves->items[i] = moves->items[--moves->count];
            }
        }
        if (moves->count == before)
            break_cycle(e, moves);
    }
}
