// The top tier's jobs. Nothing here waits for LLVM unless it is asked to, and any thread may call.
#pragma once
#include "jit/ir.h"

// It is not installed, or has failed to start.
bool llvm_is_missing(void);
bool llvm_has_room(void);
// Gives a ticket, or 0 if the method is not for this tier.
uint32_t llvm_submit(Compile *c);

// A job that nobody asks for is forgotten in the end, since its method may have been unloaded.
typedef enum { JOB_UNKNOWN, JOB_PENDING, JOB_FAILED, JOB_DONE } JobState;
// Installs the code of a job that is done.
JobState llvm_collect(uint32_t ticket, bool waits, Code **code);
