// Converts values to and from their native forms. Native memory is malloc's, as the class library's CoTaskMem is.
#include "base/upcalls.h"
#include "interop/callback.h"
#include "interop/form.h"
#include "interop/ole.h"
#include "interop/pinvoke.h"
#include "interop/stub.h"
#include "vm/domain.h"
#include "vm/exception.h"

enum { BSTR_PREFIX = 8, MAX_BYTES_PER_CHAR = 3 };

static const char interop_namespace[] = "System.Runtime.InteropServices";

static Object *object_at(const void *place) { return *(Object *const *)place; }
static void *pointer_at(const void *native) { return (void *)read_u64(native); }
static void set_pointer(void *native, const void *pointer) { write_u64(native, (uintptr_t)pointer); }
static void *element_at(Array *array, size_t index)
{
    return (uint8_t *)array_elements(array) + index * type_component_size(array->type);
}

static void *call(Method *method, Arguments arguments)
{
    Error err;
    void *result = NULL;
    return exception_is_pending() || (method_is_static(method) || method_is_constructor(method)
                                          ? call_managed
                                          : call_virtual)(method, arguments, &result, &err)
               ? result
               : throw_error(&err);
}

static Object *marshaler_of(const Form *form)
{
    Error err;
    Slot slot = slot_for_reference((Slot *)&form->marshaler_object);
    if (OBSERVE(*(Object **)domain_slot(slot)))
        return object_at(domain_slot(slot));
    Type *type = upcalls.parse_type_name(form->module,
                                         (Bytes){ (const uint8_t *)form->marshaler, strlen(form->marshaler) }, &err);
    if (!type || !type_complete(type, &err))
        return throw_error(&err);
    Method *factory = NULL;
    for (Type *owner = type; owner && !factory; owner = owner->parent)
        factory = type_find_method(owner, "GetInstance", 1);
    Object *marshaler =
        factory && method_is_static(factory) ? call(factory, ARGUMENTS(string_from_utf8(form->cookie))) : NULL;
    if (!marshaler && !exception_is_pending())
        throw_new(ERROR_MARSHAL_DIRECTIVE,
                  "Custom marshaler '%s' has no static GetInstance(string) that gives an instance.",
                  type_display_name(type));
    return marshaler ? domain_slot_fill(slot, marshaler) : NULL;
}

static void *ask_marshaler(const Form *form, const char *method, const void *argument)
{
    Object *marshaler = argument ? marshaler_of(form) : NULL;
    return marshaler
               ? call(library_method(interop_namespace, "ICustomMarshaler", method, 1), ARGUMENTS(marshaler, argument))
               : NULL;
}

static void **handle_in(Object *object)
{
    Type *base = object->type;
    while (!type_find_field(base, "handle") || base->module != known_corelib())
        base = base->parent;
    return (void **)(object_data(object) + type_find_field(base, "handle")->offset);
}

static void store_handle(const Form *form, Object *handle, void *native)
{
    if (!handle)
        return (void)throw_new(ERROR_ARGUMENT_NULL, "SafeHandle cannot be null.");
    bool was_added = false;
    if (type_is_safe_handle(form->type)) { // this throws if it has been closed
        call(library_method(interop_namespace, "SafeHandle", "DangerousAddRef", 1), ARGUMENTS(handle, &was_added));
        call(library_method(interop_namespace, "SafeHandle", "DangerousRelease", 0), ARGUMENTS(handle));
    }
    set_pointer(native, *handle_in(handle));
}

// Terminated, and cut between characters if it does not fit. Gives the size in bytes, without the terminator.
static size_t write_string(const String *string, bool is_wide, uint8_t *out, size_t capacity)
{
    SCOPED_TEXT(text);
    if (!is_wide)
        text_add_string(&text, string);
    size_t length = min_size(is_wide ? string->length : text.length, capacity - 1);
    while (!is_wide && length < text.length && (text.chars[length] & 0xC0) == 0x80)
        length--;
    memset((uint8_t *)memcpy(out, is_wide ? (const void *)string->chars : text_string(&text), length << is_wide) +
               (length << is_wide),
           0, 1u << is_wide);
    return length << is_wide;
}

static size_t room_for_text(const Form *form, size_t length)
{
    return length * (form->is_wide ? 1 : MAX_BYTES_PER_CHAR) + 1;
}

