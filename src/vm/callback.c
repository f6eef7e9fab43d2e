#include "vm/callback.h"
#include "vm/code.h"
#include "vm/helpers.h"
#include "vm/precode.h"
#include "vm/stubs.h"
#include "vm/visit.h"

static Lock lock; // keeps a domain from going between the read of Callback.domain and its retention

static void close_callback(void *callback)
{
    SCOPED_LOCK(&lock);
    PUBLISH(((Callback *)callback)->domain, NULL);
}

Callback *callback_new(void)
{
    Callback *callback = loader_alloc_transient(NULL, sizeof *callback);
    callback->domain = domain_current();
    callback->function = precode_callback_thunk(callback);
    domain_on_destroy(callback->domain, close_callback, callback);
    return callback;
}

static uint32_t most_stack_bytes(const Signature *signature)
{
    enum { ARGUMENT_REGISTERS = 5, STACK_ALIGNMENT = 16 }; // one more may hold the address of the result
    size_t bytes = 0, scalars = 0;
    for (uint32_t i = 0; i < signature->count; i++) {
        Type *type = signature->params[i];
        if (type->primitive == ELEMENT_VALUETYPE)
            bytes += align_up(type_value_size(type), STACK_ALIGNMENT) + sizeof(void *);
        else if (bytes || ++scalars > ARGUMENT_REGISTERS)
            bytes += sizeof(void *);
    }
    return (uint32_t)align_up(bytes, STACK_ALIGNMENT);
}

bool callback_set_method(Callback *callback, Method *method, Error *err)
{
    // Compiled at once, so that a failure is an exception in managed code.

    if (!(callback->entry = method_prepare(method, err)))
        return false;
    callback->signature = method->signature;
    callback->stack_bytes = most_stack_bytes(method->signature);
    return true;
}

static void run(void *argument)
{
    NativeCall *call = argument;
    Boundary boundary = { .is_outermost = true };
    thread_context.boundary = &boundary;
    thread_context.callback = call->callback;
    stub_call_native(call->callback->entry, call, &boundary, call->callback->stack_bytes);
    thread_context.boundary = NULL;
    if (LIKELY(!boundary.caught))
        return;
    memset(&call->results, 0, sizeof call->results);
    boundary_conclude(&boundary);
}

static NOINLINE void run_in_other_domain(NativeCall *call)
{
    lock_acquire(&lock);
    Domain *domain = call->callback->domain;
    if (domain)
        domain_retain(domain);
    lock_release(&lock);
    if (!domain || !domain_run(domain, run, call))
        memset(&call->results, 0, sizeof call->results);
    if (domain)
        domain_release(domain);
}

void callback_dispatch(NativeCall *call)
{
    Reentry reentry;
    if (UNLIKELY(!thread_enter_from_native(&reentry))) {
        memset(&call->results, 0, sizeof call->results);
        return;
    }
    thread_context.callback_depth++;
    if (LIKELY(OBSERVE(call->callback->domain) == domain_current()))
        run(call);
    else
        run_in_other_domain(call);
    thread_context.callback_depth--;
    thread_return_to_native(&reentry);
}
