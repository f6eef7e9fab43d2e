#include "domain/create.h"
#include "domain/proxy.h"
#include "interop/delegate.h"
#include "types/binder.h"
#include "types/resolve.h"
#include "vm/abort.h"
#include "vm/exception.h"
#include "vm/visit.h"
#include "vm/wait.h"
#include <limits.h>

static const char base_directory_property[] = "APP_CONTEXT_BASE_DIRECTORY";

static Arena property_arena;
static const char16_t **property_names, **property_values;
static uint32_t property_count, base_directory_index;
static const char *default_base_directory;

static const char16_t *wide(Arena *arena, const char *text)
{
    char16_t *units = NEW_ARRAY(arena, char16_t, strlen(text) + 1);
    utf8_to_utf16(text, strlen(text), units);
    return units;
}

static bool set_up_app_context(const char16_t **values, Error *err)
{
    return call_managed(known_method(KNOWN_APP_CONTEXT_SETUP),
                        ARGUMENTS(property_names, values, INTEGER_ARGUMENT(property_count)), NULL, err);
}

bool domain_set_up_default(const char *name, const Property *properties, uint32_t count, Error *err)
{
    free(domain_default()->name);
    domain_default()->name = strdup(name);
    property_names = NEW_ARRAY(&property_arena, const char16_t *, count);
    property_values = NEW_ARRAY(&property_arena, const char16_t *, count);
    property_count = count;
    for (uint32_t i = 0; i < count; i++) {
        property_names[i] = wide(&property_arena, properties[i].name);
        property_values[i] = wide(&property_arena, properties[i].value);
        if (text_equal(properties[i].name, base_directory_property))
            default_base_directory = arena_copy_text(&property_arena, properties[base_directory_index = i].value);
    }
    return set_up_app_context(property_values, err);
}

Type *own_library_type(const char *name, Error *err)
{
    Type *type = NULL;
    Module *own = binder_load(binder_default_context(),
                              &(AssemblyName){ .name = OWN_LIBRARY, .culture = "", .version = { VERSION_UNSPECIFIED } },
                              NULL, err);
    if (!own || !resolve_type_name(own, (MdName){ OWN_LIBRARY, name }, &type, err))
        return NULL;
    if (!type)
        fatal("%s.dll has no type %s", OWN_LIBRARY, name);
    return type_complete(type, err) ? type : NULL;
}

void *throw_domain_ended(const Domain *domain)
{
    if (!domain->end_reason)
        return throw_kind(ERROR_DOMAIN_UNLOADED);
    Error err;
    Type *type = own_library_type("DomainTerminatedException", &err);
    if (!type)
        return throw_new(ERROR_DOMAIN_UNLOADED, "Domain '%s' was ended because %s", domain->name, domain->end_reason);
    Arguments arguments =
        ARGUMENTS(object_new(type), string_from_utf8(domain->name), string_from_utf8(domain->end_reason));
    if (exception_is_pending())
        return NULL;
    return call_managed(type_find_method(type, ".ctor", 2), arguments, NULL, &err)
               ? throw_object((Object *)arguments.items[0])
               : throw_error(&err);
}

typedef VECTOR(Domain *) Domains;

static void collect_limited(Domain *domain, void *list)
{
    if (!domain->processor_limit || OBSERVE(domain->state) != DOMAIN_ALIVE)
        return;
    domain_retain(domain);
    VECTOR_PUSH(NULL, *(Domains *)list, domain);
}

static void enforce_processor_limits(void)
{
    enum { PERIOD_MILLISECONDS = 10 };
    static const bool never;
    for (Domains limited = { 0 };; limited.count = 0) {
        thread_sleep_until(&never, deadline_after(PERIOD_MILLISECONDS), true);
        WHILE_BLOCKED(domains_for_each(collect_limited, &limited));
        FOR_EACH (domain, limited) {
            uint64_t used;
            WHILE_BLOCKED(used = visits_processor_nanoseconds(*domain));
            if (used > (*domain)->processor_limit)
                domain_terminate(*domain, "it exceeded its processor time limit.");
            domain_release(*domain);
        }
    }
}

static bool start_watching_time(Error *err)
{
    static bool is_started;
    visits_measure_time();
    if (__atomic_exchange_n(&is_started, true, __ATOMIC_ACQ_REL))
        return true;
    static Thread *watcher;
    return thread_start_background(domain_default(), enforce_processor_limits, &watcher, err);
}

// NULL on failure.
static Object *current_app_domain(void)
{
    Error ignored;
    Object *app_domain;
    return call_managed(known_method(KNOWN_APP_DOMAIN_CURRENT), NO_ARGUMENTS, &app_domain, &ignored) ? app_domain
                                                                                                     : NULL;
}

