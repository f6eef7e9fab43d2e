#include "types/binder.h"
#include "base/trace.h"
#include "base/upcalls.h"
#include "types/extension.h"
#include "types/legacy.h"
#include "types/member.h"
#include "types/trusted.h"
#include <strings.h>

SAVED_ROOT static LoadContext *default_context;
static LoadContext *neutral_contexts;
static Module *first_module, *last_module;

static void list_module(Module *module)
{
    module->next = NULL;
    module->previous = last_module;
    PUBLISH(*(last_module ? &last_module->next : &first_module), module);
    last_module = module;
    if (!loader_is_shared(module)) {
        module->next_in_heap = loader_heap(module)->modules;
        loader_heap(module)->modules = module;
    }
}

static void unlist_module(Module *module)
{
    if (!module->previous && module != first_module)
        return;
    *(module->previous ? &module->previous->next : &first_module) = module->next;
    *(module->next ? &module->next->previous : &last_module) = module->previous;
    module->next = module->previous = NULL;
}

static LoadContext *context_new(const void *near, LoadContext *root)
{
    LoadContext *context = LOADER_NEW(near, LoadContext);
    context->root = root ?: context;
    return context;
}

LoadContext *binder_new_context(LoadContext *root, const void *near) { return context_new(near, root); }

LoadContext *binder_default_context(void)
{
    if (!default_context)
        default_context = binder_new_context(NULL, NULL);
    return default_context;
}

void binder_add_directory(LoadContext *root, const char *directory)
{
    LOADER_LOCKED;
    VECTOR_PUSH(loader_arena(root), root->directories, arena_copy_text(loader_arena(root), directory));
}

void binder_keep_directories(LoadContext *root, uint32_t count)
{
    LOADER_LOCKED;
    root->directories.count = (uint32_t)min_size(count, root->directories.count);
}

LoadContext *binder_new_root(const char *base_directory)
{
    LoadContext *context = context_new(loader_heap_new(), NULL);
    binder_add_directory(context, base_directory);
    return context;
}

static bool is_unchanged(const Module *module)
{
    return module->file->path && module->file->stamp == os_file_stamp(module->file->path);
}

static bool can_serve(const LoadContext *neutral, const LoadContext *root)
{
    if (neutral->directories.count != root->directories.count)
        return false;
    for (uint32_t i = 0; i < root->directories.count; i++)
        if (!text_equal(neutral->directories.items[i], root->directories.items[i]))
            return false;
    for (const Module *module = first_module; module; module = module->next)
        if (module->context == neutral && !is_unchanged(module))
            return false;
    return true;
}

void binder_make_neutral(LoadContext *root)
{
    LOADER_LOCKED;
    for (root->neutral = neutral_contexts; root->neutral; root->neutral = root->neutral->next_neutral)
        if (can_serve(root->neutral, root))
            return;
    root->neutral = context_new(NULL, NULL);
    FOR_EACH (directory, root->directories)
        binder_add_directory(root->neutral, *directory);
    root->neutral->next_neutral = neutral_contexts;
    neutral_contexts = root->neutral;
}

void binder_close_root(LoadContext *root)
{
    LOADER_LOCKED;
    binder_unlist_heap(loader_heap(root));
    for (Module *module = loader_heap(root)->modules; module; module = module->next_in_heap)
        module_close(module);
}

void binder_unlist_heap(LoaderHeap *heap)
{
    LOADER_LOCKED;
    for (Module *module = heap->modules; module; module = module->next_in_heap)
        unlist_module(module);
}

void binder_forget_program(bool keeps_unchanged)
{
    LOADER_LOCKED;
    for (const Module *module = first_module; module; module = module->next)
        keeps_unchanged &= module->is_framework || module->context != default_context || module_is_dynamic(module) ||
                           is_unchanged(module);
    for (Module *module = first_module, *next; module; module = next) {
        next = module->next;
        if (module->context != default_context || module_is_dynamic(module) ||
            !(module->is_framework || keeps_unchanged))
            unlist_module(module);
    }
    default_context->directories.count = default_context->rules.count = 0;
    neutral_contexts = NULL;
    if (keeps_unchanged)
        return;
    trusted_forget_program();
    Table *bindings = &default_context->assemblies;
    for (uint32_t i = 0; i < bindings->capacity; i++)
        for (const Module *module; (module = bindings->entries[i].item) && !module->is_framework;)
            table_remove(bindings, bindings->entries[i].hash, module);
}

