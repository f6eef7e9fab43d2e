// Gives each counted inner loop a fast copy, which has no polls, no invariant work and few checks, and so can
// vectorise.
//
//     head:   the loop's phis
//     guard:  the invariant work and tests, and how far the counter may go with no check failing
//     fast:   that many trips, up to a limit
//     then:   the loop as it was, for one trip, and back to the head
//
// Whatever the guard or the copy cannot handle simply goes on in the original, so exceptions and polls happen there.
// Values pass from one to the other through slots (detour.c).
#include "jit/ir.h"
#include "vm/fault.h"

enum {
    MAX_NODES = 400,
    MAX_TRIPS_BETWEEN_POLLS = 1 << 16,
    FEWEST_TRIPS = 5,
    MAX_AFFINE_DEPTH = 4,
    MAX_ADDRESS_DEPTH = 6
};

typedef struct {
    Node *twin;
    bool is_used_elsewhere;
} NodeNotes;

typedef struct {
    Compile *c;
    NodeNotes *notes; // of the nodes that there were at the start
    Node **slots;     // of the same
    uint32_t noted_count;
    Block **copies;   // by order
    uint32_t *owners; // by order: one more than that of the header
} Versioner;

typedef struct {
    Versioner *v;
    Block *header, *latch, *head, *guard;
    Blocks blocks; // those to copy, in order
    VECTOR(Node *) stores;
    Node *counter, *step, *fast_counter;
    bool goes_down;        // the step is a negative constant
    Node *distance, *room; // how far the counter has gone in the copy, and may
    Node *tally;           // a copy of the node that counts trips
    uint32_t latch_edge, node_count;
    bool clobbers;
    // Whether what the current block loads may be safe only because of a test that the guard does not make.
    bool has_passed_exit, has_passed_choice;
} Loop;

static bool contains(const Loop *loop, const Block *block)
{
    return block && !block->is_new && loop->v->owners[block->order] == loop->header->order + 1;
}

static bool is_back_edge(const Block *from, const Block *to) { return !from->is_new && ir_dominates(to, from); }

// Fails if the loop has a warm loop inside it, or a call.
static bool survey_block(Loop *loop, Block *block)
{
    FOR_EACH_BLOCK (predecessor, block->predecessors)
        if (block != loop->header && contains(loop, predecessor) && predecessor->order >= block->order)
            return false;
    FOR_EACH_NODE (node, block) {
        if (node->op == IR_CALL || node->op == IR_STACK_ALLOCATE || ++loop->node_count > MAX_NODES)
            return false;
        if (node->op == IR_STORE)
            VECTOR_PUSH(&loop->v->c->arena, loop->stores, node);
        loop->clobbers |= ir_has(node, OP_CLOBBERS) || node->alias == ALIAS_VOLATILE;
    }
    VECTOR_PUSH(&loop->v->c->arena, loop->blocks, block);
    return true;
}

static bool find_body(Loop *loop)
{
    Compile *c = loop->v->c;
    Block *header = loop->header;
    for (uint32_t i = 0; i < header->predecessors.count; i++) {
        Block *from = header->predecessors.items[i];
        if (!is_back_edge(from, header) || from->is_cold)
            continue;
        if (loop->latch)
            return false;
        loop->latch = from;
        loop->latch_edge = i;
    }
    if (!loop->latch || loop->latch->order - header->order > MAX_NODES)
        return false;
    loop->v->owners[loop->latch->order] = header->order + 1;
    for (uint32_t order = loop->latch->order; order > header->order; order--) {
        const Block *block = c->ordered.items[order];
        FOR_EACH_BLOCK (predecessor, block->predecessors) {
            if (contains(loop, block) && predecessor->is_new)
                return false;
            if (contains(loop, block) && !predecessor->is_cold)
                loop->v->owners[predecessor->order] = header->order + 1;
        }
    }
    for (uint32_t order = header->order; order <= loop->latch->order; order++)
        if (contains(loop, c->ordered.items[order]) && !survey_block(loop, c->ordered.items[order]))
            return false;
    return contains(loop, header);
}

