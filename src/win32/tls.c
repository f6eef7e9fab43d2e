// Thread-local and fiber-local slots. There are no fibers, so the second kind only adds a callback.
#include "base/lock.h"
#include "win32/thread.h"

enum { SLOTS_IN_TEB = 64, NO_SLOT = -1 };

static Lock lock;
static bool is_taken[TLS_SLOT_COUNT] = { true }; // Windows keeps the first, and some programs take 0 for none
static const void *callbacks[TLS_SLOT_COUNT];

// Compilers read these in place.
static void *slot_of(WinThread *thread, uint32_t index)
{
    return index < SLOTS_IN_TEB ? thread->teb + (guest_is_32bit() ? 0xE10 : 0x1480) + index * word_size
                                : (uint8_t *)thread->more_tls + (index - SLOTS_IN_TEB) * word_size;
}

static int32_t fiber_slot_allocate(const void *callback)
{
    SCOPED_LOCK(&lock);
    bool *vacant = memchr(is_taken, false, sizeof is_taken);
    if (!vacant)
        return win_fail(WIN_NO_MORE_ITEMS), NO_SLOT;
    *vacant = true;
    callbacks[vacant - is_taken] = callback;
    return (int32_t)(vacant - is_taken);
}

static int32_t slot_allocate(void) { return fiber_slot_allocate(NULL); }

typedef struct {
    uint32_t index;
    VECTOR(uintptr_t) values;
} Harvest;

static void take_value(WinThread *thread, void *argument)
{
    Harvest *harvest = argument;
    uintptr_t value = word_get(slot_of(thread, harvest->index), 0);
    word_set(slot_of(thread, harvest->index), 0, 0);
    if (value)
        VECTOR_PUSH(call_arena(), harvest->values, value);
}

static WinBool slot_free(uint32_t index)
{
    if (index >= TLS_SLOT_COUNT || !is_taken[index])
        return win_fail(WIN_INVALID_PARAMETER);
    Harvest harvest = { .index = index };
    const void *callback = __atomic_exchange_n(&callbacks[index], NULL, __ATOMIC_ACQ_REL);
    win_threads_visit(take_value, &harvest);
    FOR_EACH (value, harvest.values)
        if (callback)
            GUEST_CALL(callback, *value);
    PUBLISH(is_taken[index], false);
    return true;
}

static uintptr_t slot_get(uint32_t index)
{
    return index < TLS_SLOT_COUNT ? (win_fail(WIN_SUCCESS), word_get(slot_of(win_thread, index), 0))
                                  : (uintptr_t)win_fail(WIN_INVALID_PARAMETER);
}
static WinBool slot_set(uint32_t index, uintptr_t value)
{
    return index < TLS_SLOT_COUNT ? (word_set(slot_of(win_thread, index), 0, value), true)
                                  : win_fail(WIN_INVALID_PARAMETER);
}

void fiber_slots_clean_up(void)
{
    for (uint32_t index = 0; index < TLS_SLOT_COUNT; index++) {
        const void *callback = OBSERVE(callbacks[index]);
        if (callback && slot_get(index)) {
            GUEST_CALL(callback, slot_get(index));
            slot_set(index, 0);
        }
    }
}

const Api tls_apis[] = {
    API("TlsAlloc", "i", slot_allocate),
    API("TlsFree", "ii", slot_free),
    API("TlsGetValue", "pi", slot_get),
    API("TlsSetValue", "iip", slot_set),
    API("FlsAlloc", "ip", fiber_slot_allocate),
    API("FlsFree", "ii", slot_free),
    API("FlsGetValue", "pi", slot_get),
    API("FlsSetValue", "iip", slot_set),
    END_OF_APIS,
};
