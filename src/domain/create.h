// Making domains, and holding them to their limits.
#pragma once
#include "domain/config.h"
#include "domain/grants.h"
#include "vm/domain.h"

// Gives the default domain its AppContext. Every later domain starts with the same properties.
[[nodiscard]] bool domain_set_up_default(const Property *properties, uint32_t count, Error *err);

typedef struct {
    const char *name;
    const char *base_directory, *config_file;     // NULL for the default domain's
    const char *private_paths;                    // separated by semicolons; may be NULL
    uint64_t memory_limit, processor_nanoseconds; // 0 for none
    Grants *grants;                               // taken over; NULL for those of the current domain
    bool is_neutral, has_framework_rules;
} DomainOptions;

// A proxy for the new domain's AppDomain. Leaves an exception pending on failure.
Object *domain_create(const DomainOptions *options);

// Adds to the folders in which the current domain looks for assemblies, or takes away all that were added.
void domain_add_private_paths(const char *paths);
void domain_clear_private_paths(void);

// The value that the host gave a property, or NULL.
const char16_t *domain_host_property(const char16_t *name);
