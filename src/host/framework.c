#include "host/framework.h"
#include "base/os.h"
#include "base/text.h"
#include <dirent.h>
#include <limits.h>

static const char supported_version[] = "10.0.";

static const char *newest_in(Arena *arena, const char *root, const char *name)
{
    SCOPED_TEXT(path);
    text_format(&path, "%s/shared/%s/", root, name);
    DIR *directory = opendir(path.chars);
    if (!directory)
        return NULL;
    const char *newest = NULL;
    for (struct dirent *entry; (entry = readdir(directory));) {
        if (!text_starts_with(entry->d_name, supported_version))
            continue;
        // A preview comes before every release.
        int preview_order = newest ? (strchr(newest, '-') != NULL) - (strchr(entry->d_name, '-') != NULL) : 1;
        if (preview_order > 0 || (preview_order == 0 && strverscmp(entry->d_name, newest) > 0))
            newest = arena_copy_text(arena, entry->d_name);
    }
    closedir(directory);
    if (!newest)
        return NULL;
    text_add(&path, newest);
    char resolved[PATH_MAX];
    return realpath(path.chars, resolved) ? arena_copy_text(arena, resolved) : NULL;
}

static const char *beside_dotnet_on_path(Arena *arena, const char *name)
{
    const char *found = NULL;
    for (const char *next = getenv("PATH") ?: ""; *next && !found; next += *next == ':') {
        SCOPED_TEXT(command);
        char resolved[PATH_MAX];
        size_t length = strcspn(next, ":");
        text_format(&command, "%.*s/dotnet", (int)length, next);
        next += length;
        if (os_is_file(command.chars) && realpath(command.chars, resolved)) {
            *strrchr(resolved, '/') = 0;
            found = newest_in(arena, resolved, name);
        }
    }
    return found;
}

const char *framework_find(Arena *arena, const char *name, Error *err)
{
    static const char *const usual_roots[] = { "/usr/share/dotnet", "/usr/lib/dotnet", "/usr/lib64/dotnet",
                                               "/usr/local/share/dotnet", "/opt/dotnet" };
    static const char *const home_roots[] = { ".dotnet", ".local/share/cloister/dotnet/lib/dotnet" };
    const char *root = getenv("DOTNET_ROOT");
    if (root && *root)
        return newest_in(arena, root, name)
                   ?: FAIL(err, ERROR_FILE_NOT_FOUND, "DOTNET_ROOT is '%s', which has no %s %sx.", root, name,
                           supported_version);
    const char *found = beside_dotnet_on_path(arena, name);
    for (size_t i = 0; i < COUNT_OF(usual_roots) && !found; i++)
        found = newest_in(arena, usual_roots[i], name);
    for (size_t i = 0; i < COUNT_OF(home_roots) && !found && getenv("HOME"); i++) {
        SCOPED_TEXT(path);
        text_format(&path, "%s/%s", getenv("HOME"), home_roots[i]);
        found = newest_in(arena, path.chars, name);
    }
    return found
               ?: FAIL(err, ERROR_FILE_NOT_FOUND,
                       "%s %sx is not installed. Install the .NET 10 runtime, or set DOTNET_ROOT to its folder.", name,
                       supported_version);
}