typedef struct {
    const char *directory;
    Export *app_domain;
} Birth;

static void populate(void *argument)
{
    Birth *birth = argument;
    Error err;
    Arena scratch = { 0 };
    SCOPED_TEXT(directory);
    text_format(&directory, "%s/", birth->directory);
    const char16_t **values = arena_copy(&scratch, property_values, property_count * sizeof *values);
    values[base_directory_index] = wide(&scratch, directory.chars);
    domain_populate(domain_current());
    Object *app_domain = set_up_app_context(values, &err) ? current_app_domain() : NULL;
    if (app_domain)
        birth->app_domain = export_of(app_domain);
    arena_release(&scratch);
}

Object *domain_create(const DomainOptions *options)
{
    Error err;
    char directory[PATH_MAX];
    const char *given = options->base_directory ?: default_base_directory;
    if (!realpath(given, directory))
        return throw_new(ERROR_ARGUMENT, "The base directory '%s' cannot be used: %s.", given, strerror(errno));
    if (options->processor_nanoseconds && !start_watching_time(&err))
        return throw_error(&err);
    Domain *domain = domain_new(options->name, binder_new_root(directory));
    Birth birth = { .directory = directory };
    if (!domain_run(domain, populate, &birth) || !birth.app_domain) {
        domain_unload_later(domain);
        return throw_out_of_memory();
    }
    if (options->memory_limit)
        gc_set_limit(domain->heap, options->memory_limit);
    domain->has_memory_limit = options->memory_limit;
    PUBLISH(domain->processor_limit, options->processor_nanoseconds);
    Object *proxy = export_import(birth.app_domain);
    export_release(birth.app_domain);
    return proxy;
}

// What a handler throws does not stop the unload.
static void raise_domain_unload(void)
{
    Error ignored;
    Object *app_domain = current_app_domain();
    if (!app_domain)
        return;
    Object *handler = __atomic_exchange_n(&FIELD(Object *, app_domain, DOMAIN_UNLOAD_HANDLER), NULL, __ATOMIC_ACQ_REL);
    Object **empty =
        handler ? static_field_address(
                      type_find_field(known_completed(known_type_named("System", "EventArgs")), "Empty"), &ignored)
                : NULL;
    if (empty &&
        !call_managed(delegate_invoke_method(handler->type), ARGUMENTS(handler, app_domain, *empty), NULL, &ignored))
        thread_context.pending = NULL;
}

static void look_for_handler(void *has_handler)
{
    Object *app_domain = current_app_domain();
    if (app_domain)
        *(bool *)has_handler = FIELD(Object *, app_domain, DOMAIN_UNLOAD_HANDLER);
}

// On a thread of its own, so that a handler that never returns is aborted like any other code.
static void announce_unload(Domain *domain)
{
    enum { HANDLER_MILLISECONDS = 5000 };
    Error ignored;
    Thread *thread;
    if (thread_start_background(domain, raise_domain_unload, &thread, &ignored))
        wait_for(&thread->exited, 1, (WaitOptions){ .milliseconds = HANDLER_MILLISECONDS, .ignores_interrupts = true });
    thread_release(thread);
}

static bool has_frames_in(const Domain *domain)
{
    for (const Visit *visit = thread_current()->visits; visit; visit = visit->next_of_thread)
        if (visit->domain == domain && visit->away_sp != thread_context.stack_top)
            return true;
    return false;
}

void domain_request_unload(Domain *domain)
{
    Error err;
    if (domain == domain_default()) {
        throw_new(ERROR_CANNOT_UNLOAD, "The default domain cannot be unloaded.");
        return;
    }
    uint32_t domain_id = domain->id;
    bool has_handler = false;
    if (domain == domain_current())
        look_for_handler(&has_handler);
    else if (!domain_run(domain, look_for_handler, &has_handler) && domain->state == DOMAIN_GONE && !domain->end_reason)
        throw_kind(ERROR_DOMAIN_UNLOADED);
    if (has_handler)
        announce_unload(domain);
    if (!has_frames_in(domain)) {
        // A dead proxy is small, but holds on to the remains of its domain until it is collected.
        enum { UNLOADS_PER_COLLECTION = 128 };
        if (!domain_unload(domain, &err))
            throw_error(&err);
        else if (domain_id % UNLOADS_PER_COLLECTION == 0)
            gc_collect(domain_current()->heap, COLLECT_YOUNG);
        return;
    }
    domain_unload_later(domain);
    static const bool never;
    if (domain == domain_current() &&
        thread_sleep_until(&never, deadline_after(WAIT_FOREVER), true) == WAIT_INTERRUPTED)
        throw_interruption();
}
