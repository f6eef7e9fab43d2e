// Fitting the IR to the machine: addressing modes, tests of bits, and the order of blocks.
#include "jit/x64/backend.h"

static void select_address(Node *access)
{
    Node *sum = access->in[0];
    if (sum->op != IR_ADD || ir_is_const(sum->in[1]) || (sum->uses > 1 && sum->block != access->block))
        return;
    Node *base = sum->in[0], *index = sum->in[1];
    if (base->op == IR_SHL || index->op == IR_SLOT)
        SWAP(base, index);
    if (index->op == IR_SHL && ir_is_const(index->in[1]) && (uint64_t)index->in[1]->imm <= 3) {
        access->index = (uint32_t)index->in[1]->imm;
        index = index->in[0];
    }
    access->in[0] = base;
    access->in[access->count++] = index;
    access->flags |= NODE_INDEXED;
}

static void select_bit_test(Node *node)
{
    Node *masked = node->in[0];
    if (node->cond <= COND_NE && masked->op == IR_AND && masked->uses == 1 && masked->block == node->block &&
        ir_is_int(node->in[1], 0)) {
        node->in[0] = masked->in[0];
        node->in[1] = masked->in[1];
        node->flags |= NODE_TESTS_BITS;
    }
}

static void lower_block(Block *block)
{
    FOR_EACH_NODE (node, block) {
        if (node->op == IR_LOAD || node->op == IR_STORE)
            select_address(node);
        else if (node->op == IR_BRANCH || node->op == IR_COMPARE)
            select_bit_test(node);
    }
}

// The position of the block that jumps back to the loop's test at `header`, or 0.
static uint32_t find_latch(const Compile *c, const Block *header, uint32_t from, const uint32_t *positions)
{
    if (!header->is_loop_header || header->last->op != IR_BRANCH || !from)
        return 0;
    uint32_t latch = 0;
    FOR_EACH_BLOCK (predecessor, header->predecessors)
        if (predecessor->order >= header->order && predecessor->last->op == IR_JUMP && !predecessor->is_cold &&
            positions[predecessor->order] > from)
            latch = (uint32_t)max_size(latch, positions[predecessor->order]);
    bool exits = false;
    for (uint32_t i = 0; i < 2; i++)
        exits |= header->successors[i]->loop_depth < header->loop_depth;
    return exits && c->blocks.items[latch] != header ? latch : 0;
}

// Keeps the importer's order, except that cold blocks go last and a loop's test moves below its body.
static void order_code(Compile *c)
{
    uint32_t count = c->blocks.count, placed = 0, *positions = NEW_ARRAY(&c->arena, uint32_t, count);
    Block **code = NEW_ARRAY(&c->arena, Block *, count), **follower = NEW_ARRAY(&c->arena, Block *, count);
    for (uint32_t i = 0; i < count; i++)
        positions[c->blocks.items[i]->order] = i;
    for (int cold = 0; cold < 2; cold++) {
        for (uint32_t i = 0; i < count; i++) {
            Block *block = c->blocks.items[i];
            if (block->is_cold != cold)
                continue;
            uint32_t latch = cold ? 0 : find_latch(c, block, i, positions);
            if (latch)
                follower[latch] = block;
            else
                code[placed++] = block;
            if (follower[i])
                code[placed++] = follower[i];
        }
    }
    c->blocks.items = code;
    c->blocks.capacity = count;
}

void x64_lower(Compile *c)
{
    FOR_EACH_BLOCK (block, c->blocks)
        lower_block(block);
    remove_dead_code(c);
    ir_find_loops(c);
    ir_find_cold_blocks(c);
    order_code(c);
}
