#include "vm/abort.h"
#include "base/os.h"
#include "base/trace.h"
#include "vm/code.h"
#include "vm/exception.h"
#include "vm/report.h"
#include "vm/visit.h"
#include "vm/wait.h"
#include <stdio.h>
#include <sys/eventfd.h>

// How long handlers and finalizers get, and then how long a thread gets to come out of native code.
enum { GRACE_MILLISECONDS = 1000, HALT_MILLISECONDS = 2000, FINALIZER_ROUNDS = 4, SLEEP_NANOSECONDS = 5000000 };

static TerminationListener termination_listener;
static Lock queue_lock;
static VECTOR(Domain *) queued_unloads;

static void alert(Domain *domain, UNUSED void *argument) { visits_alert(domain); }

void abort_request(Thread *thread)
{
    __atomic_store_n(&thread->is_abort_requested, true, __ATOMIC_SEQ_CST);
    WHILE_BLOCKED(domains_for_each(alert, NULL));
}

bool exception_is_abort(const Object *exception) { return exception->type == known_type(KNOWN_ABORT_EXCEPTION); }

static bool is_inside_callback(void) { return thread_context.callback_depth > thread_context.visit->callbacks_outside; }

static bool is_in_framework(const Method *method)
{
    return method->kind == METHOD_DEFINED && method_module(method)->is_framework;
}

static bool is_in_framework_type(const Method *method, const char *space, const char *const *names)
{
    if (!is_in_framework(method))
        return false;
    MdName name = md_outermost_name(type_md(method->owner), method->owner->token);
    while (*names && !text_equal(name.name, *names))
        names++;
    return *names && (!space || text_equal(name.space, space));
}

// Stopping in one of these would lose a descriptor that has just been opened, or a SafeHandle's count.
static bool handles_resources(const Method *method)
{
    static const char *const names[] = { "Interop", "SafeHandle", NULL };
    return is_in_framework(method) ? is_in_framework_type(method, NULL, names) : method->attributes & METHOD_PINVOKE;
}

// Stopping in one of these, other than in a wait, would leave a lock or the thread pool broken for other threads.
static bool synchronizes(const Method *method)
{
    static const char *const names[] = { "Lock",
                                         "Condition",
                                         "LowLevelLock",
                                         "LowLevelLifoSemaphore",
                                         "ManualResetEventSlim",
                                         "ReaderWriterLockSlim",
                                         "ThreadInt64PersistentCounter",
                                         "ThreadPool",
                                         NULL };
    return is_in_framework_type(method, "System.Threading", names);
}

// The pool's own code, and all that it calls other than a work item.
static bool runs_the_pool(const Method *method)
{
    static const char *const names[] = { "PortableThreadPool", "ThreadPoolWorkQueue", NULL };
    return is_in_framework_type(method, "System.Threading", names);
}

bool method_runs_work_item(const Method *method)
{
    return method_module(method) == known_corelib() && text_equal(method_name(method), "DispatchWorkItem") &&
           runs_the_pool(method);
}

static bool is_in_protected_code(bool is_waiting)
{
    StackCursor cursor = stack_cursor(__builtin_frame_address(0));
    bool is_in_work_item = false;
    while (stack_next_managed(&cursor) && (void *)cursor.frame < thread_context.visit->entry_sp) {
        if (code_site(cursor.code, cursor.pc)->is_in_handler ||
            (method_is_static(cursor.code->method) && method_is_constructor(cursor.code->method)))
            return true;
        for (InlineCursor at = inline_cursor(cursor.code, cursor.pc); inline_next(&at);) {
            is_in_work_item |= method_runs_work_item(at.method);
            if (handles_resources(at.method) ||
                (!is_waiting && (synchronizes(at.method) || (!is_in_work_item && runs_the_pool(at.method)))))
                return true;
        }
    }
    return false;
}

static bool is_due(bool is_waiting)
{
    return abort_is_requested() && (domain_is_halted() || (!is_inside_callback() && !is_in_protected_code(is_waiting)));
}

