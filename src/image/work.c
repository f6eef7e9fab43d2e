#include "image/work.h"
#include "base/upcalls.h"
#include "types/trusted.h"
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

// Only code that asks for function pointers can tell whether a method has been called, so only that pays for knowing.
static bool asks_for_function_pointers(const Metadata *md)
{
    for (uint32_t row = 1; row <= md_count(md, TABLE_MEMBER_REF); row++)
        if (text_equal(md_string(md, COL_MEMBER_REF_NAME, row), "GetFunctionPointer"))
            return true;
    return false;
}

Module *work_load(const char *name)
{
    Error ignored;
    const AssemblyFile *file = &trusted_file(name)->offer;
    os_await_settling(file->container ?: file->path);
    Module *module = binder_load_offered(name, &ignored);
    if (module && !module->is_framework)
        module->watches_first_calls = asks_for_function_pointers(module_md(module));
    return module;
}
