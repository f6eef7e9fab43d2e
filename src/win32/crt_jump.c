// setjmp and longjmp, which runs the clean-up of the frames that it leaves.
#include "win32/crt.h"
#include "win32/exception.h"
#include "win32/thread.h"

// A jmp_buf has the frame to unwind to, these registers, the address to go on at, and then x64's floating-point state.
static const uint8_t kept[] = { WIN_RBX, WIN_RSP,     WIN_RBP,     WIN_RSI,    WIN_RDI,
                                WIN_R12, WIN_R12 + 1, WIN_R12 + 2, WIN_R12 + 3 };
enum {
    FRAME,
    FIRST_REGISTER,
    IP = FIRST_REGISTER + COUNT_OF(kept),
};
enum { MXCSR_OFFSET = 88, X87_CONTROL_OFFSET = 92, VECTORS_OFFSET = 96, FIRST_VECTOR = 6 };

static int32_t set_jump(uint8_t *buffer, uintptr_t frame)
{
    Context context;
    gate_context(win_thread->gate, &context);
    word_set(buffer, FRAME, guest_is_32bit() ? word_get(win_thread->teb, TEB_HANDLERS) : frame);
    for (size_t i = 0; i < COUNT_OF(kept); i++)
        word_set(buffer, FIRST_REGISTER + i, context.integers[kept[i]]);
    word_set(buffer, IP, context.ip);
    if (!guest_is_32bit()) {
        write_u32(buffer + MXCSR_OFFSET, context.mxcsr);
        write_u16(buffer + X87_CONTROL_OFFSET, context.floats.cwd);
        memcpy(buffer + VECTORS_OFFSET, &context.floats._xmm[FIRST_VECTOR], sizeof win_thread->gate->vectors);
    }
    return 0;
}

void jump_buffer_apply(const uint8_t *buffer, Context *context)
{
    for (size_t i = 0; i < COUNT_OF(kept); i++)
        context->integers[kept[i]] = word_get(buffer, FIRST_REGISTER + i);
    context->ip = word_get(buffer, IP);
    if (!guest_is_32bit()) {
        context->mxcsr = read_u32(buffer + MXCSR_OFFSET);
        context->floats.cwd = read_u16(buffer + X87_CONTROL_OFFSET);
        memcpy(&context->floats._xmm[FIRST_VECTOR], buffer + VECTORS_OFFSET, sizeof win_thread->gate->vectors);
    }
}

static void long_jump(const uint8_t *buffer, uint32_t value)
{
    Context context;
    if (word_get(buffer, FRAME))
        exception_unwind(word_get(buffer, FRAME), word_get(buffer, IP), &(ExceptionRecord){ .code = STATUS_LONG_JUMP },
                         &context);
    gate_context(win_thread->gate, &context);
    jump_buffer_apply(buffer, &context);
    context.integers[WIN_RAX] = value ?: 1;
    guest_resume(&context);
}

const Api crt_jump_apis[] = {
    API("_setjmp", "ipp", set_jump),
    API("_setjmp3", "ipp", set_jump),
    API("_setjmpex", "ipp", set_jump),
    API("__intrinsic_setjmp", "ipp", set_jump),
    API("__intrinsic_setjmpex", "ipp", set_jump),
    API("longjmp", "vpi", long_jump),
    END_OF_APIS,
};
