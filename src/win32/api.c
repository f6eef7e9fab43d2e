#include "win32/api.h"
#include "base/table.h"
#include "win32/gate.h"
#include "win32/memory.h"
#include <dlfcn.h>
#include <fnmatch.h>
#include <pthread.h>

#define TABLES(X) /* rows, library */                                                                                               \
    X(console, KERNEL) X(directory, KERNEL) X(environment, KERNEL) X(exception, KERNEL) X(file, KERNEL) X(handle, KERNEL)           \
            X(heap, KERNEL) X(library, KERNEL) X(locale, KERNEL) X(lock, KERNEL) X(mapping, KERNEL) X(memory, KERNEL)               \
                    X(message, KERNEL) X(process, KERNEL) X(profile, KERNEL) X(resource, KERNEL) X(seh64, KERNEL) X(system, KERNEL) \
                            X(text, KERNEL) X(thread, KERNEL) X(time, KERNEL) X(tls, KERNEL) X(wait, KERNEL) X(user, USER)          \
                                    X(automation, AUTOMATION) X(security, SECURITY) X(crt_format, CRT) X(crt_io, CRT)               \
                                            X(crt_jump, CRT) X(crt_math, CRT) X(crt_start, CRT) X(crt_stdio, CRT) X(crt_string, CRT) X(crt_time, CRT)

#define AS_DECLARATION(rows, library) extern const Api rows##_apis[];
TABLES(AS_DECLARATION)

enum { MAX_THUNKS = 1280, THUNK_SIZE = 16, ENTRIES_SIZE = 64 };

Thunk *thunks;
uint32_t api_entry_32;
static uint32_t thunk_count;
static Table by_name;

SystemLibrary system_library_named(const char *name)
{
    static const char *const patterns[] = {
        [SYSTEM_KERNEL] = "@(kernel32|kernelbase|ntdll|api-ms-win-core-*)?(.dll|.)",
        [SYSTEM_USER] = "user32?(.dll|.)",
        [SYSTEM_AUTOMATION] = "oleaut32?(.dll|.)",
        [SYSTEM_SECURITY] = "@(advapi32|bcrypt|bcryptprimitives)?(.dll|.)",
        [SYSTEM_CRT] = "@(msvcrt|ucrtbase|vcruntime140|api-ms-win-crt-*)?(.dll|.)",
        [SYSTEM_LACKING] = ("@(comctl32|comdlg32|crypt32|dbghelp|gdi32|imm32|iphlpapi|mpr|mswsock|"
                            "ncrypt|netapi32|ole32|powrprof|psapi|rpcrt4|secur32|setupapi|shell32|"
                            "shlwapi|userenv|version|winhttp|wininet|winmm|wintrust|ws2_32|wsock32|"
                            "vcruntime140_1|api-ms-win-*)?(.dll|.)")
    };
    SystemLibrary library = 0;
    while (library < NOT_SYSTEM && fnmatch(patterns[library], name, FNM_EXTMATCH | FNM_CASEFOLD) != 0)
        library++;
    return library;
}

static void add_thunk(const Api *api, SystemLibrary library, bool is_wide)
{
    enum { REGISTER_ARGUMENTS = 6 };
    const char *parameters = api->signature + 1;
    if (thunk_count == MAX_THUNKS)
        UNREACHABLE();
    thunks[thunk_count] =
        (Thunk){ api, NULL, library, is_wide,
                 strlen(parameters) <= REGISTER_ARGUMENTS && !parameters[strspn(parameters, "iqph")] };
    table_add(&by_name, NULL, hash_bytes(api->name, strcspn(api->name, "*")), &thunks[thunk_count++]);
}

static void index_rows(void)
{
#define AS_ROW(rows, library) { rows##_apis, SYSTEM_##library },
    const struct {
        const Api *rows;
        SystemLibrary library;
    } tables[] = { TABLES(AS_ROW) };
    thunks = memory_new(MAX_THUNKS * sizeof *thunks);
    for (size_t i = 0; i < COUNT_OF(tables); i++)
        for (const Api *api = tables[i].rows; api->name; api++) {
            add_thunk(api, tables[i].library, api->kind == API_WIDE);
            if (strchr(api->name, '*'))
                add_thunk(api, tables[i].library, true);
        }
}

static Thunk *find(SystemLibrary library, const char *name, size_t length, const char *ending)
{
    TableProbe probe = table_probe(&by_name, hash_bytes(name, length));
    for (Thunk *thunk; (thunk = table_next(&probe));)
        if (thunk->library == library && !strncmp(thunk->api->name, name, length) &&
            text_equal(thunk->api->name + length, ending) && (!*ending || name[length] == "AW"[thunk->is_wide]))
            return thunk;
    return NULL;
}

