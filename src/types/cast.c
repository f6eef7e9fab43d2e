// Assignment compatibility (ECMA-335 I.8.7) and generic constraints.
#include "types/known.h"

// Variance can make a question depend on itself; such a question is answered no.
enum { MAX_VARIANCE_DEPTH = 64 };
static _Thread_local int variance_depth;

static bool laid_out(Type *type)
{
    Error ignored; // a type that cannot be loaded has no instances, and is compatible with nothing
    return type_lay_out(type, &ignored);
}

static uint32_t parameter_flags(const Type *parameter)
{
    return md_get(type_md(parameter), COL_GENERIC_PARAM_FLAGS, parameter->token);
}

static bool any_constraint(Type *variable, bool (*test)(Type *constraint, Type *other), Type *other)
{
    Error ignored;
    Arena scratch = { 0 };
    TypeList constraints = type_constraints(variable, &scratch, &ignored);
    bool found = false;
    for (uint32_t i = 0; i < constraints.count && !found && os_stack_has_room(); i++)
        found = test(constraints.items[i], other);
    arena_release(&scratch);
    return found;
}

static bool implies_reference(Type *constraint, UNUSED Type *other)
{
    if (type_is_variable(constraint))
        return any_constraint(constraint, implies_reference, NULL);
    return type_is_reference(constraint) && !type_is_interface(constraint) && constraint != known_type(KNOWN_OBJECT) &&
           constraint != known_type(KNOWN_VALUE_TYPE) && constraint != known_type(KNOWN_ENUM);
}

static bool is_always_reference(Type *type)
{
    if (!type_is_variable(type))
        return type_is_reference(type);
    return (parameter_flags(type) & GENERIC_REFERENCE_TYPE) || implies_reference(type, NULL);
}

static bool converts_by_reference(Type *from, Type *to)
{
    return from == to || (is_always_reference(from) && type_is_assignable(from, to));
}

bool type_is_variant_of(Type *from, Type *to)
{
    if (from->definition != to->definition || !to->has_variance || variance_depth == MAX_VARIANCE_DEPTH)
        return false;
    bool matches = true;
    variance_depth++;
    for (uint32_t i = 0; i < to->arguments.count && matches; i++) {
        Type *given = from->arguments.items[i], *wanted = to->arguments.items[i];
        uint32_t variance = parameter_flags(to->definition->arguments.items[i]) & GENERIC_VARIANCE_MASK;
        matches = variance == GENERIC_COVARIANT       ? converts_by_reference(given, wanted)
                  : variance == GENERIC_CONTRAVARIANT ? converts_by_reference(wanted, given)
                                                      : given == wanted;
    }
    variance_depth--;
    return matches;
}

// Arrays do not tell signed from unsigned, nor an enum from its underlying type.
static ElementType reduced_kind(const Type *type)
{
    switch (type->primitive) {
    case ELEMENT_U1:
    case ELEMENT_U2:
    case ELEMENT_U4:
    case ELEMENT_U8:
    case ELEMENT_U:
        return type->primitive - 1;
    default:
        return type->primitive;
    }
}

static bool elements_compatible(Type *from, Type *to)
{
    if (converts_by_reference(from, to))
        return true;
    return type_is_value(from) && type_is_value(to) && laid_out(from) && laid_out(to) &&
           from->primitive != ELEMENT_VALUETYPE && reduced_kind(from) == reduced_kind(to);
}

static bool implements(Type *from, Type *interface)
{
    if (from->kind == ELEMENT_SZARRAY && interface->arguments.count) {
        for (KnownType id = KNOWN_FIRST_ARRAY_INTERFACE; id <= KNOWN_LAST_ARRAY_INTERFACE; id++)
            if (interface->definition == known_type(id))
                return elements_compatible(from->element, interface->arguments.items[0]);
        return false;
    }
    // Checking the definition first avoids instantiating a whole list that cannot match.
    TypeList open = type_interfaces(from->definition);
    for (uint32_t i = 0; i < open.count; i++) {
        if (open.items[i]->definition != interface->definition)
            continue;
        Error ignored;
        Type *closed = type_substitute(open.items[i], type_generics(from), &ignored);
        if (closed && (closed == interface || type_is_variant_of(closed, interface)))
            return true;
    }
    return false;
}

bool type_is_assignable(Type *from, Type *to)
{
    if (from == to)
        return true;
    if (type_is_variable(from))
        return to == known_type(KNOWN_OBJECT) ||
               (to == known_type(KNOWN_VALUE_TYPE) && (parameter_flags(from) & GENERIC_VALUE_TYPE)) ||
               any_constraint(from, type_is_assignable, to);
    if (type_is_descriptor(from) || type_is_descriptor(to))
        return from->kind == to->kind && from->element && elements_compatible(from->element, to->element);
    if (!laid_out(from) || !laid_out(to))
        return false;
    if (type_is_array(to))
        return type_is_array(from) && from->rank == to->rank &&
               (from->kind == ELEMENT_SZARRAY || to->kind == ELEMENT_ARRAY) &&
               elements_compatible(from->element, to->element);
    if (type_is_variant_of(from, to))
        return true;
    if (type_is_interface(to))
        return implements(from, to);
    return to == known_type(KNOWN_OBJECT) || type_derives_from(from, to);
}

static bool has_public_default_constructor(Type *type)
{
    if (type_is_variable(type))
        return parameter_flags(type) & (GENERIC_DEFAULT_CONSTRUCTOR | GENERIC_VALUE_TYPE);
    Method *constructor = type_default_constructor(type);
    if (!constructor)
        return type_is_value(type);
    return (constructor->attributes & ACCESS_MASK) == ACCESS_PUBLIC && !(type->attributes & TYPEDEF_ABSTRACT);
}

bool type_satisfies(Type *argument, Type *parameter, Generics generics)
{
    if (!laid_out(argument))
        return false;
    uint32_t flags = parameter_flags(parameter);
    bool is_plain_value = type_is_variable(argument) ? parameter_flags(argument) & GENERIC_VALUE_TYPE
                                                     : type_is_value(argument) && !type_is_nullable(argument);
    if (((flags & GENERIC_VALUE_TYPE) && !is_plain_value) ||
        ((flags & GENERIC_REFERENCE_TYPE) && !is_always_reference(argument)) ||
        ((flags & GENERIC_DEFAULT_CONSTRUCTOR) && !has_public_default_constructor(argument)) ||
        (argument->is_byref_like && !(flags & GENERIC_ALLOWS_BYREF_LIKE)))
        return false;
    Error ignored;
    Arena scratch = { 0 };
    TypeList constraints = type_constraints(parameter, &scratch, &ignored);
    bool satisfied = constraints.items;
    for (uint32_t i = 0; i < constraints.count && satisfied; i++) {
        Type *constraint = type_substitute(constraints.items[i], generics, &ignored);
        satisfied = constraint && type_is_assignable(argument, constraint);
    }
    arena_release(&scratch);
    return satisfied;
}
