// Open files and pipes.
#include "win32/file.h"
#include "base/file.h"
#include "win32/api.h"
#include <fcntl.h>
#include <poll.h>
#include <stdio.h>
#include <sys/file.h>
#include <sys/ioctl.h>
#include <unistd.h>

enum { READS = 0x90000001, WRITES = 0x50000002, APPENDS = 4 };
enum { CREATE_NEW = 1, CREATE_ALWAYS, OPEN_EXISTING, OPEN_ALWAYS, TRUNCATE_EXISTING };
enum { FLAG_BACKUP = 0x02000000, FLAG_DELETES = 0x04000000, FLAG_OVERLAPPED = 0x40000000 };
enum { OVERLAPPED_COUNT = 1, OVERLAPPED_OFFSET = 2 }; // words

uint32_t file_attributes(const struct stat *status, const char *path)
{
    const char *name = basename(path);
    return (S_ISDIR(status->st_mode) ? ATTRIBUTE_DIRECTORY
                                     : ATTRIBUTE_ARCHIVE | (status->st_mode & 0222 ? 0 : ATTRIBUTE_READ_ONLY)) |
           (*name == '.' && name[strspn(name, ".")] ? ATTRIBUTE_HIDDEN : 0);
}

void *file_pack_times(void *out, const struct stat *status, const char *path)
{
    uint64_t written = file_time_from(status->st_mtim);
    return PACK(PACK(out, "i", file_attributes(status, path)), "qqq", written, file_time_from(status->st_atim),
                written);
}

WinBool file_check(long result, const char *path)
{
    if (result >= 0 || errno != ENOENT)
        return win_check(result);
    return win_fail(*path && (!strchr(path + 1, '/') || access(path_directory(call_arena(), path), F_OK) == 0)
                        ? WIN_FILE_NOT_FOUND
                        : WIN_PATH_NOT_FOUND);
}

// The lock is the one that .NET's FileShare takes.
int file_open(const char *path, int flags, bool is_read_only, bool is_shared)
{
    struct stat status;
    int descriptor = open(path, (flags & ~O_TRUNC) | O_CLOEXEC, is_read_only ? 0444 : 0666);
    if (descriptor < 0 || fstat(descriptor, &status) != 0)
        return -1;
    int error = S_ISDIR(status.st_mode) && !(flags & (O_DIRECTORY | O_PATH))                                ? EACCES
                : !S_ISREG(status.st_mode) || (flags & O_PATH)                                              ? 0
                : flock(descriptor, LOCK_NB | (is_shared ? LOCK_SH : LOCK_EX)) != 0 && errno == EWOULDBLOCK ? ETXTBSY
                : (flags & O_TRUNC) && status.st_size && truncate(path, 0) != 0                             ? errno
                                                                                                            : 0;
    return error ? (close(descriptor), errno = error, -1) : descriptor;
}

int file_rename(const char *from, const char *to)
{
    return text_equal(from, to) ? access(from, F_OK) : renameat2(AT_FDCWD, from, AT_FDCWD, to, RENAME_NOREPLACE);
}

