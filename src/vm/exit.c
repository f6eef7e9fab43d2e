#include "vm/exit.h"
#include "base/lock.h"
#include "vm/modules.h"
#include "vm/thread.h"
#include <stdio.h>
#include <unistd.h>

typedef struct {
    void (*run)(void *context);
    void *context;
} Procedure;

int32_t exit_code;
static Lock lock;
static VECTOR(Procedure) procedures;
static Procedure last_procedure;
static const void *error_address;
static int error_code;
static uint32_t claimant; // a thread's id, and a futex

void cloister_add_exit_procedure(void (*procedure)(void *), void *context)
{
    SCOPED_LOCK(&lock);
    VECTOR_PUSH(NULL, procedures, { procedure, context });
}

void cloister_set_process_exit_procedure(void (*procedure)(void *), void *context)
{
    SCOPED_LOCK(&lock);
    last_procedure = (Procedure){ procedure, context };
}

void cloister_set_run_time_error(int code, const void *address)
{
    SCOPED_LOCK(&lock);
    error_code = code;
    error_address = address;
}

void exit_claim(void)
{
    uint32_t self = (uint32_t)gettid(), first = 0;
    while (!__atomic_compare_exchange_n(&claimant, &first, self, false, __ATOMIC_ACQ_REL, __ATOMIC_ACQUIRE) &&
           first != self) {
        os_futex_wait(&claimant, first, WAIT_FOREVER);
        first = 0;
    }
}

void exit_reset(void)
{
    exit_code = 0;
    PUBLISH(claimant, 0);
    os_futex_wake_all(&claimant);
}

// Each step is struck off before it is taken, so that one that exits carries on from there.
static bool run_next(bool is_last)
{
    Procedure procedure = { 0 };
    lock_acquire(&lock);
    if (is_last)
        SWAP(procedure, last_procedure);
    else if (procedures.count)
        procedure = procedures.items[--procedures.count];
    lock_release(&lock);
    if (procedure.run)
        procedure.run(procedure.context);
    return procedure.run;
}

static void report_error(void)
{
    SCOPED_LOCK(&lock);
    if (!error_code)
        return;
    CloisterModuleInfo module;
    fprintf(stderr, "Run-time error %d at %p", error_code, error_address);
    if (cloister_find_module(error_address, &module))
        fprintf(stderr, " in %s", module.name);
    fputc('\n', stderr);
    exit_code = error_code;
    error_code = 0;
}

void exit_shut_down(void)
{
    exit_claim();
    while (run_next(false))
        continue;
    report_error();
    modules_shut_down();
    run_next(true);
    if (CLOISTER_CHECKED)
        loader_verify();
}

void cloister_exit(int code)
{
    exit_claim();
    exit_code = code;
    exit_shut_down();
    exit(exit_code);
}

void exit_gracefully(void)
{
    thread_block();
    cloister_exit(exit_code);
}
