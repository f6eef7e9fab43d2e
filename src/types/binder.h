// Finds the assembly that a name refers to.
#pragma once
#include "types/module.h"

// The steps at which managed code is asked, in order.
typedef enum { RESOLVE_BY_OVERRIDE, RESOLVE_SATELLITE, RESOLVE_BY_CONTEXT_EVENT, RESOLVE_BY_DOMAIN_EVENT } ResolveStep;

// Offers a file to the default context, under its file name. The first offer of a name wins.
void binder_trust(const char *path);

LoadContext *binder_default_context(void);
LoadContext *binder_new_context(bool is_collectible);

// `requester` may be NULL.
Module *binder_load(LoadContext *context, const AssemblyName *name, Module *requester, Error *err);
Module *binder_load_reference(Module *module, Token assembly_ref, Error *err);
// Puts an opened module into a context. If the context already has the same assembly, returns that one.
Module *binder_adopt(LoadContext *context, Module *module, Error *err);
// Lists a module as loaded without making it findable by name, as befits a dynamic assembly.
void binder_register(LoadContext *context, Module *module);

// Every loaded module, linked through `next` in load order.
Module *binder_first_module(void);