static void *new_native_string(const Form *form, const String *string)
{
    size_t capacity = room_for_text(form, string->length), prefix = form->kind == FORM_BSTR ? BSTR_PREFIX : 0;
    uint8_t *text = (uint8_t *)memory_new(prefix + (capacity << form->is_wide)) + prefix;
    size_t size = write_string(string, form->is_wide, text, capacity);
    if (prefix)
        write_u32(text - sizeof(uint32_t), (uint32_t)size);
    return text;
}

static String *read_string(const Form *form, const uint8_t *text, size_t most)
{
    if (!form->is_wide)
        return string_from_bytes((Bytes){ text, strnlen((const char *)text, most) });
    size_t length = form->kind == FORM_BSTR ? read_u32(text - sizeof(uint32_t)) / sizeof(char16_t) : 0;
    while (form->kind != FORM_BSTR && length < most && read_u16(text + 2 * length))
        length++;
    return string_from_utf16(text, length);
}

static void *ask_builder(const char *method, int count, Arguments arguments)
{
    return call(library_method("System.Text", "StringBuilder", method, count), arguments);
}

// The buffer's size is native code's secret, and the text that it holds is the only hint.
static Object *new_builder(const Form *form, const uint8_t *text, bool is_blank)
{
    String *string = read_string(form, text, SIZE_MAX);
    Object *builder = string ? object_new(form->type) : NULL;
    if (builder)
        ask_builder(".ctor", 4,
                    ARGUMENTS(builder, string, NULL, INTEGER_ARGUMENT(is_blank ? 0 : string->length),
                              INTEGER_ARGUMENT(string->length)));
    return builder;
}

static void store_builder(const Form *form, Object *builder, uint8_t *text)
{
    const String *string = call(known_method(KNOWN_OBJECT_TO_STRING), ARGUMENTS(builder));
    if (string)
        write_string(string, form->is_wide, text, SIZE_MAX);
}

static void load_builder(const Form *form, Object *builder, const uint8_t *text)
{
    ask_builder("Clear", 0, ARGUMENTS(builder));
    // (index, string, count) is the first with three.
    ask_builder("Insert", 3, ARGUMENTS(builder, NULL, read_string(form, text, SIZE_MAX), INTEGER_ARGUMENT(1)));
}

static void store_characters(const char16_t *units, size_t count, uint8_t *native, size_t capacity)
{
    SCOPED_TEXT(text);
    text_add_utf16(&text, units, count);
    memcpy(native, text_string(&text), min_size(text.length, capacity));
}

// An array of narrow characters is one piece of text, which may take up to `capacity` bytes.
static void store_elements(const Form *form, Array *array, uint8_t *native, size_t count, size_t capacity)
{
    if (form->inner->kind == FORM_ANSI_CHAR)
        return store_characters(array_elements(array), count, native, capacity);
    for (size_t i = 0; i < count && !exception_is_pending(); i++)
        form_store(form->inner, element_at(array, i), native + i * form->inner->size);
}

static Array *load_elements(const Form *form, Array *array, uint8_t *native)
{
    if (array && form->inner->kind == FORM_ANSI_CHAR) {
        const String *text = string_from_bytes((Bytes){ native, array->length });
        return text ? (memcpy(array_elements(array), text->chars, text->length * sizeof(char16_t)), array) : NULL;
    }
    for (size_t i = 0; array && i < array->length && !exception_is_pending(); i++)
        form_load(form->inner, element_at(array, i), native + i * form->inner->size, 0);
    return array;
}

static void store_contents(const Form *form, Object *object, uint8_t *contents, size_t capacity)
{
    if (form->kind == FORM_ARRAY)
        store_elements(form, (Array *)object, contents, ((Array *)object)->length, capacity);
    else if (form->kind == FORM_OBJECT)
        form_store(form->inner, object_data(object), contents);
    else if (form->kind == FORM_BUILDER)
        store_builder(form, object, contents);
}

void form_store_contents(const Form *form, void *managed, void *native)
{
    Object *object = object_at(managed);
    if (object && pointer_at(native))
        store_contents(form, object, pointer_at(native), form->kind == FORM_ARRAY ? ((Array *)object)->length : 0);
}

