// The guest's environment and command line. They are copies, in its own memory.
#pragma once
#include "win32/windows.h"

void environment_init(int count, const char *const *given);
// In any letter case. NULL if it is not set.
const char *environment_get(const char *name);
// NULL removes it.
WinBool environment_set(const char *name, const char *value);
// In the current call's form, and ending in NULL.
void *environment_variables(void);
void *environment_arguments(int32_t *count);
void *environment_command_line(void);
