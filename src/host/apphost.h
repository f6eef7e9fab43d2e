// Reading and writing apphosts, ours and Microsoft's.
#pragma once
#include "base/arena.h"
#include "base/os.h"

// Whether the native executable is an apphost, bound or not.
bool apphost_is_one(Bytes file);
// The path of its DLL, as it was written.
const char *apphost_bound_path(Bytes file, const char *path, Arena *arena, Error *err);

typedef struct {
    const char *app, *output;
    const char *template;       // NULL for ours
    const char *resources_from; // may be NULL
    bool is_gui;
} ApphostOptions;

// Leaves no file behind on failure.
[[nodiscard]] bool apphost_write(const ApphostOptions *options, Arena *arena, Error *err);
