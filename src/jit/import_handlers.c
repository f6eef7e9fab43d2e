// Protected blocks and their handlers (ECMA-335 I.12.4.2).
// Every handler is ordinary code of the method. The unwinder enters it at a landing block, with the exception in rax
// and, for a finally or fault handler, the destination of the unwinding in rdx.
#include "jit/importer.h"
#include "jit/x64/abi.h"

enum { UNWINDING = -1 };

static bool in_try(const IlClause *clause, uint32_t offset) { return offset - clause->try_start < clause->try_length; }
static bool in_handler(const IlClause *clause, uint32_t offset)
{
    return offset - clause->handler_start < clause->handler_length;
}
static bool in_filter(const IlClause *clause, uint32_t offset)
{
    return clause->kind == CLAUSE_FILTER && offset >= clause->filter_start && offset < clause->handler_start;
}
static bool is_cleanup(const IlClause *clause)
{
    return clause->kind == CLAUSE_FINALLY || clause->kind == CLAUSE_FAULT;
}

// Clauses are listed from the innermost outwards.
uint16_t region_at(const Frame *frame, uint32_t offset)
{
    const IlBody *body = &frame->body.il;
    for (uint32_t i = 0; i < body->clause_count; i++) {
        if (in_filter(&body->clauses[i], offset))
            return REGION_FILTER;
        if (in_try(&body->clauses[i], offset))
            return (uint16_t)(frame->regions_before + i + 1);
    }
    return frame->outer_region;
}

bool is_in_handler(const Frame *frame, uint32_t offset)
{
    for (uint32_t i = 0; i < frame->body.il.clause_count; i++)
        if (in_handler(&frame->body.il.clauses[i], offset) || in_filter(&frame->body.il.clauses[i], offset))
            return true;
    return false;
}

static uint16_t outer_region(Importer *im, uint32_t index)
{
    const IlBody *body = &im->frame->body.il;
    const IlClause *inner = &body->clauses[index];
    for (uint32_t i = index + 1; i < body->clause_count; i++) {
        if (in_filter(&body->clauses[i], inner->try_start))
            import_invalid(im, "a filter contains a protected block");
        if (in_try(&body->clauses[i], inner->try_start) &&
            in_try(&body->clauses[i], inner->try_start + inner->try_length - 1))
            return (uint16_t)(im->frame->regions_before + i + 1);
    }
    return im->frame->outer_region;
}

void prepare_handlers(Importer *im)
{
    Frame *frame = im->frame;
    if (frame->body.il.clause_count >= REGION_FILTER)
        import_invalid(im, "the method has more than %d handlers", REGION_FILTER - 1);
    frame->regions_before = (uint16_t)im->c->handlers.count;
    frame->clauses = NEW_ARRAY(&im->c->arena, ClauseState, frame->body.il.clause_count);
    for (uint32_t i = 0; i < frame->body.il.clause_count; i++) {
        const IlClause *clause = &frame->body.il.clauses[i];
        if (clause->kind > CLAUSE_FINALLY && clause->kind != CLAUSE_FAULT)
            import_invalid(im, "a handler is of an unknown kind");
        VECTOR_PUSH(&im->c->arena, im->c->handlers,
                    { .description = { .kind = (uint16_t)clause->kind, .outer = outer_region(im, i) } });
        frame->clauses[i].exception = ir_new_slot(im->c, sizeof(void *), sizeof(void *));
        if (is_cleanup(clause)) {
            frame->clauses[i].selector = ir_new_slot(im->c, sizeof(int32_t), sizeof(int32_t));
            frame->clauses[i].target = ir_new_slot(im->c, sizeof(void *), sizeof(void *));
        }
    }
}

// Sets how a cleanup handler is being entered. Every path sets all three, so that none is live further up.
static void set_entry(Importer *im, const ClauseState *state, int32_t selector, Node *exception, Node *target)
{
    ir_store(im->c, SCALAR_I32, state->selector, 0, ir_int32(im->c, selector), ALIAS_ANY);
    ir_store(im->c, SCALAR_I64, state->exception, 0, exception, ALIAS_ANY);
    ir_store(im->c, SCALAR_I64, state->target, 0, target, ALIAS_ANY);
}

