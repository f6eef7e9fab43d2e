#include "types/slots.h"

// The shared heap's slots take the lower half of a block, and those of the domain's own heap the upper.
static Slot take_new(const void *near, SlotScope scope, size_t size, size_t alignment)
{
    size_t half = (scope == SCOPE_DOMAIN ? DOMAIN_BLOCK_SIZE : THREAD_BLOCK_SIZE) / 2,
           *used = &loader_heap(near)->slots[scope].used;
    size_t start = align_up(max_size(*used, sizeof(void *)), alignment);
    if (start + size > half)
        return 0;
    *used = start + size;
    return (Slot)(start + (loader_is_shared(near) ? 0 : half));
}

// A collectible heap borrows whole words from its domain's, and gives them back.
static Slot take(const void *near, SlotScope scope, size_t size, size_t alignment)
{
    if (!loader_is_collectible(near))
        return take_new(near, scope, size, alignment);
    LoaderHeap *heap = loader_heap(near);
    __auto_type vacant = &loader_heap(heap->parent)->slots[scope].vacant;
    size_t count = align_up(size, sizeof(void *)) / sizeof(void *);
    // A run of them is given back in order, and is likely to be asked for again.
    const Slot *run = vacant->count >= count ? &vacant->items[vacant->count - count] : NULL;
    for (size_t i = 0; run && i < count; i++)
        run = run[i] == *run + i * sizeof(void *) && *run % alignment == 0 ? run : NULL;
    vacant->count -= run ? (uint32_t)count : 0;
    Slot slot = run ? *run : take_new(heap->parent, scope, count * sizeof(void *), max_size(alignment, sizeof(void *)));
    for (size_t i = 0; slot && i < count; i++)
        VECTOR_PUSH(&heap->saved, heap->slots[scope].taken, (Slot)(slot + i * sizeof(void *)));
    return slot;
}

void slots_give_back(const LoaderHeap *heap)
{
    for (SlotScope scope = SCOPE_DOMAIN; scope <= SCOPE_THREAD; scope++)
        FOR_EACH (slot, heap->slots[scope].taken)
            VECTOR_PUSH(loader_arena(heap->parent), loader_heap(heap->parent)->slots[scope].vacant, *slot);
}

static void note_reference(const void *near, SlotScope scope, Slot slot)
{
    VECTOR_PUSH(loader_arena(near), loader_heap(near)->slots[scope].references, slot);
}

static Slot slot_new(const void *near, size_t size, bool is_reference)
{
    LOADER_LOCKED;
    Slot slot = take(near, SCOPE_DOMAIN, size, size);
    if (!slot)
        fatal("the %zu MB set aside for static data are full", (size_t)DOMAIN_BLOCK_SIZE / 2 / MB);
    if (is_reference)
        note_reference(near, SCOPE_DOMAIN, slot);
    return slot;
}

static Slot assign(Slot *slot, size_t size, bool is_reference)
{
    if (OBSERVE(*slot))
        return *slot;
    LOADER_LOCKED;
    if (!*slot)
        PUBLISH(*slot, slot_new(slot, size, is_reference));
    return *slot;
}

Slot slot_new_reference(const void *near) { return slot_new(near, sizeof(void *), true); }
Slot slot_for_reference(Slot *slot) { return assign(slot, sizeof(void *), true); }
Slot slot_for_word(Slot *slot) { return assign(slot, sizeof(void *), false); }
Slot slot_for_flag(Slot *slot) { return assign(slot, 1, false); }

Slot slot_for_literal(Module *module, Token token)
{
    LOADER_LOCKED;
    return address32(module_recall(module, token)
                         ?: module_remember(module, token, address32_pointer(slot_new_reference(module))));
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
    Slot slot = take(field, scope, type_value_size(type), type_is_value(type) ? type->alignment : sizeof(void *));
    if (!slot)
        return error_set(err, ERROR_OUT_OF_MEMORY, "Static fields are limited to %zu MB.",
                         (size_t)(scope == SCOPE_DOMAIN ? DOMAIN_BLOCK_SIZE : THREAD_BLOCK_SIZE) / 2 / MB);
    if (type_is_reference(type))
        note_reference(field, scope, slot);
    for (uint32_t i = 0; type_is_value(type) && i < type->reference_count; i++)
        note_reference(field, scope, slot + type->reference_offsets[i]);
    PUBLISH(field->offset, slot);
    return slot;
}

SlotList slots_with_references(const void *near, SlotScope scope)
{
    LOADER_LOCKED;
    return (SlotList){ loader_heap(near)->slots[scope].references.items,
                       loader_heap(near)->slots[scope].references.count };
}
