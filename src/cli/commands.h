// The subcommands. Each takes the arguments after its name, and returns the exit code.
#pragma once
#include "host/app.h"

enum { EXIT_CANNOT_START = 1, EXIT_USAGE = 2, EXIT_LACKING = 3 };

int command_run(int count, const char *const *arguments);
int command_ngen(int count, const char *const *arguments);
int command_info(int count, const char *const *arguments);
int command_check(int count, const char *const *arguments);

// For those last two. An inquiry returns the exit code, and fills `err` if that is EXIT_CANNOT_START. Whatever answer
// it gives is printed.
typedef int (*Inquiry)(App *app, const char *path, json_object **answer, Error *err);
int run_inquiry(int count, const char *const *arguments, Inquiry inquiry);

// These print one line, and return the exit code to go with it. The second adds the usage.
int report_failure(const Error *err);
PRINTF(1) int report_misuse(const char *format, ...);
