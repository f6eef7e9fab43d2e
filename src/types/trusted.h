// The files that the host offers to the default context. For types/, and for native images.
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

typedef VECTOR(TrustedFile *) TrustedFiles;
// The caller frees the items of these. The second leaves out the frameworks and satellites.
TrustedFiles trusted_opened(void);
TrustedFiles trusted_of_program(void);
[[nodiscard]] bool assembly_file_read(const AssemblyFile *file, Bytes *out, uint64_t *stamp, Error *err);
// Joins a module from an image to its file.
void trusted_restore(TrustedFile *file, Module *module, Bytes contents, uint64_t stamp);
