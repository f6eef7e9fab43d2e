#include "vm/monitor.h"
#include "base/lock.h"
#include "base/os.h"
#include "vm/abort.h"

enum { BUCKET_COUNT = 64, SPIN_ROUNDS = 10 };

// On the stack of a parked thread, which also keeps the object alive.
typedef struct Parked {
    struct Parked *next;
    Object *object;
    Thread *thread;
    bool awaits_pulse, is_woken;
} Parked;

typedef struct {
    Lock lock;
    Parked *first;
} Bucket;

static Bucket buckets[BUCKET_COUNT];
static uint64_t contention_count;

static uint32_t *lock_word(Object *object) { return &object_header(object)->lock; }
static Bucket *bucket_of(const Object *object) { return &buckets[hash_pointer(0, object) % BUCKET_COUNT]; }
static uint32_t owner_of(uint32_t word) { return word >> LOCK_OWNER_SHIFT << LOCK_OWNER_SHIFT; }

static bool replace(uint32_t *word, uint32_t *expected, uint32_t value)
{
    return __atomic_compare_exchange_n(word, expected, value, false, __ATOMIC_ACQ_REL, __ATOMIC_RELAXED);
}

bool monitor_is_held(Object *object) { return owner_of(OBSERVE(*lock_word(object))) == thread_context.lock_id; }
uint64_t monitor_contention_count(void) { return contention_count; }

bool monitor_try_enter(Object *object)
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

static void append(Bucket *bucket, Parked *parked)
{
    Parked **link = &bucket->first;
    while (*link)
        link = &(*link)->next;
    *link = parked;
}

// Wakes the first or all of the threads parked on the object for one reason. Returns whether any such remains.
static bool unpark(Bucket *bucket, const Object *object, bool awaits_pulse, bool all)
{
    bool has_woken = false;
    for (Parked **link = &bucket->first, *parked; (parked = *link);) {
        if (parked->object != object || parked->awaits_pulse != awaits_pulse) {
            link = &parked->next;
            continue;
        }
        if (has_woken && !all)
            return true;
        *link = parked->next;
        PUBLISH(parked->is_woken, has_woken = true);
        thread_wake(parked->thread);
    }
    return false;
}

static int32_t sleep_parked(Parked *parked, Deadline deadline, bool ignores_interrupts)
{
    int32_t outcome = thread_sleep_until(&parked->is_woken, deadline, ignores_interrupts);
    Bucket *bucket = bucket_of(parked->object);
    SCOPED_LOCK(&bucket->lock); // also waits for the waker to finish with `parked`
    if (parked->is_woken) {
        if (outcome == WAIT_INTERRUPTED && !abort_is_due())
            PUBLISH(parked->thread->is_interrupted, true); // the wake-up must not be lost; the interrupt can wait
        return WAIT_SIGNALLED;
    }
    Parked **link = &bucket->first;
    while (*link != parked)
        link = &(*link)->next;
    *link = parked->next;
    return outcome;
}

// Fails if the lock has become free.
static bool park_for_entry(Parked *parked)
{
    Bucket *bucket = bucket_of(parked->object);
    SCOPED_LOCK(&bucket->lock);
    uint32_t *word = lock_word(parked->object), value = OBSERVE(*word);
    if (!owner_of(value) || !replace(word, &value, value | LOCK_HAS_PARKED))
        return false;
    append(bucket, parked);
    return true;
}

static bool spin_to_enter(Object *object)
{
    for (int round = 0; round < SPIN_ROUNDS; round++) {
        if (monitor_try_enter(object))
            return true;
        for (int i = 0; i < 1 << round; i++)
            __builtin_ia32_pause();
    }
    return false;
}

static int32_t enter(Object *object, Deadline deadline, bool ignores_interrupts)
{
    while (!spin_to_enter(object)) {
        Parked parked = { .object = object, .thread = thread_current() };
        if (!park_for_entry(&parked))
            continue;
        __atomic_add_fetch(&contention_count, 1, __ATOMIC_RELAXED);
        int32_t outcome = sleep_parked(&parked, deadline, ignores_interrupts);
        if (outcome != WAIT_SIGNALLED)
            return outcome;
    }
    return WAIT_SIGNALLED;
}

int32_t monitor_enter(Object *object, int32_t milliseconds)
{
    if (monitor_try_enter(object))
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
    Bucket *bucket = bucket_of(object);
    SCOPED_LOCK(&bucket->lock);
    PUBLISH(*word, unpark(bucket, object, false, false) ? LOCK_HAS_PARKED : 0);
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
    Parked parked = { .object = object, .thread = thread_current(), .awaits_pulse = true };
    Bucket *bucket = bucket_of(object);
    lock_acquire(&bucket->lock);
    append(bucket, &parked);
    lock_release(&bucket->lock);
    uint32_t recursion = OBSERVE(*lock_word(object)) & LOCK_RECURSION_MASK;
    release(object);
    int32_t outcome = sleep_parked(&parked, deadline_after(milliseconds), false);
    // An abort must wait for the lock, which the code that it unwinds will release.
    while (enter(object, deadline_after(WAIT_FOREVER), true) != WAIT_SIGNALLED)
        if (thread_unblock(), domain_is_halted())
            return WAIT_INTERRUPTED;
    __atomic_add_fetch(lock_word(object), recursion, __ATOMIC_RELAXED);
    return outcome;
}

void monitor_pulse(Object *object, bool all)
{
    Bucket *bucket = bucket_of(object);
    SCOPED_LOCK(&bucket->lock);
    unpark(bucket, object, true, all);
}
