// Vector128<T> and Vector<T>, which are the same to the machine, and the floating-point functions that have
// instructions. Whatever is not expanded here still works, through the class library's own IL.
#include "jit/importer.h"
#include "jit/vector_ops.h"

enum { VECTOR_BYTES = 16 };
typedef enum {
    LANE_I8,
    LANE_U8,
    LANE_I16,
    LANE_U16,
    LANE_I32,
    LANE_U32,
    LANE_I64,
    LANE_U64,
    LANE_F32,
    LANE_F64,
    LANE_COUNT
} Lane;

typedef struct {
    Expansion *e;
    Compile *c;
    Lane lane;
    Type *element;
    Node *in[VECTOR_BYTES];
    uint32_t count;
} Call;

static bool is_float(Lane lane) { return lane >= LANE_F32; }
static bool is_unsigned(Lane lane) { return !is_float(lane) && lane % 2; }
static uint32_t size_log(Lane lane) { return is_float(lane) ? 2 + (lane - LANE_F32) : lane / 2; }
static uint32_t lane_size(Lane lane) { return 1u << size_log(lane); }
static uint32_t lane_count(Lane lane) { return VECTOR_BYTES / lane_size(lane); }

static Node *operation(Compile *c, VectorOp op, IrType type, int64_t imm, uint32_t count, Node *const *inputs)
{
    Node *node = ir_node(c, IR_VECTOR, type, count, inputs);
    node->index = op;
    node->imm = imm;
    return ir_add(c, node);
}

static Node *unary(Compile *c, VectorOp op, Node *a) { return operation(c, op, IR_V128, 0, 1, &a); }
static Node *binary(Compile *c, VectorOp op, Node *a, Node *b)
{
    return operation(c, op, IR_V128, 0, 2, (Node *[]){ a, b });
}
static Node *with_immediate(Compile *c, VectorOp op, Node *a, Node *b, int64_t imm)
{
    return operation(c, op, IR_V128, imm, 2, (Node *[]){ a, b });
}

static Node *repeated(Compile *c, uint32_t size, uint64_t bits)
{
    uint8_t bytes[VECTOR_BYTES];
    for (size_t offset = 0; offset < sizeof bytes; offset += size)
        memcpy(bytes + offset, &bits, size);
    return ir_vector_const(c, bytes);
}

static Node *all_ones(Compile *c) { return repeated(c, 1, UINT8_MAX); }
static Node *sign_bits(Compile *c, Lane lane)
{
    return repeated(c, lane_size(lane), (uint64_t)1 << (8 * lane_size(lane) - 1));
}
static Node *complement(Compile *c, Node *a) { return binary(c, V_XOR, a, all_ones(c)); }
static Node *to_vector(Compile *c, Node *scalar) { return ir_unary(c, IR_BITCAST, IR_V128, scalar); }
static Node *shifted_down(Compile *c, Node *a, uint32_t bytes)
{
    return bytes ? with_immediate(c, V_ALIGN_BYTES, a, a, bytes) : a;
}
static Node *byte_signs(Compile *c, Node *a) { return operation(c, V_SIGNS_8, IR_I32, 0, 1, &a); }

static Node *broadcast(Compile *c, Lane lane, Node *scalar)
{
    return ir_is_const(scalar) ? repeated(c, lane_size(lane), (uint64_t)scalar->imm)
                               : unary(c, V_BROADCAST_8 + size_log(lane), to_vector(c, scalar));
}

static Node *first_element(const Call *call, Node *vector)
{
    return ir_narrow(call->c, call->element->scalar,
                     ir_unary(call->c, IR_BITCAST, scalar_ir_type(call->element->scalar), vector));
}

static bool takes_vectors(const Call *call, uint32_t count)
{
    for (uint32_t i = 0; i < call->count; i++)
        if (call->in[i]->type != IR_V128)
            return false;
    return call->count == count;
}

