// The two exports of libhostpolicy that AssemblyDependencyResolver calls.
#include "cloister.h"
#include "host/host.h"
#include "host/status.h"

typedef void (*ErrorWriter)(const char *message);
typedef void (*Receiver)(const char *assemblies, const char *native_directories, const char *resource_roots);

static _Thread_local ErrorWriter error_writer;

static ErrorWriter set_error_writer(ErrorWriter writer)
{
    SWAP(writer, error_writer);
    return writer;
}

static bool resolve(const char *given, Assets *assets, Error *err)
{
    const char *path =
        grants_allow_path(domain_current()->grants, given, PATH_READ) ? path_resolve(assets->arena, given) : NULL;
    if (!path)
        return error_set(err, ERROR_ARGUMENT, "Failed to locate managed application [%s]", given);
    assets->directory = path_directory(assets->arena, path);
    const char *manifest_path =
        arena_join(assets->arena, path_without_extension(assets->arena, path), "", ".deps.json");
    if (!os_is_file(manifest_path))
        return assets_add_directory(assets), true;
    json_object *manifest = json_read(manifest_path, err);
    bool ok = manifest && assets_add_manifest(assets, manifest, manifest_path, err);
    json_object_put(manifest);
    return ok;
}

static int32_t resolve_component(const char *path, Receiver receive)
{
    Error err;
    Arena arena = { 0 };
    Assets assets = { .arena = &arena };
    bool ok = resolve(path, &assets, &err);
    if (ok)
        receive(assets_assembly_list(&assets), paths_join(&arena, assets.native_directories, ":"),
                paths_join(&arena, assets.resource_roots, ":"));
    else if (error_writer)
        error_writer(err.message);
    arena_release(&arena);
    return ok ? STATUS_SUCCESS : err.kind == ERROR_ARGUMENT ? STATUS_LIBRARY_ARGUMENTS : STATUS_BAD_MANIFEST;
}

void hostpolicy_register(void)
{
    cloister_register_function("libhostpolicy", "corehost_set_error_writer", set_error_writer);
    cloister_register_function("libhostpolicy", "corehost_resolve_component_dependencies", resolve_component);
}
