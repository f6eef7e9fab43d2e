// Calls between managed code and Windows DLLs. A function pointer does not say which convention it has, but Windows
// code has addresses of its own. So a call out is told by its target, and a call back by its return address.
#pragma once
#include "base/error.h"

// win32_load, which also makes callbacks look at their callers. The thread is running.
void *windows_library_load(const char *name, Error *err);
