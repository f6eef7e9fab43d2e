#include "corelib/emit_references.h"
#include "metadata/blob.h"
#include "metadata/writer.h"
#include "types/resolve.h"

void emit_assembly_name(Metadata *md, MdColumn major, Token row, const AssemblyName *name)
{
    for (uint32_t part = 0; part < 4; part++)
        md_set(md, major + part, row, name->version[part] == VERSION_UNSPECIFIED ? 0 : name->version[part]);
    md_set(md, major + 4, row, name->flags);
    md_set_blob(md, major + 5, row, name->key);
    md_set_string(md, major + 6, row, name->name);
    md_set_string(md, major + 7, row, name->culture);
}

Token emit_assembly_reference(Module *module, Module *target)
{
    Metadata *md = module_md(module);
    for (uint32_t row = 1; row <= md_count(md, TABLE_ASSEMBLY_REF); row++)
        if (module_recall(module, token_make(TABLE_ASSEMBLY_REF, row)) == target)
            return token_make(TABLE_ASSEMBLY_REF, row);
    Token reference = md_add_row(md, TABLE_ASSEMBLY_REF);
    AssemblyName name = module_assembly_name(target);
    emit_assembly_name(md, COL_ASSEMBLY_REF_MAJOR, reference, &name);
    module_remember(module, reference, target);
    loader_add_need(module, target);
    return reference;
}

Token emit_type_reference(Metadata *md, Token scope, MdName name)
{
    MdSearch search = md_search(md, COL_TYPE_REF_SCOPE, scope);
    Token reference;
    while ((reference = md_next(&search)))
        if (md_name_is(md_type_name(md, reference), name.space, name.name))
            return reference;
    md_set_token(md, COL_TYPE_REF_SCOPE, reference = md_add_row(md, TABLE_TYPE_REF), scope);
    md_set_string(md, COL_TYPE_REF_NAME, reference, name.name);
    md_set_string(md, COL_TYPE_REF_NAMESPACE, reference, name.space);
    return reference;
}

Token emit_member_reference(Metadata *md, Token parent, const char *name, Bytes signature)
{
    Token reference = md_add_row(md, TABLE_MEMBER_REF);
    md_set_token(md, COL_MEMBER_REF_PARENT, reference, parent);
    md_set_string(md, COL_MEMBER_REF_NAME, reference, name);
    md_set_blob(md, COL_MEMBER_REF_SIGNATURE, reference, signature);
    return reference;
}

static void add_compressed(Text *out, uint32_t value)
{
    uint32_t big_endian = __builtin_bswap32(value | 0xC0000000);
    text_add_bytes(out, (const char *)&big_endian, sizeof big_endian);
}

static Token import_type(Module *module, Module *home, Token token)
{
    const Metadata *md = module_md(home);
    Error ignored;
    Type *type = token_table(token) == TABLE_TYPE_DEF ? NULL : resolve_type(home, token, (Generics){ 0 }, &ignored);
    if (type)
        return import_type(module, type->module, type->token);
    Token enclosing = token_table(token) == TABLE_TYPE_DEF ? md_enclosing_type(md, token) : 0;
    return emit_type_reference(module_md(module),
                               enclosing ? import_type(module, home, enclosing) : emit_assembly_reference(module, home),
                               md_type_name(md, token));
}

// Copies a signature from another module, turning its type tokens into references of this one.
typedef struct {
    BlobReader from;
    Text to;
    Module *module, *home;
} Translation;

static void copy_since(Translation *t, const uint8_t *start)
{
    text_add_bytes(&t->to, (const char *)start, (size_t)(t->from.next - start));
}
static void translate_type(Translation *t);

static void translate_method(Translation *t)
{
    const uint8_t *start = t->from.next;
    uint32_t count =
        blob_peek(&t->from) == SIG_FIELD && blob_byte(&t->from) ? 0 : blob_signature_header(&t->from).param_count;
    copy_since(t, start);
    for (uint32_t i = 0; i <= count; i++)
        translate_type(t);
}

static void translate_type(Translation *t)
{
    const uint8_t *start = t->from.next;
    uint8_t element = blob_byte(&t->from);
    if (element == ELEMENT_VAR || element == ELEMENT_MVAR)
        blob_uint(&t->from);
    copy_since(t, start);
    bool is_modifier = element == ELEMENT_CMOD_OPT || element == ELEMENT_CMOD_REQD;
    if (element == ELEMENT_CLASS || element == ELEMENT_VALUETYPE || is_modifier)
        add_compressed(&t->to, token_row(import_type(t->module, t->home, blob_type_token(&t->from))) << 2 | 1);
    if (element == ELEMENT_FNPTR)
        translate_method(t);
    if (is_modifier || element == ELEMENT_PTR || element == ELEMENT_BYREF || element == ELEMENT_SZARRAY ||
        element == ELEMENT_ARRAY || element == ELEMENT_GENERICINST)
        translate_type(t);
    start = t->from.next;
    if (element == ELEMENT_ARRAY)
        blob_array_rank(&t->from);
    uint32_t arguments = element == ELEMENT_GENERICINST ? blob_uint(&t->from) : 0;
    copy_since(t, start);
    for (; arguments && !t->from.failed; arguments--)
        translate_type(t);
}

Token emit_imported_member(Module *module, Module *home, Token parent, Token member)
{
    const Metadata *md = module_md(home);
    bool is_field = token_table(member) == TABLE_FIELD;
    Translation t = {
        blob_reader(md_blob(md, is_field ? COL_FIELD_SIGNATURE : COL_METHOD_SIGNATURE, member)), { 0 }, module, home
    };
    translate_method(&t);
    Token reference = emit_member_reference(module_md(module), parent,
                                            md_string(md, is_field ? COL_FIELD_NAME : COL_METHOD_NAME, member),
                                            (Bytes){ (uint8_t *)t.to.chars, t.to.length });
    text_free(&t.to);
    return reference;
}
