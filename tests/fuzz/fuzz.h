// What the libFuzzer targets share. FUZZ_FOLDER has the files that fuzz.py has built.
#pragma once
#include "base/upcalls.h"
#include "host/host.h"
#include <stdio.h>
#include <sys/mman.h>
#include <unistd.h>

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

// With no managed code to ask, an assembly is either found or not.
static inline void start_runtime_once(void)
{
    static App app;
    Error err;
    if (host_is_running())
        return;
    if (!app_describe_component(&app, ".", &err) || !host_start(&app, false, &err))
        fatal("%s", err.message);
    upcalls.resolve_assembly = NULL;
    upcalls.assembly_loaded = NULL;
}

static inline const char *fuzz_path(Arena *arena, const char *name)
{
    return arena_join(arena, getenv("FUZZ_FOLDER") ?: ".", "/", name);
}

static inline Bytes fuzz_file(const char *name)
{
    Arena arena = { 0 };
    Bytes bytes;
    Error err;
    if (!os_map_file(fuzz_path(&arena, name), &bytes, &err))
        fatal("%s", err.message);
    arena_release(&arena);
    return bytes;
}

static inline void write_or_die(const char *path, Bytes bytes)
{
    Error err;
    if (!file_write(path, &bytes, 1, 0600, &err))
        fatal("%s", err.message);
}

// An exact fit, so that the sanitizer sees any overrun.
static inline uint8_t *heap_copy(const uint8_t *data, size_t size) { return memcpy(memory_new(size), data, size); }