static Thunk *thunk_for(SystemLibrary library, PeSymbol symbol)
{
    static const char *const automation_ordinals[] = { [2] = "SysAllocString", "SysReAllocString",
                                                       "SysAllocStringLen",    "SysReAllocStringLen",
                                                       "SysFreeString",        "SysStringLen",
                                                       "VariantInit",          "VariantClear",
                                                       "VariantCopy",          [149] = "SysStringByteLen",
                                                       "SysAllocStringByteLen" };
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, index_rows);
    const char *name = symbol.name
                           ?: library == SYSTEM_AUTOMATION && symbol.ordinal < COUNT_OF(automation_ordinals)
                              ? automation_ordinals[symbol.ordinal]
                              : NULL;
    return !name || !*name ? NULL : find(library, name, strlen(name), "") ?: find(library, name, strlen(name) - 1, "*");
}

bool api_exists(SystemLibrary library, PeSymbol symbol) { return thunk_for(library, symbol); }

// Windows's own functions pop their arguments, and the C runtime's do not.
static uint8_t popped_bytes(const Thunk *thunk)
{
    uint8_t bytes = 0;
    for (const char *kind = thunk->api->signature + 1; *kind; kind++)
        bytes += *kind == 'q' || *kind == 'd' ? 8 : 4;
    return thunk->library == SYSTEM_CRT || strchr(thunk->api->signature, '.') ? 0 : bytes;
}

#define BYTES_32(value) (uint8_t)(value), (uint8_t)((value) >> 8), (uint8_t)((value) >> 16), (uint8_t)((value) >> 24)
#define MOVE_TO_EAX(value) 0xB8, BYTES_32(value)
#define JUMP_BY(distance) 0xE9, BYTES_32(distance)
#define JUMP_TO(target) 0xFF, 0x25, BYTES_32(0), BYTES_32((uintptr_t)(target)), BYTES_32((uintptr_t)(target) >> 32)
#define FAR_CALL(target) 0x9A, BYTES_32((uintptr_t)(target)), CODE_SEGMENT_64, 0
#define FAR_JUMP(target) 0xEA, BYTES_32((uintptr_t)(target)), CODE_SEGMENT_64, 0
#define CALL_EAX 0xFF, 0xD0
#define RETURN_POPPING(bytes) 0xC2, bytes, 0
#define WRITE(to, ...) memcpy(to, (uint8_t[]){ __VA_ARGS__ }, sizeof((uint8_t[]){ __VA_ARGS__ }))

static uint8_t *code;

// A far transfer reaches only 4 GB, so the first three entries pass each on.
static void write_code(void)
{
    size_t size = ENTRIES_SIZE + thunk_count * THUNK_SIZE;
    if (!(code = pages_allocate(size, PAGES_READ_WRITE)))
        fatal("out of memory");
    WRITE(code, JUMP_TO(guest_is_32bit() ? gate_32 : gate_64));
    WRITE(code + THUNK_SIZE, JUMP_TO(guest_return_32));
    api_entry_32 = address32(WRITE(code + 2 * THUNK_SIZE, CALL_EAX, FAR_JUMP(code + THUNK_SIZE)));
    for (uint32_t i = 0; i < thunk_count; i++) {
        uint8_t *start = code + ENTRIES_SIZE + i * THUNK_SIZE;
        if (guest_is_32bit())
            WRITE(start, MOVE_TO_EAX(i), FAR_CALL(code), RETURN_POPPING(popped_bytes(&thunks[i])));
        else
            WRITE(start, MOVE_TO_EAX(i), JUMP_BY(code - start - sizeof((uint8_t[]){ MOVE_TO_EAX(0), JUMP_BY(0) })));
    }
    pages_protect(code, size, PAGES_EXECUTE_READ, NULL);
}

void *api_address(SystemLibrary library, PeSymbol symbol)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    Thunk *thunk = thunk_for(library, symbol);
    pthread_once(&once, write_code);
    if (!thunk)
        return NULL;
    const Api *api = thunk->api;
    if (!thunk->function &&
        !(thunk->function = api->kind == API_FROM_LIBC ? dlsym(RTLD_DEFAULT, api->function) : api->function))
        return NULL;
    return *api->signature == '=' ? call_for_variable(thunk) : code + ENTRIES_SIZE + (thunk - thunks) * THUNK_SIZE;
}
