// Arithmetic, comparisons, conversions and vector operations.
#include "jit/x64/emitter.h"

enum {
    VEX_UCOMIS = 0x2E,
    VEX_INT_TO_FLOAT = 0x2A,
    VEX_FLOAT_TO_INT = 0x2C,
    VEX_XOR = 0x57,
    VEX_ADD = 0x58,
    VEX_MUL = 0x59,
    VEX_RESIZE = 0x5A,
    VEX_SUB = 0x5C,
    VEX_DIV = 0x5E,
    VEX_MAX = 0x5F
};

static Vex scalar_op(IrType type, uint8_t opcode, bool is_wide)
{
    return (Vex){ type == IR_F32 ? PREFIX_F3 : PREFIX_F2, MAP_0F, opcode, is_wide, false };
}
static Vex packed_op(IrType type, uint8_t opcode)
{
    return (Vex){ type == IR_F32 ? PREFIX_NONE : PREFIX_66, MAP_0F, opcode, false, false };
}
static bool lives_in(const Node *node, Register reg) { return !ir_has(node, OP_FLOATS) && node->interval->reg == reg; }

static ConditionCode compare_integers(Emitter *e, const Node *node, Condition cond)
{
    static const uint8_t codes[] = { CC_E, CC_NE, CC_L, CC_GE, CC_LE, CC_G, CC_B, CC_AE, CC_BE, CC_A };
    Assembler *a = &e->a;
    const Node *left = node->in[0], *right = node->in[1];
    Size size = size_of_type(left->type);
    bool tests_bits = node->flags & NODE_TESTS_BITS;
    if (!is_immediate(right)) {
        Register first = use_register(e, left, R11);
        asm_instruction(a, tests_bits ? X_TEST : ALU_CMP << 3 | 3, size, first, use_operand(e, right, R10));
        return codes[cond];
    }
    Operand first = use_operand(e, left, R11);
    if (tests_bits) {
        asm_instruction(a, X_UNARY_GROUP, size, EXT_TEST, first);
        asm_bytes(a, (uint64_t)right->imm, 4);
    } else if (!right->imm && first.kind == OPERAND_REGISTER) {
        asm_instruction(a, X_TEST, size, first.base, first);
    } else {
        asm_alu_immediate(a, ALU_CMP, size, first, (int32_t)right->imm);
    }
    return codes[cond];
}

// Unordered operands set the carry, zero and parity flags, so "above" is ordered and "below" is not.
static ConditionCode compare_floats(Emitter *e, const Node *node, Condition cond)
{
    static const uint8_t codes[] = { CC_E, CC_NE, CC_A, CC_AE, CC_AE, CC_A, CC_B, CC_BE, CC_BE, CC_B };
    bool swaps = cond == COND_LT || cond == COND_LE || cond == COND_UGT || cond == COND_UGE;
    Register first = use_register(e, node->in[swaps], XMM15);
    asm_vex(&e->a, packed_op(node->in[0]->type, VEX_UCOMIS), first, 0, use_operand(e, node->in[!swaps], XMM14), 0);
    return codes[cond];
}

static ConditionCode compare(Emitter *e, const Node *node, Condition cond)
{
    return (ir_is_float(node->in[0]->type) ? compare_floats : compare_integers)(e, node, cond);
}
static bool needs_parity(const Node *node, Condition cond) { return ir_is_float(node->in[0]->type) && cond <= COND_NE; }

void jump_if(Emitter *e, const Node *node, Condition cond, Label target)
{
    ConditionCode cc = compare(e, node, cond);
    uint32_t unordered = needs_parity(node, cond) && cond == COND_EQ ? asm_hop(&e->a, CC_P) : 0;
    asm_jump(&e->a, cc, target);
    if (unordered)
        asm_land(&e->a, unordered);
    else if (needs_parity(node, cond))
        asm_jump(&e->a, CC_P, target);
}

static void emit_compare(Emitter *e, const Node *node, Register to)
{
    Assembler *a = &e->a;
    asm_instruction(a, X_SET + compare(e, node, node->cond), SIZE_8, 0, in_register(R11));
    if (needs_parity(node, node->cond)) {
        asm_instruction(a, X_SET + (node->cond == COND_EQ ? CC_NP : CC_P), SIZE_8, 0, in_register(R10));
        asm_alu(a, node->cond == COND_EQ ? ALU_AND : ALU_OR, SIZE_32, R11, in_register(R10));
    }
    load_extended(e, SCALAR_U8, to, in_register(R11));
}

