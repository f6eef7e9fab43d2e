// What a program needs in order to run: its frameworks, its assemblies and its configuration.
#pragma once
#include "base/arena.h"
#include "base/error.h"
#include "domain/create.h"

typedef struct {
    Arena arena;
    const char *path, *directory; // absolute
    const char *corelib_path, *native_directories;
    const char *own_library;
    VECTOR(const char *) assemblies;   // in order of precedence
    uint32_t framework_assembly_count; // these come first
    VECTOR(Property) properties;       // for AppContext
} App;

// Reads the program's runtimeconfig.json, if it has one, and finds the frameworks that it names.
[[nodiscard]] bool app_describe(const char *path, App *out, Error *err);
