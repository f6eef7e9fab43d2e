// Loads, stores, atomics, the write barrier and checks.
#include "jit/llvm/writer.h"
#include "vm/fault.h"

// The numbers of the metadata that says what may overlap what. See RUNTIME_MEMORY for the first two.
enum {
    TAG_RUNTIME = 10,
    TAG_FIXED,
    TAG_ANY,
    TAG_REFERENCES,
    TAG_NUMBERS,
    TAG_WORDS,
    WORD_CLASSES = 24,
    TAG_END = TAG_WORDS + WORD_CLASSES
};
enum { TYPE_OF_TAG = TAG_END - TAG_RUNTIME, ROOT_TYPE = 9 };

void write_alias_classes(Writer *w)
{
    put(w, "!%d = !{!\"memory\"}", ROOT_TYPE);
    for (int tag = TAG_RUNTIME; tag < TAG_END; tag++)
        put(w, "!%d = !{!\"%d\", !%d, i64 0}\n!%d = !{!%d, !%d, i64 0}", tag + TYPE_OF_TAG, tag,
            tag <= TAG_ANY ? ROOT_TYPE : TAG_ANY + TYPE_OF_TAG, tag, tag + TYPE_OF_TAG, tag + TYPE_OF_TAG);
}

// An object that has moved to the frame is written and read in more than one way.
static const char *alias_text(Writer *w, const Node *node)
{
    const Node *root = ir_address_root(node->in[0]);
    if (root->op == IR_SLOT && !w->c->slots.items[root->index].is_exposed)
        return RUNTIME_MEMORY;
    if (root->op == IR_SLOT || node->alias == ALIAS_VOLATILE)
        return "";
    int tag = node->alias == ALIAS_IMMUTABLE ? TAG_FIXED
              : node->alias == ALIAS_ELEMENT ? (node->scalar == SCALAR_REF ? TAG_REFERENCES : TAG_NUMBERS)
              : ir_is_within_word(node)      ? TAG_WORDS + (int)((uint64_t)node->imm / 8 % WORD_CLASSES)
                                             : TAG_ANY;
    return arena_format(&w->c->arena, ", !tbaa !%d", tag);
}

// LLVM can only reason about a sum as an address if it is shown which part is the pointer.
static void write_pointer(Writer *w, const char *name, const Node *address, int64_t offset)
{
    uint32_t step = 0;
    const Node *root = ir_address_root(address);
    if (root->op == IR_SLOT)
        put(w, "#%s0 = getelementptr i8, ptr %%s%u, i64 %ld", name, root->index, root->imm);
    else
        put(w, "#%s0 = inttoptr i64 %s to ptr", name, value_text(w, root));
    for (; address != root; address = address->in[0], step++)
        put(w, "#%s%u = getelementptr i8, ptr #%s%u, i64 %s", name, step + 1, name, step,
            value_text(w, address->in[1]));
    put(w, "#%s = getelementptr i8, ptr #%s%u, i64 %ld", name, name, step, offset);
}

// The pointer that an access is at a small, fixed distance from, or NULL.
static const Node *near_base(const Node *address, int64_t offset)
{
    for (; address->op == IR_ADD && ir_is_const(address->in[1]); address = address->in[0])
        offset += address->in[1]->imm;
    return address->op != IR_ADD && !ir_is_const(address) && (uint64_t)offset < NULL_PAGE_SIZE ? address : NULL;
}

// LLVM takes it that no access faults, so it may drop one or put it off. A load or store whose fault matters is
// volatile, unless one test will do for all of a struct's fields and leave LLVM free with them.
static bool is_fault_tested(const Node *node)
{
    const Node *base = near_base(node->in[0], node->imm);
    bool is_shared = base && base->op != IR_PHI && (node->op == IR_STORE || node->uses);
    return node->flags & NODE_MAY_FAULT && (is_shared || node->op == IR_COPY || node->op == IR_CLEAR);
}

static bool must_fault_itself(const Node *node) { return node->flags & NODE_MAY_FAULT && !is_fault_tested(node); }

