#include "base/os.h"
#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <linux/futex.h>
#include <linux/membarrier.h>
#include <sched.h>
#include <signal.h>
#include <stdio.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>
#include <xxhash.h>

enum { NANOSECONDS_PER_SECOND = 1000000000 };

_Thread_local uintptr_t os_stack_floor;

void *os_try_reserve(size_t size)
{
    void *memory = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
    return memory == MAP_FAILED ? NULL : memory;
}

void *os_reserve(size_t size)
{
    void *memory = os_try_reserve(size);
    if (!memory)
        fatal("cannot reserve %zu KB of address space: %s", size / KB, strerror(errno));
    return memory;
}

void os_release(void *memory, size_t size) { munmap(memory, size); }
void os_discard(void *memory, size_t size) { madvise(memory, size, MADV_DONTNEED); }

static bool map_open_file(int file, Bytes *out, uint64_t *stamp)
{
    struct stat status;
    if (fstat(file, &status) != 0)
        return false;
    if (S_ISDIR(status.st_mode)) {
        errno = EISDIR;
        return false;
    }
    size_t size = (size_t)status.st_size;
    *stamp = os_stamp_of(&status);
    *out = (Bytes){ size ? mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_PRIVATE, file, 0) : NULL, size };
    return out->data != MAP_FAILED;
}

bool os_map_file(const char *path, Bytes *out, Error *err)
{
    return os_map_stamped_file(path, out, &(uint64_t){ 0 }, err);
}

bool os_map_stamped_file(const char *path, Bytes *out, uint64_t *stamp, Error *err)
{
    int file = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
    bool mapped = file >= 0 && map_open_file(file, out, stamp);
    int cause = errno;
    if (file >= 0)
        close(file);
    if (mapped)
        return true;
    error_set(err, cause == ENOENT || cause == ENOTDIR ? ERROR_FILE_NOT_FOUND : ERROR_FILE_LOAD,
              "Could not load file or assembly '%s'. %s.", path, strerror(cause));
    error_set_subject(err, path);
    return false;
}

bool os_is_file(const char *path)
{
    struct stat status;
    return stat(path, &status) == 0 && S_ISREG(status.st_mode);
}

uint64_t os_stamp_of(const struct stat *status)
{
    uint64_t parts[] = { status->st_dev, status->st_ino, (uint64_t)status->st_size, (uint64_t)status->st_ctim.tv_sec,
                         (uint64_t)status->st_ctim.tv_nsec };
    return XXH3_64bits(parts, sizeof parts);
}

uint64_t os_file_stamp(const char *path)
{
    struct stat status;
    return stat(path, &status) == 0 ? os_stamp_of(&status) : 0;
}

bool os_file_has_settled(const struct stat *status)
{
    enum { KERNEL_TICK = 12000000 };
    const int64_t whole_seconds_tick = 2LL * NANOSECONDS_PER_SECOND; // on a file system that keeps no fractions
    struct timespec now;
    clock_gettime(CLOCK_REALTIME, &now);
    int64_t age =
        (now.tv_sec - status->st_ctim.tv_sec) * NANOSECONDS_PER_SECOND + now.tv_nsec - status->st_ctim.tv_nsec;
    return llabs(age) > (status->st_ctim.tv_nsec ? KERNEL_TICK : whole_seconds_tick);
}

void os_await_settling(const char *path)
{
    enum { MICROSECONDS = 2000 };
    for (struct stat status; stat(path, &status) == 0 && !os_file_has_settled(&status);)
        usleep(MICROSECONDS);
}

uint64_t os_nanoseconds(void)
{
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return (uint64_t)now.tv_sec * NANOSECONDS_PER_SECOND + (uint64_t)now.tv_nsec;
}

// Reads up to two numbers from a control-group file. "max" and a missing file leave them zero.
static void read_limits(const char *path, uint64_t numbers[2])
{
    numbers[0] = numbers[1] = 0;
    char line[64], *rest;
    FILE *file = fopen(path, "re");
    if (!file)
        return;
    if (fgets(line, sizeof line, file)) {
        numbers[0] = strtoull(line, &rest, 10);
        numbers[1] = strtoull(rest, NULL, 10);
    }
    fclose(file);
}

