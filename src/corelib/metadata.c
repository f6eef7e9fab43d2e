// MetadataImport, which reads tables by token, and ModuleHandle, which resolves tokens.
#include "corelib/icall.h"
#include "types/extension.h"
#include "types/resolve.h"
#include <unicase.h>

typedef int32_t HResult;
enum { FOUND = 0, NOT_FOUND = (int32_t)0x80131130 };

// The class library's ConstArray.
typedef struct {
    int32_t length;
    const uint8_t *data;
} Blob;

static HResult check(const Metadata *md, Token token) { return md_is_valid(md, token) ? FOUND : NOT_FOUND; }

static HResult give_blob(const Metadata *md, MdColumn column, Token row, Blob *out)
{
    Bytes bytes = md_blob(md, column, row);
    *out = (Blob){ (int32_t)bytes.size, bytes.data };
    return check(md, row);
}

static const Metadata *import_of(const Object *module) { return module_md(MEMBER(Module *, module, "m_pData")); }

static bool is_valid_token(const Metadata *md, Token token)
{
    return md_is_valid(md, token) || md_user_string(md, token).data;
}

static HResult default_value(const Metadata *md, Token owner, int64_t *value, const void **string, int32_t *length,
                             int32_t *element)
{
    Token constant = md_find(md, COL_CONSTANT_PARENT, owner);
    Bytes bytes = md_blob(md, COL_CONSTANT_VALUE, constant);
    BlobReader reader = blob_reader(bytes);
    *element = constant ? (uint8_t)md_get(md, COL_CONSTANT_TYPE, constant) : ELEMENT_VOID;
    bool is_string = *element == ELEMENT_STRING;
    *string = is_string && bytes.size ? bytes.data : NULL;
    *length = (int32_t)(is_string ? bytes.size / sizeof(char16_t) : bytes.size);
    *value = is_string ? 0 : (int64_t)blob_fixed(&reader, min_size(bytes.size, sizeof *value));
    return FOUND;
}

static HResult user_string(const Metadata *md, Token token, const void **chars, int32_t *length)
{
    Bytes bytes = md_user_string(md, token);
    *chars = bytes.data;
    *length = (int32_t)(bytes.size / sizeof(char16_t));
    return FOUND;
}

static HResult name_of(const Metadata *md, Token token, const char **out)
{
    static const uint8_t columns[TABLE_COUNT] = {
        [TABLE_MODULE] = COL_MODULE_NAME,    [TABLE_TYPE_DEF] = COL_TYPE_DEF_NAME, [TABLE_FIELD] = COL_FIELD_NAME,
        [TABLE_METHOD] = COL_METHOD_NAME,    [TABLE_PARAM] = COL_PARAM_NAME,       [TABLE_EVENT] = COL_EVENT_NAME,
        [TABLE_PROPERTY] = COL_PROPERTY_NAME
    };
    if (!md_is_valid(md, token) || !columns[token_table(token)])
        return NOT_FOUND;
    *out = md_string(md, columns[token_table(token)], token);
    return FOUND;
}

static HResult namespace_of(const Metadata *md, Token token, const char **out)
{
    *out = md_type_name(md, token).space;
    return check(md, token);
}

static HResult event_properties(const Metadata *md, Token token, const char **name, uint32_t *flags)
{
    *flags = md_get(md, COL_EVENT_FLAGS, token);
    return name_of(md, token, name);
}

static HResult field_properties(const Metadata *md, Token token, uint32_t *flags)
{
    *flags = md_get(md, COL_FIELD_FLAGS, token);
    return check(md, token);
}

static HResult property_properties(const Metadata *md, Token token, const char **name, uint32_t *flags, Blob *signature)
{
    *flags = md_get(md, COL_PROPERTY_FLAGS, token);
    give_blob(md, COL_PROPERTY_SIGNATURE, token, signature);
    return name_of(md, token, name);
}

static HResult parameter_properties(const Metadata *md, Token token, uint32_t *sequence, uint32_t *flags)
{
    *sequence = md_get(md, COL_PARAM_SEQUENCE, token);
    *flags = md_get(md, COL_PARAM_FLAGS, token);
    return check(md, token);
}

static HResult generic_parameter_properties(const Metadata *md, Token token, uint32_t *flags)
{
    *flags = md_get(md, COL_GENERIC_PARAM_FLAGS, token);
    return check(md, token);
}

