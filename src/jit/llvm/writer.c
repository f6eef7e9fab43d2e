// A module's text: its functions, their blocks and control flow, and landing pads.
// The method is f0, and each filter a function after it. Every block ends in a part of its own, eN, so that phis can
// name their predecessors whatever the nodes have split them into.
#include "jit/llvm/writer.h"
#include "jit/llvm/mailbox.h"
#include "jit/x64/abi.h"
#include <ctype.h>
#include <stdarg.h>
#include <stdio.h>

enum { MAX_NODES = 12000, MAX_SLOT_BYTES = 32 * KB };
// Where the numbers of metadata start.
enum { FIRST_SCOPE = 100, FIRST_LOOP = FIRST_SCOPE + REGION_FILTER };

const char *type_text(IrType type)
{
    return (const char *[]){ "void", "i32", "i64", "float", "double", "<2 x i64>", "<4 x i64>" }[type];
}

const char *value_text(Writer *w, const Node *node)
{
    Arena *arena = &w->c->arena;
    const int64_t *words = node->data;
    if (node->op == IR_VECTOR_CONST)
        return arena_format(arena,
                            node->type == IR_V128 ? "<i64 %ld, i64 %ld>" : "<i64 %ld, i64 %ld, i64 %ld, i64 %ld>",
                            words[0], words[1], words[2], words[3]);
    if (!ir_is_const(node))
        return arena_format(arena, "%%v%u", node->id);
    return ir_is_integer(node->type)
               ? arena_format(arena, "%ld", node->imm)
               : arena_format(arena, "bitcast (i%u %ld to %s)", ir_bits(node->type), node->imm, type_text(node->type));
}

const char *context_text(Writer *w, int32_t offset)
{
    return arena_format(&w->c->arena, "ptr addrspace(257) inttoptr (i64 %d to ptr addrspace(257))", offset);
}

static void expand(Writer *w, char code)
{
    const Node *node = w->node;
    if (code == 'L')
        text_format(w->out, ", !dbg !DILocation(line: %u, scope: !%u)", (node ? node->site : 0) + 1, w->scope);
    else
        text_add(w->out, code == 'd'   ? value_text(w, node)
                         : code == 't' ? type_text(node->type)
                         : code == 's' ? type_text(node->in[0]->type)
                         : code == '$' ? "$"
                                       : value_text(w, node->in[code - '0']));
}

void put(Writer *w, const char *format, ...)
{
    SCOPED_TEXT(line);
    va_list args;
    va_start(args, format);
    text_format_list(&line, format, args);
    va_end(args);
    for (const char *at = line.chars; *at;) {
        size_t length = strcspn(at, "$#^");
        text_add_bytes(w->out, at, length);
        at += length;
        if (*at == '$') {
            expand(w, at[1]);
            at += 2;
        } else if (*at && isalpha(at[1])) {
            text_format(w->out, *at++ == '#' ? "%%t%u." : "t%u.", w->node ? w->node->id + 1 : 0);
        } else if (*at) {
            text_add_bytes(w->out, at++, 1);
        }
    }
    text_add(w->out, "\n");
}

static void write_weights(Text *line, const uint32_t *counts, uint32_t count, uint32_t first)
{
    text_add(line, ", !prof !{!\"branch_weights\"");
    for (uint32_t i = 0; i < count; i++)
        text_format(line, ", i32 %u", (uint32_t)min_size(counts[(first + i) % count], INT32_MAX / 8) * 8 + 1);
    text_add(line, "}");
}

// Vectorising and unrolling take time, and pay only in the loops that have been prepared for it.
static const char *loop_hints(Writer *w, const Block *block)
{
    for (uint32_t i = 0; i < block->successor_count; i++)
        if (block->successors[i]->order <= block->order && !block->successors[i]->may_vectorize)
            return arena_format(&w->c->arena, ", !llvm.loop !%u", FIRST_LOOP + block->successors[i]->id);
    return "";
}

