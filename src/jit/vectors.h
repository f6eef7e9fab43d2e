// Building vector operations, for the portable classes and the x86 ones alike. A result is as wide as its first input.
#pragma once
#include "jit/importer.h"
#include "jit/vector_ops.h"

enum { HALF_BYTES = 16, MAX_VECTOR_BYTES = 32 };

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

static inline bool lane_is_float(Lane lane) { return lane >= LANE_F32; }
static inline bool lane_is_unsigned(Lane lane) { return !lane_is_float(lane) && lane % 2; }
static inline uint32_t lane_log(Lane lane) { return lane_is_float(lane) ? 2 + (lane - LANE_F32) : lane / 2; }
static inline uint32_t lane_size(Lane lane) { return 1u << lane_log(lane); }
static inline uint32_t lane_count(IrType type, Lane lane) { return ir_bits(type) / 8 / lane_size(lane); }
Scalar lane_scalar(Lane lane);
// Of a vector, a pointer or a number. LANE_COUNT if there is none.
Lane lane_of(const Type *type);

Node *vector_operation(Compile *c, VectorOp op, IrType type, int64_t imm, uint32_t count, Node *const *inputs);
Node *vector_unary(Compile *c, VectorOp op, IrType type, Node *a);
Node *vector_binary(Compile *c, VectorOp op, Node *a, Node *b);
Node *vector_with_immediate(Compile *c, VectorOp op, Node *a, Node *b, int64_t imm);
Node *vector_repeated(Compile *c, IrType type, uint32_t size, uint64_t bits);
// All ones in that lane.
Node *vector_lane_mask(Compile *c, IrType type, Lane lane, uint32_t index);
Node *vector_sign_bits(Compile *c, IrType type, Lane lane);
// The other lanes are undefined in the first, and zero in the second.
Node *vector_from_scalar(Compile *c, Node *scalar);
Node *vector_from_scalar_alone(Compile *c, Lane lane, Node *scalar);
// The first lane of a vector will do as the scalar.
Node *vector_broadcast(Compile *c, IrType type, Lane lane, Node *scalar);
// May overwrite `elements`.
Node *vector_from_elements(Compile *c, IrType type, Lane lane, Node **elements);
Node *vector_element(Compile *c, Lane lane, Node *vector, uint32_t index);
Node *vector_with_element(Compile *c, Lane lane, Node *vector, uint32_t index, Node *scalar);
Node *vector_select(Compile *c, Node *mask, Node *if_set, Node *if_clear);
// Within each 16 bytes, rotating.
Node *vector_shifted_down(Compile *c, Node *a, uint32_t bytes);
// The top bit of each lane, as an integer.
Node *vector_signs(Compile *c, Lane lane, Node *vector);
Node *vector_compare(Compile *c, Lane lane, Condition cond, Node *a, Node *b);

// vector_arithmetic.c
typedef enum { SHIFT_LEFT, SHIFT_LOGICAL, SHIFT_BY_SIGN } ShiftKind;
Node *vector_shift(Compile *c, Lane lane, ShiftKind kind, Node *vector, Node *count);
// For integers of one byte or of eight.
Node *vector_multiply_in_parts(Compile *c, Lane lane, Node *a, Node *b);
Node *vector_integer_extremum(Compile *c, Lane lane, bool is_greatest, Node *a, Node *b);
Node *vector_clamp_to_half_width(Compile *c, Lane lane, Node *vector);
Node *vector_singles_to_int(Compile *c, Node *vector, bool saturates);
Node *vector_unsigned_to_singles(Compile *c, Node *vector);

// vector_shuffles.c
// An index out of range gives zero.
Node *vector_shuffle(Compile *c, Lane lane, Node *vector, Node *indexes);
// The first takes one vector. The last four join a half of one to a half of another.
typedef enum {
    ARRANGE_REVERSED,
    ARRANGE_ZIP_LOWER,
    ARRANGE_ZIP_UPPER,
    ARRANGE_EVEN,
    ARRANGE_ODD,
    ARRANGE_LOWER_LOWER,
    ARRANGE_LOWER_UPPER,
    ARRANGE_UPPER_LOWER,
    ARRANGE_UPPER_UPPER
} Arrangement;
Node *vector_arrange(Compile *c, Lane lane, Arrangement how, Node *const *sources);
Node *vector_narrow(Compile *c, Lane lane, Node *lower, Node *upper);
