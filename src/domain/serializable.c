#include "domain/serializable.h"
#include "base/upcalls.h"
#include "types/dispatch.h"

enum { TYPEDEF_SERIALIZABLE = 0x2000, FIELD_NOT_SERIALIZED = 0x80, CONTEXT_CROSS_APP_DOMAIN = 0x80 };

static const char space[] = "System.Runtime.Serialization";
// A StreamingContext is passed as its two fields.
#define STREAMING_CONTEXT NULL, INTEGER_ARGUMENT(CONTEXT_CROSS_APP_DOMAIN)

typedef struct {
    const Type *type;
    Method *methods[CALLBACK_COUNT];
} Callbacks;

static Type *cached_type(Type **cache, const char *name)
{
    return *cache ?: (*cache = known_completed(known_type_named(space, name)));
}

static Type *serializable_interface(void)
{
    static Type *type;
    return cached_type(&type, "ISerializable");
}

static bool is_exception(Type *type) { return type_derives_from(type, known_complete(KNOWN_EXCEPTION)); }

// The struct in which a multicast delegate keeps each of its parts.
static bool is_delegate_wrapper(const Type *type)
{
    return type->module == known_corelib() && type->kind == ELEMENT_VALUETYPE &&
           text_equal(type_name(type).name, "Wrapper") &&
           md_enclosing_type(type_md(type), type->token) == known_type(KNOWN_DELEGATE)->token;
}

bool type_is_serializable(Type *type)
{
    if (type_is_enum(type) || type_is_primitive(type) || is_exception(type) || is_delegate_wrapper(type))
        return true;
    for (Type *ancestor = type; ancestor; ancestor = type_serializes_itself(type) ? NULL : ancestor->parent)
        if (!(ancestor->attributes & TYPEDEF_SERIALIZABLE))
            return false;
    return true;
}

bool type_serializes_itself(Type *type)
{
    return type->kind == ELEMENT_CLASS && dispatch_can_cast(type, serializable_interface()) && !is_exception(type);
}

bool field_is_serialized(const Field *field)
{
    return !(field->attributes & (FIELD_STATIC | FIELD_NOT_SERIALIZED)) &&
           (field->owner != known_type(KNOWN_EXCEPTION) ||
            (field != known_field(KNOWN_EXCEPTION_METHOD) && field != known_field(KNOWN_EXCEPTION_TRACE)));
}

static const Callbacks *callbacks_of(Type *type)
{
    static const char *const attributes[] = { "OnSerializingAttribute", "OnSerializedAttribute",
                                              "OnDeserializingAttribute", "OnDeserializedAttribute" };
    LOADER_LOCKED;
    TableProbe probe = table_probe(&loader_heap(type)->serialization_callbacks, hash_pointer(0, type));
    Callbacks *callbacks;
    while ((callbacks = table_next(&probe)))
        if (callbacks->type == type)
            return callbacks;
    callbacks = LOADER_NEW(type, Callbacks);
    callbacks->type = type;
    MdList methods = md_list(type_md(type), COL_TYPE_DEF_METHODS, type->token);
    for (uint32_t i = 0; i < methods.count; i++)
        for (size_t kind = 0; kind < CALLBACK_COUNT; kind++)
            if (md_find_attribute(type_md(type), md_list_at(methods, i), space, attributes[kind]))
                callbacks->methods[kind] = type_method_at(type, i);
    table_add(&loader_heap(type)->serialization_callbacks, loader_arena(type), hash_pointer(0, type), callbacks);
    return callbacks;
}

static bool call(Method *method, Arguments arguments)
{
    Error err;
    return call_virtual(method, arguments, NULL, &err) || throw_error(&err);
}

bool run_callbacks(Object *object, SerializationCallback callback)
{
    // Depth 0 is Object.
    for (uint32_t depth = 1; object->type->kind == ELEMENT_CLASS && depth <= object->type->depth; depth++) {
        Method *method = callbacks_of(type_ancestor(object->type, depth))->methods[callback];
        if (method && !call(method, ARGUMENTS(object, STREAMING_CONTEXT)))
            return false;
    }
    return true;
}

