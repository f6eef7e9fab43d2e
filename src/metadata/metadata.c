#include "metadata/metadata.h"
#include "metadata/blob.h"
#include "metadata/writer.h"
#include <strings.h>

// Column kinds below TABLE_COUNT are row numbers in that table.
typedef enum {
    KIND_U16 = TABLE_COUNT,
    KIND_U32,
    KIND_STRING,
    KIND_GUID,
    KIND_BLOB,
    KIND_TYPE_DEF_OR_REF,
    KIND_HAS_CONSTANT,
    KIND_HAS_ATTRIBUTE,
    KIND_HAS_FIELD_MARSHAL,
    KIND_HAS_SECURITY,
    KIND_MEMBER_REF_PARENT,
    KIND_HAS_SEMANTICS,
    KIND_METHOD_DEF_OR_REF,
    KIND_MEMBER_FORWARDED,
    KIND_IMPLEMENTATION,
    KIND_ATTRIBUTE_TYPE,
    KIND_RESOLUTION_SCOPE,
    KIND_TYPE_OR_METHOD_DEF,
    KIND_COUNT,
    FIRST_CODED_KIND = KIND_TYPE_DEF_OR_REF,
} ColumnKind;
#define KIND_ROW(table) TABLE_##table
#define KIND_LIST(table) TABLE_##table

enum { NO_TABLE = TABLE_ENC_LOG, METADATA_MAGIC = 0x424A5342, HEAP_EXTRA_DATA = 0x40, GUID_SIZE = 16 };

typedef struct {
    uint8_t tag_bits, count, tables[32];
} CodedIndex;

#define CODED(kind, bits, ...) [(kind)-FIRST_CODED_KIND] = { bits, sizeof((uint8_t[]){ __VA_ARGS__ }), { __VA_ARGS__ } }
static const CodedIndex coded_indexes[] = {
    CODED(KIND_TYPE_DEF_OR_REF, 2, TABLE_TYPE_DEF, TABLE_TYPE_REF, TABLE_TYPE_SPEC),
    CODED(KIND_HAS_CONSTANT, 2, TABLE_FIELD, TABLE_PARAM, TABLE_PROPERTY),
    CODED(KIND_HAS_ATTRIBUTE, 5, TABLE_METHOD, TABLE_FIELD, TABLE_TYPE_REF, TABLE_TYPE_DEF, TABLE_PARAM,
          TABLE_INTERFACE_IMPL, TABLE_MEMBER_REF, TABLE_MODULE, TABLE_SECURITY, TABLE_PROPERTY, TABLE_EVENT,
          TABLE_SIGNATURE, TABLE_MODULE_REF, TABLE_TYPE_SPEC, TABLE_ASSEMBLY, TABLE_ASSEMBLY_REF, TABLE_FILE,
          TABLE_EXPORTED_TYPE, TABLE_RESOURCE, TABLE_GENERIC_PARAM, TABLE_CONSTRAINT, TABLE_METHOD_SPEC),
    CODED(KIND_HAS_FIELD_MARSHAL, 1, TABLE_FIELD, TABLE_PARAM),
    CODED(KIND_HAS_SECURITY, 2, TABLE_TYPE_DEF, TABLE_METHOD, TABLE_ASSEMBLY),
    CODED(KIND_MEMBER_REF_PARENT, 3, TABLE_TYPE_DEF, TABLE_TYPE_REF, TABLE_MODULE_REF, TABLE_METHOD, TABLE_TYPE_SPEC),
    CODED(KIND_HAS_SEMANTICS, 1, TABLE_EVENT, TABLE_PROPERTY),
    CODED(KIND_METHOD_DEF_OR_REF, 1, TABLE_METHOD, TABLE_MEMBER_REF),
    CODED(KIND_MEMBER_FORWARDED, 1, TABLE_FIELD, TABLE_METHOD),
    CODED(KIND_IMPLEMENTATION, 2, TABLE_FILE, TABLE_ASSEMBLY_REF, TABLE_EXPORTED_TYPE),
    CODED(KIND_ATTRIBUTE_TYPE, 3, NO_TABLE, NO_TABLE, TABLE_METHOD, TABLE_MEMBER_REF),
    CODED(KIND_RESOLUTION_SCOPE, 2, TABLE_MODULE, TABLE_MODULE_REF, TABLE_ASSEMBLY_REF, TABLE_TYPE_REF),
    CODED(KIND_TYPE_OR_METHOD_DEF, 1, TABLE_TYPE_DEF, TABLE_METHOD),
};
#undef CODED

// The kinds of each table's columns, each table's list ended by KIND_COUNT.
#define AS_TABLE(name, columns) columns KIND_COUNT,
#define AS_KIND(name, kind) KIND_##kind,
static const uint8_t column_kinds[] = { MD_TABLES(AS_TABLE, AS_KIND) };
#undef AS_TABLE
#undef AS_KIND

