// A collection from start to finish, and when to have one.
#include "base/os.h"
#include "base/trace.h"
#include "base/upcalls.h"
#include "gc/heap.h"

enum {
    SMALLEST_YOUNG_BUDGET = 4 * MB,
    LARGEST_YOUNG_BUDGET = 256 * MB,
    USUAL_YOUNG_BUDGET = 12 * MB, // the most, unless much is alive
    SMALLEST_OLD_GROWTH = 6 * MB,
    KEPT_FREE_BYTES = 64 * MB, // for the next domain
    SMALLEST_PRESSURE = 128 * MB,
    // The young budget doubles while collecting takes more than this share of the time, and shrinks well below it.
    TARGET_PAUSE_PERCENT = 4,
    // Fewer free lines than this are not worth the slow allocations that would fill them.
    RECYCLABLE_FREE_LINES = 8,
    ROOMY_LIVE_LINES = 16,
};

uint32_t gc_heap_count;

Heap *gc_heap_new(void *owner)
{
    __atomic_add_fetch(&gc_heap_count, 1, __ATOMIC_RELAXED);
    Heap *heap = memory_new(sizeof *heap);
    heap->owner = owner;
    heap->statistics.young_budget = SMALLEST_YOUNG_BUDGET;
    heap->statistics.limit_bytes = blocks_capacity_bytes();
    heap->full_threshold = 2 * (size_t)SMALLEST_OLD_GROWTH;
    heap->last_collection_end = os_nanoseconds();
    heap->failing_allocation = os_setting("CLOISTER_GC_FAIL", 0);
    heap->stress_interval = os_setting("CLOISTER_GC_STRESS", heap->failing_allocation ? UINT64_MAX : 0);
    heap->verifies = os_setting("CLOISTER_GC_VERIFY", 0);
    return heap;
}

void *gc_heap_owner(const Heap *heap) { return heap->owner; }

static void release(Heap *heap, Block *block)
{
    enum { POISON = 0xDB };
    if (heap->verifies)
        memset(block_start(block), POISON, BLOCK_SIZE);
    heap->statistics.committed_bytes -= (size_t)block->run * BLOCK_SIZE;
    blocks_give_back(block, block->run);
}

void gc_heap_free(Heap *heap)
{
    __atomic_sub_fetch(&gc_heap_count, 1, __ATOMIC_RELAXED);
    FOR_EACH (index, heap->blocks)
        if (!gc_blocks[*index].is_young)
            VECTOR_PUSH(NULL, heap->young_blocks, *index);
    FOR_EACH (index, heap->young_blocks) {
        Block *block = &gc_blocks[*index];
        *block = (Block){ .run = block->run };
        blocks_give_back(block, block->run);
    }
    blocks_trim(KEPT_FREE_BYTES);
    for (HandleChunk *chunk = heap->handle_chunks, *next; chunk; chunk = next) {
        next = chunk->next;
        free(chunk);
    }
    void *lists[] = { heap->blocks.items,   heap->young_blocks.items,    heap->recyclable.items,  heap->roomy.items,
                      heap->parsed.items,   heap->marker.gray.items,     heap->finalizable.items, heap->ready[0].items,
                      heap->ready[1].items, heap->doubtful_handles.items };
    for (size_t i = 0; i < COUNT_OF(lists); i++)
        free(lists[i]);
    free(heap);
}

void gc_set_limit(Heap *heap, size_t bytes) { heap->statistics.limit_bytes = min_size(bytes, blocks_capacity_bytes()); }

void gc_watch_loaders(Heap *heap) { heap->has_loaders = true; }
bool gc_is_watching_loaders(const Heap *heap) { return heap->is_watching_loaders; }

static size_t occupied_size(const Block *block)
{
    return block->state == BLOCK_SMALL ? (size_t)block->live_line_count * LINE_SIZE : (size_t)block->run * BLOCK_SIZE;
}

