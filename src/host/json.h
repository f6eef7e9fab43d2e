// The JSON files that describe a program. A member that is missing or of the wrong kind reads as absent.
#pragma once
#include "base/os.h"
#include <json.h>

// Accepts a byte order mark and comments. The caller releases the result with json_object_put.
json_object *json_parse(Bytes bytes, const char *path, Error *err);
json_object *json_read(const char *path, Error *err);

static inline json_object *json_member(json_object *object, const char *name)
{
    return json_object_object_get(object, name);
}
static inline const char *json_text(json_object *object, const char *name)
{
    return json_object_get_string(json_member(object, name));
}
static inline size_t json_count(json_object *array)
{
    return json_object_is_type(array, json_type_array) ? json_object_array_length(array) : 0;
}
static inline struct lh_entry *json_first(json_object *object)
{
    return json_object_is_type(object, json_type_object) ? lh_table_head(json_object_get_object(object)) : NULL;
}
static inline const char *json_name(const struct lh_entry *member) { return lh_entry_k(member); }
static inline json_object *json_value(const struct lh_entry *member) { return lh_entry_v(member); }

#define FOR_EACH_MEMBER(member, object) \
    for (const struct lh_entry *(member) = json_first(object); (member); (member) = lh_entry_next(member))
