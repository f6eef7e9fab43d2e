// System.Runtime.Intrinsics.X86, through AVX2. A method is found by its name, whichever class it is in.
#include "jit/vectors.h"

enum { MAX_INPUTS = 5, NO_IMMEDIATE = -1 };

typedef struct Row Row;

typedef struct {
    Expansion *e;
    Compile *c;
    const Row *row;
    Node *in[MAX_INPUTS];
    uint32_t count; // without the immediate
    int64_t imm;
    IrType type;            // of the result
    Lane lane, result_lane; // the first is that of the first parameter
} Call;

// A pattern gives the mnemonic. It may have a part for integers, a bar and a part for floats, and each may have a
// list by size. In it, * stands for the lane (b, w, d, q, ps, pd), % for the result's lane, and ~ for ss or sd; and by
// the lane's sign, ^ for s or u, & for s or z, and _ for nothing or u.
struct Row {
    const char *name, *pattern;
    Node *(*expand)(Call *call); // NULL for `instruction`
    int detail;
};

static const char *skip_past(const char *text, char separator, uint32_t times)
{
    for (size_t length; times-- && text[length = strcspn(text, (char[]){ separator, '|', 0 })] == separator;)
        text += length + 1;
    return text;
}

static VectorOp find_op(const Call *call, const char *pattern, bool has_immediate)
{
    static const char *const suffixes[LANE_COUNT] = { "b", "b", "w", "w", "d", "d", "q", "q", "ps", "pd" };
    Lane lane = call->lane;
    SCOPED_TEXT(mnemonic);
    pattern = skip_past(skip_past(pattern, '|', lane_is_float(lane)), ',',
                        lane_is_float(lane) ? lane - LANE_F32 : lane_log(lane));
    for (; *pattern && *pattern != ',' && *pattern != '|'; pattern++)
        text_add(&mnemonic, *pattern == '*'   ? suffixes[lane]
                            : *pattern == '%' ? suffixes[call->result_lane]
                            : *pattern == '~' ? (lane == LANE_F32 ? "ss" : "sd")
                            : *pattern == '^' ? (lane_is_unsigned(lane) ? "u" : "s")
                            : *pattern == '&' ? (lane_is_unsigned(lane) ? "z" : "s")
                            : *pattern == '_' ? (lane_is_unsigned(lane) ? "u" : "")
                                              : (char[]){ *pattern, 0 });
    VectorOp op = vector_op_named(text_string(&mnemonic), has_immediate);
    if (!op)
        import_invalid(call->e->im, "there is no instruction '%s'", text_string(&mnemonic));
    return op;
}

static Node *apply(Call *call, const char *pattern)
{
    VectorOp op = find_op(call, pattern, call->imm != NO_IMMEDIATE);
    if (vector_rows[op].form == FORM_SCALAR && call->count == 1)
        call->in[call->count++] = call->in[0];
    return vector_operation(call->c, op, call->type, call->imm == NO_IMMEDIATE ? 0 : call->imm, call->count, call->in);
}

static Node *instruction(Call *call) { return apply(call, call->row->pattern); }

static Node *swapped(Call *call)
{
    SWAP(call->in[0], call->in[1]);
    return instruction(call);
}

static Node *with_mode(Call *call)
{
    call->imm = call->row->detail;
    return instruction(call);
}

static Node *compare(Call *call)
{
    enum { PREDICATE_LT = 1 };
    return (lane_is_float(call->lane) ? with_mode : call->row->detail == PREDICATE_LT ? swapped : instruction)(call);
}

static Node *element(const Call *call, uint32_t input, uint32_t index)
{
    return vector_element(call->c, call->lane, call->in[input], index);
}

static Node *compare_first(Call *call)
{
    Node *left = element(call, 0, 0);
    return ir_compare(call->c, call->row->detail, left, element(call, 1, 0));
}

static Node *shift(Call *call)
{
    if (call->count == 1)
        call->in[call->count++] = vector_from_scalar(call->c, ir_int64(call->c, call->imm));
    call->imm = NO_IMMEDIATE;
    return instruction(call);
}

