// A call from the guest: its arguments, its text, its structures and its last error.
#include "win32/crt.h"
#include "win32/memory.h"
#include "win32/thread.h"

enum { MAX_INTEGERS = 12, MAX_REALS = 3, REGISTER_ARGUMENTS = 4, MAX_INTEGER_RESOURCE = 0xFFFF };

uint32_t word_size = 8;

typedef uint64_t Word;
typedef GuestResult (*AnyFunction)(Word, Word, Word, Word, Word, Word, Word, Word, Word, Word, Word, Word, double,
                                   double, double);
typedef GuestResult (*PlainFunction)(Word, Word, Word, Word, Word, Word);

static uint64_t convert(char kind, uint64_t value, const uint8_t *place)
{
    switch (kind) {
    case 'h':
        return guest_is_32bit() ? (uint64_t)(int32_t)value : value;
    case 's':
        return value > MAX_INTEGER_RESOURCE ? (uintptr_t)call_decode((void *)value, -1) : value;
    case 'n':
        return (uintptr_t)(value ? path_from_windows(call_arena(), call_decode((void *)value, -1)) : "");
    case '.':
        return (uintptr_t)place;
    default:
        return value;
    }
}

// System V passes integers and reals apart, so one call suits every signature.
static NOINLINE GuestResult call_converting(Gate *gate, WinThread *thread)
{
    Word w[MAX_INTEGERS] = { 0 };
    double reals[MAX_REALS] = { 0 };
    const char *signature = gate->thunk->api->signature;
    const uint8_t *place = gate->stack + word_size;
    for (size_t i = 0, integer_count = 0, real_count = 0; signature[i + 1]; i++) {
        char kind = signature[i + 1];
        size_t size = kind == 'q' || kind == 'd' ? 8 : word_size;
        if (kind == 'd' || kind == 'f')
            memcpy(&reals[real_count++],
                   !guest_is_32bit() && i < REGISTER_ARGUMENTS ? (const void *)&gate->reals[i] : place, sizeof *reals);
        else
            w[integer_count++] = convert(kind, size == 8 ? read_u64(place) : read_u32(place), place);
        place += size;
    }
    *thread->host_errno = 0;
    GuestResult result = ((AnyFunction)gate->thunk->function)(w[0], w[1], w[2], w[3], w[4], w[5], w[6], w[7], w[8],
                                                              w[9], w[10], w[11], reals[0], reals[1], reals[2]);
    gate->returns_real = *signature == 'd' || *signature == 'f';
    if (*signature == 'f' && guest_is_32bit())
        result.real = *(float *)&result.real;
    return result;
}

GuestResult gate_dispatch(Gate *gate, uint32_t thunk_index)
{
    WinThread *thread = win_thread;
    const Thunk *thunk = gate->thunk = &thunks[thunk_index];
    const Word *w = (const Word *)gate->stack + 1;
    gate->arena = (Arena){ 0 };
    gate->context = NULL;
    gate->unwinding = NULL;
    thread->gate = gate;
    *thread->host_errno = 0;
    GuestResult result = thunk->is_plain && !guest_is_32bit()
                             ? ((PlainFunction)thunk->function)(w[0], w[1], w[2], w[3], w[4], w[5])
                             : call_converting(gate, thread);
    if (UNLIKELY(*thread->host_errno) && thunk->library == SYSTEM_CRT)
        thread->crt_errno = crt_errno_from(*thread->host_errno);
    if (UNLIKELY(gate->arena.chunks))
        arena_release(&gate->arena);
    PUBLISH(thread->gate, NULL);
    if (UNLIKELY(OBSERVE(thread->suspend_count)))
        win_thread_pause();
    return result;
}

void *call_for_variable(const Thunk *thunk)
{
    WinThread *own = win_thread, stand_in;
    Gate gate = { .thunk = thunk };
    stand_in.gate = &gate;
    win_thread = &stand_in;
    void *address = ((void *(*)(void))thunk->function)();
    win_thread = own;
    arena_release(&gate.arena);
    return address;
}

