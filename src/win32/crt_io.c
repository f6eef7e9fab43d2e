// The C runtime's descriptors, which are Linux's, each in text or binary mode.
#include "win32/crt.h"
#include "win32/file.h"
#include "win32/memory.h"
#include <fcntl.h>
#include <unistd.h>
#include <utime.h>

enum {
    APPENDS = 8,
    IS_TEMPORARY = 0x40,
    CREATES = 0x100,
    TRUNCATES = 0x200,
    IS_EXCLUSIVE = 0x400,
    MAY_WRITE = 0x80,
    MAX_DESCRIPTORS = 65536,
    MAX_PATH = 260
};

static uint8_t binary_bits[MAX_DESCRIPTORS / 8];

bool crt_is_text(int descriptor)
{
    return (unsigned)descriptor < MAX_DESCRIPTORS && !(OBSERVE(binary_bits[descriptor / 8]) >> descriptor % 8 & 1);
}

int32_t crt_set_mode(int descriptor, int32_t mode)
{
    if ((unsigned)descriptor >= MAX_DESCRIPTORS || (mode != CRT_TEXT && mode != CRT_BINARY))
        return errno = descriptor < 0 ? EBADF : EINVAL, -1;
    if (crt_is_text(descriptor) == (mode == CRT_TEXT))
        return mode;
    __atomic_xor_fetch(&binary_bits[descriptor / 8], 1 << descriptor % 8, __ATOMIC_RELEASE);
    return mode ^ (CRT_TEXT | CRT_BINARY);
}

static int with_mode(int descriptor, int32_t mode)
{
    return descriptor < 0 ? -1 : (crt_set_mode(descriptor, mode), descriptor);
}
static int32_t mode_of(int descriptor) { return crt_is_text(descriptor) ? CRT_TEXT : CRT_BINARY; }

int crt_open(const char *path, int32_t flags, int32_t permissions)
{
    int descriptor =
        file_open(path,
                  (flags & O_ACCMODE) | (flags & APPENDS ? O_APPEND : 0) | (flags & CREATES ? O_CREAT : 0) |
                      (flags & TRUNCATES ? O_TRUNC : 0) | (flags & IS_EXCLUSIVE ? O_EXCL : 0),
                  !(permissions & MAY_WRITE), true);
    if (descriptor >= 0 && (flags & IS_TEMPORARY))
        unlink(path);
    return with_mode(descriptor, (flags & (CRT_TEXT | CRT_BINARY)) ?: crt_default_mode());
}

static int open_shared(const char *path, int32_t flags, UNUSED int32_t sharing, int32_t permissions)
{
    return crt_open(path, flags, permissions);
}
static int create(const char *path, int32_t permissions)
{
    return crt_open(path, O_WRONLY | CREATES | TRUNCATES, permissions);
}

void crt_add_returns(Text *out, const char *text, size_t size)
{
    for (const char *end = text + size, *feed; text < end; text = feed + 1) {
        feed = memchr(text, '\n', (size_t)(end - text)) ?: end;
        text_add_bytes(out, text, (size_t)(feed - text));
        text_add_bytes(out, "\r\n", feed < end ? 2 : 0);
    }
}

static int32_t write_bytes(int descriptor, const char *data, uint32_t size)
{
    if (!crt_is_text(descriptor))
        return (int32_t)file_write_all(descriptor, data, size);
    SCOPED_TEXT(text);
    crt_add_returns(&text, data, size);
    return file_write_all(descriptor, text.chars, text.length) == (ssize_t)text.length ? (int32_t)size : -1;
}

static int32_t read_bytes(int descriptor, char *buffer, uint32_t capacity)
{
    char next;
    ssize_t count = TEMP_FAILURE_RETRY(read(descriptor, buffer, capacity)), kept = 0;
    if (count <= 0 || !crt_is_text(descriptor))
        return (int32_t)count;
    if (buffer[count - 1] == '\r' && pread(descriptor, &next, 1, lseek(descriptor, 0, SEEK_CUR)) == 1 && next == '\n')
        count -= read(descriptor, &buffer[count - 1], 1) != 1;
    for (ssize_t i = 0; i < count; i++)
        if (buffer[i] != '\r' || i + 1 == count || buffer[i + 1] != '\n')
            buffer[kept++] = buffer[i];
    return (int32_t)kept;
}

