// The vector and scalar floating-point operations of IR_VECTOR, with their VEX encodings.
#pragma once
#include "jit/ir.h"

typedef enum {
    FORM_BINARY,     // result, first, second or memory
    FORM_UNARY,      // result, operand or memory
    FORM_SCALAR,     // binary, with the one operand given twice
    FORM_TO_INTEGER, // a general register, from a vector register
    FORM_FUSED,      // first * second + third
    FORM_BLEND,      // binary, and a third register that chooses
    FORM_EXTRACT,    // unary, with the result where the operand would be
    FORM_REVERSED,   // binary, with the first where the second would be
    FORM_CHECKSUM,   // not a VEX instruction; the immediate is the size of the second operand
} VectorForm;

enum { PREFIX_NONE, PREFIX_66, PREFIX_F3, PREFIX_F2 };
enum { MAP_0F = 1, MAP_0F38, MAP_0F3A };
enum { VECTOR_WIDE = 1, VECTOR_IMMEDIATE = 2 };

// clang-format off
#define VECTOR_OPS(X) /* id, mnemonic, prefix, map, opcode, form, options */ \
    X(UPPER_HALF, "vextracti128", 66, 0F3A, 0x39, EXTRACT, VECTOR_IMMEDIATE) X(CRC32, "crc32", F2, 0F38, 0xF1, CHECKSUM, 0) \
    X(WITH_HALF, "vinserti128", 66, 0F3A, 0x38, BINARY, VECTOR_IMMEDIATE) \
    X(ADD_8, "vpaddb", 66, 0F, 0xFC, BINARY, 0) X(ADD_16, "vpaddw", 66, 0F, 0xFD, BINARY, 0) \
    X(ADD_32, "vpaddd", 66, 0F, 0xFE, BINARY, 0) X(ADD_64, "vpaddq", 66, 0F, 0xD4, BINARY, 0) \
    X(ADD_F32, "vaddps", NONE, 0F, 0x58, BINARY, 0) X(ADD_F64, "vaddpd", 66, 0F, 0x58, BINARY, 0) \
    X(SUB_8, "vpsubb", 66, 0F, 0xF8, BINARY, 0) X(SUB_16, "vpsubw", 66, 0F, 0xF9, BINARY, 0) \
    X(SUB_32, "vpsubd", 66, 0F, 0xFA, BINARY, 0) X(SUB_64, "vpsubq", 66, 0F, 0xFB, BINARY, 0) \
    X(SUB_F32, "vsubps", NONE, 0F, 0x5C, BINARY, 0) X(SUB_F64, "vsubpd", 66, 0F, 0x5C, BINARY, 0) \
    X(ADD_SAT_I8, "vpaddsb", 66, 0F, 0xEC, BINARY, 0) X(ADD_SAT_U8, "vpaddusb", 66, 0F, 0xDC, BINARY, 0) \
    X(ADD_SAT_I16, "vpaddsw", 66, 0F, 0xED, BINARY, 0) X(ADD_SAT_U16, "vpaddusw", 66, 0F, 0xDD, BINARY, 0) \
    X(SUB_SAT_I8, "vpsubsb", 66, 0F, 0xE8, BINARY, 0) X(SUB_SAT_U8, "vpsubusb", 66, 0F, 0xD8, BINARY, 0) \
    X(SUB_SAT_I16, "vpsubsw", 66, 0F, 0xE9, BINARY, 0) X(SUB_SAT_U16, "vpsubusw", 66, 0F, 0xD9, BINARY, 0) \
    X(MUL_16, "vpmullw", 66, 0F, 0xD5, BINARY, 0) X(MUL_32, "vpmulld", 66, 0F38, 0x40, BINARY, 0) \
    X(MUL_F32, "vmulps", NONE, 0F, 0x59, BINARY, 0) X(MUL_F64, "vmulpd", 66, 0F, 0x59, BINARY, 0) \
    X(DIV_F32, "vdivps", NONE, 0F, 0x5E, BINARY, 0) X(DIV_F64, "vdivpd", 66, 0F, 0x5E, BINARY, 0) \
    X(AND, "vpand", 66, 0F, 0xDB, BINARY, 0) X(OR, "vpor", 66, 0F, 0xEB, BINARY, 0) \
    X(XOR, "vpxor", 66, 0F, 0xEF, BINARY, 0) X(NOT_AND, "vpandn", 66, 0F, 0xDF, BINARY, 0) \
    X(EQUAL_8, "vpcmpeqb", 66, 0F, 0x74, BINARY, 0) X(EQUAL_16, "vpcmpeqw", 66, 0F, 0x75, BINARY, 0) \
    X(EQUAL_32, "vpcmpeqd", 66, 0F, 0x76, BINARY, 0) X(EQUAL_64, "vpcmpeqq", 66, 0F38, 0x29, BINARY, 0) \
    X(GREATER_8, "vpcmpgtb", 66, 0F, 0x64, BINARY, 0) X(GREATER_16, "vpcmpgtw", 66, 0F, 0x65, BINARY, 0) \
    X(GREATER_32, "vpcmpgtd", 66, 0F, 0x66, BINARY, 0) X(GREATER_64, "vpcmpgtq", 66, 0F38, 0x37, BINARY, 0) \
    X(COMPARE_F32, "vcmpps", NONE, 0F, 0xC2, BINARY, VECTOR_IMMEDIATE) \
    X(COMPARE_F64, "vcmppd", 66, 0F, 0xC2, BINARY, VECTOR_IMMEDIATE) X(MIN_I8, "vpminsb", 66, 0F38, 0x38, BINARY, 0) \
    X(MIN_U8, "vpminub", 66, 0F, 0xDA, BINARY, 0) X(MIN_I16, "vpminsw", 66, 0F, 0xEA, BINARY, 0) \
    X(MIN_U16, "vpminuw", 66, 0F38, 0x3A, BINARY, 0) X(MIN_I32, "vpminsd", 66, 0F38, 0x39, BINARY, 0) \
    X(MIN_U32, "vpminud", 66, 0F38, 0x3B, BINARY, 0) X(MAX_I8, "vpmaxsb", 66, 0F38, 0x3C, BINARY, 0) \
    X(MAX_U8, "vpmaxub", 66, 0F, 0xDE, BINARY, 0) X(MAX_I16, "vpmaxsw", 66, 0F, 0xEE, BINARY, 0) \
    X(MAX_U16, "vpmaxuw", 66, 0F38, 0x3E, BINARY, 0) X(MAX_I32, "vpmaxsd", 66, 0F38, 0x3D, BINARY, 0) \
    X(MAX_U32, "vpmaxud", 66, 0F38, 0x3F, BINARY, 0) X(ABS_8, "vpabsb", 66, 0F38, 0x1C, UNARY, 0) \
    X(ABS_16, "vpabsw", 66, 0F38, 0x1D, UNARY, 0) X(ABS_32, "vpabsd", 66, 0F38, 0x1E, UNARY, 0) \
    X(SQRT_F32, "vsqrtps", NONE, 0F, 0x51, UNARY, 0) X(SQRT_F64, "vsqrtpd", 66, 0F, 0x51, UNARY, 0) \
    X(SHL_16, "vpsllw", 66, 0F, 0xF1, BINARY, 0) X(SHL_32, "vpslld", 66, 0F, 0xF2, BINARY, 0) \
    X(SHL_64, "vpsllq", 66, 0F, 0xF3, BINARY, 0) X(SHR_16, "vpsrlw", 66, 0F, 0xD1, BINARY, 0) \
    X(SHR_32, "vpsrld", 66, 0F, 0xD2, BINARY, 0) X(SHR_64, "vpsrlq", 66, 0F, 0xD3, BINARY, 0) \
    X(SAR_16, "vpsraw", 66, 0F, 0xE1, BINARY, 0) X(SAR_32, "vpsrad", 66, 0F, 0xE2, BINARY, 0) \
    X(BROADCAST_8, "vpbroadcastb", 66, 0F38, 0x78, UNARY, 0) \
    X(BROADCAST_16, "vpbroadcastw", 66, 0F38, 0x79, UNARY, 0) \
    X(BROADCAST_32, "vpbroadcastd", 66, 0F38, 0x58, UNARY, 0) \
    X(BROADCAST_64, "vpbroadcastq", 66, 0F38, 0x59, UNARY, 0) X(INTERLEAVE_8, "vpunpcklbw", 66, 0F, 0x60, BINARY, 0) \
    X(INTERLEAVE_16, "vpunpcklwd", 66, 0F, 0x61, BINARY, 0) X(INTERLEAVE_32, "vpunpckldq", 66, 0F, 0x62, BINARY, 0) \
    X(INTERLEAVE_64, "vpunpcklqdq", 66, 0F, 0x6C, BINARY, 0) X(WIDEN_I8, "vpmovsxbw", 66, 0F38, 0x20, UNARY, 0) \
    X(WIDEN_U8, "vpmovzxbw", 66, 0F38, 0x30, UNARY, 0) X(WIDEN_I16, "vpmovsxwd", 66, 0F38, 0x23, UNARY, 0) \
    X(WIDEN_U16, "vpmovzxwd", 66, 0F38, 0x33, UNARY, 0) X(WIDEN_I32, "vpmovsxdq", 66, 0F38, 0x25, UNARY, 0) \
    X(WIDEN_U32, "vpmovzxdq", 66, 0F38, 0x35, UNARY, 0) X(WIDEN_F32, "vcvtps2pd", NONE, 0F, 0x5A, UNARY, 0) \
    X(WIDEN_F16, "vcvtph2ps", 66, 0F38, 0x13, UNARY, 0) \
    X(NARROW_TO_F16, "vcvtps2ph", 66, 0F3A, 0x1D, EXTRACT, VECTOR_IMMEDIATE) \
    X(I32_TO_F32, "vcvtdq2ps", NONE, 0F, 0x5B, UNARY, 0) X(PACK_U16, "vpackuswb", 66, 0F, 0x67, BINARY, 0) \
    X(PACK_U32, "vpackusdw", 66, 0F38, 0x2B, BINARY, 0) X(PACK_I16, "vpacksswb", 66, 0F, 0x63, BINARY, 0) \
    X(SHUFFLE_BYTES, "vpshufb", 66, 0F38, 0x00, BINARY, 0) \
    X(SHUFFLE_PAIRS, "vshufps", NONE, 0F, 0xC6, BINARY, VECTOR_IMMEDIATE) \
    X(ALIGN_BYTES, "vpalignr", 66, 0F3A, 0x0F, BINARY, VECTOR_IMMEDIATE) \
    X(SIGNS_8, "vpmovmskb", 66, 0F, 0xD7, TO_INTEGER, 0) X(SIGNS_32, "vmovmskps", NONE, 0F, 0x50, TO_INTEGER, 0) \
    X(SIGNS_64, "vmovmskpd", 66, 0F, 0x50, TO_INTEGER, 0) X(SCALAR_SQRT_F32, "vsqrtss", F3, 0F, 0x51, SCALAR, 0) \
    X(SCALAR_SQRT_F64, "vsqrtsd", F2, 0F, 0x51, SCALAR, 0) \
    X(SCALAR_ROUND_F32, "vroundss", 66, 0F3A, 0x0A, SCALAR, VECTOR_IMMEDIATE) \
    X(SCALAR_ROUND_F64, "vroundsd", 66, 0F3A, 0x0B, SCALAR, VECTOR_IMMEDIATE) \
    X(SCALAR_FUSED_F32, "vfmadd213ss", 66, 0F38, 0xA9, FUSED, 0) \
    X(SCALAR_FUSED_F64, "vfmadd213sd", 66, 0F38, 0xA9, FUSED, VECTOR_WIDE) \
    X(FUSED_F32, "vfmadd213ps", 66, 0F38, 0xA8, FUSED, 0) \
    X(FUSED_F64, "vfmadd213pd", 66, 0F38, 0xA8, FUSED, VECTOR_WIDE)

#define AS_ENUM(id, ...) V_##id,
typedef enum { V_NONE, VECTOR_OPS(AS_ENUM) } VectorOp;
#undef AS_ENUM
// clang-format on

typedef struct {
    const char *mnemonic;
    uint8_t prefix, map, opcode, form;
    bool is_wide, has_immediate;
} VectorRow;
extern const VectorRow vector_rows[];
extern const uint32_t vector_row_count;
// V_NONE if there is none.
VectorOp vector_op_named(const char *mnemonic, bool has_immediate);
