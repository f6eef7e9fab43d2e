// Blocks and edges, their order, dominators and loops.
#include "jit/ir.h"

enum { UNVISITED = UINT32_MAX, VISITING = UINT32_MAX - 1 };

Block *ir_new_block(Compile *c)
{
    Block *block = NEW(&c->arena, Block);
    block->id = c->block_count++;
    VECTOR_PUSH(&c->arena, c->blocks, block);
    return block;
}

void ir_end_block(Compile *c, Node *terminator, uint32_t successor_count)
{
    ir_insert(c->block, NULL, terminator);
    c->block->successors = NEW_ARRAY(&c->arena, Block *, successor_count);
    c->block->successor_count = successor_count;
    c->block = NULL;
}

void ir_link(Compile *c, Block *from, uint32_t successor, Block *to)
{
    from->successors[successor] = to;
    VECTOR_PUSH(&c->arena, to->predecessors, from);
}

void ir_jump(Compile *c, Block *to)
{
    Block *from = c->block;
    ir_end_block(c, ir_node(c, IR_JUMP, IR_VOID, 0, NULL), 1);
    ir_link(c, from, 0, to);
}

void ir_branch(Compile *c, Condition cond, Node *a, Node *b, Block *if_true, Block *if_false)
{
    Block *from = c->block;
    Node *branch = IR_NODE(c, IR_BRANCH, IR_VOID, a, b);
    branch->cond = cond;
    ir_end_block(c, branch, 2);
    ir_link(c, from, 0, if_true);
    ir_link(c, from, 1, if_false);
}

Node *ir_new_phi(Compile *c, Block *block, IrType type)
{
    Node *phi = ir_node(c, IR_PHI, type, 0, NULL);
    phi->index = block->predecessors.count; // its capacity
    phi->in = NEW_ARRAY(&c->arena, Node *, phi->index);
    ir_insert(block, block->first, phi);
    return phi;
}

void ir_add_phi_input(Compile *c, Node *phi, Node *input)
{
    if (phi->count == UINT16_MAX) {
        error_set(c->err, ERROR_INVALID_PROGRAM, "Method '%s' has more than %u branches to one place.",
                  method_display_name(c->method), UINT16_MAX);
        longjmp(c->failure, 1);
    }
    if (phi->count == phi->index)
        phi->in = vector_grow(&c->arena, phi->in, &phi->index, sizeof(Node *));
    phi->in[phi->count++] = input;
}

uint32_t ir_predecessor_index(const Block *block, const Block *predecessor)
{
    uint32_t index = 0;
    while (block->predecessors.items[index] != predecessor)
        index++;
    return index;
}

void ir_unlink(Block *from, Block *to)
{
    uint32_t index = ir_predecessor_index(to, from);
    to->predecessors.items[index] = to->predecessors.items[--to->predecessors.count];
    for (Node *phi = to->first; phi && phi->op == IR_PHI; phi = phi->next)
        phi->in[index] = phi->in[--phi->count];
}

void ir_take_predecessors(Block *fresh, Block *old)
{
    SWAP(fresh->predecessors, old->predecessors);
    FOR_EACH_BLOCK (predecessor, fresh->predecessors)
        for (uint32_t i = 0; i < predecessor->successor_count; i++)
            if (predecessor->successors[i] == old)
                predecessor->successors[i] = fresh;
}

void ir_keep_one_successor(Block *block, uint32_t successor)
{
    for (uint32_t i = 0; i < block->successor_count; i++)
        if (i != successor)
            ir_unlink(block, block->successors[i]);
    block->successors[0] = block->successors[successor];
    block->successor_count = 1;
    block->last->op = IR_JUMP;
    block->last->count = 0;
}

void ir_copy_block(Compile *c, Block *block)
{
    c->block = block->twin = ir_new_block(c);
    c->block->is_cold = block->is_cold;
    FOR_EACH_NODE (node, block) {
        node->twin = ir_duplicate(c, node);
        if (node == block->last)
            ir_end_block(c, node->twin, block->successor_count);
        else
            ir_insert(c->block, NULL, node->twin);
    }
}

