#include "base/file.h"
#include "base/text.h"
#include <dirent.h>
#include <dlfcn.h>
#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <link.h>
#include <pthread.h>
#include <stdio.h>
#include <strings.h>
#include <sys/stat.h>
#include <unistd.h>
#include <zlib.h>

const char *path_resolve(Arena *arena, const char *path)
{
    char resolved[PATH_MAX];
    return realpath(path, resolved) ? arena_copy_text(arena, resolved) : NULL;
}

const char *path_directory(Arena *arena, const char *path)
{
    const char *slash = strrchr(path, '/');
    return slash ? arena_format(arena, "%.*s", (int)(slash - path), path) : ".";
}

const char *path_without_extension(Arena *arena, const char *path)
{
    char *stem = arena_copy_text(arena, path), *dot = strrchr(basename(stem), '.');
    if (dot)
        *dot = 0;
    return stem;
}

bool path_has_extension(const char *path, const char *extension)
{
    return strlen(path) >= strlen(extension) && !strcasecmp(path + strlen(path) - strlen(extension), extension);
}

static const char *runtime_directory;

static void find_runtime(void)
{
    static Arena arena;
    Dl_info info;
    const struct link_map *map = NULL;
    dladdr1((void *)find_runtime, &info, (void **)&map, RTLD_DL_LINKMAP);
    runtime_directory =
        path_directory(&arena, path_resolve(&arena, map && *map->l_name ? map->l_name : "/proc/self/exe") ?: "");
}

const char *path_of_runtime(void)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, find_runtime);
    return runtime_directory;
}

bool path_make_directories(const char *path, unsigned mode)
{
    if (mkdir(path, mode) == 0 || errno != ENOENT)
        return access(path, F_OK) == 0;
    Arena scratch = { 0 };
    const char *parent = path_directory(&scratch, path);
    bool ok = *parent && !text_equal(parent, path) && path_make_directories(parent, mode) &&
              (mkdir(path, mode) == 0 || errno == EEXIST);
    arena_release(&scratch);
    return ok;
}

static Names read_names(Arena *arena, const char *path, bool skips_folders)
{
    Names names = { 0 };
    DIR *directory = opendir(path);
    if (!directory && errno == ENOMEM)
        fatal("out of memory");
    for (struct dirent *entry; directory && (entry = readdir(directory));)
        if (!skips_folders || entry->d_type != DT_DIR)
            VECTOR_PUSH(arena, names, arena_copy_text(arena, entry->d_name));
    if (directory)
        closedir(directory);
    return names;
}

Names directory_names(Arena *arena, const char *path) { return read_names(arena, path, false); }

const char *const *directory_list(Arena *arena, const char *path, const char *extension)
{
    Names files = { 0 }, names = read_names(arena, *path ? path : "/", true);
    FOR_EACH (name, names)
        if (path_has_extension(*name, extension))
            VECTOR_PUSH(arena, files, arena_join(arena, path, "/", *name));
    VECTOR_PUSH(arena, files, NULL);
    return files.items;
}

const char *path_in_cache(Arena *arena, const char *name, bool makes)
{
    const char *cache = secure_getenv("XDG_CACHE_HOME"), *home = secure_getenv("HOME"),
               *path = cache && *cache == '/' ? arena_format(arena, "%s/cloister/%s", cache, name)
                       : home && *home == '/' ? arena_format(arena, "%s/.cache/cloister/%s", home, name)
                                              : NULL;
    struct stat status;
    if (!path ||
        (stat(path, &status) != 0 && !(makes && path_make_directories(path, S_IRWXU) && stat(path, &status) == 0)))
        return NULL;
    return status.st_uid == geteuid() && !(status.st_mode & (S_IWGRP | S_IWOTH)) ? path : NULL;
}

bool file_write(const char *path, const Bytes *parts, size_t count, unsigned mode, Error *err)
{
    SCOPED_TEXT(temporary);
    text_format(&temporary, "%s.%d.%lx.tmp", path, gettid(), os_nanoseconds());
    int descriptor = open(temporary.chars, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, mode);
    FILE *file = descriptor < 0 ? NULL : fdopen(descriptor, "w");
    bool ok = file;
    for (size_t i = 0; ok && i < count; i++)
        ok = !parts[i].size || fwrite(parts[i].data, parts[i].size, 1, file) == 1;
    ok = ok && fflush(file) == 0 && fdatasync(descriptor) == 0;
    if (file && fclose(file) == 0 && ok && rename(temporary.chars, path) == 0)
        return true;
    error_set(err, ERROR_FILE_LOAD, "Cannot write '%s': %s.", path, strerror(errno));
    if (descriptor >= 0)
        unlink(temporary.chars);
    return false;
}

bool packed_read(Packed packed, const char *name, Bytes *out, Error *err)
{
    enum { HIGHEST_RATIO = 1100 }; // of Deflate
    *out = packed.stored;
    if (!packed.is_compressed)
        return true;
    bool ok = packed.size <= min_size(UINT_MAX, packed.stored.size * HIGHEST_RATIO) && packed.stored.size <= UINT_MAX;
    uint8_t *bytes = ok ? memory_new(packed.size + 1) : NULL;
    z_stream stream = { .next_in = (uint8_t *)packed.stored.data,
                        .avail_in = (unsigned)packed.stored.size,
                        .next_out = bytes,
                        .avail_out = (unsigned)packed.size };
    ok = ok && inflateInit2(&stream, -MAX_WBITS) == Z_OK && inflate(&stream, Z_FINISH) == Z_STREAM_END &&
         !stream.avail_out;
    inflateEnd(&stream);
    if (ok)
        return *out = (Bytes){ bytes, packed.size }, true;
    free(bytes);
    return error_set(err, ERROR_BAD_IMAGE, "'%s' is damaged: it cannot be decompressed.", name);
}

static const char *entry_named(Arena *arena, const char *directory, const char *name)
{
    Names names = directory_names(arena, *directory ? directory : ".");
    FOR_EACH (entry, names)
        if (text_equal_ignoring_case(*entry, name))
            return *entry;
    return NULL;
}

const char *path_match_case(Arena *arena, const char *path)
{
    struct stat status;
    const char *slash = strrchr(path, '/'), *name = slash ? slash + 1 : path;
    if (!*path || lstat(path, &status) == 0 || errno != ENOENT || strlen(path) >= PATH_MAX)
        return path;
    const char *directory =
        slash ? arena_join(arena, path_match_case(arena, path_directory(arena, path)), "", "/") : "";
    return arena_join(arena, directory, "", (*name ? entry_named(arena, directory, name) : NULL) ?: name);
}