void gate_context(const Gate *gate, Context *out)
{
    enum { EVERYTHING = 0x10000F, USUAL_FLAGS = 0x202 };
    static const uint8_t saved[] = {
        WIN_RBX, WIN_RBP, WIN_RSI, WIN_RDI, WIN_R12, WIN_R12 + 1, WIN_R12 + 2, WIN_R12 + 3
    };
    if (gate->context) {
        *out = *gate->context;
        return;
    }
    *out = (Context){ .contents = EVERYTHING,
                      .cs = CODE_SEGMENT_64,
                      .ss = DATA_SEGMENT,
                      .flags = USUAL_FLAGS,
                      .ip = word_get(gate->stack, 0) };
    __asm__("fxsave64 %0" : "=m"(out->floats));
    out->mxcsr = out->floats.mxcsr;
    out->integers[WIN_RSP] = (uintptr_t)gate->stack + word_size;
    for (size_t i = 0; i < COUNT_OF(saved); i++)
        out->integers[saved[i]] = gate->saved[i];
    memcpy(&out->floats._xmm[6], gate->vectors, sizeof gate->vectors);
}

GuestResult guest_call(const void *function, const uint64_t *arguments, size_t count)
{
    if (guest_is_32bit())
        return (GuestResult){ .integer = guest_call_32(function, arguments, count, api_entry_32) };
    return guest_call_64(function, arguments, count);
}

void guest_resume(const Context *context)
{
    enum { USER_FLAGS = 0xDD5, MXCSR_BITS = 0xFFFF };
    Context copy = *context;
    copy.flags &= USER_FLAGS;
    copy.floats.mxcsr = copy.mxcsr & MXCSR_BITS;
    guest_resume_in(&copy, guest_is_32bit() ? CODE_SEGMENT_32 : CODE_SEGMENT_64);
}

int win_fail(uint32_t error) { return write_u32(win_thread->teb + TEB_LAST_ERROR * word_size, error), 0; }
uint32_t win_last_error(void) { return read_u32(win_thread->teb + TEB_LAST_ERROR * word_size); }

void *guest_pack(void *out, const char *layout, const uint64_t *values)
{
    size_t offset = 0;
    for (; out && *layout; layout++) {
        size_t size = *layout == 'p' ? word_size : *layout == 'q' ? 8 : *layout == 'i' ? 4 : *layout == 'w' ? 2 : 1;
        offset = align_up(offset, size);
        memcpy((uint8_t *)out + offset, values++, size);
        offset += size;
    }
    return out ? (uint8_t *)out + offset : NULL;
}

size_t call_unit_size(void) { return win_thread->gate && win_thread->gate->thunk->is_wide ? sizeof(char16_t) : 1; }
Arena *call_arena(void) { return &win_thread->gate->arena; }

const char *call_decode(const void *text, int64_t count)
{
    if (call_unit_size() == 1)
        return count < 0 ? text : memcpy(arena_alloc(call_arena(), (size_t)count + 1), text, (size_t)count);
    SCOPED_TEXT(utf8);
    text_add_utf16(&utf8, text, count < 0 ? utf16_length(text) : (size_t)count);
    return arena_copy(call_arena(), text_string(&utf8), utf8.length + 1);
}

const void *call_encode(const char *text, size_t *count)
{
    const char16_t *wide = call_unit_size() == 1 ? NULL : arena_utf16(call_arena(), text);
    *count = wide ? utf16_length(wide) : strlen(text);
    return wide ? (const void *)wide : text;
}

uint32_t call_give_text(void *buffer, size_t capacity, const char *text)
{
    size_t count;
    const void *encoded = call_encode(text, &count);
    if (!buffer || count >= capacity)
        return (uint32_t)count + 1;
    memmove(buffer, encoded, (count + 1) * call_unit_size());
    return (uint32_t)count;
}

uint32_t call_give_part(void *buffer, size_t capacity, const char *text)
{
    size_t count, unit = call_unit_size();
    const void *encoded = call_encode(text, &count);
    if (!capacity)
        return 0;
    count = min_size(count, capacity - 1);
    memset((uint8_t *)memmove(buffer, encoded, count * unit) + count * unit, 0, unit);
    return (uint32_t)count;
}

void *call_copy_text(const char *text)
{
    size_t count;
    const void *encoded = call_encode(text, &count);
    return guest_copy(encoded, (count + 1) * call_unit_size());
}
