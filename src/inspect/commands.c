#include "inspect/commands.h"
#include <ctype.h>
#include <stdarg.h>
#include <stdio.h>
#include <strings.h>

void *request_fail(Request *request, const char *format, ...)
{
    char message[512];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(message, sizeof message, format, arguments);
    va_end(arguments);
    json_object_put(request->reply);
    json_add_text(request->reply = json_object_new_object(), "Error", message);
    request->has_failed = true;
    return NULL;
}

void json_add_address(json_object *parent, const char *name, const void *address)
{
    char text[24];
    snprintf(text, sizeof text, "0x%lx", (uintptr_t)address);
    json_add_text(parent, name, text);
}

void json_add_type(json_object *parent, const char *name, const Type *type)
{
    SCOPED_TEXT(text);
    text_add(&text, type->is_proxy ? "proxy for " : "");
    type_format(&text, type->is_proxy ? type->parent : type, NAME_NAMESPACE);
    json_add_text(parent, name, text.chars);
}

static const char *take_words(Request *request, const char *option, uint32_t count)
{
    for (uint32_t i = 0; i + count <= request->words.count; i++) {
        if (strcasecmp(request->words.items[i], option) != 0)
            continue;
        const char *last = request->words.items[i + count - 1];
        request->words.count -= count;
        memmove(&request->words.items[i], &request->words.items[i + count], (request->words.count - i) * sizeof last);
        return last;
    }
    return NULL;
}

bool request_flag(Request *request, const char *flag) { return take_words(request, flag, 1); }
const char *request_option(Request *request, const char *option) { return take_words(request, option, 2); }

// Each of these leaves the cursor NULL on failure.
static uintptr_t read_sum(const char **cursor);

static uintptr_t read_term(const char **cursor)
{
    const char *at = *cursor;
    bool reads = !strncasecmp(at, "poi(", 4);
    if (reads || *at == '(') {
        *cursor = strchr(at, '(') + 1;
        uintptr_t value = read_sum(cursor);
        *cursor = *cursor && **cursor == ')' ? *cursor + 1 : NULL;
        return reads && *cursor ? read_u64((void *)value) : value;
    }
    bool is_decimal = !strncasecmp(at, "0n", 2);
    char *end;
    at += is_decimal ? 2 : 0;
    uintptr_t value = strtoull(at, &end, is_decimal ? 10 : 16);
    *cursor = end > at ? end : NULL;
    return value;
}

static uintptr_t read_product(const char **cursor)
{
    uintptr_t value = read_term(cursor);
    while (*cursor && (**cursor == '*' || **cursor == '/')) {
        bool divides = *(*cursor)++ == '/';
        uintptr_t operand = read_term(cursor);
        if (divides && !operand)
            *cursor = NULL;
        else
            value = divides ? value / operand : value * operand;
    }
    return value;
}

static uintptr_t read_sum(const char **cursor)
{
    uintptr_t value = read_product(cursor);
    while (*cursor && (**cursor == '+' || **cursor == '-'))
        value = *(*cursor)++ == '+' ? value + read_product(cursor) : value - read_product(cursor);
    return value;
}

bool request_evaluate(Request *request, const char *expression, uintptr_t *out)
{
    const char *cursor = expression;
    *out = read_sum(&cursor);
    return (cursor && !*cursor) || request_fail(request, "'%s' is not an address or an expression.", expression);
}

static void describe_expression(Request *request)
{
    SCOPED_TEXT(expression);
    FOR_EACH (word, request->words)
        text_add(&expression, *word);
    uintptr_t value;
    if (!request_evaluate(request, text_string(&expression), &value))
        return;
    json_add_address(request->reply, "Value", (void *)value);
    json_add_number(request->reply, "Decimal", (int64_t)value);
}

static void describe_dq(Request *request)
{
    enum { USUAL_COUNT = 8, MOST = 4096 };
    uintptr_t address, count = USUAL_COUNT;
    const char *length = request->words.count > 1 ? request->words.items[1] : NULL;
    if (!request_evaluate(request, request->words.items[0], &address) ||
        (length && !request_evaluate(request, length + (tolower(*length) == 'l'), &count)))
        return;
    if (count > MOST)
        return (void)request_fail(request, "dq shows at most 0x%x words.", MOST);
    json_object *words = json_add_list(request->reply, "Words");
    for (; count--; address += sizeof(uint64_t)) {
        json_object *row = json_add_row(words);
        json_add_address(row, "Address", (void *)address);
        json_add_text(row, "Value", arena_format(&request->arena, "0x%016lx", read_u64((void *)address)));
    }
}

static void prepare_help(Request *request);

