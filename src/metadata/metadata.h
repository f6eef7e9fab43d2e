// ECMA-335 metadata: tables and heaps.
// Bounds: no accessor reads outside the metadata. A row that does not exist reads as zero, and a bad heap index as
//         an empty string or blob, so corruption surfaces as a failure to resolve something.
// Threads: reading needs no lock. Writers (metadata/writer.h) only append, and never move what exists.
#pragma once
#include "base/os.h"
#include "metadata/schema.h"

typedef uint32_t Token;

static inline Token token_make(MdTable table, uint32_t row) { return (uint32_t)table << 24 | row; }
static inline MdTable token_table(Token token) { return (MdTable)(token >> 24); }
static inline uint32_t token_row(Token token) { return token & 0xFFFFFF; }

typedef struct {
    uint8_t table, offset, width, kind;
} MdColumnLayout;

typedef struct {
    const uint8_t *rows;
    uint32_t count, row_size;
} MdTableLayout;

typedef struct {
    MdTableLayout tables[TABLE_COUNT];
    MdColumnLayout columns[COLUMN_COUNT];
    uint64_t sorted; // a bit for each table
    Bytes whole, strings, user_strings, blobs, guids;
    const char *version;
    uint16_t schema_version;
    struct MdWriter *writer; // NULL unless the metadata can grow
} Metadata;

[[nodiscard]] bool md_open(Bytes bytes, Metadata *out, Error *err);

// Empty if there is none of that name.
Bytes md_stream(Bytes metadata, const char *wanted);

static inline uint32_t md_count(const Metadata *md, MdTable table) { return md->tables[table].count; }

static inline bool md_is_valid(const Metadata *md, Token token)
{
    return token_table(token) < TABLE_COUNT && token_row(token) - 1 < md_count(md, token_table(token));
}

// The cell as stored. `row` may be a row number or a token.
static inline uint32_t md_get(const Metadata *md, MdColumn column, Token row)
{
    MdColumnLayout layout = md->columns[column];
    const MdTableLayout *table = &md->tables[layout.table];
    size_t index = token_row(row) - 1;
    if (UNLIKELY(index >= table->count))
        return 0;
    const uint8_t *cell = table->rows + index * table->row_size + layout.offset;
    return layout.width == 2 ? read_u16(cell) : read_u32(cell);
}

static inline const char *md_string(const Metadata *md, MdColumn column, Token row)
{
    uint32_t offset = md_get(md, column, row);
    return offset < md->strings.size ? (const char *)md->strings.data + offset : "";
}

Bytes md_blob(const Metadata *md, MdColumn column, Token row);
// A row or coded index, as a token.
Token md_token(const Metadata *md, MdColumn column, Token row);
// The cell that would refer to `token`, or UINT32_MAX if the column cannot.
uint32_t md_encode(const Metadata *md, MdColumn column, Token token);
const uint8_t *md_guid(const Metadata *md, MdColumn column, Token row);
// UTF-16, perhaps unaligned. The data is NULL for a bad token.
Bytes md_user_string(const Metadata *md, Token token);

// The rows whose `column` refers to one token.
typedef struct {
    const Metadata *md;
    MdColumn column;
    uint32_t key, row;
    bool sorted;
} MdSearch;

MdSearch md_search(const Metadata *md, MdColumn column, Token key);
Token md_next(MdSearch *search); // 0 at the end
Token md_find(const Metadata *md, MdColumn column, Token key);
uint32_t md_count_matches(const Metadata *md, MdColumn column, Token key);

// The members that a row owns through a list column, such as a type's methods.
typedef struct {
    MdTable table;
    uint32_t first, count;
    const uint32_t *rows;     // NULL when the rows are consecutive
    const Metadata *pointers; // NULL unless they are rows of its pointer table
} MdList;

MdList md_list(const Metadata *md, MdColumn column, Token owner);
Token md_list_owner(const Metadata *md, MdColumn column, Token member);
uint32_t md_list_index(MdList list, Token member); // list.count if absent
uint32_t md_follow_pointer(const Metadata *md, MdTable members, uint32_t position);

static inline Token md_list_at(MdList list, uint32_t index)
{
    if (UNLIKELY(list.pointers))
        return token_make(list.table, md_follow_pointer(list.pointers, list.table, list.first + index));
    return token_make(list.table, list.rows ? list.rows[index] : list.first + index);
}

// The namespace and name of a TypeDef, TypeRef or ExportedType.
typedef struct {
    const char *space, *name;
} MdName;

MdName md_type_name(const Metadata *md, Token type);
Token md_enclosing_type(const Metadata *md, Token type_def); // 0 at the top level
MdName md_outermost_name(const Metadata *md, Token type_def);

static inline bool md_name_is(MdName name, const char *space, const char *simple)
{
    return text_equal(name.name, simple) && text_equal(name.space, space);
}

// The first custom attribute of that type on `owner`, or 0.
Token md_find_attribute(const Metadata *md, Token owner, const char *space, const char *name);

// For metadata/ alone: computes the column layout from the row counts.
enum { MD_WIDE_STRINGS = 1, MD_WIDE_GUIDS = 2, MD_WIDE_BLOBS = 4, MD_WIDE_EVERYTHING = 0x100 };
void md_lay_out(Metadata *md, unsigned wide);
MdTable md_column_target(const Metadata *md, MdColumn column);
