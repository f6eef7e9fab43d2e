// The one way out, which cloister.h describes.
#pragma once
#include "cloister.h"

extern int32_t exit_code; // Environment.ExitCode

// The first thread to end the process does so, and any other waits here for the end. The caller is blocked.
void exit_claim(void);
// Takes every step but leaving the process. The caller is blocked.
void exit_shut_down(void);
// For a runtime that has stopped, and may start again.
void exit_reset(void);
// For a running thread.
__attribute__((noreturn)) void exit_gracefully(void);
