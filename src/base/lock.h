// A mutex for short critical sections. Its holder neither runs managed code nor waits for a collection, so a thread
// may wait for it without reaching a safepoint. A zeroed Lock is ready for use.
#pragma once
#include "base/base.h"
#include <pthread.h>

typedef pthread_mutex_t Lock;

// Its holder will be done long before a thread could sleep and wake.
static inline Lock *lock_acquire(Lock *lock)
{
    enum { SPINS = 40 };
    for (int spin = 0; spin < SPINS; spin++, __builtin_ia32_pause())
        if (pthread_mutex_trylock(lock) == 0)
            return lock;
    pthread_mutex_lock(lock);
    return lock;
}

// The deadline is in the nanoseconds of os_nanoseconds.
static inline bool lock_acquire_by(Lock *lock, uint64_t deadline)
{
    return pthread_mutex_clocklock(
               lock, CLOCK_MONOTONIC,
               &(struct timespec){ (time_t)(deadline / 1000000000), (long)(deadline % 1000000000) }) == 0;
}
static inline void lock_release(Lock *lock) { pthread_mutex_unlock(lock); }
static inline void lock_release_scoped(Lock *const *lock) { lock_release(*lock); }

// Holds the lock until the end of the enclosing scope.
#define SCOPED_LOCK(lock) \
    __attribute__((cleanup(lock_release_scoped), unused)) Lock *const scoped_lock = lock_acquire(lock)
