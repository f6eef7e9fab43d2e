// A command that reads memory runs in a forked copy of the process. So the program pauses only for the fork, and no
// mistake can reach it.
#pragma once
#include "inspect/commands.h"

// Stops the threads of every domain. It gives up on those that do not stop within a second or so, as in a hung process.
void world_stop(void);
void world_resume(void);
[[nodiscard]] bool world_lock_loader(void);
// The domains that were stopped, oldest first.
DomainList world_domains(void);

// Gives the reply as a line.
void snapshot_run(const Command *command, Request *request, bool is_stopped, Text *reply);
