#include "base/error.h"
#include <stdarg.h>
#include <stdio.h>

#define AS_ROW(id, space, name) [ERROR_##id] = { space, name },
static const struct {
    const char *space, *name;
} exceptions[] = { ERROR_KINDS(AS_ROW) };
#undef AS_ROW

const char *error_exception_namespace(ErrorKind kind) { return exceptions[kind].space; }
const char *error_exception_name(ErrorKind kind) { return exceptions[kind].name; }

bool error_set_kind(Error *err, ErrorKind kind)
{
    err->kind = kind;
    err->thrown = NULL;
    err->message[0] = err->subject[0] = 0;
    return false;
}

bool error_set(Error *err, ErrorKind kind, const char *format, ...)
{
    char message[sizeof err->message]; // the arguments may quote the previous message
    va_list args;
    va_start(args, format);
    vsnprintf(message, sizeof message, format, args);
    va_end(args);
    error_set_kind(err, kind);
    memcpy(err->message, message, sizeof message);
    return false;
}

void error_set_subject(Error *err, const char *subject) { snprintf(err->subject, sizeof err->subject, "%s", subject); }

void fatal(const char *format, ...)
{
    va_list args;
    va_start(args, format);
    fputs("cloister: fatal: ", stderr);
    vfprintf(stderr, format, args);
    fputc('\n', stderr);
    va_end(args);
    abort();
}
