// Thread and Monitor. Sleeping, joining and locking are the runtime's own, in place of the class library's, because
// they must give way to an abort, and a thread's state must follow it from one domain to another.
#include "base/os.h"
#include "corelib/icall.h"
#include "types/extension.h"
#include "vm/monitor.h"
#include <sched.h>
#include <unistd.h>

// Whether a wait was signalled. An interrupted one throws.
static bool was_signalled(int32_t outcome)
{
    if (outcome == WAIT_INTERRUPTED)
        throw_interruption();
    return outcome == WAIT_SIGNALLED;
}

static void initialize(Object **object)
{
    enum { NORMAL_PRIORITY = 2 };
    Thread *thread = thread_new(domain_current());
    // Weak until it starts, so that a thread that never does can be collected.
    thread->object = handle_new(thread->domain->heap, HANDLE_WEAK_TRACKING, *object);
    FIELD(Thread *, *object, THREAD_NATIVE) = thread;
    FIELD(uint32_t, *object, THREAD_ID) = thread->id;
    FIELD(int32_t, *object, THREAD_PRIORITY) = NORMAL_PRIORITY;
}

static void finalize(Object *object)
{
    Thread *thread = FIELD(Thread *, object, THREAD_NATIVE);
    if (!thread)
        return;
    if (thread->state & THREAD_UNSTARTED)
        handle_free(thread->domain->heap, thread->object);
    FIELD(Thread *, object, THREAD_NATIVE) = NULL;
    thread_release(thread);
}

static void set_name(Thread *thread, const char16_t *name, int32_t length)
{
    enum { MAX_NAME_BYTES = 15 };
    SCOPED_TEXT(text);
    text_add_utf16(&text, name, (size_t)length);
    // Naming the main thread would rename the process.
    if (thread != thread_current() || gettid() == getpid() || !text.length)
        return;
    text.chars[min_size(text.length, MAX_NAME_BYTES)] = 0;
    pthread_setname_np(pthread_self(), text.chars);
}

static void run_thread(void)
{
    Object *object = thread_object();
    String *name = FIELD(String *, object, THREAD_NAME);
    if (name)
        set_name(thread_current(), name->chars, (int32_t)name->length);
    call_outermost(known_method(KNOWN_THREAD_START), ARGUMENTS(&object));
}

static Bool start(Thread *thread, int32_t stack_size)
{
    if (!(thread->state & THREAD_UNSTARTED))
        return throw_new(ERROR_THREAD_STATE, "Thread is running or terminated; it cannot restart.") != NULL;
    Error err;
    thread->object->kind = HANDLE_STRONG;
    if (OR_THROW(thread_start(thread, (size_t)stack_size, run_thread, &err), &err))
        return true;
    thread->object->kind = HANDLE_WEAK_TRACKING;
    return false;
}

// .NET lets no interrupt end a join, but .NET Framework did.
static bool join(Object *object, int32_t milliseconds)
{
    Thread *thread = FIELD(Thread *, object, THREAD_NATIVE);
    WaitOptions options = { .milliseconds = milliseconds, .ignores_interrupts = !program_is_for_framework() };
    bool has_ended = !thread || was_signalled(wait_for(&thread->exited, 1, options));
    __asm__ volatile("" : : "r"(object)); // its finalizer would release the thread
    return has_ended;
}

static void interrupt(Object *object)
{
    Thread *thread = FIELD(Thread *, object, THREAD_NATIVE);
    if (thread)
        thread_interrupt(thread);
}

static Bool yield(void)
{
    WHILE_BLOCKED(sched_yield());
    return true;
}

static void sleep_for(int32_t milliseconds)
{
    static const bool never;
    if (!milliseconds)
        yield();
    was_signalled(thread_sleep_until(&never, deadline_after(milliseconds), false));
}

static void spin(int32_t iterations)
{
    for (; iterations > 0; iterations--) {
        __builtin_ia32_pause();
        if (thread_stop_is_requested())
            thread_unblock();
    }
}

static int32_t optimal_spins(void)
{
    enum { PAUSES_PER_SPIN = 8 }; // about 250 ns on current processors
    return PAUSES_PER_SPIN;
}

static void current_thread(Object **out) { give(out, thread_object()); }
static uint64_t current_os_id(void) { return (uint64_t)gettid(); }
static int32_t get_state(const Thread *thread)
{
    return (int32_t)(thread->state & THREAD_STOPPED ? THREAD_STOPPED : thread->state);
}
static Bool is_background(const Thread *thread) { return (thread->state & THREAD_BACKGROUND) != 0; }
static void set_background(Thread *thread, Bool value) { thread_set_background(thread, value); }
// An ordinary process cannot change a thread's priority on Linux.
static void set_priority(Object **object, int32_t priority) { FIELD(int32_t, *object, THREAD_PRIORITY) = priority; }

static NOINLINE bool refuse_null(void)
{
    Error err;
    error_set_kind(&err, ERROR_ARGUMENT_NULL);
    error_set_subject(&err, "obj");
    return throw_error(&err);
}

static bool is_lockable(const Object *object) { return LIKELY(object) || refuse_null(); }