enum { ANY = UINT8_MAX };
static const Command commands[] = {
    { "name2ee", "MODULE!NAME", "The descriptor and code address of a method or type. * is any module.", 1, 2,
      prepare_name2ee, describe_found, false },
    { "token2ee", "MODULE TOKEN", "The same, by metadata token", 2, 2, prepare_token2ee, describe_found, false },
    { "dumpmd", "METHOD", "A method descriptor", 1, 1, prepare_named, describe_dumpmd, false },
    { "dumpmt", "[-md] TYPE", "A method table, and with -md its methods", 1, 2, prepare_named, describe_dumpmt, false },
    { "ip2md", "ADDRESS", "The method that has code or its precode there", 1, 1, NULL, describe_ip2md, false },
    { "u", "METHOD | ADDRESS", "Disassembles a method or a precode", 1, 1, prepare_named, describe_u, false },
    { "dumpil", "METHOD", "A method's IL", 1, 1, prepare_named, describe_dumpil, false },
    { "dq", "ADDRESS [Lcount]", "Memory, in 64-bit words", 1, 2, NULL, describe_dq, false },
    { "?", "EXPRESSION", "Evaluates + - * / and poi(). Numbers are hexadecimal, or decimal after 0n.", 1, ANY, NULL,
      describe_expression, false },
    { "bpmd", "METHOD | -md ADDRESS | -clearall", "Stops at each call of a method", 1, 2, prepare_bpmd, NULL, true },
    { "g", "", "Goes on until a breakpoint, Ctrl+C or the end", 0, 0, NULL, NULL, true },
    { "threads", "", "The threads, and what each is waiting for", 0, 0, NULL, describe_threads, false },
    { "clrstack", "[THREAD | -all]", "A managed stack, with source lines", 0, 1, NULL, describe_clrstack, false },
    { "dumpdomain", "", "The domains, their assemblies and the threads inside", 0, 0, NULL, describe_dumpdomain,
      false },
    { "eeheap", "", "The loader heaps and GC heaps", 0, 0, NULL, describe_eeheap, false },
    { "dumpheap", "[-stat] [-type TEXT] [-mt TYPE]", "Objects, and their totals by type", 0, 5, NULL, describe_dumpheap,
      false },
    { "dumpobj", "OBJECT", "An object and its fields", 1, 1, NULL, describe_dumpobj, false },
    { "gcroot", "OBJECT", "What keeps an object alive", 1, 1, NULL, describe_gcroot, false },
    { "pe", "[OBJECT]", "An exception, or the last that was thrown", 0, 1, NULL, describe_pe, false },
    { "lm", "", "The module table", 0, 0, NULL, describe_lm, false },
    { "stats", "", "The totals that 'cloister top' shows", 0, 0, prepare_stats, NULL, false },
    { "help", "[COMMAND]", "This list. A METHOD or TYPE is an address or MODULE!NAME.", 0, 1, prepare_help, NULL,
      false },
};

static void prepare_help(Request *request)
{
    json_object *list = json_add_list(request->reply, "Commands");
    for (const Command *command = commands; command < commands + COUNT_OF(commands); command++) {
        if (request->words.count &&
            strcasecmp(request->words.items[0] + (*request->words.items[0] == '!'), command->name) != 0)
            continue;
        json_object *row = json_add_row(list);
        json_add_text(row, "Command", command->name);
        json_add_text(row, "Arguments", command->arguments);
        json_add_text(row, "Purpose", command->summary);
    }
    if (!json_count(list))
        request_fail(request, "There is no command '%s'.", request->words.items[0]);
}

const Command *request_parse(Request *request, const char *line)
{
    static const char *const aliases[][2] = {
        { "do", "dumpobj" }, { "printexception", "pe" }, { "clrthreads", "threads" }, { "clru", "u" }
    };
    line += strspn(line, " ");
    line += *line == '!';
    const char *name = *line == '?' ? (line++, "?") : list_next(&request->arena, &line, ' ') ?: "help";
    for (const char *word; (word = list_next(&request->arena, &line, ' '));)
        VECTOR_PUSH(&request->arena, request->words, word);
    for (size_t i = 0; i < COUNT_OF(aliases); i++)
        name = strcasecmp(name, aliases[i][0]) ? name : aliases[i][1];
    for (const Command *command = commands; command < commands + COUNT_OF(commands); command++)
        if (!strcasecmp(name, command->name))
            return request->words.count >= command->least && request->words.count <= command->most
                       ? command
                       : request_fail(request, "Usage: %s %s", command->name, command->arguments);
    return request_fail(request, "There is no command '%s'. 'help' lists them.", name);
}