bool os_start_helper(pthread_t *thread, size_t stack_size, void *(*run)(void *), void *argument)
{
    pthread_attr_t attributes;
    sigset_t all;
    sigfillset(&all);
    pthread_attr_init(&attributes);
    pthread_attr_setstacksize(&attributes, stack_size);
    pthread_attr_setsigmask_np(&attributes, &all);
    bool has_started = pthread_create(thread, &attributes, run, argument) == 0;
    pthread_attr_destroy(&attributes);
    return has_started;
}

uint32_t os_processor_count(void)
{
    cpu_set_t allowed;
    size_t count = sched_getaffinity(0, sizeof allowed, &allowed) == 0 ? (size_t)CPU_COUNT(&allowed) : 1;
    uint64_t quota[2];
    read_limits("/sys/fs/cgroup/cpu.max", quota);
    if (quota[0] && quota[1])
        count = min_size(count, (quota[0] + quota[1] - 1) / quota[1]);
    return (uint32_t)max_size(1, os_setting("DOTNET_PROCESSOR_COUNT", count));
}

size_t os_memory_limit(void)
{
    size_t physical = (size_t)sysconf(_SC_PHYS_PAGES) * (size_t)sysconf(_SC_PAGESIZE);
    uint64_t limit[2];
    read_limits("/sys/fs/cgroup/memory.max", limit);
    return limit[0] ? min_size(physical, limit[0]) : physical;
}

unsigned os_address_shift(void)
{
    enum { UNKNOWN = 64, LARGEST = 7 };
    const size_t comfortable = 8 * GB;
    static unsigned shift = UNKNOWN;
    struct rlimit limit;
    if (shift == UNKNOWN) {
        unsigned count = 0;
        while (getrlimit(RLIMIT_AS, &limit) == 0 && comfortable >> count > limit.rlim_cur && count < LARGEST)
            count++;
        shift = count;
    }
    return shift;
}

uint64_t os_setting(const char *name, uint64_t otherwise)
{
    const char *value = getenv(name);
    return value && *value ? strtoull(value, NULL, 0) : otherwise;
}

void os_futex_wait(uint32_t *word, uint32_t expected, int64_t timeout_nanoseconds)
{
    int saved = errno;
    struct timespec timeout = { timeout_nanoseconds / NANOSECONDS_PER_SECOND,
                                timeout_nanoseconds % NANOSECONDS_PER_SECOND };
    syscall(SYS_futex, word, FUTEX_WAIT_PRIVATE, expected, timeout_nanoseconds < 0 ? NULL : &timeout, NULL, 0);
    errno = saved;
}

void os_futex_wake_all(uint32_t *word)
{
    int saved = errno;
    syscall(SYS_futex, word, FUTEX_WAKE_PRIVATE, INT_MAX, NULL, NULL, 0);
    errno = saved;
}

void os_fence_all_threads(void)
{
    int saved = errno;
    // Registration waits for the kernel's other processors, so it is put off until the first fence.
    if (syscall(SYS_membarrier, MEMBARRIER_CMD_PRIVATE_EXPEDITED, 0, 0) != 0 &&
        (syscall(SYS_membarrier, MEMBARRIER_CMD_REGISTER_PRIVATE_EXPEDITED, 0, 0) != 0 ||
         syscall(SYS_membarrier, MEMBARRIER_CMD_PRIVATE_EXPEDITED, 0, 0) != 0))
        fatal("the membarrier system call is not available: %s", strerror(errno));
    errno = saved;
}

bool os_uses_avx2(void)
{
    static int setting = -1;
    return setting < 0 ? (setting = os_setting("DOTNET_EnableAVX2", 1) != 0) : setting;
}

bool os_has_aes(void) { return __builtin_cpu_supports("aes") && __builtin_cpu_supports("pclmul"); }

void os_fill_standard_streams(void)
{
    for (int stream = STDIN_FILENO; stream <= STDERR_FILENO; stream++)
        if (fcntl(stream, F_GETFD) < 0 && open("/dev/null", O_RDWR) < 0)
            return;
}