static bool find_counter(Loop *loop)
{
    for (Node *phi = loop->header->first; phi->op == IR_PHI; phi = phi->next) {
        const Node *next = phi->in[loop->latch_edge];
        if (phi->type != IR_I32 || next->op != IR_ADD || (next->in[0] != phi && next->in[1] != phi))
            continue;
        Node *step = next->in[next->in[0] == phi];
        if (ir_is_const(step) ? !step->imm : contains(loop, step->block))
            continue;
        // The one that is compared or indexed with is likely to be used most.
        if (!loop->counter || phi->uses > loop->counter->uses) {
            loop->counter = phi;
            loop->step = step;
            loop->goes_down = ir_is_const(step) && step->imm < 0;
        }
    }
    return loop->counter;
}

static bool is_short(const Loop *loop)
{
    FOR_EACH_BLOCK (block, loop->blocks) {
        const uint32_t *counts =
            block->last->op == IR_BRANCH && ir_dominates(block, loop->latch) ? block->last->data : NULL;
        for (uint32_t exit = 0; counts && exit < 2; exit++)
            if (!contains(loop, block->successors[exit]) && counts[!exit] / FEWEST_TRIPS < counts[exit])
                return true;
    }
    return false;
}

static Node *twin_of(const Loop *loop, Node *node)
{
    return contains(loop, node->block) || node->block == loop->head ? loop->v->notes[node->id].twin : node;
}

static bool is_invariant(const Node *twin) { return !twin->block || !twin->block->is_fast; }

// The value on the first trip, if it moves with the counter. Otherwise NULL.
static Node *first_value(Loop *loop, Node *twin, uint32_t depth)
{
    if (twin == loop->fast_counter)
        return loop->counter;
    if (depth == MAX_AFFINE_DEPTH || twin->type != IR_I32 || (twin->op != IR_ADD && twin->op != IR_SUB))
        return NULL;
    bool swaps = twin->op == IR_ADD && is_invariant(twin->in[0]);
    Node *first = is_invariant(twin->in[!swaps]) ? first_value(loop, twin->in[swaps], depth + 1) : NULL;
    return first ? ir_binary(loop->v->c, twin->op, first, twin->in[!swaps]) : NULL;
}

static Block *new_block(Compile *c, bool is_fast)
{
    Block *block = ir_new_block(c);
    block->is_new = true;
    block->is_fast = is_fast;
    return block;
}

// From here to `hoist`, nodes go in the guard.
static void require(Loop *loop, Condition cond, Node *a, Node *b)
{
    static const uint32_t nearly_always[] = { 1000, 1 };
    Compile *c = loop->v->c;
    Block *from = loop->guard;
    ir_branch(c, cond, a, b, loop->guard = new_block(c, false), loop->header);
    from->last->data = (void *)nearly_always;
    c->block = loop->guard;
}

static Node *least(Compile *c, Node *a, Node *b) { return ir_select(c, COND_LT, a, b, a, b); }

// A value that moves with the counter, in 64 bits.
static Node *moved(const Loop *loop, Node *first)
{
    Compile *c = loop->v->c;
    return loop->goes_down ? ir_binary(c, IR_SUB, first, loop->distance) : ir_binary(c, IR_ADD, loop->distance, first);
}

// The copy stops before such a value reaches `end`.
static void stop_before(Loop *loop, Node *first, Node *end)
{
    Compile *c = loop->v->c;
    Node *room = loop->goes_down ? ir_binary(c, IR_SUB, first, end) : ir_binary(c, IR_SUB, end, first);
    loop->room = least(c, room, loop->room);
}

// The first value that 32 bits, so extended, cannot hold.
static Node *wrapping_point(const Loop *loop, IrOpcode widen)
{
    Range range = widen == IR_ZERO_EXTEND ? (Range){ 0, UINT32_MAX } : (Range){ INT32_MIN, INT32_MAX };
    return ir_int64(loop->v->c, loop->goes_down ? range.low - 1 : range.high + 1);
}

