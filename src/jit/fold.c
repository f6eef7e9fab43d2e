// Constant folding and algebraic simplification. The importer's every node passes through here as it is made, so
// that dead branches are never imported, and the optimiser calls it again as inputs become known.
#include "jit/ir.h"
#include "types/dispatch.h"
#include <math.h>

static uint64_t unsigned_value(const Node *constant)
{
    return constant->type == IR_I32 ? (uint32_t)constant->imm : (uint64_t)constant->imm;
}
static bool has_constant_right(const Node *node, IrOpcode op)
{
    return node->op == op && ir_is_const(ir_resolve(node->in[1]));
}
static Node *input(const Node *node, uint32_t index) { return ir_resolve(node->in[index]); }

static Range scalar_range(Scalar scalar)
{
    static const Range ranges[] = { [SCALAR_I8] = { INT8_MIN, INT8_MAX },
                                    [SCALAR_U8] = { 0, UINT8_MAX },
                                    [SCALAR_I16] = { INT16_MIN, INT16_MAX },
                                    [SCALAR_U16] = { 0, UINT16_MAX },
                                    [SCALAR_I32] = { INT32_MIN, INT32_MAX } };
    return scalar <= SCALAR_I32 ? ranges[scalar] : (Range){ INT64_MIN, INT64_MAX };
}

static bool range_within(Range inner, Range outer) { return inner.low >= outer.low && inner.high <= outer.high; }

Range ir_range(const Node *node)
{
    Range full = scalar_range(ir_type_scalar(node->type));
    if (node->flags & NODE_NOT_NEGATIVE)
        full.low = 0;
    switch (node->op) {
    case IR_CONST:
        return (Range){ node->imm, node->imm };
    case IR_COMPARE:
        return (Range){ 0, 1 };
    case IR_LOAD:
    case IR_NARROW:
    case IR_RECEIVE:
    case IR_PHI:
        return node->scalar && node->scalar < SCALAR_I32 ? scalar_range(node->scalar) : full;
    case IR_POPULATION:
    case IR_LEADING_ZEROS:
    case IR_TRAILING_ZEROS:
        return (Range){ 0, ir_bits(node->type) };
    case IR_AND:
        return has_constant_right(node, IR_AND) && input(node, 1)->imm >= 0 ? (Range){ 0, input(node, 1)->imm } : full;
    case IR_UREM:
        return has_constant_right(node, IR_UREM) && input(node, 1)->imm > 0 ? (Range){ 0, input(node, 1)->imm - 1 }
                                                                            : full;
    case IR_SHR: {
        int64_t shift = has_constant_right(node, IR_SHR) ? input(node, 1)->imm & (ir_bits(node->type) - 1) : 0;
        return shift ? (Range){ 0, full.high >> (shift - 1) } : full;
    }
    case IR_SIGN_EXTEND:
        return ir_range(input(node, 0));
    case IR_ZERO_EXTEND: {
        Range narrow = ir_range(input(node, 0));
        return narrow.low >= 0 ? narrow : (Range){ 0, UINT32_MAX };
    }
    default:
        return full;
    }
}

static Outcome outcome_of(bool is_true, bool is_false)
{
    return is_true ? OUTCOME_TRUE : is_false ? OUTCOME_FALSE : OUTCOME_UNKNOWN;
}
static Outcome invert(Outcome outcome) { return outcome == OUTCOME_UNKNOWN ? outcome : !outcome; }

Outcome range_compare(Condition cond, Range a, Range b)
{
    if (cond & 1)
        return invert(range_compare(cond ^ 1, a, b));
    if (cond >= COND_ULT) {
        if (cond == COND_ULT && b.low == 0 && b.high == 0)
            return OUTCOME_FALSE;
        if (cond == COND_ULE && a.low == 0 && a.high == 0)
            return OUTCOME_TRUE;
        if ((a.low < 0) != (a.high < 0) || (b.low < 0) != (b.high < 0))
            return OUTCOME_UNKNOWN;
        return (a.low < 0) != (b.low < 0) ? outcome_of(b.low < 0, true)
                                          : range_compare(cond - (COND_ULT - COND_LT), a, b);
    }
    if (cond == COND_EQ)
        return outcome_of(a.low == a.high && b.low == b.high && a.low == b.low, a.high < b.low || b.high < a.low);
    return cond == COND_LT ? outcome_of(a.high < b.low, a.low >= b.high) : outcome_of(a.high <= b.low, a.low > b.high);
}

static Outcome evaluate_floats(Condition cond, double a, double b)
{
    if (isunordered(a, b))
        return cond == COND_NE || cond >= COND_ULT;
    int64_t order = (a > b) - (a < b);
    return range_compare(cond >= COND_ULT ? cond - (COND_ULT - COND_LT) : cond, (Range){ order, order },
                         (Range){ 0, 0 });
}

