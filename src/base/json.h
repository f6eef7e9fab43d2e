// Reading, building and showing JSON. A member that is missing or of the wrong kind reads as absent.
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

// To an object, or to the end of an array. Gives the value.
json_object *json_add(json_object *parent, const char *name, json_object *value);
// Adds nothing for NULL.
void json_add_text(json_object *parent, const char *name, const char *text);
static inline void json_add_number(json_object *parent, const char *name, int64_t number)
{
    json_add(parent, name, json_object_new_int64(number));
}
// On one line.
static inline const char *json_compact(json_object *object)
{
    return json_object_to_json_string_ext(object, JSON_C_TO_STRING_PLAIN | JSON_C_TO_STRING_NOSLASHESCAPE);
}
void json_print(json_object *object);
