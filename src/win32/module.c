// Finds, binds, initializes and frees modules.
#include "win32/module.h"
#include "base/file.h"
#include "base/lock.h"
#include "base/trace.h"
#include "win32/memory.h"
#include "win32/thread.h"
#include <stdio.h>
#include <sys/mman.h>
#include <unistd.h>

enum { MAX_FORWARDS = 16, MISSING_STEP = 64, MAX_MISSING = 65536, EXIT_MISSING_IMPORT = 127 };

// Held while DllMain runs, as on Windows. The list has a lock of its own, since exceptions need it meanwhile.
static Lock load_lock = PTHREAD_RECURSIVE_MUTEX_INITIALIZER_NP, list_lock;
static WinModule *modules, *program;
static bool is_starting, tls_indexes[MAX_TLS_MODULES];
static uint8_t *missing_addresses;
static char **missing_names;
static uint32_t missing_count;

WinModule *module_of_program(void) { return program; }

static void unlink_module(WinModule *module)
{
    SCOPED_LOCK(&list_lock);
    for (WinModule **link = &modules; *link; link = &(*link)->next)
        if (*link == module) {
            *link = module->next;
            return;
        }
}

static void link_last(WinModule *module)
{
    unlink_module(module);
    SCOPED_LOCK(&list_lock);
    WinModule **link = &modules;
    while (*link)
        link = &(*link)->next;
    module->next = NULL;
    *link = module;
}

WinModule *module_containing(const void *address)
{
    SCOPED_LOCK(&list_lock);
    WinModule *module = modules;
    while (module && (uintptr_t)address - (uintptr_t)module->base >= module->size)
        module = module->next;
    return module;
}

static const char *file_name_for(Arena *arena, const char *name)
{
    return path_has_extension(name, ".") ? path_without_extension(arena, name)
           : strchr(basename(name), '.') ? name
                                         : arena_join(arena, name, "", ".dll");
}

static const char *last_part(const char *name)
{
    return strpbrk(name, "/\\") ? last_part(strpbrk(name, "/\\") + 1) : name;
}

static WinModule *module_new(const char *path, SystemLibrary system)
{
    WinModule *module = memory_new(sizeof *module);
    *module = (WinModule){ .path = memory_copy_text(path), .references = 1, .system = system };
    module->name = basename(module->path);
    return module;
}

// Its handle must be an address with a header.
static WinModule *system_module(SystemLibrary library)
{
    static const char *const names[] = { "kernel32.dll", "user32.dll", "oleaut32.dll",
                                         "advapi32.dll", "msvcrt.dll", "a DLL of Windows" };
    static WinModule *made[COUNT_OF(names)];
    SCOPED_LOCK(&load_lock);
    if (!made[library]) {
        WinModule *module = made[library] = module_new(names[library], library);
        module->base = memcpy(guest_new(module->size = 512), "MZ", 2);
        module->is_pinned = true;
        module->state = MODULE_READY;
        link_last(module);
    }
    return made[library];
}

static WinModule *find_loaded(const char *name, bool is_path)
{
    SCOPED_LOCK(&list_lock);
    WinModule *module = modules;
    while (module && (module->is_data ||
                      (is_path ? !text_equal(module->path, name) : !text_equal_ignoring_case(module->name, name))))
        module = module->next;
    return module;
}

const char *module_search(Arena *arena, const char *name, const char *neighbour)
{
    if (last_part(name) != name)
        return path_resolve(arena, path_from_windows(arena, file_name_for(arena, name)));
    const char *const directories[] = { neighbour ? path_directory(arena, neighbour) : NULL,
                                        program ? path_directory(arena, program->path) : NULL, program ? "." : NULL };
    for (size_t i = 0; i < COUNT_OF(directories); i++) {
        const char *path =
            directories[i] ? path_match_case(arena, arena_join(arena, directories[i], "/", file_name_for(arena, name)))
                           : NULL;
        if (path && os_is_file(path))
            return path_resolve(arena, path);
    }
    return NULL;
}

WinModule *module_named(const char *name)
{
    Arena arena = { 0 };
    SystemLibrary library = system_library_named(last_part(name));
    bool is_path = last_part(name) != name;
    WinModule *module =
        library < SYSTEM_COUNT
            ? system_module(library)
            : find_loaded((is_path ? module_search(&arena, name, NULL) : file_name_for(&arena, name)) ?: "", is_path);
    arena_release(&arena);
    return module;
}

