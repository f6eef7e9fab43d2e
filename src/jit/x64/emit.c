// A method's frame, control flow and tables.
//
//     rbp + 16   stack arguments
//     rbp +  8   return address
//     rbp        the caller's rbp
//                callee-saved registers, homes of values, frame slots
//                whatever localloc has taken
//     rsp        outgoing arguments
#include "jit/install.h"
#include "jit/x64/emitter.h"

enum { LOOP_ALIGNMENT = 16, RECENT_THROWS = 8 };

static void set_site(Emitter *e, uint32_t site)
{
    CodeSite entry = e->c->sites.items[e->site = site];
    CodeSite *last = &e->sites.items[e->sites.count - 1];
    entry.offset = e->a.size;
    if (last->frame == entry.frame && last->region == entry.region && last->il_offset == entry.il_offset &&
        last->is_in_handler == entry.is_in_handler)
        return;
    if (last->offset == entry.offset)
        *last = entry;
    else
        VECTOR_PUSH(&e->c->arena, e->sites, entry);
}

static SlowPath *add_slow_path(Emitter *e, Node *node, void (*emit)(Emitter *, const SlowPath *))
{
    VECTOR_PUSH(&e->c->arena, e->slow_paths, { emit, node, asm_label(&e->a), 0, e->site, 0 });
    return &e->slow_paths.items[e->slow_paths.count - 1];
}

Label defer(Emitter *e, ConditionCode cc, Node *node, void (*emit)(Emitter *, const SlowPath *))
{
    SlowPath *path = add_slow_path(e, node, emit);
    asm_jump(&e->a, cc, path->entry);
    return path->resume = asm_label(&e->a);
}

void call_helper_directly(Emitter *e, Helper helper)
{
    asm_instruction(&e->a, X_INDIRECT_GROUP, SIZE_32, EXT_CALL, at_address(helper_slot(helper)));
}

void call_preserving(Emitter *e, Helper helper)
{
    asm_load(&e->a, IR_I64, R10, at_address(helper_slot(helper)));
    call_helper_directly(e, HELPER_SLOW_CALL);
}

static void emit_throw(Emitter *e, const SlowPath *path)
{
    if (path->detail != ERROR_THROWN)
        asm_load_immediate(&e->a, RDI, path->detail);
    call_helper_directly(e, path->detail == ERROR_THROWN ? HELPER_THROW_PENDING : HELPER_THROW_KIND);
}

Label throw_label(Emitter *e, ErrorKind kind)
{
    for (uint32_t i = e->slow_paths.count; i-- && i + RECENT_THROWS >= e->slow_paths.count;) {
        const SlowPath *path = &e->slow_paths.items[i];
        if (path->emit == emit_throw && path->detail == kind && path->site == e->site)
            return path->entry;
    }
    SlowPath *path = add_slow_path(e, NULL, emit_throw);
    path->detail = kind;
    return path->entry;
}

static void emit_slow_poll(Emitter *e, UNUSED const SlowPath *path) { call_preserving(e, HELPER_POLL); }

void emit_poll(Emitter *e)
{
    asm_alu(&e->a, ALU_CMP, SIZE_64, RSP, in_context(CONTEXT_OFFSET(stack_limit)));
    asm_bind(&e->a, defer(e, CC_B, NULL, emit_slow_poll));
}

static uint32_t saved_bytes(const Emitter *e)
{
    return (uint32_t)__builtin_popcount(e->allocation.saved_registers) * 8;
}

static void emit_prologue(Emitter *e)
{
    enum { UNCHECKED_FRAME_SIZE = 4096 };
    asm_push_or_pop(&e->a, X_PUSH, RBP);
    asm_load(&e->a, IR_I64, RBP, in_register(RSP));
    for (Register reg = RAX; reg <= R15; reg++)
        if (e->allocation.saved_registers >> reg & 1)
            asm_push_or_pop(&e->a, X_PUSH, reg);
    if (e->allocation.frame_size > saved_bytes(e))
        asm_alu_immediate(&e->a, ALU_SUB, SIZE_64, in_register(RSP),
                          (int32_t)(e->allocation.frame_size - saved_bytes(e)));
    if (e->allocation.stack_pointer_home)
        asm_store(&e->a, IR_I64, in_memory(RBP, e->allocation.stack_pointer_home), RSP);
    if (e->allocation.makes_calls || e->allocation.frame_size > UNCHECKED_FRAME_SIZE)
        emit_poll(e);
}

void clear_upper_halves(Emitter *e)
{
    enum { VZEROUPPER = 0x77F8C5 };
    if (e->allocation.has_wide_vectors)
        asm_bytes(&e->a, VZEROUPPER, 3);
}

