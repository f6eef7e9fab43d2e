// LLVM may compute part of an address early, such as array - 8000 + 8k, and then forget the array. The collector would
// not see that as a reference. So a pointer that is indexed, or stepped, beyond a safepoint is also kept in the frame.
#include "jit/llvm/writer.h"

typedef struct {
    bool *is_pinned;
    uint32_t *epochs; // by node id; no safepoint lies between two places of the same epoch
} Pins;

static void number_epochs(Compile *c, uint32_t *epochs)
{
    uint32_t last = 0;
    FOR_EACH_BLOCK (block, c->ordered) {
        uint32_t epoch = 0;
        FOR_EACH_BLOCK (from, block->predecessors) {
            // The fast copy of a loop has a safepoint only if it allocates.
            bool is_back = from->order >= block->order, is_quiet = is_back && block->is_fast;
            for (uint32_t order = block->order; is_quiet && order <= from->order; order++)
                FOR_EACH_NODE (node, c->ordered.items[order])
                    is_quiet &= !node->block->is_fast || !ir_has(node, OP_SAFEPOINT);
            if (!is_quiet)
                epoch = is_back || (epoch && epoch != epochs[from->last->id]) ? ++last : epochs[from->last->id];
        }
        epoch = epoch ?: ++last;
        FOR_EACH_NODE (node, block)
            epochs[node->id] = epoch = ir_has(node, OP_SAFEPOINT) ? ++last : epoch;
    }
}

static void note_address(const Pins *p, const Node *address, const Node *user)
{
    bool is_indexed = false;
    for (; address->op == IR_ADD; address = address->in[0])
        is_indexed |= !ir_is_const(address->in[1]);
    if (is_indexed && address->block && address->op != IR_CONTEXT)
        p->is_pinned[address->id] |= p->epochs[address->id] != p->epochs[user->id];
}

static void note_stepping(const Pins *p, const Node *phi)
{
    bool is_stepped = false;
    for (uint32_t i = 0; i < phi->count; i++)
        is_stepped |= (phi->in[i]->op == IR_ADD || phi->in[i]->op == IR_SUB) && phi->in[i]->in[0] == phi;
    for (uint32_t i = 0; is_stepped && i < phi->count; i++)
        if (phi->in[i]->block && phi->block->predecessors.items[i]->order < phi->block->order)
            p->is_pinned[phi->in[i]->id] = true;
}

const bool *find_pins(Compile *c)
{
    Pins p = { NEW_ARRAY(&c->arena, bool, c->node_count), NEW_ARRAY(&c->arena, uint32_t, c->node_count) };
    number_epochs(c, p.epochs);
    FOR_EACH_BLOCK (block, c->ordered)
        FOR_EACH_NODE (node, block) {
            if (node->op < IR_LOAD || node->op > IR_COMPARE_EXCHANGE)
                continue;
            for (uint32_t i = 0; i < 1u + (node->op == IR_COPY); i++) {
                note_address(&p, node->in[i], node);
                if (node->in[i]->op == IR_PHI)
                    note_stepping(&p, node->in[i]);
            }
        }
    return p.is_pinned;
}
