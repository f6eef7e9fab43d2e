// A .NET Framework configuration file, as far as the runtime itself reads it.
#pragma once
#include "base/arena.h"
#include "base/error.h"
#include "types/legacy.h"

typedef struct {
    const char *name, *value;
} Property;

// Its paths are absolute.
typedef struct {
    Names private_paths;
    Names supported_runtimes;
    VECTOR(BindingRule) rules;
    VECTOR(Property) switches; // for AppContext
} Config;

// A file that does not exist is an empty one.
[[nodiscard]] bool config_read(const char *path, const char *base, Arena *arena, Config *out, Error *err);
// The list has semicolons between its folders. It was written for Windows, so either slash and any letter case will do.
void config_add_folders(Arena *arena, const char *base, const char *list, Names *out);
