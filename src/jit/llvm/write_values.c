// Arithmetic, comparisons, conversions and vector operations.
#include "jit/llvm/writer.h"
#include "jit/vector_ops.h"

void write_condition(Writer *w, const Node *node)
{
    static const char *const integers[] = { "eq", "ne", "slt", "sge", "sle", "sgt", "ult", "uge", "ule", "ugt" };
    static const char *const floats[] = { "oeq", "une", "olt", "oge", "ole", "ogt", "ult", "uge", "ule", "ugt" };
    bool is_float = ir_is_float(node->in[0]->type);
    put(w, "#c = %ccmp %s $s $0, $1", is_float ? 'f' : 'i', (is_float ? floats : integers)[node->cond]);
}

static void write_shift(Writer *w, const Node *node)
{
    put(w, "#masked = and %s $1, %u", type_text(node->in[1]->type), ir_bits(node->type) - 1);
    put(w, "#count = %s %s #masked to $t",
        node->in[1]->type == node->type ? "bitcast"
        : node->type == IR_I64          ? "zext"
                                        : "trunc",
        type_text(node->in[1]->type));
    if (node->op == IR_ROTATE_RIGHT)
        put(w, "$d = call $t @llvm.fshr.$t($t $0, $t $0, $t #count)");
    else
        put(w, "$d = %s $t $0, #count", node->op == IR_SHL ? "shl" : node->op == IR_SHR ? "lshr" : "ashr");
}

static void write_high_product(Writer *w, const Node *node)
{
    uint32_t bits = ir_bits(node->type), wide = 2 * bits;
    const char *extend = node->op == IR_MUL_HIGH ? "sext" : "zext";
    put(w, "#a = %s $t $0 to i%u\n#b = %s $t $1 to i%u", extend, wide, extend, wide);
    put(w, "#product = mul i%u #a, #b\n#high = lshr i%u #product, %u\n$d = trunc i%u #high to $t", wide, wide, bits,
        wide);
}

static void write_checked(Writer *w, const Node *node)
{
    put(w, "#pair = call {$t, i1} @llvm.%c%s.with.overflow.$t($t $0, $t $1)", node->imm ? 'u' : 's',
        ir_opcodes[IR_ADD + node->op - IR_ADD_CHECKED].text);
    put(w, "$d = extractvalue {$t, i1} #pair, 0\n#over = extractvalue {$t, i1} #pair, 1\n#fine = xor i1 #over, true");
    throw_unless(w, "#fine", ERROR_OVERFLOW);
}

static void write_bitcast(Writer *w, const Node *node)
{
    uint32_t from = ir_bits(node->in[0]->type), to = ir_bits(node->type);
    if (from == to)
        put(w, "$d = bitcast $s $0 to $t");
    else if (ir_is_vector(node->type) && ir_is_vector(node->in[0]->type))
        put(w, "$d = shufflevector $s $0, $s zeroinitializer, %s",
            to > from ? "<4 x i32> <i32 0, i32 1, i32 2, i32 3>" : "<2 x i32> <i32 0, i32 1>");
    else if (node->type == IR_V128)
        put(w, "#lanes = insertelement <%u x $s> zeroinitializer, $s $0, i32 0\n$d = bitcast <%u x $s> #lanes to $t",
            to / from, to / from);
    else if (from > to)
        put(w, "#lanes = bitcast $s $0 to <%u x $t>\n$d = extractelement <%u x $t> #lanes, i32 0", from / to,
            from / to);
    else
        put(w, "#bits = bitcast $s $0 to i32\n#wide = zext i32 #bits to i64\n$d = bitcast i64 #wide to $t");
}

static const char *float_suffix(IrType type) { return type == IR_F32 ? "f32" : "f64"; }

