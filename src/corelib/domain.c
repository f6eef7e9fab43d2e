// AppDomain, and Cloister.Domains. A call on another domain's AppDomain has gone through its proxy before it gets here.
#include "corelib/icall.h"
#include "domain/create.h"
#include "domain/proxy.h"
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

static Object *create_with_options(const String *name, const String *directory, uint64_t memory_limit,
                                   uint64_t processor_ticks)
{
    if (!name)
        return require_argument("friendlyName");
    SCOPED_TEXT(name_text);
    SCOPED_TEXT(directory_text);
    text_add_string(&name_text, name);
    if (directory)
        text_add_string(&directory_text, directory);
    return domain_create(&(DomainOptions){ text_string(&name_text), directory ? text_string(&directory_text) : NULL,
                                           memory_limit, processor_ticks * NANOSECONDS_PER_TICK });
}

static Object *create(const String *name) { return create_with_options(name, NULL, 0, 0); }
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
    Error err;
    Type *domains = own_library_type("Domains", &err);
    if (!domains)
        fatal("%s", err.message);
    call_outermost(type_find_method(domains, "OnTerminated", 2),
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
    ICALL("Domains", "CreateDomain", create_with_options),
    ICALL("Domains", "ReportTerminations", report_terminations),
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