void emit_epilogue(Emitter *e)
{
    enum { LEAVE = 0xC9 };
    bool has_locals = e->allocation.frame_size > saved_bytes(e);
    if (has_locals && !saved_bytes(e))
        return asm_byte(&e->a, LEAVE);
    if (has_locals)
        asm_instruction(&e->a, X_LEA, SIZE_64, RSP, in_memory(RBP, -(int32_t)saved_bytes(e)));
    for (Register reg = R15 + 1; reg-- > RAX;)
        if (e->allocation.saved_registers >> reg & 1)
            asm_push_or_pop(&e->a, X_POP, reg);
    asm_push_or_pop(&e->a, X_POP, RBP);
}

// A filter is called on top of the stack, and needs only room for outgoing arguments there.
static int32_t filter_frame_size(const Emitter *e) { return (int32_t)e->allocation.outgoing_size + 8; }

static void enter_landing(Emitter *e, const Block *block)
{
    if (block->is_filter)
        asm_alu_immediate(&e->a, ALU_SUB, SIZE_64, in_register(RSP), filter_frame_size(e));
    else if (e->allocation.stack_pointer_home)
        asm_load(&e->a, IR_I64, RSP, in_memory(RBP, e->allocation.stack_pointer_home));
    else
        asm_instruction(&e->a, X_LEA, SIZE_64, RSP, in_memory(RBP, -(int32_t)e->allocation.frame_size));
}

static MoveList phi_moves(Emitter *e, const Block *from, const Block *to)
{
    MoveList moves = { 0 };
    uint32_t edge = to->first->op == IR_PHI ? ir_predecessor_index(to, from) : 0;
    for (const Node *phi = to->first; phi->op == IR_PHI; phi = phi->next)
        add_move(e, &moves, place_of(phi), phi->in[edge]);
    return moves;
}

// Such a block gets no code. Going only forwards, a chain of them cannot be a cycle.
static bool only_jumps_on(Emitter *e, const Block *block)
{
    return block->first->op == IR_JUMP && block->predecessors.count && block->successors[0]->order > block->order &&
           !phi_moves(e, block, block->successors[0]).count;
}

static const Block *final_target(Emitter *e, const Block *block)
{
    while (only_jumps_on(e, block))
        block = block->successors[0];
    return block;
}

static void take_edge(Emitter *e, const Block *from, const Block *to)
{
    MoveList moves = phi_moves(e, from, to);
    emit_moves(e, &moves);
    to = final_target(e, to);
    if (to != e->next_block)
        asm_jump(&e->a, CC_ALWAYS, e->block_labels[to->order]);
}

static void emit_edge_path(Emitter *e, const SlowPath *path)
{
    take_edge(e, path->node->block, path->node->block->successors[path->detail]);
}

static Label edge_label(Emitter *e, Node *terminator, uint32_t successor)
{
    const Block *to = terminator->block->successors[successor];
    if (!phi_moves(e, terminator->block, to).count)
        return e->block_labels[final_target(e, to)->order];
    SlowPath *path = add_slow_path(e, terminator, emit_edge_path);
    path->detail = successor;
    return path->entry;
}

static void emit_branch(Emitter *e, Node *node)
{
    Block *block = node->block, **to = block->successors;
    // The edge that is not jumped along gets its moves inline, which suits a loop's back edge best.
    uint32_t inline_edge = final_target(e, to[0]) == e->next_block   ? 0
                           : final_target(e, to[1]) == e->next_block ? 1
                           : to[1]->is_cold                          ? 0
                                                                     : 1;
    if (to[!inline_edge]->loop_depth > to[inline_edge]->loop_depth && phi_moves(e, block, to[!inline_edge]).count)
        inline_edge = !inline_edge;
    jump_if(e, node, inline_edge ? node->cond : condition_negate(node->cond, node->in[0]->type),
            edge_label(e, node, !inline_edge));
    take_edge(e, block, to[inline_edge]);
}

static void emit_switch(Emitter *e, Node *node)
{
    Assembler *a = &e->a;
    uint32_t cases = node->block->successor_count - 1;
    Label table = asm_label(a);
    load_into(e, R10, node->in[0]);
    asm_alu_immediate(a, ALU_CMP, SIZE_32, in_register(R10), (int32_t)cases);
    asm_jump(a, CC_AE, edge_label(e, node, cases));
    asm_instruction(a, X_LEA, SIZE_64, R11, at_label(table));
    asm_instruction(a, X_MOVSXD, SIZE_64, R10, (Operand){ OPERAND_MEMORY, R11, R10, 2, 0 });
    asm_alu(a, ALU_ADD, SIZE_64, R11, in_register(R10));
    asm_instruction(a, X_INDIRECT_GROUP, SIZE_32, EXT_JMP, in_register(R11));
    asm_byte(a, X_TRAP);
    asm_bind(a, table);
    for (uint32_t i = 0; i < cases; i++)
        asm_offset(a, edge_label(e, node, i), asm_label_position(a, table));
}

