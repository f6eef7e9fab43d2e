#include "host/apphost.h"
#include "apphost/fields.h"
#include "base/file.h"
#include "base/text.h"
#include "pe/resources.h"
#include <errno.h>
#include <sys/stat.h>

static const char placeholder[] = APP_PLACEHOLDER_HIGH APP_PLACEHOLDER_LOW;

static uint8_t *find(Bytes file, const char *text) { return memmem(file.data, file.size, text, strlen(text)); }

bool apphost_is_one(Bytes file)
{
    // Microsoft's compares the halves inline, but always has this message.
    return find(file, "This executable is not bound to a managed DLL") ||
           memmem(file.data, file.size, u"not bound to a managed DLL", sizeof u"not bound to a managed DLL" - 2);
}

static bool fills_field(const uint8_t *start, size_t length, const uint8_t *end)
{
    static const uint8_t zeros[APPHOST_FIELD_SIZE];
    return length < APPHOST_FIELD_SIZE && end - start >= APPHOST_FIELD_SIZE &&
           !memcmp(start + length, zeros, APPHOST_FIELD_SIZE - length);
}

// Nothing records where the field is. It is text followed by zeros, but other data may lie just before it.
const char *apphost_bound_path(Bytes file, const char *path, Arena *arena, Error *err)
{
    if (find(file, placeholder))
        return FAIL(err, ERROR_BAD_IMAGE,
                    "'%s' is not bound to a managed DLL. Make one that is with 'cloister apphost'.", path);
    const char *directory = path_directory(arena, path), *likeliest = NULL;
    const uint8_t *end = file.data + file.size, *text = file.data;
    for (const uint8_t *at = file.data; at < end; at++) {
        if (*at >= ' ')
            continue;
        for (; text < at && fills_field(text, (size_t)(at - text), end); text++) {
            if (os_is_file(arena_format(arena, "%s/%s", directory, text)) &&
                (!likeliest || path_has_extension(likeliest, (const char *)text)) && strchr((const char *)text, '.'))
                return (const char *)text;
            if (!likeliest && path_has_extension((const char *)text, ".dll"))
                likeliest = (const char *)text;
        }
        text = at + 1;
    }
    return FAIL(err, ERROR_FILE_NOT_FOUND, "'%s' starts '%s', which is missing. Copy the program's whole folder.", path,
                likeliest ?: "a DLL");
}

// Both are absolute, and free of links.
static const char *relative_path(Arena *arena, const char *directory, const char *file)
{
    SCOPED_TEXT(path);
    const char *from = arena_format(arena, "%s/", text_equal(directory, "/") ? "" : directory);
    size_t common = 0;
    for (size_t i = 0; from[i] && from[i] == file[i]; i++)
        common = from[i] == '/' ? i + 1 : common;
    for (const char *slash = from + common; (slash = strchr(slash, '/')); slash++)
        text_add(&path, "../");
    return arena_format(arena, "%s%s", text_string(&path), file + common);
}

static bool fits_field(const char *path, Error *err)
{
    return strlen(path) < APPHOST_FIELD_SIZE ||
           error_set(err, ERROR_ARGUMENT,
                     "The DLL's path has %zu bytes, and an apphost holds at most %d. Put the apphost nearer to it.",
                     strlen(path), APPHOST_FIELD_SIZE - 1);
}

static const char *path_to_bind(const ApphostOptions *options, Arena *arena, Error *err)
{
    const char *app = path_resolve(arena, options->app), *output = path_resolve(arena, options->output);
    if (!app || !os_is_file(app))
        return fits_field(options->app, err) ? FAIL(err, ERROR_FILE_NOT_FOUND, "There is no file '%s'.", options->app)
                                             : NULL;
    const char *inputs[] = { app, options->template, options->resources_from };
    for (size_t i = 0; output && i < COUNT_OF(inputs); i++)
        if (inputs[i] && text_equal(output, path_resolve(arena, inputs[i]) ?: ""))
            return FAIL(err, ERROR_ARGUMENT, "'%s' is one of the inputs. Give the apphost another name.",
                        options->output);
    const char *directory = path_resolve(arena, arena_format(arena, "%s/", path_directory(arena, options->output)));
    if (!directory)
        return FAIL(err, ERROR_FILE_NOT_FOUND, "Cannot write '%s': %s.", options->output, strerror(errno));
    const char *path = relative_path(arena, directory, app);
    return fits_field(path, err) ? path : NULL;
}

static bool set_field(Bytes file, const char *old, const char *text)
{
    uint8_t *field = find(file, old);
    if (!field || (size_t)(file.data + file.size - field) < APPHOST_FIELD_SIZE || strlen(text) >= APPHOST_FIELD_SIZE)
        return false;
    memset(field, 0, strlen(old));
    memcpy(field, text, strlen(text) + 1);
    return true;
}

static bool adjust_for_windows(const ApphostOptions *options, const char *template, Bytes file, Arena *arena,
                               Bytes *section, Error *err)
{
    PeImage image, source;
    Bytes bytes;
    if (!pe_open(file, &image, err))
        return error_set(err, ERROR_ARGUMENT,
                         "%s needs a Windows template, and '%s' is not a PE file. Name one with --template.",
                         options->is_gui ? "--gui" : "--resources-from", template);
    if (options->is_gui)
        write_u16((uint8_t *)image.optional_header + PE_SUBSYSTEM_OFFSET, PE_SUBSYSTEM_GUI);
    if (!options->resources_from)
        return true;
    if (!os_map_file(options->resources_from, &bytes, err))
        return false;
    return (pe_open(bytes, &source, err) && pe_copy_resources(&source, &image, arena, section, err)) ||
           error_set(err, err->kind, "Cannot copy the resources of '%s'. %s", options->resources_from, err->message);
}

bool apphost_write(const ApphostOptions *options, Arena *arena, Error *err)
{
    const char *template = options->template ?: arena_format(arena, "%s/apphost", path_of_runtime()),
               *path = path_to_bind(options, arena, err);
    Bytes parts[2] = { 0 };
    if (!path || !os_map_file(template, &parts[0], err))
        return false;
    if (!set_field(parts[0], placeholder, path))
        return error_set(
            err, ERROR_ARGUMENT,
            "'%s' is not an apphost template: it lacks the placeholder for the DLL's path. It may be bound already.",
            template);
    set_field(parts[0], RUNTIME_PLACEHOLDER, path_of_runtime());
    if ((options->is_gui || options->resources_from) &&
        !adjust_for_windows(options, template, parts[0], arena, &parts[1], err))
        return false;
    return file_write(options->output, parts, COUNT_OF(parts), ACCESSPERMS, err);
}
