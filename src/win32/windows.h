// What every part of the Windows subset needs. The *guest* is the Windows code, and a *word* is as wide as its
// pointers.
#pragma once
#include "base/arena.h"
#include "base/text.h"

typedef int32_t WinBool;
typedef intptr_t WinHandle;
#define INVALID_HANDLE ((WinHandle)-1)

enum {
    WIN_SUCCESS = 0,
    WIN_INVALID_FUNCTION = 1,
    WIN_FILE_NOT_FOUND = 2,
    WIN_PATH_NOT_FOUND = 3,
    WIN_TOO_MANY_FILES = 4,
    WIN_ACCESS_DENIED = 5,
    WIN_INVALID_HANDLE = 6,
    WIN_NO_MEMORY = 8,
    WIN_NOT_SAME_DEVICE = 17,
    WIN_NO_MORE_FILES = 18,
    WIN_WRITE_PROTECTED = 19,
    WIN_GENERAL_FAILURE = 31,
    WIN_SHARING_VIOLATION = 32,
    WIN_LOCK_VIOLATION = 33,
    WIN_END_OF_FILE = 38,
    WIN_NOT_SUPPORTED = 50,
    WIN_FILE_EXISTS = 80,
    WIN_INVALID_PARAMETER = 87,
    WIN_BROKEN_PIPE = 109,
    WIN_DISK_FULL = 112,
    WIN_INSUFFICIENT_BUFFER = 122,
    WIN_INVALID_NAME = 123,
    WIN_MODULE_NOT_FOUND = 126,
    WIN_PROCEDURE_NOT_FOUND = 127,
    WIN_NEGATIVE_SEEK = 131,
    WIN_DIRECTORY_NOT_EMPTY = 145,
    WIN_ALREADY_EXISTS = 183,
    WIN_BAD_FORMAT = 193,
    WIN_VARIABLE_NOT_FOUND = 203,
    WIN_NAME_TOO_LONG = 206,
    WIN_NO_DATA = 232,
    WIN_NO_MORE_ITEMS = 259,
    WIN_NOT_OWNER = 288,
    WIN_TOO_MANY_POSTS = 298,
    WIN_MESSAGE_NOT_FOUND = 317,
    WIN_INVALID_ADDRESS = 487,
    WIN_INVALID_FLAGS = 1004,
    WIN_FILE_INVALID = 1006,
    WIN_NO_TRANSLATION = 1113,
    WIN_DLL_INIT_FAILED = 1114,
    WIN_OLD_VERSION = 1150,
    WIN_TIMEOUT = 1460,
    WIN_RESOURCE_TYPE_NOT_FOUND = 1813,
    WIN_RESOURCE_NAME_NOT_FOUND = 1814
};

// These set the thread's last error, and give 0.
int win_fail(uint32_t error);
int win_fail_errno(void);
// For the result of a system call.
static inline WinBool win_check(long result) { return result >= 0 || win_fail_errno(); }
uint32_t win_last_error(void);

extern uint32_t word_size;
static inline bool guest_is_32bit(void) { return word_size == 4; }
static inline uintptr_t word_get(const void *words, size_t index)
{
    const uint8_t *place = (const uint8_t *)words + index * word_size;
    return guest_is_32bit() ? read_u32(place) : read_u64(place);
}
static inline void word_set(void *words, size_t index, uintptr_t value)
{
    uint8_t *place = (uint8_t *)words + index * word_size;
    guest_is_32bit() ? write_u32(place, (uint32_t)value) : write_u64(place, value);
}
static inline void *pointer_get(const void *words, size_t index) { return (void *)word_get(words, index); }
static inline void pointer_set(void *words, size_t index, const void *value)
{
    word_set(words, index, (uintptr_t)value);
}

// Writes a structure, unless `out` is NULL. Its members are b, w, i and q for 1 to 8 bytes, and p for a word.
// Gives the end of the last.
void *guest_pack(void *out, const char *layout, const uint64_t *values);
#define PACK(out, layout, ...) guest_pack(out, layout, (const uint64_t[sizeof(layout)]){ __VA_ARGS__ })

// Text in the form that the current call uses: UTF-16 for a W function, and otherwise UTF-8, which is the ANSI code
// page.
size_t call_unit_size(void);
// Memory that lasts until the current call returns.
Arena *call_arena(void);
// A negative count means that it is terminated.
const char *call_decode(const void *text, int64_t count);
// Terminated. *count does not include the terminator.
const void *call_encode(const char *text, size_t *count);
// Gives the length if the text fits, and otherwise the capacity that it needs.
uint32_t call_give_text(void *buffer, size_t capacity, const char *text);
// Gives as much as fits, terminated, and its length.
uint32_t call_give_part(void *buffer, size_t capacity, const char *text);
// A copy in the process heap.
void *call_copy_text(const char *text);

// Linux's root is drive Z. A path on another drive becomes empty, which is no file.
const char *path_from_windows(Arena *arena, const char *given);
const char *path_to_windows(Arena *arena, const char *path);
// Absolute and without dots, in Windows's form. It need not exist.
const char *path_full_windows(Arena *arena, const char *given);

// In 100 ns from 1601.
struct timespec;
uint64_t file_time_from(struct timespec time);
struct timespec file_time_to(uint64_t time);
