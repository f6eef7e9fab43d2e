#include "vm/fault.h"
#include "base/os.h"
#include "vm/abort.h"
#include "vm/code.h"
#include "vm/exception.h"
#include "vm/report.h"
#include <signal.h>
#include <stdio.h>
#include <ucontext.h>

enum { SIGNAL_STACK_SIZE = 64 * KB, NULL_AREA_SIZE = 64 * KB, OVERFLOW_REACH = 256 * MB };

void fault_stack_overflow(void)
{
    if (domain_current() != domain_default()) {
        domain_terminate_here("its stack overflowed");
        exception_throw_pending();
    }
    fputs("Stack overflow.\n", stderr);
    report_print_stack(__builtin_frame_address(0));
    abort();
}

// Makes it look as if the faulting instruction had called the thrower.
static void redirect_to_throw(greg_t *registers)
{
    // LLVM does not align the stack of a method that makes no calls.
    registers[REG_RSP] = (registers[REG_RSP] & -16) - (greg_t)sizeof(void *);
    *(greg_t *)registers[REG_RSP] = registers[REG_RIP] + 1;
    registers[REG_RDI] = ERROR_NULL_REFERENCE;
    registers[REG_RIP] = (greg_t)exception_throw_kind;
}

static bool take_detour(const Code *code, greg_t *registers)
{
    for (const Detour *detour = address32_pointer(code->detours); detour && detour->from; detour++)
        if ((greg_t)(code->start + detour->from) == registers[REG_RIP])
            return registers[REG_RIP] = (greg_t)(code->start + detour->to), true;
    return false;
}

static struct sigaction hosts_fault_action;
static bool has_ignored_pipe;

static bool pass_to_host(int signal_number, siginfo_t *info, void *context)
{
    if (hosts_fault_action.sa_handler == SIG_DFL || hosts_fault_action.sa_handler == SIG_IGN)
        return false;
    if (hosts_fault_action.sa_flags & SA_SIGINFO)
        hosts_fault_action.sa_sigaction(signal_number, info, context);
    else
        hosts_fault_action.sa_handler(signal_number);
    return true;
}

static void on_fault(int signal_number, siginfo_t *info, void *untyped_context)
{
    greg_t *registers = ((ucontext_t *)untyped_context)->uc_mcontext.gregs;
    uintptr_t address = (uintptr_t)info->si_addr, limit = thread_context.overflow_limit;
    const Code *code = code_find((void *)registers[REG_RIP]);
    bool in_managed_code = code, is_page_fault = info->si_code == SEGV_MAPERR || info->si_code == SEGV_ACCERR;
    if (in_managed_code && is_page_fault && address < NULL_AREA_SIZE)
        return take_detour(code, registers) ? (void)0 : redirect_to_throw(registers);
    if (!in_managed_code && pass_to_host(signal_number, info, untyped_context))
        return;
    if ((uintptr_t)registers[REG_RSP] < limit && address < limit && limit - address < OVERFLOW_REACH) {
        fputs("Stack overflow.\n", stderr);
        abort();
    }
    if (!in_managed_code) {
        signal(signal_number, SIG_DFL); // the instruction faults again, for a debugger or a core dump
        if (info->si_code <= 0)         // it was sent
            raise(signal_number);
        return;
    }
    fputs("Fatal error.\nSystem.AccessViolationException: Attempted to read or write protected memory. This is often "
          "an indication that other memory is corrupt.\n",
          stderr);
    void *frame[] = { (void *)registers[REG_RBP], (void *)(registers[REG_RIP] + 1) };
    report_print_stack(frame);
    abort();
}

// dotnet keeps SIGRTMIN for itself, and so survives it. A signal that was ignored would stay so in child processes.
static void overlook(UNUSED int number) {}

void fault_init(void)
{
    struct sigaction pipe_action, realtime_action;
    sigaction(SIGSEGV, &(struct sigaction){ .sa_sigaction = on_fault, .sa_flags = SA_SIGINFO | SA_ONSTACK },
              &hosts_fault_action);
    if ((has_ignored_pipe = sigaction(SIGPIPE, NULL, &pipe_action) == 0 && pipe_action.sa_handler == SIG_DFL))
        signal(SIGPIPE, SIG_IGN);
    if (sigaction(SIGRTMIN, NULL, &realtime_action) == 0 && realtime_action.sa_handler == SIG_DFL)
        sigaction(SIGRTMIN, &(struct sigaction){ .sa_handler = overlook, .sa_flags = SA_RESTART }, NULL);
}

void fault_restore(void)
{
    struct sigaction now;
    if (sigaction(SIGSEGV, NULL, &now) == 0 && now.sa_sigaction == on_fault)
        sigaction(SIGSEGV, &hosts_fault_action, NULL);
    if (has_ignored_pipe && sigaction(SIGPIPE, NULL, &now) == 0 && now.sa_handler == SIG_IGN)
        signal(SIGPIPE, SIG_DFL);
    if (sigaction(SIGRTMIN, NULL, &now) == 0 && now.sa_handler == overlook)
        signal(SIGRTMIN, SIG_DFL);
}

void *fault_enter_thread(void)
{
    stack_t stack;
    if (sigaltstack(NULL, &stack) == 0 && !(stack.ss_flags & SS_DISABLE))
        return NULL;
    stack = (stack_t){ .ss_sp = os_reserve(SIGNAL_STACK_SIZE), .ss_size = SIGNAL_STACK_SIZE };
    sigaltstack(&stack, NULL);
    return stack.ss_sp;
}

void fault_leave_thread(void *signal_stack)
{
    stack_t now;
    if (!signal_stack)
        return;
    if (sigaltstack(NULL, &now) == 0 && now.ss_sp == signal_stack)
        sigaltstack(&(stack_t){ .ss_flags = SS_DISABLE }, NULL);
    os_release(signal_stack, SIGNAL_STACK_SIZE);
}
