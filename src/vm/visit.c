#include "vm/visit.h"
#include "base/os.h"
#include "vm/abort.h"
#include "vm/collectible.h"
#include "vm/fault.h"
#include "vm/wait.h"
#include <sched.h>
#include <time.h>

enum { SPINS_BEFORE_YIELD = 200, SPINS_BEFORE_SLEEP = 2000 };

// Reading a thread's clock is a system call, which would cost a call between domains more than all the rest.
static uint32_t measures_time; // how many want it

static uint64_t read_clock(pthread_t thread)
{
    clockid_t clock;
    struct timespec now = { 0 };
    if (pthread_getcpuclockid(thread, &clock) == 0)
        clock_gettime(clock, &now);
    return (uint64_t)now.tv_sec * 1000000000 + (uint64_t)now.tv_nsec;
}

// Moves the time that the thread has spent here so far into the domain's total.
static void charge(Visit *visit, bool stays)
{
    uint64_t since = OBSERVE(visit->clock_at_arrival);
    if (!since && !(stays && measures_time))
        return;
    uint64_t now = read_clock(visit->os_thread);
    if (__atomic_compare_exchange_n(&visit->clock_at_arrival, &since, stays ? now : 0, false, __ATOMIC_ACQ_REL,
                                    __ATOMIC_RELAXED))
        __atomic_add_fetch(&visit->domain->processor_nanoseconds, since ? now - since : 0, __ATOMIC_RELAXED);
    else if (!stays)
        charge(visit, stays);
}

static void start_clocks(Domain *domain, UNUSED void *argument)
{
    SCOPED_LOCK(&domain->visits_lock);
    for (Visit *visit = domain->visits; visit; visit = visit->next_in_domain)
        if (!OBSERVE(visit->away_sp))
            charge(visit, true);
}

void visits_measure_time(void)
{
    static bool is_for_good;
    if (__atomic_exchange_n(&is_for_good, true, __ATOMIC_SEQ_CST))
        return;
    visits_watch_time(true);
    WHILE_BLOCKED(domains_for_each(start_clocks, NULL));
}

void visits_watch_time(bool watches) { __atomic_add_fetch(&measures_time, watches ? 1 : -1, __ATOMIC_SEQ_CST); }

uint64_t visits_processor_nanoseconds_so_far(Domain *domain)
{
    enum { PATIENCE_NANOSECONDS = 20000000 };
    if (lock_acquire_by(&domain->visits_lock, os_nanoseconds() + PATIENCE_NANOSECONDS)) {
        for (Visit *visit = domain->visits; visit; visit = visit->next_in_domain)
            if (!OBSERVE(visit->away_sp))
                charge(visit, true);
        lock_release(&domain->visits_lock);
    }
    return OBSERVE(domain->processor_nanoseconds);
}

uint64_t visits_processor_nanoseconds(Domain *domain)
{
    SCOPED_LOCK(&domain->visits_lock);
    for (Visit *visit = domain->visits; visit; visit = visit->next_in_domain)
        if (OBSERVE(visit->clock_at_arrival))
            charge(visit, true);
    return domain->processor_nanoseconds;
}

static void await_resumption(Domain *domain)
{
    for (int spin = 0; spin < SPINS_BEFORE_SLEEP && OBSERVE(domain->stop_in_progress); spin++)
        __builtin_ia32_pause();
    os_futex_wait(&domain->stop_in_progress, 1, WAIT_FOREVER);
}