static Token find_parent(const Metadata *md, Token token)
{
    switch (token_table(token)) {
    case TABLE_TYPE_DEF:
        return md_enclosing_type(md, token) ?: token_make(TABLE_TYPE_DEF, 0);
    case TABLE_METHOD:
        return md_list_owner(md, COL_TYPE_DEF_METHODS, token);
    case TABLE_FIELD:
        return md_list_owner(md, COL_TYPE_DEF_FIELDS, token);
    case TABLE_PARAM:
        return md_list_owner(md, COL_METHOD_PARAMS, token);
    case TABLE_EVENT:
        return md_token(md, COL_EVENT_MAP_PARENT, md_list_owner(md, COL_EVENT_MAP_EVENTS, token));
    case TABLE_PROPERTY:
        return md_token(md, COL_PROPERTY_MAP_PARENT, md_list_owner(md, COL_PROPERTY_MAP_PROPERTIES, token));
    case TABLE_MEMBER_REF:
        return md_token(md, COL_MEMBER_REF_PARENT, token);
    case TABLE_METHOD_SPEC:
        return md_token(md, COL_METHOD_SPEC_METHOD, token);
    case TABLE_GENERIC_PARAM:
        return md_token(md, COL_GENERIC_PARAM_OWNER, token);
    case TABLE_ATTRIBUTE:
        return md_token(md, COL_ATTRIBUTE_PARENT, token);
    default:
        return 0;
    }
}

static HResult parent_of(const Metadata *md, Token token, Token *out)
{
    *out = find_parent(md, token);
    return check(md, token);
}

static HResult scope_properties(const Metadata *md, uint8_t mvid[16])
{
    memcpy(mvid, md_guid(md, COL_MODULE_MVID, 1), 16);
    return FOUND;
}

static HResult signature_of(const Metadata *md, Token token, Blob *out)
{
    MdTable table = token_table(token);
    return give_blob(md,
                     table == TABLE_METHOD       ? COL_METHOD_SIGNATURE
                     : table == TABLE_FIELD      ? COL_FIELD_SIGNATURE
                     : table == TABLE_MEMBER_REF ? COL_MEMBER_REF_SIGNATURE
                     : table == TABLE_TYPE_SPEC  ? COL_TYPE_SPEC_SIGNATURE
                                                 : COL_SIGNATURE_BLOB,
                     token, out);
}

static HResult attribute_properties(const Metadata *md, Token token, Token *constructor, Blob *value)
{
    *constructor = md_token(md, COL_ATTRIBUTE_CONSTRUCTOR, token);
    return give_blob(md, COL_ATTRIBUTE_VALUE, token, value);
}

static HResult class_layout(const Metadata *md, Token type, uint32_t *packing, uint32_t *size)
{
    Token row = md_find(md, COL_CLASS_LAYOUT_PARENT, type);
    *packing = md_get(md, COL_CLASS_LAYOUT_PACKING, row);
    *size = md_get(md, COL_CLASS_LAYOUT_SIZE, row);
    return FOUND;
}

static HResult field_offset(const Metadata *md, UNUSED Token type, Token field, uint32_t *offset, bool *is_found)
{
    Token row = md_find(md, COL_FIELD_LAYOUT_FIELD, field);
    *offset = md_get(md, COL_FIELD_LAYOUT_OFFSET, row);
    *is_found = row;
    return FOUND;
}

static HResult field_marshal(const Metadata *md, Token owner, Blob *out)
{
    give_blob(md, COL_FIELD_MARSHAL_NATIVE_TYPE, md_find(md, COL_FIELD_MARSHAL_PARENT, owner), out);
    return FOUND;
}

static HResult import_map(const Metadata *md, Token method, uint32_t *flags, const char **name, const char **library)
{
    Token row = md_find(md, COL_IMPL_MAP_MEMBER, method);
    *flags = md_get(md, COL_IMPL_MAP_FLAGS, row);
    *name = md_string(md, COL_IMPL_MAP_NAME, row);
    *library = md_string(md, COL_MODULE_REF_NAME, md_token(md, COL_IMPL_MAP_SCOPE, row));
    return row ? FOUND : NOT_FOUND;
}

static uint32_t optional_uint(BlobReader *reader, uint32_t otherwise)
{
    return blob_remaining(reader) ? blob_uint(reader) : otherwise;
}

static void give_string(BlobReader *reader, const uint8_t **chars, int32_t *length)
{
    Bytes string = blob_remaining(reader) ? blob_string(reader) : (Bytes){ 0 };
    *chars = string.data;
    *length = (int32_t)string.size;
}

