// Holds a restricted domain to its grants where the class library calls native code. A refused call fails as if the
// operating system had refused it, which the class library knows how to report.
#include "corelib/icall.h"
#include "domain/grants.h"
#include <stdio.h>

// The arguments that are not paths pass through untouched.
typedef intptr_t (*Function)(const char *first, const char *second, intptr_t third, intptr_t fourth);

enum { NOT_A_PATH = -1, AS_OPEN_FLAGS_SAY = -2, AS_MODE_SAYS = -3, WRITE_TO_DESCRIPTOR = -4 };
enum {
    LINK_LOOK = PATH_LOOK | PATH_TO_LINK,
    LINK_WRITE = PATH_WRITE | PATH_TO_LINK,
    READ_WRITE = PATH_READ | PATH_WRITE
};

#define PATH_FUNCTIONS(X) /* export, access to its first two arguments, result on failure */ \
    X(SystemNative_Access, PATH_LOOK, NOT_A_PATH, -1)                                        \
    X(SystemNative_ChMod, PATH_WRITE, NOT_A_PATH, -1)                                        \
    X(SystemNative_FChMod, WRITE_TO_DESCRIPTOR, NOT_A_PATH, -1)                              \
    X(SystemNative_FUTimens, WRITE_TO_DESCRIPTOR, NOT_A_PATH, -1)                            \
    X(SystemNative_INotifyAddWatch, NOT_A_PATH, PATH_READ, -1)                               \
    X(SystemNative_Link, READ_WRITE, LINK_WRITE, -1)                                         \
    X(SystemNative_LStat, LINK_LOOK, NOT_A_PATH, -1)                                         \
    X(SystemNative_MkDir, LINK_WRITE, NOT_A_PATH, -1)                                        \
    X(SystemNative_MkdTemp, LINK_WRITE, NOT_A_PATH, 0)                                       \
    X(SystemNative_MkFifo, LINK_WRITE, NOT_A_PATH, -1)                                       \
    X(SystemNative_MkNod, LINK_WRITE, NOT_A_PATH, -1)                                        \
    X(SystemNative_MksTemps, LINK_WRITE, NOT_A_PATH, -1)                                     \
    X(SystemNative_Open, AS_OPEN_FLAGS_SAY, NOT_A_PATH, -1)                                  \
    X(SystemNative_OpenDir, PATH_READ, NOT_A_PATH, 0)                                        \
    X(SystemNative_ReadLink, LINK_LOOK, NOT_A_PATH, -1)                                      \
    X(SystemNative_RealPath, PATH_LOOK, NOT_A_PATH, 0)                                       \
    X(SystemNative_Rename, LINK_WRITE, LINK_WRITE, -1)                                       \
    X(SystemNative_RmDir, LINK_WRITE, NOT_A_PATH, -1)                                        \
    X(SystemNative_Stat, PATH_LOOK, NOT_A_PATH, -1)                                          \
    X(SystemNative_SymLink, NOT_A_PATH, LINK_WRITE, -1)                                      \
    X(SystemNative_Unlink, LINK_WRITE, NOT_A_PATH, -1)                                       \
    X(SystemNative_UTimensat, LINK_WRITE, NOT_A_PATH, -1)                                    \
    X(CryptoNative_BioNewFile, AS_MODE_SAYS, NOT_A_PATH, 0)

static unsigned access_for_open(intptr_t flags)
{
    enum { OPEN_WRITE_ONLY = 1, OPEN_READ_WRITE = 2, OPEN_CREATE = 0x20, OPEN_TRUNCATE = 0x80 };
    return (flags & OPEN_WRITE_ONLY ? 0 : PATH_READ) |
           (flags & (OPEN_WRITE_ONLY | OPEN_READ_WRITE | OPEN_CREATE | OPEN_TRUNCATE) ? PATH_WRITE : 0);
}

