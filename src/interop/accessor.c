#include "interop/accessor.h"
#include "interop/stub.h"
#include "types/resolve.h"

typedef enum { ACCESS_CONSTRUCTOR, ACCESS_METHOD, ACCESS_STATIC_METHOD, ACCESS_FIELD, ACCESS_STATIC_FIELD } AccessKind;

static const char attribute_namespace[] = "System.Runtime.CompilerServices";

static Token accessor_attribute(const Method *method)
{
    return md_find_attribute(type_md(method->owner), method->token, attribute_namespace, "UnsafeAccessorAttribute");
}

bool is_unsafe_accessor(const Method *method) { return method_is_static(method) && accessor_attribute(method); }

static BlobReader attribute_arguments(const Metadata *md, Token attribute)
{
    BlobReader blob = blob_reader(md_blob(md, COL_ATTRIBUTE_VALUE, attribute));
    blob_take(&blob, 2);
    return blob;
}

// The signature with the types that [UnsafeAccessorType] names in place of those declared.
static Signature *true_signature(Method *method, const Signature *declared, TypeNameResolver resolve_name, Error *err)
{
    const Metadata *md = type_md(method->owner);
    Signature *signature = signature_make(method, declared->result, declared->count, declared->params);
    MdList params = md_list(md, COL_METHOD_PARAMS, method->token);
    for (uint32_t i = 0; i < params.count; i++) {
        Token attribute =
            md_find_attribute(md, md_list_at(params, i), attribute_namespace, "UnsafeAccessorTypeAttribute");
        uint32_t position = md_get(md, COL_PARAM_SEQUENCE, md_list_at(params, i));
        if (!attribute || position > signature->count)
            continue;
        BlobReader blob = attribute_arguments(md, attribute);
        Type *type = resolve_name(method, blob_string(&blob), err);
        if (!type)
            return NULL;
        *(position ? &signature->params[position - 1] : &signature->result) = type;
    }
    return signature;
}

static Method *find_method(Type *type, const char *name, bool is_static, Method *accessor, TypeList params,
                           const Type *result)
{
    Error ignored;
    for (uint32_t i = 0; i < type_method_count(type); i++) {
        Method *method = type_method_at(type, i);
        if (!text_equal(method_name(method), name) || method_is_static(method) != is_static)
            continue;
        if (method->arguments.count && !(method = method_instantiate(method, accessor->arguments, &ignored)))
            continue;
        Signature *signature = method_signature(method, &ignored);
        if (signature && (!result || signature->result == result) &&
            type_lists_equal(params, (TypeList){ signature->params, signature->count }))
            return method;
    }
    return NULL;
}

static void emit_arguments(IlBuilder *il, const Signature *declared, const Signature *signature, uint32_t first)
{
    for (uint32_t i = first; i < signature->count; i++) {
        il_emit_arguments(il, i, i + 1);
        if (signature->params[i] != declared->params[i] && type_is_reference(signature->params[i]))
            il_emit_type(il, IL_CASTCLASS, signature->params[i]);
    }
}

static bool emit_access(IlBuilder *il, Method *accessor, AccessKind kind, const char *name, Signature *signature,
                        Error *err)
{
    uint32_t first = kind != ACCESS_CONSTRUCTOR;
    bool is_static = kind == ACCESS_STATIC_METHOD || kind == ACCESS_STATIC_FIELD, is_field = kind >= ACCESS_FIELD;
    if (kind > ACCESS_STATIC_FIELD || signature->count < first ||
        (is_field && (signature->count != 1 || !type_is_byref(signature->result))))
        return error_set(err, ERROR_BAD_IMAGE, "Invalid usage of UnsafeAccessorAttribute.");
    Type *type = first ? signature->params[0] : signature->result;
    type = type_is_byref(type) ? type->element : type;
    if (!type_lay_out(type, err))
        return false;
    emit_arguments(il, accessor->signature, signature, is_static);
    if (is_field) {
        Field *field = type_find_field(type, name);
        if (!field || field_is_static(field) != is_static || field_type(field, err) != signature->result->element)
            return error_set(err, ERROR_MISSING_FIELD, "Field not found: '%s.%s'.", type_display_name(type), name);
        il_emit_field(il, is_static ? IL_LDSFLDA : IL_LDFLDA, field);
        return true;
    }
    name = first ? name : ".ctor";
    Method *method =
        find_method(type, name, is_static, accessor, (TypeList){ signature->params + first, signature->count - first },
                    first ? signature->result : NULL);
    if (!method)
        return error_set(err, ERROR_MISSING_METHOD, "Method not found: '%s.%s'.", type_display_name(type), name);
    il_emit_method(il, !first ? IL_NEWOBJ : is_static || type_is_value(type) ? IL_CALL : IL_CALLVIRT, method);
    return true;
}

bool accessor_generate(Method *method, TypeNameResolver resolve_name, Error *err)
{
    Signature *signature = true_signature(method, method->signature, resolve_name, err);
    if (!signature)
        return false;
    BlobReader blob = attribute_arguments(type_md(method->owner), accessor_attribute(method));
    AccessKind kind = (AccessKind)blob_fixed(&blob, 4);
    SCOPED_TEXT(name);
    if (blob_fixed(&blob, 2)) { // the only named argument is Name
        blob_take(&blob, 2);
        blob_string(&blob);
        Bytes given = blob_string(&blob);
        if (given.size)
            text_add_bytes(&name, (const char *)given.data, given.size);
    }
    IlBuilder il = { .near = method };
    if (!emit_access(&il, method, kind, name.length ? name.chars : method_name(method), signature, err)) {
        il_discard(&il);
        return false;
    }
    il_emit(&il, IL_RET);
    PUBLISH(method->body, il_finish(&il));
    return true;
}
