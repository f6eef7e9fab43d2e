// Raising an exception, whether the guest asks or the processor does, and what happens when nothing handles it.
#include "win32/exception.h"
#include "base/lock.h"
#include "win32/memory.h"
#include "win32/module.h"
#include "win32/thread.h"
#include <signal.h>
#include <stdio.h>
#include <unistd.h>

enum {
    STATUS_BREAKPOINT = 0x80000003,
    STATUS_SINGLE_STEP,
    STATUS_ACCESS_VIOLATION = 0xC0000005,
    STATUS_IN_PAGE_ERROR,
    STATUS_ILLEGAL_INSTRUCTION = 0xC000001D,
    STATUS_CANNOT_CONTINUE = 0xC0000025,
    STATUS_FLOAT_DIVIDE = 0xC000008E,
    STATUS_FLOAT_INEXACT,
    STATUS_FLOAT_INVALID,
    STATUS_FLOAT_OVERFLOW,
    STATUS_FLOAT_UNDERFLOW = 0xC0000093,
    STATUS_INTEGER_DIVIDE,
    STATUS_INTEGER_OVERFLOW,
    STATUS_STACK_OVERFLOW = 0xC00000FD,
    STATUS_FAIL_FAST = 0xC0000409
};
enum { MAX_VECTORED_HANDLERS = 32 };

static Lock lock;
static const void *vectored[MAX_VECTORED_HANDLERS], *last_filter;
static struct sigaction earlier_actions[SIGSEGV + 1];

static NORETURN void die_of(const ExceptionRecord *record)
{
    SCOPED_TEXT(where);
    const uint8_t *address = pointer_get(record->words, RECORD_ADDRESS);
    const WinModule *module = module_containing(address);
    text_add_escaped(&where, module ? module->name : "no module");
    fprintf(stderr, "cloister: Unhandled exception 0x%08X at %p, in %s.\n", record->code, (const void *)address,
            where.chars);
    _exit((int)record->code);
}

static int32_t filter_unhandled(void *pointers)
{
    const void *filter = OBSERVE(last_filter);
    int32_t choice = filter ? (int32_t)GUEST_CALL(filter, (uintptr_t)pointers) : FILTER_DECLINES;
    if (choice == FILTER_DECLINES)
        die_of(pointer_get(pointers, 0));
    return choice;
}

static bool ask_vectored(void *pointers)
{
    const void *handlers[MAX_VECTORED_HANDLERS];
    lock_acquire(&lock);
    memcpy(handlers, vectored, sizeof handlers);
    lock_release(&lock);
    for (size_t i = 0; i < COUNT_OF(handlers) && handlers[i]; i++)
        if ((int32_t)GUEST_CALL(handlers[i], (uintptr_t)pointers) == FILTER_CONTINUES)
            return true;
    return false;
}

// A handler that accepts the exception does not return here.
static NORETURN void dispatch(ExceptionRecord *record, Context *context)
{
    static const Thunk no_thunk;
    const Context original = *context;
    Context32 narrow;
    uint64_t pointers[2];
    win_thread->gate = &(Gate){ .thunk = &no_thunk, .context = &original };
    if (guest_is_32bit())
        context_narrow(context, &narrow);
    PACK(pointers, "pp", (uintptr_t)record, guest_is_32bit() ? (uintptr_t)&narrow : (uintptr_t)context);
    if (!ask_vectored(pointers) &&
        !(guest_is_32bit() ? seh32_search(record, &narrow) : seh64_search(record, context)) &&
        filter_unhandled(pointers) != FILTER_CONTINUES)
        _exit((int)record->code);
    if (record->flags & EXCEPTION_CANNOT_CONTINUE) {
        ExceptionRecord refusal = { STATUS_CANNOT_CONTINUE, EXCEPTION_CANNOT_CONTINUE, { 0 } };
        PACK(refusal.words, "pp", (uintptr_t)record, original.ip);
        *context = original;
        dispatch(&refusal, context);
    }
    if (guest_is_32bit())
        context_widen(&narrow, context);
    guest_resume(context);
}

