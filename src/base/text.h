// Building UTF-8 text, and converting it to and from UTF-16. Ill-formed input becomes U+FFFD.
#pragma once
#include "base/base.h"
#include <stdarg.h>

// A zeroed Text is empty. The characters are malloc memory.
typedef struct {
    char *chars;
    size_t length, capacity;
} Text;

void text_add_bytes(Text *text, const char *bytes, size_t length);
void text_add(Text *text, const char *string);
PRINTF(2) void text_format(Text *text, const char *format, ...);
void text_format_list(Text *text, const char *format, va_list args);
// Writes control characters as escapes, so that the text stays one line and cannot drive a terminal.
void text_add_escaped(Text *text, const char *string);
void text_add_utf16(Text *text, const char16_t *units, size_t count);
static inline const char *text_string(const Text *text) { return text->chars ? text->chars : ""; }
void text_free(Text *text);

// A Text that is freed at the end of its scope.
#define SCOPED_TEXT(name) __attribute__((cleanup(text_free))) Text name = { 0 }

// Writes the UTF-16 form to `out` unless it is NULL, and returns its length. That is at most `length`.
size_t utf8_to_utf16(const char *utf8, size_t length, char16_t *out);
size_t utf16_length(const char16_t *terminated);

// One character at a time, as Windows compares names.
bool text_equal_ignoring_case(const char *a, const char *b);
