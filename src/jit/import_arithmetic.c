// Arithmetic and conversions (ECMA-335 III.1.5).
#include "jit/importer.h"
#include <math.h>

static Node *pop_number(Importer *im)
{
    Node *node = pop_node(im);
    if (ir_is_vector(node->type))
        import_invalid(im, "a vector is on the stack where a number is needed");
    return node;
}

static void pop_operands(Importer *im, Node **a, Node **b, bool extends_with_zeros)
{
    *b = pop_number(im);
    *a = pop_number(im);
    Node **narrower = (*a)->type < (*b)->type ? a : b;
    IrType type = max_size((*a)->type, (*b)->type);
    *narrower = extends_with_zeros && (*narrower)->type == IR_I32 && type == IR_I64
                    ? ir_unary(im->c, IR_ZERO_EXTEND, type, *narrower)
                    : convert_implicitly(im, *narrower, type);
}

void pop_comparable(Importer *im, Node **a, Node **b) { pop_operands(im, a, b, false); }

static Node *require_integer(Importer *im, Node *node)
{
    if (!ir_is_integer(node->type))
        import_invalid(im, "the instruction needs an integer");
    return node;
}

static Node *divide(Importer *im, IrOpcode op, Node *a, Node *b)
{
    Compile *c = im->c;
    if (ir_is_float(a->type) && (op == IR_DIV || op == IR_REM))
        return op == IR_DIV
                   ? ir_binary(c, op, a, b)
                   : CALL_HELPER(im, a->type == IR_F32 ? HELPER_REMAINDER_F32 : HELPER_REMAINDER_F64, a->type, a, b);
    ir_check(c, COND_NE, require_integer(im, b), ir_zero(c, b->type), ERROR_DIVIDE_BY_ZERO);
    if ((op == IR_DIV || op == IR_REM) && ir_evaluate(COND_EQ, b, ir_const(c, b->type, -1)) != OUTCOME_FALSE) {
        // Zero only for the least integer and -1, whose quotient does not fit.
        Node *distance = ir_binary(c, IR_OR, ir_binary_imm(c, IR_XOR, a, a->type == IR_I32 ? INT32_MIN : INT64_MIN),
                                   ir_binary_imm(c, IR_ADD, b, 1));
        ir_check(c, COND_NE, distance, ir_zero(c, a->type), ERROR_OVERFLOW);
    }
    return ir_binary(c, op, a, b);
}

static void import_checked(Importer *im, IlOpcode opcode)
{
    static const uint8_t operations[] = { IR_ADD_CHECKED, IR_MUL_CHECKED, IR_SUB_CHECKED };
    bool is_unsigned = (opcode - IL_ADD_OVF) % 2;
    Node *a, *b;
    pop_operands(im, &a, &b, is_unsigned);
    Node *node = IR_NODE(im->c, operations[(opcode - IL_ADD_OVF) / 2], a->type, require_integer(im, a), b);
    node->imm = is_unsigned;
    push_node(im, ir_add(im->c, node));
}

static void import_check_finite(Importer *im)
{
    Node *value = pop_number(im);
    if (!ir_is_float(value->type))
        import_invalid(im, "ckfinite needs a floating-point number");
    ir_check(im->c, COND_EQ, ir_binary(im->c, IR_SUB, value, value), ir_zero(im->c, value->type), ERROR_OVERFLOW);
    push_node(im, value);
}

void import_arithmetic(Importer *im, IlOpcode opcode)
{
    static const uint8_t operations[] = { IR_ADD, IR_SUB, IR_MUL, IR_DIV, IR_UDIV, IR_REM, IR_UREM, IR_AND,
                                          IR_OR,  IR_XOR, IR_SHL, IR_SAR, IR_SHR,  IR_NEG, IR_NOT };
    if (opcode > IL_NOT)
        return opcode == IL_CKFINITE ? import_check_finite(im) : import_checked(im, opcode);
    IrOpcode op = operations[opcode - IL_ADD];
    Node *a, *b;
    if (opcode >= IL_NEG) {
        a = pop_number(im);
        return push_node(im, ir_unary(im->c, op, a->type, op == IR_NOT ? require_integer(im, a) : a));
    }
    if (opcode >= IL_SHL) {
        b = convert_implicitly(im, pop_node(im), IR_I32);
        return push_node(im, ir_binary(im->c, op, require_integer(im, pop_node(im)), b));
    }
    pop_operands(im, &a, &b, false);
    push_node(im, opcode >= IL_DIV && opcode <= IL_REM_UN
                      ? divide(im, op, a, b)
                      : ir_binary(im->c, op, opcode >= IL_AND ? require_integer(im, a) : a, b));
}

typedef struct {
    uint8_t bits;
    bool is_signed, is_checked, source_is_unsigned;
} IntegerTarget;

static IntegerTarget integer_target(IlOpcode opcode)
{
    switch ((int)opcode) {
    case IL_CONV_I1 ... IL_CONV_I8:
        return (IntegerTarget){ .bits = 8 << (opcode - IL_CONV_I1), .is_signed = true };
    case IL_CONV_I:
        return (IntegerTarget){ .bits = 64, .is_signed = true };
    case IL_CONV_U1:
        return (IntegerTarget){ .bits = 8 };
    case IL_CONV_U2:
        return (IntegerTarget){ .bits = 16 };
    case IL_CONV_U4:
        return (IntegerTarget){ .bits = 32 };
    case IL_CONV_U8:
    case IL_CONV_U:
        return (IntegerTarget){ .bits = 64 };
    case IL_CONV_OVF_I1_UN ... IL_CONV_OVF_U8_UN:
        return (IntegerTarget){ 8 << (opcode - IL_CONV_OVF_I1_UN) % 4, opcode <= IL_CONV_OVF_I8_UN, true, true };
    case IL_CONV_OVF_I_UN:
    case IL_CONV_OVF_U_UN:
        return (IntegerTarget){ 64, opcode == IL_CONV_OVF_I_UN, true, true };
    case IL_CONV_OVF_I1 ... IL_CONV_OVF_U8:
        return (IntegerTarget){ 8 << (opcode - IL_CONV_OVF_I1) / 2, (opcode - IL_CONV_OVF_I1) % 2 == 0, true, false };
    default:
        return (IntegerTarget){ 64, opcode == IL_CONV_OVF_I, true, false };
    }
}

