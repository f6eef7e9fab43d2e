#include "domain/create.h"
#include "domain/config.h"
#include "domain/proxy.h"
#include "domain/unload.h"
#include "types/binder.h"
#include "types/extension.h"
#include "vm/abort.h"
#include "vm/exception.h"
#include "vm/exit.h"
#include "vm/visit.h"
#include "vm/wait.h"
#include <limits.h>

static const char base_directory_property[] = "APP_CONTEXT_BASE_DIRECTORY";

static bool is_watching_time;
static Arena property_arena;
static const char16_t **property_names, **property_values;
static uint32_t property_count, base_directory_index;
static const char *default_base_directory, *default_config_file;

static bool set_up_app_context(const char16_t **values, Error *err)
{
    return call_entry(known_method(KNOWN_APP_CONTEXT_SETUP),
                      ARGUMENTS(property_names, values, INTEGER_ARGUMENT(property_count)), NULL, err) &&
           (!program_is_for_framework() ||
            call_managed(OWN_METHOD("FrameworkDefaults", "Apply"), NO_ARGUMENTS, NULL, err));
}

const char16_t *domain_host_property(const char16_t *name)
{
    size_t length = utf16_length(name);
    for (uint32_t i = 0; i < property_count; i++)
        if (utf16_length(property_names[i]) == length && !memcmp(property_names[i], name, length * sizeof *name))
            return property_values[i];
    return NULL;
}

static void add_folders(const Domain *domain, Names folders)
{
    FOR_EACH (folder, folders)
        if (grants_allow_path(domain_current()->grants, *folder, PATH_READ))
            binder_add_directory(domain->context, *folder);
}

static void add_private_paths(const Domain *domain, const char *base, const char *paths)
{
    Arena scratch = { 0 };
    Names folders = { 0 };
    config_add_folders(&scratch, base, paths, &folders);
    add_folders(domain, folders);
    arena_release(&scratch);
}

void domain_add_private_paths(const char *paths)
{
    const Domain *domain = domain_current();
    add_private_paths(
        domain, domain == domain_default() ? default_base_directory : domain->context->directories.items[0], paths);
}

void domain_clear_private_paths(void)
{
    binder_keep_directories(domain_current()->context,
                            domain_current() != domain_default() || program_is_for_framework());
}

static bool apply_config(const Domain *domain, const char *base, const char *file, Error *err)
{
    Arena scratch = { 0 };
    Config config = { 0 };
    bool ok = !file || config_read(file, base, &scratch, &config, err);
    add_folders(domain, config.private_paths);
    FOR_EACH (rule, config.rules)
        if (!rule->path || (grants_allow_path(domain_current()->grants, rule->path, PATH_READ) &&
                            grants_allow_path(domain->grants, rule->path, PATH_READ)))
            legacy_add_rule(domain->context, *rule);
    arena_release(&scratch);
    return ok;
}

bool domain_set_up_default(const Property *properties, uint32_t count, Error *err)
{
    arena_release(&property_arena);
    default_config_file = NULL;
    is_watching_time = false;
    property_names = NEW_ARRAY(&property_arena, const char16_t *, count);
    property_values = NEW_ARRAY(&property_arena, const char16_t *, count);
    property_count = count;
    for (uint32_t i = 0; i < count; i++) {
        property_names[i] = arena_utf16(&property_arena, properties[i].name);
        property_values[i] = arena_utf16(&property_arena, properties[i].value);
        if (text_equal(properties[i].name, base_directory_property))
            default_base_directory = arena_copy_text(&property_arena, properties[base_directory_index = i].value);
        if (text_equal(properties[i].name, "APP_CONFIG_FILE"))
            default_config_file = arena_copy_text(&property_arena, properties[i].value);
    }
    if (program_is_for_framework())
        binder_add_directory(domain_default()->context, path_directory(&property_arena, default_base_directory));
    cloister_add_exit_procedure(domains_raise_process_exit, NULL);
    return apply_config(domain_default(), default_base_directory, default_config_file, err) &&
           set_up_app_context(property_values, err);
}

static bool has_processor_limit(Domain *domain, UNUSED void *argument)
{
    return domain->processor_limit && OBSERVE(domain->state) == DOMAIN_ALIVE;
}

static void enforce_processor_limits(void)
{
    enum { PERIOD_MILLISECONDS = 10 };
    static const bool never;
    for (DomainList limited; !thread_is_homeless(); domain_list_free(&limited)) {
        thread_sleep_until(&never, deadline_after(PERIOD_MILLISECONDS), true);
        WHILE_BLOCKED(limited = domains_where(has_processor_limit, NULL));
        FOR_EACH (domain, limited) {
            uint64_t used;
            WHILE_BLOCKED(used = visits_processor_nanoseconds(*domain));
            if (used > (*domain)->processor_limit)
                domain_terminate(*domain, "it exceeded its processor time limit.");
        }
    }
}

static bool start_watching_time(Error *err)
{
    visits_measure_time();
    if (__atomic_exchange_n(&is_watching_time, true, __ATOMIC_ACQ_REL))
        return true;
    Thread *watcher;
    bool ok = thread_start_background(domain_default(), enforce_processor_limits, &watcher, err);
    thread_release(watcher);
    return ok;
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
    values[base_directory_index] = arena_utf16(&scratch, directory.chars);
    domain_populate(domain_current());
    Object *app_domain = set_up_app_context(values, &err) ? current_app_domain() : NULL;
    if (app_domain)
        birth->app_domain = export_of(app_domain);
    arena_release(&scratch);
}

static bool configure(Domain *domain, const char *base, const DomainOptions *options, Error *err)
{
    domain->has_framework_rules = options->has_framework_rules && domain_ends_with_process(domain_current());
    add_private_paths(domain, base, options->private_paths ?: "");
    if (!options->grants && domain->grants)
        grants_add_path(domain->grants, "/", PATH_READ | PATH_WRITE);
    if (domain->grants)
        FOR_EACH (directory, domain->context->directories)
            grants_add_path(domain->grants, *directory, PATH_READ);
    // The file may be the plugin's own work, so the folders that it names are not granted.
    if (!apply_config(domain, base, options->config_file ?: default_config_file, err))
        return false;
    if (options->is_neutral)
        binder_make_neutral(domain->context);
    return !options->processor_nanoseconds || start_watching_time(err);
}

Object *domain_create(const DomainOptions *options)
{
    Error err;
    char directory[PATH_MAX];
    const char *given = options->base_directory ?: default_base_directory;
    errno = EACCES;
    if (!grants_allow_path(domain_current()->grants, given, PATH_READ) || !realpath(given, directory)) {
        throw_new(ERROR_ARGUMENT, "The base directory '%s' cannot be used: %s.", given, strerror(errno));
        return grants_release(options->grants), NULL;
    }
    Domain *domain = domain_new(options->name, binder_new_root(directory));
    if ((domain->grants = options->grants ?: domain_current()->grants ? grants_new(UINT_MAX) : NULL))
        domain_on_destroy(domain, grants_release, domain->grants);
    if (!configure(domain, directory, options, &err)) {
        domain_unload_later(domain);
        return throw_error(&err);
    }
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
