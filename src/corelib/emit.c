// AssemblyBuilder and TypeBuilder, which write metadata that the loader then reads like any other.
// The class library holds a lock on the assembly around each of these calls.
#include "corelib/emit_references.h"
#include "corelib/icall.h"
#include "metadata/writer.h"
#include "types/resolve.h"
#include "vm/collectible.h"

static Metadata *md_of(ModuleArgument module) { return module_md(module.module); }
static Bytes bytes(const uint8_t *data, int32_t size) { return (Bytes){ data, (size_t)size }; }
static void add_flags(Metadata *md, MdColumn column, Token row, uint32_t flags)
{
    md_set(md, column, row, md_get(md, column, row) | flags);
}

static void set_name(Metadata *md, MdColumn column, Token row, const char16_t *wide_name)
{
    SCOPED_UTF8(name, wide_name);
    md_set_string(md, column, row, text_string(&name));
}

// At the last dot, in place.
static MdName split_type_name(char *full)
{
    char *dot = strrchr(full, '.');
    if (!dot)
        return (MdName){ "", full };
    *dot = 0;
    return (MdName){ full, dot + 1 };
}

static void create_assembly(Object **context, const NameParts *parts, uint32_t hash_algorithm, uint32_t access,
                            Object **out)
{
    enum { RUN_AND_COLLECT = 9, SHA1 = 0x8004 };
    SCOPED_UTF8(simple, parts->name);
    SCOPED_UTF8(culture, parts->culture);
    if (!simple.length) {
        throw_new(ERROR_ARGUMENT, "AssemblyName.Name cannot be null or an empty string.");
        return;
    }
    AssemblyName name = {
        simple.chars, text_string(&culture), { 0 }, bytes(parts->key, parts->key_size), parts->flags
    };
    memcpy(name.version, parts->version, sizeof name.version);
    LoadContext *home = *context ? load_context_of(*context) : domain_current()->context;
    Module *module = module_create_dynamic(access == RUN_AND_COLLECT     ? (void *)collectible_new()
                                           : loader_is_collectible(home) ? home
                                                                         : domain_current()->context);
    Metadata *md = module_md(module);
    uint8_t mvid[16];
    arc4random_buf(mvid, sizeof mvid);
    md_set_string(md, COL_MODULE_NAME, md_add_row(md, TABLE_MODULE), "RefEmit_InMemoryManifestModule");
    md_set_guid(md, COL_MODULE_MVID, 1, mvid);
    md_set_string(md, COL_TYPE_DEF_NAME, md_add_row(md, TABLE_TYPE_DEF), "<Module>");
    md_set(md, COL_ASSEMBLY_HASH_ALGORITHM, md_add_row(md, TABLE_ASSEMBLY), hash_algorithm ?: SHA1);
    emit_assembly_name(md, COL_ASSEMBLY_MAJOR, 1, &name);
    binder_register(home, module);
    corelib_assembly_loaded(module);
    give(out, assembly_object(module));
}

static Token get_type_ref(ModuleArgument module, const char16_t *wide_name, ModuleArgument home, Token enclosing)
{
    SCOPED_UTF8(name, wide_name);
    return emit_type_reference(md_of(module),
                               token_row(enclosing) ? enclosing : emit_assembly_reference(module.module, home.module),
                               split_type_name(name.chars));
}

static Token member_ref_from_signature(ModuleArgument module, Token parent, const char16_t *wide_name,
                                       const uint8_t *signature, int32_t size)
{
    SCOPED_UTF8(name, wide_name);
    return emit_member_reference(md_of(module), parent, text_string(&name), bytes(signature, size));
}

static Token member_ref_of_token(ModuleArgument module, ModuleArgument home, Token parent, Token member)
{
    return emit_imported_member(module.module, home.module, parent, member);
}
static Token member_ref_of_method(ModuleArgument module, Token parent, Method *method)
{
    return emit_imported_member(module.module, method_module(method), parent, method->token);
}
static Token member_ref_of_field(ModuleArgument module, Token parent, TypeArgument owner, Token field)
{
    return emit_imported_member(module.module, type_of(owner)->module, parent, field);
}