// Whether the guard can make sure of `a cond b` for every trip.
static bool guarantee(Loop *loop, Condition cond, Node *a, Node *b)
{
    Compile *c = loop->v->c;
    if (is_invariant(a) && is_invariant(b))
        return require(loop, cond, a, b), true;
    if (is_invariant(a))
        return guarantee(loop, condition_swap(cond), b, a);
    bool is_upper = cond == COND_LT || cond == COND_LE || cond == COND_ULT || cond == COND_ULE;
    Node *first = is_invariant(b) && cond > COND_NE ? first_value(loop, a, 0) : NULL;
    if (!first)
        return false;
    IrOpcode widen = cond >= COND_ULT ? IR_ZERO_EXTEND : IR_SIGN_EXTEND;
    require(loop, cond, first, b);
    bool is_inclusive = cond == COND_LE || cond == COND_ULE || cond == COND_GE || cond == COND_UGE;
    Node *end = is_upper == loop->goes_down ? wrapping_point(loop, widen)
                                            : ir_binary_imm(c, IR_ADD, ir_unary(c, widen, IR_I64, b),
                                                            loop->goes_down ? -is_inclusive : is_inclusive);
    stop_before(loop, ir_unary(c, widen, IR_I64, first), end);
    return true;
}

static bool may_overwrite(const Node *store, const Node *load)
{
    if (store->alias == ALIAS_ANY || load->alias == ALIAS_ANY)
        return true;
    if (store->alias == ALIAS_ELEMENT || load->alias == ALIAS_ELEMENT)
        return store->alias == load->alias && (store->scalar == SCALAR_REF) == (load->scalar == SCALAR_REF);
    return store->imm < load->imm + scalar_size(load->scalar) && load->imm < store->imm + scalar_size(store->scalar);
}

static bool may_hoist_load(const Loop *loop, const Node *load, bool is_certain)
{
    bool is_at_safe_place = load->alias == ALIAS_FIELD || load->alias == ALIAS_STATIC ||
                            (load->alias == ALIAS_IMMUTABLE && load->imm <= LENGTH_OFFSET);
    if (load->alias == ALIAS_VOLATILE ||
        !(is_at_safe_place ? is_certain || !loop->has_passed_choice : is_certain && !loop->has_passed_exit))
        return false;
    FOR_EACH (store, loop->stores)
        if (load->alias != ALIAS_IMMUTABLE && may_overwrite(*store, load))
            return false;
    return load->alias == ALIAS_IMMUTABLE || !loop->clobbers;
}

// The least that an address, or a part of one, can be on any trip. NULL if that is not known.
static Node *least_value(Loop *loop, Node *twin, uint32_t depth)
{
    Compile *c = loop->v->c;
    if (is_invariant(twin))
        return twin;
    if (twin == loop->distance || ir_range(twin).low >= 0)
        return ir_int64(c, 0);
    bool scales = (twin->op == IR_MUL || twin->op == IR_SHL) && ir_is_const(twin->in[1]) && twin->in[1]->imm > 0;
    if ((twin->op == IR_ADD || scales) && depth < MAX_ADDRESS_DEPTH) {
        Node *left = least_value(loop, twin->in[0], depth + 1),
             *right = left ? least_value(loop, twin->in[1], depth + 1) : NULL;
        return right ? ir_binary(c, twin->op, left, right) : NULL;
    }
    for (Node *phi = loop->head->first; phi->op == IR_PHI; phi = phi->next) {
        const Node *next = phi->in[loop->latch_edge];
        if (loop->v->notes[phi->id].twin == twin && next->op == IR_ADD && next->in[0] == phi &&
            ir_range(next->in[1]).low >= 0)
            return phi;
    }
    return NULL;
}

