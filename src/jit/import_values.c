// The evaluation stack, and moving values of any type to and from memory.
#include "jit/importer.h"
#include "vm/thread.h"

// Larger blocks are copied and cleared by a helper. A copy of this size spans at most two cards.
enum { MAX_INLINE_BLOCK = 256 };

void push(Importer *im, Value value) { VECTOR_PUSH(&im->c->arena, im->stack, value); }

Value pop(Importer *im)
{
    if (im->stack.count == im->frame->stack_base)
        import_invalid(im, "the stack is empty");
    return im->stack.items[--im->stack.count];
}

Node *as_node(Importer *im, Value value)
{
    if (value.kind != VALUE_SCALAR)
        import_invalid(im, "a '%s' is on the stack where a primitive is needed", type_display_name(value.type));
    return value.node;
}

Node *pop_node(Importer *im) { return as_node(im, pop(im)); }
Node *as_pointer(Importer *im, Value value) { return convert_implicitly(im, as_node(im, value), IR_I64); }

Node *convert_implicitly(Importer *im, Node *node, IrType type)
{
    if (node->type == type)
        return node;
    if (ir_is_integer(node->type) && ir_is_integer(type))
        return ir_unary(im->c, type == IR_I64 ? IR_SIGN_EXTEND : IR_TRUNCATE, type, node);
    if (!ir_is_float(node->type) || !ir_is_float(type))
        import_invalid(im, "a value on the stack has the wrong type");
    return ir_unary(im->c, IR_FLOAT_RESIZE, type, node);
}

static bool is_struct(const Type *type) { return type->scalar == SCALAR_STRUCT; }

Value coerce(Importer *im, Value value, Type *type)
{
    if (is_struct(type) || value.kind != VALUE_SCALAR) {
        if (value.type == type && value.kind != VALUE_SCALAR)
            return value;
        if (value.kind == VALUE_SCALAR || !is_struct(type) || value.type->data_size != type->data_size)
            import_invalid(im, "the value on the stack is not a '%s'", type_display_name(type));
        return load_value(im, type, private_copy(im, value, value.type), 0, ALIAS_ANY);
    }
    value.node = ir_narrow(im->c, type->scalar, convert_implicitly(im, value.node, scalar_ir_type(type->scalar)));
    if (!type_is_reference(type))
        value.type = NULL;
    else if (!value.type || (value.type == known_type(KNOWN_OBJECT)) ||
             ((type->attributes & TYPEDEF_SEALED) && !type_is_array(type)))
        value.type = type;
    return value;
}

Value struct_from_leaves(Importer *im, Type *type, Node *const *leaves)
{
    return (Value){ .kind = VALUE_LEAVES,
                    .type = type,
                    .leaves = arena_copy(&im->c->arena, leaves, type->leaf_count * sizeof(Node *)) };
}

Node *new_temporary(Importer *im, const Type *type)
{
    return ir_new_slot(im->c, type_value_size(type), type_is_value(type) ? type->alignment : sizeof(void *));
}

Value zero_value(Importer *im, Type *type)
{
    if (!is_struct(type))
        return scalar_value(ir_zero(im->c, scalar_ir_type(type->scalar)));
    if (!type->is_flat) {
        Node *temporary = new_temporary(im, type);
        clear_memory(im, temporary, type->data_size);
        return (Value){ .kind = VALUE_MEMORY, .type = type, .node = temporary };
    }
    Node *leaves[MAX_LEAVES];
    for (uint32_t i = 0; i < type->leaf_count; i++)
        leaves[i] = ir_zero(im->c, scalar_ir_type(type->leaves[i].scalar));
    return struct_from_leaves(im, type, leaves);
}

Value load_value(Importer *im, Type *type, Node *address, int64_t offset, Alias alias)
{
    if (!is_struct(type))
        return reference_value(ir_load(im->c, type->scalar, address, offset, alias),
                               type_is_reference(type) ? type : NULL);
    if (!type->is_flat)
        return (Value){ .kind = VALUE_MEMORY,
                        .is_borrowed = true,
                        .type = type,
                        .node = ir_binary_imm(im->c, IR_ADD, address, offset) };
    Node *leaves[MAX_LEAVES];
    for (uint32_t i = 0; i < type->leaf_count; i++)
        leaves[i] = ir_load(im->c, type->leaves[i].scalar, address, offset + type->leaves[i].offset, alias);
    return struct_from_leaves(im, type, leaves);
}

void copy_memory(Importer *im, Node *to, Node *from, uint32_t size, bool has_references)
{
    has_references &= to->op != IR_SLOT;
    if (size > MAX_INLINE_BLOCK) {
        CALL_HELPER(im, has_references ? HELPER_MOVE_REFERENCES : HELPER_MOVE, IR_VOID, to, from,
                    ir_int64(im->c, size));
        return;
    }
    Node *copy = IR_NODE(im->c, IR_COPY, IR_VOID, to, from);
    copy->imm = size;
    copy->scalar = has_references ? SCALAR_REF : SCALAR_VOID;
    ir_add(im->c, copy);
}

