// cloister.h, but for the module table and the way out, which vm/ has.
#include "cloister.h"
#include "domain/proxy.h"
#include "domain/unload.h"
#include "host/host.h"
#include "interop/callback.h"
#include "types/extension.h"
#include "vm/exception.h"

struct CloisterObject {
    Domain *domain;
    Handle *handle;
};

static CloisterError *error_value(const Error *err, const char *details)
{
    SCOPED_TEXT(type);
    SCOPED_TEXT(line);
    if (err->kind == ERROR_THROWN)
        text_add(&type, err->subject);
    else
        text_format(&type, "%s.%s", error_exception_namespace(err->kind), error_exception_name(err->kind));
    text_format(&line, "%s: %s", type.chars, err->message);
    CloisterError *error = memory_new(sizeof *error);
    *error = (CloisterError){ memory_copy_text(type.chars), memory_copy_text(err->message),
                              memory_copy_text(details ?: line.chars) };
    return error;
}

void cloister_error_free(CloisterError *error)
{
    if (!error)
        return;
    free((void *)error->type);
    free((void *)error->message);
    free((void *)error->details);
    free(error);
}

static CloisterError *enter(CloisterDomain *domain, void (*body)(void *), void *argument)
{
    Error err;
    SCOPED_TEXT(details);
    return host_enter((Domain *)domain, body, argument, &err, &details) ? NULL : error_value(&err, details.chars);
}

static bool start(const CloisterOptions *options, App *app, Error *err)
{
    if (!(options->app ? app_describe(app, options->app, err)
                       : app_describe_component(app, options->base_directory ?: ".", err)))
        return false;
    for (const char *const *pair = options->properties; pair && pair[0]; pair += 2)
        app_set_property(app, pair[0], pair[1]);
    if (!host_start(app, true, err))
        return false;
    if (!options->app)
        binder_add_directory(binder_default_context(), app->directory);
    return true;
}

CloisterError *cloister_start(const CloisterOptions *options)
{
    Error err;
    App app = { .options.runtime_config = options ? options->runtime_config : NULL };
    bool ok = start(options ?: &(CloisterOptions){ 0 }, &app, &err);
    app_free(&app);
    return ok ? NULL : error_value(&err, NULL);
}

CloisterError *cloister_stop(void)
{
    Error err;
    return host_stop(&err) ? NULL : error_value(&err, NULL);
}

typedef struct {
    DomainOptions options;
    Domain *domain;
} Creation;

static void create_domain(void *argument)
{
    Creation *creation = argument;
    Object *proxy = creation->options.name ? domain_create(&creation->options)
                                           : throw_new(ERROR_ARGUMENT_NULL, "A domain needs a name.");
    if (proxy)
        domain_retain(creation->domain = domain_of(proxy));
}

CloisterError *cloister_create_domain(const char *name, const CloisterDomainOptions *options, CloisterDomain **domain)
{
    enum { NANOSECONDS_PER_MILLISECOND = 1000000 };
    CloisterDomainOptions given = options ? *options : (CloisterDomainOptions){ 0 };
    Creation creation = { .options = { .name = name,
                                       .base_directory = given.base_directory,
                                       .memory_limit = given.memory_limit,
                                       .processor_nanoseconds =
                                           given.cpu_milliseconds * NANOSECONDS_PER_MILLISECOND } };
    CloisterError *error = enter(NULL, create_domain, &creation);
    *domain = (CloisterDomain *)creation.domain;
    return error;
}

static void unload_domain(void *domain) { domain_request_unload(domain ?: domain_default()); }

CloisterError *cloister_unload_domain(CloisterDomain *domain)
{
    CloisterError *error =
        domain && OBSERVE(((Domain *)domain)->state) == DOMAIN_GONE ? NULL : enter(NULL, unload_domain, domain);
    if (!error)
        domain_release((Domain *)domain);
    return error;
}

// Calls a method of Cloister.Embedding, unless an exception is pending.
static void *ask(Method *method, Arguments arguments)
{
    Error err;
    void *result = NULL;
    return exception_is_pending() || call_managed(method, arguments, &result, &err) ? result : throw_error(&err);
}

static String *string_or_null(const char *text) { return text ? string_from_utf8(text) : NULL; }

static void load(void *path) { ask(OWN_METHOD("Embedding", "Load"), ARGUMENTS(string_or_null(path))); }

CloisterError *cloister_load(CloisterDomain *domain, const char *path) { return enter(domain, load, (void *)path); }