static void raise_record(ExceptionRecord *record)
{
    Context context;
    gate_context(win_thread->gate, &context);
    word_set(record->words, RECORD_ADDRESS, context.ip);
    if (guest_is_32bit()) // it goes on in the thunk, which pops the arguments
        context.ip = read_u32(win_thread->gate->stack - 8), context.integers[WIN_RSP] -= word_size;
    dispatch(record, &context);
}

static void raise_exception(uint32_t code, uint32_t flags, uint32_t count, const void *parameters)
{
    ExceptionRecord record = { code, flags & EXCEPTION_CANNOT_CONTINUE, { 0 } };
    count = parameters ? (uint32_t)min_size(count, MAX_RECORD_PARAMETERS) : 0;
    word_set(record.words, RECORD_PARAMETER_COUNT, count);
    for (uint32_t i = 0; i < count; i++)
        word_set(record.words, RECORD_PARAMETERS + i, word_get(parameters, i));
    raise_record(&record);
}

void exception_unwind(uintptr_t frame, uintptr_t target, ExceptionRecord *record, Context *out)
{
    ExceptionRecord plain = { .code = STATUS_UNWIND };
    record = record ?: &plain;
    record->flags |= EXCEPTION_UNWINDING;
    guest_is_32bit() ? seh32_unwind(frame, record) : seh64_unwind(frame, target, record, out);
}

void exception_carry_on(Context *context, ExceptionRecord *record)
{
    uint32_t code = record && (uint32_t)record->words[RECORD_PARAMETER_COUNT] ? record->code : 0;
    if (code == STATUS_LONG_JUMP) {
        jump_buffer_apply(pointer_get(record->words, RECORD_PARAMETERS), context);
    } else if (code == STATUS_CONSOLIDATE) {
        win_thread->gate->context = context;
        context->ip = GUEST_CALL(pointer_get(record->words, RECORD_PARAMETERS), (uintptr_t)record);
    }
    guest_resume(context);
}

static uintptr_t unwind(uintptr_t frame, uintptr_t target, ExceptionRecord *record, uintptr_t result)
{
    Context context;
    exception_unwind(frame, target, record, &context);
    if (guest_is_32bit())
        return result;
    context.integers[WIN_RAX] = result;
    // A catch block runs as if the newer frames had gone, and its own is still at the call that threw.
    if (!record || record->code != STATUS_CONSOLIDATE)
        context.ip = target;
    exception_carry_on(&context, record);
}

void exception_capture(const Gate *gate, void *out)
{
    Context context;
    Context32 narrow;
    gate_context(gate, &context);
    context_narrow(&context, &narrow);
    guest_is_32bit() ? memcpy(out, &narrow, offsetof(Context32, floats))
                     : memcpy(out, &context, offsetof(Context, floats._xmm) + sizeof context.floats._xmm);
}

static void capture_context(void *out) { exception_capture(win_thread->gate, out); }

static const void *add_vectored(uint32_t is_first, const void *handler)
{
    SCOPED_LOCK(&lock);
    size_t index = 0;
    if (vectored[MAX_VECTORED_HANDLERS - 1])
        return NULL;
    while (!is_first && vectored[index])
        index++;
    memmove(vectored + index + 1, vectored + index, (MAX_VECTORED_HANDLERS - index - 1) * sizeof *vectored);
    return vectored[index] = handler;
}

static WinBool remove_vectored(const void *handler)
{
    SCOPED_LOCK(&lock);
    for (size_t index = 0; index < MAX_VECTORED_HANDLERS && vectored[index]; index++)
        if (vectored[index] == handler) {
            memmove(vectored + index, vectored + index + 1, (MAX_VECTORED_HANDLERS - index - 1) * sizeof *vectored);
            return vectored[MAX_VECTORED_HANDLERS - 1] = NULL, true;
        }
    return false;
}

static const void *set_last_filter(const void *filter)
{
    return __atomic_exchange_n(&last_filter, filter, __ATOMIC_ACQ_REL);
}

