// Where 64-bit Windows code is kept, in a process that has other code too. Linux puts nothing there of its own accord.
#pragma once

#define GUEST_CODE_START 0x100000000
#define GUEST_CODE_END 0x10000000000
#define is_guest_code(address) ((uintptr_t)(address)-GUEST_CODE_START < GUEST_CODE_END - GUEST_CODE_START)
