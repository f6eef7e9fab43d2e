// LoadLibrary and its relations. A module's handle is its address.
#include "base/trace.h"
#include "win32/module.h"
#include "win32/thread.h"

enum { AS_DATA = 0x2 | 0x20 | 0x40, MAX_ORDINAL = 0xFFFF };

WinModule *module_for_handle(const void *handle)
{
    WinModule *module = handle ? module_containing(handle) : module_of_program();
    return module ?: (win_fail(WIN_MODULE_NOT_FOUND), NULL);
}

static void *load_library_with(const char *name, UNUSED void *reserved, uint32_t flags)
{
    Error err = { .kind = ERROR_DLL_NOT_FOUND };
    const WinModule *module = name ? module_load(name, flags & AS_DATA, &err) : NULL;
    return module ? module->base
                  : (win_fail(err.kind == ERROR_BAD_IMAGE   ? WIN_BAD_FORMAT
                              : err.kind == ERROR_FILE_LOAD ? WIN_DLL_INIT_FAILED
                                                            : WIN_MODULE_NOT_FOUND),
                     NULL);
}

static void *load_library(const char *name) { return load_library_with(name, NULL, 0); }

static WinBool free_library(const void *handle)
{
    WinModule *module = handle ? module_for_handle(handle) : (win_fail(WIN_INVALID_HANDLE), NULL);
    return module && (module_release(module), true);
}

static void free_library_and_exit(const void *handle, uint32_t code)
{
    free_library(handle);
    win_thread_exit(code);
}

static void *get_address(const void *handle, const char *name)
{
    WinModule *module = module_for_handle(handle);
    PeSymbol symbol = { (uintptr_t)name > MAX_ORDINAL ? name : NULL, (uint16_t)(uintptr_t)name };
    void *address = module ? module_export(module, symbol) : NULL;
    if (module && !address) {
        TRACE("load", "%s has no %s", module->name, symbol.name ?: "such ordinal");
        win_fail(WIN_PROCEDURE_NOT_FOUND);
    }
    return address;
}

static WinBool get_handle_with(uint32_t flags, const void *name, void *out)
{
    enum { PINS = 1, KEEPS_COUNT = 2, BY_ADDRESS = 4 };
    WinModule *module = !name || (flags & BY_ADDRESS) ? module_for_handle(name) : module_named(call_decode(name, -1));
    if (module && !(flags & KEEPS_COUNT))
        module_retain(module, flags & PINS);
    pointer_set(out, 0, module ? module->base : NULL);
    return module || win_fail(WIN_MODULE_NOT_FOUND);
}

static uintptr_t get_handle(const void *name)
{
    enum { KEEPS_COUNT = 2 };
    uint64_t handle = 0;
    get_handle_with(KEEPS_COUNT, name, &handle);
    return handle;
}

static uint32_t get_file_name(const void *handle, void *buffer, uint32_t capacity)
{
    const WinModule *module = handle ? module_for_handle(handle) : NULL;
    if (handle && !module)
        return 0;
    const char *path = path_to_windows(call_arena(), module ? module->path : process_path());
    uint32_t length = call_give_text(buffer, capacity, path);
    return length < capacity ? length
                             : (call_give_part(buffer, capacity, path), win_fail(WIN_INSUFFICIENT_BUFFER), capacity);
}

static WinBool ignore_threads(const void *handle)
{
    WinModule *module = module_for_handle(handle);
    return module && !module->tls_index && (module->ignores_threads = true);
}

const Api library_apis[] = {
    API("LoadLibrary*", "ps", load_library),
    API("LoadLibraryEx*", "pspi", load_library_with),
    API("FreeLibrary", "ip", free_library),
    API("FreeLibraryAndExitThread", "vpi", free_library_and_exit),
    API("GetProcAddress", "ppp", get_address),
    API("GetModuleHandle*", "pp", get_handle),
    API("GetModuleHandleEx*", "iipp", get_handle_with),
    API("GetModuleFileName*", "ippi", get_file_name),
    API("DisableThreadLibraryCalls", "ip", ignore_threads),
    END_OF_APIS,
};