bool abort_is_due(void) { return is_due(false); }
bool abort_ends_wait(void) { return is_due(true); }

void throw_interruption(void)
{
    enum { ABORT_HRESULT = (int32_t)0x80131530 };
    if (domain_is_halted()) { // nothing will look at it
        throw_object(domain_current()->out_of_memory->target);
        return;
    }
    if (!abort_is_requested()) {
        throw_kind(ERROR_THREAD_INTERRUPTED);
        return;
    }
    // Made without its constructor, whose own poll would raise it again.
    Object *exception = object_new(known_complete(KNOWN_ABORT_EXCEPTION));
    if (!exception)
        return;
    FIELD(int32_t, exception, EXCEPTION_HRESULT) = ABORT_HRESULT;
    SET_FIELD(exception, EXCEPTION_MESSAGE, string_from_utf8("Thread was being aborted."));
    throw_object(exception);
}

// The caller is blocked, or outside the domain.
static void move_to(Domain *domain, DomainState state)
{
    TRACE("domain", "'%s' is %s%s", domain->name,
          state == DOMAIN_UNLOADING ? "unloading"
          : domain->end_reason      ? "halted, because "
                                    : "halted",
          state == DOMAIN_HALTED ? domain->end_reason ?: "" : "");
    __atomic_store_n(&domain->state, state, __ATOMIC_SEQ_CST);
    visits_alert(domain);
    if (OBSERVE(domain->ending_descriptor) >= 0)
        eventfd_write(domain->ending_descriptor, 1);
    __atomic_add_fetch(&domain->finalizer_requests, 1, __ATOMIC_SEQ_CST);
    os_futex_wake_all(&domain->finalizer_requests);
    os_futex_wake_all(&domain->finalizer_passes);
}

static bool await_empty(Domain *domain, int32_t milliseconds)
{
    Deadline deadline = deadline_after(milliseconds);
    for (uint32_t count;
         visits_evict_guests(domain), (count = __atomic_load_n(&domain->inside_count, __ATOMIC_SEQ_CST));) {
        if (!deadline_remaining(deadline))
            return false;
        os_futex_wait(&domain->inside_count, count, SLEEP_NANOSECONDS);
    }
    return true;
}

static bool empty_out(Domain *domain)
{
    if (await_empty(domain, OBSERVE(domain->state) == DOMAIN_HALTED ? 0 : GRACE_MILLISECONDS))
        return true;
    move_to(domain, DOMAIN_HALTED);
    return await_empty(domain, HALT_MILLISECONDS);
}

// A finalizer that throws or never ends costs a round, and the rest run in the next.
static bool finalize_everything(Domain *domain, Error *err)
{
    for (int round = 0; round < FINALIZER_ROUNDS && gc_finalize_everything(domain->heap); round++) {
        Thread *thread;
        PUBLISH(domain->state, DOMAIN_FINALIZING);
        bool ok = thread_start_background(domain, domain_run_last_finalizers, &thread, err) && empty_out(domain);
        thread_release(thread);
        if (!ok)
            return false;
    }
    return true;
}

static void describe_resting_stack(Text *text, const Visit *visit)
{
    enum { MAX_FRAMES = 100 };
    RestingCursor cursor = resting_cursor(visit->context, visit);
    for (int count = 0; count < MAX_FRAMES && resting_next(&cursor); count++) {
        const Code *code = code_find(cursor.pc);
        for (InlineCursor at = code ? inline_cursor(code, cursor.pc) : (InlineCursor){ 0 }; code && inline_next(&at);)
            if (at.method->kind != METHOD_STUB)
                text_format(text, "   at %s\n", method_display_name(at.method));
    }
}

static bool report_stuck(Domain *domain, Error *err)
{
    SCOPED_TEXT(threads);
    SCOPED_LOCK(&domain->visits_lock);
    for (const Visit *visit = domain->visits; visit; visit = visit->next_in_domain) {
        if (OBSERVE(visit->away_sp) == visit->context->stack_top)
            continue;
        text_format(&threads, "\nThread %u is in %s:\n", visit->context->thread->id,
                    visit->away_sp ? "another domain" : "native code");
        describe_resting_stack(&threads, visit);
    }
    return error_set(err, ERROR_CANNOT_UNLOAD, "Domain '%s' cannot be unloaded yet.%s", domain->name,
                     text_string(&threads));
}

