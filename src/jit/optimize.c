// One walk in reverse postorder that folds, numbers values, forwards stores to loads, and removes the checks and
// branches that dominating ones decide.
#include "jit/facts.h"

// Memory is divided into classes, each with a version that changes whenever it may have been written.
// A load is keyed by its address and its class's version.
enum { OFFSET_CLASSES = 13, CLASS_ELEMENTS = OFFSET_CLASSES, CLASS_ANY, CLASS_COUNT };

typedef struct {
    uint32_t versions[CLASS_COUNT];
} Memory;

typedef struct {
    Node *key, *value; // the key is a node with the same operation and inputs; for memory, a load or a store
    uint32_t version;
} Available;

typedef struct {
    Compile *c;
    Table available;
    Memory memory, *memory_at_exit;
    bool *is_reachable;
    uint32_t last_version;
    bool changed_graph;
} Optimizer;

static void clobber_all(Optimizer *o)
{
    o->last_version++;
    for (size_t i = 0; i < CLASS_COUNT; i++)
        o->memory.versions[i] = o->last_version;
}

static size_t memory_class(const Node *access)
{
    if (access->alias == ALIAS_ELEMENT)
        return CLASS_ELEMENTS;
    return ir_is_within_word(access) ? (uint64_t)access->imm / 8 % OFFSET_CLASSES : CLASS_ANY;
}

static bool is_access(const Node *node) { return node->op == IR_LOAD || node->op == IR_STORE; }
static uint32_t key_inputs(const Node *node) { return is_access(node) ? 1 : node->count; }

static uint32_t hash_key(const Node *node, uint32_t version)
{
    uint32_t hash = hash_mix(version << 8 | (is_access(node) ? IR_LOAD : node->op), (uint64_t)node->imm + node->index);
    for (uint32_t i = 0; i < key_inputs(node); i++)
        hash = hash_mix(hash, node->in[i]->id);
    return hash;
}

static bool same_key(const Node *a, const Node *b)
{
    if (is_access(a) ? !is_access(b)
                     : a->op != b->op || a->type != b->type || a->cond != b->cond || a->count != b->count)
        return false;
    return a->imm == b->imm && a->index == b->index && a->scalar == b->scalar &&
           !memcmp(a->in, b->in, key_inputs(a) * sizeof(Node *));
}

static void make_available(Optimizer *o, uint32_t hash, Node *key, Node *value, uint32_t version)
{
    Available *entry = NEW(&o->c->arena, Available);
    *entry = (Available){ key, value, version };
    table_add(&o->available, &o->c->arena, hash, entry);
}

// An equal value that dominates the node, or else the node, which is remembered.
static Node *number(Optimizer *o, Node *node, uint32_t version)
{
    uint32_t hash = hash_key(node, version);
    TableProbe probe = table_probe(&o->available, hash);
    for (Available *entry; (entry = table_next(&probe));) {
        if (entry->version != version || !same_key(entry->key, node))
            continue;
        if (ir_dominates(entry->key->block, node->block))
            return entry->key->op == IR_STORE ? ir_narrow(o->c, node->scalar, entry->value) : entry->value;
        // Reusing the entry keeps chains short when many sibling blocks compute the same thing.
        *entry = (Available){ node, node, version };
        return node;
    }
    make_available(o, hash, node, node, version);
    return node;
}

static void visit_store(Optimizer *o, Node *store)
{
    size_t class = memory_class(store);
    if (class == CLASS_ANY)
        clobber_all(o);
    else
        o->memory.versions[class] = o->memory.versions[CLASS_ANY] = ++o->last_version;
    if (store->alias != ALIAS_VOLATILE)
        make_available(o, hash_key(store, o->last_version), store, store->in[1], o->last_version);
}

static Node *visit_load(Optimizer *o, Node *load)
{
    if (load->alias == ALIAS_VOLATILE)
        return clobber_all(o), load;
    Node *earlier = number(o, load, load->alias == ALIAS_IMMUTABLE ? 0 : o->memory.versions[memory_class(load)]);
    if (load->flags & NODE_MAY_FAULT)
        ir_keep_fault(earlier);
    return earlier;
}

static Node *visit_check(Optimizer *o, Node *node, Condition cond, Node *b)
{
    if (facts_decide(node->block, cond, node->in[0], b) == OUTCOME_TRUE)
        return NULL;
    facts_add(o->c, node->block, cond, node->in[0], b);
    return node;
}

static void visit_branch(Optimizer *o, Node *branch)
{
    Outcome outcome = ir_fold_condition(o->c, branch);
    if (outcome == OUTCOME_UNKNOWN)
        outcome = facts_decide(branch->block, branch->cond, branch->in[0], branch->in[1]);
    if (outcome != OUTCOME_UNKNOWN) {
        ir_keep_one_successor(branch->block, !outcome);
        o->changed_graph = true;
    }
}

