// What a Windows image would lack, found without running it.
#include "win32/module.h"
#include "win32/win32.h"

typedef struct {
    const char *path;
    PeImage image;
} Surveyed;

typedef struct {
    Arena *arena;
    VECTOR(Surveyed *) files;
} Survey;

static const Surveyed *open_once(Survey *s, const char *path, Error *err)
{
    FOR_EACH (known, s->files)
        if (text_equal((*known)->path, path))
            return *known;
    Bytes bytes;
    Surveyed *file = NEW(s->arena, Surveyed);
    if (!os_map_file(file->path = path, &bytes, err) || !pe_open(bytes, &file->image, err) ||
        !image_check(&file->image, err))
        return FAIL(err, err->kind, "Cannot load '%s'. %s", path, arena_copy_text(s->arena, err->message));
    VECTOR_PUSH(s->arena, s->files, file);
    return file;
}

bool win32_list_missing(const char *path, Arena *arena, Names *out, Error *err)
{
    Survey s = { .arena = arena };
    if (!open_once(&s, path, err))
        return false;
    for (uint32_t i = 0; i < s.files.count; i++) {
        PeImports imports;
        const Surveyed *library = NULL;
        if (!pe_imports(&s.files.items[i]->image, arena, &imports, err))
            return false;
        FOR_EACH (import, imports) {
            const char *found, *forward;
            SystemLibrary system = system_library_named(import->library);
            if (import == imports.items || import->library != import[-1].library) {
                found = system == NOT_SYSTEM ? module_search(arena, import->library, path) : NULL;
                if (!(library = found ? open_once(&s, found, err) : NULL) && found)
                    return false;
            }
            if (library ? !pe_export(&library->image, import->symbol, &forward).value
                        : !api_exists(system, import->symbol))
                VECTOR_PUSH(arena, *out,
                            arena_format(arena, "%s!%s", import->library,
                                         import->symbol.name ?: arena_format(arena, "#%u", import->symbol.ordinal)));
        }
    }
    return true;
}
