// The same bytes as each of a program's configuration files.
#include "fuzz.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    Arena arena = { 0 };
    Error err;
    const char *path = fuzz_path(&arena, "damaged.config");
    write_or_die(path, (Bytes){ data, size });
    bool is_accepted = config_read(path, "/nonexistent", &arena, &(Config){ 0 }, &err);
    for (int i = 0; i < 2; i++) {
        App app = { .options = { .runtime_config = i ? path : NULL, .manifest = i ? NULL : path } };
        is_accepted |= app_describe(&app, fuzz_path(&arena, "bodies.dll"), &err);
        app_free(&app);
    }
    if (!is_accepted && !err.message[0])
        fatal("a refusal has no reason");
    arena_release(&arena);
    return 0;
}
