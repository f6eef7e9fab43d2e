#include "types/slots.h"

static struct {
    size_t used, capacity;
    VECTOR(Slot) references;
} scopes[] = { [SCOPE_DOMAIN] = { .used = 8, .capacity = DOMAIN_BLOCK_SIZE },
               [SCOPE_THREAD] = { .used = 8, .capacity = THREAD_BLOCK_SIZE } };

static Slot take(SlotScope scope, size_t size, size_t alignment)
{
    size_t start = align_up(scopes[scope].used, alignment);
    if (start + size > scopes[scope].capacity)
        return 0;
    scopes[scope].used = start + size;
    return (Slot)start;
}

static void note_reference(SlotScope scope, Slot slot) { VECTOR_PUSH(loader_arena(), scopes[scope].references, slot); }

static Slot assign(Slot *slot, size_t size, bool is_reference)
{
    if (OBSERVE(*slot))
        return *slot;
    LOADER_LOCKED;
    if (*slot)
        return *slot;
    Slot taken = take(SCOPE_DOMAIN, size, size);
    if (!taken)
        fatal("the %zu MB set aside for static data are full", (size_t)DOMAIN_BLOCK_SIZE / MB);
    if (is_reference)
        note_reference(SCOPE_DOMAIN, taken);
    PUBLISH(*slot, taken);
    return taken;
}

Slot slot_for_reference(Slot *slot) { return assign(slot, sizeof(void *), true); }
Slot slot_for_word(Slot *slot) { return assign(slot, sizeof(void *), false); }
Slot slot_for_flag(Slot *slot) { return assign(slot, 1, false); }

Slot slot_for_literal(Module *module, Token token)
{
    LOADER_LOCKED;
    Slot slot = address32(module_recall(module, token));
    if (!slot)
        module_remember(module, token, address32_pointer(slot_for_reference(&slot)));
    return slot;
}

Slot slot_for_static(Field *field, Error *err)
{
    if (OBSERVE(field->offset))
        return field->offset;
    Type *type = field_type(field, err);
    if (!type)
        return 0;
    if (type->is_byref_like || type_is_byref(type))
        return type_load_failure(err, field->owner, "static field '%s' is byref-like", field_name(field));
    LOADER_LOCKED;
    if (field->offset)
        return field->offset;
    SlotScope scope = field->is_thread_static ? SCOPE_THREAD : SCOPE_DOMAIN;
    Slot slot = take(scope, type_value_size(type), type_is_value(type) ? type->alignment : sizeof(void *));
    if (!slot)
        return error_set(err, ERROR_OUT_OF_MEMORY, "Static fields are limited to %zu MB.", scopes[scope].capacity / MB);
    if (type_is_reference(type))
        note_reference(scope, slot);
    for (uint32_t i = 0; type_is_value(type) && i < type->reference_count; i++)
        note_reference(scope, slot + type->reference_offsets[i]);
    PUBLISH(field->offset, slot);
    return slot;
}

SlotList slots_with_references(SlotScope scope)
{
    LOADER_LOCKED;
    return (SlotList){ scopes[scope].references.items, scopes[scope].references.count };
}