static bool unload(Domain *domain, Error *err)
{
    while (__atomic_exchange_n(&domain->is_being_unloaded, true, __ATOMIC_ACQUIRE))
        os_futex_wait(&domain->inside_count, domain->inside_count, SLEEP_NANOSECONDS);
    uint32_t alive = DOMAIN_ALIVE;
    if (__atomic_compare_exchange_n(&domain->state, &alive, DOMAIN_UNLOADING, false, __ATOMIC_SEQ_CST,
                                    __ATOMIC_SEQ_CST))
        move_to(domain, DOMAIN_UNLOADING);
    bool is_gone = alive == DOMAIN_GONE,
         ok = is_gone || (empty_out(domain) && finalize_everything(domain, err)) || report_stuck(domain, err);
    if (ok && !is_gone)
        domain_destroy(domain);
    PUBLISH(domain->is_being_unloaded, false);
    return ok;
}

bool domain_unload(Domain *domain, Error *err)
{
    bool ok;
    domain_retain(domain);
    WHILE_BLOCKED(ok = unload(domain, err));
    domain_release(domain);
    return ok;
}

void domain_set_termination_listener(TerminationListener listener) { PUBLISH(termination_listener, listener); }

static void unload_queued(void)
{
    Error err;
    lock_acquire(&queue_lock);
    Domain *domain = queued_unloads.items[--queued_unloads.count];
    lock_release(&queue_lock);
    if (!domain_unload(domain, &err))
        fprintf(stderr, "%s\n", err.message);
    TerminationListener listener = OBSERVE(termination_listener);
    if (listener && domain->end_reason && !__atomic_exchange_n(&domain->is_end_reported, true, __ATOMIC_ACQ_REL))
        listener(domain);
    domain_release(domain);
}

void domain_unload_later(Domain *domain)
{
    Error err;
    domain_retain(domain);
    lock_acquire(&queue_lock);
    VECTOR_PUSH(NULL, queued_unloads, domain);
    lock_release(&queue_lock);
    Thread *thread;
    // If the runtime is stopping, that unloads the domain.
    if (!thread_start_background(domain_default(), unload_queued, &thread, &err) && err.kind != ERROR_DOMAIN_UNLOADED)
        fatal("%s", err.message);
    thread_release(thread);
}

static void terminate(Domain *domain, const char *reason)
{
    bool has_caller = false;
    lock_acquire(&domain->visits_lock);
    DomainState old = domain->state;
    if (old == DOMAIN_ALIVE && !domain->end_reason)
        domain->end_reason = memory_copy_text(reason);
    if (old != DOMAIN_GONE)
        __atomic_store_n(&domain->state, DOMAIN_HALTED, __ATOMIC_SEQ_CST);
    for (const Visit *visit = domain->visits; visit; visit = visit->next_in_domain)
        has_caller |= visit->context->thread->domain != domain && OBSERVE(visit->away_sp) != visit->context->stack_top;
    lock_release(&domain->visits_lock);
    if (old != DOMAIN_ALIVE)
        return visits_alert(domain);
    move_to(domain, DOMAIN_HALTED);
    if (!has_caller && !OBSERVE(termination_listener)) // a caller hears of it by exception
        fprintf(stderr, "Domain '%s' was ended because %s\n", domain->name, reason);
    domain_unload_later(domain);
}

void domain_terminate(Domain *domain, const char *reason) { WHILE_BLOCKED(terminate(domain, reason)); }

void domain_terminate_here(const char *reason)
{
    SCOPED_TEXT(text);
    text_format(&text, "%s.\n", reason);
    report_stack(&text, __builtin_frame_address(0));
    domain_terminate(domain_current(), text.chars);
    throw_interruption();
}

void abort_cancel(void) { PUBLISH(thread_current()->is_abort_requested, false); }
