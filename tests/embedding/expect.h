#pragma once
#include <cloister.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define EXPECT(condition) ((condition) ? (void)0 : (fprintf(stderr, "line %d: %s\n", __LINE__, #condition), abort()))
#define INTEGER(value) ((CloisterValue){ CLOISTER_INTEGER, .integer = (value) })
#define STRING(value) ((CloisterValue){ CLOISTER_STRING, .string = (value) })

static inline bool succeeds(CloisterError *error)
{
    if (error)
        fprintf(stderr, "%s\n", error->details);
    return !error;
}

// Whether the description of the error has that text.
static inline bool fails(CloisterError *error, const char *text)
{
    bool matches = error && strstr(error->details, text);
    if (!matches)
        succeeds(error);
    cloister_error_free(error);
    return matches;
}

// Calls a static method of Guest, with one argument or none.
static inline CloisterValue call(CloisterDomain *domain, const char *method, const CloisterValue *argument)
{
    CloisterValue result;
    EXPECT(succeeds(cloister_call_static(domain, "Guest, Guest", method, argument, argument != NULL, &result)));
    return result;
}