bool was_in_guest(const void *context)
{
    const greg_t *registers = ((const ucontext_t *)context)->uc_mcontext.gregs;
    return (uint16_t)registers[REG_CSGSFS] == CODE_SEGMENT_32 || is_guest_code((void *)registers[REG_RIP]) ||
           (module_of_program() && (uintptr_t)registers[REG_RIP] < GUEST_CODE_START);
}

static void read_registers(const mcontext_t *machine, Context *out)
{
    static const uint8_t order[WIN_INTEGER_COUNT] = { REG_RAX, REG_RCX, REG_RDX, REG_RBX, REG_RSP, REG_RBP,
                                                      REG_RSI, REG_RDI, REG_R8,  REG_R9,  REG_R10, REG_R11,
                                                      REG_R12, REG_R13, REG_R14, REG_R15 };
    uint64_t ip = (uint64_t)machine->gregs[REG_RIP];
    gate_context(&(Gate){ .stack = (uint8_t *)&ip }, out);
    for (size_t i = 0; i < WIN_INTEGER_COUNT; i++)
        out->integers[i] = (uint64_t)machine->gregs[order[i]];
    out->flags = (uint32_t)machine->gregs[REG_EFL];
    out->floats = *machine->fpregs;
    out->mxcsr = out->floats.mxcsr;
}

// Lets the handlers have half of the guard, once.
static bool is_overflow(const uint8_t *address)
{
    if (!win_thread->stack || (size_t)(address - win_thread->stack) >= STACK_GUARD_SIZE)
        return false;
    if (win_thread->has_overflowed)
        die_of(&(ExceptionRecord){ .code = STATUS_STACK_OVERFLOW });
    pointer_set(win_thread->teb, TEB_STACK_LIMIT, win_thread->stack + PAGE_BYTES);
    return win_thread->has_overflowed =
               pages_protect(win_thread->stack + PAGE_BYTES, STACK_GUARD_SIZE - PAGE_BYTES, PAGES_READ_WRITE, NULL);
}

static uint32_t status_of(const siginfo_t *info, const greg_t *registers)
{
    enum { TRAP_OVERFLOW = 4, TRAP_PROTECTION = 13, FAST_FAIL_GATE = 0x29 << 3 | 2 };
    static const uint32_t arithmetic[] = {
        [FPE_INTDIV] = STATUS_INTEGER_DIVIDE,  [FPE_INTOVF] = STATUS_INTEGER_OVERFLOW,
        [FPE_FLTDIV] = STATUS_FLOAT_DIVIDE,    [FPE_FLTOVF] = STATUS_FLOAT_OVERFLOW,
        [FPE_FLTUND] = STATUS_FLOAT_UNDERFLOW, [FPE_FLTRES] = STATUS_FLOAT_INEXACT,
        [FPE_FLTINV] = STATUS_FLOAT_INVALID
    };
    switch (info->si_signo) {
    case SIGFPE:
        return arithmetic[min_size((size_t)info->si_code, FPE_FLTINV)];
    case SIGILL:
        return STATUS_ILLEGAL_INSTRUCTION;
    case SIGTRAP:
        return info->si_code == TRAP_TRACE ? STATUS_SINGLE_STEP : STATUS_BREAKPOINT;
    case SIGBUS:
        return info->si_code == BUS_ADRERR ? STATUS_IN_PAGE_ERROR : STATUS_ACCESS_VIOLATION;
    default:
        return registers[REG_TRAPNO] == TRAP_OVERFLOW ? STATUS_INTEGER_OVERFLOW
               : registers[REG_TRAPNO] == TRAP_PROTECTION && registers[REG_ERR] == FAST_FAIL_GATE ? STATUS_FAIL_FAST
               : is_overflow(info->si_addr) ? STATUS_STACK_OVERFLOW
                                            : STATUS_ACCESS_VIOLATION;
    }
}

