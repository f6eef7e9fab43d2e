// Virtual slots (ECMA-335 II.10.3). All instantiations of a definition share one layout.
#include "base/upcalls.h"
#include "types/dispatch.h"
#include "types/journal.h"
#include "types/known.h"
#include "types/resolve.h"

// A method of an ancestor, named so that it holds for every instantiation.
typedef struct {
    uint32_t depth : 12, index : 20;
} Place;

typedef struct {
    uint32_t name_hash;
    Place declaration, implementation;
    bool is_overridden; // by some descendant that has been loaded
} VtableSlot;

struct VtableLayout {
    VtableSlot *slots;
    uint16_t *method_slots; // by method index
    uint32_t count;
};

static Place place_of(const Method *method) { return (Place){ method->owner->depth, method->index }; }
static Method *method_at(Type *type, Place place)
{
    return type_method_at(type_ancestor(type, place.depth), place.index);
}

static const VtableLayout *layout_of(const Type *type)
{
    return type_is_array(type) ? type->parent->layout : type->definition->layout;
}

uint32_t type_slot_count(const Type *type) { return layout_of(type) ? layout_of(type)->count : 0; }
Method *type_method_in_slot(Type *type, uint32_t slot)
{
    return method_at(type, layout_of(type)->slots[slot].implementation);
}

uint32_t method_slot(const Method *method)
{
    bool has_slot = method->kind == METHOD_DEFINED && method_is_virtual(method) && !method_is_static(method) &&
                    !type_is_interface(method->owner);
    return has_slot ? layout_of(method->owner)->method_slots[method->index] : NO_SLOT;
}

static uint32_t find_overridden_slot(Type *type, const VtableLayout *layout, uint32_t inherited, uint32_t index,
                                     uint32_t name_hash)
{
    for (uint32_t slot = inherited; slot--;) {
        if (layout->slots[slot].name_hash != name_hash)
            continue;
        Method *method = type_method_at(type, index), *declaration = method_at(type, layout->slots[slot].declaration);
        if (text_equal(method_name(method), method_name(declaration)) && method_signatures_match(method, declaration))
            return slot;
    }
    return NO_SLOT;
}

static bool override(Type *type, VtableLayout *layout, uint32_t slot, Place body, Error *err)
{
    Place old = layout->slots[slot].implementation;
    // A final method seals its own slot, and not those that it fills through a MethodImpl.
    if (old.depth < type->depth && (method_at(type, old)->attributes & METHOD_FINAL) &&
        method_slot(method_at(type, old)) == slot)
        return type_load_failure(err, type, "it overrides the final method '%s'",
                                 method_display_name(method_at(type, old)));
    layout->slots[slot].implementation = body;
    return true;
}

static bool assign_slots(Type *type, VtableLayout *layout, MdList methods, Error *err)
{
    const Metadata *md = type_md(type);
    uint32_t inherited = layout->count;
    for (uint32_t i = 0; i < methods.count; i++) {
        uint32_t flags = md_get(md, COL_METHOD_FLAGS, md_list_at(methods, i));
        if ((flags & (METHOD_VIRTUAL | METHOD_STATIC)) != METHOD_VIRTUAL)
            continue;
        uint32_t hash = hash_text(md_string(md, COL_METHOD_NAME, md_list_at(methods, i)));
        uint32_t slot = flags & METHOD_NEW_SLOT ? NO_SLOT : find_overridden_slot(type, layout, inherited, i, hash);
        Place place = { type->depth, i };
        if (slot == NO_SLOT)
            layout->slots[slot = layout->count++] = (VtableSlot){ hash, place, place, false };
        else if (!override(type, layout, slot, place, err))
            return false;
        layout->method_slots[i] = (uint16_t)slot;
    }
    return true;
}

// Whether a MethodImpl's declaration belongs to an ancestor, found out without loading the interface it usually names.
static bool may_declare_in_ancestor(Type *type, Token declaration)
{
    const Metadata *md = type_md(type);
    Token owner = token_table(declaration) == TABLE_METHOD ? md_list_owner(md, COL_TYPE_DEF_METHODS, declaration)
                                                           : md_token(md, COL_MEMBER_REF_PARENT, declaration);
    if (token_table(owner) == TABLE_TYPE_SPEC) {
        BlobReader blob = blob_reader(md_blob(md, COL_TYPE_SPEC_SIGNATURE, owner));
        blob_take(&blob, 2);
        owner = blob_type_token(&blob);
    }
    for (const char *name = md_type_name(md, owner).name; type; type = type->parent)
        if (text_equal(type_name(type).name, name))
            return true;
    return false;
}

// A covariant override asks that whoever overrides its base method override it too.
static bool override_explicitly(Type *type, VtableLayout *layout, uint32_t slot, Place body, Error *err)
{
    Method *old = method_at(type, layout->slots[slot].implementation);
    bool is_tied =
        old->owner != type && md_find_attribute(type_md(old->owner), old->token, "System.Runtime.CompilerServices",
                                                "PreserveBaseOverridesAttribute");
    return override(type, layout, slot, body, err) && (!is_tied || override(type, layout, method_slot(old), body, err));
}

