// Exceptions, in two passes over the chain of frame pointers.
// C frames are never unwound. C code leaves an exception pending and returns; an exception that reaches C from managed
// code stops at a Boundary and comes back as an Error.
// A method with handlers saves every callee-saved register and keeps nothing in registers across a landing, so
// resuming there needs only its frame pointer.
#pragma once
#include "vm/objects.h"

// These leave an exception pending, and return NULL for the convenience of their callers.
void *throw_object(Object *exception);
void *throw_error(Error *err);
void *throw_kind(ErrorKind kind);
PRINTF(2) void *throw_new(ErrorKind kind, const char *format, ...);
void *throw_out_of_memory(void);
static inline bool exception_is_pending(void) { return thread_context.pending; }

Object *exception_from_error(Error *err);
bool error_set_thrown(Error *err, Object *exception);
// Moves the pending exception into `err`. Returns false.
bool error_take_pending(Error *err);

// Where C has called managed code, or a filter.
typedef struct Boundary {
    void **frame; // of the trampoline; stubs.S writes this and the next
    Object *caught;
    struct Boundary *outer;
    bool is_outermost;
} Boundary;

// Ends the process if an unhandled exception has stopped here and its domain does not contain it.
void boundary_conclude(const Boundary *outermost);

// Called from generated code.
NORETURN void exception_throw(Object *exception);
NORETURN void exception_rethrow(Object *exception);
NORETURN void exception_throw_pending(void);
NORETURN void exception_throw_kind(ErrorKind kind);
// At the end of a finally or fault handler, with the two values that its landing was given.
NORETURN void exception_resume(Object *exception, uintptr_t target);

// An exception's trace is an array of addresses, oldest throw first.
#define TRACE_ENDS_FOREIGN_PART ((uint64_t)1 << 63)
uint32_t exception_count(void);
// Reports an exception as unhandled, and ends the process unless the domain contains that.
void exception_go_unhandled(Object *exception);
