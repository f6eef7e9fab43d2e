// Clocks and calendars.
#include "base/os.h"
#include "win32/api.h"
#include <time.h>

#define TICKS_PER_SECOND ((int64_t)10000000)
#define SECONDS_BEFORE_1970 11644473600

typedef struct {
    uint16_t year, month, weekday, day, hour, minute, second, millisecond;
} SystemTime;

uint64_t file_time_from(struct timespec time)
{
    return (uint64_t)((time.tv_sec + SECONDS_BEFORE_1970) * TICKS_PER_SECOND + time.tv_nsec / 100);
}
struct timespec file_time_to(uint64_t time)
{
    return (struct timespec){ (time_t)(time / TICKS_PER_SECOND) - SECONDS_BEFORE_1970,
                              (long)(time % TICKS_PER_SECOND) * 100 };
}

static void get_file_time(void *out)
{
    struct timespec now;
    clock_gettime(CLOCK_REALTIME, &now);
    write_u64(out, file_time_from(now));
}

static time_t seconds_now(void) { return time(NULL); }

static struct tm local_at(time_t time)
{
    struct tm local = { 0 };
    localtime_r(&time, &local);
    return local;
}

static WinBool to_calendar(const void *file_time, SystemTime *out)
{
    struct tm t;
    struct timespec time = file_time_to(read_u64(file_time));
    if ((int64_t)read_u64(file_time) < 0 || !gmtime_r(&time.tv_sec, &t))
        return win_fail(WIN_INVALID_PARAMETER);
    *out = (SystemTime){ t.tm_year + 1900, t.tm_mon + 1, t.tm_wday, t.tm_mday,
                         t.tm_hour,        t.tm_min,     t.tm_sec,  time.tv_nsec / 1000000 };
    return true;
}

static WinBool from_calendar(const SystemTime *time, void *out)
{
    struct tm t = { .tm_sec = time->second, time->minute, time->hour, time->day, time->month - 1, time->year - 1900 };
    time_t seconds = timegm(&t);
    if (time->year < 1601 || t.tm_mon != time->month - 1 || t.tm_mday != time->day || time->minute > 59 ||
        time->second > 59 || time->millisecond > 999)
        return win_fail(WIN_INVALID_PARAMETER);
    return write_u64(out, file_time_from((struct timespec){ seconds, time->millisecond * 1000000L })), true;
}

// As on Windows, these two use today's offset, whatever the date.
static WinBool to_local(const void *time, void *out)
{
    return write_u64(out, read_u64(time) + (uint64_t)(local_at(seconds_now()).tm_gmtoff * TICKS_PER_SECOND)), true;
}
static WinBool from_local(const void *time, void *out)
{
    return write_u64(out, read_u64(time) - (uint64_t)(local_at(seconds_now()).tm_gmtoff * TICKS_PER_SECOND)), true;
}

static void get_system_time(SystemTime *out)
{
    uint64_t now;
    get_file_time(&now);
    to_calendar(&now, out);
}

static void get_local_time(SystemTime *out)
{
    uint64_t now;
    get_file_time(&now);
    to_local(&now, &now);
    to_calendar(&now, out);
}

static WinBool shift_calendar(const void *zone, const SystemTime *time, SystemTime *out, int direction)
{
    uint64_t ticks;
    if (zone || !from_calendar(time, &ticks))
        return zone && win_fail(WIN_NOT_SUPPORTED);
    time_t seconds = file_time_to(ticks).tv_sec;
    ticks += (uint64_t)(direction * local_at(seconds - (direction < 0) * local_at(seconds).tm_gmtoff).tm_gmtoff *
                        TICKS_PER_SECOND);
    return to_calendar(&ticks, out);
}

static WinBool calendar_to_local(const void *zone, const SystemTime *time, SystemTime *out)
{
    return shift_calendar(zone, time, out, 1);
}
static WinBool calendar_from_local(const void *zone, const SystemTime *time, SystemTime *out)
{
    return shift_calendar(zone, time, out, -1);
}

static WinBool from_dos(uint32_t date, uint32_t time, void *out)
{
    return from_calendar(&(SystemTime){ 1980 + (date >> 9 & 127), date >> 5 & 15, 0, date & 31, time >> 11 & 31,
                                        time >> 5 & 63, (time & 31) * 2, 0 },
                         out);
}

static WinBool to_dos(const void *file_time, uint16_t *date, uint16_t *time)
{
    SystemTime t;
    if (!to_calendar(file_time, &t) || t.year < 1980 || t.year > 2107)
        return win_fail(WIN_INVALID_PARAMETER);
    *date = (uint16_t)((t.year - 1980) << 9 | t.month << 5 | t.day);
    *time = (uint16_t)(t.hour << 11 | t.minute << 5 | t.second / 2);
    return true;
}

// Today's offset, as a zone that never changes.
static uint32_t get_zone(uint8_t *out)
{
    enum { SIZE = 172, NAME_LENGTH = 32, WITHOUT_DAYLIGHT_SAVING = 0 };
    struct tm now = local_at(seconds_now());
    utf8_to_utf16(now.tm_zone, strnlen(now.tm_zone, NAME_LENGTH - 1),
                  PACK(memset(out, 0, SIZE), "i", (uint64_t)(-now.tm_gmtoff / 60)));
    return WITHOUT_DAYLIGHT_SAVING;
}

static int32_t compare(const void *a, const void *b)
{
    return (read_u64(a) > read_u64(b)) - (read_u64(a) < read_u64(b));
}
static uint64_t get_milliseconds(void) { return os_nanoseconds() / 1000000; }
static WinBool get_counter(void *out) { return write_u64(out, os_nanoseconds() / 100), true; }
static WinBool get_frequency(void *out) { return write_u64(out, TICKS_PER_SECOND), true; }

const Api time_apis[] = {
    API("GetSystemTimeAsFileTime", "vp", get_file_time),
    API("GetSystemTimePreciseAsFileTime", "vp", get_file_time),
    API("GetSystemTime", "vp", get_system_time),
    API("GetLocalTime", "vp", get_local_time),
    API("FileTimeToSystemTime", "ipp", to_calendar),
    API("SystemTimeToFileTime", "ipp", from_calendar),
    API("FileTimeToLocalFileTime", "ipp", to_local),
    API("LocalFileTimeToFileTime", "ipp", from_local),
    API("SystemTimeToTzSpecificLocalTime", "ippp", calendar_to_local),
    API("TzSpecificLocalTimeToSystemTime", "ippp", calendar_from_local),
    API("DosDateTimeToFileTime", "iiip", from_dos),
    API("FileTimeToDosDateTime", "ippp", to_dos),
    API("GetTimeZoneInformation", "ip", get_zone),
    API("CompareFileTime", "ipp", compare),
    API("GetTickCount", "i", get_milliseconds),
    API("GetTickCount64", "q", get_milliseconds),
    API("QueryPerformanceCounter", "ip", get_counter),
    API("QueryPerformanceFrequency", "ip", get_frequency),
    END_OF_APIS,
};
