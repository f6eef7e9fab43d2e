// The C runtime's memory, strings, characters and sorting. Its locale is always "C", and its multibyte text UTF-8.
#include "win32/crt.h"
#include "win32/memory.h"
#include "win32/text.h"
#include "win32/thread.h"
#include <unicase.h>
#include <unistr.h>

enum {
    UPPER = 1,
    LOWER = 2,
    DIGIT = 4,
    SPACE = 8,
    PUNCTUATION = 0x10,
    CONTROL = 0x20,
    BLANK = 0x40,
    HEX = 0x80,
    LETTER = 0x100
};

static void *allocate_items(size_t count, size_t size)
{
    return __builtin_mul_overflow(count, size, &size) ? (errno = ENOMEM, NULL) : guest_allocate_zeroed(size);
}
static void *reallocate(void *memory, size_t size)
{
    return memory && !size ? (guest_free(memory), NULL) : guest_reallocate(memory, size);
}

static void *allocate_aligned(size_t size, size_t alignment)
{
    alignment = max_size(alignment, sizeof(void *));
    uint8_t *block = __builtin_popcountll(alignment) == 1 && size < SIZE_MAX / 2 ? guest_allocate(size + alignment)
                                                                                 : (errno = EINVAL, NULL);
    void **aligned = (void **)align_up((uintptr_t)block + 1, alignment);
    return block ? (aligned[-1] = block, aligned) : NULL;
}

static void free_aligned(void **memory) { guest_free(memory ? memory[-1] : NULL); }
static size_t bytes_of(const void *text) { return (call_length(text, -1) + 1) * call_unit_size(); }
static void *duplicate(const void *text) { return text ? guest_copy(text, bytes_of(text)) : NULL; }
static void *to_upper(void *text) { return call_change_case(text, call_length(text, -1), true), text; }
static void *to_lower(void *text) { return call_change_case(text, call_length(text, -1), false), text; }
static char *next_token(char *text, const char *separators)
{
    return strtok_r(text, separators, &win_thread->crt_token);
}

static int32_t copy_some_safely(void *to, size_t capacity, const void *from, intptr_t most)
{
    enum { TRUNCATED = 80 };
    size_t unit = call_unit_size(), count = 0;
    while (count < (size_t)most && unit_at(from, count, unit))
        count++;
    size_t kept = count < capacity ? count : most < 0 ? capacity - 1 : 0;
    if (capacity)
        unit_set(memmove(to, from, kept * unit), kept, unit, 0);
    return count < capacity ? 0 : most < 0 ? TRUNCATED : (errno = ERANGE);
}

static int32_t copy_safely(void *to, size_t capacity, const void *from)
{
    return copy_some_safely(to, capacity, from, INTPTR_MAX);
}

static int32_t append_safely(uint8_t *to, size_t capacity, const void *from)
{
    size_t length = min_size(call_length(to, -1), capacity);
    return copy_safely(to + length * call_unit_size(), capacity - length, from);
}

static int32_t move_safely(void *to, size_t capacity, const void *from, size_t size)
{
    return size <= capacity ? (memmove(to, from, size), 0) : (errno = ERANGE);
}

static int32_t compare_wide(const char16_t *a, const char16_t *b, size_t most, bool ignores_case)
{
    for (int order; most--; a++, b++)
        if ((order = ignores_case ? (int)(uc_tolower(*a) - uc_tolower(*b)) : *a - *b) || !*a)
            return (order > 0) - (order < 0);
    return 0;
}

static int32_t wide_compare(const char16_t *a, const char16_t *b) { return compare_wide(a, b, SIZE_MAX, false); }
static int32_t wide_compare_some(const char16_t *a, const char16_t *b, size_t most)
{
    return compare_wide(a, b, most, false);
}
static int32_t wide_match(const char16_t *a, const char16_t *b) { return compare_wide(a, b, SIZE_MAX, true); }
static int32_t wide_match_some(const char16_t *a, const char16_t *b, size_t most)
{
    return compare_wide(a, b, most, true);
}
static const char16_t *wide_find(const char16_t *text, uint32_t unit) { return u16_strchr(text, (char16_t)unit); }
static const char16_t *wide_find_last(const char16_t *text, uint32_t unit) { return u16_strrchr(text, (char16_t)unit); }

