// Stopping the threads that are running in a domain, and what is read from them meanwhile.
#include "base/os.h"
#include "vm/abort.h"
#include "vm/collectible.h"
#include "vm/fault.h"
#include "vm/visit.h"
#include "vm/wait.h"
#include <sched.h>

enum { SPINS_BEFORE_YIELD = 200, SPINS_BEFORE_SLEEP = 2000 };

void visits_await_resumption(Domain *domain)
{
    for (int spin = 0; spin < SPINS_BEFORE_SLEEP && OBSERVE(domain->stop_in_progress); spin++)
        __builtin_ia32_pause();
    os_futex_wait(&domain->stop_in_progress, 1, WAIT_FOREVER);
}

void thread_unblock(void)
{
    ThreadContext *context = &thread_context;
    for (;; visits_await_resumption(context->domain)) {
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
    // An inspector that cannot wait for the lock reads the time as it is now.
    if (OBSERVE(visits_time_watchers))
        visits_charge_those_present(domain);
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
