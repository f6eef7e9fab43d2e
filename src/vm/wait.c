#include "vm/wait.h"
#include "base/lock.h"
#include "base/os.h"
#include "vm/abort.h"

// On the stack of the thread that waits. Whoever makes the wait satisfiable also satisfies it.
typedef struct {
    Thread *thread;
    WaitObject *const *objects;
    uint32_t count;
    bool needs_all, is_satisfied;
    int32_t result;
} Waiter;

struct WaitObject {
    WaitKind kind;
    int32_t count, maximum; // for a mutex, `count` is the depth of recursion
    uint32_t references;
    Thread *owner;
    bool is_abandoned;
    void (*on_release)(void *watcher, bool is_abandoned), *watcher;
    VECTOR(Waiter *) waiters;
};

// One lock for all objects, so that waiting for several is atomic.
static Lock lock;

_Thread_local Thread *wait_stand_in;
static Thread *waiting_thread(void)
{
    return thread_current() && !thread_context.blocked_sp ? thread_current() : wait_stand_in ?: thread_current();
}

static WaitObject *object_new(WaitKind kind, int32_t count, int32_t maximum)
{
    WaitObject *object = memory_new(sizeof *object);
    *object = (WaitObject){ .kind = kind, .count = count, .maximum = maximum, .references = 1 };
    return object;
}

static void release_locked(WaitObject *object)
{
    if (--object->references)
        return;
    free(object->waiters.items);
    free(object);
}

void wait_object_release(WaitObject *object)
{
    SCOPED_LOCK(&lock);
    release_locked(object);
}

WaitKind wait_object_kind(const WaitObject *object) { return object->kind; }

static bool is_ready(const WaitObject *object, const Thread *thread)
{
    return object->kind == WAIT_MUTEX ? !object->owner || object->owner == thread : object->count > 0;
}

static int32_t consume(WaitObject *object, Thread *thread)
{
    if (object->kind != WAIT_MUTEX) {
        object->count -= object->kind != WAIT_MANUAL_EVENT;
        return WAIT_SIGNALLED;
    }
    if (!object->count++) {
        object->owner = thread;
        object->references++;
        VECTOR_PUSH(NULL, thread->owned_mutexes, object);
    }
    bool was_abandoned = object->is_abandoned;
    object->is_abandoned = false;
    return was_abandoned ? WAIT_ABANDONED : WAIT_SIGNALLED;
}

static bool try_satisfy(Waiter *waiter)
{
    for (uint32_t i = 0; i < waiter->count; i++) {
        bool ready = is_ready(waiter->objects[i], waiter->thread);
        if (ready && !waiter->needs_all)
            waiter->result = consume(waiter->objects[i], waiter->thread) + (int32_t)i;
        if (ready != waiter->needs_all)
            return ready;
    }
    for (uint32_t i = 0; waiter->needs_all && i < waiter->count; i++)
        waiter->result |= consume(waiter->objects[i], waiter->thread);
    return waiter->needs_all;
}

static void wake_waiters(WaitObject *object)
{
    FOR_EACH (entry, object->waiters) {
        Waiter *waiter = *entry;
        if (!waiter->is_satisfied && try_satisfy(waiter)) {
            PUBLISH(waiter->is_satisfied, true);
            thread_wake(waiter->thread);
        }
    }
}

WaitObject *wait_event_new(bool is_manual_reset, bool is_set)
{
    return object_new(is_manual_reset ? WAIT_MANUAL_EVENT : WAIT_AUTO_EVENT, is_set, 1);
}
WaitObject *wait_semaphore_new(int32_t count, int32_t maximum) { return object_new(WAIT_SEMAPHORE, count, maximum); }

WaitObject *wait_mutex_new(bool is_owned)
{
    WaitObject *mutex = object_new(WAIT_MUTEX, 0, 0);
    SCOPED_LOCK(&lock);
    if (is_owned)
        consume(mutex, waiting_thread());
    return mutex;
}

void wait_event_set(WaitObject *event, bool is_set)
{
    SCOPED_LOCK(&lock);
    event->count = is_set;
    wake_waiters(event);
}

bool wait_semaphore_post(WaitObject *semaphore, int32_t count, int32_t *previous)
{
    SCOPED_LOCK(&lock);
    if (previous)
        *previous = semaphore->count;
    if (count > semaphore->maximum - semaphore->count)
        return false;
    semaphore->count += count;
    wake_waiters(semaphore);
    return true;
}

static void disown(WaitObject *mutex, Thread *owner)
{
    FOR_EACH (owned, owner->owned_mutexes)
        if (*owned == mutex)
            *owned = owner->owned_mutexes.items[--owner->owned_mutexes.count];
    if (mutex->on_release)
        mutex->on_release(mutex->watcher, mutex->is_abandoned);
    mutex->owner = NULL;
    mutex->count = 0;
    wake_waiters(mutex);
    release_locked(mutex);
}

