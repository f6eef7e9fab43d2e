#include "image/cache.h"
#include "base/file.h"

#include <fcntl.h>
#include <strings.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <time.h>
#include <unistd.h>
#include <xxhash.h>

enum { DEFAULT_LIMIT_MEGABYTES = 1024, ABANDONED_SECONDS = 600, SUBJECT_DIGITS = 16 };

CacheMode cache_mode(void)
{
    const char *setting = getenv("CLOISTER_CACHE") ?: "";
    return !strcasecmp(setting, "off") ? CACHE_OFF : !strcasecmp(setting, "read-only") ? CACHE_READ_ONLY : CACHE_ON;
}

const char *cache_folder(Arena *arena)
{
    return cache_mode() == CACHE_OFF ? NULL : path_in_cache(arena, "images", cache_mode() == CACHE_ON);
}

static uint64_t hash_subject(const char *subject) { return XXH3_64bits(subject, strlen(subject)); }

const char *cache_image_path(Arena *arena, const char *folder, const char *subject, uint64_t variant)
{
    return arena_format(arena, "%s/%016lx-%016lx.image", folder, hash_subject(subject), variant);
}

const char *cache_mark_path(Arena *arena, const char *folder, const char *program)
{
    return arena_format(arena, "%s/%016lx.installed", folder, hash_subject(program));
}

bool cache_is_of(const char *file, const char *subject)
{
    return strtoull(basename(file), NULL, 16) == hash_subject(subject);
}

void cache_remove(Arena *arena, const char *image)
{
    static const char *const companions[] = { "", ".checked", ".lock" };
    for (size_t i = 0; i < COUNT_OF(companions); i++)
        unlink(arena_join(arena, image, "", companions[i]));
}

// It only saves repeating work, so it does not matter if the file is removed meanwhile.
bool cache_claim(Arena *arena, const char *image, bool waits)
{
    int file = open(arena_join(arena, image, "", ".lock"), O_RDONLY | O_CREAT | O_CLOEXEC, S_IRUSR | S_IWUSR);
    return file >= 0 && flock(file, LOCK_EX | (waits ? 0 : LOCK_NB)) == 0;
}

typedef struct {
    const char *path;
    size_t size;
    int64_t last_use;
} Candidate;

static int compare_uses(const void *a, const void *b)
{
    int64_t first = ((const Candidate *)a)->last_use, second = ((const Candidate *)b)->last_use;
    return (first < second) - (first > second);
}

static int64_t nanoseconds(struct timespec time) { return time.tv_sec * 1000000000 + time.tv_nsec; }

// What a builder has left that was killed, or ran out of room.
static void remove_abandoned(Arena *arena, const char *folder, const char *extension)
{
    struct stat status;
    for (const char *const *path = directory_list(arena, folder, extension); *path; path++)
        if (lstat(*path, &status) == 0 && time(NULL) - status.st_mtime > ABANDONED_SECONDS &&
            !os_is_file(path_without_extension(arena, *path)))
            unlink(*path);
}

void cache_trim(Arena *arena, const char *folder)
{
    VECTOR(Candidate) candidates = { 0 };
    struct stat status;
    for (const char *const *path = directory_list(arena, folder, ".image"); *path; path++) {
        bool is_installed =
            lstat(arena_format(arena, "%s/%.*s.installed", folder, SUBJECT_DIGITS, basename(*path)), &status) == 0;
        if (!is_installed && stat(*path, &status) == 0)
            VECTOR_PUSH(
                arena, candidates,
                { *path, (size_t)status.st_size,
                  (int64_t)max_size((size_t)nanoseconds(status.st_atim), (size_t)nanoseconds(status.st_mtim)) });
    }
    if (candidates.count)
        qsort(candidates.items, candidates.count, sizeof(Candidate), compare_uses);
    size_t total = 0, limit = os_setting("CLOISTER_CACHE_MB", DEFAULT_LIMIT_MEGABYTES) * MB;
    FOR_EACH (candidate, candidates)
        if ((total += candidate->size) > limit)
            cache_remove(arena, candidate->path);
    remove_abandoned(arena, folder, ".tmp");
    remove_abandoned(arena, folder, ".lock");
}