void form_load_contents(const Form *form, void *managed, void *native)
{
    FormScratch scratch;
    Object *object = object_at(managed);
    uint8_t *contents = pointer_at(native);
    if (!object || !contents)
        return;
    form = form_of_object(form, object, &scratch);
    if (form->kind == FORM_ARRAY)
        load_elements(form, (Array *)object, contents);
    else if (form->kind == FORM_OBJECT)
        form_load(form->inner, object_data(object), contents, 0);
    else if (form->kind == FORM_BUILDER)
        load_builder(form, object, contents);
    else if (form->kind == FORM_CUSTOM)
        ask_marshaler(form, "MarshalNativeToManaged", contents);
}

static size_t size_of_contents(const Form *form, Object *object)
{
    if (form->kind == FORM_BUILDER) // native code may fill it, and terminate that
        return room_for_text(form, (uint32_t)(uintptr_t)ask_builder("get_Capacity", 0, ARGUMENTS(object)) + 1ul)
               << form->is_wide;
    if (form->kind == FORM_OBJECT)
        return max_size(form->inner->size, sizeof(void *)); // a boxed primitive may be taken for a word
    return (form->inner->kind == FORM_ANSI_CHAR ? MAX_BYTES_PER_CHAR : form->inner->size) *
               (size_t)((Array *)object)->length +
           1;
}

static void store_new_contents(const Form *declared, Object *object, void *native, bool is_blank)
{
    FormScratch scratch;
    const Form *form = form_of_object(declared, object, &scratch);
    if (!form)
        return (void)throw_new(ERROR_ARGUMENT, "Type '%s' cannot be marshaled as UnmanagedType.AsAny.",
                               type_display_name(object->type));
    if (form->kind == FORM_STRING)
        return set_pointer(native, new_native_string(form, (String *)object));
    if (form->kind == FORM_CUSTOM)
        return set_pointer(native, ask_marshaler(form, "MarshalManagedToNative", object));
    size_t size = size_of_contents(form, object);
    set_pointer(native, memory_new(size));
    if (!is_blank)
        store_contents(form, object, pointer_at(native), size);
}

void form_store_blank(const Form *form, void *managed, void *native)
{
    if (object_at(managed))
        store_new_contents(form, object_at(managed), native, true);
}

static void store_reference(const Form *form, Object *object, void *native)
{
    Error err;
    switch (form->kind) {
    case FORM_STRING:
    case FORM_BSTR:
        return set_pointer(native, new_native_string(form, (String *)object));
    case FORM_INLINE_STRING:
        return (void)write_string((String *)object, form->is_wide, native, form->count);
    case FORM_INLINE_ARRAY:
        if (((Array *)object)->length < form->count)
            return (void)throw_new(ERROR_ARGUMENT, "Type could not be marshaled because the length of an embedded "
                                                   "array instance does not match the declared length in the layout.");
        return store_elements(form, (Array *)object, native, form->count, form->size);
    case FORM_INLINE_OBJECT:
        return form_store(form->inner, object_data(object), native);
    case FORM_DELEGATE:
        return set_pointer(native, callback_for_delegate(object, &err) ?: throw_error(&err));
    default:
        store_new_contents(form, object, native, false);
    }
}

static void *field_of(const Form *form, void *managed, const char *name)
{
    return (uint8_t *)managed + type_find_field(form->type, name)->offset;
}

static void *start_of_part(const Form *form, void *managed)
{
    Array *array = (Array *)object_at(field_of(form, managed, "m_array"));
    return array ? (uint8_t *)array_elements(array) + read_u32(field_of(form, managed, "m_offset")) : NULL;
}

