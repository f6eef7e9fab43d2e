// Encodes x64 instructions into a growing buffer.
#pragma once
#include "jit/vector_ops.h"
#include "jit/x64/abi.h"

typedef uint32_t Label; // 0 is no label

typedef enum { OPERAND_REGISTER, OPERAND_MEMORY, OPERAND_CONTEXT, OPERAND_LABEL } OperandKind;

// The register or memory operand of an instruction. Memory with no base is at an absolute address.
typedef struct {
    uint8_t kind, base, index, scale_log;
    int32_t displacement; // or the label
} Operand;

static inline Operand in_register(Register reg) { return (Operand){ OPERAND_REGISTER, reg, NO_REGISTER, 0, 0 }; }
static inline Operand in_memory(Register base, int32_t displacement)
{
    return (Operand){ OPERAND_MEMORY, base, NO_REGISTER, 0, displacement };
}
static inline Operand at_address(const void *address) { return in_memory(NO_REGISTER, (int32_t)address32(address)); }
static inline Operand in_context(int32_t offset)
{
    return (Operand){ OPERAND_CONTEXT, NO_REGISTER, NO_REGISTER, 0, offset };
}
static inline Operand at_label(Label label)
{
    return (Operand){ OPERAND_LABEL, NO_REGISTER, NO_REGISTER, 0, (int32_t)label };
}
static inline bool is_register(Operand operand, Register reg)
{
    return operand.kind == OPERAND_REGISTER && operand.base == reg;
}
static inline bool operands_equal(Operand a, Operand b) { return !memcmp(&a, &b, sizeof a); }

static inline Operand displaced(Operand operand, int32_t by)
{
    operand.displacement += by;
    return operand;
}

typedef enum {
    CC_O,
    CC_NO,
    CC_B,
    CC_AE,
    CC_E,
    CC_NE,
    CC_BE,
    CC_A,
    CC_S,
    CC_NS,
    CC_P,
    CC_NP,
    CC_L,
    CC_GE,
    CC_LE,
    CC_G,
    CC_ALWAYS
} ConditionCode;
typedef enum { ALU_ADD, ALU_OR, ALU_AND = 4, ALU_SUB, ALU_XOR, ALU_CMP } AluOp;
typedef enum { SIZE_8 = 1, SIZE_16 = 2, SIZE_32 = 4, SIZE_64 = 8 } Size;

// An opcode is written as its bytes: 0x0FAF, or with a mandatory prefix, 0xF30FB8.
enum {
    X_MOV_STORE_8 = 0x88,
    X_MOV_STORE = 0x89,
    X_MOV_LOAD = 0x8B,
    X_LEA = 0x8D,
    X_MOV_IMMEDIATE_8 = 0xC6,
    X_MOV_IMMEDIATE = 0xC7,
    X_MOVSXD = 0x63,
    X_MOVZX_8 = 0x0FB6,
    X_MOVZX_16 = 0x0FB7,
    X_MOVSX_8 = 0x0FBE,
    X_MOVSX_16 = 0x0FBF,
    X_TEST = 0x85,
    X_IMUL = 0x0FAF,
    X_IMUL_IMMEDIATE = 0x69,
    X_SHIFT_IMMEDIATE = 0xC1,
    X_UNARY_GROUP = 0xF7,
    X_INDIRECT_GROUP = 0xFF,
    X_CMOV = 0x0F40,
    X_SET = 0x0F90,
    X_XCHG = 0x87,
    X_XADD = 0x0FC1,
    X_CMPXCHG = 0x0FB1,
    X_POPCNT = 0xF30FB8,
    X_TZCNT = 0xF30FBC,
    X_LZCNT = 0xF30FBD,
    X_LOCK = 0xF0,
    X_RET = 0xC3,
    X_RET_POPPING = 0xC2,
    X_TRAP = 0xCC,
    X_PUSH = 0x50,
    X_POP = 0x58,
    X_SIGN_TO_RDX = 0x99,
    X_REX_W = 0x48,
    X_PAUSE = 0x90F3, // as its bytes lie in memory
};
// What goes in the register field of a group's opcode.
enum {
    EXT_TEST = 0,
    EXT_NOT = 2,
    EXT_NEG,
    EXT_MUL,
    EXT_IMUL,
    EXT_DIV,
    EXT_IDIV,
    EXT_ROR = 1,
    EXT_SHL = 4,
    EXT_SHR,
    EXT_SAR = 7,
    EXT_CALL = 2,
    EXT_JMP = 4
};

typedef struct {
    uint8_t prefix, map, opcode;
    bool is_wide, is_long; // the W and L bits
} Vex;

typedef struct {
    uint32_t position, end; // of the 32-bit field, and what it is relative to
    Label label;
} Fixup;

typedef struct {
    Arena *arena;
    uint8_t *code;
    uint32_t size, capacity;
    VECTOR(uint32_t) labels;
    VECTOR(Fixup) fixups;
} Assembler;

void asm_byte(Assembler *a, uint8_t byte);
void asm_bytes(Assembler *a, uint64_t value, uint32_t count);
void asm_instruction(Assembler *a, uint32_t opcode, Size size, unsigned reg, Operand operand);
// `source` is 0 where the instruction has none. An immediate may follow, if `immediate_size` says so.
void asm_vex(Assembler *a, Vex vex, unsigned reg, unsigned source, Operand operand, uint32_t immediate_size);

void asm_alu(Assembler *a, AluOp op, Size size, Register to, Operand from);
void asm_alu_immediate(Assembler *a, AluOp op, Size size, Operand to, int32_t immediate);
void asm_shift(Assembler *a, unsigned extension, Size size, Register reg, uint8_t count);
// Leaves the flags alone.
void asm_load_immediate(Assembler *a, Register to, int64_t value);
void asm_store_immediate(Assembler *a, Size size, Operand to, int32_t value);
void asm_push_or_pop(Assembler *a, uint8_t opcode, Register reg);
// Between a register of the type's class and a register or memory. A move to the same register emits nothing.
void asm_load(Assembler *a, IrType type, Register to, Operand from);
void asm_store(Assembler *a, IrType type, Operand to, Register from);
// Between a general and a vector register.
void asm_transfer(Assembler *a, Size size, Register to, Register from);

Label asm_label(Assembler *a);
void asm_bind(Assembler *a, Label label);
static inline uint32_t asm_label_position(const Assembler *a, Label label) { return a->labels.items[label - 1]; }
void asm_jump(Assembler *a, ConditionCode cc, Label target);
// A jump of under 128 bytes, to where asm_land is called with the result.
uint32_t asm_hop(Assembler *a, ConditionCode cc);
void asm_land(Assembler *a, uint32_t hop);
// The 32-bit distance from `base` to a label.
void asm_offset(Assembler *a, Label label, uint32_t base);
void asm_align(Assembler *a, uint32_t alignment);
void asm_resolve(Assembler *a);
