#include "base/text.h"
#include <ctype.h>
#include <stdarg.h>
#include <stdio.h>
#include <unicase.h>
#include <unistr.h>

static char *make_room(Text *text, size_t length)
{
    if (text->length + length >= text->capacity) {
        text->capacity = (text->length + length) * 2 + 64;
        text->chars = memory_resize(text->chars, text->capacity);
    }
    char *room = text->chars + text->length;
    text->length += length;
    text->chars[text->length] = 0;
    return room;
}

void text_add_bytes(Text *text, const char *bytes, size_t length)
{
    memcpy(make_room(text, length), length ? bytes : "", length);
}
void text_add(Text *text, const char *string) { text_add_bytes(text, string, strlen(string)); }

void text_format_list(Text *text, const char *format, va_list args)
{
    char *formatted;
    if (vasprintf(&formatted, format, args) < 0)
        fatal("out of memory");
    text_add(text, formatted);
    free(formatted);
}

void text_format(Text *text, const char *format, ...)
{
    va_list args;
    va_start(args, format);
    text_format_list(text, format, args);
    va_end(args);
}

void text_add_escaped(Text *text, const char *string)
{
    for (text_add(text, ""); *string; string++)
        iscntrl((unsigned char)*string) ? text_format(text, "\\x%02x", *string) : text_add_bytes(text, string, 1);
}

void text_add_utf16(Text *text, const char16_t *units, size_t count)
{
    for (size_t i = 0; i < count;) {
        size_t ascii = 0;
        while (i + ascii < count && units[i + ascii] < 0x80)
            ascii++;
        for (char *room = make_room(text, ascii); ascii--;)
            *room++ = (char)units[i++];
        while (i < count && units[i] >= 0x80) {
            ucs4_t character;
            uint8_t bytes[4];
            i += (size_t)u16_mbtouc(&character, units + i, count - i);
            text_add_bytes(text, (char *)bytes, (size_t)u8_uctomb(bytes, character, sizeof bytes));
        }
    }
}

void text_free(Text *text)
{
    free(text->chars);
    *text = (Text){ 0 };
}

// Of the run at the start.
static size_t ascii_length(const char *bytes, size_t size)
{
    const uint64_t high_bits = 0x8080808080808080;
    size_t length = 0;
    while (length + sizeof high_bits <= size && !(read_u64(bytes + length) & high_bits))
        length += sizeof high_bits;
    while (length < size && (uint8_t)bytes[length] < 0x80)
        length++;
    return length;
}

size_t utf8_to_utf16(const char *utf8, size_t length, char16_t *out)
{
    size_t count = 0;
    for (size_t i = 0; i < length;) {
        size_t ascii = ascii_length(utf8 + i, length - i); // long lists of paths are converted at every start
        for (size_t at = 0; out && at < ascii; at++)
            out[count + at] = (uint8_t)utf8[i + at];
        count += ascii;
        if ((i += ascii) == length)
            break;
        ucs4_t character;
        char16_t discarded[2];
        i += (size_t)u8_mbtouc(&character, (const uint8_t *)utf8 + i, length - i);
        count += (size_t)u16_uctomb(out ? out + count : discarded, character, 2);
    }
    return count;
}

size_t utf16_length(const char16_t *terminated) { return u16_strlen(terminated); }

bool text_equal_ignoring_case(const char *a, const char *b)
{
    ucs4_t x, y;
    do {
        a += u8_mbtouc(&x, (const uint8_t *)a, strnlen(a, 3) + 1);
        b += u8_mbtouc(&y, (const uint8_t *)b, strnlen(b, 3) + 1);
    } while (x && x != 0xFFFD && (x == y || uc_toupper(x) == uc_toupper(y)));
    return !x && !y;
}