static void emit_node(Emitter *e, Node *node)
{
    if (!ir_has(node, OP_PURE | OP_ENDS_BLOCK) || ir_has(node, OP_SAFEPOINT))
        set_site(e, node->site);
    switch (node->op) {
    case IR_PHI:
    case IR_KEEP_ALIVE:
        return;
    case IR_RECEIVE: // a call emits its own
        if (!node->previous)
            emit_receives(e, node);
        return;
    case IR_ADD ... IR_VECTOR:
        return emit_arithmetic(e, node);
    case IR_LOAD ... IR_CHECK_NULL:
        return emit_memory(e, node);
    case IR_CALL:
        return emit_call_node(e, node);
    case IR_TAIL_CALL:
        set_site(e, node->site);
        return emit_tail_call(e, node);
    case IR_RETURN:
        return emit_return_node(e, node);
    case IR_JUMP:
        return take_edge(e, node->block, node->block->successors[0]);
    case IR_BRANCH:
        return emit_branch(e, node);
    case IR_SWITCH:
        return emit_switch(e, node);
    case IR_END_FILTER:
        load_into(e, RAX, node->in[0]);
        asm_alu_immediate(&e->a, ALU_ADD, SIZE_64, in_register(RSP), filter_frame_size(e));
        return asm_byte(&e->a, X_RET);
    case IR_UNREACHABLE:
        return asm_byte(&e->a, X_TRAP);
    default:
        return emit_runtime(e, node);
    }
}

static void emit_blocks(Emitter *e)
{
    Compile *c = e->c;
    Blocks emitted = { 0 };
    FOR_EACH_BLOCK (block, c->blocks) {
        e->block_labels[block->order] = asm_label(&e->a);
        if (!only_jumps_on(e, block))
            VECTOR_PUSH(&c->arena, emitted, block);
    }
    for (uint32_t i = 0; i < emitted.count; i++) {
        Block *block = emitted.items[i];
        e->next_block = i + 1 < emitted.count ? emitted.items[i + 1] : NULL;
        if (i && !block->is_cold && block->loop_depth > emitted.items[i - 1]->loop_depth)
            asm_align(&e->a, LOOP_ALIGNMENT);
        asm_bind(&e->a, e->block_labels[block->order]);
        if (block->is_landing)
            enter_landing(e, block);
        FOR_EACH_NODE (node, block)
            emit_node(e, node);
    }
    e->next_block = NULL;
}

static void emit_slow_paths(Emitter *e)
{
    for (uint32_t i = 0; i < e->slow_paths.count; i++) {
        SlowPath path = e->slow_paths.items[i];
        asm_bind(&e->a, path.entry);
        set_site(e, path.site);
        path.emit(e, &path);
        if (path.resume)
            asm_jump(&e->a, CC_ALWAYS, path.resume);
    }
}

static void emit_pool(Emitter *e)
{
    if (e->pool.count)
        asm_align(&e->a, CODE_ALIGNMENT);
    FOR_EACH (entry, e->pool) {
        asm_bind(&e->a, entry->label);
        for (size_t offset = 0; offset < entry->size; offset += 8)
            asm_bytes(&e->a, read_u64(entry->bytes + offset), 8);
    }
}

static uint32_t offset_of_block(const Emitter *e, const Block *block)
{
    return block ? asm_label_position(&e->a, e->block_labels[block->order]) : 0;
}

static void install(Emitter *e, Code *code)
{
    Compile *c = e->c;
    Product product = { .bytes = { e->a.code, e->a.size },
                        .sites = e->sites.items,
                        .frames = c->frames.items,
                        .clauses = NEW_ARRAY(&c->arena, CodeClause, c->handlers.count),
                        .site_count = e->sites.count,
                        .frame_count = c->frames.count,
                        .clause_count = c->handlers.count };
    for (uint32_t i = 0; i < c->handlers.count; i++) {
        product.clauses[i] = c->handlers.items[i].description;
        product.clauses[i].landing_offset = offset_of_block(e, c->handlers.items[i].landing);
        product.clauses[i].filter_offset = offset_of_block(e, c->handlers.items[i].filter);
    }
    install_product(code, &product, &c->arena);
}

Code *x64_emit(Compile *c, Allocation allocation)
{
    Emitter e = { .a.arena = &c->arena,
                  .c = c,
                  .allocation = allocation,
                  .block_labels = NEW_ARRAY(&c->arena, Label, c->ordered.count) };
    VECTOR_PUSH(&c->arena, e.sites, c->sites.items[0]);
    Code outline = code_outline(c), *code = loader_copy(c->method, &outline, sizeof outline);
    Label leave = x64_emit_tier_tests(&e.a, code, x64_metering(c));
    code->prologue_offset = (uint8_t)e.a.size;
    emit_prologue(&e);
    emit_blocks(&e);
    emit_slow_paths(&e);
    x64_emit_tier_exit(&e.a, code, leave);
    emit_pool(&e);
    asm_resolve(&e.a);
    install(&e, code);
    return code;
}