static int32_t close_descriptor(int descriptor)
{
    return descriptor >= 0 && handle_close(handle_for_descriptor(descriptor)) ? 0 : (errno = EBADF, -1);
}
static int32_t seek_32(int descriptor, int32_t distance, int origin)
{
    return (int32_t)lseek(descriptor, distance, origin);
}
static int64_t tell(int descriptor) { return lseek(descriptor, 0, SEEK_CUR); }
static int32_t resize(int descriptor, int32_t size) { return ftruncate(descriptor, size); }
static int duplicate(int descriptor) { return with_mode(dup(descriptor), mode_of(descriptor)); }
static int duplicate_as(int descriptor, int target)
{
    return with_mode(dup2(descriptor, target), mode_of(descriptor)) < 0 ? -1 : 0;
}
static WinHandle handle_of(int descriptor)
{
    return fcntl(descriptor, F_GETFD) < 0 ? INVALID_HANDLE : handle_for_descriptor(descriptor);
}
static int descriptor_of(WinHandle handle, int32_t flags)
{
    return with_mode(handle_descriptor(handle), flags & CRT_TEXT ?: CRT_BINARY);
}
static int32_t check_access(const char *path, int32_t mode) { return access(path, mode & (R_OK | W_OK)); }
static int32_t make_directory(const char *path) { return mkdir(path, 0777); }

static int32_t change_mode(const char *path, int32_t permissions)
{
    struct stat status;
    return stat(path, &status)
               ?: S_ISDIR(status.st_mode)
                  ? 0
                  : chmod(path, permissions & MAY_WRITE ? status.st_mode | S_IWUSR : status.st_mode & ~0222u);
}

static int64_t length_of(int descriptor)
{
    struct stat status;
    return fstat(descriptor, &status) ?: status.st_size;
}

static void *full_path(void *buffer, const char *path, size_t capacity)
{
    const char *full = path_full_windows(call_arena(), path ?: ".");
    return !buffer                                             ? call_copy_text(full)
           : call_give_text(buffer, capacity, full) < capacity ? buffer
                                                               : (errno = ERANGE, NULL);
}

static void *current_directory(void *buffer, uint32_t capacity) { return full_path(buffer, ".", capacity); }

// The variants differ in the widths of the size and of the times, for which each has its letters.
static int32_t pack_status(int result, const struct stat *s, void *out, char size, char time)
{
    enum { DRIVE_Z = 25 };
    mode_t permissions = (s->st_mode & 0222 ? 0666 : 0444) | (S_ISDIR(s->st_mode) ? 0111 : 0);
    if (!result)
        guest_pack(out, (char[]){ 'i', 'w', 'w', 'w', 'w', 'w', 'i', size, time, time, time, 0 },
                   (uint64_t[]){ DRIVE_Z, 0, (s->st_mode & S_IFMT) | permissions, s->st_nlink, 0, 0, DRIVE_Z,
                                 (uint64_t)s->st_size, (uint64_t)s->st_atime, (uint64_t)s->st_mtime,
                                 (uint64_t)s->st_mtime });
    return result;
}

static int32_t pack_found(WinHandle handle, void *out, char size, char time)
{
    struct stat s;
    const char *name = search_next(handle, &s);
    if (!name)
        return -1;
    void *name_field = guest_pack(out, (char[]){ 'i', time, time, time, size, 0 },
                                  (uint64_t[]){ file_attributes(&s, name), (uint64_t)s.st_mtime, (uint64_t)s.st_atime,
                                                (uint64_t)s.st_mtime, (uint64_t)s.st_size });
    return call_give_part(name_field, MAX_PATH, name), 0;
}

static WinHandle find_first(const char *pattern, void *out, char size, char time)
{
    WinHandle handle = search_start(pattern);
    return handle && (!pack_found(handle, out, size, time) || !handle_close(handle)) ? handle : INVALID_HANDLE;
}

static int32_t find_close(WinHandle handle) { return handle_close(handle) ? 0 : -1; }

