// Finds the assembly that a name refers to.
#pragma once
#include "base/file.h"
#include "types/module.h"

// The steps at which managed code is asked, in order.
typedef enum { RESOLVE_BY_OVERRIDE, RESOLVE_SATELLITE, RESOLVE_BY_CONTEXT_EVENT, RESOLVE_BY_DOMAIN_EVENT } ResolveStep;

#define CORELIB_FILE "System.Private.CoreLib.dll"

typedef struct {
    const char *name; // a satellite's is "culture/name"
    const char *path;
    const Packed *bundled; // these two are NULL if it is a file of its own
    const char *container;
    bool is_framework;
} AssemblyFile;

// Offers a file to the default context. The first offer of a name wins.
void binder_trust(const AssemblyFile *offer);
// Opens what has been offered under that name, without loading it.
Module *binder_open_trusted(const char *name, Error *err);
// Before a new default domain: forgets what the last one loaded, but for the frameworks. With `keeps_unchanged`, its
// assemblies stay too if all of them are files that have not changed.
void binder_forget_program(bool keeps_unchanged);
// An image's assemblies count as not loaded until they, or one that depends on them, are asked for.
void binder_prepare_to_save(void);
LoadContext *binder_default_context(void);
LoadContext *binder_new_context(LoadContext *root, const void *near);
// The default context of a child domain. It binds what is in its directories, and otherwise what the process's default
// context does. It shares the frameworks, and any build of an assembly that the program has loaded or refers to.
LoadContext *binder_new_root(const char *base_directory);
void binder_add_directory(LoadContext *root, const char *directory);
void binder_keep_directories(LoadContext *root, uint32_t count);
// From now on, shares what is in its present directories with other domains that do so, for the life of the process.
void binder_make_neutral(LoadContext *root);
// Forgets and closes every assembly of a domain.
void binder_close_root(LoadContext *root);
// Takes its modules off the list of those loaded.
void binder_unlist_heap(LoaderHeap *heap);
// Whether every domain sees this same type.
bool type_is_shared(const Type *type);
bool method_is_shared(const Method *method);

// `requester` may be NULL.
Module *binder_load(LoadContext *context, const AssemblyName *given, Module *requester, Error *err);
// Into the default context, whatever its version.
Module *binder_load_offered(const char *name, Error *err);
Module *binder_load_reference(Module *module, Token assembly_ref, Error *err);
// Puts an opened module into a context. If the context already has the same assembly, returns that one.
Module *binder_adopt(LoadContext *context, Module *module, Error *err);
// Lists a module as loaded without making it findable by name, as befits a dynamic assembly.
void binder_register(LoadContext *context, Module *module);

// Every loaded module, linked through `next` in load order.
Module *binder_first_module(void);

// Every type that exists of those modules, and every constructed one. The caller holds the loader lock.
void binder_for_each_type(void (*visit)(Type *type, void *argument), void *argument);
