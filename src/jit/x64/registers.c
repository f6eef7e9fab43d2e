// Register allocation by priority, without splitting.
// Each value's live segments are found by walking backwards from its uses. Values joined by a phi are merged where
// they do not overlap. Then, most valuable first, each takes a register whose occupancy bitmap is free throughout.
// What is left lives in the frame and is reached through the scratch registers, so no spill code is ever inserted.
#include "jit/x64/backend.h"
#include <math.h>

enum { COLD_WEIGHT = 1, USUAL_WEIGHT = 16, LOOP_FACTOR_LOG = 3, MAX_FRAME_SIZE = 1 << 30 };

static const uint8_t caller_saved_order[] = { RCX, RAX, RDX, RSI, RDI, R8, R9 };
static const uint8_t callee_saved_order[] = { RBX, R12, R13, R14, R15 };

// Node i reads its inputs at position 2i and defines its value at 2i + 1.
typedef struct {
    uint32_t start, end, stamp;
    Segment *segment; // of the value `stamp`
} BlockInfo;

typedef struct Use {
    struct Use *next;
    Block *block;
    uint32_t end;
} Use;

typedef struct {
    Compile *c;
    Allocation result;
    BlockInfo *blocks;                   // by order
    uint32_t *positions, position_count; // by node id
    Use **uses;                          // by node id
    IntervalList intervals;
    VECTOR(Node *) calls, phis;
    uint32_t *calls_before;    // by position / 2
    uint64_t *weight_of_calls; // the total before each call
    uint64_t *occupied[REGISTER_COUNT];
    Blocks work;
} RegisterAllocator;

static uint64_t block_weight(const Block *block)
{
    return (uint64_t)(block->is_cold ? COLD_WEIGHT : USUAL_WEIGHT) << (LOOP_FACTOR_LOG * block->loop_depth);
}

static Interval *leader_of(Interval *interval)
{
    while (interval->leader)
        interval = interval->leader = interval->leader->leader ?: interval->leader;
    return interval;
}

static void note_requirements(RegisterAllocator *a, Node *node)
{
    Allocation *result = &a->result;
    result->has_wide_vectors |= node->type == IR_V256 || node->scalar == SCALAR_V256;
    if (node->op == IR_STACK_ALLOCATE)
        result->stack_pointer_home = -1;
    if (node->op != IR_CALL && node->op != IR_TAIL_CALL)
        return;
    const CallSite *call = node->data;
    result->makes_calls = true;
    result->outgoing_size = (uint32_t)max_size(
        result->outgoing_size, call->is_native ? call->stack_bytes : abi_popped_bytes(call->stack_bytes));
    // While the thread is blocked, its callers' references must be in the frame for the collector to see.
    if (call->blocks_thread)
        result->saved_registers = CALLEE_SAVED;
    if (node->op == IR_CALL) {
        node->index = a->calls.count;
        VECTOR_PUSH(&a->c->arena, a->calls, node);
    }
}

static void number_nodes(RegisterAllocator *a)
{
    Compile *c = a->c;
    uint32_t position = 0;
    FOR_EACH_BLOCK (block, c->blocks) {
        a->blocks[block->order].start = position;
        FOR_EACH_NODE (node, block) {
            // A run of phis, or of received values, is defined all at once.
            bool joins_previous =
                node->op == IR_PHI || (node->op == IR_RECEIVE && node->previous && node->previous->op == IR_RECEIVE);
            a->positions[node->id] = position += joins_previous ? 0 : 2;
            note_requirements(a, node);
            node->interval = NULL;
            if (!node->type)
                continue;
            node->interval = NEW(&c->arena, Interval);
            *node->interval = (Interval){ .definition = node,
                                          .type = node->type,
                                          .reg = NO_REGISTER,
                                          .hint = NO_REGISTER,
                                          .definition_weight = block_weight(block),
                                          .weight = node->op == IR_PHI ? 0 : block_weight(block) };
            VECTOR_PUSH(&c->arena, a->intervals, node->interval);
            if (node->op == IR_PHI)
                VECTOR_PUSH(&c->arena, a->phis, node);
        }
        a->blocks[block->order].end = position += 2;
    }
    a->position_count = position;
}

