// Function pointers through which native code calls into one domain, from any thread.
// A pointer is a thunk in the shared heap, and is never reused once its domain has gone. A call then returns zero, and
// so does one that the end of its domain cuts short.
#pragma once
#include "vm/domain.h"

typedef struct Callback {
    Domain *domain; // NULL once it has gone
    void *entry;    // compiled with the C convention
    void *function; // the thunk
    Handle *delegate;
    const Signature *signature;
    uint32_t stack_bytes; // at least as many as its arguments take
} Callback;

// For the current domain.
Callback *callback_new(void);
// Compiles the native-callable method that the callback is to run.
[[nodiscard]] bool callback_set_method(Callback *callback, Method *method, Error *err);
