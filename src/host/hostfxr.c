// .NET's hosting interface, for stock apphosts and existing native hosts. libhostfxr.so is a link to libcloister.so.
#include "host/host.h"
#include "host/status.h"
#include "interop/callback.h"
#include "interop/stub.h"
#include "vm/exception.h"
#include "vm/exit.h"
#include <stdio.h>

#define EXPORTED __attribute__((visibility("default")))

typedef void (*ErrorWriter)(const char *message);

typedef struct {
    size_t size;
    const char *host_path, *dotnet_root;
} Parameters;

typedef struct {
    App app;
    Names arguments;
    bool has_run;
} Context;

static _Thread_local ErrorWriter error_writer;
static Lock lock;
static Context *active; // the one that started the runtime. It is never freed.

static int32_t report(const Error *err, int32_t status)
{
    SCOPED_TEXT(text);
    host_describe_error(&text, err);
    error_writer ? error_writer(text.chars) : (void)fprintf(stderr, "%s\n", text.chars);
    return status;
}

static int32_t refuse(int32_t status, const char *message)
{
    Error err;
    error_set(&err, ERROR_INVALID_OPERATION, "%s", message);
    return report(&err, status);
}

static int32_t status_of(const App *app, const Error *err)
{
    if (err->kind == ERROR_FORMAT)
        return app->frameworks.count ? STATUS_BAD_MANIFEST : STATUS_BAD_CONFIG;
    if (err->kind == ERROR_ARGUMENT)
        return STATUS_INVALID_ARGUMENT;
    return !app->directory         ? STATUS_NOT_RUNNABLE
           : app->frameworks.count ? STATUS_MISSING_ASSET
                                   : STATUS_MISSING_FRAMEWORK;
}

static Context *context_new(const char *dotnet_root)
{
    Context *context = memory_new(sizeof *context);
    context->app.options.dotnet_root = dotnet_root ? arena_copy_text(&context->app.arena, dotnet_root) : NULL;
    return context;
}

EXPORTED ErrorWriter hostfxr_set_error_writer(ErrorWriter writer)
{
    SWAP(writer, error_writer);
    return writer;
}

EXPORTED int32_t hostfxr_close(Context *context)
{
    if (context && context != OBSERVE(active)) {
        app_free(&context->app);
        free(context);
    }
    return context ? STATUS_SUCCESS : STATUS_INVALID_ARGUMENT;
}

static int32_t abandon(Context *context, const Error *err)
{
    int32_t status = report(err, status_of(&context->app, err));
    hostfxr_close(context);
    return status;
}

static int32_t describe_app(Context *context, const char *path, int count, const char *const *arguments, Context **out)
{
    Error err;
    if (!app_describe(&context->app, path, &err))
        return abandon(context, &err);
    context->app.runs_main = true;
    for (int i = 0; i < count; i++)
        VECTOR_PUSH(&context->app.arena, context->arguments, arena_copy_text(&context->app.arena, arguments[i]));
    *out = context;
    return STATUS_SUCCESS;
}

EXPORTED int32_t hostfxr_initialize_for_dotnet_command_line(int count, const char **arguments,
                                                            const Parameters *parameters, Context **out)
{
    if (!out || !arguments || count < 1)
        return STATUS_INVALID_ARGUMENT;
    *out = NULL;
    if (host_is_running())
        return refuse(STATUS_INVALID_STATE,
                      "The runtime is already running, and so cannot be initialized for a program.");
    Error err;
    Context *context = context_new(parameters ? parameters->dotnet_root : NULL);
    int first = text_equal(arguments[0], "exec"),
        taken = app_parse_options(&context->app, count - first, arguments + first, &err);
    if (taken < 0 || (first + taken == count && !error_set(&err, ERROR_ARGUMENT, "The command line names no program.")))
        return abandon(context, &err);
    first += taken;
    return describe_app(context, arguments[first], count - first - 1, arguments + first + 1, out);
}

static bool has_framework(const App *app, const Framework *wanted)
{
    FOR_EACH (framework, app->frameworks)
        if (text_equal(framework->directory, wanted->directory))
            return true;
    return app->is_self_contained && text_equal(wanted->reference.name, BASE_FRAMEWORK);
}

// A context that comes after the start can only use what is running.
static int32_t compare_with_active(Context *context)
{
    int32_t status = STATUS_ALREADY_INITIALIZED;

    context->app.properties.count = context->app.configured_property_count;
    FOR_EACH (framework, context->app.frameworks)
        if (!has_framework(&active->app, framework))
            return refuse(
                STATUS_INCOMPATIBLE_CONFIG,
                arena_format(&context->app.arena,
                             "The runtime was started without %s. List it in the first runtime configuration.",
                             framework->reference.name));
    FOR_EACH (property, context->app.properties)
        if (!app_property(&active->app, property->name) ||
            !text_equal(app_property(&active->app, property->name), property->value))
            status = STATUS_DIFFERENT_PROPERTIES;
    return status;
}

EXPORTED int32_t hostfxr_initialize_for_runtime_config(const char *path, const Parameters *parameters, Context **out)
{
    if (!path || !out)
        return STATUS_INVALID_ARGUMENT;
    *out = NULL;
    Error err;
    Context *context = context_new(parameters ? parameters->dotnet_root : NULL);
    App *app = &context->app;
    app->options.runtime_config = arena_copy_text(&app->arena, path);
    if (!app_describe_component(
            app, os_is_file(path) ? arena_format(&app->arena, "%s/", path_directory(&app->arena, path)) : ".", &err))
        return abandon(context, &err);
    int32_t status = OBSERVE(active) ? compare_with_active(context) : STATUS_SUCCESS;
    if (status < 0)
        hostfxr_close(context);
    else
        *out = context;
    return status;
}