static void link_copy(Compile *c, const Block *block, const Block *end, Block *new_end)
{
    FOR_EACH_NODE (node, block->twin)
        for (uint32_t i = 0; i < node->count; i++)
            if (node->in[i]->block && node->in[i]->block->twin)
                node->in[i] = node->in[i]->twin;
    FOR_EACH_BLOCK (predecessor, block->predecessors)
        if (predecessor->twin)
            VECTOR_PUSH(&c->arena, block->twin->predecessors, predecessor->twin);
    for (uint32_t i = 0; i < block->successor_count; i++)
        if (block->successors[i] == end)
            ir_link(c, block->twin, i, new_end);
        else
            block->twin->successors[i] = block->successors[i]->twin;
}

// Each is its own twin for now. Fails if one has no end yet, or can be entered from elsewhere.
static bool gather_ahead(Compile *c, Block *start, const Block *end, Blocks *found)
{
    VECTOR_PUSH(&c->arena, *found, start->twin = start);
    for (uint32_t next = 0; next < found->count; next++) {
        const Block *block = found->items[next];
        if (!block->last || !ir_has(block->last, OP_ENDS_BLOCK))
            return false;
        for (uint32_t i = 0; i < block->successor_count; i++) {
            Block *to = block->successors[i];
            if (!to)
                return false;
            if (to != end && !to->twin)
                VECTOR_PUSH(&c->arena, *found, to->twin = to);
        }
    }
    FOR_EACH_BLOCK (block, *found)
        FOR_EACH_BLOCK (predecessor, block->predecessors)
            if (!predecessor->twin && (block != start || block->first->op == IR_PHI))
                return false;
    return true;
}

bool ir_copy_ahead(Compile *c, Block *from, Block *end, Block *new_end)
{
    Block *start = from->successors[0];
    Blocks originals = { 0 };
    bool is_closed = gather_ahead(c, start, end, &originals);
    if (is_closed) {
        FOR_EACH_BLOCK (block, originals)
            ir_copy_block(c, block);
        FOR_EACH_BLOCK (block, originals)
            link_copy(c, block, end, new_end);
        ir_unlink(from, start);
        ir_link(c, from, 0, start->twin);
    }
    FOR_EACH_BLOCK (block, originals)
        block->twin = NULL;
    return is_closed;
}

typedef struct {
    Block *block;
    uint32_t next_successor;
} Visit;

static void append_postorder(Compile *c, Block *root, Visit *stack)
{
    uint32_t depth = 0;
    root->order = VISITING;
    stack[depth++] = (Visit){ root, 0 };
    while (depth) {
        Visit *top = &stack[depth - 1];
        if (top->next_successor == top->block->successor_count) {
            VECTOR_PUSH(&c->arena, c->ordered, stack[--depth].block);
            continue;
        }
        Block *successor = top->block->successors[top->next_successor++];
        if (successor->order == UNVISITED) {
            successor->order = VISITING;
            stack[depth++] = (Visit){ successor, 0 };
        }
    }
}

static void drop_unreachable(Compile *c)
{
    uint32_t kept = 0;
    FOR_EACH_BLOCK (block, c->blocks) {
        if (block->order != UNVISITED)
            c->blocks.items[kept++] = block;
        else
            for (uint32_t i = 0; i < block->successor_count; i++)
                ir_unlink(block, block->successors[i]);
    }
    c->blocks.count = kept;
}

// NULL stands for the root above the entry and the landings.
static Block *common_dominator(Block *a, Block *b)
{
    while (a != b && a && b) {
        if (a->order > b->order)
            a = a->dominator;
        else
            b = b->dominator;
    }
    return a == b ? a : NULL;
}

// Cooper, Harvey and Kennedy's iteration. A block that is its own dominator has not been reached yet.
static void find_dominators(Compile *c)
{
    FOR_EACH_BLOCK (block, c->ordered)
        block->dominator = block->predecessors.count ? block : NULL;
    for (bool changed = true, has_loop = false; changed; changed &= has_loop) {
        changed = false;
        FOR_EACH_BLOCK (block, c->ordered) {
            Block *dominator = block;
            FOR_EACH_BLOCK (predecessor, block->predecessors) {
                has_loop |= predecessor->order >= block->order;
                if (predecessor->dominator != predecessor)
                    dominator = dominator == block ? predecessor : common_dominator(dominator, predecessor);
            }
            if (block->predecessors.count && dominator != block->dominator) {
                block->dominator = dominator;
                changed = true;
            }
        }
    }
}