static bool apply_explicit_overrides(Type *type, VtableLayout *layout, Error *err)
{
    const Metadata *md = type_md(type);
    MdSearch search = md_search(md, COL_METHOD_IMPL_CLASS, type->token);
    for (Token row; (row = md_next(&search));) {
        Token token = md_token(md, COL_METHOD_IMPL_DECLARATION, row);
        if (!may_declare_in_ancestor(type, token))
            continue;
        Method *declaration = resolve_method(type->module, token, type_generics(type), err);
        Method *body = declaration ? resolve_method(type->module, md_token(md, COL_METHOD_IMPL_BODY, row),
                                                    type_generics(type), err)
                                   : NULL;
        if (!body)
            return false;
        if (type_is_interface(declaration->owner))
            continue;
        if (!type_derives_from(type, declaration->owner) || !type_derives_from(type, body->owner) ||
            !method_is_virtual(declaration) || method_is_static(declaration) || !method_is_virtual(body) ||
            method_is_static(body))
            return type_load_failure(err, type, "it cannot override '%s'", method_display_name(declaration));
        uint32_t slot =
            declaration->owner == type ? layout->method_slots[declaration->index] : method_slot(declaration);
        if (!override_explicitly(type, layout, slot, place_of(body), err))
            return false;
    }
    return true;
}

// A slot that an ancestor filled with a method of another slot follows that slot's overrides, as covariant returns
// need.
static void follow_overrides(Type *type, VtableLayout *layout, uint32_t inherited)
{
    for (uint32_t slot = inherited; slot--;) {
        Place place = layout->slots[slot].implementation;
        if (place.depth == type->depth)
            continue;
        uint32_t home = layout_of(type_ancestor(type, place.depth))->method_slots[place.index];
        if (layout->slots[home].implementation.depth == type->depth)
            layout->slots[slot].implementation = layout->slots[home].implementation;
    }
}

static void note_overrides(const Type *type, VtableLayout *layout, uint32_t inherited)
{
    for (uint32_t slot = 0; slot < inherited; slot++) {
        VtableSlot *own = &layout->slots[slot];
        own->is_overridden = false;
        if (!memcmp(&own->implementation, &layout_of(type->parent)->slots[slot].implementation, sizeof(Place)))
            continue;
        for (const Type *up = type->parent;
             up && slot < type_slot_count(up) && !layout_of(up)->slots[slot].is_overridden; up = up->parent)
            layout_of(up)->slots[slot].is_overridden = true;
    }
}

SAVED_ROOT static uint32_t last_serial;
SAVED_ROOT static Type *last_shared;

Type *type_last_completed(void) { return last_shared; }

Method *dispatch_only_implementation(Type *type, const Method *method, uint32_t *serial)
{
    LOADER_LOCKED;
    uint32_t slot = method_slot(method);
    *serial = last_serial;
    return layout_of(type)->slots[slot].is_overridden ? NULL : type_method_in_slot(type, slot);
}

static VtableLayout *build_layout(Type *type, Error *err)
{
    enum { MAX_DEPTH = 4095, MAX_METHODS = (1 << 20) - 1 };
    const VtableLayout *parent = type->parent ? layout_of(type->parent) : NULL;
    MdList methods = md_list(type_md(type), COL_TYPE_DEF_METHODS, type->token);
    uint32_t inherited = parent ? parent->count : 0, virtuals = 0;
    for (uint32_t i = 0; i < methods.count; i++)
        virtuals += (md_get(type_md(type), COL_METHOD_FLAGS, md_list_at(methods, i)) & METHOD_VIRTUAL) != 0;
    if (inherited + virtuals >= NO_SLOT || type->depth > MAX_DEPTH || methods.count > MAX_METHODS)
        return type_load_failure(err, type, "it has too many methods or ancestors"), NULL;
    VtableLayout *layout = LOADER_NEW(type, VtableLayout);
    *layout = (VtableLayout){ LOADER_NEW_ARRAY(type, VtableSlot, inherited + virtuals),
                              LOADER_NEW_ARRAY(type, uint16_t, methods.count), inherited };
    if (inherited)
        memcpy(layout->slots, parent->slots, inherited * sizeof(VtableSlot));
    if (!assign_slots(type, layout, methods, err) || !apply_explicit_overrides(type, layout, err))
        return NULL;
    follow_overrides(type, layout, inherited);
    note_overrides(type, layout, inherited);
    return layout;
}

static bool complete_definition(Type *type, Error *err)
{
    if (type->module != known_corelib() && !type_check_interfaces(type, err))
        return false;
    if (type_is_interface(type))
        return true;
    VtableLayout *layout = build_layout(type, err);
    if (layout && !type->layout)
        type->layout = layout;
    return layout;
}

static void fill_vtable(Type *type)
{
    uint32_t count = type_slot_count(type);
    if (!count || type->is_open)
        return;
    if (type->parent && layout_of(type)->slots[method_slot(known_method(KNOWN_OBJECT_FINALIZE))].implementation.depth &&
        !type_is_value(type))
        type->flags |= TYPE_HAS_FINALIZER;
    if (type->attributes & TYPEDEF_ABSTRACT)
        return;
    type->vtable = LOADER_NEW_ARRAY(type, void *, count);
    for (uint32_t slot = 0; slot < count; slot++)
        type->vtable[slot] = upcalls.slot_thunk(slot);
}

bool type_complete_slow(Type *type, Error *err)
{
    LOADER_LOCKED;
    if (!type_lay_out(type, err) || (type->parent && !type_complete(type->parent, err)))
        return false;
    if (type->definition != type && !type_complete(type->definition, err))
        return false;
    // The class library reads an array's element type through the array's.
    if (type_is_array(type) && !type_lay_out(type->element, err))
        return false;
    if (type->level != LEVEL_COMPLETE && type->definition == type && token_table(type->token) == TABLE_TYPE_DEF &&
        !complete_definition(type, err))
        return false;
    if (type->level != LEVEL_COMPLETE) {
        fill_vtable(type);
        type->serial = ++last_serial;
        if (loader_is_shared(type)) {
            type->completed_before = address32(last_shared);
            last_shared = type;
        }
        PUBLISH(type->level, LEVEL_COMPLETE);
        journal_note(EVENT_TYPE, type, 0);
    }
    return true;
}
