// Sends values from block to block through slots, so that a pass can copy blocks and need make no phis. promote.c then
// lifts them again.
#include "jit/ir.h"

Node *ir_new_slot_for(Compile *c, const Node *value)
{
    return ir_new_slot(c, ir_bits(value->type) / 8, ir_bits(value->type) / 8);
}

void ir_store_at_end(Compile *c, Block *block, Node *slot, Node *value)
{
    c->block = block;
    c->cursor = block->last;
    ir_store(c, ir_type_scalar(value->type), slot, 0, value, ALIAS_ANY);
}

void ir_pass_through_slots(Compile *c, Node *const *slots, uint32_t count)
{
    FOR_EACH_BLOCK (block, c->blocks)
        FOR_EACH_NODE (node, block)
            for (uint32_t i = 0; i < node->count; i++) {
                Node *input = node->in[i], *slot = input->id < count ? slots[input->id] : NULL;
                if (!slot || (c->block = ir_block_of_use(node, i)) == input->block)
                    continue;
                c->cursor = node->op == IR_PHI ? c->block->last : node;
                node->in[i] = ir_load(c, ir_type_scalar(input->type), slot, 0, ALIAS_ANY);
            }
    FOR_EACH_BLOCK (block, c->blocks)
        FOR_EACH_NODE (node, block)
            if (node->id < count && slots[node->id])
                ir_store_at_end(c, block, slots[node->id], node);
    c->cursor = NULL;
}