static Object *new_info(Type *type)
{
    static const uint8_t converter_name[] =
        "System.Runtime.Serialization.FormatterConverter, System.Runtime.Serialization.Formatters";
    static Type *converter_type;
    Error err;
    if (!converter_type &&
        !(converter_type = upcalls.parse_type_name(NULL, (Bytes){ converter_name, sizeof converter_name - 1 }, &err)))
        return throw_error(&err);
    Arguments arguments =
        ARGUMENTS(object_new(known_complete(KNOWN_SERIALIZATION_INFO)), type_object(type), object_new(converter_type));
    return !exception_is_pending() && call(known_method(KNOWN_SERIALIZATION_INFO_NEW), arguments)
               ? (Object *)arguments.items[0]
               : NULL;
}

Array *get_object_data(Object *object, Type **type)
{
    Object *info = new_info(object->type);
    if (!info || !call(type_method_at(serializable_interface(), 0), ARGUMENTS(object, info, STREAMING_CONTEXT)))
        return NULL;
    *type = type_from_object(FIELD(Object *, info, SERIALIZATION_TYPE));
    size_t count = FIELD(uint32_t, info, SERIALIZATION_COUNT);
    Array *pairs = array_of(known_type(KNOWN_OBJECT), 2 * count);
    for (size_t i = 0; pairs && i < count; i++) {
        array_set(pairs, 2 * i, array_references(FIELD(Array *, info, SERIALIZATION_NAMES))[i]);
        array_set(pairs, 2 * i + 1, array_references(FIELD(Array *, info, SERIALIZATION_VALUES))[i]);
    }
    return pairs;
}

static Method *serialization_constructor(Type *type)
{
    Error ignored;
    for (uint32_t i = 0; i < type_method_count(type); i++) {
        Method *method = type_method_at(type, i);
        Signature *signature = method_is_constructor(method) ? method_signature(method, &ignored) : NULL;
        if (signature && signature->count == 2 && signature->params[0] == known_type(KNOWN_SERIALIZATION_INFO))
            return method;
    }
    return NULL;
}

bool set_object_data(Object *object, const Array *pairs)
{
    Method *constructor = serialization_constructor(object->type);
    if (!constructor && !pairs->length) // GetObjectData named a stand-in type that has no state
        return true;
    if (!constructor)
        return throw_new(ERROR_SERIALIZATION, "The constructor to deserialize an object of type '%s' was not found.",
                         type_display_name(object->type));
    Object *info = new_info(object->type);
    for (size_t i = 0; info && i < pairs->length; i += 2) {
        Object *value = array_references(pairs)[i + 1],
               *type = type_object(value ? value->type : known_type(KNOWN_OBJECT));
        if (!type ||
            !call(known_method(KNOWN_SERIALIZATION_INFO_ADD), ARGUMENTS(info, array_references(pairs)[i], value, type)))
            return false;
    }
    return info && call(constructor, ARGUMENTS(object, info, STREAMING_CONTEXT));
}

static Type *stand_in_interface(void)
{
    static Type *type;
    return cached_type(&type, "IObjectReference");
}

bool type_is_stand_in(Type *type)
{
    return type->kind == ELEMENT_CLASS && dispatch_can_cast(type, stand_in_interface());
}

Object *get_real_object(Object *stand_in)
{
    Error err;
    Object *real = NULL;
    if (!call_virtual(type_method_at(stand_in_interface(), 0), ARGUMENTS(stand_in, STREAMING_CONTEXT), &real, &err))
        return throw_error(&err);
    return real
               ?: throw_new(ERROR_SERIALIZATION, "GetRealObject of '%s' returned null.",
                            type_display_name(stand_in->type));
}

static Type *finishing_interface(void)
{
    static Type *type;
    return cached_type(&type, "IDeserializationCallback");
}

static bool needs_finishing(Type *type)
{
    return type->kind == ELEMENT_CLASS && dispatch_can_cast(type, finishing_interface());
}

bool finish_deserialization(Object *object)
{
    return !needs_finishing(object->type) || call(type_method_at(finishing_interface(), 0), ARGUMENTS(object, NULL));
}

bool type_has_callbacks(Type *type)
{
    for (Type *ancestor = type; type->kind == ELEMENT_CLASS && ancestor->parent; ancestor = ancestor->parent) {
        const Callbacks *callbacks = callbacks_of(ancestor);
        for (size_t kind = 0; kind < CALLBACK_COUNT; kind++)
            if (callbacks->methods[kind])
                return true;
    }
    return needs_finishing(type);
}
