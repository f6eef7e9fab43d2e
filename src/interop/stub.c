#include "interop/stub.h"
#include "types/journal.h"
#include "vm/abort.h"
#include "vm/exception.h"

typedef struct {
    void *subject;
    Method *stub;
    uintptr_t kind; // a whole word, so that no padding carries stack contents into the loader heap
} StubEntry;

StubSubject stub_subject(StubKind kind)
{
    switch (kind) {
    case STUB_OPEN_DELEGATE:
    case STUB_MULTICAST:
    case STUB_DELEGATE_ENTRY:
        return SUBJECT_TYPE;
    case STUB_NATIVE_DELEGATE:
    case STUB_ALLOCATE:
    case STUB_FIELD_LOAD:
    case STUB_FIELD_STORE:
        return SUBJECT_OTHER;
    default:
        return SUBJECT_METHOD;
    }
}

static Method *find_stub(StubKind kind, const void *subject)
{
    LOADER_LOCKED;
    TableProbe probe = table_probe(&loader_heap(subject)->stubs, hash_pointer(kind, subject));
    for (StubEntry *entry; (entry = table_next(&probe));)
        if (entry->subject == subject && entry->kind == kind)
            return entry->stub;
    return NULL;
}

Method *stub_for(StubKind kind, void *subject, Method *(*make)(void *, Error *), Error *err)
{
    Method *stub = find_stub(kind, subject);
    if (stub || !(stub = make(subject, err)))
        return stub;
    LOADER_LOCKED;
    Method *first = find_stub(kind, subject);
    if (first)
        return first;
    table_add(&loader_heap(subject)->stubs, loader_arena(subject), hash_pointer(kind, subject),
              loader_copy(subject, &(StubEntry){ subject, stub, kind }, sizeof(StubEntry)));
    journal_note(EVENT_STUB, subject, kind);
    return stub;
}

Signature *signature_make(const void *near, Type *result, uint32_t count, Type *const *params)
{
    return signature_new(near, SIG_DEFAULT, result, params, count);
}

Signature *signature_as_static(Method *method, Error *err)
{
    Signature *signature = method_signature(method, err);
    if (!signature || !signature_has_this(signature))
        return signature;
    return signature_with_first(method, signature,
                                type_is_value(method->owner) ? type_byref_to(method->owner) : method->owner);
}

Method *library_method(const char *space, const char *type, const char *name, int param_count)
{
    Method *method = type_find_method(known_completed(known_type_named(space, type)), name, param_count);
    if (!method)
        fatal("the class library has no method %s.%s.%s", space, type, name);
    return method;
}

void body_forward_to_runtime(Method *method, const Signature *signature, const void *const *function)
{
    IlBuilder il = { .near = method };
    il_emit_arguments(&il, 0, signature_argument_count(signature));
    il_emit_runtime_address(&il, function);
    il_emit(&il, IL_LDIND_I);
    il_emit_runtime_calli(&il, signature);
    il_emit(&il, IL_RET);
    PUBLISH(method->body, il_finish(&il));
}

void body_forward_to_method(Method *method, Method *target)
{
    IlBuilder il = { .near = method };
    il_emit_arguments(&il, 0, target->signature->count);
    il_emit_method(&il, IL_CALL, target);
    il_emit(&il, IL_RET);
    PUBLISH(method->body, il_finish(&il));
}

static void throw_message(ErrorKind kind, const char *message) { throw_new(kind, "%s", message); }

void body_throw(Method *method, ErrorKind kind, const char *message)
{
    IlBuilder il = { .near = method };
    il_emit_int(&il, IL_LDC_I4, kind);
    il_emit_pointer(&il, loader_copy(method, message, strlen(message) + 1));
    il_emit_runtime_call(&il, throw_message,
                         SIGNATURE(known_type(KNOWN_VOID), known_type(KNOWN_INT32), known_type(KNOWN_INTPTR)));
    il_emit(&il, IL_LDNULL);
    il_emit(&il, IL_THROW);
    PUBLISH(method->body, il_finish(&il));
}

static void emit_monitor_call(IlBuilder *il, Method *method, KnownMethod action)
{
    if (method_is_static(method)) {
        il_emit_type(il, IL_LDTOKEN, method->owner);
        il_emit_method(il, IL_CALL, library_method("System", "Type", "GetTypeFromHandle", 1));
    } else {
        il_emit_arguments(il, 0, 1);
    }
    il_emit_method(il, IL_CALL, known_method(action));
}

void body_outliving_abort(Method *method, const Signature *signature)
{
    IlBuilder il = { .near = method };
    IlLabel done = il_label(&il);
    const Signature *nothing = signature_make(method, known_type(KNOWN_VOID), 0, NULL);
    il_emit_runtime_call(&il, abort_cancel, nothing); // one that came too late for the last call
    uint32_t try_start = il.code.count;
    il_emit_arguments(&il, 0, signature_argument_count(signature));
    il_emit_method(&il, IL_CALL, method_twin(method, NULL));
    il_emit_branch(&il, IL_LEAVE, done);
    uint32_t handler_start = il.code.count;
    il_emit(&il, IL_POP);
    il_emit_runtime_call(&il, abort_cancel, nothing);
    il_end_catch(&il, try_start, handler_start, known_type(KNOWN_ABORT_EXCEPTION), done);
    il_bind(&il, done);
    il_emit(&il, IL_RET);
    PUBLISH(method->body, il_finish(&il));
}

