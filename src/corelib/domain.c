// AppDomain, and Cloister.Runtime. A call on another domain's AppDomain has gone through its proxy before it gets here.
#include "corelib/icall.h"
#include "domain/create.h"
#include "domain/proxy.h"
#include "domain/unload.h"
#include "types/extension.h"
#include "vm/abort.h"
#include "vm/visit.h"

enum { NANOSECONDS_PER_TICK = 100 };

static void *require_argument(const char *name)
{
    Error err;
    error_set_kind(&err, ERROR_ARGUMENT_NULL);
    error_set_subject(&err, name);
    return throw_error(&err);
}

// NULL for null.
static const char *utf8(Arena *arena, const String *string)
{
    if (!string)
        return NULL;
    SCOPED_TEXT(text);
    text_add_string(&text, string);
    return arena_copy_text(arena, text_string(&text));
}

static Grants *make_grants(unsigned rights, const Array *readable, const Array *writable)
{
    Arena scratch = { 0 };
    Grants *grants = grants_new(rights);
    for (uint32_t i = 0; i < readable->length; i++)
        grants_add_path(grants, utf8(&scratch, (String *)array_references(readable)[i]), PATH_READ);
    for (uint32_t i = 0; i < writable->length; i++)
        grants_add_path(grants, utf8(&scratch, (String *)array_references(writable)[i]), PATH_WRITE);
    arena_release(&scratch);
    return grants;
}

static Object *create_with_options(const String *name, const String *directory, const String *config_file,
                                   const String *private_paths, uint64_t memory_limit, uint64_t processor_ticks,
                                   Grants *grants, bool is_neutral, bool has_framework_rules)
{
    if (!name)
        return require_argument("friendlyName");
    Arena scratch = { 0 };
    Object *proxy = domain_create(&(DomainOptions){
        utf8(&scratch, name), utf8(&scratch, directory), utf8(&scratch, config_file), utf8(&scratch, private_paths),
        memory_limit, processor_ticks * NANOSECONDS_PER_TICK, grants, is_neutral, has_framework_rules });
    arena_release(&scratch);
    return proxy;
}

static Object *create(const String *name)
{
    return create_with_options(name, NULL, NULL, NULL, 0, 0, NULL, false, program_is_for_framework());
}

static void add_private_paths(const String *paths)
{
    SCOPED_TEXT(text);
    text_add_string(&text, paths);
    domain_add_private_paths(text_string(&text));
}

static void export_agent(void *out)
{
    Error ignored;
    Type *type = own_library_type("Agent", &ignored);
    Object *agent = type ? object_new(type) : NULL;
    thread_context.pending = NULL;
    *(Export **)out = agent ? export_of(agent) : NULL;
}

static Object *agent_beside(const Object *object)
{
    Export *export = NULL;
    Domain *domain = domain_of(object);
    if (domain == domain_current())
        export_agent(&export);
    else if (!domain_run(domain, export_agent, &export) || (!export && domain->state != DOMAIN_ALIVE))
        return throw_domain_ended(domain);
    if (!export)
        return throw_out_of_memory();
    Object *agent = export_import(export);
    export_release(export);
    return agent;
}

static bool is_proxy(const Object *object) { return object && object->type->is_proxy; }
static bool is_fully_trusted(void) { return !domain_current()->grants; }

static void unload(const Object *app_domain)
{
    app_domain ? domain_request_unload(domain_of(app_domain)) : (void)require_argument("domain");
}
static uint32_t id(void) { return domain_current()->id; }
static bool is_default(void) { return domain_current() == domain_default(); }
static bool is_finalizing(void) { return domain_current()->state == DOMAIN_FINALIZING; }
static String *friendly_name(void) { return string_from_utf8(domain_current()->name); }
static size_t survived_bytes(void) { return gc_statistics(domain_current()->heap).live_bytes; }
static void add_survived_bytes(Domain *domain, void *total)
{
    *(size_t *)total += gc_statistics(domain->heap).live_bytes;
}

static size_t process_survived_bytes(void)
{
    size_t total = 0;
    WHILE_BLOCKED(domains_for_each(add_survived_bytes, &total));
    return total;
}

static void raise_terminated(const Domain *domain)
{
    call_outermost(OWN_METHOD("Domains", "OnTerminated"),
                   ARGUMENTS(string_from_utf8(domain->name), string_from_utf8(domain->end_reason)));
}

static void report_terminations(bool value) { domain_set_termination_listener(value ? raise_terminated : NULL); }

static bool is_monitoring;
static bool get_monitoring(void) { return OBSERVE(is_monitoring); }

static void set_monitoring(bool value)
{
    if (!value) {
        throw_new(ERROR_ARGUMENT, "Argument must be true.");
        return;
    }
    PUBLISH(is_monitoring, true);
    visits_measure_time();
}

static uint64_t processor_ticks(void)
{
    uint64_t nanoseconds;
    visits_measure_time();
    WHILE_BLOCKED(nanoseconds = visits_processor_nanoseconds(domain_current()));
    return nanoseconds / NANOSECONDS_PER_TICK;
}

const Icall domain_icalls[] = {
    ICALL("Runtime", "CreateDomain", create_with_options),
    ICALL("Runtime", "MakeGrants", make_grants),
    ICALL("Runtime", "ReportTerminations", report_terminations),
    ICALL("Runtime", "AddPrivatePaths", add_private_paths),
    ICALL("Runtime", "ClearPrivatePaths", domain_clear_private_paths),
    ICALL("Runtime", "AgentBeside", agent_beside),
    ICALL("Runtime", "IsProxy", is_proxy),
    ICALL("Runtime", "CarryCallContext", calls_carry_context),
    ICALL("Runtime", "get_IsFrameworkProgram", program_is_for_framework),
    REPLACE("AppDomain", "get_IsFullyTrusted", 0, is_fully_trusted),
    REPLACE("AppDomain", "get_MonitoringIsEnabled", 0, get_monitoring),
    REPLACE("AppDomain", "CreateDomain", 1, create),
    REPLACE("AppDomain", "Unload", 1, unload),
    REPLACE("AppDomain", "get_Id", 0, id),
    REPLACE("AppDomain", "get_FriendlyName", 0, friendly_name),
    REPLACE("AppDomain", "IsDefaultAppDomain", 0, is_default),
    REPLACE("AppDomain", "IsFinalizingForUnload", 0, is_finalizing),
    REPLACE("AppDomain", "set_MonitoringIsEnabled", 1, set_monitoring),
    REPLACE("AppDomain", "get_MonitoringTotalAllocatedMemorySize", 0, visits_allocated_bytes),
    REPLACE("AppDomain", "get_MonitoringSurvivedMemorySize", 0, survived_bytes),
    REPLACE("AppDomain", "get_MonitoringSurvivedProcessMemorySize", 0, process_survived_bytes),
    REPLACE("AppDomain", "get_MonitoringTotalProcessorTime", 0, processor_ticks),
    END_OF_ROWS,
};
