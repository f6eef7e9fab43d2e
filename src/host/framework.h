// Finding the installed .NET class library.
#pragma once
#include "base/arena.h"
#include "base/error.h"

#define BASE_FRAMEWORK "Microsoft.NETCore.App"

// The folder of the newest 10.0.x of a shared framework. The installation is the one that DOTNET_ROOT names, or else
// the first that has it among that of `dotnet` on PATH and the usual folders.
const char *framework_find(Arena *arena, const char *name, Error *err);
