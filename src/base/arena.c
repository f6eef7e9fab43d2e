#include "base/arena.h"
#include "base/text.h"
#include <stdarg.h>
#include <stdio.h>

enum { SMALLEST_CHUNK_SIZE = 1000, LARGEST_CHUNK_SIZE = 256 * KB };

struct ArenaChunk {
    ArenaChunk *previous;
    size_t size;
};

void *memory_new(size_t size)
{
    void *memory = calloc(1, size ? size : 1);
    if (!memory)
        fatal("out of memory");
    return memory;
}

char *memory_copy_text(const char *text) { return memcpy(memory_new(strlen(text) + 1), text, strlen(text)); }

void *memory_resize(void *memory, size_t size)
{
    memory = realloc(memory, size ? size : 1);
    if (!memory)
        fatal("out of memory");
    return memory;
}

void *arena_grow(Arena *arena, size_t size)
{
    // Many an arena holds only a name or a short list, and each chunk is cleared.
    size_t usual = arena->chunks
                       ? min_size(max_size(arena->chunks->size * 2, ARENA_FIRST_CHUNK_SIZE), LARGEST_CHUNK_SIZE)
                       : SMALLEST_CHUNK_SIZE;
    size_t chunk_size = max_size(usual, size + sizeof(ArenaChunk));
    if (arena->region != REGION_MALLOC)
        chunk_size = arena_chunk_size(chunk_size);
    ArenaChunk *chunk = arena->region == REGION_MALLOC ? memory_new(chunk_size) : space_take(arena->region, chunk_size);
    *chunk = (ArenaChunk){ arena->chunks, chunk_size };
    arena->chunks = chunk;
    if (arena->region == REGION_SAVED)
        space_set_owner(chunk, chunk_size, arena->owner);
    arena->cursor = (uint8_t *)(chunk + 1) + size;
    arena->limit = (uint8_t *)chunk + chunk_size;
    return chunk + 1;
}

void arena_release(Arena *arena)
{
    for (ArenaChunk *chunk = arena->chunks, *previous; chunk; chunk = previous) {
        previous = chunk->previous;
        if (arena->owner)
            space_set_owner(chunk, chunk->size, NULL);
        arena->region == REGION_MALLOC ? free(chunk) : space_give_back(arena->region, chunk, chunk->size);
    }
    *arena = (Arena){ 0 };
}

size_t arena_size(const Arena *arena)
{
    size_t size = 0;
    for (const ArenaChunk *chunk = arena->chunks; chunk; chunk = chunk->previous)
        size += chunk->size;
    return size;
}

void *arena_copy(Arena *arena, const void *data, size_t size)
{
    void *copy = arena_alloc(arena, size);
    return size ? memcpy(copy, data, size) : copy;
}

char *arena_copy_text(Arena *arena, const char *text) { return arena_copy(arena, text, strlen(text) + 1); }

char *arena_join(Arena *arena, const char *first, const char *separator, const char *second)
{
    char *joined = arena_alloc(arena, strlen(first) + strlen(separator) + strlen(second) + 1);
    stpcpy(stpcpy(stpcpy(joined, first), separator), second);
    return joined;
}

char *arena_format(Arena *arena, const char *format, ...)
{
    va_list arguments, again;
    va_start(arguments, format);
    va_copy(again, arguments);
    size_t size = (size_t)vsnprintf(NULL, 0, format, arguments) + 1;
    char *text = arena_alloc(arena, size);
    vsnprintf(text, size, format, again);
    va_end(again);
    va_end(arguments);
    return text;
}

const char16_t *arena_utf16(Arena *arena, const char *text)
{
    char16_t *units = NEW_ARRAY(arena, char16_t, strlen(text) + 1);
    utf8_to_utf16(text, strlen(text), units);
    return units;
}

const char *list_next(Arena *arena, const char **list, char separator)
{
    const char *start = *list + strspn(*list, (char[]){ separator, 0 });
    *list = strchrnul(start, separator);
    return *start ? arena_format(arena, "%.*s", (int)(*list - start), start) : NULL;
}

void *vector_grow(Arena *arena, void *items, uint32_t *capacity, size_t item_size)
{
    size_t used = *capacity * item_size;
    *capacity = *capacity ? *capacity * 2 : 4;
    if (!arena)
        return memory_resize(items, *capacity * item_size);
    void *grown = arena_alloc(arena, *capacity * item_size);
    return used ? memcpy(grown, items, used) : grown;
}
