// Gives a type its parent, fields, size and reference map (ECMA-335 II.10.7).
#include "types/known.h"
#include "types/resolve.h"

enum {
    POINTER_SIZE = 8,
    MAX_VALUE_SIZE = 128 * MB,
    MAX_COMPONENT_SIZE = 0xFFFF,
    AUXILIARY_SIZE = 32,
    MAX_FLAT_SIZE = 128
};

// An instance field being placed.
typedef struct {
    Field *field;
    Type *value_type; // NULL for references and pointers, whose types need not be loaded
    uint32_t size, alignment;
    Scalar scalar;
} Member;

// The work is done on a copy, which replaces the shell only when all is well.
typedef struct {
    Type *type, draft;
    Arena scratch;
    VECTOR(Member) members;
    VECTOR(uint32_t) references;
    uint32_t packing, declared_size, repeat;
    Error *err;
} Layout;

typedef struct InProgress {
    const Type *type;
    const struct InProgress *outer;
} InProgress;

static _Thread_local const InProgress *in_progress;

static Scalar primitive_scalar(ElementType kind)
{
    static const uint8_t scalars[] = {
        [ELEMENT_BOOLEAN] = SCALAR_U8, [ELEMENT_CHAR] = SCALAR_U16, [ELEMENT_I1] = SCALAR_I8,
        [ELEMENT_U1] = SCALAR_U8,      [ELEMENT_I2] = SCALAR_I16,   [ELEMENT_U2] = SCALAR_U16,
        [ELEMENT_I4] = SCALAR_I32,     [ELEMENT_U4] = SCALAR_I32,   [ELEMENT_I8] = SCALAR_I64,
        [ELEMENT_U8] = SCALAR_I64,     [ELEMENT_R4] = SCALAR_F32,   [ELEMENT_R8] = SCALAR_F64,
        [ELEMENT_I] = SCALAR_I64,      [ELEMENT_U] = SCALAR_I64
    };
    return kind < COUNT_OF(scalars) ? scalars[kind] : SCALAR_VOID;
}

static bool has_attribute(const Type *type, Token owner, const char *space, const char *name)
{
    return md_find_attribute(type_md(type), owner, space, name);
}

static bool holds_handles(const Type *type)
{
    static const char *const names[] = { "Delegate",
                                         "Exception",
                                         "RuntimeType",
                                         "RuntimeAssembly",
                                         "RuntimeMethodInfo",
                                         "RuntimeMethodInfoStub",
                                         "RuntimeFieldInfoStub" };
    for (size_t i = 0; i < COUNT_OF(names) && type->module->is_framework && type->kind == ELEMENT_CLASS; i++)
        if (text_equal(type_name(type).name, names[i]))
            return true;
    return false;
}

static bool adopt_parent(Layout *layout, Type *parent)
{
    Type *draft = &layout->draft;
    if (parent) {
        if (!type_lay_out(parent, layout->err))
            return false;
        if (parent->kind != ELEMENT_CLASS || type_is_interface(parent) || (parent->attributes & TYPEDEF_SEALED))
            return type_load_failure(layout->err, layout->type, "its parent is sealed or is not a class");
        draft->parent = parent;
        draft->depth = parent->depth + 1;
        draft->may_have_interfaces = parent->may_have_interfaces;
        draft->has_critical_finalizer = parent->has_critical_finalizer;
        draft->is_by_reference = parent->is_by_reference;
        draft->holds_handles = parent->holds_handles || holds_handles(layout->type);
        memcpy(draft->display, parent->display, sizeof draft->display);
    }
    if (draft->depth < DISPLAY_SIZE)
        draft->display[draft->depth] = address32(layout->type);
    return true;
}

static bool load_parent(Layout *layout)
{
    Type *type = layout->type, *parent = NULL;
    Token extends = md_token(type_md(type), COL_TYPE_DEF_EXTENDS, type->token);
    if (token_row(extends) && !type_is_interface(type) &&
        !(parent = resolve_type(type->module, extends, type_generics(type), layout->err)))
        return false;
    if (!parent && !type_is_interface(type) && type != known_type(KNOWN_OBJECT) && token_row(type->token) != 1)
        return type_load_failure(layout->err, type, "it has no parent");
    return adopt_parent(layout, parent);
}

