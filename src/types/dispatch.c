// Interface dispatch (ECMA-335 II.12.2), with default and static virtual members.
#include "types/dispatch.h"
#include "base/upcalls.h"
#include "types/known.h"
#include "types/resolve.h"

// An interface as a type implements it, and as the type's definition declares it. Matching is done on the
// definition, where members that an instantiation makes alike are still distinct.
typedef struct {
    Type *type, *open_interface;
    Method *method; // a member of some instantiation of the interface
} Search;

static Method *close_over(Type *type, Method *open) { return method_on(type_ancestor(type, open->owner->depth), open); }

static Method *find_explicit(const Search *search)
{
    Error ignored;
    Type *definition = search->type->definition;
    const Metadata *md = type_md(definition);
    const char *name = method_name(search->method);
    MdSearch rows = md_search(md, COL_METHOD_IMPL_CLASS, definition->token);
    for (Token row; (row = md_next(&rows));) {
        Token token = md_token(md, COL_METHOD_IMPL_DECLARATION, row);
        if (!text_equal(
                md_string(md, token_table(token) == TABLE_METHOD ? COL_METHOD_NAME : COL_MEMBER_REF_NAME, token), name))
            continue;
        Method *declaration = resolve_method(definition->module, token, type_generics(definition), &ignored);
        if (!declaration || declaration->owner != search->open_interface || declaration->index != search->method->index)
            continue;
        Method *body = resolve_method(definition->module, md_token(md, COL_METHOD_IMPL_BODY, row),
                                      type_generics(definition), &ignored);
        if (body && type_derives_from(definition, body->owner))
            return close_over(search->type, body);
    }
    return NULL;
}

static Method *find_by_name(const Search *search, bool include_ancestors)
{
    Method *wanted = type_method_at(search->open_interface, search->method->index);
    const char *name = method_name(wanted);
    for (Type *open = search->type->definition; open; open = include_ancestors ? open->parent : NULL) {
        const Metadata *md = type_md(open);
        MdList list = md_list(md, COL_TYPE_DEF_METHODS, open->token);
        for (uint32_t i = list.count; i--;) { // of those that an instantiation makes alike, the last wins
            uint32_t flags = md_get(md, COL_METHOD_FLAGS, md_list_at(list, i));
            if ((flags & (METHOD_VIRTUAL | METHOD_STATIC | ACCESS_MASK)) == (METHOD_VIRTUAL | ACCESS_PUBLIC) &&
                text_equal(md_string(md, COL_METHOD_NAME, md_list_at(list, i)), name) &&
                method_signatures_match(type_method_at(open, i), wanted))
                return close_over(search->type, type_method_at(open, i));
        }
    }
    return NULL;
}

static bool list_contains(TypeList list, const Type *type)
{
    for (uint32_t i = 0; i < list.count; i++)
        if (list.items[i] == type)
            return true;
    return false;
}

static Method *find_in_class(const Search *search)
{
    Method *found = find_explicit(search);
    if (found || method_is_static(search->method) || type_is_interface(search->type))
        return found;
    Type *definition = search->type->definition;
    if (!definition->parent || !list_contains(type_interfaces(definition->parent), search->open_interface))
        return find_by_name(search, true);
    found = find_by_name(search, false);
    return found && type_declares_interface(definition, search->open_interface) ? found : NULL;
}

static bool interface_matches(Type *implemented, Type *wanted, bool allow_variance)
{
    return implemented == wanted || (allow_variance && type_is_variant_of(implemented, wanted));
}

// What `type` itself provides, without regard to its descendants.
static Method *find_provided(Type *type, Method *method, bool allow_variance)
{
    TypeList closed = type_interfaces(type), open = type_interfaces(type->definition);
    for (uint32_t i = 0; i < closed.count; i++) {
        Method *found = interface_matches(closed.items[i], method->owner, allow_variance)
                            ? find_in_class(&(Search){ type, open.items[i], method })
                            : NULL;
        if (found)
            return found;
    }
    return NULL;
}

