// Turns frame slots into SSA values. A slot whose address is only loaded from and stored to is split into one
// variable for each distinct piece, so structs dissolve into their fields. Phis are placed on demand, by searching
// backwards from each load (Braun and others, 2013).
// A search that reaches a landing block ends in a real load, and the variable's stores are then kept.
#include "jit/ir.h"

// In a large method, searching block by block for every variable would take quadratic time. So there a variable that is
// stored in few places knows the blocks that matter to it: those, and their iterated dominance frontier.
enum { LARGE_METHOD_BLOCKS = CLOISTER_CHECKED ? 30 : 300, /* so that tests go both ways */ MAX_LANDMARKS = 48 };

typedef struct {
    Block *block;
    bool merges;
} Landmark;

typedef struct {
    Blocks frontier;
    Block *top; // its furthest dominator
} Surroundings;

typedef struct Variable {
    struct Variable *next;
    VECTOR(Landmark) landmarks;
    uint32_t closed_landmarks; // those whose frontiers have been added
    int64_t offset;
    uint32_t slot, id;
    Scalar scalar;
    bool is_read_by_handler, is_split_badly;
    Block *current_block; // `current` is its value so far in this block
    Node *current;
} Variable;

// A variable's value at the end of a block, or else at its start.
typedef struct {
    const Variable *variable;
    const Block *block;
    Node *value;
    bool is_at_start;
} Definition;

typedef struct {
    Compile *c;
    bool *escapes, *address_is_stored;
    uint32_t variable_count;
    Table definitions;
    Surroundings *surroundings; // by order; NULL in a small method
    VECTOR(Node *) exposed_loads, stores, open_phis;
} Promotion;

static bool is_slot_access(const Node *node)
{
    return (node->op == IR_LOAD || node->op == IR_STORE) && node->in[0]->op == IR_SLOT;
}

static Variable *variable_for(Promotion *p, const Node *access)
{
    uint32_t index = access->in[0]->index, size = scalar_size(access->scalar);
    FrameSlot *slot = &p->c->slots.items[index];
    int64_t offset = access->in[0]->imm + access->imm;
    if (offset < 0 || offset + size > slot->size || access->alias == ALIAS_VOLATILE)
        p->escapes[index] = true;
    bool overlaps = false;
    for (Variable *variable = slot->variables; variable; variable = variable->next) {
        if (variable->offset == offset && scalar_size(variable->scalar) == size)
            return variable;
        if (variable->offset < offset + size && offset < variable->offset + scalar_size(variable->scalar))
            overlaps = variable->is_split_badly = true;
    }
    Variable *variable = NEW(&p->c->arena, Variable);
    *variable = (Variable){ .next = slot->variables,
                            .offset = offset,
                            .slot = index,
                            .id = p->variable_count++,
                            .scalar = access->scalar,
                            .is_split_badly = overlaps };
    return slot->variables = variable;
}

static void survey(Promotion *p)
{
    FOR_EACH (slot, p->c->slots) {
        slot->variables = NULL;
        p->escapes[slot - p->c->slots.items] = slot->is_exposed = slot->stays_in_memory;
    }
    FOR_EACH_BLOCK (block, p->c->blocks)
        FOR_EACH_NODE (node, block) {
            ir_resolve_inputs(node);
            bool is_access = is_slot_access(node);
            node->variable = is_access && !p->escapes[node->in[0]->index] ? variable_for(p, node) : NULL;
            for (uint32_t i = is_access; i < node->count; i++)
                if (node->in[i]->op == IR_SLOT)
                    (is_access ? p->address_is_stored : p->escapes)[node->in[i]->index] =
                        p->c->slots.items[node->in[i]->index].is_exposed = true;
        }
}

static Definition *definition_for(Promotion *p, const Variable *variable, const Block *block, bool is_at_start)
{
    uint32_t hash = hash_mix(variable->id, (uint64_t)block->id * 2 + is_at_start);
    TableProbe probe = table_probe(&p->definitions, hash);
    for (Definition *definition; (definition = table_next(&probe));)
        if (definition->variable == variable && definition->block == block && definition->is_at_start == is_at_start)
            return definition;
    return NULL;
}

