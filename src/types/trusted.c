#include "types/trusted.h"

#include "types/extension.h"
#include "types/legacy.h"
#include <strings.h>

static Arena arena;
static Table files;

static TrustedFile *find_offer(const char *name)
{
    TableProbe probe = table_probe(&files, hash_text_ignoring_case(name));
    TrustedFile *file;
    while ((file = table_next(&probe)) && strcasecmp(file->offer.name, name) != 0)
        continue;
    return file;
}

TrustedFile *trusted_file(const char *name)
{
    if (!program_is_for_framework())
        return find_offer(name);
    LOADER_LOCKED;
    TrustedFile *offered = find_offer(name);
    if (offered)
        return offered;
    Arena scratch = { 0 };
    const char *cached = legacy_find_in_cache(&scratch, name);
    if (cached)
        binder_trust(&(AssemblyFile){ .name = name, .path = cached });
    arena_release(&scratch);
    return find_offer(name);
}

void binder_trust(const AssemblyFile *offer)
{
    if (find_offer(offer->name))
        return;
    TrustedFile *file = NEW(&arena, TrustedFile);
    file->offer =
        (AssemblyFile){ arena_copy_text(&arena, offer->name), arena_copy_text(&arena, offer->path),
                        offer->bundled ? arena_copy(&arena, offer->bundled, sizeof(Packed)) : NULL,
                        offer->container ? arena_copy_text(&arena, offer->container) : NULL, offer->is_framework };
    table_add(&files, NULL, hash_text_ignoring_case(offer->name), file);
}

Module *binder_open_trusted(const char *name, Error *err) { return trusted_open(trusted_file(name), err); }

bool assembly_file_read(const AssemblyFile *file, Bytes *out, uint64_t *stamp, Error *err)
{
    if (!file->bundled)
        return os_map_stamped_file(file->path, out, stamp, err);
    *stamp = file->bundled->stamp;
    return packed_read(*file->bundled, file->path, out, err);
}

static Module *assembly_file_open(const AssemblyFile *file, Error *err)
{
    Bytes bytes;
    uint64_t stamp = 0;
    Module *module = !file->bundled                                  ? module_open_file(file->path, err)
                     : assembly_file_read(file, &bytes, &stamp, err) ? module_open(NULL, bytes, file->path, err)
                                                                     : NULL;
    if (module) {
        module->is_framework = file->is_framework;
        module->file->stamp = stamp ?: module->file->stamp;
    }
    return module;
}

void trusted_restore(TrustedFile *file, Module *module, Bytes contents, uint64_t stamp)
{
    file->module = module;
    module->file->bytes = contents;
    module->file->path = file->offer.bundled ? NULL : file->offer.path;
    module->file->stamp = stamp;
    module->file->is_unread = true;
}

static TrustedFiles list_files(bool opened)
{
    TrustedFiles list = { 0 };
    for (uint32_t i = 0; i < files.capacity; i++) {
        TrustedFile *file = files.entries[i].item;
        if (file && (opened ? file->module != NULL : !file->offer.is_framework && !strchr(file->offer.name, '/')))
            VECTOR_PUSH(NULL, list, file);
    }
    return list;
}

TrustedFiles trusted_opened(void) { return list_files(true); }
TrustedFiles trusted_of_program(void) { return list_files(false); }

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
