// WaitHandle, on the runtime's wait objects. The class library's own WaitSubsystem is left unused: each domain would
// have a separate one, and an abort could neither end its waits nor pass safely through its lock.
#include "vm/wait.h"
#include "corelib/icall.h"
#include "vm/named_mutex.h"

// Made by the type's default constructor. NULL with another exception pending if that fails.
static Object *construct(Type *type)
{
    Error err;
    Object *object = object_new(type);
    return object && OR_THROW(call_managed(type_default_constructor(type), ARGUMENTS(object), NULL, &err), &err)
               ? object
               : NULL;
}

// A NULL message leaves the type's own.
static Object *new_exception(Type *type, const char *message)
{
    Object *exception = construct(type);
    if (exception && message)
        SET_FIELD(exception, EXCEPTION_MESSAGE, string_from_utf8(message));
    return exception_is_pending() ? NULL : exception;
}

static void *throw_if_made(Object *exception) { return exception ? throw_object(exception) : NULL; }

static Object *semaphore_full(void)
{
    return new_exception(LIBRARY_TYPE("System.Threading", "SemaphoreFullException"), NULL);
}

// The handle comes first, so that no wait object is lost if there is no memory for it.
static Object *new_handle(void) { return construct(LIBRARY_TYPE("Microsoft.Win32.SafeHandles", "SafeWaitHandle")); }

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
    if (errno == EINVAL)
        return throw_if_made(new_exception(LIBRARY_TYPE("System.IO", "IOException"),
                                           "The value may not contain directory separator characters."));
    SCOPED_TEXT(message);
    text_format(&message, "Access to the mutex '%s' is denied.", name.chars);
    return throw_if_made(new_exception(LIBRARY_TYPE("System", "UnauthorizedAccessException"), message.chars));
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
        throw_if_made(semaphore_full());
    return previous;
}

static bool signal_object(WaitObject *object)
{
    if (!require_kind(object, WAIT_ANY_KIND))
        return false;
    if (wait_signal(object))
        return true;
    if (wait_object_kind(object) == WAIT_MUTEX)
        return throw_if_made(
            new_exception(LIBRARY_TYPE("System", "ApplicationException"),
                          "Object synchronization method was called from an unsynchronized block of code."));
    Object *cause = semaphore_full(),
           *exception =
               cause ? new_exception(LIBRARY_TYPE("System", "InvalidOperationException"),
                                     "The WaitHandle cannot be signaled because it would exceed its maximum count.")
                     : NULL;
    if (exception)
        SET_FIELD(exception, EXCEPTION_INNER, cause);
    return throw_if_made(exception);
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
            return throw_kind(ERROR_DUPLICATE_WAIT_OBJECT);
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
    return signal_object(signalled) ? wait_one(awaited, milliseconds, false) : 0;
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
    END_OF_ROWS,
};
