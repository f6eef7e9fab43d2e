// Events, mutexes and semaphores, which are the runtime's own.
#include "win32/api.h"
#include "win32/handle.h"
#include <sched.h>

enum { WAIT_FAILED = -1 };

static WinHandle create(ObjectKind kind, WaitObject *wait, const char *name)
{
    WinObject *object = memory_new(sizeof *object);
    *object = (WinObject){ kind, 1, .wait = wait };
    return handle_open_named(object, name);
}

static WinHandle create_event(UNUSED void *security, WinBool is_manual, WinBool is_set, const char *name)
{
    return create(OBJECT_EVENT, wait_event_new(is_manual, is_set), name);
}
static WinHandle create_mutex(UNUSED void *security, WinBool is_owned, const char *name)
{
    return create(OBJECT_MUTEX, wait_mutex_new(is_owned), name);
}

static WinHandle create_semaphore(UNUSED void *security, int32_t count, int32_t maximum, const char *name)
{
    return count >= 0 && maximum > 0 && count <= maximum
               ? create(OBJECT_SEMAPHORE, wait_semaphore_new(count, maximum), name)
               : win_fail(WIN_INVALID_PARAMETER);
}

#define DEFINE_OPEN(name, kind)                                                                \
    static WinHandle name(UNUSED uint32_t access, UNUSED WinBool inherits, const char *wanted) \
    {                                                                                          \
        return handle_find_named(kind, wanted);                                                \
    }
DEFINE_OPEN(open_event, OBJECT_EVENT)
DEFINE_OPEN(open_mutex, OBJECT_MUTEX)
DEFINE_OPEN(open_semaphore, OBJECT_SEMAPHORE)
DEFINE_OPEN(open_mapping, OBJECT_MAPPING)

static WinBool change_event(WinHandle handle, bool is_set)
{
    SCOPED_OBJECT(WinObject, event, handle, OBJECT_EVENT);
    return event && (wait_event_set(event->wait, is_set), true);
}

static WinBool set_event(WinHandle handle) { return change_event(handle, true); }
static WinBool reset_event(WinHandle handle) { return change_event(handle, false); }

static WinBool release_mutex(WinHandle handle)
{
    SCOPED_OBJECT(WinObject, mutex, handle, OBJECT_MUTEX);
    return mutex && (wait_mutex_unlock(mutex->wait) || win_fail(WIN_NOT_OWNER));
}

static WinBool release_semaphore(WinHandle handle, int32_t count, int32_t *previous)
{
    int32_t before;
    SCOPED_OBJECT(WinObject, semaphore, handle, OBJECT_SEMAPHORE);
    if (!semaphore || count <= 0 || !wait_semaphore_post(semaphore->wait, count, &before))
        return semaphore ? win_fail(count <= 0 ? WIN_INVALID_PARAMETER : WIN_TOO_MANY_POSTS) : false;
    return PACK(previous, "i", (uint32_t)before), true;
}

int32_t wait_for_handles(uint32_t count, const void *handles, WinBool needs_all, int32_t milliseconds)
{
    WinObject *objects[WAIT_MAX_OBJECTS];
    WaitObject *waits[WAIT_MAX_OBJECTS];
    if (!count || count > WAIT_MAX_OBJECTS)
        return win_fail(WIN_INVALID_PARAMETER), WAIT_FAILED;
    uint32_t found = 0;
    for (; found < count &&
           (objects[found] = object_retain_handle((int32_t)word_get(handles, found),
                                                  OBJECT_EVENT | OBJECT_MUTEX | OBJECT_SEMAPHORE | OBJECT_THREAD));
         found++)
        waits[found] = objects[found]->wait;
    int32_t result = found == count
                         ? wait_for(waits, count, (WaitOptions){ milliseconds, needs_all, .ignores_interrupts = true })
                         : WAIT_FAILED;
    while (found--)
        object_release(objects[found]);
    return result;
}

static int32_t wait_for_handle(WinHandle handle, int32_t milliseconds)
{
    return wait_for_handles(1, &handle, false, milliseconds);
}

static uint32_t sleep_for(int32_t milliseconds)
{
    milliseconds ? thread_sleep_until(&(bool){ false }, deadline_after(milliseconds), true) : sched_yield();
    return 0;
}

// Nothing can queue a procedure for a thread, so an alertable wait is an ordinary one.
const Api wait_apis[] = {
    API("CreateEvent*", "hpiis", create_event),
    API("CreateMutex*", "hpis", create_mutex),
    API("CreateSemaphore*", "hpiis", create_semaphore),
    API("OpenEvent*", "hiis", open_event),
    API("OpenMutex*", "hiis", open_mutex),
    API("OpenSemaphore*", "hiis", open_semaphore),
    API("OpenFileMapping*", "hiis", open_mapping),
    API("SetEvent", "ih", set_event),
    API("ResetEvent", "ih", reset_event),
    API("ReleaseMutex", "ih", release_mutex),
    API("ReleaseSemaphore", "ihip", release_semaphore),
    API("WaitForSingleObject", "ihi", wait_for_handle),
    API("WaitForSingleObjectEx", "ihii", wait_for_handle),
    API("WaitForMultipleObjects", "iipii", wait_for_handles),
    API("WaitForMultipleObjectsEx", "iipiii", wait_for_handles),
    API("Sleep", "vi", sleep_for),
    API("SleepEx", "iii", sleep_for),
    END_OF_APIS,
};
