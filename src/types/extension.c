#include "types/extension.h"
#include "types/binder.h"
#include "types/known.h"
#include "types/resolve.h"

// One method of a class that extends a type.
typedef struct {
    Bytes type_name; // with its namespace
    const char *name;
    Token method;
    ExtensionScope scope;
    Method *added;
} Extension;

static Module *own;
static Arena arena;
static Table extensions;
static bool is_indexed, is_loaded;
static bool is_for_framework;

bool program_is_for_framework(void) { return is_for_framework; }

static void index_class(Token type, Bytes arguments)
{
    enum { PROLOG_SIZE = 2 };
    const Metadata *md = module_md(own);
    BlobReader reader = blob_reader(arguments);
    blob_take(&reader, PROLOG_SIZE);
    Bytes type_name = blob_take(&reader, blob_uint(&reader));
    ExtensionScope scope = (ExtensionScope)blob_fixed(&reader, 4);
    if (scope == EXTENDS_FOR_FRAMEWORK_PROGRAMS && !is_for_framework)
        return;
    MdList methods = md_list(md, COL_TYPE_DEF_METHODS, type);
    for (uint32_t i = 0; i < methods.count; i++) {
        Token method = md_list_at(methods, i);
        const char *name = md_string(md, COL_METHOD_NAME, method);
        if ((md_get(md, COL_METHOD_FLAGS, method) & ACCESS_MASK) != ACCESS_PUBLIC)
            continue;
        Extension extension = { type_name, text_equal(name, "Ctor") ? ".ctor" : name, method, scope, NULL };
        table_add(&extensions, &arena, hash_text(extension.name), arena_copy(&arena, &extension, sizeof extension));
    }
}

void program_set_for_framework(bool value) { is_for_framework = value; }
bool extensions_init(Error *err) { return (own = binder_open_trusted(OWN_LIBRARY, err)); }

static void index_classes(void)
{
    LOADER_LOCKED;
    const Metadata *md = module_md(own);
    for (uint32_t row = 1; !is_indexed && row <= md_count(md, TABLE_TYPE_DEF); row++) {
        Token type = token_make(TABLE_TYPE_DEF, row),
              attribute = md_find_attribute(md, type, OWN_LIBRARY, "ExtendsAttribute");
        if (attribute)
            index_class(type, md_blob(md, COL_ATTRIBUTE_VALUE, attribute));
    }
    PUBLISH(is_indexed, true);
}

static bool load_own(Error *err) { return is_loaded || (is_loaded = binder_load_offered(OWN_LIBRARY, err)); }

Type *own_library_type(const char *name, Error *err)
{
    Type *type = NULL;
    if (!load_own(err) || !resolve_type_name(own, (MdName){ OWN_LIBRARY, name }, &type, err))
        return NULL;
    if (!type)
        fatal("%s.dll has no type %s", OWN_LIBRARY, name);
    return type_complete(type, err) ? type : NULL;
}

Method *own_library_method(const char *type, const char *name)
{
    Error err;
    Type *owner = own_library_type(type, &err);
    Method *method = owner ? type_find_method(owner, name, -1) : NULL;
    if (!method)
        fatal("%s.dll has no method %s.%s", OWN_LIBRARY, type, name);
    return method;
}

bool module_is_superseded(const Module *module)
{
    return is_for_framework && module->is_framework &&
           (text_equal(module_name(module), "System.Security.Permissions") ||
            text_equal(module_name(module), "Microsoft.Win32.Registry"));
}

bool extension_supplied_type(const Module *asked, MdName name, Type **out, Error *err)
{
    bool is_facade = asked->is_framework && md_count(module_md(asked), TABLE_TYPE_DEF) <= 1;
    Token token = own && (is_facade || module_is_superseded(asked)) &&
                          (text_starts_with(name.space, "System") ||
                           (is_for_framework && text_starts_with(name.space, "Microsoft")))
                      ? module_find_name(own, name)
                      : 0;
    *out = NULL;
    if ((md_get(module_md(own ?: asked), COL_TYPE_DEF_FLAGS, token) & TYPEDEF_VISIBILITY_MASK) != TYPEDEF_PUBLIC)
        return true;
    return load_own(err) && (*out = type_from_definition(own, token, err));
}

static bool is_named(const Type *type, Bytes full)
{
    MdName name = type_name(type);
    size_t space = strlen(name.space);
    return full.size == space + 1 + strlen(name.name) && !memcmp(full.data, name.space, space) &&
           !memcmp(full.data + space + 1, name.name, full.size - space - 1);
}

static bool stands_for(const Signature *implementation, Type *owner, const Signature *member)
{
    bool has_this = signature_has_this(member);
    return implementation->result == member->result && implementation->count == member->count + has_this &&
           (!has_this || type_derives_from(owner, implementation->params[0])) &&
           !memcmp(implementation->params + has_this, member->params, member->count * sizeof(Type *));
}

typedef struct {
    Type *owner;
    const char *name;
    Method *method; // asked for its signature only if need be
    const Signature *signature;
    bool is_for_proxy;
    Extension *extension;
    Method *implementation;
} Search;

static bool search(Search *s, Error *err)
{
    if (!s->owner->module->is_framework)
        return true;
    if (!OBSERVE(is_indexed))
        index_classes();
    for (TableProbe probe = table_probe(&extensions, hash_text(s->name)); (s->extension = table_next(&probe));) {
        if ((s->extension->scope == EXTENDS_PROXIES) != s->is_for_proxy ||
            !is_named(s->owner, s->extension->type_name) || !text_equal(s->extension->name, s->name))
            continue;
        Method *candidate = load_own(err) ? resolve_method(own, s->extension->method, (Generics){ 0 }, err) : NULL;
        if (!candidate || !method_signature(candidate, err) ||
            !(s->signature = s->signature ?: method_signature(s->method, err)))
            return false;
        if (stands_for(candidate->signature, s->owner, s->signature))
            return (s->implementation = candidate);
    }
    return true;
}

bool extension_implementation(Method *method, Method **out, Error *err)
{
    Search s = { .owner = method->owner, .name = method_name(method), .method = method };
    bool ok = search(&s, err);
    *out = s.implementation;
    return ok;
}

bool extension_for_proxy(Method *method, Method **out, Error *err)
{
    Search s = { .owner = method->owner, .name = method_name(method), .method = method, .is_for_proxy = true };
    for (; s.owner && !s.implementation; s.owner = method_is_virtual(method) ? s.owner->parent : NULL)
        if (!search(&s, err))
            return false;
    *out = s.implementation;
    return true;
}

bool extension_added_method(Type *owner, const char *name, const Signature *signature, Method **out, Error *err)
{
    Search s = { .owner = owner, .name = name, .signature = signature };
    if (!search(&s, err))
        return false;
    LOADER_LOCKED;
    if (s.implementation && !s.extension->added) {
        s.extension->added = method_new_synthetic(NULL, METHOD_STUB, owner, name, signature_save(NULL, signature));
        s.extension->added->attributes |= name[0] == '.' ? METHOD_RT_SPECIAL_NAME : 0;
    }
    *out = s.implementation ? s.extension->added : NULL;
    return true;
}