Outcome ir_evaluate(Condition cond, const Node *a, const Node *b)
{
    if (ir_is_float(a->type))
        return ir_is_const(a) && ir_is_const(b) ? evaluate_floats(cond, ir_float_value(a), ir_float_value(b))
                                                : OUTCOME_UNKNOWN;
    if (a == b)
        return range_compare(cond, (Range){ 0, 0 }, (Range){ 0, 0 });
    if (cond <= COND_NE && (a->flags & NODE_NOT_NULL) && ir_is_int(b, 0))
        return cond == COND_NE;
    return range_compare(cond, ir_range(a), ir_range(b));
}

// Compares the types themselves, so that neither RuntimeType need exist.
static void compare_types_directly(Compile *c, Node *node)
{
    for (uint32_t i = 0; i < 2; i++)
        node->in[i] = node->in[i]->data ? ir_pointer(c, node->in[i]->data) : input(node->in[i], 1);
}

Outcome ir_fold_condition(Compile *c, Node *node)
{
    if (ir_is_const(node->in[0]) && !ir_is_const(node->in[1])) {
        SWAP(node->in[0], node->in[1]);
        node->cond = condition_swap(node->cond);
    }
    if (ir_is_integer(node->in[1]->type) && ir_is_int(node->in[1], 0) && node->cond >= COND_ULE)
        node->cond = node->cond == COND_ULE ? COND_EQ : COND_NE;
    if (node->cond <= COND_NE && node->in[0]->op == IR_TYPE_OBJECT && node->in[1]->op == IR_TYPE_OBJECT)
        compare_types_directly(c, node);
    Node *a = node->in[0], *b = node->in[1];
    if (node->cond <= COND_NE && a->op == IR_COMPARE && (ir_is_int(b, 0) || ir_is_int(b, 1))) {
        node->cond = (node->cond == COND_NE) == (b->imm == 0) ? a->cond : condition_negate(a->cond, a->in[0]->type);
        node->in[0] = input(a, 0);
        node->in[1] = input(a, 1);
        return ir_fold_condition(c, node);
    }
    return ir_evaluate(node->cond, a, b);
}

static Node *evaluate_integer(Compile *c, Node *node, const Node *a, const Node *b)
{
    uint64_t x = unsigned_value(a), y = unsigned_value(b), bits = ir_bits(node->type), shift = y & (bits - 1), result;
    bool divides = y && b->imm != -1;
    switch (node->op) {
    case IR_ADD:
        result = x + y;
        break;
    case IR_SUB:
        result = x - y;
        break;
    case IR_MUL:
        result = x * y;
        break;
    case IR_AND:
        result = x & y;
        break;
    case IR_OR:
        result = x | y;
        break;
    case IR_XOR:
        result = x ^ y;
        break;
    case IR_SHL:
        result = x << shift;
        break;
    case IR_SHR:
        result = x >> shift;
        break;
    case IR_SAR:
        result = (uint64_t)(a->imm >> shift);
        break;
    case IR_ROTATE_RIGHT:
        result = shift ? x >> shift | x << (bits - shift) : x;
        break;
    case IR_DIV:
        return divides ? ir_const(c, node->type, a->imm / b->imm) : node;
    case IR_REM:
        return divides ? ir_const(c, node->type, a->imm % b->imm) : node;
    case IR_UDIV:
        return y ? ir_const(c, node->type, (int64_t)(x / y)) : node;
    case IR_UREM:
        return y ? ir_const(c, node->type, (int64_t)(x % y)) : node;
    default:
        return node;
    }
    return ir_const(c, node->type, (int64_t)result);
}

static Node *fold_float_arithmetic(Compile *c, Node *node)
{
    if (!ir_is_const(node->in[0]) || !ir_is_const(node->in[1]))
        return node;
    // A double has over twice the precision of a float, so rounding twice gives what rounding once would.
    double a = ir_float_value(node->in[0]), b = ir_float_value(node->in[1]);
    return ir_float(c, node->type,
                    node->op == IR_ADD   ? a + b
                    : node->op == IR_SUB ? a - b
                    : node->op == IR_MUL ? a * b
                                         : a / b);
}

