// Gathering a profile in one tier, and reading it in those above.
#include "jit/importer.h"

enum {
    FEWEST_SAMPLES = 16,
    // The loops of the method being compiled count as at most this many trips, and what is outside them as less than
    // one.
    USUAL_TRIP_COUNT = 32,
};

static bool is_watching(const Importer *im) { return im->c->goal.tier == TIER_WATCHED; }

void open_profile(Importer *im, Frame *frame)
{
    if (is_watching(im))
        frame->profile = profile_open(frame->method, (uint32_t)frame->body.il.code.size);
    else if (is_guided(im->c))
        frame->profile = profile_of(frame->method);
    for (uint32_t i = 0; is_watching(im) && i < frame->all_blocks.count; i++) {
        uint32_t start = frame->all_blocks.items[i]->offset;
        frame->profile->block_sizes[start] =
            (uint16_t)((i + 1 < frame->all_blocks.count ? frame->all_blocks.items[i + 1]->offset
                                                        : frame->profile->il_size) -
                       start);
    }
    if (!frame->profile || is_watching(im))
        return;
    uint32_t entries = *profile_block_count(frame->profile, 0);
    for (uint32_t offset = 0; !frame->caller && offset < frame->profile->il_size; offset++)
        entries = (uint32_t)max_size(entries, *profile_block_count(frame->profile, offset) / USUAL_TRIP_COUNT);
    if (entries < FEWEST_SAMPLES && frame->caller)
        frame->profile = NULL;
    frame->entry_count = (uint32_t)max_size(entries, 1);
}

float block_frequency(const Frame *frame)
{
    enum { GUESSED_TRIP_COUNT = 4 };
    if (!frame->profile)
        return frame->frequency * (frame->current->is_in_loop ? GUESSED_TRIP_COUNT : 1);
    return frame->frequency * (float)*profile_block_count(frame->profile, frame->current->offset) /
           (float)frame->entry_count;
}

void add_count(Importer *im, Node *address)
{
    ir_add(im->c, IR_NODE(im->c, IR_COUNT, IR_VOID, address, ir_int32(im->c, 1)));
}

static void count_surprise(Importer *im) { add_count(im, ir_pointer(im->c, &im->frame->profile->surprises)); }

static bool counts_surprises(const Importer *im)
{
    return goal_burns_fuel(&im->c->goal) && im->c->meter && im->frame->profile && !im->is_in_handler &&
           tiering_may_start_again(im->frame->method);
}

bool has_run(const Frame *frame, const IlBlock *block)
{
    return frame->profile && block && *profile_block_count(frame->profile, block->offset);
}

void watch_block(Importer *im)
{
    const IlBlock *block = im->frame->current;
    if (is_watching(im))
        add_count(im, ir_pointer(im->c, profile_block_count(im->frame->profile, block->offset)));
    else if (counts_surprises(im) && block->follows_one_that_ran && !has_run(im->frame, block) && !block->only_throws)
        count_surprise(im);
}

// NULL unless the current instruction has that many.
static uint32_t *instruction_cells(const Importer *im, size_t count)
{
    const Frame *frame = im->frame;
    bool has_room = frame->profile && frame->instruction.next - frame->instruction.offset >= count;
    return has_room ? &frame->profile->cells[frame->instruction.offset] : NULL;
}

void profile_branch(Importer *im, Node *branch, uint32_t successor_count)
{
    Compile *c = im->c;
    const uint32_t *cells = instruction_cells(im, successor_count);
    if (cells && is_watching(im)) {
        Node *last = ir_int32(c, successor_count - 1);
        Node *way = branch->op == IR_SWITCH ? ir_select(c, COND_ULT, branch->in[0], last, branch->in[0], last)
                                            : ir_compare(c, condition_negate(branch->cond, branch->in[0]->type),
                                                         branch->in[0], branch->in[1]);
        add_count(im, ir_binary(c, IR_ADD, ir_pointer(c, cells),
                                ir_binary_imm(c, IR_MUL, ir_unary(c, IR_ZERO_EXTEND, IR_I64, way), sizeof *cells)));
    } else if (cells) {
        uint32_t *counts = arena_copy(&c->arena, cells, successor_count * sizeof *cells);
        uint64_t total = 0;
        for (uint32_t i = 0; i < successor_count; i++)
            total += counts[i];
        branch->data = total >= FEWEST_SAMPLES ? counts : NULL;
    }
}

Guesses profile_value(Importer *im, Node *value, Sighted kind)
{
    enum { RAREST_PERCENT = 4 };
    Compile *c = im->c;
    Guesses guesses = { 0 };
    const Sightings *cells = (const Sightings *)instruction_cells(im, sizeof *cells / sizeof(uint32_t));
    if (!cells || ir_is_const(value))
        return guesses;
    if (is_watching(im)) {
        im->frame->profile->sighted[im->frame->instruction.offset] = kind;
        CALL_HELPER(im, HELPER_SIGHT, IR_VOID, ir_pointer(c, cells), value, ir_pointer(c, im->frame->method));
        return guesses;
    }
    Sightings seen = *cells;
    for (size_t i = 0; i < COUNT_OF(seen.common) && seen.total >= FEWEST_SAMPLES; i++) {
        uint32_t count = (uint32_t)min_size(seen.common[i].count, seen.total);
        if (!seen.common[i].value || count * 100ull < (uint64_t)cells->total * RAREST_PERCENT)
            continue;
        seen.total -= count;
        guesses.items[guesses.count++] = (Guess){ address32_pointer(seen.common[i].value), { count, seen.total } };
    }
    return guesses;
}

void continue_if_guessed(Importer *im, Node *value, const Guess *guess, Block *otherwise)
{
    enum { SURPRISING_ODDS = 256 };
    Compile *c = im->c;
    Block *from = c->block, *missed = otherwise;
    if (counts_surprises(im) && guess->hits_and_misses[1] <= guess->hits_and_misses[0] / SURPRISING_ODDS) {
        c->block = missed = ir_new_block(c);
        count_surprise(im);
        ir_jump(c, otherwise);
        c->block = from;
    }
    continue_if(im, COND_EQ, value, ir_const(c, value->type, (intptr_t)guess->value), missed);
    from->last->flags |= NODE_GUESSES;
    from->last->data = arena_copy(&c->arena, guess->hits_and_misses, sizeof guess->hits_and_misses);
}
