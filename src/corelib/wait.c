// The small part of Win32 behind WaitHandle. Failures are reported as Win32 codes in errno.
#include "vm/wait.h"
#include "corelib/icall.h"
#include "vm/named_mutex.h"

enum { WIN32_NOT_OWNER = 288, WIN32_TOO_MANY_POSTS = 298 };

static Bool succeeded(bool ok, int code)
{
    errno = ok ? 0 : code;
    return ok;
}

static WaitObject *created(WaitObject *object)
{
    errno = 0;
    return object;
}

static void *refuse_name(void)
{
    return throw_new(ERROR_PLATFORM_NOT_SUPPORTED,
                     "The named version of this synchronization primitive is not supported on this platform.");
}

static WaitObject *create_event(UNUSED void *security, const char16_t *name, uint32_t flags)
{
    enum { MANUAL_RESET = 1, INITIALLY_SET = 2 };
    return name && *name ? refuse_name() : created(wait_event_new(flags & MANUAL_RESET, flags & INITIALLY_SET));
}

static WaitObject *create_semaphore(UNUSED void *security, int32_t count, int32_t maximum, const char16_t *name)
{
    return name && *name ? refuse_name() : created(wait_semaphore_new(count, maximum));
}

static WaitObject *open_named(const char16_t *wide_name, bool is_per_user, bool creates, bool is_owned, char *details)
{
    enum { NOT_FOUND = 2, ACCESS_DENIED = 5, INVALID_NAME = 123, ALREADY_EXISTS = 183 };
    bool is_new;
    SCOPED_UTF8(name, wide_name);
    *details = 0;
    // It is a file that anyone may lock, so a restricted domain may not have one.
    WaitObject *mutex = domain_current()->grants
                            ? (errno = EACCES, NULL)
                            : named_mutex_open(name.chars, is_per_user, creates, is_owned, &is_new);
    errno = mutex             ? (is_new || !creates ? 0 : ALREADY_EXISTS)
            : errno == ENOENT ? NOT_FOUND
            : errno == EINVAL ? INVALID_NAME
                              : ACCESS_DENIED;
    return mutex;
}

static WaitObject *create_mutex(Bool is_owned, const char16_t *name, Bool is_per_user, char *details)
{
    return name && *name ? open_named(name, is_per_user, true, is_owned, details) : created(wait_mutex_new(is_owned));
}

static WaitObject *open_mutex(const char16_t *name, Bool is_per_user, char *details)
{
    return open_named(name, is_per_user, false, false, details);
}

static Bool close_handle(WaitObject *object)
{
    named_mutex_close(object);
    return true;
}

static Bool set_event(WaitObject *event) { return wait_signal(event); }

static Bool reset_event(WaitObject *event)
{
    wait_event_set(event, false);
    return true;
}

static Bool release_mutex(WaitObject *mutex) { return succeeded(wait_mutex_unlock(mutex), WIN32_NOT_OWNER); }
static Bool release_semaphore(WaitObject *semaphore, int32_t count, int32_t *previous)
{
    return succeeded(wait_semaphore_post(semaphore, count, previous), WIN32_TOO_MANY_POSTS);
}

static int32_t wait_or_throw(WaitObject *const *objects, uint32_t count, WaitOptions options)
{
    for (uint32_t i = 0; count > 1 && i < count; i++)
        if (named_mutex_is(objects[i]))
            return throw_new(ERROR_PLATFORM_NOT_SUPPORTED,
                             "Wait operations on multiple wait handles including a named synchronization primitive are "
                             "not supported on this platform.") != NULL;
    int32_t outcome = count == 1 ? named_mutex_wait(*objects, options) : wait_for(objects, count, options);
    if (outcome == WAIT_INTERRUPTED)
        throw_interruption();
    return outcome;
}

static int32_t wait_one(WaitObject *object, int32_t milliseconds, Bool is_trivial)
{
    return wait_or_throw(&object, 1, (WaitOptions){ .milliseconds = milliseconds, .ignores_interrupts = is_trivial });
}

static int32_t wait_first_in_line(WaitObject *object, int32_t milliseconds)
{
    return wait_or_throw(
        &object, 1, (WaitOptions){ .milliseconds = milliseconds, .jumps_queue = true, .ignores_interrupts = true });
}

static int32_t wait_many(WaitObject *const *objects, int32_t count, Bool needs_all, int32_t milliseconds)
{
    for (int32_t i = 0; needs_all && i < count; i++)
        for (int32_t j = 0; j < i; j++)
            if (objects[i] == objects[j])
                return throw_kind(ERROR_DUPLICATE_WAIT_OBJECT) != NULL;
    return wait_or_throw(objects, (uint32_t)count,
                         (WaitOptions){ .milliseconds = milliseconds, .needs_all = needs_all });
}

static int32_t signal_and_wait(WaitObject *signalled, WaitObject *awaited, int32_t milliseconds)
{
    return wait_signal(signalled) ? wait_one(awaited, milliseconds, false) : WIN32_TOO_MANY_POSTS;
}

const Icall wait_icalls[] = {
    QCALL("CreateEventExW", create_event),
    QCALL("CreateSemaphoreExW", create_semaphore),
    QCALL("PAL_CreateMutexW", create_mutex),
    QCALL("PAL_OpenMutexW", open_mutex),
    QCALL("CloseHandle", close_handle),
    QCALL("SetEvent", set_event),
    QCALL("ResetEvent", reset_event),
    QCALL("ReleaseMutex", release_mutex),
    QCALL("ReleaseSemaphore", release_semaphore),
    QCALL("WaitHandle_WaitOneCore", wait_one),
    QCALL("WaitHandle_WaitOnePrioritized", wait_first_in_line),
    QCALL("WaitHandle_WaitMultipleIgnoringSyncContext", wait_many),
    QCALL("WaitHandle_SignalAndWait", signal_and_wait),
    END_OF_ROWS,
};