static void pass_on(int number, siginfo_t *info, void *context)
{
    const struct sigaction *earlier = &earlier_actions[number];
    if (earlier->sa_flags & SA_SIGINFO)
        return earlier->sa_sigaction(number, info, context);
    sigaction(number, earlier, NULL);
    if (info->si_code <= 0 || number == SIGTRAP) // it will not come again by itself
        raise(number);
}

// Arranges for the thread to carry on in `dispatch`, on its own stack.
static NOINLINE void take_fault(siginfo_t *info, mcontext_t *machine, bool in_guest)
{
    enum {
        RED_ZONE = 128,
        WAS_WRITE = 2,
        WAS_FETCH = 16,
        TRAP_AND_DIRECTION = 0x500,
        X87_PENDING = 0x80FF,
        MXCSR_PENDING = 0x3F
    };
    greg_t *registers = machine->gregs;
    struct {
        Context context;
        ExceptionRecord record;
    } fault = { .record.code = status_of(info, registers) },
      *copy = (void *)((registers[REG_RSP] - RED_ZONE - (greg_t)sizeof fault) & -16);
    module_check_missing(info->si_addr);
    // A fault in one of our functions counts as one at the call.
    in_guest || !win_thread->gate ? read_registers(machine, &fault.context)
                                  : gate_context(win_thread->gate, &fault.context);
    fault.context.ip -= fault.record.code == STATUS_BREAKPOINT;
    PACK(fault.record.words, "ppipp", 0, fault.context.ip, fault.record.code == STATUS_ACCESS_VIOLATION ? 2 : 0,
         registers[REG_ERR] & WAS_FETCH ? 8 : (registers[REG_ERR] & WAS_WRITE) != 0, (uintptr_t)info->si_addr);
    if (fault.record.code == STATUS_FAIL_FAST ||
        (uintptr_t)copy < word_get(win_thread->teb, TEB_STACK_LIMIT) - STACK_GUARD_SIZE)
        die_of(&fault.record);
    *copy = fault;
    registers[REG_RDI] = (greg_t)&copy->record;
    registers[REG_RSI] = (greg_t)&copy->context;
    registers[REG_RSP] = (greg_t)copy - 8;
    registers[REG_RIP] = (greg_t)dispatch;
    registers[REG_EFL] &= ~TRAP_AND_DIRECTION;
    registers[REG_CSGSFS] = (registers[REG_CSGSFS] & ~UINT16_MAX) | CODE_SEGMENT_64;
    machine->fpregs->swd &= ~X87_PENDING;
    machine->fpregs->ftw = 0;
    machine->fpregs->mxcsr &= ~MXCSR_PENDING;
}

__attribute__((no_stack_protector)) static void on_fault(int number, siginfo_t *info, void *context)
{
    win_signal_use_host_fs();
    bool in_guest = was_in_guest(context);
    if (win_thread && info->si_code > 0 && (in_guest || win_thread->gate || module_of_program()))
        take_fault(info, &((ucontext_t *)context)->uc_mcontext, in_guest);
    else
        pass_on(number, info, context);
}

void exceptions_init(void)
{
    static const int signals[] = { SIGSEGV, SIGBUS, SIGFPE, SIGILL, SIGTRAP };
    for (size_t i = 0; i < COUNT_OF(signals); i++)
        sigaction(signals[i], &(struct sigaction){ .sa_sigaction = on_fault, .sa_flags = SA_SIGINFO | SA_ONSTACK },
                  &earlier_actions[signals[i]]);
}

const Api exception_apis[] = {
    API("RaiseException", "viiip", raise_exception),
    API("RtlRaiseException", "vp", raise_record),
    API("RtlUnwind", "ppppp", unwind),
    API("RtlUnwindEx", "vpppppp", unwind),
    API("RtlCaptureContext", "vp", capture_context),
    API("AddVectoredExceptionHandler", "pip", add_vectored),
    API("RemoveVectoredExceptionHandler", "ip", remove_vectored),
    API("SetUnhandledExceptionFilter", "pp", set_last_filter),
    API("UnhandledExceptionFilter", "ip", filter_unhandled),
    END_OF_APIS,
};
