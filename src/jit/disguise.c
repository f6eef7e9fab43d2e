// An enumerator meets other objects in a phi, or waits in a slot for a handler, and is then only called after a guess
// at its type. So a token can travel in its place. Each such guess becomes a test for the token, and behind it the
// object is named outright, which frees escape.c to move it. Any other object of that type takes the guess's second
// way. The token is the Type. Its first word is no type's address, so every other test of a type fails for it.
#include "jit/ir.h"

enum { MAX_CARRIERS = 64, MAX_CANDIDATES = 16 };

typedef struct {
    Node *user;
    uint32_t index;
} Use;

typedef VECTOR(Use) Uses;
typedef VECTOR(Node *) Nodes;

typedef struct {
    Compile *c;
    const Uses *uses; // by node id
    const Nodes *slot_loads;
    Node *object, *token;
    Nodes carriers; // the phis and the loads that may have the object
    Nodes stores;   // that may put it in a slot
    Nodes guesses;
    Uses by_token, by_name;
} Disguise;

static bool is_among(const Nodes *nodes, const Node *wanted)
{
    FOR_EACH (node, *nodes)
        if (*node == wanted)
            return true;
    return false;
}

static void add_once(Disguise *d, Nodes *nodes, Node *node)
{
    if (!is_among(nodes, node))
        VECTOR_PUSH(&d->c->arena, *nodes, node);
}

static bool is_private_access(const Compile *c, const Node *node)
{
    return (node->op == IR_LOAD || node->op == IR_STORE) && node->in[0]->op == IR_SLOT &&
           !c->slots.items[node->in[0]->index].is_exposed;
}

static int64_t place_of(const Node *access) { return access->in[0]->imm + access->imm; }

static bool overlap(const Node *a, const Node *b)
{
    return a->in[0]->index == b->in[0]->index && place_of(a) < place_of(b) + scalar_size(b->scalar) &&
           place_of(b) < place_of(a) + scalar_size(a->scalar);
}

static bool is_same_word(const Node *a, const Node *b)
{
    return overlap(a, b) && scalar_size(a->scalar) == scalar_size(b->scalar) && place_of(a) == place_of(b);
}

static bool only_carries(const Compile *c, Use use)
{
    return use.user->op == IR_PHI || (use.index == 1 && is_private_access(c, use.user));
}

static bool follow(Disguise *d, Use use)
{
    if (use.user->op == IR_PHI)
        return add_once(d, &d->carriers, use.user), true;
    add_once(d, &d->stores, use.user);
    FOR_EACH (load, *d->slot_loads) {
        if (is_same_word(*load, use.user))
            add_once(d, &d->carriers, *load);
        else if (overlap(*load, use.user))
            return false;
    }
    return true;
}

static bool stays_local(const Disguise *d, Use use)
{
    if (use.user->op == IR_ADD)
        FOR_EACH (further, d->uses[use.user->id])
            if (!stays_local(d, *further))
                return false;
    return is_local_use(use.user, use.index);
}

static bool is_type_load(const Node *node)
{
    return node->op == IR_LOAD && node->alias == ALIAS_IMMUTABLE && !node->imm;
}

static bool is_equality_test(Use use)
{
    const Node *user = use.user;
    return (user->op == IR_BRANCH || user->op == IR_COMPARE || user->op == IR_CHECK) && user->cond <= COND_NE &&
           use.index == 0 && ir_is_const(user->in[1]);
}

// Whether the carrier has the object's type in that block.
static Outcome type_in(const Disguise *d, const Node *carrier, const Block *block)
{
    for (; block; block = block->dominator) {
        const Node *test = block->predecessors.count == 1 ? block->predecessors.items[0]->last : NULL;
        if (!test || test->op != IR_BRANCH || !is_type_load(test->in[0]) || test->in[0]->in[0] != carrier ||
            test->cond != COND_EQ || !ir_is_const(test->in[1]))
            continue;
        bool is_equal = test->block->successors[0] == block;
        if (is_equal || test->in[1] == d->token)
            return is_equal && test->in[1] == d->token;
    }
    return OUTCOME_UNKNOWN;
}

static bool check_type_load(Disguise *d, const Node *carrier, const Node *load)
{
    FOR_EACH (use, d->uses[load->id]) {
        Node *user = use->user;
        bool is_test = is_equality_test(*use);
        if (is_test && user->in[1] == d->token && user->flags & NODE_GUESSES && user->cond == COND_EQ)
            add_once(d, &d->guesses, user);
        else if (is_test ? user->in[1] == d->token
                         : user->op == IR_PHI || type_in(d, carrier, user->block) != OUTCOME_FALSE)
            return false;
    }
    return true;
}

static bool check_carried_use(Disguise *d, const Node *carrier, Use use)
{
    if (only_carries(d->c, use))
        return follow(d, use);
    if (use.user->op == IR_CHECK_NULL || is_equality_test(use))
        return use.user->op == IR_CHECK_NULL || use.user->in[1] != d->token;
    Outcome is_it = type_in(d, carrier, use.user->block);
    if (is_type_load(use.user))
        return check_type_load(d, carrier, use.user);
    if (is_it == OUTCOME_TRUE)
        VECTOR_PUSH(&d->c->arena, d->by_name, use);
    return is_it == OUTCOME_FALSE || (is_it == OUTCOME_TRUE && stays_local(d, use));
}

