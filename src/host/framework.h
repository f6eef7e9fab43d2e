// Choosing among the installed versions of a shared framework.
#pragma once
#include "base/arena.h"
#include "base/error.h"

#define BASE_FRAMEWORK "Microsoft.NETCore.App"
enum { SUPPORTED_MAJOR_VERSION = 11 };

// In order of reach.
typedef enum {
    ROLL_DISABLE,
    ROLL_LATEST_PATCH,
    ROLL_MINOR,
    ROLL_LATEST_MINOR,
    ROLL_MAJOR,
    ROLL_LATEST_MAJOR
} RollForward;

typedef struct {
    const char *name, *version; // the version is NULL if any will do
    RollForward roll_forward;
    bool ignores_patches;
} FrameworkReference;

typedef struct {
    FrameworkReference reference;
    const char *version, *directory, *root;
} Framework;

// False for a name that is none of the policies.
[[nodiscard]] bool roll_forward_parse(const char *name, RollForward *out);
// Semantic versions, or ones of four numbers.
int version_compare(const char *a, const char *b);
// Of the versions that are names in the folder, the highest patch of `version` that is not above it. NULL if none is.
const char *framework_nearest_patch(Arena *arena, const char *folder, const char *version);
// The same policy, but taking the latest version within its reach.
RollForward roll_forward_to_latest(RollForward policy);
static inline bool roll_forward_wants_latest(RollForward policy)
{
    return policy == ROLL_LATEST_MINOR || policy == ROLL_LATEST_MAJOR;
}
// Makes `into` ask for the higher of the two versions, with the shorter reach. False if the lower cannot roll that far.
[[nodiscard]] bool framework_merge(FrameworkReference *into, FrameworkReference other);
// Microsoft's frameworks resolve only to 11.0.x, which also stands in for every earlier version. `root` is the
// installation that a native host has asked for, or NULL. `needer` names the program in errors.
[[nodiscard]] bool framework_resolve(Arena *arena, FrameworkReference reference, const char *root, const char *needer,
                                     Framework *out, Error *err);
