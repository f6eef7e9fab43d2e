// An object that is only read, written and compared moves into a frame slot, where promote.c can dissolve it.
// One that is stored in another such object can go in the next round. No phi carries it, so even in a loop only one is
// alive at a time.
#include "gc/object.h"
#include "jit/ir.h"

enum { MAX_SIZE = 256 };

typedef struct {
    bool escapes, stays_whole;
    VECTOR(Node *) loads;
} Fate;

uint32_t movable_size(const Node *node)
{
    if (node->op != IR_NEW && node->op != IR_NEW_ARRAY)
        return 0;
    const Type *type = node->data;
    if ((type->flags & TYPE_HAS_FINALIZER) || loader_is_collectible(type) ||
        (node->count && (!ir_is_const(node->in[0]) || (uint64_t)node->in[0]->imm > MAX_SIZE)))
        return 0;
    size_t size = type_instance_size(type, node->count ? (size_t)node->in[0]->imm : 0);
    return size <= MAX_SIZE ? (uint32_t)size : 0;
}

static bool is_address_use(const Node *user, uint32_t index)
{
    // An object in the frame has no header.
    return index == 0 && ((user->op == IR_LOAD && (user->imm >= 0 || user->in[0]->op == IR_ADD)) ||
                          user->op == IR_STORE || user->op == IR_ADD);
}

bool is_local_use(const Node *user, uint32_t index)
{
    return is_address_use(user, index) || user->op == IR_COPY || user->op == IR_CLEAR || user->op == IR_COMPARE ||
           user->op == IR_BRANCH;
}

static void note_use(Compile *c, Fate *fate, Node *user, uint32_t index)
{
    if (user->op == IR_LOAD)
        VECTOR_PUSH(&c->arena, fate->loads, user);
    fate->stays_whole |= !is_address_use(user, index) || user->in[0]->op == IR_ADD;
    fate->escapes |= !is_local_use(user, index);
}

static void move_to_frame(Compile *c, Node *node, const Fate *fate)
{
    uint32_t size = movable_size(node) - OBJECT_HEADER_SIZE;
    c->block = node->block;
    c->cursor = node;
    Node *slot = ir_new_slot(c, size, sizeof(void *));
    if (fate->stays_whole) {
        Node *clear = IR_NODE(c, IR_CLEAR, IR_VOID, slot);
        clear->imm = size;
        ir_add(c, clear);
    } else {
        FOR_EACH (load, fate->loads)
            ir_store(c, (*load)->scalar, slot, (*load)->imm, ir_zero(c, (*load)->type), ALIAS_ANY);
    }
    ir_store(c, SCALAR_I64, slot, 0, ir_pointer(c, node->data), ALIAS_ANY);
    if (node->count)
        ir_store(c, SCALAR_I32, slot, LENGTH_OFFSET, ir_int32(c, node->in[0]->imm), ALIAS_ANY);
    // Nothing in a slot is immutable, least of all in a loop.
    FOR_EACH (load, fate->loads)
        (*load)->alias = (*load)->alias == ALIAS_VOLATILE ? ALIAS_VOLATILE : ALIAS_ANY;
    ir_replace(node, slot);
}

bool move_objects_to_frame(Compile *c)
{
    Fate *fates = NEW_ARRAY(&c->arena, Fate, c->node_count);
    VECTOR(Node *) candidates = { 0 };
    FOR_EACH_BLOCK (block, c->blocks)
        FOR_EACH_NODE (node, block) {
            if (movable_size(node))
                VECTOR_PUSH(&c->arena, candidates, node);
            for (uint32_t i = 0; i < node->count; i++) {
                const Node *root = ir_address_root(node->in[i]);
                if (movable_size(root))
                    note_use(c, &fates[root->id], node, i);
            }
        }
    bool has_moved = false;
    FOR_EACH (candidate, candidates)
        if (!fates[(*candidate)->id].escapes) {
            move_to_frame(c, *candidate, &fates[(*candidate)->id]);
            has_moved = true;
        }
    return has_moved;
}
