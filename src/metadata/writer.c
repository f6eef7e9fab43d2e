#include "metadata/writer.h"
#include "base/arena.h"

// Heaps and tables grow by copying into an arena that is never released, so a concurrent reader of the old copy
// stays safe. A list column's cell holds an index into `lists`.
typedef VECTOR(uint32_t) Rows;

typedef struct MdWriter {
    Arena arena;
    size_t table_capacity[TABLE_COUNT], strings_capacity, user_strings_capacity, blobs_capacity, guids_capacity,
        data_capacity;
    Bytes data;
    VECTOR(Rows) lists;
    Rows owners[TABLE_COUNT]; // for each member row, the row that owns it
} MdWriter;

static uint8_t *make_room(MdWriter *writer, const uint8_t **data, size_t used, size_t *capacity, size_t more)
{
    if (used + more > *capacity) {
        *capacity = (used + more) * 2;
        uint8_t *grown = arena_alloc(&writer->arena, *capacity);
        if (used)
            memcpy(grown, *data, used);
        PUBLISH(*data, grown);
    }
    return (uint8_t *)*data + used;
}

static uint32_t append(MdWriter *writer, Bytes *heap, size_t *capacity, const void *data, size_t size)
{
    size_t offset = heap->size;
    uint8_t *room = make_room(writer, &heap->data, offset, capacity, size);
    if (data && size)
        memcpy(room, data, size);
    PUBLISH(heap->size, offset + size);
    return (uint32_t)offset;
}

static uint32_t append_length(MdWriter *writer, Bytes *heap, size_t *capacity, size_t length)
{
    uint32_t prefix = __builtin_bswap32((uint32_t)length | 0xC0000000);
    return append(writer, heap, capacity, &prefix, sizeof prefix);
}

void md_create(Metadata *out)
{
    MdWriter *writer = memory_new(sizeof *writer);
    *out = (Metadata){ .writer = writer, .version = "v4.0.30319", .schema_version = 2 };
    md_lay_out(out, MD_WIDE_EVERYTHING);
    // Offset zero means "none" everywhere.
    append(writer, &out->strings, &writer->strings_capacity, NULL, 1);
    append(writer, &out->user_strings, &writer->user_strings_capacity, NULL, 1);
    append(writer, &out->blobs, &writer->blobs_capacity, NULL, 1);
    append(writer, &writer->data, &writer->data_capacity, NULL, 8);
    VECTOR_PUSH(&writer->arena, writer->lists, { 0 });
}

void md_destroy(Metadata *md)
{
    arena_release(&md->writer->arena);
    free(md->writer);
    *md = (Metadata){ 0 };
}

Token md_add_row(Metadata *md, MdTable table)
{
    MdTableLayout *layout = &md->tables[table];
    make_room(md->writer, &layout->rows, (size_t)layout->count * layout->row_size, &md->writer->table_capacity[table],
              layout->row_size);
    PUBLISH(layout->count, layout->count + 1);
    return token_make(table, layout->count);
}

Token md_add_member(Metadata *md, MdColumn list, Token owner)
{
    MdWriter *writer = md->writer;
    MdTable table = md_column_target(md, list);
    if (!md_get(md, list, owner)) {
        VECTOR_PUSH(&writer->arena, writer->lists, { 0 });
        md_set(md, list, owner, writer->lists.count - 1);
    }
    VECTOR_PUSH(&writer->arena, writer->owners[table], token_row(owner));
    Token member = md_add_row(md, table);
    VECTOR_PUSH(&writer->arena, writer->lists.items[md_get(md, list, owner)], token_row(member));
    return member;
}

MdList md_writer_list(const Metadata *md, MdColumn column, Token owner)
{
    const Rows *rows = &md->writer->lists.items[md_get(md, column, owner)];
    return (MdList){ md_column_target(md, column), 0, rows->count, rows->items, NULL };
}

Token md_writer_list_owner(const Metadata *md, MdColumn column, Token member)
{
    const Rows *owners = &md->writer->owners[md_column_target(md, column)];
    uint32_t index = token_row(member) - 1;
    return token_make(md->columns[column].table, index < owners->count ? owners->items[index] : 0);
}

void md_set(Metadata *md, MdColumn column, Token row, uint32_t value)
{
    MdColumnLayout layout = md->columns[column];
    const MdTableLayout *table = &md->tables[layout.table];
    size_t index = token_row(row) - 1;
    if (index < table->count)
        write_u32((uint8_t *)table->rows + index * table->row_size + layout.offset, value);
}

void md_set_token(Metadata *md, MdColumn column, Token row, Token value)
{
    md_set(md, column, row, token_row(value) ? md_encode(md, column, value) : 0);
}

void md_set_string(Metadata *md, MdColumn column, Token row, const char *value)
{
    md_set(md, column, row, append(md->writer, &md->strings, &md->writer->strings_capacity, value, strlen(value) + 1));
}

void md_set_blob(Metadata *md, MdColumn column, Token row, Bytes value)
{
    uint32_t offset = append_length(md->writer, &md->blobs, &md->writer->blobs_capacity, value.size);
    append(md->writer, &md->blobs, &md->writer->blobs_capacity, value.data, value.size);
    md_set(md, column, row, offset);
}

void md_set_guid(Metadata *md, MdColumn column, Token row, const uint8_t value[16])
{
    md_set(md, column, row, append(md->writer, &md->guids, &md->writer->guids_capacity, value, 16) / 16 + 1);
}

Token md_add_user_string(Metadata *md, Bytes utf16)
{
    size_t *capacity = &md->writer->user_strings_capacity;
    uint32_t offset = append_length(md->writer, &md->user_strings, capacity, utf16.size + 1);
    append(md->writer, &md->user_strings, capacity, utf16.data, utf16.size);
    append(md->writer, &md->user_strings, capacity, NULL, 1);
    return token_make(TABLE_USER_STRING, offset);
}

uint32_t md_add_data(Metadata *md, Bytes data)
{
    MdWriter *writer = md->writer;
    uint32_t address = append(writer, &writer->data, &writer->data_capacity, data.data, data.size);
    append(writer, &writer->data, &writer->data_capacity, NULL, align_up(data.size, 8) - data.size);
    return address;
}

Bytes md_data_from(const Metadata *md, uint32_t address)
{
    Bytes data = md->writer->data;
    return address && address < data.size ? (Bytes){ data.data + address, data.size - address } : (Bytes){ 0 };
}