static Node *visit_phi(Node *phi)
{
    bool all_same = true, all_not_null = true;
    for (uint32_t i = 0; i < phi->count; i++) {
        all_same &= phi->in[i] == phi->in[0];
        all_not_null &= (phi->in[i]->flags & NODE_NOT_NULL) != 0;
    }
    phi->flags |= all_not_null ? NODE_NOT_NULL : 0;
    facts_note_induction(phi);
    return all_same ? phi->in[0] : phi;
}

static Node *visit(Optimizer *o, Node *node)
{
    Node *folded = ir_fold(o->c, node);
    if (folded != node)
        return folded;
    switch (node->op) {
    case IR_PHI:
        return visit_phi(node);
    case IR_LOAD:
        return visit_load(o, node);
    case IR_STORE:
        visit_store(o, node);
        return node;
    case IR_CHECK:
        return visit_check(o, node, node->cond, node->in[1]);
    case IR_CHECK_NULL:
        return visit_check(o, node, COND_NE, ir_zero(o->c, IR_I64));
    case IR_BRANCH:
        visit_branch(o, node);
        return node;
    case IR_SWITCH:
        if (ir_is_const(node->in[0])) {
            ir_keep_one_successor(node->block,
                                  (uint32_t)min_size((uint32_t)node->in[0]->imm, node->block->successor_count - 1));
            o->changed_graph = true;
        }
        return node;
    case IR_SIGN_EXTEND:
        node->op = facts_range(node->block, node->in[0]).low >= 0 ? IR_ZERO_EXTEND : IR_SIGN_EXTEND;
        break;
    default:
        break;
    }
    Node *result = ir_has(node, OP_PURE | OP_IDEMPOTENT) ? number(o, node, 0) : node;
    if (result == node && ir_has(node, OP_CLOBBERS))
        clobber_all(o);
    return result;
}

static void enter_block(Optimizer *o, Block *block)
{
    clobber_all(o);
    if (!block->predecessors.count)
        return;
    Memory fresh = o->memory;
    o->memory = o->memory_at_exit[block->predecessors.items[0]->order];
    FOR_EACH_BLOCK (predecessor, block->predecessors)
        for (size_t i = 0; i < CLASS_COUNT; i++)
            if (predecessor->order >= block->order ||
                o->memory_at_exit[predecessor->order].versions[i] != o->memory.versions[i])
                o->memory.versions[i] = fresh.versions[i];
    const Node *branch = block->predecessors.items[0]->last;
    // disguise.c may send the right value the second way too.
    if (block->predecessors.count == 1 && branch->op == IR_BRANCH &&
        !(branch->flags & NODE_GUESSES && branch->block->successors[1] == block))
        facts_add(o->c, block,
                  branch->block->successors[0] == block ? branch->cond
                                                        : condition_negate(branch->cond, branch->in[0]->type),
                  branch->in[0], branch->in[1]);
}

static bool has_reachable_predecessor(const Optimizer *o, const Block *block)
{
    FOR_EACH_BLOCK (predecessor, block->predecessors)
        if (predecessor->order < block->order ? o->is_reachable[predecessor->order] : !ir_dominates(block, predecessor))
            return true;
    return false;
}

static void visit_block(Optimizer *o, Block *block)
{
    if (block != o->c->blocks.items[0] && !block->is_landing && !has_reachable_predecessor(o, block)) {
        for (; block->successor_count; block->successor_count--)
            ir_unlink(block, block->successors[block->successor_count - 1]);
        return;
    }
    o->is_reachable[block->order] = true;
    enter_block(o, block);
    o->c->block = block;
    FOR_EACH_NODE (node, block) {
        ir_resolve_inputs(node);

        o->c->cursor = node;
        o->c->site = node->site;
        Node *result = visit(o, node);
        if (result != node)
            ir_replace(node, result);
    }
    o->memory_at_exit[block->order] = o->memory;
}

bool optimize(Compile *c)
{
    Optimizer o = { .c = c,
                    .memory_at_exit = NEW_ARRAY(&c->arena, Memory, c->ordered.count),
                    .is_reachable = NEW_ARRAY(&c->arena, bool, c->ordered.count) };
    FOR_EACH_BLOCK (block, c->ordered)
        FOR_EACH_NODE (node, block)
            node->facts = NULL;
    FOR_EACH_BLOCK (block, c->ordered)
        visit_block(&o, block);
    if (o.changed_graph)
        ir_order_blocks(c);
    remove_trivial_phis(c);
    return o.changed_graph;
}
