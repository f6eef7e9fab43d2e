// The locks that live in the guest's own memory, each on a futex.
#include "base/lock.h"
#include "win32/thread.h"

// A slim lock is a count of readers, or WRITER, and a flag that someone is asleep on it.
enum { SLEEPER = 1u << 31, WRITER = 1 << 30, READER = 1 };
enum { ONCE_RUNNING = 1, ONCE_DONE = 2, ONCE_STATES = 3 };

static bool try_acquire(uint32_t *lock, uint32_t as)
{
    uint32_t seen = OBSERVE(*lock);
    while (!(seen & (as == WRITER ? ~SLEEPER : WRITER)))
        if (__atomic_compare_exchange_n(lock, &seen, seen + as, true, __ATOMIC_ACQUIRE, __ATOMIC_RELAXED))
            return true;
    return false;
}

static void acquire(uint32_t *lock, uint32_t as)
{
    // Once the process is exiting, the holder has been stopped for good.
    while (!try_acquire(lock, as) && !win_is_exiting) {
        uint32_t seen = __atomic_or_fetch(lock, SLEEPER, __ATOMIC_RELAXED);
        if (seen & (as == WRITER ? ~SLEEPER : WRITER))
            os_futex_wait(lock, seen, WAIT_FOREVER);
    }
}

static void release(uint32_t *lock, uint32_t as)
{
    if (__atomic_sub_fetch(lock, as, __ATOMIC_RELEASE) == SLEEPER &&
        __atomic_compare_exchange_n(lock, &(uint32_t){ SLEEPER }, 0, false, __ATOMIC_RELAXED, __ATOMIC_RELAXED))
        os_futex_wake_all(lock);
}

static void clear_word(void *word) { word_set(word, 0, 0); }
static void acquire_exclusive(uint32_t *lock) { acquire(lock, WRITER); }
static void acquire_shared(uint32_t *lock) { acquire(lock, READER); }
static WinBool try_exclusive(uint32_t *lock) { return try_acquire(lock, WRITER); }
static WinBool try_shared(uint32_t *lock) { return try_acquire(lock, READER); }
static void release_exclusive(uint32_t *lock) { release(lock, WRITER); }
static void release_shared(uint32_t *lock) { release(lock, READER); }

// CRITICAL_SECTION, after its first word.
typedef struct {
    uint32_t lock, depth, owner;
} Section;

static Section *section_in(uint8_t *memory) { return (Section *)(memory + word_size); }
static WinBool section_initialize(void *memory) { return PACK(memory, "piippp", 0), true; }

static WinBool section_take(uint8_t *memory, bool waits)
{
    Section *section = section_in(memory);
    if (OBSERVE(section->owner) != win_thread->id) {
        if (!try_acquire(&section->lock, WRITER) && (!waits || (acquire(&section->lock, WRITER), false)))
            return false;
        section->owner = win_thread->id;
        section->depth = 0;
    }
    return section->depth++, true;
}

static void section_enter(uint8_t *memory) { section_take(memory, true); }
static WinBool section_try(uint8_t *memory) { return section_take(memory, false); }

static void section_leave(uint8_t *memory)
{
    Section *section = section_in(memory);
    if (section->depth && !--section->depth) {
        section->owner = 0;
        release(&section->lock, WRITER);
    }
}

static WinBool wait_on_address(uint32_t *address, uint32_t seen, int32_t milliseconds)
{
    Deadline deadline = deadline_after(milliseconds);
    while (OBSERVE(*address) == seen && deadline_remaining(deadline))
        os_futex_wait(address, seen, deadline_remaining(deadline));
    return OBSERVE(*address) != seen || win_fail(WIN_TIMEOUT);
}

// A condition variable counts the times that it has been woken. Its sleepers must allow for waking without cause.
static void wake(uint32_t *condition)
{
    __atomic_add_fetch(condition, 1, __ATOMIC_RELEASE);
    os_futex_wake_all(condition);
}

static WinBool sleep_with_lock(uint32_t *condition, uint32_t *lock, int32_t milliseconds, uint32_t is_shared)
{
    uint32_t seen = OBSERVE(*condition), as = is_shared ? READER : WRITER;
    release(lock, as);
    WinBool was_woken = wait_on_address(condition, seen, milliseconds);
    acquire(lock, as);
    return was_woken;
}

static WinBool sleep_with_section(uint32_t *condition, uint8_t *memory, int32_t milliseconds)
{
    Section *section = section_in(memory), held = *section;
    section->owner = 0;
    WinBool was_woken = sleep_with_lock(condition, &section->lock, milliseconds, false);
    section->owner = held.owner;
    section->depth = held.depth;
    return was_woken;
}

