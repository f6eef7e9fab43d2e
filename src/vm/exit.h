// The ways in which the process ends.
#pragma once
#include "gc/object.h"

extern int32_t exit_code; // Environment.ExitCode

// Procedures run in the default domain, newest first, and one may add another.
void exit_add_procedure(void (*run)(void *argument), void *argument);
// Runs them, then exits with exit_code.
NORETURN void exit_gracefully(void);
// Raises UnhandledException. In the default domain it then prints the exception, and the caller goes on to abort.
// Any other domain is terminated.
void exit_report_unhandled(Object *exception);
// Prints the exception's ToString to standard error.
void exit_print_exception(Object *exception);
void exit_describe_stack(Text *text, void *frame_address);
// Prints this thread's managed frames to standard error, without running managed code.
void exit_print_stack(void *frame_address);
// The same, after the exception's type and message.
void exit_print_throw(Object *exception, void *frame_address);