static Node *fold_with_constant(Compile *c, Node *node, Node *a, const Node *b)
{
    uint64_t value = unsigned_value(b);
    switch (node->op) {
    case IR_ADD:
        if (a->op == IR_SLOT && fits_int32(a->imm + b->imm) && fits_int32(b->imm))
            return ir_slot_address(c, a->index, a->imm + b->imm);
        if (has_constant_right(a, IR_ADD))
            return ir_binary_imm(c, IR_ADD, input(a, 0), (int64_t)((uint64_t)input(a, 1)->imm + value));
        return value ? node : a;
    case IR_SUB:
        return ir_binary_imm(c, IR_ADD, a, (int64_t)(0 - value));
    case IR_MUL:
        return !value ? node->in[1] : value & (value - 1) ? node : ir_binary_imm(c, IR_SHL, a, __builtin_ctzll(value));
    case IR_AND:
        if (b->imm == -1 || (b->imm > 0 && !(value & (value + 1)) && range_within(ir_range(a), (Range){ 0, b->imm })))
            return a;
        return value ? node : node->in[1];
    case IR_OR:
    case IR_XOR:
        return value ? node : a;
    case IR_SHL ... IR_ROTATE_RIGHT:
        return value & (ir_bits(node->type) - 1) ? node : a;
    case IR_DIV ... IR_UREM:
        return ir_divide_by_constant(c, node);
    default:
        return node;
    }
}

static Node *fold_arithmetic(Compile *c, Node *node)
{
    if (ir_is_float(node->type))
        return fold_float_arithmetic(c, node);
    if (ir_has(node, OP_COMMUTES) && ir_is_const(node->in[0]))
        SWAP(node->in[0], node->in[1]);
    Node *a = node->in[0], *b = node->in[1];
    if (ir_is_const(b))
        return ir_is_const(a) ? evaluate_integer(c, node, a, b) : fold_with_constant(c, node, a, b);
    // The machine masks shift counts as C# does.
    int64_t mask = ir_bits(node->type) - 1;
    if (node->op >= IR_SHL && has_constant_right(b, IR_AND) && (input(b, 1)->imm & mask) == mask)
        node->in[1] = input(b, 0);
    if (a == b && (node->op == IR_SUB || node->op == IR_XOR))
        return ir_zero(c, node->type);
    return node;
}

// Becomes plain arithmetic when the operands' ranges rule overflow out.
static Node *fold_checked(Compile *c, Node *node)
{
    Range a = ir_range(node->in[0]), b = ir_range(node->in[1]), limits = scalar_range(ir_type_scalar(node->type));
    if (node->imm)
        limits.low = 0;
    if (!range_within(a, limits) || !range_within(b, limits))
        return node;
    for (int corner = 0; corner < 4; corner++) {
        __int128 x = corner & 1 ? a.high : a.low, y = corner & 2 ? b.high : b.low;
        __int128 result = node->op == IR_ADD_CHECKED ? x + y : node->op == IR_SUB_CHECKED ? x - y : x * y;
        if (result < limits.low || result > limits.high)
            return node;
    }
    return ir_binary(c, IR_ADD + (node->op - IR_ADD_CHECKED), node->in[0], node->in[1]);
}

static int64_t narrow_value(Scalar scalar, int64_t value)
{
    return scalar == SCALAR_I8    ? (int8_t)value
           : scalar == SCALAR_U8  ? (uint8_t)value
           : scalar == SCALAR_I16 ? (int16_t)value
                                  : (uint16_t)value;
}

static Node *evaluate_unary(Compile *c, Node *node, const Node *a)
{
    uint64_t value = unsigned_value(a), bits = ir_bits(a->type);
    switch (node->op) {
    case IR_NEG:
        return ir_const(c, node->type,
                        (int64_t)(ir_is_float(a->type) ? (uint64_t)a->imm ^ (uint64_t)1 << (bits - 1) : 0 - value));
    case IR_NOT:
        return ir_const(c, node->type, ~a->imm);
    case IR_NARROW:
        return ir_int32(c, narrow_value(node->scalar, a->imm));
    case IR_ZERO_EXTEND:
        return ir_int64(c, (int64_t)value);
    case IR_SIGN_EXTEND:
    case IR_TRUNCATE:
        return ir_const(c, node->type, a->imm);
    case IR_BITCAST:
        return node->type == IR_V128 ? ir_vector_const(c, IR_V128, (int64_t[2]){ a->imm })
                                     : ir_const(c, node->type, a->imm);
    case IR_POPULATION:
        return ir_const(c, node->type, __builtin_popcountll(value));
    case IR_LEADING_ZEROS:
        return ir_const(c, node->type, (int64_t)(value ? (uint64_t)__builtin_clzll(value) + bits - 64 : bits));
    case IR_TRAILING_ZEROS:
        return ir_const(c, node->type, value ? __builtin_ctzll(value) : (int64_t)bits);
    case IR_INT_TO_FLOAT:
        return ir_float(c, node->type, node->type == IR_F32 ? (float)a->imm : (double)a->imm);
    case IR_FLOAT_RESIZE:
        return ir_float(c, node->type, ir_float_value(a));
    default:
        return node;
    }
}

