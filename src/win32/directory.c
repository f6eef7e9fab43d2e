// Files by name, and directories.
#include "base/file.h"
#include "win32/api.h"
#include "win32/environment.h"
#include "win32/file.h"
#include "win32/thread.h"
#include <dirent.h>
#include <fcntl.h>
#include <fnmatch.h>
#include <stdio.h>
#include <sys/sendfile.h>
#include <sys/statvfs.h>
#include <unistd.h>

enum { MAX_PATH = 260 };

typedef struct {
    WinObject object;
    Arena arena;
    const char *directory;
    Names names;
    uint32_t next;
} Search;

static void search_destroy(void *search) { arena_release(&((Search *)search)->arena); }
static int compare_names(const void *a, const void *b)
{
    return strcasecmp(*(const char *const *)a, *(const char *const *)b);
}

// As in DOS, "name.*" and "name." match a name that has no dot.
static bool matches(Arena *arena, const char *pattern, const char *name)
{
    bool may_lack_dot = !strchr(name, '.') && (path_has_extension(pattern, ".*") || path_has_extension(pattern, "."));
    return !fnmatch(may_lack_dot ? path_without_extension(arena, pattern) : pattern, name, FNM_CASEFOLD);
}

WinHandle search_start(const char *path)
{
    Search *search = memory_new(sizeof *search);
    Arena *arena = &search->arena;
    const char *name = basename(path);
    search->object = (WinObject){ OBJECT_SEARCH, 1, .destroy = search_destroy };
    search->directory = arena_format(arena, "%.*s", (int)(name - path), path);
    SCOPED_TEXT(pattern);
    for (const char *at = name; *at; at++)
        text_format(&pattern, *at == '[' ? "\\%c" : "%c", *at);
    DIR *entries = strpbrk(name, "*?") ? opendir(*search->directory ? search->directory : ".") : NULL;
    for (struct dirent *entry; entries && (entry = readdir(entries));)
        if (matches(arena, pattern.chars, entry->d_name))
            VECTOR_PUSH(arena, search->names, arena_copy_text(arena, entry->d_name));
    if (entries)
        closedir(entries);
    else if (*name && faccessat(AT_FDCWD, path, F_OK, AT_SYMLINK_NOFOLLOW) == 0)
        VECTOR_PUSH(arena, search->names, arena_copy_text(arena, name));
    if (!search->names.count)
        return object_release(search), errno = ENOENT, 0;
    qsort(search->names.items, search->names.count, sizeof(char *), compare_names);
    return handle_open(&search->object);
}

const char *search_next(WinHandle handle, struct stat *status)
{
    SCOPED_OBJECT(Search, search, handle, OBJECT_SEARCH);
    while (search && search->next < search->names.count) {
        const char *path = arena_join(call_arena(), search->directory, "", search->names.items[search->next++]);
        if (stat(path, status) == 0 || lstat(path, status) == 0)
            return basename(path);
    }
    return win_fail(search ? WIN_NO_MORE_FILES : WIN_INVALID_HANDLE), errno = ENOENT, NULL;
}

static void *pack_status(void *out, const struct stat *status, const char *path)
{
    uint64_t size = S_ISDIR(status->st_mode) ? 0 : (uint64_t)status->st_size;
    return PACK(file_pack_times(out, status, path), "ii", size >> 32, size);
}

static WinBool find_next(WinHandle handle, void *out)
{
    struct stat status;
    const char *name = search_next(handle, &status);
    if (!name)
        return false;
    uint8_t *name_field = PACK(pack_status(out, &status, name), "ii", 0);
    call_give_part(name_field, MAX_PATH, name);
    return call_give_part(name_field + MAX_PATH * call_unit_size(), 1, ""), true;
}

static WinHandle find_first(const char *pattern, void *out)
{
    WinHandle handle = search_start(pattern);
    return file_check(handle ? 0 : -1, pattern) && (find_next(handle, out) || !handle_close(handle)) ? handle
                                                                                                     : INVALID_HANDLE;
}

static WinHandle find_first_with(const char *pattern, UNUSED uint32_t level, void *out)
{
    return find_first(pattern, out);
}

static uint32_t get_attributes(const char *path)
{
    struct stat status;
    return file_check(stat(path, &status), path) ? file_attributes(&status, path) : UINT32_MAX;
}

static WinBool get_status(const char *path, UNUSED uint32_t level, void *out)
{
    struct stat status;
    return file_check(stat(path, &status), path) && pack_status(out, &status, path);
}

// Of the attributes, Linux has a place only for this one.
static WinBool set_attributes(const char *path, uint32_t attributes)
{
    struct stat status;
    if (!file_check(stat(path, &status), path))
        return false;
    mode_t mode = attributes & ATTRIBUTE_READ_ONLY ? status.st_mode & ~0222u
                  : status.st_mode & 0222          ? status.st_mode
                                                   : status.st_mode | S_IWUSR;
    return S_ISDIR(status.st_mode) || mode == status.st_mode || win_check(chmod(path, mode));
}

