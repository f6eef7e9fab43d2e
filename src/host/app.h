// What a program needs in order to run: its frameworks, its assemblies and its configuration.
#pragma once
#include "domain/create.h"
#include "host/assets.h"
#include "host/program.h"

// What may be said on a command line. Each is NULL or empty if it is not.
typedef struct {
    const char *runtime_config, *manifest, *roll_forward, *framework_version, *additional_manifests, *dotnet_root;
    Names probing_paths;
} AppOptions;

typedef struct {
    Arena arena;
    AppOptions options;
    Program program;                       // zero for a component, which has only a configuration
    const char *directory;                 // absolute
    const char *runtime_config, *manifest; // the files that were read, if any
    const char *target_framework;          // the configuration's, such as net11.0, if it gives one
    const char *framework_runtime;         // for a .NET Framework program, the version of the runtime that it chose
    bool is_self_contained;
    bool awaits_inspector;
    bool runs_main;                     // as the host will have it, and not only loaded
    VECTOR(Framework) frameworks;       // each before those that it needs
    VECTOR(FrameworkReference) demands; // for each framework but Microsoft's, all the references to it as one
    bool must_choose_again;             // a demand has changed since its framework was chosen
    Assets assets;
    VECTOR(Property) properties;        // for AppContext
    uint32_t configured_property_count; // those from its configuration, which come first
} App;

// These take an App that is zero but for its options, and which must not move afterwards.
[[nodiscard]] bool app_describe(App *app, const char *path, Error *err);
// For a native host. It may have no runtime configuration.
[[nodiscard]] bool app_describe_component(App *app, const char *directory, Error *err);
void app_free(App *app);
// Takes the options of `cloister exec` from the front of the arguments. Returns how many it took, or -1.
int app_parse_options(App *app, int count, const char *const *arguments, Error *err);

const char *app_property(const App *app, const char *name);
// A NULL value removes it.
void app_set_property(App *app, const char *name, const char *value);

// Adds the assemblies that a property names, if it is one that does. They yield to those that the program has.
void app_follow_property(App *app, const char *name);

// For host/ alone, in runtime_config.c: reads the configuration, and chooses the frameworks.
[[nodiscard]] bool app_configure(App *app, const char *stem, Error *err);
// In legacy_app.c, for a .NET Framework program.
[[nodiscard]] bool app_configure_legacy(App *app, Error *err);
// A file of the program, which may be in its bundle. Leaves *out NULL if there is none.
[[nodiscard]] bool app_read_json(App *app, const char *path, json_object **out, Error *err);