void clear_memory(Importer *im, Node *address, uint32_t size)
{
    if (size > MAX_INLINE_BLOCK) {
        CALL_HELPER(im, HELPER_FILL, IR_VOID, address, ir_int32(im->c, 0), ir_int64(im->c, size));
        return;
    }
    Node *clear = IR_NODE(im->c, IR_CLEAR, IR_VOID, address);
    clear->imm = size;
    ir_add(im->c, clear);
}

// Does not protect the stack, so the destination must be something that the stack cannot have borrowed.
static void write_value(Importer *im, Type *type, Node *address, int64_t offset, Value value, Alias alias)
{
    if (value.kind == VALUE_SCALAR)
        ir_store(im->c, type->scalar, address, offset, value.node, alias);
    else if (value.kind == VALUE_MEMORY)
        copy_memory(im, ir_binary_imm(im->c, IR_ADD, address, offset), value.node, type->data_size,
                    type->reference_count);
    else
        for (uint32_t i = 0; i < type->leaf_count; i++)
            ir_store(im->c, type->leaves[i].scalar, address, offset + type->leaves[i].offset, value.leaves[i], alias);
}

void store_value(Importer *im, Type *type, Node *address, int64_t offset, Value value, Alias alias)
{
    value = coerce(im, value, type);
    own_stack(im);
    write_value(im, type, address, offset, value, alias);
}

void store_plainly(Importer *im, Type *type, Node *address, int64_t offset, Value value)
{
    Node *before = im->c->block->last;
    store_value(im, type, address, offset, value, ALIAS_ANY);
    for (Node *node = im->c->block->last; node != before; node = node->previous)
        if (ir_is_write(node))
            node->flags = (node->flags | NODE_NO_BARRIER) & ~NODE_MAY_FAULT;
}

void clear_value(Importer *im, Type *type, Node *address)
{
    own_stack(im);
    if (is_struct(type) && !type->is_flat)
        clear_memory(im, address, type->data_size);
    else
        write_value(im, type, address, 0, zero_value(im, type), ALIAS_ANY);
}

Node *private_copy(Importer *im, Value value, Type *type)
{
    if (value.kind == VALUE_MEMORY && !value.is_borrowed)
        return value.node;
    Node *temporary = new_temporary(im, type);
    write_value(im, type, temporary, 0, value, ALIAS_ANY);
    return temporary;
}

void own_stack(Importer *im)
{
    // Those of the frames below were owned when the inlining began.
    for (Value *value = im->stack.items + im->frame->stack_base; value < im->stack.items + im->stack.count; value++) {
        if (value->is_borrowed)
            value->node = private_copy(im, *value, value->type);
        value->is_borrowed = false;
    }
}

Node *variable_address(Importer *im, IlVariable *variable)
{
    return variable->is_indirect ? ir_load(im->c, SCALAR_I64, variable->address, 0, ALIAS_ANY) : variable->address;
}

Value load_variable(Importer *im, IlVariable *variable)
{
    if (!variable->address || variable->value_epoch == im->epoch)
        return variable->value;
    return load_value(im, variable->type, variable_address(im, variable), 0, ALIAS_ANY);
}

void store_variable(Importer *im, IlVariable *variable, Value value)
{
    value = coerce(im, value, variable->type);
    store_value(im, variable->type, variable_address(im, variable), 0, value, ALIAS_ANY);
    if (value.kind == VALUE_SCALAR)
        value.boxed = NULL;
    variable->value = value;
    variable->value_epoch = variable->is_address_taken || value.kind == VALUE_MEMORY ? 0 : im->epoch;
}

Type *exact_type(Value value)
{
    if (value.node->op == IR_NEW || value.node->op == IR_NEW_ARRAY)
        return value.node->data;
    if (value.node->flags & NODE_IS_OBJECT)
        return ((Object *)value.node->data)->type->is_proxy ? NULL : ((Object *)value.node->data)->type;
    if (value.is_exact)
        return value.type;
    // An array or a delegate may be of a type that is only compatible with its static one.
    Type *type = value.type;
    return type && type->kind == ELEMENT_CLASS && (type->attributes & TYPEDEF_SEALED) && !type->has_variance &&
                   !type->is_by_reference
               ? type
               : NULL;
}

Node *load_type(Importer *im, Node *object)
{
    Node *type = ir_load(im->c, SCALAR_I64, object, 0, ALIAS_IMMUTABLE);
    type->flags |= NODE_NOT_NULL;
    return type;
}

Node *load_length(Importer *im, Node *array)
{
    ir_check_null(im->c, array);
    Node *length = ir_load(im->c, SCALAR_I32, array, LENGTH_OFFSET, ALIAS_IMMUTABLE);
    if (length->op == IR_LOAD && length->in[0] == array)
        length->flags |= NODE_NOT_NEGATIVE;
    return length;
}

Node *domain_statics(Importer *im)
{
    Node *node = ir_node(im->c, IR_CONTEXT, IR_I64, 0, NULL);
    node->imm = CONTEXT_OFFSET(statics);
    node->flags = NODE_NOT_NULL;
    return ir_add(im->c, node);
}

Node *type_object_node(Importer *im, Type *type)
{
    Node *node = IR_NODE(im->c, IR_TYPE_OBJECT, IR_I64, domain_statics(im));
    node->flags = NODE_NOT_NULL;
    return ir_with_data(im->c, node, type);
}
