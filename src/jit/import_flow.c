// IL's control flow: finding blocks, and carrying the evaluation stack along edges.
#include "jit/il_builder.h"
#include "jit/importer.h"

static IlBlock *start_block(Importer *im, Frame *frame, int64_t offset)
{
    if (offset < 0 || (uint64_t)offset >= frame->body.il.code.size)
        import_invalid(im, "a branch or handler lies outside the method");
    if (!frame->blocks[offset]) {
        frame->blocks[offset] = NEW(&im->c->arena, IlBlock);
        frame->blocks[offset]->offset = (uint32_t)offset;
    }
    return frame->blocks[offset];
}

static void note_branch(Importer *im, Frame *frame, int64_t target, int32_t *loop_changes)
{
    IlBlock *block = start_block(im, frame, target);
    block->predecessor_count++;
    // An abort that was caught is raised again as soon as its handler is left.
    block->polls |= frame->instruction.opcode == IL_LEAVE && is_in_handler(frame, frame->instruction.offset);
    if (target <= frame->instruction.offset) {
        block->starts_loop = frame->has_loops = true;
        loop_changes[target]++;
        loop_changes[frame->instruction.next]--;
    }
}

static void note_variable_use(Frame *frame, const IlInstruction *it)
{
    bool is_argument = it->opcode <= IL_STARG;
    if (it->operand >= (is_argument ? frame->argument_count : frame->body.local_count))
        return; // reported if it is reached
    IlVariable *variable = &(is_argument ? frame->arguments : frame->locals)[it->operand];
    variable->is_written = true;
    variable->stores += variable->stores < 2;
    variable->is_address_taken |= it->opcode == IL_LDARGA || it->opcode == IL_LDLOCA;
}

static void note_clauses(Importer *im, Frame *frame)
{
    for (const IlClause *clause = frame->body.il.clauses; clause < frame->body.il.clauses + frame->body.il.clause_count;
         clause++) {
        int64_t ends[] = { (int64_t)clause->try_start + clause->try_length,
                           (int64_t)clause->handler_start + clause->handler_length };
        start_block(im, frame, clause->try_start);
        // Each leave that passes a finally handler enters it, sooner or later.
        start_block(im, frame, clause->handler_start)->predecessor_count += 2;
        if (clause->kind == CLAUSE_FILTER)
            start_block(im, frame, clause->filter_start);
        for (size_t i = 0; i < COUNT_OF(ends); i++)
            if (ends[i] != (int64_t)frame->body.il.code.size)
                start_block(im, frame, ends[i]);
    }
    frame->has_loops |= frame->body.il.clause_count; // edges can arrive out of order here too
}

enum { STARTS_INSTRUCTION = 1, FOLLOWS_FLOW = 2, IS_THROW = 4 };

static void list_blocks(Importer *im, Frame *frame, const uint8_t *marks, const int32_t *loop_changes)
{
    IlBlock *block = NULL;
    int32_t loops = 0;
    for (uint32_t offset = 0; offset < frame->body.il.code.size; offset++) {
        loops += loop_changes[offset];
        if (frame->blocks[offset]) {
            if (!(marks[offset] & STARTS_INSTRUCTION))
                import_invalid(im, "offset 0x%X is in the middle of an instruction", offset);
            block = frame->blocks[offset];
            block->predecessor_count += (marks[offset] & FOLLOWS_FLOW) != 0;
            block->is_in_loop = loops;
            block->is_inner_loop = loops > loop_changes[offset];
            VECTOR_PUSH(&im->c->arena, frame->all_blocks, block);
        }
        if (block && (marks[offset] & IS_THROW))
            block->only_throws = true;
    }
}