static Token add_blob_row(Metadata *md, MdTable table, MdColumn column, Bytes blob)
{
    Token row = md_add_row(md, table);
    md_set_blob(md, column, row, blob);
    return row;
}

static Token add_type_spec(ModuleArgument module, const uint8_t *blob, int32_t size)
{
    return add_blob_row(md_of(module), TABLE_TYPE_SPEC, COL_TYPE_SPEC_SIGNATURE, bytes(blob, size));
}
static Token add_signature(ModuleArgument module, const uint8_t *blob, int32_t size)
{
    return add_blob_row(md_of(module), TABLE_SIGNATURE, COL_SIGNATURE_BLOB, bytes(blob, size));
}
static Token add_string(ModuleArgument module, const uint8_t *chars, int32_t length)
{
    return md_add_user_string(md_of(module), bytes(chars, length * 2));
}

static Token add_method_spec(ModuleArgument module, Token method, const uint8_t *blob, int32_t size)
{
    Token row = add_blob_row(md_of(module), TABLE_METHOD_SPEC, COL_METHOD_SPEC_ARGUMENTS, bytes(blob, size));
    md_set_token(md_of(module), COL_METHOD_SPEC_METHOD, row, method);
    return row;
}

// A row whose first two columns are tokens.
static void add_pair(Metadata *md, MdTable table, MdColumn first_column, Token first, Token second)
{
    Token row = md_add_row(md, table);
    md_set_token(md, first_column, row, first);
    md_set_token(md, first_column + 1, row, second);
}

static void add_interface(ModuleArgument module, Token type, Token interface)
{
    add_pair(md_of(module), TABLE_INTERFACE_IMPL, COL_INTERFACE_IMPL_CLASS, type, interface);
}
static void set_parent(ModuleArgument module, Token type, Token parent)
{
    md_set_token(md_of(module), COL_TYPE_DEF_EXTENDS, type, parent);
}
static void set_impl_flags(ModuleArgument module, Token method, uint32_t flags)
{
    md_set(md_of(module), COL_METHOD_IMPL_FLAGS, method, flags);
}
static Token owner_or_global(Token type) { return token_row(type) ? type : token_make(TABLE_TYPE_DEF, 1); }

static Token define_type(ModuleArgument module, const char16_t *wide_name, Token parent, uint32_t flags,
                         Token enclosing, const Token *interfaces)
{
    Metadata *md = md_of(module);
    SCOPED_UTF8(name, wide_name);
    LOADER_LOCKED; // the index of names must not see the row before it has one
    Token type = md_add_row(md, TABLE_TYPE_DEF);
    md_set(md, COL_TYPE_DEF_FLAGS, type, flags);
    MdName parts = split_type_name(name.chars);
    md_set_string(md, COL_TYPE_DEF_NAME, type, parts.name);
    md_set_string(md, COL_TYPE_DEF_NAMESPACE, type, parts.space);
    set_parent(module, type, parent);
    if (token_row(enclosing))
        add_pair(md, TABLE_NESTED_CLASS, COL_NESTED_CLASS_NESTED, type, enclosing);
    for (; interfaces && token_row(*interfaces); interfaces++)
        add_interface(module, type, *interfaces);
    return type;
}

static Token define_generic_parameter(ModuleArgument module, const char16_t *name, Token owner, uint32_t flags,
                                      uint32_t position, const Token *constraints)
{
    Metadata *md = md_of(module);
    Token parameter = md_add_row(md, TABLE_GENERIC_PARAM);
    md_set(md, COL_GENERIC_PARAM_NUMBER, parameter, position);
    md_set(md, COL_GENERIC_PARAM_FLAGS, parameter, flags);
    md_set_token(md, COL_GENERIC_PARAM_OWNER, parameter, owner);
    set_name(md, COL_GENERIC_PARAM_NAME, parameter, name);
    for (; constraints && token_row(*constraints); constraints++)
        add_pair(md, TABLE_CONSTRAINT, COL_CONSTRAINT_OWNER, parameter, *constraints);
    return parameter;
}

