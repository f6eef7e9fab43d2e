// Making nodes.
#include "jit/ir.h"

#define AS_INFO(id, text, properties) [IR_##id] = { text, properties },
const IrOpcodeInfo ir_opcodes[IR_OPCODE_COUNT] = { IR_OPCODES(AS_INFO) };
#undef AS_INFO

IrType scalar_ir_type(Scalar scalar)
{
    static const uint8_t types[] = { IR_VOID, IR_I32, IR_I32, IR_I32,  IR_I32,  IR_I32, IR_I64,
                                     IR_I64,  IR_F32, IR_F64, IR_V128, IR_V256, IR_VOID };
    return types[scalar];
}

Scalar ir_type_scalar(IrType type)
{
    static const uint8_t scalars[] = { SCALAR_VOID, SCALAR_I32,  SCALAR_I64, SCALAR_F32,
                                       SCALAR_F64,  SCALAR_V128, SCALAR_V256 };
    return scalars[type];
}

Condition condition_negate(Condition cond, IrType operands)
{
    Condition opposite = cond ^ 1;
    if (!ir_is_float(operands) || cond <= COND_NE)
        return opposite;
    return opposite >= COND_ULT ? opposite - (COND_ULT - COND_LT) : opposite + (COND_ULT - COND_LT);
}

Condition condition_swap(Condition cond)
{
    static const uint8_t swapped[] = { COND_EQ, COND_NE,  COND_GT,  COND_LE,  COND_GE,
                                       COND_LT, COND_UGT, COND_ULE, COND_UGE, COND_ULT };
    return swapped[cond];
}

Node *ir_node(Compile *c, IrOpcode op, IrType type, uint32_t count, Node *const *inputs)
{
    // One input to spare, for the index that lowering may add.
    Node *node = arena_alloc(&c->arena, sizeof *node + (count + 1) * sizeof(Node *));
    node->op = op;
    node->type = type;
    node->count = (uint16_t)count;
    node->id = c->node_count++;
    node->site = c->site;
    node->in = (Node **)(node + 1);
    for (uint32_t i = 0; i < count; i++)
        node->in[i] = inputs[i];
    return node;
}

void ir_insert(Block *block, Node *before, Node *node)
{
    node->block = block;
    node->next = before;
    node->previous = before ? before->previous : block->last;
    *(node->previous ? &node->previous->next : &block->first) = node;
    *(before ? &before->previous : &block->last) = node;
}

void ir_remove(Node *node)
{
    *(node->previous ? &node->previous->next : &node->block->first) = node->next;
    *(node->next ? &node->next->previous : &node->block->last) = node->previous;
    node->block = NULL;
}

void ir_replace(Node *node, Node *replacement)
{
    ir_remove(node);
    node->replacement = replacement;
}

Node *ir_add(Compile *c, Node *node)
{
    if (c->has_doubtful_pointers && ir_is_write(node))
        ir_keep_fault(node);
    Node *folded = ir_fold(c, node);
    if (folded == node)
        ir_insert(c->block, c->cursor, node);
    return folded;
}

// Floating nodes are interned, so that equal ones are identical.
static Node *floating(Compile *c, IrOpcode op, IrType type, uint32_t index, int64_t imm)
{
    uint32_t hash = hash_mix(op << 24 | type << 16 | index, (uint64_t)imm);
    TableProbe probe = table_probe(&c->constants, hash);
    for (Node *node; (node = table_next(&probe));)
        if (node->op == op && node->type == type && node->index == index && node->imm == imm)
            return node;
    Node *node = ir_node(c, op, type, 0, NULL);
    node->index = index;
    node->imm = imm;
    node->flags = op == IR_SLOT || imm ? NODE_NOT_NULL : 0;
    table_add(&c->constants, &c->arena, hash, node);
    return node;
}

Node *ir_const(Compile *c, IrType type, int64_t bits)
{
    return floating(c, IR_CONST, type, 0, ir_bits(type) == 32 ? (int32_t)bits : bits);
}

Node *ir_float(Compile *c, IrType type, double value)
{
    float single = (float)value;
    return ir_const(c, type, type == IR_F32 ? read_u32(&single) : (int64_t)read_u64(&value));
}

double ir_float_value(const Node *constant)
{
    union {
        int64_t bits;
        float single;
        double wide;
    } view = { constant->imm };
    return constant->type == IR_F32 ? view.single : view.wide;
}

