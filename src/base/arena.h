// Arenas: zeroed memory that is released all at once. An arena is not thread-safe; its owner locks.
#pragma once
#include "base/space.h"

typedef struct ArenaChunk ArenaChunk;

// A zeroed Arena is an empty one that draws on malloc.
typedef struct {
    uint8_t *cursor, *limit;
    ArenaChunk *chunks;
    Region region;
    const void *owner; // recorded for each page, in the saved region
} Arena;

enum { ARENA_FIRST_CHUNK_SIZE = 16 * KB };
// Few distinct sizes, so that the chunks of released arenas fit later ones.
static inline size_t arena_chunk_size(size_t needed)
{
    return needed <= ARENA_FIRST_CHUNK_SIZE ? ARENA_FIRST_CHUNK_SIZE : (size_t)2 << (63 - __builtin_clzll(needed - 1));
}

void *arena_grow(Arena *arena, size_t size);
void arena_release(Arena *arena);
size_t arena_size(const Arena *arena);
void *arena_copy(Arena *arena, const void *data, size_t size);
char *arena_copy_text(Arena *arena, const char *text);
char *arena_join(Arena *arena, const char *first, const char *separator, const char *second);
PRINTF(2) char *arena_format(Arena *arena, const char *format, ...);
const char16_t *arena_utf16(Arena *arena, const char *text);
// Takes the first item that is not empty off a list. NULL at the end.
const char *list_next(Arena *arena, const char **list, char separator);

static inline void *arena_alloc(Arena *arena, size_t size)
{
    size = align_up(size ? size : 1, 8);
    if (UNLIKELY(size > (size_t)(arena->limit - arena->cursor)))
        return arena_grow(arena, size);
    void *memory = arena->cursor;
    arena->cursor += size;
    return memory;
}

#define NEW(arena, T) ((T *)arena_alloc(arena, sizeof(T)))
#define NEW_ARRAY(arena, T, count) ((T *)arena_alloc(arena, sizeof(T) * (size_t)(count)))

// A growable array. Its items come from an arena, or from malloc when the arena is NULL.
#define VECTOR(T)                 \
    struct {                      \
        T *items;                 \
        uint32_t count, capacity; \
    }

// Names, paths or words. It does not own them.
typedef VECTOR(const char *) Names;

void *vector_grow(Arena *arena, void *items, uint32_t *capacity, size_t item_size);

#define VECTOR_PUSH(arena, vector, ...)                                                                  \
    do {                                                                                                 \
        __typeof__(*(vector).items) pushed_item = __VA_ARGS__;                                           \
        if (UNLIKELY((vector).count == (vector).capacity))                                               \
            (vector).items = vector_grow(arena, (vector).items, &(vector).capacity, sizeof pushed_item); \
        (vector).items[(vector).count++] = pushed_item;                                                  \
    } while (0)

// Visits a pointer to each item. The vector must not grow meanwhile.
#define FOR_EACH(item, vector)                                                                                     \
    for (__typeof__(*(vector).items) *(item) = (vector).items; (item) && (item) < (vector).items + (vector).count; \
         (item)++)