static Bool parse_marshal_as(const uint8_t *data, int32_t size, uint32_t *native_type, uint32_t *safe_array_type,
                             const uint8_t **safe_array_name, int32_t *safe_array_name_length, uint32_t *element_type,
                             uint32_t *size_parameter, uint32_t *fixed_size, const uint8_t **marshaler,
                             int32_t *marshaler_length, const uint8_t **cookie, int32_t *cookie_length,
                             uint32_t *iid_parameter)
{
    enum {
        FIXED_STRING = 23,
        IUNKNOWN = 25,
        IDISPATCH,
        INTERFACE = 28,
        SAFE_ARRAY,
        FIXED_ARRAY,
        ARRAY = 42,
        CUSTOM = 44,
        NO_ELEMENT_TYPE = 80
    };
    BlobReader reader = blob_reader((Bytes){ data, (size_t)size });
    *native_type = blob_byte(&reader);
    if (*native_type == FIXED_STRING || *native_type == FIXED_ARRAY) {
        *fixed_size = optional_uint(&reader, 0);
        *element_type = optional_uint(&reader, 0);
    } else if (*native_type == ARRAY) {
        *element_type = optional_uint(&reader, NO_ELEMENT_TYPE);
        *size_parameter = optional_uint(&reader, 0);
        *fixed_size = optional_uint(&reader, 0);
    } else if (*native_type == SAFE_ARRAY) {
        *safe_array_type = optional_uint(&reader, 0);
        give_string(&reader, safe_array_name, safe_array_name_length);
    } else if (*native_type == CUSTOM) {
        blob_string(&reader);
        blob_string(&reader);
        give_string(&reader, marshaler, marshaler_length);
        give_string(&reader, cookie, cookie_length);
    } else if (*native_type == IUNKNOWN || *native_type == IDISPATCH || *native_type == INTERFACE) {
        *iid_parameter = optional_uint(&reader, 0);
    }
    return !reader.failed;
}

typedef VECTOR(Token) Tokens;

static void add_list(Tokens *tokens, MdList list)
{
    for (uint32_t i = 0; i < list.count; i++)
        VECTOR_PUSH(NULL, *tokens, md_list_at(list, i));
}

static void add_matches(Tokens *tokens, const Metadata *md, MdColumn column, Token key)
{
    MdSearch search = md_search(md, column, key);
    for (Token row; (row = md_next(&search));) {
        VECTOR_PUSH(NULL, *tokens,
                    column == COL_NESTED_CLASS_ENCLOSING ? md_token(md, COL_NESTED_CLASS_NESTED, row)
                    : column == COL_SEMANTICS_OWNER      ? md_token(md, COL_SEMANTICS_METHOD, row)
                                                         : row);
        if (column == COL_SEMANTICS_OWNER)
            VECTOR_PUSH(NULL, *tokens, md_get(md, COL_SEMANTICS_KIND, row));
    }
}

static Module *module_with(const Metadata *md)
{
    LOADER_LOCKED;
    Module *module = binder_first_module();
    while (module && &module->file->md != md)
        module = module->next;
    return module;
}

// One attribute from a part of .NET Framework that is not here would otherwise hide all the others.
static void drop_unloadable_attributes(Tokens *tokens, const Metadata *md)
{
    Module *module = tokens->count ? module_with(md) : NULL;
    if (!module || module->is_framework)
        return;
    uint32_t kept = 0;
    FOR_EACH (token, *tokens) {
        Error err;
        Token type = find_parent(md, md_token(md, COL_ATTRIBUTE_CONSTRUCTOR, *token));
        if (token_table(type) != TABLE_TYPE_REF || resolve_type(module, type, (Generics){ 0 }, &err) ||
            !text_starts_with(md_type_name(md, type).space, "System"))
            tokens->items[kept++] = *token;
    }
    tokens->count = kept;
}

static void collect(Tokens *tokens, const Metadata *md, MdTable table, Token parent)
{
    switch (table) {
    case TABLE_TYPE_DEF:
        return add_matches(tokens, md, COL_NESTED_CLASS_ENCLOSING, parent);
    case TABLE_FIELD:
        return add_list(tokens, md_list(md, COL_TYPE_DEF_FIELDS, parent));
    case TABLE_PARAM:
        return add_list(tokens, md_list(md, COL_METHOD_PARAMS, parent));
    case TABLE_EVENT:
        return add_list(tokens, md_list(md, COL_EVENT_MAP_EVENTS, md_find(md, COL_EVENT_MAP_PARENT, parent)));
    case TABLE_PROPERTY:
        return add_list(tokens, md_list(md, COL_PROPERTY_MAP_PROPERTIES, md_find(md, COL_PROPERTY_MAP_PARENT, parent)));
    case TABLE_ATTRIBUTE:
        add_matches(tokens, md, COL_ATTRIBUTE_PARENT, parent);
        return program_is_for_framework() ? drop_unloadable_attributes(tokens, md) : (void)0;
    case TABLE_METHOD: // a property's or event's come in pairs with their semantics
        return token_table(parent) == TABLE_TYPE_DEF ? add_list(tokens, md_list(md, COL_TYPE_DEF_METHODS, parent))
                                                     : add_matches(tokens, md, COL_SEMANTICS_OWNER, parent);
    default:
        return add_list(tokens, (MdList){ .table = table, .first = 1, .count = md_count(md, table) });
    }
}

