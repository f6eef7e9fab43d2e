// Structured exception handling.
#pragma once
#include "win32/gate.h"

enum { STACK_GUARD_SIZE = 128 * KB, END_OF_HANDLERS = UINT32_MAX };
enum { EXCEPTION_CANNOT_CONTINUE = 1, EXCEPTION_UNWINDING = 2, EXCEPTION_AT_TARGET = 0x20, EXCEPTION_COLLIDED = 0x40 };
enum { HANDLER_CONTINUES, HANDLER_DECLINES };
enum { FILTER_CONTINUES = -1, FILTER_DECLINES, FILTER_ACCEPTS };
enum { STATUS_LONG_JUMP = 0x80000026, STATUS_UNWIND = 0xC0000027, STATUS_CONSOLIDATE = 0x80000029 };
enum { RECORD_ADDRESS = 1, RECORD_PARAMETER_COUNT, RECORD_PARAMETERS, MAX_RECORD_PARAMETERS = 15 };

// EXCEPTION_RECORD
typedef struct {
    uint32_t code, flags;
    uint64_t words[RECORD_PARAMETERS + MAX_RECORD_PARAMETERS];
} ExceptionRecord;

// Takes the faults of the guest, and passes others to the handler that was there.
void exceptions_init(void);
// For a signal's context.
bool was_in_guest(const void *context);
// Writes only as much of a CONTEXT as Windows does, since Free Pascal's is too short for the rest.
void exception_capture(const Gate *gate, void *out);
// Runs the clean-up of every frame newer than `frame`. Gives that frame's registers, which a 32-bit caller has itself.
void exception_unwind(uintptr_t frame, uintptr_t target, ExceptionRecord *record, Context *out);
// Goes on at the context, or where the record of a longjmp or of a catch block says. The record may be NULL.
NORETURN void exception_carry_on(Context *context, ExceptionRecord *record);
// crt_jump.c: sets the registers that a jmp_buf holds.
void jump_buffer_apply(const uint8_t *buffer, Context *context);

// seh64.c and seh32.c. A search returns whether a handler has chosen to continue.
bool seh64_search(ExceptionRecord *record, Context *context);
void seh64_unwind(uintptr_t frame, uintptr_t target, ExceptionRecord *record, Context *out);
int32_t seh64_c_handler(ExceptionRecord *record, uintptr_t frame, Context *context, struct Dispatch *dispatch);

// x86's CONTEXT
typedef struct {
    uint32_t contents, debug[6], x87_control, x87_status, x87_rest[26], gs, fs, es, ds;
    uint32_t edi, esi, ebx, edx, ecx, eax, ebp, ip, cs, flags, esp, ss;
    uint8_t floats[512];
} Context32;

void context_narrow(const Context *context, Context32 *out);
void context_widen(const Context32 *context, Context *out);
bool seh32_search(ExceptionRecord *record, Context32 *context);
void seh32_unwind(uintptr_t frame, ExceptionRecord *record);
