// The IL instruction set and method bodies (ECMA-335 III, II.25.4).
#pragma once
#include "base/arena.h"
#include "metadata/metadata.h"

// Opcodes in encoding order. N(name, operand bytes) is the next opcode; G(name, code, operand bytes) follows a gap.
// Two-byte opcodes are numbered from 0x100. `switch` is followed by its table as well.
// clang-format off
#define IL_OPCODES(N, G) \
    G(NOP, 0, 0) N(BREAK, 0) N(LDARG_0, 0) N(LDARG_1, 0) N(LDARG_2, 0) N(LDARG_3, 0) N(LDLOC_0, 0) N(LDLOC_1, 0) \
    N(LDLOC_2, 0) N(LDLOC_3, 0) N(STLOC_0, 0) N(STLOC_1, 0) N(STLOC_2, 0) N(STLOC_3, 0) N(LDARG_S, 1) N(LDARGA_S, 1) \
    N(STARG_S, 1) N(LDLOC_S, 1) N(LDLOCA_S, 1) N(STLOC_S, 1) N(LDNULL, 0) N(LDC_I4_M1, 0) N(LDC_I4_0, 0) \
    N(LDC_I4_1, 0) N(LDC_I4_2, 0) N(LDC_I4_3, 0) N(LDC_I4_4, 0) N(LDC_I4_5, 0) N(LDC_I4_6, 0) N(LDC_I4_7, 0) \
    N(LDC_I4_8, 0) N(LDC_I4_S, 1) N(LDC_I4, 4) N(LDC_I8, 8) N(LDC_R4, 4) N(LDC_R8, 8) \
    G(DUP, 0x25, 0) N(POP, 0) N(JMP, 4) N(CALL, 4) N(CALLI, 4) N(RET, 0) \
    N(BR_S, 1) N(BRFALSE_S, 1) N(BRTRUE_S, 1) N(BEQ_S, 1) N(BGE_S, 1) N(BGT_S, 1) N(BLE_S, 1) N(BLT_S, 1) \
    N(BNE_UN_S, 1) N(BGE_UN_S, 1) N(BGT_UN_S, 1) N(BLE_UN_S, 1) N(BLT_UN_S, 1) \
    N(BR, 4) N(BRFALSE, 4) N(BRTRUE, 4) N(BEQ, 4) N(BGE, 4) N(BGT, 4) N(BLE, 4) N(BLT, 4) \
    N(BNE_UN, 4) N(BGE_UN, 4) N(BGT_UN, 4) N(BLE_UN, 4) N(BLT_UN, 4) N(SWITCH, 4) \
    N(LDIND_I1, 0) N(LDIND_U1, 0) N(LDIND_I2, 0) N(LDIND_U2, 0) N(LDIND_I4, 0) N(LDIND_U4, 0) N(LDIND_I8, 0) \
    N(LDIND_I, 0) N(LDIND_R4, 0) N(LDIND_R8, 0) N(LDIND_REF, 0) \
    N(STIND_REF, 0) N(STIND_I1, 0) N(STIND_I2, 0) N(STIND_I4, 0) N(STIND_I8, 0) N(STIND_R4, 0) N(STIND_R8, 0) \
    N(ADD, 0) N(SUB, 0) N(MUL, 0) N(DIV, 0) N(DIV_UN, 0) N(REM, 0) N(REM_UN, 0) N(AND, 0) N(OR, 0) N(XOR, 0) \
    N(SHL, 0) N(SHR, 0) N(SHR_UN, 0) N(NEG, 0) N(NOT, 0) \
    N(CONV_I1, 0) N(CONV_I2, 0) N(CONV_I4, 0) N(CONV_I8, 0) N(CONV_R4, 0) N(CONV_R8, 0) N(CONV_U4, 0) N(CONV_U8, 0) \
    N(CALLVIRT, 4) N(CPOBJ, 4) N(LDOBJ, 4) N(LDSTR, 4) N(NEWOBJ, 4) N(CASTCLASS, 4) N(ISINST, 4) N(CONV_R_UN, 0) \
    G(UNBOX, 0x79, 4) N(THROW, 0) N(LDFLD, 4) N(LDFLDA, 4) N(STFLD, 4) N(LDSFLD, 4) N(LDSFLDA, 4) N(STSFLD, 4) \
    N(STOBJ, 4) N(CONV_OVF_I1_UN, 0) N(CONV_OVF_I2_UN, 0) N(CONV_OVF_I4_UN, 0) N(CONV_OVF_I8_UN, 0) \
    N(CONV_OVF_U1_UN, 0) N(CONV_OVF_U2_UN, 0) N(CONV_OVF_U4_UN, 0) N(CONV_OVF_U8_UN, 0) N(CONV_OVF_I_UN, 0) \
    N(CONV_OVF_U_UN, 0) N(BOX, 4) N(NEWARR, 4) N(LDLEN, 0) N(LDELEMA, 4) \
    N(LDELEM_I1, 0) N(LDELEM_U1, 0) N(LDELEM_I2, 0) N(LDELEM_U2, 0) N(LDELEM_I4, 0) N(LDELEM_U4, 0) N(LDELEM_I8, 0) \
    N(LDELEM_I, 0) N(LDELEM_R4, 0) N(LDELEM_R8, 0) N(LDELEM_REF, 0) \
    N(STELEM_I, 0) N(STELEM_I1, 0) N(STELEM_I2, 0) N(STELEM_I4, 0) N(STELEM_I8, 0) N(STELEM_R4, 0) N(STELEM_R8, 0) \
    N(STELEM_REF, 0) N(LDELEM, 4) N(STELEM, 4) N(UNBOX_ANY, 4) \
    G(CONV_OVF_I1, 0xB3, 0) N(CONV_OVF_U1, 0) N(CONV_OVF_I2, 0) N(CONV_OVF_U2, 0) N(CONV_OVF_I4, 0) \
    N(CONV_OVF_U4, 0) N(CONV_OVF_I8, 0) N(CONV_OVF_U8, 0) G(REFANYVAL, 0xC2, 4) N(CKFINITE, 0) G(MKREFANY, 0xC6, 4) \
    G(LDTOKEN, 0xD0, 4) N(CONV_U2, 0) N(CONV_U1, 0) N(CONV_I, 0) N(CONV_OVF_I, 0) N(CONV_OVF_U, 0) N(ADD_OVF, 0) \
    N(ADD_OVF_UN, 0) N(MUL_OVF, 0) N(MUL_OVF_UN, 0) N(SUB_OVF, 0) N(SUB_OVF_UN, 0) N(ENDFINALLY, 0) N(LEAVE, 4) \
    N(LEAVE_S, 1) N(STIND_I, 0) N(CONV_U, 0) \
    G(ARGLIST, 0x100, 0) N(CEQ, 0) N(CGT, 0) N(CGT_UN, 0) N(CLT, 0) N(CLT_UN, 0) N(LDFTN, 4) N(LDVIRTFTN, 4) \
    G(LDARG, 0x109, 2) N(LDARGA, 2) N(STARG, 2) N(LDLOC, 2) N(LDLOCA, 2) N(STLOC, 2) N(LOCALLOC, 0) \
    G(ENDFILTER, 0x111, 0) N(UNALIGNED, 1) N(VOLATILE, 0) N(TAIL, 0) N(INITOBJ, 4) N(CONSTRAINED, 4) N(CPBLK, 0) \
    N(INITBLK, 0) N(NO, 1) N(RETHROW, 0) G(SIZEOF, 0x11C, 4) N(REFANYTYPE, 0) N(READONLY, 0)

