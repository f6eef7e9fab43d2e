// The assemblies and native libraries of a program or a component, as its deps.json and its frameworks give them.
#pragma once
#include "base/json.h"
#include "host/bundle.h"
#include "host/framework.h"
#include "types/binder.h"

typedef struct {
    AssemblyFile file;
    const char *source; // the package, project or framework that it comes from
    const char *version, *file_version;
    bool is_satellite;
} Asset;

typedef struct {
    Arena *arena;
    const char *directory;
    const Bundle *bundle;
    Names probing_paths;
    bool uses_runtime_packs; // a self-contained program's copy of the frameworks

    VECTOR(Asset *) assemblies;
    Table by_name;
    Names native_directories, resource_roots; // each ends in a slash
} Assets;

[[nodiscard]] bool assets_add_manifest(Assets *assets, json_object *manifest, const char *path, Error *err);
// For a program without a manifest: every assembly beside it.
void assets_add_directory(Assets *assets);
void assets_add_assembly(Assets *assets, const char *path, const char *source, bool is_framework);
void assets_add_folder(Assets *assets, const char *folder, const char *source, bool is_framework);
// Of two assemblies with one name, the later wins unless the other is newer. Frameworks come last.
[[nodiscard]] bool assets_add_framework(Assets *assets, const Framework *framework, Error *err);
void assets_add_file(Assets *assets, Asset asset);
void assets_add_native_directory(Assets *assets, const char *directory);

// These are lists in the class library's form. The first leaves out satellites, and what is in a bundle.
const char *assets_assembly_list(const Assets *assets);
const char *paths_join(Arena *arena, Names paths, const char *terminator);
