#include "metadata/il.h"
#include "metadata/blob.h"

enum { HEADER_TINY = 2, HEADER_FAT = 3, HEADER_MORE_SECTIONS = 8, HEADER_INIT_LOCALS = 0x10, TINY_MAX_STACK = 8 };
enum { SECTION_CLAUSES = 1, SECTION_FAT = 0x40, SECTION_MORE = 0x80, SMALL_CLAUSE_SIZE = 12, FAT_CLAUSE_SIZE = 24 };

// One more than the operand's size, so that zero marks an unknown opcode.
#define AS_NEXT(name, size) [IL_##name] = (size) + 1,
#define AS_GIVEN(name, code, size) AS_NEXT(name, size)
static const uint8_t operand_sizes[IL_OPCODE_LIMIT] = { IL_OPCODES(AS_NEXT, AS_GIVEN) };
#undef AS_NEXT
#undef AS_GIVEN

uint32_t il_operand_size(IlOpcode opcode) { return operand_sizes[opcode] - 1u; }

static void widen(IlInstruction *instruction, IlOpcode opcode, int64_t operand)
{
    instruction->opcode = opcode;
    instruction->operand = operand;
}

static void normalise(IlInstruction *it)
{
    int opcode = (int)it->opcode;
    switch (opcode) {
    case IL_LDARG_0 ... IL_LDARG_3:
        return widen(it, IL_LDARG, opcode - IL_LDARG_0);
    case IL_LDLOC_0 ... IL_LDLOC_3:
        return widen(it, IL_LDLOC, opcode - IL_LDLOC_0);
    case IL_STLOC_0 ... IL_STLOC_3:
        return widen(it, IL_STLOC, opcode - IL_STLOC_0);
    case IL_LDARG_S ... IL_STLOC_S:
        return widen(it, IL_LDARG + (opcode - IL_LDARG_S), it->operand);
    case IL_LDC_I4_M1 ... IL_LDC_I4_8:
        return widen(it, IL_LDC_I4, opcode - IL_LDC_I4_0);
    case IL_LDC_I4_S:
        return widen(it, IL_LDC_I4, (int8_t)it->operand);
    case IL_LDC_I4:
        return widen(it, IL_LDC_I4, (int32_t)it->operand);
    case IL_BR_S ... IL_BLT_UN_S:
        return widen(it, IL_BR + (opcode - IL_BR_S), (int64_t)it->next + (int8_t)it->operand);
    case IL_LEAVE_S:
        return widen(it, IL_LEAVE, (int64_t)it->next + (int8_t)it->operand);
    case IL_BR ... IL_BLT_UN:
    case IL_LEAVE:
        return widen(it, it->opcode, (int64_t)it->next + (int32_t)it->operand);
    default:
        return;
    }
}

bool il_decode(Bytes code, uint32_t offset, IlInstruction *out)
{
    if (offset >= code.size)
        return false;
    size_t next = offset;
    uint32_t opcode = code.data[next++];
    if (opcode == IL_TWO_BYTE_PREFIX && next < code.size)
        opcode = IL_ARGLIST + code.data[next++];
    if (opcode >= IL_OPCODE_LIMIT || !operand_sizes[opcode])
        return false;
    const uint8_t *at = code.data + next;
    uint32_t size = il_operand_size(opcode);
    next += size;
    if (next > code.size)
        return false;
    uint64_t operand = size == 0   ? 0
                       : size == 4 ? read_u32(at)
                       : size == 1 ? *at
                       : size == 2 ? read_u16(at)
                                   : read_u64(at);
    if (opcode == IL_SWITCH && (next += operand * 4) > code.size)
        return false;
    *out = (IlInstruction){ opcode, offset, (uint32_t)next, (int64_t)operand };
    normalise(out);
    return true;
}

int64_t il_switch_target(Bytes code, const IlInstruction *instruction, uint32_t index)
{
    return (int64_t)instruction->next + (int32_t)read_u32(code.data + instruction->offset + 5 + (size_t)index * 4);
}

static IlClause read_clause(BlobReader *reader, bool fat)
{
    size_t offset_size = fat ? 4 : 2, length_size = fat ? 4 : 1;
    IlClause clause;
    clause.kind = (uint32_t)blob_fixed(reader, offset_size);
    clause.try_start = (uint32_t)blob_fixed(reader, offset_size);
    clause.try_length = (uint32_t)blob_fixed(reader, length_size);
    clause.handler_start = (uint32_t)blob_fixed(reader, offset_size);
    clause.handler_length = (uint32_t)blob_fixed(reader, length_size);
    clause.catch_type = (uint32_t)blob_fixed(reader, 4);
    return clause;
}

bool il_read_clauses(Bytes sections, Arena *arena, IlBody *body)
{
    BlobReader reader = blob_reader(sections);
    VECTOR(IlClause) clauses = { 0 };
    for (uint8_t kind = SECTION_MORE; kind & SECTION_MORE;) {
        kind = blob_byte(&reader);
        bool fat = kind & SECTION_FAT;
        size_t size = blob_fixed(&reader, 3) & (fat ? 0xFFFFFF : 0xFF);
        size_t count = kind & SECTION_CLAUSES ? size / (fat ? FAT_CLAUSE_SIZE : SMALL_CLAUSE_SIZE) : 0;
        if (!count)
            blob_take(&reader, max_size(align_up(size, 4), 4) - 4);
        for (; count && !reader.failed; count--)
            VECTOR_PUSH(arena, clauses, read_clause(&reader, fat));
    }
    body->clauses = clauses.items;
    body->clause_count = clauses.count;
    return !reader.failed;
}

bool il_read_body(Bytes bytes, Arena *arena, IlBody *out)
{
    BlobReader reader = blob_reader(bytes);
    *out = (IlBody){ .max_stack = TINY_MAX_STACK };
    if ((blob_peek(&reader) & 3) == HEADER_TINY) {
        out->code = blob_take(&reader, blob_byte(&reader) >> 2);
        return !reader.failed;
    }
    uint32_t flags = (uint32_t)blob_fixed(&reader, 2);
    if ((flags & 3) != HEADER_FAT || flags >> 12 != 3)
        return false;
    out->max_stack = (uint32_t)blob_fixed(&reader, 2);
    size_t size = blob_fixed(&reader, 4);
    out->locals = (Token)blob_fixed(&reader, 4);
    out->init_locals = flags & HEADER_INIT_LOCALS;
    out->code = blob_take(&reader, size);
    if (reader.failed || !(flags & HEADER_MORE_SECTIONS))
        return !reader.failed;
    blob_take(&reader, align_up(size, 4) - size);
    return il_read_clauses(blob_take(&reader, blob_remaining(&reader)), arena, out);
}
