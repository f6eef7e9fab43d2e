#include "win32/handle.h"
#include "base/lock.h"
#include "win32/api.h"
#include "win32/thread.h"
#include <fcntl.h>
#include <unistd.h>

// A handle of 0 is no handle, so the standard descriptors have others.
enum { STANDARD_COUNT = 3, STEP = 4, FIRST_OBJECT = 0x40000000, FIRST_STANDARD = FIRST_OBJECT - STANDARD_COUNT * STEP };

static Lock lock;
static VECTOR(WinObject *) objects, named;
static VECTOR(uint32_t) vacancies;

WinHandle handle_for_descriptor(int descriptor)
{
    return descriptor >= 0 && descriptor < STANDARD_COUNT ? FIRST_STANDARD + descriptor * STEP : descriptor;
}
int handle_descriptor(WinHandle handle)
{
    return handle < STANDARD_COUNT || handle >= FIRST_OBJECT ? -1
           : handle >= FIRST_STANDARD                        ? (int)(handle - FIRST_STANDARD) / STEP
                                                             : (int)handle;
}
bool is_own_process(WinHandle handle) { return handle == CURRENT_PROCESS || win_fail(WIN_INVALID_HANDLE); }

WinHandle handle_open(WinObject *object)
{
    SCOPED_LOCK(&lock);
    if (!vacancies.count) {
        VECTOR_PUSH(NULL, vacancies, objects.count);
        VECTOR_PUSH(NULL, objects, NULL);
    }
    uint32_t index = vacancies.items[--vacancies.count];
    objects.items[index] = object;
    return FIRST_OBJECT + (WinHandle)index * STEP;
}

// Names are known only within the process.
static WinObject *retain_named(const char *name, WinObject *otherwise)
{
    SCOPED_LOCK(&lock);
    FOR_EACH (object, named)
        if (text_equal((*object)->name, name))
            return (*object)->references++, *object;
    if (otherwise) {
        otherwise->name = memory_copy_text(name);
        VECTOR_PUSH(NULL, named, otherwise);
    }
    return otherwise;
}

static WinHandle open_as(WinObject *object, ObjectKind kind)
{
    return object && object->kind == kind
               ? handle_open(object)
               : (object_release(object), win_fail(object ? WIN_INVALID_HANDLE : WIN_FILE_NOT_FOUND));
}

WinHandle handle_find_named(ObjectKind kind, const char *name) { return open_as(retain_named(name ?: "", NULL), kind); }

WinHandle handle_open_named(WinObject *object, const char *name)
{
    ObjectKind kind = object->kind;
    WinObject *chosen = name && *name ? retain_named(name, object) : object;
    win_fail(chosen == object ? WIN_SUCCESS : WIN_ALREADY_EXISTS);
    if (chosen != object)
        object_release(object);
    return open_as(chosen, kind);
}

static WinObject **place_of(WinHandle handle)
{
    size_t index = (size_t)(handle - FIRST_OBJECT) / STEP;
    return index < objects.count && objects.items[index] ? &objects.items[index] : NULL;
}

void *object_retain_handle(WinHandle handle, ObjectKind kinds)
{
    SCOPED_LOCK(&lock);
    WinObject *object = handle == CURRENT_THREAD ? &win_thread->life->object
                        : place_of(handle)       ? *place_of(handle)
                                                 : NULL;
    return object && (object->kind & kinds) ? (object->references++, object) : (win_fail(WIN_INVALID_HANDLE), NULL);
}

void object_retain(WinObject *object)
{
    SCOPED_LOCK(&lock);
    object->references++;
}

static bool drop_reference(WinObject *object)
{
    SCOPED_LOCK(&lock);
    if (--object->references)
        return false;
    FOR_EACH (entry, named)
        if (*entry == object)
            *entry = named.items[--named.count];
    return true;
}

void object_release(void *untyped)
{
    WinObject *object = untyped;
    if (!object || !drop_reference(object))
        return;
    if (object->destroy)
        object->destroy(object);
    if (object->wait)
        wait_object_release(object->wait);
    free(object->name);
    free(object);
}

WinBool handle_close(WinHandle handle)
{
    if (handle_descriptor(handle) >= STANDARD_COUNT)
        return win_check(close(handle_descriptor(handle)));
    if (handle_descriptor(handle) >= 0) { // its number must not go to another file
        int nothing = open("/dev/null", O_PATH | O_CLOEXEC);
        return win_check(dup2(nothing, handle_descriptor(handle))) && win_check(close(nothing));
    }
    WinObject *object = NULL;
    lock_acquire(&lock);
    if (place_of(handle)) {
        VECTOR_PUSH(NULL, vacancies, (uint32_t)(place_of(handle) - objects.items));
        WinObject **place = place_of(handle);
        SWAP(object, *place);
    }
    lock_release(&lock);
    object_release(object);
    return object || handle == CURRENT_PROCESS || handle == CURRENT_THREAD || win_fail(WIN_INVALID_HANDLE);
}

static WinBool duplicate(WinHandle from, WinHandle handle, WinHandle to, void *out, UNUSED uint32_t access,
                         UNUSED WinBool inherits, uint32_t options)
{
    enum { CLOSES_SOURCE = 1 };
    if (!is_own_process(from) || !is_own_process(to))
        return false;
    WinHandle copy = handle;
    if (handle_descriptor(handle) >= 0 &&
        !win_check(copy = fcntl(handle_descriptor(handle), F_DUPFD_CLOEXEC, STANDARD_COUNT)))
        return false;
    if (handle_descriptor(handle) < 0 && handle != CURRENT_PROCESS) {
        WinObject *object = object_retain_handle(handle, OBJECT_ANY);
        if (!object)
            return false;
        copy = handle_open(object);
    }
    PACK(out, "p", (uintptr_t)copy);
    return !(options & CLOSES_SOURCE) || handle_close(handle);
}

static WinBool get_information(WinHandle handle, uint32_t *is_inherited)
{
    SCOPED_OBJECT(WinObject, object, handle, OBJECT_ANY);
    int flags = object ? FD_CLOEXEC : fcntl(handle_descriptor(handle), F_GETFD);
    return win_check(flags) && (*is_inherited = !(flags & FD_CLOEXEC), true);
}

static WinBool set_information(WinHandle handle, uint32_t mask, uint32_t is_inherited)
{
    return mask == 1 ? win_check(fcntl(handle_descriptor(handle), F_SETFD, is_inherited & 1 ? 0 : FD_CLOEXEC))
                     : win_fail(WIN_NOT_SUPPORTED);
}

const Api handle_apis[] = {
    API("CloseHandle", "ih", handle_close),
    API("DuplicateHandle", "ihhhpiii", duplicate),
    API("GetHandleInformation", "ihp", get_information),
    API("SetHandleInformation", "ihii", set_information),
    END_OF_APIS,
};