static void keep(Heap *heap, Block *block)
{
    uint32_t index = (uint32_t)(block - gc_blocks), live = 0;
    if (block->live_line_count)
        heap->occupied_bytes -= occupied_size(block);
    else
        VECTOR_PUSH(NULL, heap->blocks, index);
    for (size_t line = 0; line < LINES_PER_BLOCK; line++)
        live += block->live_lines[line];
    block->live_line_count = block->state == BLOCK_SMALL ? (uint8_t)live : LINES_PER_BLOCK;
    heap->occupied_bytes += occupied_size(block);
    if (LINES_PER_BLOCK - block->live_line_count >= RECYCLABLE_FREE_LINES)
        VECTOR_PUSH(NULL, *(block->live_line_count <= ROOMY_LIVE_LINES ? &heap->roomy : &heap->recyclable), index);
}

static void sweep(Heap *heap)
{
    if (heap->is_full_collection) {
        FOR_EACH (index, heap->blocks) {
            gc_blocks[*index].live_line_count = 0;
            if (!gc_blocks[*index].is_young)
                VECTOR_PUSH(NULL, heap->young_blocks, *index);
        }
        heap->blocks.count = heap->recyclable.count = heap->roomy.count = 0;
        heap->occupied_bytes = 0;
    }
    FOR_EACH (index, heap->young_blocks) {
        Block *block = &gc_blocks[*index];
        block->is_young = false;
        block->young_lines = 0;
        if (!block->has_marks) {
            release(heap, block);
            continue;
        }
        // Free blocks keep stale cards, which is harmless until they hold something old.
        memset(gc_card(block_start(block)), 0, (size_t)block->run * CARDS_PER_BLOCK);
        keep(heap, block);
    }
    heap->young_blocks.count = 0;
}

static void trace(Heap *heap)
{
    if (heap->is_full_collection)
        mark_prepare_full(heap);
    else
        mark_dirty_cards(heap);
    upcalls.mark_roots(heap);
    handles_mark_strong(heap);
    finalize_mark_ready(heap);
    handles_mark_dependents(heap);
    heap->reachable_bytes = heap->marker.marked_bytes;
    handles_clear_dead(heap, HANDLE_WEAK);
    finalize_queue_dead(heap);
    handles_mark_dependents(heap);
    handles_clear_dead(heap, HANDLE_WEAK_TRACKING);
    handles_clear_dead(heap, HANDLE_DEPENDENT);
    mark_finish(heap);
}

static void adapt(Heap *heap, uint64_t start, uint64_t end)
{
    HeapStatistics *statistics = &heap->statistics;
    uint64_t percent = statistics->last_pause_percent = (end - start) * 100 / (end - heap->last_collection_end + 1);
    if (heap->is_full_collection) {
        // What is kept only for finalizers must not earn the heap room for more of the same.
        heap->surviving_bytes = max_size(heap->reachable_bytes, heap->marker.marked_bytes / 8);
        heap->full_threshold = heap->occupied_bytes + max_size(heap->surviving_bytes, SMALLEST_OLD_GROWTH);
        heap->pressure_bytes = 0;
        blocks_trim(statistics->young_budget + heap->occupied_bytes / 2);
        heap->usual_promotion /= 2;
    } else if (collection_is_due(heap)) {
        heap->usual_promotion = heap->marker.marked_bytes;
        size_t largest = max_size(min_size(LARGEST_YOUNG_BUDGET, statistics->limit_bytes / 8), SMALLEST_YOUNG_BUDGET);
        if (percent >= TARGET_PAUSE_PERCENT)
            statistics->young_budget = min_size(statistics->young_budget * 2,
                                                min_size(largest, heap->surviving_bytes / 2 + USUAL_YOUNG_BUDGET));
        else if (percent < TARGET_PAUSE_PERCENT / 4)
            statistics->young_budget = max_size(statistics->young_budget * 3 / 4, SMALLEST_YOUNG_BUDGET);
    }
    heap->last_collection_end = end;
}

