// Single-file bundles.
#include "fuzz.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    Arena arena = { 0 };
    Error err;
    Bundle bundle;
    Bytes contents;
    if (bundle_open((Bytes){ data, size }, 1, "the input", &arena, &bundle, &err))
        FOR_EACH (file, bundle.files)
            if (packed_read(bundle_find(&bundle, file->name)->contents, file->name, &contents, &err) &&
                bundle_find(&bundle, file->name)->contents.is_compressed)
                free((void *)contents.data);
    arena_release(&arena);
    return 0;
}