// Field, method and property rows all have flags, a name and a signature, in that order.
static Token define_member(Metadata *md, MdColumn list, Token owner, MdColumn flags_column, uint32_t flags,
                           const char16_t *name, Bytes signature)
{
    Token member = md_add_member(md, list, owner);
    md_set(md, flags_column, member, flags);
    set_name(md, flags_column + 1, member, name);
    md_set_blob(md, flags_column + 2, member, signature);
    return member;
}

static Token define_method(ModuleArgument module, Token type, const char16_t *name, const uint8_t *signature,
                           int32_t size, uint32_t flags)
{
    Metadata *md = md_of(module);
    Token method = define_member(md, COL_TYPE_DEF_METHODS, owner_or_global(type), COL_METHOD_FLAGS, flags, name,
                                 bytes(signature, size));
    if (text_equal(md_string(md, COL_METHOD_NAME, method), ".ctor") ||
        text_equal(md_string(md, COL_METHOD_NAME, method), ".cctor"))
        add_flags(md, COL_METHOD_FLAGS, method, METHOD_SPECIAL_NAME | METHOD_RT_SPECIAL_NAME);
    return method;
}

static Token define_field(ModuleArgument module, Token type, const char16_t *name, const uint8_t *signature,
                          int32_t size, uint32_t flags)
{
    return define_member(md_of(module), COL_TYPE_DEF_FIELDS, owner_or_global(type), COL_FIELD_FLAGS, flags, name,
                         bytes(signature, size));
}

// The row of `table` that has `key` in `column`, added if there is none.
static Token row_for(Metadata *md, MdTable table, MdColumn column, Token key)
{
    Token row = md_find(md, column, key);
    if (!row)
        md_set_token(md, column, row = md_add_row(md, table), key);
    return row;
}

static Token define_property(ModuleArgument module, Token type, const char16_t *name, uint32_t flags,
                             const uint8_t *signature, int32_t size)
{
    Metadata *md = md_of(module);
    return define_member(md, COL_PROPERTY_MAP_PROPERTIES,
                         row_for(md, TABLE_PROPERTY_MAP, COL_PROPERTY_MAP_PARENT, type), COL_PROPERTY_FLAGS, flags,
                         name, bytes(signature, size));
}

static Token define_event(ModuleArgument module, Token type, const char16_t *name, uint32_t flags, Token event_type)
{
    Metadata *md = md_of(module);
    Token event = md_add_member(md, COL_EVENT_MAP_EVENTS, row_for(md, TABLE_EVENT_MAP, COL_EVENT_MAP_PARENT, type));
    md_set(md, COL_EVENT_FLAGS, event, flags);
    set_name(md, COL_EVENT_NAME, event, name);
    md_set_token(md, COL_EVENT_TYPE, event, event_type);
    return event;
}

static Token define_parameter(ModuleArgument module, Token method, uint32_t sequence, uint32_t flags,
                              const char16_t *name)
{
    Metadata *md = md_of(module);
    Token parameter = md_add_member(md, COL_METHOD_PARAMS, method);
    md_set(md, COL_PARAM_FLAGS, parameter, flags);
    md_set(md, COL_PARAM_SEQUENCE, parameter, sequence);
    set_name(md, COL_PARAM_NAME, parameter, name);
    return parameter;
}

static void define_semantics(ModuleArgument module, Token owner, uint32_t kind, Token method)
{
    Metadata *md = md_of(module);
    add_pair(md, TABLE_SEMANTICS, COL_SEMANTICS_METHOD, method, owner);
    md_set(md, COL_SEMANTICS_KIND, md_count(md, TABLE_SEMANTICS), kind);
}

static void define_override(ModuleArgument module, Token type, Token body, Token declaration)
{
    Metadata *md = md_of(module);
    add_pair(md, TABLE_METHOD_IMPL, COL_METHOD_IMPL_CLASS, type, body);
    md_set_token(md, COL_METHOD_IMPL_DECLARATION, md_count(md, TABLE_METHOD_IMPL), declaration);
}

