#include "vm/code.h"
#include "base/lock.h"
#include "base/os.h"
#include "vm/exception.h"
#include <stdio.h>
#include <unistd.h>

enum { MAX_METHODS = 32 * MB, TRAP_INSTRUCTION = 0xCC };

typedef struct {
    Address32 start, code;
} MapEntry;

static Lock lock;
static MapEntry *map; // in address order, because code is only ever appended
static uint32_t map_count;

static uint8_t *append(const Method *method, const uint8_t *bytes, size_t size, size_t alignment)
{
    size_t used = space_used(REGION_CODE), lead = align_up(used + sizeof(Address32), alignment) - used;
    uint8_t *start = (uint8_t *)space_take(REGION_CODE, lead + size) + lead, *writable = space_writable(start);
    memset(writable - lead, TRAP_INSTRUCTION, lead);
    write_u32(writable - sizeof(Address32), address32(method));
    memcpy(writable, bytes, size);
    return start;
}

void *code_install_thunk(const Method *method, const uint8_t *bytes, size_t size)
{
    SCOPED_LOCK(&lock);
    return append(method, bytes, size, sizeof(Address32));
}

// The file that perf reads to name generated code.
static void write_perf_map(const Code *code)
{
    static FILE *file;
    if (!map_count && os_setting("CLOISTER_PERF_MAP", 0)) {
        SCOPED_TEXT(path);
        text_format(&path, "/tmp/perf-%d.map", getpid());
        if ((file = fopen(path.chars, "wxe")))
            setlinebuf(file);
    }
    if (file)
        fprintf(file, "%x %x %s\n", address32(code->start), code->size, method_display_name(code->method));
}

void code_install(Code *code, const uint8_t *bytes)
{
    SCOPED_LOCK(&lock);
    if (!map)
        map = os_reserve(MAX_METHODS * sizeof *map);
    code->start = append(code->method, bytes, code->size, CODE_ALIGNMENT);
    write_perf_map(code);
    map[map_count] = (MapEntry){ address32(code->start), address32(code) };
    PUBLISH(map_count, map_count + 1);
}

const Code *code_find(const void *address)
{
    if (!space_contains(REGION_CODE, address))
        return NULL;
    uint32_t low = 0, high = OBSERVE(map_count);
    while (low < high) {
        uint32_t middle = (low + high) / 2;
        if (map[middle].start <= address32(address))
            low = middle + 1;
        else
            high = middle;
    }
    const Code *code = low ? address32_pointer(map[low - 1].code) : NULL;
    return code && (const uint8_t *)address < code->start + code->size ? code : NULL;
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
        // Only frames of our own are known to be chained.
        if (cursor->code ? cursor->code->method->is_native_callable
                         : !thread_context.callback_depth && (!last || cursor->frame == last->frame))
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
