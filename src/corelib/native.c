// NativeLibrary and Marshal: finding native libraries and their functions.
#include "base/file.h"
#include "corelib/icall.h"
#include "interop/callback.h"
#include "interop/pinvoke.h"
#include "interop/windows_abi.h"
#include "metadata/blob.h"
#include "vm/guest_code.h"
#include "win32/win32.h"
#include "win32/windows.h"
#include <dlfcn.h>

static char *search_directories;

void corelib_set_native_directories(const char *directories)
{
    free(search_directories);
    search_directories = memory_copy_text(directories);
}

// A library's initialisers may take long, or call back.
static void *open_library(const char *path, Text *problems)
{
    void *handle;
    WHILE_BLOCKED(handle = dlopen(path, RTLD_LAZY));
    if (!handle)
        text_format(problems, "%s\n", dlerror());
    return handle;
}

static void *open_in(const char *directory, size_t directory_length, const char *file, Text *problems)
{
    SCOPED_TEXT(path);
    text_format(&path, "%.*s/%s", (int)directory_length, directory, file);
    return os_is_file(path.chars) ? open_library(path.chars, problems) : NULL;
}

static void *search(const char *file, const Module *requester, Text *problems)
{
    // A framework's own libraries come before any that the program has brought from another version.
    const char *path = *file != '/' ? requester->file->path : NULL;
    size_t own_length = path ? (size_t)(strrchr(path, '/') - path) : 0;
    void *handle = path && requester->is_framework ? open_in(path, own_length, file, problems) : NULL;
    for (const char *next = search_directories; *file != '/' && *next && !handle; next += *next == ':') {
        size_t length = strcspn(next, ":");
        handle = length ? open_in(next, length - (next[length - 1] == '/'), file, problems) : NULL;
        next += length;
    }
    if (!handle && path && !requester->is_framework)
        handle = open_in(path, own_length, file, problems);
    return handle ?: open_library(file, problems);
}

// Mono takes msvcrt for the C library, and Mono.Posix frees there what its helper library has allocated.
static bool means_libc(const char *name, const Module *requester)
{
    const Metadata *md = module_md(requester);
    bool is_msvcrt = text_equal(name, "msvcrt") || text_equal(name, "msvcrt.dll");
    for (uint32_t row = 1; is_msvcrt && row <= md_count(md, TABLE_MODULE_REF); row++)
        if (text_equal(md_string(md, COL_MODULE_REF_NAME, token_make(TABLE_MODULE_REF, row)), "MonoPosixHelper"))
            return true;
    return text_equal(name, "libc") || text_equal(name, "c");
}

static void *probe(const char *name, const Module *requester, Text *problems)
{
    // "libc" is a linker script, not a library.
    if (means_libc(name, requester))
        name = "libc.so.6";
    bool has_suffix = strstr(name, ".so"), has_directory = strchr(name, '/');
    for (int variation = 0; variation < 4; variation++) {
        bool adds_prefix = variation % 2, adds_suffix = (variation < 2) != has_suffix;
        SCOPED_TEXT(file);
        text_format(&file, "%s%s%s", adds_prefix ? "lib" : "", name, adds_suffix ? ".so" : "");
        void *handle = adds_prefix && has_directory ? NULL : search(file.chars, requester, problems);
        if (handle)
            return handle;
    }
    return NULL;
}

static void *open_windows_library(const char *name, Text *problems)
{
    Error err;
    return windows_library_load(name, &err) ?: (text_format(problems, "%s\n", err.message), NULL);
}

// For want of a Linux library.
static void *probe_for_windows(const char *name, const Module *requester, Text *problems)
{
    Arena arena = { 0 };
    const char *own = path_directory(&arena, requester->file->path ?: "/"),
               *file = strchr(basename(name), '.') && (strcasestr(name, ".dll") || strcasestr(name, ".exe"))
                           ? name
                           : arena_join(&arena, name, "", ".dll"),
               *directories = arena_format(&arena, "%s:%s:%s/runtimes/win-x64/native", search_directories, own, own);
    void *handle = win32_is_system_library(name) ? open_windows_library(name, problems) : NULL;
    for (const char *directory; !handle && (directory = list_next(&arena, &directories, ':'));) {
        const char *path = path_from_windows(&arena, *name == '/' ? file : arena_join(&arena, directory, "/", file));
        if (os_is_file(path)) {
            handle = open_windows_library(path, problems);
            break;
        }
    }
    arena_release(&arena);
    return handle;
}

