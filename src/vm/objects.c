#include "vm/domain.h"
#include "vm/exception.h"

static void *allocate(Type *type, size_t length)
{
    Object *object = gc_allocate(&thread_context.allocator, type, (uint32_t)length);
    return object ? object : throw_out_of_memory();
}

Object *object_new(Type *type) { return allocate(type, 0); }

static void value_copy(void *to, const void *from, const Type *type)
{
    if (type_value_has_references(type))
        gc_move(to, from, type_value_size(type));
    else
        memmove(to, from, type_value_size(type));
}

Object *object_box(Type *type, const void *value)
{
    if (type_is_reference(type))
        return *(Object *const *)value;
    if (type_is_nullable(type))
        return *(const bool *)value
                   ? object_box(type->arguments.items[0], (const uint8_t *)value + type->nullable_value_offset)
                   : NULL;
    Error err;
    type = type_is_value(type) ? type : known_type(KNOWN_INTPTR);
    Object *box = type_complete(type, &err) ? object_new(type) : throw_error(&err);
    if (box)
        value_copy(object_data(box), value, type);
    return box;
}

void object_unbox_into(void *place, Type *type, Object *object)
{
    if (type_is_reference(type))
        return gc_store(place, object);
    if (!object) {
        memset(place, 0, type_value_size(type));
    } else if (type_is_nullable(type) && object->type != type) {
        *(bool *)place = true;
        value_copy((uint8_t *)place + type->nullable_value_offset, object_data(object), type->arguments.items[0]);
    } else {
        value_copy(place, object_data(object), type);
    }
}

uint32_t object_hash(Object *object)
{
    static _Thread_local uint32_t state;
    uint32_t *bits = &object_header(object)->bits, old = OBSERVE(*bits);
    while (!(old & HEADER_HASH_MASK)) {
        uint32_t hash = hash_mix(thread_context.lock_id, ++state) & HEADER_HASH_MASK;
        if (__atomic_compare_exchange_n(bits, &old, old | hash, false, __ATOMIC_RELAXED, __ATOMIC_RELAXED))
            old |= hash;
    }
    return old & HEADER_HASH_MASK;
}

static void *too_large(void) { return throw_new(ERROR_OUT_OF_MEMORY, "Array dimensions exceeded supported range."); }

Array *array_new(Type *vector_type, intptr_t length)
{
    if (length < 0)
        return throw_kind(ERROR_OVERFLOW);
    return length > ARRAY_MAX_LENGTH ? too_large() : allocate(vector_type, (size_t)length);
}

Array *array_of(Type *element, size_t length)
{
    Error err;
    Type *type = type_vector_of(element);
    return type_complete(type, &err) ? array_new(type, (intptr_t)length) : throw_error(&err);
}

Array *array_from_bytes(Bytes bytes)
{
    Array *array = array_of(known_type(KNOWN_BYTE), bytes.size);
    if (array && bytes.size)
        memcpy(array->data, bytes.data, bytes.size);
    return array;
}

Array *array_new_general(Type *type, const int32_t *lengths, const int32_t *lower_bounds)
{
    if (type->rank == 1 && !(lower_bounds && lower_bounds[0]))
        return lengths[0] < 0 ? throw_kind(ERROR_OVERFLOW) : array_of(type->element, (size_t)lengths[0]);
    uint64_t total = 1;
    for (uint32_t i = 0; i < type->rank; i++) {
        if (lengths[i] < 0)
            return throw_kind(ERROR_OVERFLOW);
        if (lower_bounds && lengths[i] && (int64_t)lower_bounds[i] + lengths[i] - 1 > INT32_MAX)
            return throw_new(ERROR_ARGUMENT_OUT_OF_RANGE,
                             "Higher indices will exceed Int32.MaxValue because of large lower bound and/or length.");
        if ((total *= (uint64_t)lengths[i]) > UINT32_MAX || lengths[i] > ARRAY_MAX_LENGTH)
            return too_large();
    }
    Array *array = allocate(type, total);
    size_t bounds_size = type->rank * sizeof(int32_t);
    if (array)
        memcpy(array->data, lengths, bounds_size);
    if (array && lower_bounds)
        memcpy(array->data + bounds_size, lower_bounds, bounds_size);
    return array;
}

String *string_new(size_t length)
{
    return length > STRING_MAX_LENGTH ? throw_out_of_memory() : allocate(known_complete(KNOWN_STRING), length);
}

String *string_from_utf16(const void *units, size_t length)
{
    String *string = string_new(length);
    if (string && length)
        memcpy(string->chars, units, length * sizeof(char16_t));
    return string;
}

String *string_from_bytes(Bytes utf8)
{
    String *string = string_new(utf8_to_utf16((const char *)utf8.data, utf8.size, NULL));
    if (string)
        utf8_to_utf16((const char *)utf8.data, utf8.size, string->chars);
    return string;
}

String *string_from_utf8(const char *text) { return string_from_bytes((Bytes){ (const uint8_t *)text, strlen(text) }); }

String *string_intern(String *string, bool add)
{
    if (!string)
        return NULL;
    Domain *domain = domain_current();
    size_t size = string->length * sizeof(char16_t);
    uint32_t hash = hash_bytes(string->chars, size);
    SCOPED_LOCK(&domain->lock);
    TableProbe probe = table_probe(&domain->interned_strings, hash);
    for (Handle *handle; (handle = table_next(&probe));) {
        String *candidate = (String *)handle->target;
        if (candidate->length == string->length && !memcmp(candidate->chars, string->chars, size))
            return candidate;
    }
    if (add)
        table_add(&domain->interned_strings, NULL, hash, handle_new(domain->heap, HANDLE_STRONG, string));
    return add ? string : NULL;
}

Object *type_object(Type *type)
{
    if (type->is_proxy)
        return type_object(type->parent);
    Slot slot = slot_for_reference(&type->object_slot);
    Object *object = OBSERVE(*(Object **)domain_slot(slot));
    if (object)
        return object;
    Error err;
    if (!type_complete(type, &err))
        return throw_error(&err);
    if (!(object = object_new(known_complete(KNOWN_RUNTIME_TYPE))))
        return NULL;
    FIELD(TypeHandle, object, RUNTIME_TYPE_HANDLE) = type_handle(type);
    return domain_slot_fill(slot, object);
}

static Object *wrap_handle(KnownField holder, void *member)
{
    Object *object = object_new(known_field(holder)->owner);
    if (object)
        *(void **)field_address(object, holder) = member;
    return object;
}

Object *method_handle_object(Method *method) { return wrap_handle(KNOWN_METHOD_STUB_VALUE, method); }
Object *field_handle_object(Field *field) { return wrap_handle(KNOWN_FIELD_STUB_VALUE, field); }
