// The subcommands. Each takes the arguments after its name, and returns the exit code.
#pragma once
#include "host/app.h"

enum { EXIT_CANNOT_START = 1, EXIT_USAGE = 2, EXIT_LACKING = 3 };

int command_run(int count, const char *const *arguments);
int command_ngen(int count, const char *const *arguments);
int command_info(int count, const char *const *arguments);
int command_check(int count, const char *const *arguments);

// For those last two: the program that is named, or NULL after a message.
const char *parse_inquiry(App *app, int count, const char *const *arguments, bool *as_json);
void print_answer(json_object *root, bool as_json);

// These print one line, and return the exit code to go with it. The second adds the usage.
int report_failure(const Error *err);
PRINTF(1) int report_misuse(const char *format, ...);