// The operations that are one instruction, by lane.
typedef enum {
    TABLE_ADD,
    TABLE_SUB,
    TABLE_MUL,
    TABLE_DIV,
    TABLE_MIN,
    TABLE_MAX,
    TABLE_ADD_SAT,
    TABLE_SUB_SAT,
    TABLE_ABS,
    TABLE_SQRT,
    TABLE_FUSED,
    TABLE_TO_SINGLE
} OpTable;
static const uint8_t op_tables[][LANE_COUNT] = {
    [TABLE_ADD] = { V_ADD_8, V_ADD_8, V_ADD_16, V_ADD_16, V_ADD_32, V_ADD_32, V_ADD_64, V_ADD_64, V_ADD_F32,
                    V_ADD_F64 },
    [TABLE_SUB] = { V_SUB_8, V_SUB_8, V_SUB_16, V_SUB_16, V_SUB_32, V_SUB_32, V_SUB_64, V_SUB_64, V_SUB_F32,
                    V_SUB_F64 },
    [TABLE_MUL] = { [LANE_I16] = V_MUL_16, V_MUL_16, V_MUL_32, V_MUL_32, [LANE_F32] = V_MUL_F32, V_MUL_F64 },
    [TABLE_DIV] = { [LANE_F32] = V_DIV_F32, V_DIV_F64 },
    [TABLE_MIN] = { V_MIN_I8, V_MIN_U8, V_MIN_I16, V_MIN_U16, V_MIN_I32, V_MIN_U32 },
    [TABLE_MAX] = { V_MAX_I8, V_MAX_U8, V_MAX_I16, V_MAX_U16, V_MAX_I32, V_MAX_U32 },
    [TABLE_ADD_SAT] = { V_ADD_SAT_I8, V_ADD_SAT_U8, V_ADD_SAT_I16, V_ADD_SAT_U16 },
    [TABLE_SUB_SAT] = { V_SUB_SAT_I8, V_SUB_SAT_U8, V_SUB_SAT_I16, V_SUB_SAT_U16 },
    [TABLE_ABS] = { [LANE_I8] = V_ABS_8, [LANE_I16] = V_ABS_16, [LANE_I32] = V_ABS_32 },
    [TABLE_SQRT] = { [LANE_F32] = V_SQRT_F32, V_SQRT_F64 },
    [TABLE_FUSED] = { [LANE_F32] = V_FUSED_F32, V_FUSED_F64 },
    [TABLE_TO_SINGLE] = { [LANE_I32] = V_I32_TO_F32 },
};

static Node *by_table(Call *call, int table)
{
    VectorOp op = op_tables[table][call->lane];
    if (table == TABLE_ABS && is_float(call->lane))
        return binary(call->c, V_NOT_AND, sign_bits(call->c, call->lane), call->in[0]);
    for (uint32_t i = 0; op && i < call->count; i++)
        if (call->in[i]->type != IR_V128)
            call->in[i] = broadcast(call->c, call->lane, call->in[i]);
    return op ? operation(call->c, op, IR_V128, 0, call->count, call->in) : NULL;
}

static Node *bitwise(Call *call, int op)
{
    return takes_vectors(call, 2) ? binary(call->c, op, call->in[op == V_NOT_AND], call->in[op != V_NOT_AND]) : NULL;
}
static Node *ones_complement(Call *call, UNUSED int detail) { return complement(call->c, call->in[0]); }

static Node *negate(Call *call, UNUSED int detail)
{
    Compile *c = call->c;
    return is_float(call->lane) ? binary(c, V_XOR, call->in[0], sign_bits(c, call->lane))
                                : binary(c, op_tables[TABLE_SUB][call->lane], ir_zero(c, IR_V128), call->in[0]);
}

static Node *conditional_select(Call *call, UNUSED int detail)
{
    Compile *c = call->c;
    return binary(c, V_OR, binary(c, V_AND, call->in[0], call->in[1]), binary(c, V_NOT_AND, call->in[0], call->in[2]));
}

enum { SHIFT_LEFT, SHIFT_LOGICAL, SHIFT_BY_SIGN };

