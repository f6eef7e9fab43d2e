#include "jit/profile.h"
#include "vm/stubs.h"

Profile *profile_create(Method *method, uint32_t il_size)
{
    LOADER_LOCKED;
    if (!method->profile) {
        Profile *profile = loader_alloc_transient(method, sizeof *profile + 2 * sizeof(uint32_t) * il_size);
        profile->il_size = il_size;
        profile->block_sizes = loader_alloc_transient(method, il_size * sizeof(uint16_t));
        PUBLISH(method->profile, address32(profile));
    }
    return profile_of(method);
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
