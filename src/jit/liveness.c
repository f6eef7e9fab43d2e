#include "jit/liveness.h"

typedef struct {
    const IlBody *il;
    Liveness live;
    uint32_t argument_count, variable_count;
    uint64_t *set;
} Analysis;

static uint64_t *set_at(const Analysis *a, size_t offset) { return &a->live.bits[offset * a->live.words]; }

static void include(const Analysis *a, int64_t offset)
{
    for (uint32_t i = 0; (uint64_t)offset < a->il->code.size && i < a->live.words; i++)
        a->set[i] |= set_at(a, (size_t)offset)[i];
}

static bool overwrites(const Analysis *a, const IlInstruction *it)
{
    IlInstruction next;
    return it->opcode == IL_STARG || it->opcode == IL_STLOC ||
           (it->opcode == IL_LDLOCA && il_decode(a->il->code, it->next, &next) && next.opcode == IL_INITOBJ);
}

static void find_live_before(const Analysis *a, const IlInstruction *it)
{
    memset(a->set, it->opcode == IL_JMP ? UINT8_MAX : 0, a->live.words * sizeof *a->set);
    if (!il_ends_flow(it->opcode))
        include(a, it->next);
    if (il_is_branch(it->opcode))
        include(a, it->operand);
    for (uint32_t i = 0; it->opcode == IL_SWITCH && i < it->operand; i++)
        include(a, il_switch_target(a->il->code, it, i));
    uint64_t number = (uint64_t)it->operand + (it->opcode <= IL_STARG ? 0 : a->argument_count);
    if (it->opcode >= IL_LDARG && it->opcode <= IL_STLOC && number < a->variable_count) {
        uint64_t bit = (uint64_t)1 << (number % 64), *word = &a->set[number / 64];
        *word = overwrites(a, it) ? *word & ~bit : *word | bit;
    }
    for (const IlClause *clause = a->il->clauses; clause < a->il->clauses + a->il->clause_count; clause++) {
        if (it->offset - clause->try_start >= clause->try_length)
            continue;
        include(a, clause->handler_start);
        include(a, clause->kind == CLAUSE_FILTER ? clause->filter_start : clause->handler_start);
    }
}

Liveness liveness_of(const MethodBody *body, uint32_t argument_count, Arena *arena)
{
    Analysis a = { &body->il, .argument_count = argument_count, .variable_count = argument_count + body->local_count };
    a.live.words = a.variable_count / 64 + 1;
    a.live.bits = NEW_ARRAY(arena, uint64_t, (a.il->code.size + 1) * a.live.words);
    a.set = NEW_ARRAY(arena, uint64_t, a.live.words);
    VECTOR(IlInstruction) instructions = { 0 };
    IlInstruction it;
    for (uint32_t offset = 0; il_decode(a.il->code, offset, &it); offset = it.next)
        VECTOR_PUSH(arena, instructions, it);
    for (bool changed = true; changed;) {
        changed = false;
        for (uint32_t i = instructions.count; i--;) {
            uint64_t *known = set_at(&a, instructions.items[i].offset);
            find_live_before(&a, &instructions.items[i]);
            changed |= memcmp(known, a.set, a.live.words * sizeof *a.set) != 0;
            memcpy(known, a.set, a.live.words * sizeof *a.set);
        }
    }
    return a.live;
}
