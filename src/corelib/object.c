// Objects, casts, strings, value types and RuntimeHelpers.
#include "corelib/icall.h"
#include "types/dispatch.h"
#include "vm/helpers.h"
#include "vm/precode.h"

static int32_t get_hash_code(Object **object) { return *object ? (int32_t)object_hash(*object) : 0; }
static bool content_equals(Object *a, Object *b) { return !memcmp(object_data(a), object_data(b), a->type->data_size); }

static void allocate_clone(Object **object)
{
    Type *type = (*object)->type;
    uint32_t length = type->flags & TYPE_HAS_COMPONENT_SIZE ? ((Array *)*object)->length : 0;
    give(object, gc_allocate(&thread_context.allocator, type, length) ?: throw_out_of_memory());
}

static bool has_sufficient_stack(void)
{
    enum { SUFFICIENT_STACK = 128 * KB };
    return (uintptr_t)__builtin_frame_address(0) > thread_context.overflow_limit + SUFFICIENT_STACK;
}

static void run_class_constructor(TypeArgument type)
{
    Error err;
    OR_THROW(class_initialize(type_of(type), &err), &err);
}

static void run_module_constructor(ModuleArgument module)
{
    Error err;
    OR_THROW(module_initialize(module.module, &err), &err);
}

static void compile_method(Method *method)
{
    Error err;
    if (!method_is_open(method) && !method_is_abstract(method))
        OR_THROW(method_prepare(method, &err), &err);
}

static int32_t size_of(TypeArgument type)
{
    return type_of(type)->kind == ELEMENT_VOID || type_of(type)->is_open ? -1 : (int32_t)type_value_size(type_of(type));
}
static void *allocate_type_memory(UNUSED TypeArgument type, uint32_t size) { return memory_new(size); }

static void *allocate_aligned_type_memory(UNUSED TypeArgument type, uint32_t size, uint32_t alignment)
{
    return (void *)align_up((uintptr_t)memory_new((size_t)size + alignment), alignment);
}

static Object *allocate_instance(Type *type)
{
    Error err;
    return OR_THROW(type_complete(type, &err), &err) ? object_new(type) : NULL;
}

static void allocate_initialized(Type *type, Object **out)
{
    Error err;
    if (OR_THROW(class_initialize(type, &err), &err))
        give(out, object_new(type));
}

static Type *first_argument(const Type *type) { return known_completed(type->arguments.items[0]); }

static Type *matching_parent(Type *type, const Type *parent)
{
    while (type && type->definition != parent->definition)
        type = type->parent;
    return type;
}

static int32_t element_type_of_handle(TypeHandle handle)
{
    Type *type = type_from_handle(handle);
    return type == known_type(KNOWN_TYPED_REFERENCE) ? ELEMENT_TYPEDBYREF : type->kind;
}

static bool is_nullable_for(const Type *type, const Type *boxed)
{
    return type_is_nullable(type) && type->arguments.items[0] == boxed;
}

// Stands in for the class library's own cast cache. A Nullable target is left to its slow path.
static int32_t try_cast(UNUSED Object *table, TypeHandle from, TypeHandle to)
{
    enum { MAYBE = 2 };
    return type_is_nullable(type_from_handle(to)) ? MAYBE
                                                  : dispatch_can_cast(type_from_handle(from), type_from_handle(to));
}

static Bool can_cast(TypeHandle from, TypeHandle to)
{
    return dispatch_can_cast(type_from_handle(from), type_from_handle(to));
}
static void fail_cast(TypeHandle from, TypeHandle to)
{
    throw_invalid_cast(type_from_handle(from), type_from_handle(to));
}

static Bool is_instance(TypeHandle to, Bool throws, Object **object)
{
    bool succeeds = dispatch_can_cast((*object)->type, type_without_nullable(type_from_handle(to)));
    if (!succeeds && throws)
        throw_invalid_cast((*object)->type, type_from_handle(to));
    return succeeds;
}

static void intern(String **string) { *string = string_intern(*string, true); }
static void find_interned(String **string) { *string = string_intern(*string, false); }

static bool overrides(Type *type, KnownMethod method)
{
    return type_method_in_slot(known_completed(type), method_slot(known_method(method)))->owner == type;
}

// Whether equal values always have equal bits.
static bool has_plain_bits(Type *type)
{
    if (type_has_references(type) || type->has_padding || type->is_inline_array)
        return false;
    for (Field *field = type->fields; field < type->fields + type->field_count; field++) {
        Error ignored;
        Type *inner = field_is_static(field) ? NULL : field_type(field, &ignored);
        if (inner && (inner->scalar == SCALAR_F32 || inner->scalar == SCALAR_F64))
            return false;
        if (inner && inner->primitive == ELEMENT_VALUETYPE &&
            (overrides(inner, KNOWN_OBJECT_EQUALS) || overrides(inner, KNOWN_OBJECT_GET_HASH_CODE) ||
             !has_plain_bits(inner)))
            return false;
    }
    return true;
}

static Bool can_compare_bits(Type *type)
{
    if (!type->is_inline_array)
        return has_plain_bits(type);
    throw_new(ERROR_NOT_SUPPORTED,
              "Calling built-in Equals() or GetHashCode() on type marked as InlineArray is invalid.");
    return false;
}