void binder_prepare_to_save(void)
{
    while (first_module)
        unlist_module(first_module);
    default_context->assemblies = (Table){ 0 };
}

bool type_is_shared(const Type *type)
{
    for (uint32_t i = 0; type->definition != type && i < type->arguments.count; i++)
        if (!type_is_shared(type->arguments.items[i]))
            return false;
    return type->element ? type_is_shared(type->element)
                         : type->module->context == default_context && !module_is_dynamic(type->module);
}

bool method_is_shared(const Method *method)
{
    for (uint32_t i = 0; i < method->arguments.count; i++)
        if (!type_is_shared(method->arguments.items[i]))
            return false;
    return method->kind != METHOD_DYNAMIC && type_is_shared(method->owner);
}

Module *binder_first_module(void) { return first_module; }

static Module *find_binding(LoadContext *context, const AssemblyName *name)
{
    LOADER_LOCKED;
    TableProbe probe = table_probe(&context->assemblies, hash_text_ignoring_case(name->name));
    for (Module *module; (module = table_next(&probe));)
        if (!strcasecmp(module->name, name->name) && !strcasecmp(module->culture, name->culture))
            return module;
    return NULL;
}

void binder_register(LoadContext *context, Module *module)
{
    LOADER_LOCKED;
    PUBLISH(module->context, context);
    loader_add_need(module, context);
    list_module(module);
    upcalls.module_registered(module);
}

// Gives the module that the context ends up with under that name, and returns whether that is new to it.
static bool bind(LoadContext *context, Module *module, Module **bound)
{
    LOADER_LOCKED;
    if (!module->name) {
        AssemblyName name = module_assembly_name(module);
        module->culture = arena_copy_text(loader_arena(module), name.culture);
        PUBLISH(module->name, arena_copy_text(loader_arena(module), name.name));
    }
    if ((*bound = find_binding(context, &(AssemblyName){ .name = module->name, .culture = module->culture })))
        return false;
    table_add(&context->assemblies, loader_arena(context), hash_text_ignoring_case(module->name), *bound = module);
    binder_register(context, module);
    return true;
}

static void *load_failure(Error *err, ErrorKind kind, const AssemblyName *name, const char *cause)
{
    SCOPED_TEXT(display);
    assembly_name_format(&display, name);
    error_set(err, kind, "Could not load file or assembly '%s'. %s", display.chars, cause);
    error_set_subject(err, display.chars);
    return NULL;
}

// One from an image may already have code that uses its dependencies, and will never ask for them.
static Module *bind_and_announce(LoadContext *context, Module *module)
{
    Module *bound;
    LOADER_LOCKED;
    if (!bind(context, module, &bound))
        return bound;
    TRACE("load", "%s from %s", module->name, module->file->path ?: "memory");
    uint32_t dependency_count = module->dependencies.count;
    if (upcalls.assembly_loaded) {
        int depth = loader_suspend();
        upcalls.assembly_loaded(module);
        loader_resume(depth);
    }
    for (uint32_t i = 0; i < dependency_count; i++)
        bind_and_announce(default_context, module->dependencies.items[i]);
    return module;
}

// Leaves *out NULL if there is no such file.
static bool load_trusted(const AssemblyName *name, Module **out, Error *err)
{
    *out = find_binding(default_context, name);
    SCOPED_TEXT(satellite);
    if (*name->culture)
        text_format(&satellite, "%s/%s", name->culture, name->name);
    TrustedFile *file = *out ? NULL : trusted_file(satellite.chars ?: name->name);
    if (!file || (!file->module && !file->offer.bundled && !os_is_file(file->offer.path)))
        return true;
    Module *module = trusted_open(file, err);
    if (module && !strcasecmp(module_name(module), name->name))
        *out = bind_and_announce(default_context, module);
    return module;
}

