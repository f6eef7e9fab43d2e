// WaitHandle and the thread pool's waits, on the runtime's wait objects. The class library's own WaitSubsystem is left
// unused: each domain would have a separate one, and an abort could neither end its waits nor pass safely through its
// lock.
#include "vm/wait.h"
#include "corelib/icall.h"
#include "vm/named_mutex.h"
#include "vm/parking.h"
#include <sched.h>
#include <stdio.h>

// The handle comes first, so that no wait object is lost if there is no memory for it.
static Object *new_handle(void)
{
    Error err;
    Object *handle = object_new(LIBRARY_TYPE("Microsoft.Win32.SafeHandles", "SafeWaitHandle"));
    Method *constructor = LIBRARY_METHOD("Microsoft.Win32.SafeHandles", "SafeWaitHandle", ".ctor", 0);
    return handle && OR_THROW(call_managed(constructor, ARGUMENTS(handle), NULL, &err), &err) ? handle : NULL;
}

static Object *fill(Object *handle, WaitObject *object)
{
    MEMBER(WaitObject *, handle, "handle") = object;
    return handle;
}

static Object *create_event(bool is_set, Bool is_manual_reset)
{
    Object *handle = new_handle();
    return handle ? fill(handle, wait_event_new(is_manual_reset, is_set)) : NULL;
}

static Object *create_semaphore(int32_t count, int32_t maximum)
{
    Object *handle = new_handle();
    return handle ? fill(handle, wait_semaphore_new(count, maximum)) : NULL;
}

static Object *create_mutex(bool is_owned)
{
    Object *handle = new_handle();
    return handle ? fill(handle, wait_mutex_new(is_owned)) : NULL;
}

// NULL with no exception pending if there is no such mutex.
static Object *open_named(const String *wide_name, bool is_per_user, bool creates, bool is_owned, bool *is_new)
{
    Object *handle = new_handle();
    if (!handle)
        return NULL;
    SCOPED_UTF8(name, wide_name->chars);
    // It is a file that anyone may lock, so a restricted domain may not have one.
    WaitObject *mutex = domain_current()->grants ? (errno = EACCES, NULL)
                                                 : named_mutex_open(name.chars, is_per_user, creates, is_owned, is_new);
    if (mutex)
        return fill(handle, mutex);
    if (errno == ENOENT)
        return NULL;
    if (errno == ENAMETOOLONG)
        return throw_kind(ERROR_PATH_TOO_LONG);
    return errno == EINVAL ? throw_new(ERROR_IO, "The value may not contain directory separator characters.")
                           : throw_new(ERROR_UNAUTHORIZED_ACCESS, "Access to the mutex '%s' is denied.", name.chars);
}

static Object *create_named_mutex(bool is_owned, const String *name, bool is_per_user, bool *is_new)
{
    return open_named(name, is_per_user, true, is_owned, is_new);
}

static int32_t open_named_mutex(const String *name, bool is_per_user, Object **out)
{
    enum { OPENED, NAME_NOT_FOUND };
    give(out, open_named(name, is_per_user, false, false, &(bool){ false }));
    return *out ? OPENED : NAME_NOT_FOUND;
}

static bool is_null(const WaitObject *object) { return !object || (intptr_t)object == -1; }

// A program can put any handle in any kind of WaitHandle.
static bool require_kind(const WaitObject *object, WaitKind kinds)
{
    if (!is_null(object) && (wait_object_kind(object) & kinds))
        return true;
    Error err;
    Method *thrower = LIBRARY_METHOD("System.Threading", "WaitHandle", "ThrowInvalidHandleException", 0);
    return OR_THROW(call_managed(thrower, NO_ARGUMENTS, NULL, &err), &err);
}

static void close_handle(WaitObject *object)
{
    if (!is_null(object))
        named_mutex_close(object);
}

static void set_event(WaitObject *event)
{
    if (require_kind(event, WAIT_EVENT))
        wait_event_set(event, true);
}

static void reset_event(WaitObject *event)
{
    if (require_kind(event, WAIT_EVENT))
        wait_event_set(event, false);
}

static int32_t release_semaphore(WaitObject *semaphore, int32_t count)
{
    int32_t previous = 0;
    if (require_kind(semaphore, WAIT_SEMAPHORE) && !wait_semaphore_post(semaphore, count, &previous))
        throw_kind(ERROR_SEMAPHORE_FULL);
    return previous;
}

static bool signal_object(WaitObject *object)
{
    if (!require_kind(object, WAIT_ANY_KIND))
        return false;
    if (wait_signal(object))
        return true;
    if (named_mutex_is(object))
        return throw_new(ERROR_INVALID_OPERATION, "Cannot release a lock that is not owned by the current thread.");
    if (wait_object_kind(object) == WAIT_MUTEX)
        return throw_new(ERROR_APPLICATION,
                         "Object synchronization method was called from an unsynchronized block of code.");
    Object *cause = exception_from_error(&(Error){ .kind = ERROR_SEMAPHORE_FULL });
    throw_new(ERROR_INVALID_OPERATION, "The WaitHandle cannot be signaled because it would exceed its maximum count.");
    if (thread_context.pending != domain_current()->out_of_memory->target)
        SET_FIELD(thread_context.pending, EXCEPTION_INNER, cause);
    return false;
}

static int32_t unless_interrupted(int32_t outcome)
{
    if (outcome == WAIT_INTERRUPTED)
        throw_interruption();
    return outcome;
}

