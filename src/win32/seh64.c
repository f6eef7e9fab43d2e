// x64's exception handling: two walks over the frames, calling the handler that each one's table names.
#include "win32/exception.h"
#include "win32/module.h"
#include "win32/thread.h"
#include "win32/unwind64.h"

// DISPATCHER_CONTEXT
typedef struct Dispatch {
    const uint8_t *ip, *base;
    const FunctionEntry *function;
    uint64_t frame, target;
    Context *context;
    const void *handler, *handler_data, *history;
    uint32_t scope_index, unused;
} Dispatch;

typedef struct {
    Context context, caller;
    Dispatch dispatch;
    bool has_collided; // the frame was being unwound when the exception began
} Walk;

// Moves to the caller. Our own frames are stepped over, by going back to where the guest called them.
static bool step(Walk *w, uint32_t wanted)
{
    const Dispatch *interrupted = NULL;
    for (w->context = w->caller; w->context.ip == (uintptr_t)guest_return_64;) {
        const Gate *gate = gate_before(&w->context);
        if (!gate)
            return false;
        interrupted = gate->unwinding;
        gate_context(gate, &w->context);
    }
    uint64_t stack = w->context.integers[WIN_RSP];
    if (stack < word_get(win_thread->teb, TEB_STACK_LIMIT) || stack >= word_get(win_thread->teb, TEB_STACK_TOP))
        return false;
    Dispatch *d = &w->dispatch;
    *d = (Dispatch){ (const uint8_t *)w->context.ip, .frame = stack,
                     .scope_index = interrupted ? interrupted->scope_index : 0 };
    w->has_collided = interrupted;
    w->caller = w->context;
    if ((d->function = unwind_find_function(d->ip, &d->base)))
        d->handler = unwind_frame(wanted, d->base, d->ip, d->function, &w->caller, &d->handler_data, &d->frame);
    else
        w->caller.ip = read_u64((void *)stack), w->caller.integers[WIN_RSP] += 8;
    return true;
}

static uint32_t call_handler(Dispatch *d, ExceptionRecord *record, Context *context)
{
    return (uint32_t)GUEST_CALL(d->handler, (uintptr_t)record, d->frame, (uintptr_t)context, (uintptr_t)d);
}

bool seh64_search(ExceptionRecord *record, Context *context)
{
    for (Walk w = { .caller = *context }; step(&w, WANTS_SEARCH_HANDLER);) {
        w.dispatch.context = &w.context;
        if (w.dispatch.handler && call_handler(&w.dispatch, record, context) == HANDLER_CONTINUES)
            return true;
    }
    return false;
}

void seh64_unwind(uintptr_t frame, uintptr_t target, ExceptionRecord *record, Context *out)
{
    Walk w;
    Gate *own = win_thread->gate;
    gate_context(own, &w.caller);
    do {
        if (!step(&w, WANTS_UNWIND_HANDLER) || w.dispatch.frame > frame)
            fatal("the program has unwound to a frame that is not on its stack");
        *out = w.context;
        if (!w.dispatch.handler)
            continue;
        w.dispatch.target = target;
        w.dispatch.context = out;
        record->flags |=
            (w.dispatch.frame == frame ? EXCEPTION_AT_TARGET : 0) | (w.has_collided ? EXCEPTION_COLLIDED : 0);
        win_thread->gate = &(Gate){ .thunk = own->thunk, .context = &w.context, .unwinding = &w.dispatch };
        call_handler(&w.dispatch, record, out);
        win_thread->gate = own;
        record->flags &= ~(uint32_t)(EXCEPTION_AT_TARGET | EXCEPTION_COLLIDED);
    } while (w.dispatch.frame != frame);
}

// A __try. It has a __finally if it has no target, and otherwise `handler` is its filter or that filter's constant
// value.
typedef struct {
    uint32_t start, end, handler, target;
} Scope;

