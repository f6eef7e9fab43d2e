// The header of a native image. The rest is behind its checksum.
#include "fuzz.h"
#include "image/image.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    Arena arena = { 0 };
    const char *path = fuzz_path(&arena, "damaged.image");
    ImageSummary summary;
    write_or_die(path, (Bytes){ data, size });
    if (!image_summarize(path, &summary) || summary.is_current)
        fatal("a damaged image has been misjudged");
    arena_release(&arena);
    return 0;
}
