// The operations that have an inline fast path and call the runtime otherwise.
#include "jit/llvm/writer.h"
#include "types/dispatch.h"
#include "types/known.h"
#include "types/slots.h"

static const char *data_text(Writer *w) { return arena_format(&w->c->arena, "%ld", w->node->imm); }

// `base` is an i64.
static void load(Writer *w, const char *name, const char *type, const char *base, size_t offset, const char *alias)
{
    put(w, "#%s.a = inttoptr i64 %s to ptr\n#%s.b = getelementptr i8, ptr #%s.a, i64 %zu", name, base, name, name,
        offset);
    put(w, "#%s = load %s, ptr #%s.b%s", name, type, name, alias);
}

void begin_fast_path(Writer *w) { put(w, "br i1 #ok, label #fast, label #slow" LIKELY_FIRST "\n^fast:"); }
void begin_slow_path(Writer *w) { put(w, "br label #fast.end\n^fast.end:\nbr label #done\n^slow:"); }

void end_paths(Writer *w)
{
    put(w, "br label #slow.end\n^slow.end:\nbr label #done\n^done:");
    if (w->node && w->node->type)
        put(w, "$d = phi $t [#quick, #fast.end], [#late, #slow.end]");
}

static void call_unless_ok(Writer *w, Helper helper, const char *first, const char *second)
{
    begin_fast_path(w);
    begin_slow_path(w);
    call_slowly(w, "#late", helper, first, second);
    end_paths(w);
}

// The runtime tests the stack pointer itself, so the frame pointer will do here.
void write_poll(Writer *w)
{
    put(w, "#limit = load volatile ptr, %s" RUNTIME_MEMORY, CONTEXT(w, stack_limit));
    put(w, "#frame = call ptr @llvm.frameaddress.p0(i32 0)\n#ok = icmp uge ptr #frame, #limit");
    call_unless_ok(w, HELPER_POLL, "undef", "undef");
}

static void write_burn(Writer *w)
{
    put(w, "#old = load i32, %s" RUNTIME_MEMORY, CONTEXT(w, fuel));
    put(w, "#new = sub i32 #old, $0\nstore i32 #new, %s" RUNTIME_MEMORY, CONTEXT(w, fuel));
    put(w, "#ok = icmp sge i32 #new, 0");
    call_unless_ok(w, HELPER_SAMPLE, arena_format(&w->c->arena, "%u", address32(w->c->meter)), "undef");
}

static void write_new(Writer *w, const Node *node)
{
    const Type *type = node->data;
    if (type->flags & TYPE_HAS_FINALIZER)
        return call_slowly(w, "$d", HELPER_NEW_OBJECT, data_text(w), "undef");
    put(w, "#cursor = load i64, %s" RUNTIME_MEMORY, CONTEXT(w, allocator.cursor));
    put(w, "#limit = load i64, %s" RUNTIME_MEMORY, CONTEXT(w, allocator.limit));
    if (node->count) {
        put(w, "#elements = mul i64 $0, %u\n#rounded = add i64 #elements, %u", type_component_size(type),
            type->base_size + 7);
        put(w, "#size = and i64 #rounded, -8\n#end = add i64 #cursor, #size\n#fits = icmp ule i64 #end, #limit");
        put(w, "#short = icmp ule i64 $0, %d\n#ok = and i1 #short, #fits", MAX_INLINE_LENGTH);
    } else {
        put(w, "#end = add i64 #cursor, %u\n#ok = icmp ule i64 #end, #limit", type->base_size);
    }
    begin_fast_path(w);
    put(w, "store i64 #end, %s" RUNTIME_MEMORY, CONTEXT(w, allocator.cursor));
    put(w, "#quick = add i64 #cursor, %d\n#object = inttoptr i64 #quick to ptr", OBJECT_HEADER_SIZE);
    put(w, "store i64 %ld, ptr #object" FIXED_MEMORY, node->imm);
    if (node->count)
        put(w,
            "#place = getelementptr i8, ptr #object, i64 %d\n#length = trunc i64 $0 to i32\nstore i32 #length, ptr "
            "#place",
            LENGTH_OFFSET);
    begin_slow_path(w);
    call_slowly(w, "#late", node->count ? HELPER_NEW_ARRAY : HELPER_NEW_OBJECT, data_text(w),
                node->count ? "$0" : "undef");
    end_paths(w);
}

static void write_initialize(Writer *w, const Node *node)
{
    load(w, "flag", "volatile i8", "$0", slot_for_flag(&((Type *)node->data)->initialized_slot), "");
    put(w, "#ok = icmp ne i8 #flag, 0");
    call_unless_ok(w, HELPER_INITIALIZE_CLASS, data_text(w), "undef");
}