static WinBool once_begin(uint32_t *once, uint32_t flags, WinBool *is_pending, void *context)
{
    enum { ONLY_CHECKS = 1 };
    for (uint32_t seen; ((seen = OBSERVE(*once)) & ONCE_STATES) != ONCE_DONE;) {
        if (flags)
            return win_fail(flags == ONLY_CHECKS ? WIN_GENERAL_FAILURE : WIN_NOT_SUPPORTED);
        if (seen)
            os_futex_wait(once, seen, WAIT_FOREVER);
        else if (__atomic_compare_exchange_n(once, &seen, ONCE_RUNNING, false, __ATOMIC_ACQUIRE, __ATOMIC_RELAXED))
            return *is_pending = true;
    }
    PACK(context, "p", word_get(once, 0) - ONCE_DONE);
    return !(*is_pending = false);
}

static WinBool once_complete(uint32_t *once, uint32_t has_failed, uintptr_t context)
{
    __atomic_thread_fence(__ATOMIC_RELEASE);
    word_set(once, 0, has_failed ? 0 : context | ONCE_DONE);
    os_futex_wake_all(once);
    return true;
}

static WinBool once_execute(uint32_t *once, const void *function, uintptr_t argument, void *context)
{
    WinBool is_pending;
    if (!once_begin(once, 0, &is_pending, context) || !is_pending)
        return true;
    WinBool ok = (WinBool)GUEST_CALL(function, (uintptr_t)once, argument, (uintptr_t)context);
    return once_complete(once, !ok, context && ok ? word_get(context, 0) : 0) && ok;
}

static Lock list_lock;

static void list_initialize(void *head) { memset(head, 0, 2 * word_size); }

static void *list_push(void *head, void *entry)
{
    SCOPED_LOCK(&list_lock);
    pointer_set(entry, 0, pointer_get(head, 0));
    pointer_set(head, 0, entry);
    return pointer_get(entry, 0);
}

static void *list_take(void *head, bool takes_all)
{
    SCOPED_LOCK(&list_lock);
    void *first = pointer_get(head, 0);
    pointer_set(head, 0, first && !takes_all ? pointer_get(first, 0) : NULL);
    return first;
}

static void *list_pop(void *head) { return list_take(head, false); }
static void *list_flush(void *head) { return list_take(head, true); }

static int32_t increment(int32_t *place) { return __atomic_add_fetch(place, 1, __ATOMIC_SEQ_CST); }
static int32_t decrement(int32_t *place) { return __atomic_sub_fetch(place, 1, __ATOMIC_SEQ_CST); }
static int32_t exchange(int32_t *place, int32_t value) { return __atomic_exchange_n(place, value, __ATOMIC_SEQ_CST); }
static int32_t exchange_add(int32_t *place, int32_t value)
{
    return __atomic_fetch_add(place, value, __ATOMIC_SEQ_CST);
}
static int32_t compare_exchange(int32_t *place, int32_t value, int32_t expected)
{
    return __sync_val_compare_and_swap(place, expected, value);
}

const Api lock_apis[] = {
    API("InitializeCriticalSection", "vp", section_initialize),
    API("InitializeCriticalSectionAndSpinCount", "ipi", section_initialize),
    API("InitializeCriticalSectionEx", "ipii", section_initialize),
    API("DeleteCriticalSection", "vp", section_initialize),
    API("EnterCriticalSection", "vp", section_enter),
    API("TryEnterCriticalSection", "ip", section_try),
    API("LeaveCriticalSection", "vp", section_leave),
    API("InitializeSRWLock", "vp", clear_word),
    API("AcquireSRWLockExclusive", "vp", acquire_exclusive),
    API("AcquireSRWLockShared", "vp", acquire_shared),
    API("TryAcquireSRWLockExclusive", "ip", try_exclusive),
    API("TryAcquireSRWLockShared", "ip", try_shared),
    API("ReleaseSRWLockExclusive", "vp", release_exclusive),
    API("ReleaseSRWLockShared", "vp", release_shared),
    API("InitializeConditionVariable", "vp", clear_word),
    API("WakeConditionVariable", "vp", wake),
    API("WakeAllConditionVariable", "vp", wake),
    API("SleepConditionVariableCS", "ippi", sleep_with_section),
    API("SleepConditionVariableSRW", "ippii", sleep_with_lock),
    API("InitOnceInitialize", "vp", clear_word),
    API("InitOnceBeginInitialize", "ipipp", once_begin),
    API("InitOnceComplete", "ipip", once_complete),
    API("InitOnceExecuteOnce", "ipppp", once_execute),
    API("InitializeSListHead", "vp", list_initialize),
    API("InterlockedPushEntrySList", "ppp", list_push),
    API("InterlockedPopEntrySList", "pp", list_pop),
    API("InterlockedFlushSList", "pp", list_flush),
    API("InterlockedIncrement", "ip", increment),
    API("InterlockedDecrement", "ip", decrement),
    API("InterlockedExchange", "ipi", exchange),
    API("InterlockedExchangeAdd", "ipi", exchange_add),
    API("InterlockedCompareExchange", "ipii", compare_exchange),
    END_OF_APIS,
};