static void define_attribute(ModuleArgument module, Token owner, Token constructor, const uint8_t *value, int32_t size)
{
    Metadata *md = md_of(module);
    add_pair(md, TABLE_ATTRIBUTE, COL_ATTRIBUTE_PARENT, owner, constructor);
    md_set_blob(md, COL_ATTRIBUTE_VALUE, md_count(md, TABLE_ATTRIBUTE), bytes(value, size));
}

static void set_field_offset(ModuleArgument module, Token field, uint32_t offset)
{
    md_set(md_of(module), COL_FIELD_LAYOUT_OFFSET,
           row_for(md_of(module), TABLE_FIELD_LAYOUT, COL_FIELD_LAYOUT_FIELD, field), offset);
}

static void set_class_layout(ModuleArgument module, Token type, uint32_t packing, uint32_t size)
{
    Token row = row_for(md_of(module), TABLE_CLASS_LAYOUT, COL_CLASS_LAYOUT_PARENT, type);
    md_set(md_of(module), COL_CLASS_LAYOUT_PACKING, row, packing);
    md_set(md_of(module), COL_CLASS_LAYOUT_SIZE, row, size);
}

static void set_constant(ModuleArgument module, Token owner, uint32_t element, const uint8_t *value)
{
    enum { FIELD_HAS_DEFAULT = 0x8000, HAS_DEFAULT = 0x1000 };
    static const uint8_t null[4];
    Metadata *md = md_of(module);
    Token row = row_for(md, TABLE_CONSTANT, COL_CONSTANT_PARENT, owner);
    md_set(md, COL_CONSTANT_TYPE, row, value ? element : ELEMENT_CLASS);
    md_set_blob(md, COL_CONSTANT_VALUE, row,
                !value ? (Bytes){ null, sizeof null }
                       : (Bytes){ value, element == ELEMENT_STRING
                                             ? utf16_length((const char16_t *)value) * 2
                                             : known_completed(known_element_type(element))->data_size });
    MdTable table = token_table(owner);
    add_flags(md,
              table == TABLE_FIELD   ? COL_FIELD_FLAGS
              : table == TABLE_PARAM ? COL_PARAM_FLAGS
                                     : COL_PROPERTY_FLAGS,
              owner, table == TABLE_FIELD ? FIELD_HAS_DEFAULT : HAS_DEFAULT);
}

static void set_field_data(ModuleArgument module, Token field, const uint8_t *data, int32_t size)
{
    Metadata *md = md_of(module);
    md_set(md, COL_FIELD_RVA_ADDRESS, row_for(md, TABLE_FIELD_RVA, COL_FIELD_RVA_FIELD, field),
           md_add_data(md, bytes(data, size)));
    add_flags(md, COL_FIELD_FLAGS, field, FIELD_HAS_RVA);
}

static void set_import(ModuleArgument module, const char16_t *library, const char16_t *name, Token method,
                       uint32_t flags)
{
    Metadata *md = md_of(module);
    Token scope = md_add_row(md, TABLE_MODULE_REF), row = row_for(md, TABLE_IMPL_MAP, COL_IMPL_MAP_MEMBER, method);
    set_name(md, COL_MODULE_REF_NAME, scope, library);
    set_name(md, COL_IMPL_MAP_NAME, row, name);
    md_set(md, COL_IMPL_MAP_FLAGS, row, flags);
    md_set_token(md, COL_IMPL_MAP_SCOPE, row, scope);
    add_flags(md, COL_METHOD_FLAGS, method, METHOD_PINVOKE);
}

// The class library's ExceptionHandler.
typedef struct {
    uint32_t catch_type, try_start, try_end, filter_start, handler_start, handler_end, kind;
} EmittedHandler;