static void emit_select(Emitter *e, const Node *node, Register to)
{
    ConditionCode cc = compare_integers(e, node, node->cond);
    bool swaps = lives_in(node->in[2], to);
    Operand moved = use_operand(e, node->in[swaps ? 3 : 2], R10);
    load_into(e, to, node->in[swaps ? 2 : 3]);
    asm_instruction(&e->a, X_CMOV + (cc ^ swaps), size_of_type(node->type), to, moved);
}

void load_extended(Emitter *e, Scalar scalar, Register to, Operand from)
{
    static const uint16_t opcodes[] = {
        [SCALAR_I8] = X_MOVSX_8, [SCALAR_U8] = X_MOVZX_8, [SCALAR_I16] = X_MOVSX_16, [SCALAR_U16] = X_MOVZX_16
    };
    if (scalar < SCALAR_I32)
        asm_instruction(&e->a, opcodes[scalar], SIZE_32, to, from);
    else
        asm_load(&e->a, scalar_ir_type(scalar), to, from);
}

// Returns the register that holds the result.
static Register emit_two_address(Emitter *e, const Node *node, Register to, AluOp op, bool multiplies, bool sets_flags)
{
    Assembler *a = &e->a;
    const Node *left = node->in[0], *right = node->in[1];
    Size size = size_of_type(node->type);
    if (op != ALU_SUB && lives_in(right, to))
        SWAP(left, right);
    if (multiplies && is_immediate(right)) {
        asm_instruction(a, X_IMUL_IMMEDIATE, size, to, use_operand(e, left, R11));
        asm_bytes(a, (uint64_t)right->imm, 4);
        return to;
    }
    if (op == ALU_ADD && !multiplies && !sets_flags && !lives_in(left, to) &&
        (is_immediate(right) || (!ir_has(right, OP_FLOATS) && right->interval->reg != NO_REGISTER))) {
        Operand sum = in_memory(use_register(e, left, R11), is_immediate(right) ? (int32_t)right->imm : 0);
        sum.index = is_immediate(right) ? NO_REGISTER : right->interval->reg;
        asm_instruction(a, X_LEA, size, to, sum);
        return to;
    }
    if (lives_in(right, to) && left != right)
        to = R11;
    load_into(e, to, left);
    if (is_immediate(right))
        asm_alu_immediate(a, op, size, in_register(to), (int32_t)right->imm);
    else
        asm_instruction(a, multiplies ? X_IMUL : op << 3 | 3, size, to, use_operand(e, right, R10));
    return to;
}

// For the instructions that work on rdx:rax. Both are put back afterwards, and the result is left in r11.
static Register emit_with_rax(Emitter *e, const Node *node, unsigned extension, Register result)
{
    Assembler *a = &e->a;
    Size size = size_of_type(node->type);
    load_into(e, R11, node->in[1]);
    asm_load(a, IR_I64, R10, in_register(RAX));
    asm_transfer(a, SIZE_64, XMM15, RDX);
    load_into(e, RAX, node->in[0]);
    if (node->op == IR_UDIV_WIDE && !ir_is_const(node->in[2]) && is_register(place_of(node->in[2]), RAX))
        asm_load(a, IR_I64, RDX, in_register(R10));
    else if (node->op == IR_UDIV_WIDE)
        load_into(e, RDX, node->in[2]);
    else if (extension == EXT_DIV)
        asm_alu(a, ALU_XOR, SIZE_32, RDX, in_register(RDX));
    if (extension == EXT_IDIV)
        asm_bytes(a, size == SIZE_64 ? X_SIGN_TO_RDX << 8 | X_REX_W : X_SIGN_TO_RDX, size == SIZE_64 ? 2 : 1);
    asm_instruction(a, X_UNARY_GROUP, size, extension, in_register(R11));
    asm_load(a, IR_I64, R11, in_register(result));
    asm_load(a, IR_I64, RAX, in_register(R10));
    asm_transfer(a, SIZE_64, RDX, XMM15);
    return R11;
}

static Register emit_checked(Emitter *e, const Node *node, Register to)
{
    bool multiplies = node->op == IR_MUL_CHECKED;
    to = multiplies && node->imm
             ? emit_with_rax(e, node, EXT_MUL, RAX)
             : emit_two_address(e, node, to, node->op == IR_SUB_CHECKED ? ALU_SUB : ALU_ADD, multiplies, true);
    asm_jump(&e->a, node->imm ? CC_B : CC_O, throw_label(e, ERROR_OVERFLOW));
    return to;
}

