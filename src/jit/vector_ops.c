#include "jit/vector_ops.h"

#define ROW(mnemonic, prefix, map, opcode, form, options)                                        \
    {                                                                                            \
        mnemonic, PREFIX_##prefix, MAP_##map, opcode, FORM_##form, ((options)&VECTOR_WIDE) != 0, \
            ((options)&VECTOR_IMMEDIATE) != 0                                                    \
    }
#define AS_ROW(id, ...) [V_##id] = ROW(__VA_ARGS__),

// clang-format off
const VectorRow vector_rows[] = {
    VECTOR_OPS(AS_ROW)
    // These are only ever found by their mnemonics.
    ROW("vaddss", F3, 0F, 0x58, BINARY, 0), ROW("vaddsd", F2, 0F, 0x58, BINARY, 0),
    ROW("vsubss", F3, 0F, 0x5C, BINARY, 0), ROW("vsubsd", F2, 0F, 0x5C, BINARY, 0),
    ROW("vmulss", F3, 0F, 0x59, BINARY, 0), ROW("vmulsd", F2, 0F, 0x59, BINARY, 0),
    ROW("vdivss", F3, 0F, 0x5E, BINARY, 0), ROW("vdivsd", F2, 0F, 0x5E, BINARY, 0),
    ROW("vminss", F3, 0F, 0x5D, BINARY, 0), ROW("vminsd", F2, 0F, 0x5D, BINARY, 0),
    ROW("vmaxss", F3, 0F, 0x5F, BINARY, 0), ROW("vmaxsd", F2, 0F, 0x5F, BINARY, 0),
    ROW("vminps", NONE, 0F, 0x5D, BINARY, 0), ROW("vminpd", 66, 0F, 0x5D, BINARY, 0),
    ROW("vmaxps", NONE, 0F, 0x5F, BINARY, 0), ROW("vmaxpd", 66, 0F, 0x5F, BINARY, 0),
    ROW("vaddsubps", F2, 0F, 0xD0, BINARY, 0), ROW("vaddsubpd", 66, 0F, 0xD0, BINARY, 0),
    ROW("vhaddps", F2, 0F, 0x7C, BINARY, 0), ROW("vhaddpd", 66, 0F, 0x7C, BINARY, 0),
    ROW("vhsubps", F2, 0F, 0x7D, BINARY, 0), ROW("vhsubpd", 66, 0F, 0x7D, BINARY, 0),
    ROW("vphaddw", 66, 0F38, 0x01, BINARY, 0), ROW("vphaddd", 66, 0F38, 0x02, BINARY, 0),
    ROW("vphaddsw", 66, 0F38, 0x03, BINARY, 0), ROW("vphsubw", 66, 0F38, 0x05, BINARY, 0),
    ROW("vphsubd", 66, 0F38, 0x06, BINARY, 0), ROW("vphsubsw", 66, 0F38, 0x07, BINARY, 0),
    ROW("vpavgb", 66, 0F, 0xE0, BINARY, 0), ROW("vpavgw", 66, 0F, 0xE3, BINARY, 0),
    ROW("vpsadbw", 66, 0F, 0xF6, BINARY, 0), ROW("vpmaddubsw", 66, 0F38, 0x04, BINARY, 0),
    ROW("vpmaddwd", 66, 0F, 0xF5, BINARY, 0), ROW("vpmulhw", 66, 0F, 0xE5, BINARY, 0),
    ROW("vpmulhuw", 66, 0F, 0xE4, BINARY, 0), ROW("vpmulhrsw", 66, 0F38, 0x0B, BINARY, 0),
    ROW("vpmuldq", 66, 0F38, 0x28, BINARY, 0), ROW("vpmuludq", 66, 0F, 0xF4, BINARY, 0),
    ROW("vpackssdw", 66, 0F, 0x6B, BINARY, 0), ROW("vpsignb", 66, 0F38, 0x08, BINARY, 0),
    ROW("vpsignw", 66, 0F38, 0x09, BINARY, 0), ROW("vpsignd", 66, 0F38, 0x0A, BINARY, 0),
    ROW("vpsllvd", 66, 0F38, 0x47, BINARY, 0), ROW("vpsllvq", 66, 0F38, 0x47, BINARY, VECTOR_WIDE),
    ROW("vpsrlvd", 66, 0F38, 0x45, BINARY, 0), ROW("vpsrlvq", 66, 0F38, 0x45, BINARY, VECTOR_WIDE),
    ROW("vpsravd", 66, 0F38, 0x46, BINARY, 0), ROW("vpunpckhbw", 66, 0F, 0x68, BINARY, 0),
    ROW("vpunpckhwd", 66, 0F, 0x69, BINARY, 0), ROW("vpunpckhdq", 66, 0F, 0x6A, BINARY, 0),
    ROW("vpunpckhqdq", 66, 0F, 0x6D, BINARY, 0), ROW("vunpcklps", NONE, 0F, 0x14, BINARY, 0),
    ROW("vunpcklpd", 66, 0F, 0x14, BINARY, 0), ROW("vunpckhps", NONE, 0F, 0x15, BINARY, 0),
    ROW("vunpckhpd", 66, 0F, 0x15, BINARY, 0), ROW("vpermilps", 66, 0F38, 0x0C, BINARY, 0),
    ROW("vpermilpd", 66, 0F38, 0x0D, BINARY, 0), ROW("vcvtss2sd", F3, 0F, 0x5A, BINARY, 0),
    ROW("vcvtsd2ss", F2, 0F, 0x5A, BINARY, 0), ROW("vaesenc", 66, 0F38, 0xDC, BINARY, 0),
    ROW("vaesenclast", 66, 0F38, 0xDD, BINARY, 0), ROW("vaesdec", 66, 0F38, 0xDE, BINARY, 0),
    ROW("vaesdeclast", 66, 0F38, 0xDF, BINARY, 0), ROW("vpermd", 66, 0F38, 0x36, BINARY, 0),
    ROW("vcmpss", F3, 0F, 0xC2, BINARY, VECTOR_IMMEDIATE), ROW("vcmpsd", F2, 0F, 0xC2, BINARY, VECTOR_IMMEDIATE),
    ROW("vshufpd", 66, 0F, 0xC6, BINARY, VECTOR_IMMEDIATE), ROW("vblendps", 66, 0F3A, 0x0C, BINARY, VECTOR_IMMEDIATE),
    ROW("vblendpd", 66, 0F3A, 0x0D, BINARY, VECTOR_IMMEDIATE),
    ROW("vpblendw", 66, 0F3A, 0x0E, BINARY, VECTOR_IMMEDIATE),
    ROW("vpblendd", 66, 0F3A, 0x02, BINARY, VECTOR_IMMEDIATE), ROW("vdpps", 66, 0F3A, 0x40, BINARY, VECTOR_IMMEDIATE),
    ROW("vdppd", 66, 0F3A, 0x41, BINARY, VECTOR_IMMEDIATE), ROW("vmpsadbw", 66, 0F3A, 0x42, BINARY, VECTOR_IMMEDIATE),
    ROW("vinsertps", 66, 0F3A, 0x21, BINARY, VECTOR_IMMEDIATE),
    ROW("vpclmulqdq", 66, 0F3A, 0x44, BINARY, VECTOR_IMMEDIATE),
    ROW("vperm2i128", 66, 0F3A, 0x46, BINARY, VECTOR_IMMEDIATE),
    ROW("vrcpss", F3, 0F, 0x53, SCALAR, 0),
    ROW("vrsqrtss", F3, 0F, 0x52, SCALAR, 0), ROW("vrcpps", NONE, 0F, 0x53, UNARY, 0),
    ROW("vrsqrtps", NONE, 0F, 0x52, UNARY, 0), ROW("vmovddup", F2, 0F, 0x12, UNARY, 0),
    ROW("vmovsldup", F3, 0F, 0x12, UNARY, 0), ROW("vmovshdup", F3, 0F, 0x16, UNARY, 0),
    ROW("vphminposuw", 66, 0F38, 0x41, UNARY, 0), ROW("vaesimc", 66, 0F38, 0xDB, UNARY, 0),
    ROW("vcvtps2dq", 66, 0F, 0x5B, UNARY, 0), ROW("vcvttps2dq", F3, 0F, 0x5B, UNARY, 0),
    ROW("vcvtpd2dq", F2, 0F, 0xE6, UNARY, 0), ROW("vcvttpd2dq", 66, 0F, 0xE6, UNARY, 0),
    ROW("vcvtdq2pd", F3, 0F, 0xE6, UNARY, 0), ROW("vcvtpd2ps", 66, 0F, 0x5A, UNARY, 0),
    ROW("vpmovsxbd", 66, 0F38, 0x21, UNARY, 0), ROW("vpmovsxbq", 66, 0F38, 0x22, UNARY, 0),
    ROW("vpmovsxwq", 66, 0F38, 0x24, UNARY, 0), ROW("vpmovzxbd", 66, 0F38, 0x31, UNARY, 0),
    ROW("vpmovzxbq", 66, 0F38, 0x32, UNARY, 0), ROW("vpmovzxwq", 66, 0F38, 0x34, UNARY, 0),
    ROW("vroundps", 66, 0F3A, 0x08, UNARY, VECTOR_IMMEDIATE), ROW("vroundpd", 66, 0F3A, 0x09, UNARY, VECTOR_IMMEDIATE),
    ROW("vpshufd", 66, 0F, 0x70, UNARY, VECTOR_IMMEDIATE), ROW("vpshufhw", F3, 0F, 0x70, UNARY, VECTOR_IMMEDIATE),
    ROW("vpshuflw", F2, 0F, 0x70, UNARY, VECTOR_IMMEDIATE), ROW("vpermilps", 66, 0F3A, 0x04, UNARY, VECTOR_IMMEDIATE),
    ROW("vpermilpd", 66, 0F3A, 0x05, UNARY, VECTOR_IMMEDIATE),
    ROW("vaeskeygenassist", 66, 0F3A, 0xDF, UNARY, VECTOR_IMMEDIATE),
    ROW("vpermq", 66, 0F3A, 0x00, UNARY, VECTOR_WIDE | VECTOR_IMMEDIATE),
    ROW("vcvtss2si", F3, 0F, 0x2D, TO_INTEGER, 0),
    ROW("vcvtsd2si", F2, 0F, 0x2D, TO_INTEGER, 0), ROW("vcvttss2si", F3, 0F, 0x2C, TO_INTEGER, 0),
    ROW("vcvttsd2si", F2, 0F, 0x2C, TO_INTEGER, 0), ROW("vpblendvb", 66, 0F3A, 0x4C, BLEND, 0),
    ROW("vblendvps", 66, 0F3A, 0x4A, BLEND, 0), ROW("vblendvpd", 66, 0F3A, 0x4B, BLEND, 0),
    ROW("vfnmadd213ps", 66, 0F38, 0xAC, FUSED, 0), ROW("vfnmadd213pd", 66, 0F38, 0xAC, FUSED, VECTOR_WIDE),
    ROW("vfnmadd213ss", 66, 0F38, 0xAD, FUSED, 0), ROW("vfnmadd213sd", 66, 0F38, 0xAD, FUSED, VECTOR_WIDE),
    ROW("vfmsub213ps", 66, 0F38, 0xAA, FUSED, 0), ROW("vfmsub213pd", 66, 0F38, 0xAA, FUSED, VECTOR_WIDE),
    ROW("vfmsub213ss", 66, 0F38, 0xAB, FUSED, 0), ROW("vfmsub213sd", 66, 0F38, 0xAB, FUSED, VECTOR_WIDE),
    ROW("vfnmsub213ps", 66, 0F38, 0xAE, FUSED, 0), ROW("vfnmsub213pd", 66, 0F38, 0xAE, FUSED, VECTOR_WIDE),
    ROW("vfnmsub213ss", 66, 0F38, 0xAF, FUSED, 0), ROW("vfnmsub213sd", 66, 0F38, 0xAF, FUSED, VECTOR_WIDE),
    ROW("vfmaddsub213ps", 66, 0F38, 0xA6, FUSED, 0), ROW("vfmaddsub213pd", 66, 0F38, 0xA6, FUSED, VECTOR_WIDE),
    ROW("vfmsubadd213ps", 66, 0F38, 0xA7, FUSED, 0), ROW("vfmsubadd213pd", 66, 0F38, 0xA7, FUSED, VECTOR_WIDE),
    ROW("pdep", F2, 0F38, 0xF5, BINARY, 0), ROW("pext", F3, 0F38, 0xF5, BINARY, 0),
    ROW("bextr", NONE, 0F38, 0xF7, REVERSED, 0), ROW("bzhi", NONE, 0F38, 0xF5, REVERSED, 0),
};
// clang-format on
const uint32_t vector_row_count = COUNT_OF(vector_rows);

VectorOp vector_op_named(const char *mnemonic, bool has_immediate)
{
    for (uint32_t op = V_NONE + 1; op < vector_row_count; op++)
        if (vector_rows[op].has_immediate == has_immediate && text_equal(vector_rows[op].mnemonic, mnemonic))
            return op;
    return V_NONE;
}
