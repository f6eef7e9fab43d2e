// Handles. A file's is its descriptor, so that managed code can make a stream of it. The rest stand for objects.
#pragma once
#include "vm/wait.h"
#include "win32/windows.h"

#define CURRENT_PROCESS ((WinHandle)-1)
#define CURRENT_THREAD ((WinHandle)-2)

typedef enum {
    OBJECT_EVENT = 1,
    OBJECT_MUTEX = 2,
    OBJECT_SEMAPHORE = 4,
    OBJECT_THREAD = 8,
    OBJECT_MAPPING = 16,
    OBJECT_SEARCH = 32,
    OBJECT_ANY = 63
} ObjectKind;

// The first member of each kind.
typedef struct WinObject {
    ObjectKind kind;
    uint32_t references;
    WaitObject *wait; // if it can be waited for
    char *name;
    void (*destroy)(void *object);
} WinObject;

// Takes over a reference.
WinHandle handle_open(WinObject *object);
// The same, unless an object has the name already: then that one is opened, and the last error says so.
WinHandle handle_open_named(WinObject *object, const char *name);
WinHandle handle_find_named(ObjectKind kind, const char *name);
WinBool handle_close(WinHandle handle);

// A new reference, or NULL with the last error set.
void *object_retain_handle(WinHandle handle, ObjectKind kinds);
void object_retain(WinObject *object);
void object_release(void *untyped);
static inline void object_release_scoped(void *variable) { object_release(*(void **)variable); }
#define SCOPED_OBJECT(T, name, handle, kinds) \
    __attribute__((cleanup(object_release_scoped))) T *name = object_retain_handle(handle, kinds)

WinHandle handle_for_descriptor(int descriptor);
// -1 unless it is a file's.
int handle_descriptor(WinHandle handle);
// Fails the call if it is not.
bool is_own_process(WinHandle handle);
int32_t wait_for_handles(uint32_t count, const void *handles, WinBool needs_all, int32_t milliseconds);