static void shift_by_register(Emitter *e, IrOpcode op, Size size, Register to, Operand value, Register count)
{
    asm_vex(&e->a,
            (Vex){ op == IR_SHL   ? PREFIX_66
                   : op == IR_SHR ? PREFIX_F2
                                  : PREFIX_F3,
                   MAP_0F38, 0xF7, size == SIZE_64, false },
            to, count, value, 0);
}

static Register emit_shift(Emitter *e, const Node *node, Register to)
{
    static const uint8_t extensions[] = { EXT_SHL, EXT_SHR, EXT_SAR, EXT_ROR };
    enum { SHIFT_BY_CL = 0xD3 };
    Size size = size_of_type(node->type);
    if (ir_is_const(node->in[1])) {
        load_into(e, to, node->in[0]);
        asm_shift(&e->a, extensions[node->op - IR_SHL], size, to, (uint8_t)(node->in[1]->imm & (size * 8 - 1)));
        return to;
    }
    if (node->op != IR_ROTATE_RIGHT) {
        Operand value = use_operand(e, node->in[0], R11);
        shift_by_register(e, node->op, size, to, value, use_register(e, node->in[1], R10));
        return to;
    }
    load_into(e, R11, node->in[0]);
    asm_load(&e->a, IR_I64, R10, in_register(RCX));
    load_into(e, RCX, node->in[1]);
    asm_instruction(&e->a, SHIFT_BY_CL, size, EXT_ROR, in_register(R11));
    asm_load(&e->a, IR_I64, RCX, in_register(R10));
    return R11;
}

static void emit_byte_swap(Emitter *e, const Node *node, Register to)
{
    load_into(e, to, node->in[0]);
    asm_byte(&e->a, (node->type == IR_I64 ? X_REX_W : 0x40) | to >> 3);
    asm_bytes(&e->a, 0xC80Fu | (to & 7) << 8, 2);
}

// Whether the value's register is known to have a zero upper half.
static bool has_clean_upper_half(const Node *node)
{
    return node->op == IR_LOAD || node->op == IR_NARROW || (node->op >= IR_ADD && node->op <= IR_MUL) ||
           (node->op >= IR_AND && node->op <= IR_COMPARE);
}

static void emit_zero_extend(Emitter *e, const Node *node, Register to)
{
    Operand from = use_operand(e, node->in[0], R11);
    if (!is_register(from, to) || !has_clean_upper_half(node->in[0]))
        asm_instruction(&e->a, X_MOV_LOAD, SIZE_32, to, from);
}

static Register emit_integer(Emitter *e, const Node *node, Register to)
{
    static const uint32_t bit_counts[] = { X_POPCNT, X_LZCNT, X_TZCNT };
    Assembler *a = &e->a;
    Size size = size_of_type(node->type);
    switch (node->op) {
    case IR_ADD:
    case IR_MUL:
        return emit_two_address(e, node, to, ALU_ADD, node->op == IR_MUL, false);
    case IR_SUB:
        return emit_two_address(e, node, to, ALU_SUB, false, false);
    case IR_AND:
        return emit_two_address(e, node, to, ALU_AND, false, false);
    case IR_OR:
        return emit_two_address(e, node, to, ALU_OR, false, false);
    case IR_XOR:
        return emit_two_address(e, node, to, ALU_XOR, false, false);
    case IR_DIV:
        return emit_with_rax(e, node, EXT_IDIV, RAX);
    case IR_UDIV:
    case IR_UDIV_WIDE:
        return emit_with_rax(e, node, EXT_DIV, RAX);
    case IR_REM:
        return emit_with_rax(e, node, EXT_IDIV, RDX);
    case IR_UREM:
        return emit_with_rax(e, node, EXT_DIV, RDX);
    case IR_MUL_HIGH:
        return emit_with_rax(e, node, EXT_IMUL, RDX);
    case IR_UMUL_HIGH:
        return emit_with_rax(e, node, EXT_MUL, RDX);
    case IR_SHL ... IR_ROTATE_RIGHT:
        return emit_shift(e, node, to);
    case IR_ADD_CHECKED ... IR_MUL_CHECKED:
        return emit_checked(e, node, to);
    case IR_NEG:
    case IR_NOT:
        load_into(e, to, node->in[0]);
        asm_instruction(a, X_UNARY_GROUP, size, node->op == IR_NEG ? EXT_NEG : EXT_NOT, in_register(to));
        break;
    case IR_BYTE_SWAP:
        emit_byte_swap(e, node, to);
        break;
    case IR_POPULATION ... IR_TRAILING_ZEROS:
        asm_instruction(a, bit_counts[node->op - IR_POPULATION], size, to, use_operand(e, node->in[0], R11));
        break;
    case IR_COMPARE:
        emit_compare(e, node, to);
        break;
    case IR_SELECT:
        emit_select(e, node, to);
        break;
    case IR_NARROW:
        load_extended(e, node->scalar, to, use_operand(e, node->in[0], R11));
        break;
    case IR_SIGN_EXTEND:
        asm_instruction(a, X_MOVSXD, SIZE_64, to, use_operand(e, node->in[0], R11));
        break;
    case IR_ZERO_EXTEND:
        emit_zero_extend(e, node, to);
        break;
    case IR_TRUNCATE:
        asm_load(a, IR_I32, to, use_operand(e, node->in[0], R11));
        break;
    default:
        UNREACHABLE();
    }
    return to;
}

