// AssemblyLoadContext: loading assemblies, and asking managed code to find them.
#include "corelib/icall.h"
#include "vm/collectible.h"

#define CONTEXT_TYPE LIBRARY_TYPE("System.Runtime.Loader", "AssemblyLoadContext")

intptr_t load_context_handle(LoadContext *context)
{
    return *(intptr_t *)domain_slot(slot_for_word(&context->handle_slot));
}
Object *load_context_object(LoadContext *context)
{
    const Handle *handle = (const Handle *)load_context_handle(context);
    return handle ? handle->target : NULL;
}
LoadContext *load_context_of(const Object *managed_context)
{
    return MEMBER(LoadContext *, managed_context, "_nativeAssemblyLoadContext");
}

static LoadContext *initialize_context(intptr_t handle, Bool is_default, Bool is_collectible)
{
    LoadContext *root = domain_current()->context;
    LoaderHeap *heap = is_collectible ? collectible_new() : NULL;
    LoadContext *context = is_default ? root : binder_new_context(root, heap ?: (void *)root);
    if (heap) {
        LOADER_LOCKED;
        heap->pins++;
        collectible_adopt_handle(heap, (Handle *)handle);
    }
    *(intptr_t *)domain_slot(slot_for_word(&context->handle_slot)) = handle;
    return context;
}

// From now on it is its assemblies that keep the managed context, which they may yet need to resolve their references.
static void prepare_for_release(LoadContext *context, Handle *strong)
{
    domain_slot_fill(slot_new_reference(context), strong->target);
    handle_free(domain_current()->heap, strong);
    LOADER_LOCKED;
    loader_heap(context)->pins--;
}

static intptr_t context_of_assembly(ModuleArgument assembly)
{
    return assembly.module->context == assembly.module->context->root ? 0
                                                                      : load_context_handle(assembly.module->context);
}

static bool ask_domain(const AssemblyName *name, Module *requester, Object **out, Error *err)
{
    if (!static_is_set(CONTEXT_TYPE, "AssemblyResolve"))
        return true;
    SCOPED_TEXT(text);
    assembly_name_format(&text, name);
    Arguments arguments = ARGUMENTS(requester ? assembly_object(requester) : NULL, string_from_utf8(text.chars));
    return exception_is_pending()
               ? error_take_pending(err)
               : call_managed(type_find_method(CONTEXT_TYPE, "OnAssemblyResolve", 2), arguments, out, err);
}

static bool ask_context(ResolveStep step, LoadContext *context, const AssemblyName *name, Object **out, Error *err)
{
    static const char *const methods[] = { "ResolveUsingLoad", "ResolveSatelliteAssembly", "ResolveUsingEvent" };
    // Until the default context has a managed object, nothing can have subscribed to it.
    if (!load_context_handle(context) && step == RESOLVE_SATELLITE &&
        !call_managed(type_find_method(CONTEXT_TYPE, "get_Default", 0), NO_ARGUMENTS, NULL, err))
        return false;
    Object *managed_context = load_context_object(context);
    if (!managed_context)
        return true;
    Object *managed_name = assembly_name_object(name);
    return managed_name ? call_managed(type_find_method(CONTEXT_TYPE, methods[step], 1),
                                       ARGUMENTS(managed_context, managed_name), out, err)
                        : error_take_pending(err);
}

bool corelib_resolve_assembly(int step, LoadContext *context, const AssemblyName *name, Module *requester, Module **out,
                              Error *err)
{
    Object *assembly = NULL;
    bool answered = step == RESOLVE_BY_DOMAIN_EVENT ? ask_domain(name, requester, &assembly, err)
                                                    : ask_context(step, context, name, &assembly, err);
    *out = assembly ? module_of_assembly(assembly) : NULL;
    return answered;
}

void corelib_assembly_loaded(Module *module)
{
    Error ignored; // as on .NET, a handler cannot make the load fail
    if (static_is_set(CONTEXT_TYPE, "AssemblyLoad") &&
        !call_managed(type_find_method(CONTEXT_TYPE, "OnAssemblyLoad", 1), ARGUMENTS(assembly_object(module)), NULL,
                      &ignored))
        thread_context.pending = NULL;
}

static void give_assembly(Object **out, Module *module, Error *err)
{
    give(out, module ? assembly_object(module) : throw_error(err));
}

