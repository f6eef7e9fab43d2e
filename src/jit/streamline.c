// A wrong guess, or any rare call, comes back into its loop and spoils all that was known about memory. So a loop whose
// usual way makes no call gets two copies of that way alone, in which LLVM can make each test and load once.
//
//     gate:    a poll, and a budget of trips
//     first:   one trip
//     steady:  the others, until the budget is spent
//
// Any other way leaves the copies for the original, which finishes the trip and goes back to the gate. Memory is read
// afresh there, so a loop that waits for a plain variable still ends. Values pass through slots (detour.c).
#include "jit/ir.h"

enum { MAX_NODES = 300, MAX_METHOD_NODES = 1200, FEWEST_TRIPS = 8, TRIPS_BETWEEN_POLLS = 4096 };
static const float negligible_share = 0.004f;

typedef struct {
    Block *header, *gate;
    Blocks usual;
    Node *budget; // a slot
    bool burns_fuel;
} Loop;

typedef struct {
    Compile *c;
    // These are by order.
    uint32_t *stamps; // one more than the order of the last header whose loop was found to have it
    float *shares;    // of that loop's trips
    bool *is_taken, *is_usual;
    uint32_t copied_nodes;
} Survey;

// Fails if it is no loop, or has one inside that has been copied already.
static bool find_body(Survey *s, Block *header, Blocks *body)
{
    Arena *arena = &s->c->arena;
    s->stamps[header->order] = header->order + 1;
    VECTOR_PUSH(arena, *body, header);
    bool is_loop = false;
    for (uint32_t next = 0; next < body->count; next++) {
        const Block *block = body->items[next];
        if (block->is_new || s->is_taken[block->order])
            return false;
        FOR_EACH_BLOCK (from, block->predecessors) {
            is_loop |= ir_dominates(header, from);
            if (ir_dominates(header, from) && s->stamps[from->order] != header->order + 1) {
                s->stamps[from->order] = header->order + 1;
                VECTOR_PUSH(arena, *body, from);
            }
        }
    }
    return is_loop;
}

static float weight_of_edge(const Block *from, uint32_t successor)
{
    const uint32_t *counts = from->last->op == IR_JUMP ? NULL : from->last->data;
    return from->successors[successor]->is_cold ? 0 : counts ? (float)counts[successor] : 1;
}

static bool makes_call(const Block *block)
{
    FOR_EACH_NODE (node, block)
        if (node->op == IR_CALL || node->op == IR_STACK_ALLOCATE)
            return true;
    return false;
}

static int compare_orders(const void *a, const void *b)
{
    return (int)(*(Block *const *)a)->order - (int)(*(Block *const *)b)->order;
}

// Passes a block's share of the trips on to its successors. What goes round an inner loop will come this way again.
static void spread_share(Survey *s, const Block *header, const Block *block, float *repeats, float *leaves)
{
    float total = 0;
    for (uint32_t i = 0; i < block->successor_count; i++)
        total += weight_of_edge(block, i);
    for (uint32_t i = 0; i < block->successor_count && total > 0; i++) {
        const Block *to = block->successors[i];
        float share = s->shares[block->order] * weight_of_edge(block, i) / total;
        if (to == header)
            *repeats += share;
        else if (s->stamps[to->order] != header->order + 1)
            *leaves += share;
        else if (to->order > block->order)
            s->shares[to->order] += share;
    }
}

// Fails unless the loop keeps to its usual way for long, and has another that makes a call.
static bool find_usual_way(Survey *s, Loop *loop, Blocks body)
{
    float repeats = 0, leaves = 0;
    uint32_t nodes = 0;
    bool has_call = false;
    qsort(body.items, body.count, sizeof(Block *), compare_orders);
    FOR_EACH_BLOCK (block, body)
        s->shares[block->order] = block == loop->header;
    FOR_EACH_BLOCK (block, body) {
        bool calls = makes_call(block);
        has_call |= calls;
        if (calls || s->shares[block->order] < negligible_share) {
            leaves += s->shares[block->order];
            continue;
        }
        VECTOR_PUSH(&s->c->arena, loop->usual, block);
        FOR_EACH_NODE (node, block)
            nodes++;
        spread_share(s, loop->header, block, &repeats, &leaves);
    }
    if (!has_call || repeats <= leaves * FEWEST_TRIPS || nodes > MAX_NODES ||
        s->copied_nodes + nodes > MAX_METHOD_NODES)
        return false;
    s->copied_nodes += nodes;
    FOR_EACH_BLOCK (block, body)
        s->is_taken[block->order] = true;
    FOR_EACH_BLOCK (block, loop->usual)
        s->is_usual[block->order] = true;
    return true;
}

static void turn_phis_into_loads(Compile *c, Block *block)
{
    for (Node *phi = block->first; phi->op == IR_PHI; phi = phi->next) {
        Node *slot = ir_new_slot_for(c, phi);
        for (uint32_t i = 0; i < phi->count; i++)
            ir_store_at_end(c, block->predecessors.items[i], slot, phi->in[i]);
        phi->in[0] = slot;
        phi->op = IR_LOAD;
        phi->count = 1;
        phi->scalar = ir_type_scalar(phi->type);
        phi->flags = 0;
        phi->index = 0;
        phi->imm = 0;
    }
}

