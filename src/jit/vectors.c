#include "jit/vectors.h"

Scalar lane_scalar(Lane lane)
{
    static const uint8_t scalars[] = { SCALAR_I8,  SCALAR_U8,  SCALAR_I16, SCALAR_U16, SCALAR_I32,
                                       SCALAR_I32, SCALAR_I64, SCALAR_I64, SCALAR_F32, SCALAR_F64 };
    return scalars[lane];
}

Lane lane_of(const Type *type)
{
    const Type *element = type->kind == ELEMENT_PTR        ? type->element
                          : scalar_is_vector(type->scalar) ? type->arguments.items[0]
                                                           : type;
    return element->kind == ELEMENT_I   ? LANE_I64
           : element->kind == ELEMENT_U ? LANE_U64
                                        : (Lane)min_size((uint8_t)(element->kind - ELEMENT_I1), LANE_COUNT);
}

Node *vector_operation(Compile *c, VectorOp op, IrType type, int64_t imm, uint32_t count, Node *const *inputs)
{
    Node *node = ir_node(c, IR_VECTOR, type, count, inputs);
    node->index = op;
    node->imm = imm;
    return ir_add(c, node);
}

Node *vector_unary(Compile *c, VectorOp op, IrType type, Node *a) { return vector_operation(c, op, type, 0, 1, &a); }
Node *vector_binary(Compile *c, VectorOp op, Node *a, Node *b) { return vector_with_immediate(c, op, a, b, 0); }

Node *vector_with_immediate(Compile *c, VectorOp op, Node *a, Node *b, int64_t imm)
{
    return vector_operation(c, op, a->type, imm, 2, (Node *[]){ a, b });
}

Node *vector_half(Compile *c, Node *vector, bool is_upper)
{
    if (vector->op == IR_VECTOR_CONST)
        return ir_vector_const(c, IR_V128, (uint8_t *)vector->data + (is_upper ? HALF_BYTES : 0));
    return is_upper ? vector_operation(c, V_UPPER_HALF, IR_V128, 1, 1, &vector)
                    : ir_unary(c, IR_BITCAST, IR_V128, vector);
}

Node *vector_from_halves(Compile *c, Node *lower, Node *upper)
{
    if (lower->op != IR_VECTOR_CONST || upper->op != IR_VECTOR_CONST)
        return vector_with_immediate(c, V_WITH_HALF, ir_unary(c, IR_BITCAST, IR_V256, lower), upper, 1);
    uint8_t bytes[MAX_VECTOR_BYTES];
    memcpy(mempcpy(bytes, lower->data, HALF_BYTES), upper->data, HALF_BYTES);
    return ir_vector_const(c, IR_V256, bytes);
}

Node *vector_repeated(Compile *c, IrType type, uint32_t size, uint64_t bits)
{
    uint8_t bytes[MAX_VECTOR_BYTES];
    for (size_t offset = 0; offset < sizeof bytes; offset += size)
        memcpy(bytes + offset, &bits, size);
    return ir_vector_const(c, type, bytes);
}

Node *vector_lane_mask(Compile *c, IrType type, Lane lane, uint32_t index)
{
    uint8_t bytes[MAX_VECTOR_BYTES] = { 0 };
    memset(bytes + (size_t)index * lane_size(lane), UINT8_MAX, lane_size(lane));
    return ir_vector_const(c, type, bytes);
}

Node *vector_sign_bits(Compile *c, IrType type, Lane lane)
{
    return vector_repeated(c, type, lane_size(lane), (uint64_t)1 << (8 * lane_size(lane) - 1));
}

Node *vector_from_scalar(Compile *c, Node *scalar) { return ir_unary(c, IR_BITCAST, IR_V128, scalar); }

Node *vector_from_scalar_alone(Compile *c, Lane lane, Node *scalar)
{
    return vector_binary(c, V_AND, vector_from_scalar(c, scalar), vector_lane_mask(c, IR_V128, lane, 0));
}

Node *vector_broadcast(Compile *c, IrType type, Lane lane, Node *scalar)
{
    return ir_is_const(scalar) ? vector_repeated(c, type, lane_size(lane), (uint64_t)scalar->imm)
                               : vector_unary(c, V_BROADCAST_8 + lane_log(lane), type, vector_from_scalar(c, scalar));
}