Node *ir_vector_const(Compile *c, IrType type, const void *bytes)
{
    Node *node = ir_node(c, IR_VECTOR_CONST, type, 0, NULL);
    node->data = memcpy(arena_alloc(&c->arena, ir_bits(IR_V256) / 8), bytes, ir_bits(type) / 8);
    return node;
}

Node *ir_zero(Compile *c, IrType type)
{
    return ir_is_vector(type) ? ir_vector_const(c, type, (uint64_t[4]){ 0 }) : ir_const(c, type, 0);
}
Node *ir_slot_address(Compile *c, uint32_t index, int64_t offset)
{
    return floating(c, IR_SLOT, IR_I64, index, offset);
}

Node *ir_new_slot(Compile *c, uint32_t size, uint32_t alignment)
{
    VECTOR_PUSH(&c->arena, c->slots, { .size = size, .alignment = alignment });
    return ir_slot_address(c, c->slots.count - 1, 0);
}

Node *ir_unary(Compile *c, IrOpcode op, IrType type, Node *a) { return ir_add(c, IR_NODE(c, op, type, a)); }
Node *ir_binary(Compile *c, IrOpcode op, Node *a, Node *b) { return ir_add(c, IR_NODE(c, op, a->type, a, b)); }

Node *ir_binary_imm(Compile *c, IrOpcode op, Node *a, int64_t b)
{
    return ir_binary(c, op, a, ir_const(c, op >= IR_SHL && op <= IR_ROTATE_RIGHT ? IR_I32 : a->type, b));
}

Node *ir_with_data(Compile *c, Node *node, const void *data)
{
    node->data = (void *)data;
    return ir_add(c, node);
}

static Node *with_condition(Compile *c, Node *node, Condition cond)
{
    node->cond = cond;
    return ir_add(c, node);
}

Node *ir_compare(Compile *c, Condition cond, Node *a, Node *b)
{
    return with_condition(c, IR_NODE(c, IR_COMPARE, IR_I32, a, b), cond);
}

Node *ir_select(Compile *c, Condition cond, Node *a, Node *b, Node *if_true, Node *if_false)
{
    return with_condition(c, IR_NODE(c, IR_SELECT, if_true->type, a, b, if_true, if_false), cond);
}

Node *ir_narrow(Compile *c, Scalar scalar, Node *a)
{
    if (scalar_size(scalar) >= sizeof(int32_t))
        return a;
    Node *node = IR_NODE(c, IR_NARROW, IR_I32, a);
    node->scalar = scalar;
    return ir_add(c, node);
}

static Node *add_access(Compile *c, Node *node, Scalar scalar, int64_t offset, Alias alias)
{
    node->scalar = scalar;
    node->imm = offset;
    node->alias = alias;
    return ir_add(c, node);
}

Node *ir_load(Compile *c, Scalar scalar, Node *address, int64_t offset, Alias alias)
{
    return add_access(c, IR_NODE(c, IR_LOAD, scalar_ir_type(scalar), address), scalar, offset, alias);
}

void ir_fence(Compile *c, Fence kind)
{
    Node *node = ir_node(c, IR_FENCE, IR_VOID, 0, NULL);
    node->imm = kind;
    ir_add(c, node);
}

void ir_store(Compile *c, Scalar scalar, Node *address, int64_t offset, Node *value, Alias alias)
{
    add_access(c, IR_NODE(c, IR_STORE, IR_VOID, address, value), scalar, offset, alias);
}

void ir_check(Compile *c, Condition cond, Node *a, Node *b, ErrorKind otherwise)
{
    Node *node = IR_NODE(c, IR_CHECK, IR_VOID, a, b);
    node->imm = otherwise;
    with_condition(c, node, cond);
}

void ir_check_null(Compile *c, Node *reference)
{
    if (!(reference->flags & NODE_NOT_NULL))
        ir_unary(c, IR_CHECK_NULL, IR_VOID, reference);
}

void ir_keep_fault(Node *node)
{
    if ((node->op == IR_LOAD || ir_is_write(node)) && node->alias == ALIAS_ANY && !ir_is_sure_address(node->in[0]))
        node->flags |= NODE_MAY_FAULT;
}

Node *ir_duplicate(Compile *c, const Node *node)
{
    Node *copy = ir_node(c, node->op, node->type, node->count, node->in), fresh = *copy;
    *copy = *node;
    copy->id = fresh.id;
    copy->in = fresh.in;
    if (node->op == IR_PHI)
        copy->index = node->count;
    return copy;
}
