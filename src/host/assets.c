#include "host/assets.h"
#include "base/text.h"
#include "base/trace.h"

#include <strings.h>

// One entry of a manifest.
typedef struct {
    const char *manifest, *name, *package_path;
    json_object *target;
    bool is_runtime_pack;
} Library;

typedef enum { ASSET_RUNTIME, ASSET_NATIVE, ASSET_RESOURCES, ASSET_KIND_COUNT } AssetKind;
static const char *const kind_names[] = { "runtime", "native", "resources" };
static const char *const runtime_identifiers[] = { "linux-x64", "linux", "unix-x64", "unix", "any" }; // best first

static Asset *find_asset(const Assets *assets, const char *name)
{
    TableProbe probe = table_probe(&assets->by_name, hash_text_ignoring_case(name));
    Asset *asset;
    while ((asset = table_next(&probe)) && strcasecmp(asset->file.name, name) != 0)
        continue;
    return asset;
}

static bool is_as_new(const Asset *a, const Asset *b)
{
    return (version_compare(a->version ?: "", b->version ?: "")
                ?: version_compare(a->file_version ?: "", b->file_version ?: "")) >= 0;
}

void assets_add_file(Assets *assets, Asset asset)
{
    Asset *old = find_asset(assets, asset.file.name);
    if (old) {
        bool replaces =
            (asset.file.is_framework || (asset.version && !old->file.is_framework)) && is_as_new(&asset, old);
        TRACE("host", "%s wins over %s", replaces ? asset.file.path : old->file.path,
              replaces ? old->file.path : asset.file.path);
        *old = replaces ? asset : *old;
        return;
    }
    Asset *saved = arena_copy(assets->arena, &asset, sizeof asset);
    VECTOR_PUSH(assets->arena, assets->assemblies, saved);
    table_add(&assets->by_name, assets->arena, hash_text_ignoring_case(asset.file.name), saved);
}

static void add_folder(Arena *arena, Names *paths, const char *directory)
{
    const char *folder = arena_format(arena, "%s/", directory);
    FOR_EACH (path, *paths)
        if (text_equal(*path, folder))
            return;
    VECTOR_PUSH(arena, *paths, folder);
}

void assets_add_native_directory(Assets *assets, const char *directory)
{
    add_folder(assets->arena, &assets->native_directories, directory);
}

// `local` is its path in the program's folder, and `relative` that in its package.
static const char *locate(const Assets *assets, const Library *library, const char *local, const char *relative,
                          Error *err)
{
    const char *path = arena_format(assets->arena, "%s/%s", assets->directory, local);
    if (!assets->probing_paths.count || bundle_find(assets->bundle, local) || os_is_file(path))
        return path;
    FOR_EACH (root, assets->probing_paths)
        if (os_is_file(path = arena_format(assets->arena, "%s/%s/%s", *root, library->package_path, relative)))
            return path;
    return FAIL(err, ERROR_FILE_NOT_FOUND,
                "'%s' lists '%s' of %s, which is neither beside the program nor on a probing path. Restore or publish "
                "the program again.",
                library->manifest, relative, library->name);
}

static bool add_entry(Assets *assets, const Library *library, AssetKind kind, const struct lh_entry *entry,
                      bool is_for_platform, Error *err)
{
    Arena *arena = assets->arena;
    const char *relative = json_name(entry), *file = basename(relative),
               *culture = basename(path_directory(arena, relative));
    if (text_equal(file, "_._"))
        return true;
    const char *local = json_text(json_value(entry), "localPath")
                            ?: is_for_platform       ? relative
                           : kind == ASSET_RESOURCES ? arena_format(arena, "%s/%s", culture, file)
                                                     : file;
    const char *path = locate(assets, library, local, relative, err);
    if (!path)
        return kind == ASSET_RESOURCES; // a program may be shipped without some of its languages
    TRACE("host", "%s has %s %s", library->name, kind_names[kind], path);
    const BundledFile *bundled = bundle_find(assets->bundle, local);
    if (kind == ASSET_RESOURCES && !bundled)
        add_folder(arena, &assets->resource_roots, path_directory(arena, path_directory(arena, path)));
    if (kind == ASSET_NATIVE && !bundled)
        assets_add_native_directory(assets, path_directory(arena, path));
    const char *name =
        path_without_extension(arena, kind == ASSET_RESOURCES ? arena_format(arena, "%s/%s", culture, file) : file);
    if (kind != ASSET_NATIVE || text_equal(file, CORELIB_FILE))
        assets_add_file(assets, (Asset){ { name, path, bundled ? &bundled->contents : NULL,
                                           bundled ? assets->bundle->path : NULL, library->is_runtime_pack },
                                         library->name,
                                         json_text(json_value(entry), "assemblyVersion"),
                                         json_text(json_value(entry), "fileVersion"),
                                         kind == ASSET_RESOURCES });
    return true;
}

static bool is_for(json_object *entry, AssetKind kind, const char *identifier)
{
    return !strcasecmp(json_text(entry, "assetType") ?: "", kind_names[kind]) &&
           text_equal(json_text(entry, "rid") ?: "", identifier);
}

// A library's files for the most specific platform replace all its others of that kind.
static bool add_entries(Assets *assets, const Library *library, AssetKind kind, Error *err)
{
    bool found = false;
    for (size_t i = 0; i < COUNT_OF(runtime_identifiers) && !found; i++)
        FOR_EACH_MEMBER (entry, json_member(library->target, "runtimeTargets"))
            if (is_for(json_value(entry), kind, runtime_identifiers[i]) &&
                !(found = add_entry(assets, library, kind, entry, true, err)))
                return false;
    FOR_EACH_MEMBER (entry, found ? NULL : json_member(library->target, kind_names[kind]))
        if (!add_entry(assets, library, kind, entry, false, err))
            return false;
    return true;
}