// LLVM also moves and merges accesses, so where there are handlers a fault could go to the wrong one, or come before a
// store that it needs. There every doubtful pointer is tested.
static void write_address(Writer *w, const char *name, const Node *address, int64_t offset)
{
    const Node *node = w->node, *root = ir_address_root(address), *base = near_base(address, offset);
    write_pointer(w, name, address, offset);
    if ((node->alias != ALIAS_ANY && node->alias != ALIAS_VOLATILE) || ir_is_sure_address(root) ||
        (!w->c->handlers.count && !is_fault_tested(node)))
        return;
    if (base) {
        put(w, "#%s.fine = icmp uge i64 %s, %d", name, value_text(w, base), NULL_PAGE_SIZE);
    } else if (is_fault_tested(node)) {
        put(w, "#%s.fine = icmp uge ptr #%s, inttoptr (i64 %d to ptr)", name, name, NULL_PAGE_SIZE);
    } else {
        // A root of zero may be the index. Usually LLVM knows that it is not zero, and drops all this.
        put(w, "#%s.based = icmp ugt i64 %s, 0", name, ir_is_const(root) ? "0" : value_text(w, root));
        put(w, "#%s.high = icmp uge ptr #%s, inttoptr (i64 %d to ptr)", name, name, NULL_PAGE_SIZE);
        put(w, "#%s.fine = or i1 #%s.based, #%s.high", name, name, name);
    }
    throw_unless(w, arena_format(&w->c->arena, "#%s.fine", name), ERROR_NULL_REFERENCE);
}

static void mark_card(Writer *w, const char *name, int64_t offset)
{
    put(w, "#%s.b = add i64 $0, %ld", name, offset);
    put(w, "#%s.c = lshr i64 #%s.b, %d\n#%s.d = and i64 #%s.c, %u", name, name, CARD_SHIFT, name, name, gc_card_mask);
    put(w, "#%s = getelementptr i8, ptr inttoptr (i64 %u to ptr), i64 #%s.d", name, address32(gc_cards), name);
    put(w, "store volatile i8 1, ptr #%s" RUNTIME_MEMORY, name);
}

static bool has_barrier(const Node *node) { return node->scalar == SCALAR_REF && !(node->flags & NODE_NO_BARRIER); }

static const char *memory_type(Writer *w, Scalar scalar)
{
    return scalar < SCALAR_I32 ? arena_format(&w->c->arena, "i%u", 8 * scalar_size(scalar))
                               : type_text(scalar_ir_type(scalar));
}

// Gives the input as memory has it.
static const char *narrowed(Writer *w, const Node *node, uint32_t input)
{
    if (node->scalar >= SCALAR_I32)
        return value_text(w, node->in[input]);
    put(w, "#small%u = trunc %s $%u to %s", input, type_text(node->in[input]->type), input,
        memory_type(w, node->scalar));
    return arena_format(&w->c->arena, "#small%u", input);
}

static void define_from_memory(Writer *w, const Node *node)
{
    put(w, "$d = %s %s #loaded to $t", node->scalar < SCALAR_I32 ? scalar_extension(node->scalar) : "bitcast",
        memory_type(w, node->scalar));
}

static void order_accesses(Writer *w) { put(w, "fence syncscope(\"singlethread\") acq_rel"); }

// A handler's view of a slot is marked volatile too, but to LLVM it is just the slot's first load.
static bool is_volatile(const Node *node)
{
    return node->alias == ALIAS_VOLATILE && !(node->in[0]->op == IR_SLOT && node->block->is_landing);
}

static void write_load(Writer *w, const Node *node)
{
    write_address(w, "p", node->in[0], node->imm);
    put(w, "#loaded = load %s%s, ptr #p, align 1%s%s$L",
        is_volatile(node) || must_fault_itself(node) ? "volatile " : "", memory_type(w, node->scalar),
        alias_text(w, node),
        node->flags & NODE_NOT_NEGATIVE && node->scalar == SCALAR_I32 ? ", !range !{i32 0, i32 -2147483648}" : "");
    define_from_memory(w, node);
    if (is_volatile(node))
        order_accesses(w);
}

