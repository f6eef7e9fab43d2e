#include "host/host.h"
#include "base/upcalls.h"
#include "corelib/corelib.h"
#include "domain/proxy.h"
#include "domain/unload.h"
#include "host/images.h"
#include "inspect/agent.h"
#include "interop/callback.h"
#include "interop/pinvoke.h"
#include "interop/stub.h"
#include "jit/compile.h"
#include "types/extension.h"
#include "types/resolve.h"
#include "vm/abort.h"
#include "vm/collectible.h"
#include "vm/debug.h"
#include "vm/exception.h"
#include "vm/exit.h"
#include "vm/fault.h"
#include "vm/helpers.h"
#include "vm/modules.h"
#include "vm/precode.h"
#include "vm/report.h"
#include "vm/symbols.h"
#include "vm/visit.h"
#include <malloc.h>
#include <sys/resource.h>

static enum { STOPPED, CHANGING, RUNNING, STUCK } state;
static Module *program;

bool host_is_running(void) { return OBSERVE(state) != STOPPED; }

static bool change_state(__typeof__(state) from)
{
    return __atomic_compare_exchange_n(&state, &from, CHANGING, false, __ATOMIC_ACQ_REL, __ATOMIC_ACQUIRE);
}

typedef struct {
    void (*body)(void *argument);
    void *argument;
    Error *err;
    Text *details;
    bool threw;
} Entry;

static void take_exception(Entry *entry)
{
    Object *exception = thread_context.pending;
    thread_context.pending = NULL;
    if (!(entry->threw = exception))
        return;
    SCOPED_TEXT(message);
    report_exception_message(&message, exception);
    // Its own message says nothing of the cause.
    for (Object *cause = exception; cause->type == known_type(KNOWN_TYPE_INITIALIZATION_EXCEPTION) &&
                                    (cause = FIELD(Object *, cause, EXCEPTION_INNER));) {
        text_format(&message, " %s: ", type_display_name(cause->type));
        report_exception_message(&message, cause);
    }
    error_set(entry->err, ERROR_THROWN, "%s", text_string(&message));
    error_set_subject(entry->err, type_display_name(exception->type));
    if (entry->details)
        report_exception(entry->details, exception);
}

static void run_entry(void *argument)
{
    Entry *entry = argument;
    entry->body(entry->argument);
    take_exception(entry);
}

bool host_enter(Domain *domain, void (*body)(void *), void *argument, Error *err, Text *details)
{
    Reentry reentry;
    Entry entry = { body, argument, err, details, false };
    if (!thread_enter_from_native(&reentry))
        return error_set(err, ERROR_INVALID_OPERATION, "The runtime is not running.");
    domain = domain ?: domain_default();
    domain_retain(domain);
    bool has_run = domain == domain_current() ? (run_entry(&entry), true) : domain_run(domain, run_entry, &entry);
    if (!has_run || (entry.threw && OBSERVE(domain->state) != DOMAIN_ALIVE)) {
        if (details)
            text_free(details);
        entry.threw =
            !error_set(err, ERROR_DOMAIN_UNLOADED,
                       domain->end_reason ? "Domain '%s' was ended because %s" : "Domain '%s' has been unloaded.%s",
                       domain->name, domain->end_reason ?: "");
    }
    domain_release(domain);
    thread_return_to_native(&reentry);
    return !entry.threw;
}

void host_describe_error(Text *text, const Error *err)
{
    SCOPED_TEXT(message);
    text_add(&message, err->message);
    while (message.length && message.chars[message.length - 1] == '\n')
        message.chars[--message.length] = 0;
    text_format(text, "%s%s", err->kind == ERROR_THROWN ? err->subject : "", err->kind == ERROR_THROWN ? ": " : "");
    text_add_escaped(text, message.chars);
}

static const AssemblyFile *find_corelib(const App *app)
{
    FOR_EACH (asset, app->assets.assemblies)
        if ((*asset)->file.is_framework && text_equal(basename((*asset)->file.path), CORELIB_FILE))
            return &(*asset)->file;
    return NULL;
}

// The program comes before its neighbours, so that no file of the same name stands in for it.
void host_offer_assemblies(const App *app)
{
    program_set_for_framework(app->framework_runtime);
    SCOPED_TEXT(own);
    text_format(&own, "%s/%s.dll", path_of_runtime(), OWN_LIBRARY);
    binder_trust(&(AssemblyFile){ .name = OWN_LIBRARY, .path = own.chars, .is_framework = true });
    if (find_corelib(app))
        binder_trust(find_corelib(app));
    if (app->program.given)
        binder_trust(&app->program.assembly);
    FOR_EACH (asset, app->assets.assemblies)
        if (!app->framework_runtime || (*asset)->file.is_framework || !legacy_refusal((*asset)->file.name))
            binder_trust(&(*asset)->file);
}

