// Vector128<T>, Vector256<T> and Vector<T>, and the floating-point functions that have instructions. Whatever is not
// expanded here still works, through the class library's own IL.
#include "jit/vectors.h"

// The lanes and the type are those of the first vector that is passed, or else of the result.
typedef struct {
    Expansion *e;
    Compile *c;
    Lane lane;
    IrType type;
    Node *in[MAX_VECTOR_BYTES];
    uint32_t count;
} Call;

static Node *repeated(const Call *call, uint32_t size, uint64_t bits)
{
    return vector_repeated(call->c, call->type, size, bits);
}
static IrType result_type(const Call *call) { return scalar_ir_type(call->e->signature->result->scalar); }

static bool takes_vectors(const Call *call, uint32_t count)
{
    for (uint32_t i = 0; i < call->count; i++)
        if (!ir_is_vector(call->in[i]->type))
            return false;
    return call->count == count;
}

// The operations that are one instruction, by lane.
typedef enum {
    TABLE_ADD,
    TABLE_SUB,
    TABLE_MUL,
    TABLE_DIV,
    TABLE_ADD_SAT,
    TABLE_SUB_SAT,
    TABLE_ABS,
    TABLE_SQRT,
    TABLE_FUSED
} OpTable;
static const uint8_t op_tables[][LANE_COUNT] = {
    [TABLE_ADD] = { V_ADD_8, V_ADD_8, V_ADD_16, V_ADD_16, V_ADD_32, V_ADD_32, V_ADD_64, V_ADD_64, V_ADD_F32,
                    V_ADD_F64 },
    [TABLE_SUB] = { V_SUB_8, V_SUB_8, V_SUB_16, V_SUB_16, V_SUB_32, V_SUB_32, V_SUB_64, V_SUB_64, V_SUB_F32,
                    V_SUB_F64 },
    [TABLE_MUL] = { [LANE_I16] = V_MUL_16, V_MUL_16, V_MUL_32, V_MUL_32, [LANE_F32] = V_MUL_F32, V_MUL_F64 },
    [TABLE_DIV] = { [LANE_F32] = V_DIV_F32, V_DIV_F64 },
    [TABLE_ADD_SAT] = { V_ADD_SAT_I8, V_ADD_SAT_U8, V_ADD_SAT_I16, V_ADD_SAT_U16 },
    [TABLE_SUB_SAT] = { V_SUB_SAT_I8, V_SUB_SAT_U8, V_SUB_SAT_I16, V_SUB_SAT_U16 },
    [TABLE_ABS] = { [LANE_I8] = V_ABS_8, [LANE_I16] = V_ABS_16, [LANE_I32] = V_ABS_32 },
    [TABLE_SQRT] = { [LANE_F32] = V_SQRT_F32, V_SQRT_F64 },
    [TABLE_FUSED] = { [LANE_F32] = V_FUSED_F32, V_FUSED_F64 },
};

static Node *by_table(Call *call, int table)
{
    VectorOp op = op_tables[table][call->lane];
    if (table == TABLE_ABS && lane_is_float(call->lane))
        return vector_binary(call->c, V_NOT_AND, vector_sign_bits(call->c, call->type, call->lane), call->in[0]);
    if (!op && table != TABLE_MUL)
        return NULL;
    for (uint32_t i = 0; i < call->count; i++)
        if (!ir_is_vector(call->in[i]->type))
            call->in[i] = vector_broadcast(call->c, call->type, call->lane, call->in[i]);
    return op ? vector_operation(call->c, op, call->type, 0, call->count, call->in)
              : vector_multiply_in_parts(call->c, call->lane, call->in[0], call->in[1]);
}

static Node *bitwise(Call *call, int op)
{
    return takes_vectors(call, 2) ? vector_binary(call->c, op, call->in[op == V_NOT_AND], call->in[op != V_NOT_AND])
                                  : NULL;
}

static Node *ones_complement(Call *call, UNUSED int detail)
{
    return vector_binary(call->c, V_XOR, call->in[0], repeated(call, 1, UINT8_MAX));
}

static Node *negate(Call *call, UNUSED int detail)
{
    Compile *c = call->c;
    return lane_is_float(call->lane)
               ? vector_binary(c, V_XOR, call->in[0], vector_sign_bits(c, call->type, call->lane))
               : vector_binary(c, op_tables[TABLE_SUB][call->lane], ir_zero(c, call->type), call->in[0]);
}

