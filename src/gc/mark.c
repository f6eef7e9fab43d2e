// Marking: from precise roots, from conservative ones, and from the cards of old objects.
#include "gc/mark.h"
#include "gc/walk.h"

void gc_mark(Heap *heap, Object *object) { mark_alone(&heap->marker, &object); }

// Other domains go on running, and so keep half the processors.
static uint32_t marker_count(void)
{
    static uint32_t processors;
    processors = processors ?: os_processor_count();
    return OBSERVE(gc_heap_count) > 1 ? processors / 2 : processors;
}

// Threads are worth starting only once there has proved to be much to do, and more than a list to follow.
void mark_drain(Heap *heap)
{
    enum { OBJECTS_MARKED_ALONE = 100000, FEWEST_TO_SHARE = 8 };
    while (!drain(heap, &heap->marker, OBJECTS_MARKED_ALONE, false))
        if (heap->marker.gray.count >= FEWEST_TO_SHARE && !heap->is_watching_loaders && marker_count() > 1)
            mark_in_parallel(heap, marker_count());
}

static void note_starts(Heap *heap, Block *block)
{
    if (!block->has_starts)
        VECTOR_PUSH(NULL, heap->parsed, (uint32_t)(block - gc_blocks));
    block->has_starts = true;
}

// The last object in either bitmap that starts at or before `bit`.
static Object *object_at_or_before(const Block *block, size_t bit, const uint64_t *also)
{
    uint64_t mask = ~(uint64_t)0 >> (63 - bit % 64);
    for (size_t word = bit / 64 + 1; word--; mask = ~(uint64_t)0) {
        uint64_t bits = (block->marks[word] | also[word]) & mask;
        if (bits)
            return object_at_bit(block, word * 64 + 63 - (size_t)__builtin_clzll(bits));
    }
    return NULL;
}

// Young objects lie end to end from the start of their hole, followed by zeros. This adds them to `starts` only as far
// as the address, since each is a cache miss, and goes on from the last that is known.
static void parse_hole(Heap *heap, Block *block, const uint8_t *address)
{
    size_t line = (uintptr_t)address % BLOCK_SIZE / LINE_SIZE;
    if (!(block->young_lines >> line & 1))
        return;
    note_starts(heap, block);
    uint64_t older_before = ~block->young_lines & ((1ull << line) - 1), older_after = ~block->young_lines >> line;
    uint8_t *next = block_start(block) + (older_before ? 64 - __builtin_clzll(older_before) : 0) * (size_t)LINE_SIZE,
            *end = block_start(block) +
                   (older_after ? line + (size_t)__builtin_ctzll(older_after) : LINES_PER_BLOCK) * LINE_SIZE,
            *known = (uint8_t *)object_at_or_before(block, bit_index(address), block->starts);
    for (next = known > next ? known - OBJECT_HEADER_SIZE : next;
         next <= address && next + OBJECT_MINIMUM_SIZE <= end;) {
        Object *object = (Object *)(next + OBJECT_HEADER_SIZE);
        if (!object->type)
            break;
        bitmap_set(block->starts, bit_index(object));
        next += object_size(object);
    }
}

void mark_parse_holes(Heap *heap, Block *block)
{
    for (uint64_t last_lines = block->young_lines & ~(block->young_lines >> 1); last_lines;
         last_lines &= last_lines - 1)
        parse_hole(heap, block, block_start(block) + ((size_t)__builtin_ctzll(last_lines) + 1) * LINE_SIZE - 1);
}

Object *gc_object_containing(Heap *heap, const void *address)
{
    if (block_index(address) >= gc_block_limit || block_of(address)->heap != heap)
        return NULL;
    Block *block = block_of(address);
    Object *object;
    if (block->state == BLOCK_SMALL) {
        parse_hole(heap, block, address);
        object = object_at_or_before(block, bit_index(address), block->starts);
    } else {
        object = object_at_bit(block->state == BLOCK_LARGE ? block : block - block->run, 1);
    }
    return object && (const uint8_t *)address < (uint8_t *)object + object_size(object) - OBJECT_HEADER_SIZE ? object
                                                                                                             : NULL;
}

__attribute__((no_sanitize("address"))) void gc_mark_conservatively(Heap *heap, const void *start, const void *end)
{
    for (const uint8_t *const *word = start; (const void *)word < end; word++) {
        if (block_index(*word) > gc_block_limit)
            continue;
        // A pointer just past an object, as at the end of a span, keeps that object too.
        gc_mark(heap, gc_object_containing(heap, *word) ?: gc_object_containing(heap, *word - 1));
    }
}

// Keeps the old marks as `starts`, so that conservative roots can still find the objects.
void mark_prepare_full(Heap *heap)
{
    FOR_EACH (index, heap->blocks) {
        Block *block = &gc_blocks[*index];
        note_starts(heap, block);
        for (size_t word = 0; word < BITMAP_WORDS; word++) {
            block->starts[word] |= block->marks[word];
            block->marks[word] = 0;
        }
        memset(block->live_lines, 0, sizeof block->live_lines);
        block->has_marks = false;
        memset(gc_card(block_start(block)), 0, (size_t)block->run * CARDS_PER_BLOCK);
    }
}

static void scan_card(Heap *heap, Block *head, size_t card)
{
    uintptr_t low = (uintptr_t)block_start(head) + card * CARD_SIZE, high = low + CARD_SIZE;
    if (head->state == BLOCK_LARGE)
        return visit_references(&heap->marker, object_at_bit(head, 1), low, high, mark_alone);
    Object *straddler =
        card && head->live_lines[card - 1] ? object_at_or_before(head, card * 64 - 1, head->marks) : NULL;
    if (straddler && (uintptr_t)straddler + object_size(straddler) > low)
        visit_references(&heap->marker, straddler, low, high, mark_alone);
    for (uint64_t bits = head->marks[card]; bits; bits &= bits - 1)
        visit_references(&heap->marker, object_at_bit(head, card * 64 + (size_t)__builtin_ctzll(bits)), low, high,
                         mark_alone);
}

static void scan_block_cards(Heap *heap, Block *head, size_t block)
{
    uint64_t *cards = (uint64_t *)gc_card(block_start(head + block));
    for (size_t i = 0; i < CARDS_PER_BLOCK / 8; i++) {
        if (!cards[i])
            continue;
        // Most dirty cards in a block with holes are those of young objects.
        uint64_t dirty = cards[i] & (head->state == BLOCK_SMALL ? read_u64(&head->live_lines[i * 8]) : UINT64_MAX);
        for (; dirty; dirty &= dirty - 1)
            scan_card(heap, head, block * CARDS_PER_BLOCK + i * 8 + (size_t)__builtin_ctzll(dirty) / 8);
        cards[i] = 0;
    }
}

void mark_dirty_cards(Heap *heap)
{
    FOR_EACH (index, heap->blocks) {
        Block *head = &gc_blocks[*index];
        if (head->state == BLOCK_SMALL || object_at_bit(head, 1)->type->reference_count)
            for (size_t block = 0; block < head->run; block++)
                scan_block_cards(heap, head, block);
    }
}

void mark_finish(Heap *heap)
{
    FOR_EACH (index, heap->parsed) {
        gc_blocks[*index].has_starts = false;
        memset(gc_blocks[*index].starts, 0, sizeof gc_blocks[*index].starts);
    }
    heap->parsed.count = 0;
}
