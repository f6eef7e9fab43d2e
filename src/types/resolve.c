#include "types/resolve.h"
#include "types/binder.h"
#include "types/extension.h"
#include "types/legacy.h"

static void *bad_token(const Module *module, Token token, const char *expected, Error *err)
{
    return FAIL(err, ERROR_BAD_IMAGE, "Token 0x%08X in assembly '%s' does not name a %s.", token, module_name(module),
                expected);
}

bool resolve_type_name(Module *module, MdName name, Type **out, Error *err)
{
    enum { MAX_FORWARDS = 64 };
    *out = NULL;
    for (int hops = 0; hops < MAX_FORWARDS; hops++) {
        Token token = module_find_name(module, name);
        if (!extension_supplied_type(module, name, out, err) || *out)
            return *out;
        if (token_table(token) == TABLE_TYPE_DEF)
            return (*out = type_from_definition(module, token, err));
        Token scope = md_token(module_md(module), COL_EXPORTED_TYPE_SCOPE, token);
        if (!token || token_table(scope) != TABLE_ASSEMBLY_REF)
            break;
        if (!(module = binder_load_reference(module, scope, err)))
            return false;
    }
    return true;
}

static void *type_not_found(const Module *module, MdName name, Error *err)
{
    SCOPED_TEXT(assembly);
    SCOPED_TEXT(type);
    const char *refusal = program_is_for_framework() ? legacy_refusal(name.space) : NULL;
    module_format_name(&assembly, module);
    text_format(&type, "%s%s%s", name.space, *name.space ? "." : "", name.name);
    error_set(err, ERROR_TYPE_LOAD, "Could not load type '%s' from assembly '%s'.%s%s", type.chars, assembly.chars,
              refusal ? " " : "", refusal ?: "");
    error_set_subject(err, type.chars);
    return NULL;
}

static Type *resolve_type_ref(Module *module, Token token, Error *err)
{
    const Metadata *md = module_md(module);
    MdName name = md_type_name(md, token);
    Token scope = md_token(md, COL_TYPE_REF_SCOPE, token);
    if (token_table(scope) == TABLE_TYPE_REF) {
        Type *enclosing = resolve_type(module, scope, (Generics){ 0 }, err);
        if (!enclosing)
            return NULL;
        Token nested = module_find_nested(enclosing->module, enclosing->token, name, false);
        return nested ? type_from_definition(enclosing->module, nested, err)
                      : type_not_found(enclosing->module, name, err);
    }
    Module *home = token_table(scope) == TABLE_ASSEMBLY_REF ? binder_load_reference(module, scope, err) : module;
    Type *type;
    if (!home || !resolve_type_name(home, name, &type, err))
        return NULL;
    return type ? type : type_not_found(home, name, err);
}

Type *resolve_type(Module *module, Token token, Generics generics, Error *err)
{
    if (!md_is_valid(module_md(module), token) || !os_stack_has_room())
        return bad_token(module, token, "type", err);
    switch (token_table(token)) {
    case TABLE_TYPE_DEF: {
        Type *supplied = NULL;
        if (module_is_superseded(module) &&
            !extension_supplied_type(module, md_type_name(module_md(module), token), &supplied, err))
            return NULL;
        return supplied ?: type_from_definition(module, token, err);
    }
    case TABLE_TYPE_REF: {
        Type *type = module_recall(module, token);
        return type ? type : module_remember(module, token, resolve_type_ref(module, token, err));
    }
    case TABLE_TYPE_SPEC: {
        SignatureReader reader =
            signature_reader(module, md_blob(module_md(module), COL_TYPE_SPEC_SIGNATURE, token), generics, err);
        return signature_read_type(&reader);
    }
    default:
        return bad_token(module, token, "type", err);
    }
}

// The type that owns a MethodDef or Field row, and the member's position in it.
static Type *resolve_owner(Module *module, MdColumn list_column, Token member, uint32_t *index, Error *err)
{
    const Metadata *md = module_md(module);
    Type *owner = type_from_definition(module, md_list_owner(md, list_column, member), err);
    if (!owner)
        return NULL;
    MdList list = md_list(md, list_column, owner->token);
    *index = md_list_index(list, member);
    return *index < list.count ? owner : bad_token(module, member, "member", err);
}

