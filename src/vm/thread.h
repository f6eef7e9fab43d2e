// Threads and safepoints.
// A thread is either running or blocked. Only a running thread may touch managed objects, and a collection waits for
// each running thread to block, which it does at its next poll. A poll compares rsp with `stack_limit`, so one test
// serves both to catch overflow and to ask for a stop.
#pragma once
#include "base/table.h"
#include "gc/handle.h"
#include "vm/context_offsets.h"
#include <errno.h>

typedef struct Domain Domain;
typedef struct Thread Thread;

// Generated code reaches this through fs.
typedef struct ThreadContext {
    uintptr_t stack_limit;
    void *blocked_sp;        // NULL while running
    Object *pending;         // thrown by C code; raised when control returns to managed code
    uintptr_t slow_argument; // the second argument of a slow-path helper
    void *registers[5];      // the callee-saved ones, while blocked in C
    void **blocked_frame;
    uint8_t *statics, *thread_statics;
    Allocator allocator;
    uint32_t lock_id; // this thread's id as a monitor's lock word holds it
    int32_t last_pinvoke_error;
    uint32_t domain_id;
    int32_t fuel; // guided code burns it, and is sampled when it runs out
    struct {
        uint32_t region;
        Object *exception;
        uintptr_t target;
    } landing; // for top-tier code, from the unwinder
    Domain *domain;
    struct Visit *visit; // NULL while between domains
    Thread *thread;
    uintptr_t overflow_limit;
    void *stack_top, *signal_stack;
    struct Boundary *boundary;
    const struct Callback *callback; // the one that native code has just called
    const void *last_thrown;         // for the inspector; it keeps nothing alive
    const void *windows_function;    // what stub_to_windows is to call
    const Signature *windows_signature;
    uint32_t callback_depth, os_id;
    bool keeps_next_trace;
} ThreadContext;
static_assert(offsetof(ThreadContext, stack_limit) == CONTEXT_STACK_LIMIT &&
                  offsetof(ThreadContext, blocked_sp) == CONTEXT_BLOCKED_SP &&
                  offsetof(ThreadContext, pending) == CONTEXT_PENDING &&
                  offsetof(ThreadContext, slow_argument) == CONTEXT_SLOW_ARGUMENT &&
                  offsetof(ThreadContext, registers) == CONTEXT_REGISTERS &&
                  offsetof(ThreadContext, blocked_frame) == CONTEXT_BLOCKED_FRAME &&
                  offsetof(Type, cache) == TYPE_CACHE_OFFSET,
              "stubs.S relies on these");

extern _Thread_local ThreadContext thread_context;

// The displacement from fs of a member of the context.
#define CONTEXT_OFFSET(member) (thread_context_offset() + (int32_t)offsetof(ThreadContext, member))
int32_t thread_context_offset(void);
// For a process that only builds an image for another, where it is different.
void thread_compile_for_offset(int32_t offset);

// The class library's ThreadState.
enum { THREAD_BACKGROUND = 4, THREAD_UNSTARTED = 8, THREAD_STOPPED = 16, THREAD_WAITING = 32 };

// Exists from before its operating-system thread starts until after it ends.
struct Thread {
    Table visits; // by domain
    uint32_t visits_at_last_sweep;
    Domain *domain; // where it was started
    Handle *object; // the managed Thread, while this one is started and alive
    struct WaitObject *exited;
    VECTOR(struct WaitObject *) owned_mutexes;
    VECTOR(Object *) deep_locks; // one entry for each recursion that a lock word has no room for
    struct Initialization *awaited_initialization;
    const Object *awaited_monitor;
    uint32_t id, state, references;
    uint32_t wake_count; // the futex on which the thread sleeps
    bool is_interrupted, is_abort_requested;
    bool is_guest; // adopted, and still counted as inside its domain
};

Thread *thread_new(Domain *domain);
void thread_release(Thread *thread);
// Runs `main` on a new attached thread.
[[nodiscard]] bool thread_start(Thread *thread, size_t stack_size, void (*main)(void), Error *err);
// The same for a new background thread. The caller releases it, even if it could not be started.
[[nodiscard]] bool thread_start_background(Domain *domain, void (*main)(void), Thread **thread, Error *err);
void thread_set_background(Thread *thread, bool is_background);
// Returns once every other foreground thread has ended.
void thread_await_foreground(void);
static inline Thread *thread_current(void) { return thread_context.thread; }
// The managed Thread, made on first use. NULL if memory is exhausted.
Object *thread_object(void);

// Both calls belong in one function, so that the frames the collector scans stay put.
void thread_block(void);
void thread_unblock(void);
#define WHILE_BLOCKED(statement) \
    do {                         \
        thread_block();          \
        statement;               \
        thread_unblock();        \
    } while (0)

// The slow path of a poll.
void thread_poll(void);
#define POLL_REQUESTED UINTPTR_MAX // as the stack limit
static inline bool thread_stop_is_requested(void) { return OBSERVE(thread_context.stack_limit) == POLL_REQUESTED; }

// What a blocked thread sets aside while native code calls back in.
typedef struct {
    void *blocked_sp, **blocked_frame, *registers[5];
    struct Boundary *boundary;
} Reentry;

// Makes the calling thread a background thread of the default domain, in place of one that has ended. It starts out
// idle: blocked, with no frames to scan. Fails if the runtime is not running.
[[nodiscard]] bool thread_adopt(void);
// Lets go of an idle thread.
void thread_disown(void);
// Whether an adopted thread, which has just left off idling, finds that its domain is ending.
bool thread_is_homeless(void);

static inline void thread_return_to_native(const Reentry *reentry)
{
    ThreadContext *context = &thread_context;
    context->boundary = reentry->boundary;
    memcpy(context->registers, reentry->registers, sizeof reentry->registers);
    context->blocked_frame = reentry->blocked_frame;
    PUBLISH(context->blocked_sp, reentry->blocked_sp);
}

[[nodiscard]] static inline bool thread_enter_from_native(Reentry *reentry)
{
    ThreadContext *context = &thread_context;
    if (UNLIKELY(!context->thread) && !thread_adopt())
        return false;
    reentry->blocked_sp = context->blocked_sp;
    reentry->blocked_frame = context->blocked_frame;
    memcpy(reentry->registers, context->registers, sizeof reentry->registers);
    reentry->boundary = context->boundary;
    context->boundary = NULL; // native frames cannot be walked
    PUBLISH(context->blocked_sp, NULL);
    __atomic_signal_fence(__ATOMIC_SEQ_CST);
    if (LIKELY(!thread_stop_is_requested()))
        return true;
    thread_unblock();
    if (reentry->blocked_sp != context->stack_top || !thread_is_homeless())
        return true;
    thread_return_to_native(reentry);
    thread_disown();
    return thread_enter_from_native(reentry);
}

// The class library reads errno in a call after the one that set it, so whatever can run in between keeps it.
static inline void errno_restore(const int *saved) { errno = *saved; }
#define KEEP_ERRNO __attribute__((cleanup(errno_restore), unused)) const int saved_errno = errno
