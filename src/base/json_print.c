// A JSON object, for people: a line for each member, and a table for a list of plain objects.
#include "base/arena.h"
#include "base/json.h"
#include "base/text.h"
#include <stdio.h>
#include <unistr.h>

enum { INDENT = 2, WIDEST_PADDED_COLUMN = 60 };

static const char blocks_member[] = "Found"; // too wide for a table

static bool is_container(json_object *value)
{
    return json_object_is_type(value, json_type_object) || json_object_is_type(value, json_type_array);
}

static const char *cell(Arena *arena, json_object *value)
{
    SCOPED_TEXT(text);
    text_add_escaped(&text, json_object_get_string(value) ?: "");
    return arena_copy_text(arena, text.chars);
}

static int width_of(const char *text) { return (int)u8_mbsnlen((const uint8_t *)text, strlen(text)); }

typedef struct {
    const char *name;
    int width;
    bool is_number;
} Column;
typedef VECTOR(Column) Columns;

// Empty if the list is not fit to be a table.
static Columns find_columns(Arena *arena, json_object *list)
{
    Columns columns = { 0 };
    for (size_t i = 0; i < json_count(list); i++) {
        uint32_t next = 0; // a column that earlier rows lack goes after this row's last
        FOR_EACH_MEMBER (member, json_object_array_get_idx(list, i)) {
            if (is_container(json_value(member)))
                return (Columns){ 0 };
            uint32_t at = 0;
            while (at < columns.count && !text_equal(columns.items[at].name, json_name(member)))
                at++;
            if (at == columns.count) {
                VECTOR_PUSH(arena, columns,
                            { json_name(member), width_of(json_name(member)),
                              !json_object_is_type(json_value(member), json_type_string) });
                for (; at > next; at--)
                    SWAP(columns.items[at], columns.items[at - 1]);
            }
            columns.items[at].width =
                (int)max_size((size_t)columns.items[at].width,
                              min_size((size_t)width_of(cell(arena, json_value(member))), WIDEST_PADDED_COLUMN));
            next = at + 1;
        }
    }
    return columns;
}

// The heading, if there is no row.
static void print_row(Arena *arena, Columns columns, json_object *row, int indent)
{
    SCOPED_TEXT(line);
    FOR_EACH (column, columns) {
        const char *text = row ? cell(arena, json_member(row, column->name)) : column->name;
        int padding = column->width > width_of(text) ? column->width - width_of(text) : 0;
        text_format(&line, "%*s%s%*s  ", column->is_number ? padding : 0, "", text, column->is_number ? 0 : padding,
                    "");
    }
    while (line.length && line.chars[line.length - 1] == ' ')
        line.length--;
    printf("%*s%.*s\n", indent, "", (int)line.length, text_string(&line));
}

static void print_object(Arena *arena, json_object *object, int indent);

static void print_list(Arena *arena, json_object *list, bool as_blocks, int indent)
{
    Columns columns = as_blocks ? (Columns){ 0 } : find_columns(arena, list);
    if (columns.count)
        print_row(arena, columns, NULL, indent);
    for (size_t i = 0; i < json_count(list); i++) {
        fputs(i && !columns.count ? "\n" : "", stdout);
        columns.count ? print_row(arena, columns, json_object_array_get_idx(list, i), indent)
                      : print_object(arena, json_object_array_get_idx(list, i), indent);
    }
}

static void print_object(Arena *arena, json_object *object, int indent)
{
    FOR_EACH_MEMBER (member, object) {
        json_object *value = json_value(member);
        bool is_list = json_count(value) && is_container(json_object_array_get_idx(value, 0));
        if (is_list && !indent && json_object_object_length(object) == 1) { // its name would add nothing
            print_list(arena, value, text_equal(json_name(member), blocks_member), 0);
            continue;
        }
        SCOPED_TEXT(line);
        text_add_escaped(&line, json_name(member));
        text_format(&line, ":%s%s", is_container(value) ? "" : " ", is_container(value) ? "" : cell(arena, value));
        for (size_t i = 0; !is_list && i < json_count(value); i++)
            text_format(&line, "%s %s", i ? "," : "", cell(arena, json_object_array_get_idx(value, i)));
        printf("%*s%s%s\n", indent, "", line.chars,
               json_object_is_type(value, json_type_array) && !json_count(value) ? " none" : "");
        is_list ? print_list(arena, value, false, indent + INDENT) : print_object(arena, value, indent + INDENT);
    }
}

void json_print(json_object *object)
{
    Arena arena = { 0 };
    print_object(&arena, object, 0);
    arena_release(&arena);
}