static Type *resolve_member_parent(Module *module, Token member_ref, Generics generics, Error *err)
{
    Token parent = md_token(module_md(module), COL_MEMBER_REF_PARENT, member_ref);
    if (token_table(parent) == TABLE_MODULE_REF)
        parent = token_make(TABLE_TYPE_DEF, 1);
    else if (token_table(parent) == TABLE_METHOD)
        parent = md_list_owner(module_md(module), COL_TYPE_DEF_METHODS, parent);
    Type *type = resolve_type(module, parent, generics, err);
    return type && type_lay_out(type, err) ? type : NULL;
}

static Method *find_array_method(Type *array, const char *name, Bytes blob)
{
    BlobReader reader = blob_reader(blob);
    uint32_t count = blob_signature_header(&reader).param_count;
    for (uint32_t i = 0; i < type_method_count(array); i++) {
        Method *method = type_method_at(array, i);
        if (text_equal(method->name, name) && method->signature->count == count)
            return method;
    }
    return NULL;
}

// The reference is written in terms of `definition`'s own parameters, and so are that type's ancestors.
static Method *find_referenced_method(Module *module, Type *definition, const char *name, Bytes blob, Error *err)
{
    for (Type *type = definition; type; type = name[0] == '.' ? NULL : type->parent) {
        const Metadata *md = type_md(type);
        MdList list = md_list(md, COL_TYPE_DEF_METHODS, type->token);
        for (uint32_t i = 0; i < list.count; i++) {
            if (!text_equal(md_string(md, COL_METHOD_NAME, md_list_at(list, i)), name))
                continue;
            Method *method = type_method_at(type, i);
            if (signatures_match(
                    signature_reader(module, blob, (Generics){ definition->arguments, method->arguments }, err),
                    signature_reader(type->module, method_signature_blob(method), method_generics(method), err)))
                return method;
        }
    }
    return NULL;
}

static bool find_added_method(Module *module, Type *owner, const char *name, Bytes blob, Method **out, Error *err)
{
    Arena scratch = { 0 };
    SignatureReader reader = signature_reader(module, blob, type_generics(owner), err);
    Signature *signature = signature_read(&reader, &scratch);
    bool ok = !signature || extension_added_method(owner, name, signature, out, err);
    arena_release(&scratch);
    return ok;
}

static void *method_not_found(Module *module, Type *owner, const char *name, Bytes blob, Error *err)
{
    Arena scratch = { 0 };
    SCOPED_TEXT(text);
    SignatureReader reader = signature_reader(module, blob, type_generics(owner), err);
    Signature *signature = signature_read(&reader, &scratch);
    if (signature) {
        type_format(&text, signature->result, type_is_primitive(signature->result) ? 0 : NAME_NAMESPACE);
        text_add(&text, " ");
    }
    text_format(&text, "%s.%s(", type_display_name(owner), name);
    for (uint32_t i = 0; signature && i < signature->count; i++) {
        text_add(&text, i ? ", " : "");
        type_format(&text, signature->params[i], type_is_primitive(signature->params[i]) ? 0 : NAME_NAMESPACE);
    }
    arena_release(&scratch);
    // A dependency that is missing explains more than the method that it makes unmatchable.
    if (signature || err->kind == ERROR_BAD_IMAGE)
        error_set(err, ERROR_MISSING_METHOD, "Method not found: '%s)'.", text.chars);
    return NULL;
}

Method *resolve_method_of(Module *module, Token member_ref, Type *owner, Error *err)
{
    const char *name = md_string(module_md(module), COL_MEMBER_REF_NAME, member_ref);
    Bytes blob = md_blob(module_md(module), COL_MEMBER_REF_SIGNATURE, member_ref);
    Method *found = type_is_array(owner) ? find_array_method(owner, name, blob) : NULL;
    if (!found && !type_lay_out(owner->definition, err))
        return NULL;
    if (!type_is_descriptor(owner) && !found &&
        !(found = find_referenced_method(module, owner->definition, name, blob, err)) &&
        !find_added_method(module, owner, name, blob, &found, err))
        return NULL;
    return found ?: method_not_found(module, owner, name, blob, err);
}