Node *vector_from_elements(Compile *c, IrType type, Lane lane, Node **elements)
{
    uint32_t count = lane_count(IR_V128, lane);
    if (type == IR_V256) {
        Node *lower = vector_from_elements(c, IR_V128, lane, elements);
        return vector_from_halves(c, lower, vector_from_elements(c, IR_V128, lane, elements + count));
    }
    uint8_t bytes[HALF_BYTES];
    bool is_constant = true;
    for (uint32_t i = 0; i < count; i++) {
        is_constant &= ir_is_const(elements[i]);
        memcpy(bytes + (size_t)i * lane_size(lane), &elements[i]->imm, lane_size(lane));
    }
    if (is_constant)
        return ir_vector_const(c, IR_V128, bytes);
    for (uint32_t i = 0; i < count; i++)
        elements[i] = vector_from_scalar(c, elements[i]);
    for (uint32_t log = lane_log(lane); count > 1; count /= 2, log++)
        for (size_t i = 0; i < count / 2; i++)
            elements[i] = vector_binary(c, V_INTERLEAVE_8 + log, elements[2 * i], elements[2 * i + 1]);
    return elements[0];
}

Node *vector_shifted_down(Compile *c, Node *a, uint32_t bytes)
{
    return bytes ? vector_with_immediate(c, V_ALIGN_BYTES, a, a, bytes) : a;
}

Node *vector_element(Compile *c, Lane lane, Node *vector, uint32_t index)
{
    uint32_t offset = index * lane_size(lane);
    Node *first = vector_shifted_down(c, vector_half(c, vector, offset >= HALF_BYTES), offset % HALF_BYTES);
    return ir_narrow(c, lane_scalar(lane), ir_unary(c, IR_BITCAST, scalar_ir_type(lane_scalar(lane)), first));
}

Node *vector_select(Compile *c, Node *mask, Node *if_set, Node *if_clear)
{
    Node *set = vector_binary(c, V_AND, mask, if_set);
    return vector_binary(c, V_OR, set, vector_binary(c, V_NOT_AND, mask, if_clear));
}

Node *vector_with_element(Compile *c, Lane lane, Node *vector, uint32_t index, Node *scalar)
{
    return vector_select(c, vector_lane_mask(c, vector->type, lane, index),
                         vector_broadcast(c, vector->type, lane, scalar), vector);
}

Node *vector_signs(Compile *c, Lane lane, Node *vector)
{
    uint32_t log = lane_log(lane);
    if (log == 1) {
        Node *upper = vector->type == IR_V256 ? vector_half(c, vector, true) : ir_zero(c, IR_V128);
        vector = vector_binary(c, V_PACK_I16, vector_half(c, vector, false), upper);
    }
    return vector_unary(c, log <= 1 ? V_SIGNS_8 : log == 2 ? V_SIGNS_32 : V_SIGNS_64, IR_I32, vector);
}

Node *vector_compare(Compile *c, Lane lane, Condition cond, Node *a, Node *b)
{
    enum { PREDICATE_EQ, PREDICATE_LT, PREDICATE_LE };
    if (cond == COND_GT || cond == COND_GE)
        return vector_compare(c, lane, condition_swap(cond), b, a);
    if (lane_is_float(lane))
        return vector_with_immediate(c, V_COMPARE_F32 + (lane - LANE_F32), a, b,
                                     cond == COND_EQ   ? PREDICATE_EQ
                                     : cond == COND_LT ? PREDICATE_LT
                                                       : PREDICATE_LE);
    if (cond == COND_EQ)
        return vector_binary(c, V_EQUAL_8 + lane_log(lane), a, b);
    if (cond == COND_LE && lane < LANE_I64)
        return vector_compare(c, lane, COND_EQ, vector_binary(c, V_MIN_I8 + lane, a, b), a);
    if (cond == COND_LE)
        return vector_binary(c, V_XOR, vector_compare(c, lane, COND_LT, b, a),
                             vector_repeated(c, a->type, 1, UINT8_MAX));
    if (!lane_is_unsigned(lane))
        return vector_binary(c, V_GREATER_8 + lane_log(lane), b, a);
    Node *signs = vector_sign_bits(c, a->type, lane), *left = vector_binary(c, V_XOR, a, signs);
    return vector_compare(c, lane - 1, COND_LT, left, vector_binary(c, V_XOR, b, signs));
}