static bool describe_member(Layout *layout, Field *field, Member *member)
{
    *member = (Member){ field, NULL, POINTER_SIZE, POINTER_SIZE, SCALAR_REF };
    BlobReader blob = blob_reader(md_blob(type_md(layout->type), COL_FIELD_SIGNATURE, field->token));
    blob_byte(&blob);
    blob_skip_modifiers(&blob);
    ElementType element = blob_byte(&blob);
    if (element == ELEMENT_GENERICINST)
        element = blob_byte(&blob);
    if (element == ELEMENT_CLASS || element == ELEMENT_STRING || element == ELEMENT_OBJECT ||
        element == ELEMENT_SZARRAY || element == ELEMENT_ARRAY)
        return true;
    if (element == ELEMENT_BYREF && !layout->draft.is_byref_like)
        return type_load_failure(layout->err, layout->type, "only a byref-like type may have a byref field");
    if (element == ELEMENT_PTR || element == ELEMENT_FNPTR || element == ELEMENT_BYREF || primitive_scalar(element)) {
        member->scalar = primitive_scalar(element) ? primitive_scalar(element) : SCALAR_I64;
        member->size = member->alignment = scalar_size(member->scalar);
        layout->draft.flags |= element == ELEMENT_BYREF ? TYPE_HAS_REFERENCES : 0;
        return true;
    }
    Type *type = field_type(field, layout->err);
    if (!type || !type_is_value(type))
        return type;
    if (type->kind == ELEMENT_VOID || (type->is_byref_like && !layout->draft.is_byref_like))
        return type_load_failure(layout->err, layout->type, "field '%s' cannot have type '%s'", field_name(field),
                                 type_display_name(type));
    *member = (Member){ field, type, type->data_size, type->alignment, type->scalar };
    layout->draft.flags |= type->flags & TYPE_HAS_REFERENCES;
    layout->draft.has_automatic_part |=
        type->primitive == ELEMENT_VALUETYPE && (type->has_automatic_part || !type_layout(type));
    return true;
}

static bool load_fields(Layout *layout)
{
    Type *type = layout->type, *draft = &layout->draft;
    MdList list = md_list(type_md(type), COL_TYPE_DEF_FIELDS, type->token);
    draft->field_count = list.count;
    draft->fields = list.count ? LOADER_NEW_ARRAY(type, Field, list.count) : NULL;
    for (uint32_t i = 0; i < list.count; i++) {
        Field *field = &draft->fields[i];
        field->owner = type;
        field->token = md_list_at(list, i);
        field->attributes = (uint16_t)md_get(type_md(type), COL_FIELD_FLAGS, field->token);
        if (field_is_static(field)) {
            field->is_thread_static = !(field->attributes & FIELD_LITERAL) &&
                                      has_attribute(type, field->token, "System", "ThreadStaticAttribute");
            continue;
        }
        Member member;
        if (!describe_member(layout, field, &member))
            return false;
        if (member.scalar == SCALAR_REF)
            draft->flags |= TYPE_HAS_REFERENCES;
        VECTOR_PUSH(&layout->scratch, layout->members, member);
    }
    return true;
}

static bool place(Layout *layout, Member *member, size_t offset)
{
    Type *draft = &layout->draft;
    if (offset + member->size > MAX_VALUE_SIZE)
        return type_load_failure(layout->err, layout->type, "it is larger than %d MB", (int)(MAX_VALUE_SIZE / MB));
    member->field->offset = (uint32_t)offset;
    draft->data_size = (uint32_t)max_size(draft->data_size, offset + member->size);
    draft->alignment = (uint8_t)max_size(draft->alignment, member->alignment);
    return true;
}

static bool place_next(Layout *layout, Member *member)
{
    return place(layout, member, align_up(layout->draft.data_size, member->alignment));
}