void find_blocks(Importer *im, Frame *frame)
{
    Arena *arena = &im->c->arena;
    Bytes code = frame->body.il.code;
    frame->argument_count = signature_argument_count(frame->signature);
    frame->arguments = NEW_ARRAY(arena, IlVariable, frame->argument_count);
    for (uint32_t i = 0, has_this = signature_has_this(frame->signature); i < frame->argument_count; i++)
        frame->arguments[i].type =
            has_this && i == 0 ? this_type(frame->method) : frame->signature->params[i - has_this];
    for (uint32_t i = 0; i < frame->argument_count; i++)
        frame->arguments[i].is_written = frame->body.il.clause_count; // a handler finds its variables in slots
    frame->locals = NEW_ARRAY(arena, IlVariable, frame->body.local_count);
    frame->blocks = NEW_ARRAY(arena, IlBlock *, code.size);
    frame->next_offset = UINT32_MAX;
    uint8_t *marks = NEW_ARRAY(arena, uint8_t, code.size + 1);
    int32_t *loop_changes = NEW_ARRAY(arena, int32_t, code.size + 1);
    start_block(im, frame, 0);
    marks[0] = FOLLOWS_FLOW;
    IlInstruction *it = &frame->instruction;
    for (uint32_t offset = 0; offset < code.size; offset = it->next) {
        it->offset = offset;
        if (!il_decode(code, offset, it))
            import_invalid(im, "the instruction is unknown or cut short");
        marks[offset] |= STARTS_INSTRUCTION | (it->opcode == IL_THROW ? IS_THROW : 0);
        marks[it->next] = il_ends_flow(it->opcode) ? 0 : FOLLOWS_FLOW;
        if (il_is_branch(it->opcode))
            note_branch(im, frame, it->operand, loop_changes);
        for (uint32_t i = 0; it->opcode == IL_SWITCH && i < it->operand; i++)
            note_branch(im, frame, il_switch_target(code, it, i), loop_changes);
        if ((il_is_branch(it->opcode) || it->opcode == IL_SWITCH || il_ends_flow(it->opcode)) && it->next < code.size)
            start_block(im, frame, it->next);
        if (it->opcode >= IL_LDARGA && it->opcode <= IL_STLOC && it->opcode != IL_LDLOC)
            note_variable_use(frame, it);
    }
    note_clauses(im, frame);
    list_blocks(im, frame, marks, loop_changes);
    open_profile(im, frame);
}

IlBlock *block_at(Importer *im, int64_t offset)
{
    if ((uint64_t)offset >= im->frame->body.il.code.size)
        import_invalid(im, "control runs past the end of the method");
    return im->frame->blocks[offset];
}

static uint32_t part_count(Value value) { return value.kind == VALUE_LEAVES ? value.type->leaf_count : 1; }
static Node **parts_of(Value *value) { return value->kind == VALUE_LEAVES ? value->leaves : &value->node; }

// Links an edge to a block that has its phis, and feeds them.
static void connect(Importer *im, const Edge *edge, IlBlock *target)
{
    Compile *c = im->c;
    Block *resume = c->block;
    c->block = edge->from;
    c->cursor = edge->successor == OPEN_END ? NULL : edge->from->last;
    for (uint32_t i = 0; i < target->depth; i++) {
        Value *merged = &target->stack[i], *incoming = &edge->stack[i];
        if (merged->kind != incoming->kind || (merged->kind != VALUE_SCALAR && merged->type != incoming->type))
            import_invalid(im, "the stack holds different types on paths that meet");
        for (uint32_t part = 0; part < part_count(*merged); part++) {
            Node *phi = parts_of(merged)[part];
            if (phi->op == IR_PHI && phi->block == target->block)
                ir_add_phi_input(c, phi, convert_implicitly(im, parts_of(incoming)[part], phi->type));
        }
    }
    c->cursor = NULL;
    if (edge->successor == OPEN_END)
        ir_jump(c, target->block);
    else
        ir_link(c, edge->from, edge->successor, target->block);
    c->block = resume;
}

static void add_edge(Importer *im, Block *from, uint32_t successor, IlBlock *target)
{
    Frame *frame = im->frame;
    uint32_t depth = im->stack.count - frame->stack_base;
    if ((target->edges.count || target->is_imported) && depth != target->depth)
        import_invalid(im, "the stack has different depths on paths that meet");
    target->depth = depth;
    target->follows_one_that_ran |= has_run(frame, frame->current);
    im->last_block = from;
    Edge edge = { from, successor,
                  depth ? arena_copy(&im->c->arena, im->stack.items + frame->stack_base, depth * sizeof(Value))
                        : NULL };
    if (target->is_imported && !target->block)
        import_invalid(im, "a branch enters a handler or protected block wrongly");
    if (target->is_imported)
        return connect(im, &edge, target);
    VECTOR_PUSH(&im->c->arena, target->edges, edge);
    if (target != &frame->exit && target->offset < frame->next_offset)
        frame->next_offset = target->offset;
}

void jump_to(Importer *im, IlBlock *target)
{
    own_stack(im);
    Block *from = im->c->block;
    im->c->block = NULL;
    add_edge(im, from, OPEN_END, target);
}

static void merge_exactness(const IlBlock *target, uint32_t index, Value *merged)
{
    Type *type = exact_type(target->edges.items[0].stack[index]);
    bool is_fresh = true;
    FOR_EACH (edge, target->edges) {
        if (!type || exact_type(edge->stack[index]) != type)
            return;
        is_fresh &= is_fresh_object(edge->stack[index]);
    }
    *merged = (Value){ .node = merged->node, .type = type, .is_exact = true, .is_fresh = is_fresh };
}

