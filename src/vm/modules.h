// The table of every module in the process, managed or not. cloister.h has the rest of its interface.
// Threads: no lock is held while a unit or a procedure runs, and whoever may run them is blocked.
#pragma once
#include "cloister.h"
#include "types/module.h"

// The binder's upcall.
void modules_add_managed(Module *managed);
// Unregisters those of a loader heap that is going.
void modules_remove_heap(const LoaderHeap *heap);
// Takes them all out, and tells nobody.
void modules_remove_managed(void);
// Steps 3 and 4 of the way out.
void modules_shut_down(void);