static bool is_wide(const Metadata *md, uint8_t kind, unsigned wide)
{
    if (wide & MD_WIDE_EVERYTHING)
        return true;
    if (kind < TABLE_COUNT)
        return md_count(md, kind) > UINT16_MAX;
    if (kind >= FIRST_CODED_KIND) {
        const CodedIndex *coded = &coded_indexes[kind - FIRST_CODED_KIND];
        for (size_t i = 0; i < coded->count; i++)
            if (coded->tables[i] != NO_TABLE && md_count(md, coded->tables[i]) >= 1u << (16 - coded->tag_bits))
                return true;
        return false;
    }
    return kind == KIND_U32 || (kind == KIND_STRING && (wide & MD_WIDE_STRINGS)) ||
           (kind == KIND_GUID && (wide & MD_WIDE_GUIDS)) || (kind == KIND_BLOB && (wide & MD_WIDE_BLOBS));
}

void md_lay_out(Metadata *md, unsigned wide)
{
    uint8_t table = 0, offset = 0;
    MdColumnLayout *column = md->columns;
    for (size_t i = 0; i < COUNT_OF(column_kinds); i++) {
        if (column_kinds[i] == KIND_COUNT) {
            md->tables[table++].row_size = offset;
            offset = 0;
            continue;
        }
        uint8_t width = is_wide(md, column_kinds[i], wide) ? 4 : 2;
        *column++ = (MdColumnLayout){ table, offset, width, column_kinds[i] };
        offset += width;
    }
}

static bool corrupt(Error *err, const char *cause)
{
    return error_set(err, ERROR_BAD_IMAGE, "The metadata is corrupt: %s.", cause);
}

static bool read_tables(Metadata *md, Bytes stream, Error *err)
{
    BlobReader reader = blob_reader(stream);
    blob_take(&reader, 4);
    md->schema_version = (uint16_t)blob_fixed(&reader, 2);
    unsigned heap_flags = (uint8_t)blob_fixed(&reader, 2);
    uint64_t present = blob_fixed(&reader, 8);
    md->sorted = blob_fixed(&reader, 8);
    if (present >> TABLE_COUNT)
        return corrupt(err, "it has tables that ECMA-335 does not define");
    for (size_t table = 0; table < TABLE_COUNT; table++) {
        md->tables[table].count = present >> table & 1 ? (uint32_t)blob_fixed(&reader, 4) : 0;
        if (md->tables[table].count >> 24)
            return corrupt(err, "a table has too many rows");
    }
    if (heap_flags & HEAP_EXTRA_DATA)
        blob_take(&reader, 4);
    md_lay_out(md, heap_flags);
    for (MdTableLayout *table = md->tables; table < md->tables + TABLE_COUNT; table++)
        table->rows = blob_take(&reader, (size_t)table->count * table->row_size).data;
    if (reader.failed)
        return corrupt(err, "the tables do not fit in their stream");
    return md_count(md, TABLE_MODULE) ? true : corrupt(err, "it has no module table");
}

static Bytes read_version(BlobReader *reader)
{
    bool is_metadata = blob_fixed(reader, 4) == METADATA_MAGIC;
    blob_take(reader, 8);
    Bytes version = blob_take(reader, blob_fixed(reader, 4));
    reader->failed |= !is_metadata;
    return version;
}

// Obfuscators add decoys. .NET takes the last stream of a name, but in uncompressed metadata the first, in any case.
static Bytes find_stream(Bytes metadata, const char *wanted, bool is_uncompressed)
{
    Bytes found = { 0 };
    BlobReader reader = blob_reader(metadata);
    read_version(&reader);
    for (size_t streams = blob_fixed(&reader, 4) >> 16; streams && !reader.failed; streams--) {
        size_t offset = blob_fixed(&reader, 4), size = blob_fixed(&reader, 4);
        const char *name = (const char *)reader.next;
        blob_take(&reader, align_up(strnlen(name, blob_remaining(&reader)) + 1, 4));
        if (reader.failed || offset + size > metadata.size || (is_uncompressed ? strcasecmp : strcmp)(name, wanted))
            continue;
        found = (Bytes){ metadata.data + offset, size };
        if (is_uncompressed)
            break;
    }
    return found;
}

Bytes md_stream(Bytes metadata, const char *wanted) { return find_stream(metadata, wanted, false); }

