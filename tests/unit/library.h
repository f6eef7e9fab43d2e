// The installed class library, as a source of real input.
#pragma once
#include "base/text.h"
#include "host/framework.h"
#include "unit.h"

static inline void add_library_path(Text *path, const char *file)
{
    Arena arena = { 0 };
    Error err;
    Framework framework;
    assert_true(
        framework_resolve(&arena, (FrameworkReference){ .name = BASE_FRAMEWORK }, NULL, "the test", &framework, &err));
    text_format(path, "%s/%s", framework.directory, file);
    arena_release(&arena);
}
