#include "types/module.h"
#include "base/lock.h"
#include "metadata/writer.h"
#include <sha1.h>
#include <strings.h>

static bool is_supported_machine(const ModuleFile *file)
{
    uint16_t machine = file->image.machine;
    return machine == PE_MACHINE_I386 || machine == PE_MACHINE_AMD64 || (file->cli.flags & CLI_IL_LIBRARY);
}

static bool read_file(Bytes bytes, ModuleFile *file, Error *err)
{
    if (!pe_open(bytes, &file->image, err) || !pe_cli_header(&file->image, &file->cli, err))
        return false;
    if (!(file->cli.flags & (CLI_IL_ONLY | CLI_IL_LIBRARY)))
        return error_set(err, ERROR_BAD_IMAGE,
                         "It is a mixed-mode (C++/CLI) image, whose native code is for Windows. Cloister runs only "
                         "images that are all IL.");
    if (!is_supported_machine(file))
        return error_set(err, ERROR_BAD_IMAGE, "The assembly is built for another processor (machine 0x%04X).",
                         file->image.machine);
    const uint8_t *metadata = pe_range(&file->image, file->cli.metadata);
    if (!metadata)
        return error_set(err, ERROR_BAD_IMAGE, "The metadata lies outside the file.");
    if (!md_open((Bytes){ metadata, file->cli.metadata.size }, &file->md, err))
        return false;
    if (!md_count(&file->md, TABLE_ASSEMBLY))
        return error_set(err, ERROR_BAD_IMAGE, "The module was expected to contain an assembly manifest.");
    return true;
}

static Module *module_new(const void *near, const ModuleFile *file)
{
    Module *module = LOADER_NEW(near, Module);
    module->file = loader_alloc_transient(near, sizeof *file);
    *module->file = *file;
    return module;
}

bool module_file_read(Bytes bytes, const char *origin, ModuleFile *out, Error *err)
{
    *out = (ModuleFile){ .bytes = bytes };
    if (read_file(bytes, out, err))
        return true;
    error_set(err, err->kind, "Could not load file or assembly '%s'. %s", origin, err->message);
    error_set_subject(err, origin);
    return false;
}

void module_read_now(const Module *module)
{
    static Lock lock;
    Error err;
    SCOPED_LOCK(&lock);
    if (module->file->is_unread && !read_file(module->file->bytes, module->file, &err))
        fatal("assembly '%s' has been overwritten while in use. %s", module->name, err.message);
    PUBLISH(module->file->is_unread, false);
}

Module *module_open(const void *near, Bytes bytes, const char *origin, Error *err)
{
    ModuleFile file;
    return module_file_read(bytes, origin, &file, err) ? module_new(near, &file) : NULL;
}

static Module *open_path(const void *near, const char *path, bool copies, Error *err)
{
    Bytes mapped;
    uint64_t stamp;
    if (!os_map_stamped_file(path, &mapped, &stamp, err))
        return NULL;
    uint8_t *copy = copies && mapped.size ? memcpy(memory_new(mapped.size), mapped.data, mapped.size) : NULL;
    Module *module = module_open(near, (Bytes){ copy ?: mapped.data, mapped.size }, path, err);
    if (copies || !module)
        os_release((void *)mapped.data, mapped.size);
    if (!module)
        return free(copy), NULL;
    module->file->path = loader_copy(module, path, strlen(path) + 1);
    module->file->is_copy = copies;
    module->file->is_mapped = !copies;
    module->file->stamp = stamp;
    return module;
}

Module *module_open_file(const char *path, Error *err) { return open_path(NULL, path, false, err); }

Module *module_copy_file(const void *near, const char *path, Error *err) { return open_path(near, path, true, err); }

void module_close(Module *module)
{
    if (module_is_dynamic(module))
        md_destroy(module_md(module));
    if (module->file->is_mapped)
        os_release((void *)module->file->bytes.data, module->file->bytes.size);
    else if (module->file->is_copy)
        free((void *)module->file->bytes.data);
    else
        return;
    free((void *)module->file->symbols.data);
    *module->file = (ModuleFile){ 0 };
}

Module *module_create_dynamic(const void *near)
{
    ModuleFile file = { 0 };
    md_create(&file.md);
    return module_new(near, &file);
}

Bytes module_bytes_from(const Module *module, uint32_t rva)
{
    return module_is_dynamic(module) ? md_data_from(module_md(module), rva)
                                     : pe_bytes_from(&module_file(module)->image, (Rva){ rva });
}

// One to one, so that equal hashes mean equal tokens.
static uint32_t hash_token(Token token) { return (token ^ token >> 20) * 0x9E3779B1u; }

void *module_recall(Module *module, Token token)
{
    LOADER_LOCKED;
    TableProbe probe = table_probe(&module->resolved, hash_token(token));
    return table_next(&probe);
}

void *module_remember(Module *module, Token token, void *value)
{
    LOADER_LOCKED;
    void *first = module_recall(module, token);
    if (!first && value)
        table_add(&module->resolved, loader_arena(module), hash_token(token), value);
    return first ? first : value;
}

