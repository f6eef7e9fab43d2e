#include "interop/ole.h"
#include "vm/exception.h"
#include <math.h>

// Days are counted from 30 December 1899, and the fraction is the time of day even before that.
enum { EPOCH_DAY = 693593, YEAR_100 = -657434, YEAR_10000 = 2958466 };
enum { TICKS_PER_MILLISECOND = 10000, MILLISECONDS_PER_DAY = 86400000 };
#define TICKS_PER_DAY ((int64_t)TICKS_PER_MILLISECOND * MILLISECONDS_PER_DAY)
#define TICKS_MASK (UINT64_MAX >> 2)

void ole_store_date(const void *date_time, void *date)
{
    int64_t ticks = (int64_t)(read_u64(date_time) & TICKS_MASK);
    ticks -= ticks < TICKS_PER_DAY ? 0 : EPOCH_DAY * TICKS_PER_DAY; // a bare time of day falls on the epoch
    if (ticks < YEAR_100 * TICKS_PER_DAY)
        return (void)throw_new(ERROR_OVERFLOW, "Not a legal OleAut date.");
    int64_t milliseconds = ticks / TICKS_PER_MILLISECOND, before_midnight = -milliseconds % MILLISECONDS_PER_DAY;
    if (before_midnight > 0)
        milliseconds -= 2 * (MILLISECONDS_PER_DAY - before_midnight);
    memcpy(date, &(double){ (double)milliseconds / MILLISECONDS_PER_DAY }, sizeof(double));
}

void ole_load_date(void *date_time, const void *date)
{
    double days;
    memcpy(&days, date, sizeof days);
    bool is_in_range = days > YEAR_100 - 1 && days < YEAR_10000;
    int64_t milliseconds = is_in_range ? llround(days * MILLISECONDS_PER_DAY) : 0;
    if (milliseconds < 0)
        milliseconds -= 2 * (milliseconds % MILLISECONDS_PER_DAY);
    if (!is_in_range || milliseconds >= (int64_t)YEAR_10000 * MILLISECONDS_PER_DAY)
        return (void)throw_new(ERROR_ARGUMENT, "Not a legal OleAut date.");
    write_u64(date_time, (uint64_t)(milliseconds * TICKS_PER_MILLISECOND + EPOCH_DAY * TICKS_PER_DAY));
}

enum { CURRENCY_SCALE = 4, NEGATIVE = 0x80 };

typedef struct {
    uint16_t unused;
    uint8_t scale, sign;
    uint32_t high;
    uint64_t low;
} Decimal;

void ole_store_currency(const void *decimal, void *currency)
{
    Decimal value;
    memcpy(&value, decimal, sizeof value);
    unsigned __int128 units = (unsigned __int128)value.high << 64 | value.low, divisor = 1;
    for (int scale = value.scale; scale < CURRENCY_SCALE; scale++)
        units *= 10;
    for (int scale = value.scale; scale > CURRENCY_SCALE && divisor <= units * 10; scale--)
        divisor *= 10;
    unsigned __int128 twice_remainder = units % divisor * 2;
    units /= divisor;
    units += twice_remainder > divisor || (twice_remainder == divisor && units % 2); // a tie goes to the even one
    bool is_negative = value.sign & NEGATIVE;
    if (units > (uint64_t)INT64_MAX + is_negative)
        return (void)throw_new(ERROR_OVERFLOW, "Value was either too large or too small for a Currency.");
    write_u64(currency, is_negative ? -(uint64_t)units : (uint64_t)units);
}

void ole_load_currency(void *decimal, const void *currency)
{
    uint64_t units = read_u64(currency);
    bool is_negative = (int64_t)units < 0;
    Decimal value = { .scale = CURRENCY_SCALE,
                      .sign = is_negative ? NEGATIVE : 0,
                      .low = is_negative ? -units : units };
    for (; value.scale && value.low % 10 == 0; value.scale--)
        value.low /= 10;
    memcpy(decimal, &value, sizeof value);
}