static WinBool delete_file(const char *path)
{
    struct stat status;
    return lstat(path, &status) == 0 && (file_attributes(&status, path) & ATTRIBUTE_READ_ONLY)
               ? win_fail(WIN_ACCESS_DENIED)
               : file_check(unlink(path), path);
}

static WinBool create_directory(const char *path) { return file_check(mkdir(path, 0777), path); }
static WinBool remove_directory(const char *path) { return file_check(rmdir(path), path); }
static WinBool set_directory(const char *path) { return file_check(chdir(path), path); }
static WinBool create_link(const char *path, const char *existing)
{
    return file_check(link(existing, path), existing);
}
static uint32_t get_directory(uint32_t capacity, void *buffer)
{
    return call_give_text(buffer, capacity, path_full_windows(call_arena(), "."));
}

static WinBool copy_file(const char *from, const char *to, WinBool must_be_new)
{
    struct stat status, existing;
    int source = file_open(from, O_RDONLY, false, true), target = -1;
    if (!file_check(source, from))
        return false;
    fstat(source, &status);
    if (stat(to, &existing) == 0 &&
        (must_be_new || (existing.st_ino == status.st_ino && existing.st_dev == status.st_dev)))
        return close(source), win_fail(must_be_new ? WIN_FILE_EXISTS : WIN_SHARING_VIOLATION);
    ssize_t count = target = file_open(to, O_WRONLY | O_CREAT | O_TRUNC, false, false);
    if (target >= 0 && fchmod(target, status.st_mode & 0777) <= 0)
        while ((count = sendfile(target, source, NULL, GB)) > 0)
            continue;
    WinBool ok =
        file_check(count, to) && win_check(futimens(target, (struct timespec[]){ status.st_atim, status.st_mtim }));
    return close(source), target >= 0 && win_check(close(target)) && ok;
}

static WinBool move_file_with(const char *from, const char *given, uint32_t flags)
{
    enum { REPLACES = 1, MAY_COPY = 2, AT_REBOOT = 4 };
    if (!given || (flags & AT_REBOOT))
        return win_fail(WIN_NOT_SUPPORTED);
    const char *to = path_from_windows(call_arena(), given),
               *spelt = given + strlen(given) - min_size(strlen(given), strlen(basename(to)));
    if (text_equal(from, to) && text_equal_ignoring_case(spelt, basename(to))) // only the letter case is to change
        to = arena_format(call_arena(), "%.*s%s", (int)(basename(to) - to), to, spelt);
    if ((flags & REPLACES ? rename(from, to) : file_rename(from, to)) == 0)
        return true;
    return errno == EXDEV && (flags & MAY_COPY)
               ? copy_file(from, to, !(flags & REPLACES)) && win_check(unlink(from))
               : file_check(-1, access(from, F_OK) == 0 && errno == ENOENT ? to : from);
}

static WinBool move_file(const char *from, const char *to) { return move_file_with(from, to, 2); }

static uint32_t get_full_path(const char *path, uint32_t capacity, uint8_t *buffer, void *name_pointer)
{
    if (!path || !*path)
        return (uint32_t)win_fail(WIN_INVALID_NAME);
    size_t name_length;
    const char *full = path_full_windows(call_arena(), path);
    uint32_t length = call_give_text(buffer, capacity, full);
    call_encode(strrchr(full, '\\') + 1, &name_length);
    PACK(name_pointer, "p",
         length < capacity && name_length ? (uintptr_t)buffer + (length - name_length) * call_unit_size() : 0);
    return length;
}

static uint32_t search_path(const char *directories, const char *name, const char *extension, uint32_t capacity,
                            uint8_t *buffer, void *name_pointer)
{
    Arena *arena = call_arena();
    name = extension && !strchr(name, '.') ? arena_join(arena, name, "", extension) : name;
    const char *list = strspn(name, "/\\") || strchr(name, ':') ? "." : directories ?: arena_join(arena, path_directory(arena, process_path()), ";", ".");
    for (const char *directory; (directory = list_next(arena, &list, ';'));) {
        const char *path = text_equal(directory, ".") ? name : arena_join(arena, directory, "\\", name);
        if (access(path_from_windows(arena, path), F_OK) == 0)
            return get_full_path(path, capacity, buffer, name_pointer);
    }
    return (uint32_t)win_fail(WIN_FILE_NOT_FOUND);
}

// There are no short names.
static uint32_t get_same_path(const char *path, void *buffer, uint32_t capacity)
{
    return path && get_attributes(path_from_windows(call_arena(), path)) != UINT32_MAX
               ? call_give_text(buffer, capacity, path)
               : 0;
}

static uint32_t get_temporary_directory(uint32_t capacity, void *buffer)
{
    return call_give_text(buffer, capacity, path_full_windows(call_arena(), arena_join(call_arena(), environment_get("TMP") ?: environment_get("TEMP") ?: "/tmp", "", "\\")));
}

