// The part of an inspector's request that runs in the program itself.
#include "fuzz.h"
#include "inspect/commands.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    start_runtime_once();
    Request request = { .reply = json_object_new_object() };
    const char *line = arena_format(&request.arena, "%.*s", (int)size, (const char *)data);
    const Command *command = request_parse(&request, line);
    if (command && command->prepare && !command->controls) {
        LOADER_LOCKED;
        command->prepare(&request);
    }
    if (!strcasestr(line, "poi(") && !request_evaluate(&request, line, &(uintptr_t){ 0 }) && !request.has_failed)
        fatal("a refusal has no reason");
    json_object_put(request.reply);
    arena_release(&request.arena);
    return 0;
}
