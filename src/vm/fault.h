// Hardware faults: a null dereference in managed code becomes an exception, and anything else ends the process.
#pragma once
#include "base/base.h"

// Generated code may leave a null check to an access at an offset below this.
enum { NULL_PAGE_SIZE = 4096 };

// A fault outside managed code goes to the handler that was there before, if any.
void fault_init(void);
void fault_restore(void);
// Gives the thread a stack for the handler unless it has one, and returns it for fault_leave_thread.
void *fault_enter_thread(void);
void fault_leave_thread(void *signal_stack);
// Ends the process, or only the domain if that is not the default one.
NORETURN void fault_stack_overflow(void);