static WinHandle create_file(const char *path, uint32_t access_mask, uint32_t sharing, UNUSED void *security,
                             uint32_t disposition, uint32_t options)
{
    static const int creation[] = { [CREATE_NEW] = O_CREAT | O_EXCL,
                                    [CREATE_ALWAYS] = O_CREAT | O_TRUNC,
                                    [OPEN_ALWAYS] = O_CREAT,
                                    [TRUNCATE_EXISTING] = O_TRUNC };
    struct stat status;
    if (!disposition || disposition >= COUNT_OF(creation) || (options & FLAG_OVERLAPPED))
        return win_fail(options & FLAG_OVERLAPPED ? WIN_NOT_SUPPORTED : WIN_INVALID_PARAMETER), INVALID_HANDLE;
    bool exists = stat(path, &status) == 0, moves_data = access_mask & (READS | WRITES | APPENDS);
    int mode = !(access_mask & (WRITES | APPENDS))
                   ? O_RDONLY
                   : (access_mask & READS ? O_RDWR : O_WRONLY) | (access_mask & WRITES ? 0 : O_APPEND);
    if (exists && S_ISDIR(status.st_mode) && (options & FLAG_BACKUP))
        mode = O_DIRECTORY;
    if (exists && S_ISREG(status.st_mode) && (access_mask & (WRITES | APPENDS)) &&
        (file_attributes(&status, path) & ATTRIBUTE_READ_ONLY))
        return win_fail(WIN_ACCESS_DENIED), INVALID_HANDLE;
    int descriptor =
        file_open(path, mode | creation[disposition], options & ATTRIBUTE_READ_ONLY, sharing || !moves_data);
    if (descriptor < 0)
        return errno == EEXIST ? win_fail(WIN_FILE_EXISTS) : file_check(-1, path), INVALID_HANDLE;
    if (options & FLAG_DELETES)
        unlink(path);
    win_fail(exists && (creation[disposition] & O_CREAT) ? WIN_ALREADY_EXISTS : WIN_SUCCESS);
    return handle_for_descriptor(descriptor);
}

ssize_t file_write_all(int descriptor, const void *data, size_t size)
{
    size_t done = 0;
    for (ssize_t count; done < size; done += (size_t)count)
        if ((count = TEMP_FAILURE_RETRY(write(descriptor, (const uint8_t *)data + done, size - done))) < 0)
            return done ? (ssize_t)done : -1;
    return (ssize_t)done;
}

static bool is_pipe(int descriptor)
{
    struct stat status;
    return fstat(descriptor, &status) == 0 && (S_ISFIFO(status.st_mode) || S_ISSOCK(status.st_mode));
}

static off_t offset_in(const void *overlapped)
{
    return (off_t)read_u64((const uint8_t *)overlapped + OVERLAPPED_OFFSET * word_size);
}

static WinBool transfer(WinHandle handle, void *buffer, uint32_t size, uint32_t *done, void *overlapped, bool writes)
{
    int descriptor = handle_descriptor(handle);
    off_t offset = overlapped ? offset_in(overlapped) : -1;
    ssize_t count = offset < 0 ? -1
                    : writes   ? pwrite(descriptor, buffer, size, offset)
                               : pread(descriptor, buffer, size, offset);
    if (overlapped && (count >= 0 || offset < 0))
        offset < 0 ? lseek(descriptor, 0, SEEK_END) : lseek(descriptor, offset + count, SEEK_SET);
    if (offset < 0 || (count < 0 && errno == ESPIPE))
        count = writes ? file_write_all(descriptor, buffer, size) : TEMP_FAILURE_RETRY(read(descriptor, buffer, size));
    PACK(done, "i", count < 0 ? 0 : (size_t)count);
    PACK(overlapped, "pp", 0, count < 0 ? 0 : (size_t)count);
    if (count < 0 || (writes && count < size))
        return errno == EBADF && fcntl(descriptor, F_GETFD) >= 0 ? win_fail(WIN_ACCESS_DENIED)
               : count < 0                                       ? win_fail_errno()
                                                                 : win_fail(WIN_DISK_FULL);
    return count || !size ||
           (is_pipe(descriptor) ? win_fail(WIN_BROKEN_PIPE) : !overlapped || win_fail(WIN_END_OF_FILE));
}

static WinBool read_file(WinHandle handle, void *buffer, uint32_t size, uint32_t *done, void *overlapped)
{
    return transfer(handle, buffer, size, done, overlapped, false);
}
static WinBool write_file(WinHandle handle, void *buffer, uint32_t size, uint32_t *done, void *overlapped)
{
    return transfer(handle, buffer, size, done, overlapped, true);
}

