// Breakpoints. One is a method whose calls are made to go through the prestub, so no code is ever patched.
#pragma once
#include "vm/thread.h"

// Set before anything is compiled. Nothing is then inlined, and every call goes through its method's entry.
extern bool debug_is_on;

// Whether the module is the one that a user means by that name, which may be "*" or have the file's extension.
bool module_is_named(const Module *module, const char *name);
// Whether it is "Namespace.Type.Method", with "+" before a nested type and no generic arguments.
bool method_is_named(const Method *method, const char *name);

// Both take the loader lock. The first also holds for methods that are loaded later, and gives its number.
uint32_t breakpoint_add(const char *module, const char *method);
void breakpoints_clear(void);
// Zero if there is none.
uint32_t breakpoint_on(const Method *method);

typedef struct {
    Thread *thread; // NULL if none has stopped
    Method *method;
    uint32_t breakpoint; // zero before Main
} Stop;

// Waits until the inspector lets this running thread go on. Threads take turns.
void debug_stop(Method *method, uint32_t breakpoint);
// For the inspector: the descriptor becomes readable when a thread has stopped.
void debug_set_listener(int event_descriptor);
Stop debug_current_stop(void);
void debug_continue(void);
