// What binding means for a .NET Framework program: redirects, code bases, the global assembly cache, and what is
// refused.
#pragma once
#include "types/module.h"

// The four numbers of a version, most significant first.
typedef uint64_t PackedVersion;
// Reads as much as is a version, and gives where that ends.
const char *version_pack(const char *text, PackedVersion *out);

// From a configuration file: a redirect from a range of versions, or else a code base for one.
typedef struct BindingRule {
    const char *name, *path;
    PackedVersion low, high, target;
} BindingRule;

void legacy_add_rule(LoadContext *root, BindingRule rule);
// The name that is really to be loaded. *path is its code base, if it has one.
AssemblyName legacy_apply_rules(const LoadContext *root, AssemblyName name, const char **path);
// The newest copy in the folders of CLOISTER_GAC, or NULL. Another runtime's class library is never taken.
const char *legacy_find_in_cache(Arena *arena, const char *name);
// A sentence that says why the assembly or namespace cannot be used, or NULL.
const char *legacy_refusal(const char *name);
// Where an assembly is looked for, a line each.
void legacy_describe_search(Text *text, const LoadContext *root, const AssemblyName *name);
