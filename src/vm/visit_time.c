// The processor time that threads spend in each domain.
#include "base/os.h"
#include "vm/visit.h"
#include <time.h>

uint32_t visits_time_watchers;

static uint64_t read_clock(pthread_t thread)
{
    clockid_t clock;
    struct timespec now = { 0 };
    if (pthread_getcpuclockid(thread, &clock) == 0)
        clock_gettime(clock, &now);
    return (uint64_t)now.tv_sec * 1000000000 + (uint64_t)now.tv_nsec;
}

void visit_charge_now(Visit *visit, bool stays)
{
    uint64_t since = OBSERVE(visit->clock_at_arrival), now = read_clock(visit->os_thread);
    if (__atomic_compare_exchange_n(&visit->clock_at_arrival, &since, stays ? now : 0, false, __ATOMIC_ACQ_REL,
                                    __ATOMIC_RELAXED))
        __atomic_add_fetch(&visit->domain->processor_nanoseconds, since ? now - since : 0, __ATOMIC_RELAXED);
    else if (!stays)
        visit_charge(visit, stays);
}

void visits_charge_those_present(Domain *domain)
{
    for (Visit *visit = domain->visits; visit; visit = visit->next_in_domain)
        if (!OBSERVE(visit->away_sp))
            visit_charge(visit, true);
}

static void start_clocks(Domain *domain, UNUSED void *argument)
{
    SCOPED_LOCK(&domain->visits_lock);
    visits_charge_those_present(domain);
}

void visits_measure_time(void)
{
    static bool is_for_good;
    if (__atomic_exchange_n(&is_for_good, true, __ATOMIC_SEQ_CST))
        return;
    visits_watch_time(true);
    WHILE_BLOCKED(domains_for_each(start_clocks, NULL));
}

void visits_watch_time(bool watches) { __atomic_add_fetch(&visits_time_watchers, watches ? 1 : -1, __ATOMIC_SEQ_CST); }

uint64_t visits_processor_nanoseconds_so_far(Domain *domain)
{
    enum { PATIENCE_NANOSECONDS = 20000000 };
    if (lock_acquire_by(&domain->visits_lock, os_nanoseconds() + PATIENCE_NANOSECONDS)) {
        visits_charge_those_present(domain);
        lock_release(&domain->visits_lock);
    }
    return OBSERVE(domain->processor_nanoseconds);
}

uint64_t visits_processor_nanoseconds(Domain *domain)
{
    SCOPED_LOCK(&domain->visits_lock);
    for (Visit *visit = domain->visits; visit; visit = visit->next_in_domain)
        if (OBSERVE(visit->clock_at_arrival))
            visit_charge(visit, true);
    return domain->processor_nanoseconds;
}
