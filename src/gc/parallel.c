// Marking on several threads, which last for one drain. Each has a stack of its own, and shares half when another is
// idle.
#include "base/os.h"
#include "gc/mark.h"

enum { MAX_MARKERS = 16, SMALLEST_SHARE = 4, OBJECTS_BETWEEN_OFFERS = 256, STACK_SIZE = 128 * KB };

typedef struct {
    Heap *heap;
    Lock lock; // guards the rest, and the heap's own stack, which serves as the pool
    pthread_cond_t changed;
    uint32_t working, idle;
} Team;

// The oldest entries lead to the most work.
static void share(Team *team, Marker *marker)
{
    SCOPED_LOCK(&team->lock);
    ObjectList *gray = &marker->gray, *pool = &team->heap->marker.gray;
    uint32_t given = pool->count ? 0 : gray->count / 2;
    for (uint32_t i = 0; i < given; i++)
        VECTOR_PUSH(NULL, *pool, gray->items[i]);
    memmove(gray->items, gray->items + given, (gray->count -= given) * sizeof(Object *));
    pthread_cond_broadcast(&team->changed);
}

// Fails once nobody has any work.
static bool take_work(Team *team, Marker *marker)
{
    SCOPED_LOCK(&team->lock);
    ObjectList *pool = &team->heap->marker.gray;
    team->heap->marker.marked_bytes += marker->marked_bytes;
    marker->marked_bytes = 0;
    team->working--;
    for (team->idle++; !pool->count && team->working;)
        pthread_cond_wait(&team->changed, &team->lock);
    team->idle--;
    if (!pool->count)
        return pthread_cond_broadcast(&team->changed), false;
    team->working++;
    for (uint32_t wanted = (pool->count + team->idle) / (team->idle + 1); wanted--;)
        VECTOR_PUSH(NULL, marker->gray, pool->items[--pool->count]);
    return true;
}

static void *work(void *argument)
{
    Team *team = argument;
    Marker marker = { 0 };
    lock_acquire(&team->lock);
    team->working++;
    lock_release(&team->lock);
    while (take_work(team, &marker))
        while (!drain(team->heap, &marker, OBJECTS_BETWEEN_OFFERS, true))
            if (OBSERVE(team->idle) && marker.gray.count >= SMALLEST_SHARE)
                share(team, &marker);
    free(marker.gray.items);
    return NULL;
}

void mark_in_parallel(Heap *heap, uint32_t thread_count)
{
    Team team = { .heap = heap };
    pthread_t helpers[MAX_MARKERS];
    uint32_t count = 0;
    while (count + 1 < min_size(thread_count, MAX_MARKERS) && os_start_helper(&helpers[count], STACK_SIZE, work, &team))
        count++;
    work(&team);
    while (count)
        pthread_join(helpers[--count], NULL);
}
