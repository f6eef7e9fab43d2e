#include "types/survey.h"
#include "metadata/blob.h"
#include "types/binder.h"
#include "types/extension.h"
#include "types/legacy.h"
#include "types/resolve.h"

typedef VECTOR(Module *) Modules;

static void survey_assemblies(Module *module, const Surveyor *s, Modules *found)
{
    for (uint32_t row = 1; row <= md_count(module_md(module), TABLE_ASSEMBLY_REF); row++) {
        Error err;
        Module *other = binder_load_reference(module, token_make(TABLE_ASSEMBLY_REF, row), &err);
        const char *name = module_reference_name(module, row).name;
        bool is_known = !other || other->is_framework;
        FOR_EACH (known, *found)
            is_known |= *known == other;
        if (!other)
            s->report(s->context, module, "assembly", name,
                      legacy_refusal(name)
                          ?: err.kind == ERROR_FILE_NOT_FOUND ? NULL
                                                              : err.message);
        else if (!is_known)
            VECTOR_PUSH(NULL, *found, other);
    }
}

static void survey_types(Module *module, const Surveyor *s)
{
    const Metadata *md = module_md(module);
    for (uint32_t row = 1; row <= md_count(md, TABLE_TYPE_REF); row++) {
        Error err;
        Token token = token_make(TABLE_TYPE_REF, row), scope = md_token(md, COL_TYPE_REF_SCOPE, token);
        bool has_home = token_table(scope) == TABLE_TYPE_REF
                            ? resolve_type(module, scope, (Generics){ 0 }, &err) != NULL
                            : token_table(scope) != TABLE_ASSEMBLY_REF || module_recall(module, scope);
        if (!has_home || resolve_type(module, token, (Generics){ 0 }, &err))
            continue;
        SCOPED_TEXT(name);
        MdName parts = md_type_name(md, token);
        text_format(&name, "%s%s%s", token_table(scope) == TABLE_TYPE_REF ? md_type_name(md, scope).name : parts.space,
                    token_table(scope) == TABLE_TYPE_REF ? "+"
                    : *parts.space                       ? "."
                                                         : "",
                    parts.name);
        s->report(s->context, module, "type", name.chars, legacy_refusal(parts.space));
    }
}

// The class library keeps many members whose whole body is to throw this.
static bool is_hollow(Method *method)
{
    enum { TINY_HEADER = 2, MAX_SIZE = 11, TOKEN_SIZE = 4 };
    Error err;
    Method *replacement;
    const Metadata *md = type_md(method->owner);
    Bytes body = method->kind == METHOD_DEFINED && method_has_il(method)
                     ? module_bytes_from(method_module(method), md_get(md, COL_METHOD_RVA, method->token))
                     : (Bytes){ 0 };
    size_t size = body.size && (*body.data & 3) == TINY_HEADER ? *body.data >> 2 : 0;
    if (size < 2 + TOKEN_SIZE || size > MAX_SIZE || size >= body.size || body.data[size] != IL_THROW ||
        body.data[size - 1 - TOKEN_SIZE] != IL_NEWOBJ || !method_module(method)->is_framework)
        return false;
    const Method *constructor =
        resolve_method(method_module(method), read_u32(body.data + size - TOKEN_SIZE), (Generics){ 0 }, &err);
    return constructor && text_equal(type_name(constructor->owner).name, "PlatformNotSupportedException") &&
           extension_implementation(method, &replacement, &err) && !replacement;
}

// The generic type itself, since what its arguments mean depends on the code that uses them.
static Token parent_definition(const Metadata *md, Token member)
{
    Token parent = md_token(md, COL_MEMBER_REF_PARENT, member);
    if (token_table(parent) != TABLE_TYPE_SPEC)
        return token_table(parent) == TABLE_TYPE_REF ? parent : 0;
    BlobReader spec = blob_reader(md_blob(md, COL_TYPE_SPEC_SIGNATURE, parent));
    return blob_byte(&spec) == ELEMENT_GENERICINST && blob_byte(&spec) ? blob_type_token(&spec) : 0;
}

static void survey_members(Module *module, const Surveyor *s)
{
    const Metadata *md = module_md(module);
    for (uint32_t row = 1; row <= md_count(md, TABLE_MEMBER_REF); row++) {
        Error err = { 0 };
        Token token = token_make(TABLE_MEMBER_REF, row), parent = parent_definition(md, token);
        Type *owner =
            token_table(parent) == TABLE_TYPE_REF ? resolve_type(module, parent, (Generics){ 0 }, &err) : NULL;
        if (!owner || !type_lay_out(owner, &err))
            continue;
        Method *method = token_is_field(module, token) ? NULL : resolve_method_of(module, token, owner, &err);
        if (method && is_hollow(method) && !s->is_replaced(method))
            s->report(s->context, module, "member", method_display_name(method),
                      "It throws PlatformNotSupportedException.");
        if (method || (token_is_field(module, token) && resolve_field_of(module, token, owner, &err)) ||
            (err.kind != ERROR_MISSING_METHOD && err.kind != ERROR_MISSING_FIELD))
            continue;
        *strrchr(err.message, '\'') = 0;
        s->report(s->context, module, "member", strchr(err.message, '\'') + 1, NULL);
    }
}

void survey_references(Module *program, const Surveyor *s)
{
    Modules modules = { 0 };
    VECTOR_PUSH(NULL, modules, program);
    for (uint32_t i = 0; i < modules.count; i++) {
        Module *module = modules.items[i];
        survey_assemblies(module, s, &modules);
        survey_types(module, s);
        survey_members(module, s);
        for (uint32_t row = 1; row <= md_count(module_md(module), TABLE_IMPL_MAP); row++)
            s->note_import(s->context, module, token_make(TABLE_IMPL_MAP, row));
    }
    free(modules.items);
}
