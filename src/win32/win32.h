// Native Windows programs, and Windows DLLs in a managed one: what the rest of the runtime needs of them.
#pragma once
#include "base/arena.h"
#include "pe/pe.h"

// Returns only if it cannot be started.
[[nodiscard]] bool win32_run(const char *path, const PeImage *image, int count, const char *const *arguments,
                             Error *err);

// Those of an image and of the DLLs beside it that nothing supplies, each as "library!name". Nothing is run.
[[nodiscard]] bool win32_list_missing(const char *path, Arena *arena, Names *out, Error *err);

// These block, and may run the DLL's code.
bool win32_is_system_library(const char *name);
// A system library by name, or a DLL by path.
void *win32_load(const char *name, Error *err);
void *win32_symbol(void *library, const char *name);
void win32_free(void *library);
