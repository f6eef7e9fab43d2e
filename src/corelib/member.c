// RuntimeMethodHandle and RuntimeFieldHandle: what reflection asks about members, and does with them.
#include "corelib/icall.h"
#include "domain/proxy.h"
#include "interop/callback.h"
#include "types/dispatch.h"
#include "types/extension.h"
#include "types/resolve.h"
#include "vm/precode.h"

// The class library arranges for the handle to be at one offset in every class of IRuntimeMethodInfo.
Method *method_of_info(Object *info) { return FIELD(Method *, info, METHOD_STUB_VALUE); }

static uint32_t attributes_of(const Method *method) { return method->attributes; }
static uint32_t impl_attributes_of(Object *info) { return method_of_info(info)->impl_attributes; }
static Type *owner_of(const Method *method) { return method->owner; }
static Token token_of(const Method *method) { return method->token; }
static bool has_arguments(const Method *method) { return method->arguments.count; }
static int32_t argument_count(const Method *method) { return (int32_t)method->arguments.count; }
static bool is_generic_definition(const Method *method) { return method_is_generic_definition(method); }
static bool is_typical(Object *info) { return method_typical(method_of_info(info)) == method_of_info(info); }
static bool is_dynamic(const Method *method) { return method->kind == METHOD_DYNAMIC; }
// The class library keeps a collectible method's MethodInfo there, and not in a static field.
static Object *loader_allocator(const void *member)
{
    Slot slot = loader_is_collectible(member) ? slot_for_reference(&loader_heap(member)->allocator_object) : 0;
    return !slot ? NULL : OBSERVE(*(Object **)domain_slot(slot)) ?: domain_slot_fill(slot, object_new(LIBRARY_TYPE("System.Reflection", "LoaderAllocator")));
}

static bool is_collectible(const Method *method) { return loader_is_collectible(method); }
// Whether reflection must refuse the method, because only async code can call it. One that returns a task is not.
static bool is_async_helper(Method *method)
{
    Error ignored;
    const Signature *signature = method->impl_attributes & IMPL_ASYNC ? method_signature(method, &ignored) : NULL;
    return signature && (signature->result->module != known_corelib() ||
                         !text_equal(type_name(signature->result).space ?: "", "System.Threading.Tasks"));
}

static void typical_method(Method *method, Object **out) { give(out, method_handle_object(method_typical(method))); }
static void strip_instantiation(Method *method, Object **out) { give(out, method_handle_object(method->definition)); }

// The class library takes a method with a slot beyond the vtable to be one that nothing overrides.
static int32_t slot_of(Method *method)
{
    uint32_t slot = type_is_interface(method->owner) ? method->index
                    : known_completed(method->owner) ? method_slot(method)
                                                     : NO_SLOT;
    return (int32_t)(slot == NO_SLOT ? type_slot_count(method->owner) + method->index : slot);
}

static void *function_pointer(Method *method)
{
    Error err;
    if (method_is_open(method))
        return throw_new(ERROR_INVALID_OPERATION, "Could not execute the method because either the method itself or "
                                                  "the containing type is not fully instantiated.");
    return method_is_for_native_callers(method) ? OR_THROW(callback_for_static(method, &err), &err)
                                                : method_function_pointer(method);
}

static void construct_instantiation(const Method *method, uint32_t flags, Object **out)
{
    SCOPED_TEXT(text);
    type_format_arguments(&text, method->arguments, flags);
    give(out, string_from_utf8(text_string(&text)));
}

static void list_arguments(const Method *method, Object **out, Bool as_runtime_types)
{
    give(out, type_objects(as_runtime_types ? known_type(KNOWN_RUNTIME_TYPE) : LIBRARY_TYPE("System", "Type"),
                           method->arguments));
}

static Method *on_type(Method *method, Type *type)
{
    while (type && type->definition != method->owner->definition)
        type = type->parent;
    return type && method->kind == METHOD_DEFINED ? method_on(type, method) : method;
}

static Method *on_type_object(Method *method, Object *type) { return on_type(method, type_from_object(type)); }
static Method *definition_on_type_object(Method *method, Object *type)
{
    return on_type_object(method->definition, type);
}

static Method *instantiate(Method *method, TypeArgument owner, Array **types)
{
    method = on_type(method, type_of(owner));
    if (!*types || !(*types)->length)
        return method;
    Type *items[(*types)->length];
    TypeList arguments = { items, (*types)->length }, parameters = method->definition->arguments;
    for (uint32_t i = 0; i < arguments.count; i++)
        items[i] = type_from_object(array_references(*types)[i]);
    for (uint32_t i = 0; i < arguments.count && i < parameters.count; i++)
        if (!type_satisfies(items[i], parameters.items[i], (Generics){ method->owner->arguments, arguments }))
            return throw_new(
                ERROR_VERIFICATION, "Method %s: type argument '%s' violates the constraint of type parameter '%s'.",
                method_display_name(method), type_display_name(items[i]), type_name(parameters.items[i]).name);
    Error err;
    return OR_THROW(method_instantiate(method, arguments, &err), &err);
}