static void write_lazy_object(Writer *w, const Node *node)
{
    Slot slot = lazy_object_slot(node);
    if (!slot) { // a type with no slot yet reads the block's first word, which is always zero
        load(w, "slot", "i32", "$1", offsetof(Type, object_slot), RUNTIME_MEMORY);
        put(w, "#offset = zext i32 #slot to i64\n#place = add i64 $0, #offset");
    }
    load(w, "quick", "i64", slot ? "$0" : "#place", slot, "");
    put(w, "#ok = icmp ne i64 #quick, 0");
    call_unless_ok(w, lazy_object_helper(node), node->data ? data_text(w) : "$1",
                   arena_format(&w->c->arena, "%u", node->index));
}

static void write_lookup(Writer *w, const Node *node)
{
    load(w, "cache", "i64", "$0", offsetof(Type, cache), RUNTIME_MEMORY);
    load(w, "mask", "i32", "#cache", offsetof(DispatchCache, byte_mask), RUNTIME_MEMORY);
    put(w, "#bytes = and i32 #mask, %u\n#offset = zext i32 #bytes to i64\n#place = add i64 #cache, #offset",
        dispatch_hash(node->data));
    load(w, "entry", "volatile i64", "#place", offsetof(DispatchCache, entries), RUNTIME_MEMORY);
    put(w, "#key = trunc i64 #entry to i32\n#quick = lshr i64 #entry, 32\n#ok = icmp eq i32 #key, %ld", node->imm);
    begin_fast_path(w);
    begin_slow_path(w);
    call_lookup(w, "#late", "$0", data_text(w));
    end_paths(w);
}

static void write_check_element(Writer *w)
{
    put(w, "#null = icmp eq i64 $1, 0\nbr i1 #null, label #done, label #test\n^test:");
    load(w, "array", "i64", "$0", 0, FIXED_MEMORY);
    load(w, "element", "i64", "#array", offsetof(Type, element), FIXED_MEMORY);
    load(w, "actual", "i64", "$1", 0, FIXED_MEMORY);
    put(w, "#same = icmp eq i64 #element, #actual\n#any = icmp eq i64 #element, %u\n#ok = or i1 #same, #any",
        address32(known_type(KNOWN_OBJECT)));
    begin_fast_path(w);
    begin_slow_path(w);
    call_lookup(w, "#answer", "#actual", "#element");
    put(w, "#fits = icmp eq i64 #answer, %d", CAST_SUCCEEDS);
    throw_unless(w, "#fits", ERROR_ARRAY_TYPE_MISMATCH);
    end_paths(w);
}

static void write_stack_allocate(Writer *w, const Node *node)
{
    put(w, "#sp = call ptr @llvm.stacksave()\n#top = ptrtoint ptr #sp to i64\n#floor = load i64, %s",
        CONTEXT(w, overflow_limit));
    put(w,
        "#room = sub i64 #top, #floor\n#ok = icmp ule i64 $0, #room\nbr i1 #ok, label #fits, label #over" LIKELY_FIRST
        "\n^over:");
    call_fatally(w, HELPER_STACK_OVERFLOW, 0);
    put(w, "^fits:\n#block = alloca i8, i64 $0, align 16\n#address = ptrtoint ptr #block to i64");
    put(w, "#none = icmp eq i64 $0, 0\n$d = select i1 #none, i64 0, i64 #address");
    if (w->c->handlers.count)
        put(w, "#new = call ptr @llvm.stacksave()\nstore volatile ptr #new, ptr %%sp");
    if (node->imm)
        put(w, "#fill = load ptr, ptr inttoptr (i64 %u to ptr)\ncall void #fill(ptr #block, i32 0, i64 $0)$L",
            address32(helper_slot(HELPER_FILL)));
}

void write_runtime(Writer *w, const Node *node)
{
    switch (node->op) {
    case IR_CONTEXT:
        return put(w, "$d = load i64, %s" FIXED_MEMORY, context_text(w, (int32_t)node->imm));
    case IR_KEEP_ALIVE:
        return put(w, "call void asm sideeffect \"\", \"r\"($s $0) nounwind");
    case IR_BURN:
        return write_burn(w);
    case IR_POLL:
        return write_poll(w);
    case IR_NEW:
    case IR_NEW_ARRAY:
        return write_new(w, node);
    case IR_STACK_ALLOCATE:
        return write_stack_allocate(w, node);
    case IR_INITIALIZE:
        return write_initialize(w, node);
    case IR_TYPE_OBJECT ... IR_STATIC_OBJECT:
        return write_lazy_object(w, node);
    case IR_MEMBER_HANDLE:
        return call_slowly(w, "$d", (Helper)node->imm, "$0", "undef");
    case IR_LOOKUP:
        return write_lookup(w, node);
    case IR_CHECK_ELEMENT:
        return write_check_element(w);
    default:
        UNREACHABLE();
    }
}
