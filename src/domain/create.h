// Making and unloading domains, and holding them to their limits.
#pragma once
#include "vm/domain.h"

// The assembly with Cloister's own API.
#define OWN_LIBRARY "Cloister"
Type *own_library_type(const char *name, Error *err);

typedef struct {
    const char *name, *value;
} Property;

// Gives the default domain its name and AppContext. Every later domain starts with the same properties.
[[nodiscard]] bool domain_set_up_default(const char *name, const Property *properties, uint32_t count, Error *err);

typedef struct {
    const char *name;
    const char *base_directory;                   // NULL for the default domain's
    uint64_t memory_limit, processor_nanoseconds; // 0 for none
} DomainOptions;

// A proxy for the new domain's AppDomain. These two leave an exception pending on failure.
Object *domain_create(const DomainOptions *options);
// Raises DomainUnload first.
void domain_request_unload(Domain *domain);

// Leaves AppDomainUnloadedException pending, with the reason if the domain was terminated.
void *throw_domain_ended(const Domain *domain);
