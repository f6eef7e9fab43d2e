// Starts the runtime and runs a program on it.
#pragma once
#include "host/app.h"

// Brings up every layer, and makes the calling thread a running thread of the default domain. Once per process.
[[nodiscard]] bool host_start(const App *app, Error *err);

// Runs the program's Main and ends the process. Returns only if the program cannot be started.
void host_run(const App *app, int argument_count, char *const *arguments, Error *err);