void body_synchronized(Method *method, const Signature *signature)
{
    IlBuilder il = { .near = method };
    bool has_result = signature->result->kind != ELEMENT_VOID;
    uint32_t result = has_result ? il_local(&il, signature->result, false) : 0;
    IlLabel done = il_label(&il);
    emit_monitor_call(&il, method, KNOWN_MONITOR_ENTER);
    uint32_t try_start = il.code.count;
    il_emit_arguments(&il, 0, signature_argument_count(signature));
    il_emit_method(&il, IL_CALL, method_twin(method, NULL));
    if (has_result)
        il_emit_int(&il, IL_STLOC, result);
    il_emit_branch(&il, IL_LEAVE, done);
    uint32_t handler_start = il.code.count;
    emit_monitor_call(&il, method, KNOWN_MONITOR_EXIT);
    il_end_finally(&il, try_start, handler_start);
    il_bind(&il, done);
    if (has_result)
        il_emit_int(&il, IL_LDLOC, result);
    il_emit(&il, IL_RET);
    PUBLISH(method->body, il_finish(&il));
}

static void emit_boxed_result(IlBuilder *il, Type *type)
{
    if (type->kind == ELEMENT_VOID)
        return il_emit(il, IL_LDNULL);
    if (type_is_byref(type))
        il_emit_type(il, IL_LDOBJ, type = type->element);
    if (type->kind == ELEMENT_PTR) {
        il_emit_type(il, IL_LDTOKEN, type);
        il_emit_method(il, IL_CALL, library_method("System", "Type", "GetTypeFromHandle", 1));
        il_emit_method(il, IL_CALL, library_method("System.Reflection", "Pointer", "Box", 2));
    } else {
        il_emit_type(il, IL_BOX, type->kind == ELEMENT_FNPTR ? known_type(KNOWN_INTPTR) : type);
    }
}

void emit_indirect_arguments(IlBuilder *il, const Signature *signature)
{
    for (uint32_t i = 0; i < signature->count; i++) {
        il_emit_arguments(il, 1, 2);
        il_emit_int(il, IL_LDC_I4, (int64_t)(i * sizeof(void *)));
        il_emit(il, IL_ADD);
        il_emit(il, IL_LDIND_I);
        if (!type_is_byref(signature->params[i]))
            il_emit_type(il, IL_LDOBJ, signature->params[i]);
    }
}

static Method *make_invoker(Method *method, bool constructs, Error *err)
{
    Signature *signature = method_signature(method, err);
    if (!signature)
        return NULL;
    IlBuilder il = { .near = method };
    bool has_target = signature_has_this(signature) && !constructs,
         unboxes = has_target && type_is_value(method->owner);
    il_emit_arguments(&il, 0, has_target);
    if (unboxes)
        il_emit_type(&il, IL_UNBOX, method->owner);
    emit_indirect_arguments(&il, signature);
    il_emit_method(&il, constructs ? IL_NEWOBJ : has_target && !unboxes ? IL_CALLVIRT : IL_CALL, method);
    emit_boxed_result(&il, constructs ? method->owner : signature->result);
    il_emit(&il, IL_RET);
    Type *object = known_type(KNOWN_OBJECT);
    return il_finish_stub(&il, object, "Invoke", SIGNATURE(object, object, known_type(KNOWN_INTPTR)));
}

static Method *make_call_invoker(void *method, Error *err) { return make_invoker(method, false, err); }
static Method *make_new_invoker(void *method, Error *err) { return make_invoker(method, true, err); }

Method *invoke_stub(Method *method, bool constructs, Error *err)
{
    return stub_for(constructs ? STUB_CONSTRUCT : STUB_INVOKE, method,
                    constructs ? make_new_invoker : make_call_invoker, err);
}

static Method *make_allocator(void *subject, UNUSED Error *err)
{
    IlBuilder il = { .near = subject };
    Signature *signature = SIGNATURE(known_type(KNOWN_OBJECT), known_type(KNOWN_INTPTR));
    il_emit_arguments(&il, 0, 1);
    il_emit_runtime_call(&il, object_new, signature);
    il_emit(&il, IL_RET);
    return il_finish_stub(&il, known_type(KNOWN_OBJECT), "Allocate", signature);
}

Method *allocate_stub(void)
{
    Error ignored;
    return stub_for(STUB_ALLOCATE, NULL, make_allocator, &ignored);
}

uint32_t emit_argument_addresses(IlBuilder *il, Type *const *params, uint32_t count)
{
    uint32_t addresses = il_local(il, known_type(KNOWN_INTPTR), false);
    il_emit_int(il, IL_LDC_I4, (int64_t)((count + 1) * sizeof(void *)));
    il_emit(il, IL_LOCALLOC);
    il_emit_int(il, IL_STLOC, addresses);
    for (uint32_t i = 0; i < count; i++) {
        il_emit_int(il, IL_LDLOC, addresses);
        il_emit_int(il, IL_LDC_I4, (int64_t)(i * sizeof(void *)));
        il_emit(il, IL_ADD);
        il_emit_int(il, type_is_byref(params[i]) ? IL_LDARG : IL_LDARGA, i + 1);
        il_emit(il, IL_STIND_I);
    }
    return addresses;
}
