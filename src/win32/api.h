// The functions that Cloister supplies in place of Windows's DLLs. Each is an ordinary C function with one row, from
// which the thunks of both widths are derived.
#pragma once
#include "pe/links.h"
#include "win32/windows.h"

// A signature is the result and then the parameters:
//   v nothing   i 32 bits   q 64 bits   p pointer or size   h handle or signed word   d double   f float
//   s text, which arrives as UTF-8      n a path, which arrives as Linux's            . the address of the remaining
//   arguments
// The signature "=" is a variable, whose address the function gives.
// A name that ends in * stands for an A and a W function.
typedef struct {
    const char *name, *signature;
    const void *function;
    enum { API_PLAIN, API_WIDE, API_FROM_LIBC } kind;
} Api;

#define API(name, signature, function)       \
    {                                        \
        name, signature, function, API_PLAIN \
    }
#define WIDE(name, signature, function)     \
    {                                       \
        name, signature, function, API_WIDE \
    }
// Found when it is imported, so that it costs other programs nothing.
#define LIBC(name, signature, libc_name)          \
    {                                             \
        name, signature, libc_name, API_FROM_LIBC \
    }
#define END_OF_APIS \
    {               \
        0           \
    }

typedef enum {
    SYSTEM_KERNEL,
    SYSTEM_USER,
    SYSTEM_AUTOMATION,
    SYSTEM_SECURITY,
    SYSTEM_CRT,
    SYSTEM_COUNT,
    SYSTEM_LACKING = SYSTEM_COUNT,
    NOT_SYSTEM
} SystemLibrary;

// One name of a row.
typedef struct Thunk {
    const Api *api;
    const void *function;
    uint8_t library;
    bool is_wide, is_plain; // plain arguments need no conversion, and fit in registers
} Thunk;

extern Thunk *thunks;

// What a DLL's name means, in any case and with or without its extension.
SystemLibrary system_library_named(const char *name);
bool api_exists(SystemLibrary library, PeSymbol symbol);
// The address for the guest, or NULL.
void *api_address(SystemLibrary library, PeSymbol symbol);

// Where 32-bit code is entered, and where a call that returns comes back.
extern uint32_t api_entry_32;