// Windows gives only the sign, and programs have come to compare with it.
#define DEFINE_SIGN(name, function)                                        \
    static int32_t name(const void *a, const void *b, UNUSED size_t count) \
    {                                                                      \
        int order = function;                                              \
        return (order > 0) - (order < 0);                                  \
    }
DEFINE_SIGN(compare_text, strcmp(a, b))
DEFINE_SIGN(compare_bytes, memcmp(a, b, count))

static size_t narrow(char *out, const char16_t *text, size_t capacity)
{
    SCOPED_TEXT(utf8);
    text_add_utf16(&utf8, text, utf16_length(text));
    if (out)
        memcpy(out, text_string(&utf8), min_size(utf8.length + 1, capacity));
    return out ? min_size(utf8.length, capacity) : utf8.length;
}

static size_t widen(char16_t *out, const char *text, size_t capacity)
{
    const char16_t *wide = arena_utf16(call_arena(), text);
    if (out)
        memcpy(out, wide, min_size(utf16_length(wide) + 1, capacity) * sizeof *out);
    return out ? min_size(utf16_length(wide), capacity) : utf16_length(wide);
}

static uint32_t narrow_class(uint32_t c)
{
    return c < 0x80 ? character_class(c) & ~(c == '\t' ? BLANK | 0x200u : 0x200u) : 0;
}
static int32_t is_of_class(uint32_t c, uint32_t classes)
{
    return (int32_t)((call_unit_size() == 1 ? narrow_class(c) : character_class((char16_t)c)) & classes);
}
static uint32_t wide_upper(uint32_t c) { return uc_toupper((char16_t)c); }
static uint32_t wide_lower(uint32_t c) { return uc_tolower((char16_t)c); }

#define CLASSES(X) /* name, classes */                                                                                     \
    X(upper, UPPER) X(lower, LOWER) X(digit, DIGIT) X(space, SPACE) X(punct, PUNCTUATION) X(cntrl, CONTROL) X(xdigit, HEX) \
            X(alpha, LETTER) X(alnum, LETTER | DIGIT) X(graph, LETTER | DIGIT | PUNCTUATION)                               \
                                                                   X(print, LETTER | DIGIT | PUNCTUATION | BLANK)
#define DEFINE_TEST(name, classes) \
    static int32_t is_##name(uint32_t c) { return is_of_class(c, classes); }
CLASSES(DEFINE_TEST)
#define TEST_ROWS(name, classes) LIBC("is" #name, "ii", "is" #name), WIDE("isw" #name, "ii", is_##name),

static void fill_classes(void *pointer)
{
    uint16_t *table = (uint16_t *)guest_new(257 * sizeof *table) + 1; // EOF comes first
    for (uint32_t c = 0; c < 256; c++)
        table[c] = (uint16_t)narrow_class(c);
    pointer_set(pointer, 0, table);
}

static void fill_conventions(uint8_t *out)
{
    enum { TEXTS = 10, NUMBERS = 8 };
    char *point = guest_copy(".", 2);
    for (size_t i = 0; i < TEXTS; i++)
        pointer_set(out, i, point + (i > 0));
    memset(out + TEXTS * word_size, INT8_MAX, NUMBERS);
}

CRT_VARIABLE(class_table, 8, fill_classes(fresh))
CRT_VARIABLE(conventions, 160, fill_conventions(fresh))
CRT_VARIABLE(longest_character, 4, write_u32(fresh, 1))
CRT_VARIABLE(locale_name, 4, memcpy(fresh, "C", 1)) // in either width
static void *classes(void) { return pointer_get(class_table(), 0); }
static int32_t one(void) { return 1; }
static int32_t no_code_page(void) { return 0; }
static void *set_locale(UNUSED int32_t category, const char *name)
{
    return !name || !*name || text_equal(name, "C") ? locale_name() : NULL;
}

static void give_end(void *out, const uint8_t *text, const char *utf8, const char *end)
{
    PACK(out, "p", (uintptr_t)text + (size_t)(end - utf8) * call_unit_size());
}

#define DEFINE_PARSER(Result, name, parse)                               \
    static Result name(const void *text, void *end_out, UNUSED int base) \
    {                                                                    \
        char *utf8 = (char *)call_decode(text, -1), *end;                \
        Result value = parse;                                            \
        return give_end(end_out, text, utf8, end), value;                \
    }
