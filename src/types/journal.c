#include "types/journal.h"

enum { MAX_EVENTS = 4 << 20 };

Journal journal;
static bool is_started, wants_callees;

void journal_start(bool notes_callees)
{
    is_started = true;
    wants_callees = notes_callees;
}

void journal_note(EventKind kind, const void *subject, Address32 detail)
{
    if (!is_started || (kind == EVENT_CALLEE && !wants_callees) || !loader_is_shared(subject) ||
        (kind == EVENT_DISPATCH && !loader_is_shared(address32_pointer(detail))))
        return;
    LOADER_LOCKED;
    if (journal.count < MAX_EVENTS)
        VECTOR_PUSH(NULL, journal, { address32(subject), detail, kind });
}