void form_store(const Form *form, void *managed, void *native)
{
    switch (form->kind) {
    case FORM_BITS:
        return (void)memcpy(native, managed, form->size);
    case FORM_BOOL:
        return (void)memcpy(native, &(int32_t){ !*(uint8_t *)managed ? 0 : form->size == 2 ? -1 : 1 }, form->size);
    case FORM_ANSI_CHAR:
        return store_characters(&(char16_t){ read_u16(managed) }, 1, native, 1);
    case FORM_DATE:
        return ole_store_date(managed, native);
    case FORM_CURRENCY:
        return ole_store_currency(managed, native);
    case FORM_HANDLE:
        return store_handle(form, object_at(managed), native);
    case FORM_HANDLE_REF:
        return (void)memcpy(native, field_of(form, managed, "_handle"), form->size);
    case FORM_ARRAY_PART:
        return set_pointer(native, start_of_part(form, managed));
    case FORM_VALUE_POINTER:
        return set_pointer(native, managed); // nothing moves
    case FORM_FIELDS:
        for (const FormPart *part = form->parts; part < form->parts + form->count && !exception_is_pending(); part++)
            form_store(part->form, (uint8_t *)managed + part->managed_offset, (uint8_t *)native + part->offset);
        return;
    default:
        memset(native, 0, form->size);
        if (object_at(managed))
            store_reference(form, object_at(managed), native);
    }
}

static Object *load_object(const Form *form, Object *old, void *native)
{
    Object *object = old ?: object_new(form->type);
    if (object)
        form_load(form->inner, object_data(object), native, 0);
    return object;
}

static Object *load_handle(const Form *form, Object *old, void *value)
{
    if (old && *handle_in(old) == value)
        return old;
    Method *constructor = form->type->attributes & TYPEDEF_ABSTRACT ? NULL : type_default_constructor(form->type);
    Object *handle = constructor ? object_new(form->type)
                                 : throw_new(ERROR_MISSING_METHOD, "Method not found: 'Void %s..ctor()'.",
                                             type_display_name(form->type));
    if (handle)
        call(constructor, ARGUMENTS(handle)), *handle_in(handle) = value;
    return handle;
}

static void *load_reference(const Form *form, Object *old, void *native, intptr_t count)
{
    Error err;
    switch (form->kind) {
    case FORM_INLINE_STRING:
        return read_string(form, native, form->count);
    case FORM_INLINE_ARRAY:
        return load_elements(form, array_of(form->type->element, form->count), native);
    case FORM_INLINE_OBJECT:
        return load_object(form, old, native);
    case FORM_HANDLE:
        return load_handle(form, old, pointer_at(native));
    default:
        break;
    }
    void *pointer = pointer_at(native);
    return !pointer                      ? NULL
           : form->kind == FORM_CUSTOM   ? ask_marshaler(form, "MarshalNativeToManaged", pointer)
           : form->kind == FORM_DELEGATE ? pinvoke_delegate_for(pointer, form->type, &err) ?: throw_error(&err)
           : form->kind == FORM_ARRAY
               ? (void *)load_elements(form, array_of(form->type->element, (size_t)count), pointer)
           : form->kind == FORM_BUILDER ? (void *)new_builder(form, pointer, false)
           : form->kind == FORM_OBJECT  ? (void *)load_object(form, NULL, pointer)
                                        : read_string(form, pointer, SIZE_MAX);
}

void form_load(const Form *form, void *managed, void *native, intptr_t count)
{
    switch (form->kind) {
    case FORM_BITS:
        return (void)memcpy(managed, native, form->size);
    case FORM_BOOL:
        return (void)(*(bool *)managed = memcmp(native, &(int32_t){ 0 }, form->size) != 0);
    case FORM_ANSI_CHAR:
        return write_u16(managed, *(uint8_t *)native < 0x80 ? *(uint8_t *)native : 0xFFFD);
    case FORM_DATE:
        return ole_load_date(managed, native);
    case FORM_CURRENCY:
        return ole_load_currency(managed, native);
    case FORM_VALUE_POINTER:
        return pointer_at(native)
                   ? (void)memmove(managed, pointer_at(native), form->type->data_size)
                   : (void)throw_new(ERROR_NULL_REFERENCE, "Native code has given a null pointer for a '%s'.",
                                     type_display_name(form->type));
    case FORM_FIELDS:
        for (const FormPart *part = form->parts; part < form->parts + form->count && !exception_is_pending(); part++)
            form_load(part->form, (uint8_t *)managed + part->managed_offset, (uint8_t *)native + part->offset, 0);
        return;
    default:
        gc_store(managed, load_reference(form, object_at(managed), native, count));
    }
}