static Node *shift(Call *call, int kind)
{
    Compile *c = call->c;
    uint32_t log = size_log(call->lane);
    bool is_arithmetic = kind == SHIFT_BY_SIGN && !is_unsigned(call->lane);
    if (call->in[1]->type != IR_I32 || (is_arithmetic && (log == 0 || log == 3)) ||
        (log == 0 && !ir_is_const(call->in[1])))
        return NULL;
    Node *count = ir_binary_imm(c, IR_AND, call->in[1], (8 << log) - 1);
    VectorOp op = (kind == SHIFT_LEFT ? V_SHL_16 : is_arithmetic ? V_SAR_16 : V_SHR_16) + (log ? log - 1 : 0);
    Node *shifted = binary(c, op, call->in[0], to_vector(c, ir_unary(c, IR_ZERO_EXTEND, IR_I64, count)));
    // There is no byte shift, so bits that crossed into a neighbour are masked away.
    return log ? shifted
               : binary(c, V_AND, shifted,
                        repeated(c, 1,
                                 kind == SHIFT_LEFT ? (uint64_t)UINT8_MAX << count->imm
                                                    : (uint64_t)UINT8_MAX >> count->imm));
}

static Node *compare_lanes(Compile *c, Lane lane, Condition cond, Node *a, Node *b)
{
    enum { PREDICATE_EQ, PREDICATE_LT, PREDICATE_LE };
    if (cond == COND_GT || cond == COND_GE)
        return compare_lanes(c, lane, condition_swap(cond), b, a);
    if (is_float(lane))
        return with_immediate(c, V_COMPARE_F32 + (lane - LANE_F32), a, b,
                              cond == COND_EQ   ? PREDICATE_EQ
                              : cond == COND_LT ? PREDICATE_LT
                                                : PREDICATE_LE);
    if (cond == COND_EQ)
        return binary(c, V_EQUAL_8 + size_log(lane), a, b);
    if (cond == COND_LE && op_tables[TABLE_MIN][lane])
        return compare_lanes(c, lane, COND_EQ, binary(c, op_tables[TABLE_MIN][lane], a, b), a);
    if (cond == COND_LE)
        return complement(c, compare_lanes(c, lane, COND_LT, b, a));
    if (is_unsigned(lane))
        return compare_lanes(c, lane - 1, COND_LT, binary(c, V_XOR, a, sign_bits(c, lane)),
                             binary(c, V_XOR, b, sign_bits(c, lane)));
    return binary(c, V_GREATER_8 + size_log(lane), b, a);
}

enum { OF_ALL = 0x10, OF_ANY = 0x20, OF_NOT_ALL = 0x40, CONDITION_MASK = 0xF };

static Node *compare(Call *call, int detail)
{
    Compile *c = call->c;
    if (!takes_vectors(call, 2))
        return NULL;
    Node *mask = compare_lanes(c, call->lane, detail & CONDITION_MASK, call->in[0], call->in[1]);
    if (!(detail & ~CONDITION_MASK))
        return mask;
    return ir_compare(c, detail & OF_ALL ? COND_EQ : COND_NE, byte_signs(c, mask),
                      ir_int32(c, detail & OF_ANY ? 0 : UINT16_MAX));
}

static Node *extract_signs(Call *call, UNUSED int detail)
{
    Compile *c = call->c;
    uint32_t log = size_log(call->lane);
    Node *vector = log == 1 ? binary(c, V_PACK_I16, call->in[0], ir_zero(c, IR_V128)) : call->in[0];
    return operation(c, log <= 1 ? V_SIGNS_8 : log == 2 ? V_SIGNS_32 : V_SIGNS_64, IR_I32, 0, 1, &vector);
}

static bool takes_elements(const Call *call)
{
    for (uint32_t i = 0; i < call->count; i++)
        if (call->e->signature->params[i] != call->element)
            return false;
    return true;
}