static bool is_struct_member(const Member *member) { return member->scalar >= SCALAR_V128; }

// Byrefs do not count.
static bool holds_objects(const Layout *layout)
{
    FOR_EACH (member, layout->members)
        if (member->scalar == SCALAR_REF || (member->value_type && member->value_type->reference_count))
            return true;
    return layout->draft.parent && layout->draft.parent->reference_count;
}

// Small fields fill the gap that the parent left; then come references, scalars from large to small, and structs.
static bool place_automatically(Layout *layout)
{
    bool *placed = NEW_ARRAY(&layout->scratch, bool, layout->members.count), ok = true;
    for (bool progress = true; progress && layout->draft.data_size % POINTER_SIZE;) {
        Member *best = NULL;
        FOR_EACH (member, layout->members)
            if (!placed[member - layout->members.items] && !is_struct_member(member) &&
                layout->draft.data_size % member->size == 0 && (!best || member->size > best->size))
                best = member;
        if ((progress = best))
            ok &= placed[best - layout->members.items] = place_next(layout, best);
    }
    static const struct {
        bool reference;
        uint32_t size;
    } order[] = { { true, 8 }, { false, 8 }, { false, 4 }, { false, 2 }, { false, 1 }, { false, 0 } };
    for (size_t step = 0; step < COUNT_OF(order); step++)
        FOR_EACH (member, layout->members)
            if (!placed[member - layout->members.items] && (member->scalar == SCALAR_REF) == order[step].reference &&
                (is_struct_member(member) ? 0 : member->size) == order[step].size)
                ok &= place_next(layout, member);
    return ok;
}

// An automatic struct fills whole words, or a power of two of bytes, unless it is made only of larger structs.
static uint32_t automatic_alignment(const Layout *layout)
{
    uint32_t alignment = 1;
    if (layout->draft.data_size <= POINTER_SIZE) {
        while (alignment < layout->draft.data_size)
            alignment *= 2;
        return alignment;
    }
    FOR_EACH (member, layout->members)
        alignment = (uint32_t)max_size(alignment, is_struct_member(member) ? member->alignment : POINTER_SIZE);
    return holds_objects(layout) ? POINTER_SIZE : alignment;
}

static bool place_as_declared(Layout *layout)
{
    const Metadata *md = type_md(layout->type);
    size_t base = layout->draft.data_size;
    FOR_EACH (member, layout->members) {
        // The collector finds only those byrefs that are aligned.
        bool has_byrefs = layout->draft.is_byref_like && type_has_references(&layout->draft);
        if (layout->packing && !has_byrefs)
            member->alignment = (uint32_t)min_size(member->alignment, layout->packing);
        if (type_layout(layout->type) != TYPEDEF_EXPLICIT) {
            if (!place_next(layout, member))
                return false;
            continue;
        }
        Token row = md_find(md, COL_FIELD_LAYOUT_FIELD, member->field->token);
        if (!row)
            return type_load_failure(layout->err, layout->type, "field '%s' was not given an explicit offset",
                                     field_name(member->field));
        if (!place(layout, member, base + md_get(md, COL_FIELD_LAYOUT_OFFSET, row)))
            return false;
    }
    return true;
}

static bool member_has_reference_at(const Member *member, uint32_t offset)
{
    for (uint32_t i = 0; member->value_type && i < member->value_type->reference_count; i++)
        if (member->field->offset + member->value_type->reference_offsets[i] == offset)
            return true;
    return member->scalar == SCALAR_REF && member->field->offset == offset;
}

static bool check_explicit_references(Layout *layout)
{
    FOR_EACH (offset, layout->references)
        FOR_EACH (member, layout->members) {
            uint32_t start = member->field->offset;
            bool overlaps = start < *offset + POINTER_SIZE && *offset < start + member->size;
            if (*offset % POINTER_SIZE || (overlaps && !member_has_reference_at(member, *offset)))
                return type_load_failure(layout->err, layout->type,
                                         "it contains an object field at offset %u that is incorrectly aligned or "
                                         "overlapped by a non-object field",
                                         *offset);
        }
    return true;
}

