#include "domain/grants.h"
#include "vm/domain.h"
#include <limits.h>
#include <sys/stat.h>

typedef struct {
    const char *path; // free of links, and without a final slash
    unsigned access;
} Tree;

typedef VECTOR(Tree) Trees;

struct Grants {
    Arena arena;
    Grants *outer;
    Trees trees;
    unsigned rights;
    uint32_t references;
};

// What the class library reads in order to know the time zone, the terminal, the certificates and the machine.
static const char *const system_data[] = {
    "/dev/null",
    "/dev/urandom",
    "/etc/ca-certificates",
    "/etc/hosts",
    "/etc/localtime",
    "/etc/os-release",
    "/etc/pki/ca-trust",
    "/etc/pki/tls/certs",
    "/etc/resolv.conf",
    "/etc/ssl/certs",
    "/etc/terminfo",
    "/etc/timezone",
    "/lib/terminfo",
    "/proc/cpuinfo",
    "/proc/meminfo",
    "/proc/self/cgroup",
    "/proc/self/mountinfo",
    "/proc/self/stat",
    "/proc/self/status",
    "/proc/stat",
    "/sys/fs/cgroup",
    "/usr/local/share/ca-certificates",
    "/usr/share/ca-certificates",
    "/usr/share/terminfo",
    "/usr/share/zoneinfo",
};
static Names shared_folders;
static Grants common;

// The path as the kernel would see it. The part that does not exist yet is kept as it is.
static bool resolve(const char *path, bool follows_last, char out[PATH_MAX])
{
    struct stat status;
    if (follows_last && realpath(path, out))
        return true;
    if (strlen(path) >= PATH_MAX || (follows_last && lstat(path, &status) == 0)) // a link that leads nowhere yet
        return false;
    char copy[strlen(path) + 1];
    size_t length = sizeof copy - 1;
    memcpy(copy, path, sizeof copy);
    for (; length > 1 && copy[length - 1] == '/'; follows_last = true)
        copy[--length] = 0;
    if (follows_last && length != sizeof copy - 1)
        return resolve(copy, true, out);
    char *slash = strrchr(copy, '/'), *name = slash ? slash + 1 : copy;
    if (!*name || text_equal(name, ".") || text_equal(name, ".."))
        return realpath(path, out);
    if (slash)
        *slash = 0;
    if (!os_stack_has_room() || !resolve(!slash ? "." : *copy ? copy : "/", true, out))
        return false;
    size_t end = text_equal(out, "/") ? 0 : strlen(out);
    if (end + strlen(name) + 2 > PATH_MAX)
        return false;
    out[end] = '/';
    memcpy(out + end + 1, name, strlen(name) + 1);
    return true;
}

void grants_add_path(Grants *grants, const char *path, PathAccess access)
{
    char resolved[PATH_MAX];
    if (resolve(path, true, resolved))
        VECTOR_PUSH(&grants->arena, grants->trees, { arena_copy_text(&grants->arena, resolved), access });
}

void grants_share_folder(const char *path)
{
    FOR_EACH (folder, shared_folders)
        if (text_equal(*folder, path))
            return;
    VECTOR_PUSH(NULL, shared_folders, memory_copy_text(path));
}

static void find_common_paths(void)
{
    for (size_t i = 0; i < COUNT_OF(system_data); i++)
        grants_add_path(&common, system_data[i], PATH_READ);
    FOR_EACH (folder, shared_folders)
        grants_add_path(&common, *folder, PATH_READ);
    grants_add_path(&common, "/dev/null", PATH_WRITE);
}

Grants *grants_new(unsigned rights)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, find_common_paths);
    Grants *grants = memory_new(sizeof *grants);
    *grants = (Grants){ .outer = domain_current()->grants, .rights = rights, .references = 1 };
    if (grants->outer)
        __atomic_add_fetch(&grants->outer->references, 1, __ATOMIC_RELAXED);
    return grants;
}

void grants_release(void *resource)
{
    for (Grants *grants = resource, *outer; grants && !__atomic_sub_fetch(&grants->references, 1, __ATOMIC_ACQ_REL);
         grants = outer) {
        outer = grants->outer;
        arena_release(&grants->arena);
        free(grants);
    }
}

bool grants_allow(const Grants *grants, Right right)
{
    return !grants || ((grants->rights & right) && grants_allow(grants->outer, right));
}

static bool is_within(const char *path, const char *tree)
{
    size_t length = text_equal(tree, "/") ? 0 : strlen(tree);
    return strncmp(path, tree, length) == 0 && (path[length] == '/' || !path[length]);
}

static bool covers(const Trees *trees, const char *path, unsigned access)
{
    FOR_EACH (tree, *trees)
        if (access ? (tree->access & access) && is_within(path, tree->path)
                   : is_within(path, tree->path) || is_within(tree->path, path))
            return true;
    return false;
}

static bool allows_resolved(const Grants *grants, const char *path, unsigned access)
{
    if (access == (PATH_READ | PATH_WRITE))
        return allows_resolved(grants, path, PATH_READ) && allows_resolved(grants, path, PATH_WRITE);
    while (grants && covers(&grants->trees, path, access))
        grants = grants->outer;
    return !grants || covers(&common.trees, path, access);
}

static bool allows(const Grants *grants, const char *path, bool follows_last, unsigned access)
{
    char resolved[PATH_MAX];
    return resolve(path, follows_last, resolved) && allows_resolved(grants, resolved, access);
}

bool grants_allow_path(const Grants *grants, const char *path, unsigned access)
{
    KEEP_ERRNO;
    // One may look at a link to what one may look at, such as /etc/localtime.
    return !grants || allows(grants, path, !(access & PATH_TO_LINK), access & ~(unsigned)PATH_TO_LINK) ||
           (access == PATH_TO_LINK && allows(grants, path, true, PATH_LOOK));
}