static json_object *runtime_target(json_object *manifest)
{
    const char *name =
        json_text(json_member(manifest, "runtimeTarget"), "name") ?: json_text(manifest, "runtimeTarget");
    return json_member(json_member(manifest, "targets"), name ?: "");
}

bool assets_add_manifest(Assets *assets, json_object *manifest, const char *path, Error *err)
{
    FOR_EACH_MEMBER (member, runtime_target(manifest)) {
        json_object *description = json_member(json_member(manifest, "libraries"), json_name(member));
        const char *name = arena_copy_text(assets->arena, json_name(member));
        // Before .NET Core 3.0, the runtime came in an ordinary package.
        Library library = { path, name, json_text(description, "path") ?: name, json_value(member),
                            text_equal(json_text(description, "type") ?: "", "runtimepack") ||
                                (text_starts_with(name, "runtime.") && strcasestr(name, ".Microsoft.NETCore.")) };
        for (AssetKind kind = 0;
             kind < ASSET_KIND_COUNT && description && (assets->uses_runtime_packs || !library.is_runtime_pack); kind++)
            if (!add_entries(assets, &library, kind, err))
                return false;
    }
    FOR_EACH (asset, assets->assemblies) { // they must outlive the manifest
        (*asset)->version = arena_copy_text(assets->arena, (*asset)->version ?: "");
        (*asset)->file_version = arena_copy_text(assets->arena, (*asset)->file_version ?: "");
    }
    return true;
}

static Asset asset_at(Arena *arena, const char *path, const char *source, bool is_framework)
{
    return (Asset){
        .file = { .name = path_without_extension(arena, basename(path)), .path = path, .is_framework = is_framework },
        .source = source
    };
}

void assets_add_assembly(Assets *assets, const char *path, const char *source, bool is_framework)
{
    assets_add_file(assets, asset_at(assets->arena, path, source, is_framework));
}

void assets_add_folder(Assets *assets, const char *folder, const char *source, bool is_framework)
{
    static const char *const extensions[] = { ".dll", ".exe" };
    for (size_t i = 0; i < COUNT_OF(extensions); i++)
        for (const char *const *path = directory_list(assets->arena, folder, extensions[i]); *path; path++)
            assets_add_assembly(assets, *path, source, is_framework);
}

void assets_add_directory(Assets *assets)
{
    Arena *arena = assets->arena;
    if (assets->bundle)
        FOR_EACH (file, assets->bundle->files)
            if (file->kind == BUNDLED_ASSEMBLY)
                assets_add_file(assets, (Asset){ { path_without_extension(arena, file->name),
                                                   arena_join(arena, assets->directory, "/", file->name),
                                                   &file->contents, assets->bundle->path, false },
                                                 .source = "the bundle" });
    assets_add_folder(assets, assets->directory, "the program's folder", false);
    assets_add_native_directory(assets, assets->directory);
    add_folder(arena, &assets->resource_roots, assets->directory);
}

static bool read_versions(Assets *out, const Framework *framework, Error *err)
{
    const char *path = arena_format(out->arena, "%s/%s.deps.json", framework->directory, framework->reference.name);
    json_object *manifest = json_read(path, err);
    bool ok = manifest && assets_add_manifest(out, manifest, path, err);
    json_object_put(manifest);
    return ok;
}

// Its manifest lists the same files as its folder, and takes several times as long to read. So that is left until a
// version is needed.
bool assets_add_framework(Assets *assets, const Framework *framework, Error *err)
{
    Assets versions = { .arena = assets->arena, .directory = framework->directory, .uses_runtime_packs = true };
    for (const char *const *path = directory_list(assets->arena, framework->directory, ".dll"); *path; path++) {
        Asset asset = asset_at(assets->arena, *path, framework->reference.name, true);
        const Asset *rival = find_asset(assets, asset.file.name);
        if (rival && rival->version && !versions.assemblies.count && !read_versions(&versions, framework, err))
            return false;
        const Asset *listed = rival ? find_asset(&versions, asset.file.name) : NULL;
        if (listed) {
            asset.version = listed->version;
            asset.file_version = listed->file_version;
        }
        assets_add_file(assets, asset);
    }
    if (text_equal(framework->reference.name, BASE_FRAMEWORK) ||
        *directory_list(assets->arena, framework->directory, ".so"))
        assets_add_native_directory(assets, framework->directory);
    return true;
}

const char *paths_join(Arena *arena, Names paths, const char *terminator)
{
    size_t length = 0;
    FOR_EACH (path, paths)
        length += strlen(*path) + strlen(terminator);
    char *list = arena_alloc(arena, length + 1), *end = list;
    FOR_EACH (path, paths)
        end = stpcpy(stpcpy(end, *path), terminator);
    return list;
}

const char *assets_assembly_list(const Assets *assets)
{
    Names paths = { 0 };
    FOR_EACH (asset, assets->assemblies)
        if (!(*asset)->is_satellite && !(*asset)->file.bundled)
            VECTOR_PUSH(assets->arena, paths, (*asset)->file.path);
    char *list = (char *)paths_join(assets->arena, paths, ":");
    if (paths.count)
        list[strlen(list) - 1] = 0;
    return list;
}
