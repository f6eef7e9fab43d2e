// What a run adds to the shared loader heap, so that a native image can be made that has it from the start.
#pragma once
#include "types/loader.h"

typedef enum {
    EVENT_METHOD,   // was compiled
    EVENT_TYPE,     // was completed
    EVENT_SLOT,     // a type's vtable slot, which is the detail, was filled
    EVENT_DISPATCH, // a type's dispatch cache gained a key, which is the detail
    EVENT_STUB,     // the detail is a StubKind
    EVENT_CALLEE,   // a method was given a precode; noted only for `ngen install`
    EVENT_WATCHED,  // a method's profile grew
    EVENT_HOT,      // a method reached the Tier that is the detail, or was due for it
} EventKind;

typedef struct {
    Address32 subject, detail;
    EventKind kind;
} Event;

typedef VECTOR(Event) Journal;

// Guarded by the loader lock.
extern Journal journal;

void journal_start(bool notes_callees);
void journal_note(EventKind kind, const void *subject, Address32 detail);
