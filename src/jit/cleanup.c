// Passes that only take things away: jump threading, and the removal of dead code and of needless polls and barriers.
#include "jit/ir.h"

static void count_uses(Compile *c)
{
    FOR_EACH_BLOCK (block, c->blocks)
        FOR_EACH_NODE (node, block)
            for (uint32_t i = 0; i < node->count; i++)
                node->in[i]->uses++;
}

// Where a block that only tests its one phi goes when entered from the given predecessor, or NULL if that depends.
static Block *known_destination(Block *block, uint32_t predecessor)
{
    const Node *phi = block->first, *branch = block->last;
    Outcome outcome = ir_evaluate(branch->cond, phi->in[predecessor], branch->in[1]);
    return outcome == OUTCOME_UNKNOWN ? NULL : block->successors[!outcome];
}

static void copy_edge(Compile *c, const Block *block, Block *from, uint32_t successor, Block *to)
{
    uint32_t old_edge = ir_predecessor_index(to, block);
    for (Node *phi = to->first; phi->op == IR_PHI; phi = phi->next)
        ir_add_phi_input(c, phi, phi->in[old_edge]);
    ir_link(c, from, successor, to);
}

// A comparison that was inlined can then decide the branch itself, although a call's result meets it in the phi.
static void copy_test(Compile *c, Block *block, Block *from, Node *value)
{
    const Node *branch = block->last;
    ir_unlink(from, block);
    ir_remove(from->last);
    Node *test = IR_NODE(c, IR_BRANCH, IR_VOID, value, branch->in[1]);
    test->cond = branch->cond;
    test->data = branch->data;
    c->block = from;
    ir_end_block(c, test, 2);
    for (uint32_t i = 0; i < 2; i++)
        copy_edge(c, block, from, i, block->successors[i]);
}

static void thread_block(Compile *c, Block *block);

static void thread_through(Compile *c, Block *block)
{
    for (uint32_t i = block->predecessors.count; i--;) {
        Block *from = block->predecessors.items[i], *to = known_destination(block, i);
        Node *value = block->first->in[i];
        if (!to && is_guided(c) && from->last->op == IR_JUMP &&
            (value->op == IR_COMPARE || (value->op == IR_PHI && value->block == from)) &&
            block->successors[0] != block && block->successors[1] != block) {
            copy_test(c, block, from, value);
            thread_block(c, from);
        }
        if (!to || to == block || from->successor_count > 2)
            continue;
        bool is_duplicate = from->successor_count == 2 && (from->successors[0] == to || from->successors[1] == to ||
                                                           from->successors[0] == from->successors[1]);
        if (is_duplicate)
            continue;
        ir_unlink(from, block);
        copy_edge(c, block, from, from->successors[0] != block, to);
    }
}

static void thread_block(Compile *c, Block *block)
{
    Node *phi = block->first, *branch = block->last;
    if (phi->op != IR_PHI || branch->op != IR_BRANCH || branch->in[0] != phi || !ir_is_const(branch->in[1]))
        return;
    while (phi->next != branch && ir_has(phi->next, OP_PURE) && !phi->next->uses) {
        for (uint32_t i = 0; i < phi->next->count; i++)
            phi->next->in[i]->uses--;
        ir_remove(phi->next);
    }
    if (phi->next == branch && phi->uses == 1)
        thread_through(c, block);
}

// An inlined predicate merges its results in a phi, only for its caller to branch on that. This runs while variables
// are still in slots, when no other phi is in the way.
void thread_jumps(Compile *c)
{
    count_uses(c);
    FOR_EACH_BLOCK (block, c->blocks)
        thread_block(c, block);
}

typedef VECTOR(Node *) NodeList;

static bool is_removable(const Node *node)
{
    if (node->op == IR_NEW)
        return !(((Type *)node->data)->flags & TYPE_HAS_FINALIZER);
    if (node->op == IR_LOAD)
        return node->in[0]->op == IR_SLOT || (node->alias != ALIAS_VOLATILE && !(node->flags & NODE_MAY_FAULT));
    return ir_has(node, OP_PURE | OP_REMOVABLE);
}

// The object or slot that a node does nothing but write to, or NULL. Such a node matters only if its target does.
static Node *written_target(const Node *node)
{
    if (!ir_is_write(node))
        return NULL;
    Node *target = node->in[0];
    if (target->op == IR_ADD && ir_is_const(ir_resolve(target->in[1])))
        target = ir_resolve(target->in[0]);
    bool may_fault = node->op == IR_COPY && node->in[1]->op != IR_SLOT;
    return !may_fault && (target->op == IR_SLOT || (target->op == IR_NEW && is_removable(target))) ? target : NULL;
}

static void mark_live(Compile *c, NodeList *work, Node *root)
{
    root->flags |= NODE_MARKED;
    VECTOR_PUSH(&c->arena, *work, root);
    while (work->count) {
        Node *node = work->items[--work->count];
        for (uint32_t i = 0; i < node->count; i++) {
            Node *input = node->in[i];
            input->uses++;
            if (input->op == IR_SLOT)
                c->slots.items[input->index].is_used = true;
            if (input->block && !(input->flags & NODE_MARKED)) {
                input->flags |= NODE_MARKED;
                VECTOR_PUSH(&c->arena, *work, input);
            }
        }
    }
}