// ValueType.GetHashCode hashes the first field that is not null.
static int32_t hash_strategy(Type *type, Object **object, uint32_t *offset, uint32_t *size, Type **field_type_out,
                             uint32_t base)
{
    enum { NONE, REFERENCE, DOUBLE, SINGLE, BITS, OVERRIDE };
    for (Field *field = type->fields; field < type->fields + type->field_count; field++) {
        Error ignored;
        Type *inner = field_is_static(field) ? NULL : field_type(field, &ignored);
        if (!inner || (type_is_reference(inner) && !*(Object **)(object_data(*object) + base + field->offset)))
            continue;
        *offset = base + field->offset;
        *size = type_value_size(inner);
        *field_type_out = inner;
        if (inner->primitive != ELEMENT_VALUETYPE)
            return type_is_reference(inner)      ? REFERENCE
                   : inner->scalar == SCALAR_F64 ? DOUBLE
                   : inner->scalar == SCALAR_F32 ? SINGLE
                                                 : BITS;
        return overrides(inner, KNOWN_OBJECT_GET_HASH_CODE) ? OVERRIDE
               : has_plain_bits(inner)                      ? BITS
                                       : hash_strategy(inner, object, offset, size, field_type_out, *offset);
    }
    return NONE;
}

static int32_t get_hash_strategy(Type *type, Object **object, uint32_t *offset, uint32_t *size, Type **inner)
{
    return hash_strategy(type, object, offset, size, inner, 0);
}

static Object *default_comparer(Object *type, bool for_equality)
{
    Error err;
    Type *comparer = OR_THROW(known_default_comparer(type_from_object(type), for_equality, &err), &err);
    return comparer ? object_new(comparer) : NULL;
}

static Object *default_equality_comparer(Object *type) { return default_comparer(type, true); }
static Object *default_order_comparer(Object *type) { return default_comparer(type, false); }

static Bool stream_overrides(Type *type, Bool is_read)
{
    Type *stream = LIBRARY_TYPE("System.IO", "Stream");
    const char *names[] = { is_read ? "BeginRead" : "BeginWrite", is_read ? "EndRead" : "EndWrite" };
    for (size_t i = 0; i < COUNT_OF(names); i++)
        if (type_method_in_slot(type, method_slot(type_find_method(stream, names[i], -1)))->owner != stream)
            return true;
    return false;
}

const Icall object_icalls[] = {
    QCALL("ObjectNative_GetHashCodeSlow", get_hash_code),
    ICALL("RuntimeHelpers", "ContentEquals", content_equals),
    QCALL("ObjectNative_AllocateUninitializedClone", allocate_clone),
    ICALL("RuntimeHelpers", "TryEnsureSufficientExecutionStack", has_sufficient_stack),
    QCALL("ReflectionInvocation_RunClassConstructor", run_class_constructor),
    QCALL("ReflectionInvocation_RunModuleConstructor", run_module_constructor),
    QCALL("ReflectionInvocation_CompileMethod", compile_method),
    QCALL("ReflectionInvocation_PrepareMethod", compile_method),
    QCALL("ReflectionInvocation_PrepareDelegate", icall_nothing),
    QCALL("ReflectionInvocation_SizeOf", size_of),
    QCALL("RuntimeTypeHandle_AllocateTypeAssociatedMemory", allocate_type_memory),
    QCALL("RuntimeTypeHandle_AllocateTypeAssociatedMemoryAligned", allocate_aligned_type_memory),
    ICALL("RuntimeTypeHandle", "InternalAllocNoChecks_FastPath", allocate_instance),
    QCALL("RuntimeTypeHandle_InternalAlloc", allocate_initialized),
    QCALL("RuntimeTypeHandle_InternalAllocNoChecks", allocate_initialized),
    ICALL("MethodTable", "GetMethodTableMatchingParentClass", matching_parent),
    ICALL("MethodTable", "InstantiationArg0", first_argument),
    QCALL("TypeHandle_GetCorElementType", element_type_of_handle),
    QCALL("TypeHandle_CanCastTo_NoCacheLookup", can_cast),
    REPLACE("CastCache", "TryGet", 3, try_cast),
    REPLACE("CastHelpers", "IsNullableForType", 2, is_nullable_for),
    QCALL("IsInstanceOf_NoCacheLookup", is_instance),
    QCALL("ThrowInvalidCastException", fail_cast),
    QCALL("String_Intern", intern),
    QCALL("String_IsInterned", find_interned),
    QCALL("MethodTable_CanCompareBitsOrUseFastGetHashCode", can_compare_bits),
    QCALL("ValueType_GetHashCodeStrategy", get_hash_strategy),
    REPLACE("ComparerHelpers", "CreateDefaultEqualityComparer", 1, default_equality_comparer),
    REPLACE("ComparerHelpers", "CreateDefaultComparer", 1, default_order_comparer),
    QCALL("Stream_HasOverriddenSlow", stream_overrides),
    // Stack memory is scanned conservatively, so it needs no registering.
    ICALL("GCFrameRegistration", "RegisterForGCReporting", icall_nothing),
    ICALL("GCFrameRegistration", "UnregisterForGCReporting", icall_nothing),
    END_OF_ROWS,
};
