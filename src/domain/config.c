#include "domain/config.h"
#include "base/os.h"
#include "base/text.h"
#include <expat.h>
#include <iconv.h>
#include <limits.h>

typedef struct {
    Arena *arena;
    Config *config;
    Text path; // of the open elements, without their prefixes
} Reader;

static const char *attribute(const Reader *reader, const char **attributes, const char *name)
{
    for (; *attributes; attributes += 2)
        if (text_equal(attributes[0], name))
            return arena_copy_text(reader->arena, attributes[1]);
    return "";
}

static void open_element(void *data, const char *name, const char **attributes)
{
    Reader *reader = data;
    text_format(&reader->path, "/%s", strchr(name, ':') ? strchr(name, ':') + 1 : name);
    if (text_equal(reader->path.chars, "/configuration/runtime/assemblyBinding/probing"))
        VECTOR_PUSH(reader->arena, reader->config->private_paths, attribute(reader, attributes, "privatePath"));
    else if (text_equal(reader->path.chars, "/configuration/startup/supportedRuntime"))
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

bool config_read(const char *path, Arena *arena, Config *out, Error *err)
{
    *out = (Config){ 0 };
    Bytes bytes = { 0 };
    if (os_is_file(path) && !os_map_file(path, &bytes, err))
        return false;
    if (!bytes.size)
        return true;
    Reader reader = { .arena = arena, .config = out };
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