static Node *create(Call *call, UNUSED int detail)
{
    Compile *c = call->c;
    if (!takes_elements(call) || (call->count != 1 && call->count != lane_count(call->lane)))
        return NULL;
    if (call->count == 1)
        return broadcast(c, call->lane, call->in[0]);
    uint8_t bytes[VECTOR_BYTES];
    bool is_constant = true;
    for (uint32_t i = 0; i < call->count; i++) {
        is_constant &= ir_is_const(call->in[i]);
        memcpy(bytes + (size_t)i * lane_size(call->lane), &call->in[i]->imm, lane_size(call->lane));
    }
    if (is_constant)
        return ir_vector_const(c, bytes);
    for (uint32_t i = 0; i < call->count; i++)
        call->in[i] = to_vector(c, call->in[i]);
    for (uint32_t count = call->count, log = size_log(call->lane); count > 1; count /= 2, log++)
        for (size_t i = 0; i < count / 2; i++)
            call->in[i] = binary(c, V_INTERLEAVE_8 + log, call->in[2 * i], call->in[2 * i + 1]);
    return call->in[0];
}

static Node *create_scalar(Call *call, int clears_rest)
{
    uint8_t mask[VECTOR_BYTES] = { 0 };
    memset(mask, UINT8_MAX, lane_size(call->lane));
    Node *vector = to_vector(call->c, call->in[0]);
    return clears_rest ? binary(call->c, V_AND, vector, ir_vector_const(call->c, mask)) : vector;
}

static Node *get_element(Call *call, UNUSED int detail)
{
    if (call->count == 2 && (!ir_is_const(call->in[1]) || (uint64_t)call->in[1]->imm >= lane_count(call->lane)))
        return NULL;
    return first_element(call, shifted_down(call->c, call->in[0],
                                            call->count == 2 ? (uint32_t)call->in[1]->imm * lane_size(call->lane) : 0));
}

// Adds neighbours first, as the class library's own code does, so that floating-point sums round alike.
static Node *sum(Call *call, int multiplies)
{
    if (multiplies && !op_tables[TABLE_MUL][call->lane])
        return NULL;
    Node *total = multiplies ? by_table(call, TABLE_MUL) : call->in[0];
    for (uint32_t bytes = lane_size(call->lane); bytes < VECTOR_BYTES; bytes *= 2)
        total = binary(call->c, op_tables[TABLE_ADD][call->lane], total, shifted_down(call->c, total, bytes));
    return first_element(call, total);
}

static Node *widen(Call *call, int offset)
{
    if (size_log(call->lane) == 3)
        return NULL;
    return unary(call->c, is_float(call->lane) ? V_WIDEN_F32 : V_WIDEN_I8 + call->lane,
                 shifted_down(call->c, call->in[0], (uint32_t)offset));
}

static Node *narrow(Call *call, UNUSED int detail)
{
    enum { EVEN_ELEMENTS = 0x88 };
    Compile *c = call->c;
    uint32_t size = lane_size(call->lane);
    if (is_float(call->lane) || size == 1)
        return NULL;
    if (size == 8)
        return with_immediate(c, V_SHUFFLE_PAIRS, call->in[0], call->in[1], EVEN_ELEMENTS);
    Node *low_halves = repeated(c, size, size == 2 ? UINT8_MAX : UINT16_MAX);
    return binary(c, size == 2 ? V_PACK_U16 : V_PACK_U32, binary(c, V_AND, call->in[0], low_halves),
                  binary(c, V_AND, call->in[1], low_halves));
}

