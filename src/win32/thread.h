// Threads, as the guest sees them.
#pragma once
#include "win32/gate.h"
#include "win32/handle.h"
#include <setjmp.h>

// Indexes of words.
enum {
    TEB_HANDLERS,
    TEB_STACK_TOP,
    TEB_STACK_LIMIT,
    TEB_SELF = 6,
    TEB_PROCESS_ID = 8,
    TEB_THREAD_ID,
    TEB_MODULE_TLS = 11,
    TEB_PEB,
    TEB_LAST_ERROR
};
enum { PEB_IMAGE = 2, PEB_PARAMETERS = 4, PEB_HEAP = 6 };
enum { MAX_TLS_MODULES = 128, TLS_SLOT_COUNT = 64 + 1024 };

// What a thread's handle stands for, which outlasts the thread.
typedef struct {
    WinObject object;
    struct WinThread *thread; // NULL once it has ended
    uint32_t id, exit_code;
    int32_t priority;
} ThreadLife;

// In guest memory.
typedef struct WinThread {
    uint8_t teb[WIN_THREAD_GATE];
    Gate *gate; // NULL while the guest runs, and while managed code does
    uintptr_t host_fs;
    int *host_errno;
    uint32_t suspend_count, id, exit_code;
    int32_t crt_errno;
    ThreadLife *life;
    struct WinThread *next;
    Thread waiter;
    pthread_t host;
    uint8_t *stack; // NULL unless Cloister has made it
    void *signal_stack;
    jmp_buf *exit;
    bool has_overflowed;
    uint64_t crt_text[16], crt_calendar[5]; // what the C runtime's functions return pointers to
    uint32_t crt_random;
    char *crt_token;
    uint64_t module_tls[MAX_TLS_MODULES], more_tls[TLS_SLOT_COUNT - 64];
} WinThread;
static_assert(offsetof(WinThread, host_fs) == WIN_THREAD_HOST_FS, "gate.S relies on this");

extern _Thread_local WinThread *win_thread;
extern void *win_peb;
extern size_t win_stack_size; // unless a thread asks for more
extern bool win_is_exiting;

// Makes the calling thread ready to run the guest, until it ends.
WinThread *win_thread_adopt(void);
// Gives its handle, or 0. With no function, it runs the program.
WinHandle win_thread_create(const void *function, uintptr_t argument, size_t stack_size, bool is_suspended,
                            uint32_t *id);
NORETURN void win_thread_exit(uint32_t code);
// While the thread is suspended.
void win_thread_pause(void);
void win_threads_stop_others(void);
// No thread starts or ends meanwhile.
void win_threads_visit(void (*visit)(WinThread *thread, void *argument), void *argument);
// Makes a signal handler's C library usable.
static inline void win_signal_use_host_fs(void)
{
    if (guest_is_32bit())
        __asm__ volatile("mov %%gs:%c0, %%rax; wrfsbase %%rax" : : "i"(WIN_THREAD_HOST_FS) : "rax", "memory");
}

// tls.c
void fiber_slots_clean_up(void);
// process.c
void process_run_program(void);
NORETURN void process_exit(uint32_t code);
const char *process_path(void);
extern uint64_t process_start_time;
