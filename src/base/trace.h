// Logging to standard error, for the areas that CLOISTER_TRACE lists.
#pragma once
#include "base/base.h"

bool trace_is_on(const char *area);
// One line, whatever characters the text has.
PRINTF(2) void trace_write(const char *area, const char *format, ...);

#define TRACE(area, ...)                                                           \
    do {                                                                           \
        static int8_t is_on = -1;                                                  \
        if (UNLIKELY(is_on) && (is_on = (int8_t)(is_on > 0 || trace_is_on(area)))) \
            trace_write(area, __VA_ARGS__);                                        \
    } while (0)
