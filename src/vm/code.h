// Compiled code, and the map from an address to the method and handlers there. Lookups take no lock.
#pragma once
#include "types/member.h"
#include "vm/context_offsets.h"

enum { REGION_NONE = 0, REGION_FILTER = UINT16_MAX, CODE_ALIGNMENT = 16, TOP_CODE_ALIGNMENT = 32 };
// Of a call to the method's own continuation. Stack traces leave such a frame out.
enum { IL_OFFSET_CONTINUED = INT32_MAX };

// The second gathers the profile that guides the last two. The last is LLVM's.
typedef enum { TIER_FIRST, TIER_WATCHED, TIER_GUIDED, TIER_TOP } Tier;
const char *tier_name(Tier tier);

// How much a piece of code has run lately. It is transient.
typedef struct {
    uint32_t heat;
    uint8_t forwards;    // counts down the calls that replaced code passes on
    uint16_t generation; // how many times its method had been compiled again, with this
} Meter;
#define HEAT_OF_REPLACED 0x80000000u

// Describes the code from `offset` up to the next site.
typedef struct {
    uint32_t offset;
    uint32_t il_offset : 31, is_in_handler : 1;
    uint16_t frame;  // an index into `frames`
    uint16_t region; // one more than the index of the innermost clause that protects it, or REGION_FILTER
} CodeSite;

// The compiled method, at index 0, or one inlined into it.
typedef struct {
    Address32 method;
    uint32_t caller, caller_il_offset;
} InlineFrame;

typedef struct {
    uint16_t kind;  // a ClauseKind
    uint16_t outer; // the region to try next
    uint32_t landing_offset, filter_offset;
    Address32 catch_type;
} CodeClause;

// An access that stands for a null test, and where to go on if it faults.
typedef struct {
    uint32_t from, to;
} Detour;

typedef struct Code {
    Method *method;
    struct Code *next; // in the same chunk
    uint8_t *start;
    uint32_t size, site_count;
    CodeSite *sites;
    InlineFrame *frames;
    CodeClause *clauses;
    Address32 meter;
    Address32 detours; // which end with a blank one
    uint32_t domain;   // the id of the only one that it serves, or 0
    uint8_t tier, prologue_offset;
    bool is_continuation;
    bool is_kept;      // guided code that an image's builder has made, from an earlier run's profile
    bool is_from_llvm; // as all of the top tier is
} Code;
static_assert(offsetof(Code, method) == 0 && offsetof(Code, meter) == CODE_METER_OFFSET, "stubs.S relies on these");

// Copies position-independent code into executable memory and enters it in the map. `code` is in the loader heap.
void code_install(Code *code, const uint8_t *bytes);
// Executable memory for a thunk, which has no frame and so needs no entry in the map.
void *code_install_thunk(const Method *method, const uint8_t *bytes, size_t size);
// Every address that can be called as a method has that method just before it.
static inline Method *method_from_entry(const void *entry)
{
    return address32_pointer(read_u32((const uint8_t *)entry - sizeof(Address32)));
}

// For native images.
void code_prepare_to_save(void);
Bytes code_map(void);
[[nodiscard]] bool code_restore_map(size_t size, int file, size_t offset);

// Takes back all the code of a heap.
void code_release(LoaderHeap *heap);

const Code *code_find(const void *address);
// In order of address. The caller holds the loader lock.
void code_for_each(void (*visit)(const Code *code, void *argument), void *argument);
const CodeSite *code_site(const Code *code, const void *address);

// Steps through the managed frames of this thread, from the newest, passing over those of C.
typedef struct {
    void **frame;      // the value of rbp in it
    const uint8_t *pc; // inside the call or faulting instruction
    const Code *code;  // NULL for a frame of C
} StackCursor;

static inline StackCursor stack_cursor(void *frame_address) { return (StackCursor){ .frame = frame_address }; }
void stack_step(StackCursor *cursor);
// False at the bottom of the stack, or where native code has called back.
bool stack_next_managed(StackCursor *cursor);

// Steps through the methods that are active at one address, from the innermost inlined one outwards.
typedef struct {
    const Code *code;
    Method *method;
    uint32_t frame, il_offset;
} InlineCursor;

InlineCursor inline_cursor(const Code *code, const void *pc);
bool inline_next(InlineCursor *cursor);
