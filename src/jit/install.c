// Making a back end's output into a method's Code.
#include "jit/install.h"

// Most inlined frames have no site left in them. Returns the frame's index among those that are kept.
static uint32_t keep_frame(const Product *p, uint32_t index, uint32_t *new_indexes, InlineFrame *kept,
                           uint32_t *kept_count)
{
    if (index && !new_indexes[index]) {
        InlineFrame frame = p->frames[index];
        frame.caller = keep_frame(p, frame.caller, new_indexes, kept, kept_count);
        kept[new_indexes[index] = (*kept_count)++] = frame;
    }
    return new_indexes[index];
}

Code code_outline(const Compile *c)
{
    return (Code){ .method = c->method,
                   .meter = address32(c->meter),
                   .domain = c->depends_on_domain ? c->goal.domain : NO_DOMAIN,
                   .tier = c->goal.tier,
                   .is_continuation = c->goal.addresses,
                   .is_kept = c->goal.is_kept };
}

void install_product(Code *code, const Product *p, Arena *arena)
{
    uint32_t *new_indexes = NEW_ARRAY(arena, uint32_t, p->frame_count), frame_count = 1;
    InlineFrame *frames = NEW_ARRAY(arena, InlineFrame, p->frame_count);
    frames[0] = p->frames[0];
    for (uint32_t i = 0; i < p->site_count; i++)
        p->sites[i].frame = (uint16_t)keep_frame(p, p->sites[i].frame, new_indexes, frames, &frame_count);
    LOADER_LOCKED;
    code->size = (uint32_t)p->bytes.size;
    code->site_count = p->site_count;
    code->sites = loader_copy(code, p->sites, p->site_count * sizeof *p->sites);
    code->frames = loader_copy(code, frames, frame_count * sizeof *frames);
    if (p->clause_count)
        code->clauses = loader_copy(code, p->clauses, p->clause_count * sizeof *p->clauses);
    if (p->detour_count) {
        Detour *detours = LOADER_NEW_ARRAY(code, Detour, p->detour_count + 1);
        code->detours = address32(memcpy(detours, p->detours, p->detour_count * sizeof *detours));
    }
    code_install(code, p->bytes.data);
}