static Block *add_landing(Importer *im, uint32_t index, uint32_t offset, Type *exception_type)
{
    Compile *c = im->c;
    const ClauseState *state = &im->frame->clauses[index];
    Block *landing = c->block = ir_new_block(c);
    landing->is_landing = landing->is_cold = true;
    Node *exception = receive(im, IR_I64, (Location){ .reg = RAX });
    exception->flags |= NODE_NOT_NULL;
    im->stack.count = im->frame->stack_base;
    if (state->selector) {
        set_entry(im, state, UNWINDING, exception, receive(im, IR_I64, (Location){ .reg = RDX }));
    } else {
        ir_store(c, SCALAR_I64, state->exception, 0, exception, ALIAS_ANY);
        push(im, reference_value(exception, exception_type));
    }
    jump_to(im, block_at(im, offset));
    return landing;
}

void reach_handlers(Importer *im)
{
    Compile *c = im->c;
    Block *resume = c->block;
    uint32_t depth = im->stack.count;
    for (uint32_t region = im->region;
         region > im->frame->regions_before && region != REGION_FILTER && !c->handlers.items[region - 1].landing;) {
        uint32_t index = region - 1 - im->frame->regions_before;
        const IlClause *clause = &im->frame->body.il.clauses[index];
        Handler *handler = &c->handlers.items[region - 1];
        if (depth != im->frame->stack_base)
            import_invalid(im, "the stack is not empty on entry to a protected block");

        Type *caught = clause->kind == CLAUSE_CATCH ? resolve_laid_out_type(im, clause->catch_type) : NULL;
        handler->description.catch_type = address32(caught);
        handler->landing = add_landing(im, index, clause->handler_start, caught);
        if (clause->kind == CLAUSE_FILTER) {
            handler->filter = add_landing(im, index, clause->filter_start, NULL);
            handler->filter->is_filter = true;
        }
        region = handler->description.outer;
    }
    im->stack.count = depth;
    im->last_block = NULL;
    c->block = resume;
}

// Goes from `offset` to the next finally handler on the way to `target`, among the clauses from `first` on, or else
// to the target.
static void leave_from(Importer *im, uint32_t offset, uint32_t first, uint32_t target)
{
    const IlBody *body = &im->frame->body.il;
    im->stack.count = im->frame->stack_base;
    for (uint32_t i = first; i < body->clause_count; i++) {
        const IlClause *clause = &body->clauses[i];
        if ((in_filter(clause, offset) || (is_cleanup(clause) && in_handler(clause, offset))) &&
            !in_handler(clause, target))
            import_invalid(im, "leave exits a filter, finally or fault handler");
        if (clause->kind != CLAUSE_FINALLY || !in_try(clause, offset) || in_try(clause, target))
            continue;
        ClauseState *state = &im->frame->clauses[i];
        uint32_t selector = 0;
        while (selector < state->leave_targets.count && state->leave_targets.items[selector] != target)
            selector++;
        if (selector == state->leave_targets.count)
            VECTOR_PUSH(&im->c->arena, state->leave_targets, target);
        set_entry(im, state, (int32_t)selector, ir_int64(im->c, 0), ir_int64(im->c, 0));
        return jump_to(im, block_at(im, clause->handler_start));
    }
    jump_to(im, block_at(im, target));
}

void import_leave(Importer *im, uint32_t target) { leave_from(im, im->frame->instruction.offset, 0, target); }

static ClauseState *enclosing_handler(Importer *im, bool wants_cleanup)
{
    const IlBody *body = &im->frame->body.il;
    for (uint32_t i = 0; i < body->clause_count; i++)
        if (in_handler(&body->clauses[i], im->frame->instruction.offset) &&
            is_cleanup(&body->clauses[i]) == wants_cleanup)
            return &im->frame->clauses[i];
    import_invalid(im, "the instruction is outside the kind of handler that it needs");
}

