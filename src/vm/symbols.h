// Telling perf and gdb the names of compiled methods.
#pragma once
#include "vm/code.h"

// As DOTNET_PerfMapEnabled says.
bool symbols_are_for_perf(void);
// The loader lock is held for these two.
void symbols_add(const Code *code);
void symbols_forget(void);
// Tells gdb of all code, if it is attached and has not been told.
void symbols_refresh(void);
// The same, for a user to call from gdb after attaching.
__attribute__((visibility("default"))) void cloister_gdb_symbols(void);