// Gives each block an interval that contains those of the blocks it dominates.
static void number_dominator_tree(Compile *c)
{
    uint32_t *sizes = NEW_ARRAY(&c->arena, uint32_t, c->ordered.count),
             *next = NEW_ARRAY(&c->arena, uint32_t, c->ordered.count), next_root = 0;
    for (uint32_t i = c->ordered.count; i--;)
        if (sizes[i]++, c->ordered.items[i]->dominator)
            sizes[c->ordered.items[i]->dominator->order] += sizes[i];
    FOR_EACH_BLOCK (block, c->ordered) {
        uint32_t *cursor = block->dominator ? &next[block->dominator->order] : &next_root;
        block->dominator_enter = *cursor;
        block->dominator_exit = *cursor += sizes[block->order];
        next[block->order] = block->dominator_enter + 1;
    }
}

void ir_order_blocks(Compile *c)
{
    Visit *stack = NEW_ARRAY(&c->arena, Visit, c->blocks.count);
    c->ordered.count = 0;
    FOR_EACH_BLOCK (block, c->blocks)
        block->order = UNVISITED;
    FOR_EACH_BLOCK (block, c->blocks)
        if (block == c->blocks.items[0] || block->is_landing)
            append_postorder(c, block, stack);
    for (uint32_t i = 0, count = c->ordered.count; i < count; i++) {
        if (i < count / 2)
            SWAP(c->ordered.items[i], c->ordered.items[count - 1 - i]);
        c->ordered.items[i]->order = i;
    }
    drop_unreachable(c);
    find_dominators(c);
    number_dominator_tree(c);
}

static void deepen_loop(Block *header, Block **work, uint32_t *seen)
{
    enum { MAX_DEPTH = 6 };
    uint32_t count = 0, stamp = header->order + 1;
    work[count++] = header;
    seen[header->order] = stamp;
    while (count) {
        Block *block = work[--count];
        block->loop_depth += block->loop_depth < MAX_DEPTH;
        FOR_EACH_BLOCK (predecessor, block->predecessors) {
            if (predecessor->order > header->order && seen[predecessor->order] != stamp) {
                seen[predecessor->order] = stamp;
                work[count++] = predecessor;
            }
        }
    }
}

void ir_find_loops(Compile *c)
{
    Block **work = NEW_ARRAY(&c->arena, Block *, c->ordered.count);
    uint32_t *seen = NEW_ARRAY(&c->arena, uint32_t, c->ordered.count);
    FOR_EACH_BLOCK (block, c->ordered) {
        FOR_EACH_BLOCK (predecessor, block->predecessors)
            block->is_loop_header |= predecessor->order >= block->order;
        if (block->is_loop_header)
            deepen_loop(block, work, seen);
    }
}

static bool is_cold_edge(const Block *from, const Block *to)
{
    const uint32_t *counts = from->last->op == IR_BRANCH ? from->last->data : NULL;
    return from->is_cold || (counts && !counts[from->successors[1] == to]);
}

void ir_find_cold_blocks(Compile *c)
{
    for (uint32_t i = c->ordered.count; i--;) {
        Block *block = c->ordered.items[i];
        bool all_cold = block->successor_count;
        for (uint32_t s = 0; s < block->successor_count; s++)
            all_cold &= block->successors[s]->is_cold;
        block->is_cold |= all_cold;
    }
    // A method that does nothing but throw, or loops until something does, has no cold part.
    if (c->blocks.items[0]->is_cold)
        FOR_EACH_BLOCK (block, c->blocks)
            block->is_cold = block->is_landing;
    FOR_EACH_BLOCK (block, c->ordered) {
        bool all_cold = block->predecessors.count;
        FOR_EACH_BLOCK (predecessor, block->predecessors)
            all_cold &= is_cold_edge(predecessor, block);
        block->is_cold |= all_cold;
    }
}