static void collect_references(Layout *layout, const Type *type, uint32_t base)
{
    for (uint32_t i = 0; type && i < type->reference_count; i++)
        VECTOR_PUSH(&layout->scratch, layout->references, base + type->reference_offsets[i]);
}

static bool map_references(Layout *layout)
{
    collect_references(layout, layout->draft.parent, 0);
    for (uint32_t copy = 0; copy < layout->repeat && type_has_references(&layout->draft); copy++)
        FOR_EACH (member, layout->members) {
            uint32_t offset = member->field->offset + copy * member->size;
            if (member->scalar == SCALAR_REF)
                VECTOR_PUSH(&layout->scratch, layout->references, offset);
            collect_references(layout, member->value_type, offset);
        }
    layout->draft.reference_count = layout->references.count;
    if (layout->references.count) {
        layout->draft.reference_offsets =
            loader_copy(layout->type, layout->references.items, layout->references.count * sizeof(uint32_t));
        layout->draft.flags |= TYPE_HAS_REFERENCES;
    }
    return type_layout(layout->type) != TYPEDEF_EXPLICIT || check_explicit_references(layout);
}

static bool add_leaf(Type *draft, uint32_t offset, Scalar scalar)
{
    for (uint32_t i = 0; i < draft->leaf_count; i++)
        if (draft->leaves[i].offset < offset + scalar_size(scalar) &&
            offset < draft->leaves[i].offset + scalar_size(draft->leaves[i].scalar))
            return false;
    if (draft->leaf_count == MAX_LEAVES)
        return false;
    draft->leaves[draft->leaf_count++] = (Leaf){ (uint8_t)offset, scalar };
    return true;
}

static void flatten(Layout *layout)
{
    Type *draft = &layout->draft;
    size_t occupied = 0;
    draft->is_flat = draft->data_size <= MAX_FLAT_SIZE && layout->repeat == 1;
    FOR_EACH (member, layout->members) {
        const Type *inner = member->scalar == SCALAR_STRUCT ? member->value_type : NULL;
        occupied += (size_t)member->size * layout->repeat;
        draft->has_padding |= inner && inner->has_padding;
        draft->is_flat =
            draft->is_flat && (inner ? inner->is_flat : add_leaf(draft, member->field->offset, member->scalar));
        for (uint32_t i = 0; inner && i < inner->leaf_count; i++)
            draft->is_flat = draft->is_flat &&
                             add_leaf(draft, member->field->offset + inner->leaves[i].offset, inner->leaves[i].scalar);
    }
    draft->has_padding |= occupied != draft->data_size;
    // What a declared layout leaves between or after the fields may be data, as in a fixed buffer.
    bool is_empty = !layout->members.count && draft->data_size == 1;
    if (occupied != draft->data_size && !is_empty &&
        (layout->declared_size || type_layout(layout->type) == TYPEDEF_EXPLICIT))
        draft->is_flat = false;
    if (!draft->is_flat)
        draft->leaf_count = 0;
}

static Token inline_array_attribute(const Type *type)
{
    return md_find_attribute(type_md(type), type->token, "System.Runtime.CompilerServices", "InlineArrayAttribute");
}

// The first argument of one of the type's attributes, which has 32 bits.
static uint32_t attribute_number(const Type *type, Token attribute, uint32_t otherwise)
{
    BlobReader blob = blob_reader(md_blob(type_md(type), COL_ATTRIBUTE_VALUE, attribute));
    return attribute ? (uint32_t)(blob_fixed(&blob, 6) >> 16) : otherwise;
}

