#include "win32/thread.h"
#include "base/lock.h"
#include "vm/fault.h"
#include "win32/exception.h"
#include "win32/memory.h"
#include "win32/module.h"
#include <asm/prctl.h>
#include <sched.h>
#include <signal.h>
#include <sys/syscall.h>
#include <unistd.h>

enum { STILL_ACTIVE = 259, STARTS_SUSPENDED = 4, ROOM_FOR_C = 256 * KB, FOREVER = 1 << 30 };
#define SUSPEND_SIGNAL (SIGRTMIN + 5)

_Thread_local WinThread *win_thread;
void *win_peb;
size_t win_stack_size = MB;
bool win_is_exiting;
static Lock lock;
static WinThread *threads, *finished;
static pthread_key_t adopted;

static WinThread *thread_block_new(void)
{
    WinThread *thread = guest_new(sizeof *thread);
    thread->life = memory_new(sizeof *thread->life);
    *thread->life =
        (ThreadLife){ { OBJECT_THREAD, 1, .wait = wait_event_new(true, false) }, thread, .exit_code = STILL_ACTIVE };
    thread->crt_random = 1;
    word_set(thread->teb, TEB_HANDLERS, guest_is_32bit() ? END_OF_HANDLERS : 0);
    pointer_set(thread->teb, TEB_SELF, thread);
    word_set(thread->teb, TEB_PROCESS_ID, (uintptr_t)getpid());
    pointer_set(thread->teb, TEB_MODULE_TLS, thread->module_tls);
    pointer_set(thread->teb, TEB_PEB, win_peb);
    pointer_set(thread->teb + (guest_is_32bit() ? 0xF94 : 0x1780), 0, thread->more_tls);
    return thread;
}

static void link_thread(WinThread *thread)
{
    SCOPED_LOCK(&lock);
    thread->next = threads;
    threads = thread;
}

static void attach(WinThread *thread)
{
    pthread_attr_t attributes;
    uint8_t *bottom;
    size_t size;
    pthread_getattr_np(pthread_self(), &attributes);
    pthread_attr_getstack(&attributes, (void **)&bottom, &size);
    pthread_attr_destroy(&attributes);
    pointer_set(thread->teb, TEB_STACK_TOP, bottom + size);
    pointer_set(thread->teb, TEB_STACK_LIMIT, bottom);
    word_set(thread->teb, TEB_THREAD_ID, thread->id = (uint32_t)gettid());
    thread->host = pthread_self();
    thread->host_errno = &errno;
    thread->host_fs = (uintptr_t)__builtin_thread_pointer();
    thread->signal_stack = fault_enter_thread();
    syscall(SYS_arch_prctl, ARCH_SET_GS, thread);
    if (guest_is_32bit()) // 32-bit code faults on a null selector, whatever its base
        __asm__ volatile("mov %0, %%ds; mov %0, %%es; mov %0, %%fs; wrfsbase %1"
                         :
                         : "r"(DATA_SEGMENT), "r"(thread->host_fs)
                         : "memory");
    win_thread = thread;
    wait_stand_in = &thread->waiter;
    PUBLISH(thread->life->id, thread->id);
    os_futex_wake_all(&thread->life->id);
}

// Whether it was the last. The lock is held.
static bool declare_ended(WinThread *thread, uint32_t code)
{
    WinThread **link = &threads;
    while (*link && *link != thread)
        link = &(*link)->next;
    if (!*link)
        return false;
    *link = thread->next;
    thread->life->exit_code = code;
    thread->life->thread = NULL;
    wait_abandon_mutexes(&thread->waiter);
    wait_event_set(thread->life->object.wait, true);
    return !threads;
}

static void detach(WinThread *thread, uint32_t code)
{
    fiber_slots_clean_up();
    modules_leave_thread();
    lock_acquire(&lock);
    bool was_last = declare_ended(thread, code);
    lock_release(&lock);
    if (was_last && module_of_program())
        process_exit(code);
    fault_leave_thread(thread->signal_stack);
    object_release(thread->life);
    free(thread->waiter.owned_mutexes.items);
    win_thread = NULL;
    wait_stand_in = NULL;
}

static void detach_adopted(void *thread)
{
    detach(thread, 0);
    guest_free(thread);
}

static void make_key(void) { pthread_key_create(&adopted, detach_adopted); }

WinThread *win_thread_adopt(void)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, make_key);
    WinThread *thread = thread_block_new();
    attach(thread);
    link_thread(thread);
    pthread_setspecific(adopted, thread);
    modules_enter_thread();
    return thread;
}

void win_thread_pause(void)
{
    for (uint32_t count; (count = OBSERVE(win_thread->suspend_count));)
        os_futex_wait(&win_thread->suspend_count, count, WAIT_FOREVER);
}

typedef struct {
    WinThread *thread;
    const void *function;
    uintptr_t argument;
} Start;

