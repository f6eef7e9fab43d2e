// A native image: the shared loader heap and its code, written out and mapped back. A process maps at most one.
// It is made by a process that runs no managed code, so it holds nothing of any program's data.
#pragma once
#include "types/binder.h"

// Whatever, besides the assemblies, the code in an image depends on.
uint64_t image_variant(bool is_for_framework_program);

// Sets up the loader space from the image, if it is sound and of this variant, and each of its assemblies is the very
// file that has been offered to the binder under that name. Otherwise does nothing.
bool image_load(const char *path, uint64_t variant);
// How many methods the builder of the loaded image could not compile. They will be compiled in every run.
uint32_t image_missing_methods(void);
// Afterwards, the runtime can only go on building.
[[nodiscard]] bool image_save(const char *path, uint64_t variant, uint32_t missing_methods, Error *err);

typedef struct {
    uint64_t size;
    uint32_t assembly_count;
    bool is_current;    // sound, and neither its assemblies nor the runtime have changed
    char program[1024]; // empty for a framework's
} ImageSummary;

// False if the file is no image at all.
bool image_summarize(const char *path, ImageSummary *out);
// For the summaries of the images that are saved from now on.
void image_set_program(const char *path);
