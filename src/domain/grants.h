// What a restricted domain may do. A domain that it creates may do no more.
#pragma once
#include "base/arena.h"

// The first three are as in managed/Grants.cs.
typedef enum { RIGHT_NETWORK = 1, RIGHT_PROCESSES = 2, RIGHT_NATIVE_CODE = 4 } Right;

typedef enum {
    PATH_LOOK = 0, // at a file's attributes, which either right allows, and so does one to something below it
    PATH_READ = 1,
    PATH_WRITE = 2,
    PATH_TO_LINK = 4, // to a symbolic link itself, and not to what it names
} PathAccess;

typedef struct Grants Grants;

// Within those of the current domain. The frameworks and the system's public data are always readable.
Grants *grants_new(unsigned rights);
void grants_add_path(Grants *grants, const char *path, PathAccess access);
void grants_release(void *resource);
// Adds a folder to those that every domain may read.
void grants_share_folder(const char *path);

// These are true if `grants` is NULL.
bool grants_allow(const Grants *grants, Right right);
bool grants_allow_path(const Grants *grants, const char *path, unsigned access);
