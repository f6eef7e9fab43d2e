// Code pages. The ANSI and OEM ones are UTF-8.
#include "win32/text.h"
#include "win32/api.h"
#include <errno.h>
#include <iconv.h>
#include <stdio.h>
#include <unicase.h>
#include <unictype.h>
#include <unistr.h>

enum { LAST_DEFAULT_PAGE = 3, UTF8 = 65001, REFUSES_BAD_BYTES = 8, REFUSES_BAD_UNITS = 0x80 };
#define NO_CONVERTER ((iconv_t)-1)

static bool is_utf8(uint32_t page) { return page <= LAST_DEFAULT_PAGE || page == UTF8; }

static iconv_t open_converter(uint32_t page, bool to_wide)
{
    enum {
        MAC = 10000,
        ASCII = 20127,
        KOI8 = 20866,
        FIRST_ISO = 28591,
        LAST_ISO = 28605,
        GB18030 = 54936,
        UTF7 = 65000
    };
    char name[24];
    bool is_iso = page >= FIRST_ISO && page <= LAST_ISO;
    snprintf(name, sizeof name, is_iso ? "ISO-8859-%u" : "CP%03u", is_iso ? page - FIRST_ISO + 1 : page);
    const char *chosen = page == MAC       ? "MACINTOSH"
                         : page == ASCII   ? "ASCII"
                         : page == KOI8    ? "KOI8-R"
                         : page == GB18030 ? "GB18030"
                         : page == UTF7    ? "UTF-7"
                                           : name;
    return to_wide ? iconv_open("UTF-16LE", chosen) : iconv_open(chosen, "UTF-16LE");
}

// What cannot be converted becomes `substitute`. False if there is no such code page.
static bool convert(uint32_t page, bool to_wide, const void *text, size_t size, char substitute, Text *out,
                    bool *has_substituted)
{
    iconv_t converter = open_converter(page, to_wide);
    if (converter == NO_CONVERTER)
        return false;
    for (char *next = (char *)text; size;) {
        char buffer[KB], *end = buffer;
        bool is_stuck = iconv(converter, &next, &size, &end, &(size_t){ sizeof buffer }) == SIZE_MAX && errno != E2BIG;
        text_add_bytes(out, buffer, (size_t)(end - buffer));
        if (is_stuck) {
            text_add_bytes(out, to_wide ? (const char *)&(char16_t){ (uint8_t)*next } : &substitute, 1 + to_wide);
            next += 2 - to_wide, size -= 2 - to_wide;
            *has_substituted = true;
        }
    }
    return iconv_close(converter) == 0;
}

static int32_t give(void *buffer, int32_t capacity, const void *units, size_t count, size_t unit)
{
    if (capacity)
        memcpy(buffer, units, min_size(count, (size_t)capacity) * unit);
    return !capacity || count <= (size_t)capacity ? (int32_t)count : win_fail(WIN_INSUFFICIENT_BUFFER);
}

static int32_t to_wide(uint32_t page, uint32_t flags, const char *text, int32_t count, char16_t *buffer,
                       int32_t capacity)
{
    if (!text || !count || capacity < 0)
        return win_fail(WIN_INVALID_PARAMETER);
    SCOPED_TEXT(wide);
    size_t size = count < 0 ? strlen(text) + 1 : (size_t)count;
    bool is_damaged = is_utf8(page) && (flags & REFUSES_BAD_BYTES) && u8_check((const uint8_t *)text, size);
    if (is_utf8(page) && !is_damaged && (!capacity || size <= (size_t)capacity))
        return (int32_t)utf8_to_utf16(text, size, capacity ? buffer : NULL);
    if (is_utf8(page))
        wide.length = 2 * utf8_to_utf16(text, size, (char16_t *)(wide.chars = memory_new(2 * size)));
    else if (!convert(page, true, text, size, 0, &wide, &is_damaged))
        return win_fail(WIN_INVALID_PARAMETER);
    return is_damaged && (flags & REFUSES_BAD_BYTES) ? win_fail(WIN_NO_TRANSLATION)
                                                     : give(buffer, capacity, wide.chars, wide.length / 2, 2);
}

static int32_t from_wide(uint32_t page, uint32_t flags, const char16_t *text, int32_t count, char *buffer,
                         int32_t capacity, const char *substitute, void *has_substituted)
{
    if (!text || !count || capacity < 0)
        return win_fail(WIN_INVALID_PARAMETER);
    SCOPED_TEXT(bytes);
    size_t length = count < 0 ? utf16_length(text) + 1 : (size_t)count;
    bool is_damaged = is_utf8(page) && u16_check(text, length);
    if (is_utf8(page))
        text_add_utf16(&bytes, text, length);
    else if (!convert(page, false, text, length * sizeof *text, substitute ? *substitute : '?', &bytes, &is_damaged))
        return win_fail(WIN_INVALID_PARAMETER);
    PACK(has_substituted, "i", is_damaged);
    return is_damaged && (flags & REFUSES_BAD_UNITS) ? win_fail(WIN_NO_TRANSLATION)
                                                     : give(buffer, capacity, bytes.chars, bytes.length, 1);
}

static WinBool is_valid_page(uint32_t page) { return page == UTF8 || convert(page, true, NULL, 0, 0, NULL, NULL); }
static bool is_double_byte(uint32_t page) { return page == 932 || page == 936 || page == 949 || page == 950; }
static uint32_t default_page(void) { return UTF8; }

