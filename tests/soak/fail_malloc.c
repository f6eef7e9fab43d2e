// Preloaded, makes the allocation that FAILING_CALL numbers fail.
#include <errno.h>
#include <stdbool.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

// NOLINTBEGIN(bugprone-reserved-identifier, readability-inconsistent-declaration-parameter-name)
void *__libc_malloc(size_t size), *__libc_calloc(size_t count, size_t size), *__libc_realloc(void *memory, size_t size);

// What the runtime starts is left alone.
__attribute__((constructor)) static void stay_in_this_process(void) { unsetenv("LD_PRELOAD"); }

static bool fails(void)
{
    static const char note[] = "failing now\n";
    static long calls;
    const char *number = getenv("FAILING_CALL");
    if (!number || ++calls != strtol(number, NULL, 10) || write(STDERR_FILENO, note, sizeof note - 1) < 0)
        return false;
    errno = ENOMEM;
    return true;
}

void *malloc(size_t size) { return fails() ? NULL : __libc_malloc(size); }
void *calloc(size_t count, size_t size) { return fails() ? NULL : __libc_calloc(count, size); }
void *realloc(void *memory, size_t size) { return fails() ? NULL : __libc_realloc(memory, size); }
// json-c crashes if this fails, and the runtime itself does not use it.
char *strdup(const char *text) { return memcpy(__libc_malloc(strlen(text) + 1), text, strlen(text) + 1); }
// NOLINTEND(bugprone-reserved-identifier, readability-inconsistent-declaration-parameter-name)