static Node *shift_bytes(Call *call)
{
    Node *zero = ir_zero(call->c, call->type);
    if (call->imm >= HALF_BYTES)
        return zero;
    return call->row->detail ? vector_with_immediate(call->c, V_ALIGN_BYTES, call->in[0], zero, HALF_BYTES - call->imm)
                             : vector_with_immediate(call->c, V_ALIGN_BYTES, zero, call->in[0], call->imm);
}

static Node *load_from(Call *call, uint32_t input, Scalar scalar)
{
    return load_scalar_for_program(call->e->im, scalar, call->in[input], 0);
}
static Node *load(Call *call) { return load_from(call, 0, ir_type_scalar(call->type)); }
static Node *load_scalar(Call *call)
{
    return vector_from_scalar_alone(call->c, call->lane, load_from(call, 0, lane_scalar(call->lane)));
}
static Node *from_scalar(Call *call) { return vector_from_scalar_alone(call->c, call->lane, call->in[0]); }

static Node *load_half(Call *call)
{
    return vector_with_element(call->c, LANE_F64, call->in[0], (uint32_t)call->row->detail,
                               load_from(call, 1, SCALAR_F64));
}

static Node *broadcast(Call *call)
{
    return vector_broadcast(call->c, call->type, call->lane,
                            call->in[0]->type == IR_I64 ? load_from(call, 0, lane_scalar(call->lane)) : call->in[0]);
}

static Node *broadcast_half(Call *call)
{
    Node *half = load_from(call, 0, SCALAR_V128);
    return vector_from_halves(call->c, half, half);
}

// The detail says which part, if only one.
enum { WHOLE, FIRST_LANE, LOW_HALF, HIGH_HALF };

static Node *store(Call *call)
{
    int part = call->row->detail;
    Node *value = part == WHOLE        ? call->in[1]
                  : part == FIRST_LANE ? element(call, 1, 0)
                                       : vector_element(call->c, LANE_F64, call->in[1], part == HIGH_HALF);
    ir_store(call->c, ir_type_scalar(value->type), call->in[0], 0, value, ALIAS_ANY);
    return NULL;
}

// A lane that is masked off goes to a scratch slot, so that its address is never touched.
static Node *address_unless_masked(Call *call, Node *signs, uint32_t index, Node *address, Node *otherwise)
{
    return ir_select(call->c, COND_NE, ir_binary_imm(call->c, IR_AND, signs, 1 << index), ir_int32(call->c, 0), address,
                     otherwise);
}

static Node *store_masked(Call *call)
{
    Compile *c = call->c;
    bool is_address_first = call->in[0]->type == IR_I64;
    Node *base = call->in[is_address_first ? 0 : 2], *values = call->in[is_address_first ? 2 : 0];
    Node *signs = vector_signs(c, call->lane, call->in[1]), *scratch = ir_new_slot(c, sizeof(double), sizeof(double));
    for (uint32_t i = 0; i < lane_count(values->type, call->lane); i++) {
        Node *address = address_unless_masked(
            call, signs, i, ir_binary_imm(c, IR_ADD, base, (int64_t)i * lane_size(call->lane)), scratch);
        ir_store(c, lane_scalar(call->lane), address, 0, vector_element(c, call->lane, values, i), ALIAS_ANY);
    }
    return NULL;
}