// An index out of range gives zero. The instruction does that for those with their top bit set.
static Node *shuffle(Call *call, UNUSED int detail)
{
    Compile *c = call->c;
    uint32_t size = lane_size(call->lane);
    if (call->in[1]->op != IR_VECTOR_CONST)
        return size == 1 ? binary(c, V_SHUFFLE_BYTES, call->in[0],
                                  binary(c, V_ADD_SAT_U8, call->in[1], repeated(c, 1, 0x80 - VECTOR_BYTES)))
                         : NULL;
    uint8_t control[VECTOR_BYTES];
    for (uint32_t byte = 0; byte < VECTOR_BYTES; byte++) {
        uint64_t index = 0;
        memcpy(&index, (uint8_t *)call->in[1]->data + (size_t)(byte / size) * size, size);
        control[byte] = index < lane_count(call->lane) ? (uint8_t)(index * size + byte % size) : 0x80;
    }
    return binary(c, V_SHUFFLE_BYTES, call->in[0], ir_vector_const(c, control));
}

static Node *load(Call *call, UNUSED int detail)
{
    Compile *c = call->c;
    if (call->count > 2 || call->in[0]->type != IR_I64)
        return NULL;
    Node *address = call->count == 2 ? ir_binary(c, IR_ADD, call->in[0],
                                                 ir_binary_imm(c, IR_MUL, call->in[1], lane_size(call->lane)))
                                     : call->in[0];
    return ir_load(c, SCALAR_V128, address, 0, ALIAS_ANY);
}

static Node *constant(Call *call, int byte) { return repeated(call->c, 1, (uint64_t)byte); }
static Node *element_count(Call *call, UNUSED int detail) { return ir_int32(call->c, lane_count(call->lane)); }
static Node *is_supported(Call *call, UNUSED int detail) { return ir_int32(call->c, true); }

#define COMPARISONS(name, cond) \
    { name, compare, cond }, { name "All", compare, (cond) | OF_ALL }, { name "Any", compare, (cond) | OF_ANY }

static const struct {
    const char *name;
    Node *(*expand)(Call *call, int detail);
    int detail;
} rows[] = {
    { "get_Count", element_count, 0 },
    { "get_IsSupported", is_supported, 0 },
    { "get_Zero", constant, 0 },
    { "get_AllBitsSet", constant, UINT8_MAX },
    { "Create", create, 0 },
    { "CreateScalar", create_scalar, true },
    { "CreateScalarUnsafe", create_scalar, false },
    { "LoadUnsafe", load, 0 },
    { "Load", load, 0 },
    { "ToScalar", get_element, 0 },
    { "GetElement", get_element, 0 },
    { "op_Addition", by_table, TABLE_ADD },
    { "op_Subtraction", by_table, TABLE_SUB },
    { "op_Multiply", by_table, TABLE_MUL },
    { "op_Division", by_table, TABLE_DIV },
    { "Min", by_table, TABLE_MIN },
    { "Max", by_table, TABLE_MAX },
    { "AddSaturate", by_table, TABLE_ADD_SAT },
    { "SubtractSaturate", by_table, TABLE_SUB_SAT },
    { "Abs", by_table, TABLE_ABS },
    { "Sqrt", by_table, TABLE_SQRT },
    { "SquareRoot", by_table, TABLE_SQRT },
    { "FusedMultiplyAdd", by_table, TABLE_FUSED },
    { "MultiplyAddEstimate", by_table, TABLE_FUSED },
    { "ConvertToSingle", by_table, TABLE_TO_SINGLE },
    { "op_BitwiseAnd", bitwise, V_AND },
    { "op_BitwiseOr", bitwise, V_OR },
    { "op_ExclusiveOr", bitwise, V_XOR },
    { "AndNot", bitwise, V_NOT_AND },
    { "op_OnesComplement", ones_complement, 0 },
    { "op_UnaryNegation", negate, 0 },
    { "ConditionalSelect", conditional_select, 0 },
    { "op_LeftShift", shift, SHIFT_LEFT },
    { "op_RightShift", shift, SHIFT_BY_SIGN },
    { "op_UnsignedRightShift", shift, SHIFT_LOGICAL },
    { "op_Equality", compare, COND_EQ | OF_ALL },
    { "op_Inequality", compare, COND_EQ | OF_NOT_ALL },
    COMPARISONS("Equals", COND_EQ),
    COMPARISONS("LessThan", COND_LT),
    COMPARISONS("LessThanOrEqual", COND_LE),
    COMPARISONS("GreaterThan", COND_GT),
    COMPARISONS("GreaterThanOrEqual", COND_GE),
    { "ExtractMostSignificantBits", extract_signs, 0 },
    { "Sum", sum, false },
    { "Dot", sum, true },
    { "WidenLower", widen, 0 },
    { "WidenUpper", widen, VECTOR_BYTES / 2 },
    { "Narrow", narrow, 0 },
    { "Shuffle", shuffle, 0 },
    { "ShuffleNative", shuffle, 0 },
};

