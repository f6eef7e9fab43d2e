#include "vm/named_mutex.h"
#include "base/lock.h"
#include "base/text.h"
#include <fcntl.h>
#include <limits.h>
#include <sys/stat.h>
#include <unistd.h>
#include <xxhash.h>

// Whoever has it open shares a lock on the first byte, and its owner has one on the second. The file is not empty
// while it is owned, so an owner that has died leaves a trace.
enum { PRESENCE, OWNERSHIP };

typedef struct NamedMutex {
    struct NamedMutex *next;
    WaitObject *object;
    Text path;
    int file;
    uint32_t openings;
    bool is_held;
} NamedMutex;

static Lock lock;
static NamedMutex *mutexes;

static bool lock_byte(int file, int byte, short kind, bool waits)
{
    return fcntl(file, waits ? F_OFD_SETLKW : F_OFD_SETLK, &(struct flock){ kind, SEEK_SET, byte, 1, 0 }) == 0;
}

static void let_go(void *argument, bool is_abandoned)
{
    NamedMutex *mutex = argument;
    if (mutex->is_held && (is_abandoned || ftruncate(mutex->file, 0) == 0))
        lock_byte(mutex->file, OWNERSHIP, F_UNLCK, false);
    mutex->is_held = false;
}

// Gives a result of wait_for.
static int32_t try_to_hold(NamedMutex *mutex)
{
    if (!(mutex->is_held = lock_byte(mutex->file, OWNERSHIP, F_WRLCK, false)))
        return WAIT_TIMED_OUT;
    bool was_abandoned = lseek(mutex->file, 0, SEEK_END) > 0;
    return ftruncate(mutex->file, 1) == 0 && !was_abandoned ? WAIT_SIGNALLED : WAIT_ABANDONED;
}

// A new one is left locked against others that would open it.
static int open_file(const char *path, bool is_per_user, bool creates, bool *is_new)
{
    for (struct stat status;;) {
        int file = open(path, O_RDWR | O_CLOEXEC | O_NOFOLLOW);
        if (file < 0 && errno == ENOENT && creates &&
            (file = open(path, O_RDWR | O_CLOEXEC | O_CREAT | O_EXCL, 0600)) >= 0 && !is_per_user)
            fchmod(file, 0666);
        if (file < 0 && errno == EEXIST)
            continue;
        if (file < 0)
            return -1;
        bool is_locked =
            (*is_new = lock_byte(file, PRESENCE, F_WRLCK, false)) || lock_byte(file, PRESENCE, F_RDLCK, true);
        if (is_locked && fstat(file, &status) == 0 && !status.st_nlink) { // its last user has just removed it
            close(file);
            continue;
        }
        int error = !is_locked || status.st_nlink > 1 || (is_per_user && status.st_uid != geteuid()) ? EACCES
                    : *is_new && !creates                                                            ? ENOENT
                    : *is_new && ftruncate(file, 0) != 0                                             ? errno
                                                                                                     : 0;
        return error ? (close(file), errno = error, -1) : file;
    }
}

WaitObject *named_mutex_open(const char *name, bool is_per_user, bool creates, bool is_owned, bool *is_new)
{
    bool is_global = text_starts_with(name, "Global\\");
    name += is_global || text_starts_with(name, "Local\\") ? strcspn(name, "\\") + 1 : 0;
    if (strchr(name, '/'))
        return errno = EINVAL, NULL;
    if (strlen(name) > NAME_MAX)
        return errno = ENAMETOOLONG, NULL;
    Text path = { 0 };
    XXH128_hash_t hash = XXH3_128bits(name, strlen(name));
    // A session that began outside this process's namespace has the id 0.
    text_format(&path, "/tmp/.cloister-mutex.%d.%d.%016lx%016lx", is_per_user ? (int)geteuid() : -1,
                is_global ? -1 : getsid(0), hash.high64, hash.low64);
    SCOPED_LOCK(&lock);
    for (NamedMutex *mutex = mutexes; mutex; mutex = mutex->next)
        if (text_equal(mutex->path.chars, path.chars))
            return text_free(&path), *is_new = false, mutex->openings++, mutex->object;
    int file = open_file(path.chars, is_per_user, creates, is_new);
    if (file < 0)
        return text_free(&path), NULL;
    NamedMutex *mutex = memory_new(sizeof *mutex);
    *mutex = (NamedMutex){ mutexes, wait_mutex_new(is_owned && *is_new), path, file, 1, false };
    wait_mutex_watch(mutex->object, let_go, mutex);
    if (is_owned && *is_new)
        try_to_hold(mutex);
    lock_byte(file, PRESENCE, F_RDLCK, false);
    return (mutexes = mutex)->object;
}

bool named_mutex_is(const WaitObject *object) { return wait_mutex_watcher(object); }

void named_mutex_close(WaitObject *object)
{
    NamedMutex *mutex = wait_mutex_watcher(object), **link = &mutexes;
    if (!mutex)
        return wait_object_release(object);
    SCOPED_LOCK(&lock);
    if (--mutex->openings)
        return;
    while (*link != mutex)
        link = &(*link)->next;
    *link = mutex->next;
    wait_mutex_watch(object, NULL, NULL);
    wait_object_release(object);
    if (lock_byte(mutex->file, PRESENCE, F_WRLCK, false))
        unlink(mutex->path.chars);
    close(mutex->file);
    text_free(&mutex->path);
    free(mutex);
}

// A lock on a file cannot be waited for with a time-out, so it is tried at growing intervals.
int32_t named_mutex_wait(WaitObject *object, WaitOptions options)
{
    enum { LONGEST_PAUSE_NANOSECONDS = 10000000 };
    NamedMutex *mutex = wait_mutex_watcher(object);
    Deadline deadline = mutex ? deadline_after(options.milliseconds) : 0;
    int32_t outcome = wait_for(&object, 1, options);
    if (!mutex || (outcome != WAIT_SIGNALLED && outcome != WAIT_ABANDONED) || mutex->is_held)
        return outcome;
    for (uint64_t pause = 50000; (outcome = try_to_hold(mutex)) == WAIT_TIMED_OUT && deadline_remaining(deadline);
         pause = min_size(pause * 2, LONGEST_PAUSE_NANOSECONDS))
        if ((outcome = thread_sleep_until(&(bool){ false }, min_size(os_nanoseconds() + pause, deadline),
                                          options.ignores_interrupts)) == WAIT_INTERRUPTED)
            break;
    if (!mutex->is_held)
        wait_mutex_unlock(object);
    return outcome;
}