#define VARIANTS(X) /* suffix, size, time */ \
    X(, 'i', 'p') X(i64, 'q', 'p') X(32, 'i', 'i') X(64i32, 'i', 'q') X(64, 'q', 'q')
#define DEFINE_VARIANT(suffix, size, time)                                        \
    static int32_t path_status_##suffix(const char *path, void *out)              \
    {                                                                             \
        struct stat status = { 0 };                                               \
        return pack_status(stat(path, &status), &status, out, size, time);        \
    }                                                                             \
    static int32_t file_status_##suffix(int descriptor, void *out)                \
    {                                                                             \
        struct stat status = { 0 };                                               \
        return pack_status(fstat(descriptor, &status), &status, out, size, time); \
    }                                                                             \
    static WinHandle find_first_##suffix(const char *pattern, void *out)          \
    {                                                                             \
        return find_first(pattern, out, size, time);                              \
    }                                                                             \
    static int32_t find_next_##suffix(WinHandle handle, void *out) { return pack_found(handle, out, size, time); }
VARIANTS(DEFINE_VARIANT)

#define VARIANT_ROWS(suffix, size, time)                                                                              \
    API("_stat" #suffix, "inp", path_status_##suffix), WIDE("_wstat" #suffix, "inp", path_status_##suffix),           \
        API("_fstat" #suffix, "iip", file_status_##suffix), API("_findfirst" #suffix, "hnp", find_first_##suffix),    \
        WIDE("_wfindfirst" #suffix, "hnp", find_first_##suffix), API("_findnext" #suffix, "ihp", find_next_##suffix), \
        WIDE("_wfindnext" #suffix, "ihp", find_next_##suffix),

static int32_t set_times(const char *path, const void *times)
{
    return utime(path, times ? &(struct utimbuf){ (time_t)word_get(times, 0), (time_t)word_get(times, 1) } : NULL);
}

const Api crt_io_apis[] = {
    API("_open", "inii", crt_open),
    WIDE("_wopen", "inii", crt_open),
    API("_sopen", "iniii", open_shared),
    WIDE("_wsopen", "iniii", open_shared),
    API("_creat", "ini", create),
    API("_setmode", "iii", crt_set_mode),
    API("_write", "iipi", write_bytes),
    API("_read", "iipi", read_bytes),
    API("_close", "ii", close_descriptor),
    API("_lseek", "iiii", seek_32),
    LIBC("_lseeki64", "qiqi", "lseek"),
    API("_tell", "ii", tell),
    API("_telli64", "qi", tell),
    API("_chsize", "iii", resize),
    API("_filelength", "ii", length_of),
    API("_filelengthi64", "qi", length_of),
    LIBC("_commit", "ii", "fsync"),
    LIBC("_isatty", "ii", "isatty"),
    API("_dup", "ii", duplicate),
    API("_dup2", "iii", duplicate_as),
    API("_get_osfhandle", "hi", handle_of),
    API("_open_osfhandle", "ihi", descriptor_of),
    API("_access", "ini", check_access),
    WIDE("_waccess", "ini", check_access),
    API("_chmod", "ini", change_mode),
    WIDE("_wchmod", "ini", change_mode),
    API("_mkdir", "in", make_directory),
    WIDE("_wmkdir", "in", make_directory),
    API("_rmdir", "in", rmdir),
    WIDE("_wrmdir", "in", rmdir),
    API("_chdir", "in", chdir),
    WIDE("_wchdir", "in", chdir),
    API("_unlink", "in", unlink),
    WIDE("_wunlink", "in", unlink),
    API("remove", "in", unlink),
    WIDE("_wremove", "in", unlink),
    API("rename", "inn", file_rename),
    WIDE("_wrename", "inn", file_rename),
    API("_fullpath", "ppsp", full_path),
    WIDE("_wfullpath", "ppsp", full_path),
    API("_getcwd", "ppi", current_directory),
    WIDE("_wgetcwd", "ppi", current_directory),
    API("_utime", "inp", set_times),
    API("_findclose", "ih", find_close),
    VARIANTS(VARIANT_ROWS) END_OF_APIS,
};