static WinBool seek_64(WinHandle handle, int64_t distance, void *position, uint32_t origin)
{
    off_t result = lseek(handle_descriptor(handle), distance, origin <= SEEK_END ? (int)origin : -1);
    return result >= 0                             ? (PACK(position, "q", (uint64_t)result), true)
           : errno == EINVAL && origin <= SEEK_END ? win_fail(WIN_NEGATIVE_SEEK)
                                                   : win_fail_errno();
}

// The low half may look like failure, so success clears the last error.
static uint32_t give_halves(bool ok, uint64_t value, void *high)
{
    return ok ? (PACK(high, "i", value >> 32), win_fail(WIN_SUCCESS), (uint32_t)value) : UINT32_MAX;
}

static uint32_t seek(WinHandle handle, int32_t low, int32_t *high, uint32_t origin)
{
    uint64_t position = 0;
    bool ok = seek_64(handle, high ? (int64_t)((uint64_t)*high << 32 | (uint32_t)low) : low, &position, origin);
    return give_halves(ok, position, high);
}

static WinBool get_size_64(WinHandle handle, void *size)
{
    struct stat status;
    return win_check(fstat(handle_descriptor(handle), &status)) && PACK(size, "q", (uint64_t)status.st_size);
}

static uint32_t get_size(WinHandle handle, void *high)
{
    uint64_t size = 0;
    bool ok = get_size_64(handle, &size);
    return give_halves(ok, size, high);
}

static WinBool set_end(WinHandle handle)
{
    return win_check(ftruncate(handle_descriptor(handle), lseek(handle_descriptor(handle), 0, SEEK_CUR)));
}
static WinBool flush(WinHandle handle)
{
    return fsync(handle_descriptor(handle)) == 0 || errno == EINVAL || win_fail_errno();
}

static uint32_t get_type(WinHandle handle)
{
    enum { UNKNOWN, DISK, CHARACTER, PIPE };
    struct stat status;
    return !win_check(fstat(handle_descriptor(handle), &status)) ? UNKNOWN
           : S_ISCHR(status.st_mode)                             ? CHARACTER
           : is_pipe(handle_descriptor(handle))                  ? PIPE
                                                                 : DISK;
}

static WinBool get_information(WinHandle handle, void *out)
{
    struct stat s;
    return win_check(fstat(handle_descriptor(handle), &s)) &&
           PACK(file_pack_times(out, &s, ""), "iiiiii", s.st_dev, (uint64_t)s.st_size >> 32, (uint64_t)s.st_size,
                s.st_nlink, s.st_ino >> 32, s.st_ino);
}

static WinBool get_times(WinHandle handle, void *created, void *accessed, void *written)
{
    struct stat status;
    if (!win_check(fstat(handle_descriptor(handle), &status)))
        return false;
    PACK(created, "q", file_time_from(status.st_mtim));
    PACK(accessed, "q", file_time_from(status.st_atim));
    return PACK(written, "q", file_time_from(status.st_mtim)), true;
}

static struct timespec time_or_omitted(const void *time)
{
    return time && read_u64(time) + 1 > 1 ? file_time_to(read_u64(time)) : (struct timespec){ .tv_nsec = UTIME_OMIT };
}

// Linux has no way to set the time of creation.
static WinBool set_times(WinHandle handle, UNUSED const void *created, const void *accessed, const void *written)
{
    return win_check(futimens(handle_descriptor(handle),
                              (struct timespec[]){ time_or_omitted(accessed), time_or_omitted(written) }));
}

static WinBool lock_range(WinHandle handle, short type, bool waits, uint64_t start, uint32_t size_low,
                          uint32_t size_high)
{
    int descriptor = handle_descriptor(handle), mode = fcntl(descriptor, F_GETFL) & O_ACCMODE;
    // Linux ties the kind of lock to how the file was opened.
    type = type == F_UNLCK || mode == O_RDWR ? type : mode == O_RDONLY ? F_RDLCK : F_WRLCK;
    start = min_size(start, INT64_MAX - 1);
    struct flock range = { type, SEEK_SET, (off_t)start,
                           (off_t)min_size((uint64_t)size_high << 32 | size_low, INT64_MAX - start), 0 };
    return (!range.l_len && descriptor >= 0) || fcntl(descriptor, waits ? F_OFD_SETLKW : F_OFD_SETLK, &range) == 0 ||
           (errno == EAGAIN ? win_fail(WIN_LOCK_VIOLATION) : win_fail_errno());
}

