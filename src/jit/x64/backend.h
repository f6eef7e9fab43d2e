// The x64 back end: lowering, register allocation and emission.
#pragma once
#include "jit/x64/assembler.h"

// Selects addressing modes and puts the blocks in their final order.
void x64_lower(Compile *c);

typedef struct Segment {
    struct Segment *next;
    uint32_t start, end;
} Segment;

// Where a value, or a group of values joined by phis, lives: in one register or in the frame, for its whole life.
// One in a register that calls clobber is also given a home in the frame, and waits there during each call it crosses.
typedef struct Interval {
    struct Interval *leader, *related;
    Segment *segments;
    Node *definition; // NULL for a group
    uint64_t weight, definition_weight, call_weight;
    uint32_t length;
    int32_t home; // an offset from rbp, or 0
    float priority;
    uint8_t type, reg, hint;
    bool is_saved_when_defined;
} Interval;

typedef VECTOR(Interval *) IntervalList;

typedef struct {
    IntervalList *saved_across; // for each call, by Node.index
    uint32_t saved_registers;   // the callee-saved ones that the prologue pushes
    uint32_t frame_size;        // from rbp down to rsp
    uint32_t outgoing_size;
    int32_t stack_pointer_home; // where rsp is kept when localloc moves it, or 0
    bool makes_calls, has_wide_vectors;
} Allocation;

// Sets Node.interval and FrameSlot.offset.
Allocation x64_allocate_registers(Compile *c);
Code *x64_emit(Compile *c, Allocation allocation);

// How code notices that it is hot, as it is entered.
typedef enum { METERING_NONE, METERING_HEAT, METERING_FUEL, METERING_FUEL_AND_LOOPS } Metering;
Metering x64_metering(const Compile *c);
// What comes before the prologue, and where that goes if the code is hot or is for another domain.
Label x64_emit_tier_tests(Assembler *a, const Code *code, Metering metering);
void x64_emit_tier_exit(Assembler *a, const Code *code, Label leave);
