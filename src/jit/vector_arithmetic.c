// Arithmetic on lanes for which AVX2 has no one instruction.
#include "jit/vectors.h"

// There is no byte shift, and no arithmetic shift of the widest lanes.
Node *vector_shift(Compile *c, Lane lane, ShiftKind kind, Node *vector, Node *count)
{
    IrType type = vector->type;
    uint32_t log = lane_log(lane);
    bool is_arithmetic = kind == SHIFT_BY_SIGN && !lane_is_unsigned(lane);
    if (is_arithmetic && (log == 0 || log == 3)) {
        Node *sign = vector_shift(c, lane, SHIFT_LOGICAL, vector_sign_bits(c, type, lane), count);
        return vector_binary(c, V_SUB_8 + log,
                             vector_binary(c, V_XOR, vector_shift(c, lane, SHIFT_LOGICAL, vector, count), sign), sign);
    }
    count = ir_binary_imm(c, IR_AND, count, (8 << log) - 1);
    VectorOp op = (kind == SHIFT_LEFT ? V_SHL_16 : is_arithmetic ? V_SAR_16 : V_SHR_16) + (log ? log - 1 : 0);
    Node *shifted = vector_binary(c, op, vector, vector_from_scalar(c, ir_unary(c, IR_ZERO_EXTEND, IR_I64, count)));
    if (log)
        return shifted;
    Node *own_bits = ir_binary(c, kind == SHIFT_LEFT ? IR_SHL : IR_SHR, ir_int32(c, UINT8_MAX), count);
    return vector_binary(c, V_AND, shifted, vector_broadcast(c, type, lane, own_bits));
}

// Both are made of products of half the width.
Node *vector_multiply_in_parts(Compile *c, Lane lane, Node *a, Node *b)
{
    bool is_bytes = !lane_log(lane);
    Lane whole = is_bytes ? LANE_U16 : LANE_U64;
    Node *half = ir_int32(c, is_bytes ? 8 : 32);
    Node *upper_a = vector_shift(c, whole, SHIFT_LOGICAL, a, half),
         *upper_b = vector_shift(c, whole, SHIFT_LOGICAL, b, half);
    VectorOp multiply = is_bytes ? V_MUL_16 : vector_op_named("vpmuludq", false);
    Node *lower = vector_binary(c, multiply, a, b),
         *upper = vector_binary(c, multiply, upper_a, is_bytes ? upper_b : b);
    if (is_bytes)
        lower = vector_binary(c, V_AND, lower, vector_repeated(c, a->type, sizeof(uint16_t), UINT8_MAX));
    else
        upper = vector_binary(c, V_ADD_64, upper, vector_binary(c, multiply, a, upper_b));
    return vector_binary(c, V_ADD_8 + lane_log(whole), lower, vector_shift(c, whole, SHIFT_LEFT, upper, half));
}

Node *vector_integer_extremum(Compile *c, Lane lane, bool is_greatest, Node *a, Node *b)
{
    if (lane < LANE_I64)
        return vector_binary(c, (is_greatest ? V_MAX_I8 : V_MIN_I8) + lane, a, b);
    return vector_select(c, vector_compare(c, lane, is_greatest ? COND_GT : COND_LT, a, b), a, b);
}

Node *vector_clamp_to_half_width(Compile *c, Lane lane, Node *vector)
{
    uint32_t size = lane_size(lane);
    uint64_t greatest = UINT64_MAX >> (64 - 4 * size + !lane_is_unsigned(lane));
    vector = vector_integer_extremum(c, lane, false, vector, vector_repeated(c, vector->type, size, greatest));
    return lane_is_unsigned(lane)
               ? vector
               : vector_integer_extremum(c, lane, true, vector, vector_repeated(c, vector->type, size, ~greatest));
}

static Node *singles(Compile *c, IrType type, float value)
{
    return vector_broadcast(c, type, LANE_F32, ir_float(c, IR_F32, value));
}

// The instruction gives the least integer for anything out of range.
Node *vector_singles_to_int(Compile *c, Node *vector, bool saturates)
{
    IrType type = vector->type;
    VectorOp truncate = vector_op_named("vcvttps2dq", false);
    if (!saturates)
        return vector_unary(c, truncate, type, vector);
    Node *numbers = vector_binary(c, V_AND, vector, vector_compare(c, LANE_F32, COND_EQ, vector, vector));
    Node *is_too_great = vector_compare(c, LANE_F32, COND_GE, vector, singles(c, type, 0x1p31f));
    return vector_binary(c, V_XOR, vector_unary(c, truncate, type, numbers), is_too_great);
}

// Each half converts exactly, so only the sum is rounded.
Node *vector_unsigned_to_singles(Compile *c, Node *vector)
{
    IrType type = vector->type;
    Node *upper =
        vector_unary(c, V_I32_TO_F32, type, vector_shift(c, LANE_U32, SHIFT_LOGICAL, vector, ir_int32(c, 16)));
    Node *lower = vector_unary(c, V_I32_TO_F32, type,
                               vector_binary(c, V_AND, vector, vector_repeated(c, type, sizeof(uint32_t), UINT16_MAX)));
    return vector_operation(c, V_FUSED_F32, type, 0, 3, (Node *[]){ upper, singles(c, type, 0x1p16f), lower });
}
