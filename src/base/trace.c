#include "base/trace.h"
#include "base/text.h"
#include <stdarg.h>
#include <stdio.h>

bool trace_is_on(const char *area)
{
    SCOPED_TEXT(list);
    SCOPED_TEXT(item);
    text_format(&list, ",%s,", getenv("CLOISTER_TRACE") ?: "");
    text_format(&item, ",%s,", area);
    return strcasestr(list.chars, item.chars);
}

void trace_write(const char *area, const char *format, ...)
{
    char *message;
    va_list arguments;
    va_start(arguments, format);
    int length = vasprintf(&message, format, arguments);
    va_end(arguments);
    if (length < 0)
        return;
    SCOPED_TEXT(line);
    text_add_escaped(&line, message);
    fprintf(stderr, "%s: %s\n", area, text_string(&line));
    free(message);
}
