#include "jit/profile.h"
#include "types/journal.h"
#include "vm/stubs.h"

static Profile *attach(Method *method, uint32_t il_size, void *(*allocate)(const void *near, size_t size))
{
    Profile *profile = allocate(method, sizeof *profile + profile_data_size(il_size));
    profile->il_size = il_size;
    profile->block_sizes = (uint16_t *)&profile->cells[2 * (size_t)il_size];
    profile->sighted = (uint8_t *)&profile->block_sizes[il_size];
    PUBLISH(method->profile, address32(profile));
    return profile;
}

Profile *profile_new_saved(Method *method, uint32_t il_size) { return attach(method, il_size, loader_alloc); }

Profile *profile_open(Method *method, uint32_t il_size)
{
    LOADER_LOCKED;
    Profile *profile = profile_of(method) ?: attach(method, il_size, loader_alloc_transient);
    if (!profile->is_noted)
        journal_note(EVENT_WATCHED, method, 0);
    profile->is_noted = true;
    return profile;
}

// A newcomer wears the less common value down until it can take its place.
void profile_sight(void *cells, const void *value, const Method *method)
{
    Sightings *seen = cells;
    seen->total++;
    if (seen->common[0].value == (uintptr_t)value) {
        seen->common[0].count++;
    } else if (seen->common[1].value == (uintptr_t)value) {
        if (++seen->common[1].count > seen->common[0].count)
            SWAP(seen->common[0], seen->common[1]);
    } else if (seen->common[1].count) {
        seen->common[1].count -= seen->total % 2;
    } else if (!space_owner(value) || space_owner(value) == space_owner(method)) { // or else it may be unloaded first
        seen->common[1].value = address32(value);
        seen->common[1].count = 1;
    }
}
