#include "vm/fault.h"
#include "base/os.h"
#include "vm/abort.h"
#include "vm/code.h"
#include "vm/exception.h"
#include "vm/exit.h"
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
    exit_print_stack(__builtin_frame_address(0));
    abort();
}

// Makes it look as if the faulting instruction had called the thrower.
static void redirect_to_throw(greg_t *registers)
{
    registers[REG_RSP] -= (greg_t)sizeof(void *);
    *(greg_t *)registers[REG_RSP] = registers[REG_RIP] + 1;
    registers[REG_RDI] = ERROR_NULL_REFERENCE;
    registers[REG_RIP] = (greg_t)exception_throw_kind;
}

static void on_fault(int signal_number, siginfo_t *info, void *untyped_context)
{
    greg_t *registers = ((ucontext_t *)untyped_context)->uc_mcontext.gregs;
    uintptr_t address = (uintptr_t)info->si_addr, limit = thread_context.overflow_limit;
    bool in_managed_code = code_find((void *)registers[REG_RIP]),
         is_page_fault = info->si_code == SEGV_MAPERR || info->si_code == SEGV_ACCERR;
    if (in_managed_code && is_page_fault && address < NULL_AREA_SIZE)
        return redirect_to_throw(registers);
    if ((uintptr_t)registers[REG_RSP] < limit && address < limit && limit - address < OVERFLOW_REACH) {
        fputs("Stack overflow.\n", stderr);
        abort();
    }
    if (!in_managed_code) {
        signal(signal_number, SIG_DFL); // the instruction faults again, for a debugger or a core dump
        return;
    }
    fputs("Fatal error.\nSystem.AccessViolationException: Attempted to read or write protected memory. This is often "
          "an indication that other memory is corrupt.\n",
          stderr);
    void *frame[] = { (void *)registers[REG_RBP], (void *)(registers[REG_RIP] + 1) };
    exit_print_stack(frame);
    abort();
}

void fault_init(void)
{
    sigaction(SIGSEGV, &(struct sigaction){ .sa_sigaction = on_fault, .sa_flags = SA_SIGINFO | SA_ONSTACK }, NULL);
    signal(SIGPIPE, SIG_IGN);
}

void *fault_enter_thread(void)
{
    stack_t stack = { .ss_sp = os_reserve(SIGNAL_STACK_SIZE), .ss_size = SIGNAL_STACK_SIZE };
    sigaltstack(&stack, NULL);
    return stack.ss_sp;
}

void fault_leave_thread(void *signal_stack)
{
    sigaltstack(&(stack_t){ .ss_flags = SS_DISABLE }, NULL);
    os_release(signal_stack, SIGNAL_STACK_SIZE);
}