static void *missing(const WinModule *importer, const PeImport *import)
{
    SCOPED_TEXT(name);
    SCOPED_TEXT(escaped);
    import->symbol.name ? text_format(&name, "%s", import->symbol.name)
                        : text_format(&name, "ordinal %u", import->symbol.ordinal);
    text_format(&name, " from %s, which %s", import->library,
                system_library_named(import->library) == NOT_SYSTEM ? "has no such export"
                                                                    : "Cloister does not implement");
    text_add_escaped(&escaped, importer->name);
    text_add(&escaped, " has used ");
    text_add_escaped(&escaped, name.chars);
    missing_names = missing_names ?: memory_new(MAX_MISSING * sizeof *missing_names);
    missing_addresses = missing_addresses ?: pages_allocate(MAX_MISSING * MISSING_STEP, 0);
    SCOPED_LOCK(&list_lock);
    uint32_t index = missing_count++ % MAX_MISSING; // by the time that it comes round, the first has long been freed
    free(missing_names[index]);
    missing_names[index] = memory_copy_text(escaped.chars);
    return missing_addresses + index * MISSING_STEP;
}

void module_check_missing(const void *address)
{
    SCOPED_LOCK(&list_lock);
    size_t index = ((uintptr_t)address - (uintptr_t)missing_addresses) / MISSING_STEP;
    if (index < min_size(missing_count, MAX_MISSING)) {
        fflush(stdout);
        fprintf(stderr, "cloister: %s.\n", missing_names[index]);
        _exit(EXIT_MISSING_IMPORT);
    }
}

static WinModule *load(const char *name, const WinModule *importer, bool as_data, Error *err);

static WinModule *depend_on(WinModule *module, const char *name, Error *err)
{
    WinModule *dependency =
        system_library_named(name) == SYSTEM_LACKING ? system_module(SYSTEM_LACKING) : load(name, module, false, err);
    FOR_EACH (known, module->dependencies)
        if (*known == dependency)
            return module_release(dependency), dependency;
    if (dependency)
        VECTOR_PUSH(NULL, module->dependencies, dependency);
    return dependency;
}

static void *find_export(WinModule *module, PeSymbol symbol, int forwards)
{
    if (module->system != NOT_SYSTEM)
        return api_address(module->system, symbol);
    const char *forward, *dot;
    Rva address = pe_export(&module->image, symbol, &forward);
    if (!forward || !(dot = strrchr(forward, '.')))
        return address.value && !module->is_data ? module_at(module, address.value, 1) : NULL;
    Error err;
    SCOPED_TEXT(library);
    text_format(&library, "%.*s", (int)(dot - forward), forward);
    WinModule *other = forwards < MAX_FORWARDS ? depend_on(module, library.chars, &err) : NULL;
    if (!other || (module->state != MODULE_MAPPED && !module_attach(other, &err)))
        return NULL;
    return find_export(other, dot[1] == '#' ? (PeSymbol){ NULL, (uint32_t)atoi(dot + 2) } : (PeSymbol){ dot + 1, 0 },
                       forwards + 1);
}

void *module_export(WinModule *module, PeSymbol symbol)
{
    SCOPED_LOCK(&load_lock);
    return find_export(module, symbol, 0);
}

static bool bind_imports(WinModule *module, Arena *arena, Error *err)
{
    PeImports imports;
    WinModule *dependency = NULL;
    if (!pe_imports(&module->image, arena, &imports, err))
        return false;
    FOR_EACH (import, imports) {
        void *slot = module_at(module, import->slot.value, word_size);
        if (!slot)
            return error_set(err, ERROR_BAD_IMAGE, "Its import table is damaged.");
        if ((!dependency || import->library != import[-1].library) &&
            !(dependency = depend_on(module, import->library, err)))
            return false;
        pointer_set(slot, 0, find_export(dependency, import->symbol, 0) ?: missing(module, import));
    }
    return true;
}

static bool open_image(WinModule *module, Arena *arena, Error *err)
{
    Bytes file;
    if (!os_map_file(module->path, &file, err) || !pe_open(file, &module->image, err) ||
        !image_check(&module->image, err))
        return false;
    if (module->is_data)
        return image_map(module, err);
    if (module->image.directories[PE_DIRECTORY_CLI].address.value)
        return error_set(err, ERROR_BAD_IMAGE, "It is a .NET assembly, not a native DLL.");
    if (module->image.is_64bit == guest_is_32bit())
        return error_set(err, ERROR_BAD_IMAGE, "It is %d-bit, and the process is %u-bit.",
                         module->image.is_64bit ? 64 : 32, word_size * 8);
    if (module->image.directories[PE_DIRECTORY_TLS].address.value) {
        bool *vacant = memchr(tls_indexes, false, sizeof tls_indexes);
        if (!vacant)
            return error_set(err, ERROR_BAD_IMAGE, "More than %d modules have thread-local data.", MAX_TLS_MODULES);
        *vacant = true;
        module->tls_index = (uint32_t)(vacant - tls_indexes) + 1;
    }
    if (!image_map(module, err) || !bind_imports(module, arena, err))
        return false;
    image_protect(module);
    TRACE("load", "%s at %p", module->path, (void *)module->base);
    return true;
}

