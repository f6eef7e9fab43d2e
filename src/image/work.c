#include "image/work.h"
#include "base/upcalls.h"
#include <pthread.h>

enum { STACK_SIZE = 16 * MB, STACK_MARGIN = 256 * KB };

typedef struct {
    bool (*step)(void *state);
    void *state;
    bool is_done;
} Work;

// Other threads may run while a resolver does, so all that they can see is consistent here, and the rest goes with the
// thread. Reporting a failure instead would leave its consequences in the heap.
static bool drop_step(UNUSED int step, UNUSED LoadContext *context, UNUSED const AssemblyName *name,
                      UNUSED Module *requester, UNUSED Module **out, UNUSED Error *err)
{
    pthread_exit(NULL);
}

static void *run(void *argument)
{
    Work *work = argument;
    os_stack_floor = (uintptr_t)__builtin_frame_address(0) - STACK_SIZE + STACK_MARGIN;
    while (work->step(work->state))
        continue;
    work->is_done = true;
    return NULL;
}

void work_through(bool (*step)(void *), void *state)
{
    pthread_attr_t attributes;
    pthread_attr_init(&attributes);
    pthread_attr_setstacksize(&attributes, STACK_SIZE);
    upcalls.resolve_assembly = drop_step;
    for (Work work = { step, state, false }; !work.is_done;) {
        pthread_t thread;
        if (pthread_create(&thread, &attributes, run, &work) != 0)
            fatal("cannot start a thread");
        pthread_join(thread, NULL);
    }
    pthread_attr_destroy(&attributes);
}
