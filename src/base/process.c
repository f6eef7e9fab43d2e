#include "base/process.h"
#include "base/os.h"
#include <errno.h>
#include <fcntl.h>
#include <sched.h>
#include <signal.h>
#include <spawn.h>
#include <sys/wait.h>
#include <unistd.h>

typedef struct {
    const char *const *arguments, *const *environment;
    int input;
    short flags;
} Request;

static int spawn(void *argument)
{
    const Request *request = argument;
    posix_spawn_file_actions_t actions;
    posix_spawnattr_t attributes;
    sigset_t none, all;
    sigemptyset(&none);
    sigfillset(&all);
    posix_spawnattr_init(&attributes);
    posix_spawnattr_setsigmask(&attributes, &none);
    posix_spawnattr_setsigdefault(&attributes, &all);
    posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETSIGMASK | POSIX_SPAWN_SETSIGDEF | request->flags);
    posix_spawn_file_actions_init(&actions);
    if (request->input >= 0)
        posix_spawn_file_actions_adddup2(&actions, request->input, STDIN_FILENO);
    for (int stream = request->input < 0 ? STDIN_FILENO : STDOUT_FILENO; stream <= STDERR_FILENO; stream++)
        posix_spawn_file_actions_addopen(&actions, stream, "/dev/null", O_RDWR, 0);
    posix_spawn_file_actions_addclosefrom_np(&actions, STDERR_FILENO + 1);
    posix_spawn_file_actions_addchdir_np(&actions, "/");
    pid_t child;
    int failure = posix_spawn(&child, request->arguments[0], &actions, &attributes, (char *const *)request->arguments,
                              (char *const *)request->environment);
    posix_spawn_file_actions_destroy(&actions);
    posix_spawnattr_destroy(&attributes);
    return failure ? -1 : child;
}

static bool succeeds(pid_t child)
{
    int status = -1;
    while (child > 0 && waitpid(child, &status, __WALL) < 0 && errno == EINTR)
        continue;
    return status == 0;
}

// A go-between starts the process and ends at once. It shares our memory, as with vfork, and sends no signal.
static void through_go_between(int (*start)(void *), void *argument)
{
    enum { STACK_SIZE = 8 * MB }; // a fork goes on using it
    char *stack = os_try_reserve(STACK_SIZE);
    if (!stack)
        return;
    sigset_t all, old;
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &old);
    pid_t between = clone(start, stack + STACK_SIZE, CLONE_VM | CLONE_VFORK, argument);
    pthread_sigmask(SIG_SETMASK, &old, NULL);
    succeeds(between);
    os_release(stack, STACK_SIZE);
}

// A session of its own would get a share of the processor as large as ours, however nice it was.
void process_detach(const char *const *arguments, const char *const *environment, int input)
{
    through_go_between(spawn, &(Request){ arguments, environment, input, POSIX_SPAWN_SETPGROUP });
}

typedef struct {
    void (*run)(void *argument);
    void *argument;
} Task;

static int fork_task(void *argument)
{
    const Task *task = argument;
    if (fork() == 0)
        task->run(task->argument);
    _exit(EXIT_SUCCESS);
}

void process_fork_detached(void (*run)(void *), void *argument)
{
    through_go_between(fork_task, &(Task){ run, argument });
}

bool process_run(const char *const *arguments, const char *const *environment, int input)
{
    return succeeds(spawn(&(Request){ arguments, environment, input, 0 }));
}