static bool target_is_live(const Compile *c, const Node *target)
{
    if (target->op != IR_SLOT)
        return target->flags & NODE_MARKED;
    return c->slots.items[target->index].is_used || c->slots.items[target->index].stays_in_memory;
}

void remove_dead_code(Compile *c)
{
    NodeList work = { 0 }, roots = { 0 }, writes = { 0 };
    FOR_EACH (slot, c->slots)
        slot->is_used = false;
    FOR_EACH_BLOCK (block, c->blocks)
        FOR_EACH_NODE (node, block) {
            ir_resolve_inputs(node);
            node->flags &= ~NODE_MARKED;
            node->uses = 0;
            if (written_target(node))
                VECTOR_PUSH(&c->arena, writes, node);
            else if (!is_removable(node))
                VECTOR_PUSH(&c->arena, roots, node);
        }
    FOR_EACH (root, roots)
        if (!((*root)->flags & NODE_MARKED))
            mark_live(c, &work, *root);
    for (bool progress = true; progress;) {
        progress = false;
        for (uint32_t i = writes.count; i--;) {
            Node *write = writes.items[i];
            if (!(write->flags & NODE_MARKED) && target_is_live(c, written_target(write))) {
                mark_live(c, &work, write);
                progress = true;
            }
        }
    }
    FOR_EACH_BLOCK (block, c->blocks)
        FOR_EACH_NODE (node, block)
            if (!(node->flags & NODE_MARKED))
                ir_remove(node);
}

// Keeps a poll that every trip along the back edge passes. Fails if there is none.
static bool keep_poll_of(const Block *latch, const Block *header, Node *const *polls)
{
    Node *nearest = NULL;
    for (const Block *block = latch; block != header->dominator; block = block->dominator) {
        if (polls[block->order] && !polls[block->order]->imm)
            return true;
        nearest = polls[block->order] ?: nearest;
    }
    if (nearest)
        nearest->imm = 0;
    return nearest;
}

// Whether the block, which every trip passes, ends the loop after a few trips of a counter between constants.
static bool ends_briefly(const Block *block, const Block *header, const Block *latch)
{
    enum { MAX_TRIPS = 64 };
    const Node *test = block->last;
    if (test->op != IR_BRANCH || test->cond != COND_LT || !ir_is_const(test->in[1]) ||
        header->predecessors.count != 2 || !ir_dominates(block->successors[0], latch) ||
        block->successors[0]->predecessors.count != 1)
        return false;
    const Node *counter = test->in[0];
    if (counter->op != IR_PHI || counter->block != header || counter->type != IR_I32)
        return false;
    uint32_t back = ir_predecessor_index(header, latch);
    const Node *next = counter->in[back], *start = counter->in[!back];
    return next->op == IR_ADD && next->in[0] == counter && ir_is_int(next->in[1], 1) && ir_is_const(start) &&
           test->in[1]->imm - start->imm <= MAX_TRIPS;
}

// Only the innermost of a nest may go without, or the trips would multiply.
static bool is_brief(const Compile *c, const Block *header, const Block *latch)
{
    for (uint32_t order = header->order + 1; order <= latch->order; order++)
        FOR_EACH_BLOCK (from, c->ordered.items[order]->predecessors)
            if (from->order >= order)
                return false;
    for (const Block *block = latch; block != header->dominator; block = block->dominator)
        if (ends_briefly(block, header, latch))
            return true;
    return false;
}

// Every target of a backward branch has one, but many such are no loop once their method is inlined.
void remove_spare_polls(Compile *c)
{
    Node **polls = NEW_ARRAY(&c->arena, Node *, c->ordered.count);
    FOR_EACH_BLOCK (block, c->ordered)
        FOR_EACH_NODE (node, block)
            if (node->op == IR_POLL && (!polls[block->order] || !node->imm))
                polls[block->order] = node;
    for (uint32_t order = c->ordered.count, kept_from = order; order--;) {
        const Block *header = c->ordered.items[order];
        FOR_EACH_BLOCK (latch, header->predecessors) {
            if (latch->order < order || header->is_fast ||
                (ir_dominates(header, latch) && (is_brief(c, header, latch) || keep_poll_of(latch, header, polls))))
                continue;
            // Any cycle has an earliest block, with such an edge to it.
            for (uint32_t later = order; later < kept_from; later++)
                if (polls[later])
                    polls[later]->imm = 0;
            kept_from = order;
        }
    }
    FOR_EACH_BLOCK (block, c->ordered)
        FOR_EACH_NODE (node, block)
            if (node->op == IR_POLL && node->imm)
                ir_remove(node);
}

// `fresh` is the object allocated since the last safepoint, which is certainly young.
static bool needs_barrier(const Node *write, const Node *fresh)
{
    const Node *base = ir_address_root(write->in[0]);
    return base != fresh && base->op != IR_SLOT && base->op != IR_CONTEXT &&
           !(write->op == IR_STORE && ir_is_int(write->in[1], 0));
}

void elide_barriers(Compile *c)
{
    FOR_EACH_BLOCK (block, c->blocks) {
        const Node *fresh = NULL;
        FOR_EACH_NODE (node, block) {
            if (ir_has(node, OP_SAFEPOINT))
                fresh = node->op == IR_NEW || node->op == IR_NEW_ARRAY ? node : NULL;
            if ((node->op == IR_STORE || node->op == IR_COPY) && node->scalar == SCALAR_REF &&
                !needs_barrier(node, fresh))
                node->flags |= NODE_NO_BARRIER;
        }
    }
}
