// The class library reaps only the child processes that its own domain has started. This reaps those that outlive it.
#include "corelib/icall.h"
#include <sys/wait.h>

typedef struct {
    pid_t id;
    const Domain *parent; // NULL once that has gone
} Child;

// Only `child` matters here.
#define START_PARAMETERS                                                                                             \
    const char *path, char **arguments, char **environment, const char *directory, int32_t sets_user, uint32_t user, \
        uint32_t group, uint32_t *groups, int32_t group_count, pid_t *child, int input, int output, int errors,      \
        int *inherited, int32_t inherited_count, int32_t is_detached, int32_t dies_with_parent, int32_t is_suspended

static int32_t (*library_start)(START_PARAMETERS);
static pid_t (*library_reap)(pid_t child, int32_t *exit_code, int32_t *signal);

// It is held while a child is reaped, so that no entry outlasts its id, which the system may then use again.
static Lock lock;
static VECTOR(Child) children;

static void remove_at(uint32_t index) { children.items[index] = children.items[--children.count]; }

void children_reap_orphans(void)
{
    SCOPED_LOCK(&lock);
    for (uint32_t i = children.count; i--;)
        if (!children.items[i].parent && waitpid(children.items[i].id, NULL, WNOHANG))
            remove_at(i);
}

static void orphan(void *domain)
{
    lock_acquire(&lock);
    FOR_EACH (child, children)
        if (child->parent == domain)
            child->parent = NULL;
    lock_release(&lock);
    children_reap_orphans();
}

static int32_t start(START_PARAMETERS)
{
    int32_t failure =
        library_start(path, arguments, environment, directory, sets_user, user, group, groups, group_count, child,
                      input, output, errors, inherited, inherited_count, is_detached, dies_with_parent, is_suspended);
    Domain *domain = domain_current();
    if (failure || !domain->can_end)
        return failure;
    if (!__atomic_exchange_n(&domain->has_started_processes, true, __ATOMIC_RELAXED))
        domain_on_destroy(domain, orphan, domain);
    SCOPED_LOCK(&lock);
    VECTOR_PUSH(NULL, children, { *child, domain });
    return 0;
}

static pid_t reap(pid_t child, int32_t *exit_code, int32_t *signal)
{
    SCOPED_LOCK(&lock);
    pid_t reaped = library_reap(child, exit_code, signal);
    for (uint32_t i = children.count; i--;)
        if (children.items[i].id == reaped)
            remove_at(i);
    return reaped;
}

void *children_interpose(const char *name, void *function)
{
    if (text_equal(name, "SystemNative_ForkAndExecProcess"))
        return library_start = function, start;
    if (text_equal(name, "SystemNative_WaitPidExitedNoHang"))
        return library_reap = function, reap;
    return function;
}
