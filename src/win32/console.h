// The console, which is the terminal.
#pragma once
#include "win32/windows.h"

// Runs the program's handlers for Ctrl+C, and ends the process unless one of them has dealt with it.
void console_interrupt(void);
// Undoes what the program has done to the terminal.
void console_restore(void);
WinBool console_set_handler(const void *handler, WinBool adds);