static Node *conditional_select(Call *call, UNUSED int detail)
{
    return vector_select(call->c, call->in[0], call->in[1], call->in[2]);
}

static Node *shift(Call *call, int kind) { return vector_shift(call->c, call->lane, kind, call->in[0], call->in[1]); }

static Node *shift_each_left(Call *call, UNUSED int detail)
{
    uint32_t size = lane_size(call->lane);
    if (!takes_vectors(call, 2) || size < sizeof(int32_t))
        return NULL;
    return vector_binary(call->c, vector_op_named(size == sizeof(int32_t) ? "vpsllvd" : "vpsllvq", false), call->in[0],
                         vector_binary(call->c, V_AND, call->in[1], repeated(call, size, 8 * size - 1)));
}

static Node *extremum(Call *call, int is_greatest)
{
    return lane_is_float(call->lane)
               ? NULL
               : vector_integer_extremum(call->c, call->lane, is_greatest, call->in[0], call->in[1]);
}

static Node *native_extremum(Call *call, int is_greatest)
{
    static const char *const names[][2] = { { "vminps", "vmaxps" }, { "vminpd", "vmaxpd" } };
    return extremum(call, is_greatest)
               ?: vector_binary(call->c, vector_op_named(names[call->lane - LANE_F32][is_greatest], false), call->in[0],
                                call->in[1]);
}

static Node *round_lanes(Call *call, int mode)
{
    enum { QUIETLY = 8 };
    if (call->count != 1 || !lane_is_float(call->lane))
        return NULL;
    return vector_operation(call->c, vector_op_named(call->lane == LANE_F32 ? "vroundps" : "vroundpd", true),
                            call->type, mode | QUIETLY, 1, call->in);
}

static Node *to_int(Call *call, int saturates) { return vector_singles_to_int(call->c, call->in[0], saturates); }

static Node *to_single(Call *call, UNUSED int detail)
{
    return call->lane == LANE_U32 ? vector_unsigned_to_singles(call->c, call->in[0])
                                  : vector_unary(call->c, V_I32_TO_F32, call->type, call->in[0]);
}

enum { OF_ALL = 0x10, OF_ANY = 0x20, OF_NOT_ALL = 0x40, CONDITION_MASK = 0xF };

static Node *compare(Call *call, int detail)
{
    Compile *c = call->c;
    if (!takes_vectors(call, 2))
        return NULL;
    Node *mask = vector_compare(c, call->lane, detail & CONDITION_MASK, call->in[0], call->in[1]);
    if (!(detail & ~CONDITION_MASK))
        return mask;
    return ir_compare(c, detail & OF_ALL ? COND_EQ : COND_NE, vector_signs(c, LANE_U8, mask),
                      ir_int32(c, detail & OF_ANY         ? 0
                                  : call->type == IR_V256 ? -1
                                                          : UINT16_MAX));
}

static Node *extract_signs(Call *call, UNUSED int detail) { return vector_signs(call->c, call->lane, call->in[0]); }

static Node *create(Call *call, UNUSED int detail)
{
    if (call->type == IR_V128 && result_type(call) == IR_V256)
        return vector_from_halves(call->c, call->in[0], call->in[call->count - 1]);
    for (uint32_t i = 0; i < call->count; i++)
        if (!type_is_primitive(call->e->signature->params[i]))
            return NULL;
    return call->count == 1 ? vector_broadcast(call->c, call->type, call->lane, call->in[0])
                            : vector_from_elements(call->c, call->type, call->lane, call->in);
}

static Node *widened(Compile *c, IrType type, Node *vector, bool clears_rest)
{
    return type == IR_V256 && clears_rest ? vector_from_halves(c, vector, ir_zero(c, IR_V128))
                                          : ir_unary(c, IR_BITCAST, type, vector);
}

static Node *extend(Call *call, int clears_rest) { return widened(call->c, IR_V256, call->in[0], clears_rest); }

static Node *create_scalar(Call *call, int clears_rest)
{
    Compile *c = call->c;
    return widened(c, call->type,
                   clears_rest ? vector_from_scalar_alone(c, call->lane, call->in[0])
                               : vector_from_scalar(c, call->in[0]),
                   clears_rest);
}

static Node *half(Call *call, int is_upper)
{
    return call->type == IR_V256 ? vector_half(call->c, call->in[0], is_upper) : NULL;
}

