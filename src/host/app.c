#include "host/app.h"
#include "base/text.h"
#include "base/trace.h"
#include "domain/config.h"
#include "types/extension.h"
#include <errno.h>

static Property *find_property(const App *app, const char *name)
{
    FOR_EACH (property, app->properties)
        if (text_equal(property->name, name))
            return property;
    return NULL;
}

const char *app_property(const App *app, const char *name)
{
    const Property *property = find_property(app, name);
    return property ? property->value : NULL;
}

void app_set_property(App *app, const char *name, const char *value)
{
    Property *old = find_property(app, name);
    if (old)
        *old = app->properties.items[--app->properties.count];
    if (value)
        VECTOR_PUSH(&app->arena, app->properties,
                    { arena_copy_text(&app->arena, name), arena_copy_text(&app->arena, value) });
}

int app_parse_options(App *app, int count, const char *const *arguments, Error *err)
{
    AppOptions *options = &app->options;
    const char *probing_path;
    const struct {
        const char *name, **value;
    } known[] = { { "--runtimeconfig", &options->runtime_config },
                  { "--depsfile", &options->manifest },
                  { "--roll-forward", &options->roll_forward },
                  { "--fx-version", &options->framework_version },
                  { "--additional-deps", &options->additional_manifests },
                  { "--additionalprobingpath", &probing_path } };
    int next = 0;
    for (; next < count && arguments[next][0] == '-'; next += 2) {
        size_t i = 0;
        while (i < COUNT_OF(known) && strcasecmp(known[i].name, arguments[next]) != 0)
            i++;
        if (i == COUNT_OF(known) || next + 1 == count)
            return error_set(err, ERROR_ARGUMENT, i == COUNT_OF(known) ? "unknown option '%s'" : "%s needs a value",
                             arguments[next]),
                   -1;
        *known[i].value = arena_copy_text(&app->arena, arguments[next + 1]);
        if (known[i].value == &probing_path)
            VECTOR_PUSH(&app->arena, options->probing_paths, probing_path);
    }
    return next;
}

bool app_read_json(App *app, const char *path, json_object **out, Error *err)
{
    const BundledFile *bundled = text_equal(path_directory(&app->arena, path), app->directory)
                                     ? bundle_find(app->program.bundle, basename(path))
                                     : NULL;
    Bytes bytes;
    *out = NULL;
    if (!bundled && !os_is_file(path))
        return true;
    TRACE("host", "reading %s%s", path, bundled ? " from the bundle" : "");
    if (!bundled)
        return (*out = json_read(path, err));
    return packed_read(bundled->contents, path, &bytes, err) && (*out = json_parse(bytes, path, err));
}

void app_follow_property(App *app, const char *name)
{
    bool lists_folders = text_equal(name, "APP_PATHS");
    const char *list =
        lists_folders || text_equal(name, "TRUSTED_PLATFORM_ASSEMBLIES") ? app_property(app, name) : NULL;
    for (const char *item; list && (item = list_next(&app->arena, &list, ':'));) {
        const char *path = path_resolve(&app->arena, item);
        if (path)
            (lists_folders ? assets_add_folder : assets_add_assembly)(&app->assets, path, "the host's properties",
                                                                      false);
    }
}

static void add_probing_path(App *app, const char *path)
{
    const char *resolved = path_resolve(&app->arena, path);
    TRACE("host", "probing path %s%s", path, resolved ? "" : " does not exist");
    if (resolved)
        VECTOR_PUSH(&app->arena, app->assets.probing_paths, resolved);
}

// Package stores come first. A store has a folder for each processor and target, which a probing path may ask for too.
static void find_probing_paths(App *app)
{
    static const char wildcard[] = "|arch|/|tfm|", windows_wildcard[] = "|arch|\\|tfm|";
    Arena *arena = &app->arena;
    const char *target = app->target_framework;
    if (target && app->frameworks.count) {
        for (const char *list = getenv("DOTNET_SHARED_STORE") ?: "", *store; (store = list_next(arena, &list, ':'));)
            add_probing_path(app, arena_format(arena, "%s/x64/%s", store, target));
        add_probing_path(app, arena_format(arena, "%s/store/x64/%s", app->frameworks.items[0].root, target));
    }
    FOR_EACH (path, app->options.probing_paths) {
        const char *at = strstr(*path, wildcard) ?: strstr(*path, windows_wildcard);
        add_probing_path(
            app, at ? arena_format(arena, "%.*sx64/%s%s", (int)(at - *path), *path, target ?: "", at + strlen(wildcard))
                    : *path);
    }
}

// Adds the file to `read`, if there are both.
static bool add_manifest(App *app, const char *path, bool is_required, Names *read, Error *err)
{
    json_object *manifest;
    bool ok = app_read_json(app, path, &manifest, err) &&
              (!manifest || assets_add_manifest(&app->assets, manifest, path, err));
    if (manifest && read)
        VECTOR_PUSH(&app->arena, *read, path_resolve(&app->arena, path) ?: path);
    else if (!manifest && ok && is_required)
        ok = error_set(err, ERROR_FILE_LOAD, "The dependency manifest '%s' does not exist.", path);
    json_object_put(manifest);
    return ok;
}

// A folder of additional manifests is laid out as an installation is.
static bool add_manifest_folder(App *app, const char *root, Error *err)
{
    Arena *arena = &app->arena;
    FOR_EACH (framework, app->frameworks) {
        const char *folder = arena_format(arena, "%s/shared/%s", root, framework->reference.name),
                   *version = framework_nearest_patch(arena, folder, framework->version);
        if (!version)
            continue;
        for (const char *const *path = directory_list(arena, arena_join(arena, folder, "/", version), ".deps.json");
             *path; path++)
            if (!add_manifest(app, *path, false, NULL, err))
                return false;
    }
    return true;
}

