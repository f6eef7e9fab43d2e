// The interfaces that a type implements, and the constraints of a generic parameter.
#include "types/dispatch.h"
#include "types/known.h"
#include "types/resolve.h"

typedef VECTOR(Type *) TypeSet;

static void add_unique(TypeSet *set, Type *type)
{
    FOR_EACH (member, *set)
        if (*member == type)
            return;
    VECTOR_PUSH(NULL, *set, type);
}

static void add_all(TypeSet *set, TypeList list)
{
    for (uint32_t i = 0; i < list.count; i++)
        add_unique(set, list.items[i]);
}

static bool add_declared(Type *definition, TypeSet *set, Error *err)
{
    enum { MAX_INHERITANCE_DEPTH = 200 };
    static _Thread_local int depth;
    const Metadata *md = type_md(definition);
    MdSearch search = md_search(md, COL_INTERFACE_IMPL_CLASS, definition->token);
    for (Token row; (row = md_next(&search));) {
        Type *interface = resolve_type(definition->module, md_token(md, COL_INTERFACE_IMPL_INTERFACE, row),
                                       type_generics(definition), err);
        if (!interface)
            return false;
        if (!type_is_interface(interface) || depth == MAX_INHERITANCE_DEPTH || interface->definition == definition)
            return type_load_failure(err, definition, "it cannot implement '%s'", type_display_name(interface));
        add_unique(set, interface);
        depth++;
        add_all(set, type_interfaces(interface));
        depth--;
    }
    return true;
}

bool type_check_interfaces(Type *definition, Error *err)
{
    TypeSet set = { 0 };
    bool ok = add_declared(definition, &set, err);
    free(set.items);
    return ok;
}

bool type_declares_interface(Type *definition, const Type *interface)
{
    Error ignored; // type_complete has reported it
    TypeSet set = { 0 };
    bool found = false;
    add_declared(definition, &set, &ignored);
    FOR_EACH (member, set)
        found |= *member == interface;
    free(set.items);
    return found;
}

static void collect(Type *type, TypeSet *set)
{
    Error ignored; // type_complete reports what cannot be loaded
    if (type_is_descriptor(type) || !type_lay_out(type, &ignored))
        return;
    if (type->definition != type) {
        TypeList open = type_interfaces(type->definition);
        for (uint32_t i = 0; i < open.count; i++) {
            Type *closed = type_substitute(open.items[i], type_generics(type), &ignored);
            VECTOR_PUSH(NULL, *set, closed ? closed : open.items[i]);
        }
        return;
    }
    if (type->parent)
        add_all(set, type_interfaces(type->parent));
    if (!type_is_array(type))
        add_declared(type, set, &ignored);
    else if (type->kind == ELEMENT_SZARRAY && !type_is_pointer(type->element))
        for (KnownType id = KNOWN_FIRST_ARRAY_INTERFACE; id <= KNOWN_LAST_ARRAY_INTERFACE; id++)
            add_unique(set,
                       type_instantiate(known_type(id), (TypeList){ &type->element, 1 }, &ignored) ?: known_type(id));
}

TypeList type_interfaces(Type *type)
{
    if (!OBSERVE(type->interfaces_loaded)) {
        LOADER_LOCKED;
        TypeSet set = { 0 };
        collect(type, &set);
        if (!type->interfaces_loaded) {
            type->interfaces = type_list_save(type, (TypeList){ set.items, set.count });
            PUBLISH(type->interfaces_loaded, true);
        }
        free(set.items);
    }
    return type->interfaces;
}

TypeList type_constraints(Type *parameter, Arena *arena, Error *err)
{
    const Metadata *md = type_md(parameter);
    Token owner = md_token(md, COL_GENERIC_PARAM_OWNER, parameter->token);
    Generics generics = { 0 };
    if (token_table(owner) == TABLE_METHOD) {
        generics.method = generic_parameters(parameter->module, owner);
        owner = md_list_owner(md, COL_TYPE_DEF_METHODS, owner);
    }
    Type *declaring = type_from_definition(parameter->module, owner, err);
    if (!declaring)
        return (TypeList){ 0 };
    generics.type = declaring->arguments;
    TypeList list = { NEW_ARRAY(arena, Type *, md_count_matches(md, COL_CONSTRAINT_OWNER, parameter->token)), 0 };
    MdSearch search = md_search(md, COL_CONSTRAINT_OWNER, parameter->token);
    for (Token row; (row = md_next(&search));)
        if (!(list.items[list.count++] =
                  resolve_type(parameter->module, md_token(md, COL_CONSTRAINT_TYPE, row), generics, err)))
            return (TypeList){ 0 };
    return list;
}
