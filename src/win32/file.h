// What the file functions of kernel32 and of the C runtime share.
#pragma once
#include "win32/handle.h"
#include <sys/stat.h>

enum { ATTRIBUTE_READ_ONLY = 1, ATTRIBUTE_HIDDEN = 2, ATTRIBUTE_DIRECTORY = 0x10, ATTRIBUTE_ARCHIVE = 0x20 };

uint32_t file_attributes(const struct stat *status, const char *path);
// Writes the attributes and the three times, with which several structures begin, and gives their end.
void *file_pack_times(void *out, const struct stat *status, const char *path);
// As open(), except that a directory is refused, and so is a file that someone has opened without sharing.
int file_open(const char *path, int flags, bool is_read_only, bool is_shared);
// As rename(), except that it replaces nothing.
int file_rename(const char *from, const char *to);
// Like win_check, but tells a missing file from a missing directory.
WinBool file_check(long result, const char *path);
// Goes on until all is written. -1 if nothing could be.
ssize_t file_write_all(int descriptor, const void *data, size_t size);

// 0 if nothing matches. The pattern is a Linux path.
WinHandle search_start(const char *path);
// NULL at the end.
const char *search_next(WinHandle handle, struct stat *status);
