#include "metadata/blob.h"

Bytes blob_take(BlobReader *reader, size_t size)
{
    if (size > blob_remaining(reader)) {
        reader->failed = true;
        reader->next = reader->end;
        return (Bytes){ 0 };
    }
    Bytes taken = { reader->next, size };
    if (size)
        reader->next += size;
    return taken;
}

uint64_t blob_fixed(BlobReader *reader, size_t size)
{
    uint64_t value = 0;
    Bytes bytes = blob_take(reader, size);
    if (bytes.size)
        memcpy(&value, bytes.data, bytes.size);
    return value;
}

uint32_t blob_uint(BlobReader *reader)
{
    uint32_t value = blob_byte(reader);
    if (value < 0x80)
        return value;
    int more = value < 0xC0 ? 1 : 3;
    value &= value < 0xC0 ? 0x3F : 0x1F;
    while (more--)
        value = value << 8 | blob_byte(reader);
    return value;
}

Token blob_type_token(BlobReader *reader)
{
    static const MdTable tables[] = { TABLE_TYPE_DEF, TABLE_TYPE_REF, TABLE_TYPE_SPEC, TABLE_MODULE };
    uint32_t coded = blob_uint(reader);
    return token_make(tables[coded & 3], token_row(coded >> 2));
}

Bytes blob_string(BlobReader *reader)
{
    if (blob_peek(reader) != 0xFF)
        return blob_take(reader, blob_uint(reader));
    blob_byte(reader);
    return (Bytes){ 0 };
}

void blob_skip_modifiers(BlobReader *reader)
{
    for (;;) {
        uint8_t element = blob_peek(reader);
        if (element == ELEMENT_CMOD_INTERNAL) {
            blob_take(reader, 2 + sizeof(void *));
        } else if (element == ELEMENT_CMOD_OPT || element == ELEMENT_CMOD_REQD) {
            blob_byte(reader);
            blob_uint(reader);
        } else {
            return;
        }
    }
}

uint32_t blob_array_rank(BlobReader *reader)
{
    uint32_t rank = blob_uint(reader);
    for (int list = 0; list < 2; list++) // sizes, then lower bounds
        for (uint32_t count = blob_uint(reader); count && !reader->failed; count--)
            blob_uint(reader);
    return rank;
}

SignatureHeader blob_signature_header(BlobReader *reader)
{
    SignatureHeader header = { .convention = blob_byte(reader) };
    if (header.convention & SIG_GENERIC)
        header.generic_count = blob_uint(reader);
    header.param_count = blob_uint(reader);
    if (header.param_count > blob_remaining(reader) || header.param_count >= UINT16_MAX) {
        reader->failed = true;
        header.param_count = 0;
    }
    return header;
}

static void skip_types(BlobReader *reader, uint32_t count)
{
    for (; count && !reader->failed; count--)
        blob_skip_type(reader);
}

void blob_skip_type(BlobReader *reader)
{
    if (!os_stack_has_room())
        reader->failed = true;
    if (reader->failed)
        return;
    blob_skip_modifiers(reader);
    switch (blob_byte(reader)) {
    case ELEMENT_PTR:
    case ELEMENT_BYREF:
    case ELEMENT_SZARRAY:
    case ELEMENT_PINNED:
    case ELEMENT_SENTINEL:
        blob_skip_type(reader);
        break;
    case ELEMENT_VALUETYPE:
    case ELEMENT_CLASS:
    case ELEMENT_VAR:
    case ELEMENT_MVAR:
        blob_uint(reader);
        break;
    case ELEMENT_ARRAY:
        blob_skip_type(reader);
        blob_array_rank(reader);
        break;
    case ELEMENT_GENERICINST:
        blob_skip_type(reader);
        skip_types(reader, blob_uint(reader));
        break;
    case ELEMENT_FNPTR:
        skip_types(reader, blob_signature_header(reader).param_count + 1);
        break;
    case ELEMENT_INTERNAL:
        blob_take(reader, sizeof(void *));
        break;
    default:
        break;
    }
}