// Lanes come from `base` plus their scaled indexes, or in order if there are none.
static Node *load_lanes(Call *call, Node *base, Node *indexes, Node *mask, Node *otherwise)
{
    Compile *c = call->c;
    Lane lane = call->result_lane;
    const Signature *signature = call->e->signature;
    Lane index_lane = indexes ? lane_of(signature->params[mask ? 2 : 1]) : lane;
    Node *elements[MAX_VECTOR_BYTES], *signs = mask ? vector_signs(c, lane, mask) : NULL, *scratch = NULL;
    if (mask)
        ir_store(c, ir_type_scalar(call->type), scratch = ir_new_slot(c, MAX_VECTOR_BYTES, HALF_BYTES), 0, otherwise,
                 ALIAS_ANY);
    for (uint32_t i = 0; i < lane_count(call->type, lane); i++) {
        elements[i] = ir_zero(c, scalar_ir_type(lane_scalar(lane)));
        if (indexes && i >= lane_count(indexes->type, index_lane))
            continue;
        Node *in_order = ir_int64(c, (int64_t)i * lane_size(lane));
        Node *offset =
            indexes ? ir_binary_imm(c, IR_MUL,
                                    convert_implicitly(call->e->im, vector_element(c, index_lane, indexes, i), IR_I64),
                                    call->imm)
                    : in_order;
        Node *address = ir_binary(c, IR_ADD, base, offset);
        if (mask)
            address = address_unless_masked(call, signs, i, address, ir_binary(c, IR_ADD, scratch, in_order));
        elements[i] = load_scalar_for_program(call->e->im, lane_scalar(lane), address, 0);
    }
    return vector_from_elements(c, call->type, lane, elements);
}

static Node *load_masked(Call *call)
{
    return load_lanes(call, call->in[0], NULL, call->in[1], ir_zero(call->c, call->type));
}

static Node *gather(Call *call)
{
    return call->count == 2 ? load_lanes(call, call->in[0], call->in[1], NULL, NULL)
                            : load_lanes(call, call->in[1], call->in[2], call->in[3], call->in[0]);
}

static Node *convert(Call *call)
{
    uint32_t bytes = lane_count(call->type, call->result_lane) * lane_size(call->lane);
    if (call->in[0]->type == IR_I64)
        call->in[0] = vector_from_scalar(call->c, load_from(call, 0,
                                                            bytes == 2   ? SCALAR_U16
                                                            : bytes == 4 ? SCALAR_I32
                                                            : bytes == 8 ? SCALAR_I64
                                                                         : SCALAR_V128));
    return instruction(call);
}

static Node *convert_first(Call *call) { return lane_is_float(call->lane) ? instruction(call) : element(call, 0, 0); }

static Node *convert_into_first(Call *call)
{
    if (ir_is_vector(call->in[1]->type))
        return instruction(call);
    return vector_with_element(
        call->c, call->lane, call->in[0], 0,
        ir_unary(call->c, IR_INT_TO_FLOAT, scalar_ir_type(lane_scalar(call->lane)), call->in[1]));
}

static uint32_t chosen_lane(const Call *call) { return (uint32_t)call->imm % lane_count(IR_V128, call->lane); }
static Node *extract(Call *call) { return element(call, 0, chosen_lane(call)); }
static Node *extract_half(Call *call) { return vector_half(call->c, call->in[0], call->imm & 1); }

static Node *insert(Call *call)
{
    return lane_is_float(call->lane)
               ? instruction(call)
               : vector_with_element(call->c, call->lane, call->in[0], chosen_lane(call), call->in[1]);
}

static Node *move_first(Call *call)
{
    return call->count == 2
               ? with_mode(call)
               : vector_binary(call->c, V_AND, call->in[0], vector_lane_mask(call->c, IR_V128, LANE_I64, 0));
}

// Floats are tested by their signs alone.
static Node *has_none(Call *call, VectorOp op)
{
    Compile *c = call->c;
    Node *bits = vector_binary(c, op, call->in[0], call->in[1]);
    if (lane_is_float(call->lane))
        return ir_compare(c, COND_EQ, vector_signs(c, call->lane, bits), ir_int32(c, 0));
    return ir_compare(c, COND_EQ,
                      vector_signs(c, LANE_U8, vector_compare(c, LANE_U8, COND_EQ, bits, ir_zero(c, bits->type))),
                      ir_int32(c, bits->type == IR_V256 ? -1 : UINT16_MAX));
}

static Node *test(Call *call)
{
    if (call->row->detail)
        return has_none(call, call->row->detail);
    Node *is_disjoint = has_none(call, V_AND);
    return ir_binary_imm(call->c, IR_XOR, ir_binary(call->c, IR_OR, is_disjoint, has_none(call, V_NOT_AND)), 1);
}

