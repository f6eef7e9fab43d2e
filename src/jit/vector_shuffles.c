// Moving lanes about, and making them narrower.
#include "jit/vectors.h"

enum { NO_BYTE = 0x80 };

// The instruction gives zero for an index with its top bit set, and stays within each half.
static Node *shuffle_bytes(Compile *c, Node *vector, Node *indexes)
{
    IrType type = vector->type;
    Node *result = NULL;
    for (uint32_t offset = 0; offset < ir_bits(type) / 8; offset += HALF_BYTES) {
        Node *source = vector_half(c, vector, offset);
        source = type == IR_V256 ? vector_from_halves(c, source, source) : source;
        Node *local = offset ? vector_binary(c, V_SUB_8, indexes, vector_repeated(c, type, 1, offset)) : indexes;
        Node *part =
            vector_binary(c, V_SHUFFLE_BYTES, source,
                          vector_binary(c, V_ADD_SAT_U8, local, vector_repeated(c, type, 1, NO_BYTE - HALF_BYTES)));
        result = result ? vector_binary(c, V_OR, result, part) : part;
    }
    return result;
}

static Node *shuffle_by_constant(Compile *c, Lane lane, Node *vector, const uint64_t *indexes)
{
    uint32_t size = lane_size(lane);
    uint8_t control[MAX_VECTOR_BYTES];
    bool crosses_halves = false;
    for (uint32_t byte = 0; byte < ir_bits(vector->type) / 8; byte++) {
        uint64_t index = indexes[byte / size];
        control[byte] = index < lane_count(vector->type, lane) ? (uint8_t)(index * size + byte % size) : NO_BYTE;
        crosses_halves |= control[byte] != NO_BYTE && control[byte] / HALF_BYTES != byte / HALF_BYTES;
    }
    Node *bytes = ir_vector_const(c, vector->type, control);
    return crosses_halves ? shuffle_bytes(c, vector, bytes) : vector_binary(c, V_SHUFFLE_BYTES, vector, bytes);
}

// Each index becomes those of its lane's bytes.
static Node *shuffle_by_variable(Compile *c, Lane lane, Node *vector, Node *indexes)
{
    IrType type = vector->type;
    uint32_t log = lane_log(lane), size = lane_size(lane);
    Node *excess = vector_binary(c, V_AND, indexes, vector_repeated(c, type, size, -(uint64_t)lane_count(type, lane)));
    Node *is_valid = vector_binary(c, V_EQUAL_8 + log, excess, ir_zero(c, type));
    if (type == IR_V256 && size == sizeof(int32_t))
        return vector_binary(c, V_AND, vector_binary(c, vector_op_named("vpermd", false), indexes, vector), is_valid);
    uint8_t firsts[MAX_VECTOR_BYTES], places[MAX_VECTOR_BYTES];
    for (uint32_t byte = 0; byte < MAX_VECTOR_BYTES; byte++) {
        places[byte] = (uint8_t)(byte % size);
        firsts[byte] = (uint8_t)(byte % HALF_BYTES - places[byte]);
    }
    Node *starts = vector_binary(c, V_SHUFFLE_BYTES, vector_shift(c, LANE_U16, SHIFT_LEFT, indexes, ir_int32(c, log)),
                                 ir_vector_const(c, type, firsts));
    return vector_binary(
        c, V_AND, shuffle_bytes(c, vector, vector_binary(c, V_OR, starts, ir_vector_const(c, type, places))), is_valid);
}

Node *vector_shuffle(Compile *c, Lane lane, Node *vector, Node *indexes)
{
    if (indexes->op != IR_VECTOR_CONST)
        return lane_log(lane) ? shuffle_by_variable(c, lane, vector, indexes) : shuffle_bytes(c, vector, indexes);
    uint64_t numbers[MAX_VECTOR_BYTES] = { 0 };
    for (size_t i = 0; i < lane_count(vector->type, lane); i++)
        memcpy(&numbers[i], (uint8_t *)indexes->data + i * lane_size(lane), lane_size(lane));
    return shuffle_by_constant(c, lane, vector, numbers);
}

// The lane that goes to place `i`, counting on from the first vector into the second.
static uint32_t source_lane(Arrangement how, uint32_t i, uint32_t count)
{
    uint32_t half = count / 2;
    switch (how) {
    case ARRANGE_REVERSED:
        return count - 1 - i;
    case ARRANGE_ZIP_LOWER:
    case ARRANGE_ZIP_UPPER:
        return i % 2 * count + i / 2 + (how == ARRANGE_ZIP_UPPER ? half : 0);
    case ARRANGE_EVEN:
    case ARRANGE_ODD:
        return 2 * i + (how == ARRANGE_ODD);
    default:
        return i < half ? i + (how >= ARRANGE_UPPER_LOWER ? half : 0)
                        : count + i - (how == ARRANGE_LOWER_LOWER || how == ARRANGE_UPPER_LOWER ? half : 0);
    }
}

Node *vector_arrange(Compile *c, Lane lane, Arrangement how, Node *const *sources)
{
    uint32_t count = lane_count(sources[0]->type, lane);
    Node *result = NULL;
    for (uint64_t source = 0; source < (how == ARRANGE_REVERSED ? 1 : 2); source++) {
        uint64_t indexes[MAX_VECTOR_BYTES] = { 0 };
        for (uint32_t i = 0; i < count; i++)
            indexes[i] = source_lane(how, i, count) - source * count;
        Node *part = shuffle_by_constant(c, lane, sources[source], indexes);
        result = result ? vector_binary(c, V_OR, result, part) : part;
    }
    return result;
}

// The instructions pack each half apart, so a wide result has its middle quarters exchanged.
Node *vector_narrow(Compile *c, Lane lane, Node *lower, Node *upper)
{
    enum { EVEN_ELEMENTS = 0x88, EXCHANGE_MIDDLE = 0xD8 };
    IrType type = lower->type;
    uint32_t size = lane_size(lane);
    Node *in[] = { lower, upper };
    for (size_t i = 0; i < COUNT_OF(in); i++)
        in[i] = lane == LANE_F64 ? vector_unary(c, vector_op_named("vcvtpd2ps", false), IR_V128, in[i])
                : size < 8
                    ? vector_binary(c, V_AND, in[i], vector_repeated(c, type, size, size == 2 ? UINT8_MAX : UINT16_MAX))
                    : in[i];
    if (lane == LANE_F64)
        return type == IR_V256 ? vector_from_halves(c, in[0], in[1]) : vector_binary(c, V_INTERLEAVE_64, in[0], in[1]);
    Node *packed = size == 8 ? vector_with_immediate(c, V_SHUFFLE_PAIRS, in[0], in[1], EVEN_ELEMENTS)
                             : vector_binary(c, size == 2 ? V_PACK_U16 : V_PACK_U32, in[0], in[1]);
    return type == IR_V128 ? packed
                           : vector_operation(c, vector_op_named("vpermq", true), IR_V256, EXCHANGE_MIDDLE, 1, &packed);
}
