// What every file needs: integer types, assertions and a few arithmetic helpers.
#pragma once
#include <assert.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>
#include <uchar.h>

#define COUNT_OF(array) (sizeof(array) / sizeof((array)[0]))
#define LIKELY(condition) __builtin_expect(!!(condition), 1)
#define UNLIKELY(condition) __builtin_expect(!!(condition), 0)
#define UNUSED __attribute__((unused))
#define NORETURN __attribute__((noreturn))
#define NOINLINE __attribute__((noinline))
#define PRINTF(format_index) __attribute__((format(printf, format_index, (format_index) + 1)))

#define KB ((size_t)1 << 10)
#define MB ((size_t)1 << 20)
#define GB ((size_t)1 << 30)

// Lazily computed values are written once with PUBLISH and read without a lock through OBSERVE.
#define PUBLISH(place, value) __atomic_store_n(&(place), (value), __ATOMIC_RELEASE)
#define OBSERVE(place) __atomic_load_n(&(place), __ATOMIC_ACQUIRE)

#define SWAP(a, b)                   \
    do {                             \
        __typeof__(a) swapped = (a); \
        (a) = (b);                   \
        (b) = swapped;               \
    } while (0)

// Ends the process with one line. For bugs of ours and exhausted resources; bad input is an Error.
NORETURN PRINTF(1) void fatal(const char *format, ...);

#define ASSERT(condition) \
    (CLOISTER_CHECKED && !(condition) ? fatal("%s:%d: %s", __FILE__, __LINE__, #condition) : (void)0)
#define UNREACHABLE() fatal("%s:%d: unreachable", __FILE__, __LINE__)

static inline size_t align_up(size_t value, size_t alignment) { return (value + alignment - 1) & ~(alignment - 1); }
static inline size_t min_size(size_t a, size_t b) { return a < b ? a : b; }
static inline size_t max_size(size_t a, size_t b) { return a > b ? a : b; }
static inline bool fits_int8(int64_t value) { return value == (int8_t)value; }
static inline bool fits_int32(int64_t value) { return value == (int32_t)value; }
static inline bool text_equal(const char *a, const char *b) { return a[0] == b[0] && strcmp(a, b) == 0; }
static inline bool text_starts_with(const char *text, const char *prefix)
{
    return strncmp(text, prefix, strlen(prefix)) == 0;
}

#define DEFINE_UNALIGNED(bits)                                  \
    static inline uint##bits##_t read_u##bits(const void *from) \
    {                                                           \
        uint##bits##_t value;                                   \
        memcpy(&value, from, sizeof value);                     \
        return value;                                           \
    }                                                           \
    static inline void write_u##bits(void *to, uint##bits##_t value) { memcpy(to, &value, sizeof value); }
DEFINE_UNALIGNED(16)
DEFINE_UNALIGNED(32)
DEFINE_UNALIGNED(64)
#undef DEFINE_UNALIGNED

// Zeroed malloc memory. Running out of it is fatal.
void *memory_new(size_t size);
char *memory_copy_text(const char *text);
void *memory_resize(void *memory, size_t size);
