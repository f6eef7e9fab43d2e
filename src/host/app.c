#include "host/app.h"
#include "base/os.h"
#include "base/text.h"
#include "host/framework.h"
#include "types/extension.h"
#include <dirent.h>
#include <errno.h>
#include <json.h>
#include <limits.h>
#include <strings.h>

enum { SUPPORTED_MAJOR_VERSION = 10 };

typedef VECTOR(const char *) Paths;

static const char *join(App *app, const char *first, const char *separator, const char *second)
{
    char *joined = arena_alloc(&app->arena, strlen(first) + strlen(separator) + strlen(second) + 1);
    stpcpy(stpcpy(stpcpy(joined, first), separator), second);
    return joined;
}

static const char *join_all(App *app, const char *const *items, size_t count)
{
    SCOPED_TEXT(text);
    for (size_t i = 0; i < count; i++) {
        text_add(&text, i ? ":" : "");
        text_add(&text, items[i]);
    }
    return arena_copy_text(&app->arena, text_string(&text));
}

// The first value given for a name stands.
static void set_property(App *app, const char *name, const char *value)
{
    FOR_EACH (property, app->properties)
        if (text_equal(property->name, name))
            return;
    VECTOR_PUSH(&app->arena, app->properties,
                { arena_copy_text(&app->arena, name), arena_copy_text(&app->arena, value) });
}

static bool add_framework(App *app, Paths *frameworks, json_object *reference, const char *config_path, Error *err)
{
    const char *name = json_object_get_string(json_object_object_get(reference, "name"));
    const char *version = json_object_get_string(json_object_object_get(reference, "version"));
    if (!name || strchr(name, '/'))
        return error_set(err, ERROR_FILE_LOAD, "'%s' lists a framework without a valid name.", config_path);
    if (version && strtol(version, NULL, 10) > SUPPORTED_MAJOR_VERSION)
        return error_set(err, ERROR_FILE_LOAD, "'%s' needs %s %s, and Cloister supports versions up to %d.0.",
                         app->path, name, version, SUPPORTED_MAJOR_VERSION);
    const char *directory = text_equal(name, BASE_FRAMEWORK) ? NULL : framework_find(&app->arena, name, err);
    if (directory)
        VECTOR_PUSH(&app->arena, *frameworks, directory);
    return directory || text_equal(name, BASE_FRAMEWORK);
}

static bool apply_options(App *app, Paths *frameworks, json_object *options, const char *config_path, Error *err)
{
    json_object *properties = json_object_object_get(options, "configProperties");
    if (json_object_is_type(properties, json_type_object)) {
        json_object_object_foreach(properties, name, value)
            set_property(app, name, value ? json_object_get_string(value) : "null");
    }
    json_object *one = json_object_object_get(options, "framework"),
                *many = json_object_object_get(options, "frameworks");
    for (size_t i = 0; json_object_is_type(many, json_type_array) && i < json_object_array_length(many); i++)
        if (!add_framework(app, frameworks, json_object_array_get_idx(many, i), config_path, err))
            return false;
    return !one || add_framework(app, frameworks, one, config_path, err);
}

static bool read_config(App *app, Paths *frameworks, Error *err)
{
    static const char byte_order_mark[] = "\xEF\xBB\xBF";
    char *stem = arena_copy_text(&app->arena, app->path), *extension = strrchr(basename(stem), '.');
    if (extension)
        *extension = 0;
    const char *path = join(app, stem, "", ".runtimeconfig.json");
    Bytes bytes;
    if (!os_is_file(path))
        return true;
    if (!os_map_file(path, &bytes, err))
        return false;
    char *text = arena_alloc(&app->arena, bytes.size + 1);
    if (bytes.size)
        os_release((void *)bytes.data, (memcpy(text, bytes.data, bytes.size), bytes.size));
    enum json_tokener_error problem;
    json_object *config = json_tokener_parse_verbose(
        text + (text_starts_with(text, byte_order_mark) ? strlen(byte_order_mark) : 0), &problem);
    if (problem != json_tokener_success)
        return error_set(err, ERROR_FILE_LOAD, "'%s' is not valid JSON: %s.", path, json_tokener_error_desc(problem));
    bool ok = apply_options(app, frameworks, json_object_object_get(config, "runtimeOptions"), path, err);
    json_object_put(config);
    return ok;
}

static void add_assemblies(App *app, const char *path)
{
    DIR *directory = opendir(path);
    for (struct dirent *entry; directory && (entry = readdir(directory));) {
        const char *extension = strrchr(entry->d_name, '.');
        if (extension && (!strcasecmp(extension, ".dll") || !strcasecmp(extension, ".exe")))
            VECTOR_PUSH(&app->arena, app->assemblies, join(app, path, "/", entry->d_name));
    }
    if (directory)
        closedir(directory);
}

// Cloister.dll lies beside the runtime, and comes before any copy that the program has.
static void add_own_library(App *app)
{
    char path[PATH_MAX];
    if (!realpath("/proc/self/exe", path))
        return;
    *strrchr(path, '/') = 0;
    VECTOR_PUSH(&app->arena, app->assemblies, app->own_library = join(app, path, "/", OWN_LIBRARY ".dll"));
}

bool app_describe(const char *path, App *app, Error *err)
{
    *app = (App){ 0 };
    char resolved[PATH_MAX];
    if (!realpath(path, resolved))
        return error_set(err, ERROR_FILE_NOT_FOUND, "Could not load file or assembly '%s'. %s.", path, strerror(errno));
    app->path = arena_copy_text(&app->arena, resolved);
    *strrchr(resolved, '/') = 0;
    app->directory = arena_copy_text(&app->arena, resolved);

    Paths directories = { 0 };
    const char *base = framework_find(&app->arena, BASE_FRAMEWORK, err);
    if (!base || !read_config(app, &directories, err))
        return false;
    VECTOR_PUSH(&app->arena, directories, base);
    VECTOR_PUSH(&app->arena, directories, *app->directory ? app->directory : "/");
    add_own_library(app);
    FOR_EACH (directory, directories) {
        app->framework_assembly_count = app->assemblies.count;
        add_assemblies(app, *directory);
        if (directory != &directories.items[directories.count - 1])
            grants_share_folder(*directory);
    }
    app->corelib_path = join(app, base, "/", "System.Private.CoreLib.dll");
    app->native_directories = join_all(app, directories.items, directories.count);
    set_property(app, "APP_CONTEXT_BASE_DIRECTORY", join(app, app->directory, "", "/"));
    set_property(app, "TRUSTED_PLATFORM_ASSEMBLIES", join_all(app, app->assemblies.items, app->assemblies.count));
    set_property(app, "NATIVE_DLL_SEARCH_DIRECTORIES", app->native_directories);
    set_property(app, "APP_CONFIG_FILE", join(app, app->path, "", ".config"));
    set_property(app, "RUNTIME_IDENTIFIER", "linux-x64");
    return true;
}