static void index_calls(RegisterAllocator *a)
{
    a->calls_before = NEW_ARRAY(&a->c->arena, uint32_t, a->position_count / 2 + 1);
    a->weight_of_calls = NEW_ARRAY(&a->c->arena, uint64_t, a->calls.count + 1);
    for (uint32_t i = 0; i < a->calls.count; i++) {
        a->calls_before[a->positions[a->calls.items[i]->id] / 2 + 1]++;
        a->weight_of_calls[i + 1] = a->weight_of_calls[i] + block_weight(a->calls.items[i]->block);
    }
    for (uint32_t i = 1; i <= a->position_count / 2; i++)
        a->calls_before[i] += a->calls_before[i - 1];
}

static uint8_t fixed_register(const Node *user, uint32_t index)
{
    if (user->op == IR_RETURN)
        return ((const Location *)user->data)[index].reg;
    const CallSite *call = user->op == IR_CALL || user->op == IR_TAIL_CALL ? user->data : NULL;
    return call && index < call->argument_count ? call->locations[index].reg : NO_REGISTER;
}

static void collect_uses(RegisterAllocator *a, Node *node)
{
    if (node->op == IR_RECEIVE)
        node->interval->hint = location_unpack(node->imm).reg;
    for (uint32_t i = 0; i < node->count; i++) {
        Node *input = node->in[i];
        if (ir_has(input, OP_FLOATS))
            continue;
        Block *block = node->op == IR_PHI ? node->block->predecessors.items[i] : node->block;
        Use *use = NEW(&a->c->arena, Use);
        *use = (Use){ a->uses[input->id], block,
                      node->op == IR_PHI ? a->blocks[block->order].end : a->positions[node->id] + 1 };
        a->uses[input->id] = use;
        input->interval->weight += block_weight(block);
        if (input->interval->hint == NO_REGISTER)
            input->interval->hint = fixed_register(node, i);
        if (node->type && (i == 0 || !node->interval->related) &&
            ir_is_integer(node->type) == ir_is_integer(input->type)) {
            node->interval->related = input->interval;
            input->interval->related = input->interval->related ?: node->interval;
        }
    }
}

// Makes the value live in the block up to `end`, from its definition or else from the block's start.
static void extend(RegisterAllocator *a, Node *value, Block *block, uint32_t end)
{
    BlockInfo *info = &a->blocks[block->order];
    if (info->stamp == value->id + 1) {
        info->segment->end = (uint32_t)max_size(info->segment->end, end);
        return;
    }
    info->stamp = value->id + 1;
    info->segment = NEW(&a->c->arena, Segment);
    uint32_t start = block != value->block || value->op == IR_PHI ? info->start : a->positions[value->id] + 1;
    *info->segment = (Segment){ value->interval->segments, start, end };
    value->interval->segments = info->segment;
    if (block != value->block)
        VECTOR_PUSH(&a->c->arena, a->work, block);
}

static void find_segments(RegisterAllocator *a, Interval *interval)
{
    Node *value = interval->definition;
    extend(a, value, value->block, a->positions[value->id] + 2);
    for (const Use *use = a->uses[value->id]; use; use = use->next)
        extend(a, value, use->block, use->end);
    while (a->work.count) {
        Block *block = a->work.items[--a->work.count];
        FOR_EACH_BLOCK (predecessor, block->predecessors)
            extend(a, value, predecessor, a->blocks[predecessor->order].end);
    }
}

// The calls that a segment lives across are those from `first_call` up to `end_call`.
static uint32_t first_call(const RegisterAllocator *a, const Segment *segment)
{
    return a->calls_before[(segment->start + 1) / 2];
}
static uint32_t end_call(const RegisterAllocator *a, const Segment *segment)
{
    return (uint32_t)max_size(a->calls_before[segment->end / 2], first_call(a, segment));
}

static void measure(const RegisterAllocator *a, Interval *interval)
{
    for (const Segment *segment = interval->segments; segment; segment = segment->next) {
        interval->length += segment->end - segment->start;
        interval->call_weight += a->weight_of_calls[end_call(a, segment)] - a->weight_of_calls[first_call(a, segment)];
    }
}

typedef enum { BITS_TEST, BITS_FLIP } BitsAction;