static void load_by_name(const NameParts *parts, Object **requesting, const int32_t *mark, Bool throws_if_missing,
                         Object **managed_context, Object **out)
{
    SCOPED_UTF8(simple, parts->name);
    SCOPED_UTF8(culture, parts->culture);
    AssemblyName name = {
        text_string(&simple), text_string(&culture), { 0 }, { parts->key, (size_t)parts->key_size }, parts->flags
    };
    memcpy(name.version, parts->version, sizeof name.version);
    Method *caller = *requesting || *managed_context || !mark ? NULL : crawl_stack(mark);
    Module *requester = *requesting ? module_of_assembly(*requesting) : caller ? method_module(caller) : NULL;
    LoadContext *context = *managed_context ? load_context_of(*managed_context)
                           : requester && requester->context != requester->context->root ? requester->context
                                                                                         : domain_current()->context;
    Error err;
    Module *module = simple.length ? binder_load(context, &name, requester, &err)
                                   : FAIL(&err, ERROR_ARGUMENT, "String cannot have zero length.");
    if (module || throws_if_missing || err.kind != ERROR_FILE_NOT_FOUND)
        give_assembly(out, module, &err);
}

static void load_from_path(LoadContext *context, const char16_t *wide_path, Object **out)
{
    Error err;
    SCOPED_UTF8(path, wide_path);
    if (!guard_assembly_file(text_string(&path)))
        return;
    Module *module = loader_is_shared(context) ? module_open_file(text_string(&path), &err)
                                               : module_copy_file(context, text_string(&path), &err);
    give_assembly(out, module ? binder_adopt(context, module, &err) : NULL, &err);
}

static Bytes keep_bytes(const uint8_t *data, int32_t size)
{
    return size ? (Bytes){ memcpy(memory_new((size_t)size), data, (size_t)size), (size_t)size } : (Bytes){ 0 };
}

static void load_from_memory(LoadContext *context, const uint8_t *image, int32_t image_size, const uint8_t *symbols,
                             int32_t symbols_size, Object **out)
{
    Error err;
    Bytes bytes = keep_bytes(image, image_size);
    Module *module = module_open(context, bytes, "an array of bytes", &err);
    if (module) {
        module->file->symbols = keep_bytes(symbols, symbols_size);
        module->file->is_copy = true;
    } else {
        free((void *)bytes.data);
    }
    give_assembly(out, module ? binder_adopt(context, module, &err) : NULL, &err);
}

typedef VECTOR(Module *) Modules;

// The domain's own, and those that domains share.
static Modules visible_modules(void)
{
    Modules modules = { 0 };
    LOADER_LOCKED;
    for (Module *module = binder_first_module(); module; module = module->next)
        if (module->context->root == domain_current()->context ||
            module->context == domain_current()->context->neutral ||
            (module->context == binder_default_context() && !module_is_dynamic(module)))
            VECTOR_PUSH(NULL, modules, module);
    return modules;
}

static uint32_t assembly_count(void)
{
    Modules modules = visible_modules();
    free(modules.items);
    return modules.count;
}

static void loaded_assemblies(Object **out)
{
    Modules listed = visible_modules(), modules = listed;
    // On the stack, where they keep their heaps alive.
    modules.items = memcpy(alloca(listed.count * sizeof(Module *)), listed.items, listed.count * sizeof(Module *));
    free(listed.items);
    Array *assemblies = array_of(LIBRARY_TYPE("System.Reflection", "Assembly"), modules.count);
    for (uint32_t i = 0; assemblies && i < modules.count; i++)
        array_set(assemblies, i, assembly_object(modules.items[i]));
    give(out, assemblies);
}

const Icall loader_icalls[] = {
    QCALL("AssemblyNative_InitializeAssemblyLoadContext", initialize_context),
    QCALL("AssemblyNative_PrepareForAssemblyLoadContextRelease", prepare_for_release),
    QCALL("AssemblyNative_GetLoadContextForAssembly", context_of_assembly),
    QCALL("AssemblyNative_InternalLoad", load_by_name),
    QCALL("AssemblyNative_LoadFromPath", load_from_path),
    QCALL("AssemblyNative_LoadFromStream", load_from_memory),
    QCALL("AssemblyNative_GetLoadedAssemblies", loaded_assemblies),
    QCALL("AssemblyNative_GetAssemblyCount", assembly_count),
    // A start-up profile is only a hint.
    QCALL("MultiCoreJIT_InternalSetProfileRoot", icall_nothing),
    QCALL("MultiCoreJIT_InternalStartProfile", icall_nothing),
    END_OF_ROWS,
};
