// A thread's presence in domains, and stopping the threads of one domain.
// A thread runs in one domain at a time. To each of the others that it has visited it counts as blocked, and its frames
// there are frozen. So a collection stops only the threads that are running in its own domain.
#pragma once
#include "vm/domain.h"

typedef struct Visit {
    struct Visit *next_in_domain, **link_in_domain; // the link that points here; NULL once the domain has gone
    Domain *domain;
    ThreadContext *context;
    pthread_t os_thread;
    uint8_t *thread_statics;
    Allocator allocator; // while away
    void *away_sp;       // NULL while the thread is here
    void *entry_sp;      // above this are the frames of other domains
    void *scan_from;
    uint32_t callbacks_outside; // how many of the thread's callbacks from native code were under way on entry
    Handle *thread_object;      // unless this is the thread's own domain
    uint64_t clock_at_arrival;  // its processor time, or 0 if that is not being measured
} Visit;

// Runs `body` on this thread in another domain. Fails if that domain has begun to end. No reference may be passed.
[[nodiscard]] bool domain_run(Domain *domain, void (*body)(void *argument), void *argument);

// The calling thread's, or NULL if it has never been there.
Visit *visit_find(const Domain *domain);
void visit_begin_at_home(Domain *domain);
void visits_end_all(void);
// For a domain that nothing is inside any more.
void visits_close(Domain *domain);
// Counts out the adopted threads that are idle, once the domain has been alerted to its end.
void visits_evict_guests(Domain *domain);
// Brings every thread of the domain to a poll, and out of any wait.
void visits_alert(Domain *domain);

// Both are exact. The first is for the current domain. The second counts from visits_measure_time, and its caller is
// blocked.
size_t visits_allocated_bytes(void);
uint64_t visits_processor_nanoseconds(Domain *domain);
void visits_measure_time(void);

// Moves the time that the thread has spent here so far into the domain's total. Reading a thread's clock is a system
// call, which would cost a call between domains more than all the rest, so it is done only while someone watches.
extern uint32_t visits_time_watchers;
void visit_charge_now(Visit *visit, bool stays);
static inline void visit_charge(Visit *visit, bool stays)
{
    if (OBSERVE(visit->clock_at_arrival) || (stays && visits_time_watchers))
        visit_charge_now(visit, stays);
}

// The domain's visits are locked.
void visits_charge_those_present(Domain *domain);

// For the inspector, which has no domain of its own. The first measures time only while someone is watching, and the
// second does not wait for a domain that is stopped.
void visits_watch_time(bool watches);
uint64_t visits_processor_nanoseconds_so_far(Domain *domain);
// Stops the domain's threads, as far as they do by the deadline. False if it cannot even be kept from collecting.
bool visits_pause(Domain *domain, uint64_t deadline);
void visits_unpause(Domain *domain);
// Returns when the stop that is under way may be over.
void visits_await_resumption(Domain *domain);

// Steps through the frames of another thread, which is blocked or away. That thread may move on meanwhile, so no frame
// pointer is trusted.
typedef struct {
    const uint8_t *pc; // inside the call; it may be in C
    void **frame, **floor;
    const void *top;
    bool has_begun;
} RestingCursor;

// From where it is, or from where it left `visit` if that is given.
RestingCursor resting_cursor(const ThreadContext *context, const Visit *visit);
bool resting_next(RestingCursor *cursor);

// The collector's upcalls.
void visits_stop(Heap *heap);
void visits_mark(Heap *heap);
void visits_resume(Heap *heap);