// Pairs of the first and last of each range.
static const char *lead_bytes(uint32_t page)
{
    return page == 932 ? "\x81\x9F\xE0\xFC" : is_double_byte(page) ? "\x81\xFE" : "";
}

static WinBool is_lead_byte_in(uint32_t page, uint32_t byte)
{
    const uint8_t *range = (const uint8_t *)lead_bytes(page);
    while (*range && ((uint8_t)byte < range[0] || (uint8_t)byte > range[1]))
        range += 2;
    return *range != 0;
}

static WinBool is_lead_byte(uint32_t byte) { return is_lead_byte_in(UTF8, byte); }

static WinBool describe_page(uint32_t page, void *out)
{
    if (!is_utf8(page) && !is_valid_page(page))
        return win_fail(WIN_INVALID_PARAMETER);
    return strncpy(PACK(out, "ibb", is_utf8(page) ? 4 : 1 + is_double_byte(page), '?', 0), lead_bytes(page), 12) !=
           NULL;
}

static WinBool describe_page_fully(uint32_t page, UNUSED uint32_t flags, uint8_t *out)
{
    enum { BASIC_SIZE = 18, NAME_CAPACITY = 260 };
    page = is_utf8(page) ? UTF8 : page;
    return describe_page(page, out) && call_give_part(PACK(PACK(out + BASIC_SIZE, "w", '?'), "i", page), NAME_CAPACITY,
                                                      arena_format(call_arena(), "%u", page));
}

size_t call_length(const void *text, int64_t count)
{
    return count >= 0 ? (size_t)count : !text ? 0 : call_unit_size() == 1 ? strlen(text) : utf16_length(text);
}

void call_change_case(void *text, size_t count, bool to_upper)
{
    size_t unit = call_unit_size();
    for (size_t i = 0; i < count; i++)
        if (unit > 1 || unit_at(text, i, unit) < 0x80)
            unit_set(text, i, unit, (to_upper ? uc_toupper : uc_tolower)(unit_at(text, i, unit)));
}

uint32_t character_class(uint32_t c)
{
    enum { DEFINED = 0x200 };
    const bool tests[] = { uc_is_upper(c), uc_is_lower(c), uc_is_digit(c),  uc_is_space(c), uc_is_punct(c),
                           uc_is_cntrl(c), uc_is_blank(c), uc_is_xdigit(c), uc_is_alpha(c) };
    uint32_t class = DEFINED;
    for (size_t i = 0; i < COUNT_OF(tests); i++)
        class |= (uint32_t)tests[i] << i;
    return class;
}

static WinBool classify_in(UNUSED uint32_t locale, uint32_t kind, const void *text, int32_t count, uint16_t *out)
{
    for (size_t i = 0, length = call_length(text, count) + (count < 0); kind == 1 && i < length; i++)
        out[i] = call_unit_size() == 1 && unit_at(text, i, 1) >= 0x80
                     ? 0
                     : (uint16_t)character_class(unit_at(text, i, call_unit_size()));
    return kind == 1 || win_fail(WIN_NOT_SUPPORTED);
}

static WinBool classify(uint32_t kind, const void *text, int32_t count, uint16_t *out)
{
    return classify_in(0, kind, text, count, out);
}

static int32_t map_string(UNUSED uintptr_t locale, uint32_t flags, const void *text, int32_t count, void *buffer,
                          int32_t capacity)
{
    enum { LOWER = 0x100, UPPER = 0x200, LINGUISTIC = 0x1000000 };
    flags &= ~(uint32_t)LINGUISTIC;
    if (flags != LOWER && flags != UPPER)
        return win_fail(WIN_NOT_SUPPORTED);
    size_t length = call_length(text, count) + (count < 0);
    void *copy = arena_copy(call_arena(), text, length * call_unit_size());
    call_change_case(copy, length, flags == UPPER);
    return give(buffer, capacity, copy, length, call_unit_size());
}

static int32_t length_of(const void *text) { return (int32_t)call_length(text, -1); }

static void *copy_some(void *to, const void *from, uint32_t capacity)
{
    size_t count = min_size(call_length(from, -1), capacity - 1);
    if (capacity)
        unit_set(memmove(to, from, count * call_unit_size()), count, call_unit_size(), 0);
    return to;
}

static void *copy(void *to, const void *from) { return copy_some(to, from, UINT32_MAX); }
static void *append(uint8_t *to, const void *from)
{
    return copy(to + call_length(to, -1) * call_unit_size(), from), to;
}

const Api text_apis[] = {
    API("MultiByteToWideChar", "iiipipi", to_wide),
    API("WideCharToMultiByte", "iiipipipp", from_wide),
    API("GetACP", "i", default_page),
    API("GetOEMCP", "i", default_page),
    API("IsValidCodePage", "ii", is_valid_page),
    API("IsDBCSLeadByte", "ii", is_lead_byte),
    API("IsDBCSLeadByteEx", "iii", is_lead_byte_in),
    API("GetCPInfo", "iip", describe_page),
    API("GetCPInfoEx*", "iiip", describe_page_fully),
    WIDE("GetStringTypeW", "iipip", classify),
    API("GetStringTypeA", "iiipip", classify_in),
    API("GetStringTypeEx*", "iiipip", classify_in),
    API("LCMapString*", "iiipipi", map_string),
    WIDE("LCMapStringEx", "ipipipippp", map_string),
    API("lstrlen*", "ip", length_of),
    API("lstrcpy*", "ppp", copy),
    API("lstrcpyn*", "pppi", copy_some),
    API("lstrcat*", "ppp", append),
    END_OF_APIS,
};