static bool allows(const char *argument, int access, const char *next)
{
    char link[32];
    const Grants *grants = domain_current()->grants;
    switch (access) {
    case NOT_A_PATH:
        return true;
    case AS_OPEN_FLAGS_SAY:
        return grants_allow_path(grants, argument, access_for_open((intptr_t)next));
    case AS_MODE_SAYS:
        return grants_allow_path(grants, argument, strpbrk(next, "wa+") ? READ_WRITE : PATH_READ);
    case WRITE_TO_DESCRIPTOR:
        snprintf(link, sizeof link, "/proc/self/fd/%d", (int)(intptr_t)argument);
        return grants_allow_path(grants, link, PATH_WRITE);
    default:
        return grants_allow_path(grants, argument, (unsigned)access);
    }
}

static intptr_t refuse(intptr_t result)
{
    errno = EACCES;
    return result;
}

#define DEFINE_GUARD(name, first_access, second_access, failure)                                           \
    static Function unguarded_##name;                                                                      \
    static intptr_t guarded_##name(const char *first, const char *second, intptr_t third, intptr_t fourth) \
    {                                                                                                      \
        return allows(first, first_access, second) && allows(second, second_access, "")                    \
                   ? unguarded_##name(first, second, third, fourth)                                        \
                   : refuse(failure);                                                                      \
    }
PATH_FUNCTIONS(DEFINE_GUARD)

static intptr_t refuse_by_errno(void) { return refuse(-1); }

static int32_t refuse_socket(UNUSED int32_t family, UNUSED int32_t type, UNUSED int32_t protocol, intptr_t *socket)
{
    enum { SHIM_EACCES = 0x10002 };
    *socket = -1;
    return (int32_t)refuse(SHIM_EACCES);
}

static int32_t refuse_lookup(void)
{
    enum { SHIM_EAI_FAIL = 3 };
    return SHIM_EAI_FAIL;
}

void *guard_interpose(const char *name, void *function)
{
    enum { NEVER = 0 };
    static const struct {
        const char *name;
        Right right;
        void *refusal;
    } rights[] = {
        { "SystemNative_Socket", RIGHT_NETWORK, refuse_socket },
        { "SystemNative_GetHostEntryForName", RIGHT_NETWORK, refuse_lookup },
        { "SystemNative_GetNameInfo", RIGHT_NETWORK, refuse_lookup },
        { "SystemNative_ForkAndExecProcess", RIGHT_PROCESSES, refuse_by_errno },
        { "SystemNative_Kill", RIGHT_PROCESSES, refuse_by_errno },
        { "SystemNative_SchedSetAffinity", RIGHT_PROCESSES, refuse_by_errno },
        { "SystemNative_SetPriority", RIGHT_PROCESSES, refuse_by_errno },
        { "SystemNative_ChDir", (Right)NEVER, refuse_by_errno }, // the working directory is the whole process's
        // Only the class library's named mutexes use these, and those are replaced.
        { "SystemNative_OpenAt", (Right)NEVER, refuse_by_errno },
        { "SystemNative_MkDirAt", (Right)NEVER, refuse_by_errno },
        { "SystemNative_UnlinkAt", (Right)NEVER, refuse_by_errno },
    };
#define AS_ROW(name, ...) { #name, &unguarded_##name, guarded_##name },
    static const struct {
        const char *name;
        Function *unguarded, guarded;
    } paths[] = { PATH_FUNCTIONS(AS_ROW) };
#undef AS_ROW
    const Grants *grants = domain_current()->grants;
    for (size_t i = 0; grants && i < COUNT_OF(rights); i++)
        if (text_equal(rights[i].name, name) && !grants_allow(grants, rights[i].right))
            return rights[i].refusal;
    for (size_t i = 0; grants && i < COUNT_OF(paths); i++)
        if (text_equal(paths[i].name, name)) {
            PUBLISH(*paths[i].unguarded, (Function)function);
            return paths[i].guarded;
        }
    return function;
}

bool guard_native_code(void)
{
    return grants_allow(domain_current()->grants, RIGHT_NATIVE_CODE) ||
           throw_new(ERROR_SECURITY, "Domain '%s' has not been granted native code.", domain_current()->name);
}

bool guard_assembly_file(const char *path)
{
    return grants_allow_path(domain_current()->grants, path, PATH_READ) ||
           throw_new(ERROR_SECURITY, "Domain '%s' has not been granted the right to read '%s'.", domain_current()->name,
                     path);
}