static bool finish_value_type(Layout *layout)
{
    Type *type = layout->type, *draft = &layout->draft, *definition = type->definition;
    uint32_t required_alignment = known_alignment(definition);
    draft->alignment = (uint8_t)max_size(draft->alignment, max_size(required_alignment, 1));
    size_t size = max_size(draft->data_size, 1);
    if (!layout->declared_size || type_has_references(draft))
        size = align_up(size, draft->alignment);
    Token inline_array = inline_array_attribute(type);
    layout->repeat = attribute_number(type, inline_array, 1);
    draft->is_inline_array = inline_array;
    if (layout->repeat != 1 && (layout->members.count != 1 || !layout->repeat || type_layout(type) == TYPEDEF_EXPLICIT))
        return type_load_failure(layout->err, type,
                                 "an inline array needs one field, a positive length and no explicit layout");
    if (size * layout->repeat > MAX_VALUE_SIZE)
        return type_load_failure(layout->err, type, "it is larger than %d MB", (int)(MAX_VALUE_SIZE / MB));
    draft->data_size = (uint32_t)size * layout->repeat;
    draft->scalar = SCALAR_STRUCT;
    draft->flags |= TYPE_CATEGORY_STRUCT | (draft->is_byref_like ? TYPE_BYREF_LIKE : 0);
    flatten(layout);

    if (type_is_primitive(type)) {
        draft->scalar = primitive_scalar(type->kind);
        draft->flags |= TYPE_CATEGORY_PRIMITIVE;
    } else if (draft->parent == known_type(KNOWN_ENUM)) {
        Type *underlying = layout->members.count == 1 ? field_type(layout->members.items[0].field, layout->err) : NULL;
        if (!underlying || !type_is_primitive(underlying))
            return type_load_failure(layout->err, type,
                                     "an enum needs exactly one instance field, of a primitive type");
        draft->primitive = underlying->kind;
        draft->scalar = underlying->scalar;
        draft->flags |= TYPE_CATEGORY_ENUM;
    } else if (definition == known_type(KNOWN_NULLABLE) && layout->members.count == 2) {
        draft->flags |= TYPE_CATEGORY_NULLABLE;
        draft->nullable_value_offset = layout->members.items[1].field->offset;
        draft->nullable_value_size = layout->members.items[1].size;
    } else if (definition == known_type(KNOWN_VECTOR128) || definition == known_type(KNOWN_VECTOR256) ||
               definition == known_type(KNOWN_VECTOR)) {
        bool is_wide =
            definition == known_type(KNOWN_VECTOR) ? os_uses_avx2() : definition == known_type(KNOWN_VECTOR256);
        draft->scalar = is_wide ? SCALAR_V256 : SCALAR_V128;
        draft->data_size = scalar_size(draft->scalar);
    }
    return true;
}

static void note_special_methods(Layout *layout)
{
    Type *type = layout->type, *definition = type->definition, *draft = &layout->draft;
    if (definition != type && definition->level >= LEVEL_LAID_OUT) {
        draft->has_initializer = definition->has_initializer;
        draft->flags |= definition->flags & TYPE_HAS_DEFAULT_CONSTRUCTOR;
        return;
    }
    const Metadata *md = type_md(type);
    MdList list = md_list(md, COL_TYPE_DEF_METHODS, type->token);
    for (uint32_t i = 0; i < list.count; i++) {
        Token token = md_list_at(list, i);
        if (!(md_get(md, COL_METHOD_FLAGS, token) & METHOD_RT_SPECIAL_NAME))
            continue;
        BlobReader blob = blob_reader(md_blob(md, COL_METHOD_SIGNATURE, token));
        if (text_equal(md_string(md, COL_METHOD_NAME, token), ".cctor"))
            draft->has_initializer = true;
        else if (!blob_signature_header(&blob).param_count &&
                 text_equal(md_string(md, COL_METHOD_NAME, token), ".ctor"))
            draft->flags |= TYPE_HAS_DEFAULT_CONSTRUCTOR;
    }
}