static void *run_thread(void *argument)
{
    enum { USUAL_X87_CONTROL = 0x27F, USUAL_MXCSR = 0x1F80 };
    jmp_buf exit;
    const Start start = *(Start *)argument;
    attach(start.thread); // after which the argument is gone
    __asm__ volatile("fnclex; fldcw %0; ldmxcsr %1"
                     :
                     : "m"((uint16_t){ USUAL_X87_CONTROL }), "m"((uint32_t){ USUAL_MXCSR }));
    win_thread_pause();
    start.thread->exit = &exit;
    if (!_setjmp(exit)) {
        if (!start.function)
            process_run_program();
        modules_enter_thread();
        win_thread_exit((uint32_t)GUEST_CALL(start.function, start.argument));
    }
    start.thread->gate = NULL;
    detach(start.thread, start.thread->exit_code);
    SCOPED_LOCK(&lock);
    start.thread->next = finished;
    finished = start.thread;
    return NULL;
}

void win_thread_exit(uint32_t code)
{
    if (!win_thread->exit)
        fatal("a Windows DLL has called ExitThread on a thread that it did not start");
    win_thread->exit_code = code;
    _longjmp(*win_thread->exit, 1);
}

static void free_finished(void)
{
    lock_acquire(&lock);
    WinThread *list = finished;
    finished = NULL;
    lock_release(&lock);
    for (WinThread *thread; (thread = list); guest_free(thread)) {
        list = thread->next;
        pthread_join(thread->host, NULL);
        pages_free(thread->stack, PAGES_PRIVATE);
    }
}

WinHandle win_thread_create(const void *function, uintptr_t argument, size_t stack_size, bool is_suspended,
                            uint32_t *id)
{
    free_finished();
    size_t size = align_up(max_size(stack_size, win_stack_size), GRANULARITY) + ROOM_FOR_C;
    uint8_t *stack = pages_allocate(STACK_GUARD_SIZE + size, 0);
    if (!stack || !pages_protect(stack + STACK_GUARD_SIZE, size, PAGES_READ_WRITE, NULL))
        return pages_free(stack, PAGES_PRIVATE), win_thread ? win_fail(WIN_NO_MEMORY) : 0;
    Start start = { thread_block_new(), function, argument };
    ThreadLife *life = start.thread->life;
    start.thread->stack = stack;
    start.thread->suspend_count = is_suspended;
    object_retain(&life->object);
    pthread_t host;
    pthread_attr_t attributes;
    pthread_attr_init(&attributes);
    pthread_attr_setstack(&attributes, stack + STACK_GUARD_SIZE, size);
    lock_acquire(&lock);
    bool has_started = pthread_create(&host, &attributes, run_thread, &start) == 0;
    if (has_started) {
        start.thread->host = host;
        start.thread->next = threads;
        threads = start.thread;
    }
    lock_release(&lock);
    pthread_attr_destroy(&attributes);
    if (!has_started) {
        object_release(life), object_release(life);
        guest_free(start.thread);
        return pages_free(stack, PAGES_PRIVATE), win_thread ? win_fail(WIN_NO_MEMORY) : 0;
    }
    while (!OBSERVE(life->id))
        os_futex_wait(&life->id, 0, WAIT_FOREVER);
    PACK(id, "i", life->id);
    return handle_open(&life->object);
}

void win_threads_visit(void (*visit)(WinThread *, void *), void *argument)
{
    SCOPED_LOCK(&lock);
    for (WinThread *thread = threads; thread; thread = thread->next)
        visit(thread, argument);
}

// C may hold locks, so a thread that is in it stops on the way out instead.
__attribute__((no_stack_protector)) static void on_suspend(UNUSED int number, UNUSED siginfo_t *info, void *context)
{
    uintptr_t fs = 0;
    if (guest_is_32bit())
        __asm__ volatile("rdfsbase %0" : "=r"(fs));
    win_signal_use_host_fs();
    if (win_thread && was_in_guest(context))
        win_thread_pause();
    if (guest_is_32bit())
        __asm__ volatile("wrfsbase %0" : : "r"(fs) : "memory");
}

// The lock is held.
static uint32_t suspend(WinThread *thread, uint32_t count)
{
    sigaction(SUSPEND_SIGNAL,
              &(struct sigaction){ .sa_sigaction = on_suspend, .sa_flags = SA_SIGINFO | SA_RESTART | SA_ONSTACK },
              NULL);
    uint32_t before = __atomic_fetch_add(&thread->suspend_count, count, __ATOMIC_SEQ_CST);
    if (thread != win_thread && OBSERVE(thread->life->id))
        pthread_kill(thread->host, SUSPEND_SIGNAL);
    return before;
}

void win_threads_stop_others(void)
{
    SCOPED_LOCK(&lock);
    win_is_exiting = true;
    for (WinThread *thread = threads, *next; thread; thread = next) {
        next = thread->next;
        if (thread != win_thread)
            suspend(thread, FOREVER), declare_ended(thread, 0);
    }
}

