// INI files.
#include "base/file.h"
#include "base/lock.h"
#include "win32/api.h"
#include "win32/file.h"
#include <ctype.h>
#include <unistd.h>

typedef struct {
    const char *text, *section, *key, *value; // a heading has no key, and a comment no section either
} Line;

typedef struct {
    VECTOR(Line) lines;
    const char *mark; // the byte-order mark, which is kept
} Profile;

static const char utf8_mark[] = "\xEF\xBB\xBF", utf16_mark[] = "\xFF\xFE";
static Lock lock;

static char *trimmed(const char *start, const char *end)
{
    while (start < end && isspace((unsigned char)*start))
        start++;
    while (end > start && isspace((unsigned char)end[-1]))
        end--;
    return arena_format(call_arena(), "%.*s", (int)(end - start), start);
}

static Profile read_profile(const char *path)
{
    Error err;
    Bytes bytes = { 0 };
    SCOPED_TEXT(text);
    Profile profile = { .mark = "" };
    if (!os_map_file(path, &bytes, &err) || !bytes.size)
        return win_fail(WIN_FILE_NOT_FOUND), profile;
    profile.mark = bytes.size >= 2 && !memcmp(bytes.data, utf16_mark, 2)  ? utf16_mark
                   : bytes.size >= 3 && !memcmp(bytes.data, utf8_mark, 3) ? utf8_mark
                                                                          : "";
    size_t skipped = strlen(profile.mark);
    profile.mark == utf16_mark ? text_add_utf16(&text, (const char16_t *)bytes.data + 1, bytes.size / 2 - 1)
                               : text_add_bytes(&text, (const char *)bytes.data + skipped, bytes.size - skipped);
    os_release((void *)bytes.data, bytes.size);
    const char *section = NULL;
    for (const char *at = text_string(&text), *end; *at; at = end + (*end != 0)) {
        end = strchrnul(at, '\n');
        const char *line = trimmed(at, end), *close = *line == '[' ? strrchr(line, ']') : NULL,
                   *equals = strchrnul(line, '=');
        bool is_entry = !close && *line && *line != ';';
        section = close ? trimmed(line + 1, close) : section;
        VECTOR_PUSH(call_arena(), profile.lines,
                    { arena_format(call_arena(), "%.*s", (int)(end - at - (end > at && end[-1] == '\r')), at),
                      close || is_entry ? section : NULL, is_entry ? trimmed(line, equals) : NULL,
                      trimmed(equals + (*equals != 0), strchr(line, 0)) });
    }
    return profile;
}

static bool is_in(const Line *line, const char *section)
{
    return line->section && text_equal_ignoring_case(line->section, trimmed(section, strchr(section, 0)));
}
static bool has_key(const Line *line, const char *key)
{
    return line->key && text_equal_ignoring_case(line->key, trimmed(key, strchr(key, 0)));
}

// The sections, or one's keys or entries: each terminated, and then one more terminator.
static uint32_t give_list(const char *path, const char *section, bool has_values, uint8_t *buffer, uint32_t capacity)
{
    Profile profile = read_profile(path);
    uint32_t length = 0;
    FOR_EACH (line, profile.lines)
        if (length + 2 < capacity && (section ? is_in(line, section) && line->key : line->section && !line->key)) {
            const char *item = !section     ? line->section
                               : has_values ? arena_join(call_arena(), line->key, "=", line->value)
                                            : line->key;
            length += call_give_part(buffer + length * call_unit_size(), capacity - length - 1, item) + 1;
        }
    call_give_part(buffer + length * call_unit_size(), capacity - length, "");
    return length && length + 1 >= capacity ? capacity - 2 : length;
}

static const char *find_value(const char *section, const char *key, const char *path)
{
    Profile profile = read_profile(path);
    FOR_EACH (line, profile.lines)
        if (is_in(line, section) && has_key(line, key)) {
            size_t length = strlen(line->value);
            bool is_quoted = length > 1 && strchr("\"'", *line->value) && line->value[length - 1] == *line->value;
            return arena_format(call_arena(), "%.*s", (int)length - 2 * is_quoted, line->value + is_quoted);
        }
    return NULL;
}

static uint32_t get_string(const char *section, const char *key, const char *otherwise, void *buffer, uint32_t capacity,
                           const char *path)
{
    return section && key ? call_give_part(buffer, capacity, find_value(section, key, path) ?: otherwise ?: "") : give_list(path, section, false, buffer, capacity);
}

static int32_t get_integer(const char *section, const char *key, int32_t otherwise, const char *path)
{
    const char *value = section && key ? find_value(section, key, path) : NULL;
    return value && *value ? (int32_t)strtol(value, NULL, text_starts_with(value, "0x") ? 16 : 10) : otherwise;
}

static uint32_t get_section(const char *section, void *buffer, uint32_t capacity, const char *path)
{
    return give_list(path, section ?: "", true, buffer, capacity);
}
static uint32_t get_sections(void *buffer, uint32_t capacity, const char *path)
{
    return give_list(path, NULL, false, buffer, capacity);
}

static WinBool save(const char *path, const char *mark, const char *text)
{
    Error err;
    struct stat status;
    const char16_t *wide = mark == utf16_mark ? arena_utf16(call_arena(), text) : NULL;
    Bytes parts[] = { { (const uint8_t *)mark, strlen(mark) },
                      { wide ? (const uint8_t *)wide : (const uint8_t *)text,
                        wide ? 2 * utf16_length(wide) : strlen(text) } };
    bool exists = stat(path, &status) == 0;
    if (exists && (access(path, W_OK) != 0 || (file_attributes(&status, path) & ATTRIBUTE_READ_ONLY)))
        return win_fail(WIN_ACCESS_DENIED);
    return file_write(path_resolve(call_arena(), path) ?: path, parts, COUNT_OF(parts),
                      exists ? status.st_mode & 0777 : 0666, &err) ||
           win_fail_errno();
}

// Without a value it removes the key, and without a key the section.
static WinBool write_string(const char *section, const char *key, const char *value, const char *path)
{
    if (!section || strpbrk(section, "\r\n") || strpbrk(key ?: "", "\r\n") || strpbrk(value ?: "", "\r\n"))
        return win_fail(WIN_INVALID_PARAMETER);
    SCOPED_LOCK(&lock);
    SCOPED_TEXT(text);
    if (access(path, F_OK) == 0 && !win_check(access(path, R_OK)))
        return false;
    Profile profile = read_profile(path);
    const Line *place = NULL; // the entry, or else the last line of its section
    FOR_EACH (line, profile.lines)
        place = key && is_in(line, section) && !(place && has_key(place, key)) ? line : place;
    FOR_EACH (line, profile.lines) {
        if (!is_in(line, section) || (key && !(line == place && has_key(line, key))))
            text_format(&text, "%s\r\n", line->text);
        if (line == place && value)
            text_format(&text, "%s=%s\r\n", has_key(line, key) ? line->key : key, value);
    }
    if (!place && key && value)
        text_format(&text, "[%s]\r\n%s=%s\r\n", section, key, value);
    return save(path, profile.mark, text_string(&text));
}

const Api profile_apis[] = {
    API("GetPrivateProfileString*", "issspin", get_string),
    API("GetPrivateProfileInt*", "issin", get_integer),
    API("GetPrivateProfileSection*", "ispin", get_section),
    API("GetPrivateProfileSectionNames*", "ipin", get_sections),
    API("WritePrivateProfileString*", "isssn", write_string),
    END_OF_APIS,
};
