// Giving an image optimised code for the methods that a run found hot.
#include "image/profile.h"
#include "image/work.h"
#include "jit/tiering.h"
#include "vm/precode.h"

// Later runs ask for the rest.
static const uint64_t polishing_nanoseconds = 20ull * 1000 * 1000 * 1000;

typedef struct {
    VECTOR(Method *) methods;
    bool uses_llvm;
    uint32_t next, kept;
    uint64_t deadline;
} Batch;

static Batch hot = { .deadline = UINT64_MAX }, hottest = { .uses_llvm = true };
SAVED_ROOT static uint32_t kept_count;

uint32_t hot_methods_kept(void) { return kept_count; }

void hot_methods_add(Method *method, bool is_hottest)
{
    VECTOR_PUSH(NULL, (is_hottest ? &hottest : &hot)->methods, method);
}

static bool keep_next(void *state)
{
    Batch *batch = state;
    if (batch->next == batch->methods.count || os_nanoseconds() > batch->deadline)
        return false;
    batch->kept += tiering_keep(batch->methods.items[batch->next++], batch->uses_llvm);
    return true;
}

static void keep(Batch *batch)
{
    work_through(keep_next, batch);
    if (batch->kept)
        methods_rebind_all();
}

void keep_hot_methods(void)
{
    keep(&hot);
    kept_count += hot.kept;
}

bool hot_methods_want_polish(void) { return hottest.methods.count; }

void polish_hot_methods(void)
{
    hottest.deadline = os_nanoseconds() + polishing_nanoseconds;
    keep(&hottest);
}
