// Native images: imports, exports, relocations and resources.
#include "fuzz.h"
#include "pe/links.h"
#include "pe/resources.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    Arena arena = { 0 };
    Error err;
    PeImage image, target;
    uint8_t *copy = heap_copy(data, size);
    if (pe_open((Bytes){ data, size }, &image, &err) && pe_open((Bytes){ copy, size }, &target, &err)) {
        const char *forward;
        Bytes tail;
        pe_export(&image, (PeSymbol){ .name = "add" }, &forward);
        pe_export(&image, (PeSymbol){ .ordinal = 2 }, &forward);
        bool is_sound = pe_imports(&image, &arena, &(PeImports){ 0 }, &err);
        is_sound &= pe_copy_resources(&image, &target, &arena, &tail, &err);
        is_sound &= pe_relocate(&image, copy, size, &err);
        if (!is_sound && !err.message[0])
            fatal("a refusal has no reason");
    }
    free(copy);
    arena_release(&arena);
    return 0;
}