static void *symbol_in(void *library, const char *name, const char *suffix)
{
    if (!is_guest_code(library))
        return *suffix ? NULL : dlsym(library, name);
    void *address;
    SCOPED_TEXT(full);
    text_format(&full, "%s%s", name, suffix);
    WHILE_BLOCKED(address = win32_symbol(library, full.chars));
    return address;
}

static void *not_found(const char *name, const Text *problems)
{
    return throw_new(ERROR_DLL_NOT_FOUND, "Unable to load shared library '%s' or one of its dependencies.\n%s", name,
                     text_string(problems));
}

static void *ask(Type *type, const char *method, int count, Arguments arguments)
{
    Error err;
    void *handle = NULL;
    Method *callee = type_find_method(type, method, count);
    if (!exception_is_pending())
        OR_THROW((method_is_virtual(callee) ? call_virtual : call_managed)(callee, arguments, &handle, &err), &err);
    return handle;
}

static void *load_for(const char *name, Module *requester, bool throws)
{
    Type *context_type = LIBRARY_TYPE("System.Runtime.Loader", "AssemblyLoadContext");
    Object *context = load_context_object(requester->context);
    SCOPED_TEXT(problems);
    void *handle = !context || requester->context == requester->context->root
                       ? NULL
                       : ask(context_type, "LoadUnmanagedDll", 1, ARGUMENTS(context, string_from_utf8(name)));
    if (!handle && !exception_is_pending())
        handle = probe(name, requester, &problems);
    if (!handle && context)
        handle = ask(context_type, "GetResolvedUnmanagedDll", 2,
                     ARGUMENTS(context, assembly_object(requester), string_from_utf8(name)));
    if (!handle && !exception_is_pending() && !requester->is_framework)
        handle = probe_for_windows(name, requester, &problems);
    return handle || !throws || exception_is_pending() ? handle : not_found(name, &problems);
}

// A DllImportResolver is told of the [DefaultDllImportSearchPaths] of the method, or else of its assembly.
static void *ask_resolver(Type *native_library, Module *module, Token import, const char *name)
{
    static const char space[] = "System.Runtime.InteropServices", kind[] = "DefaultDllImportSearchPathsAttribute";
    const Metadata *md = module_md(module);
    Token attribute = md_find_attribute(md, md_token(md, COL_IMPL_MAP_MEMBER, import), space, kind)
                          ?: md_find_attribute(md, token_make(TABLE_ASSEMBLY, 1), space, kind);
    BlobReader blob = blob_reader(md_blob(md, COL_ATTRIBUTE_VALUE, attribute));
    blob_take(&blob, sizeof(uint16_t));
    return ask(native_library, "LoadLibraryCallbackStub", 4,
               ARGUMENTS(string_from_utf8(name), assembly_object(module), INTEGER_ARGUMENT(attribute != 0),
                         INTEGER_ARGUMENT(blob_fixed(&blob, sizeof(uint32_t)))));
}

static void *library_for_import(Module *module, Token import)
{
    Token module_ref = md_token(module_md(module), COL_IMPL_MAP_SCOPE, import);
    const char *name = md_string(module_md(module), COL_MODULE_REF_NAME, module_ref);
    Type *native_library = LIBRARY_TYPE("System.Runtime.InteropServices", "NativeLibrary");
    void *handle = static_is_set(native_library, "s_nativeDllResolveMap") && module != known_corelib()
                       ? ask_resolver(native_library, module, import, name)
                       : NULL;
    if (handle || exception_is_pending())
        return handle;
    void **cell = module_recall(module, module_ref)
                      ?: module_remember(module, module_ref, loader_alloc_transient(module, sizeof *cell));
    return *cell ?: (*cell = load_for(name, module, true));
}

