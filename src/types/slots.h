// Where things that differ by domain, or by thread, are kept.
// Every domain has a block, and every thread has one in each domain. A slot has the same offset in all of them, so
// shared code needs only the block's address. Slots are assigned on first use and are zero until written.
#pragma once
#include "types/member.h"

typedef enum { SCOPE_DOMAIN, SCOPE_THREAD } SlotScope;

#define DOMAIN_BLOCK_SIZE (512 * MB >> os_address_shift())
#define THREAD_BLOCK_SIZE (8 * MB >> min_size(os_address_shift(), 3))

Slot slot_new_reference(const void *near);
// Assigns *slot, which is in a loader heap, unless it has been assigned already. Returns it.
Slot slot_for_reference(Slot *slot);
Slot slot_for_word(Slot *slot);
Slot slot_for_flag(Slot *slot);
// Zero on failure.
Slot slot_for_static(Field *field, Error *err);
// The slot of a string literal.
Slot slot_for_literal(Module *module, Token token);

typedef struct {
    const Slot *items;
    uint32_t count;
} SlotList;

// The slots that hold references, for the collector.
SlotList slots_with_references(const void *near, SlotScope scope);

// Those of a collectible heap, which are zero again. The loader lock is held.
void slots_give_back(const LoaderHeap *heap);