static bool is_same_build(const Module *a, const Module *b)
{
    return !memcmp(md_guid(module_md(a), COL_MODULE_MVID, 1), md_guid(module_md(b), COL_MODULE_MVID, 1), 16);
}

// A file that merely lies beside the program may be a plugin, which has to be unloaded and replaced.
static bool is_shareable(const AssemblyName *name)
{
    LOADER_LOCKED;
    const TrustedFile *file = trusted_file(name->name);
    if (find_binding(default_context, name) || (file && file->offer.is_framework))
        return true;
    for (Module *module = first_module; file && module; module = module->next)
        if (module->context == default_context)
            trusted_mark_references(module);
    return file && file->is_referenced;
}

Module *binder_adopt(LoadContext *context, Module *module, Error *err)
{
    AssemblyName name = module_assembly_name(module);
    Module *bound = NULL;
    if (context == context->root && (context == default_context || is_shareable(&name)) &&
        !load_trusted(&name, &bound, err))
        return NULL;
    if (!bound || (context != default_context && !is_same_build(bound, module)))
        bound = bind_and_announce(context, module);
    if (!is_same_build(bound, module))
        bound = load_failure(err, ERROR_FILE_LOAD, &name, "Assembly with same name is already loaded");
    if (bound != module)
        module_close(module);
    return bound;
}

static bool load_file(LoadContext *root, const char *path, const AssemblyName *name, Module **out, Error *err)
{
    const TrustedFile *file = trusted_file(name->name);
    if (file && text_equal(file->offer.path, path) && is_shareable(name))
        return load_trusted(name, out, err);
    Module *module = module_copy_file(root, path, err);
    if (module && strcasecmp(module_name(module), name->name) != 0)
        return module_close(module), true;
    return module && (*out = binder_adopt(root, module, err));
}

static const char *directory_at(const LoadContext *root, uint32_t index)
{
    LOADER_LOCKED;
    return index < root->directories.count ? root->directories.items[index] : NULL;
}

// In each directory, and in a folder there that is named after the assembly.
static bool probe(LoadContext *root, const AssemblyName *name, Module **out, Error *err)
{
    static const char *const extensions[] = { "dll", "exe" };
    const char *directory;
    for (size_t extension = 0;
         extension < COUNT_OF(extensions) && !*name->culture && !strchr(name->name, '/') && !legacy_refusal(name->name);
         extension++)
        for (uint32_t i = 0; !*out && (directory = directory_at(root, i / 2)); i++) {
            Arena scratch = { 0 };
            const char *path = arena_format(&scratch, "%s/%s%s%s.%s", directory, i % 2 ? name->name : "",
                                            i % 2 ? "/" : "", name->name, extensions[extension]);
            path = program_is_for_framework() ? path_match_case(&scratch, path) : path;
            bool ok = !os_is_file(path) || load_file(root, path, name, out, err);
            arena_release(&scratch);
            if (!ok)
                return false;
        }
    return true;
}

