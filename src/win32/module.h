// Windows modules in memory.
#pragma once
#include "cloister.h"
#include "win32/api.h"

typedef struct WinModule {
    struct WinModule *next; // in the order of their loading, and then of their initialization
    char *path;
    const char *name;
    PeImage image;
    uint8_t *base;
    size_t size;
    CloisterModule *entry; // in the module table
    VECTOR(struct WinModule *) dependencies;
    uint32_t references, tls_index; // the index is 0 unless it has thread-local data
    SystemLibrary system;
    enum { MODULE_MAPPED, MODULE_INITIALIZING, MODULE_READY, MODULE_FINALIZED } state;
    bool is_pinned, is_data, ignores_threads;
} WinModule;

// NULL unless the whole range is in the image.
static inline void *module_at(const WinModule *module, size_t offset, size_t size)
{
    return offset <= module->size && size <= module->size - offset ? module->base + offset : NULL;
}

// image.c. The messages give the cause alone.
// Whether Cloister can run it in a process of its own width.
[[nodiscard]] bool image_check(const PeImage *image, Error *err);
[[nodiscard]] bool image_map(WinModule *module, Error *err);
void image_protect(const WinModule *module);
// Gives a thread its own copy of the module's thread-local data, or frees that.
struct WinThread;
void image_add_tls(struct WinThread *thread, void *untyped);
void image_remove_tls(struct WinThread *thread, void *untyped);
enum { REASON_PROCESS_DETACH, REASON_PROCESS_ATTACH, REASON_THREAD_ATTACH, REASON_THREAD_DETACH };
// Calls the TLS callbacks and DllMain.
bool image_notify(const WinModule *module, uint32_t reason, bool is_with_process);

// module.c
// Where a DLL is found: beside `neighbour`, beside the program, or in the current directory. NULL if it is not.
const char *module_search(Arena *arena, const char *name, const char *neighbour);
// Each gives a new reference. The program is mapped and bound, and initialized later on its own thread.
WinModule *module_load(const char *name, bool as_data, Error *err);
WinModule *module_load_program(const char *path, Error *err);
[[nodiscard]] bool module_attach(WinModule *module, Error *err);
void module_release(WinModule *module);
void module_retain(WinModule *module, bool forever);

WinModule *module_of_program(void); // NULL in a managed process
WinModule *module_named(const char *name);
WinModule *module_containing(const void *address);
void *module_export(WinModule *module, PeSymbol symbol);
// No DllMain is under way meanwhile, on another thread.
void modules_while_locked(void (*run)(void));
void modules_enter_thread(void);
void modules_leave_thread(void);
// An import that Cloister lacks is bound to an address that faults. If this is one, the process ends with its name.
void module_check_missing(const void *address);

// library.c. NULL is the program's handle. Fails the call if there is no such module.
WinModule *module_for_handle(const void *handle);
// resource.c
uint32_t resource_load_string(const void *handle, uint32_t id, void *buffer, uint32_t capacity);
