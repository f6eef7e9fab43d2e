#include "host/program.h"
#include "base/trace.h"
#include "host/apphost.h"
#include <elf.h>
#include <errno.h>

static bool open_bundle(Bytes file, Arena *arena, Program *program, Error *err)
{
    static const char config_suffix[] = ".runtimeconfig.json";
    Bundle *bundle = NEW(arena, Bundle);
    if (!bundle_open(file, program->stamp, program->given, arena, bundle, err) ||
        !bundle_extract(bundle, arena, &program->extraction_folder, err))
        return false;
    const BundledFile *main = NULL;
    FOR_EACH (entry, bundle->files)
        if (entry->kind == BUNDLED_CONFIG && path_has_extension(entry->name, config_suffix))
            main = bundle_find(bundle, arena_format(arena, "%.*s.dll",
                                                    (int)(strlen(entry->name) - strlen(config_suffix)), entry->name));
    if (!main)
        return error_set(err, ERROR_BAD_IMAGE,
                         "'%s' is a single-file bundle without a program in it. Publish it again.", program->given);
    program->launcher = LAUNCHER_BUNDLE;
    program->bundle = bundle->runs_extracted ? NULL : bundle;
    program->assembly.path =
        arena_format(arena, "%s/%s",
                     program->bundle ? path_directory(arena, program->given) : program->extraction_folder, main->name);
    program->assembly.container = program->bundle ? program->given : NULL;
    program->assembly.bundled = program->bundle ? &main->contents : NULL;
    return true;
}

static bool open_apphost(Bytes file, Launcher launcher, Arena *arena, Program *program, Error *err)
{
    if (bundle_manifest_offset(file))
        return open_bundle(file, arena, program, err);
    const char *bound = apphost_bound_path(file, program->given, arena, err);
    if (!bound)
        return false;
    program->launcher = launcher;
    program->assembly.path =
        path_resolve(arena, arena_format(arena, "%s/%s", path_directory(arena, program->given), bound));
    return program->assembly.path || error_set(err, ERROR_FILE_NOT_FOUND, "'%s' has gone.", bound);
}

static bool find_assembly(Bytes file, Arena *arena, Program *program, Error *err)
{
    PeImage image;
    bool is_elf = file.size >= SELFMAG && memcmp(file.data, ELFMAG, SELFMAG) == 0,
         is_native = is_elf || (pe_open(file, &image, err) && !image.directories[PE_DIRECTORY_CLI].address.value);
    if (is_native && apphost_is_one(file))
        return open_apphost(file, is_elf ? LAUNCHER_ELF_APPHOST : LAUNCHER_PE_APPHOST, arena, program, err);
    if (is_elf)
        return error_set(err, ERROR_BAD_IMAGE, "'%s' is a native Linux program, and not an apphost. Run it directly.",
                         program->given);
    if ((program->is_native = is_native))
        program->file.image = image;
    program->assembly.path = program->given;
    return true;
}

bool program_open(const char *path, Arena *arena, Program *program, Error *err)
{
    *program = (Program){ .given = path_resolve(arena, path) };
    if (!os_map_stamped_file(program->given ?: path, &program->mappings[0], &program->stamp, err) ||
        !find_assembly(program->mappings[0], arena, program, err))
        return false;
    Bytes file = program->mappings[0];
    AssemblyFile *assembly = &program->assembly;
    program->invoked_as = program->launcher ? arena_copy_text(arena, path) : NULL;

    TRACE("host", "%s starts %s", program->given, assembly->path);
    if (program->launcher && !(assembly->bundled ? packed_read(*assembly->bundled, assembly->path, &file, err)
                                                 : os_map_file(assembly->path, &file, err)))
        return false;
    if (program->launcher && !assembly->bundled)
        program->mappings[1] = file;
    if (program->is_native)
        return error_set(err, ERROR_BAD_IMAGE, "'%s' is a native Windows image, not a .NET assembly.", program->given);
    if (!module_file_read(file, assembly->path, &program->file, err))
        return false;
    assembly->name = md_string(&program->file.md, COL_ASSEMBLY_NAME, 1);
    return true;
}

void program_close(Program *program)
{
    for (size_t i = 0; i < COUNT_OF(program->mappings); i++)
        if (program->mappings[i].size)
            os_release((void *)program->mappings[i].data, program->mappings[i].size);
    *program = (Program){ 0 };
}

const char *program_reference(const Program *program, const char *name, Arena *arena)
{
    const Metadata *md = &program->file.md;
    for (uint32_t row = 1; row <= md_count(md, TABLE_ASSEMBLY_REF); row++)
        if (text_equal(md_string(md, COL_ASSEMBLY_REF_NAME, row), name))
            return arena_format(arena, "%u.%u.0", md_get(md, COL_ASSEMBLY_REF_MAJOR, row),
                                md_get(md, COL_ASSEMBLY_REF_MAJOR + 1, row));
    return NULL;
}