void form_load_blank(const Form *form, void *managed, void *native, intptr_t count)
{
    if (pointer_at(native))
        gc_store(managed, form->kind == FORM_ARRAY     ? (void *)array_of(form->type->element, (size_t)count)
                          : form->kind == FORM_OBJECT  ? (void *)object_new(form->type)
                          : form->kind == FORM_BUILDER ? (void *)new_builder(form, pointer_at(native), true)
                                                       : NULL);
}

bool form_may_have_handles(const Form *form)
{
    for (uint32_t i = 0; form->kind == FORM_FIELDS && i < form->count; i++)
        if (form_may_have_handles(form->parts[i].form))
            return true;
    return form->kind == FORM_HANDLE
               ? type_is_safe_handle(form->type)
               : form->kind == FORM_ANY || (form->kind == FORM_OBJECT && !(form->type->attributes & TYPEDEF_SEALED)) ||
                     (form->inner && form_may_have_handles(form->inner));
}

// A link of the list is an array of two objects.
enum { HELD_HANDLE, HELD_REST, HELD_LENGTH };

static void hold_handle(Object *handle, Array **held)
{
    Array *link = array_of(known_type(KNOWN_OBJECT), HELD_LENGTH);
    bool was_added = false;
    call(library_method(interop_namespace, "SafeHandle", "DangerousAddRef", 1), ARGUMENTS(handle, &was_added));
    if (!was_added)
        return;
    gc_store(element_at(link, HELD_HANDLE), handle);
    gc_store(element_at(link, HELD_REST), *held);
    *held = link;
}

void form_hold(const Form *form, void *managed, Array **held)
{
    FormScratch scratch;
    if (exception_is_pending() || !form_may_have_handles(form))
        return;
    for (uint32_t i = 0; form->kind == FORM_FIELDS && i < form->count; i++)
        form_hold(form->parts[i].form, (uint8_t *)managed + form->parts[i].managed_offset, held);
    Object *object = form->kind == FORM_FIELDS ? NULL : object_at(managed);
    if (!object || !(form = form_of_object(form, object, &scratch)))
        return;
    if (form->kind == FORM_HANDLE)
        hold_handle(object, held);
    else if (form->kind == FORM_OBJECT || form->kind == FORM_INLINE_OBJECT)
        form_hold(form->inner, object_data(object), held);
    else if (form->inner && form_may_have_handles(form->inner))
        for (size_t i = 0; i < ((Array *)object)->length; i++)
            form_hold(form->inner, element_at((Array *)object, i), held);
}

void form_let_go(Array *held)
{
    for (; held; held = (Array *)object_at(element_at(held, HELD_REST)))
        call(library_method(interop_namespace, "SafeHandle", "DangerousRelease", 0),
             ARGUMENTS(object_at(element_at(held, HELD_HANDLE))));
}

void form_release_managed(const Form *form, void *managed)
{
    ask_marshaler(form, "CleanUpManagedData", object_at(managed));
}

void form_release(const Form *form, void *managed, void *native, intptr_t count)
{
    FormScratch scratch;
    if (form->kind == FORM_CUSTOM)
        return (void)ask_marshaler(form, "CleanUpNativeData", pointer_at(native));
    const Object *object = managed && form->kind >= FORM_ARRAY ? object_at(managed) : NULL;
    if (object)
        form = form_of_object(form, object, &scratch) ?: form;
    for (uint32_t i = 0; form->kind == FORM_FIELDS && i < form->count; i++)
        form_release(form->parts[i].form, NULL, (uint8_t *)native + form->parts[i].offset, 0);
    bool is_inline = form->kind == FORM_INLINE_ARRAY || form->kind == FORM_INLINE_OBJECT,
         is_pointer = form->kind >= FORM_ARRAY || form->kind == FORM_STRING || form->kind == FORM_BSTR;
    uint8_t *contents = is_inline ? native : is_pointer ? pointer_at(native) : NULL;
    if (form->kind == FORM_ARRAY && object)
        count = ((const Array *)object)->length;
    count = form->kind == FORM_ARRAY ? count : form->kind == FORM_INLINE_ARRAY ? form->count : 1;
    for (intptr_t i = 0; contents && form->inner && !form->inner->is_identical && i < count; i++)
        form_release(form->inner, NULL, contents + i * form->inner->size, 0);
    if (is_pointer && contents)
        free(contents - (form->kind == FORM_BSTR ? BSTR_PREFIX : 0)), set_pointer(native, NULL);
}