static void write_loop_hints(Writer *w)
{
    FOR_EACH_BLOCK (block, w->c->blocks)
        FOR_EACH_BLOCK (from, block->predecessors)
            if (from->order >= block->order) {
                put(w,
                    "!%u = distinct !{!%u, !{!\"llvm.loop.vectorize.width\", i32 1}, "
                    "!{!\"llvm.loop.interleave.count\", i32 1}, "
                    "!{!\"llvm.loop.unroll.runtime.disable\"}}",
                    FIRST_LOOP + block->id, FIRST_LOOP + block->id);
                break;
            }
}

static void write_branch(Writer *w, const Node *node)
{
    Block **to = node->block->successors;
    uint32_t count = node->block->successor_count;
    SCOPED_TEXT(line);
    if (node->op == IR_BRANCH) {
        write_condition(w, node);
        text_format(&line, "br i1 #c, label %%b%u, label %%b%u", to[0]->id, to[1]->id);
    } else {
        text_format(&line, "switch i32 $0, label %%b%u [", to[count - 1]->id);
        for (uint32_t i = 0; i + 1 < count; i++)
            text_format(&line, " i32 %u, label %%b%u", i, to[i]->id);
        text_add(&line, "]");
    }
    if (node->data)
        write_weights(&line, node->data, count, node->op == IR_BRANCH ? 0 : count - 1);
    else if (node->op == IR_BRANCH && to[0]->is_cold != to[1]->is_cold)
        text_add(&line, to[0]->is_cold ? LIKELY_SECOND : LIKELY_FIRST);
    put(w, "%s%s", line.chars, loop_hints(w, node->block));
}

static void write_phi(Writer *w, const Node *phi)
{
    SCOPED_TEXT(line);
    for (uint32_t i = 0; i < phi->count; i++)
        text_format(&line, "%s[%s, %%e%u]", i ? ", " : "", value_text(w, phi->in[i]),
                    phi->block->predecessors.items[i]->id);
    put(w, "$d = phi $t %s", line.chars);
}

static void write_landing_value(Writer *w, const Node *node)
{
    if (node->block->is_filter)
        put(w, "$d = bitcast i64 %%exception to i64");
    else
        put(w, "$d = load volatile i64, %s",
            location_unpack(node->imm).reg == RAX ? CONTEXT(w, landing.exception) : CONTEXT(w, landing.target));
}

static void write_node(Writer *w, const Node *node)
{
    switch (node->op) {
    case IR_PHI:
        return write_phi(w, node);
    case IR_RECEIVE: // a call, or the function, has defined any other
        if (node->block->is_landing && (!node->previous || node->previous == node->block->first) &&
            node->block->first->op == IR_RECEIVE)
            write_landing_value(w, node);
        return;
    case IR_ADD ... IR_VECTOR:
        return write_value(w, node);
    case IR_LOAD ... IR_CHECK_NULL:
        return write_memory(w, node);
    case IR_CALL:
    case IR_TAIL_CALL:
        return write_call(w, node);
    case IR_RETURN:
        return write_return(w, node);
    case IR_JUMP:
        return put(w, "br label %%b%u%s", node->block->successors[0]->id, loop_hints(w, node->block));
    case IR_BRANCH:
    case IR_SWITCH:
        return write_branch(w, node);
    case IR_END_FILTER:
        return put(w, "ret i32 $0");
    case IR_UNREACHABLE:
        return put(w, "unreachable");
    default:
        return write_runtime(w, node);
    }
}

// What is pinned in a run of phis or received values waits for the end of the run.
static void write_block(Writer *w, const Block *block)
{
    put(w, "b%u:", block->id);
    const Node *unpinned = block->first;
    FOR_EACH_NODE (node, block) {
        for (; node->op != IR_PHI && node->op != IR_RECEIVE && unpinned != node; unpinned = unpinned->next)
            if (w->is_pinned[unpinned->id])
                put(w, "store volatile i64 %%v%u, ptr %%pin%u" RUNTIME_MEMORY, unpinned->id, unpinned->id);
        w->node = node;
        if (node == block->last)
            put(w, "br label %%e%u\ne%u:", block->id, block->id);
        write_node(w, node);
    }
}

