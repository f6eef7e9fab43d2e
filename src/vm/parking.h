// Queues of sleeping threads, keyed by address. So whatever they wait for needs no memory beyond a word of its own.
#pragma once
#include "base/lock.h"
#include "vm/wait.h"

// On the stack of the parked thread, which also keeps the memory at `address` alive.
typedef struct Parked {
    struct Parked *next;
    const void *address;
    Thread *thread;
    bool is_woken;
} Parked;

// It must be held for the next two.
Lock *parking_lock(const void *address);
void parking_join(Parked *parked, const void *address);
// Wakes the first thread or all of them. Returns whether any remains.
bool parking_wake(const void *address, bool all);

// Gives WAIT_SIGNALLED, WAIT_TIMED_OUT or WAIT_INTERRUPTED, and has left the queue either way.
int32_t parking_sleep(Parked *parked, Deadline deadline, bool ignores_interrupts);