// A stack entry that stands for all the edges' entries at `index`, with a phi wherever they may differ.
static Value merge(Importer *im, IlBlock *target, uint32_t index, bool more_may_come)
{
    Value *first = &target->edges.items[0].stack[index], merged = { .kind = first->kind, .type = first->type };
    if (merged.kind == VALUE_LEAVES)
        merged.leaves = NEW_ARRAY(&im->c->arena, Node *, part_count(merged));
    for (uint32_t part = 0; part < part_count(merged); part++) {
        Node *node = parts_of(first)[part];
        IrType type = node->type;
        bool differs = more_may_come;
        FOR_EACH (edge, target->edges) {
            Value *other = &edge->stack[index];
            if (other->kind != first->kind || (other->kind != VALUE_SCALAR && other->type != first->type))
                import_invalid(im, "the stack holds different types on paths that meet");
            differs |= parts_of(other)[part] != node;
            type = max_size(type, parts_of(other)[part]->type); // the wider of two integers or floats
            if (merged.kind == VALUE_SCALAR && (more_may_come || other->type != first->type))
                merged.type = im->async && (merged.type || other->type) ? known_type(KNOWN_OBJECT) : NULL;
        }
        parts_of(&merged)[part] = differs ? ir_new_phi(im->c, target->block, type) : node;
    }
    if (merged.kind == VALUE_SCALAR && !more_may_come)
        merge_exactness(target, index, &merged);
    return merged;
}

bool enter_block(Importer *im, IlBlock *target)
{
    Compile *c = im->c;
    if (!target->edges.count)
        return false;
    bool more_may_come = im->frame->has_loops && target != &im->frame->exit && target->predecessor_count != 1;
    const Edge *first = &target->edges.items[0];
    Value *stack = first->stack;
    target->is_imported = true;
    if (target->edges.count == 1 && !more_may_come) {
        // Variables keep their known values only along the path that was just imported.
        if (first->from != im->last_block)
            im->epoch++;
        c->block = first->successor == OPEN_END ? first->from : ir_new_block(c);
        if (first->successor != OPEN_END)
            ir_link(c, first->from, first->successor, c->block);
    } else {
        im->epoch++;
        target->block = ir_new_block(c);
        stack = target->stack = NEW_ARRAY(&c->arena, Value, target->depth);
        for (uint32_t i = 0; i < target->depth; i++)
            stack[i] = merge(im, target, i, more_may_come);
        FOR_EACH (edge, target->edges)
            connect(im, edge, target);
        c->block = target->block;
    }
    im->last_block = NULL;
    im->stack.count = im->frame->stack_base;
    for (uint32_t i = 0; i < target->depth; i++)
        push(im, stack[i]);
    return true;
}

void import_conditional(Importer *im, Condition cond, Node *a, Node *b)
{
    IlBlock *taken = block_at(im, im->frame->instruction.operand),
            *not_taken = block_at(im, im->frame->instruction.next);
    Node *branch = IR_NODE(im->c, IR_BRANCH, IR_VOID, a, b);
    branch->cond = cond;
    Outcome outcome = taken == not_taken ? OUTCOME_TRUE : ir_fold_condition(im->c, branch);
    if (outcome != OUTCOME_UNKNOWN)
        return jump_to(im, outcome ? taken : not_taken);
    own_stack(im);
    profile_branch(im, branch, 2);
    Block *from = im->c->block;
    ir_end_block(im->c, branch, 2);
    add_edge(im, from, 0, taken);
    add_edge(im, from, 1, not_taken);
}

void import_switch(Importer *im)
{
    const IlInstruction *it = &im->frame->instruction;
    Node *selector = pop_node(im);
    uint32_t cases = (uint32_t)it->operand;
    if (selector->type == IR_I64)
        selector = ir_select(im->c, COND_ULT, selector, ir_int64(im->c, cases), selector, ir_int64(im->c, cases));
    selector = convert_implicitly(im, selector, IR_I32);
    if (ir_is_const(selector) || !cases)
        return jump_to(im, block_at(im, cases && (uint32_t)selector->imm < cases
                                            ? il_switch_target(im->frame->body.il.code, it, (uint32_t)selector->imm)
                                            : it->next));
    own_stack(im);
    Node *branch = IR_NODE(im->c, IR_SWITCH, IR_VOID, selector);
    profile_branch(im, branch, cases + 1);
    Block *from = im->c->block;
    ir_end_block(im->c, branch, cases + 1);
    for (uint32_t i = 0; i <= cases; i++)
        add_edge(im, from, i, block_at(im, i < cases ? il_switch_target(im->frame->body.il.code, it, i) : it->next));
}

void continue_if(Importer *im, Condition cond, Node *a, Node *b, Block *otherwise)
{
    Block *next = ir_new_block(im->c);
    ir_branch(im->c, cond, a, b, next, otherwise);
    im->c->block = next;
}

void or_else(Importer *im, Block *otherwise, Node *value)
{
    IlBlock join = { .offset = UINT32_MAX, .predecessor_count = 1 };
    jump_to(im, &join);
    im->stack.count--;
    im->c->block = otherwise;
    push_node(im, value);
    jump_to(im, &join);
    enter_block(im, &join);
}