// An access that had to keep its fault could not be vectorised.
static void rule_out_fault(Loop *loop, Node *access)
{
    Compile *c = loop->v->c;
    bool may_fault = (access->op == IR_LOAD || ir_is_write(access)) && access->flags & NODE_MAY_FAULT;
    Node *lowest = may_fault ? least_value(loop, access->in[0], 0) : NULL;
    if (!lowest)
        return;
    int64_t offset = access->op == IR_LOAD || access->op == IR_STORE ? access->imm : 0;
    require(loop, COND_GE, lowest, ir_int64(c, NULL_PAGE_SIZE - offset));
    access->flags &= ~NODE_MAY_FAULT;
}

// Does in the guard what it can of a node that is in no block yet. Returns whether that is all of it.
static bool hoist(Loop *loop, Node **copy, bool is_certain)
{
    Compile *c = loop->v->c;
    Node *node = *copy;
    if (node->op == IR_CHECK || node->op == IR_CHECK_NULL)
        return (is_certain || !loop->has_passed_choice) &&
               guarantee(loop, node->count == 2 ? node->cond : COND_NE, node->in[0],
                         node->count == 2 ? node->in[1] : ir_int64(c, 0));
    if (node->op == IR_POLL || node->op == IR_COUNT || node->op == IR_BURN) {
        // Beside fuel, the only count is of surprises.
        if (node->op == IR_BURN || (node->op == IR_COUNT && !goal_burns_fuel(&c->goal)))
            loop->tally = node;
        return true;
    }
    for (uint32_t i = 0; i < node->count; i++)
        if (!is_invariant(node->in[i]))
            return false;
    if (node->op == IR_LOAD
            ? !may_hoist_load(loop, node, is_certain)
            : !ir_has(node, OP_PURE) || ir_has(node, OP_SAFEPOINT) || (node->op >= IR_DIV && node->op <= IR_UREM))
        return false;
    if (node->op == IR_LOAD && !(node->in[0]->flags & NODE_NOT_NULL))
        require(loop, COND_NE, node->in[0], ir_int64(c, 0));
    *copy = ir_add(c, node);
    return true;
}

// An index that moves with the counter becomes a sum that plainly cannot wrap.
static Node *widened_start(Loop *loop, const Node *node)
{
    Compile *c = loop->v->c;
    Node *first = node->op == IR_ZERO_EXTEND || node->op == IR_SIGN_EXTEND ? first_value(loop, node->in[0], 0) : NULL;
    if (!first)
        return NULL;
    Node *wide = ir_unary(c, node->op, IR_I64, first);
    stop_before(loop, wide, wrapping_point(loop, node->op));
    return wide;
}

static Node *duplicate(Loop *loop, const Node *node)
{
    Node *copy = ir_duplicate(loop->v->c, node);
    for (uint32_t i = 0; i < node->count; i++)
        copy->in[i] = twin_of(loop, node->in[i]);
    return copy;
}

static void keep_for_others(Versioner *v, const Node *node, Node *value)
{
    if (!v->notes[node->id].is_used_elsewhere)
        return;
    v->slots[node->id] = v->slots[node->id] ?: ir_new_slot_for(v->c, node);
    ir_store(v->c, ir_type_scalar(node->type), v->slots[node->id], 0, value, ALIAS_ANY);
}

static void copy_node(Loop *loop, Node *node, Block *into, bool is_certain)
{
    Compile *c = loop->v->c;
    Node *copy = duplicate(loop, node), *start = NULL;
    c->block = loop->guard;
    c->site = node->site;
    if (is_certain || !loop->has_passed_choice)
        rule_out_fault(loop, copy);
    bool is_hoisted = hoist(loop, &copy, is_certain);
    if (!is_hoisted) {
        start = widened_start(loop, copy);
        loop->has_passed_exit |= node->op == IR_CHECK;
        // The test of a type is what makes that type's fields safe to read.
        loop->has_passed_choice |= node->op == IR_LOOKUP;
    }
    c->block = into;
    Node *twin = loop->v->notes[node->id].twin = is_hoisted ? copy : start ? moved(loop, start) : ir_add(c, copy);
    if (start && node->op == IR_ZERO_EXTEND)
        twin->flags |= NODE_NOT_NEGATIVE;
}