void wait_mutex_watch(WaitObject *mutex, void (*on_release)(void *, bool), void *watcher)
{
    SCOPED_LOCK(&lock);
    mutex->on_release = on_release;
    mutex->watcher = watcher;
}

void *wait_mutex_watcher(const WaitObject *object) { return object->watcher; }

bool wait_mutex_unlock(WaitObject *mutex)
{
    SCOPED_LOCK(&lock);
    if (mutex->owner != waiting_thread())
        return false;
    if (!--mutex->count)
        disown(mutex, waiting_thread());
    return true;
}

bool wait_signal(WaitObject *object)
{
    if (object->kind == WAIT_MUTEX || object->kind == WAIT_SEMAPHORE)
        return object->kind == WAIT_MUTEX ? wait_mutex_unlock(object) : wait_semaphore_post(object, 1, NULL);
    wait_event_set(object, true);
    return true;
}

void wait_abandon_mutexes(Thread *thread)
{
    SCOPED_LOCK(&lock);
    for (uint32_t i = thread->owned_mutexes.count; i--;) {
        WaitObject *mutex = thread->owned_mutexes.items[i];
        mutex->is_abandoned = true;
        disown(mutex, thread);
    }
}

static void enqueue(WaitObject *object, Waiter *waiter)
{
    object->references++;
    VECTOR_PUSH(NULL, object->waiters, waiter);
}

static void dequeue(WaitObject *object, const Waiter *waiter)
{
    uint32_t index = 0;
    while (object->waiters.items[index] != waiter)
        index++;
    memmove(object->waiters.items + index, object->waiters.items + index + 1,
            (--object->waiters.count - index) * sizeof(Waiter *));
    release_locked(object);
}

bool thread_take_interrupt(void)
{
    Thread *thread = waiting_thread();
    return OBSERVE(thread->is_interrupted) && __atomic_exchange_n(&thread->is_interrupted, false, __ATOMIC_ACQ_REL);
}

int32_t wait_for(WaitObject *const *objects, uint32_t count, WaitOptions options)
{
    if (!options.ignores_interrupts && thread_take_interrupt())
        return WAIT_INTERRUPTED;
    Waiter waiter = { .thread = waiting_thread(), .objects = objects, .count = count, .needs_all = options.needs_all };
    SCOPED_LOCK(&lock);
    if (try_satisfy(&waiter))
        return waiter.result;
    if (!options.milliseconds)
        return WAIT_TIMED_OUT;
    for (uint32_t i = 0; i < count; i++)
        enqueue(objects[i], &waiter);
    lock_release(&lock);
    int32_t outcome =
        thread_sleep_until(&waiter.is_satisfied, deadline_after(options.milliseconds), options.ignores_interrupts);
    lock_acquire(&lock);
    for (uint32_t i = 0; i < count; i++)
        dequeue(objects[i], &waiter);
    if (waiter.is_satisfied && outcome == WAIT_INTERRUPTED && !abort_ends_wait())
        PUBLISH(waiter.thread->is_interrupted, true); // for the next wait
    return waiter.is_satisfied ? waiter.result : outcome;
}

Deadline deadline_after(int32_t milliseconds)
{
    return milliseconds < 0 ? UINT64_MAX : os_nanoseconds() + (uint64_t)milliseconds * 1000000;
}

int64_t deadline_remaining(Deadline deadline)
{
    if (deadline == UINT64_MAX)
        return WAIT_FOREVER;
    uint64_t now = os_nanoseconds();
    return now < deadline ? (int64_t)(deadline - now) : 0;
}

int32_t thread_sleep_until(const bool *flag, Deadline deadline, bool ignores_interrupts)
{
    Thread *thread = waiting_thread();
    for (;;) {
        uint32_t seen = OBSERVE(thread->wake_count);
        if (OBSERVE(*flag))
            return WAIT_SIGNALLED;
        if ((thread != wait_stand_in && abort_ends_wait()) || (!ignores_interrupts && thread_take_interrupt()))
            return WAIT_INTERRUPTED;
        int64_t remaining = deadline_remaining(deadline);
        if (!remaining)
            return WAIT_TIMED_OUT;
        __atomic_or_fetch(&thread->state, THREAD_WAITING, __ATOMIC_RELAXED);
        if (thread == wait_stand_in)
            os_futex_wait(&thread->wake_count, seen, remaining);
        else
            WHILE_BLOCKED(os_futex_wait(&thread->wake_count, seen, remaining));
        __atomic_and_fetch(&thread->state, ~(uint32_t)THREAD_WAITING, __ATOMIC_RELAXED);
    }
}

void thread_wake(Thread *thread)
{
    __atomic_add_fetch(&thread->wake_count, 1, __ATOMIC_ACQ_REL);
    os_futex_wake_all(&thread->wake_count);
}

void thread_interrupt(Thread *thread)
{
    PUBLISH(thread->is_interrupted, true);
    thread_wake(thread);
}