static void collect_stopped(Heap *heap, Collection kind)
{
    uint64_t start = os_nanoseconds();
    HeapStatistics *statistics = &heap->statistics;
    if (heap->quiet == QUIET_SO_FAR)
        heap->quiet = collection_is_due(heap) ? QUIET_OUTGROWN : QUIET_BROKEN_ON_REQUEST;
    heap->is_full_collection = kind == COLLECT_FULL;
    heap->marker.marked_bytes = 0;
    heap->is_watching_loaders = heap->has_loaders && heap->is_full_collection;
    trace(heap);
    if (heap->is_watching_loaders)
        upcalls.sweep_loaders(heap);
    sweep(heap);
    if (heap->verifies)
        verify_heap(heap);
    uint64_t end = os_nanoseconds();
    adapt(heap, start, end);
    statistics->young_budget = min_size(statistics->young_budget, LARGEST_YOUNG_BUDGET);
    statistics->collections++;
    statistics->full_collections += heap->is_full_collection;
    statistics->live_bytes = heap->marker.marked_bytes + (heap->is_full_collection ? 0 : statistics->live_bytes);
    statistics->promoted_bytes = heap->marker.marked_bytes;
    statistics->young_bytes = 0;
    statistics->last_kind = kind;
    statistics->last_pause_nanoseconds = end - start;
    statistics->pause_nanoseconds += end - start;
    TRACE("gc", "heap %p: %s collection %zu took %lu us, and left %zu KB alive of %zu KB", (void *)heap,
          heap->is_full_collection ? "full" : "young", statistics->collections, (end - start) / 1000,
          statistics->live_bytes / KB, statistics->committed_bytes / KB);
}

void gc_collect(Heap *heap, Collection kind)
{
    upcalls.stop_threads(heap);
    collect_stopped(heap, kind);
    upcalls.resume_threads(heap);
}

bool gc_begin_quiet(Heap *heap, size_t bytes)
{
    upcalls.stop_threads(heap);
    collect_stopped(heap, COLLECT_YOUNG);
    // Threads take memory before they use it.
    size_t budget = bytes + bytes / 4 + SMALLEST_YOUNG_BUDGET;
    bool fits = budget <= heap->statistics.limit_bytes - min_size(heap->occupied_bytes, heap->statistics.limit_bytes);
    heap->quiet = fits ? QUIET_SO_FAR : QUIET_NONE;
    heap->statistics.young_budget = max_size(heap->statistics.young_budget, fits ? budget : 0);
    upcalls.resume_threads(heap);
    return fits;
}

Quiet gc_quiet(Heap *heap, bool ends)
{
    return ends ? __atomic_exchange_n(&heap->quiet, QUIET_NONE, __ATOMIC_RELAXED) : heap->quiet;
}

// The young generation is cut short where it would come on top of an old one that is about to be collected.
bool collection_is_due(const Heap *heap)
{
    size_t young = heap->statistics.young_bytes, margin = USUAL_YOUNG_BUDGET / 2 + heap->surviving_bytes / 8;
    return young >= heap->statistics.young_budget ||
           (young >= margin && heap->occupied_bytes + young >= heap->full_threshold + margin &&
            heap->quiet != QUIET_SO_FAR);
}

void collect_if_still_due(Heap *heap, size_t seen_collections)
{
    upcalls.stop_threads(heap);
    // A young collection is wasted if what it will probably promote calls for a full one.
    if (heap->statistics.collections == seen_collections)
        collect_stopped(heap, heap->occupied_bytes + heap->usual_promotion >= heap->full_threshold ? COLLECT_FULL
                                                                                                   : COLLECT_YOUNG);
    upcalls.resume_threads(heap);
}

void gc_add_pressure(Heap *heap, size_t bytes)
{
    if (__atomic_add_fetch(&heap->pressure_bytes, bytes, __ATOMIC_RELAXED) >=
            max_size(heap->full_threshold * 4, SMALLEST_PRESSURE) &&
        heap->quiet != QUIET_SO_FAR)
        gc_collect(heap, COLLECT_FULL);
}

int gc_generation(const Object *object)
{
    enum { OLDEST = 2, CLASS_LIBRARY_LARGE_OBJECT_SIZE = 85000 };
    return is_marked(object) || object_size(object) >= CLASS_LIBRARY_LARGE_OBJECT_SIZE ? OLDEST : 0;
}

HeapStatistics gc_statistics(Heap *heap)
{
    SCOPED_LOCK(&heap->lock);
    HeapStatistics statistics = heap->statistics;
    for (size_t queue = 0; queue < COUNT_OF(heap->ready); queue++)
        statistics.pending_finalizers += heap->ready[queue].count - heap->ready_head[queue];
    return statistics;
}
