// A call through a proxy. It stays on its thread, and only switches that thread's domain.
#include "domain/copy.h"
#include "domain/create.h"
#include "interop/stub.h"
#include "types/binder.h"
#include "vm/abort.h"
#include "vm/exception.h"
#include "vm/visit.h"

typedef struct {
    Export *export;
    Method *invoker;
    const Signature *signature;
    void **arguments, *result; // the caller's
    bool is_plain;             // every value is just its bytes, so the callee can use the caller's variables
    bool threw, is_lost;
    Parcel parcel;
} Call;

static Type *referent(Type *type) { return type_is_byref(type) ? type->element : type; }

static bool check_signature(Method *method, const Signature *signature, Error *err)
{
    if (!method_is_shared(method))
        return error_set(err, ERROR_SERIALIZATION,
                         "'%s' cannot be called in another domain, which does not share its types.",
                         method_display_name(method));
    for (uint32_t i = 0; i <= signature->count; i++) {
        Type *type = i < signature->count ? referent(signature->params[i]) : signature->result;
        if (!type_lay_out(type, err))
            return false;
        if (type->is_byref_like || type_is_byref(type))
            return error_set(err, ERROR_SERIALIZATION, "'%s' cannot be called in another domain: a '%s' cannot cross.",
                             method_display_name(method), type_display_name(type));
    }
    return true;
}

// void (object target, void **arguments, void *result)
static Method *make_invoker(void *subject, Error *err)
{
    Method *method = subject;
    Signature *signature = method_signature(method, err);
    if (!signature || !check_signature(method, signature, err))
        return NULL;
    IlBuilder il = { .near = subject };
    bool has_result = signature->result->kind != ELEMENT_VOID;
    il_emit_arguments(&il, 2, 2 + has_result);
    il_emit_arguments(&il, 0, 1);
    emit_indirect_arguments(&il, signature);
    il_emit_method(&il, IL_CALLVIRT, method);
    if (has_result)
        il_emit_type(&il, IL_STOBJ, signature->result);
    il_emit(&il, IL_RET);
    Type *pointer = known_type(KNOWN_INTPTR);
    return il_finish_stub(&il, known_type(KNOWN_OBJECT), "InvokeTarget",
                          SIGNATURE(known_type(KNOWN_VOID), known_type(KNOWN_OBJECT), pointer, pointer));
}

// What goes out is every argument; what comes back is the result and the arguments passed by reference.
static uint32_t list_variables(const Signature *signature, void **arguments, void *result, Variable *out)
{
    uint32_t count = 0;
    for (uint32_t i = 0; i < signature->count; i++)
        if (!result || type_is_byref(signature->params[i]))
            out[count++] = (Variable){ referent(signature->params[i]), arguments[i] };
    if (result && signature->result->kind != ELEMENT_VOID)
        out[count++] = (Variable){ signature->result, result };
    return count;
}

static bool invoke(const Call *call, void **arguments, void *result)
{
    Error err;
    return call_managed(call->invoker, ARGUMENTS(export_target(call->export), arguments, result), NULL, &err) ||
           throw_error(&err);
}

static bool invoke_with_copies(Call *call)
{
    const Signature *signature = call->signature;
    void *addresses[signature->count + 1];
    Variable variables[signature->count + 1];
    for (uint32_t i = 0; i <= signature->count; i++) {
        size_t size = align_up(
            type_value_size(i < signature->count ? referent(signature->params[i]) : signature->result), sizeof(void *));
        addresses[i] = memset(alloca(size), 0, size);
    }
    void *result = addresses[signature->count];
    bool ok = parcel_unpack(&call->parcel, variables, list_variables(signature, addresses, NULL, variables)) &&
              invoke(call, addresses, result);
    parcel_free(&call->parcel);
    return ok && parcel_pack(&call->parcel, variables, list_variables(signature, addresses, result, variables));
}

// If the exception cannot cross, the one that says so goes instead.
static void pack_exception(Call *call)
{
    enum { ATTEMPTS = 2 };
    call->threw = call->is_lost = true;
    for (int attempt = 0; attempt < ATTEMPTS && call->is_lost && domain_current()->state == DOMAIN_ALIVE; attempt++) {
        Object *exception = thread_context.pending;
        thread_context.pending = NULL;
        parcel_free(&call->parcel);
        call->is_lost = exception_is_abort(exception) ||
                        !parcel_pack(&call->parcel, &(Variable){ known_type(KNOWN_EXCEPTION), &exception }, 1);
        if (!exception_is_pending())
            break;
    }
    thread_context.pending = NULL;
}

static void serve(void *argument)
{
    Call *call = argument;
    if (!(call->is_plain ? invoke(call, call->arguments, call->result) : invoke_with_copies(call)))
        pack_exception(call);
}

static bool has_plain_signature(const Signature *signature)
{
    for (uint32_t i = 0; i < signature->count; i++)
        if (!type_is_plain_data(signature->params[i]) || type_is_byref(signature->params[i]))
            return false;
    return type_is_plain_data(signature->result);
}

static void conclude(Call *call, const Domain *domain, Variable *variables)
{
    Object *exception;
    if (call->is_lost && domain->state != DOMAIN_ALIVE)
        throw_domain_ended(domain);
    else if (call->is_lost && abort_is_requested())
        throw_interruption();
    else if (call->is_lost)
        throw_new(ERROR_SERIALIZATION, "An exception in domain '%s' could not be copied out of it.", domain->name);
    else if (call->threw && parcel_unpack(&call->parcel, &(Variable){ known_type(KNOWN_EXCEPTION), &exception }, 1))
        throw_object(exception);
    else if (!call->threw && !call->is_plain &&
             !parcel_unpack(&call->parcel, variables,
                            list_variables(call->signature, call->arguments, call->result, variables)))
        ASSERT(exception_is_pending());
}

void proxy_call(Object *proxy, Method *method, void **arguments, void *result)
{
    Error err;
    Call call = { .export = proxy_export(proxy),
                  .invoker = stub_for(STUB_PROXY_TARGET, method, make_invoker, &err),
                  .signature = method->signature,
                  .arguments = arguments,
                  .result = result };
    if (!call.invoker) {
        throw_error(&err);
        return;
    }
    Variable variables[call.signature->count + 1];
    call.is_plain = has_plain_signature(call.signature);
    if (call.is_plain ||
        parcel_pack(&call.parcel, variables, list_variables(call.signature, arguments, NULL, variables))) {
        if (!domain_run(domain_of(proxy), serve, &call))
            call.is_lost = true;
        conclude(&call, domain_of(proxy), variables);
    }
    if (!call.is_plain || call.threw)
        parcel_free(&call.parcel);
}