// LLVM's saturating conversion is slow, and it vectorises one lane at a time.
static void write_float_to_int(Writer *w, const Node *node)
{
    int64_t greatest = node->type == IR_I32 ? INT32_MAX : INT64_MAX;
    if (node->block->is_fast && node->type == IR_I32) {
        put(w,
            "#plain = fptosi $s $0 to i32\n#high = fcmp oge $s $0, 2147483648.0\n#low = fcmp ole $s $0, -2147483648.0");
        put(w, "#nan = fcmp uno $s $0, $0\n#a = select i1 #high, i32 %ld, i32 #plain", greatest);
        return put(w, "#b = select i1 #low, i32 %ld, i32 #a\n$d = select i1 #nan, i32 0, i32 #b", ~greatest);
    }
    // The instruction gives the least integer for anything out of range.
    bool is_single = node->in[0]->type == IR_F32;
    put(w, "#lanes = insertelement <%d x $s> poison, $s $0, i32 0", is_single ? 4 : 2);
    put(w, "#quick = call $t @llvm.x86.%s2si%s(<%d x $s> #lanes)", is_single ? "sse.cvttss" : "sse2.cvttsd",
        node->type == IR_I64 ? "64" : "", is_single ? 4 : 2);
    put(w, "#ok = icmp ne $t #quick, %ld", ~greatest);
    begin_fast_path(w);
    begin_slow_path(w);
    // This keeps the two paths from being made into one.
    put(w, "#value = call $s asm sideeffect \"\", \"=x,0\"($s $0) memory(inaccessiblemem: readwrite) nounwind");
    put(w, "#late = call $t @llvm.fptosi.sat.$t.%s($s #value)", float_suffix(node->in[0]->type));
    end_paths(w);
}

// These are LLVM's own operations, so that loops over them can vectorise.
static void write_float_function(Writer *w, const Node *node)
{
    static const char *const roundings[] = { "roundeven", "floor", "ceil", "trunc" };
    const char *name = node->index == V_NOT_AND                                               ? "fabs"
                       : node->index == V_SCALAR_SQRT_F32 || node->index == V_SCALAR_SQRT_F64 ? "sqrt"
                       : node->count == 3                                                     ? "fma"
                                          : roundings[node->imm % COUNT_OF(roundings)];
    put(w, "$d = call $t @llvm.%s.%s(%s)", name, float_suffix(node->type),
        node->count == 3   ? "$t $0, $t $1, $t $2"
        : node->count == 2 ? "$t $1"
                           : "$t $0");
}

static void write_checksum(Writer *w, const Node *node)
{
    put(w, "#data = %s %s $1 to i%ld", node->imm < 4 ? "trunc" : "bitcast", type_text(node->in[1]->type),
        8 * node->imm);
    put(w, "$d = call $t @llvm.x86.sse42.crc32.%u.%ld($t $0, i%ld #data)", ir_bits(node->type), 8 * node->imm,
        8 * node->imm);
}

// The instruction itself, from the table that both tiers share.
static void write_vector(Writer *w, const Node *node)
{
    const VectorRow *row = &vector_rows[node->index];
    if (node->index >= V_AND && node->index <= V_XOR)
        return put(w, "$d = %s $t $0, $1", ir_opcodes[IR_AND + node->index - V_AND].text);
    if (row->form == FORM_CHECKSUM)
        return write_checksum(w, node);
    SCOPED_TEXT(operands);
    SCOPED_TEXT(constraints);
    SCOPED_TEXT(arguments);
    if (row->has_immediate)
        text_format(&operands, "$$$$%ld, ", node->imm);
    for (uint32_t i = 0; i < node->count; i++) {
        bool is_result = row->form == FORM_FUSED && !i;
        if (row->form != FORM_FUSED || i + 1 < node->count)
            text_format(&operands, "$$%u, ", node->count - i);
        text_format(&constraints, ",%c", is_result ? '0' : ir_is_integer(node->in[i]->type) ? 'r' : 'x');
        text_format(&arguments, "%s%s $%u", i ? ", " : "", type_text(node->in[i]->type), i);
    }
    put(w, "$d = call $t asm \"%s %s$$0\", \"=%c%s%s\"(%s) memory(none) nounwind willreturn", row->mnemonic,
        operands.chars, ir_is_integer(node->type) ? 'r' : 'x', constraints.chars,
        row->form == FORM_REVERSED ? ",~{flags}" : "", arguments.chars);
}

