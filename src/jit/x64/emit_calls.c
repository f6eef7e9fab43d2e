// Calls, returns and incoming values.
#include "jit/x64/emitter.h"

enum { FIRST_STACK_ARGUMENT = 16 };

void emit_receives(Emitter *e, Node *first)
{
    MoveList moves = { 0 };
    for (Node *node = first; node->op == IR_RECEIVE; node = node->next) {
        Location location = location_unpack(node->imm);
        Move move = { place_of(node),
                      location.reg == ON_STACK ? in_memory(RBP, FIRST_STACK_ARGUMENT + (int32_t)location.offset)
                                               : in_register(location.reg),
                      NULL, node->type };
        if (!operands_equal(move.to, move.from))
            VECTOR_PUSH(&e->c->arena, moves, move);
    }
    emit_moves(e, &moves);
    for (Node *node = first; node->op == IR_RECEIVE; node = node->next)
        if (node->interval->reg != NO_REGISTER)
            define(e, node, node->interval->reg);
}

// Puts the arguments in place, and gives the operand to call through. Only rax may be part of it.
static Operand pass_arguments(Emitter *e, const Node *node)
{
    const CallSite *call = node->data;
    MoveList moves = { 0 };
    for (uint32_t i = 0; i < call->argument_count; i++) {
        Location location = call->locations[i];
        add_move(e, &moves,
                 location.reg == ON_STACK ? in_memory(RSP, (int32_t)location.offset) : in_register(location.reg),
                 node->in[i]);
    }
    if (!call->slot)
        add_move(e, &moves, in_register(RAX), node->in[call->argument_count]);
    emit_moves(e, &moves);
    clear_upper_halves(e);
    return call->slot                ? at_address(call->slot)
           : call->is_through_memory ? in_memory(RAX, call->target_offset)
                                     : in_register(RAX);
}

static void call_blocking(Emitter *e, Operand target)
{
    Assembler *a = &e->a;
    asm_load(a, IR_I64, R11, target);
    asm_load_immediate(a, RAX, VECTOR_ARGUMENT_REGISTERS); // a variadic callee reads this
    asm_store(a, IR_I64, in_context(CONTEXT_OFFSET(blocked_frame)), RBP);
    asm_store(a, IR_I64, in_context(CONTEXT_OFFSET(blocked_sp)), RSP);
    asm_instruction(a, X_INDIRECT_GROUP, SIZE_32, EXT_CALL, in_register(R11));
    asm_store_immediate(a, SIZE_64, in_context(CONTEXT_OFFSET(blocked_sp)), 0);
    emit_poll(e);
}

void emit_call_node(Emitter *e, Node *node)
{
    Assembler *a = &e->a;
    const CallSite *call = node->data;
    const IntervalList *saved = &e->allocation.saved_across[node->index];
    FOR_EACH (interval, *saved)
        if ((*interval)->home && !(*interval)->is_saved_when_defined)
            asm_store(a, (*interval)->type, interval_home(*interval), (*interval)->reg);
    Operand target = pass_arguments(e, node);
    if (call->blocks_thread)
        call_blocking(e, target);
    else
        asm_instruction(a, X_INDIRECT_GROUP, SIZE_32, EXT_CALL, target);
    if (node->next->op == IR_UNREACHABLE)
        return;
    if (!call->is_native)
        asm_alu_immediate(a, ALU_SUB, SIZE_64, in_register(RSP), (int32_t)abi_popped_bytes(call->stack_bytes));
    if (call->may_leave_exception) {
        asm_alu_immediate(a, ALU_CMP, SIZE_64, in_context(CONTEXT_OFFSET(pending)), 0);
        asm_jump(a, CC_NE, throw_label(e, ERROR_THROWN));
    }
    emit_receives(e, node->next);
    FOR_EACH (interval, *saved)
        asm_load(a, (*interval)->type, (*interval)->reg, interval_home(*interval));
}

// The callee's arguments replace this method's, ending where those end, so the return address may have to move.
void emit_tail_call(Emitter *e, Node *node)
{
    Assembler *a = &e->a;
    const CallSite *call = node->data;
    Operand target = pass_arguments(e, node);
    int32_t shift =
        (int32_t)abi_popped_bytes(e->c->incoming_stack_bytes) - (int32_t)abi_popped_bytes(call->stack_bytes);
    if (!call->stack_bytes && !shift) {
        emit_epilogue(e);
        return asm_instruction(a, X_INDIRECT_GROUP, SIZE_32, EXT_JMP, target);
    }
    // The copy may overwrite all that the frame saved, so that is read first.
    int32_t offset = 0;
    for (Register reg = RAX; reg <= R15; reg++)
        if (e->allocation.saved_registers >> reg & 1)
            asm_load(a, IR_I64, reg, in_memory(RBP, offset -= 8));
    asm_load(a, IR_I64, R10, in_memory(RBP, 8));
    asm_load(a, IR_F64, XMM15, in_memory(RBP, 0));
    for (int32_t at = (int32_t)call->stack_bytes - 8; at >= 0; at -= 8) {
        asm_load(a, IR_I64, R11, in_memory(RSP, at));
        asm_store(a, IR_I64, in_memory(RBP, FIRST_STACK_ARGUMENT + shift + at), R11);
    }
    asm_store(a, IR_I64, in_memory(RBP, 8 + shift), R10);
    asm_instruction(a, X_LEA, SIZE_64, RSP, in_memory(RBP, 8 + shift));
    asm_transfer(a, SIZE_64, RBP, XMM15);
    asm_instruction(a, X_INDIRECT_GROUP, SIZE_32, EXT_JMP, target);
}

void emit_return_node(Emitter *e, Node *node)
{
    Assembler *a = &e->a;
    MoveList moves = { 0 };
    for (uint32_t i = 0; i < node->count; i++)
        add_move(e, &moves, in_register(((const Location *)node->data)[i].reg), node->in[i]);
    emit_moves(e, &moves);
    clear_upper_halves(e);
    emit_epilogue(e);
    uint32_t popped = abi_popped_bytes(e->c->incoming_stack_bytes);
    if (e->c->method->is_native_callable) {
        asm_byte(a, X_RET);
    } else if (popped <= UINT16_MAX) {
        asm_byte(a, X_RET_POPPING);
        asm_bytes(a, popped, 2);
    } else {
        asm_push_or_pop(a, X_POP, R11);
        asm_alu_immediate(a, ALU_ADD, SIZE_64, in_register(RSP), (int32_t)popped);
        asm_instruction(a, X_INDIRECT_GROUP, SIZE_32, EXT_JMP, in_register(R11));
    }
}
