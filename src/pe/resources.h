// Win32 resources: icons, manifests, versions.
#pragma once
#include "base/arena.h"
#include "pe/pe.h"

// A type, name or language: a number, or else text of that length.
typedef struct {
    const char16_t *text;
    uint32_t number;
} ResourceKey;

// A place in the tree of types, names and languages, with the number of its children. Zeroed, it is nowhere.
typedef struct {
    Bytes tree;
    uint32_t offset, count;
} ResourceNode;

ResourceNode pe_resource_root(const PeImage *image);
ResourceNode pe_resource_child(ResourceNode directory, uint32_t index, ResourceKey *key);
// The PeRange of a language's data. NULL if the node is not a language.
const uint8_t *pe_resource_range(ResourceNode leaf);

// Gives `to` the resources of `from`, in a new section. Changes the headers of `to` in place, and leaves in *tail what
// is to follow its file.
[[nodiscard]] bool pe_copy_resources(const PeImage *from, const PeImage *to, Arena *arena, Bytes *tail, Error *err);