static WinBool lock_file(WinHandle handle, uint32_t low, uint32_t high, uint32_t size_low, uint32_t size_high)
{
    return lock_range(handle, F_WRLCK, false, (uint64_t)high << 32 | low, size_low, size_high);
}
static WinBool unlock_file(WinHandle handle, uint32_t low, uint32_t high, uint32_t size_low, uint32_t size_high)
{
    return lock_range(handle, F_UNLCK, false, (uint64_t)high << 32 | low, size_low, size_high);
}

static WinBool lock_file_with(WinHandle handle, uint32_t flags, UNUSED uint32_t reserved, uint32_t size_low,
                              uint32_t size_high, const void *overlapped)
{
    enum { FAILS_AT_ONCE = 1, IS_EXCLUSIVE = 2 };
    return lock_range(handle, flags & IS_EXCLUSIVE ? F_WRLCK : F_RDLCK, !(flags & FAILS_AT_ONCE),
                      (uint64_t)offset_in(overlapped), size_low, size_high);
}

static WinBool unlock_file_with(WinHandle handle, UNUSED uint32_t reserved, uint32_t size_low, uint32_t size_high,
                                const void *overlapped)
{
    return lock_range(handle, F_UNLCK, false, (uint64_t)offset_in(overlapped), size_low, size_high);
}

static WinBool create_pipe(void *reader, void *writer)
{
    int ends[2];
    return win_check(pipe2(ends, O_CLOEXEC)) && PACK(reader, "p", (uint64_t)handle_for_descriptor(ends[0])) &&
           PACK(writer, "p", (uint64_t)handle_for_descriptor(ends[1]));
}

static WinBool peek_pipe(WinHandle handle, void *buffer, uint32_t size, void *done, void *available, void *left)
{
    int count;
    struct pollfd watched = { handle_descriptor(handle), POLLIN, 0 };
    if (buffer && size)
        return win_fail(WIN_NOT_SUPPORTED);
    if (!win_check(poll(&watched, 1, 0)) || !win_check(ioctl(watched.fd, FIONREAD, &count)))
        return false;
    PACK(done, "i", 0), PACK(left, "i", 0), PACK(available, "i", (uint64_t)count);
    return count || !(watched.revents & POLLHUP) || win_fail(WIN_BROKEN_PIPE);
}

// There are no drivers, and this is how Windows says that a device lacks a function.
static WinBool control_device(void) { return win_fail(WIN_INVALID_FUNCTION); }

const Api file_apis[] = {
    API("CreateFile*", "hniipiih", create_file),
    API("ReadFile", "ihpipp", read_file),
    API("WriteFile", "ihpipp", write_file),
    API("SetFilePointer", "ihipi", seek),
    API("SetFilePointerEx", "ihqpi", seek_64),
    API("GetFileSize", "ihp", get_size),
    API("GetFileSizeEx", "ihp", get_size_64),
    API("SetEndOfFile", "ih", set_end),
    API("FlushFileBuffers", "ih", flush),
    API("GetFileType", "ih", get_type),
    API("GetFileInformationByHandle", "ihp", get_information),
    API("GetFileTime", "ihppp", get_times),
    API("SetFileTime", "ihppp", set_times),
    API("LockFile", "ihiiii", lock_file),
    API("UnlockFile", "ihiiii", unlock_file),
    API("LockFileEx", "ihiiiip", lock_file_with),
    API("UnlockFileEx", "ihiiip", unlock_file_with),
    API("CreatePipe", "ipppi", create_pipe),
    API("PeekNamedPipe", "ihpippp", peek_pipe),
    API("DeviceIoControl", "ihipipipp", control_device),
    END_OF_APIS,
};
