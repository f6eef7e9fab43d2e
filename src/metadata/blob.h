// Reads signatures and other blobs. Reading past the end yields zeros and sets `failed`, so a parser checks once.
#pragma once
#include "metadata/metadata.h"

typedef struct {
    const uint8_t *next, *end;
    bool failed;
} BlobReader;

static inline BlobReader blob_reader(Bytes bytes)
{
    return (BlobReader){ bytes.data, bytes.size ? bytes.data + bytes.size : bytes.data, false };
}
static inline size_t blob_remaining(const BlobReader *reader) { return (size_t)(reader->end - reader->next); }
static inline uint8_t blob_peek(const BlobReader *reader) { return reader->next < reader->end ? *reader->next : 0; }

static inline uint8_t blob_byte(BlobReader *reader)
{
    if (LIKELY(reader->next < reader->end))
        return *reader->next++;
    reader->failed = true;
    return 0;
}

Bytes blob_take(BlobReader *reader, size_t size);
// A little-endian integer of 1 to 8 bytes.
uint64_t blob_fixed(BlobReader *reader, size_t size);
// A compressed unsigned integer (II.23.2).
uint32_t blob_uint(BlobReader *reader);
// A TypeDefOrRefOrSpecEncoded.
Token blob_type_token(BlobReader *reader);
// A custom attribute's string. The data is NULL for a null string.
Bytes blob_string(BlobReader *reader);

void blob_skip_modifiers(BlobReader *reader);
void blob_skip_type(BlobReader *reader);
// Reads the shape that follows a general array's element type, and returns its rank.
uint32_t blob_array_rank(BlobReader *reader);

typedef struct {
    uint8_t convention;
    uint32_t generic_count, param_count;
} SignatureHeader;

// Leaves the reader at the return type.
SignatureHeader blob_signature_header(BlobReader *reader);