EXPORTED int32_t hostfxr_get_runtime_property_value(const Context *context, const char *name, const char **value)
{
    if (!name || !value)
        return STATUS_INVALID_ARGUMENT;
    if (!(context = context ?: OBSERVE(active)))
        return STATUS_INVALID_STATE;
    return (*value = app_property(&context->app, name)) ? STATUS_SUCCESS : STATUS_NO_SUCH_PROPERTY;
}

EXPORTED int32_t hostfxr_set_runtime_property_value(Context *context, const char *name, const char *value)
{
    if (!context || !name)
        return STATUS_INVALID_ARGUMENT;
    if (OBSERVE(active))
        return refuse(STATUS_INVALID_ARGUMENT, "Properties cannot be set once the runtime has started.");
    app_set_property(&context->app, name, value);
    app_follow_property(&context->app, name);
    return STATUS_SUCCESS;
}

EXPORTED int32_t hostfxr_get_runtime_properties(const Context *context, size_t *count, const char **names,
                                                const char **values)
{
    if (!count)
        return STATUS_INVALID_ARGUMENT;
    if (!(context = context ?: OBSERVE(active)))
        return STATUS_INVALID_STATE;
    size_t capacity = *count;
    if ((*count = context->app.properties.count) > capacity || !names || !values)
        return STATUS_BUFFER_TOO_SMALL;
    for (size_t i = 0; i < *count; i++) {
        names[i] = context->app.properties.items[i].name;
        values[i] = context->app.properties.items[i].value;
    }
    return STATUS_SUCCESS;
}

static bool start(Context *context, Error *err)
{
    SCOPED_LOCK(&lock);
    if (active)
        return true;
    if (!host_start(&context->app, false, err))
        return false;
    PUBLISH(active, context);
    return true;
}

EXPORTED int32_t hostfxr_run_app(Context *context)
{
    Error err;
    if (!context || !context->app.runs_main)
        return STATUS_INVALID_ARGUMENT;
    if (!start(context, &err))
        return report(&err, STATUS_RUNTIME_NOT_STARTED);
    if (context != active || __atomic_exchange_n(&context->has_run, true, __ATOMIC_ACQ_REL))
        return refuse(STATUS_INVALID_STATE,
                      "A process can run only the program that the runtime was started for, and only once.");
    return host_run(&context->app, (int)context->arguments.count, context->arguments.items, &err)
               ? exit_code
               : report(&err, STATUS_NOT_RUNNABLE);
}

// The name of a method on the way in, and its address on the way out.
static void find_activator(void *argument)
{
    Error err;
    void **place = argument;
    *place =
        callback_for_static(library_method("Internal.Runtime.InteropServices", "ComponentActivator", *place, -1), &err)
            ?: throw_error(&err);
}

EXPORTED int32_t hostfxr_get_runtime_delegate(Context *context, int kind, void **delegate)
{
    enum { FIRST_KIND = 5 }; // the earlier ones are for COM and C++/CLI
    static const char *const methods[] = { "LoadAssemblyAndGetFunctionPointer", "GetFunctionPointer", "LoadAssembly",
                                           "LoadAssemblyBytes" };
    Error err;
    if (!delegate)
        return STATUS_INVALID_ARGUMENT;
    *delegate = NULL;
    if (kind < FIRST_KIND || kind - FIRST_KIND >= (int)COUNT_OF(methods))
        return refuse(STATUS_LIBRARY_ARGUMENTS, "That kind of runtime delegate exists only on Windows.");
    if (!(context = context ?: OBSERVE(active)))
        return STATUS_INVALID_STATE;
    void *found = (void *)methods[kind - FIRST_KIND];
    if (!start(context, &err) || !host_enter(NULL, find_activator, &found, &err, NULL))
        return report(&err, STATUS_RUNTIME_NOT_STARTED);
    *delegate = found;
    return STATUS_SUCCESS;
}

EXPORTED int32_t hostfxr_main_startupinfo(int count, const char **arguments, UNUSED const char *host,
                                          const char *dotnet_root, const char *app)
{
    Context *context = NULL;
    // `dotnet` itself gives no program, and has it on its command line.
    bool is_apphost = app && *app && !text_equal(basename(app), "dotnet.dll");
    int32_t status = is_apphost ? describe_app(context_new(dotnet_root), app, count - 1, arguments + 1, &context)
                                : hostfxr_initialize_for_dotnet_command_line(
                                      count - 1, arguments + 1, &(Parameters){ .dotnet_root = dotnet_root }, &context);
    if (status)
        return status;
    if (is_apphost)
        context->app.program.invoked_as = arguments[0];
    return hostfxr_run_app(context);
}

EXPORTED int32_t hostfxr_main_bundle_startupinfo(int count, const char **arguments, const char *host,
                                                 const char *dotnet_root, UNUSED const char *app,
                                                 UNUSED int64_t manifest_offset)
{
    return hostfxr_main_startupinfo(count, arguments, host, dotnet_root, host);
}