DEFINE_PARSER(int64_t, parse_signed_64, strtoll(utf8, &end, base))
DEFINE_PARSER(uint64_t, parse_unsigned_64, strtoull(utf8, &end, base))
DEFINE_PARSER(double, parse_real, strtod(utf8, &end))

static int32_t parse_signed(const void *text, void *end, int base)
{
    int64_t value = parse_signed_64(text, end, base);
    return fits_int32(value) ? (int32_t)value : (errno = ERANGE, value < 0 ? INT32_MIN : INT32_MAX);
}

static uint32_t parse_unsigned(const void *text, void *end, int base)
{
    int64_t value = parse_signed_64(text, end, base);
    return value >= -(int64_t)UINT32_MAX && value <= UINT32_MAX ? (uint32_t)value : (errno = ERANGE, UINT32_MAX);
}

static int64_t to_integer(const void *text) { return parse_signed_64(text, NULL, 10); }
static double to_real(const void *text) { return parse_real(text, NULL, 0); }

static void *write_number(uint64_t magnitude, bool is_negative, void *out, uint32_t base)
{
    char digits[66], *start = digits + sizeof digits;
    for (*--start = 0; base >= 2 && base <= 36 && (magnitude || !*start); magnitude /= base)
        *--start = "0123456789abcdefghijklmnopqrstuvwxyz"[magnitude % base];
    if (is_negative)
        *--start = '-';
    return call_give_part(out, sizeof digits, start), out;
}

static void *write_unsigned_64(uint64_t value, void *out, uint32_t base)
{
    return write_number(value, false, out, base);
}
static void *write_signed_64(int64_t value, void *out, uint32_t base)
{
    return value < 0 && base == 10 ? write_number(-(uint64_t)value, true, out, base)
                                   : write_unsigned_64((uint64_t)value, out, base);
}
static void *write_unsigned(uint32_t value, void *out, uint32_t base) { return write_unsigned_64(value, out, base); }
static void *write_signed(int32_t value, void *out, uint32_t base)
{
    return base == 10 ? write_signed_64(value, out, base) : write_unsigned((uint32_t)value, out, base);
}

// The C library's qsort compares only the items themselves, so the guest can reach them.
static int ask_order(const void *a, const void *b, void *function)
{
    return (int32_t)GUEST_CALL(function, (uintptr_t)a, (uintptr_t)b);
}
static void sort(void *items, size_t count, size_t size, void *compare)
{
    qsort_r(items, count, size, ask_order, compare);
}

static void *search(const void *key, uint8_t *items, size_t count, size_t size, void *compare)
{
    while (count) {
        uint8_t *middle = items + count / 2 * size;
        int order = ask_order(key, middle, compare);
        if (!order)
            return middle;
        items = order > 0 ? middle + size : items;
        count = (count - (order > 0)) / 2;
    }
    return NULL;
}

// Programs rely on Microsoft's sequence.
static int32_t next_random(void)
{
    return (win_thread->crt_random = win_thread->crt_random * 214013 + 2531011) >> 16 & 0x7FFF;
}
static void seed_random(uint32_t seed) { win_thread->crt_random = seed; }

#define SAME(name, signature) LIBC(name, signature, name)

