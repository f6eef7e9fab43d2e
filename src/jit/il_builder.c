#include "jit/il_builder.h"
#include "types/known.h"

void il_emit_int(IlBuilder *il, IlOpcode opcode, int64_t operand)
{
    if (opcode >= IL_ARGLIST)
        VECTOR_PUSH(&il->arena, il->code, IL_TWO_BYTE_PREFIX);
    VECTOR_PUSH(&il->arena, il->code, (uint8_t)opcode);
    for (uint32_t i = 0; i < il_operand_size(opcode); i++)
        VECTOR_PUSH(&il->arena, il->code, (uint8_t)((uint64_t)operand >> (8 * i)));
}

void il_emit(IlBuilder *il, IlOpcode opcode) { il_emit_int(il, opcode, 0); }

Token il_operand(IlBuilder *il, MdTable table, void *operand)
{
    VECTOR_PUSH(&il->arena, il->operands, operand);
    return token_make(table, il->operands.count - 1);
}

void il_emit_type(IlBuilder *il, IlOpcode opcode, Type *type)
{
    il_emit_int(il, opcode, il_operand(il, TABLE_TYPE_DEF, type));
}
void il_emit_method(IlBuilder *il, IlOpcode opcode, Method *method)
{
    il_emit_int(il, opcode, il_operand(il, TABLE_METHOD, method));
}
void il_emit_field(IlBuilder *il, IlOpcode opcode, Field *field)
{
    il_emit_int(il, opcode, il_operand(il, TABLE_FIELD, field));
}
void il_emit_calli(IlBuilder *il, Signature *signature)
{
    il_emit_int(il, IL_CALLI, il_operand(il, TABLE_SIGNATURE, signature));
}
void il_emit_pointer(IlBuilder *il, const void *pointer) { il_emit_int(il, IL_LDC_I8, address32(pointer)); }

void il_emit_arguments(IlBuilder *il, uint32_t first, uint32_t end)
{
    for (uint32_t i = first; i < end; i++)
        il_emit_int(il, IL_LDARG, i);
}

Signature *signature_with_first(const void *near, const Signature *signature, Type *first)
{
    Signature *wider = signature_new(near, SIG_DEFAULT, signature->result, NULL, signature->count + 1u);
    wider->params[0] = first;
    memcpy(wider->params + 1, signature->params, signature->count * sizeof(Type *));
    return wider;
}

void il_emit_runtime_address(IlBuilder *il, const void *address)
{
    il_emit_pointer(il, loader_runtime_cell(il->near, address));
    il_emit(il, IL_LDIND_I);
}

void il_emit_runtime_calli(IlBuilder *il, const Signature *signature)
{
    Signature *native =
        signature_has_this(signature)
            ? signature_with_first(il->near, signature, known_type(KNOWN_INTPTR))
            : signature_new(il->near, SIG_DEFAULT, signature->result, signature->params, signature->count);
    native->convention = SIG_CDECL;
    native->suppresses_transition = native->may_leave_exception = true;
    il_emit_calli(il, native);
}

void il_emit_runtime_call(IlBuilder *il, const void *function, const Signature *signature)
{
    il_emit_runtime_address(il, function);
    il_emit_runtime_calli(il, signature);
}

uint32_t il_local(IlBuilder *il, Type *type, bool is_pinned)
{
    VECTOR_PUSH(&il->arena, il->locals, { type, is_pinned });
    return il->locals.count - 1;
}

IlLabel il_label(IlBuilder *il)
{
    VECTOR_PUSH(&il->arena, il->labels, 0);
    return (IlLabel){ il->labels.count - 1 };
}

void il_bind(IlBuilder *il, IlLabel label) { il->labels.items[label.index] = il->code.count; }

void il_emit_branch(IlBuilder *il, IlOpcode opcode, IlLabel target)
{
    il_emit_int(il, opcode, target.index);
    VECTOR_PUSH(&il->arena, il->branches, il->code.count);
}

static void add_clause(IlBuilder *il, ClauseKind kind, uint32_t try_start, uint32_t handler_start, Token caught)
{
    VECTOR_PUSH(&il->arena, il->clauses,
                { .kind = kind,
                  .try_start = try_start,
                  .try_length = handler_start - try_start,
                  .handler_start = handler_start,
                  .handler_length = il->code.count - handler_start,
                  .catch_type = caught });
}

void il_end_finally(IlBuilder *il, uint32_t try_start, uint32_t handler_start)
{
    il_emit(il, IL_ENDFINALLY);
    add_clause(il, CLAUSE_FINALLY, try_start, handler_start, 0);
}

void il_end_catch(IlBuilder *il, uint32_t try_start, uint32_t handler_start, Type *caught, IlLabel after)
{
    il_emit_branch(il, IL_LEAVE, after);
    add_clause(il, CLAUSE_CATCH, try_start, handler_start, il_operand(il, TABLE_TYPE_DEF, caught));
}

void il_discard(IlBuilder *il) { arena_release(&il->arena); }

#define SAVED(vector) loader_copy(il->near, (vector).items, (vector).count * sizeof *(vector).items)

MethodBody *il_finish(IlBuilder *il)
{
    FOR_EACH (end, il->branches) {
        uint8_t *operand = il->code.items + *end - sizeof(uint32_t);
        write_u32(operand, il->labels.items[read_u32(operand)] - *end);
    }
    MethodBody *body = LOADER_NEW(il->near, MethodBody);
    *body = (MethodBody){ .il = { .code = { SAVED(il->code), il->code.count },
                                  .clauses = SAVED(il->clauses),
                                  .clause_count = il->clauses.count,
                                  .init_locals = true },
                          .locals = SAVED(il->locals),
                          .local_count = il->locals.count,
                          .operands = SAVED(il->operands),
                          .operand_count = il->operands.count };
    il_discard(il);
    return body;
}

Method *il_finish_stub(IlBuilder *il, Type *owner, const char *name, Signature *signature)
{
    Method *stub = method_new_synthetic(il->near, METHOD_STUB, owner, name, signature_save(il->near, signature));
    stub->body = il_finish(il);
    return stub;
}