static Node *and_not(Call *call)
{
    return ir_is_vector(call->type)
               ? instruction(call)
               : ir_binary(call->c, IR_AND, ir_unary(call->c, IR_NOT, call->type, call->in[0]), call->in[1]);
}

static Node *with_predecessor(Call *call)
{
    return ir_binary(call->c, call->row->detail, call->in[0], ir_binary_imm(call->c, IR_ADD, call->in[0], -1));
}
static Node *lowest_bit(Call *call)
{
    return ir_binary(call->c, IR_AND, call->in[0], ir_unary(call->c, IR_NEG, call->type, call->in[0]));
}
static Node *count_bits(Call *call) { return ir_unary(call->c, call->row->detail, call->type, call->in[0]); }
static Node *highest_bit(Call *call)
{
    return ir_binary_imm(call->c, IR_XOR, count_bits(call), ir_bits(call->type) - 1);
}

static Node *bit_field(Call *call)
{
    Compile *c = call->c;
    if (call->count == 3)
        call->in[1] = ir_binary(c, IR_OR, call->in[1], ir_binary_imm(c, IR_SHL, call->in[--call->count], 8));
    call->in[1] = convert_implicitly(call->e->im, call->in[1], call->type);
    return instruction(call);
}

static Node *multiply_wide(Call *call)
{
    if (call->count == 3)
        ir_store(call->c, ir_type_scalar(call->type), call->in[2], 0,
                 ir_binary(call->c, IR_MUL, call->in[0], call->in[1]), ALIAS_ANY);
    return ir_binary(call->c, IR_UMUL_HIGH, call->in[0], call->in[1]);
}

static Node *multiply_into_pair(Call *call)
{
    bool is_signed = !lane_is_unsigned(call->lane);
    Node *parts[2] = { ir_binary(call->c, IR_MUL, call->in[0], call->in[1]),
                       ir_binary(call->c, is_signed ? IR_MUL_HIGH : IR_UMUL_HIGH, call->in[0], call->in[1]) };
    push(call->e->im, struct_from_leaves(call->e->im, call->e->signature->result, parts));
    return NULL;
}

static Node *unsigned_wide_quotient(Compile *c, Node *lower, Node *upper, Node *divisor)
{
    ir_check(c, COND_NE, divisor, ir_zero(c, divisor->type), ERROR_DIVIDE_BY_ZERO);
    ir_check(c, COND_ULT, upper, divisor, ERROR_OVERFLOW);
    return ir_add(c, IR_NODE(c, IR_UDIV_WIDE, divisor->type, lower, divisor, upper));
}

static Node *signed_wide_quotient(Call *call)
{
    Compile *c = call->c;
    IrType type = call->in[0]->type;
    Node *wide[3];
    for (int i = 0; i < 3; i++)
        wide[i] = type == IR_I64 ? call->in[i] : ir_unary(c, i ? IR_SIGN_EXTEND : IR_ZERO_EXTEND, IR_I64, call->in[i]);
    return CALL_HELPER(call->e->im, HELPER_DIVIDE_WIDE, type, wide[0], wide[1], wide[2], ir_int32(c, ir_bits(type)));
}

static Node *divide_wide(Call *call)
{
    Compile *c = call->c;
    Node *quotient = lane_is_unsigned(lane_of(call->e->signature->params[2]))
                         ? unsigned_wide_quotient(c, call->in[0], call->in[1], call->in[2])
                         : signed_wide_quotient(call);
    Node *parts[] = { quotient, ir_binary(c, IR_SUB, call->in[0], ir_binary(c, IR_MUL, quotient, call->in[2])) };
    push(call->e->im, struct_from_leaves(call->e->im, call->e->signature->result, parts));
    return NULL;
}

static Node *checksum(Call *call)
{
    return vector_operation(call->c, V_CRC32, call->type, scalar_size(call->e->signature->params[1]->scalar), 2,
                            call->in);
}

static Node *fence(Call *call)
{
    ir_fence(call->c, call->row->detail);
    return NULL;
}

static Node *ignore_hint(UNUSED Call *call) { return NULL; }