static void copy_edge(Loop *loop, const Block *from, uint32_t successor, Block *copy, uint32_t copy_successor,
                      Block *again)
{
    Compile *c = loop->v->c;
    Block *to = from->successors[successor], **inner = contains(loop, to) ? &loop->v->copies[to->order] : NULL;
    if (inner && !*inner)
        *inner = new_block(c, true);
    Block *target = to == loop->head ? again : inner ? *inner : to;
    ir_link(c, copy, copy_successor, target);
    for (Node *phi = to->first; phi->op == IR_PHI; phi = phi->next) {
        Node **merged = target == to ? &phi : &loop->v->notes[phi->id].twin;
        if (target != to && target != again && target->predecessors.count == 1)
            *merged = ir_new_phi(c, target, phi->type);
        if (*merged != loop->fast_counter)
            ir_add_phi_input(c, *merged, twin_of(loop, phi->in[ir_predecessor_index(to, from)]));
    }
}

// The only successor that the copy can take, or -1.
static int decide_branch(Loop *loop, const Block *block, const Node *branch, bool is_certain)
{
    bool stays[2];
    for (int i = 0; i < 2; i++)
        stays[i] = contains(loop, block->successors[i]) || block->successors[i] == loop->head;
    loop->v->c->block = loop->guard;
    bool is_exit = stays[0] != stays[1], is_fixed = is_invariant(branch->in[0]) && is_invariant(branch->in[1]);
    if (is_exit && (is_certain || (block->successors[stays[0]]->is_cold && !loop->has_passed_choice)) &&
        guarantee(loop, stays[0] ? branch->cond : condition_negate(branch->cond, branch->in[0]->type), branch->in[0],
                  branch->in[1]))
        return stays[1];
    loop->has_passed_exit |= is_exit;
    loop->has_passed_choice |= is_fixed || (branch->in[0]->op == IR_LOAD && branch->in[0]->alias == ALIAS_IMMUTABLE);
    return -1;
}

static void copy_block(Loop *loop, Block *block, Block *copy, Block *again)
{
    Versioner *v = loop->v;
    Compile *c = v->c;
    bool is_certain = ir_dominates(block, loop->latch);
    for (Node *node = block->first; node != block->last; node = node->next) {
        Node **twin = &v->notes[node->id].twin;
        if (node->op != IR_PHI)
            copy_node(loop, node, copy, is_certain);
        else if ((*twin)->count == 1)
            *twin = (*twin)->in[0];
        c->block = copy;
        keep_for_others(v, node, *twin);
    }
    Node *last = duplicate(loop, block->last);
    int only = last->op == IR_BRANCH ? decide_branch(loop, block, last, is_certain) : -1;
    loop->has_passed_exit |= last->op == IR_SWITCH;
    loop->has_passed_choice |= last->op == IR_SWITCH && is_invariant(last->in[0]);
    c->block = copy;
    ir_end_block(c, only < 0 ? last : ir_node(c, IR_JUMP, IR_VOID, 0, NULL), only < 0 ? block->successor_count : 1);
    for (uint32_t i = 0; i < copy->successor_count; i++)
        copy_edge(loop, block, only < 0 ? i : (uint32_t)only, copy, i, again);
}

// Moves the header's phis and incoming edges to a block of their own.
static Block *split_head(Loop *loop)
{
    Block *header = loop->header, *head = loop->head = new_block(loop->v->c, false);
    ir_take_predecessors(head, header);
    for (Node *phi; (phi = header->first)->op == IR_PHI;) {
        ir_remove(phi);
        ir_insert(head, NULL, phi);
    }
    return head;
}

