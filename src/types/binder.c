#include "types/binder.h"
#include "base/upcalls.h"
#include <ctype.h>
#include <strings.h>

typedef struct {
    const char *path, *name;
} TrustedFile;

typedef struct {
    const char *name, *culture;
    Module *module;
} Binding;

static Arena trusted_arena;
static Table trusted;
static LoadContext *default_context;
static Module *first_module, **last_link = &first_module;

static uint32_t hash_simple_name(const char *name)
{
    uint32_t hash = 0;
    while (*name)
        hash = hash * 31 + (uint32_t)tolower((unsigned char)*name++);
    return hash_mix(0, hash);
}

static const char *trusted_path(const char *name)
{
    TableProbe probe = table_probe(&trusted, hash_simple_name(name));
    for (TrustedFile *file; (file = table_next(&probe));)
        if (!strcasecmp(file->name, name))
            return file->path;
    return NULL;
}

void binder_trust(const char *path)
{
    char *name = arena_copy_text(&trusted_arena, basename(path)), *extension = strrchr(name, '.');
    if (extension)
        *extension = 0;
    if (trusted_path(name))
        return;
    TrustedFile *file = NEW(&trusted_arena, TrustedFile);
    *file = (TrustedFile){ arena_copy_text(&trusted_arena, path), name };
    table_add(&trusted, &trusted_arena, hash_simple_name(name), file);
}

LoadContext *binder_new_context(bool is_collectible)
{
    LoadContext *context = LOADER_NEW(LoadContext);
    context->is_collectible = is_collectible;
    return context;
}

LoadContext *binder_default_context(void)
{
    if (!default_context)
        default_context = binder_new_context(false);
    return default_context;
}

Module *binder_first_module(void) { return first_module; }

static Module *find_binding(LoadContext *context, const AssemblyName *name)
{
    LOADER_LOCKED;
    TableProbe probe = table_probe(&context->assemblies, hash_simple_name(name->name));
    for (Binding *binding; (binding = table_next(&probe));)
        if (!strcasecmp(binding->name, name->name) && !strcasecmp(binding->culture, name->culture))
            return binding->module;
    return NULL;
}

void binder_register(LoadContext *context, Module *module)
{
    LOADER_LOCKED;
    module->context = context;
    module->is_collectible |= context->is_collectible;
    PUBLISH(*last_link, module);
    last_link = &module->next;
}

// Returns the module that the context ends up with under that name.
static Module *bind(LoadContext *context, Module *module)
{
    LOADER_LOCKED;
    AssemblyName name = module_assembly_name(module);
    Module *existing = find_binding(context, &name);
    if (existing)
        return existing;
    Binding *binding = LOADER_NEW(Binding);
    *binding =
        (Binding){ arena_copy_text(loader_arena(), name.name), arena_copy_text(loader_arena(), name.culture), module };
    table_add(&context->assemblies, loader_arena(), hash_simple_name(name.name), binding);
    binder_register(context, module);
    return module;
}

static void *load_failure(Error *err, ErrorKind kind, const AssemblyName *name, const char *cause)
{
    SCOPED_TEXT(display);
    assembly_name_format(&display, name);
    error_set(err, kind, "Could not load file or assembly '%s'. %s", display.chars, cause);
    error_set_subject(err, display.chars);
    return NULL;
}

static Module *bind_and_announce(LoadContext *context, Module *module)
{
    Module *bound = bind(context, module);
    if (bound == module && upcalls.assembly_loaded) {
        int depth = loader_suspend();
        upcalls.assembly_loaded(module);
        loader_resume(depth);
    }
    return bound;
}

// Leaves *out NULL if there is no such file.
static bool load_trusted(const AssemblyName *name, Module **out, Error *err)
{
    *out = find_binding(default_context, name);
    const char *path = *out || *name->culture ? NULL : trusted_path(name->name);
    if (!path || !os_is_file(path))
        return true;
    Module *module = module_open_file(path, err);
    if (module && !strcasecmp(module_name(module), name->name))
        *out = bind_and_announce(default_context, module);
    return module;
}

Module *binder_adopt(LoadContext *context, Module *module, Error *err)
{
    AssemblyName name = module_assembly_name(module);
    Module *bound = NULL;
    if (context == default_context && !load_trusted(&name, &bound, err))
        return NULL;
    if (!bound)
        bound = bind_and_announce(context, module);
    if (memcmp(md_guid(module_md(bound), COL_MODULE_MVID, 1), md_guid(module_md(module), COL_MODULE_MVID, 1), 16) != 0)
        return load_failure(err, ERROR_FILE_LOAD, &name, "Assembly with same name is already loaded");
    return bound;
}

static Module *if_new_enough(Module *module, const AssemblyName *wanted)
{
    if (!module)
        return NULL;
    AssemblyName found = module_assembly_name(module);
    for (size_t part = 0; part < 4 && wanted->version[part] != VERSION_UNSPECIFIED; part++)
        if (found.version[part] != wanted->version[part])
            return found.version[part] > wanted->version[part] ? module : NULL;
    return module;
}

static bool ask(ResolveStep step, LoadContext *context, const AssemblyName *name, Module *requester, Module **out,
                Error *err)
{
    if (*out || !upcalls.resolve_assembly)
        return true;
    int depth = loader_suspend();
    bool answered = upcalls.resolve_assembly(step, context, name, requester, out, err);
    loader_resume(depth);
    return answered;
}

Module *binder_load(LoadContext *context, const AssemblyName *name, Module *requester, Error *err)
{
    Module *module = if_new_enough(find_binding(context, name), name);
    if (context != default_context && !ask(RESOLVE_BY_OVERRIDE, context, name, requester, &module, err))
        return NULL;
    if (!module) {
        if (!load_trusted(name, &module, err))
            return NULL;
        module = if_new_enough(module, name);
    }
    if ((*name->culture && !ask(RESOLVE_SATELLITE, context, name, requester, &module, err)) ||
        (context != default_context &&
         !ask(RESOLVE_BY_CONTEXT_EVENT, default_context, name, requester, &module, err)) ||
        !ask(RESOLVE_BY_CONTEXT_EVENT, context, name, requester, &module, err) ||
        !ask(RESOLVE_BY_DOMAIN_EVENT, context, name, requester, &module, err))
        return NULL;
    return module ? module
                  : load_failure(err, ERROR_FILE_NOT_FOUND, name, "The system cannot find the file specified.\n");
}

Module *binder_load_reference(Module *module, Token assembly_ref, Error *err)
{
    Module *known = module_recall(module, assembly_ref);
    if (known)
        return known;
    AssemblyName name = module_reference_name(module, assembly_ref);
    return module_remember(module, assembly_ref, binder_load(module->context, &name, module, err));
}