static Method *resolve_method_ref(Module *module, Token token, Generics generics, Error *err)
{
    const Metadata *md = module_md(module);
    Method *open = module_recall(module, token);
    Token parent = md_token(md, COL_MEMBER_REF_PARENT, token);
    if (open && token_table(parent) != TABLE_TYPE_SPEC)
        return open;
    if (token_table(parent) == TABLE_METHOD)
        return resolve_method(module, parent, generics, err);
    Type *owner = resolve_member_parent(module, token, generics, err);
    if (!owner)
        return NULL;
    if (!open) {
        if (!(open = resolve_method_of(module, token, owner, err)) || type_is_array(open->owner))
            return open;
        // A bare type variable as the parent names a different type in each instantiation.
        BlobReader spec = blob_reader(md_blob(md, COL_TYPE_SPEC_SIGNATURE, parent));
        if (token_table(parent) != TABLE_TYPE_SPEC || blob_peek(&spec) == ELEMENT_GENERICINST)
            module_remember(module, token, open);
    }
    return method_on(type_ancestor(owner, open->owner->depth), open);
}

static Method *resolve_method_spec(Module *module, Token token, Generics generics, Error *err)
{
    const Metadata *md = module_md(module);
    Method *definition = resolve_method(module, md_token(md, COL_METHOD_SPEC_METHOD, token), generics, err);
    if (!definition)
        return NULL;
    SignatureReader reader = signature_reader(module, md_blob(md, COL_METHOD_SPEC_ARGUMENTS, token), generics, err);
    uint32_t count = definition->arguments.count;
    if (blob_byte(&reader.blob) != SIG_METHOD_SPEC || blob_uint(&reader.blob) != count || !count)
        return bad_token(module, token, "generic method instantiation", err);
    Type *arguments[count];
    for (uint32_t i = 0; i < count; i++)
        if (!(arguments[i] = signature_read_type(&reader)))
            return NULL;
    return method_instantiate(definition, (TypeList){ arguments, count }, err);
}

bool token_is_field(const Module *module, Token token)
{
    if (token_table(token) != TABLE_MEMBER_REF)
        return token_table(token) == TABLE_FIELD;
    BlobReader reader = blob_reader(md_blob(module_md(module), COL_MEMBER_REF_SIGNATURE, token));
    return blob_peek(&reader) == SIG_FIELD;
}

Method *resolve_method(Module *module, Token token, Generics generics, Error *err)
{
    if (!md_is_valid(module_md(module), token) || token_is_field(module, token))
        return bad_token(module, token, "method", err);
    switch (token_table(token)) {
    case TABLE_METHOD: {
        uint32_t index;
        Type *owner = resolve_owner(module, COL_TYPE_DEF_METHODS, token, &index, err);
        return owner && type_lay_out(owner, err) ? type_method_at(owner, index) : NULL;
    }
    case TABLE_MEMBER_REF:
        return resolve_method_ref(module, token, generics, err);
    case TABLE_METHOD_SPEC:
        return resolve_method_spec(module, token, generics, err);
    default:
        return bad_token(module, token, "method", err);
    }
}

Field *resolve_field_of(Module *module, Token token, Type *owner, Error *err)
{
    const Metadata *md = module_md(module);
    const char *name = md_string(md, COL_MEMBER_REF_NAME, token);
    Generics open = type_generics(owner->definition);
    SignatureReader wanted = signature_reader(module, md_blob(md, COL_MEMBER_REF_SIGNATURE, token), open, err);
    for (Field *field = owner->fields; field < owner->fields + owner->field_count; field++)
        if (text_equal(field_name(field), name) &&
            signatures_match(
                wanted,
                signature_reader(owner->module, md_blob(type_md(owner), COL_FIELD_SIGNATURE, field->token), open, err)))
            return field;
    return FAIL(err, ERROR_MISSING_FIELD, "Field not found: '%s.%s'.", type_display_name(owner), name);
}

Field *resolve_field(Module *module, Token token, Generics generics, Error *err)
{
    if (!md_is_valid(module_md(module), token) || !token_is_field(module, token))
        return bad_token(module, token, "field", err);
    if (token_table(token) == TABLE_MEMBER_REF) {
        Type *parent = resolve_member_parent(module, token, generics, err);
        return parent ? resolve_field_of(module, token, parent, err) : NULL;
    }
    uint32_t index;
    Type *owner = resolve_owner(module, COL_TYPE_DEF_FIELDS, token, &index, err);
    if (!owner || !type_lay_out(owner, err))
        return NULL;
    return index < owner->field_count ? &owner->fields[index] : bad_token(module, token, "field", err);
}
