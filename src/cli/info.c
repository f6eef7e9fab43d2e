// cloister info: what a file is, and how it would be run.
#include "cli/commands.h"
#include "host/app.h"
#include "win32/win32.h"

static json_object *describe_pe(json_object *root, const PeImage *image, const char *format, Arena *arena)
{
    json_object *pe = json_add(root, "pe", json_object_new_object());
    json_add_text(pe, "format", format);
    json_add_text(pe, "machine", arena_format(arena, "0x%04X", image->machine));
    json_add_text(pe, "subsystem",
                  read_u16(image->optional_header + PE_SUBSYSTEM_OFFSET) == PE_SUBSYSTEM_GUI ? "GUI" : "console");
    json_add(pe, "sections", json_object_new_int(image->section_count));
    return pe;
}

static json_object *describe_native(App *app, Error *err)
{
    const PeImage *image = &app->program.file.image;
    Names missing = { 0 };
    if (!win32_list_missing(app->program.given, &app->arena, &missing, err))
        return NULL;
    json_object *root = json_object_new_object();
    json_add_text(root, "file", app->program.given);
    json_add_text(root, "kind", image->flags & PE_IS_DLL ? "native Windows library" : "native Windows program");
    describe_pe(root, image, image->is_64bit ? "PE32+" : "PE32", &app->arena);
    json_object *names = json_add(root, "missingImports", json_object_new_array());
    FOR_EACH (name, missing)
        json_add_text(names, NULL, *name);
    return root;
}

static void describe_headers(json_object *root, const ModuleFile *file, Arena *arena)
{
    static const struct {
        uint32_t flag;
        const char *name;
    } flags[] = { { CLI_IL_ONLY, "ILOnly" },
                  { CLI_32BIT_REQUIRED, "32BitRequired" },
                  { CLI_IL_LIBRARY, "ILLibrary" },
                  { CLI_STRONG_NAME_SIGNED, "StrongNameSigned" },
                  { CLI_32BIT_PREFERRED, "32BitPreferred" } };
    const PeImage *image = &file->image;
    json_object *pe = describe_pe(root, image, image->is_64bit ? "PE32+" : "PE32, run as PE32+", arena),
                *clr = json_add(root, "clr", json_object_new_object());
    uint32_t stub = read_u32(image->optional_header + PE_ENTRY_POINT_OFFSET);
    json_add_text(pe, "entryStub", stub ? arena_format(arena, "0x%X, replaced by the runtime's entry", stub) : NULL);
    json_add_text(clr, "headerVersion", arena_format(arena, "%u.%u", file->cli.runtime_major, file->cli.runtime_minor));
    json_add_text(clr, "metadataVersion", file->md.version);
    json_add_text(clr, "entryToken",
                  token_row(file->cli.entry_point) ? arena_format(arena, "0x%08X", file->cli.entry_point) : NULL);
    json_object *names = json_add(clr, "flags", json_object_new_array());
    for (size_t i = 0; i < COUNT_OF(flags); i++)
        json_add_text(names, NULL, file->cli.flags & flags[i].flag ? flags[i].name : NULL);
}

static void describe_resolution(json_object *root, const App *app)
{
    json_object *frameworks = json_add(root, "frameworks", json_object_new_object()),
                *properties = json_add(root, "properties", json_object_new_object()),
                *sources = json_add(root, "assemblies", json_object_new_object());
    FOR_EACH (framework, app->frameworks) {
        json_object *entry = json_add(frameworks, framework->reference.name, json_object_new_object());
        json_add_text(entry, "requested", framework->reference.version ?: "any");
        json_add_text(entry, "chosen", framework->version);
        json_add_text(entry, "directory", framework->directory);
    }
    FOR_EACH (property, app->properties)
        json_add_text(properties, property->name,
                      text_equal(property->name, "TRUSTED_PLATFORM_ASSEMBLIES") ? NULL : property->value);
    FOR_EACH (asset, app->assets.assemblies)
        json_add_text(json_member(sources, (*asset)->source)
                          ?: json_add(sources, (*asset)->source, json_object_new_object()),
                      (*asset)->file.name, (*asset)->file.bundled ? "in the bundle" : (*asset)->file.path);
}

static json_object *describe(App *app, const Error *problem)
{
    static const char *const launchers[] = { NULL, "Linux apphost", "Windows apphost", "single-file bundle" };
    const Program *program = &app->program;
    json_object *root = json_object_new_object();
    bool is_for_framework = !app->runtime_config && program_reference(program, "mscorlib", &app->arena);
    json_add_text(root, "file", program->given);
    json_add_text(root, "kind",
                  arena_format(&app->arena, "%s %s",
                               is_for_framework         ? ".NET Framework"
                               : app->is_self_contained ? "self-contained .NET"
                                                        : ".NET",
                               token_row(program->file.cli.entry_point) ? "program" : "library"));
    json_add_text(root, "launcher", launchers[program->launcher]);
    json_add_text(root, "assembly", program->assembly.path);
    json_add_text(root, "runtime", app->framework_runtime);
    json_add_text(root, "runtimeConfig", app->runtime_config);
    json_add_text(root, "dependencies", app->manifest);
    json_add_text(root, "problem", problem ? problem->message : NULL);
    describe_headers(root, &program->file, &app->arena);
    describe_resolution(root, app);
    return root;
}

static int answer(App *app, const char *path, json_object **root, Error *err)
{
    bool ok = app_describe(app, path, err);
    if (app->program.is_native)
        ok = (*root = describe_native(app, err));
    else if (app->directory) // then it is a program, even if it cannot run
        *root = describe(app, ok ? NULL : err);
    return ok ? EXIT_SUCCESS : EXIT_CANNOT_START;
}

int command_info(int count, const char *const *arguments) { return run_inquiry(count, arguments, answer); }