// Tests whether any of the interval's positions is set, or flips them all.
static inline bool visit_bits(uint64_t *bitmap, const Interval *interval, BitsAction action)
{
    for (const Segment *segment = interval->segments; segment; segment = segment->next) {
        uint32_t last = segment->end - 1;
        uint64_t mask = ~(uint64_t)0 << (segment->start % 64);
        for (uint32_t word = segment->start / 64; word <= last / 64; word++, mask = ~(uint64_t)0) {
            if (word == last / 64)
                mask &= ~(uint64_t)0 >> (63 - last % 64);
            if (action == BITS_FLIP)
                bitmap[word] ^= mask;
            else if (bitmap[word] & mask)
                return true;
        }
    }
    return false;
}

static uint64_t *new_bitmap(RegisterAllocator *a)
{
    return NEW_ARRAY(&a->c->arena, uint64_t, a->position_count / 64 + 1);
}

static void absorb(Interval *group, Interval *member)
{
    Segment *last = member->segments;
    while (last->next)
        last = last->next;
    last->next = group->segments;
    group->segments = member->segments;
    group->weight += member->weight;
    group->call_weight += member->call_weight;
    group->length += member->length;
    group->hint = group->hint == NO_REGISTER ? member->hint : group->hint;
    group->definition = NULL;
    member->leader = group;
}

static void coalesce_phis(RegisterAllocator *a)
{
    uint64_t *bitmap = new_bitmap(a);
    // A copy inside a loop costs the most, so those get the first chance.
    for (int in_loop = 1; in_loop >= 0; in_loop--)
        FOR_EACH (entry, a->phis) {
            Node *phi = *entry;
            if ((phi->block->loop_depth > 0) != in_loop)
                continue;
            Interval *group = leader_of(phi->interval);
            visit_bits(bitmap, group, BITS_FLIP);
            for (uint32_t i = phi->count; i--;) {
                Interval *member = ir_has(phi->in[i], OP_FLOATS) ? group : leader_of(phi->in[i]->interval);
                if (member != group && !visit_bits(bitmap, member, BITS_TEST)) {
                    visit_bits(bitmap, member, BITS_FLIP);
                    absorb(group, member);
                }
            }
            visit_bits(bitmap, group, BITS_FLIP);
        }
}

static bool try_register(RegisterAllocator *a, Interval *interval, uint8_t reg)
{
    if (!a->occupied[reg])
        a->occupied[reg] = new_bitmap(a);
    else if (visit_bits(a->occupied[reg], interval, BITS_TEST))
        return false;
    visit_bits(a->occupied[reg], interval, BITS_FLIP);
    interval->reg = reg;
    a->result.saved_registers |= reg < XMM0 ? 1u << reg & CALLEE_SAVED : 0;
    return true;
}

static bool is_callee_saved(uint8_t reg) { return reg < XMM0 && (CALLEE_SAVED >> reg & 1); }

static bool try_callee_saved(RegisterAllocator *a, Interval *interval, bool may_take_new)
{
    for (size_t i = 0; ir_is_integer(interval->type) && i < COUNT_OF(callee_saved_order); i++)
        if ((may_take_new || (a->result.saved_registers >> callee_saved_order[i] & 1)) &&
            try_register(a, interval, callee_saved_order[i]))
            return true;
    return false;
}

static bool try_caller_saved(RegisterAllocator *a, Interval *interval)
{
    uint8_t hints[] = { interval->hint, interval->related ? leader_of(interval->related)->reg : NO_REGISTER };
    for (size_t i = 0; i < COUNT_OF(hints); i++)
        if (hints[i] != NO_REGISTER && try_register(a, interval, hints[i]))
            return true;
    bool is_integer = ir_is_integer(interval->type);
    for (size_t i = 0; i < (is_integer ? COUNT_OF(caller_saved_order) : XMM14 - XMM0); i++)
        if (try_register(a, interval, is_integer ? caller_saved_order[i] : (uint8_t)(XMM0 + i)))
            return true;
    return false;
}

static bool is_rematerialized(const Interval *interval)
{
    return interval->definition && interval->definition->op == IR_CONTEXT;
}

static void assign(RegisterAllocator *a, Interval *interval)
{
    enum { PUSH_AND_POP_COST = 2 * USUAL_WEIGHT };
    uint64_t saving = is_rematerialized(interval) ? 0
                      : interval->definition      ? min_size(interval->definition_weight, interval->call_weight)
                                                  : interval->call_weight;
    uint64_t crossing_cost = saving + interval->call_weight;
    if (crossing_cost && try_callee_saved(a, interval, min_size(crossing_cost, interval->weight) > PUSH_AND_POP_COST))
        return;
    if (crossing_cost < interval->weight && try_caller_saved(a, interval))
        return;
    if (crossing_cost == 0)
        try_callee_saved(a, interval, true);
}