// An object of the same type would be the slower for it.
static bool may_meet(const Disguise *d, const Node *other, const Block *from)
{
    if (other == d->object || is_among(&d->carriers, other))
        return true;
    if (ir_is_const(other))
        return other != d->token && !(other->flags & NODE_IS_OBJECT && *(Type **)other->data == d->object->data);
    return from->is_cold || (other->op == IR_NEW       ? other->data != d->object->data
                             : other->op == IR_RECEIVE ? other->block != d->c->blocks.items[0]
                                                       : other->op == IR_LOAD && other->alias == ALIAS_STATIC);
}

typedef struct {
    VECTOR(const Node *) starts;
    bool *is_seen; // by order
} Search;

static void go_to(Compile *c, Search *search, const Block *block)
{
    if (!search->is_seen[block->order])
        VECTOR_PUSH(&c->arena, search->starts, block->first);
    search->is_seen[block->order] = true;
}

// Going on from the allocation, exceptions included: whether the word of that store can be read before it is written,
// or without a store, whether the allocation can come again.
static bool can_reach(const Disguise *d, const Node *store)
{
    Compile *c = d->c;
    Search search = { .is_seen = NEW_ARRAY(&c->arena, bool, c->ordered.count) };
    VECTOR_PUSH(&c->arena, search.starts, d->object->next);
    while (search.starts.count)
        for (const Node *node = search.starts.items[--search.starts.count]; node; node = node->next) {
            bool is_access = store && is_private_access(c, node) && is_same_word(node, store);
            if (store ? is_access && node->op == IR_LOAD : node == d->object)
                return true;
            if (is_access)
                break;
            for (uint32_t region = ir_has(node, OP_ENDS_BLOCK) || node->op == IR_PHI
                                       ? REGION_NONE
                                       : c->sites.items[node->site].region;
                 region && region != REGION_FILTER; region = c->handlers.items[region - 1].description.outer) {
                const Handler *handler = &c->handlers.items[region - 1];
                go_to(c, &search, handler->landing);
                go_to(c, &search, handler->filter ?: handler->landing);
            }
            for (uint32_t i = 0; node == node->block->last && i < node->block->successor_count; i++)
                go_to(c, &search, node->block->successors[i]);
        }
    return false;
}

// There is one place in the frame, so the last object must be dead when the next is made.
static bool is_alone(const Disguise *d)
{
    FOR_EACH (carrier, d->carriers) {
        const Node *node = *carrier;
        if (ir_dominates(node->block, d->object->block))
            return false;
        for (uint32_t i = 0; node->op == IR_PHI && i < node->count; i++)
            if (!may_meet(d, node->in[i], node->block->predecessors.items[i]))
                return false;
    }
    if (!d->stores.count || !can_reach(d, NULL))
        return true;
    FOR_EACH (store, d->stores)
        if (can_reach(d, *store))
            return false;
    return true;
}

static bool is_possible(Disguise *d)
{
    FOR_EACH (use, d->uses[d->object->id]) {
        if (only_carries(d->c, *use))
            VECTOR_PUSH(&d->c->arena, d->by_token, *use);
        if (!(only_carries(d->c, *use) ? follow(d, *use) : stays_local(d, *use)))
            return false;
    }
    for (uint32_t i = 0; i < d->carriers.count; i++)
        FOR_EACH (use, d->uses[d->carriers.items[i]->id])
            if (i == MAX_CARRIERS || !check_carried_use(d, d->carriers.items[i], *use))
                return false;
    return d->by_token.count && is_alone(d);
}

static void apply(const Disguise *d)
{
    FOR_EACH (use, d->by_token)
        use->user->in[use->index] = d->token;
    FOR_EACH (use, d->by_name)
        use->user->in[use->index] = d->object;
    FOR_EACH (guess, d->guesses) {
        (*guess)->in[0] = (*guess)->in[0]->in[0];
        (*guess)->flags &= ~NODE_GUESSES;
    }
}

static bool is_carried(const Compile *c, const Node *user, uint32_t index)
{
    const Node *input = user->in[index];
    return input->op == IR_NEW && movable_size(input) && only_carries(c, (Use){ (Node *)user, index });
}

bool disguise_objects(Compile *c)
{
    Nodes candidates = { 0 }, slot_loads = { 0 };
    FOR_EACH_BLOCK (block, c->ordered)
        FOR_EACH_NODE (node, block)
            for (uint32_t i = 0; i < node->count && candidates.count < MAX_CANDIDATES; i++)
                if (is_carried(c, node, i) && !is_among(&candidates, node->in[i]))
                    VECTOR_PUSH(&c->arena, candidates, node->in[i]);
    if (!candidates.count)
        return false;
    Uses *uses = NEW_ARRAY(&c->arena, Uses, c->node_count);
    FOR_EACH_BLOCK (block, c->ordered)
        FOR_EACH_NODE (node, block) {
            if (node->op == IR_LOAD && is_private_access(c, node))
                VECTOR_PUSH(&c->arena, slot_loads, node);
            for (uint32_t i = 0; i < node->count; i++)
                if (node->in[i]->block)
                    VECTOR_PUSH(&c->arena, uses[node->in[i]->id], { node, i });
        }
    ir_find_cold_blocks(c);
    FOR_EACH (object, candidates) {
        Disguise d = { c, uses, &slot_loads, *object, .token = ir_pointer(c, (*object)->data) };
        if (!(*object)->block->is_cold && is_possible(&d))
            return apply(&d), true;
    }
    return false;
}