static WinHandle create_thread(UNUSED void *security, size_t stack_size, const void *function, uintptr_t argument,
                               uint32_t flags, uint32_t *id)
{
    return function ? win_thread_create(function, argument, stack_size, flags & STARTS_SUSPENDED, id)
                    : win_fail(WIN_INVALID_PARAMETER);
}

static int32_t suspend_thread(WinHandle handle)
{
    SCOPED_OBJECT(ThreadLife, life, handle, OBJECT_THREAD);
    SCOPED_LOCK(&lock);
    return life && life->thread ? (int32_t)suspend(life->thread, 1) : life ? win_fail(WIN_ACCESS_DENIED) - 1 : -1;
}

static int32_t resume_thread(WinHandle handle)
{
    SCOPED_OBJECT(ThreadLife, life, handle, OBJECT_THREAD);
    SCOPED_LOCK(&lock);
    if (!life || !life->thread || !life->thread->suspend_count)
        return life ? 0 : -1;
    uint32_t before = __atomic_fetch_sub(&life->thread->suspend_count, 1, __ATOMIC_SEQ_CST);
    os_futex_wake_all(&life->thread->suspend_count);
    return (int32_t)before;
}

// It stays suspended, and keeps its stack.
static WinBool terminate_thread(WinHandle handle, uint32_t code)
{
    SCOPED_OBJECT(ThreadLife, life, handle, OBJECT_THREAD);
    SCOPED_LOCK(&lock);
    if (life && life->thread && !life->thread->stack)
        return win_fail(WIN_ACCESS_DENIED);
    if (life && life->thread && (suspend(life->thread, FOREVER), declare_ended(life->thread, code)) &&
        module_of_program())
        _exit((int)code);
    return life != NULL;
}

static WinHandle open_thread(UNUSED uint32_t access, UNUSED WinBool inherits, uint32_t id)
{
    SCOPED_LOCK(&lock);
    for (WinThread *thread = threads; thread; thread = thread->next)
        if (thread->id == id)
            return object_retain(&thread->life->object), handle_open(&thread->life->object);
    return win_fail(WIN_INVALID_PARAMETER);
}

static WinBool get_exit_code(WinHandle handle, uint32_t *code)
{
    SCOPED_OBJECT(ThreadLife, life, handle, OBJECT_THREAD);
    return life && (*code = life->exit_code, true);
}

static uint32_t get_id(WinHandle handle)
{
    SCOPED_OBJECT(ThreadLife, life, handle, OBJECT_THREAD);
    return life ? life->id : 0;
}

static int32_t get_priority(WinHandle handle)
{
    SCOPED_OBJECT(ThreadLife, life, handle, OBJECT_THREAD);
    return life ? life->priority : INT32_MAX;
}

// Linux lets a thread lower its priority and not raise it again, so this one is only remembered.
static WinBool set_priority(WinHandle handle, int32_t priority)
{
    SCOPED_OBJECT(ThreadLife, life, handle, OBJECT_THREAD);
    return life && (life->priority = priority, true);
}

static WinBool set_stack_guarantee(uint32_t *size)
{
    return *size < STACK_GUARD_SIZE / 2 ? (*size = STACK_GUARD_SIZE / 2, true) : win_fail(WIN_INVALID_PARAMETER);
}

static void get_stack_limits(void *low, void *high)
{
    word_set(low, 0, word_get(win_thread->teb, TEB_STACK_LIMIT));
    word_set(high, 0, word_get(win_thread->teb, TEB_STACK_TOP));
}

static WinHandle current_thread(void) { return CURRENT_THREAD; }
static uint32_t current_id(void) { return win_thread->id; }
static WinBool switch_to_thread(void) { return sched_yield() == 0; }

const Api thread_apis[] = {
    API("CreateThread", "hppppip", create_thread),
    API("ExitThread", "vi", win_thread_exit),
    API("SuspendThread", "ih", suspend_thread),
    API("ResumeThread", "ih", resume_thread),
    API("TerminateThread", "ihi", terminate_thread),
    API("OpenThread", "hiii", open_thread),
    API("GetExitCodeThread", "ihp", get_exit_code),
    API("GetThreadId", "ih", get_id),
    API("GetThreadPriority", "ih", get_priority),
    API("SetThreadPriority", "ihi", set_priority),
    API("SetThreadStackGuarantee", "ip", set_stack_guarantee),
    API("GetCurrentThreadStackLimits", "vpp", get_stack_limits),
    API("GetCurrentThread", "h", current_thread),
    API("GetCurrentThreadId", "i", current_id),
    API("SwitchToThread", "i", switch_to_thread),
    API("GetLastError", "i", win_last_error),
    API("SetLastError", "vi", win_fail),
    END_OF_APIS,
};
