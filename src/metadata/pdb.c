#include "metadata/pdb.h"
#include "base/file.h"
#include "metadata/blob.h"

enum { DEBUG_ENTRY_SIZE = 28, DEBUG_CODE_VIEW = 2, DEBUG_EMBEDDED_PDB = 17, GUID_BYTES = 16 };
enum { DOCUMENT_TABLE = 0x30, METHOD_TABLE = 0x31 }; // the first two that a PDB has

static Bytes debug_data(const PeImage *image, uint32_t kind)
{
    PeRange directory = image->directories[PE_DIRECTORY_DEBUG];
    const uint8_t *entries = pe_range(image, directory);
    for (size_t at = 0; entries && at + DEBUG_ENTRY_SIZE <= directory.size; at += DEBUG_ENTRY_SIZE) {
        size_t size = read_u32(entries + at + 16), offset = read_u32(entries + at + 24);
        if (read_u32(entries + at + 12) == kind && offset + size <= image->file.size)
            return (Bytes){ image->file.data + offset, size };
    }
    return (Bytes){ 0 };
}

Bytes pdb_find(const PeImage *image, const char *path)
{
    enum { SIGNATURE_SIZE = 4, EMBEDDED_HEADER_SIZE = 8 };
    Error ignored;
    Bytes pdb = { 0 }, embedded = debug_data(image, DEBUG_EMBEDDED_PDB), link = debug_data(image, DEBUG_CODE_VIEW);
    if (embedded.size > EMBEDDED_HEADER_SIZE) {
        Packed packed = { { embedded.data + EMBEDDED_HEADER_SIZE, embedded.size - EMBEDDED_HEADER_SIZE },
                          read_u32(embedded.data + SIGNATURE_SIZE),
                          true,
                          0 };
        return packed_read(packed, "", &pdb, &ignored) ? pdb : (Bytes){ 0 };
    }
    Arena scratch = { 0 };
    bool is_read =
        path && os_map_file(arena_join(&scratch, path_without_extension(&scratch, path), "", ".pdb"), &pdb, &ignored);
    arena_release(&scratch);
    Bytes id = is_read ? md_stream(pdb, "#Pdb") : (Bytes){ 0 };
    return id.size >= GUID_BYTES && link.size >= SIGNATURE_SIZE + GUID_BYTES &&
                   !memcmp(id.data, link.data + SIGNATURE_SIZE, GUID_BYTES)
               ? pdb
               : (Bytes){ 0 };
}

typedef struct {
    Bytes blobs, documents, methods;
    size_t blob_width, document_width, document_size;
} Tables;

static Tables read_tables(Bytes pdb)
{
    BlobReader reader = blob_reader(md_stream(pdb, "#~"));
    blob_take(&reader, 6);
    uint64_t heaps = blob_fixed(&reader, 2), present = blob_fixed(&reader, 8), counts[64] = { 0 };
    blob_take(&reader, 8);
    for (size_t table = 0; table < COUNT_OF(counts); table++)
        counts[table] = present >> table & 1 ? blob_fixed(&reader, 4) : 0;
    Tables t = { md_stream(pdb, "#Blob"), .blob_width = heaps & MD_WIDE_BLOBS ? 4 : 2,
                 .document_width = counts[DOCUMENT_TABLE] > UINT16_MAX ? 4 : 2 };
    t.document_size = 2 * t.blob_width + (heaps & MD_WIDE_GUIDS ? 8 : 4);
    t.documents = blob_take(&reader, counts[DOCUMENT_TABLE] * t.document_size);
    t.methods = blob_take(&reader, counts[METHOD_TABLE] * (t.document_width + t.blob_width));
    return t;
}

static BlobReader from(Bytes bytes, size_t offset)
{
    BlobReader reader = blob_reader(bytes);
    blob_take(&reader, offset);
    return reader.failed ? blob_reader((Bytes){ 0 }) : reader;
}

static Bytes blob_at(const Tables *t, size_t offset)
{
    BlobReader reader = from(t->blobs, offset);
    return blob_take(&reader, blob_uint(&reader));
}

static void add_document_name(Text *out, const Tables *t, size_t document)
{
    BlobReader row = from(t->documents, (document - 1) * t->document_size),
               name = blob_reader(blob_at(t, blob_fixed(&row, t->blob_width)));
    char separator = (char)blob_byte(&name);
    for (bool is_first = true; blob_remaining(&name) && !name.failed; is_first = false) {
        Bytes part = blob_at(t, blob_uint(&name));
        text_add_bytes(out, &separator, !is_first && separator);
        text_add_bytes(out, part.size ? (const char *)part.data : "", part.size);
    }
}

// The sign has been rotated into the lowest bit of however many the encoding has.
static int32_t take_signed(BlobReader *reader)
{
    uint8_t first = blob_peek(reader);
    uint32_t value = blob_uint(reader), bits = first < 0x80 ? 6 : first < 0xC0 ? 13 : 28;
    return (int32_t)(value >> 1) - (int32_t)((value & 1) << bits);
}

uint32_t pdb_line(Bytes pdb, Token method, uint32_t il_offset, Text *file)
{
    Tables t = read_tables(pdb);
    BlobReader row = from(t.methods, (size_t)(token_row(method) - 1) * (t.document_width + t.blob_width));
    size_t document = blob_fixed(&row, t.document_width), found_document = 0;
    BlobReader points = blob_reader(blob_at(&t, blob_fixed(&row, t.blob_width)));
    blob_uint(&points); // the locals' signature
    document = document ?: blob_uint(&points);
    uint32_t offset = 0, line = 0;
    for (bool is_first = true; blob_remaining(&points) && !points.failed; is_first = false) {
        uint32_t step = blob_uint(&points);
        if (!step && !is_first) {
            document = blob_uint(&points);
            continue;
        }
        if ((offset += step) > il_offset && line)
            break;
        uint32_t lines = blob_uint(&points), columns = blob_uint(&points);
        if (!lines && !columns) // hidden
            continue;
        line = line ? line + (uint32_t)take_signed(&points) : blob_uint(&points);
        blob_uint(&points); // the column
        found_document = document;
    }
    if (line)
        add_document_name(file, &t, found_document);
    return line;
}