// Afterwards no value goes from a usual block to any other block, so copying them needs no phis.
static void isolate_usual_blocks(const Survey *s)
{
    Compile *c = s->c;
    FOR_EACH_BLOCK (block, c->ordered) {
        bool is_affected = s->is_usual[block->order];
        FOR_EACH_BLOCK (from, block->predecessors)
            is_affected |= s->is_usual[from->order];
        if (is_affected)
            turn_phis_into_loads(c, block);
    }
    uint32_t count = c->node_count;
    Node **slots = NEW_ARRAY(&c->arena, Node *, count);
    FOR_EACH_BLOCK (block, c->ordered)
        FOR_EACH_NODE (node, block)
            for (uint32_t i = 0; i < node->count; i++) {
                const Node *input = node->in[i];
                if (input->block && s->is_usual[input->block->order] && input->block != ir_block_of_use(node, i))
                    slots[input->id] = slots[input->id] ?: ir_new_slot_for(c, input);
            }
    ir_pass_through_slots(c, slots, count);
}

// The gate polls for the copies, and spend_trip burns their fuel.
static void copy_usual_way(Compile *c, Loop *loop)
{
    FOR_EACH_BLOCK (block, loop->usual) {
        ir_copy_block(c, block);
        FOR_EACH_NODE (copy, block->twin) {
            for (uint32_t i = 0; i < copy->count; i++)
                if (copy->in[i]->block == block)
                    copy->in[i] = copy->in[i]->twin;
            loop->burns_fuel |= copy->op == IR_BURN;
            if ((copy->op == IR_POLL && copy->imm) || copy->op == IR_BURN)
                ir_remove(copy);
        }
    }
}

// A block that goes on to `again` while the budget lasts.
static Block *spend_trip(Compile *c, const Loop *loop, Block *again, Block *otherwise)
{
    static const uint32_t odds[] = { TRIPS_BETWEEN_POLLS, 1 };
    Block *spending = c->block = ir_new_block(c), *spent = ir_new_block(c);
    Node *left = ir_binary_imm(c, IR_ADD, ir_load(c, SCALAR_I32, loop->budget, 0, ALIAS_ANY), -1);
    ir_store(c, SCALAR_I32, loop->budget, 0, left, ALIAS_ANY);
    ir_branch(c, COND_NE, left, ir_int32(c, 0), again, spent);
    spending->last->data = (void *)odds;
    c->block = spent;
    if (loop->burns_fuel)
        ir_unary(c, IR_BURN, IR_VOID, ir_int32(c, TRIPS_BETWEEN_POLLS));
    ir_jump(c, otherwise);
    return spending;
}

static void link_usual_way(Compile *c, const Loop *loop, Block *next_trip)
{
    FOR_EACH_BLOCK (block, loop->usual)
        for (uint32_t i = 0; i < block->successor_count; i++) {
            Block *to = block->successors[i];
            ir_link(c, block->twin, i,
                    to == loop->gate            ? spend_trip(c, loop, next_trip, to)
                    : !to->twin                 ? to
                    : to->order <= block->order ? spend_trip(c, loop, to->twin, to)
                                                : to->twin);
        }
}

static void streamline(Compile *c, Loop *loop)
{
    Block *header = loop->header, *gate = loop->gate = ir_new_block(c);
    c->site = header->last->site;
    loop->budget = ir_new_slot(c, sizeof(int32_t), sizeof(int32_t));
    ir_take_predecessors(gate, header);
    copy_usual_way(c, loop);
    Block *steady = header->twin;
    link_usual_way(c, loop, steady);
    copy_usual_way(c, loop);
    link_usual_way(c, loop, steady);

    c->block = gate;
    ir_add(c, ir_node(c, IR_POLL, IR_VOID, 0, NULL));
    ir_fence(c, FENCE_ORDER);
    ir_store(c, SCALAR_I32, loop->budget, 0, ir_int32(c, TRIPS_BETWEEN_POLLS), ALIAS_ANY);
    ir_jump(c, header->twin);
    FOR_EACH_BLOCK (block, loop->usual)
        block->twin = NULL;
}

bool streamline_loops(Compile *c)
{
    uint32_t count = c->ordered.count;
    Survey s = { c,
                 NEW_ARRAY(&c->arena, uint32_t, count),
                 NEW_ARRAY(&c->arena, float, count),
                 NEW_ARRAY(&c->arena, bool, count),
                 NEW_ARRAY(&c->arena, bool, count),
                 0 };
    VECTOR(Loop) loops = { 0 };
    ir_find_cold_blocks(c);
    for (uint32_t order = count; order--;) { // inner loops first
        Loop loop = { .header = c->ordered.items[order] };
        Blocks body = { 0 };
        if (!loop.header->is_cold && find_body(&s, loop.header, &body) && find_usual_way(&s, &loop, body))
            VECTOR_PUSH(&c->arena, loops, loop);
    }
    if (!loops.count)
        return false;
    isolate_usual_blocks(&s);
    FOR_EACH (loop, loops)
        streamline(c, loop);
    ir_order_blocks(c);
    return true;
}
