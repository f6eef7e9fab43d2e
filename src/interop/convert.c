// Converts values to and from their native forms. Native memory is malloc's, as the class library's CoTaskMem is.
#include "base/upcalls.h"
#include "interop/callback.h"
#include "interop/form.h"
#include "interop/pinvoke.h"
#include "interop/stub.h"
#include "vm/domain.h"
#include "vm/exception.h"
#include <math.h>

enum { BSTR_PREFIX = 8, DAYS_BEFORE_1900 = 693593 };
#define TICKS_PER_DAY 864e9
#define TICKS_MASK (UINT64_MAX >> 2)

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
    return marshaler ? call(library_method("System.Runtime.InteropServices", "ICustomMarshaler", method, 1),
                            ARGUMENTS(marshaler, argument))
                     : NULL;
}

static void **handle_in(Object *object)
{
    Type *base = object->type;
    while (!type_find_field(base, "handle") || base->module != known_corelib())
        base = base->parent;
    return (void **)(object_data(object) + type_find_field(base, "handle")->offset);
}

// Terminated, and cut between characters if it does not fit.
static void write_string(const String *string, bool is_wide, uint8_t *out, size_t capacity)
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
}

static void *new_native_string(const Form *form, const String *string)
{
    size_t capacity = (size_t)string->length * (form->is_wide ? 1 : 3) + 1,
           prefix = form->kind == FORM_BSTR ? BSTR_PREFIX : 0;
    uint8_t *text = (uint8_t *)memory_new(prefix + (capacity << form->is_wide)) + prefix;
    if (prefix)
        write_u32(text - sizeof(uint32_t), string->length * sizeof(char16_t));
    return write_string(string, form->is_wide, text, capacity), text;
}

static String *read_string(const Form *form, const uint8_t *text, size_t most)
{
    size_t length = form->kind == FORM_BSTR ? read_u32(text - sizeof(uint32_t)) / sizeof(char16_t)
                    : form->is_wide         ? 0
                                            : strnlen((const char *)text, most);
    while (form->kind != FORM_BSTR && form->is_wide && length < most && read_u16(text + 2 * length))
        length++;
    return form->is_wide ? string_from_utf16(text, length) : string_from_bytes((Bytes){ text, length });
}

static void store_elements(const Form *form, Array *array, uint8_t *native, size_t count)
{
    for (size_t i = 0; i < count && !exception_is_pending(); i++)
        form_store(form->inner, element_at(array, i), native + i * form->inner->size);
}

static Array *load_elements(const Form *form, Array *array, uint8_t *native)
{
    for (size_t i = 0; array && i < array->length && !exception_is_pending(); i++)
        form_load(form->inner, element_at(array, i), native + i * form->inner->size, 0);
    return array;
}

void form_store_contents(const Form *form, void *managed, void *native)
{
    Object *object = object_at(managed);
    if (object && pointer_at(native))
        form->kind == FORM_ARRAY ? store_elements(form, (Array *)object, pointer_at(native), ((Array *)object)->length)
                                 : form_store(form->inner, object_data(object), pointer_at(native));
}

void form_load_contents(const Form *form, void *managed, void *native)
{
    Object *object = object_at(managed);
    if (object && pointer_at(native))
        form->kind == FORM_ARRAY ? (void)load_elements(form, (Array *)object, pointer_at(native))
                                 : form_load(form->inner, object_data(object), pointer_at(native), 0);
}

// The fraction is the time of day, even before the first day.
static double date_from_ticks(uint64_t ticks)
{
    double days = (double)ticks / TICKS_PER_DAY - (ticks < TICKS_PER_DAY ? 0 : DAYS_BEFORE_1900);
    return days >= 0 ? days : 2 * floor(days) - days;
}

static uint64_t ticks_from_date(double date)
{
    enum { TICKS_PER_MILLISECOND = 10000 };
    return (uint64_t)llround((trunc(date) + fabs(date - trunc(date)) + DAYS_BEFORE_1900) *
                             (TICKS_PER_DAY / TICKS_PER_MILLISECOND)) *
           TICKS_PER_MILLISECOND;
}

