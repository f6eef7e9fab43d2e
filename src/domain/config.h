// A .NET Framework configuration file, as far as the runtime itself reads it.
#pragma once
#include "base/arena.h"
#include "base/error.h"

typedef struct {
    VECTOR(const char *) private_paths; // each may be a list, separated by semicolons
    VECTOR(const char *) supported_runtimes;
} Config;

// A file that does not exist is an empty one.
[[nodiscard]] bool config_read(const char *path, Arena *arena, Config *out, Error *err);
