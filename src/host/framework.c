#include "host/framework.h"
#include "base/file.h"
#include "base/text.h"
#include "base/trace.h"
#include <limits.h>
#include <stdio.h>
#include <strings.h>

typedef struct {
    Arena *arena;
    FrameworkReference wanted;
    bool is_microsofts;
    Text installed; // every version that was seen
    Framework *out;
} Search;

bool roll_forward_parse(const char *name, RollForward *out)
{
    static const char *const names[] = { "Disable", "LatestPatch", "Minor", "LatestMinor", "Major", "LatestMajor" };
    for (*out = ROLL_DISABLE; *out < COUNT_OF(names); ++*out)
        if (!strcasecmp(name, names[*out]))
            return true;
    return false;
}

static long version_part(const char *version, int index)
{
    for (; index && version[strspn(version, "0123456789")] == '.'; index--)
        version = strchr(version, '.') + 1;
    return index ? 0 : strtol(version, NULL, 10);
}

static int compare_parts(const char *a, const char *b, int count)
{
    for (int i = 0; i < count; i++)
        if (version_part(a, i) != version_part(b, i))
            return version_part(a, i) < version_part(b, i) ? -1 : 1;
    return 0;
}

static bool is_preview(const char *version) { return strchr(version, '-'); }

int version_compare(const char *a, const char *b)
{
    return compare_parts(a, b, 4)
               ?: is_preview(a) && is_preview(b) ? strverscmp(strchr(a, '-'), strchr(b, '-'))
                                                 : is_preview(b) - is_preview(a);
}

const char *framework_nearest_patch(Arena *arena, const char *folder, const char *version)
{
    const char *best = NULL;
    Names names = directory_names(arena, folder);
    FOR_EACH (name, names)
        if (!compare_parts(*name, version, 2) && version_compare(*name, version) <= 0 &&
            (!best || version_compare(*name, best) > 0))
            best = *name;
    return best;
}

static bool reaches(FrameworkReference wanted, const char *version)
{
    int order = version_compare(version, wanted.version);
    RollForward roll = wanted.roll_forward;
    int fixed_parts = roll == ROLL_LATEST_PATCH ? 2 + wanted.ignores_patches : roll < ROLL_MAJOR;
    return roll == ROLL_DISABLE ? order == 0 : order >= 0 && !compare_parts(version, wanted.version, fixed_parts);
}

static bool is_acceptable(const Search *s, const char *version)
{
    return reaches(s->wanted, version) && (!s->is_microsofts || !compare_parts(version, "11.0", 2));
}

RollForward roll_forward_to_latest(RollForward policy)
{
    return policy == ROLL_MINOR ? ROLL_LATEST_MINOR : policy == ROLL_MAJOR ? ROLL_LATEST_MAJOR : policy;
}

bool framework_merge(FrameworkReference *into, FrameworkReference other)
{
    if (!into->version || !other.version)
        return *into = into->version ? *into : other, true;
    FrameworkReference lower = *into, higher = other;
    if (version_compare(lower.version, higher.version) > 0)
        SWAP(lower, higher);
    if (!reaches(lower, higher.version))
        return false;
    RollForward roll = lower.roll_forward < higher.roll_forward ? lower.roll_forward : higher.roll_forward;
    if (roll_forward_wants_latest(lower.roll_forward) || roll_forward_wants_latest(higher.roll_forward))
        roll = roll_forward_to_latest(roll);
    *into = (FrameworkReference){ into->name, higher.version, roll, lower.ignores_patches || higher.ignores_patches };
    return true;
}

// The nearest that will do, or the furthest if the policy says so. A release then moves up to its latest patch.
static const char *choose(const Search *s, Names versions, bool takes_previews)
{
    bool wants_latest = roll_forward_wants_latest(s->wanted.roll_forward);
    const char *best = NULL;
    FOR_EACH (version, versions)
        if (is_acceptable(s, *version) && (takes_previews || !is_preview(*version)) &&
            (!best || (version_compare(*version, best) > 0) == wants_latest))
            best = *version;
    if (!best || is_preview(best) || s->wanted.ignores_patches)
        return best;
    FOR_EACH (version, versions)
        if (is_acceptable(s, *version) && (takes_previews || !is_preview(*version)) &&
            !compare_parts(*version, best, 2) && version_compare(*version, best) > 0)
            best = *version;
    return best;
}

// Cloister is made for the released class library, so that is preferred even for a program built on a preview.
static bool prefers_releases(const Search *s)
{
    return !text_equal(getenv("DOTNET_ROLL_FORWARD_TO_PRERELEASE") ?: "", "1") &&
           (s->is_microsofts || !is_preview(s->wanted.version));
}