static Node *with_half(Call *call, int is_upper)
{
    return call->type == IR_V256 ? vector_with_immediate(call->c, V_WITH_HALF, call->in[0], call->in[1], is_upper)
                                 : NULL;
}

static bool is_lane(const Call *call, const Node *index)
{
    return ir_is_const(index) && (uint64_t)index->imm < lane_count(call->type, call->lane);
}

static Node *get_element(Call *call, UNUSED int detail)
{
    if (call->count == 2 && !is_lane(call, call->in[1]))
        return NULL;
    return vector_element(call->c, call->lane, call->in[0], call->count == 2 ? (uint32_t)call->in[1]->imm : 0);
}

static Node *with_element(Call *call, UNUSED int detail)
{
    return is_lane(call, call->in[1])
               ? vector_with_element(call->c, call->lane, call->in[0], (uint32_t)call->in[1]->imm, call->in[2])
               : NULL;
}

// Adds neighbours first, as the class library's own code does, so that floating-point sums round alike.
static Node *sum(Call *call, int multiplies)
{
    Compile *c = call->c;
    VectorOp add = op_tables[TABLE_ADD][call->lane];
    Node *total = multiplies ? by_table(call, TABLE_MUL) : call->in[0];
    for (uint32_t bytes = lane_size(call->lane); bytes < HALF_BYTES; bytes *= 2)
        total = vector_binary(c, add, total, vector_shifted_down(c, total, bytes));
    if (call->type == IR_V256) {
        Node *upper = vector_half(c, total, true);
        total = vector_binary(c, add, vector_half(c, total, false), upper);
    }
    return vector_element(c, call->lane, total, 0);
}

static Node *widen(Call *call, int is_upper)
{
    Compile *c = call->c;
    if (lane_log(call->lane) == 3)
        return NULL;
    return vector_unary(c, lane_is_float(call->lane) ? V_WIDEN_F32 : V_WIDEN_I8 + call->lane, call->type,
                        call->type == IR_V256 ? vector_half(c, call->in[0], is_upper)
                                              : vector_shifted_down(c, call->in[0], is_upper ? HALF_BYTES / 2 : 0));
}

static Node *narrow(Call *call, int saturates)
{
    if (call->lane == LANE_F32 || lane_size(call->lane) == 1 || (saturates && call->lane == LANE_F64))
        return NULL;
    for (uint32_t i = 0; saturates && i < call->count; i++)
        call->in[i] = vector_clamp_to_half_width(call->c, call->lane, call->in[i]);
    return vector_narrow(call->c, call->lane, call->in[0], call->in[1]);
}

static Node *shuffle(Call *call, UNUSED int detail)
{
    return vector_shuffle(call->c, call->lane, call->in[0], call->in[1]);
}

// The class library makes the wide ones out of these.
static Node *arrange(Call *call, int how)
{
    return call->type == IR_V128 ? vector_arrange(call->c, call->lane, how, call->in) : NULL;
}

static Node *load(Call *call, UNUSED int detail)
{
    Compile *c = call->c;
    if (call->count > 2 || call->in[0]->type != IR_I64)
        return NULL;
    Node *address = call->count == 2 ? ir_binary(c, IR_ADD, call->in[0],
                                                 ir_binary_imm(c, IR_MUL, call->in[1], lane_size(call->lane)))
                                     : call->in[0];
    return load_scalar_for_program(call->e->im, ir_type_scalar(call->type), address, 0);
}

