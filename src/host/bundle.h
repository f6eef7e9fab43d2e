// Single-file bundles: an apphost followed by the program's files and a manifest of them.
#pragma once
#include "base/file.h"
#include "base/table.h"

typedef enum {
    BUNDLED_OTHER,
    BUNDLED_ASSEMBLY,
    BUNDLED_NATIVE,
    BUNDLED_DEPS,
    BUNDLED_CONFIG,
    BUNDLED_SYMBOLS
} BundledKind;

typedef struct {
    const char *name; // a relative path
    BundledKind kind;
    Packed contents;
} BundledFile;

typedef struct {
    const char *path, *id;
    VECTOR(BundledFile) files;
    Table by_name;
    bool runs_extracted;
} Bundle;

// Where the apphost says that its manifest is, or 0 if it has none.
uint64_t bundle_manifest_offset(Bytes file);
[[nodiscard]] bool bundle_open(Bytes file, uint64_t stamp, const char *path, Arena *arena, Bundle *out, Error *err);
// NULL if there is no such file, or no bundle.
const BundledFile *bundle_find(const Bundle *bundle, const char *name);
// Writes out the files that cannot be used in place. Leaves *directory NULL if there are none.
[[nodiscard]] bool bundle_extract(const Bundle *bundle, Arena *arena, const char **directory, Error *err);