bool host_boot(bool has_image, Error *err)
{
    upcalls = (Upcalls){ .slot_thunk = precode_slot_thunk,
                         .module_registered = modules_add_managed,
                         .stop_threads = visits_stop,
                         .mark_roots = visits_mark,
                         .mark_loaders_of = collectible_mark_from,
                         .sweep_loaders = collectibles_sweep,
                         .resume_threads = visits_resume,
                         .proxy_stub = proxy_stub,
                         .field_accessor = proxy_field_accessor,
                         .parse_type_name = corelib_parse_type_name,
                         .share_unhandled = raise_unhandled_in_default_domain,
                         .compile_method = tiering_compile_first,
                         .generate_body = corelib_generate_body,
                         .converting_call = pinvoke_call_stub,
                         .function_pointer = callback_for_static };
    if (!jit_init(err))
        return false;
    if (!has_image)
        space_init();
    helpers_init();
    gc_init();
    corelib_init();
    hostpolicy_register();
    Module *corelib = binder_load_offered("System.Private.CoreLib", err);
    if (!corelib || !extensions_init(err))
        return false;
    if (!has_image)
        known_init(corelib);
    return true;
}

// What has been loaded and compiled is kept for the next start, if it is still what that start would load.
static bool reboot(const App *app, const AssemblyFile *corelib_file, bool is_same_app, Error *err)
{
    if (!text_equal(corelib_file->path, known_corelib()->file->path))
        return error_set(err, ERROR_INVALID_OPERATION, "This process has run on '%s', and cannot change to '%s'.",
                         known_corelib()->file->path, corelib_file->path);
    if (!app->framework_runtime != !program_is_for_framework())
        return error_set(err, ERROR_INVALID_OPERATION, "One process cannot run both .NET and .NET Framework programs.");
    binder_forget_program(is_same_app);
    for (Module *module = binder_first_module(); module; module = module->next)
        modules_add_managed(module);
    return true;
}

static bool load_program(const App *app, Error *err)
{
    program = NULL;
    if (app->program.given && !(program = binder_load_offered(app->program.assembly.name, err)))
        return false;
    FOR_EACH (framework, app->frameworks)
        grants_share_folder(framework->directory);
    corelib_set_entry_assembly(program);
    // An assembly in a bundle has no folder of its own to look in.
    SCOPED_TEXT(directories);
    text_format(&directories, "%s:%s", app_property(app, "NATIVE_DLL_SEARCH_DIRECTORIES") ?: "",
                app->program.bundle ? app->directory : "");
    corelib_set_native_directories(directories.chars);
    return true;
}

// A size comes before a percentage, and then the environment, which is in hexadecimal, before the configuration.
static void limit_heap(const App *app)
{
    if (getenv("DOTNET_GCHeapHardLimit")) // the collector has read it
        return;
    const char *size = app_property(app, "System.GC.HeapHardLimit"),
               *variable = getenv("DOTNET_GCHeapHardLimitPercent"),
               *percent = variable ?: app_property(app, "System.GC.HeapHardLimitPercent");
    size_t bytes =
        strtoull(size ?: "", NULL, 0) ?: os_memory_limit() / 100 * strtoull(percent ?: "", NULL, variable ? 16 : 0);
    if (bytes)
        gc_set_limit(domain_current()->heap, bytes);
}

static void populate(void *argument)
{
    Error err;
    const App *app = argument;
    domain_populate(domain_current());
    upcalls.resolve_assembly = corelib_resolve_assembly;
    upcalls.assembly_loaded = corelib_assembly_loaded;
    limit_heap(app);
    if (!domain_set_up_default(app->properties.items, app->properties.count, &err))
        throw_error(&err);
}

static bool start(const App *app, bool can_stop, Error *err)
{
    static uint32_t last_app;
    const AssemblyFile *corelib = find_corelib(app);
    if (!corelib)
        return error_set(err, ERROR_FILE_NOT_FOUND, "The class library has no %s. Install .NET 11 again.",
                         CORELIB_FILE);
    uint32_t this_app =
        can_stop ? hash_mix(hash_text(app->directory), hash_text(assets_assembly_list(&app->assets))) : 0;
    upcalls.resolve_assembly = NULL;
    upcalls.assembly_loaded = NULL;
    bool is_first = !space_start(REGION_SAVED);
    if (!is_first && !known_corelib())
        return error_set(err, ERROR_INVALID_OPERATION,
                         "The runtime has failed to start once, and cannot try again in this process.");
    if (!is_first && !reboot(app, corelib, this_app == last_app, err))
        return false;
    host_offer_assemblies(app);
    if ((is_first && !host_boot(images_load(app), err)) || !load_program(app, err))
        return false;
    if (is_first)
        app->runs_main ? images_extend_at_exit(app) : images_request_framework(app);
    last_app = this_app;
    if (can_stop)
        signals_borrow();
    fault_init();
    const char *name = !program                 ? "DefaultDomain"
                       : app->framework_runtime ? basename(app->program.assembly.path)
                                                : module_name(program);
    domain_new(name, binder_default_context())->can_end = can_stop;
    return true;
}

