// A profile is a journal in a form that another process can act on. It names assemblies and rows, and counts branches.
// It is a list of records, each a byte and some 32-bit numbers. A record of an item gives that item the next number.
#pragma once
#include "base/text.h"
#include "types/journal.h"
#include "types/member.h"

typedef enum {
    RECORD_ASSEMBLY = 16, // name, MVID
    RECORD_DEFINITION,    // assembly, token
    RECORD_INSTANTIATION, // definition, count, arguments
    RECORD_DERIVED,       // element, its kind, rank
    RECORD_METHOD,        // owner, index, count, arguments
    RECORD_TWIN,          // method
                 // An EventKind is a record too: subject, detail. For a dispatch, the detail is the key's number.
                 // For a watched method it is the size of its IL, and the cells, block sizes and kinds of its
                 // Profile follow, with numbers for what was sighted.
} Record;

enum { MVID_BYTES = 16 };

typedef struct {
    uint32_t methods, hot_methods, others;
} ProfileSize;

// Leaves out whatever involves an assembly that the host did not offer, or code that was made at run time.
ProfileSize profile_write(Text *out, bool tells_heat);

// Both make the journal grow, and give the number of methods that could not be compiled. The runtime has no domain.
uint32_t profile_replay(Bytes profile);
// After a replay. The first is quick. The second uses LLVM on the hottest methods.
void keep_hot_methods(void);
void polish_hot_methods(void);
bool hot_methods_want_polish(void);
void hot_methods_add(Method *method, bool is_hottest);
// How many the image has.
uint32_t hot_methods_kept(void);
// Compiles every method of the program's assemblies, and all that those can call. `report` may be NULL.
void compile_program(void (*report)(size_t done, size_t total));
