// Events, semaphores and mutexes, with the semantics of Win32, and interruptible sleep.
#pragma once
#include "vm/thread.h"

typedef struct WaitObject WaitObject;

typedef enum {
    WAIT_MANUAL_EVENT = 1,
    WAIT_AUTO_EVENT = 2,
    WAIT_SEMAPHORE = 4,
    WAIT_MUTEX = 8,
    WAIT_EVENT = WAIT_MANUAL_EVENT | WAIT_AUTO_EVENT,
    WAIT_ANY_KIND = WAIT_EVENT | WAIT_SEMAPHORE | WAIT_MUTEX
} WaitKind;

enum {
    WAIT_SIGNALLED = 0,
    WAIT_ABANDONED = 0x80,
    WAIT_TIMED_OUT = 0x102,
    WAIT_INTERRUPTED = -1,
    WAIT_MAX_OBJECTS = 64
};

// Native Windows code waits as a Thread of its own, which is never running and cannot be interrupted.
extern _Thread_local Thread *wait_stand_in;

WaitObject *wait_event_new(bool is_manual_reset, bool is_set);
WaitObject *wait_semaphore_new(int32_t count, int32_t maximum);
WaitObject *wait_mutex_new(bool is_owned);
void wait_object_release(WaitObject *object);
WaitKind wait_object_kind(const WaitObject *object);

void wait_event_set(WaitObject *event, bool is_set);
// These fail if the count would pass its maximum, or the thread does not own the mutex.
bool wait_semaphore_post(WaitObject *semaphore, int32_t count, int32_t *previous);
bool wait_mutex_unlock(WaitObject *mutex);
// Whichever of the above suits the object.
bool wait_signal(WaitObject *object);
// `on_release` is called whenever the mutex stops being owned.
void wait_mutex_watch(WaitObject *mutex, void (*on_release)(void *watcher, bool is_abandoned), void *watcher);
void *wait_mutex_watcher(const WaitObject *object);
void wait_abandon_mutexes(Thread *thread);

typedef struct {
    int32_t milliseconds; // or WAIT_FOREVER
    bool needs_all, ignores_interrupts;
} WaitOptions;

// WAIT_SIGNALLED or WAIT_ABANDONED plus the object's index, WAIT_TIMED_OUT, or WAIT_INTERRUPTED.
int32_t wait_for(WaitObject *const *objects, uint32_t count, WaitOptions options);

typedef uint64_t Deadline;
Deadline deadline_after(int32_t milliseconds);
// Nanoseconds; zero once it has passed; WAIT_FOREVER if it never will.
int64_t deadline_remaining(Deadline deadline);

// Sleeps until another thread sets *flag and calls thread_wake. Gives one of the results above.
int32_t thread_sleep_until(const bool *flag, Deadline deadline, bool ignores_interrupts);
void thread_wake(Thread *thread);
void thread_interrupt(Thread *thread);
// Whether this thread has been interrupted since it last asked.
bool thread_take_interrupt(void);
