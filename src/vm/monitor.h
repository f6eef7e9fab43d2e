// Monitors. All of a monitor's own state is the lock word in the object's header; threads that wait for it are
// parked. So a monitor is never inflated, and has nothing to free.
#pragma once
#include "vm/wait.h"

// The lock word: the owner's id, the depth of recursion beyond the first, and whether any thread is parked.
enum { LOCK_HAS_PARKED = 1, LOCK_RECURSION_UNIT = 2, LOCK_RECURSION_MASK = 0x3FE, LOCK_OWNER_SHIFT = 10 };

static inline uint32_t monitor_lock_id(uint32_t thread_id) { return thread_id << LOCK_OWNER_SHIFT; }

static inline bool monitor_swap(Object *object, uint32_t expected, uint32_t value)
{
    return __atomic_compare_exchange_n(&object_header(object)->lock, &expected, value, false, __ATOMIC_ACQ_REL,
                                       __ATOMIC_RELAXED);
}

// These two succeed when there is neither contention nor recursion.
static inline bool monitor_enter_quickly(Object *object) { return monitor_swap(object, 0, thread_context.lock_id); }
static inline bool monitor_exit_quickly(Object *object) { return monitor_swap(object, thread_context.lock_id, 0); }

// These two give WAIT_SIGNALLED, WAIT_TIMED_OUT or WAIT_INTERRUPTED.
int32_t monitor_enter(Object *object, int32_t milliseconds);
int32_t monitor_wait(Object *object, int32_t milliseconds);
// False if this thread does not hold the lock.
bool monitor_exit(Object *object);
bool monitor_is_held(Object *object);
// The thread holds the lock, as it must for monitor_wait.
void monitor_pulse(Object *object, bool all);
uint64_t monitor_contention_count(void);