bool md_open(Bytes bytes, Metadata *out, Error *err)
{
    BlobReader reader = blob_reader(bytes);
    Bytes version = read_version(&reader), tables = find_stream(bytes, "#-", true);
    bool is_uncompressed = tables.data || md_stream(bytes, "#Schema").data;
    if (reader.failed)
        return corrupt(err, "its signature is missing");
    *out = (Metadata){ .whole = bytes,
                       .strings = find_stream(bytes, "#Strings", is_uncompressed),
                       .user_strings = find_stream(bytes, "#US", is_uncompressed),
                       .blobs = find_stream(bytes, "#Blob", is_uncompressed),
                       .guids = find_stream(bytes, "#GUID", is_uncompressed),
                       .version =
                           version.size && memchr(version.data, 0, version.size) ? (const char *)version.data : "" };
    if (!tables.data)
        tables = find_stream(bytes, "#~", is_uncompressed);
    if (!tables.data || !out->strings.data)
        return corrupt(err, "a stream is missing, or lies outside it");
    while (out->strings.size && out->strings.data[out->strings.size - 1])
        out->strings.size--; // so that every string is terminated
    return read_tables(out, tables, err);
}

static Bytes heap_entry(Bytes heap, uint32_t offset)
{
    if (offset >= heap.size)
        return (Bytes){ 0 };
    BlobReader reader = blob_reader((Bytes){ heap.data + offset, heap.size - offset });
    return blob_take(&reader, blob_uint(&reader));
}

Bytes md_blob(const Metadata *md, MdColumn column, Token row) { return heap_entry(md->blobs, md_get(md, column, row)); }

Bytes md_user_string(const Metadata *md, Token token)
{
    if (token_table(token) != TABLE_USER_STRING)
        return (Bytes){ 0 };
    Bytes string = heap_entry(md->user_strings, token_row(token));
    string.size &= ~(size_t)1; // drops the final flag byte
    return string;
}

const uint8_t *md_guid(const Metadata *md, MdColumn column, Token row)
{
    static const uint8_t empty[GUID_SIZE];
    size_t index = md_get(md, column, row);
    return index && index * GUID_SIZE <= md->guids.size ? md->guids.data + (index - 1) * GUID_SIZE : empty;
}

MdTable md_column_target(const Metadata *md, MdColumn column) { return md->columns[column].kind; }

Token md_token(const Metadata *md, MdColumn column, Token row)
{
    uint32_t cell = md_get(md, column, row);
    uint8_t kind = md->columns[column].kind;
    if (kind < TABLE_COUNT)
        return token_make(kind, token_row(cell));
    const CodedIndex *coded = &coded_indexes[kind - FIRST_CODED_KIND];
    return token_make(coded->tables[cell & ((1u << coded->tag_bits) - 1)], token_row(cell >> coded->tag_bits));
}

uint32_t md_encode(const Metadata *md, MdColumn column, Token token)
{
    uint8_t kind = md->columns[column].kind;
    if (kind < TABLE_COUNT)
        return token_row(token);
    const CodedIndex *coded = &coded_indexes[kind - FIRST_CODED_KIND];
    for (uint32_t tag = 0; tag < coded->count; tag++)
        if (coded->tables[tag] == token_table(token))
            return token_row(token) << coded->tag_bits | tag;
    return UINT32_MAX;
}

// The column by which each sorted table is sorted.
static bool is_sort_key(MdColumn column)
{
    switch (column) {
    case COL_INTERFACE_IMPL_CLASS:
    case COL_CONSTANT_PARENT:
    case COL_ATTRIBUTE_PARENT:
    case COL_FIELD_MARSHAL_PARENT:
    case COL_CLASS_LAYOUT_PARENT:
    case COL_FIELD_LAYOUT_FIELD:
    case COL_SEMANTICS_OWNER:
    case COL_METHOD_IMPL_CLASS:
    case COL_IMPL_MAP_MEMBER:
    case COL_FIELD_RVA_FIELD:
    case COL_NESTED_CLASS_NESTED:
    case COL_GENERIC_PARAM_OWNER:
    case COL_CONSTRAINT_OWNER:
        return true;
    default:
        return false;
    }
}