static uint32_t get_temporary_name(const char *directory, const char *prefix, uint32_t unique, void *buffer)
{
    for (uint32_t number = unique ?: (uint32_t)os_nanoseconds(), tries = UINT16_MAX; tries--; number++) {
        const char *name =
            arena_format(call_arena(), "%s%s%.3s%X.tmp", directory, path_has_extension(directory, "\\") ? "" : "\\",
                         prefix ?: "", (uint16_t)number);
        if (unique || ((uint16_t)number && mknod(path_from_windows(call_arena(), name), S_IFREG | 0600, 0) == 0))
            return call_give_part(buffer, MAX_PATH, name), (uint16_t)number;
        if ((uint16_t)number && errno != EEXIST)
            break;
    }
    return (uint32_t)win_fail_errno();
}

static bool measure_disk(const char *path, struct statvfs *disk)
{
    return file_check(statvfs(path ? path_from_windows(call_arena(), path) : ".", disk), "");
}

static WinBool get_free_bytes(const char *path, void *available, void *total, void *free)
{
    struct statvfs disk;
    return measure_disk(path, &disk) &&
           (PACK(available, "q", disk.f_bavail * disk.f_frsize), PACK(total, "q", disk.f_blocks * disk.f_frsize),
            PACK(free, "q", disk.f_bfree * disk.f_frsize), true);
}

static WinBool get_free_clusters(const char *path, void *sectors, void *sector_size, void *free, void *total)
{
    enum { SECTOR_SIZE = 512 };
    struct statvfs disk;
    return measure_disk(path, &disk) &&
           (PACK(sectors, "i", disk.f_frsize / SECTOR_SIZE), PACK(sector_size, "i", SECTOR_SIZE),
            PACK(free, "i", min_size(disk.f_bavail, UINT32_MAX)), PACK(total, "i", min_size(disk.f_blocks, UINT32_MAX)),
            true);
}

static uint32_t get_drives(void) { return 1 << ('Z' - 'A'); }

static uint32_t get_drive_names(uint32_t capacity, uint8_t *buffer)
{
    return capacity > sizeof "Z:\\" ? call_give_part(buffer, capacity, "Z:\\") + 1 +
                                          call_give_part(buffer + sizeof "Z:\\" * call_unit_size(), 1, "")
                                    : sizeof "Z:\\" + 1;
}

static uint32_t get_drive_type(const char *path)
{
    enum { NO_ROOT = 1, FIXED = 3 };
    return !path || access(path_from_windows(call_arena(), path), F_OK) == 0 ? FIXED : NO_ROOT;
}

// Where they would be. There is no drive C.
static uint32_t get_windows_directory(void *buffer, uint32_t capacity)
{
    return call_give_text(buffer, capacity, "C:\\Windows");
}
static uint32_t get_system_directory(void *buffer, uint32_t capacity)
{
    return call_give_text(buffer, capacity, "C:\\Windows\\system32");
}
// The OEM code page is the same one.
static WinBool uses_ansi(void) { return true; }

const Api directory_apis[] = {
    API("FindFirstFile*", "hnp", find_first),
    API("FindFirstFileEx*", "hnipipi", find_first_with),
    API("FindNextFile*", "ihp", find_next),
    API("FindClose", "ih", handle_close),
    API("GetFileAttributes*", "in", get_attributes),
    API("GetFileAttributesEx*", "inip", get_status),
    API("SetFileAttributes*", "ini", set_attributes),
    API("DeleteFile*", "in", delete_file),
    API("CreateDirectory*", "inp", create_directory),
    API("RemoveDirectory*", "in", remove_directory),
    API("SetCurrentDirectory*", "in", set_directory),
    API("GetCurrentDirectory*", "iip", get_directory),
    API("CreateHardLink*", "innp", create_link),
    API("CopyFile*", "inni", copy_file),
    API("MoveFile*", "ins", move_file),
    API("MoveFileEx*", "insi", move_file_with),
    API("GetFullPathName*", "isipp", get_full_path),
    API("SearchPath*", "isssipp", search_path),
    API("GetShortPathName*", "ispi", get_same_path),
    API("GetLongPathName*", "ispi", get_same_path),
    API("GetTempPath*", "iip", get_temporary_directory),
    API("GetTempFileName*", "issip", get_temporary_name),
    API("GetDiskFreeSpace*", "ispppp", get_free_clusters),
    API("GetDiskFreeSpaceEx*", "isppp", get_free_bytes),
    API("GetLogicalDrives", "i", get_drives),
    API("GetLogicalDriveStrings*", "iip", get_drive_names),
    API("GetDriveType*", "is", get_drive_type),
    API("GetWindowsDirectory*", "ipi", get_windows_directory),
    API("GetSystemDirectory*", "ipi", get_system_directory),
    API("AreFileApisANSI", "i", uses_ansi),
    API("SetFileApisToANSI", "v", uses_ansi),
    API("SetFileApisToOEM", "v", uses_ansi),
    END_OF_APIS,
};