static bool load_in_root(LoadContext *root, const AssemblyName *name, Module **out, Error *err)
{
    const TrustedFile *file = *name->culture ? NULL : trusted_file(name->name);
    if (root == default_context)
        return load_trusted(name, out, err) && (*out || probe(root, name, out, err));
    if ((*out = find_binding(root, name)))
        return true;
    if (file && file->offer.is_framework) // even if the domain's folder has a copy
        return load_trusted(name, out, err);
    if ((root->neutral && !load_in_root(root->neutral, name, out, err)) || !probe(root, name, out, err))
        return false;
    return *out || (file && os_is_file(file->offer.path) ? load_file(root, file->offer.path, name, out, err)
                                                         : load_trusted(name, out, err));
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

static void *not_found(const LoadContext *context, const AssemblyName *name, const Module *too_old, Error *err)
{
    SCOPED_TEXT(cause);
    text_add(&cause, "The system cannot find the file specified.\n");
    if (program_is_for_framework() && too_old)
        text_format(&cause, "'%s' has an older version, and there is no <bindingRedirect> to it.\n",
                    too_old->file->path ?: too_old->name);
    else if (program_is_for_framework())
        legacy_refusal(name->name) ? text_add(&cause, legacy_refusal(name->name))
                                   : legacy_describe_search(&cause, context->root, name);
    return load_failure(err, ERROR_FILE_NOT_FOUND, name, cause.chars);
}

Module *binder_load(LoadContext *context, const AssemblyName *given, Module *requester, Error *err)
{
    const char *code_base = NULL;
    const AssemblyName wanted =
                           program_is_for_framework() ? legacy_apply_rules(context->root, *given, &code_base) : *given,
                       *name = &wanted;
    Module *found = NULL;
    Module *module = if_new_enough(find_binding(context, name), name);
    if (context != context->root && !ask(RESOLVE_BY_OVERRIDE, context, name, requester, &module, err))
        return NULL;
    if (!module) {
        if (!(!code_base ? load_in_root(context->root, name, &found, err)
                         : !os_is_file(code_base) || load_file(context->root, code_base, name, &found, err)))
            return NULL;
        module = found && found->is_framework && program_is_for_framework() ? found : if_new_enough(found, name);
    }
    if ((*name->culture && !ask(RESOLVE_SATELLITE, context, name, requester, &module, err)) ||
        (context != context->root && !ask(RESOLVE_BY_CONTEXT_EVENT, context->root, name, requester, &module, err)) ||
        !ask(RESOLVE_BY_CONTEXT_EVENT, context, name, requester, &module, err) ||
        !ask(RESOLVE_BY_DOMAIN_EVENT, context, name->version[0] == VERSION_UNSPECIFIED ? given : name, requester,
             &module, err))
        return NULL;
    return module ?: not_found(context, given, found, err);
}

Module *binder_load_offered(const char *name, Error *err)
{
    return binder_load(binder_default_context(),
                       &(AssemblyName){ .name = name, .culture = "", .version = { VERSION_UNSPECIFIED } }, NULL, err);
}

Module *binder_load_reference(Module *module, Token assembly_ref, Error *err)
{
    Module *known = module_recall(module, assembly_ref);
    if (known)
        return known;
    AssemblyName name = module_reference_name(module, assembly_ref);
    Module *bound = binder_load(module->context, &name, module, err);
    if (bound && loader_is_collectible(bound) && !loader_is_collectible(module))
        return load_failure(err, ERROR_FILE_LOAD, &name,
                            "A non-collectible assembly may not reference a collectible assembly.");
    // A handler in one domain may answer for a shared assembly, but what it loads is that domain's alone.
    if (bound && loader_is_shared(module) && !loader_is_shared(bound))
        return load_failure(err, ERROR_FILE_LOAD, &name,
                            "An assembly that domains share cannot refer to one domain's own.");
    LOADER_LOCKED;
    if (bound && bound->context == default_context && module->context == default_context && !module_is_dynamic(bound))
        VECTOR_PUSH(loader_arena(module), module->dependencies, bound);
    loader_add_need(module, bound);
    return module_remember(module, assembly_ref, bound);
}

static void visit_constructed(const LoaderHeap *heap, void (*visit)(Type *, void *), void *argument)
{
    for (uint32_t i = 0; i < heap->constructed_types.capacity; i++)
        if (heap->constructed_types.entries[i].item)
            visit(heap->constructed_types.entries[i].item, argument);
}

void binder_for_each_type(void (*visit)(Type *, void *), void *argument)
{
    Table heaps = { 0 };
    for (Module *module = first_module; module; module = module->next) {
        Type *type;
        for (uint32_t row = 1; row <= md_count(module_md(module), TABLE_TYPE_DEF); row++)
            if ((type = module_recall(module, token_make(TABLE_TYPE_DEF, row))))
                visit(type, argument);
        LoaderHeap *heap = loader_heap(module), *seen;
        for (TableProbe probe = table_probe(&heaps, hash_pointer(0, heap));
             (seen = table_next(&probe)) && seen != heap;)
            continue;
        if (!seen) {
            table_add(&heaps, NULL, hash_pointer(0, heap), heap);
            visit_constructed(heap, visit, argument);
        }
    }
    free(heaps.entries);
}
