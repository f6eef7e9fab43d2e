// printf and scanf. Microsoft's conversions are translated, one at a time, for the C library to carry out.
#include "win32/crt.h"
#include "win32/text.h"
#include <ctype.h>
#include <math.h>
#include <unistd.h>

typedef struct {
    char flags[8], letter;
    int width, precision; // -1 if not given
    size_t size;          // of an integer
    char length;          // h, l or 0
} Conversion;

static uint64_t take(const uint8_t **arguments, size_t size)
{
    uint64_t value = 0;
    memcpy(&value, *arguments, size);
    *arguments += max_size(size, word_size);
    return value;
}

static int read_count(const char **format, const uint8_t **arguments)
{
    if (**format == '*')
        return ++*format, (int)take(arguments, sizeof(int32_t));
    return isdigit((unsigned char)**format) ? (int)strtol(*format, (char **)format, 10) : 0;
}

static const char *read_size(const char *at, Conversion *c)
{
    static const struct {
        char prefix[4];
        uint8_t size;
    } prefixes[] = { { "I64", 8 }, { "I32", 4 }, { "ll", 8 }, { "hh", 1 }, { "h", 2 }, { "l", 4 }, { "w", 4 },
                     { "L", 4 },   { "j", 8 },   { "I", 0 },  { "z", 0 },  { "t", 0 }, { "", 4 } };
    size_t i = 0;
    while (!text_starts_with(at, prefixes[i].prefix))
        i++;
    c->length = *prefixes[i].prefix == 'h' ? 'h' : *prefixes[i].prefix && strchr("lwL", *at) ? 'l' : 0;
    at += strlen(prefixes[i].prefix);
    c->size = *at == 'p' ? word_size : prefixes[i].size ?: word_size;
    return at + ((c->letter = *at) != 0);
}

static const char *read_conversion(const char *at, const uint8_t **arguments, Conversion *c)
{
    *c = (Conversion){ .precision = -1 };
    for (; *at && strchr("-+ #0", *at); at++)
        if (!strchr(c->flags, *at))
            c->flags[strlen(c->flags)] = *at;
    if ((c->width = read_count(&at, arguments)) < 0)
        c->flags[strlen(c->flags)] = '-', c->width = -c->width;
    if (*at == '.')
        c->precision = (at++, read_count(&at, arguments));
    return read_size(at, c);
}

static void add_padded(Text *out, const Conversion *c, const char *text, size_t size, size_t length)
{
    size_t padding = (size_t)c->width - min_size((size_t)c->width, length);
    bool on_right = strchr(c->flags, '-'), with_zeroes = !on_right && strchr(c->flags, '0');
    if (with_zeroes && size && !strchr("sScC", c->letter) && strchr("+- ", *text))
        text_add_bytes(out, text++, 1), size--;
    for (; !on_right && padding; padding--)
        text_add(out, with_zeroes ? "0" : " ");
    text_add_bytes(out, text, size);
    for (; padding; padding--)
        text_add(out, " ");
}

static bool is_wide(const Conversion *c, uint64_t options)
{
    return c->length ? c->length == 'l'
                     : !!isupper(c->letter) != (call_unit_size() > 1 && (options & FORMAT_WIDE_BY_DEFAULT));
}

static void add_string(Text *out, const Conversion *c, const void *text, size_t count, bool wide)
{
    SCOPED_TEXT(utf8);
    if (wide)
        text_add_utf16(&utf8, text, count);
    add_padded(out, c, wide ? text_string(&utf8) : text, wide ? utf8.length : count, count);
}

static void add_real(Text *out, const Conversion *c, double value, uint64_t options)
{
    SCOPED_TEXT(text);
    if (!isfinite(value) && (options & FORMAT_OLD_INFINITY))
        text_format(&text, "%s1.%.*s", signbit(value) ? "-" : "",
                    tolower(c->letter) == 'g' ? (isinf(value) || signbit(value) ? 4 : 5)
                    : c->precision < 0        ? 6
                                              : c->precision,
                    isinf(value)     ? "#INF00"
                    : signbit(value) ? "#IND00"
                                     : "#QNAN0");
    else
        text_format(&text, arena_format(call_arena(), "%%%s.*%c", c->flags, c->letter), c->precision, value);
    if ((options & FORMAT_LONG_EXPONENTS) && tolower(c->letter) != 'a' && text.length > 4 &&
        tolower(text.chars[text.length - 4]) == 'e') {
        text_add(&text, "0");
        memmove(text.chars + text.length - 2, text.chars + text.length - 3, 2);
        text.chars[text.length - 3] = '0';
    }
    add_padded(out, c, text.chars, text.length, text.length);
}

static void add_integer(Text *out, const Conversion *c, uint64_t value)
{
    char format[sizeof c->flags + 8], buffer[64];
    int spare_bits = c->letter == 'd' || c->letter == 'i' ? 64 - 8 * (int)c->size : 0,
        precision = c->letter == 'p' ? 2 * (int)word_size : c->precision;
    stpcpy(stpcpy(stpcpy(stpcpy(format, "%"), c->flags), "*.*l"), (char[]){ c->letter == 'p' ? 'X' : c->letter, 0 });
    value = (uint64_t)((int64_t)(value << spare_bits) >> spare_bits);
    if (snprintf(buffer, sizeof buffer, format, c->width, precision, value) < (int)sizeof buffer)
        text_add(out, buffer);
    else
        text_format(out, format, c->width, precision, value);
}