static bool map_and_bind(WinModule *module, Error *err)
{
    Arena arena = { 0 };
    link_last(module);
    bool ok = open_image(module, &arena, err);
    if (!ok) {
        error_set(err, err->kind, "Cannot load '%s'. %s", module->path, arena_copy_text(&arena, err->message));
        module_release(module);
    }
    arena_release(&arena);
    return ok;
}

static WinModule *load(const char *name, const WinModule *importer, bool as_data, Error *err)
{
    WinModule *module = module_named(name);
    if (module)
        return module->references++, module;
    Arena arena = { 0 };
    const char *path = module_search(&arena, name, importer ? importer->path : NULL);
    if (path)
        (module = module_new(path, NOT_SYSTEM))->is_data = as_data;
    arena_release(&arena);
    if (!module)
        return FAIL(err, ERROR_DLL_NOT_FOUND, "It needs '%s', which is not beside it.", name);
    return map_and_bind(module, err) ? module : NULL;
}

static bool attach_process(void *untyped)
{
    WinModule *module = untyped;
    win_threads_visit(image_add_tls, module);
    link_last(module);
    if (image_notify(module, REASON_PROCESS_ATTACH, is_starting))
        return module->state = MODULE_READY, true;
    image_notify(module, REASON_PROCESS_DETACH, is_starting);
    return false;
}

static void detach_process(void *untyped)
{
    WinModule *module = untyped;
    if (!win_thread)
        win_thread_adopt();
    module->state = MODULE_FINALIZED;
    image_notify(module, REASON_PROCESS_DETACH, module->references != 0);
}

bool module_attach(WinModule *module, Error *err)
{
    SCOPED_LOCK(&load_lock);
    if (module->state != MODULE_MAPPED)
        return true;
    module->state = MODULE_INITIALIZING;
    image_add_tls(win_thread, module);
    for (uint32_t i = 0; i < module->dependencies.count; i++)
        if (!module_attach(module->dependencies.items[i], err))
            return false;
    module->entry = cloister_register_module(module->name, module->base, module->size,
                                             &(CloisterUnit){ attach_process, detach_process, module }, 1);
    bool ok = cloister_initialize_module(module->entry);
    is_starting &= module != program;
    return ok || error_set(err, ERROR_FILE_LOAD, "The DllMain of '%s' has failed.", module->path);
}

WinModule *module_load(const char *name, bool as_data, Error *err)
{
    SCOPED_LOCK(&load_lock);
    WinModule *module = load(name, NULL, as_data, err);
    return !module || module_attach(module, err) ? module : (module_release(module), NULL);
}

WinModule *module_load_program(const char *path, Error *err)
{
    is_starting = true;
    program = module_new(path, NOT_SYSTEM);
    return map_and_bind(program, err) ? (program->is_pinned = true, program) : (program = NULL);
}

void module_retain(WinModule *module, bool forever)
{
    SCOPED_LOCK(&load_lock);
    module->references++;
    module->is_pinned |= forever;
}

void module_release(WinModule *module)
{
    if (win_is_exiting) // the way out finalizes each in its turn
        return;
    SCOPED_LOCK(&load_lock);
    if (module->is_pinned || !module->references || --module->references)
        return;
    if (module->entry)
        cloister_unregister_module(module->entry);
    while (module->dependencies.count)
        module_release(module->dependencies.items[--module->dependencies.count]);
    unlink_module(module);
    win_threads_visit(image_remove_tls, module);
    if (module->tls_index)
        tls_indexes[module->tls_index - 1] = false;
    pages_free(module->base, PAGES_IMAGE);
    munmap((void *)module->image.file.data, module->image.file.size);
    free(module->dependencies.items);
    free(module->path);
    free(module);
}

void modules_while_locked(void (*run)(void))
{
    SCOPED_LOCK(&load_lock);
    run();
}

void modules_enter_thread(void)
{
    SCOPED_LOCK(&load_lock);
    for (WinModule *module = modules; module; module = module->next)
        image_add_tls(win_thread, module);
    for (WinModule *module = modules; module; module = module->next)
        if (module->state == MODULE_READY && !module->ignores_threads)
            image_notify(module, REASON_THREAD_ATTACH, false);
}

static void leave_in_reverse(WinModule *module)
{
    if (module->next)
        leave_in_reverse(module->next);
    if (module->state == MODULE_READY && !module->ignores_threads)
        image_notify(module, REASON_THREAD_DETACH, false);
}

void modules_leave_thread(void)
{
    SCOPED_LOCK(&load_lock);
    if (modules)
        leave_in_reverse(modules);
    for (WinModule *module = modules; module; module = module->next)
        image_remove_tls(win_thread, module);
}
