// The console, which is the terminal.
#pragma once
#include "win32/windows.h"

// Undoes what the program has done to the terminal.
void console_restore(void);
// For Ctrl+C, which ends the process unless a handler has dealt with it.
WinBool console_set_handler(const void *handler, WinBool adds);