// Writes a fat method header, the code and a fat section of clauses.
static void set_method_body(ModuleArgument module, Token method, Bool init_locals, const uint8_t *code,
                            int32_t code_size, const uint8_t *locals, int32_t locals_size, uint32_t max_stack,
                            const EmittedHandler *handlers, int32_t handler_count)
{
    enum { FAT_HEADER = 0x3003, MORE_SECTIONS = 8, INIT_LOCALS = 0x10, FAT_CLAUSES = 0x41, EMPTY_LOCALS_SIZE = 2 };
    SCOPED_TEXT(body);
    uint32_t header[] = { FAT_HEADER | (handler_count ? MORE_SECTIONS : 0) | (init_locals ? INIT_LOCALS : 0) |
                              max_stack << 16,
                          (uint32_t)code_size,
                          locals_size > EMPTY_LOCALS_SIZE ? add_signature(module, locals, locals_size) : 0 };
    uint32_t section = FAT_CLAUSES | (uint32_t)(4 + (size_t)handler_count * sizeof(IlClause)) << 8;
    text_add_bytes(&body, (const char *)header, sizeof header);
    text_add_bytes(&body, code ? (const char *)code : "", (size_t)code_size);
    text_add_bytes(&body, "\0\0\0", align_up(body.length, 4) - body.length);
    text_add_bytes(&body, (const char *)&section, sizeof section);
    for (const EmittedHandler *h = handlers; h && h < handlers + handler_count; h++) {
        IlClause clause = { h->kind,
                            h->try_start,
                            h->try_end - h->try_start,
                            h->handler_start,
                            h->handler_end - h->handler_start,
                            { h->kind == CLAUSE_FILTER ? h->filter_start : h->catch_type } };
        text_add_bytes(&body, (const char *)&clause, sizeof clause);
    }
    if (code_size)
        md_set(md_of(module), COL_METHOD_RVA, method,
               md_add_data(md_of(module), (Bytes){ (const uint8_t *)body.chars, body.length }));
}

static void create_type(ModuleArgument module, Token token, Object **out)
{
    Error err;
    Type *type = OR_THROW(type_from_definition(module.module, owner_or_global(token), &err), &err);
    give(out, type ? type_object(type) : NULL);
}

const Icall emit_icalls[] = {
    QCALL("AppDomain_CreateDynamicAssembly", create_assembly),
    QCALL("ModuleBuilder_GetTypeRef", get_type_ref),
    QCALL("ModuleBuilder_GetMemberRef", member_ref_of_token),
    QCALL("ModuleBuilder_GetMemberRefOfMethodInfo", member_ref_of_method),
    QCALL("ModuleBuilder_GetMemberRefOfFieldInfo", member_ref_of_field),
    QCALL("ModuleBuilder_GetMemberRefFromSignature", member_ref_from_signature),
    QCALL("ModuleBuilder_GetArrayMethodToken", member_ref_from_signature),
    QCALL("ModuleBuilder_GetTokenFromTypeSpec", add_type_spec),
    QCALL("ModuleBuilder_GetStringConstant", add_string),
    QCALL("ModuleBuilder_SetFieldRVAContent", set_field_data),
    QCALL("TypeBuilder_DefineType", define_type),
    QCALL("TypeBuilder_DefineGenericParam", define_generic_parameter),
    QCALL("TypeBuilder_SetParentType", set_parent),
    QCALL("TypeBuilder_AddInterfaceImpl", add_interface),
    QCALL("TypeBuilder_DefineMethod", define_method),
    QCALL("TypeBuilder_DefineMethodSpec", add_method_spec),
    QCALL("TypeBuilder_DefineField", define_field),
    QCALL("TypeBuilder_DefineProperty", define_property),
    QCALL("TypeBuilder_DefineEvent", define_event),
    QCALL("TypeBuilder_DefineMethodSemantics", define_semantics),
    QCALL("TypeBuilder_DefineMethodImpl", define_override),
    QCALL("TypeBuilder_DefineCustomAttribute", define_attribute),
    QCALL("TypeBuilder_SetMethodImpl", set_impl_flags),
    QCALL("TypeBuilder_SetMethodIL", set_method_body),
    QCALL("TypeBuilder_SetParamInfo", define_parameter),
    QCALL("TypeBuilder_SetFieldLayoutOffset", set_field_offset),
    QCALL("TypeBuilder_SetClassLayout", set_class_layout),
    QCALL("TypeBuilder_SetConstantValue", set_constant),
    QCALL("TypeBuilder_SetPInvokeData", set_import),
    QCALL("TypeBuilder_GetTokenFromSig", add_signature),
    QCALL("TypeBuilder_TermCreateClass", create_type),
    END_OF_ROWS,
};
