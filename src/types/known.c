#include "types/known.h"
#include "types/resolve.h"

#define AS_ROW(id, space, name, element) [KNOWN_##id] = { { space, name }, ELEMENT_##element },
static const struct {
    MdName name;
    ElementType element;
} type_rows[] = { KNOWN_TYPES(AS_ROW) };
#undef AS_ROW

#define AS_ROW(id, type, name, params) [KNOWN_##id] = { name, KNOWN_##type, params },
static const struct {
    const char *name;
    KnownType type;
    int param_count;
} method_rows[] = { KNOWN_METHODS(AS_ROW) };
#undef AS_ROW

#define AS_ROW(id, type, name) [KNOWN_##id] = { KNOWN_##type, name },
static const struct {
    KnownType type;
    const char *name;
} field_rows[] = { KNOWN_FIELDS(AS_ROW) };
#undef AS_ROW

SAVED_ROOT KnownTable known_table;
SAVED_ROOT static Type *by_element[ELEMENT_OBJECT + 1];

Type *known_type_named(const char *space, const char *name)
{
    Error err;
    Type *type;
    if (!resolve_type_name(known_corelib(), (MdName){ space, name }, &type, &err) || !type)
        fatal("the class library has no type %s.%s", space, name);
    return type;
}

void known_init(Module *corelib)
{
    known_table.corelib = corelib;
    for (KnownType id = 0; id < KNOWN_TYPE_COUNT; id++)
        by_element[type_rows[id].element] = known_table.types[id] =
            known_type_named(type_rows[id].name.space, type_rows[id].name.name);
    by_element[ELEMENT_END] = NULL;
}

Type *known_completed(Type *type)
{
    Error err;
    if (!type_complete(type, &err))
        fatal("%s", err.message);
    return type;
}

Method *known_method_slow(KnownMethod id)
{
    Error err;
    Type *owner = known_type(method_rows[id].type);
    Method *method =
        type_lay_out(owner, &err) ? type_find_method(owner, method_rows[id].name, method_rows[id].param_count) : NULL;
    if (!method)
        fatal("the class library has no method %s.%s", type_display_name(owner), method_rows[id].name);
    return known_table.methods[id] = method;
}

Field *known_field_slow(KnownField id)
{
    Type *owner = known_complete(field_rows[id].type);
    Field *field = type_find_field(owner, field_rows[id].name);
    if (!field)
        fatal("the class library has no field %s.%s", type_display_name(owner), field_rows[id].name);
    return known_table.fields[id] = field;
}

Type *known_element_type(ElementType element) { return element < COUNT_OF(by_element) ? by_element[element] : NULL; }

ElementType known_primitive_kind(MdName name)
{
    for (KnownType id = KNOWN_VOID; id <= KNOWN_UINTPTR; id++)
        if (md_name_is(name, type_rows[id].name.space, type_rows[id].name.name))
            return type_rows[id].element;
    return ELEMENT_VALUETYPE;
}

uint32_t known_alignment(const Type *definition)
{
    static const struct {
        KnownType type;
        uint32_t alignment;
    } rows[] = { { KNOWN_INT128, 16 },    { KNOWN_UINT128, 16 },   { KNOWN_DECIMAL128, 16 },
                 { KNOWN_VECTOR128, 16 }, { KNOWN_VECTOR256, 32 }, { KNOWN_VECTOR512, 64 } };
    for (size_t i = 0; i < COUNT_OF(rows); i++)
        if (definition == known_type(rows[i].type))
            return rows[i].alignment;
    return 0;
}

Type *known_default_comparer(Type *type, bool for_equality, Error *err)
{
    static const char *const names[][2] = { { "GenericComparer`1", "GenericEqualityComparer`1" },
                                            { "NullableComparer`1", "NullableEqualityComparer`1" },
                                            { "EnumComparer`1", "EnumEqualityComparer`1" },
                                            { "ObjectComparer`1", "ObjectEqualityComparer`1" } };
    static const char space[] = "System.Collections.Generic";
    if (for_equality && type == known_type(KNOWN_STRING))
        return known_completed(known_type_named(space, "StringEqualityComparer"));
    Type *interface = type_instantiate(known_type_named("System", for_equality ? "IEquatable`1" : "IComparable`1"),
                                       (TypeList){ &type, 1 }, err);
    if (!interface || !type_lay_out(type, err))
        return NULL;
    size_t choice = type_is_assignable(type, interface) ? 0 : type_is_nullable(type) ? 1 : type_is_enum(type) ? 2 : 3;
    Type *argument = type_without_nullable(type);
    Type *comparer =
        type_instantiate(known_type_named(space, names[choice][for_equality]), (TypeList){ &argument, 1 }, err);
    return comparer && type_complete(comparer, err) ? comparer : NULL;
}