// The usual limit of 1,024 is for programs that use select, and .NET servers count on its being lifted.
static void raise_descriptor_limit(void)
{
    struct rlimit limit;
    if (getrlimit(RLIMIT_NOFILE, &limit) == 0 && limit.rlim_cur < limit.rlim_max)
        setrlimit(RLIMIT_NOFILE, &(struct rlimit){ limit.rlim_max, limit.rlim_max });
}

bool host_start(const App *app, bool can_stop, Error *err)
{
    if (!change_state(STOPPED))
        return error_set(err, ERROR_INVALID_OPERATION, "The runtime is already running.");
    if (!can_stop) {
        os_fill_standard_streams();
        raise_descriptor_limit();
    }
    if (!start(app, can_stop, err)) {
        modules_remove_managed();
        PUBLISH(state, STOPPED);
        return false;
    }
    agent_start();
    symbols_refresh();
    bool ok = host_enter(NULL, populate, (void *)app, err, NULL);
    PUBLISH(state, RUNNING);
    Error ignored;
    if (!ok && can_stop && !host_stop(&ignored))
        fatal("%s", ignored.message);
    return ok;
}

bool host_stop(Error *err)
{
    if (thread_current() && thread_context.blocked_sp != thread_context.stack_top)
        return error_set(err, ERROR_INVALID_OPERATION,
                         "The runtime cannot be stopped from within a call that it has made.");
    if (!domain_default() || !domain_default()->can_end || !(change_state(RUNNING) || change_state(STUCK)))
        return error_set(err, ERROR_INVALID_OPERATION,
                         "The runtime is not running, or was not started by cloister_start.");
    exit_shut_down();
    bool ok = domains_unload_all(err);
    exit_reset();
    if (ok) {
        signals_return();
        agent_stop();
    }
    PUBLISH(state, ok ? STOPPED : STUCK);
    return ok;
}

static Method *find_main(const char *path, Error *err)
{
    const CliHeader *cli = &module_file(program)->cli;
    if (!token_row(cli->entry_point) || (cli->flags & CLI_NATIVE_ENTRY))
        return FAIL(err, ERROR_MISSING_METHOD, "'%s' has no entry point: it is a library.", path);
    Method *main = resolve_method(program, cli->entry_point, (Generics){ 0 }, err);
    Signature *signature = main ? method_signature(main, err) : NULL;
    if (!signature)
        return NULL;
    ElementType result = signature->result->kind;
    if (!method_is_static(main) || signature->count > 1 ||
        (signature->count && signature->params[0] != type_vector_of(known_type(KNOWN_STRING))) ||
        (result != ELEMENT_VOID && result != ELEMENT_I4 && result != ELEMENT_U4))
        return FAIL(err, ERROR_MISSING_METHOD, "The entry point of '%s' has an invalid signature.", path);
    return main;
}

typedef struct {
    const App *app;
    int count;
    const char *const *arguments;
} Run;

static Object *initialize_command_line(const Run *run)
{
    Arena scratch = { 0 };
    const Program *source = &run->app->program;
    const char16_t **items = NEW_ARRAY(&scratch, const char16_t *, run->count);
    for (int i = 0; i < run->count; i++)
        items[i] = arena_utf16(&scratch, run->arguments[i]);
    Object *array = call_outermost(known_method(KNOWN_INITIALIZE_COMMAND_LINE),
                                   ARGUMENTS(arena_utf16(&scratch, source->invoked_as ?: source->assembly.path),
                                             INTEGER_ARGUMENT(run->count), items));
    arena_release(&scratch);
    return array;
}

static void run_main(void *argument)
{
    // The compiler takes and frees the same memory over and over; returning it each time would cost page faults.
    enum { KEPT_MALLOC_BYTES = 4 * MB };
    mallopt(M_MMAP_THRESHOLD, KEPT_MALLOC_BYTES);
    mallopt(M_TRIM_THRESHOLD, KEPT_MALLOC_BYTES);
    Error err;
    const Run *run = argument;
    Method *main = find_main(run->app->program.assembly.path, &err);
    if (!main) {
        throw_error(&err);
        return;
    }
    thread_set_background(thread_current(), false);
    Object *arguments = initialize_command_line(run);
    if (app_property(run->app, "STARTUP_HOOKS") &&
        !call_entry(known_method(KNOWN_RUN_STARTUP_HOOKS), ARGUMENTS(u""), NULL, &err))
        exception_go_unhandled(exception_from_error(&err));
    if (run->app->awaits_inspector) {
        method_precode(main);
        debug_stop(main, 0);
    }
    void *result = call_outermost(main, ARGUMENTS(arguments));
    if (main->signature->result->kind != ELEMENT_VOID)
        exit_code = (int32_t)(intptr_t)result;
    thread_await_foreground();
}

bool host_run(const App *app, int argument_count, const char *const *arguments, Error *err)
{
    if (!host_enter(NULL, run_main, &(Run){ app, argument_count, arguments }, err, NULL))
        return false;
    exit_shut_down();
    return true;
}
