// x86's exception handling: a chain of records on the stack, each with the next and a handler.
#include "win32/exception.h"
#include "win32/thread.h"

typedef struct {
    uint32_t next, handler;
} Registration;

void context_narrow(const Context *context, Context32 *out)
{
    enum { EVERYTHING = 0x1002F };
    const uint64_t *r = context->integers;
    *out = (Context32){ EVERYTHING,
                        .x87_control = context->floats.cwd,
                        .x87_status = context->floats.swd,
                        .cs = CODE_SEGMENT_32,
                        .ss = DATA_SEGMENT,
                        .flags = context->flags };
    PACK(&out->edi, "iiiiiiii", r[WIN_RDI], r[WIN_RSI], r[WIN_RBX], r[WIN_RDX], r[WIN_RCX], r[WIN_RAX], r[WIN_RBP],
         context->ip);
    out->esp = (uint32_t)r[WIN_RSP];
    memcpy(out->floats, &context->floats, sizeof out->floats);
}

void context_widen(const Context32 *context, Context *out)
{
    *out = (Context){ .flags = context->flags,
                      .ip = context->ip,
                      .integers = { context->eax, context->ecx, context->edx, context->ebx, context->esp, context->ebp,
                                    context->esi, context->edi } };
    memcpy(&out->floats, context->floats, sizeof out->floats);
    out->floats.cwd = (uint16_t)context->x87_control;
    out->floats.swd = (uint16_t)context->x87_status;
    out->mxcsr = out->floats.mxcsr;
}

static const Registration *registration_at(uintptr_t address)
{
    return address >= word_get(win_thread->teb, TEB_STACK_LIMIT) && address < word_get(win_thread->teb, TEB_STACK_TOP)
               ? (Registration *)address
               : NULL;
}

static uint32_t call_handler(const Registration *registration, ExceptionRecord *record, Context32 *context)
{
    uint32_t scratch = 0;
    return (uint32_t)GUEST_CALL(address32_pointer(registration->handler), (uintptr_t)record, (uintptr_t)registration,
                                (uintptr_t)context, (uintptr_t)&scratch);
}

bool seh32_search(ExceptionRecord *record, Context32 *context)
{
    for (const Registration *at = registration_at(word_get(win_thread->teb, TEB_HANDLERS)); at;
         at = registration_at(at->next))
        if (call_handler(at, record, context) == HANDLER_CONTINUES)
            return true;
    return false;
}

void seh32_unwind(uintptr_t frame, ExceptionRecord *record)
{
    Context wide;
    Context32 context;
    gate_context(win_thread->gate, &wide);
    context_narrow(&wide, &context);
    for (const Registration *at;
         (at = registration_at(word_get(win_thread->teb, TEB_HANDLERS))) && (uintptr_t)at != frame;) {
        call_handler(at, record, &context);
        word_set(win_thread->teb, TEB_HANDLERS, at->next);
    }
}
