#include "jit/x64/assembler.h"

enum {
    UNBOUND = UINT32_MAX,
    LONGEST_INSTRUCTION = 16,
    FS_PREFIX = 0x64,
    OPERAND_SIZE_PREFIX = 0x66,
    REX = 0x40,
    NO_INDEX = 4,
    NO_BASE = 5
};

static void make_room(Assembler *a)
{
    if (LIKELY(a->size + 2 * LONGEST_INSTRUCTION <= a->capacity))
        return;
    a->capacity = (uint32_t)max_size(a->capacity, 256);
    uint8_t *grown = arena_alloc(a->arena, a->capacity *= 2);
    a->code = a->size ? memcpy(grown, a->code, a->size) : grown;
}

// The caller has made room.
static void put(Assembler *a, unsigned byte) { a->code[a->size++] = (uint8_t)byte; }

void asm_bytes(Assembler *a, uint64_t value, uint32_t count)
{
    make_room(a);
    write_u64(a->code + a->size, value);
    a->size += count;
}

void asm_byte(Assembler *a, uint8_t byte) { asm_bytes(a, byte, 1); }

static void put_label(Assembler *a, Label label, uint32_t end)
{
    VECTOR_PUSH(a->arena, a->fixups, { a->size, end, label });
    asm_bytes(a, 0, 4);
}

static void put_operand(Assembler *a, unsigned reg, Operand operand, uint32_t immediate_size)
{
    unsigned field = (reg & 7) << 3, base = operand.base & 7,
             index = operand.index == NO_REGISTER ? NO_INDEX : operand.index & 7;
    if (operand.kind == OPERAND_REGISTER)
        return put(a, 0xC0 | field | base);
    if (operand.kind == OPERAND_LABEL) {
        put(a, field | NO_BASE);
        return put_label(a, (Label)operand.displacement, a->size + 4 + immediate_size);
    }
    bool has_base = operand.base != NO_REGISTER;
    uint32_t size = !has_base || !fits_int8(operand.displacement) ? 4 : operand.displacement || base == RBP ? 1 : 0;
    unsigned mode = !has_base || !size ? 0 : size == 1 ? 0x40 : 0x80;
    if (has_base && base != RSP && operand.index == NO_REGISTER) {
        put(a, mode | field | base);
    } else {
        put(a, mode | field | NO_INDEX);
        put(a, (unsigned)operand.scale_log << 6 | index << 3 | (has_base ? base : NO_BASE));
    }
    asm_bytes(a, (uint32_t)operand.displacement, size);
}

// The high bits of the three register numbers, as REX and VEX both order them.
static unsigned high_bits(unsigned reg, Operand operand)
{
    return (reg >> 3 & 1) << 2 | (operand.index == NO_REGISTER ? 0 : operand.index >> 3 & 1) << 1 |
           (operand.base == NO_REGISTER ? 0 : operand.base >> 3 & 1);
}

void asm_instruction(Assembler *a, uint32_t opcode, Size size, unsigned reg, Operand operand)
{
    make_room(a);
    if (operand.kind == OPERAND_CONTEXT)
        put(a, FS_PREFIX);
    if (size == SIZE_16)
        put(a, OPERAND_SIZE_PREFIX);
    if (opcode >> 16)
        put(a, opcode >> 16);
    // Without a REX prefix, byte registers 4 to 7 would be ah to bh.
    bool reads_byte = size == SIZE_8 || opcode == X_MOVZX_8 || opcode == X_MOVSX_8;
    unsigned rex = (size == SIZE_64 ? 8 : 0) | high_bits(reg, operand);
    if (rex || (size == SIZE_8 && reg >= RSP) ||
        (reads_byte && operand.kind == OPERAND_REGISTER && operand.base >= RSP))
        put(a, REX | rex);
    if (opcode >> 8)
        put(a, opcode >> 8);
    put(a, opcode);
    put_operand(a, reg, operand, 0);
}

void asm_vex(Assembler *a, Vex vex, unsigned reg, unsigned source, Operand operand, uint32_t immediate_size)
{
    make_room(a);
    if (operand.kind == OPERAND_CONTEXT)
        put(a, FS_PREFIX);
    unsigned high = high_bits(reg, operand), tail = (~source & 15) << 3 | (unsigned)vex.is_long << 2 | vex.prefix;
    if (vex.map == MAP_0F && !vex.is_wide && !(high & 3)) {
        put(a, 0xC5);
        put(a, (high ? 0 : 0x80) | tail);
    } else {
        put(a, 0xC4);
        put(a, (~high & 7) << 5 | vex.map);
        put(a, (unsigned)vex.is_wide << 7 | tail);
    }
    put(a, vex.opcode);
    put_operand(a, reg, operand, immediate_size);
}

void asm_alu(Assembler *a, AluOp op, Size size, Register to, Operand from)
{
    asm_instruction(a, op << 3 | 3, size, to, from);
}