static bool search_root(Search *s, const char *root)
{
    const char *folder = arena_format(s->arena, "%s/shared/%s", root, s->wanted.name);
    Names names = directory_names(s->arena, folder), versions = { 0 };
    FOR_EACH (name, names) {
        const char *version = *name;
        // An uninstaller may leave an empty folder behind.
        if (*version == '.' ||
            !os_is_file(arena_format(s->arena, "%s/%s/%s.deps.json", folder, version, s->wanted.name)))
            continue;
        text_format(&s->installed, "%s%s", s->installed.length ? ", " : "", version);
        VECTOR_PUSH(s->arena, versions, version);
    }
    const char *best = (prefers_releases(s) ? choose(s, versions, false) : NULL) ?: choose(s, versions, true);
    TRACE("host", "looked in %s: %s", folder, best ?: "nothing suitable");
    s->out->version = best;
    s->out->root = best && *root != '/' ? path_resolve(s->arena, root) : root;
    return best && (s->out->directory = path_resolve(s->arena, arena_format(s->arena, "%s/%s", folder, best)));
}

// An installer records its folder on the first line.
static bool search_recorded_root(Search *s, const char *record)
{
    char line[PATH_MAX] = "";
    FILE *file = fopen(record, "re");
    if (!file)
        return false;
    bool has_line = fgets(line, sizeof line, file);
    fclose(file);
    return has_line && *line == '/' && search_root(s, arena_format(s->arena, "%.*s", (int)strcspn(line, "\r\n"), line));
}

static bool search_usual_roots(Search *s)
{
    static const char *const system_roots[] = { "/usr/share/dotnet", "/usr/lib/dotnet", "/usr/lib64/dotnet",
                                                "/usr/local/share/dotnet", "/opt/dotnet" };
    static const char *const home_roots[] = { ".dotnet", ".local/share/cloister/dotnet/lib/dotnet" };
    for (const char *list = getenv("PATH") ?: "", *folder; (folder = list_next(s->arena, &list, ':'));) {
        const char *command = arena_format(s->arena, "%s/dotnet", folder);
        if (os_is_file(command) && (command = path_resolve(s->arena, command)) &&
            search_root(s, path_directory(s->arena, command)))
            return true;
    }
    if (search_recorded_root(s, "/etc/dotnet/install_location_x64") ||
        search_recorded_root(s, "/etc/dotnet/install_location"))
        return true;
    for (size_t i = 0; i < COUNT_OF(system_roots); i++)
        if (search_root(s, system_roots[i]))
            return true;
    for (size_t i = 0; i < COUNT_OF(home_roots) && getenv("HOME"); i++)
        if (search_root(s, arena_format(s->arena, "%s/%s", getenv("HOME"), home_roots[i])))
            return true;
    return false;
}

// Cloister's own folder stands in for an installation only as far as hostfxr goes.
static const char *chosen_root(Arena *arena, const char *root, const char **source)
{
    const struct {
        const char *source, *path;
    } choices[] = { { "CLOISTER_DOTNET_ROOT", getenv("CLOISTER_DOTNET_ROOT") },
                    { "The host's dotnet root", root },
                    { "DOTNET_ROOT_X64", getenv("DOTNET_ROOT_X64") },
                    { "DOTNET_ROOT", getenv("DOTNET_ROOT") } };
    for (size_t i = 0; i < COUNT_OF(choices); i++)
        if (choices[i].path && *choices[i].path &&
            !os_is_file(arena_format(arena, "%s/libcloister.so", choices[i].path)))
            return *source = choices[i].source, choices[i].path;
    return NULL;
}

bool framework_resolve(Arena *arena, FrameworkReference reference, const char *root, const char *needer, Framework *out,
                       Error *err)
{
    *out = (Framework){ .reference = reference };
    Search s = { arena, reference, text_starts_with(reference.name, "Microsoft."), .out = out };
    if (text_starts_with(reference.name, "Microsoft.WindowsDesktop"))
        return error_set(err, ERROR_PLATFORM_NOT_SUPPORTED,
                         "'%s' needs %s, and Cloister does not run WinForms or WPF programs.", needer, reference.name);
    if (s.is_microsofts && reference.version && compare_parts(reference.version, "11.0", 2) > 0)
        return error_set(err, ERROR_PLATFORM_NOT_SUPPORTED,
                         "'%s' needs %s %s, and Cloister supports versions up to 11.0. Build it for net11.0.", needer,
                         reference.name, reference.version);
    bool takes_any =
        !reference.version || (s.is_microsofts && version_part(reference.version, 0) < SUPPORTED_MAJOR_VERSION);
    if (takes_any)
        s.wanted = (FrameworkReference){ reference.name, "0.0.0", ROLL_LATEST_MAJOR, false };
    const char *source, *needed = takes_any ? "11.0.x" : reference.version;
    bool found = (root = chosen_root(arena, root, &source)) ? search_root(&s, root) : search_usual_roots(&s);
    if (!found)
        error_set(err, ERROR_FILE_NOT_FOUND,
                  "%s %s %s, which '%s' needs (found: %s). Install it%s, or set DOTNET_ROOT to a folder that has it.",
                  root ? arena_format(arena, "%s is '%s', which has no", source, root) : "No installation of .NET has",
                  reference.name, needed, needer, s.installed.chars ?: "none",
                  s.wanted.roll_forward == ROLL_DISABLE ? ", change rollForward from Disable" : "");
    text_free(&s.installed);
    return found;
}