static void add_conversion(Text *out, const Conversion *c, const uint8_t **arguments, uint64_t options)
{
    uint64_t value;
    if (strchr("diuoxXp", c->letter)) {
        add_integer(out, c, take(arguments, c->size));
    } else if (strchr("eEfFgGaA", c->letter)) {
        value = take(arguments, sizeof(double));
        add_real(out, c, *(double *)&value, options);
    } else if (tolower(c->letter) == 'c') {
        value = take(arguments, sizeof(char16_t));
        add_string(out, c, &value, 1, is_wide(c, options));
    } else if (tolower(c->letter) == 's') {
        const void *text = (void *)take(arguments, word_size);
        bool wide = text && is_wide(c, options);
        size_t count = 0;
        for (text = text ?: "(null)"; count < (size_t)c->precision && unit_at(text, count, 1 + wide);)
            count++;
        add_string(out, c, text, count, wide);
    } else if (c->letter == 'n') {
        memcpy((void *)take(arguments, word_size), &out->length, c->size);
    } else {
        text_add_bytes(out, &c->letter, 1);
    }
}

void crt_format(Text *out, const char *format, const void *arguments, uint64_t options)
{
    for (const uint8_t *next = arguments; *format;) {
        Conversion c = { 0 };
        size_t plain = strcspn(format, "%");
        text_add_bytes(out, format, plain);
        format = format[plain] ? read_conversion(format + plain + 1, &next, &c) : format + plain;
        if (c.letter)
            add_conversion(out, &c, &next, options);
    }
}

static int32_t print_to_stream(uint64_t options, void *stream, const char *format, UNUSED void *locale,
                               const void *arguments)
{
    SCOPED_TEXT(text);
    crt_format(&text, format, arguments, options);
    return crt_write(stream, text_string(&text), text.length) ? (int32_t)text.length : -1;
}

// Unless it truncates as C's snprintf does, text that fills the buffer has no terminator, and more than that fails.
static int32_t print_to_buffer(uint64_t options, void *buffer, size_t capacity, const char *format, UNUSED void *locale,
                               const void *arguments)
{
    SCOPED_TEXT(text);
    crt_format(&text, format, arguments, options);
    size_t count = text.length, unit = call_unit_size();
    const void *units = unit == 1 ? text_string(&text) : call_encode(text_string(&text), &count);
    if (buffer)
        memcpy(buffer, units, min_size(count + 1, capacity) * unit);
    if (buffer && capacity && count >= capacity && (options & FORMAT_TRUNCATES))
        unit_set(buffer, capacity - 1, unit, 0);
    return !buffer || count <= capacity || (options & FORMAT_TRUNCATES) ? (int32_t)count : -1;
}

static int32_t print_safely(uint64_t options, void *buffer, size_t capacity, const char *format, void *locale,
                            const void *arguments)
{
    int32_t count = print_to_buffer(options | FORMAT_TRUNCATES, buffer, capacity, format, locale, arguments);
    return (size_t)count < capacity ? count : (errno = ERANGE, -1);
}

static int32_t print_some_safely(uint64_t options, void *buffer, size_t capacity, size_t most, const char *format,
                                 void *locale, const void *arguments)
{
    return print_safely(options, buffer, most < capacity ? most + 1 : capacity, format, locale, arguments);
}

static int32_t old_fprintf(void *stream, const char *format, const void *arguments)
{
    return print_to_stream(FORMAT_LEGACY, stream, format, NULL, arguments);
}
static int32_t old_printf(const char *format, const void *arguments)
{
    return old_fprintf(crt_stream(STDOUT_FILENO), format, arguments);
}
static int32_t old_snprintf(void *buffer, size_t capacity, const char *format, const void *arguments)
{
    return print_to_buffer(FORMAT_LEGACY, buffer, capacity, format, NULL, arguments);
}
static int32_t old_sprintf(void *buffer, const char *format, const void *arguments)
{
    return old_snprintf(buffer, INT32_MAX, format, arguments);
}
static int32_t old_count(const char *format, const void *arguments) { return old_snprintf(NULL, 0, format, arguments); }
static int32_t old_sprintf_safely(void *buffer, size_t capacity, const char *format, const void *arguments)
{
    return print_safely(FORMAT_LEGACY, buffer, capacity, format, NULL, arguments);
}