// clang-format off
#define DOES(name, pattern) { name, pattern, NULL, 0 }
#define PACKED_AND_SCALAR(name, integers, floats) DOES(name, integers "|" floats "*"), DOES(name "Scalar", floats "~")
#define ROUNDING(name, mode) { name, "vround*", with_mode, mode }, { name "Scalar", "vround~", with_mode, mode }
#define PREDICATE(name, integers, mode) { "Compare" name, integers "|vcmp*", compare, mode }, { "CompareScalar" name, "vcmp~", with_mode, mode }
#define RELATION(name, cond) { "CompareScalarOrdered" name, NULL, compare_first, cond }, { "CompareScalarUnordered" name, NULL, compare_first, cond }
#define BOTH_WIDTHS(before, after, ...) { before "Vector128" after, __VA_ARGS__ }, { before "Vector256" after, __VA_ARGS__ }
static const Row rows[] = {
    PACKED_AND_SCALAR("Add", "vpadd*", "vadd"), PACKED_AND_SCALAR("Subtract", "vpsub*", "vsub"),
    PACKED_AND_SCALAR("Multiply", "vpmul_dq", "vmul"), PACKED_AND_SCALAR("Divide", "", "vdiv"),
    PACKED_AND_SCALAR("Min", "vpmin^*", "vmin"), PACKED_AND_SCALAR("Max", "vpmax^*", "vmax"), PACKED_AND_SCALAR("Sqrt", "", "vsqrt"),
    PACKED_AND_SCALAR("Reciprocal", "", "vrcp"), PACKED_AND_SCALAR("ReciprocalSqrt", "", "vrsqrt"), PACKED_AND_SCALAR("Compare", "", "vcmp"),
    PACKED_AND_SCALAR("MultiplyAdd", "", "vfmadd213"), PACKED_AND_SCALAR("MultiplyAddNegated", "", "vfnmadd213"),
    PACKED_AND_SCALAR("MultiplySubtract", "", "vfmsub213"), PACKED_AND_SCALAR("MultiplySubtractNegated", "", "vfnmsub213"),
    DOES("MultiplyAddSubtract", "vfmaddsub213*"), DOES("MultiplySubtractAdd", "vfmsubadd213*"), DOES("AddSubtract", "vaddsub*"),
    DOES("AddSaturate", "vpadd_s*"), DOES("SubtractSaturate", "vpsub_s*"), DOES("Abs", "vpabs*"), DOES("Average", "vpavg*"), DOES("Sign", "vpsign*"),
    DOES("HorizontalAdd", "vphadd*|vhadd*"), DOES("HorizontalAddSaturate", "vphaddsw"), DOES("MinHorizontal", "vphminposuw"),
    DOES("HorizontalSubtract", "vphsub*|vhsub*"), DOES("HorizontalSubtractSaturate", "vphsubsw"), DOES("DotProduct", "vdp*"),
    DOES("MultiplyAddAdjacent", "vpmaddubsw,vpmaddwd"), DOES("MultiplyHigh", "vpmulh_w"), DOES("MultiplyHighRoundScale", "vpmulhrsw"),
    DOES("MultiplyLow", "vpmull*"), DOES("SumAbsoluteDifferences", "vpsadbw"), DOES("MultipleSumAbsoluteDifferences", "vmpsadbw"),
    ROUNDING("RoundCurrentDirection", 4), ROUNDING("RoundToNearestInteger", 8), ROUNDING("RoundToNegativeInfinity", 9), ROUNDING("Floor", 9),
    ROUNDING("RoundToPositiveInfinity", 10), ROUNDING("Ceiling", 10), ROUNDING("RoundToZero", 11),

    DOES("And", "vpand"), DOES("Or", "vpor"), DOES("Xor", "vpxor"), { "AndNot", "vpandn", and_not, 0 },
    { "TestZ", NULL, test, V_AND }, { "TestC", NULL, test, V_NOT_AND }, { "TestNotZAndNotC", NULL, test, V_NONE },
    { "ShiftLeftLogical", "vpsll*", shift, 0 }, { "ShiftRightLogical", "vpsrl*", shift, 0 }, { "ShiftRightArithmetic", "vpsra*", shift, 0 },
    DOES("ShiftLeftLogicalVariable", "vpsllv*"), DOES("ShiftRightLogicalVariable", "vpsrlv*"), DOES("ShiftRightArithmeticVariable", "vpsrav*"),
    { "ShiftLeftLogical128BitLane", NULL, shift_bytes, true }, { "ShiftRightLogical128BitLane", NULL, shift_bytes, false },

    PREDICATE("Equal", "vpcmpeq*", 0), PREDICATE("LessThan", "vpcmpgt*", 1), PREDICATE("LessThanOrEqual", "", 2), PREDICATE("Unordered", "", 3),
    PREDICATE("NotEqual", "", 4), PREDICATE("NotLessThan", "", 5), PREDICATE("NotLessThanOrEqual", "", 6), PREDICATE("Ordered", "", 7),
    PREDICATE("NotGreaterThanOrEqual", "", 9), PREDICATE("NotGreaterThan", "", 10), PREDICATE("GreaterThanOrEqual", "", 13),
    PREDICATE("GreaterThan", "vpcmpgt*", 14), RELATION("Equal", COND_EQ), RELATION("NotEqual", COND_NE), RELATION("LessThan", COND_LT),
    RELATION("LessThanOrEqual", COND_LE), RELATION("GreaterThan", COND_GT), RELATION("GreaterThanOrEqual", COND_GE),

    DOES("AlignRight", "vpalignr"), DOES("Blend", "vpblend*|vblend*"), DOES("BlendVariable", "vpblendvb|vblendv*"),
    DOES("Shuffle", "vpshufb,,vpshufd|vshuf*"), DOES("ShuffleHigh", "vpshufhw"), DOES("ShuffleLow", "vpshuflw"),
    DOES("Permute", "vpermil*"), DOES("PermuteVar", "vpermil*"), DOES("Permute2x128", "vperm2i128"), DOES("Permute4x64", "vpermq"),
    { "PermuteVar8x32", "vpermd", swapped, 0 }, DOES("MoveMask", "vpmovmskb|vmovmsk*"), { "MoveScalar", "vblend*", move_first, 1 },
    DOES("DuplicateEvenIndexed", "|vmovsldup,vmovddup"), DOES("DuplicateOddIndexed", "vmovshdup"), DOES("MoveAndDuplicate", "vmovddup"),
    DOES("MoveLowAndDuplicate", "vmovsldup"), DOES("MoveHighAndDuplicate", "vmovshdup"), DOES("MoveLowToHigh", "vunpcklpd"),
    { "MoveHighToLow", "vunpckhpd", swapped, 0 }, DOES("PackSignedSaturate", ",vpacksswb,vpackssdw"), DOES("PackUnsignedSaturate", ",vpackuswb,vpackusdw"),
    DOES("UnpackLow", "vpunpcklbw,vpunpcklwd,vpunpckldq,vpunpcklqdq|vunpckl*"), DOES("UnpackHigh", "vpunpckhbw,vpunpckhwd,vpunpckhdq,vpunpckhqdq|vunpckh*"),
    { "Extract", NULL, extract, 0 }, { "Insert", "vinsertps", insert, 0 }, { "ExtractVector128", NULL, extract_half, 0 }, DOES("InsertVector128", "vinserti128"),
    BOTH_WIDTHS("BroadcastScalarTo", "", NULL, broadcast, 0), { "BroadcastVector128ToVector256", NULL, broadcast_half, 0 },

    BOTH_WIDTHS("ConvertTo", "Int16", "vpmov&x*%", convert, 0), BOTH_WIDTHS("ConvertTo", "Int32", "vpmov&x*%|vcvt*2dq", convert, 0),
    BOTH_WIDTHS("ConvertTo", "Int64", "vpmov&x*%", convert, 0), BOTH_WIDTHS("ConvertTo", "Int32WithTruncation", "vcvtt*2dq", NULL, 0),
    BOTH_WIDTHS("ConvertTo", "Single", "vcvtdq2%|vcvt*2%", NULL, 0), BOTH_WIDTHS("ConvertTo", "Double", "vcvtdq2%|vcvt*2%", NULL, 0),
    { "ConvertToInt32", "vcvt~2si", convert_first, 0 }, { "ConvertToInt64", "vcvt~2si", convert_first, 0 }, { "ConvertToUInt32", NULL, convert_first, 0 },
    { "ConvertToUInt64", NULL, convert_first, 0 }, DOES("ConvertToInt32WithTruncation", "vcvtt~2si"), DOES("ConvertToInt64WithTruncation", "vcvtt~2si"),
    { "ConvertScalarToVector128Single", "vcvtsd2ss", convert_into_first, 0 }, { "ConvertScalarToVector128Double", "vcvtss2sd", convert_into_first, 0 },
    { "ConvertScalarToVector128Int32", NULL, from_scalar, 0 }, { "ConvertScalarToVector128UInt32", NULL, from_scalar, 0 },
    { "ConvertScalarToVector128Int64", NULL, from_scalar, 0 }, { "ConvertScalarToVector128UInt64", NULL, from_scalar, 0 },

    BOTH_WIDTHS("Load", "", NULL, load, 0), BOTH_WIDTHS("LoadAligned", "", NULL, load, 0), BOTH_WIDTHS("LoadAligned", "NonTemporal", NULL, load, 0),
    BOTH_WIDTHS("LoadDqu", "", NULL, load, 0), { "LoadScalarVector128", NULL, load_scalar, 0 }, { "LoadAndDuplicateToVector128", NULL, broadcast, 0 },
    { "LoadLow", NULL, load_half, 0 }, { "LoadHigh", NULL, load_half, 1 }, { "MaskLoad", NULL, load_masked, 0 },
    BOTH_WIDTHS("Gather", "", NULL, gather, 0), BOTH_WIDTHS("GatherMask", "", NULL, gather, 0),
    { "Store", NULL, store, WHOLE }, { "StoreAligned", NULL, store, WHOLE }, { "StoreAlignedNonTemporal", NULL, store, WHOLE },
    { "StoreNonTemporal", NULL, store, WHOLE }, { "StoreScalar", NULL, store, FIRST_LANE }, { "StoreLow", NULL, store, LOW_HALF },
    { "StoreHigh", NULL, store, HIGH_HALF }, { "MaskStore", NULL, store_masked, 0 }, { "MaskMove", NULL, store_masked, 0 },
    { "LoadFence", NULL, fence, FENCE_FULL }, { "StoreFence", NULL, fence, FENCE_FULL }, { "MemoryFence", NULL, fence, FENCE_FULL },
    { "Pause", NULL, fence, FENCE_PAUSE }, { "Prefetch0", NULL, ignore_hint, 0 }, { "Prefetch1", NULL, ignore_hint, 0 },
    { "Prefetch2", NULL, ignore_hint, 0 }, { "PrefetchNonTemporal", NULL, ignore_hint, 0 },

    DOES("Encrypt", "vaesenc"), DOES("EncryptLast", "vaesenclast"), DOES("Decrypt", "vaesdec"), DOES("DecryptLast", "vaesdeclast"),
    DOES("InverseMixColumns", "vaesimc"), DOES("KeygenAssist", "vaeskeygenassist"), DOES("CarrylessMultiply", "vpclmulqdq"), { "Crc32", NULL, checksum, 0 },

    { "PopCount", NULL, count_bits, IR_POPULATION }, { "LeadingZeroCount", NULL, count_bits, IR_LEADING_ZEROS },
    { "TrailingZeroCount", NULL, count_bits, IR_TRAILING_ZEROS }, { "BitScanForward", NULL, count_bits, IR_TRAILING_ZEROS },
    { "BitScanReverse", NULL, highest_bit, IR_LEADING_ZEROS }, { "ExtractLowestSetBit", NULL, lowest_bit, 0 },
    { "ResetLowestSetBit", NULL, with_predecessor, IR_AND }, { "GetMaskUpToLowestSetBit", NULL, with_predecessor, IR_XOR },
    { "BitFieldExtract", "bextr", bit_field, 0 }, DOES("ZeroHighBits", "bzhi"), DOES("ParallelBitDeposit", "pdep"), DOES("ParallelBitExtract", "pext"),
    { "MultiplyNoFlags", NULL, multiply_wide, 0 }, { "BigMul", NULL, multiply_into_pair, 0 }, { "DivRem", NULL, divide_wide, 0 },
};
// clang-format on

