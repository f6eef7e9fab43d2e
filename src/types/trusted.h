// The files that the host offers to the default context. For types/ alone.
#pragma once
#include "types/binder.h"

typedef struct {
    AssemblyFile offer;
    Module *module; // once it has been opened
    bool is_referenced;
} TrustedFile;

TrustedFile *trusted_file(const char *name);
Module *trusted_open(TrustedFile *file, Error *err);
// Marks every file that the module refers to, directly or not.
void trusted_mark_references(Module *module);

// Withdraws every offer but those of the frameworks.
void trusted_forget_program(void);