static void invoke(Object **target, void **arguments, Object **signature, Bool constructs, Object **out)
{
    Error err;
    Object *result;
    Method *stub = invoke_stub(MEMBER(Method *, *signature, "_pMethod"), constructs, &err);
    if (OR_THROW(stub && call_managed(stub, ARGUMENTS(*target, arguments), &result, &err), &err))
        give(out, result);
}

static Array *describe_clauses(Object *body, const IlBody *il)
{
    Array *clauses = array_of(LIBRARY_TYPE("System.Reflection", "ExceptionHandlingClause"), il->clause_count);
    for (uint32_t i = 0; clauses && i < il->clause_count; i++) {
        const IlClause *clause = &il->clauses[i];
        Object *object = object_new(LIBRARY_TYPE("System.Reflection", "RuntimeExceptionHandlingClause"));
        if (!object)
            return NULL;
        SET_MEMBER(object, "_methodBody", body);
        MEMBER(uint32_t, object, "_flags") = clause->kind;
        MEMBER(uint32_t, object, "_tryOffset") = clause->try_start;
        MEMBER(uint32_t, object, "_tryLength") = clause->try_length;
        MEMBER(uint32_t, object, "_handlerOffset") = clause->handler_start;
        MEMBER(uint32_t, object, "_handlerLength") = clause->handler_length;
        MEMBER(uint32_t, object, "_catchMetadataToken") = clause->kind == CLAUSE_FILTER ? 0 : clause->catch_type;
        MEMBER(uint32_t, object, "_filterOffset") = clause->kind == CLAUSE_FILTER ? clause->filter_start : 0;
        array_set(clauses, i, object);
    }
    return clauses;
}

static Array *describe_locals(const MethodBody *body)
{
    Array *locals = array_of(LIBRARY_TYPE("System.Reflection", "LocalVariableInfo"), body->local_count);
    for (uint32_t i = 0; locals && i < body->local_count; i++) {
        Object *object = object_new(LIBRARY_TYPE("System.Reflection", "RuntimeLocalVariableInfo"));
        if (!object)
            return NULL;
        SET_MEMBER(object, "_type", type_object(body->locals[i].type));
        MEMBER(uint32_t, object, "_localIndex") = i;
        MEMBER(bool, object, "_isPinned") = body->locals[i].is_pinned;
        array_set(locals, i, object);
    }
    return locals;
}

static void describe_body(Method *method, UNUSED TypeArgument owner, Object **out)
{
    Error err;
    Arena scratch = { 0 };
    MethodBody body;
    bool has_body = method_has_il(method) && OR_THROW(method_read_body(method, &scratch, &body, &err), &err);
    Object *object = has_body ? object_new(LIBRARY_TYPE("System.Reflection", "RuntimeMethodBody")) : NULL;
    if (object) {
        SET_MEMBER(object, "_IL", array_from_bytes(body.il.code));
        SET_MEMBER(object, "_exceptionHandlingClauses", describe_clauses(object, &body.il));
        SET_MEMBER(object, "_localVariables", describe_locals(&body));
        MEMBER(Token, object, "_localSignatureMetadataToken") = body.il.locals;
        MEMBER(uint32_t, object, "_maxStackSize") = body.il.max_stack;
        MEMBER(bool, object, "_initLocals") = body.il.init_locals;
    }
    give(out, object);
    arena_release(&scratch);
}

static const char *name_of_field(const Field *field) { return field_name(field); }
static uint32_t field_attributes(const Field *field) { return field->attributes; }
static Type *field_owner(const Field *field) { return field->owner; }
static Token field_token(const Field *field) { return field->token; }
static Field *field_on_type(Field *field, Type *type)
{
    return type->definition == field->owner->definition ? field_on(type, field) : field;
}
static Field *field_of_info(const Object *info) { return MEMBER(Field *, info, "m_fieldHandle"); }
// The class library's fast path assumes that static structs are boxed, and knows nothing of proxies.
static bool has_fast_path(const Object *info)
{
    const Field *field = field_of_info(info);
    return !field_is_static(field) && !field->owner->is_by_reference;
}
static uint32_t instance_offset(const Object *info) { return field_of_info(info)->offset; }

