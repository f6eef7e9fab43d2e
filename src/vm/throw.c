// Between Errors and managed exceptions, and calls from C into managed code.
#include "types/dispatch.h"
#include "vm/abort.h"
#include "vm/domain.h"
#include "vm/exception.h"
#include "vm/precode.h"
#include "vm/stubs.h"
#include <stdarg.h>
#include <stdio.h>

void *throw_object(Object *exception)
{
    thread_context.pending = exception;
    return NULL;
}

void *throw_error(Error *err) { return throw_object(exception_from_error(err)); }

void *throw_kind(ErrorKind kind)
{
    Error err;
    error_set_kind(&err, kind);
    return throw_error(&err);
}

void *throw_new(ErrorKind kind, const char *format, ...)
{
    Error err;
    error_set_kind(&err, kind);
    va_list args;
    va_start(args, format);
    vsnprintf(err.message, sizeof err.message, format, args);
    va_end(args);
    return throw_error(&err);
}

void *throw_out_of_memory(void)
{
    Handle *preallocated = domain_current()->out_of_memory;
    if (!preallocated)
        fatal("out of memory");
    if (domain_current()->has_memory_limit)
        domain_terminate(domain_current(), "it exceeded its memory limit");
    SET_FIELD(preallocated->target, EXCEPTION_TRACE, NULL);
    return throw_object(preallocated->target);
}

bool error_set_thrown(Error *err, Object *exception)
{
    error_set_kind(err, ERROR_THROWN);
    err->thrown = exception;
    return false;
}

bool error_take_pending(Error *err)
{
    error_set_thrown(err, thread_context.pending);
    thread_context.pending = NULL;
    return false;
}

static void set_subject(Object *exception, const char *subject)
{
    static const char *const holders[] = KNOWN_EXCEPTION_SUBJECT_FIELDS;
    for (Type *type = exception->type; type; type = type->parent)
        for (size_t i = 0; i < COUNT_OF(holders); i++) {
            Field *field = type_find_field(type, holders[i]);
            if (field)
                return gc_store(object_data(exception) + field->offset, string_from_utf8(subject));
        }
}

Object *exception_from_error(Error *err)
{
    enum { MAX_NESTING = 8 };
    static _Thread_local int nesting;
    if (err->kind == ERROR_THROWN)
        return err->thrown;
    // The class library itself is broken, so there is nothing to throw with.
    if (nesting == MAX_NESTING)
        fatal("%s: %s", error_exception_name(err->kind), err->message);
    thread_context.pending = NULL;
    Type *type =
        known_completed(known_type_named(error_exception_namespace(err->kind), error_exception_name(err->kind)));
    Object *exception = object_new(type);
    Error failure;
    nesting++;
    if (exception && !call_managed(type_default_constructor(type), ARGUMENTS(exception), NULL, &failure))
        throw_error(&failure);
    nesting--;
    if (exception && !exception_is_pending() && err->message[0])
        SET_FIELD(exception, EXCEPTION_MESSAGE, string_from_utf8(err->message));
    if (exception && !exception_is_pending() && err->subject[0])
        set_subject(exception, err->subject);
    if (!exception_is_pending())
        return exception;
    error_take_pending(&failure);
    return failure.thrown;
}

static void *call(void *code, const Arguments *arguments, Boundary *boundary)
{
    boundary->outer = thread_context.boundary;
    thread_context.boundary = boundary;
    void *result = stub_call_managed(code, arguments, boundary);
    thread_context.boundary = boundary->outer;
    return result;
}

static bool call_code(void *code, const Arguments *arguments, void *result, Error *err)
{
    if (!code)
        return false;
    Boundary boundary = { 0 };
    void *value = call(code, arguments, &boundary);
    if (result)
        *(void **)result = boundary.caught ? NULL : value;
    return !boundary.caught || error_set_thrown(err, boundary.caught);
}

bool call_managed(Method *method, Arguments arguments, void *result, Error *err)
{
    if (domain_is_halted())
        return error_set_thrown(err, domain_current()->out_of_memory->target);
    return call_code(method_prepare(method, err), &arguments, result, err);
}

bool call_virtual(Method *method, Arguments arguments, void *result, Error *err)
{
    Method *target = dispatch_resolve(((const Object *)arguments.items[0])->type, method, err);
    return target && call_code(method_prepare_boxed(target, err), &arguments, result, err);
}

bool call_entry(Method *method, Arguments arguments, void *result, Error *err)
{
    Object *caught = NULL;
    const Signature *signature = method_signature(method, err);
    if (!signature)
        return false;
    arguments.items[signature->count - 1] = &caught;
    return call_managed(method, arguments, result, err) && (!caught || error_set_thrown(err, caught));
}

void boundary_conclude(const Boundary *outermost)
{
    if (outermost->caught && !exception_is_abort(outermost->caught) && domain_ends_with_process(domain_current()))
        abort(); // it was reported in the first pass
}

void *call_outermost(Method *method, Arguments arguments)
{
    Boundary boundary = { .is_outermost = true };
    void *result = call(method_precode(method), &arguments, &boundary);
    boundary_conclude(&boundary);
    return result;
}
