// The files that the host offers to the default context. For types/ alone.
#pragma once
#include "types/module.h"

typedef struct {
    const char *path, *name;
    Module *module; // once it has been opened
    bool is_framework, is_referenced;
} TrustedFile;

uint32_t hash_simple_name(const char *name);
TrustedFile *trusted_file(const char *name);
Module *trusted_open(TrustedFile *file, Error *err);
// Marks every file that the module refers to, directly or not.
void trusted_mark_references(Module *module);
