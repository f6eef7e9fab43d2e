// Works out forms, and the native layout of structs.
#include "interop/form.h"
#include "interop/pinvoke.h"
#include "metadata/blob.h"
#include "types/known.h"

enum { EIGHTBYTE = 8, MAX_NATIVE_SIZE = INT32_MAX };

static const char interop_namespace[] = "System.Runtime.InteropServices";

static Form *form_new(FormSite site, FormKind kind, Type *type, size_t size, size_t alignment)
{
    Form form = { type,
                  .kind = kind,
                  .size = (uint32_t)size,
                  .alignment = (uint32_t)alignment,
                  .count_index = -1,
                  .is_wide = site.is_wide,
                  .is_identical = kind == FORM_BITS };
    Form *saved = LOADER_NEW(site.near, Form);
    return *saved = form, saved;
}

static Form *pointer_form(FormSite site, FormKind kind, Type *type)
{
    return form_new(site, kind, type, sizeof(void *), sizeof(void *));
}
static bool is_interop(Type *type, const char *name)
{
    return type_derives_from(type, known_completed(known_type_named(interop_namespace, name)));
}
static uint32_t optional_number(BlobReader *blob, uint32_t otherwise)
{
    return blob->next < blob->end ? blob_uint(blob) : otherwise;
}

Bytes form_declaration(const Metadata *md, Token owner)
{
    return md_blob(md, COL_FIELD_MARSHAL_NATIVE_TYPE, owner ? md_find(md, COL_FIELD_MARSHAL_PARENT, owner) : 0);
}

static const char *take_text(const void *near, BlobReader *blob)
{
    Bytes text = blob_string(blob);
    return memcpy(loader_alloc(near, text.size + 1), text.data ?: (const uint8_t *)"", text.size);
}

static Form *custom_form(Type *type, FormSite site, BlobReader *blob)
{
    Form *form = pointer_form(site, FORM_CUSTOM, type);
    blob_string(blob), blob_string(blob); // two names that only COM uses
    form->marshaler = take_text(site.near, blob);
    form->cookie = take_text(site.near, blob);
    form->module = site.module;
    return site.is_field || !type_is_reference(type) ? NULL : form;
}

static Form *text_form(Type *type, FormKind kind, FormSite site, uint8_t declared)
{
    site.is_wide = declared == NATIVE_DEFAULT ? site.is_wide : declared != NATIVE_LPSTR && declared != NATIVE_UTF8;
    return declared == NATIVE_DEFAULT || declared == NATIVE_UTF8 ||
                   (declared >= NATIVE_LPSTR && declared <= NATIVE_LPTSTR)
               ? pointer_form(site, kind, type)
               : NULL;
}

static Form *string_form(Type *type, FormSite site, uint8_t declared, BlobReader *blob)
{
    if (declared == NATIVE_BY_VALUE_STRING) {
        uint32_t count = optional_number(blob, 0);
        Form *form = form_new(site, FORM_INLINE_STRING, type, (size_t)count << site.is_wide, 1u << site.is_wide);
        return site.is_field && (form->count = count) ? form : NULL;
    }
    if (declared != NATIVE_BSTR && declared != NATIVE_TBSTR && declared != NATIVE_ANSI_BSTR)
        return text_form(type, FORM_STRING, site, declared);
    site.is_wide = declared != NATIVE_ANSI_BSTR;
    return pointer_form(site, FORM_BSTR, type);
}

static Form *array_form(Type *type, FormSite site, uint8_t declared, BlobReader *blob, Error *err)
{
    bool is_inline = declared == NATIVE_BY_VALUE_ARRAY;
    if (is_inline != site.is_field || (!is_inline && declared != NATIVE_DEFAULT && declared != NATIVE_LPARRAY))
        return NULL;
    uint32_t count = is_inline ? optional_number(blob, 1) : 0;
    uint8_t element = (uint8_t)optional_number(blob, NATIVE_UNSPECIFIED);
    Form *inner = form_for(
        type->element,
        (FormSite){ site.near, site.module, { &element, element != NATIVE_UNSPECIFIED }, site.is_wide, true }, err);
    if (!inner || inner->kind == FORM_INLINE_OBJECT || inner->kind == FORM_HANDLE || (is_inline && !count) ||
        (uint64_t)count * inner->size > MAX_NATIVE_SIZE)
        return NULL;
    Form *form = is_inline ? form_new(site, FORM_INLINE_ARRAY, type, (size_t)count * inner->size, inner->alignment)
                           : pointer_form(site, FORM_ARRAY, type);
    form->inner = inner;
    form->count_index = is_inline ? -1 : (int32_t)optional_number(blob, UINT32_MAX);
    form->count = is_inline ? count : optional_number(blob, form->count_index < 0);
    if (!is_inline && !optional_number(blob, true)) // the index was only there to hold the place
        form->count_index = -1;
    return form;
}