// Neither this nor thread_unblock needs a fence between its store and its load: the stopping thread fences every
// thread.
static void arrive(Visit *visit)
{
    ThreadContext *context = &thread_context;
    Domain *domain = visit->domain;
    for (void *away_sp = visit->away_sp;; await_resumption(domain)) {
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
    charge(visit, true);
    if (abort_is_requested())
        PUBLISH(context->stack_limit, POLL_REQUESTED);
}

static void depart(Visit *visit, void *away_sp)
{
    charge(visit, false);
    visit->allocator = thread_context.allocator;
    PUBLISH(thread_context.visit, NULL);
    PUBLISH(visit->away_sp, away_sp);
}

static void end_visit(Visit *visit)
{
    Domain *domain = visit->domain;
    lock_acquire(&domain->visits_lock);
    for (Visit **link = &domain->visits; *link; link = &(*link)->next_in_domain) {
        if (*link != visit)
            continue;
        *link = visit->next_in_domain;
        domain->departed_allocated_bytes += gc_allocated_bytes(&visit->allocator);
        os_release(visit->thread_statics, THREAD_BLOCK_SIZE);
        if (visit->thread_object)
            handle_free(domain->heap, visit->thread_object);
        break;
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
    visit->next_in_domain = domain->visits;
    return domain->visits = visit;
}

// The thread is between domains. The list is kept in order of last use, and loses gone domains on the way.
static Visit *visit_to(Domain *domain)
{
    Thread *thread = thread_current();
    Visit **link = &thread->visits, *visit;
    while ((visit = *link) && visit->domain != domain) {
        if (OBSERVE(visit->domain->state) != DOMAIN_GONE) {
            link = &visit->next_of_thread;
            continue;
        }
        *link = visit->next_of_thread;
        end_visit(visit);
    }
    if (visit)
        *link = visit->next_of_thread;
    else
        visit = begin_visit(domain);
    visit->next_of_thread = thread->visits;
    return thread->visits = visit;
}

void visit_begin_at_home(Domain *domain) { arrive(visit_to(domain)); }

void visits_end_all(void)
{
    Thread *thread = thread_current();
    depart(thread_context.visit, thread_context.stack_top);
    for (Visit *visit; (visit = thread->visits);) {
        thread->visits = visit->next_of_thread;
        end_visit(visit);
    }
}

void visits_close(Domain *domain)
{
    SCOPED_LOCK(&domain->visits_lock);
    for (Visit *visit = domain->visits; visit; visit = visit->next_in_domain)
        os_release(visit->thread_statics, THREAD_BLOCK_SIZE);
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

void thread_unblock(void)
{
    ThreadContext *context = &thread_context;
    for (;; await_resumption(context->domain)) {
        PUBLISH(context->blocked_sp, NULL);
        __atomic_signal_fence(__ATOMIC_SEQ_CST);
        if (LIKELY(!thread_stop_is_requested()))
            return;
        // Whoever asks for a poll gives the reason first, so a request cannot be lost here.
        __atomic_store_n(&context->stack_limit, context->overflow_limit, __ATOMIC_SEQ_CST);
        bool must_stop = __atomic_load_n(&context->domain->stop_in_progress, __ATOMIC_SEQ_CST);
        if (must_stop || abort_is_requested())
            PUBLISH(context->stack_limit, POLL_REQUESTED);
        if (!must_stop)
            return;
        thread_block();
    }
}

void thread_poll(void)
{
    if ((uintptr_t)__builtin_frame_address(0) < thread_context.overflow_limit)
        fault_stack_overflow();
    thread_unblock();
    if (abort_is_due())
        throw_interruption();
}

// Where the thread's stack can be scanned from, or NULL if it is still running here.
static void *resting_sp(const Visit *visit)
{
    void *blocked_sp = OBSERVE(visit->context->blocked_sp);
    return blocked_sp && OBSERVE(visit->context->visit) == visit ? blocked_sp : OBSERVE(visit->away_sp);
}

static void stop_others(Domain *domain, uint64_t deadline)
{
    const Visit *own = thread_context.visit;
    for (Visit *visit = domain->visits; visit; visit = visit->next_in_domain)
        if (visit != own)
            PUBLISH(visit->context->stack_limit, POLL_REQUESTED);
    if (domain->visits && (!own || domain->visits->next_in_domain))
        os_fence_all_threads();
    for (Visit *visit = domain->visits; visit; visit = visit->next_in_domain)
        for (int spin = 0; visit != own && !(visit->scan_from = resting_sp(visit)) &&
                           (spin < SPINS_BEFORE_YIELD || os_nanoseconds() < deadline);
             spin++)
            spin < SPINS_BEFORE_YIELD ? __builtin_ia32_pause() : (void)sched_yield();
}

static void end_stop(Domain *domain)
{
    __atomic_store_n(&domain->stop_in_progress, 0, __ATOMIC_SEQ_CST);
    os_futex_wake_all(&domain->stop_in_progress);
}

void visits_stop(Heap *heap)
{
    Domain *domain = gc_heap_owner(heap);
    while (__atomic_exchange_n(&domain->stop_in_progress, 1, __ATOMIC_SEQ_CST))
        WHILE_BLOCKED(os_futex_wait(&domain->stop_in_progress, 1, WAIT_FOREVER));
    lock_acquire(&domain->visits_lock);
    stop_others(domain, UINT64_MAX);
}

bool visits_pause(Domain *domain, uint64_t deadline)
{
    while (__atomic_exchange_n(&domain->stop_in_progress, 1, __ATOMIC_SEQ_CST)) {
        if (!deadline_remaining(deadline))
            return false;
        os_futex_wait(&domain->stop_in_progress, 1, deadline_remaining(deadline));
    }
    if (!lock_acquire_by(&domain->visits_lock, deadline))
        return end_stop(domain), false;
    stop_others(domain, deadline);
    return true;
}

void visits_unpause(Domain *domain)
{
    lock_release(&domain->visits_lock);
    end_stop(domain);
}

RestingCursor resting_cursor(const ThreadContext *context, const Visit *visit)
{
    void **away = visit ? OBSERVE(visit->away_sp) : NULL, **sp = away ?: OBSERVE(context->blocked_sp);
    const void *top = visit ? visit->entry_sp : context->stack_top;
    if (!sp || sp == context->stack_top)
        return (RestingCursor){ 0 };
    // A P/Invoke's return address lies just below the stack pointer that it recorded.
    return (RestingCursor){ away ? NULL : (const uint8_t *)sp[-1] - 1, away ?: context->blocked_frame, sp, top, false };
}

bool resting_next(RestingCursor *cursor)
{
    if (cursor->has_begun) {
        cursor->pc = (const uint8_t *)cursor->frame[1] - 1;
        cursor->floor = cursor->frame + 2;
        cursor->frame = cursor->frame[0];
    }
    cursor->has_begun = true;
    return cursor->frame && cursor->frame >= cursor->floor &&
           (uintptr_t)cursor->frame < (uintptr_t)cursor->top - 2 * sizeof(void *);
}

// While its domain is stopped.
static Allocator *allocator_of(Visit *visit)
{
    return OBSERVE(visit->context->visit) == visit ? &visit->context->allocator : &visit->allocator;
}

void visits_mark(Heap *heap)
{
    Domain *domain = gc_heap_owner(heap);
    thread_block();
    thread_context.visit->scan_from = thread_context.blocked_sp;
    thread_context.blocked_sp = NULL;
    for (Visit *visit = domain->visits; visit; visit = visit->next_in_domain) {
        ThreadContext *context = visit->context;
        gc_allocator_reset(allocator_of(visit));
        gc_mark_conservatively(heap, visit->scan_from, context->stack_top);
        gc_mark_conservatively(heap, &context->pending, context->registers + COUNT_OF(context->registers));
        collectibles_mark_words(heap, (void **)visit->scan_from - 1,
                                context->stack_top); // from where a native call returns to
        collectibles_mark_words(heap, &context->pending, context->registers + COUNT_OF(context->registers));
        domain_mark_slots(heap, visit->thread_statics, SCOPE_THREAD);
    }
    domain_mark_slots(heap, domain->statics, SCOPE_DOMAIN);
    collectibles_mark_roots(domain);
}

void visits_resume(Heap *heap)
{
    Domain *domain = gc_heap_owner(heap);
    visits_unpause(domain);
    domain_collected(domain);
}

size_t visits_allocated_bytes(void)
{
    Domain *domain = domain_current();
    visits_stop(domain->heap);
    size_t total = domain->departed_allocated_bytes;
    for (Visit *visit = domain->visits; visit; visit = visit->next_in_domain)
        total += gc_allocated_bytes(allocator_of(visit));
    visits_resume(domain->heap);
    return total;
}