void asm_alu_immediate(Assembler *a, AluOp op, Size size, Operand to, int32_t immediate)
{
    bool is_short = size == SIZE_8 || fits_int8(immediate);
    asm_instruction(a,
                    size == SIZE_8 ? 0x80
                    : is_short     ? 0x83
                                   : 0x81,
                    size == SIZE_8 && to.kind != OPERAND_REGISTER ? SIZE_32 : size, op, to);
    asm_bytes(a, (uint32_t)immediate, is_short ? 1 : 4);
}

void asm_shift(Assembler *a, unsigned extension, Size size, Register reg, uint8_t count)
{
    asm_instruction(a, X_SHIFT_IMMEDIATE, size, extension, in_register(reg));
    asm_byte(a, count);
}

void asm_store_immediate(Assembler *a, Size size, Operand to, int32_t value)
{
    asm_instruction(a, size == SIZE_8 ? X_MOV_IMMEDIATE_8 : X_MOV_IMMEDIATE, size, 0, to);
    asm_bytes(a, (uint32_t)value, (uint32_t)min_size(size, 4));
}

void asm_load_immediate(Assembler *a, Register to, int64_t value)
{
    if (value < 0 && fits_int32(value))
        return asm_store_immediate(a, SIZE_64, in_register(to), (int32_t)value);
    bool is_wide = (uint64_t)value > UINT32_MAX;
    if (is_wide || to >= R8)
        asm_byte(a, REX | (is_wide ? 8 : 0) | to >> 3);
    asm_byte(a, 0xB8 | (to & 7));
    asm_bytes(a, (uint64_t)value, is_wide ? 8 : 4);
}

void asm_push_or_pop(Assembler *a, uint8_t opcode, Register reg)
{
    if (reg >= R8)
        asm_byte(a, REX | 1);
    asm_byte(a, opcode | (reg & 7));
}

static Vex vector_move(IrType type, uint8_t opcode)
{
    return (Vex){ type == IR_F32   ? PREFIX_F3
                  : type == IR_F64 ? PREFIX_F2
                                   : PREFIX_NONE,
                  MAP_0F, opcode, false, type == IR_V256 };
}

void asm_load(Assembler *a, IrType type, Register to, Operand from)
{
    if (is_register(from, to))
        return;
    if (ir_is_integer(type))
        asm_instruction(a, X_MOV_LOAD, ir_bits(type) / 8, to, from);
    else
        asm_vex(a, vector_move(from.kind == OPERAND_REGISTER && type != IR_V256 ? IR_V128 : type, 0x10), to, 0, from,
                0);
}

void asm_store(Assembler *a, IrType type, Operand to, Register from)
{
    if (to.kind == OPERAND_REGISTER)
        asm_load(a, type, to.base, in_register(from));
    else if (ir_is_integer(type))
        asm_instruction(a, X_MOV_STORE, ir_bits(type) / 8, from, to);
    else
        asm_vex(a, vector_move(type, 0x11), from, 0, to, 0);
}

void asm_transfer(Assembler *a, Size size, Register to, Register from)
{
    bool into_vector = register_is_vector(to);
    asm_vex(a, (Vex){ PREFIX_66, MAP_0F, into_vector ? 0x6E : 0x7E, size == SIZE_64, false }, into_vector ? to : from,
            0, in_register(into_vector ? from : to), 0);
}

Label asm_label(Assembler *a)
{
    VECTOR_PUSH(a->arena, a->labels, UNBOUND);
    return a->labels.count;
}

void asm_bind(Assembler *a, Label label) { a->labels.items[label - 1] = a->size; }

uint32_t asm_hop(Assembler *a, ConditionCode cc)
{
    asm_bytes(a, cc == CC_ALWAYS ? 0xEB : 0x70 | cc, 2);
    return a->size;
}

void asm_land(Assembler *a, uint32_t hop)
{
    ASSERT(fits_int8(a->size - hop));
    a->code[hop - 1] = (uint8_t)(a->size - hop);
}

void asm_jump(Assembler *a, ConditionCode cc, Label target)
{
    uint32_t position = asm_label_position(a, target);
    if (position != UNBOUND && fits_int8((int64_t)position - (a->size + 2))) {
        uint32_t end = asm_hop(a, cc);
        a->code[end - 1] = (uint8_t)(position - end);
        return;
    }
    asm_bytes(a, cc == CC_ALWAYS ? 0xE9 : 0x800F | cc << 8, cc == CC_ALWAYS ? 1 : 2);
    put_label(a, target, a->size + 4);
}

void asm_offset(Assembler *a, Label label, uint32_t base) { put_label(a, label, base); }

void asm_align(Assembler *a, uint32_t alignment)
{
    static const uint64_t nops[] = {
        0, 0x90, 0x9066, 0x001F0F, 0x00401F0F, 0x0000441F0F, 0x0000441F0F66, 0x00000000801F0F, 0x0000000000841F0F
    };
    for (uint32_t gap; (gap = (uint32_t)align_up(a->size, alignment) - a->size);)
        asm_bytes(a, nops[min_size(gap, 8)], (uint32_t)min_size(gap, 8));
}

void asm_resolve(Assembler *a)
{
    FOR_EACH (fixup, a->fixups)
        write_u32(a->code + fixup->position, asm_label_position(a, fixup->label) - fixup->end);
}
