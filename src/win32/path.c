// Between Windows's paths and Linux's.
#include "base/file.h"
#include "win32/windows.h"
#include <ctype.h>
#include <strings.h>
#include <unistd.h>

static char *with_separator(Arena *arena, const char *path, char separator)
{
    char *copy = arena_copy_text(arena, path);
    for (char *at = copy; (at = strpbrk(at, "/\\"));)
        *at++ = separator;
    return copy;
}

static bool has_drive(const char *path) { return isalpha((unsigned char)*path) && path[1] == ':'; }

const char *path_from_windows(Arena *arena, const char *given)
{
    const char *path = with_separator(arena, given, '/');
    path += text_starts_with(path, "//?/") || text_starts_with(path, "//./") ? 4 : 0;
    if (!strcasecmp(path, "nul"))
        return "/dev/null";
    if (!strcasecmp(path, "con") || !strcasecmp(path, "conin$") || !strcasecmp(path, "conout$"))
        return "/dev/tty";
    if (has_drive(path))
        path = toupper(*path) != 'Z' ? "" : path[2] ? path + 2 : ".";
    return text_starts_with(given, "\\\\") && text_starts_with(path, "//") ? "" : path_match_case(arena, path);
}

const char *path_to_windows(Arena *arena, const char *path)
{
    return arena_join(arena, *path == '/' ? "Z:" : "", "", with_separator(arena, path, '\\'));
}

const char *path_full_windows(Arena *arena, const char *given)
{
    const char *path = with_separator(arena, given, '\\'),
               *drive = has_drive(path) ? arena_format(arena, "%.2s", path) : "Z:";
    if (text_starts_with(path, "\\\\"))
        return path;
    path += has_drive(path) ? 2 : 0;
    if (*path != '\\')
        path =
            arena_join(arena, toupper(*drive) == 'Z' ? with_separator(arena, path_resolve(arena, ".") ?: "", '\\') : "",
                       *path ? "\\" : "", path);
    char *full = arena_alloc(arena, strlen(path) + 4), *root = stpcpy(full, drive), *end = root;
    for (const char *rest = path, *part; (part = list_next(arena, &rest, '\\'));)
        if (text_equal(part, ".."))
            end = memrchr(root, '\\', (size_t)(end - root)) ?: root;
        else if (!text_equal(part, "."))
            end = stpcpy(stpcpy(end, "\\"), part);
    stpcpy(end, end == root || path_has_extension(path, "\\") ? "\\" : "");
    return full;
}
