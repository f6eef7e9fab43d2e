#include "domain/unload.h"
#include "interop/delegate.h"
#include "types/extension.h"
#include "vm/abort.h"
#include "vm/exception.h"
#include "vm/visit.h"
#include "vm/wait.h"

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

Object *current_app_domain(void)
{
    Error ignored;
    Object *app_domain;
    return call_managed(known_method(KNOWN_APP_DOMAIN_CURRENT), NO_ARGUMENTS, &app_domain, &ignored) ? app_domain
                                                                                                     : NULL;
}

// What a handler throws is ignored.
static void raise_event(KnownField event)
{
    Error ignored;
    Object *app_domain = current_app_domain();
    if (!app_domain)
        return;
    Object *handler = __atomic_exchange_n((Object **)field_address(app_domain, event), NULL, __ATOMIC_ACQ_REL);
    Type *arguments = known_completed(known_type_named("System", "EventArgs"));
    Object **empty = handler ? static_field_address(type_find_field(arguments, "Empty"), &ignored) : NULL;
    if (empty &&
        !call_managed(delegate_invoke_method(handler->type), ARGUMENTS(handler, app_domain, *empty), NULL, &ignored))
        thread_context.pending = NULL;
}

static void raise_domain_unload(void) { raise_event(KNOWN_DOMAIN_UNLOAD_HANDLER); }
static void raise_process_exit(void) { raise_event(KNOWN_PROCESS_EXIT_HANDLER); }

typedef struct {
    KnownField event;
    bool has_handler;
} Inquiry;

static void look_for_handler(void *argument)
{
    Inquiry *inquiry = argument;
    Object *app_domain = current_app_domain();
    inquiry->has_handler = app_domain && *(Object **)field_address(app_domain, inquiry->event);
}

// On a thread of its own, so that a handler that never returns holds nothing up. Fails if the domain is ending.
static bool announce(Domain *domain, KnownField event, void (*raise)(void))
{
    enum { HANDLER_MILLISECONDS = 5000 };
    Inquiry inquiry = { .event = event };
    if (domain == domain_current())
        look_for_handler(&inquiry);
    else if (!domain_run(domain, look_for_handler, &inquiry))
        return false;
    if (!inquiry.has_handler)
        return true;
    Error ignored;
    Thread *thread;
    if (thread_start_background(domain, raise, &thread, &ignored))
        wait_for(&thread->exited, 1, (WaitOptions){ .milliseconds = HANDLER_MILLISECONDS, .ignores_interrupts = true });
    thread_release(thread);
    return true;
}

static bool is_child(Domain *domain, UNUSED void *argument) { return domain != domain_default(); }

static void raise_process_exit_everywhere(UNUSED void *unused)
{
    DomainList children;
    WHILE_BLOCKED(children = domains_where(is_child, NULL));
    FOR_EACH (domain, children)
        announce(*domain, KNOWN_PROCESS_EXIT_HANDLER, raise_process_exit);
    domain_list_free(&children);
    call_outermost(known_method(KNOWN_ON_PROCESS_EXIT), NO_ARGUMENTS);
}

void domains_raise_process_exit(UNUSED void *unused)
{
    Reentry reentry;
    if (!thread_enter_from_native(&reentry))
        return;
    if (domain_current() == domain_default() || !domain_run(domain_default(), raise_process_exit_everywhere, NULL))
        raise_process_exit_everywhere(NULL);
    thread_return_to_native(&reentry);
}

static bool unload_children(Error *err)
{
    bool ok = true;
    for (bool found_any = true; ok && found_any;) { // one may make another on its way out
        DomainList children = domains_where(is_child, NULL);
        FOR_EACH (domain, children) {
            Reentry reentry;
            if (thread_enter_from_native(&reentry)) {
                announce(*domain, KNOWN_DOMAIN_UNLOAD_HANDLER, raise_domain_unload);
                thread_return_to_native(&reentry);
            }
            thread_disown();
            ok &= domain_unload(*domain, err);
        }
        found_any = children.count;
        domain_list_free(&children);
    }
    return ok;
}

bool domains_unload_all(Error *err)
{
    if (!unload_children(err))
        return false;
    thread_disown();
    return domain_unload(domain_default(), err) && unload_children(err);
}

static bool has_frames_in(const Domain *domain)
{
    const Visit *visit = visit_find(domain);
    return visit && visit->away_sp != thread_context.stack_top;
}

void domain_request_unload(Domain *domain)
{
    Error err;
    if (domain == domain_default()) {
        throw_new(ERROR_CANNOT_UNLOAD, "The default domain cannot be unloaded.");
        return;
    }
    if (!announce(domain, KNOWN_DOMAIN_UNLOAD_HANDLER, raise_domain_unload) && domain->state == DOMAIN_GONE &&
        !domain->end_reason) {
        throw_kind(ERROR_DOMAIN_UNLOADED);
        return;
    }
    if (!has_frames_in(domain)) {
        // Dead proxies are small, but hold on to the remains of their domains until they are collected.
        enum { REMAINS_BYTES = 512 * KB };
        if (domain_unload(domain, &err))
            gc_add_pressure(domain_current()->heap, REMAINS_BYTES);
        else
            throw_error(&err);
        return;
    }
    domain_unload_later(domain);
    static const bool never;
    if (domain == domain_current() &&
        thread_sleep_until(&never, deadline_after(WAIT_FOREVER), true) == WAIT_INTERRUPTED)
        throw_interruption();
}