#define AS_NEXT(name, size) IL_##name,
#define AS_GIVEN(name, code, size) IL_##name = (code),
typedef enum { IL_OPCODES(AS_NEXT, AS_GIVEN) IL_OPCODE_LIMIT, IL_TWO_BYTE_PREFIX = 0xFE } IlOpcode;
#undef AS_NEXT
#undef AS_GIVEN
// clang-format on

// Short and implicit-operand forms are decoded to the general one: ldarg.0 to ldarg, br.s to br, and so on.
typedef struct {
    IlOpcode opcode;
    uint32_t offset, next;
    int64_t operand; // for a branch, the target's offset; for a switch, the number of cases; for a float, its bits
} IlInstruction;

// Fails on an unknown opcode or one that runs past the end.
[[nodiscard]] bool il_decode(Bytes code, uint32_t offset, IlInstruction *out);
int64_t il_switch_target(Bytes code, const IlInstruction *instruction, uint32_t index);
uint32_t il_operand_size(IlOpcode opcode);

static inline bool il_is_branch(IlOpcode opcode)
{
    return (opcode >= IL_BR && opcode <= IL_BLT_UN) || opcode == IL_LEAVE;
}

static inline bool il_ends_flow(IlOpcode opcode)
{
    return opcode == IL_BR || opcode == IL_LEAVE || opcode == IL_RET || opcode == IL_THROW || opcode == IL_RETHROW ||
           opcode == IL_JMP || opcode == IL_ENDFINALLY || opcode == IL_ENDFILTER;
}

static inline bool il_takes_token(IlOpcode opcode)
{
    return il_operand_size(opcode) == sizeof(Token) && !il_is_branch(opcode) && opcode != IL_SWITCH &&
           opcode != IL_LDC_I4 && opcode != IL_LDC_R4;
}

typedef enum { CLAUSE_CATCH, CLAUSE_FILTER, CLAUSE_FINALLY, CLAUSE_FAULT = 4 } ClauseKind;

typedef struct {
    uint32_t kind, try_start, try_length, handler_start, handler_length;
    union {
        Token catch_type;
        uint32_t filter_start;
    };
} IlClause;

typedef struct {
    Bytes code;
    Token locals;
    uint32_t max_stack, clause_count;
    bool init_locals;
    IlClause *clauses;
} IlBody;

[[nodiscard]] bool il_read_body(Bytes bytes, Arena *arena, IlBody *out);
// Appends the clauses of a method's extra data sections.
[[nodiscard]] bool il_read_clauses(Bytes sections, Arena *arena, IlBody *body);
