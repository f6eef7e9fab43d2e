#include "types/trusted.h"

#include <strings.h>

static Arena arena;
static Table files;

TrustedFile *trusted_file(const char *name)
{
    TableProbe probe = table_probe(&files, hash_text_ignoring_case(name));
    TrustedFile *file;
    while ((file = table_next(&probe)) && strcasecmp(file->offer.name, name) != 0)
        continue;
    return file;
}

static TrustedFile *trust(const AssemblyFile *offer)
{
    TrustedFile *file = trusted_file(offer->name);
    if (file)
        return file;
    file = NEW(&arena, TrustedFile);
    file->offer = (AssemblyFile){ arena_copy_text(&arena, offer->name), arena_copy_text(&arena, offer->path),
                                  offer->bundled ? arena_copy(&arena, offer->bundled, sizeof(Packed)) : NULL,
                                  offer->is_framework };
    table_add(&files, NULL, hash_text_ignoring_case(offer->name), file);
    return file;
}

void binder_trust(const AssemblyFile *file) { trust(file); }

Module *binder_open_trusted(const AssemblyFile *file, Error *err) { return trusted_open(trust(file), err); }

Module *assembly_file_open(const AssemblyFile *file, Error *err)
{
    Bytes bytes;
    Module *module = !file->bundled                                         ? module_open_file(file->path, err)
                     : packed_read(*file->bundled, file->path, &bytes, err) ? module_open(NULL, bytes, file->path, err)
                                                                            : NULL;
    if (module)
        module->is_framework = file->is_framework;
    return module;
}

Module *trusted_open(TrustedFile *file, Error *err)
{
    LOADER_LOCKED;
    return file->module ?: (file->module = assembly_file_open(&file->offer, err));
}

void trusted_forget_program(void)
{
    Table old = files;
    files = (Table){ 0 };
    for (uint32_t i = 0; i < old.capacity; i++)
        if (old.entries[i].item && ((TrustedFile *)old.entries[i].item)->offer.is_framework)
            table_add(&files, NULL, old.entries[i].hash, old.entries[i].item);
    free(old.entries);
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
        if (file && !file->offer.is_framework && (file->is_referenced = trusted_open(file, &ignored)))
            trusted_mark_references(file->module);
    }
}