static Form *value_form(Type *type, FormSite site, uint8_t declared, Error *err)
{
    bool is_byte = declared == NATIVE_I1 || declared == NATIVE_U1;
    size_t bool_size = is_byte ? 1 : declared == NATIVE_VARIANT_BOOL ? 2 : 4;
    if (type->kind == ELEMENT_BOOLEAN)
        return form_new(site, FORM_BOOL, type, bool_size, bool_size);
    if (type->kind == ELEMENT_CHAR)
        return is_byte || (declared == NATIVE_DEFAULT && !site.is_wide) ? form_new(site, FORM_ANSI_CHAR, type, 1, 1)
                                                                        : form_new(site, FORM_BITS, type, 2, 2);
    if (type == known_type_named("System", "DateTime"))
        return form_new(site, FORM_DATE, type, sizeof(double), sizeof(double));
    if (declared == NATIVE_CURRENCY)
        return type == known_type_named("System", "Decimal")
                   ? form_new(site, FORM_CURRENCY, type, sizeof(int64_t), sizeof(int64_t))
                   : NULL;
    if (declared == NATIVE_LPSTRUCT && !site.is_field && type_is_value(type) && type_is_blittable(type, true))
        return pointer_form(site, FORM_VALUE_POINTER, type);
    if (type_is_blittable(type, true))
        return form_new(site, FORM_BITS, type, type_value_size(type),
                        type_is_value(type) ? type->alignment : sizeof(void *));
    if (type == known_type_named(interop_namespace, "HandleRef"))
        return site.is_field ? NULL : pointer_form(site, FORM_HANDLE_REF, type);
    if (type == known_type_named(interop_namespace, "ArrayWithOffset"))
        return site.is_field ? NULL : pointer_form(site, FORM_ARRAY_PART, type);
    return form_of_fields(type, err);
}

Form *form_for(Type *type, FormSite site, Error *err)
{
    BlobReader blob = blob_reader(site.marshal_as);
    uint8_t declared = (uint8_t)optional_number(&blob, NATIVE_DEFAULT);
    if (!(type_is_descriptor(type) ? type_lay_out : type_complete)(type, err))
        return NULL;
    if (declared == NATIVE_CUSTOM)
        return custom_form(type, site, &blob);
    if (declared == NATIVE_AS_ANY)
        return type == known_type(KNOWN_OBJECT) && !site.is_field ? pointer_form(site, FORM_ANY, type) : NULL;
    if (!type_is_reference(type))
        return type_is_byref(type) ? NULL : value_form(type, site, declared, err);
    if (type == known_type(KNOWN_STRING))
        return string_form(type, site, declared, &blob);
    if (type == known_type_named("System.Text", "StringBuilder"))
        return site.is_field ? NULL : text_form(type, FORM_BUILDER, site, declared);
    if (type_is_array(type))
        return array_form(type, site, declared, &blob, err);
    if (type_is_delegate(type) || type == known_type_named("System", "Delegate"))
        return pointer_form(site, FORM_DELEGATE, type);
    if (is_interop(type, "SafeHandle") || is_interop(type, "CriticalHandle"))
        return pointer_form(site, FORM_HANDLE, type);
    Form *fields = form_of_fields(type, err),
         *form = !fields         ? NULL
                 : site.is_field ? form_new(site, FORM_INLINE_OBJECT, type, fields->size, fields->alignment)
                                 : pointer_form(site, FORM_OBJECT, type);
    return form ? (form->inner = fields, form) : NULL;
}

