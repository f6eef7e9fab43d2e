// The installed class library, as a source of real input.
#pragma once
#include "base/text.h"
#include "host/framework.h"
#include "unit.h"

static inline void add_library_path(Text *path, const char *file)
{
    Arena arena = { 0 };
    Error err;
    const char *directory = framework_find(&arena, BASE_FRAMEWORK, &err);
    assert_non_null(directory);
    text_format(path, "%s/%s", directory, file);
    arena_release(&arena);
}
