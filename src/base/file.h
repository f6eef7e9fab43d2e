// Paths, and writing files.
#pragma once
#include "base/arena.h"
#include "base/os.h"

// These give NULL, with errno set, if there is no such file.
const char *path_resolve(Arena *arena, const char *path);
// Without the final slash, so that of "/a" is empty.
const char *path_directory(Arena *arena, const char *path);
const char *path_without_extension(Arena *arena, const char *path);
bool path_has_extension(const char *path, const char *extension);
// As Windows would find it: each part that does not exist is replaced by one that differs only in letter case.
const char *path_match_case(Arena *arena, const char *path);
// The folder that holds the runtime's own code, and with it Cloister.dll.
const char *path_of_runtime(void);
// A folder of the user's cache, which it makes if asked to. NULL if there is none that only this user can write.
const char *path_in_cache(Arena *arena, const char *name, bool makes);
// Makes the folders that are missing.
bool path_make_directories(const char *path, unsigned mode);
// Empty if it cannot be read.
Names directory_names(Arena *arena, const char *path);
// The paths of the files there that have the extension, and then NULL.
const char *const *directory_list(Arena *arena, const char *path, const char *extension);

// Replaces the file in one step, so that it is never seen in part.
[[nodiscard]] bool file_write(const char *path, const Bytes *parts, size_t count, unsigned mode, Error *err);

// Bytes that may be compressed with raw Deflate.
typedef struct {
    Bytes stored;
    size_t size;
    bool is_compressed;
    uint64_t stamp; // of the file that they are in
} Packed;

// The stored bytes themselves, or a copy in malloc memory.
[[nodiscard]] bool packed_read(Packed packed, const char *name, Bytes *out, Error *err);