static void clear_vector(Emitter *e, Register reg)
{
    asm_vex(&e->a, packed_op(IR_F32, VEX_XOR), reg, reg, in_register(reg), 0);
}

static void emit_int_to_float(Emitter *e, const Node *node, Register to)
{
    Assembler *a = &e->a;
    Vex convert = scalar_op(node->type, VEX_INT_TO_FLOAT, node->in[0]->type == IR_I64);
    Register value = use_register(e, node->in[0], R11);
    clear_vector(e, to); // the conversion would otherwise wait for the register's old value
    asm_vex(a, convert, to, to, in_register(value), 0);
    if (node->op == IR_INT_TO_FLOAT)
        return;
    // Too large for a signed integer: halve it, keeping the lowest bit for rounding, and double the result.
    asm_instruction(a, X_TEST, SIZE_64, value, in_register(value));
    uint32_t done = asm_hop(a, CC_NS);
    asm_load(a, IR_I64, R10, in_register(value));
    asm_load(a, IR_I64, R11, in_register(value));
    asm_shift(a, EXT_SHR, SIZE_64, R11, 1);
    asm_alu_immediate(a, ALU_AND, SIZE_32, in_register(R10), 1);
    asm_alu(a, ALU_OR, SIZE_64, R11, in_register(R10));
    asm_vex(a, convert, to, to, in_register(R11), 0);
    asm_vex(a, scalar_op(node->type, VEX_ADD, false), to, to, in_register(to), 0);
    asm_land(a, done);
}

// The instruction gives the least integer for anything out of range, which is right only for large negative numbers.
static void emit_float_to_int(Emitter *e, const Node *node, Register to)
{
    Assembler *a = &e->a;
    IrType from = node->in[0]->type;
    Size size = size_of_type(node->type);
    Register value = use_register(e, node->in[0], XMM15);
    asm_vex(a, scalar_op(from, VEX_FLOAT_TO_INT, size == SIZE_64), to, 0, in_register(value), 0);
    asm_alu_immediate(a, ALU_CMP, size, in_register(to), 1);
    uint32_t in_range = asm_hop(a, CC_NO);
    clear_vector(e, XMM14);
    asm_vex(a, packed_op(from, VEX_UCOMIS), XMM14, 0, in_register(value), 0);
    uint32_t negative = asm_hop(a, CC_A);
    asm_instruction(a, X_UNARY_GROUP, size, EXT_NOT, in_register(to));
    uint32_t ordered = asm_hop(a, CC_NP);
    asm_load_immediate(a, to, 0);
    asm_land(a, in_range);
    asm_land(a, negative);
    asm_land(a, ordered);
}

static void emit_float_to_uint(Emitter *e, const Node *node, Register to)
{
    Assembler *a = &e->a;
    IrType from = node->in[0]->type;
    Vex convert = scalar_op(from, VEX_FLOAT_TO_INT, true);
    Register value = use_register(e, node->in[0], XMM15);
    clear_vector(e, XMM14);
    asm_vex(a, scalar_op(from, VEX_MAX, false), XMM15, value, in_register(XMM14), 0); // also turns NaN into zero
    asm_vex(a, convert, to, 0, in_register(XMM15), 0);
    asm_instruction(a, X_TEST, SIZE_64, to, in_register(to));
    uint32_t small = asm_hop(a, CC_NS);
    asm_vex(a, scalar_op(from, VEX_SUB, false), XMM15, XMM15, use_operand(e, ir_float(e->c, from, 0x1p63), XMM14), 0);
    asm_vex(a, convert, R10, 0, in_register(XMM15), 0);
    asm_alu(a, ALU_OR, SIZE_64, to, in_register(R10));
    asm_shift(a, EXT_SAR, SIZE_64, R10, 63); // all ones if it is still too large
    asm_alu(a, ALU_OR, SIZE_64, to, in_register(R10));
    asm_land(a, small);
}