static void store_reference(const Form *form, Object *object, void *native)
{
    Error err;
    switch (form->kind) {
    case FORM_STRING:
    case FORM_BSTR:
        return set_pointer(native, new_native_string(form, (String *)object));
    case FORM_INLINE_STRING:
        return write_string((String *)object, form->is_wide, native, form->count);
    case FORM_INLINE_ARRAY:
        if (((Array *)object)->length < form->count)
            return (void)throw_new(ERROR_ARGUMENT, "Type could not be marshaled because the length of an embedded "
                                                   "array instance does not match the declared length in the layout.");
        return store_elements(form, (Array *)object, native, form->count);
    case FORM_INLINE_OBJECT:
        return form_store(form->inner, object_data(object), native);
    case FORM_DELEGATE:
        return set_pointer(native, callback_for_delegate(object, &err) ?: throw_error(&err));
    case FORM_HANDLE:
        return set_pointer(native, *handle_in(object));
    case FORM_CUSTOM:
        return set_pointer(native, ask_marshaler(form, "MarshalManagedToNative", object));
    default:
        set_pointer(
            native,
            memory_new(form->inner->size * (size_t)(form->kind == FORM_ARRAY ? ((Array *)object)->length : 1) + 1));
        form_store_contents(form, &object, native);
    }
}

void form_store(const Form *form, void *managed, void *native)
{
    switch (form->kind) {
    case FORM_BITS:
        return (void)memcpy(native, managed, form->size);
    case FORM_BOOL:
        return (void)memcpy(native, &(int32_t){ !*(uint8_t *)managed ? 0 : form->size == 2 ? -1 : 1 }, form->size);
    case FORM_ANSI_CHAR:
        return (void)(*(char *)native = read_u16(managed) < 0x80 ? *(char *)managed : '?');
    case FORM_DATE:
        return (void)memcpy(native, &(double){ date_from_ticks(read_u64(managed) & TICKS_MASK) }, form->size);
    case FORM_HANDLE_REF:
        return (void)memcpy(native, (uint8_t *)managed + type_find_field(form->type, "_handle")->offset, form->size);
    case FORM_FIELDS:
        for (const FormPart *part = form->parts; part < form->parts + form->count && !exception_is_pending(); part++)
            form_store(part->form, (uint8_t *)managed + part->field->offset, (uint8_t *)native + part->offset);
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
           : form->kind == FORM_OBJECT ? (void *)load_object(form, NULL, pointer)
                                       : read_string(form, pointer, SIZE_MAX);
}

void form_load(const Form *form, void *managed, void *native, intptr_t count)
{
    double date;
    switch (form->kind) {
    case FORM_BITS:
        return (void)memcpy(managed, native, form->size);
    case FORM_BOOL:
        return (void)(*(bool *)managed = memcmp(native, &(int32_t){ 0 }, form->size) != 0);
    case FORM_ANSI_CHAR:
        return write_u16(managed, *(uint8_t *)native < 0x80 ? *(uint8_t *)native : 0xFFFD);
    case FORM_DATE:
        return write_u64(managed, ticks_from_date(*(double *)memcpy(&date, native, sizeof date)));
    case FORM_HANDLE_REF:
        return (void)throw_new(ERROR_MARSHAL_DIRECTIVE, "A HandleRef can only be passed to native code, by value.");
    case FORM_FIELDS:
        for (const FormPart *part = form->parts; part < form->parts + form->count && !exception_is_pending(); part++)
            form_load(part->form, (uint8_t *)managed + part->field->offset, (uint8_t *)native + part->offset, 0);
        return;
    default:
        gc_store(managed, load_reference(form, object_at(managed), native, count));
    }
}

void form_release(const Form *form, void *managed, void *native, intptr_t count)
{
    for (uint32_t i = 0; form->kind == FORM_FIELDS && i < form->count; i++)
        form_release(form->parts[i].form, NULL, (uint8_t *)native + form->parts[i].offset, 0);
    bool is_inline = form->kind == FORM_INLINE_ARRAY || form->kind == FORM_INLINE_OBJECT,
         is_pointer = form->kind >= FORM_ARRAY || form->kind == FORM_STRING || form->kind == FORM_BSTR;
    uint8_t *contents = is_inline ? native : is_pointer ? pointer_at(native) : NULL;
    if (form->kind == FORM_ARRAY && managed && object_at(managed))
        count = ((Array *)object_at(managed))->length;
    count = form->kind == FORM_ARRAY ? count : form->kind == FORM_INLINE_ARRAY ? form->count : 1;
    for (intptr_t i = 0; contents && form->inner && !form->inner->is_identical && i < count; i++)
        form_release(form->inner, NULL, contents + i * form->inner->size, 0);
    if (is_pointer && contents)
        free(contents - (form->kind == FORM_BSTR ? BSTR_PREFIX : 0)), set_pointer(native, NULL);
    if (form->kind == FORM_CUSTOM)
        ask_marshaler(form, "CleanUpNativeData", pointer_at(native));
}