static Node *define(Promotion *p, const Variable *variable, const Block *block, bool is_at_start, Node *value)
{
    Definition *definition = NEW(&p->c->arena, Definition);
    *definition = (Definition){ variable, block, value, is_at_start };
    table_add(&p->definitions, &p->c->arena, hash_mix(variable->id, (uint64_t)block->id * 2 + is_at_start), definition);
    return value;
}

// Between two views of the same bytes. The conversion goes ahead of `access`.
static Node *convert(Compile *c, Node *value, Scalar to, Node *access)
{
    c->block = access->block;
    c->cursor = access;
    IrType type = scalar_ir_type(to);
    return value->type == type ? ir_narrow(c, to, value) : ir_unary(c, IR_BITCAST, type, value);
}

// Resolves loads of a value stored earlier in the block, and records the block's last stores.
static void rewrite_block(Promotion *p, Block *block)
{
    uint32_t first_store = p->stores.count;
    FOR_EACH_NODE (node, block) {
        Variable *variable = node->variable;
        if (!variable || variable->is_split_badly || p->escapes[variable->slot] || p->address_is_stored[variable->slot])
            continue;
        if (node->op == IR_STORE) {
            variable->current_block = block;
            variable->current = convert(p->c, ir_resolve(node->in[1]), variable->scalar, node);
            VECTOR_PUSH(&p->c->arena, p->stores, node);
        } else if (variable->current_block == block) {
            ir_replace(node, node->scalar == variable->scalar ? variable->current
                                                              : convert(p->c, variable->current, node->scalar, node));
        } else {
            VECTOR_PUSH(&p->c->arena, p->exposed_loads, node);
        }
    }
    for (uint32_t i = first_store; i < p->stores.count; i++) {
        Variable *variable = p->stores.items[i]->variable;
        if (variable->current_block && block->successor_count) {
            define(p, variable, block, false, variable->current);
            if (p->surroundings)
                VECTOR_PUSH(&p->c->arena, variable->landmarks, { block, false });
        }
        variable->current_block = NULL;
    }
}

static Node *load_at_landing(Promotion *p, Variable *variable, Block *block)
{
    variable->is_read_by_handler = true;
    p->c->block = block;
    for (p->c->cursor = block->first; p->c->cursor->op == IR_RECEIVE;)
        p->c->cursor = p->c->cursor->next;
    p->c->site = p->c->cursor->site;
    return ir_load(p->c, variable->scalar, ir_slot_address(p->c, variable->slot, 0), variable->offset, ALIAS_VOLATILE);
}

static Surroundings *find_surroundings(Compile *c)
{
    Surroundings *all = NEW_ARRAY(&c->arena, Surroundings, c->ordered.count);
    FOR_EACH_BLOCK (block, c->ordered) {
        all[block->order].top = block->dominator ? all[block->dominator->order].top : block;
        FOR_EACH_BLOCK (from, block->predecessors)
            for (const Block *up = from; up && up != block->dominator; up = up->dominator) {
                Surroundings *around = &all[up->order];
                if (around->frontier.count && around->frontier.items[around->frontier.count - 1] == block)
                    break;
                VECTOR_PUSH(&c->arena, around->frontier, block);
            }
    }
    return all;
}

// Fails if there are too many.
static bool close_landmarks(Promotion *p, Variable *variable)
{
    for (; variable->closed_landmarks < variable->landmarks.count; variable->closed_landmarks++)
        FOR_EACH_BLOCK (merge,
                        p->surroundings[variable->landmarks.items[variable->closed_landmarks].block->order].frontier) {
            if (variable->landmarks.count > MAX_LANDMARKS)
                return false;
            bool is_known = false;
            FOR_EACH (landmark, variable->landmarks)
                is_known |= landmark->block == merge && (landmark->merges = true);
            if (!is_known)
                VECTOR_PUSH(&p->c->arena, variable->landmarks, { merge, true });
        }
    return variable->landmarks.count <= MAX_LANDMARKS;
}