static void emit_bitcast(Emitter *e, const Node *node, Register to)
{
    const Node *value = node->in[0];
    bool from_integer = ir_is_integer(value->type);
    if (from_integer == ir_is_integer(node->type))
        load_into(e, to, value);
    else
        asm_transfer(&e->a, size_of_type(from_integer ? value->type : node->type), to,
                     use_register(e, value, scratch_for(value->type)));
}

static Register emit_checksum(Emitter *e, const Node *node)
{
    enum { OPERAND_16 = 0x66, MANDATORY = 0xF2, REX_R11_R10 = 0x45, CRC32_R11_R10 = 0xDAF1380F, OF_BYTE = 0x010000 };
    load_into(e, R11, node->in[0]);
    load_into(e, R10, node->in[1]);
    if (node->imm == SIZE_16)
        asm_byte(&e->a, OPERAND_16);
    asm_byte(&e->a, MANDATORY);
    asm_byte(&e->a, REX_R11_R10 | (node->imm == SIZE_64 ? X_REX_W : 0));
    asm_bytes(&e->a, CRC32_R11_R10 - (node->imm == SIZE_8 ? OF_BYTE : 0), 4);
    return R11;
}

static Register emit_vector(Emitter *e, const Node *node, Register to)
{
    const VectorRow *row = &vector_rows[node->index];
    Vex vex = { row->prefix, row->map, row->opcode, row->is_wide || node->type == IR_I64,
                node->type == IR_V256 || node->in[0]->type == IR_V256 };
    bool is_general = ir_is_integer(node->in[0]->type);
    Register one = is_general ? R11 : XMM15, other = is_general ? R10 : XMM14, reg = to, source = 0;
    Operand operand;
    int64_t imm = node->imm;
    switch (row->form) {
    case FORM_CHECKSUM:
        return emit_checksum(e, node);
    case FORM_UNARY:
        operand = use_operand(e, node->in[0], one);
        break;
    case FORM_TO_INTEGER:
        operand = in_register(use_register(e, node->in[0], one));
        break;
    case FORM_EXTRACT:
        reg = use_register(e, node->in[0], one);
        operand = in_register(to);
        break;
    case FORM_FUSED:
        load_into(e, reg = to = one, node->in[0]);
        source = use_register(e, node->in[1], other);
        operand = use_operand(e, node->in[2], other);
        break;
    default:
        source = use_register(e, node->in[row->form == FORM_REVERSED], one);
        operand = node->count == 1 ? in_register(source) : use_operand(e, node->in[row->form != FORM_REVERSED], other);
        if (row->form == FORM_BLEND)
            imm = (use_register(e, node->in[2], other) - XMM0) << 4;
    }
    bool has_immediate = row->has_immediate || row->form == FORM_BLEND;
    asm_vex(&e->a, vex, reg, source, operand, has_immediate);
    asm_bytes(&e->a, (uint64_t)imm, has_immediate);
    return to;
}

static void emit_float(Emitter *e, const Node *node, Register to)
{
    Register first = use_register(e, node->in[0], XMM15);
    if (node->op == IR_FLOAT_RESIZE)
        return asm_vex(&e->a, scalar_op(node->in[0]->type, VEX_RESIZE, false), to, first, in_register(first), 0);
    if (node->op == IR_NEG)
        return asm_vex(&e->a, packed_op(node->type, VEX_XOR), to, first,
                       use_operand(e, ir_float(e->c, node->type, -0.0), XMM14), 0);
    uint8_t opcode = node->op == IR_ADD   ? VEX_ADD
                     : node->op == IR_SUB ? VEX_SUB
                     : node->op == IR_MUL ? VEX_MUL
                                          : VEX_DIV;
    asm_vex(&e->a, scalar_op(node->type, opcode, false), to, first, use_operand(e, node->in[1], XMM14), 0);
}

void emit_arithmetic(Emitter *e, Node *node)
{
    Register to = result_register(node);
    if (node->op == IR_VECTOR)
        to = emit_vector(e, node, to);
    else if (node->op == IR_BITCAST)
        emit_bitcast(e, node, to);
    else if (node->op == IR_INT_TO_FLOAT || node->op == IR_UINT_TO_FLOAT)
        emit_int_to_float(e, node, to);
    else if (node->op == IR_FLOAT_TO_INT || node->op == IR_FLOAT_TO_UINT)
        (node->op == IR_FLOAT_TO_INT ? emit_float_to_int : emit_float_to_uint)(e, node, to);
    else if (ir_is_float(node->type))
        emit_float(e, node, to);
    else
        to = emit_integer(e, node, to);
    define(e, node, to);
}