// `data` is where the instance's fields start.
static void *locate(Field *field, uint8_t *data, Type **type)
{
    Error err;
    if (!(*type = OR_THROW(field_type(field, &err), &err)))
        return NULL;
    if (!field_is_static(field))
        return data + field->offset;
    void *address = static_field_address(field, &err);
    if (!address && err.kind == ERROR_THROWN) { // reflection wraps what a class constructor throws
        Object *wrapper = object_new(LIBRARY_TYPE("System.Reflection", "TargetInvocationException"));
        if (!wrapper)
            return NULL;
        if (call_managed(type_find_method(wrapper->type, ".ctor", 1), ARGUMENTS(wrapper, err.thrown), NULL, &err))
            error_set_thrown(&err, wrapper);
    }
    return OR_THROW(address, &err);
}

static void read_field(Field *field, uint8_t *data, Object **out)
{
    Error err;
    Type *type;
    void *address = locate(field, data, &type);
    if (address && type->kind == ELEMENT_PTR)
        OR_THROW(call_managed(LIBRARY_METHOD("System.Reflection", "Pointer", "Box", 2),
                              ARGUMENTS(*(void **)address, type_object(type)), out, &err),
                 &err);
    else if (address)
        give(out, object_box(type, address));
}

// .NET Framework lets reflection write to a static readonly field at any time.
static bool is_settled(const Field *field)
{
    return field_is_static(field) && (field->attributes & FIELD_INIT_ONLY) && !program_is_for_framework() &&
           !domain_current()->has_framework_rules &&
           (!field->owner->has_initializer || *(bool *)domain_slot(field->owner->initialized_slot));
}

static void store_boxed(void *address, Type *type, Object *value)
{
    if (type_is_pointer(type))
        *(void **)address = !value                       ? NULL
                            : type_is_value(value->type) ? *(void **)object_data(value)
                                                         : MEMBER(void *, value, "_ptr");
    else
        object_unbox_into(address, type, value);
}

static void write_field(Field *field, uint8_t *data, Object *value)
{
    Type *type;
    void *address = locate(field, data, &type);
    if (address && is_settled(field))
        throw_new(ERROR_FIELD_ACCESS, "Cannot set initonly static field '%s' after type '%s' is initialized.",
                  field_name(field), type_display_name(field->owner));
    else if (address)
        store_boxed(address, type, value);
}

static uint8_t *data_or_null(const Object *object) { return object ? object_data(object) : NULL; }

typedef struct {
    uint8_t *address;
    TypeHandle type;
} TypedReference;

// Unlike with an object, the class library has not checked that the reference is to something that has the field.
static bool find_referenced_data(const TypedReference *reference, const Field *field, uint8_t **out)
{
    Type *type = type_from_handle(reference->type);
    *out = type_is_reference(type) ? data_or_null(*(Object **)reference->address) : reference->address;
    if (!type_is_assignable(type, field->owner))
        return throw_new(ERROR_ARGUMENT, "Object type cannot be converted to target type.");
    return *out || field_is_static(field) || throw_kind(ERROR_NULL_REFERENCE);
}

// Widens a primitive, and refuses what does not fit.
static bool convert_value(Object *type, Object **value)
{
    Error err;
    return OR_THROW(
        call_managed(LIBRARY_METHOD("System", "RuntimeType", "CheckValue", 4), ARGUMENTS(type, value), NULL, &err),
        &err);
}

static bool is_remote(const Field *field, const Object *instance)
{
    return !field_is_static(field) && instance->type->is_proxy;
}

// `value` is NULL for a read.
static void access_remotely(Field *field, Object *proxy, Object **value, Object **out)
{
    Error err;
    Method *accessor = proxy_field_accessor(field, value, &err),
           *stub = accessor ? invoke_stub(accessor, false, &err) : NULL;
    if (!OR_THROW(stub, &err))
        return;
    void *argument = value;
    if (value && !type_is_reference(field->type)) {
        Object *room = object_new(known_completed(type_is_value(field->type) ? field->type : known_type(KNOWN_INTPTR)));
        if (!room)
            return;
        store_boxed(argument = object_data(room), field->type, *value);
    }
    Object *result;
    if (OR_THROW(call_managed(stub, ARGUMENTS(proxy, &argument), &result, &err), &err) && out)
        give(out, result);
}

// Once the class library hears that the class is initialized, it reaches an instance field by itself.
static void get_value(Field *field, Object **instance, UNUSED TypeArgument type, UNUSED TypeArgument owner,
                      Bool *is_initialized, Object **out)
{
    *is_initialized = !field_is_static(field);
    is_remote(field, *instance) ? access_remotely(field, *instance, NULL, out)
                                : read_field(field, data_or_null(*instance), out);
}
static void set_value(Field *field, Object **instance, Object **value, UNUSED TypeArgument type,
                      UNUSED TypeArgument owner, Bool *is_initialized)
{
    *is_initialized = !field_is_static(field);
    is_remote(field, *instance) ? access_remotely(field, *instance, value, NULL)
                                : write_field(field, data_or_null(*instance), *value);
}
static void get_value_direct(Field *field, const TypedReference *reference, UNUSED TypeArgument type,
                             UNUSED TypeArgument owner, Object **out)
{
    uint8_t *data;
    if (find_referenced_data(reference, field, &data))
        read_field(field, data, out);
}
static void set_value_direct(Field *field, const TypedReference *reference, Object **value, TypeArgument type)
{
    uint8_t *data;
    if (find_referenced_data(reference, field, &data) && (!*value || convert_value(*type.object, value)))
        write_field(field, data, *value);
}
static void field_reference(const Field *field, Object **instance, void **out)
{
    *out = object_data(*instance) + field->offset;
}

