// Type identity: making and interning shells.
#include "types/type.h"
#include "types/dispatch.h"
#include "types/known.h"

// Bounds the expansion of types such as `struct Node<T> { Node<Node<T>> next; }`.
enum { MAX_NESTING = 250 };

static Type *shell_new(const void *near, ElementType kind, Module *module)
{
    Type *type = LOADER_NEW(near, Type);
    type->kind = type->primitive = kind;
    type->module = module;
    type->definition = type;
    type->cache = dispatch_empty_cache();
    type->scalar = type_is_reference(type) ? SCALAR_REF : SCALAR_I64;
    return type;
}

static Type *generic_parameter(Module *module, Token row, Token owner)
{
    Type *type = module_recall(module, row);
    if (type)
        return type;
    type = shell_new(module, token_table(owner) == TABLE_METHOD ? ELEMENT_MVAR : ELEMENT_VAR, module);
    type->token = row;
    type->index = (uint16_t)md_get(module_md(module), COL_GENERIC_PARAM_NUMBER, row);
    type->is_open = true;
    return module_remember(module, row, type);
}

TypeList generic_parameters(Module *module, Token owner)
{
    LOADER_LOCKED;
    VECTOR(Type *) list = { 0 };
    MdSearch search = md_search(module_md(module), COL_GENERIC_PARAM_OWNER, owner);
    for (Token row; (row = md_next(&search));)
        VECTOR_PUSH(loader_arena(module), list, generic_parameter(module, row, owner));
    return (TypeList){ list.items, list.count };
}

static ElementType definition_kind(const Module *module, Token type_def)
{
    const Metadata *md = module_md(module);
    Token extends = md_token(md, COL_TYPE_DEF_EXTENDS, type_def);
    MdName parent = md_type_name(md, extends), name = md_type_name(md, type_def);
    bool in_corelib = module == known_corelib();
    if ((token_table(extends) == TABLE_TYPE_DEF && !in_corelib) ||
        !(md_name_is(parent, "System", "ValueType") || md_name_is(parent, "System", "Enum")))
        return ELEMENT_CLASS;
    if (!in_corelib)
        return ELEMENT_VALUETYPE;
    return md_name_is(name, "System", "Enum") ? ELEMENT_CLASS : known_primitive_kind(name);
}

Type *type_from_definition(Module *module, Token type_def, Error *err)
{
    LOADER_LOCKED;
    Type *type = module_recall(module, type_def);
    if (type)
        return type;
    const Metadata *md = module_md(module);
    if (!md_is_valid(md, type_def))
        return FAIL(err, ERROR_BAD_IMAGE, "Assembly '%s' has no type with the token 0x%08X.", module_name(module),
                    type_def);
    type = shell_new(module, definition_kind(module, type_def), module);
    type->token = type_def;
    type->attributes = md_get(md, COL_TYPE_DEF_FLAGS, type_def);
    type->arguments = generic_parameters(module, type_def);
    type->is_open = type->arguments.count;
    for (uint32_t i = 0; i < type->arguments.count; i++)
        type->has_variance |=
            md_get(md, COL_GENERIC_PARAM_FLAGS, type->arguments.items[i]->token) & GENERIC_VARIANCE_MASK;
    return module_remember(module, type_def, type);
}

bool type_lists_equal(TypeList a, TypeList b)
{
    return a.count == b.count && (!a.count || !memcmp(a.items, b.items, a.count * sizeof(Type *)));
}

uint32_t type_list_hash(uint32_t hash, TypeList list)
{
    for (uint32_t i = 0; i < list.count; i++)
        hash = hash_pointer(hash, list.items[i]);
    return hash;
}

const void *type_list_youngest(const void *near, TypeList list)
{
    for (uint32_t i = 0; i < list.count; i++)
        near = loader_younger(near, list.items[i]);
    return near;
}

TypeList type_list_save(const void *near, TypeList list)
{
    return (TypeList){ loader_copy(near, list.items, list.count * sizeof(Type *)), list.count };
}

static void inherit_from_component(Type *type, const Type *component)
{
    type->is_open |= component->is_open;
    type->nesting = (uint8_t)min_size(UINT8_MAX, max_size(type->nesting, component->nesting + 1u));
}

static bool check_arguments(Type *definition, TypeList arguments, Error *err)
{
    if (!type_is_generic_definition(definition) || arguments.count != definition->arguments.count)
        return type_load_failure(err, definition, "it was given the wrong number of generic arguments");
    for (uint32_t i = 0; i < arguments.count; i++) {
        Type *argument = arguments.items[i];
        if (type_is_byref(argument) || type_is_pointer(argument) || argument->kind == ELEMENT_VOID)
            return type_load_failure(err, definition, "'%s' may not be used as a generic argument",
                                     type_display_name(argument));
        if (argument->nesting >= MAX_NESTING)
            return type_load_failure(err, definition, "its generic arguments nest more than %d deep", MAX_NESTING);
    }
    return true;
}