static void index_name(Module *module, Token token)
{
    uint32_t hash = hash_text(md_type_name(module_md(module), token).name);
    table_add(&module->type_names, loader_arena(module), hash, address32_pointer(token));
}

static void index_new_names(Module *module)
{
    const Metadata *md = module_md(module);
    if (!module->named_types)
        for (uint32_t row = 1; row <= md_count(md, TABLE_EXPORTED_TYPE); row++)
            if (token_table(md_token(md, COL_EXPORTED_TYPE_SCOPE, row)) != TABLE_EXPORTED_TYPE)
                index_name(module, token_make(TABLE_EXPORTED_TYPE, row));
    while (module->named_types < md_count(md, TABLE_TYPE_DEF)) {
        uint32_t row = ++module->named_types;
        if ((md_get(md, COL_TYPE_DEF_FLAGS, row) & TYPEDEF_VISIBILITY_MASK) < TYPEDEF_NESTED_PUBLIC)
            index_name(module, token_make(TABLE_TYPE_DEF, row));
    }
}

Token module_find_name(Module *module, MdName name)
{
    LOADER_LOCKED;
    index_new_names(module);
    TableProbe probe = table_probe(&module->type_names, hash_text(name.name));
    for (Token token; (token = address32(table_next(&probe)));)
        if (md_name_is(md_type_name(module_md(module), token), name.space, name.name))
            return token;
    return 0;
}

Token module_find_nested(const Module *module, Token enclosing, MdName name, bool ignore_case)
{
    const Metadata *md = module_md(module);
    MdSearch search = md_search(md, COL_NESTED_CLASS_ENCLOSING, enclosing);
    for (Token nesting; (nesting = md_next(&search));) {
        Token nested = md_token(md, COL_NESTED_CLASS_NESTED, nesting);
        MdName candidate = md_type_name(md, nested);
        if (ignore_case ? !strcasecmp(candidate.name, name.name) && !strcasecmp(candidate.space, name.space)
                        : md_name_is(candidate, name.space, name.name))
            return nested;
    }
    return 0;
}

// Assembly and AssemblyRef rows have the same columns from the major version on.
static AssemblyName read_name(const Metadata *md, MdColumn major, Token row)
{
    AssemblyName name = { .flags = md_get(md, major + 4, row),
                          .key = md_blob(md, major + 5, row),
                          .name = md_string(md, major + 6, row),
                          .culture = md_string(md, major + 7, row) };
    for (uint32_t part = 0; part < 4; part++)
        name.version[part] = (uint16_t)md_get(md, major + part, row);
    return name;
}

AssemblyName module_assembly_name(const Module *module)
{
    AssemblyName name = read_name(module_md(module), COL_ASSEMBLY_MAJOR, 1);
    if (name.key.size)
        name.flags |= ASSEMBLY_HAS_FULL_KEY;
    return name;
}

AssemblyName module_reference_name(const Module *module, Token assembly_ref)
{
    return read_name(module_md(module), COL_ASSEMBLY_REF_MAJOR, assembly_ref);
}

static void format_key_token(Text *text, const AssemblyName *name)
{
    if (!name->key.size)
        return text_add(text, "null");
    if (!(name->flags & ASSEMBLY_HAS_FULL_KEY)) {
        for (size_t i = 0; i < name->key.size; i++)
            text_format(text, "%02x", name->key.data[i]);
        return;
    }
    SHA1_CTX sha;
    uint8_t digest[SHA1_DIGEST_LENGTH];
    SHA1Init(&sha);
    SHA1Update(&sha, name->key.data, name->key.size);
    SHA1Final(digest, &sha);
    for (size_t i = 1; i <= KEY_TOKEN_SIZE; i++)
        text_format(text, "%02x", digest[sizeof digest - i]);
}

void assembly_name_format(Text *text, const AssemblyName *name)
{
    for (const char *next = name->name; *next; next++) {
        if (strchr(",=\\\"'", *next))
            text_add(text, "\\");
        text_add_bytes(text, next, 1);
    }
    for (size_t part = 0; part < 4 && name->version[part] != VERSION_UNSPECIFIED; part++)
        text_format(text, part ? ".%u" : ", Version=%u", name->version[part]);
    text_format(text, ", Culture=%s, PublicKeyToken=", *name->culture ? name->culture : "neutral");
    format_key_token(text, name);
}

void module_format_name(Text *text, const Module *module)
{
    AssemblyName name = module_assembly_name(module);
    assembly_name_format(text, &name);
}

bool module_is_for_debugging(Module *module)
{
    // The attribute takes DebuggingModes or two Booleans. Either way, the second byte disables optimisation.
    enum { OPTIMIZATION_BYTE = 3 };
    if (!OBSERVE(module->debugging) && !module->is_framework) {
        const Metadata *md = module_md(module);
        Token attribute =
            md_find_attribute(md, token_make(TABLE_ASSEMBLY, 1), "System.Diagnostics", "DebuggableAttribute");
        Bytes value = md_blob(md, COL_ATTRIBUTE_VALUE, attribute);
        PUBLISH(module->debugging, 1 + (value.size > OPTIMIZATION_BYTE && (value.data[OPTIMIZATION_BYTE] & 1)));
    }
    return OBSERVE(module->debugging) > 1;
}
