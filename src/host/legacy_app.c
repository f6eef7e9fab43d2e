// The configuration and assemblies of a .NET Framework program.
#include "base/trace.h"
#include "domain/config.h"
#include "host/app.h"

static bool is_framework_runtime(const char *version)
{
    return (*version == 'v' || *version == 'V') && version[1] >= '1' && version[1] <= '4' && version[2] == '.';
}

// As Windows does: the first runtime that the configuration supports, or else the one that the program was built for.
// Every version up to 4 is the same runtime here.
static bool choose_runtime(App *app, Config *config, const char *path, Error *err)
{
    bool is_configured = config->supported_runtimes.count;
    if (!is_configured)
        VECTOR_PUSH(&app->arena, config->supported_runtimes, app->program.file.md.version);
    FOR_EACH (version, config->supported_runtimes)
        if (is_framework_runtime(*version)) {
            TRACE("host", "it is a .NET Framework program, for runtime %s", *version);
            return (app->framework_runtime = *version);
        }
    return error_set(err, ERROR_PLATFORM_NOT_SUPPORTED,
                     "'%s' needs runtime '%s', and Cloister stands in for v1.0 to v4.0. List <supportedRuntime "
                     "version=\"v4.0\"/> in '%s'.",
                     is_configured ? path : app->program.given, config->supported_runtimes.items[0], basename(path));
}

// A console program may never reach the part that has windows.
static bool refuse_windows(App *app, Error *err)
{
    static const char *const libraries[] = { "System.Windows.Forms", "PresentationFramework" };
    for (size_t i = 0; i < COUNT_OF(libraries) && app->runs_main &&
                       read_u16(app->program.file.image.optional_header + PE_SUBSYSTEM_OFFSET) == PE_SUBSYSTEM_GUI;
         i++)
        if (program_reference(&app->program, libraries[i], &app->arena))
            return error_set(err, ERROR_PLATFORM_NOT_SUPPORTED, "'%s' cannot be run. %s", app->program.given,
                             legacy_refusal(libraries[i]));
    return true;
}

bool app_configure_legacy(App *app, Error *err)
{
    Arena *arena = &app->arena;
    const char *path = path_match_case(arena, arena_join(arena, app->program.assembly.path, "", ".config"));
    Config config;
    if (!config_read(path, app->directory, arena, &config, err) || !choose_runtime(app, &config, path, err) ||
        !refuse_windows(app, err))
        return false;
    app_set_property(app, "APP_CONFIG_FILE", path);
    app_set_property(app, "System.Runtime.Serialization.EnableUnsafeBinaryFormatterSerialization", "true");
    FOR_EACH (setting, config.switches)
        app_set_property(app, setting->name, setting->value);

    // The binder would find these by itself, but only what the host offers can go in a native image.
    FOR_EACH (rule, config.rules)
        if (rule->path)
            assets_add_file(&app->assets,
                            (Asset){ { .name = rule->name, .path = rule->path }, .source = "a code base" });
    assets_add_directory(&app->assets);
    FOR_EACH (folder, config.private_paths)
        assets_add_folder(&app->assets, *folder, "a private path", false);
    return true;
}