// The first row whose cell is at least `key`.
static uint32_t lower_bound(const Metadata *md, MdColumn column, uint32_t key)
{
    uint32_t low = 1, high = md_count(md, md->columns[column].table) + 1;
    while (low < high) {
        uint32_t middle = (low + high) / 2;
        if (md_get(md, column, middle) < key)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

MdSearch md_search(const Metadata *md, MdColumn column, Token key)
{
    MdSearch search = { md, column, md_encode(md, column, key), 1, false };
    search.sorted = (md->sorted >> md->columns[column].table & 1) && is_sort_key(column);
    if (search.sorted)
        search.row = lower_bound(md, column, search.key);
    return search;
}

Token md_next(MdSearch *search)
{
    MdTable table = search->md->columns[search->column].table;
    while (search->row <= md_count(search->md, table)) {
        uint32_t row = search->row++;
        if (md_get(search->md, search->column, row) == search->key)
            return token_make(table, row);
        if (search->sorted)
            break;
    }
    return 0;
}

Token md_find(const Metadata *md, MdColumn column, Token key)
{
    MdSearch search = md_search(md, column, key);
    return md_next(&search);
}

uint32_t md_count_matches(const Metadata *md, MdColumn column, Token key)
{
    uint32_t count = 0;
    for (MdSearch search = md_search(md, column, key); md_next(&search);)
        count++;
    return count;
}

// In uncompressed metadata, a list may be a run of a pointer table, which comes just before the table of members.
static bool has_pointers(const Metadata *md, MdTable members) { return md_count(md, members - 1); }

uint32_t md_follow_pointer(const Metadata *md, MdTable members, uint32_t position)
{
    static const uint8_t columns[] = { [TABLE_FIELD] = COL_FIELD_PTR_ROW,
                                       [TABLE_METHOD] = COL_METHOD_PTR_ROW,
                                       [TABLE_PARAM] = COL_PARAM_PTR_ROW,
                                       [TABLE_EVENT] = COL_EVENT_PTR_ROW,
                                       [TABLE_PROPERTY] = COL_PROPERTY_PTR_ROW };
    return token_row(md_get(md, columns[members], position));
}

MdList md_list(const Metadata *md, MdColumn column, Token owner)
{
    if (md->writer)
        return md_writer_list(md, column, owner);
    MdTable table = md_column_target(md, column);
    bool is_indirect = has_pointers(md, table);
    uint32_t limit = md_count(md, table - is_indirect) + 1, row = token_row(owner), first = md_get(md, column, row);
    uint32_t end = row < md_count(md, md->columns[column].table) ? md_get(md, column, row + 1) : limit;
    return (MdList){ .table = table,
                     .first = first,
                     .count = first && first < end && end <= limit ? end - first : 0,
                     .pointers = is_indirect ? md : NULL };
}

Token md_list_owner(const Metadata *md, MdColumn column, Token member)
{
    if (md->writer)
        return md_writer_list_owner(md, column, member);
    MdTable table = md_column_target(md, column);
    uint32_t position = token_row(member);
    if (has_pointers(md, table))
        position = md_list_index((MdList){ table, 1, md_count(md, table - 1), NULL, md }, member) + 1;
    return token_make(md->columns[column].table, lower_bound(md, column, position + 1) - 1);
}

uint32_t md_list_index(MdList list, Token member)
{
    if (!list.rows && !list.pointers)
        return (uint32_t)min_size(token_row(member) - list.first, list.count);
    uint32_t index = 0;
    while (index < list.count && token_row(md_list_at(list, index)) != token_row(member))
        index++;
    return index;
}

MdName md_type_name(const Metadata *md, Token type)
{
    switch (token_table(type)) {
    case TABLE_TYPE_DEF:
        return (MdName){ md_string(md, COL_TYPE_DEF_NAMESPACE, type), md_string(md, COL_TYPE_DEF_NAME, type) };
    case TABLE_TYPE_REF:
        return (MdName){ md_string(md, COL_TYPE_REF_NAMESPACE, type), md_string(md, COL_TYPE_REF_NAME, type) };
    case TABLE_EXPORTED_TYPE:
        return (MdName){ md_string(md, COL_EXPORTED_TYPE_NAMESPACE, type),
                         md_string(md, COL_EXPORTED_TYPE_NAME, type) };
    default:
        return (MdName){ "", "" };
    }
}

Token md_enclosing_type(const Metadata *md, Token type_def)
{
    if ((md_get(md, COL_TYPE_DEF_FLAGS, type_def) & TYPEDEF_VISIBILITY_MASK) < TYPEDEF_NESTED_PUBLIC)
        return 0;
    Token nesting = md_find(md, COL_NESTED_CLASS_NESTED, type_def);
    return nesting ? md_token(md, COL_NESTED_CLASS_ENCLOSING, nesting) : 0;
}

MdName md_outermost_name(const Metadata *md, Token type_def)
{
    for (Token enclosing; (enclosing = md_enclosing_type(md, type_def));)
        type_def = enclosing;
    return md_type_name(md, type_def);
}

Token md_find_attribute(const Metadata *md, Token owner, const char *space, const char *name)
{
    MdSearch search = md_search(md, COL_ATTRIBUTE_PARENT, owner);
    for (Token attribute; (attribute = md_next(&search));) {
        Token constructor = md_token(md, COL_ATTRIBUTE_CONSTRUCTOR, attribute);
        Token type = token_table(constructor) == TABLE_METHOD ? md_list_owner(md, COL_TYPE_DEF_METHODS, constructor)
                                                              : md_token(md, COL_MEMBER_REF_PARENT, constructor);
        if (md_name_is(md_type_name(md, type), space, name))
            return attribute;
    }
    return 0;
}