static void version(Loop *loop)
{
    static const uint32_t mostly[] = { 100, 1 };
    Versioner *v = loop->v;
    Compile *c = v->c;
    Block *head = split_head(loop), *top = new_block(c, true), *again = new_block(c, true);
    c->block = head;
    ir_jump(c, loop->guard = new_block(c, false));
    c->block = loop->guard;
    if (!ir_is_const(loop->step))
        require(loop, COND_GT, loop->step, ir_int32(c, 0));
    Node *stride = loop->goes_down ? ir_int64(c, -loop->step->imm) : ir_unary(c, IR_ZERO_EXTEND, IR_I64, loop->step);
    loop->room = ir_binary_imm(c, IR_MUL, stride, MAX_TRIPS_BETWEEN_POLLS);

    // The back edge is linked first, so that it is the first input of each phi.
    loop->distance = ir_new_phi(c, top, IR_I64);
    for (Node *phi = head->first; phi->op == IR_PHI; phi = phi->next)
        if (phi != loop->counter)
            v->notes[phi->id].twin = ir_new_phi(c, top, phi->type);
    Node *start = ir_unary(c, IR_ZERO_EXTEND, IR_I64, loop->counter);
    c->block = top;
    v->notes[loop->counter->id].twin = loop->fast_counter = ir_unary(c, IR_TRUNCATE, IR_I32, moved(loop, start));
    top->may_vectorize = ir_is_const(loop->step);
    v->copies[loop->header->order] = new_block(c, true);
    FOR_EACH_BLOCK (block, loop->blocks)
        if (v->copies[block->order])
            copy_block(loop, block, v->copies[block->order], again);
    c->block = again;
    ir_add_phi_input(c, loop->distance, ir_binary(c, IR_ADD, loop->distance, stride));
    ir_jump(c, top);

    c->block = loop->guard;
    if (loop->tally) {
        loop->tally->in[loop->tally->count - 1] =
            ir_unary(c, IR_TRUNCATE, IR_I32, least(c, loop->room, ir_int64(c, MAX_TRIPS_BETWEEN_POLLS)));
        ir_add(c, loop->tally);
    }
    ir_jump(c, top);
    ir_add_phi_input(c, loop->distance, ir_int64(c, 0));
    c->block = top;
    for (Node *phi = head->first; phi->op == IR_PHI; phi = phi->next) {
        if (phi != loop->counter)
            ir_add_phi_input(c, v->notes[phi->id].twin, phi);
        keep_for_others(v, phi, v->notes[phi->id].twin);
    }
    ir_branch(c, COND_LT, loop->distance, loop->room, v->copies[loop->header->order], loop->header);
    top->last->data = (void *)mostly;
}

bool version_loops(Compile *c)
{
    Versioner v = { c,
                    NEW_ARRAY(&c->arena, NodeNotes, c->node_count),
                    NEW_ARRAY(&c->arena, Node *, c->node_count),
                    c->node_count,
                    NEW_ARRAY(&c->arena, Block *, c->ordered.count),
                    NEW_ARRAY(&c->arena, uint32_t, c->ordered.count) };
    ir_find_cold_blocks(c);
    FOR_EACH_BLOCK (block, c->ordered)
        FOR_EACH_NODE (node, block)
            for (uint32_t i = 0; i < node->count; i++)
                v.notes[node->in[i]->id].is_used_elsewhere |=
                    ir_block_of_use(node, i) != node->in[i]->block || node->in[i]->op == IR_PHI;
    bool has_changed = false;
    c->cursor = NULL;
    FOR_EACH_BLOCK (block, c->ordered) {
        Loop loop = { .v = &v, .header = block };
        if (!block->is_cold && find_body(&loop) && find_counter(&loop) && !is_short(&loop)) {
            version(&loop);
            has_changed = true;
        }
    }
    if (has_changed) {
        ir_pass_through_slots(c, v.slots, v.noted_count);
        ir_order_blocks(c);
    }
    return has_changed;
}