static Node *fold_unary(Compile *c, Node *node)
{
    Node *a = node->in[0];
    if (ir_is_const(a))
        return evaluate_unary(c, node, a);
    switch (node->op) {
    case IR_NARROW:
        return range_within(ir_range(a), scalar_range(node->scalar)) ? a : node;
    case IR_SIGN_EXTEND: // zero extension is often free
        node->op = ir_range(a).low >= 0 ? IR_ZERO_EXTEND : IR_SIGN_EXTEND;
        return node;
    case IR_TRUNCATE:
        return a->op == IR_SIGN_EXTEND || a->op == IR_ZERO_EXTEND ? input(a, 0) : node;
    case IR_BITCAST:
        if (a->op == IR_VECTOR_CONST)
            return ir_is_vector(node->type) ? ir_vector_const(c, node->type, a->data)
                                            : ir_const(c, node->type, (int64_t)read_u64(a->data));
        return a->type == node->type ? a
               : a->op == IR_BITCAST && input(a, 0)->type == node->type && ir_bits(a->type) >= ir_bits(node->type)
                   ? input(a, 0)
                   : node;
    default:
        return node;
    }
}

static bool is_inside_object(const Node *address)
{
    return has_constant_right(address, IR_ADD) && input(address, 1)->imm == OBJECT_DATA_OFFSET;
}

static Node *fold_access(Compile *c, Node *node)
{
    Node *base = node->in[0];
    if (ir_is_sure_address(base))
        node->flags &= ~NODE_MAY_FAULT;
    if (has_constant_right(base, IR_ADD) && fits_int32(input(base, 1)->imm) &&
        fits_int32(node->imm + input(base, 1)->imm)) {
        node->imm += input(base, 1)->imm;
        base = node->in[0] = input(base, 0);
    }
    if (node->op == IR_STORE) {
        if (node->in[1]->op == IR_NARROW && scalar_size(node->in[1]->scalar) >= scalar_size(node->scalar))
            node->in[1] = input(node->in[1], 0);
        return node;
    }
    if (node->alias != ALIAS_IMMUTABLE)
        return node;
    // The start of an object, or a member of a Type.
    if (ir_is_const(base) &&
        (base->flags & NODE_IS_OBJECT
             ? node->imm <= LENGTH_OFFSET
             : space_contains(REGION_SAVED, base->data) && OBSERVE(((Type *)base->data)->level) == LEVEL_COMPLETE)) {
        int64_t bits = 0;
        memcpy(&bits, (uint8_t *)base->data + node->imm, scalar_size(node->scalar));
        return ir_const(c, node->type, bits);
    }
    if (node->imm == 0 && (base->op == IR_NEW || base->op == IR_NEW_ARRAY))
        return ir_pointer(c, base->data);
    if (node->imm == LENGTH_OFFSET && node->scalar == SCALAR_I32 && base->op == IR_NEW_ARRAY)
        return ir_unary(c, IR_TRUNCATE, IR_I32, input(base, 0));
    if (node->imm == LENGTH_OFFSET && node->scalar == SCALAR_I32 && base->op == IR_LITERAL)
        return ir_int32(c, (int64_t)(md_user_string(module_md(base->data), base->index).size / sizeof(char16_t)));
    return node;
}

static Node *fold_conditional(Compile *c, Node *node)
{
    Outcome outcome = ir_fold_condition(c, node);
    if (outcome == OUTCOME_UNKNOWN)
        return node;
    if (node->op == IR_CHECK)
        return outcome ? NULL : node;
    return node->op == IR_COMPARE ? ir_int32(c, outcome) : node->in[outcome ? 2 : 3];
}

Node *ir_fold(Compile *c, Node *node)
{
    switch (node->op) {
    case IR_ADD ... IR_ROTATE_RIGHT:
        return fold_arithmetic(c, node);
    case IR_NEG ... IR_TRAILING_ZEROS:
    case IR_NARROW ... IR_BITCAST:
        return fold_unary(c, node);
    case IR_ADD_CHECKED ... IR_MUL_CHECKED:
        return fold_checked(c, node);
    case IR_COMPARE:
    case IR_SELECT:
    case IR_CHECK:
        return fold_conditional(c, node);
    case IR_LOAD:
    case IR_STORE:
        return fold_access(c, node);
    case IR_CHECK_NULL:
        return node->in[0]->flags & NODE_NOT_NULL || is_inside_object(node->in[0]) ? NULL : node;
    case IR_CHECK_ELEMENT:
        return ir_is_int(node->in[1], 0) ? NULL : node;
    case IR_LOOKUP:
        return is_guided(c) && ir_is_const(node->in[0]) && dispatch_key_is_type(node->data)
                   ? ir_int64(c, type_is_assignable(node->in[0]->data, node->data) ? CAST_SUCCEEDS : CAST_FAILS)
                   : node;
    case IR_TYPE_OBJECT:
        if (!node->data && ir_is_const(node->in[1])) {
            node->data = node->in[1]->data;
            node->count = 1;
        }
        return node;
    default:
        return node;
    }
}
