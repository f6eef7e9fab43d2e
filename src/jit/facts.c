#include "jit/facts.h"

// Bounds the time spent on a value that is compared all over a large method.
enum { MAX_FACTS_CONSULTED = 24 };

// The five ways in which two integers can be related: equal, or less or greater as signed and as unsigned.
enum { EQUAL = 1, LESS_BELOW = 2, LESS_ABOVE = 4, GREATER_BELOW = 8, GREATER_ABOVE = 16, ANY_RELATION = 31 };

typedef struct Fact {
    struct Fact *next;
    Block *block;
    Node *other;
    Condition cond;
} Fact;

static unsigned relations(Condition cond)
{
    static const uint8_t masks[] = { [COND_EQ] = EQUAL,
                                     [COND_LT] = LESS_BELOW | LESS_ABOVE,
                                     [COND_LE] = EQUAL | LESS_BELOW | LESS_ABOVE,
                                     [COND_ULT] = LESS_BELOW | GREATER_BELOW,
                                     [COND_ULE] = EQUAL | LESS_BELOW | GREATER_BELOW };
    return cond & 1 ? ANY_RELATION ^ masks[cond ^ 1] : masks[cond];
}

static void attach(Compile *c, Block *block, Condition cond, Node *node, Node *other)
{
    if (ir_has(node, OP_FLOATS))
        return;
    Fact *fact = NEW(&c->arena, Fact);
    *fact = (Fact){ node->facts, block, other, cond };
    node->facts = fact;
}

void facts_add(Compile *c, Block *block, Condition cond, Node *a, Node *b)
{
    if (!ir_is_integer(a->type))
        return;
    attach(c, block, cond, a, b);
    attach(c, block, condition_swap(cond), b, a);
}

// Collects the most recent of the node's facts that hold in `block`.
static size_t facts_at(const Block *block, const Node *node, const Fact *out[MAX_FACTS_CONSULTED])
{
    size_t count = 0, consulted = 0;
    for (const Fact *fact = ir_has(node, OP_FLOATS) ? NULL : node->facts; fact && consulted++ < MAX_FACTS_CONSULTED;
         fact = fact->next)
        if (ir_dominates(fact->block, block))
            out[count++] = fact;
    return count;
}

static Range constrain(Range range, Condition cond, Range other)
{
    if ((cond == COND_ULT || cond == COND_ULE) && other.low >= 0)
        range.low = range.low < 0 ? 0 : range.low;
    if (cond >= COND_ULT) {
        if (range.low < 0 || other.low < 0)
            return range;
        cond -= COND_ULT - COND_LT;
    }
    bool is_strict = cond == COND_LT || cond == COND_GT;
    if ((cond == COND_EQ || cond == COND_LT || cond == COND_LE) && other.high > INT64_MIN &&
        other.high - is_strict < range.high)
        range.high = other.high - is_strict;
    if ((cond == COND_EQ || cond == COND_GT || cond == COND_GE) && other.low < INT64_MAX &&
        other.low + is_strict > range.low)
        range.low = other.low + is_strict;
    if (cond == COND_NE && other.low == other.high && other.low == range.low && range.low < range.high)
        range.low++;
    return range;
}

Range facts_range(const Block *block, const Node *node)
{
    Range range = ir_range(node);
    const Fact *facts[MAX_FACTS_CONSULTED];
    for (size_t i = facts_at(block, node, facts); i--;)
        range = constrain(range, facts[i]->cond, ir_range(facts[i]->other));
    return range;
}

Outcome facts_decide(const Block *block, Condition cond, Node *a, Node *b)
{
    if (!ir_is_integer(a->type) || ir_has(a, OP_FLOATS) || (!a->facts && (ir_has(b, OP_FLOATS) || !b->facts)))
        return OUTCOME_UNKNOWN;
    unsigned possible = ANY_RELATION;
    const Fact *facts[MAX_FACTS_CONSULTED];
    for (size_t i = facts_at(block, a, facts); i--;)
        if (facts[i]->other == b)
            possible &= relations(facts[i]->cond);
    Range left = facts_range(block, a), right = facts_range(block, b);
    if (left.low >= 0)
        possible &= ~(unsigned)LESS_ABOVE;
    if (right.low >= 0)
        possible &= ~(unsigned)GREATER_BELOW;
    if (!(possible & ~relations(cond)) || !(possible & relations(cond)))
        return possible & relations(cond) ? OUTCOME_TRUE : OUTCOME_FALSE;
    return range_compare(cond, left, right);
}

// Whether reaching `block` means having passed a test that `phi` is less than something, as a signed number.
static bool is_guarded(const Node *phi, const Block *block)
{
    for (; block && block != phi->block; block = block->dominator) {
        const Block *tester = block->predecessors.count == 1 ? block->predecessors.items[0] : NULL;
        if (!tester || tester->last->op != IR_BRANCH || !ir_is_integer(tester->last->in[0]->type))
            continue;
        const Node *branch = tester->last;
        Condition cond = tester->successors[0] == block ? branch->cond : condition_negate(branch->cond, IR_I32);
        if ((cond == COND_LT && ir_resolve(branch->in[0]) == phi) ||
            (cond == COND_GT && ir_resolve(branch->in[1]) == phi))
            return true;
    }
    return false;
}

void facts_note_induction(Node *phi)
{
    if (!ir_is_integer(phi->type))
        return;
    for (uint32_t i = 0; i < phi->count; i++) {
        const Node *input = phi->in[i];
        bool is_step = input->op == IR_ADD && ir_resolve(input->in[0]) == phi && ir_is_int(ir_resolve(input->in[1]), 1);
        if (is_step ? !is_guarded(phi, input->block) : ir_range(input).low < 0)
            return;
    }
    phi->flags |= NODE_NOT_NEGATIVE;
}
