// Win32 resources: icons, manifests, versions.
#pragma once
#include "base/arena.h"
#include "pe/pe.h"

// Gives `to` the resources of `from`, in a new section. Changes the headers of `to` in place, and leaves in *tail what
// is to follow its file.
[[nodiscard]] bool pe_copy_resources(const PeImage *from, const PeImage *to, Arena *arena, Bytes *tail, Error *err);
