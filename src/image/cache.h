// The user's folder of images. Files are only ever replaced whole, so any number of processes may share it.
#pragma once
#include "base/arena.h"

typedef enum { CACHE_OFF, CACHE_READ_ONLY, CACHE_ON } CacheMode;

// As CLOISTER_CACHE says.
CacheMode cache_mode(void);
// NULL if it is off, or there is no folder that only this user can write.
const char *cache_folder(Arena *arena);

// `subject` is the path of a program, or the folder of a framework.
const char *cache_image_path(Arena *arena, const char *folder, const char *subject, uint64_t variant);
// A link to the program, which exists if that has been installed. Its images are then never evicted.
const char *cache_mark_path(Arena *arena, const char *folder, const char *program);
bool cache_is_of(const char *file, const char *subject);
void cache_remove(Arena *arena, const char *image);

// The right to build an image, held until the process ends. Unless it waits, it fails if another process has it.
bool cache_claim(Arena *arena, const char *image, bool waits);
// Removes the images that have gone unused for longest, until the rest are within the limit.
void cache_trim(Arena *arena, const char *folder);
