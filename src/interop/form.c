// Works out forms, and the native layout of structs.
#include "interop/form.h"
#include "interop/pinvoke.h"
#include "metadata/blob.h"
#include "types/known.h"

enum { EIGHTBYTE = 8, MAX_NATIVE_SIZE = INT32_MAX };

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
    return type_derives_from(type, known_completed(known_type_named("System.Runtime.InteropServices", name)));
}
static bool has_layout(const Type *type) { return type->attributes & (TYPEDEF_SEQUENTIAL | TYPEDEF_EXPLICIT); }
static uint32_t optional_number(BlobReader *blob, uint32_t otherwise)
{
    return blob->next < blob->end ? blob_uint(blob) : otherwise;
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

static Form *string_form(Type *type, FormSite site, uint8_t declared, BlobReader *blob)
{
    if (declared == NATIVE_BY_VALUE_STRING) {
        uint32_t count = optional_number(blob, 0);
        Form *form = form_new(site, FORM_INLINE_STRING, type, (size_t)count << site.is_wide, 1u << site.is_wide);
        return site.is_field && (form->count = count) ? form : NULL;
    }
    site.is_wide = declared == NATIVE_DEFAULT ? site.is_wide : declared != NATIVE_LPSTR && declared != NATIVE_UTF8;
    return declared == NATIVE_BSTR || declared == NATIVE_TBSTR ? pointer_form(site, FORM_BSTR, type)
           : declared == NATIVE_DEFAULT || declared == NATIVE_UTF8 ||
                   (declared >= NATIVE_LPSTR && declared <= NATIVE_LPTSTR)
               ? pointer_form(site, FORM_STRING, type)
               : NULL;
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
    if (!inner || inner->kind == FORM_INLINE_OBJECT || inner->kind == FORM_HANDLE ||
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
        return NULL;
    if (type_is_blittable(type, true))
        return form_new(site, FORM_BITS, type, type_value_size(type),
                        type_is_value(type) ? type->alignment : sizeof(void *));
    return type == known_type_named("System.Runtime.InteropServices", "HandleRef")
               ? pointer_form(site, FORM_HANDLE_REF, type)
               : form_of_fields(type, err);
}

Form *form_for(Type *type, FormSite site, Error *err)
{
    BlobReader blob = blob_reader(site.marshal_as);
    uint8_t declared = (uint8_t)optional_number(&blob, NATIVE_DEFAULT);
    if (!(type_is_descriptor(type) ? type_lay_out : type_complete)(type, err))
        return NULL;
    if (declared == NATIVE_CUSTOM)
        return custom_form(type, site, &blob);
    if (!type_is_reference(type))
        return type_is_byref(type) ? NULL : value_form(type, site, declared, err);
    if (type == known_type(KNOWN_STRING))
        return string_form(type, site, declared, &blob);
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
    Bytes marshal_as = md_blob(md, COL_FIELD_MARSHAL_NATIVE_TYPE, md_find(md, COL_FIELD_MARSHAL_PARENT, field->token));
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
           offset = owner->attributes & TYPEDEF_EXPLICIT
                        ? start + md_get(md, COL_FIELD_LAYOUT_OFFSET, md_find(md, COL_FIELD_LAYOUT_FIELD, field->token))
                        : align_up(form->size, alignment);
    form->parts[form->count++] = (FormPart){ field, inner, offset };
    form->size = (uint32_t)max_size(form->size, offset + inner->size);
    form->alignment = (uint32_t)max_size(form->alignment, alignment);
    form->is_identical &= inner->is_identical && offset == field->offset;
    return offset + inner->size <= MAX_NATIVE_SIZE;
}

static Form *lay_out_fields(Type *type, Error *err)
{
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
    size_t stated = md_get(md, COL_CLASS_LAYOUT_SIZE, layout);
    form->size = (uint32_t)(stated ? max_size(start + stated, form->size) : align_up(form->size ?: 1, form->alignment));
    form->is_identical &= form->size <= type->data_size;
    return form;
}

Form *form_of_fields(Type *type, Error *err)
{
    if (type_is_descriptor(type) || type_is_array(type) || !has_layout(type) || !type_complete(type, err) ||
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

static void find_integers(const Form *form, size_t offset, bool has_integer[2])
{
    Error ignored;
    const Form *fields = form->kind == FORM_BITS && form->type->scalar == SCALAR_STRUCT
                             ? form_of_fields(form->type, &ignored)
                         : form->kind == FORM_INLINE_OBJECT ? form->inner
                                                            : form;
    if (fields && fields->kind == FORM_FIELDS)
        for (uint32_t i = 0; i < fields->count; i++)
            find_integers(fields->parts[i].form, offset + fields->parts[i].offset, has_integer);
    else if (form->kind == FORM_INLINE_ARRAY)
        for (uint32_t i = 0; i < form->count; i++)
            find_integers(form->inner, offset + i * form->inner->size, has_integer);
    else if (form->kind != FORM_DATE &&
             !(form->kind == FORM_BITS && (form->type->scalar == SCALAR_F32 || form->type->scalar == SCALAR_F64)))
        has_integer[offset / EIGHTBYTE] = has_integer[(offset + form->size - 1) / EIGHTBYTE] = true;
}

// A struct's has its size, and a field for each eightbyte that may go in a register.
Type *form_native_type(const Form *form, const void *near)
{
    if (form->kind != FORM_FIELDS)
        return form->kind == FORM_BITS ? form->type
                                       : known_type(form->kind == FORM_DATE ? KNOWN_DOUBLE
                                                    : form->size == 1       ? KNOWN_BYTE
                                                    : form->size == 2       ? KNOWN_CHAR
                                                    : form->size == 4       ? KNOWN_INT32
                                                                            : KNOWN_INTPTR);
    bool has_integer[2] = { false };
    if (form->size <= 2 * EIGHTBYTE)
        find_integers(form, 0, has_integer);
    Type *type = loader_copy(near, known_completed(known_type_named("System", "Guid")), sizeof *type);
    type->data_size = form->size;
    type->alignment = (uint8_t)form->alignment;
    type->is_flat = false;
    type->leaf_count = 0;
    type->fields = LOADER_NEW_ARRAY(near, Field, type->field_count = 1 + (form->size > EIGHTBYTE));
    for (uint32_t i = 0; i < type->field_count; i++)
        type->fields[i] = (Field){ .owner = type,
                                   .type = known_complete(has_integer[i] ? KNOWN_INT32 : KNOWN_SINGLE),
                                   .offset = i * EIGHTBYTE };
    return type;
}
