// runtimeconfig.json: properties, probing paths and frameworks.
#include "base/trace.h"
#include "host/app.h"

enum { MAX_FRAMEWORKS = 32 };

static const char *needer(const App *app) { return app->program.given ?: app->runtime_config ?: app->directory; }

static bool parse_policy(const char *name, const char *source, FrameworkReference *reference, Error *err)
{
    return !name || !*name || roll_forward_parse(name, &reference->roll_forward) ||
           error_set(err, ERROR_FORMAT,
                     "%s has the roll-forward policy '%s'. Use Disable, LatestPatch, Minor, LatestMinor, Major or "
                     "LatestMajor.",
                     source, name);
}

// What "roll forward on no candidate" means by each number.
static RollForward legacy_policy(int number)
{
    static const RollForward policies[] = { ROLL_LATEST_PATCH, ROLL_MINOR, ROLL_MAJOR };
    return policies[(uint32_t)number % COUNT_OF(policies)];
}

static bool read_policy(json_object *settings, const char *path, FrameworkReference *reference, Error *err)
{
    json_object *legacy = json_member(settings, "rollForwardOnNoCandidateFx"),
                *patches = json_member(settings, "applyPatches");
    if (legacy)
        reference->roll_forward = legacy_policy(json_object_get_int(legacy));
    if (patches)
        reference->ignores_patches = !json_object_get_boolean(patches);
    return parse_policy(json_text(settings, "rollForward"), path, reference, err);
}

// `owner` is the framework whose file it is, or NULL for the program's.
static bool apply_file(App *app, const char *path, const FrameworkReference *owner, bool *was_found, Error *err);

// Makes the reference stand for all those to its framework so far.
static bool merge_demands(App *app, FrameworkReference *reference, bool is_chosen, Error *err)
{
    FOR_EACH (demand, app->demands) {
        if (!text_equal(demand->name, reference->name))
            continue;
        FrameworkReference old = *demand;
        if (!framework_merge(demand, *reference))
            return error_set(err, ERROR_FILE_NOT_FOUND,
                             "'%s' needs both %s and %s of %s. Allow the lower to roll forward.", needer(app),
                             old.version, reference->version, old.name);
        *reference = *demand;
        app->must_choose_again =
            is_chosen && (!text_equal(old.version ?: "", demand->version ?: "") ||
                          old.roll_forward != demand->roll_forward || old.ignores_patches != demand->ignores_patches);
        return !app->must_choose_again;
    }
    VECTOR_PUSH(&app->arena, app->demands, *reference);
    return true;
}

// A framework that is asked for twice is chosen again if need be, and moves behind the second to ask.
static bool add_framework(App *app, FrameworkReference reference, Error *err)
{
    Framework framework = { 0 };
    uint32_t kept = 0;
    FOR_EACH (old, app->frameworks)
        if (text_equal(old->reference.name, reference.name))
            framework = *old;
        else
            app->frameworks.items[kept++] = *old;
    app->frameworks.count = kept;
    // Microsoft's have only one release to choose from, whatever the policy.
    if (!text_starts_with(reference.name, "Microsoft.") && !merge_demands(app, &reference, framework.version, err))
        return false;
    bool is_new = !framework.version,
         is_too_old = !is_new && reference.version && version_compare(framework.version, reference.version) < 0;
    if (is_too_old && framework.reference.roll_forward == ROLL_DISABLE &&
        version_compare(framework.reference.version, "11.0") >= 0)
        return error_set(err, ERROR_FILE_NOT_FOUND,
                         "'%s' is held to %s %s, but another of its frameworks needs %s. Allow it to roll forward.",
                         needer(app), reference.name, framework.version, reference.version);
    if (kept == MAX_FRAMEWORKS)
        return error_set(err, ERROR_FORMAT, "'%s' needs more than %d frameworks.", needer(app), MAX_FRAMEWORKS);
    if ((is_new || is_too_old) &&
        !framework_resolve(&app->arena, reference, app->options.dotnet_root, needer(app), &framework, err))
        return false;
    TRACE("host", "%s %s is %s", reference.name, reference.version ?: "of any version", framework.directory);
    VECTOR_PUSH(&app->arena, app->frameworks, framework);
    return !is_new ||
           apply_file(app, arena_format(&app->arena, "%s/%s.runtimeconfig.json", framework.directory, reference.name),
                      &reference, &(bool){ 0 }, err);
}

static bool add_reference(App *app, json_object *options, json_object *entry, const char *path,
                          const FrameworkReference *owner, bool is_first, Error *err)
{
    const char *name = json_text(entry, "name"), *version = json_text(entry, "version");
    if (!name || !*name || strchr(name, '/'))
        return error_set(err, ERROR_FORMAT, "'%s' lists a framework without a valid name.", path);
    FrameworkReference reference = { text_equal(name, "Microsoft.AspNetCore.All") ? "Microsoft.AspNetCore.App"
                                                                                  : arena_copy_text(&app->arena, name),
                                     version ? arena_copy_text(&app->arena, version) : NULL, ROLL_MINOR, false };
    const char *source = arena_format(&app->arena, "'%s'", path),
               *legacy = getenv("DOTNET_ROLL_FORWARD_ON_NO_CANDIDATE_FX");
    if (legacy && *legacy)
        reference.roll_forward = legacy_policy(atoi(legacy));
    if (!read_policy(options, source, &reference, err) || !read_policy(entry, source, &reference, err) ||
        !parse_policy(getenv("DOTNET_ROLL_FORWARD"), "DOTNET_ROLL_FORWARD", &reference, err) ||
        !parse_policy(app->options.roll_forward, "--roll-forward", &reference, err))
        return false;
    if (owner && roll_forward_wants_latest(owner->roll_forward))
        reference.roll_forward = roll_forward_to_latest(reference.roll_forward);
    if (!owner && is_first && app->options.framework_version)
        reference = (FrameworkReference){ reference.name, app->options.framework_version, ROLL_DISABLE, false };
    return add_framework(app, reference, err);
}

