// The operating system: address space, files, time, futexes and the limits of the process.
#pragma once
#include "base/error.h"
#include <pthread.h>

// Zeroed, readable and writable address space that costs memory only where it is touched. NULL if there is none.
void *os_try_reserve(size_t size);
void *os_reserve(size_t size);
void os_release(void *memory, size_t size);
// Gives the pages back. They read as zero afterwards.
void os_discard(void *memory, size_t size);

typedef struct {
    const uint8_t *data;
    size_t size;
} Bytes;

// Maps a file privately: writes stay in this process.
[[nodiscard]] bool os_map_file(const char *path, Bytes *out, Error *err);
// The same, with the stamp of the very file that was mapped.
[[nodiscard]] bool os_map_stamped_file(const char *path, Bytes *out, uint64_t *stamp, Error *err);
// Opens /dev/null for any that is closed, lest a file take its place and get what is printed.
void os_fill_standard_streams(void);
bool os_is_file(const char *path);
// Changes whenever the file does, even if its size and modification time are kept. Zero if there is no such file.
uint64_t os_file_stamp(const char *path);
struct stat;
uint64_t os_stamp_of(const struct stat *status);
// File times are coarse, so a stamp is sure to show the next change only once the last is a little way in the past.
bool os_file_has_settled(const struct stat *status);
void os_await_settling(const char *path);

uint64_t os_nanoseconds(void);
uint32_t os_processor_count(void);
// What programs are told of the processor. DOTNET_EnableAVX2=0 turns the first off.
bool os_uses_avx2(void);
bool os_has_aes(void);
// Physical memory, or the control group's limit when that is lower.
size_t os_memory_limit(void);
// Under `ulimit -v`, how many times each large reservation must be halved to leave room for the rest. Otherwise zero.
unsigned os_address_shift(void);
// The number in an environment variable, or `otherwise` when it is unset.
uint64_t os_setting(const char *name, uint64_t otherwise);

// Starts a thread of the runtime's own, which takes no signals.
[[nodiscard]] bool os_start_helper(pthread_t *thread, size_t stack_size, void *(*run)(void *), void *argument);

enum { WAIT_FOREVER = -1 };
// Sleeps while *word == expected. May wake for no reason. Both preserve errno.
void os_futex_wait(uint32_t *word, uint32_t expected, int64_t timeout_nanoseconds);
void os_futex_wake_all(uint32_t *word);
// Acts as a full fence on every thread of the process, so that their fast paths need none.
void os_fence_all_threads(void);

// The lowest address of the calling thread's stack that recursive C code may use; 0 means no limit.
extern _Thread_local uintptr_t os_stack_floor;
static inline bool os_stack_has_room(void) { return (uintptr_t)__builtin_frame_address(0) > os_stack_floor; }
