#include "types/trusted.h"
#include "types/binder.h"
#include <ctype.h>
#include <strings.h>

static Arena arena;
static Table files;

uint32_t hash_simple_name(const char *name)
{
    uint32_t hash = 0;
    while (*name)
        hash = hash * 31 + (uint32_t)tolower((unsigned char)*name++);
    return hash_mix(0, hash);
}

TrustedFile *trusted_file(const char *name)
{
    TableProbe probe = table_probe(&files, hash_simple_name(name));
    TrustedFile *file;
    while ((file = table_next(&probe)) && strcasecmp(file->name, name) != 0)
        continue;
    return file;
}

static TrustedFile *trust(const char *path, bool is_framework)
{
    char *name = arena_copy_text(&arena, basename(path)), *extension = strrchr(name, '.');
    if (extension)
        *extension = 0;
    TrustedFile *file = trusted_file(name);
    if (file)
        return file;
    file = NEW(&arena, TrustedFile);
    *file = (TrustedFile){ .path = arena_copy_text(&arena, path), .name = name, .is_framework = is_framework };
    table_add(&files, &arena, hash_simple_name(name), file);
    return file;
}

void binder_trust(const char *path, bool is_framework) { trust(path, is_framework); }

Module *binder_open_trusted(const char *path, Error *err) { return trusted_open(trust(path, true), err); }

Module *trusted_open(TrustedFile *file, Error *err)
{
    LOADER_LOCKED;
    if (!file->module && (file->module = module_open_file(file->path, err)))
        file->module->is_framework = file->is_framework;
    return file->module;
}

void trusted_mark_references(Module *module)
{
    Error ignored; // it is reported if the assembly is ever needed
    LOADER_LOCKED;
    if (module->is_framework || module->are_references_marked || !os_stack_has_room())
        return;
    module->are_references_marked = true;
    for (uint32_t row = 1; row <= md_count(module_md(module), TABLE_ASSEMBLY_REF); row++) {
        TrustedFile *file = trusted_file(module_reference_name(module, row).name);
        if (file && !file->is_framework && (file->is_referenced = trusted_open(file, &ignored)))
            trusted_mark_references(file->module);
    }
}
