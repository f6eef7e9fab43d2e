#include "domain/config.h"
#include "base/file.h"
#include "base/os.h"
#include "base/text.h"
#include <ctype.h>
#include <expat.h>
#include <iconv.h>
#include <limits.h>
#include <strings.h>

typedef struct {
    Arena *arena;
    Config *config;
    const char *base, *assembly; // the one that rules are being read for
    Text path;                   // of the open elements, without their prefixes
} Reader;

static const char *attribute(const Reader *reader, const char **attributes, const char *name)
{
    for (; *attributes; attributes += 2)
        if (text_equal(attributes[0], name))
            return arena_copy_text(reader->arena, attributes[1]);
    return "";
}

static const char *locate(Arena *arena, const char *base, const char *given)
{
    char *path = *given == '/' ? arena_copy_text(arena, given)
                               : arena_join(arena, base, path_has_extension(base, "/") ? "" : "/", given);
    for (char *backslash = path + strlen(path) - strlen(given); (backslash = strchr(backslash, '\\'));)
        *backslash = '/';
    return path_resolve(arena, path_match_case(arena, path)) ?: path;
}

void config_add_folders(Arena *arena, const char *base, const char *list, Names *out)
{
    for (const char *item; (item = list_next(arena, &list, ';'));)
        VECTOR_PUSH(arena, *out, locate(arena, base, item + strspn(item, " ")));
}

static const char *locate_url(const Reader *reader, const char *url)
{
    bool is_url = !strncasecmp(url, "file://", strlen("file://"));
    char *path = arena_copy_text(reader->arena, url + (is_url ? strlen("file://") : 0));
    for (char *at = path;
         is_url && (at = strchr(at, '%')) && isxdigit((unsigned char)at[1]) && isxdigit((unsigned char)at[2]); at++) {
        *at = (char)strtol((char[]){ at[1], at[2], 0 }, NULL, 16);
        memmove(at + 1, at + 3, strlen(at + 3) + 1);
    }
    return locate(reader->arena, reader->base, path);
}

static void read_binding(Reader *reader, const char *element, const char **attributes)
{
    BindingRule rule = { .name = reader->assembly };
    if (text_equal(element, "probing")) {
        config_add_folders(reader->arena, reader->base, attribute(reader, attributes, "privatePath"),
                           &reader->config->private_paths);
    } else if (text_equal(element, "dependentAssembly/assemblyIdentity")) {
        reader->assembly = attribute(reader, attributes, "name");
    } else if (text_equal(element, "dependentAssembly/bindingRedirect")) {
        const char *range = attribute(reader, attributes, "oldVersion");
        version_pack(range, &rule.low);
        version_pack(strchr(range, '-') ? strchr(range, '-') + 1 : range, &rule.high);
        version_pack(attribute(reader, attributes, "newVersion"), &rule.target);
        VECTOR_PUSH(reader->arena, reader->config->rules, rule);
    } else if (text_equal(element, "dependentAssembly/codeBase")) {
        version_pack(attribute(reader, attributes, "version"), &rule.low);
        rule.high = rule.low;
        rule.path = locate_url(reader, attribute(reader, attributes, "href"));
        VECTOR_PUSH(reader->arena, reader->config->rules, rule);
    }
}

// A setting such as <legacyUnhandledExceptionPolicy enabled="1"/> becomes a switch of that name.
static void read_switches(Reader *reader, const char *element, const char **attributes)
{
    const char *enabled = attribute(reader, attributes, "enabled"),
               *list = text_equal(element, "AppContextSwitchOverrides") ? attribute(reader, attributes, "value") : "";
    if (*enabled)
        VECTOR_PUSH(reader->arena, reader->config->switches,
                    { arena_copy_text(reader->arena, element), text_equal(enabled, "1") ? "true" : enabled });
    for (const char *item; (item = list_next(reader->arena, &list, ';'));) {
        const char *name = list_next(reader->arena, &item, '=');
        if (name && *item)
            VECTOR_PUSH(reader->arena, reader->config->switches, { name + strspn(name, " "), item + (*item == '=') });
    }
}

static void open_element(void *data, const char *name, const char **attributes)
{
    static const char binding[] = "/configuration/runtime/assemblyBinding/", runtime[] = "/configuration/runtime/";
    Reader *reader = data;
    text_format(&reader->path, "/%s", strchr(name, ':') ? strchr(name, ':') + 1 : name);
    const char *path = reader->path.chars;
    if (text_starts_with(path, binding))
        read_binding(reader, path + strlen(binding), attributes);
    else if (text_starts_with(path, runtime))
        read_switches(reader, path + strlen(runtime), attributes);
    else if (text_equal(path, "/configuration/startup/supportedRuntime"))
        VECTOR_PUSH(reader->arena, reader->config->supported_runtimes, attribute(reader, attributes, "version"));
}

static void close_element(void *data, UNUSED const char *name)
{
    Text *path = &((Reader *)data)->path;
    path->length = (size_t)((char *)memrchr(path->chars, '/', path->length) - path->chars);
    path->chars[path->length] = 0;
}

// Expat knows only Unicode and Latin-1, and asks for a table of any other encoding.
static int describe_code_page(UNUSED void *data, const char *name, XML_Encoding *encoding)
{
    iconv_t converter = iconv_open("UTF-32LE", name);
    if ((intptr_t)converter == -1)
        return XML_STATUS_ERROR;
    for (size_t code = 0; code < COUNT_OF(encoding->map); code++) {
        char byte = (char)code, *in = &byte, *out = (char *)&encoding->map[code];
        if (iconv(converter, &in, &(size_t){ 1 }, &out, &(size_t){ sizeof(int) }) == (size_t)-1)
            encoding->map[code] = -1;
    }
    iconv_close(converter);
    return XML_STATUS_OK;
}

bool config_read(const char *path, const char *base, Arena *arena, Config *out, Error *err)
{
    *out = (Config){ 0 };
    Bytes bytes = { 0 };
    if (os_is_file(path) && !os_map_file(path, &bytes, err))
        return false;
    if (!bytes.size)
        return true;
    Reader reader = { .arena = arena, .config = out, .base = base, .assembly = "" };
    XML_Parser parser = XML_ParserCreate(NULL);
    XML_SetUserData(parser, &reader);
    XML_SetElementHandler(parser, open_element, close_element);
    XML_SetUnknownEncodingHandler(parser, describe_code_page, NULL);
    bool ok = XML_Parse(parser, (const char *)bytes.data, (int)min_size(bytes.size, INT_MAX), true) == XML_STATUS_OK ||
              error_set(err, ERROR_FILE_LOAD, "'%s' is not valid XML: %s at line %lu.", path,
                        XML_ErrorString(XML_GetErrorCode(parser)), XML_GetCurrentLineNumber(parser));
    XML_ParserFree(parser);
    text_free(&reader.path);
    os_release((void *)bytes.data, bytes.size);
    return ok;
}
