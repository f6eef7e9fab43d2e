// The subcommands. Each takes the arguments after its name, and returns the exit code.
#pragma once
#include "base/error.h"

enum { EXIT_CANNOT_START = 1, EXIT_USAGE = 2 };

int command_run(int count, const char *const *arguments);
int command_ngen(int count, const char *const *arguments);
int command_info(int count, const char *const *arguments);

// These print one line, and return the exit code to go with it. The second adds the usage.
int report_failure(const Error *err);
PRINTF(1) int report_misuse(const char *format, ...);