static Bool field_data_info(Field *field, const void **address, uint32_t *size)
{
    Error err;
    if (!(field->attributes & FIELD_HAS_RVA) || !(*address = OR_THROW(field_data(field, &err), &err)))
        return false;
    *size = type_value_size(field->type);
    return true;
}

const Icall member_icalls[] = {
    ICALL("RuntimeMethodHandle", "GetAttributes", attributes_of),
    ICALL("RuntimeMethodHandle", "GetImplAttributes", impl_attributes_of),
    ICALL("RuntimeMethodHandle", "GetMethodTable", owner_of),
    ICALL("RuntimeMethodHandle", "GetSlot", slot_of),
    ICALL("RuntimeMethodHandle", "GetMethodDef", token_of),
    ICALL("RuntimeMethodHandle", "GetUtf8NameInternal", method_name),
    ICALL("RuntimeMethodHandle", "HasMethodInstantiation", has_arguments),
    ICALL("RuntimeMethodHandle", "GetGenericParameterCount", argument_count),
    ICALL("RuntimeMethodHandle", "IsGenericMethodDefinition", is_generic_definition),
    ICALL("RuntimeMethodHandle", "IsTypicalMethodDefinition", is_typical),
    ICALL("RuntimeMethodHandle", "IsDynamicMethod", is_dynamic),
    ICALL("RuntimeMethodHandle", "IsAsyncMethod", is_async_helper),
    ICALL("RuntimeMethodHandle", "IsConstructor", method_is_constructor),
    ICALL("RuntimeMethodHandle", "GetStubIfNeededInternal", on_type_object),
    ICALL("RuntimeMethodHandle", "GetMethodFromCanonical", definition_on_type_object),
    QCALL("RuntimeMethodHandle_GetStubIfNeededSlow", instantiate),
    QCALL("RuntimeMethodHandle_GetNativeCode", method_precode), // only to tell methods apart in events
    QCALL("RuntimeMethodHandle_GetFunctionPointer", function_pointer),
    ICALL("RuntimeMethodHandle", "IsCollectible", is_collectible),
    QCALL("RuntimeMethodHandle_ConstructInstantiation", construct_instantiation),
    QCALL("RuntimeMethodHandle_GetMethodInstantiation", list_arguments),
    QCALL("RuntimeMethodHandle_GetTypicalMethodDefinition", typical_method),
    QCALL("RuntimeMethodHandle_StripMethodInstantiation", strip_instantiation),
    QCALL("RuntimeMethodHandle_GetMethodBody", describe_body),
    QCALL("RuntimeMethodHandle_InvokeMethod", invoke),
    QCALL("RuntimeMethodHandle_IsCAVisibleFromDecoratedType", icall_one), // accessibility is not enforced
    ICALL("RuntimeFieldHandle", "GetUtf8NameInternal", name_of_field),
    ICALL("RuntimeFieldHandle", "GetAttributes", field_attributes),
    ICALL("RuntimeFieldHandle", "GetApproxDeclaringMethodTable", field_owner),
    ICALL("RuntimeFieldHandle", "GetToken", field_token),
    ICALL("RuntimeFieldHandle", "GetStaticFieldForGenericType", field_on_type),
    ICALL("RuntimeFieldHandle", "IsFastPathSupported", has_fast_path),
    ICALL("RuntimeFieldHandle", "GetInstanceFieldOffset", instance_offset),
    ICALL("RuntimeFieldHandle", "AcquiresContextFromThis", icall_zero), // no field is shared between instantiations
    QCALL("RuntimeFieldHandle_GetValue", get_value),
    QCALL("RuntimeFieldHandle_SetValue", set_value),
    QCALL("RuntimeFieldHandle_GetValueDirect", get_value_direct),
    QCALL("RuntimeFieldHandle_SetValueDirect", set_value_direct),
    QCALL("RuntimeFieldHandle_GetFieldDataReference", field_reference),
    QCALL("RuntimeFieldHandle_GetRVAFieldInfo", field_data_info),
    // Nothing is unloaded, so nothing needs keeping alive.
    ICALL("RuntimeMethodHandle", "GetLoaderAllocatorInternal", loader_allocator),
    ICALL("RuntimeFieldHandle", "GetLoaderAllocatorInternal", loader_allocator),
    END_OF_ROWS,
};