static bool is_vector(const Type *type) { return type->scalar == SCALAR_V128; }

static bool lane_of(const Type *element, Lane *out)
{
    *out = element->kind == ELEMENT_I   ? LANE_I64
           : element->kind == ELEMENT_U ? LANE_U64
                                        : (Lane)(element->kind - ELEMENT_I1);
    return *out < LANE_COUNT;
}

// The lanes are those of the first vector that is passed, or else of the result.
static Type *element_type(const Expansion *e)
{
    Type *vector = is_vector(e->signature->result) ? e->signature->result : e->method->owner;
    for (uint32_t i = e->signature->count; i--;)
        if (is_vector(e->signature->params[i]))
            vector = e->signature->params[i];
    return vector->arguments.count == 1 ? vector->arguments.items[0] : NULL;
}

bool expand_vector(Expansion *e)
{
    Call call = { .e = e, .c = e->c, .element = element_type(e), .count = e->signature->count };
    if (!call.element || !lane_of(call.element, &call.lane) || !method_is_static(e->method) ||
        call.count > VECTOR_BYTES)
        return false;
    laid_out(e->im, call.element);
    for (uint32_t i = 0; i < call.count; i++) {
        if (e->arguments[i].kind != VALUE_SCALAR || type_is_reference(e->signature->params[i]))
            return false;
        call.in[i] = e->arguments[i].node;
    }
    const char *name = method_name(e->method);
    Node *result = NULL;
    Lane result_lane;
    if (text_starts_with(name, "As") && takes_vectors(&call, 1) && is_vector(e->signature->result) &&
        lane_of(e->signature->result->arguments.items[0], &result_lane))
        result = call.in[0];
    for (size_t i = 0; i < COUNT_OF(rows) && !result; i++)
        if (text_equal(rows[i].name, name))
            result = rows[i].expand(&call, rows[i].detail);
    if (result)
        push_node(e->im, result);
    return result;
}

bool expand_float_function(Expansion *e)
{
    Compile *c = e->c;
    IrType type = scalar_ir_type(e->signature->result->scalar);
    Node *in[3];
    if (!ir_is_float(type) || e->signature->count != (e->detail == FLOAT_FUSED ? 3 : 1) ||
        e->signature->params[0] != e->signature->result)
        return false;
    for (uint32_t i = 0; i < e->signature->count; i++)
        in[i] = e->arguments[i].node;
    enum { WITHOUT_INEXACT_SIGNAL = 8 };
    bool is_double = type == IR_F64;
    Node *result = in[0];
    if (e->detail == FLOAT_ABS)
        result = operation(c, V_NOT_AND, type, 0, 2, (Node *[]){ sign_bits(c, LANE_F32 + is_double), in[0] });
    else if (e->detail == FLOAT_FUSED)
        result = operation(c, V_SCALAR_FUSED_F32 + is_double, type, 0, 3, in);
    else if (e->detail <= FLOAT_TRUNCATE)
        result = operation(c, V_SCALAR_ROUND_F32 + is_double, type, e->detail | WITHOUT_INEXACT_SIGNAL, 1, in);
    else if (e->detail != FLOAT_RECIPROCAL)
        result = operation(c, V_SCALAR_SQRT_F32 + is_double, type, 0, 1, in);
    push_node(e->im, e->detail >= FLOAT_RECIPROCAL ? ir_binary(c, IR_DIV, ir_float(c, type, 1), result) : result);
    return true;
}
