// The host has its own handlers and its own stack for them.
#include "expect.h"
#include <setjmp.h>
#include <signal.h>
#include <unistd.h>

static const int numbers[] = { SIGSEGV, SIGUSR1, SIGCHLD };
static volatile sig_atomic_t received[NSIG];
static sigjmp_buf recovery;
static char handler_stack[1 << 16];

static void handle(int number)
{
    received[number]++;
    if (number == SIGSEGV)
        siglongjmp(recovery, 1);
}

static void use_own_signals(void)
{
    static int *volatile nowhere;
    int faults = received[SIGSEGV], others = received[SIGUSR1];
    if (!sigsetjmp(recovery, true))
        *nowhere = 1; // NOLINT(clang-analyzer-core.NullDereference)
    raise(SIGUSR1);
    EXPECT(received[SIGSEGV] == faults + 1 && received[SIGUSR1] == others + 1);
}

static void (*handler_of(int number))(int)
{
    struct sigaction action;
    sigaction(number, NULL, &action);
    return action.sa_handler;
}

int main(int count, char **arguments)
{
    stack_t stack = { .ss_sp = handler_stack, .ss_size = sizeof handler_stack };
    EXPECT(count == 2 && sigaltstack(&stack, NULL) == 0);
    signal(SIGPIPE, SIG_DFL);
    signal(SIGINT, SIG_DFL);
    for (size_t i = 0; i < sizeof numbers / sizeof *numbers; i++)
        sigaction(numbers[i], &(struct sigaction){ .sa_handler = handle, .sa_flags = SA_ONSTACK | SA_RESTART }, NULL);
    for (int cycle = 1; cycle <= 3; cycle++) {
        EXPECT(succeeds(cloister_start(&(CloisterOptions){ .base_directory = arguments[1] })));
        EXPECT(call(NULL, "CatchesNull", &STRING(NULL)).boolean && received[SIGSEGV] == 2 * (cycle - 1));
        use_own_signals();
        EXPECT(call(NULL, "RunChild", NULL).integer == 5 && received[SIGCHLD] == cycle);
        EXPECT(succeeds(cloister_stop()));
        for (size_t i = 0; i < sizeof numbers / sizeof *numbers; i++)
            EXPECT(handler_of(numbers[i]) == handle);
        EXPECT(handler_of(SIGPIPE) == SIG_DFL && handler_of(SIGRTMIN) == SIG_DFL && handler_of(SIGINT) == SIG_DFL);
        EXPECT(sigaltstack(NULL, &stack) == 0 && stack.ss_sp == handler_stack);
        use_own_signals();
    }
    puts("passed");
}
