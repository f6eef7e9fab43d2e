#include "types/legacy.h"
#include "base/file.h"
#include <fnmatch.h>
#include <strings.h>

enum { VERSION_PARTS = 4, PART_BITS = 16 };

const char *version_pack(const char *text, PackedVersion *out)
{
    *out = 0;
    for (int part = 0; part < VERSION_PARTS; part++)
        *out =
            *out << PART_BITS | (!part || *text == '.' ? (uint16_t)strtoul(text + (part > 0), (char **)&text, 10) : 0);
    return text;
}

void legacy_add_rule(LoadContext *root, BindingRule rule)
{
    LOADER_LOCKED;
    rule.name = arena_copy_text(loader_arena(root), rule.name);
    rule.path = rule.path ? arena_copy_text(loader_arena(root), rule.path) : NULL;
    VECTOR_PUSH(loader_arena(root), root->rules, loader_copy(root, &rule, sizeof rule));
}

static const BindingRule *find_rule(const LoadContext *root, const AssemblyName *name, bool has_path)
{
    PackedVersion version = 0;
    for (int part = 0; part < VERSION_PARTS; part++)
        version = version << PART_BITS | name->version[part];
    LOADER_LOCKED;
    FOR_EACH (each, root->rules) {
        const BindingRule *rule = *each;
        bool is_in_range = (version >= rule->low && version <= rule->high) ||
                           (has_path && (!name->key.size || name->version[0] == VERSION_UNSPECIFIED));
        if (!strcasecmp(rule->name, name->name) && !*name->culture && has_path == (rule->path != NULL) && is_in_range)
            return rule;
    }
    return NULL;
}

AssemblyName legacy_apply_rules(const LoadContext *root, AssemblyName name, const char **path)
{
    const BindingRule *redirect = find_rule(root, &name, false);
    for (int part = 0; redirect && part < VERSION_PARTS; part++)
        name.version[part] = (uint16_t)(redirect->target >> (VERSION_PARTS - 1 - part) * PART_BITS);
    const BindingRule *code_base = find_rule(root, &name, true);
    *path = code_base ? code_base->path : NULL;
    if (!name.key.size) // only a strong name has a version that counts
        name.version[0] = VERSION_UNSPECIFIED;
    if (!strcasecmp(name.name, "System.Runtime.Remoting")) // what there is of it is supplied through any facade
        name = (AssemblyName){ "mscorlib", "", .version = { VERSION_UNSPECIFIED } };
    return name;
}

static const char *cache_folders(void) { return getenv("CLOISTER_GAC") ?: "/usr/lib/mono/gac"; }

// Each version has a folder that is named after it, with "v4.0_" in front if Windows has made it.
static const char *newest_in(Arena *arena, const char *folder, const char *name)
{
    const char *best = NULL;
    PackedVersion newest = 0, version;
    Names versions = directory_names(arena, folder);
    FOR_EACH (entry, versions) {
        const char *path = arena_format(arena, "%s/%s/%s.dll", folder, *entry, name);
        version_pack(*entry + (text_starts_with(*entry, "v4.0_") ? strlen("v4.0_") : 0), &version);
        if ((!best || version > newest) && os_is_file(path))
            best = path, newest = version;
    }

    return best;
}

const char *legacy_find_in_cache(Arena *arena, const char *name)
{
    if (strchr(name, '/') || !fnmatch("@(System|System.*|mscorlib|policy.*)", name, FNM_EXTMATCH | FNM_CASEFOLD))
        return NULL;
    for (const char *list = cache_folders(), *root, *found; (root = list_next(arena, &list, ':'));)
        if ((found = newest_in(arena, arena_join(arena, root, "/", name), name)) ||
            os_is_file(found = arena_format(arena, "%s/%s.dll", root, name)))
            return path_resolve(arena, found);
    return NULL;
}

const char *legacy_refusal(const char *name)
{
    static const char *const refusals[][2] = {
        { "System.Windows.Forms?(.*)", "Cloister runs console and server programs, and has no Windows Forms." },
        { "@(PresentationCore|PresentationFramework*|System.Xaml|System.Windows)",
          "Cloister runs console and server programs, and has no WPF." },
        { "System.Web?(.@(UI*|Hosting|Caching|Security|SessionState|Configuration|Compilation|Routing|Services*|"
          "Extensions|ApplicationServices))",
          "Cloister has no System.Web, apart from HttpUtility." },
    };
    for (size_t i = 0; i < COUNT_OF(refusals); i++)
        if (!fnmatch(refusals[i][0], name, FNM_EXTMATCH | FNM_CASEFOLD))
            return refusals[i][1];
    return NULL;
}

void legacy_describe_search(Text *text, const LoadContext *root, const AssemblyName *name)
{
    const char *path;
    AssemblyName wanted = legacy_apply_rules(root, *name, &path);
    text_add(text, "These were tried, in any letter case and as .dll or .exe:\n");
    if (path)
        return text_format(text, "  %s\n", path);
    LOADER_LOCKED;
    FOR_EACH (directory, root->directories)
        text_format(text, "  %1$s/%2$s\n  %1$s/%2$s/%2$s\n", *directory, wanted.name);
    text_format(text, "  the class library, and the assembly cache in %s\n", cache_folders());
}
