#include "vm/thread.h"
#include "base/os.h"
#include "vm/domain.h"
#include "vm/exception.h"
#include "vm/fault.h"
#include "vm/monitor.h"
#include "vm/visit.h"
#include "vm/wait.h"
#include <sys/auxv.h>
#include <sys/resource.h>
#include <unistd.h>

// C code called from managed code, the compiler included, runs in the headroom below the limit.
enum { STACK_HEADROOM = 256 * KB, STACK_FLOOR_MARGIN = 48 * KB, DEFAULT_STACK_SIZE = 8 * MB };

_Thread_local ThreadContext thread_context;

static Lock registry_lock;
static VECTOR(uint32_t) free_ids;
static uint32_t last_id, foreground_count;

static int32_t others_offset;

void thread_compile_for_offset(int32_t offset) { others_offset = offset; }

int32_t thread_context_offset(void)
{
    // Left to itself, GCC folds this into an instruction that the linker cannot relocate.
    char *volatile address = (char *)&thread_context;
    return others_offset ?: (int32_t)(address - (char *)__builtin_thread_pointer());
}

Thread *thread_new(Domain *domain)
{
    Thread *thread = memory_new(sizeof *thread);
    *thread =
        (Thread){ .domain = domain, .state = THREAD_UNSTARTED, .references = 1, .exited = wait_event_new(true, false) };
    SCOPED_LOCK(&registry_lock);
    thread->id = free_ids.count ? free_ids.items[--free_ids.count] : ++last_id;
    return thread;
}

void thread_release(Thread *thread)
{
    if (__atomic_sub_fetch(&thread->references, 1, __ATOMIC_ACQ_REL))
        return;
    wait_object_release(thread->exited);
    SCOPED_LOCK(&registry_lock);
    VECTOR_PUSH(NULL, free_ids, thread->id);
    free(thread->owned_mutexes.items);
    free(thread->deep_locks.items);
    free(thread);
}

static bool counts_as_foreground(uint32_t state)
{
    return !(state & (THREAD_BACKGROUND | THREAD_UNSTARTED | THREAD_STOPPED));
}

static void change_state(Thread *thread, uint32_t set, uint32_t clear)
{
    SCOPED_LOCK(&registry_lock);
    foreground_count -= counts_as_foreground(thread->state);
    __atomic_or_fetch(&thread->state, set, __ATOMIC_RELAXED);
    foreground_count += counts_as_foreground(__atomic_and_fetch(&thread->state, ~clear, __ATOMIC_RELAXED));
    if (!foreground_count)
        os_futex_wake_all(&foreground_count);
}

void thread_set_background(Thread *thread, bool is_background)
{
    change_state(thread, is_background ? THREAD_BACKGROUND : 0, is_background ? 0 : THREAD_BACKGROUND);
}

void thread_await_foreground(void)
{
    Thread *self = thread_current();
    change_state(self, THREAD_BACKGROUND, 0);
    for (uint32_t count; (count = OBSERVE(foreground_count));)
        WHILE_BLOCKED(os_futex_wait(&foreground_count, count, WAIT_FOREVER));
}

// For the main thread, the C library would read all of /proc/self/maps. The program's name is the last thing on that
// stack.
static bool find_main_stack(void **bottom, size_t *size)
{
    struct rlimit limit;
    const char *name = (const char *)getauxval(AT_EXECFN);
    if (gettid() != getpid() || !name || getrlimit(RLIMIT_STACK, &limit) != 0 || limit.rlim_cur > GB)
        return false;
    uintptr_t top = align_up((uintptr_t)name + strlen(name), PAGE_BYTES);
    *size = limit.rlim_cur - PAGE_BYTES;
    *bottom = (void *)(top - *size);
    return top - (uintptr_t)__builtin_frame_address(0) < *size;
}

static void find_stack(ThreadContext *context)
{
    pthread_attr_t attributes;
    void *bottom;
    size_t size;
    if (!find_main_stack(&bottom, &size)) {
        if (pthread_getattr_np(pthread_self(), &attributes) != 0 ||
            pthread_attr_getstack(&attributes, &bottom, &size) != 0)
            fatal("cannot find the thread's stack");
        pthread_attr_destroy(&attributes);
    }
    context->stack_top = (char *)bottom + size;
    context->stack_limit = context->overflow_limit = (uintptr_t)bottom + min_size(STACK_HEADROOM, size / 2);
    os_stack_floor = (uintptr_t)bottom + min_size(STACK_FLOOR_MARGIN, size / 8);
}

// Makes the calling operating-system thread the running `thread`.
static void attach(Thread *thread)
{
    thread_context = (ThreadContext){ .thread = thread,
                                      .os_id = (uint32_t)gettid(),
                                      .lock_id = monitor_lock_id(thread->id),
                                      .signal_stack = fault_enter_thread() };
    find_stack(&thread_context);
    change_state(thread, 0, THREAD_UNSTARTED);
    visit_begin_at_home(thread->domain);
}

