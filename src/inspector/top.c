// cloister top: a live table of a program's domains.
#include "inspector/connection.h"
#include <unistd.h>

static double number_in(json_object *row, const char *name)
{
    return (double)json_object_get_int64(json_member(row, name));
}

// The rows have the highest id first, and are asked for from the lowest. `*remaining` of them have not been passed.
static json_object *row_with_id(json_object *rows, size_t *remaining, double id)
{
    for (; *remaining; --*remaining) {
        json_object *row = json_object_array_get_idx(rows, *remaining - 1);
        if (number_in(row, "Id") >= id)
            return number_in(row, "Id") == id ? row : NULL;
    }
    return NULL;
}

static void add_figure(json_object *row, const char *name, double figure)
{
    char text[32];
    snprintf(text, sizeof text, "%.1f", figure);
    json_add(row, name, json_object_new_double_s(figure, text));
}

static json_object *make_table(json_object *before, json_object *now, double seconds)
{
    json_object *table = json_object_new_object(), *list = json_add(table, "Domains", json_object_new_array());
    for (size_t i = json_count(now), remaining = json_count(before); i--;) {
        json_object *new = json_object_array_get_idx(now, i),
                    *old = row_with_id(before, &remaining, number_in(new, "Id")),
                    *row = json_add(list, NULL, json_object_new_object());
        json_add(row, "Id", json_object_get(json_member(new, "Id")));
        add_figure(row, "HeapMB", number_in(new, "HeapBytes") / MB);
        add_figure(row, "AllocMB/s",
                   (number_in(new, "AllocatedBytes") - number_in(old, "AllocatedBytes")) / MB / seconds);
        add_figure(row, "CPU%",
                   (number_in(new, "ProcessorNanoseconds") - number_in(old, "ProcessorNanoseconds")) / 1e7 / seconds);
        json_add(row, "Threads", json_object_get(json_member(new, "Threads")));
        json_add(row, "Collections", json_object_get(json_member(new, "Collections")));
        json_add(row, "Name", json_object_get(json_member(new, "Name")));
    }
    return table;
}

int run_top(int count, char **arguments)
{
    Connection connection = { 0 };
    bool as_json = false, is_usable = true;
    long frames = -1;
    for (int i = 0; i < count; i++)
        if (text_equal(arguments[i], "--json"))
            as_json = true;
        else if (text_equal(arguments[i], "-n") && i + 1 < count)
            is_usable &= (frames = parse_process(arguments[++i])) > 0;
        else
            is_usable &= !connection.process && (connection.process = parse_process(arguments[i]));
    if (!is_usable || !connection.process)
        return fputs("Usage: cloister top <pid> [-n <count>] [--json]\n", stderr), 2;
    if (!connection_open(&connection))
        return EXIT_FAILURE;
    json_object *before = connection_ask(&connection, "stats"), *now;
    for (uint64_t then = os_nanoseconds(); frames-- && !sleep(1) && (now = connection_ask(&connection, "stats"));
         before = now) {
        uint64_t time = os_nanoseconds();
        json_object *table =
            make_table(json_member(before, "Domains"), json_member(now, "Domains"), (double)(time - then) / 1e9);
        fputs(!as_json && isatty(STDOUT_FILENO) ? "\033[H\033[J" : "", stdout);
        as_json ? (void)puts(json_compact(table)) : json_print(table);
        fflush(stdout);
        json_object_put(table);
        json_object_put(before);
        then = time;
    }
    json_object_put(before);
    return EXIT_SUCCESS;
}
