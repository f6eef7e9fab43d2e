// Functions that the host offers to [DllImport], in place of a library.
#include "cloister.h"
#include "corelib/icall.h"
#include <strings.h>

typedef struct {
    const char *library, *name;
    void *function;
} Registration;

static Lock lock;
static Arena arena;
static Table registrations;

static Registration *find(const char *library, const char *name)
{
    TableProbe probe = table_probe(&registrations, hash_text(name));
    Registration *entry;
    while ((entry = table_next(&probe)) && !(text_equal(entry->name, name) && !strcasecmp(entry->library, library)))
        continue;
    return entry;
}

void cloister_register_function(const char *library, const char *name, void *function)
{
    SCOPED_LOCK(&lock);
    Registration *entry = find(library, name);
    if (!entry) {
        entry = NEW(&arena, Registration);
        *entry = (Registration){ arena_copy_text(&arena, library), arena_copy_text(&arena, name), NULL };
        table_add(&registrations, &arena, hash_text(name), entry);
    }
    entry->function = function;
}

void *registered_function(const char *library, const char *name)
{
    SCOPED_LOCK(&lock);
    const Registration *entry = find(library, name);
    return entry ? entry->function : NULL;
}
