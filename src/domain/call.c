// A call through a proxy. It stays on its thread, and only switches that thread's domain.
#include "domain/copy.h"
#include "domain/unload.h"
#include "interop/stub.h"
#include "types/binder.h"
#include "types/extension.h"
#include "vm/abort.h"
#include "vm/exception.h"
#include "vm/visit.h"

enum { MAX_FILLED = 64, EXTRA_VARIABLES = 2 }; // the result and the context

typedef struct {
    Export *export;
    Method *invoker;
    const Signature *signature;
    void **arguments, *result; // the caller's
    bool is_plain;             // every value is just its bytes, so the callee can use the caller's variables
    bool threw, is_lost;
    bool has_context; // whether the logical call context travels too
    uint64_t filled;  // a bit for each array or span whose elements the callee may set
    Parcel parcel;
} Call;

static bool is_context_in_use;

void calls_carry_context(void) { PUBLISH(is_context_in_use, true); }

// Makes `*context` the thread's logical call context, and gives the one that was.
static bool swap_context(Object **context)
{
    Error err;
    return call_managed(OWN_METHOD("LogicalContext", "Swap"), ARGUMENTS(*context), context, &err) || throw_error(&err);
}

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
        bool is_span_argument = type_is_span(type) && i < signature->count && type == signature->params[i];
        if (is_span_argument && !type_lay_out(type->arguments.items[0], err))
            return false;
        if ((type->is_byref_like && !is_span_argument) || type_is_byref(type))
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

Method *proxy_invoker(Method *method, Error *err) { return stub_for(STUB_PROXY_TARGET, method, make_invoker, err); }

static bool is_marked_out(const Method *method, uint32_t index)
{
    enum { PARAM_OUT = 2 };
    const Metadata *md = type_md(method->owner);
    MdList list = md_list(md, COL_METHOD_PARAMS, method->token);
    for (uint32_t i = 0; i < list.count; i++)
        if (md_get(md, COL_PARAM_SEQUENCE, md_list_at(list, i)) == index + 1)
            return md_get(md, COL_PARAM_FLAGS, md_list_at(list, i)) & PARAM_OUT;
    return false;
}

static uint64_t find_filled(const Method *method)
{
    uint64_t filled = 0;
    for (uint32_t i = 0; i < method->signature->count && i < MAX_FILLED; i++) {
        const Type *type = method->signature->params[i];
        if (type_is_array(type) ? is_marked_out(method, i)
                                : type->definition == known_type(KNOWN_SPAN) && !type_is_plain_span(type))
            filled |= (uint64_t)1 << i;
    }
    return filled;
}

static bool is_filled(const Call *call, uint32_t index) { return index < MAX_FILLED && (call->filled >> index & 1); }

// What goes out is every argument; what comes back is the result, and the arguments that the callee may change.
static uint32_t list_variables(const Call *call, void **arguments, void *result, Object **context, Variable *out)
{
    const Signature *signature = call->signature;
    uint32_t count = 0;
    for (uint32_t i = 0; i < signature->count; i++)
        if (!result || type_is_byref(signature->params[i]) || is_filled(call, i))
            out[count++] = (Variable){ referent(signature->params[i]), arguments[i] };
    if (result && signature->result->kind != ELEMENT_VOID)
        out[count++] = (Variable){ signature->result, result };
    if (call->has_context)
        out[count++] = (Variable){ known_type(KNOWN_OBJECT), context };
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
    Variable variables[signature->count + EXTRA_VARIABLES];
    for (uint32_t i = 0; i <= signature->count; i++) {
        size_t size = align_up(
            type_value_size(i < signature->count ? referent(signature->params[i]) : signature->result), sizeof(void *));
        addresses[i] = memset(alloca(size), 0, size);
    }
    void *result = addresses[signature->count];
    Object *context = NULL;
    if (!parcel_unpack(&call->parcel, variables, list_variables(call, addresses, NULL, &context, variables)) ||
        (call->has_context && !swap_context(&context)))
        return false;
    bool ok = invoke(call, addresses, result);
    Object *exception = thread_context.pending;
    thread_context.pending = NULL;
    if (call->has_context && !swap_context(&context))
        return false;
    thread_context.pending = exception;
    parcel_free(&call->parcel);
    return ok && parcel_pack(&call->parcel, variables, list_variables(call, addresses, result, &context, variables));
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
        if (type_is_plain_data(signature->params[i]) ? type_is_byref(signature->params[i])
                                                     : !type_is_plain_span(signature->params[i]))
            return false;
    return type_is_plain_data(signature->result);
}