// A thread that is blocked leaves its domain's heap alone, since that may have gone.
static void detach(bool is_counted)
{
    Thread *thread = thread_current();
    Domain *home = thread->domain;
    wait_abandon_mutexes(thread);
    if (thread->object && !thread_context.blocked_sp) {
        FIELD(bool, thread->object->target, THREAD_IS_DEAD) = true;
        handle_free(home->heap, thread->object);
    }
    thread->object = NULL;
    visits_end_all();
    fault_leave_thread(thread_context.signal_stack);
    thread_context = (ThreadContext){ 0 };
    change_state(thread, THREAD_STOPPED, 0);
    wait_event_set(thread->exited, true);
    thread_release(thread);
    if (is_counted)
        domain_count_out(home);
}

typedef struct {
    Thread *thread;
    void (*main)(void);
} Launch;

static void *run_launched(void *argument)
{
    Launch launch = *(Launch *)argument;
    free(argument);
    attach(launch.thread);
    launch.main();
    detach(true);
    return NULL;
}

bool thread_start(Thread *thread, size_t stack_size, void (*main)(void), Error *err)
{
    if (!domain_count_in(thread->domain, main == domain_run_last_finalizers))
        return error_set(err, ERROR_DOMAIN_UNLOADED,
                         "The application domain in which the thread was running has been unloaded.");
    Launch *launch = memory_new(sizeof *launch);
    *launch = (Launch){ thread, main };
    __atomic_add_fetch(&thread->references, 1, __ATOMIC_RELAXED);
    change_state(thread, 0, THREAD_UNSTARTED);
    pthread_attr_t attributes;
    pthread_attr_init(&attributes);
    pthread_attr_setdetachstate(&attributes, PTHREAD_CREATE_DETACHED);
    pthread_attr_setstacksize(
        &attributes,
        align_up(max_size(stack_size ? stack_size : DEFAULT_STACK_SIZE, STACK_HEADROOM), PAGE_BYTES) + STACK_HEADROOM);
    pthread_t id;
    int failure = pthread_create(&id, &attributes, run_launched, launch);
    pthread_attr_destroy(&attributes);
    if (!failure)
        return true;
    free(launch);
    domain_count_out(thread->domain);
    change_state(thread, THREAD_UNSTARTED, 0);
    __atomic_sub_fetch(&thread->references, 1, __ATOMIC_RELAXED);
    return error_set(err, ERROR_OUT_OF_MEMORY, "A thread could not be started: %s.", strerror(failure));
}

bool thread_start_background(Domain *domain, void (*main)(void), Thread **thread, Error *err)
{
    *thread = thread_new(domain);
    thread_set_background(*thread, true);
    return thread_start(*thread, 0, main, err);
}

static void release_thread(void *thread) { thread_release(thread); }

Object *thread_object(void)
{
    enum { NORMAL_PRIORITY = 2 };
    Thread *thread = thread_current();
    Handle **handle = domain_current() == thread->domain ? &thread->object : &thread_context.visit->thread_object;
    if (*handle)
        return (*handle)->target;
    Object *object = object_new(known_complete(KNOWN_THREAD));
    if (!object)
        return NULL;
    __atomic_add_fetch(&thread->references, 1, __ATOMIC_RELAXED);
    // Finalizing this object would take another thread, with an object of its own, and so on for ever.
    if (domain_current()->state == DOMAIN_FINALIZING) {
        object_header(object)->bits |= HEADER_FINALIZER_SUPPRESSED;
        domain_on_destroy(domain_current(), release_thread, thread);
    }
    *(Thread **)field_address(object, KNOWN_THREAD_NATIVE) = thread;
    *(uint32_t *)field_address(object, KNOWN_THREAD_ID) = thread->id;
    *(uint32_t *)field_address(object, KNOWN_THREAD_PRIORITY) = NORMAL_PRIORITY;
    *handle = handle_new(domain_current()->heap, HANDLE_STRONG, object);
    return object;
}

bool thread_is_homeless(void) { return OBSERVE(domain_current()->state) != DOMAIN_ALIVE; }

void thread_disown(void)
{
    if (!thread_current())
        return;
    thread_unblock();
    if (thread_is_homeless())
        PUBLISH(thread_context.blocked_sp, thread_context.stack_top);
    detach(__atomic_exchange_n(&thread_current()->is_guest, false, __ATOMIC_ACQ_REL));
}

static pthread_key_t end_key;

static void disown_at_end(UNUSED void *key_value) { thread_disown(); }
static void create_end_key(void) { pthread_key_create(&end_key, disown_at_end); }

bool thread_adopt(void)
{
    KEEP_ERRNO;
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    Domain *home = domain_count_in_default();
    if (!home)
        return false;
    Thread *thread = thread_new(home);
    thread->state |= THREAD_BACKGROUND;
    thread->is_guest = true;
    attach(thread);
    pthread_once(&once, create_end_key);
    pthread_setspecific(end_key, thread);
    PUBLISH(thread_context.blocked_sp, thread_context.stack_top);
    return true;
}
