#include "vm/code.h"

#include "base/os.h"
#include "vm/exception.h"

#include <sys/mman.h>

#include "vm/symbols.h"

enum { GRANULE_SIZE = 256, LARGEST_CHUNK_SIZE = 256 * KB, TRAP_INSTRUCTION = 0xCC };

// For each granule of the code region, the first method that reaches into it.
static Address32 *granules;

static Address32 *granule_at(const void *address)
{
    return &granules[((const uint8_t *)address - space_start(REGION_CODE)) / GRANULE_SIZE];
}

static void reserve_map(void)
{
    granules = granules ?: os_reserve(space_capacity(REGION_CODE) / GRANULE_SIZE * sizeof *granules);
}

Bytes code_map(void)
{
    return (Bytes){ (const uint8_t *)granules, space_used(REGION_CODE) / GRANULE_SIZE * sizeof *granules };
}

bool code_restore_map(size_t size, int file, size_t offset)
{
    reserve_map();
    return mmap(granules, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_FIXED, file, (off_t)offset) != MAP_FAILED;
}

// An image's code cannot be written to, so what comes next needs a chunk of its own.
void code_prepare_to_save(void)
{
    LoaderHeap *heap = loader_heap(NULL);
    if (heap->code_chunks.count)
        space_trim(REGION_CODE, heap->code_chunks.items[heap->code_chunks.count - 1].start + heap->code_used);
    heap->code_chunks.count = 0;
}

// The loader lock is held. What is aligned is the byte at `skew`.
static uint8_t *append(const Method *method, const uint8_t *bytes, size_t size, size_t alignment, size_t skew)
{
    LoaderHeap *heap = loader_heap(method);
    CodeChunk chunk = heap->code_chunks.count ? heap->code_chunks.items[heap->code_chunks.count - 1] : (CodeChunk){ 0 };
    if (heap->code_used + size + TOP_CODE_ALIGNMENT + sizeof(Address32) > chunk.size) {
        reserve_map();
        if (chunk.size == LARGEST_CHUNK_SIZE) // it is shared, so this only closes the second view
            os_discard(space_writable(chunk.start), chunk.size);
        size_t wanted =
            max_size(size + TOP_CODE_ALIGNMENT + sizeof(Address32), min_size(chunk.size * 2, LARGEST_CHUNK_SIZE));
        chunk.size = wanted <= PAGE_BYTES ? PAGE_BYTES : arena_chunk_size(wanted);
        chunk.start = space_take(REGION_CODE, chunk.size);
        space_set_owner(chunk.start, chunk.size, heap->saved.owner);
        VECTOR_PUSH(&heap->saved, heap->code_chunks, chunk);
        heap->code_used = 0;
        heap->last_code = NULL;
    }
    size_t lead = align_up(heap->code_used + sizeof(Address32) + skew, alignment) - skew - heap->code_used;
    uint8_t *start = chunk.start + heap->code_used + lead, *writable = space_writable(start);
    heap->code_used += lead + size;
    memset(writable - lead, TRAP_INSTRUCTION, lead);
    write_u32(writable - sizeof(Address32), address32(method));
    memcpy(writable, bytes, size);
    return start;
}

void *code_install_thunk(const Method *method, const uint8_t *bytes, size_t size)
{
    LOADER_LOCKED;
    return append(method, bytes, size, sizeof(Address32), 0);
}

void code_release(LoaderHeap *heap)
{
    LOADER_LOCKED;
    symbols_forget();
    FOR_EACH (chunk, heap->code_chunks) {
        memset(granule_at(chunk->start), 0, chunk->size / GRANULE_SIZE * sizeof *granules);
        space_set_owner(chunk->start, chunk->size, NULL);
        space_give_back(REGION_CODE, chunk->start, chunk->size);
    }
}

void code_install(Code *code, const uint8_t *bytes)
{
    LOADER_LOCKED;
    LoaderHeap *heap = loader_heap(code->method);
    code->start = code->is_from_llvm
                      ? append(code->method, bytes, code->size, TOP_CODE_ALIGNMENT, code->prologue_offset)
                      : append(code->method, bytes, code->size, CODE_ALIGNMENT, 0);

    if (heap->last_code)
        PUBLISH(heap->last_code->next, code);
    heap->last_code = code;
    for (Address32 *granule = granule_at(code->start); granule <= granule_at(code->start + code->size - 1); granule++)
        if (!*granule)
            PUBLISH(*granule, address32(code));
    symbols_add(code);
}

const Code *code_find(const void *address)
{
    const uint8_t *at = address;
    const Code *code = space_contains(REGION_CODE, at) ? address32_pointer(OBSERVE(*granule_at(at))) : NULL;
    while (code && at >= code->start + code->size)
        code = OBSERVE(code->next);
    return code && at >= code->start ? code : NULL;
}

void code_for_each(void (*visit)(const Code *, void *), void *argument)
{
    const uint8_t *start = space_start(REGION_CODE), *end = start + space_used(REGION_CODE);
    for (const uint8_t *at = start; granules && at < end; at += GRANULE_SIZE)
        for (const Code *code = address32_pointer(*granule_at(at)); code && code->start < at + GRANULE_SIZE;
             code = code->next)
            if (code->start >= at)
                visit(code, argument);
}

const CodeSite *code_site(const Code *code, const void *address)
{
    uint32_t offset = (uint32_t)((const uint8_t *)address - code->start), low = 1, high = code->site_count;
    while (low < high) {
        uint32_t middle = (low + high) / 2;
        if (code->sites[middle].offset <= offset)
            low = middle + 1;
        else
            high = middle;
    }
    return &code->sites[low - 1];
}

void stack_step(StackCursor *cursor)
{
    cursor->pc = (const uint8_t *)cursor->frame[1] - 1;
    cursor->frame = cursor->frame[0];
    cursor->code = code_find(cursor->pc);
}

bool stack_next_managed(StackCursor *cursor)
{
    const Boundary *last = thread_context.boundary;
    while (last && last->outer)
        last = last->outer;
    do {
        if (!last || cursor->frame == last->frame)
            return false;
        stack_step(cursor);
    } while (!cursor->code);
    return true;
}

InlineCursor inline_cursor(const Code *code, const void *pc)
{
    const CodeSite *site = code_site(code, pc);
    return (InlineCursor){ code, NULL, site->frame, site->il_offset };
}

bool inline_next(InlineCursor *cursor)
{
    if (cursor->il_offset == IL_OFFSET_CONTINUED)
        return false;
    if (cursor->method) {
        if (!cursor->frame)
            return false;
        const InlineFrame *callee = &cursor->code->frames[cursor->frame];
        cursor->frame = callee->caller;
        cursor->il_offset = callee->caller_il_offset;
    }
    cursor->method = address32_pointer(cursor->code->frames[cursor->frame].method);
    return true;
}

const char *tier_name(Tier tier) { return (const char *[]){ "first", "watched", "guided", "top" }[tier]; }