void write_value(Writer *w, const Node *node)
{
    static const char *const integer_forms[IR_OPCODE_COUNT] = {
        [IR_ADD] = "add $t $0, $1",
        [IR_SUB] = "sub $t $0, $1",
        [IR_MUL] = "mul $t $0, $1",
        [IR_DIV] = "sdiv $t $0, $1",
        [IR_UDIV] = "udiv $t $0, $1",
        [IR_REM] = "srem $t $0, $1",
        [IR_UREM] = "urem $t $0, $1",
        [IR_AND] = "and $t $0, $1",
        [IR_OR] = "or $t $0, $1",
        [IR_XOR] = "xor $t $0, $1",
        [IR_NEG] = "sub $t 0, $0",
        [IR_NOT] = "xor $t $0, -1",
        [IR_BYTE_SWAP] = "call $t @llvm.bswap.$t($t $0)",
        [IR_POPULATION] = "call $t @llvm.ctpop.$t($t $0)",
        [IR_LEADING_ZEROS] = "call $t @llvm.ctlz.$t($t $0, i1 false)",
        [IR_TRAILING_ZEROS] = "call $t @llvm.cttz.$t($t $0, i1 false)",
        [IR_SIGN_EXTEND] = "sext $s $0 to $t",
        [IR_ZERO_EXTEND] = "zext $s $0 to $t",
        [IR_TRUNCATE] = "trunc $s $0 to $t",
    };
    static const char *const float_forms[IR_OPCODE_COUNT] = {
        [IR_ADD] = "fadd $t $0, $1",
        [IR_SUB] = "fsub $t $0, $1",
        [IR_MUL] = "fmul $t $0, $1",
        [IR_DIV] = "fdiv $t $0, $1",
        [IR_NEG] = "fneg $t $0",
        [IR_INT_TO_FLOAT] = "sitofp $s $0 to $t",
        [IR_UINT_TO_FLOAT] = "uitofp $s $0 to $t",
    };
    switch (node->op) {
    case IR_MUL_HIGH:
    case IR_UMUL_HIGH:
        return write_high_product(w, node);
    case IR_UDIV_WIDE:
        put(w, "#pair = call {$t, $t} asm sideeffect \"div $$4\", \"={ax},={dx},0,1,r,~{flags}\"($t $0, $t $2, $t $1) "
               "memory(inaccessiblemem: readwrite) nounwind");
        return put(w, "$d = extractvalue {$t, $t} #pair, 0");
    case IR_SHL ... IR_ROTATE_RIGHT:
        return write_shift(w, node);
    case IR_ADD_CHECKED ... IR_MUL_CHECKED:
        return write_checked(w, node);
    case IR_COMPARE:
    case IR_SELECT:
        write_condition(w, node);
        return put(w, node->op == IR_COMPARE ? "$d = zext i1 #c to $t" : "$d = select i1 #c, $t $2, $t $3");
    case IR_NARROW:
        return put(w, "#small = trunc i32 $0 to i%u\n$d = %s i%u #small to i32", 8 * scalar_size(node->scalar),
                   scalar_extension(node->scalar), 8 * scalar_size(node->scalar));
    case IR_FLOAT_TO_INT:
        return write_float_to_int(w, node);
    case IR_FLOAT_TO_UINT:
        return put(w, "$d = call $t @llvm.fptoui.sat.$t.%s($s $0)", float_suffix(node->in[0]->type));
    case IR_FLOAT_RESIZE:
        return put(w, "$d = %s $s $0 to $t", node->type == IR_F32 ? "fptrunc" : "fpext");
    case IR_BITCAST:
        return write_bitcast(w, node);
    case IR_VECTOR:
        return (ir_is_float(node->type) ? write_float_function : write_vector)(w, node);
    default:
        return put(w, "$d = %s", (ir_is_float(node->type) ? float_forms : integer_forms)[node->op]);
    }
}
