// Gives a body to each method that has no IL, or whose IL does not suit this runtime.
#include "corelib/icall.h"

#include "interop/accessor.h"
#include "interop/delegate.h"
#include "interop/pinvoke.h"
#include "metadata/blob.h"
#include "types/extension.h"

#define AS_ITEM(area) area##_icalls,
static const Icall *const areas[] = { ICALL_AREAS(AS_ITEM) };
#undef AS_ITEM

static Table rows_by_name;

void icall_nothing(void) {}
intptr_t icall_zero(void) { return 0; }
intptr_t icall_one(void) { return 1; }

void corelib_init(void)
{
    for (size_t area = 0; area < COUNT_OF(areas); area++)
        for (const Icall *row = areas[area]; row->name; row++)
            table_add(&rows_by_name, NULL, hash_text(row->name), (void *)row);
}

// The entry point, if the method is a QCall.
static const char *qcall_name(const Metadata *md, Token method)
{
    Token import = md_get(md, COL_METHOD_FLAGS, method) & METHOD_PINVOKE ? md_find(md, COL_IMPL_MAP_MEMBER, method) : 0;
    return import && text_equal(md_string(md, COL_MODULE_REF_NAME, md_token(md, COL_IMPL_MAP_SCOPE, import)), "QCall")
               ? md_string(md, COL_IMPL_MAP_NAME, import)
               : NULL;
}

static const Icall *find_row(const Metadata *md, Token type, Token method)
{
    const char *entry_point = qcall_name(md, method), *name = entry_point ?: md_string(md, COL_METHOD_NAME, method);
    TableProbe probe = table_probe(&rows_by_name, hash_text(name));
    for (const Icall *row; (row = table_next(&probe));) {
        if (!text_equal(row->name, name) || !text_equal(row->type, entry_point ? "" : md_type_name(md, type).name))
            continue;
        Bytes signature = md_blob(md, COL_METHOD_SIGNATURE, method);
        if (row->last_param && signature.data[signature.size - 1] != row->last_param)
            continue;
        BlobReader blob = blob_reader(signature);
        if (row->param_count == ANY_EXTERN ? !md_get(md, COL_METHOD_RVA, method)
                                           : blob_signature_header(&blob).param_count == (uint32_t)row->param_count)
            return row;
    }
    return NULL;
}

bool corelib_replaces(const Method *method)
{
    return method_module(method) == known_corelib() &&
           find_row(type_md(method->owner), method->owner->token, method->token);
}

size_t corelib_check_rows(void (*report)(const char *type, const char *name))
{
    const Metadata *md = module_md(known_corelib());
    Table matched = { 0 };
    for (uint32_t row = 1; row <= md_count(md, TABLE_METHOD); row++) {
        Token method = token_make(TABLE_METHOD, row);
        const Icall *found = find_row(md, md_list_owner(md, COL_TYPE_DEF_METHODS, method), method);
        if (found)
            table_add(&matched, NULL, (uint32_t)((uintptr_t)found / sizeof *found), (void *)found);
    }
    size_t unmatched = 0;
    for (size_t area = 0; area < COUNT_OF(areas); area++)
        for (const Icall *row = areas[area]; row->name; row++) {
            TableProbe probe = table_probe(&matched, (uint32_t)((uintptr_t)row / sizeof *row));
            if (!table_next(&probe) && !text_equal(row->type, "Runtime") && ++unmatched)
                report(row->type, row->name);
        }
    free(matched.entries);
    return unmatched;
}

void corelib_list_unbound(void (*report)(const char *type, const char *name))
{
    const Metadata *md = module_md(known_corelib());
    for (uint32_t row = 1; row <= md_count(md, TABLE_METHOD); row++) {
        Token method = token_make(TABLE_METHOD, row), type = md_list_owner(md, COL_TYPE_DEF_METHODS, method);
        const char *entry_point = qcall_name(md, method);
        if ((entry_point || (md_get(md, COL_METHOD_IMPL_FLAGS, method) & IMPL_INTERNAL_CALL)) &&
            !find_row(md, type, method))
            report(entry_point ? "QCall" : md_type_name(md, type).name,
                   entry_point ?: md_string(md, COL_METHOD_NAME, method));
    }
}

static Type *resolve_accessor_type(Method *accessor, Bytes name, Error *err)
{
    if (!thread_current()) // an image is being built
        return FAIL(err, ERROR_NOT_SUPPORTED, "A type name can only be parsed by managed code.");
    return parse_type_name(method_module(accessor), name, accessor, err);
}

static void generate_delegate_member(Method *method, const Signature *signature)
{
    static const void *const construct = delegate_construct;
    if (method_is_constructor(method) && signature->count == 2)
        body_forward_to_runtime(method, signature, &construct);
    else if (program_is_for_framework() && !method_is_constructor(method))
        delegate_generate_asynchronous(method, signature);
    else
        body_throw(method, ERROR_PLATFORM_NOT_SUPPORTED, "Operation is not supported on this platform.");
}

static void generate_missing_extern(Method *method, const char *entry_point)
{
    SCOPED_TEXT(message);
    text_format(&message, "Cloister does not implement the runtime call '%s'.",
                entry_point ?: method_display_name(method));
    body_throw(method, ERROR_NOT_IMPLEMENTED, message.chars);
}

bool corelib_generate_body(Method *method, Error *err)
{
    if (method->kind == METHOD_DYNAMIC)
        return dynamic_method_generate(method, err);
    Method *implementation = NULL;
    if (!method->body && !extension_implementation(method, &implementation, err))
        return false;
    if (implementation)
        return body_forward_to_method(method, implementation), true;
    const Metadata *md = type_md(method->owner);
    bool in_corelib = method_module(method) == known_corelib(), has_il = method_has_il(method);
    bool in_own_library = !has_il && text_equal(module_name(method_module(method)), OWN_LIBRARY);
    const Icall *row = in_corelib || in_own_library ? find_row(md, method->owner->token, method->token) : NULL;
    bool runs_work_item = in_corelib && !method->is_twin && method_runs_work_item(method);
    if (!row && has_il && !runs_work_item && !(method->impl_attributes & IMPL_SYNCHRONIZED))
        return true;
    const Signature *signature = method_signature(method, err);
    if (!signature)
        return false;
    const char *entry_point = in_corelib ? qcall_name(md, method->token) : NULL;
    if (row)
        body_forward_to_runtime(method, signature, &row->function);
    else if (runs_work_item)
        body_outliving_abort(method, signature);
    else if (has_il)
        body_synchronized(method, signature);
    else if (entry_point || (method->impl_attributes & IMPL_INTERNAL_CALL))
        generate_missing_extern(method, entry_point);
    else if (method->attributes & METHOD_PINVOKE)
        return pinvoke_generate(method, bind_native_import, err);
    else if (type_is_delegate(method->owner))
        generate_delegate_member(method, signature);
    else if (is_unsafe_accessor(method))
        return accessor_generate(method, resolve_accessor_type, err);
    return true;
}

uint32_t member_offset(const void *object, const char *name)
{
    for (Type *type = ((const Object *)object)->type; type; type = type->parent) {
        Field *field = type_find_field(type, name);
        if (field)
            return OBJECT_DATA_OFFSET + field->offset;
    }
    fatal("the class library has no field %s.%s", type_display_name(((const Object *)object)->type), name);
}

bool static_is_set(Type *type, const char *name)
{
    Field *field = type_find_field(type, name);
    if (!field)
        fatal("the class library has no field %s.%s", type_display_name(type), name);
    return field->offset && *(Object **)domain_slot(field->offset);
}
