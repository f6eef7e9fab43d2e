#include "inspect/snapshot.h"
#include "base/process.h"
#include "base/upcalls.h"
#include "vm/wait.h"
#include <fcntl.h>
#include <signal.h>
#include <stdio.h>
#include <sys/mman.h>
#include <unistd.h>

enum { PATIENCE_MILLISECONDS = 1000, COMMAND_SECONDS = 120, REPLY_DESCRIPTOR = 3 };

static DomainList domains;
static VECTOR(Domain *) paused;

static bool any_domain(UNUSED Domain *domain, UNUSED void *argument) { return true; }

void world_stop(void)
{
    Deadline deadline = deadline_after(PATIENCE_MILLISECONDS);
    domains = domains_where(any_domain, NULL);
    for (uint32_t i = 0; i < domains.count / 2; i++)
        SWAP(domains.items[i], domains.items[domains.count - 1 - i]);
    FOR_EACH (domain, domains)
        if (visits_pause(*domain, deadline))
            VECTOR_PUSH(NULL, paused, *domain);
}

void world_resume(void)
{
    FOR_EACH (domain, paused)
        visits_unpause(*domain);
    paused.count = 0;
    domain_list_free(&domains);
}

bool world_lock_loader(void) { return loader_try_lock(PATIENCE_MILLISECONDS); }

DomainList world_domains(void) { return domains; }

static NORETURN void finish(const char *line)
{
    dprintf(REPLY_DESCRIPTOR, "%s\n", line);
    _exit(EXIT_SUCCESS);
}

static void on_signal(int number, siginfo_t *info, UNUSED void *context)
{
    char line[200];
    snprintf(line, sizeof line,
             number == SIGALRM ? "{\"Error\":\"The command took too long.\"}"
                               : "{\"Error\":\"Memory at 0x%lx cannot be read, or is not what it was taken for.\"}",
             (uintptr_t)info->si_addr);
    finish(line);
}

typedef struct {
    const Command *command;
    Request *request;
    int output;
} Job;

static void run_in_copy(void *argument)
{
    static const int signals[] = { SIGSEGV, SIGBUS, SIGFPE, SIGABRT, SIGALRM };
    static char signal_stack[64 * KB];
    const Job *job = argument;
    dup2(job->output, REPLY_DESCRIPTOR);
    close_range(REPLY_DESCRIPTOR + 1, ~0U, 0);
    close_range(STDIN_FILENO, STDERR_FILENO, 0);
    sigaltstack(&(stack_t){ .ss_sp = signal_stack, .ss_size = sizeof signal_stack }, NULL);
    for (size_t i = 0; i < COUNT_OF(signals); i++) {
        sigset_t one;
        sigemptyset(&one);
        sigaddset(&one, signals[i]);
        sigaction(signals[i], &(struct sigaction){ .sa_sigaction = on_signal, .sa_flags = SA_SIGINFO | SA_ONSTACK },
                  NULL);
        sigprocmask(SIG_UNBLOCK, &one, NULL);
    }
    alarm(COMMAND_SECONDS);
    // Code is the one thing that the copy still shares with the program.
    if (mmap(space_writable(space_start(REGION_CODE)), space_capacity(REGION_CODE), PROT_READ | PROT_WRITE,
             MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED | MAP_NORESERVE, -1, 0) == MAP_FAILED)
        _exit(EXIT_FAILURE);
    loader_reset_lock();
    upcalls.resolve_assembly = NULL;
    upcalls.assembly_loaded = NULL;
    uint32_t kept = 0;
    FOR_EACH (domain, domains)
        if ((*domain)->state != DOMAIN_GONE)
            domains.items[kept++] = *domain;
    domains.count = kept;
    job->command->describe(job->request);
    finish(json_compact(job->request->reply));
}

void snapshot_run(const Command *command, Request *request, bool is_stopped, Text *reply)
{
    int ends[2];
    if (pipe2(ends, O_CLOEXEC) == 0) {
        if (!is_stopped)
            world_stop();
        bool is_locked = world_lock_loader();
        process_fork_detached(run_in_copy, &(Job){ command, request, ends[1] });
        if (is_locked)
            loader_unlock();
        if (!is_stopped)
            world_resume();
        close(ends[1]);
        char buffer[16 * KB];
        for (ssize_t count; (count = read(ends[0], buffer, sizeof buffer)) > 0;)
            text_add_bytes(reply, buffer, (size_t)count);
        close(ends[0]);
    }
    if (reply->length && reply->chars[reply->length - 1] == '\n')
        return;
    text_free(reply);
    text_add(reply, "{\"Error\":\"The process could not be copied. It may be short of memory or descriptors.\"}\n");
}