// A self-contained program uses its own copy if that is a whole .NET 11 library for Linux. Trimming removes the
// facades.
static bool has_usable_library(App *app, json_object *included)
{
    static const char *const files[] = { CORELIB_FILE, "libSystem.Native.so", "mscorlib.dll", "netstandard.dll" };
    for (size_t i = 0; i < COUNT_OF(files); i++)
        if (!os_is_file(arena_join(&app->arena, app->directory, "/", files[i])))
            return false;
    return text_starts_with(json_text(json_object_array_get_idx(included, 0), "version") ?: "", "11.0.");
}

static bool add_included(App *app, json_object *included, const char *path, Error *err)
{
    app->is_self_contained = true;
    app->assets.uses_runtime_packs = has_usable_library(app, included);
    TRACE("host", "it is self-contained, and runs on %s library",
          app->assets.uses_runtime_packs ? "its own" : "the installed");
    for (size_t i = 0; i < json_count(included) && !app->assets.uses_runtime_packs; i++) {
        json_object *entry = json_object_array_get_idx(included, i);
        if (text_starts_with(json_text(entry, "version") ?: "", "11.0."))
            json_object_object_del(entry, "version"); // any patch will do
        if (!add_reference(app, NULL, entry, path, NULL, false, err))
            return false;
    }
    return true;
}

// The first value that a property is given stands.
static void add_properties(App *app, json_object *options)
{
    FOR_EACH_MEMBER (property, json_member(options, "configProperties"))
        if (!app_property(app, json_name(property)))
            app_set_property(app, json_name(property), json_object_get_string(json_value(property)) ?: "null");
}

static bool apply_options(App *app, json_object *options, const char *path, const FrameworkReference *owner, Error *err)
{
    add_properties(app, options);
    if (!owner && json_text(options, "tfm"))
        app->target_framework = arena_copy_text(&app->arena, json_text(options, "tfm"));
    json_object *paths = json_member(options, "additionalProbingPaths"), *one = json_member(options, "framework"),
                *many = json_member(options, "frameworks"), *included = json_member(options, "includedFrameworks");
    for (size_t i = 0; i < json_count(paths) + json_object_is_type(paths, json_type_string); i++)
        VECTOR_PUSH(&app->arena, app->options.probing_paths,
                    arena_copy_text(
                        &app->arena,
                        json_object_get_string(json_count(paths) ? json_object_array_get_idx(paths, i) : paths) ?: ""));
    if (one && !add_reference(app, options, one, path, owner, true, err))
        return false;
    for (size_t i = 0; i < json_count(many); i++)
        if (!add_reference(app, options, json_object_array_get_idx(many, i), path, owner, !one && !i, err))
            return false;
    return !json_count(included) || owner || add_included(app, included, path, err);
}

static bool apply_file(App *app, const char *path, const FrameworkReference *owner, bool *was_found, Error *err)
{
    json_object *config;
    bool ok = app_read_json(app, path, &config, err) &&
              apply_options(app, json_member(config, "runtimeOptions"), path, owner, err);
    *was_found = config;
    json_object_put(config);
    return ok;
}

// A framework's file adds properties and other frameworks, so a new choice of one starts everything again.
static bool apply_programs_files(App *app, const char *path, bool *was_found, Error *err)
{
    const char *development = arena_join(&app->arena, path_without_extension(&app->arena, path), "", ".dev.json");
    uint32_t property_count = app->properties.count, path_count = app->options.probing_paths.count;
    json_object *overrides;
    if (!app_read_json(app, development, &overrides, err))
        return false;
    json_object *options = json_member(overrides, "runtimeOptions");
    bool ok;
    do {
        app->must_choose_again = false;
        app->frameworks.count = 0;
        app->properties.count = property_count;
        app->options.probing_paths.count = path_count;
        add_properties(app, options);
        ok = apply_file(app, path, NULL, was_found, err) && apply_options(app, options, development, NULL, err);
    } while (!ok && app->must_choose_again);
    json_object_put(overrides);
    return ok;
}

bool app_configure(App *app, const char *stem, Error *err)
{
    Arena *arena = &app->arena;
    const char *given = app->options.runtime_config, *path = given
                                                                 ?: stem
                                                                    ? arena_join(arena, stem, "", ".runtimeconfig.json")
                                                                    : NULL;
    bool was_found = false;
    app->runtime_config = path;
    if (path && !apply_programs_files(app, path, &was_found, err))
        return false;
    if (given && !was_found)
        return error_set(err, ERROR_FORMAT, "The runtime configuration '%s' does not exist.", given);
    app->runtime_config = was_found ? path : NULL;
    if (app->assets.uses_runtime_packs ||
        (app->frameworks.count &&
         text_equal(app->frameworks.items[app->frameworks.count - 1].reference.name, BASE_FRAMEWORK)))
        return true;
    FrameworkReference base = { BASE_FRAMEWORK, app->options.framework_version, ROLL_DISABLE, false };
    if (!base.version || app->frameworks.count)
        base = (FrameworkReference){ BASE_FRAMEWORK, program_reference(&app->program, "System.Runtime", arena),
                                     ROLL_MINOR, false };
    return add_framework(app, base, err);
}