static bool add_part(Form *form, Field *field, size_t start, uint32_t packing, Error *err)
{
    Type *owner = form->type, *type = field_type(field, err);
    const Metadata *md = type_md(owner);
    Bytes marshal_as = form_declaration(md, field->token);
    Form *inner =
        type && type != owner
            ? form_for(type,
                       (FormSite){ owner, owner->module, marshal_as,
                                   (owner->attributes & TYPEDEF_UNICODE) && !(owner->attributes & TYPEDEF_UNICODE << 1),
                                   true },
                       err)
            : NULL;
    if (!inner)
        return false;
    size_t alignment = min_size(inner->alignment, packing ?: UINT32_MAX),
           offset = type_layout(owner) == TYPEDEF_EXPLICIT
                        ? start + md_get(md, COL_FIELD_LAYOUT_OFFSET, md_find(md, COL_FIELD_LAYOUT_FIELD, field->token))
                        : align_up(form->size, alignment);
    form->parts[form->count++] = (FormPart){ field, inner, field->offset, (uint32_t)offset };
    form->size = (uint32_t)max_size(form->size, offset + inner->size);
    form->alignment = (uint32_t)max_size(form->alignment, alignment);
    form->is_identical &= inner->is_identical && offset == field->offset;
    return offset + inner->size <= MAX_NATIVE_SIZE;
}

// An inline array declares only its first element.
static bool repeat_part(Form *form)
{
    FormPart first = form->parts[0];
    uint32_t managed_size = type_value_size(first.form->type), length = form->type->data_size / managed_size;
    if ((uint64_t)length * first.form->size > MAX_NATIVE_SIZE)
        return false;
    form->parts = LOADER_NEW_ARRAY(form->type, FormPart, length);
    for (uint32_t i = 0; i < length; i++)
        form->parts[i] = (FormPart){ first.field, first.form, i * managed_size, i * first.form->size };
    form->count = length;
    form->size = length * first.form->size;
    return true;
}

// With an extended layout, every field is its own bits, even a bool.
static Form *copy_managed_layout(Type *type, Error *err)
{
    FormSite site = { .near = type };
    Form *form = form_new(site, FORM_FIELDS, type, type->data_size, type->alignment);
    form->is_identical = true;
    form->parts = LOADER_NEW_ARRAY(type, FormPart, type->field_count);
    for (Field *field = type->fields; field < type->fields + type->field_count; field++) {
        if (field_is_static(field))
            continue;
        Type *inner = field_type(field, err);
        if (!inner)
            return NULL;
        form->parts[form->count++] = (FormPart){ field, form_new(site, FORM_BITS, inner, type_value_size(inner), 1),
                                                 field->offset, field->offset };
    }
    return form;
}

static Form *lay_out_fields(Type *type, Error *err)
{
    if (type_layout(type) == TYPEDEF_EXTENDED)
        return copy_managed_layout(type, err);
    const Metadata *md = type_md(type);
    Token layout = md_find(md, COL_CLASS_LAYOUT_PARENT, type->token);
    const Form *base = type_is_value(type) || type->depth == 1 ? &(Form){ .alignment = 1, .is_identical = true }
                                                               : form_of_fields(type->parent, err);
    if (!base)
        return NULL;
    size_t start = base->count ? base->size : 0;
    Form *form = form_new((FormSite){ .near = type }, FORM_FIELDS, type, start, base->alignment);
    form->is_identical = base->is_identical;
    form->parts = LOADER_NEW_ARRAY(type, FormPart, base->count + type->field_count);
    for (; form->count < base->count; form->count++)
        form->parts[form->count] = base->parts[form->count];
    for (Field *field = type->fields; field < type->fields + type->field_count; field++)
        if (!field_is_static(field) && !add_part(form, field, start, md_get(md, COL_CLASS_LAYOUT_PACKING, layout), err))
            return NULL;
    if (type_is_value(type) && form->count == 1 &&
        md_find_attribute(md, type->token, "System.Runtime.CompilerServices", "InlineArrayAttribute") &&
        !repeat_part(form))
        return NULL;
    size_t stated = md_get(md, COL_CLASS_LAYOUT_SIZE, layout);
    form->size = (uint32_t)(stated ? max_size(start + stated, form->size) : align_up(form->size ?: 1, form->alignment));
    form->is_identical &= form->size <= type->data_size;
    return form;
}

