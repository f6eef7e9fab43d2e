// The one locale, which is US English.
#include "win32/gate.h"
#include "win32/memory.h"
#include "win32/text.h"
#include <unicase.h>
#include <unictype.h>
#include <uninorm.h>
#include <unistr.h>

enum { US_ENGLISH = 0x409, NEUTRAL_MASK = 0x3FF, INVARIANT = 0x7F, GIVES_NUMBER = 0x20000000 };
enum { IGNORES_CASE = 0x11, IGNORES_ACCENTS = 0x22, IGNORES_SYMBOLS = 4, AS_STRING = 0x1000, EQUAL = 2 };

static const char *const basic_facts[] = { [0x01] = "0409",
                                           "English (United States)",
                                           "ENU",
                                           "English",
                                           "1",
                                           "United States",
                                           "USA",
                                           "United States",
                                           "0409",
                                           "1",
                                           "65001",
                                           ",",
                                           "1",
                                           ".",
                                           ",",
                                           "3;0",
                                           "2",
                                           "1",
                                           "0123456789",
                                           [0x14] = "$",
                                           "USD",
                                           ".",
                                           ",",
                                           "3;0",
                                           "2",
                                           "2",
                                           "0",
                                           "0",
                                           "/",
                                           ":",
                                           "M/d/yyyy",
                                           "dddd, MMMM d, yyyy",
                                           "0",
                                           "0",
                                           "0",
                                           "1",
                                           "0",
                                           "0",
                                           "0",
                                           "AM",
                                           "PM",
                                           [0x2A] = "Monday",
                                           "Tuesday",
                                           "Wednesday",
                                           "Thursday",
                                           "Friday",
                                           "Saturday",
                                           "Sunday",
                                           "Mon",
                                           "Tue",
                                           "Wed",
                                           "Thu",
                                           "Fri",
                                           "Sat",
                                           "Sun",
                                           [0x38] = "January",
                                           "February",
                                           "March",
                                           "April",
                                           "May",
                                           "June",
                                           "July",
                                           "August",
                                           "September",
                                           "October",
                                           "November",
                                           "December",
                                           [0x44] = "Jan",
                                           "Feb",
                                           "Mar",
                                           "Apr",
                                           "May",
                                           "Jun",
                                           "Jul",
                                           "Aug",
                                           "Sep",
                                           "Oct",
                                           "Nov",
                                           "Dec",
                                           "",
                                           "-",
                                           [0x59] = "en",
                                           "US",
                                           [0x5C] = "en-US" };
static const char *const later_facts[] = {
    [1] = "English", "United States", "h:mm:ss tt", "65001", "0", "MMMM yyyy", [9] = "1", [0xC] = "6", "0", "", "", "1"
}; // from 0x1000

static uint32_t current_locale(void) { return US_ENGLISH; }
static WinBool is_known(uint32_t locale)
{
    return (uint16_t)locale == US_ENGLISH || !(locale & NEUTRAL_MASK) || locale == INVARIANT ||
           win_fail(WIN_INVALID_PARAMETER);
}

static int32_t give_with_terminator(void *buffer, int32_t capacity, const char *text)
{
    uint32_t length = call_give_text(buffer, (size_t)capacity, text);
    return !capacity                     ? (int32_t)length
           : length < (uint32_t)capacity ? (int32_t)length + 1
                                         : win_fail(WIN_INSUFFICIENT_BUFFER);
}

static int32_t get_fact(uint32_t locale, uint32_t which, void *buffer, int32_t capacity)
{
    enum { LANGUAGE = 1, DEFAULT_LANGUAGE = 9, LATER = 0x1000 };
    uint32_t index = (uint16_t)which;
    const char *fact = index < COUNT_OF(basic_facts)           ? basic_facts[index]
                       : index - LATER < COUNT_OF(later_facts) ? later_facts[index - LATER]
                                                               : NULL;
    if (!is_known(locale) || !fact)
        return win_fail(fact ? WIN_INVALID_PARAMETER : WIN_INVALID_FLAGS);
    if (!(which & GIVES_NUMBER))
        return give_with_terminator(buffer, capacity, fact);
    PACK(capacity ? buffer : NULL, "i", strtoul(fact, NULL, index == LANGUAGE || index == DEFAULT_LANGUAGE ? 16 : 10));
    return (int32_t)(sizeof(uint32_t) / call_unit_size());
}

static uint32_t locale_named(const char *name)
{
    return !name || !*name || *name == '!' || text_equal_ignoring_case(name, "en-US")
               ? US_ENGLISH
               : (uint32_t)win_fail(WIN_INVALID_PARAMETER);
}
static int32_t get_named_fact(const char *name, uint32_t which, void *buffer, int32_t capacity)
{
    return locale_named(name) ? get_fact(US_ENGLISH, which, buffer, capacity) : 0;
}
static int32_t get_name(void *buffer, int32_t capacity) { return give_with_terminator(buffer, capacity, "en-US"); }

static WinBool get_languages(uint32_t flags, uint32_t *count, char16_t *buffer, uint32_t *capacity)
{
    enum { AS_NUMBERS = 4 };
    const char16_t *list = flags & AS_NUMBERS ? u"0409\0" : u"en-US\0";
    uint32_t given = *capacity;
    *count = 1;
    *capacity = (uint32_t)utf16_length(list) + 2;
    return !buffer || (given >= *capacity ? memcpy(buffer, list, *capacity * sizeof *list) != NULL
                                          : win_fail(WIN_INSUFFICIENT_BUFFER));
}

