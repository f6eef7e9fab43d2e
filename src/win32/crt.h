// The C runtime, which stands for msvcrt and the Universal CRT. Its functions report through Linux's errno, which the
// gate translates.
#pragma once
#include "win32/api.h"
#include <errno.h>
#include <stdio.h>

enum { CRT_TEXT = 0x4000, CRT_BINARY = 0x8000 };

// A variable that the guest can address. The function gives that address.
#define CRT_VARIABLE(name, size, ...)      \
    static void *name(void)                \
    {                                      \
        static void *memory;               \
        if (!memory) {                     \
            void *fresh = guest_new(size); \
            __VA_ARGS__;                   \
            memory = fresh;                \
        }                                  \
        return memory;                     \
    }

// crt_start.c
int32_t crt_errno_from(int code);
// Whether the program has a handler for it, or ignores it. The number is the C runtime's.
bool crt_deliver_signal(int number);
int32_t crt_default_mode(void);

// crt_io.c
int crt_open(const char *path, int32_t flags, int32_t permissions);
bool crt_is_text(int descriptor);
int32_t crt_set_mode(int descriptor, int32_t mode);
// Each line feed gains a carriage return.
void crt_add_returns(Text *out, const char *text, size_t size);

// crt_stdio.c. A stream is the guest's FILE.
void *crt_stream(uint32_t index);
FILE *crt_file(void *stream);
bool crt_write(void *stream, const void *data, size_t size);

// crt_format.c
// The Universal CRT's options.
enum {
    FORMAT_TRUNCATES = 2,
    FORMAT_WIDE_BY_DEFAULT = 4,
    FORMAT_OLD_INFINITY = 8,
    FORMAT_LONG_EXPONENTS = 16,
    FORMAT_LEGACY = 4 | 8 | 16
};
void crt_format(Text *out, const char *format, const void *arguments, uint64_t options);
