// What Cloister.dll needs of the runtime for .NET Framework programs.
#include "base/file.h"
#include "corelib/icall.h"
#include "domain/grants.h"
#include "domain/proxy.h"
#include <unistd.h>

// A name that really has a backslash in it is left alone, and so is one that the domain may not look for.
static String *match_path(String *given)
{
    Arena arena = { 0 };
    SCOPED_TEXT(path);
    text_add_string(&path, given);
    bool is_literal = strchr(path.chars, '\\') && grants_allow_path(domain_current()->grants, path.chars, PATH_LOOK) &&
                      access(path.chars, F_OK) == 0;
    char *slashed = arena_copy_text(&arena, path.chars);
    for (char *at = slashed; !is_literal && (at = strchr(at, '\\'));)
        *at = '/';
    const char *found;
    WHILE_BLOCKED(found = path_match_case(&arena, slashed));
    found =
        text_equal(found, slashed) || grants_allow_path(domain_current()->grants, found, PATH_LOOK) ? found : slashed;
    String *result = text_equal(found, path.chars) ? given : string_from_utf8(found);
    arena_release(&arena);
    return result;
}

static Object *new_local_proxy(TypeHandle handle)
{
    Error err;
    return OR_THROW(proxy_new_local(type_from_handle(handle), &err), &err);
}

const Icall legacy_icalls[] = {
    ICALL("Runtime", "MatchPath", match_path),
    ICALL("Runtime", "NewLocalProxy", new_local_proxy),
    END_OF_ROWS,
};