// Any other language falls back to the one that there is.
static WinBool set_languages(UNUSED uint32_t flags, const char16_t *list, void *count)
{
    return PACK(count, "i", list && *list), true;
}

static WinBool enumerate_calendars(const void *callback, uint32_t locale, UNUSED uint32_t calendar, uint32_t which)
{
    static const char *const facts[] = { [1] = "1", "Gregorian Calendar", "0", "A.D." };
    if (!is_known(locale) || which >= COUNT_OF(facts) || !facts[which])
        return win_fail(WIN_INVALID_FLAGS);
    void *text = call_copy_text(facts[which]);
    GUEST_CALL(callback, (uintptr_t)text);
    return guest_free(text), true;
}

typedef VECTOR(uint32_t) SortKey;

// Letters decide first, then accents, then case, and last the hyphens and apostrophes that a word may have in it.
static SortKey sort_key(const char *text, uint32_t flags)
{
    enum { LETTERS, ACCENTS, CASES, JOINERS, LEVELS, DIGIT_RANK = 1 << 22, LETTER_RANK = 2 << 22 };
    size_t size = 0;
    uint8_t *split = u8_normalize(UNINORM_NFD, (const uint8_t *)text, strlen(text), NULL, &size);
    SortKey key = { 0 };
    for (int level = 0; level < LEVELS; level++) {
        for (size_t at = 0; at < size;) {
            ucs4_t c;
            at += (size_t)u8_mbtouc(&c, split + at, size - at);
            bool is_accent = uc_combining_class(c), is_joiner = (c == '-' || c == '\'') && !(flags & AS_STRING),
                 is_base = !is_accent && !is_joiner;
            if (!is_accent && !uc_is_alnum(c) && (flags & IGNORES_SYMBOLS))
                continue;
            uint32_t weight = level == LETTERS   ? is_base * (uc_tolower(c) + (uc_is_alpha(c)   ? LETTER_RANK
                                                                               : uc_is_digit(c) ? DIGIT_RANK
                                                                                                : 0))
                              : level == ACCENTS ? !(flags & IGNORES_ACCENTS) * (is_accent ? c : is_base)
                              : level == CASES   ? (is_base && !(flags & IGNORES_CASE)) * (1u + uc_is_upper(c))
                                                 : is_joiner * ((uint32_t)at << 8 | c);
            if (weight)
                VECTOR_PUSH(call_arena(), key, weight);
        }
        VECTOR_PUSH(call_arena(), key, 0);
    }
    free(split);
    return key;
}

static int32_t compare(UNUSED uintptr_t locale, uint32_t flags, const void *a, int32_t a_count, const void *b,
                       int32_t b_count)
{
    if (!a || !b)
        return win_fail(WIN_INVALID_PARAMETER);
    SortKey x = sort_key(call_decode(a, a_count), flags), y = sort_key(call_decode(b, b_count), flags);
    int order = u32_cmp2(x.items, x.count, y.items, y.count);
    return EQUAL + (order > 0) - (order < 0);
}

static int32_t compare_ordinally(const char16_t *a, int32_t a_count, const char16_t *b, int32_t b_count,
                                 WinBool ignores_case)
{
    size_t a_length = call_length(a, a_count), b_length = call_length(b, b_count);
    int order = 0;
    for (size_t i = 0; !order && i < min_size(a_length, b_length); i++)
        order = ignores_case ? (int)(uc_toupper(a[i]) - uc_toupper(b[i])) : a[i] - b[i];
    return order ? EQUAL + (order > 0) - (order < 0) : EQUAL + (a_length > b_length) - (a_length < b_length);
}

static int32_t compare_terminated(const void *a, const void *b)
{
    return compare(0, 0, a ?: u"", -1, b ?: u"", -1) - EQUAL;
}
static int32_t compare_ignoring_case(const void *a, const void *b)
{
    return compare(0, IGNORES_CASE, a ?: u"", -1, b ?: u"", -1) - EQUAL;
}

const Api locale_apis[] = {
    API("GetThreadLocale", "i", current_locale),
    API("GetUserDefaultLCID", "i", current_locale),
    API("GetSystemDefaultLCID", "i", current_locale),
    API("GetUserDefaultLangID", "i", current_locale),
    API("GetSystemDefaultLangID", "i", current_locale),
    API("GetUserDefaultUILanguage", "i", current_locale),
    API("GetSystemDefaultUILanguage", "i", current_locale),
    API("GetThreadUILanguage", "i", current_locale),
    API("GetThreadPreferredUILanguages", "iippp", get_languages),
    API("GetUserPreferredUILanguages", "iippp", get_languages),
    API("SetThreadPreferredUILanguages", "iipp", set_languages),
    API("SetThreadLocale", "ii", is_known),
    API("IsValidLocale", "iii", is_known),
    API("GetLocaleInfo*", "iiipi", get_fact),
    WIDE("GetLocaleInfoEx", "isipi", get_named_fact),
    WIDE("LocaleNameToLCID", "isi", locale_named),
    WIDE("GetUserDefaultLocaleName", "ipi", get_name),
    API("EnumCalendarInfo*", "ipiii", enumerate_calendars),
    API("CompareString*", "iiipipi", compare),
    WIDE("CompareStringEx", "ipipipippp", compare),
    WIDE("CompareStringOrdinal", "ipipii", compare_ordinally),
    API("lstrcmp*", "ipp", compare_terminated),
    API("lstrcmpi*", "ipp", compare_ignoring_case),
    END_OF_APIS,
};
