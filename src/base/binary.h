// The executable or library that the runtime's own code is in.
#pragma once
#include "base/base.h"

// Different for every build.
uint64_t binary_identity(void);
bool binary_is_library(void);
bool binary_contains(const void *address);
// An address in it, in a form that holds in every process.
uint32_t binary_offset(const void *address);
void *binary_address(uint32_t offset);
