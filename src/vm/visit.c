#include "vm/visit.h"
#include "base/os.h"
#include "vm/abort.h"
#include "vm/wait.h"

// Neither this nor thread_unblock needs a fence between its store and its load: the stopping thread fences every
// thread.
static void arrive(Visit *visit)
{
    ThreadContext *context = &thread_context;
    Domain *domain = visit->domain;
    for (void *away_sp = visit->away_sp;; visits_await_resumption(domain)) {
        PUBLISH(visit->away_sp, NULL);
        __atomic_signal_fence(__ATOMIC_SEQ_CST);
        if (LIKELY(!OBSERVE(domain->stop_in_progress)))
            break;
        PUBLISH(visit->away_sp, away_sp);
    }
    context->domain = domain;
    context->domain_id = domain->id;
    context->statics = domain->statics;
    context->thread_statics = visit->thread_statics;
    context->allocator = visit->allocator;
    PUBLISH(context->visit, visit);
    visit_charge(visit, true);
    if (abort_is_requested())
        PUBLISH(context->stack_limit, POLL_REQUESTED);
}

static void depart(Visit *visit, void *away_sp)
{
    visit_charge(visit, false);
    visit->allocator = thread_context.allocator;
    PUBLISH(thread_context.visit, NULL);
    PUBLISH(visit->away_sp, away_sp);
}

static void end_visit(Visit *visit)
{
    Domain *domain = visit->domain;
    lock_acquire(&domain->visits_lock);
    if (visit->link_in_domain) {
        if ((*visit->link_in_domain = visit->next_in_domain))
            visit->next_in_domain->link_in_domain = visit->link_in_domain;
        domain->departed_allocated_bytes += gc_allocated_bytes(&visit->allocator);
        os_release(visit->thread_statics, THREAD_BLOCK_SIZE);
        if (visit->thread_object)
            handle_free(domain->heap, visit->thread_object);
    }
    lock_release(&domain->visits_lock);
    domain_release(domain);
    free(visit);
}

static Visit *begin_visit(Domain *domain)
{
    Visit *visit = memory_new(sizeof *visit);
    *visit = (Visit){ .domain = domain,
                      .context = &thread_context,
                      .os_thread = pthread_self(),
                      .thread_statics = os_reserve(THREAD_BLOCK_SIZE),
                      .allocator.heap = domain->heap,
                      .away_sp = thread_context.stack_top,
                      .entry_sp = thread_context.stack_top };
    domain_retain(domain);
    SCOPED_LOCK(&domain->visits_lock);
    if ((visit->next_in_domain = domain->visits))
        domain->visits->link_in_domain = &visit->next_in_domain;
    visit->link_in_domain = &domain->visits;
    return domain->visits = visit;
}

Visit *visit_find(const Domain *domain)
{
    TableProbe probe = table_probe(&thread_current()->visits, hash_pointer(0, domain));
    Visit *visit;
    while ((visit = table_next(&probe)) && visit->domain != domain)
        continue;
    return visit;
}

static void end_visits(Thread *thread, bool only_to_gone_domains)
{
    Table all = thread->visits;
    thread->visits = (Table){ 0 };
    for (uint32_t i = 0; i < all.capacity; i++) {
        Visit *visit = all.entries[i].item;
        if (visit && only_to_gone_domains && OBSERVE(visit->domain->state) != DOMAIN_GONE)
            table_add(&thread->visits, NULL, all.entries[i].hash, visit);
        else if (visit)
            end_visit(visit);
    }
    free(all.entries);
    thread->visits_at_last_sweep = thread->visits.count;
}

// Visits to domains that have gone are swept out whenever the table has doubled.
static NOINLINE Visit *add_visit(Domain *domain)
{
    Thread *thread = thread_current();
    if (thread->visits.count > 2 * thread->visits_at_last_sweep)
        end_visits(thread, true);
    Visit *visit = begin_visit(domain);
    table_add(&thread->visits, NULL, hash_pointer(0, domain), visit);
    return visit;
}

// The thread is between domains.
static Visit *visit_to(Domain *domain) { return visit_find(domain) ?: add_visit(domain); }

void visit_begin_at_home(Domain *domain) { arrive(visit_to(domain)); }

void visits_end_all(void)
{
    Thread *thread = thread_current();
    depart(thread_context.visit, thread_context.stack_top);
    end_visits(thread, false);
}

void visits_close(Domain *domain)
{
    SCOPED_LOCK(&domain->visits_lock);
    for (Visit *visit = domain->visits; visit; visit = visit->next_in_domain) {
        os_release(visit->thread_statics, THREAD_BLOCK_SIZE);
        visit->link_in_domain = NULL;
    }
    domain->visits = NULL;
}

// Its frame marks the end of the caller's domain's part of the stack.
static NOINLINE void run_elsewhere(Domain *domain, void (*body)(void *), void *argument)
{
    Visit *from = thread_context.visit;
    uint32_t callback_depth = thread_context.callback_depth;
    depart(from, __builtin_frame_address(0));
    Visit *to = visit_to(domain);
    void *outer_away_sp = to->away_sp, *outer_entry_sp = to->entry_sp;
    to->entry_sp = __builtin_frame_address(0);
    SWAP(callback_depth, to->callbacks_outside);
    arrive(to);
    body(argument);
    to->entry_sp = outer_entry_sp;
    to->callbacks_outside = callback_depth;
    depart(to, outer_away_sp);
    arrive(from);
}

NOINLINE bool domain_run(Domain *domain, void (*body)(void *), void *argument)
{
    if (!domain_count_in(domain, false))
        return false;
    __builtin_unwind_init(); // puts the callee-saved registers in this frame, where the collector finds them
    run_elsewhere(domain, body, argument);
    domain_count_out(domain);
    return true;
}

void visits_alert(Domain *domain)
{
    SCOPED_LOCK(&domain->visits_lock);
    for (Visit *visit = domain->visits; visit; visit = visit->next_in_domain) {
        PUBLISH(visit->context->stack_limit, POLL_REQUESTED);
        thread_wake(visit->context->thread);
    }
}

void visits_evict_guests(Domain *domain)
{
    if (!loader_is_shared(domain->context))
        return;
    os_fence_all_threads(); // a thread that is not seen running here will see the alert
    SCOPED_LOCK(&domain->visits_lock);
    for (Visit *visit = domain->visits; visit; visit = visit->next_in_domain)
        if (OBSERVE(visit->context->blocked_sp) == visit->context->stack_top &&
            visit->context->thread->domain == domain &&
            __atomic_exchange_n(&visit->context->thread->is_guest, false, __ATOMIC_ACQ_REL))
            domain_count_out(domain);
}