static bool is_supported(const Type *type)
{
    static const char *const always[] = {
        "X86Base", "Sse", "Sse2", "Sse3", "Ssse3", "Sse41", "Sse42", "Popcnt", "Avx"
    };
    static const char *const with_avx2[] = { "Avx2", "Bmi1", "Bmi2", "Fma", "Lzcnt" };
    MdName name = type_name(type);
    if (text_equal(name.name, "X64"))
        name = md_type_name(type_md(type), md_enclosing_type(type_md(type), type->token));
    if (!text_equal(name.space, "System.Runtime.Intrinsics.X86"))
        return false;
    for (size_t i = 0; i < COUNT_OF(always); i++)
        if (text_equal(name.name, always[i]) ||
            (os_uses_avx2() && i < COUNT_OF(with_avx2) && text_equal(name.name, with_avx2[i])))
            return true;
    return (text_equal(name.name, "Aes") || text_equal(name.name, "Pclmulqdq")) && os_has_aes();
}

static void expand_call(Call call)
{
    Node *result = (call.row->expand ?: instruction)(&call);
    if (result)
        push_node(call.e->im, result);
}

// An instruction has its immediate built in, so a variable one picks among all that there are.
static void expand_for_every_immediate(Call call, Node *selector)
{
    Importer *im = call.e->im;
    IlBlock join = { .offset = UINT32_MAX, .predecessor_count = 1 };
    Block *from = call.c->block;
    ir_end_block(call.c, IR_NODE(call.c, IR_SWITCH, IR_VOID, selector), UINT8_MAX + 1);
    for (call.imm = 0; call.imm <= UINT8_MAX; call.imm++) {
        ir_link(call.c, from, (uint32_t)call.imm, call.c->block = ir_new_block(call.c));
        expand_call(call);
        jump_to(im, &join);
        pop(im);
    }
    enter_block(im, &join);
}