Type *type_instantiate(Type *definition, TypeList arguments, Error *err)
{
    if (type_lists_equal(definition->arguments, arguments))
        return definition;
    LOADER_LOCKED;
    const void *near = type_list_youngest(definition, arguments);
    Table *constructed_types = &loader_heap(near)->constructed_types;
    uint32_t hash = type_list_hash(address32(definition), arguments);
    TableProbe probe = table_probe(constructed_types, hash);
    for (Type *type; (type = table_next(&probe));)
        if (type->definition == definition && type_lists_equal(type->arguments, arguments))
            return type;
    if (!check_arguments(definition, arguments, err))
        return NULL;
    Type *type = shell_new(near, definition->kind, definition->module);
    type->definition = definition;
    type->token = definition->token;
    type->attributes = definition->attributes;
    type->has_variance = definition->has_variance;
    type->arguments = type_list_save(near, arguments);
    for (uint32_t i = 0; i < arguments.count; i++)
        inherit_from_component(type, arguments.items[i]);
    table_add(constructed_types, loader_arena(near), hash, type);
    return type;
}

Type *type_with_element(ElementType kind, Type *element, uint32_t rank)
{
    enum { SERIALIZABLE = 0x2000 };
    LOADER_LOCKED;
    Table *constructed_types = &loader_heap(element)->constructed_types;
    uint32_t hash = hash_pointer(kind << 8 | rank, element);
    TableProbe probe = table_probe(constructed_types, hash);
    for (Type *type; (type = table_next(&probe));)
        if (type->element == element && type->kind == kind && type->rank == rank)
            return type;
    Type *type = shell_new(element, kind, element->module);
    type->element = element;
    type->rank = (uint8_t)rank;
    type->attributes = rank ? TYPEDEF_PUBLIC | TYPEDEF_SEALED | SERIALIZABLE : 0;
    inherit_from_component(type, element);
    table_add(constructed_types, loader_arena(element), hash, type);
    return type;
}

Type *type_vector_of(Type *element) { return type_with_element(ELEMENT_SZARRAY, element, 1); }
Type *type_array_of(Type *element, uint32_t rank) { return type_with_element(ELEMENT_ARRAY, element, rank); }
Type *type_pointer_to(Type *target) { return type_with_element(ELEMENT_PTR, target, 0); }
Type *type_byref_to(Type *target) { return type_with_element(ELEMENT_BYREF, target, 0); }

Signature *signature_init(void *memory, uint8_t convention, Type *result, Type *const *params, uint32_t count)
{
    Signature *signature = memory;
    *signature = (Signature){ .convention = convention, .count = (uint16_t)count, .result = result };
    if (params && count)
        memcpy(signature->params, params, count * sizeof(Type *));
    return signature;
}

Signature *signature_new(const void *near, uint8_t convention, Type *result, Type *const *params, uint32_t count)
{
    return signature_init(loader_alloc(near, signature_size(count)), convention, result, params, count);
}

static TypeList params_of(const Signature *signature)
{
    return (TypeList){ (Type **)signature->params, signature->count };
}

Type *type_function_pointer(const Signature *signature)
{
    LOADER_LOCKED;
    // Of the calling convention, only managed against unmanaged is part of the identity.
    uint8_t kind = signature->convention & SIG_KIND_MASK;
    uint8_t convention = kind == SIG_DEFAULT || kind == SIG_VARARG ? SIG_DEFAULT : SIG_UNMANAGED;
    const void *near = type_list_youngest(signature->result, params_of(signature));
    Table *constructed_types = &loader_heap(near)->constructed_types;
    uint32_t hash = type_list_hash(hash_pointer(convention, signature->result), params_of(signature));
    TableProbe probe = table_probe(constructed_types, hash);
    for (Type *type; (type = table_next(&probe));)
        if (type->signature && type->signature->convention == convention &&
            type->signature->result == signature->result &&
            type_lists_equal(params_of(type->signature), params_of(signature)))
            return type;
    Type *type = shell_new(near, ELEMENT_FNPTR, known_corelib());
    type->signature = signature_new(near, convention, signature->result, signature->params, signature->count);
    inherit_from_component(type, signature->result);
    for (uint32_t i = 0; i < signature->count; i++)
        inherit_from_component(type, signature->params[i]);
    table_add(constructed_types, loader_arena(near), hash, type);
    return type;
}

static bool substitute_all(TypeList list, Generics generics, Type **out, Error *err)
{
    for (uint32_t i = 0; i < list.count; i++)
        if (!(out[i] = type_substitute(list.items[i], generics, err)))
            return false;
    return true;
}

static Type *substitute_function_pointer(const Signature *open, Generics generics, Error *err)
{
    Signature *closed = signature_init(alloca(signature_size(open->count)), open->convention,
                                       type_substitute(open->result, generics, err), NULL, open->count);
    return closed->result && substitute_all(params_of(open), generics, closed->params, err)
               ? type_function_pointer(closed)
               : NULL;
}

Type *type_substitute(Type *type, Generics generics, Error *err)
{
    if (!type->is_open)
        return type;
    if (type_is_variable(type)) {
        TypeList list = type->kind == ELEMENT_VAR ? generics.type : generics.method;
        return type->index < list.count ? list.items[type->index] : type;
    }
    if (type->element) {
        Type *element = type_substitute(type->element, generics, err);
        return element ? type_with_element(type->kind, element, type->rank) : NULL;
    }
    if (type->signature)
        return substitute_function_pointer(type->signature, generics, err);
    Type *arguments[type->arguments.count];
    if (!substitute_all(type->arguments, generics, arguments, err))
        return NULL;
    return type_instantiate(type->definition, (TypeList){ arguments, type->arguments.count }, err);
}