static Object *to_managed(const CloisterValue *value)
{
    switch (value->kind) {
    case CLOISTER_NULL:
        return NULL;
    case CLOISTER_BOOL:
        return object_box(known_type(KNOWN_BOOLEAN), &value->boolean);
    case CLOISTER_INTEGER:
        return object_box(known_complete(KNOWN_INT64), &value->integer);
    case CLOISTER_REAL:
        return object_box(known_complete(KNOWN_DOUBLE), &value->real);
    case CLOISTER_STRING:
        return (Object *)string_or_null(value->string);
    case CLOISTER_OBJECT:
        return !value->object ? NULL
               : value->object->domain == domain_current()
                   ? value->object->handle->target
                   : throw_new(ERROR_ARGUMENT, "An object of domain '%s' cannot be passed to domain '%s'.",
                               value->object->domain->name, domain_current()->name);
    default:
        return throw_new(ERROR_ARGUMENT, "An argument's kind is %d, which is no CloisterKind.", value->kind);
    }
}

// Managed code has widened every number.
static CloisterValue to_native(Object *object)
{
    if (!object)
        return (CloisterValue){ .kind = CLOISTER_NULL };
    if (object->type == known_type(KNOWN_STRING)) {
        SCOPED_TEXT(text);
        text_add_string(&text, (String *)object);
        return (CloisterValue){ CLOISTER_STRING, .string = memory_copy_text(text_string(&text)) };
    }
    switch (object->type->kind) {
    case ELEMENT_BOOLEAN:
        return (CloisterValue){ CLOISTER_BOOL, .boolean = *object_data(object) };
    case ELEMENT_I8:
        return (CloisterValue){ CLOISTER_INTEGER, .integer = *(int64_t *)object_data(object) };
    case ELEMENT_R8:
        return (CloisterValue){ CLOISTER_REAL, .real = *(double *)object_data(object) };
    default: {
        CloisterObject *held = memory_new(sizeof *held);
        *held = (CloisterObject){ domain_current(), handle_new(domain_current()->heap, HANDLE_STRONG, object) };
        domain_retain(held->domain);
        return (CloisterValue){ CLOISTER_OBJECT, .object = held };
    }
    }
}

void cloister_release(CloisterValue *result)
{
    if (result->kind == CLOISTER_STRING)
        free((void *)result->string);
    if (result->kind == CLOISTER_OBJECT && result->object) {
        domain_drop_handle(result->object->domain, result->object->handle);
        free(result->object);
    }
    *result = (CloisterValue){ .kind = CLOISTER_NULL };
}

typedef struct {
    const char *type, *method;
    const CloisterObject *target;
    const CloisterValue *arguments;
    size_t count;
    CloisterValue *result;
} Call;

static void invoke(void *argument)
{
    const Call *call = argument;
    Array *arguments = array_of(known_type(KNOWN_OBJECT), call->count);
    for (size_t i = 0; i < call->count && !exception_is_pending(); i++)
        array_set(arguments, i, to_managed(&call->arguments[i]));
    Object *result = ask(OWN_METHOD("Embedding", "Call"),
                         ARGUMENTS(string_or_null(call->type), call->target ? call->target->handle->target : NULL,
                                   string_or_null(call->method), arguments));
    if (call->result)
        *call->result = to_native(result);
}

static CloisterError *call_in(CloisterDomain *domain, Call call)
{
    CloisterValue result = { .kind = CLOISTER_NULL }, *out = call.result; // which may be one of the arguments
    call.result = out ? &result : NULL;
    CloisterError *error = enter(domain, invoke, &call);
    if (out)
        *out = result;
    return error;
}

CloisterError *cloister_new(CloisterDomain *domain, const char *type, const CloisterValue *arguments, size_t count,
                            CloisterValue *result)
{
    return cloister_call_static(domain, type, ".ctor", arguments, count, result);
}

CloisterError *cloister_call(CloisterObject *object, const char *method, const CloisterValue *arguments, size_t count,
                             CloisterValue *result)
{
    return call_in(object ? (CloisterDomain *)object->domain : NULL,
                   (Call){ NULL, method, object, arguments, count, result });
}

CloisterError *cloister_call_static(CloisterDomain *domain, const char *type, const char *method,
                                    const CloisterValue *arguments, size_t count, CloisterValue *result)
{
    return call_in(domain, (Call){ type, method, NULL, arguments, count, result });
}

typedef struct {
    const char *type, *method;
    void *function;
} Lookup;

static void look_up(void *argument)
{
    Error err;
    Lookup *lookup = argument;
    Method *method = ask(OWN_METHOD("Embedding", "FindStatic"),
                         ARGUMENTS(string_or_null(lookup->type), string_or_null(lookup->method)));
    if (method)
        lookup->function = callback_for_static(method, &err) ?: throw_error(&err);
}

CloisterError *cloister_function_pointer(CloisterDomain *domain, const char *type, const char *method, void **function)
{
    Lookup lookup = { type, method, NULL };
    CloisterError *error = enter(domain, look_up, &lookup);
    *function = lookup.function;
    return error;
}
