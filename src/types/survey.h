// What an assembly refers to and cannot have. Nothing is run.
#pragma once
#include "types/member.h"

typedef struct {
    // `kind` is "assembly", "type" or "member". Something that is missing is reported once, and not its parts.
    void (*report)(void *context, const Module *user, const char *kind, const char *name, const char *reason);
    // For each [DllImport].
    void (*note_import)(void *context, Module *user, Token import);
    // Whether the runtime has a body of its own for the method.
    bool (*is_replaced)(const Method *method);
    void *context;
} Surveyor;

// Goes on to each assembly of the program's own that it refers to.
void survey_references(Module *program, const Surveyor *surveyor);
