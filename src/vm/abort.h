// Aborting threads, and ending domains.
// An abort arrives only at a poll or in a wait. It holds back while a handler, a filter, a class constructor, a
// callback from native code or the inside of one of the class library's locks runs, and is raised again after each
// catch. A halted domain's threads hold back for nothing, and unwind running none of its code.
#pragma once
#include "vm/domain.h"

void abort_request(Thread *thread);
bool exception_is_abort(const Object *exception);

static inline bool abort_is_requested(void)
{
    return OBSERVE(thread_current()->is_abort_requested) ||
           OBSERVE(domain_current()->state) - DOMAIN_UNLOADING <= DOMAIN_HALTED - DOMAIN_UNLOADING;
}
// Whether this thread must raise an abort now.
bool abort_is_due(void);
// The same in a wait, which the class library's locks expect to end by an exception.
bool abort_ends_wait(void);
// Leaves the abort pending if one is due, and otherwise ThreadInterruptedException.
void throw_interruption(void);

static inline bool domain_is_halted(void) { return OBSERVE(domain_current()->state) == DOMAIN_HALTED; }

// Aborts the domain's threads, runs its finalizers and frees it. The caller has no frames in the domain.
// Fails if a thread will not leave; a later try may work.
[[nodiscard]] bool domain_unload(Domain *domain, Error *err);
// The same, on a thread of its own.
void domain_unload_later(Domain *domain);
// Halts the domain and unloads it later. The reason completes "The domain was ended because".
void domain_terminate(Domain *domain, const char *reason);
// The listener runs in the default domain after that unload, and replaces the report on standard error. It may be NULL.
typedef void (*TerminationListener)(const Domain *domain);
void domain_set_termination_listener(TerminationListener listener);
// Terminates the current domain, adding this thread's stack to the reason, and leaves the abort pending.
void domain_terminate_here(const char *reason);
// Of this thread. An unload goes on all the same.
void abort_cancel(void);
// Whether it is the one through which the thread pool does so.
bool method_runs_work_item(const Method *method);