static int by_priority(const void *first, const void *second)
{
    const Interval *a = *(Interval *const *)first, *b = *(Interval *const *)second;
    return a->priority != b->priority
               ? (a->priority < b->priority ? 1 : -1)
               : (a->segments->start > b->segments->start) - (a->segments->start < b->segments->start);
}

static int32_t reserve(RegisterAllocator *a, size_t size, size_t alignment)
{
    size_t end = align_up(a->result.frame_size + size, min_size(max_size(alignment, 8), 16));
    if (end > MAX_FRAME_SIZE) {
        error_set(a->c->err, ERROR_INVALID_PROGRAM, "Method '%s' needs more than 1 GB of stack.",
                  method_display_name(a->c->method));
        longjmp(a->c->failure, 1);
    }
    a->result.frame_size = (uint32_t)end;
    return -(int32_t)end;
}

// Returns whether there is any call during which the interval must leave its register.
static bool list_at_calls(RegisterAllocator *a, Interval *interval)
{
    bool any = false;
    for (const Segment *segment = interval->segments; interval->call_weight && segment; segment = segment->next)
        for (uint32_t call = first_call(a, segment); call < end_call(a, segment); call++)
            if (!is_callee_saved(interval->reg) || ((CallSite *)a->calls.items[call]->data)->blocks_thread) {
                VECTOR_PUSH(&a->c->arena, a->result.saved_across[call], interval);
                any = true;
            }
    return any;
}

static void lay_out_frame(RegisterAllocator *a)
{
    Allocation *result = &a->result;
    result->frame_size = (uint32_t)__builtin_popcount(result->saved_registers) * 8;
    result->saved_across = NEW_ARRAY(&a->c->arena, IntervalList, a->calls.count);
    if (result->stack_pointer_home)
        result->stack_pointer_home = reserve(a, 8, 8);
    FOR_EACH (entry, a->intervals) {
        Interval *interval = *entry;
        if ((interval->reg != NO_REGISTER && !list_at_calls(a, interval)) || is_rematerialized(interval))
            continue;
        interval->home =
            reserve(a, (uint32_t)max_size(ir_bits(interval->type) / 8, 8), ir_is_vector(interval->type) ? 16 : 8);
        interval->is_saved_when_defined = interval->definition && interval->definition->op != IR_PHI &&
                                          interval->definition_weight <= interval->call_weight;
    }
    FOR_EACH (slot, a->c->slots)
        if (slot->is_used)
            slot->offset = reserve(a, slot->size, slot->alignment);
    result->outgoing_size = (uint32_t)align_up(result->outgoing_size, 16);
    reserve(a, result->outgoing_size, 16);
}

Allocation x64_allocate_registers(Compile *c)
{
    RegisterAllocator a = { .c = c,
                            .blocks = NEW_ARRAY(&c->arena, BlockInfo, c->ordered.count),
                            .positions = NEW_ARRAY(&c->arena, uint32_t, c->node_count),
                            .uses = NEW_ARRAY(&c->arena, Use *, c->node_count) };
    // The unwinder restores no registers, so a method with handlers keeps its caller's itself.
    if (c->handlers.count)
        a.result.saved_registers = CALLEE_SAVED;
    number_nodes(&a);
    index_calls(&a);
    FOR_EACH_BLOCK (block, c->blocks)
        FOR_EACH_NODE (node, block)
            collect_uses(&a, node);
    FOR_EACH (interval, a.intervals) {
        find_segments(&a, *interval);
        measure(&a, *interval);
    }
    coalesce_phis(&a);
    uint32_t leaders = 0;
    FOR_EACH (entry, a.intervals) {
        Interval *interval = *entry;
        interval->priority = (float)interval->weight / sqrtf((float)interval->length);
        if (!interval->leader)
            a.intervals.items[leaders++] = interval;
    }
    a.intervals.count = leaders;
    if (leaders)
        qsort(a.intervals.items, leaders, sizeof(Interval *), by_priority);
    FOR_EACH (interval, a.intervals)
        assign(&a, *interval);
    FOR_EACH_BLOCK (block, c->blocks)
        FOR_EACH_NODE (node, block)
            node->interval = node->type ? leader_of(node->interval) : NULL;
    lay_out_frame(&a);
    return a.result;
}
