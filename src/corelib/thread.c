// Thread and Monitor.
#include "base/os.h"
#include "corelib/icall.h"
#include "vm/monitor.h"
#include <sched.h>
#include <unistd.h>

// Whether a wait was signalled. An interrupted one throws.
static Bool was_signalled(int32_t outcome)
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
    call_outermost(known_method(KNOWN_THREAD_START), ARGUMENTS(object));
}

static void start(Thread *thread, int32_t stack_size)
{
    if (!(thread->state & THREAD_UNSTARTED)) {
        throw_new(ERROR_THREAD_STATE, "Thread is running or terminated; it cannot restart.");
        return;
    }
    Error err;
    thread->object->kind = HANDLE_STRONG;
    if (!OR_THROW(thread_start(thread, (size_t)stack_size, run_thread, &err), &err))
        thread->object->kind = HANDLE_WEAK_TRACKING;
}

static Bool join(Object **object, int32_t milliseconds)
{
    Thread *thread = FIELD(Thread *, *object, THREAD_NATIVE);
    if (thread->state & THREAD_UNSTARTED)
        return throw_new(ERROR_THREAD_STATE, "Thread has not been started.") != NULL;
    return was_signalled(wait_for(&thread->exited, 1, (WaitOptions){ .milliseconds = milliseconds }));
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
static int32_t current_id(void) { return (int32_t)thread_current()->id; }
static uint64_t current_os_id(void) { return (uint64_t)gettid(); }
static int32_t get_state(const Thread *thread)
{
    return (int32_t)(thread->state & THREAD_STOPPED ? THREAD_STOPPED : thread->state);
}
static Bool is_background(const Thread *thread) { return (thread->state & THREAD_BACKGROUND) != 0; }
static void set_background(Thread *thread, Bool value) { thread_set_background(thread, value); }
// An ordinary process cannot change a thread's priority on Linux.
static void set_priority(Object **object, int32_t priority) { FIELD(int32_t, *object, THREAD_PRIORITY) = priority; }

static void not_held(void)
{
    throw_new(ERROR_SYNCHRONIZATION_LOCK,
              "Object synchronization method was called from an unsynchronized block of code.");
}

static int32_t try_enter_now(Object *object, int32_t milliseconds)
{
    enum { CONTENDED, ENTERED, USE_SLOW_PATH };
    return monitor_try_enter(object) ? ENTERED : milliseconds ? USE_SLOW_PATH : CONTENDED;
}

static void enter(Object **object) { was_signalled(monitor_enter(*object, WAIT_FOREVER)); }

static Bool try_enter(Object **object, int32_t milliseconds)
{
    if (milliseconds >= WAIT_FOREVER)
        return was_signalled(monitor_enter(*object, milliseconds));
    return throw_kind(ERROR_ARGUMENT_OUT_OF_RANGE) != NULL;
}

static int32_t leave(Object *object)
{
    enum { DONE, NOT_OWNER = 4 };
    return monitor_exit(object) ? DONE : NOT_OWNER;
}

static Bool wait_for_pulse(Object **object, int32_t milliseconds)
{
    return monitor_is_held(*object) ? was_signalled(monitor_wait(*object, milliseconds)) : (not_held(), false);
}
static void pulse(Object **object) { monitor_is_held(*object) ? monitor_pulse(*object, false) : not_held(); }
static void pulse_all(Object **object) { monitor_is_held(*object) ? monitor_pulse(*object, true) : not_held(); }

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

static void cancel_abort(void) { PUBLISH(thread_current()->is_abort_requested, false); }

const Icall thread_icalls[] = {
    REPLACE("Thread", "Abort", 0, request_abort),
    REPLACE("Thread", "Abort", 1, request_abort),
    REPLACE("Thread", "ResetAbort", 0, reset_abort),
    QCALL("ThreadNative_Abort", abort_request),
    QCALL("ThreadNative_ResetAbort", cancel_abort),
    QCALL("ThreadNative_Initialize", initialize),
    ICALL("Thread", "InternalFinalize", finalize),
    QCALL("ThreadNative_Start", start),
    QCALL("ThreadNative_Join", join),
    QCALL("ThreadNative_Sleep", sleep_for),
    QCALL("ThreadNative_SpinWait", spin),
    QCALL("ThreadNative_YieldThread", yield),
    QCALL("ThreadNative_Interrupt", thread_interrupt),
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
    ICALL("Environment", "get_CurrentManagedThreadId", current_id),
    QCALL("Interlocked_MemoryBarrierProcessWide", os_fence_all_threads),
    ICALL("Monitor", "TryEnter_FastPath", monitor_try_enter),
    ICALL("Monitor", "TryEnter_FastPath_WithTimeout", try_enter_now),
    QCALL("Monitor_Enter_Slowpath", enter),
    QCALL("Monitor_TryEnter_Slowpath", try_enter),
    ICALL("Monitor", "Exit_FastPath", leave),
    QCALL("Monitor_Exit_Slowpath", not_held),
    ICALL("Monitor", "IsEnteredNative", monitor_is_held),
    QCALL("Monitor_Wait", wait_for_pulse),
    QCALL("Monitor_Pulse", pulse),
    QCALL("Monitor_PulseAll", pulse_all),
    QCALL("Monitor_GetLockContentionCount", monitor_contention_count),
    END_OF_ROWS,
};