bool expand_hardware(Expansion *e)
{
    const Signature *signature = e->signature;
    const char *name = method_name(e->method);
    bool is_available = is_supported(e->method->owner);
    if (text_equal(name, "get_IsSupported"))
        return push_node(e->im, ir_int32(e->c, is_available)), true;
    if (!is_available) {
        CALL_HELPER(e->im, HELPER_THROW_KIND, IR_VOID, ir_int32(e->c, ERROR_PLATFORM_NOT_SUPPORTED));
        return end_unreachable(e->im), true;
    }
    Call call = { .e = e,
                  .c = e->c,
                  .row = rows,
                  .count = signature->count,
                  .imm = NO_IMMEDIATE,
                  .type = scalar_ir_type(signature->result->scalar),
                  .lane = signature->count ? lane_of(signature->params[0]) : LANE_COUNT,
                  .result_lane = lane_of(signature->result) };
    while (!text_equal(call.row->name, name))
        if (++call.row == rows + COUNT_OF(rows))
            return false;
    for (uint32_t i = 0; i < call.count; i++)
        call.in[i] = e->arguments[i].node;
    bool is_gather = call.row->expand == gather;
    if (call.count < 2 || signature->params[call.count - 1]->scalar != SCALAR_U8 ||
        !(ir_is_vector(call.in[0]->type) || is_gather))
        return expand_call(call), true;
    // Failing that, the method's own IL runs. A gather's checks its scale, and any other's calls itself.
    Node *immediate = call.in[--call.count];
    call.imm = immediate->imm;
    if (ir_is_const(immediate) && (!is_gather || (call.imm <= 8 && __builtin_popcountll((uint64_t)call.imm) == 1)))
        return expand_call(call), true;
    if (is_gather || e->c->method != e->method)
        return false;
    return expand_for_every_immediate(call, immediate), true;
}
