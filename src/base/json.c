#include "base/json.h"
#include "base/text.h"
#include <errno.h>

json_object *json_parse(Bytes bytes, const char *path, Error *err)
{
    static const char byte_order_mark[] = "\xEF\xBB\xBF";
    SCOPED_TEXT(text);
    text_add_bytes(&text, (const char *)bytes.data, bytes.size);
    const char *start = text_string(&text);
    enum json_tokener_error problem;
    errno = 0;
    json_object *root = json_tokener_parse_verbose(
        start + (text_starts_with(start, byte_order_mark) ? strlen(byte_order_mark) : 0), &problem);
    if (errno == ENOMEM) // json-c may just have left something out
        fatal("out of memory");
    if (json_object_is_type(root, json_type_object))
        return root;
    json_object_put(root);
    return FAIL(err, ERROR_FORMAT, "'%s' is not valid JSON: %s. Correct it, or build the program again.", path,
                problem ? json_tokener_error_desc(problem) : "an object was expected");
}

json_object *json_read(const char *path, Error *err)
{
    Bytes bytes;
    if (!os_map_file(path, &bytes, err))
        return NULL;
    json_object *root = json_parse(bytes, path, err);
    os_release((void *)bytes.data, bytes.size);
    return root;
}

json_object *json_add(json_object *parent, const char *name, json_object *value)
{
    json_object_is_type(parent, json_type_array) ? json_object_array_add(parent, value)
                                                 : json_object_object_add(parent, name, value);
    return value;
}

void json_add_text(json_object *parent, const char *name, const char *text)
{
    if (text)
        json_add(parent, name, json_object_new_string(text));
}
