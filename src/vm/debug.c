#include "vm/debug.h"
#include "base/file.h"
#include "base/lock.h"
#include "types/member.h"
#include <strings.h>
#include <sys/eventfd.h>

typedef struct {
    char *module, *method;
} Breakpoint;

bool debug_is_on;
static VECTOR(Breakpoint) breakpoints;
static Lock lock;
static pthread_cond_t changed = PTHREAD_COND_INITIALIZER;
static Stop current;
static int listener = -1;

bool module_is_named(const Module *module, const char *name)
{
    size_t length = strlen(module_name(module));
    return text_equal(name, "*") ||
           (!strncasecmp(name, module_name(module), length) &&
            (!name[length] || !strcasecmp(name + length, ".dll") || !strcasecmp(name + length, ".exe")));
}

bool method_is_named(const Method *method, const char *name)
{
    if (method->kind != METHOD_DEFINED || !path_has_extension(name, method_name(method)))
        return false;
    SCOPED_TEXT(text);
    type_format(&text, method->owner->definition, NAME_NAMESPACE | NAME_FULL_INSTANTIATION);
    text_format(&text, ".%s", method_name(method));
    return text_equal(text.chars, name);
}

uint32_t breakpoint_add(const char *module, const char *method)
{
    LOADER_LOCKED;
    VECTOR_PUSH(NULL, breakpoints, { memory_copy_text(module), memory_copy_text(method) });
    return breakpoints.count;
}

void breakpoints_clear(void)
{
    LOADER_LOCKED;
    FOR_EACH (breakpoint, breakpoints) {
        free(breakpoint->module);
        free(breakpoint->method);
    }
    breakpoints.count = 0;
}

uint32_t breakpoint_on(const Method *method)
{
    if (LIKELY(!OBSERVE(breakpoints.count)))
        return 0;
    LOADER_LOCKED;
    for (uint32_t i = 0; i < breakpoints.count; i++)
        if (method_is_named(method, breakpoints.items[i].method) &&
            module_is_named(method_module(method), breakpoints.items[i].module))
            return i + 1;
    return 0;
}

static void wait_to_continue(Stop stop)
{
    SCOPED_LOCK(&lock);
    while (current.thread)
        pthread_cond_wait(&changed, &lock);
    if (stop.breakpoint > OBSERVE(breakpoints.count)) // the inspector has left meanwhile
        return;
    current = stop;
    if (listener >= 0)
        eventfd_write(listener, 1);
    while (current.thread == stop.thread)
        pthread_cond_wait(&changed, &lock);
}

void debug_stop(Method *method, uint32_t breakpoint)
{
    WHILE_BLOCKED(wait_to_continue((Stop){ thread_current(), method, breakpoint }));
}

void debug_set_listener(int event_descriptor)
{
    SCOPED_LOCK(&lock);
    listener = event_descriptor;
    if (current.thread && listener >= 0)
        eventfd_write(listener, 1);
}

Stop debug_current_stop(void)
{
    SCOPED_LOCK(&lock);
    return current;
}

void debug_continue(void)
{
    SCOPED_LOCK(&lock);
    current = (Stop){ 0 };
    pthread_cond_broadcast(&changed);
}