// The default implementation that no other overrides.
static Method *find_default(Type *type, Method *method, bool allow_variance, bool *is_ambiguous)
{
    TypeList interfaces = type_interfaces(type);
    VECTOR(Method *) candidates = { 0 };
    for (uint32_t i = 0; i <= interfaces.count; i++) {
        Error ignored;
        Type *interface = i < interfaces.count ? interfaces.items[i] : type;
        if (!type_is_interface(interface) || !type_lay_out(interface, &ignored))
            continue;
        Method *found = interface_matches(interface, method->owner, allow_variance)
                            ? (method_is_abstract(method) ? NULL : type_method_at(interface, method->index))
                            : find_provided(interface, method, allow_variance);
        if (found)
            VECTOR_PUSH(NULL, candidates, found);
    }
    Method *best = NULL;
    FOR_EACH (candidate, candidates) {
        bool is_overridden = false;
        FOR_EACH (other, candidates)
            is_overridden |= list_contains(type_interfaces((*other)->owner), (*candidate)->owner);
        *is_ambiguous |= !is_overridden && best && best != *candidate && !allow_variance;
        if (!is_overridden && !best)
            best = *candidate;
    }
    free(candidates.items);
    return best;
}

static Method *resolve_for_vector(Method *method, Error *err)
{
    Method *helper = type_find_method(known_type(KNOWN_SZ_ARRAY_HELPER), method_name(method), -1);
    return helper && type_complete(helper->owner, err) ? method_instantiate(helper, method->owner->arguments, err)
                                                       : NULL;
}

// An abstract class may leave a method out altogether. The first descendant that has one of its name supplies it.
static Method *find_left_to_descendant(Type *type, Method *method)
{
    Method *found = NULL;
    for (; type && !method_is_static(method) && !type_is_interface(type); type = type->parent) {
        TypeList closed = type_interfaces(type), open = type_interfaces(type->definition);
        for (uint32_t i = 0; i < closed.count; i++)
            if (closed.items[i] == method->owner)
                found = find_by_name(&(Search){ type, open.items[i], method }, false) ?: found;
    }
    return found;
}

static Method *overriding(Type *type, Method *method)
{
    return !method || method_slot(method) == NO_SLOT ? method : type_method_in_slot(type, method_slot(method));
}

Method *dispatch_find_in_interface(Type *type, Method *method, Error *err)
{
    for (Type *ancestor = type; ancestor; ancestor = ancestor->parent) {
        Method *found =
            type_is_array(ancestor) || type_is_interface(ancestor) ? NULL : find_provided(ancestor, method, false);
        if (!found && method->owner->has_variance && !type_is_array(ancestor))
            found = find_provided(ancestor, method, true);
        if (found)
            return overriding(type, found);
    }
    bool is_ambiguous = false;
    Method *found = find_default(type, method, false, &is_ambiguous);
    if (!found && method->owner->has_variance)
        found = find_default(type, method, true, &is_ambiguous);
    if (is_ambiguous)
        return FAIL(err, ERROR_AMBIGUOUS_IMPLEMENTATION,
                    "Could not call method '%s' on interface '%s' with type '%s' because there are multiple "
                    "incompatible interface methods overriding this method.",
                    method_name(method), type_display_name(method->owner), type_display_name(type));
    return found ?: overriding(type, find_left_to_descendant(type, method));
}

Method *dispatch_resolve(Type *type, Method *method, Error *err)
{
    if (!method_is_virtual(method))
        return method;
    if (!type_complete(method->owner, err))
        return NULL;
    if (type->is_proxy)
        return upcalls.proxy_stub(method, err);
    err->kind = ERROR_NONE;
    Method *found = NULL;
    if (!type_is_interface(method->owner))
        found = type_derives_from(type, method->owner) && !method_is_static(method)
                    ? type_method_in_slot(type, method_slot(method))
                    : NULL;
    else if (type->kind == ELEMENT_SZARRAY && method->owner->arguments.count && type_is_assignable(type, method->owner))
        return resolve_for_vector(method, err);
    else
        found = dispatch_find_in_interface(type, method, err);
    if (found && !method_is_abstract(found))
        return !type_complete(found->owner, err) ? NULL
               : method->definition == method    ? found
                                                 : method_instantiate(found, method->arguments, err);
    if (err->kind == ERROR_NONE)
        error_set(err, ERROR_ENTRY_POINT_NOT_FOUND, "Type '%s' has no implementation of '%s'.", type_display_name(type),
                  method_display_name(method));
    return NULL;
}