static Bytes elements_of(const Type *type, const void *variable)
{
    const Span *span = variable;
    if (type_is_span(type))
        return (Bytes){ span->items, (size_t)span->length * type_value_size(type->arguments.items[0]) };
    const Array *array = *(Array *const *)variable;
    return array ? (Bytes){ array_elements(array), (size_t)array->length * type_component_size(array->type) }
                 : (Bytes){ 0 };
}

static void receive_results(Call *call, Variable *variables)
{
    const Signature *signature = call->signature;
    Bytes originals[signature->count + 1];
    for (uint32_t i = 0; i < signature->count; i++)
        originals[i] = is_filled(call, i) ? elements_of(signature->params[i], call->arguments[i]) : (Bytes){ 0 };
    Object *context = NULL;
    if (!parcel_unpack(&call->parcel, variables,
                       list_variables(call, call->arguments, call->result, &context, variables)) ||
        (call->has_context && !swap_context(&context)))
        return;
    for (uint32_t i = 0; i < signature->count; i++)
        if (originals[i].size)
            gc_move((void *)originals[i].data, elements_of(signature->params[i], call->arguments[i]).data,
                    originals[i].size);
}

static bool send_arguments(Call *call, Variable *variables)
{
    Error err;
    Object *context = NULL;
    if (call->has_context && !call_managed(OWN_METHOD("LogicalContext", "Capture"), NO_ARGUMENTS, &context, &err))
        return throw_error(&err);
    return parcel_pack(&call->parcel, variables, list_variables(call, call->arguments, NULL, &context, variables));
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
    else if (!call->threw && !call->is_plain)
        receive_results(call, variables);
}

void proxy_call(Object *proxy, Method *method, void **arguments, void *result)
{
    Error err;
    if (UNLIKELY(!proxy_is_remote(proxy))) {
        if (!call_managed(OWN_METHOD("LocalProxies", "Dispatch"),
                          ARGUMENTS(proxy, method, method->owner, arguments, result), NULL, &err))
            throw_error(&err);
        return;
    }
    Call call = { .export = proxy_export(proxy),
                  .invoker = proxy_invoker(method, &err),
                  .signature = method->signature,
                  .arguments = arguments,
                  .result = result };
    if (!call.invoker) {
        throw_error(&err);
        return;
    }
    Variable variables[call.signature->count + EXTRA_VARIABLES];
    call.has_context = OBSERVE(is_context_in_use);
    call.is_plain = !call.has_context && has_plain_signature(call.signature);
    call.filled = call.is_plain ? 0 : find_filled(method);
    if (call.is_plain || send_arguments(&call, variables)) {
        if (!domain_run(domain_of(proxy), serve, &call))
            call.is_lost = true;
        conclude(&call, domain_of(proxy), variables);
    }
    if (!call.is_plain || call.threw)
        parcel_free(&call.parcel);
}

static void raise_copy(void *parcel)
{
    Error ignored;
    Object *exception = NULL;
    if (!parcel_unpack(parcel, &(Variable){ known_type(KNOWN_EXCEPTION), &exception }, 1)) {
        exception = thread_context.pending;
        thread_context.pending = NULL;
    }
    if (!call_managed(known_method(KNOWN_ON_UNHANDLED_EXCEPTION), ARGUMENTS(exception), NULL, &ignored))
        thread_context.pending = NULL;
}

void raise_unhandled_in_default_domain(Object *exception)
{
    Call call = { 0 };
    throw_object(exception);
    pack_exception(&call);
    call.is_lost = call.is_lost || !domain_run(domain_default(), raise_copy, &call.parcel);
    parcel_free(&call.parcel);
}