static int32_t wait_one(WaitObject *object, int32_t milliseconds, bool is_trivial)
{
    WaitOptions options = { .milliseconds = milliseconds, .ignores_interrupts = is_trivial };
    return require_kind(object, WAIT_ANY_KIND) ? unless_interrupted(named_mutex_wait(object, options)) : 0;
}

// A ReadOnlySpan<nint>.
typedef struct {
    WaitObject *const *items;
    int32_t count;
} Handles;

static bool refuse_duplicate(int32_t index)
{
    Error err = { .kind = ERROR_DUPLICATE_WAIT_OBJECT };
    snprintf(err.subject, sizeof err.subject, "waitHandles[%d]", index);
    return throw_error(&err);
}

static bool can_wait_with_others(Handles handles, int32_t index, bool needs_all)
{
    if (!require_kind(handles.items[index], WAIT_ANY_KIND))
        return false;
    if (named_mutex_is(handles.items[index]))
        return throw_new(ERROR_PLATFORM_NOT_SUPPORTED,
                         "Wait operations on multiple wait handles including a named synchronization primitive are "
                         "not supported on this platform.");
    for (int32_t i = 0; needs_all && i < index; i++)
        if (handles.items[i] == handles.items[index])
            return refuse_duplicate(index);
    return true;
}

static int32_t wait_many(Handles handles, bool needs_all, int32_t milliseconds)
{
    if (handles.count == 1)
        return wait_one(*handles.items, milliseconds, false);
    for (int32_t i = 0; i < handles.count; i++)
        if (!can_wait_with_others(handles, i, needs_all))
            return 0;
    WaitOptions options = { .milliseconds = milliseconds, .needs_all = needs_all };
    return unless_interrupted(wait_for(handles.items, (uint32_t)handles.count, options));
}

static int32_t signal_and_wait(WaitObject *signalled, WaitObject *awaited, int32_t milliseconds)
{
    if (thread_take_interrupt())
        return unless_interrupted(WAIT_INTERRUPTED);
    return signal_object(signalled) ? wait_one(awaited, milliseconds, false) : 0;
}

// A LowLevelThreadBlocker counts wake-ups. The count is kept in the struct itself, in place of a pointer to native
// memory.
static void clear_wake_ups(uint64_t *count) { *count = 0; }

static int32_t take_wake_up(uint64_t *count, int32_t milliseconds)
{
    Deadline deadline = deadline_after(milliseconds);
    for (;;) {
        Parked parked;
        {
            SCOPED_LOCK(parking_lock(count));
            if (*count)
                return --*count, WAIT_SIGNALLED;
            parking_join(&parked, count);
        }
        int32_t outcome = parking_sleep(&parked, deadline, true);
        if (outcome != WAIT_SIGNALLED)
            return outcome;
    }
}

static void give_wake_up(uint64_t *count)
{
    SCOPED_LOCK(parking_lock(count));
    ++*count;
    parking_wake(count, false);
}

// In a domain that lives on, an abort is a time-out to an idle worker, which then leaves the pool in good order.
static bool await_work(uint64_t *count, int32_t milliseconds)
{
    int32_t outcome = take_wake_up(count, milliseconds);
    if (outcome == WAIT_INTERRUPTED && OBSERVE(domain_current()->state) != DOMAIN_ALIVE)
        throw_interruption();
    return outcome == WAIT_SIGNALLED;
}

// The pool's locks are held only briefly, so there an abort lets the wait finish.
static void await_lock(uint64_t *count)
{
    while (!await_work(count, WAIT_FOREVER) && !exception_is_pending())
        WHILE_BLOCKED(sched_yield());
}

// Some of these rows also match an overload that only the replaced methods call.
const Icall wait_icalls[] = {
    REPLACE("WaitSubsystem", "NewEvent", 2, create_event),
    REPLACE("WaitSubsystem", "NewSemaphore", 2, create_semaphore),
    REPLACE("WaitSubsystem", "NewMutex", 1, create_mutex),
    REPLACE("WaitSubsystem", "CreateNamedMutex", 4, create_named_mutex),
    REPLACE("WaitSubsystem", "OpenNamedMutex", 3, open_named_mutex),
    REPLACE("WaitSubsystem", "DeleteHandle", 1, close_handle),
    REPLACE("WaitSubsystem", "SetEvent", 1, set_event),
    REPLACE("WaitSubsystem", "ResetEvent", 1, reset_event),
    REPLACE("WaitSubsystem", "ReleaseMutex", 1, signal_object),
    REPLACE("WaitSubsystem", "ReleaseSemaphore", 2, release_semaphore),
    REPLACE("WaitHandle", "WaitOneCore", 3, wait_one),
    REPLACE("WaitHandle", "WaitMultipleIgnoringSyncContextCore", 3, wait_many),
    REPLACE("WaitHandle", "SignalAndWaitCore", 3, signal_and_wait),
    REPLACE("LowLevelThreadBlocker", ".ctor", 0, clear_wake_ups),
    REPLACE("LowLevelThreadBlocker", "Dispose", 0, icall_nothing),
    REPLACE("LowLevelThreadBlocker", "TimedWait", 1, await_work),
    REPLACE("LowLevelThreadBlocker", "Wait", 0, await_lock),
    REPLACE("LowLevelThreadBlocker", "WakeOne", 0, give_wake_up),
    END_OF_ROWS,
};