const Api crt_string_apis[] = {
    API("malloc", "pp", guest_allocate),
    API("calloc", "ppp", allocate_items),
    API("realloc", "ppp", reallocate),
    API("free", "vp", guest_free),
    API("_msize", "pp", guest_size),
    API("_aligned_malloc", "ppp", allocate_aligned),
    API("_aligned_free", "vp", free_aligned),
    LIBC("memcpy", "pppp", "memmove"), // which Microsoft's is
    SAME("memmove", "pppp"),
    SAME("memset", "ppip"),
    SAME("memchr", "ppip"),
    API("memcmp", "ippp", compare_bytes),
    API("memcpy_s", "ipppp", move_safely),
    API("memmove_s", "ipppp", move_safely),
    SAME("strlen", "pp"),
    SAME("strnlen", "ppp"),
    SAME("strcpy", "ppp"),
    SAME("strncpy", "pppp"),
    SAME("strcat", "ppp"),
    SAME("strncat", "pppp"),
    SAME("strchr", "ppi"),
    SAME("strrchr", "ppi"),
    SAME("strstr", "ppp"),
    SAME("strspn", "ppp"),
    SAME("strcspn", "ppp"),
    SAME("strpbrk", "ppp"),
    SAME("strncmp", "ippp"),
    SAME("toupper", "ii"),
    SAME("tolower", "ii"),
    API("strcmp", "ipp", compare_text),
    API("strcoll", "ipp", compare_text),
    LIBC("_stricmp", "ipp", "strcasecmp"),
    LIBC("_strcmpi", "ipp", "strcasecmp"),
    LIBC("_strnicmp", "ippp", "strncasecmp"),
    API("strtok", "ppp", next_token),
    API("_strdup", "pp", duplicate),
    WIDE("_wcsdup", "pp", duplicate),
    API("_strupr", "pp", to_upper),
    WIDE("_wcsupr", "pp", to_upper),
    API("_strlwr", "pp", to_lower),
    WIDE("_wcslwr", "pp", to_lower),
    API("strcpy_s", "ippp", copy_safely),
    WIDE("wcscpy_s", "ippp", copy_safely),
    API("strncpy_s", "ippph", copy_some_safely),
    WIDE("wcsncpy_s", "ippph", copy_some_safely),
    API("strcat_s", "ippp", append_safely),
    WIDE("wcscat_s", "ippp", append_safely),
    API("wcslen", "pp", u16_strlen),
    API("wcsnlen", "ppp", u16_strnlen),
    API("wcscpy", "ppp", u16_strcpy),
    API("wcsncpy", "pppp", u16_strncpy),
    API("wcscat", "ppp", u16_strcat),
    API("wcsncat", "pppp", u16_strncat),
    API("wcsstr", "ppp", u16_strstr),
    API("wcsspn", "ppp", u16_strspn),
    API("wcscspn", "ppp", u16_strcspn),
    API("wcspbrk", "ppp", u16_strpbrk),
    API("wcschr", "ppi", wide_find),
    API("wcsrchr", "ppi", wide_find_last),
    API("wcscmp", "ipp", wide_compare),
    API("wcsncmp", "ippp", wide_compare_some),
    API("_wcsicmp", "ipp", wide_match),
    API("_wcsnicmp", "ippp", wide_match_some),
    API("wcstombs", "pppp", narrow),
    API("mbstowcs", "pppp", widen),
    API("towupper", "ii", wide_upper),
    API("towlower", "ii", wide_lower),
    API("_isctype", "iii", is_of_class),
    WIDE("iswctype", "iii", is_of_class),
    API("_pctype", "=", class_table),
    API("__p__pctype", "p", class_table),
    API("__pctype_func", "p", classes),
    API("localeconv", "p", conventions),
    API("__mb_cur_max", "=", longest_character),
    API("__p___mb_cur_max", "p", longest_character),
    API("___mb_cur_max_func", "i", one),
    API("___lc_codepage_func", "i", no_code_page),
    API("setlocale", "pis", set_locale),
    WIDE("_wsetlocale", "pis", set_locale),
    API("strtol", "ippi", parse_signed),
    WIDE("wcstol", "ippi", parse_signed),
    API("strtoul", "ippi", parse_unsigned),
    WIDE("wcstoul", "ippi", parse_unsigned),
    API("strtoll", "qppi", parse_signed_64),
    API("_strtoi64", "qppi", parse_signed_64),
    API("strtoull", "qppi", parse_unsigned_64),
    API("_strtoui64", "qppi", parse_unsigned_64),
    API("strtod", "dpp", parse_real),
    WIDE("wcstod", "dpp", parse_real),
    API("atoi", "ip", to_integer),
    API("atol", "ip", to_integer),
    API("_atoi64", "qp", to_integer),
    WIDE("_wtoi", "ip", to_integer),
    API("atof", "dp", to_real),
    API("_itoa", "pipi", write_signed),
    API("_ltoa", "pipi", write_signed),
    WIDE("_itow", "pipi", write_signed),
    API("_ultoa", "pipi", write_unsigned),
    WIDE("_ultow", "pipi", write_unsigned),
    API("_i64toa", "pqpi", write_signed_64),
    API("_ui64toa", "pqpi", write_unsigned_64),
    SAME("abs", "ii"),
    LIBC("labs", "ii", "abs"),
    API("qsort", "vpppp", sort),
    API("bsearch", "pppppp", search),
    API("rand", "i", next_random),
    API("srand", "vi", seed_random),
    CLASSES(TEST_ROWS) END_OF_APIS,
};
