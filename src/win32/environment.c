#include "win32/environment.h"
#include "base/lock.h"
#include "win32/api.h"
#include "win32/memory.h"
#include <errno.h>
#include <strings.h>
#include <unistd.h>

static Lock lock;
static Names variables, arguments;

void environment_init(int count, const char *const *given)
{
    for (int i = 0; i < count; i++)
        VECTOR_PUSH(NULL, arguments, given[i]);
    for (char **variable = environ; *variable; variable++)
        VECTOR_PUSH(NULL, variables, guest_copy(*variable, strlen(*variable) + 1));
    Arena arena = { 0 };
    const char *temporary = path_to_windows(&arena, getenv("TMPDIR") ?: "/tmp"), *const usual[][2] = {
        { "TEMP", temporary },
        { "TMP", temporary },
        { "USERPROFILE", path_to_windows(&arena, getenv("HOME") ?: "/") },
        { "USERNAME", getenv("USER") },
        { "OS", "Windows_NT" }
    };
    for (size_t i = 0; i < COUNT_OF(usual); i++)
        if (!environment_get(usual[i][0]) && usual[i][1])
            environment_set(usual[i][0], usual[i][1]);
    arena_release(&arena);
}

static const char **find(const char *name)
{
    size_t length = strlen(name);
    FOR_EACH (variable, variables)
        if (!strncasecmp(*variable, name, length) && (*variable)[length] == '=')
            return variable;
    return NULL;
}

const char *environment_get(const char *name)
{
    SCOPED_LOCK(&lock);
    const char **variable = name ? find(name) : NULL;
    return variable ? *variable + strlen(name) + 1 : NULL;
}

WinBool environment_set(const char *name, const char *value)
{
    if (!name || !*name || strchr(name + 1, '='))
        return errno = EINVAL, win_fail(WIN_INVALID_PARAMETER);
    SCOPED_TEXT(text);
    text_format(&text, "%s=%s", name, value ?: "");
    SCOPED_LOCK(&lock);
    const char **old = find(name);
    if (old) {
        guest_free((void *)*old);
        *old = variables.items[--variables.count];
    }
    if (value)
        VECTOR_PUSH(NULL, variables, guest_copy(text.chars, text.length + 1));
    return true;
}

static void *copy_list(Names strings)
{
    void *list = guest_new((strings.count + 1) * word_size);
    for (uint32_t i = 0; i < strings.count; i++)
        pointer_set(list, i, call_copy_text(strings.items[i]));
    return list;
}

void *environment_variables(void)
{
    SCOPED_LOCK(&lock);
    return copy_list(variables);
}

void *environment_arguments(int32_t *count) { return *count = (int32_t)arguments.count, copy_list(arguments); }

// Backslashes are special only before a quote.
static void add_quoted(Text *line, const char *argument)
{
    const char *quote = *argument && !strpbrk(argument, " \t\n") ? "" : "\"";
    text_add(line, quote);
    for (const char *at = argument; *at; at++) {
        char next = at[strspn(at, "\\")];
        text_format(line, (*at == '\\' && !next && *quote) || next == '"' ? "\\%c" : "%c", *at);
    }
    text_add(line, quote);
}

void *environment_command_line(void)
{
    static void *lines[2];
    SCOPED_TEXT(line);
    void **kept = &lines[call_unit_size() - 1];
    for (uint32_t i = 0; i < arguments.count && !*kept; i++) {
        text_add(&line, i ? " " : "");
        add_quoted(&line, arguments.items[i]);
    }
    return *kept ?: (*kept = call_copy_text(text_string(&line)));
}

static uint32_t get_variable(const char *name, void *buffer, uint32_t capacity)
{
    const char *value = environment_get(name);
    return win_fail(value ? WIN_SUCCESS : WIN_VARIABLE_NOT_FOUND), value ? call_give_text(buffer, capacity, value) : 0;
}

static void *get_block(void)
{
    SCOPED_TEXT(block);
    SCOPED_LOCK(&lock);
    for (uint32_t i = 0; i <= variables.count; i++) {
        size_t count;
        const void *text = call_encode(i < variables.count ? variables.items[i] : "", &count);
        text_add_bytes(&block, text, (count + 1) * call_unit_size());
    }
    return guest_copy(block.chars, block.length);
}

static WinBool free_block(void *block) { return guest_free(block), true; }

static uint32_t expand(const char *text, void *buffer, uint32_t capacity)
{
    SCOPED_TEXT(result);
    while (*text) {
        const char *end = *text == '%' ? strchr(text + 1, '%') : NULL,
                   *value = end ? environment_get(arena_format(call_arena(), "%.*s", (int)(end - text - 1), text + 1))
                                : NULL;
        value ? text_add(&result, value) : text_add_bytes(&result, text, 1);
        text = value ? end + 1 : text + 1;
    }
    uint32_t length = call_give_text(buffer, capacity, text_string(&result));
    return length + (buffer && length < capacity);
}

const Api environment_apis[] = {
    API("GetCommandLine*", "p", environment_command_line),  API("GetEnvironmentVariable*", "ispi", get_variable),
    API("SetEnvironmentVariable*", "iss", environment_set), API("GetEnvironmentStrings*", "p", get_block),
    API("GetEnvironmentStrings", "p", get_block),           API("FreeEnvironmentStrings*", "ip", free_block),
    API("ExpandEnvironmentStrings*", "ispi", expand),       END_OF_APIS,
};