static void *import_in(void *library, const Metadata *md, Token import)
{
    const char *name = md_string(md, COL_IMPL_MAP_NAME, import);
    uint32_t flags = md_get(md, COL_IMPL_MAP_FLAGS, import);
    bool is_unicode = (flags & PINVOKE_CHARSET_MASK) == PINVOKE_UNICODE, is_exact = flags & PINVOKE_EXACT_SPELLING;
    return symbol_in(library, name, is_unicode && !is_exact ? "W" : "")
               ?: is_exact ? NULL
                           : symbol_in(library, name, is_unicode ? "" : "A");
}

bool corelib_has_import(Module *module, Token import)
{
    const Metadata *md = module_md(module);
    void *library = library_for_import(module, import);
    thread_context.pending = NULL;
    return library && import_in(library, md, import);
}

void *bind_native_import(Method *method)
{
    KEEP_ERRNO;
    if (!method_module(method)->is_framework && !guard_native_code())
        return NULL;
    const Metadata *md = type_md(method->owner);
    Token import = md_find(md, COL_IMPL_MAP_MEMBER, method->token);
    const char *library = md_string(md, COL_MODULE_REF_NAME, md_token(md, COL_IMPL_MAP_SCOPE, import)),
               *name = md_string(md, COL_IMPL_MAP_NAME, import);
    void *function = registered_function(library, name);
    if (function)
        return function;
    void *handle = library_for_import(method_module(method), import);
    if (!handle)
        return NULL;
    function = import_in(handle, md, import);
    if (is_guest_code(function))
        return function;
    return function ? guard_interpose(name, shim_interpose(name, globalization_interpose(name, function)))
                    : throw_new(ERROR_ENTRY_POINT_NOT_FOUND,
                                "Unable to find an entry point named '%s' in shared library '%s'.", name, library);
}

static void *load_from_path(const String *wide_path, bool throws)
{
    if (!guard_native_code())
        return NULL;
    SCOPED_UTF8(path, wide_path->chars);
    SCOPED_TEXT(problems);
    void *handle = open_library(text_string(&path), &problems);
    if (!handle && (win32_is_system_library(text_string(&path)) ||
                    (os_is_file(text_string(&path)) && strcasestr(path.chars, ".dll"))))
        handle = open_windows_library(path.chars, &problems);
    return handle || !throws ? handle : not_found(text_string(&path), &problems);
}

static void *load_by_name(const char16_t *wide_name, ModuleArgument requester, UNUSED Bool has_search_flags,
                          UNUSED uint32_t search_flags, Bool throws)
{
    SCOPED_UTF8(name, wide_name);
    return guard_native_code() ? load_for(text_string(&name), requester.module, throws) : NULL;
}

static void *find_symbol(void *library, const String *wide_name)
{
    if (!guard_native_code())
        return NULL;
    SCOPED_UTF8(name, wide_name->chars);
    return symbol_in(library, text_string(&name), "");
}

static void free_library(void *library)
{
    WHILE_BLOCKED(is_guest_code(library) ? win32_free(library) : (void)dlclose(library));
}
static int32_t get_last_error(void) { return thread_context.last_pinvoke_error; }
static void set_last_error(int32_t error) { thread_context.last_pinvoke_error = error; }

static void prelink(Method *method)
{
    if (method->attributes & METHOD_PINVOKE)
        bind_native_import(method);
}

static void delegate_for(void *function, TypeArgument type, Object **out)
{
    Error err;
    give(out, OR_THROW(pinvoke_delegate_for(function, type_of(type), &err), &err));
}

static void *function_for(Object **delegate)
{
    Error err;
    return OR_THROW(callback_for_delegate(*delegate, &err), &err);
}

const Icall native_icalls[] = {
    QCALL("NativeLibrary_LoadByName", load_by_name),
    // The class library's own know nothing of Windows DLLs or of grants.
    REPLACE("NativeLibrary", "LoadFromPath", 2, load_from_path),
    REPLACE("NativeLibrary", "GetSymbolOrNull", 2, find_symbol),
    REPLACE("NativeLibrary", "FreeLib", 1, free_library),
    ICALL("Marshal", "GetLastPInvokeError", get_last_error),
    ICALL("Marshal", "SetLastPInvokeError", set_last_error),
    QCALL("MarshalNative_Prelink", prelink),
    QCALL("MarshalNative_GetDelegateForFunctionPointerInternal", delegate_for),
    QCALL("MarshalNative_GetFunctionPointerForDelegateInternal", function_for),
    END_OF_ROWS,
};
