// Describing exceptions and stacks, mostly on the way to an abnormal end.
#pragma once
#include "gc/object.h"

// Raises UnhandledException. In the default domain it then prints the exception, and the caller goes on to abort.
// Any other domain is terminated.
void report_unhandled(Object *exception);
// Its ToString and its Message, as far as they can be had.
void report_exception(Text *text, Object *exception);
void report_exception_message(Text *text, Object *exception);
// Prints the exception's ToString to standard error.
void report_print_exception(Object *exception);
void report_stack(Text *text, void *frame_address);
// Prints this thread's managed frames to standard error, without running managed code.
void report_print_stack(void *frame_address);
// The same, after the exception's type and message.
void report_print_throw(Object *exception, void *frame_address);