static void enumerate(const Metadata *md, Token kind, Token parent, uint32_t *length, Token *small, Object **large)
{
    Tokens tokens = { 0 };
    collect(&tokens, md, token_table(kind), parent);
    Array *array = tokens.count > *length ? array_of(known_type(KNOWN_INT32), tokens.count) : NULL;
    if (tokens.count && !exception_is_pending())
        memcpy(array ? (void *)array->data : small, tokens.items, tokens.count * sizeof(Token));
    give(large, array);
    *length = tokens.count;
    free(tokens.items);
}

static Bool equals_ignoring_case(const uint8_t *a, const uint8_t *b, int32_t size)
{
    int order;
    return u8_casecmp(a, (size_t)size, b, (size_t)size, NULL, NULL, &order) == 0 && order == 0;
}

static TypeList untagged(TypeHandle *handles, int32_t count)
{
    for (int32_t i = 0; i < count; i++) // the array is the caller's scratch copy
        handles[i] = (TypeHandle)type_from_handle(handles[i]);
    return (TypeList){ (Type **)handles, (uint32_t)count };
}

#define GENERIC_CONTEXT \
    TypeHandle *type_arguments, int32_t type_count, TypeHandle *method_arguments, int32_t method_count
#define GENERICS ((Generics){ untagged(type_arguments, type_count), untagged(method_arguments, method_count) })

static void resolve_type_token(ModuleArgument module, Token token, GENERIC_CONTEXT, Object **out)
{
    Error err;
    Type *type = OR_THROW(resolve_type(module.module, token, GENERICS, &err), &err);
    give(out, type ? type_object(type) : NULL);
}

static Method *resolve_method_token(ModuleArgument module, Token token, GENERIC_CONTEXT)
{
    Error err;
    return OR_THROW(resolve_method(module.module, token, GENERICS, &err), &err);
}

static void resolve_field_token(ModuleArgument module, Token token, GENERIC_CONTEXT, Object **out)
{
    Error err;
    Field *field = OR_THROW(resolve_field(module.module, token, GENERICS, &err), &err);
    give(out, field ? field_handle_object(field) : NULL);
}

const Icall metadata_icalls[] = {
    ICALL("MetadataImport", "GetMetadataImport", import_of),
    ICALL("MetadataImport", "IsValidToken", is_valid_token),
    ICALL("MetadataImport", "GetDefaultValue", default_value),
    ICALL("MetadataImport", "GetUserString", user_string),
    ICALL("MetadataImport", "GetName", name_of),
    ICALL("MetadataImport", "GetNamespace", namespace_of),
    ICALL("MetadataImport", "GetEventProps", event_properties),
    ICALL("MetadataImport", "GetFieldDefProps", field_properties),
    ICALL("MetadataImport", "GetPropertyProps", property_properties),
    ICALL("MetadataImport", "GetParamDefProps", parameter_properties),
    ICALL("MetadataImport", "GetGenericParamProps", generic_parameter_properties),
    ICALL("MetadataImport", "GetParentToken", parent_of),
    ICALL("MetadataImport", "GetScopeProps", scope_properties),
    ICALL("MetadataImport", "GetSigOfMethodDef", signature_of),
    ICALL("MetadataImport", "GetSigOfFieldDef", signature_of),
    ICALL("MetadataImport", "GetSignatureFromToken", signature_of),
    ICALL("MetadataImport", "GetMemberRefProps", signature_of),
    ICALL("MetadataImport", "GetCustomAttributeProps", attribute_properties),
    ICALL("MetadataImport", "GetClassLayout", class_layout),
    ICALL("MetadataImport", "GetFieldOffset", field_offset),
    ICALL("MetadataImport", "GetFieldMarshal", field_marshal),
    ICALL("MetadataImport", "GetPInvokeMap", import_map),
    QCALL("MetadataImport_GetMarshalAs", parse_marshal_as),
    QCALL("MetadataImport_Enum", enumerate),
    QCALL("MdUtf8String_EqualsCaseInsensitive", equals_ignoring_case),
    QCALL("ModuleHandle_ResolveType", resolve_type_token),
    QCALL("ModuleHandle_ResolveMethod", resolve_method_token),
    QCALL("ModuleHandle_ResolveField", resolve_field_token),
    END_OF_ROWS,
};