void import_end_finally(Importer *im)
{
    ClauseState *state = enclosing_handler(im, true);
    if (!state->dispatcher)
        state->dispatcher = ir_new_block(im->c);
    ir_jump(im->c, state->dispatcher);
}

void import_end_filter(Importer *im)
{
    if (im->region != REGION_FILTER || im->frame->caller)
        import_invalid(im, "endfilter is outside a filter");
    ir_end_block(im->c, IR_NODE(im->c, IR_END_FILTER, IR_VOID, convert_implicitly(im, pop_node(im), IR_I32)), 0);
}

void import_rethrow(Importer *im)
{
    CALL_HELPER(im, HELPER_RETHROW, IR_VOID,
                ir_load(im->c, SCALAR_I64, enclosing_handler(im, false)->exception, 0, ALIAS_ANY));
    end_unreachable(im);
}

bool route_finally_exits(Importer *im)
{
    bool progress = false;
    for (uint32_t i = 0; i < im->frame->body.il.clause_count; i++) {
        ClauseState *state = &im->frame->clauses[i];
        while (state->dispatcher && state->routes.count < state->leave_targets.count) {
            uint32_t target = state->leave_targets.items[state->routes.count];
            im->c->block = ir_new_block(im->c);
            VECTOR_PUSH(&im->c->arena, state->routes, im->c->block);
            leave_from(im, im->frame->body.il.clauses[i].try_start, i + 1, target);
            im->last_block = NULL;
            progress = true;
        }
    }
    return progress;
}

static bool holds_catch(const IlBody *body, const IlClause *outer)
{
    for (const IlClause *clause = body->clauses; clause < outer; clause++)
        if (in_handler(outer, clause->try_start) && !is_cleanup(clause))
            return true;
    return false;
}

static void resume_unwinding(Importer *im, const ClauseState *state)
{
    CALL_HELPER(im, HELPER_RESUME, IR_VOID, ir_load(im->c, SCALAR_I64, state->exception, 0, ALIAS_ANY),
                ir_load(im->c, SCALAR_I64, state->target, 0, ALIAS_ANY));
    end_unreachable(im);
}

// In guided code, exceptions get a copy of a finally handler to themselves. Then no way leads from its landing to what
// follows, whose variables can stay in registers, and the method can be inlined.
static void finish_cleanup(Importer *im, uint32_t index)
{
    Compile *c = im->c;
    const Frame *frame = im->frame;
    const ClauseState *state = &frame->clauses[index];
    const Handler *handler = &c->handlers.items[frame->regions_before + index];
    // Unwinding goes on with the clause after this one, even one that protects the very same block.
    VECTOR_PUSH(&c->arena, c->sites,
                { .il_offset = frame->body.il.clauses[index].handler_start,
                  .frame = (uint16_t)frame->index,
                  .region = handler->description.outer,
                  .is_in_handler = frame->is_in_handler });
    c->site = c->sites.count - 1;
    bool is_copied = is_guided(c) && state->routes.count && handler->landing &&
                     !holds_catch(&frame->body.il, &frame->body.il.clauses[index]);
    if (is_copied) {
        Block *end = ir_new_block(c);
        is_copied = ir_copy_ahead(c, handler->landing, state->dispatcher, end);
        if (!is_copied && frame->caller)
            import_invalid(im, "a branch enters or leaves a finally handler");
        c->block = end;
        resume_unwinding(im, state);
    }
    c->block = state->dispatcher;
    Node *selector = ir_load(c, SCALAR_I32, state->selector, 0, ALIAS_ANY);
    for (uint32_t route = 0; route + is_copied < state->routes.count; route++)
        continue_if(im, COND_NE, selector, ir_int32(c, route), state->routes.items[route]);
    if (is_copied)
        ir_jump(c, state->routes.items[state->routes.count - 1]);
    else
        resume_unwinding(im, state);
}

void finish_handlers(Importer *im)
{
    for (uint32_t i = 0; i < im->frame->body.il.clause_count; i++)
        if (im->frame->clauses[i].dispatcher)
            finish_cleanup(im, i);
}