// Storing a reference publishes the object, so what was written to that comes first.
static void write_store(Writer *w, const Node *node)
{
    const Node *root = ir_address_root(node->in[0]);
    bool publishes =
        node->scalar == SCALAR_REF && (has_barrier(node) || root->op == IR_CONTEXT) && !ir_is_const(node->in[1]);
    bool is_kept = is_volatile(node) || must_fault_itself(node) ||
                   (root->op == IR_SLOT && w->c->slots.items[root->index].stays_in_memory);
    write_address(w, "p", node->in[0], node->imm);
    if (is_volatile(node))
        order_accesses(w);
    // Whoever catches the fault can see earlier stores, even those that are about to be overwritten.
    if (must_fault_itself(node))
        put(w, "call void asm sideeffect \"\", \"\"() nounwind memory(read)");
    put(w, "store %s%s%s %s, ptr #p%s%s$L", publishes ? "atomic " : "", is_kept ? "volatile " : "",
        memory_type(w, node->scalar), narrowed(w, node, 1), publishes ? " release, align 8" : ", align 1",
        alias_text(w, node));
    // The card where an object starts stands for all its fields, and so is computed only once.
    if (has_barrier(node))
        mark_card(w, "card", node->alias == ALIAS_FIELD ? 0 : node->imm);
}

// Whole aligned words are always moved at once, so no reference is ever torn.
static void write_block_operation(Writer *w, const Node *node)
{
    write_address(w, "p", node->in[0], 0);
    if (node->op == IR_COPY)
        write_address(w, "q", node->in[1], 0);
    if (has_barrier(node))
        order_accesses(w);
    for (int64_t at = 0, size; at < node->imm; at += size) {
        int64_t left = node->imm - at;
        size = left >= 16 ? 16 : left >= 8 ? 8 : left >= 4 ? 4 : 1;
        const char *type = size == 16 ? type_text(IR_V128) : arena_format(&w->c->arena, "i%ld", 8 * size);
        put(w, "#to%ld = getelementptr i8, ptr #p, i64 %ld", at, at);
        if (node->op == IR_CLEAR) {
            put(w, "store %s zeroinitializer, ptr #to%ld, align 1$L", type, at);
            continue;
        }
        put(w, "#from%ld = getelementptr i8, ptr #q, i64 %ld\n#piece%ld = load %s, ptr #from%ld, align 1$L", at, at, at,
            type, at);
        put(w, "store %s #piece%ld, ptr #to%ld, align 1$L", type, at, at);
    }
    if (has_barrier(node)) {
        mark_card(w, "first", 0);
        mark_card(w, "last", node->imm - 1);
    }
}

static void write_atomic(Writer *w, const Node *node)
{
    const char *type = memory_type(w, node->scalar), *value = narrowed(w, node, 1);
    write_address(w, "p", node->in[0], 0);
    if (node->op == IR_COMPARE_EXCHANGE)
        put(w, "#pair = cmpxchg ptr #p, %s %s, %s %s seq_cst seq_cst$L\n#loaded = extractvalue {%s, i1} #pair, 0", type,
            narrowed(w, node, 2), type, value, type);
    else
        put(w, "#loaded = atomicrmw %s ptr #p, %s %s seq_cst$L", node->op == IR_EXCHANGE ? "xchg" : "add", type, value);
    define_from_memory(w, node);
    if (node->scalar == SCALAR_REF)
        mark_card(w, "card", 0);
}

void write_memory(Writer *w, const Node *node)
{
    switch (node->op) {
    case IR_LOAD:
        return write_load(w, node);
    case IR_STORE:
        return write_store(w, node);
    case IR_COPY:
    case IR_CLEAR:
        return write_block_operation(w, node);
    case IR_FENCE:
        if (node->imm == FENCE_PAUSE)
            return put(w, "call void @llvm.x86.sse2.pause()");
        return node->imm == FENCE_FULL
                   ? put(w, "call void asm sideeffect \"lock orl $$$$0, -8(%%rsp)\", \"~{memory},~{flags}\"() nounwind")
                   : order_accesses(w);
    case IR_COUNT:
        put(w, "#p = inttoptr i64 $0 to ptr\n#old = load volatile i32, ptr #p" RUNTIME_MEMORY);
        return put(w, "#new = add i32 #old, $1\nstore volatile i32 #new, ptr #p" RUNTIME_MEMORY);
    case IR_BURN:
        return write_runtime(w, node);
    case IR_CHECK:
        write_condition(w, node);
        return throw_unless(w, "#c", (ErrorKind)node->imm);
    case IR_CHECK_NULL:
        return throw_if_null(w, node->in[0]);
    default:
        return write_atomic(w, node);
    }
}