// A struct or a union as C has them. A declared packing or size counts for nothing.
static bool place_as_in_c(Layout *layout)
{
    enum { C_STRUCT, C_UNION, NO_KIND };
    Type *type = layout->type;
    uint32_t kind = attribute_number(
        type,
        md_find_attribute(type_md(type), type->token, "System.Runtime.InteropServices", "ExtendedLayoutAttribute"),
        NO_KIND);
    if (kind >= NO_KIND || !type_is_value(type) || !layout->members.count || inline_array_attribute(type))
        return type_load_failure(
            layout->err, type,
            "an extended layout needs a known kind, and a struct that has fields and is not an inline array");
    if (type_has_references(&layout->draft) || layout->draft.has_automatic_part)
        return type_load_failure(layout->err, type,
                                 "an extended layout cannot hold references, or structs with automatic layout");
    layout->declared_size = 0;
    FOR_EACH (member, layout->members)
        if (!(kind == C_UNION ? place(layout, member, 0) : place_next(layout, member)))
            return false;
    return true;
}

static bool place_fields(Layout *layout)
{
    Type *type = layout->type, *draft = &layout->draft;
    uint32_t inherited_size = draft->data_size;
    if (type_layout(type) == TYPEDEF_EXTENDED)
        return place_as_in_c(layout);
    bool is_sequential = type_layout(type) == TYPEDEF_SEQUENTIAL && !holds_objects(layout);
    if (!is_sequential && type_layout(type) != TYPEDEF_EXPLICIT && type->definition != known_type(KNOWN_NULLABLE)) {
        layout->declared_size = 0;
        if (!place_automatically(layout))
            return false;
        if (type_is_value(type))
            draft->alignment = (uint8_t)automatic_alignment(layout);
        return true;
    }
    draft->alignment = (uint8_t)min_size(draft->parent ? draft->parent->alignment : 0, layout->packing ?: UINT8_MAX);
    if (!place_as_declared(layout))
        return false;
    if (layout->declared_size)
        draft->data_size = (uint32_t)max_size(draft->data_size, inherited_size + layout->declared_size);
    else if (is_sequential && !type_is_value(type))
        draft->data_size = (uint32_t)align_up(draft->data_size, max_size(draft->alignment, 1));
    return true;
}

static bool lay_out_defined(Layout *layout)
{
    Type *type = layout->type, *draft = &layout->draft;
    const Metadata *md = type_md(type);
    if (!load_parent(layout))
        return false;
    bool is_value = type_is_value(type);
    draft->is_byref_like =
        is_value && has_attribute(type, type->token, "System.Runtime.CompilerServices", "IsByRefLikeAttribute");
    draft->has_critical_finalizer |= type == known_type(KNOWN_CRITICAL_FINALIZER_OBJECT);
    draft->is_by_reference |= type == known_type(KNOWN_BY_REFERENCE_OBJECT);
    draft->may_have_interfaces |= md_find(md, COL_INTERFACE_IMPL_CLASS, type->token) != 0;
    draft->data_size = draft->parent ? draft->parent->data_size : 0;
    Token declared = md_find(md, COL_CLASS_LAYOUT_PARENT, type->token);
    layout->packing = md_get(md, COL_CLASS_LAYOUT_PACKING, declared);
    layout->declared_size = md_get(md, COL_CLASS_LAYOUT_SIZE, declared);
    if ((layout->packing & (layout->packing - 1)) || layout->declared_size > MAX_VALUE_SIZE)
        return type_load_failure(layout->err, type, "its declared packing or size is invalid");
    if (type_layout(type) == TYPEDEF_EXPLICIT && type->arguments.count)
        return type_load_failure(layout->err, type, "generic types cannot have explicit layout");
    if (!load_fields(layout) || !place_fields(layout))
        return false;
    if (type_has_references(draft))
        draft->alignment = (uint8_t)max_size(draft->alignment, POINTER_SIZE);
    if ((is_value && !finish_value_type(layout)) || !map_references(layout))
        return false;
    note_special_methods(layout);
    draft->base_size =
        (uint32_t)max_size(align_up(draft->data_size, POINTER_SIZE) + OBJECT_OVERHEAD, OBJECT_MINIMUM_SIZE);
    draft->flags |= type_is_interface(type) ? TYPE_CATEGORY_INTERFACE : 0;
    if (type->arguments.count)
        draft->flags |= type_is_generic_definition(type) ? TYPE_GENERIC_DEFINITION : TYPE_GENERIC_INSTANCE;
    if (type == known_type(KNOWN_STRING)) {
        draft->flags = TYPE_HAS_COMPONENT_SIZE | sizeof(char16_t);
        draft->base_size = OBJECT_HEADER_SIZE + STRING_CHARS_OFFSET + sizeof(char16_t);
    }
    return true;
}

