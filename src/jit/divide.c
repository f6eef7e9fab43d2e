// Division by a constant, as a multiplication (Granlund and Montgomery, 1994).
#include "jit/ir.h"

typedef unsigned __int128 Wide;

static uint32_t ceiling_log2(uint64_t value) { return 64 - (uint32_t)__builtin_clzll(value - 1); }

static Node *unsigned_quotient(Compile *c, Node *dividend, uint64_t divisor)
{
    if (!(divisor & (divisor - 1)))
        return ir_binary_imm(c, IR_SHR, dividend, __builtin_ctzll(divisor));
    uint32_t log = ceiling_log2(divisor), bits = ir_bits(dividend->type);
    Wide power = (Wide)1 << (bits + log - 1), multiplier = power / divisor + 1;
    bool is_exact = multiplier * divisor - power <= (Wide)1 << (log - 1);
    if (bits == 32) {
        Node *wide = ir_unary(c, IR_ZERO_EXTEND, IR_I64, dividend);
        Node *quotient =
            is_exact ? ir_binary_imm(c, IR_SHR, ir_binary_imm(c, IR_MUL, wide, (int64_t)multiplier), bits + log - 1)
                     : ir_binary_imm(c, IR_UMUL_HIGH, wide, (int64_t)(UINT64_MAX / divisor + 1));
        return ir_unary(c, IR_TRUNCATE, IR_I32, quotient);
    }
    if (is_exact)
        return ir_binary_imm(c, IR_SHR, ir_binary_imm(c, IR_UMUL_HIGH, dividend, (int64_t)multiplier), log - 1);
    // The multiplier needs 65 bits, so its top bit is added separately.
    Node *high =
        ir_binary_imm(c, IR_UMUL_HIGH, dividend, (int64_t)(((((Wide)1 << log) - divisor) << 64) / divisor + 1));
    Node *half = ir_binary_imm(c, IR_SHR, ir_binary(c, IR_SUB, dividend, high), 1);
    return ir_binary_imm(c, IR_SHR, ir_binary(c, IR_ADD, half, high), log - 1);
}

// The divisor is at least 2.
static Node *signed_quotient(Compile *c, Node *dividend, uint64_t divisor)
{
    uint32_t log = ceiling_log2(divisor), bits = ir_bits(dividend->type);
    Node *sign = ir_binary_imm(c, IR_SAR, dividend, bits - 1), *floor;
    if (!(divisor & (divisor - 1)))
        return ir_binary_imm(c, IR_SAR, ir_binary(c, IR_ADD, dividend, ir_binary_imm(c, IR_SHR, sign, bits - log)),
                             log);
    int64_t multiplier = (int64_t)(((Wide)1 << (bits + log - 1)) / divisor + 1);
    if (bits == 32) {
        Node *product = ir_binary_imm(c, IR_MUL, ir_unary(c, IR_SIGN_EXTEND, IR_I64, dividend), multiplier);
        floor = ir_unary(c, IR_TRUNCATE, IR_I32, ir_binary_imm(c, IR_SAR, product, bits + log - 1));
    } else {
        floor = ir_binary_imm(
            c, IR_SAR, ir_binary(c, IR_ADD, ir_binary_imm(c, IR_MUL_HIGH, dividend, multiplier), dividend), log - 1);
    }
    return ir_binary(c, IR_SUB, floor, sign);
}

Node *ir_divide_by_constant(Compile *c, Node *node)
{
    Node *dividend = node->in[0];
    int64_t divisor = node->in[1]->imm;
    if (divisor <= 0)
        return node;
    bool is_unsigned = node->op == IR_UDIV || node->op == IR_UREM || ir_range(dividend).low >= 0 || divisor == 1;
    // LLVM can do more with the operation whole, above all with a remainder that is only compared.
    if (c->is_for_llvm && !is_unsigned)
        return node;
    bool wants_remainder = node->op == IR_REM || node->op == IR_UREM;
    if (wants_remainder && is_unsigned && !(divisor & (divisor - 1)))
        return ir_binary_imm(c, IR_AND, dividend, divisor - 1);
    Node *quotient = (is_unsigned ? unsigned_quotient : signed_quotient)(c, dividend, (uint64_t)divisor);
    return wants_remainder ? ir_binary(c, IR_SUB, dividend, ir_binary_imm(c, IR_MUL, quotient, divisor)) : quotient;
}
