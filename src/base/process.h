// Starting the runtime's own helper processes. Each has `input` as its standard input, unless that is -1, and
// /dev/null for the rest.
#pragma once
#include "base/base.h"

// In the background, and as nobody's child: the caller gets no SIGCHLD, and has nothing to wait for.
void process_detach(const char *const *arguments, const char *const *environment, int input);
// The same for a copy of this process, which keeps its descriptors and has every signal blocked.
void process_fork_detached(void (*run)(void *argument), void *argument);
// Returns whether it has succeeded.
bool process_run(const char *const *arguments, const char *const *environment, int input);
