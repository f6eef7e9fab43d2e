// Copying, filling and comparing memory, without a call when the size is small and known.
#include "gc/object.h"
#include "jit/importer.h"

enum { MAX_UNROLLED_BYTES = 64, MAX_PIECES = MAX_UNROLLED_BYTES / sizeof(uint64_t) };

enum { COMPARISON_ORDINAL = 4, COMPARISON_ORDINAL_IGNORING_CASE }; // of StringComparison

// Pieces of one width that cover a size. The last may overlap the one before.
typedef struct {
    Scalar scalar;
    uint32_t count, offsets[MAX_PIECES];
} Pieces;

static Pieces pieces_of(uint32_t size)
{
    Pieces pieces = { .scalar = size >= 8 ? SCALAR_I64 : size >= 4 ? SCALAR_I32 : size >= 2 ? SCALAR_U16 : SCALAR_U8 };
    uint32_t width = scalar_size(pieces.scalar);
    for (uint32_t offset = 0; offset < size; offset += width)
        pieces.offsets[pieces.count++] = (uint32_t)min_size(offset, size - width);
    return pieces;
}

static bool is_small(const Node *size) { return ir_is_const(size) && (uint64_t)size->imm <= MAX_UNROLLED_BYTES; }

// Everything is read before anything is written, because the two may overlap.
void move_bytes(Importer *im, Node *to, Node *from, Node *size)
{
    own_stack(im);
    if (!is_small(size))
        return (void)CALL_HELPER(im, HELPER_MOVE, IR_VOID, to, from, size);
    Pieces pieces = pieces_of((uint32_t)size->imm);
    Node *values[MAX_PIECES];
    for (uint32_t i = 0; i < pieces.count; i++)
        values[i] = load_scalar_for_program(im, pieces.scalar, from, pieces.offsets[i]);
    for (uint32_t i = 0; i < pieces.count; i++)
        ir_store(im->c, pieces.scalar, to, pieces.offsets[i], values[i], ALIAS_ANY);
}

void fill_bytes(Importer *im, Node *to, Node *byte, Node *size)
{
    own_stack(im);
    if (!is_small(size) || !ir_is_const(byte))
        return (void)CALL_HELPER(im, HELPER_FILL, IR_VOID, to, byte, size);
    Pieces pieces = pieces_of((uint32_t)size->imm);
    Node *value = ir_const(im->c, scalar_ir_type(pieces.scalar), (int64_t)((uint8_t)byte->imm * (UINT64_MAX / 0xFF)));
    for (uint32_t i = 0; i < pieces.count; i++)
        ir_store(im->c, pieces.scalar, to, pieces.offsets[i], ir_narrow(im->c, pieces.scalar, value), ALIAS_ANY);
}

typedef struct {
    uint32_t size;
    char16_t units[MAX_UNROLLED_BYTES / sizeof(char16_t)], case_bits[MAX_UNROLLED_BYTES / sizeof(char16_t)];
} Literal;

// Outside ASCII, case is not a matter of one bit. No letter there is ordinally equal to one inside.
static bool read_literal(const Node *node, bool ignores_case, Literal *out)
{
    enum { CASE_BIT = 'a' - 'A', ASCII_END = 0x80 };
    Bytes bytes = node->op == IR_LITERAL ? md_user_string(module_md(node->data), node->index) : (Bytes){ 0 };
    if (!bytes.data || bytes.size > MAX_UNROLLED_BYTES)
        return false;
    *out = (Literal){ .size = (uint32_t)bytes.size & ~1u };
    memcpy(out->units, bytes.data, out->size);
    for (uint32_t i = 0; ignores_case && i < out->size / sizeof(char16_t); i++) {
        if (out->units[i] >= ASCII_END)
            return false;
        out->case_bits[i] = (out->units[i] | CASE_BIT) >= 'a' && (out->units[i] | CASE_BIT) <= 'z' ? CASE_BIT : 0;
        out->units[i] |= out->case_bits[i];
    }
    return true;
}

static int64_t piece_at(const char16_t *units, Pieces pieces, uint32_t index)
{
    int64_t bits = 0;
    memcpy(&bits, (const uint8_t *)units + pieces.offsets[index], scalar_size(pieces.scalar));
    return bits;
}

static Node *matches_literal(Compile *c, Node *string, const Literal *literal)
{
    Pieces pieces = pieces_of(literal->size);
    Node *zero = ir_zero(c, scalar_ir_type(pieces.scalar)), *difference = zero;
    for (uint32_t i = 0; i < pieces.count; i++) {
        Node *piece = ir_load(c, pieces.scalar, string, STRING_CHARS_OFFSET + pieces.offsets[i], ALIAS_ANY);
        piece = ir_binary_imm(c, IR_OR, piece, piece_at(literal->case_bits, pieces, i));
        difference =
            ir_binary(c, IR_OR, difference, ir_binary_imm(c, IR_XOR, piece, piece_at(literal->units, pieces, i)));
    }
    return ir_compare(c, COND_EQ, difference, zero);
}

// The constant StringComparison that the call means, or -1.
static int64_t comparison_of(const Expansion *e)
{
    const Signature *signature = e->signature;
    uint32_t strings = 2 - signature_has_this(signature);
    for (uint32_t i = 0; i < strings; i++)
        if (signature->params[i] != known_type(KNOWN_STRING))
            return -1;
    if (signature->count == strings)
        return e->detail == MATCH_WHOLE ? COMPARISON_ORDINAL : -1;
    return signature->count == strings + 1 && ir_is_const(e->arguments[2].node) ? e->arguments[2].node->imm : -1;
}

bool expand_string_match(Expansion *e)
{
    Compile *c = e->c;
    int64_t comparison = comparison_of(e);
    if (comparison != COMPARISON_ORDINAL && comparison != COMPARISON_ORDINAL_IGNORING_CASE)
        return false;
    bool is_reversed = e->detail == MATCH_WHOLE && e->arguments[0].node->op == IR_LITERAL;
    Node *string = e->arguments[is_reversed].node;
    Literal literal;
    if (!read_literal(e->arguments[!is_reversed].node, comparison != COMPARISON_ORDINAL, &literal))
        return false;
    own_stack(e->im);
    Block *differs = ir_new_block(c);
    if (is_reversed || method_is_static(e->method))
        continue_if(e->im, COND_NE, string, ir_int64(c, 0), differs);
    Node *length = load_length(e->im, string), *wanted = ir_int32(c, literal.size / sizeof(char16_t));
    continue_if(e->im, e->detail == MATCH_WHOLE ? COND_EQ : COND_GE, length, wanted, differs);
    if (e->detail == MATCH_END)
        string = ir_binary(
            c, IR_ADD, string,
            ir_binary_imm(c, IR_SHL, ir_unary(c, IR_ZERO_EXTEND, IR_I64, ir_binary(c, IR_SUB, length, wanted)), 1));
    push_node(e->im, matches_literal(c, string, &literal));
    or_else(e->im, differs, ir_int32(c, false));
    return true;
}