// The unwinder restores no register, and a handler finds its variables in slots. So calls have no edges to handlers,
// which would ruin the allocation of registers. Instead the method seems able to jump to the pad as it starts, before
// it has computed anything. The unwinder leaves the stack pointer wherever it was, and names the handler in the
// context.
static void write_pad(Writer *w)
{
    put(w, "%%sp = alloca ptr\n%%first.sp = call ptr @llvm.stacksave()\nstore volatile ptr %%first.sp, ptr %%sp");
    put(w, "callbr void asm sideeffect \".set " PAD_SYMBOL ", $${0:l}\", "
           "\"!i,~{memory},~{rbx},~{r12},~{r13},~{r14},~{r15}\"() to label %%called [label %%pad]" LIKELY_FIRST);
    put(w, "pad:\n%%last.sp = load volatile ptr, ptr %%sp\ncall void @llvm.stackrestore(ptr %%last.sp)");
    put(w, "%%wanted = load volatile i32, %s\nbr label %%either", CONTEXT(w, landing.region));
    put(w, "called:\nbr label %%either\neither:\n%%region = phi i32 [0, %%called], [%%wanted, %%pad]");
    put(w, "%%is.called = phi i1 [true, %%called], [false, %%pad]");
}

static void write_way_to_handlers(Writer *w)
{
    SCOPED_TEXT(cases);
    FOR_EACH (handler, w->c->handlers)
        if (handler->landing)
            text_format(&cases, " i32 %td, label %%b%u", handler - w->c->handlers.items + 1, handler->landing->id);
    put(w, "br i1 %%is.called, label %%body, label %%handlers" LIKELY_FIRST);
    put(w, "handlers:\nswitch i32 %%region, label %%nowhere [%s]\nnowhere:\nunreachable\nbody:", text_string(&cases));
}

// A filter reaches the method's slots through its frame pointer. Escaping also makes them up to date at every call.
static void write_slots(Writer *w, bool is_filter)
{
    Compile *c = w->c;
    SCOPED_TEXT(shared);
    for (uint32_t i = 0, number = 0; i < c->slots.count; i++) {
        const FrameSlot *slot = &c->slots.items[i];
        if (!slot->is_used)
            continue;
        if (is_filter)
            put(w, "%%s%u = call ptr @llvm.localrecover(ptr @f0, ptr %%frame, i32 %u)", i, number++);
        else
            put(w, "%%s%u = alloca [%zu x i8], align %zu", i, align_up(max_size(slot->size, 1), 8),
                min_size(max_size(slot->alignment, 8), 16));
        text_format(&shared, "%sptr %%s%u", shared.length ? ", " : "", i);
    }
    if (c->handlers.count && !is_filter && shared.length)
        put(w, "call void (...) @llvm.localescape(%s)", shared.chars);
    for (uint32_t id = 0; id < c->node_count; id++)
        if (w->is_pinned[id])
            put(w, "%%pin%u = alloca i64", id);
}

static void write_slot_addresses(Writer *w)
{
    Compile *c = w->c;
    for (uint32_t i = 0; i < c->constants.capacity; i++) {
        w->node = c->constants.entries[i].item;
        if (w->node && w->node->op == IR_SLOT && c->slots.items[w->node->index].is_used)
            put(w, "#p = getelementptr i8, ptr %%s%u, i64 %ld\n$d = ptrtoint ptr #p to i64", w->node->index,
                w->node->imm);
    }
    w->node = NULL;
}

// The filter that each block is part of, by order, or NULL.
static Block **find_filter_blocks(Compile *c)
{
    Block **filters = NEW_ARRAY(&c->arena, Block *, c->ordered.count);
    FOR_EACH_BLOCK (block, c->ordered)
        filters[block->order] = block->is_filter ? block : block->dominator ? filters[block->dominator->order] : NULL;
    return filters;
}