static Node *constant(Call *call, int byte) { return repeated(call, 1, (uint64_t)byte); }
static Node *element_count(Call *call, UNUSED int detail)
{
    return ir_int32(call->c, lane_count(call->type, call->lane));
}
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
    { "WithElement", with_element, 0 },
    { "GetLower", half, false },
    { "GetUpper", half, true },
    { "WithLower", with_half, false },
    { "WithUpper", with_half, true },
    { "ToVector256", extend, true },
    { "ToVector256Unsafe", extend, false },
    { "ToScalar", get_element, 0 },
    { "GetElement", get_element, 0 },
    { "op_Addition", by_table, TABLE_ADD },
    { "op_Subtraction", by_table, TABLE_SUB },
    { "op_Multiply", by_table, TABLE_MUL },
    { "op_Division", by_table, TABLE_DIV },
    { "Min", extremum, false },
    { "Max", extremum, true },
    { "MinNative", native_extremum, false },
    { "MaxNative", native_extremum, true },
    { "Round", round_lanes, FLOAT_ROUND },
    { "Floor", round_lanes, FLOAT_FLOOR },
    { "Ceiling", round_lanes, FLOAT_CEILING },
    { "Truncate", round_lanes, FLOAT_TRUNCATE },
    { "AddSaturate", by_table, TABLE_ADD_SAT },
    { "SubtractSaturate", by_table, TABLE_SUB_SAT },
    { "Abs", by_table, TABLE_ABS },
    { "Sqrt", by_table, TABLE_SQRT },
    { "SquareRoot", by_table, TABLE_SQRT },
    { "FusedMultiplyAdd", by_table, TABLE_FUSED },
    { "MultiplyAddEstimate", by_table, TABLE_FUSED },
    { "ConvertToSingle", to_single, 0 },
    { "ConvertToInt32", to_int, true },
    { "ConvertToInt32Native", to_int, false },
    { "op_BitwiseAnd", bitwise, V_AND },
    { "op_BitwiseOr", bitwise, V_OR },
    { "op_ExclusiveOr", bitwise, V_XOR },
    { "AndNot", bitwise, V_NOT_AND },
    { "op_OnesComplement", ones_complement, 0 },
    { "op_UnaryNegation", negate, 0 },
    { "ConditionalSelect", conditional_select, 0 },
    { "op_LeftShift", shift, SHIFT_LEFT },
    { "ShiftLeft", shift_each_left, 0 },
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
    { "WidenLower", widen, false },
    { "WidenUpper", widen, true },
    { "Narrow", narrow, false },
    { "NarrowWithSaturation", narrow, true },
    { "Reverse", arrange, ARRANGE_REVERSED },
    { "ZipLower", arrange, ARRANGE_ZIP_LOWER },
    { "ZipUpper", arrange, ARRANGE_ZIP_UPPER },
    { "UnzipEven", arrange, ARRANGE_EVEN },
    { "UnzipOdd", arrange, ARRANGE_ODD },
    { "ConcatLowerLower", arrange, ARRANGE_LOWER_LOWER },
    { "ConcatLowerUpper", arrange, ARRANGE_LOWER_UPPER },
    { "ConcatUpperLower", arrange, ARRANGE_UPPER_LOWER },
    { "ConcatUpperUpper", arrange, ARRANGE_UPPER_UPPER },
    { "Shuffle", shuffle, 0 },
    { "ShuffleNative", shuffle, 0 },
};

static Type *leading_vector(const Expansion *e)
{
    Type *vector =
        scalar_is_vector(e->signature->result->scalar) ? e->signature->result : laid_out(e->im, e->method->owner);
    for (uint32_t i = e->signature->count; i--;)
        if (scalar_is_vector(e->signature->params[i]->scalar))
            vector = e->signature->params[i];
    return scalar_is_vector(vector->scalar) ? vector : NULL;
}

// Vector2 to Vector4, Quaternion and Plane.
static bool is_floats(const Type *type)
{
    bool is_all = type->scalar == SCALAR_STRUCT && type->is_flat && type->leaf_count <= lane_count(IR_V128, LANE_F32);
    for (uint32_t i = 0; is_all && i < type->leaf_count; i++)
        is_all = type->leaves[i].scalar == SCALAR_F32;
    return is_all;
}

// The vector that the floats were all taken from, each from its own lane, or NULL.
static Node *common_source(Node *const *floats, uint32_t count)
{
    Node *source = floats[0]->op == IR_BITCAST && floats[0]->in[0]->type == IR_V128 ? floats[0]->in[0] : NULL;
    for (uint32_t i = 1; source && i < count; i++) {
        const Node *shifted = floats[i]->op == IR_BITCAST ? floats[i]->in[0] : NULL;
        if (!shifted || shifted->op != IR_VECTOR || shifted->index != V_ALIGN_BYTES || shifted->in[0] != source ||
            shifted->in[1] != source || shifted->imm != (int64_t)(i * sizeof(float)))
            return NULL;
    }
    return source;
}

