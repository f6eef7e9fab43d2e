#include "vm/monitor.h"
#include "vm/abort.h"
#include "vm/parking.h"

enum { SPIN_ROUNDS = 10 };

static uint64_t contention_count;

static uint32_t *lock_word(Object *object) { return &object_header(object)->lock; }
static uint32_t owner_of(uint32_t word) { return word >> LOCK_OWNER_SHIFT << LOCK_OWNER_SHIFT; }

static bool replace(uint32_t *word, uint32_t *expected, uint32_t value)
{
    return __atomic_compare_exchange_n(word, expected, value, false, __ATOMIC_ACQ_REL, __ATOMIC_RELAXED);
}

bool monitor_is_held(Object *object) { return owner_of(OBSERVE(*lock_word(object))) == thread_context.lock_id; }
uint64_t monitor_contention_count(void) { return contention_count; }

static bool try_enter(Object *object)
{
    uint32_t *word = lock_word(object), value = OBSERVE(*word);
    while (!owner_of(value))
        if (replace(word, &value, value | thread_context.lock_id))
            return true;
    if (owner_of(value) != thread_context.lock_id)
        return false;
    if ((value & LOCK_RECURSION_MASK) == LOCK_RECURSION_MASK)
        VECTOR_PUSH(NULL, thread_current()->deep_locks, object);
    else
        __atomic_add_fetch(word, LOCK_RECURSION_UNIT, __ATOMIC_RELAXED);
    return true;
}

// Threads park on the object for entry, and on its second byte for a pulse.
static const void *pulse_address(const Object *object) { return (const char *)object + 1; }

// Fails if the lock has become free.
static bool park_for_entry(Parked *parked, Object *object)
{
    SCOPED_LOCK(parking_lock(object));
    uint32_t *word = lock_word(object), value = OBSERVE(*word);
    if (!owner_of(value) || !replace(word, &value, value | LOCK_HAS_PARKED))
        return false;
    parking_join(parked, object);
    return true;
}

static bool spin_to_enter(Object *object)
{
    for (int round = 0; round < SPIN_ROUNDS; round++) {
        if (try_enter(object))
            return true;
        for (int i = 0; i < 1 << round; i++)
            __builtin_ia32_pause();
    }
    return false;
}

static int32_t enter(Object *object, Deadline deadline, bool ignores_interrupts)
{
    while (!spin_to_enter(object)) {
        Parked parked;
        if (!park_for_entry(&parked, object))
            continue;
        __atomic_add_fetch(&contention_count, 1, __ATOMIC_RELAXED);
        int32_t outcome = parking_sleep(&parked, deadline, ignores_interrupts);
        if (outcome != WAIT_SIGNALLED)
            return outcome;
    }
    return WAIT_SIGNALLED;
}

int32_t monitor_enter(Object *object, int32_t milliseconds)
{
    if (try_enter(object))
        return WAIT_SIGNALLED;
    thread_current()->awaited_monitor = object;
    int32_t outcome = milliseconds ? enter(object, deadline_after(milliseconds), false) : WAIT_TIMED_OUT;
    thread_current()->awaited_monitor = NULL;
    return outcome;
}

// Gives up the lock, whatever its depth.
static void release(Object *object)
{
    uint32_t *word = lock_word(object), value = OBSERVE(*word);
    if (!(value & LOCK_HAS_PARKED) && replace(word, &value, 0))
        return;
    SCOPED_LOCK(parking_lock(object));
    PUBLISH(*word, parking_wake(object, false) ? LOCK_HAS_PARKED : 0);
}

static bool leave_deep_lock(const Object *object)
{
    Thread *thread = thread_current();
    for (uint32_t i = thread->deep_locks.count; i--;) {
        if (thread->deep_locks.items[i] == object) {
            thread->deep_locks.items[i] = thread->deep_locks.items[--thread->deep_locks.count];
            return true;
        }
    }
    return false;
}

bool monitor_exit(Object *object)
{
    uint32_t value = OBSERVE(*lock_word(object)), recursion = value & LOCK_RECURSION_MASK;
    if (owner_of(value) != thread_context.lock_id)
        return false;
    if (!recursion)
        release(object);
    else if (recursion != LOCK_RECURSION_MASK || !leave_deep_lock(object))
        __atomic_sub_fetch(lock_word(object), LOCK_RECURSION_UNIT, __ATOMIC_RELAXED);
    return true;
}

int32_t monitor_wait(Object *object, int32_t milliseconds)
{
    Parked parked;
    lock_acquire(parking_lock(pulse_address(object)));
    parking_join(&parked, pulse_address(object));
    lock_release(parking_lock(pulse_address(object)));
    uint32_t recursion = OBSERVE(*lock_word(object)) & LOCK_RECURSION_MASK;
    release(object);
    int32_t outcome = parking_sleep(&parked, deadline_after(milliseconds), false);
    // An abort must wait for the lock, which the code that it unwinds will release.
    while (enter(object, deadline_after(WAIT_FOREVER), true) != WAIT_SIGNALLED)
        if (thread_unblock(), domain_is_halted())
            return WAIT_INTERRUPTED;
    __atomic_add_fetch(lock_word(object), recursion, __ATOMIC_RELAXED);
    return outcome;
}

void monitor_pulse(Object *object, bool all)
{
    SCOPED_LOCK(parking_lock(pulse_address(object)));
    parking_wake(pulse_address(object), all);
}