static Block *nearest_landmark(const Promotion *p, const Variable *variable, const Block *block)
{
    Block *nearest = p->surroundings[block->order].top;
    FOR_EACH (landmark, variable->landmarks)
        if ((landmark->block != block || landmark->merges) && landmark->block->order > nearest->order &&
            ir_dominates(landmark->block, block))
            nearest = landmark->block;
    return nearest;
}

static Node *value_at_start(Promotion *p, Variable *variable, Block *block)
{
    Definition *definition;
    Block *nearest = p->surroundings && close_landmarks(p, variable) ? nearest_landmark(p, variable, block) : block;
    if (nearest != block && (definition = definition_for(p, variable, block = nearest, false)))
        return definition->value;
    while (block->predecessors.count == 1) {
        block = block->predecessors.items[0];
        if ((definition = definition_for(p, variable, block, false)))
            return definition->value;
    }
    if ((definition = definition_for(p, variable, block, true)))
        return definition->value;
    if (!block->predecessors.count)
        return define(p, variable, block, true,
                      block->is_landing ? load_at_landing(p, variable, block)
                                        : ir_zero(p->c, scalar_ir_type(variable->scalar)));
    Node *phi = ir_new_phi(p->c, block, scalar_ir_type(variable->scalar));
    phi->variable = variable;
    phi->scalar = variable->scalar;
    VECTOR_PUSH(&p->c->arena, p->open_phis, phi);
    return define(p, variable, block, true, phi);
}

static void fill_phis(Promotion *p)
{
    while (p->open_phis.count) {
        Node *phi = p->open_phis.items[--p->open_phis.count];
        FOR_EACH_BLOCK (predecessor, phi->block->predecessors) {
            Definition *last = definition_for(p, phi->variable, predecessor, false);
            ir_add_phi_input(p->c, phi, last ? last->value : value_at_start(p, phi->variable, predecessor));
        }
    }
}

bool promote_slots(Compile *c)
{
    Promotion p = { .c = c,
                    .escapes = NEW_ARRAY(&c->arena, bool, c->slots.count),
                    .address_is_stored = NEW_ARRAY(&c->arena, bool, c->slots.count) };
    if (c->ordered.count >= LARGE_METHOD_BLOCKS)
        p.surroundings = find_surroundings(c);
    survey(&p);
    FOR_EACH_BLOCK (block, c->ordered)
        rewrite_block(&p, block);
    FOR_EACH (entry, p.exposed_loads) {
        Node *load = *entry, *value = ir_resolve(value_at_start(&p, load->variable, load->block));
        ir_replace(load, load->scalar == load->variable->scalar ? value : convert(c, value, load->scalar, load));
    }
    fill_phis(&p);
    FOR_EACH (store, p.stores)
        if (!(*store)->variable->is_read_by_handler)
            ir_remove(*store);
    remove_trivial_phis(c);
    for (uint32_t slot = 0; slot < c->slots.count; slot++)
        if (p.address_is_stored[slot] && !p.escapes[slot])
            return p.stores.count;
    return false;
}

// The one value that a phi merges, apart from itself, or NULL.
static Node *sole_input(Node *phi)
{
    Node *sole = NULL;
    for (uint32_t i = 0; i < phi->count; i++) {
        Node *input = phi->in[i] = ir_resolve(phi->in[i]);
        if (input == phi || input == sole)
            continue;
        if (sole)
            return NULL;
        sole = input;
    }
    return sole;
}

void remove_trivial_phis(Compile *c)
{
    for (bool changed = true; changed;) {
        changed = false;
        FOR_EACH_BLOCK (block, c->ordered)
            FOR_EACH_NODE (phi, block) {
                if (phi->op != IR_PHI)
                    break;
                Node *sole = sole_input(phi);
                if (sole)
                    ir_replace(phi, sole);
                changed |= sole != NULL;
            }
    }
}

void settle_exposed_slots(Compile *c)
{
    FOR_EACH_BLOCK (block, c->blocks)
        FOR_EACH_NODE (node, block)
            if (node->op == IR_EXPOSED_SLOT) {
                const FrameSlot *slot = &c->slots.items[node->index];
                ir_replace(node,
                           slot->is_exposed && slot->is_used ? ir_slot_address(c, node->index, 0) : ir_int64(c, 0));
            }
}
