// The end of a domain, as managed code sees it.
#pragma once
#include "vm/domain.h"

// Raises DomainUnload first. Leaves an exception pending on failure.
void domain_request_unload(Domain *domain);
// Ends with the default domain. The caller is outside managed code altogether.
[[nodiscard]] bool domains_unload_all(Error *err);
// The exit procedure that raises ProcessExit in every domain.
void domains_raise_process_exit(void *unused);
// Leaves AppDomainUnloadedException pending, with the reason if the domain was terminated.
void *throw_domain_ended(const Domain *domain);
// This domain's AppDomain, or NULL on failure.
Object *current_app_domain(void);