// Gives the same conversion for the C library, followed by %n.
static const char *translate_scan(const char **format, Conversion *c, bool *assigns)
{
    static const char *const integer_sizes[] = { [1] = "hh", [2] = "h", [4] = "", [8] = "l" };
    const char *at = *format + 1, *width = at;
    *assigns = *at != '*';
    at += strspn(at, "*0123456789");
    const char *end = read_size(at, c), *letter = end - (c->letter != 0);
    if (c->letter == '[')
        end = strchrnul(end + (*end == '^') + (end[*end == '^'] == ']'), ']'), end += *end != 0;
    *format = end;
    const char *size = strchr("diuoxXpn", c->letter)                       ? integer_sizes[c->size]
                       : strchr("eEfFgGaA", c->letter) && c->length == 'l' ? "l"
                                                                           : "";
    return arena_format(call_arena(), "%%%.*s%s%.*s%%n", (int)(at - width), width, size, (int)(end - letter),
                        c->letter == 'p' ? "x" : letter);
}

static int32_t scan(FILE *file, const char *format, const uint8_t *arguments)
{
    int32_t assigned = 0;
    for (size_t total = 0; *format;) {
        Conversion c = { 0 };
        bool assigns = false;
        size_t plain = text_starts_with(format, "%%") ? 2 : strcspn(format, "%");
        const char *step =
            plain ? arena_format(call_arena(), "%.*s%%n", (int)plain, format) : translate_scan(&format, &c, &assigns);
        format += plain;
        if (c.letter && strchr("scSC[", c.letter) && is_wide(&c, 0))
            fatal("Cloister's scanf does not read wide strings");
        void *target = assigns ? (void *)take(&arguments, word_size) : NULL;
        int consumed = -1, result = target ? fscanf(file, step, target, &consumed) : fscanf(file, step, &consumed);
        if (consumed < 0)
            return result == EOF && !assigned ? EOF : assigned;
        total += (size_t)consumed;
        if (target && c.letter == 'n')
            memcpy(target, &total, c.size);
        assigned += target && c.letter != 'n';
    }
    return assigned;
}

static int32_t scan_text(UNUSED uint64_t options, const char *text, size_t size, const char *format,
                         UNUSED void *locale, const void *arguments)
{
    FILE *file = fmemopen((void *)text, strnlen(text, size), "r");
    int32_t result = file ? scan(file, format, arguments) : EOF;
    if (file)
        fclose(file);
    return result;
}

static int32_t scan_stream(UNUSED uint64_t options, void *stream, const char *format, UNUSED void *locale,
                           const void *arguments)
{
    return scan(crt_file(stream), format, arguments);
}
static int32_t old_sscanf(const char *text, const char *format, const void *arguments)
{
    return scan_text(0, text, INT32_MAX, format, NULL, arguments);
}
static int32_t old_fscanf(void *stream, const char *format, const void *arguments)
{
    return scan(crt_file(stream), format, arguments);
}
static int32_t old_scanf(const char *format, const void *arguments)
{
    return old_fscanf(crt_stream(STDIN_FILENO), format, arguments);
}

// A va_list is the address of the arguments, so one function serves with a list or without.
#define BOTH_FORMS(kind, prefix, name, parameters, function) \
    kind(prefix name, parameters ".", function), kind(prefix "v" name, parameters "p", function)

const Api crt_format_apis[] = {
    BOTH_FORMS(API, "", "printf", "is", old_printf),
    BOTH_FORMS(WIDE, "", "wprintf", "is", old_printf),
    BOTH_FORMS(API, "", "fprintf", "ips", old_fprintf),
    BOTH_FORMS(WIDE, "", "fwprintf", "ips", old_fprintf),
    BOTH_FORMS(API, "", "sprintf", "ips", old_sprintf),
    BOTH_FORMS(WIDE, "", "swprintf", "ips", old_sprintf),
    BOTH_FORMS(API, "_", "snprintf", "ipps", old_snprintf),
    BOTH_FORMS(WIDE, "_", "snwprintf", "ipps", old_snprintf),
    BOTH_FORMS(API, "_", "scprintf", "is", old_count),
    BOTH_FORMS(WIDE, "_", "scwprintf", "is", old_count),
    BOTH_FORMS(API, "", "sprintf_s", "ipps", old_sprintf_safely),
    BOTH_FORMS(WIDE, "", "swprintf_s", "ipps", old_sprintf_safely),
    API("sscanf", "ipp.", old_sscanf),
    API("fscanf", "ipp.", old_fscanf),
    API("scanf", "ip.", old_scanf),
    API("__stdio_common_vfprintf", "iqpspp", print_to_stream),
    WIDE("__stdio_common_vfwprintf", "iqpspp", print_to_stream),
    API("__stdio_common_vsprintf", "iqppspp", print_to_buffer),
    WIDE("__stdio_common_vswprintf", "iqppspp", print_to_buffer),
    API("__stdio_common_vsprintf_s", "iqppspp", print_safely),
    WIDE("__stdio_common_vswprintf_s", "iqppspp", print_safely),
    API("__stdio_common_vsnprintf_s", "iqpppspp", print_some_safely),
    WIDE("__stdio_common_vsnwprintf_s", "iqpppspp", print_some_safely),
    API("__stdio_common_vsscanf", "iqppppp", scan_text),
    API("__stdio_common_vfscanf", "iqpppp", scan_stream),
    END_OF_APIS,
};