static bool makes_calls(const Compile *c)
{
    FOR_EACH_BLOCK (block, c->blocks)
        FOR_EACH_NODE (node, block)
            if (node->op == IR_TAIL_CALL || (node->op == IR_CALL && !((CallSite *)node->data)->is_native))
                return true;
    return false;
}

static void write_function(Writer *w, uint32_t number, const Block *filter, Block *const *filters)
{

    Compile *c = w->c;
    SCOPED_TEXT(parameters);
    w->scope = FIRST_SCOPE + number;
    w->is_in_filter = filter;
    w->node = NULL;
    put(w, "!%u = distinct !DISubprogram(unit: !0, file: !1, spFlags: DISPFlagDefinition)", w->scope);
    if (filter) {
        put(w, "define hidden i32 @f%u(i64, ptr %%frame, i64, i64 %%exception) #0 !dbg !%u {\nstart:", number,
            w->scope);
    } else {
        write_parameters(w, &parameters);
        put(w, "define hidden tailcc %s @f0(%s) #0 !dbg !%u {\nstart:", w->result_type, text_string(&parameters),
            w->scope);
    }
    write_slots(w, filter);
    if (!filter && c->handlers.count)
        write_pad(w);
    write_slot_addresses(w);
    if (!filter && c->handlers.count)
        write_way_to_handlers(w);
    if (!filter) {
        write_received_parameters(w);
        if (makes_calls(c))
            write_poll(w);
    }
    put(w, "br label %%b%u", (filter ?: c->blocks.items[0])->id);
    FOR_EACH_BLOCK (block, c->blocks)
        if (filters[block->order] == filter)
            write_block(w, block);
    w->node = NULL;
    put(w, "}");
}

// A thread that blocks must have its callers' registers in its frame, which only our own prologue promises.
static bool is_suitable(const Compile *c)
{
    size_t slot_bytes = 0, node_count = 0;
    FOR_EACH (slot, c->slots)
        slot_bytes += slot->is_used ? slot->size : 0;
    FOR_EACH_BLOCK (block, c->blocks)
        FOR_EACH_NODE (node, block)
            if (++node_count > MAX_NODES || (node->op == IR_CALL && ((CallSite *)node->data)->blocks_thread))
                return false;
    return slot_bytes <= MAX_SLOT_BYTES && !c->method->is_native_callable;
}

bool llvm_write_module(Compile *c, Text *out)
{
    if (!is_suitable(c))
        return false;
    ir_find_cold_blocks(c);
    Writer w = { .c = c, .out = out, .is_pinned = find_pins(c) };
    w.result_type = function_result_type(&w);

    Block **filters = find_filter_blocks(c);
    uint32_t number = 0;
    write_function(&w, number++, NULL, filters);
    FOR_EACH (handler, c->handlers)
        if (handler->filter)
            write_function(&w, number++, handler->filter, filters);
    write_alias_classes(&w);
    write_loop_hints(&w);
    text_add(out,

             "attributes #0 = { null_pointer_is_valid noinline \"frame-pointer\"=\"all\" \"no-realign-stack\" "
             "\"no-builtins\" \"disable-tail-calls\"=\"true\" noredzone }\n"
             "!llvm.dbg.cu = !{!0}\n"
             "!llvm.module.flags = !{!2, !3}\n"
             "!0 = distinct !DICompileUnit(language: DW_LANG_C, file: !1, emissionKind: LineTablesOnly)\n"
             "!1 = !DIFile(filename: \"f\", directory: \"\")\n"
             "!2 = !{i32 2, !\"Debug Info Version\", i32 3}\n"
             "!3 = !{i32 2, !\"Dwarf Version\", i32 4}\n"
             "!4 = !{!\"branch_weights\", i32 1000000, i32 1}\n"
             "!5 = !{!\"branch_weights\", i32 1, i32 1000000}\n");
    return true;
}
