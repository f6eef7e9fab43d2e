// The C runtime's time. Its struct tm is the first nine members of Linux's.
#include "win32/crt.h"
#include "win32/memory.h"
#include "win32/thread.h"
#include <time.h>

enum { CALENDAR_SIZE = 9 * sizeof(int) };

static struct tm calendar_in(const void *guest)
{
    struct tm calendar = { 0 };
    memcpy(&calendar, guest, CALENDAR_SIZE);
    return calendar;
}

static void *to_calendar(int64_t seconds, void *out, bool is_local)
{
    struct tm calendar;
    return (is_local ? localtime_r : gmtime_r)(&seconds, &calendar)
               ? memcpy(out ?: win_thread->crt_calendar, &calendar, CALENDAR_SIZE)
               : NULL;
}

static int64_t from_calendar(void *guest, bool is_local)
{
    struct tm calendar = calendar_in(guest);
    time_t seconds = (is_local ? mktime : timegm)(&calendar);
    return memcpy(guest, &calendar, CALENDAR_SIZE), seconds;
}

static int64_t from_local(void *guest) { return from_calendar(guest, true); }
static int64_t from_universal(void *guest) { return from_calendar(guest, false); }

// A # asks for no leading zeroes, which the C library spells with a minus.
static size_t format_calendar(void *buffer, size_t capacity, const char *given, const void *guest)
{
    char *format = arena_copy_text(call_arena(), given), text[4 * KB] = "";
    for (char *at = format; (at = strchr(at, '%')) && at[1]; at += 2)
        at[1] = at[1] == '#' ? '-' : at[1];
    struct tm calendar = calendar_in(guest), zoned = calendar;
    mktime(&zoned);
    calendar.tm_zone = zoned.tm_zone, calendar.tm_gmtoff = zoned.tm_gmtoff;
    size_t length = strftime(text, sizeof text, format, &calendar) ? call_give_text(buffer, capacity, text)
                                                                   : call_give_part(buffer, capacity, "");
    return length < capacity ? length : 0;
}

static void *calendar_text(const void *guest)
{
    return guest && format_calendar(win_thread->crt_text, sizeof win_thread->crt_text, "%a %b %d %T %Y\n", guest)
               ? win_thread->crt_text
               : NULL;
}

static int32_t milliseconds_so_far(void)
{
    struct timespec now;
    clock_gettime(CLOCK_REALTIME, &now);
    return (int32_t)((file_time_from(now) - process_start_time) / 10000);
}

CRT_VARIABLE(zone_offset, 4, (tzset(), write_u32(fresh, (uint32_t)timezone)))
CRT_VARIABLE(has_daylight_saving, 4, (tzset(), write_u32(fresh, (uint32_t)daylight)))

#define WIDTHS(X) /* suffix, layout, size */ X(, "p", word_size) X(32, "i", 4) X(64, "q", 8)
#define DEFINE_WIDTH(suffix, layout, size)                                                                         \
    static int64_t seconds_##suffix(const void *time)                                                              \
    {                                                                                                              \
        return (size) == 4 ? (int32_t)read_u32(time) : (int64_t)read_u64(time);                                    \
    }                                                                                                              \
    static int64_t now_##suffix(void *out)                                                                         \
    {                                                                                                              \
        time_t now = time(NULL);                                                                                   \
        return PACK(out, layout, (uint64_t)now), now;                                                              \
    }                                                                                                              \
    static void *local_##suffix(const void *time) { return to_calendar(seconds_##suffix(time), NULL, true); }      \
    static void *universal_##suffix(const void *time) { return to_calendar(seconds_##suffix(time), NULL, false); } \
    static int32_t local_into_##suffix(void *out, const void *time)                                                \
    {                                                                                                              \
        return to_calendar(seconds_##suffix(time), out, true) ? 0 : EINVAL;                                        \
    }                                                                                                              \
    static int32_t universal_into_##suffix(void *out, const void *time)                                            \
    {                                                                                                              \
        return to_calendar(seconds_##suffix(time), out, false) ? 0 : EINVAL;                                       \
    }                                                                                                              \
    static void *text_##suffix(const void *time) { return calendar_text(local_##suffix(time)); }
WIDTHS(DEFINE_WIDTH)

#define WIDTH_ROWS(prefix, suffix)                                                                         \
    API(prefix "time" #suffix, "qp", now_##suffix), API(prefix "localtime" #suffix, "pp", local_##suffix), \
        API(prefix "gmtime" #suffix, "pp", universal_##suffix),                                            \
        API(prefix "localtime" #suffix "_s", "ipp", local_into_##suffix),                                  \
        API(prefix "gmtime" #suffix "_s", "ipp", universal_into_##suffix),                                 \
        API(prefix "ctime" #suffix, "pp", text_##suffix), API(prefix "mktime" #suffix, "qp", from_local),  \
        API("_mkgmtime" #suffix, "qp", from_universal)

static double difference(int64_t later, int64_t earlier) { return (double)(later - earlier); }

const Api crt_time_apis[] = {
    WIDTH_ROWS("", ),
    WIDTH_ROWS("_", 32),
    WIDTH_ROWS("_", 64),
    API("difftime", "dhh", difference),
    API("_difftime64", "dqq", difference),
    API("strftime", "pppsp", format_calendar),
    WIDE("wcsftime", "pppsp", format_calendar),
    API("asctime", "pp", calendar_text),
    API("clock", "i", milliseconds_so_far),
    LIBC("_tzset", "v", "tzset"),
    API("_timezone", "=", zone_offset),
    API("__timezone", "p", zone_offset),
    API("_daylight", "=", has_daylight_saving),
    API("__daylight", "p", has_daylight_saving),
    END_OF_APIS,
};