// Their own IL goes through memory, and leaves whatever was there in the spare lanes, where a denormal is slow.
static bool convert_floats(Expansion *e)
{
    Compile *c = e->c;
    Type *from = e->signature->params[0], *to = e->signature->result;
    Node *floats[] = { ir_zero(c, IR_F32), ir_zero(c, IR_F32), ir_zero(c, IR_F32), ir_zero(c, IR_F32) };
    if (from->scalar == SCALAR_V128 && is_floats(to)) {
        for (uint32_t i = 0; i < to->leaf_count; i++)
            floats[i] = vector_element(c, LANE_F32, e->arguments[0].node, i);
        return push(e->im, struct_from_leaves(e->im, to, floats)), true;
    }
    if (to->scalar != SCALAR_V128 || !is_floats(from) || e->arguments[0].kind != VALUE_LEAVES)
        return false;
    memcpy(floats, e->arguments[0].leaves, from->leaf_count * sizeof(Node *));
    Node *vector = common_source(floats, from->leaf_count);
    if (vector && from->leaf_count < COUNT_OF(floats) && !strstr(method_name(e->method), "Unsafe")) {
        uint8_t mask[HALF_BYTES] = { 0 };
        vector = vector_binary(c, V_AND, vector, ir_vector_const(c, IR_V128, memset(mask, UINT8_MAX, from->data_size)));
    }
    return push_node(e->im, vector ?: vector_from_elements(c, IR_V128, LANE_F32, floats)), true;
}

// As and AsByte are, but Asin is not.
static bool is_reinterpretation(const Method *method)
{
    const char *name = method_name(method);
    return text_starts_with(name, "As") && (name[2] < 'a' || name[2] > 'z');
}

bool expand_vector(Expansion *e)
{
    if (method_is_static(e->method) && e->signature->count == 1 && is_reinterpretation(e->method) && convert_floats(e))
        return true;
    const Type *vector = leading_vector(e), *returned = e->signature->result;
    if (!vector || lane_of(vector) == LANE_COUNT || !method_is_static(e->method) ||
        e->signature->count > MAX_VECTOR_BYTES)
        return false;
    Call call = {
        .e = e, .c = e->c, .lane = lane_of(vector), .type = scalar_ir_type(vector->scalar), .count = e->signature->count
    };
    for (uint32_t i = 0; i < call.count; i++) {
        if (e->arguments[i].kind != VALUE_SCALAR || type_is_reference(e->signature->params[i]))
            return false;
        call.in[i] = e->arguments[i].node;
    }
    const char *name = method_name(e->method);
    Node *result = NULL;
    if (is_reinterpretation(e->method) && takes_vectors(&call, 1) && scalar_is_vector(returned->scalar) &&
        lane_of(returned) != LANE_COUNT)
        result = widened(e->c, result_type(&call), call.in[0], call.type == IR_V128);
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
        result = vector_operation(c, V_NOT_AND, type, 0, 2,
                                  (Node *[]){ vector_sign_bits(c, IR_V128, LANE_F32 + is_double), in[0] });
    else if (e->detail == FLOAT_FUSED)
        result = vector_operation(c, V_SCALAR_FUSED_F32 + is_double, type, 0, 3, in);
    else if (e->detail <= FLOAT_TRUNCATE)
        result = vector_operation(c, V_SCALAR_ROUND_F32 + is_double, type, e->detail | WITHOUT_INEXACT_SIGNAL, 1, in);
    else if (e->detail != FLOAT_RECIPROCAL)
        result = vector_operation(c, V_SCALAR_SQRT_F32 + is_double, type, 0, 1, in);
    push_node(e->im, e->detail >= FLOAT_RECIPROCAL ? ir_binary(c, IR_DIV, ir_float(c, type, 1), result) : result);
    return true;
}

// All of Half's arithmetic goes through these two.
bool expand_half_conversion(Expansion *e)
{
    enum { TO_NEAREST = 0 };
    Compile *c = e->c;
    Type *from = e->signature->params[0], *to = e->signature->result;
    if (from->scalar != SCALAR_F32 && to->scalar != SCALAR_F32)
        return false;
    if (to->scalar == SCALAR_F32) {
        Node *floats = vector_unary(c, V_WIDEN_F16, IR_V128, vector_from_scalar(c, e->arguments[0].leaves[0]));
        return push_node(e->im, vector_element(c, LANE_F32, floats, 0)), true;
    }
    Node *single = vector_from_scalar(c, e->arguments[0].node);
    Node *bits = vector_element(c, LANE_U16, vector_operation(c, V_NARROW_TO_F16, IR_V128, TO_NEAREST, 1, &single), 0);
    return push(e->im, struct_from_leaves(e->im, to, &bits)), true;
}