Form *form_of_fields(Type *type, Error *err)
{
    if (type_is_descriptor(type) || type_is_array(type) || !type_layout(type) || !type_complete(type, err) ||
        !os_stack_has_room())
        return NULL;
    Form *form;
    loader_lock();
    for (TableProbe probe = table_probe(&loader_heap(type)->native_forms, hash_pointer(0, type));
         (form = table_next(&probe)) && form->type != type;)
        continue;
    loader_unlock();
    if (form || !(form = lay_out_fields(type, err)))
        return form;
    LOADER_LOCKED;
    table_add(&loader_heap(type)->native_forms, loader_arena(type), hash_pointer(0, type), form);
    return form;
}

static Form primitive_form(Type *type, bool is_wide)
{
    return type->kind == ELEMENT_BOOLEAN ? (Form){ type, .kind = FORM_BOOL, .size = sizeof(int32_t) }
           : type->kind == ELEMENT_CHAR && !is_wide
               ? (Form){ type, .kind = FORM_ANSI_CHAR, .size = 1 }
               : (Form){ type, .kind = FORM_BITS, .size = type_value_size(type), .is_identical = true };
}

const Form *form_of_object(const Form *declared, const Object *object, FormScratch *scratch)
{
    Error ignored;
    Type *type = object->type;
    bool is_any = declared->kind == FORM_ANY;
    if (!is_any && (declared->kind != FORM_OBJECT || type == declared->type))
        return declared;
    Form *form = &scratch->outer;
    *form = (Form){ type, .kind = FORM_OBJECT, .size = declared->size, .is_wide = declared->is_wide };
    bool is_array = type_is_array(type);
    if (is_array && (!type_is_value(type->element) || type->element->primitive == ELEMENT_VALUETYPE))
        return NULL; // only an array of primitives can be passed as anything
    if (is_array || type_is_primitive(type)) {
        scratch->inner = is_array ? primitive_form(type->element, form->is_wide) : primitive_form(type, false);
        form->kind = is_array ? FORM_ARRAY : FORM_OBJECT;
        return form->inner = &scratch->inner, form;
    }
    if (type == known_type(KNOWN_STRING))
        return form->kind = FORM_STRING, form;
    if (type == known_type_named("System.Text", "StringBuilder"))
        return form->kind = FORM_BUILDER, form;
    return (form->inner = form_of_fields(type, &ignored)) ? form : is_any ? NULL : declared;
}

static Type *primitive_of_size(size_t size)
{
    return known_complete(size == 1 ? KNOWN_BYTE : size == 2 ? KNOWN_CHAR : size == 4 ? KNOWN_INT32 : KNOWN_INTPTR);
}

// A struct that may go in registers has a field for each part, so that it is classified as any other is.
Type *form_native_type(const Form *form, const void *near)
{
    if (form->kind == FORM_INLINE_OBJECT)
        form = form->inner;
    bool is_row = form->kind == FORM_INLINE_STRING || form->kind == FORM_INLINE_ARRAY;
    if (form->kind != FORM_FIELDS && !is_row)
        return form->kind == FORM_BITS   ? form->type
               : form->kind == FORM_DATE ? known_complete(KNOWN_DOUBLE)
                                         : primitive_of_size(form->size);
    Type *type = loader_copy(near, known_completed(known_type_named("System", "Guid")), sizeof *type);
    type->data_size = form->size;
    type->alignment = (uint8_t)form->alignment;
    type->is_flat = false;
    type->leaf_count = 0;
    type->field_count = form->size > 2 * EIGHTBYTE ? 0 : is_row ? 1 : form->count;
    type->fields = LOADER_NEW_ARRAY(near, Field, type->field_count);
    for (uint32_t i = 0, count = type->field_count; i < count; i++) {
        const Form *part = is_row ? form->inner : form->parts[i].form;
        type->fields[i] = (Field){ .owner = type,
                                   .type = part ? form_native_type(part, near) : primitive_of_size(form->alignment),
                                   .offset = is_row ? 0 : form->parts[i].offset };
    }
    return type;
}
