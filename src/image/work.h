// Loading and compiling in a process that has no managed resolver to ask.
#pragma once
#include "types/member.h"

// Calls `step` until it returns false. A step that needs an assembly which the binder cannot find is dropped there and
// then, since in a real run a resolver might supply it. So a step records that it has begun before it does anything.
void work_through(bool (*step)(void *state), void *state);

// Loads an assembly that the host has offered. NULL on failure.
Module *work_load(const char *name);