static NOINLINE bool enter_slowly(Object *object, int32_t milliseconds)
{
    return is_lockable(object) && was_signalled(monitor_enter(object, milliseconds));
}

static NOINLINE bool leave_slowly(Object *object)
{
    return monitor_exit(object) || throw_new(ERROR_SYNCHRONIZATION_LOCK, "The calling thread does not hold the lock.");
}

static bool try_enter(Object *object, int32_t milliseconds)
{
    return LIKELY(object && monitor_enter_quickly(object)) || enter_slowly(object, milliseconds);
}

static void enter(Object *object) { try_enter(object, WAIT_FOREVER); }
static bool leave(Object *object) { return LIKELY(monitor_exit_quickly(object)) || leave_slowly(object); }
static bool is_entered(Object *object) { return is_lockable(object) && monitor_is_held(object); }
static bool require_held(Object *object)
{
    return is_lockable(object) && (monitor_is_held(object) || throw_kind(ERROR_SYNCHRONIZATION_LOCK));
}

// The class library's own wait begins by throwing this.
static NOINLINE bool refuse_timeout(int32_t milliseconds)
{
    Error err;
    Method *check = LIBRARY_METHOD("System.Threading", "Condition", "Wait", 2);
    Object *condition = object_new(check->owner);
    return condition &&
           OR_THROW(call_managed(check, ARGUMENTS(condition, INTEGER_ARGUMENT(milliseconds), NULL), NULL, &err), &err);
}

static bool wait_for_pulse(Object *object, int32_t milliseconds)
{
    if (object && milliseconds < WAIT_FOREVER)
        return refuse_timeout(milliseconds);
    return require_held(object) && was_signalled(monitor_wait(object, milliseconds));
}

static void pulse(Object *object)
{
    if (require_held(object))
        monitor_pulse(object, false);
}

static void pulse_all(Object *object)
{
    if (require_held(object))
        monitor_pulse(object, true);
}

static int64_t contention_count(void)
{
    Error err;
    int64_t of_locks = 0;
    OR_THROW(call_managed(LIBRARY_METHOD("System.Threading", "Lock", "get_ContentionCount", 0), NO_ARGUMENTS, &of_locks,
                          &err),
             &err);
    return of_locks + (int64_t)monitor_contention_count();
}

static void request_abort(Object *object)
{
    Thread *thread = FIELD(Thread *, object, THREAD_NATIVE);
    abort_request(thread);
    if (thread == thread_current())
        throw_interruption();
}

static void reset_abort(void)
{
    if (!__atomic_exchange_n(&thread_current()->is_abort_requested, false, __ATOMIC_ACQ_REL) &&
        domain_current()->state == DOMAIN_ALIVE)
        throw_new(ERROR_THREAD_STATE, "Unable to reset abort because no abort was requested.");
}

const Icall thread_icalls[] = {
    REPLACE("Thread", "Abort", 0, request_abort),
    REPLACE("Thread", "Abort", 1, request_abort),
    REPLACE("Thread", "ResetAbort", 0, reset_abort),
    QCALL("ThreadNative_Abort", abort_request),
    QCALL("ThreadNative_ResetAbort", abort_cancel),
    QCALL("ThreadNative_Initialize", initialize),
    ICALL("Thread", "InternalFinalize", finalize),
    QCALL("ThreadNative_Start", start),
    REPLACE("Thread", "OnThreadExited", 0, icall_nothing), // the runtime does this, even after an abort
    REPLACE("Thread", "JoinInternal", 1, join),
    REPLACE("Thread", "SleepInternal", 1, sleep_for),
    QCALL("ThreadNative_SpinWait", spin),
    QCALL("ThreadNative_YieldThread", yield),
    REPLACE("Thread", "Interrupt", 0, interrupt),
    QCALL("ThreadNative_GetCurrentThread", current_thread),
    QCALL("ThreadNative_GetCurrentOSThreadId", current_os_id),
    QCALL("ThreadNative_GetThreadState", get_state),
    QCALL("ThreadNative_GetIsBackground", is_background),
    QCALL("ThreadNative_SetIsBackground", set_background),
    QCALL("ThreadNative_SetPriority", set_priority),
    QCALL("ThreadNative_InformThreadNameChange", set_name),
    QCALL("ThreadNative_PollGC", thread_unblock),
    ICALL("Thread", "CatchAtSafePoint", thread_stop_is_requested),
    ICALL("Thread", "get_OptimalMaxSpinWaitsPerSpinIteration", optimal_spins),
    QCALL("Interlocked_MemoryBarrierProcessWide", os_fence_all_threads),
    REPLACE("ObjectHeader", "AcquireThinLock", 1, enter),
    REPLACE("ObjectHeader", "TryAcquireThinLock", 2, try_enter),
    REPLACE("ObjectHeader", "Release", 1, leave),
    REPLACE("ObjectHeader", "IsAcquired", 1, is_entered),
    REPLACE_OVERLOAD("Monitor", "Wait", 2, ELEMENT_I4, wait_for_pulse),
    REPLACE("Monitor", "Pulse", 1, pulse),
    REPLACE("Monitor", "PulseAll", 1, pulse_all),
    REPLACE("Monitor", "get_LockContentionCount", 0, contention_count),
    END_OF_ROWS,
};