static Node *resize_integer(Compile *c, Node *value, IntegerTarget target, bool extends_with_zeros)
{
    if (target.bits == 64)
        return value->type == IR_I64 ? value
                                     : ir_unary(c, extends_with_zeros ? IR_ZERO_EXTEND : IR_SIGN_EXTEND, IR_I64, value);
    if (value->type == IR_I64)
        value = ir_unary(c, IR_TRUNCATE, IR_I32, value);
    return target.bits == 32 ? value
                             : ir_narrow(c, (target.bits == 8 ? SCALAR_I8 : SCALAR_I16) + !target.is_signed, value);
}

static void check_integer_range(Compile *c, Node *value, IntegerTarget target)
{
    uint32_t source_bits = ir_bits(value->type), magnitude_bits = target.bits - target.is_signed;
    if (target.is_signed && !target.source_is_unsigned) {
        if (target.bits < source_bits)
            ir_check(c, COND_ULT, ir_binary_imm(c, IR_ADD, value, (int64_t)1 << magnitude_bits),
                     ir_const(c, value->type, (int64_t)1 << target.bits), ERROR_OVERFLOW);
    } else if (magnitude_bits < source_bits - 1) {
        ir_check(c, COND_ULT, value, ir_const(c, value->type, (int64_t)1 << magnitude_bits), ERROR_OVERFLOW);
    } else if (!target.source_is_unsigned || magnitude_bits < source_bits) {
        ir_check(c, COND_GE, value, ir_zero(c, value->type), ERROR_OVERFLOW);
    }
}

static void check_float_range(Compile *c, Node *value, IntegerTarget target)
{
    Node *wide = value->type == IR_F64 ? value : ir_unary(c, IR_FLOAT_RESIZE, IR_F64, value);
    double limit = ldexp(1, target.bits - target.is_signed);
    // One below the least 64-bit integer is not a double.
    bool is_inclusive = target.is_signed && target.bits == 64;
    ir_check(c, is_inclusive ? COND_GE : COND_GT, wide,
             ir_float(c, IR_F64, (target.is_signed ? -limit : 0) - !is_inclusive), ERROR_OVERFLOW);
    ir_check(c, COND_LT, wide, ir_float(c, IR_F64, limit), ERROR_OVERFLOW);
}

// Every width saturates.
static Node *float_to_integer(Compile *c, Node *value, IntegerTarget target)
{
    if (target.bits < 32) {
        int32_t span = 1 << (target.bits - target.is_signed);
        Node *whole = ir_unary(c, IR_FLOAT_TO_INT, IR_I32, value), *least = ir_int32(c, target.is_signed ? -span : 0),
             *most = ir_int32(c, span - 1);
        whole = ir_select(c, COND_GT, whole, least, whole, least);
        return ir_select(c, COND_LT, whole, most, whole, most);
    }
    if (target.is_signed)
        return ir_unary(c, IR_FLOAT_TO_INT, target.bits == 64 ? IR_I64 : IR_I32, value);
    Node *wide = ir_unary(c, IR_FLOAT_TO_UINT, IR_I64, value), *most = ir_int64(c, UINT32_MAX);
    return target.bits == 64 ? wide : ir_unary(c, IR_TRUNCATE, IR_I32, ir_select(c, COND_ULT, wide, most, wide, most));
}

static Node *unsigned_to_float(Importer *im, Node *value)
{
    // Followed by conv.r4 it is one conversion, which rounds only once.
    IlInstruction next;
    IrType type = il_decode(im->frame->body.il.code, im->frame->instruction.next, &next) && next.opcode == IL_CONV_R4
                      ? IR_F32
                      : IR_F64;
    return value->type == IR_I32
               ? ir_unary(im->c, IR_INT_TO_FLOAT, type, ir_unary(im->c, IR_ZERO_EXTEND, IR_I64, value))
               : ir_unary(im->c, IR_UINT_TO_FLOAT, type, value);
}

void import_conversion(Importer *im, IlOpcode opcode)
{
    Compile *c = im->c;
    Node *value = pop_number(im);
    bool is_float = ir_is_float(value->type);
    if (opcode == IL_CONV_R_UN)
        return push_node(im, is_float ? value : unsigned_to_float(im, value));
    if (opcode == IL_CONV_R4 || opcode == IL_CONV_R8) {
        IrType type = opcode == IL_CONV_R4 ? IR_F32 : IR_F64;
        return push_node(im,
                         is_float ? convert_implicitly(im, value, type) : ir_unary(c, IR_INT_TO_FLOAT, type, value));
    }
    IntegerTarget target = integer_target(opcode);
    if (target.is_checked)
        (is_float ? check_float_range : check_integer_range)(c, value, target);
    push_node(im, is_float ? float_to_integer(c, value, target)
                           : resize_integer(c, value, target, !target.is_signed || target.source_is_unsigned));
}