static bool scope_has(const Scope *scope, const Dispatch *d, uintptr_t address)
{
    return address - (uintptr_t)d->base - scope->start < scope->end - scope->start;
}

int32_t seh64_c_handler(ExceptionRecord *record, uintptr_t frame, Context *context, Dispatch *d)
{
    const Scope *scopes = (const Scope *)((const uint32_t *)d->handler_data + 1);
    for (uint32_t i = d->scope_index; i < read_u32(d->handler_data); i++) {
        const Scope *scope = &scopes[i];
        uintptr_t handler = (uintptr_t)d->base + scope->handler, target = (uintptr_t)d->base + scope->target;
        if (!scope_has(scope, d, (uintptr_t)d->ip))
            continue;
        if (record->flags & EXCEPTION_UNWINDING) {
            if ((record->flags & EXCEPTION_AT_TARGET) && (scope_has(scope, d, d->target) || target == d->target))
                break;
            d->scope_index = i + 1;
            if (!scope->target)
                GUEST_CALL(handler, true, frame);
        } else if (scope->target) {
            int32_t choice = scope->handler == FILTER_ACCEPTS
                                 ? FILTER_ACCEPTS
                                 : (int32_t)GUEST_CALL(handler, (uintptr_t)(void *[]){ record, context }, frame);
            if (choice < FILTER_DECLINES)
                return HANDLER_CONTINUES;
            if (choice == FILTER_DECLINES)
                continue;
            Context resumed;
            exception_unwind(frame, target, record, &resumed);
            resumed.ip = target;
            resumed.integers[WIN_RAX] = record->code;
            guest_resume(&resumed);
        }
    }
    return HANDLER_DECLINES;
}

static uint32_t capture_back_trace(uint32_t skipped, uint32_t capacity, void *addresses, uint32_t *hash)
{
    Walk w;
    uint32_t count = 0, sum = 0;
    for (gate_context(win_thread->gate, &w.caller); count < capacity && !guest_is_32bit() && step(&w, 0);)
        if (!skipped || !skipped--)
            word_set(addresses, count++, w.context.ip), sum += (uint32_t)w.context.ip;
    PACK(hash, "i", sum);
    return count;
}

static const void *image_containing(const void *address, void *out)
{
    const WinModule *module = module_containing(address);
    pointer_set(out, 0, module ? module->base : NULL);
    return pointer_get(out, 0);
}

// A program that walks its own stack is shown our frames as one function.
static const FunctionEntry own_function;

static const FunctionEntry *find_function(const uint8_t *ip, const uint8_t **base)
{
    return unwind_find_function(ip, base) ?: ip == guest_return_64 ? &own_function : NULL;
}

static const void *undo_frame(uint32_t wanted, const uint8_t *base, const uint8_t *ip, const FunctionEntry *function,
                              Context *context, const void **handler_data, uint64_t *frame)
{
    if (function != &own_function)
        return unwind_frame(wanted, base, ip, function, context, handler_data, frame);
    *frame = context->integers[WIN_RSP];
    gate_before(context) ? exception_capture(gate_before(context), context) : (void)(context->ip = 0);
    return NULL;
}

static void restore_context(const void *context, ExceptionRecord *record)
{
    Context copy;
    guest_is_32bit() ? context_widen(context, &copy) : (void)memcpy(&copy, context, sizeof copy);
    exception_carry_on(&copy, guest_is_32bit() ? NULL : record);
}

const Api seh64_apis[] = {
    API("RtlLookupFunctionEntry", "pppp", find_function),
    API("RtlVirtualUnwind", "pippppppp", undo_frame),
    API("RtlRestoreContext", "vpp.", restore_context),
    API("RtlCaptureStackBackTrace", "iiipp", capture_back_trace),
    API("RtlPcToFileHeader", "ppp", image_containing),
    API("__C_specific_handler", "ipppp", seh64_c_handler),
    END_OF_APIS,
};