static bool add_additional_manifests(App *app, Error *err)
{
    const char *list = app->options.additional_manifests ?: getenv("DOTNET_ADDITIONAL_DEPS");
    for (const char *path; list && !app->is_self_contained && (path = list_next(&app->arena, &list, ':'));)
        if (!(os_is_file(path) ? add_manifest(app, path, false, NULL, err) : add_manifest_folder(app, path, err)))
            return false;
    return true;
}

static bool add_programs_assets(App *app, const char *stem, Names *manifests, Error *err)
{
    Arena *arena = &app->arena;
    const char *given = app->options.manifest;
    if (stem && !app->framework_runtime &&
        !add_manifest(app, given ?: arena_join(arena, stem, "", ".deps.json"), given, manifests, err))
        return false;
    app->manifest = manifests->count ? manifests->items[0] : NULL;
    if (app->program.bundle && manifests->count && !os_is_file(app->manifest))
        manifests->count = 0;
    if (stem && !app->manifest) {
        if (!app->framework_runtime)
            assets_add_directory(&app->assets);
        VECTOR_PUSH(arena, *manifests, arena_join(arena, stem, "", ".deps.json")); // the first is always the program's
    }
    if (app->program.bundle && app->program.extraction_folder)
        assets_add_native_directory(&app->assets, app->program.extraction_folder);
    return add_additional_manifests(app, err);
}

static void set_host_properties(App *app, Names manifests)
{
    Arena *arena = &app->arena;
    char *manifest_list = (char *)paths_join(arena, manifests, ";");
    if (manifests.count)
        manifest_list[strlen(manifest_list) - 1] = 0;
    const Property properties[] = {
        { "APP_CONTEXT_BASE_DIRECTORY", arena_join(arena, app->directory, "", "/") },
        { "TRUSTED_PLATFORM_ASSEMBLIES", assets_assembly_list(&app->assets) },
        { "NATIVE_DLL_SEARCH_DIRECTORIES", paths_join(arena, app->assets.native_directories, ":") },
        { "PLATFORM_RESOURCE_ROOTS", paths_join(arena, app->assets.resource_roots, ":") },
        { "PROBING_DIRECTORIES", paths_join(arena, app->assets.probing_paths, ":") },
        { "APP_CONTEXT_DEPS_FILES", manifest_list },
        { "FX_DEPS_FILE", app->frameworks.count ? manifests.items[manifests.count - 1] : "" },
        { "RUNTIME_IDENTIFIER", "linux-x64" },
    };
    for (size_t i = 0; i < COUNT_OF(properties); i++)
        app_set_property(app, properties[i].name, properties[i].value);
    if (text_equal_ignoring_case(app_property(app, "Microsoft.NETCore.DotNetHostPolicy.SetAppPaths") ?: "", "true"))
        app_set_property(app, "APP_PATHS", arena_join(arena, app->directory, "", "/"));
    app_follow_property(app, "APP_PATHS");
    const char *hooks = getenv("DOTNET_STARTUP_HOOKS"), *configured = app_property(app, "STARTUP_HOOKS");
    if (hooks && *hooks)
        app_set_property(app, "STARTUP_HOOKS", configured ? arena_join(arena, hooks, ":", configured) : hooks);
    FOR_EACH (property, app->properties)
        TRACE("host", "property %s = %s", property->name, property->value);
}

// `stem` is the program's path without its extension, or NULL for a component.
static bool resolve(App *app, const char *stem, Error *err)
{
    Names manifests = { 0 };
    app->assets = (Assets){ .arena = &app->arena, .directory = app->directory, .bundle = app->program.bundle };
    if (!app_configure(app, stem, err))
        return false;
    if (stem && !app->runtime_config && program_reference(&app->program, "mscorlib", &app->arena) &&
        !app_configure_legacy(app, err))
        return false;
    app->configured_property_count = app->properties.count;
    find_probing_paths(app);
    if (!add_programs_assets(app, stem, &manifests, err))
        return false;
    FOR_EACH (framework, app->frameworks) {
        if (!assets_add_framework(&app->assets, framework, err))
            return false;
        VECTOR_PUSH(&app->arena, manifests,
                    arena_format(&app->arena, "%s/%s.deps.json", framework->directory, framework->reference.name));
    }
    if (app->framework_runtime)
        assets_add_folder(&app->assets, arena_join(&app->arena, path_of_runtime(), "/", "framework"),
                          "Microsoft's packages", true);
    set_host_properties(app, manifests);
    return true;
}

bool app_describe(App *app, const char *path, Error *err)
{
    uint64_t start = os_nanoseconds();
    if (!program_open(path, &app->arena, &app->program, err))
        return false;
    app->directory = path_directory(&app->arena, app->program.assembly.path);
    if (!resolve(app, path_without_extension(&app->arena, app->program.assembly.path), err))
        return false;

    TRACE("host", "resolved in %lu us", (os_nanoseconds() - start) / 1000);
    return true;
}

bool app_describe_component(App *app, const char *directory, Error *err)
{
    if (!(app->directory = path_resolve(&app->arena, directory)))
        return error_set(err, ERROR_ARGUMENT, "The base directory '%s' cannot be used: %s.", directory,
                         strerror(errno));
    return resolve(app, NULL, err);
}

void app_free(App *app)
{
    program_close(&app->program);
    arena_release(&app->arena);
}
