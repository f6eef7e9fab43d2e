// Code for one domain may treat what is settled there as constant. Objects never move, and their slots keep them alive.
#include "jit/importer.h"
#include "types/slots.h"
#include "vm/domain.h"

static Node *object_constant(Compile *c, const Object *object)
{
    Node *node = ir_pointer(c, object);
    node->flags |= object ? NODE_IS_OBJECT : 0;
    c->depends_on_domain = true;
    return node;
}

bool is_initialized_for_good(Compile *c, Type *type)
{
    bool is_done = c->goal.domain && OBSERVE(*(bool *)domain_slot(slot_for_flag(&type->initialized_slot)));
    c->depends_on_domain |= is_done;
    return is_done;
}

static Node *scalar_constant(Compile *c, Scalar scalar, const uint8_t *place)
{
    if (scalar_is_vector(scalar))
        return ir_vector_const(c, scalar_ir_type(scalar), place);
    int64_t bits = 0;
    memcpy(&bits, place, scalar_size(scalar));
    return scalar == SCALAR_REF ? object_constant(c, (const Object *)bits)
                                : ir_narrow(c, scalar, ir_const(c, scalar_ir_type(scalar), bits));
}

bool push_if_settled(Importer *im, Field *field, Type *type)
{
    Compile *c = im->c;
    // .NET Framework lets reflection write to such a field. An async method may resume a call that saw it unset.
    if (!c->goal.domain || im->async || domain_current()->has_framework_rules || field->is_thread_static ||
        (field->attributes & (FIELD_STATIC | FIELD_INIT_ONLY | FIELD_HAS_RVA)) != (FIELD_STATIC | FIELD_INIT_ONLY) ||
        (type->scalar == SCALAR_STRUCT && !type->is_flat) || !laid_out(im, field->owner)->has_initializer ||
        !is_initialized_for_good(c, field->owner))
        return false;
    const uint8_t *place = domain_slot(REQUIRE(im, slot_for_static(field, c->err)));
    if (type->scalar != SCALAR_STRUCT) {
        push(im, coerce(im, scalar_value(scalar_constant(c, type->scalar, place)), type));
        return true;
    }
    Node *leaves[MAX_LEAVES];
    for (uint32_t i = 0; i < type->leaf_count; i++)
        leaves[i] = scalar_constant(c, type->leaves[i].scalar, place + type->leaves[i].offset);
    push(im, struct_from_leaves(im, type, leaves));
    return true;
}

Slot lazy_object_slot(const Node *node)
{
    return node->op == IR_STATIC_OBJECT ? node->index
           : node->op == IR_LITERAL     ? slot_for_literal(node->data, node->index)
           : node->data                 ? slot_for_reference(&((Type *)node->data)->object_slot)
                                        : 0;
}

Helper lazy_object_helper(const Node *node)
{
    return node->op == IR_LITERAL       ? HELPER_LITERAL
           : node->op == IR_TYPE_OBJECT ? HELPER_TYPE_OBJECT
                                        : HELPER_STATIC_OBJECT;
}

void bind_lazy_objects(Compile *c)
{
    FOR_EACH_BLOCK (block, c->blocks)
        FOR_EACH_NODE (node, block) {
            Slot slot = node->op >= IR_TYPE_OBJECT && node->op <= IR_STATIC_OBJECT ? lazy_object_slot(node) : 0;
            const Object *object = slot ? OBSERVE(*(Object **)domain_slot(slot)) : NULL;
            if (object)
                ir_replace(node, object_constant(c, object));
        }
}