static bool lay_out_array(Layout *layout)
{
    Type *type = layout->type, *draft = &layout->draft, *element = type->element;
    if (!adopt_parent(layout, known_type(KNOWN_ARRAY)) ||
        (type_is_value(element) && !type_lay_out(element, layout->err)))
        return false;
    if (element->is_byref_like || type_is_byref(element) || element->kind == ELEMENT_VOID)
        return type_load_failure(layout->err, type, "an array cannot hold that type");
    if (type_value_size(element) > MAX_COMPONENT_SIZE)
        return type_load_failure(layout->err, type, "its element type is too large");
    bool is_vector = type->kind == ELEMENT_SZARRAY;
    draft->flags |=
        TYPE_HAS_COMPONENT_SIZE | type_value_size(element) | (is_vector ? TYPE_CATEGORY_VECTOR : TYPE_CATEGORY_ARRAY);
    draft->base_size =
        OBJECT_HEADER_SIZE + ARRAY_DATA_OFFSET + (is_vector ? 0 : 2 * (uint32_t)sizeof(int32_t) * type->rank);
    draft->reference_count = type_is_reference(element) ? 1 : element->reference_count;
    draft->reference_offsets = type_is_reference(element) ? LOADER_NEW(type, uint32_t) : element->reference_offsets;
    draft->flags |= draft->reference_count ? TYPE_HAS_REFERENCES : 0;
    return true;
}

// Copies field by field, because other parts of the shell may have been filled in since the draft was made.
static void publish(Type *type, const Type *draft)
{
    SAVED_ROOT static void *auxiliary; // the class library reads flags here; zero sends it to the runtime
    if (!auxiliary)
        auxiliary = loader_alloc(NULL, AUXILIARY_SIZE);
    type->auxiliary = auxiliary;
    type->flags = draft->flags | (type->is_open ? TYPE_HAS_GENERIC_VARIABLES : 0);
    type->base_size = draft->base_size;
    type->primitive = draft->primitive;
    type->depth = draft->depth;
    type->may_have_interfaces = draft->may_have_interfaces;
    type->parent = draft->parent;
    memcpy(&type->nullable_value_offset, &draft->nullable_value_offset,
           offsetof(Type, interfaces_loaded) - offsetof(Type, nullable_value_offset));
    memcpy(type->leaves, draft->leaves, sizeof type->leaves);
    type->fields = draft->fields;
    type->field_count = draft->field_count;
    PUBLISH(type->level, LEVEL_LAID_OUT);
}

bool type_lay_out_slow(Type *type, Error *err)
{
    LOADER_LOCKED;
    if (type->level >= LEVEL_LAID_OUT)
        return true;
    for (const InProgress *outer = in_progress; outer; outer = outer->outer)
        if (outer->type == type || !os_stack_has_room())
            return type_load_failure(err, type, "it contains or derives from itself");
    InProgress progress = { type, in_progress };
    in_progress = &progress;
    uint64_t buffer[128] = { 0 }; // most layouts need no more scratch memory than this
    Layout layout = { .type = type,
                      .draft = *type,
                      .scratch = { .cursor = (uint8_t *)buffer, .limit = (uint8_t *)(buffer + COUNT_OF(buffer)) },
                      .repeat = 1,
                      .err = err };
    bool ok = type_is_descriptor(type) ? adopt_parent(&layout, NULL)
              : type_is_array(type)    ? lay_out_array(&layout)
                                       : lay_out_defined(&layout);
    in_progress = progress.outer;
    if (ok && type->level == LEVEL_SHELL)
        publish(type, &layout.draft);
    arena_release(&layout.scratch);
    return ok;
}
