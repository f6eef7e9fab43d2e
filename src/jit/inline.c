// Deciding what to inline, and importing a callee in place of its call.
#include "base/os.h"
#include "base/upcalls.h"
#include "jit/il_builder.h"
#include "jit/importer.h"
#include "vm/debug.h"
#include "vm/domain.h"

// Sizes are in bytes of IL.
enum {
    TRIVIAL_SIZE = 16, // no larger than the call
    USUAL_SIZE = 40,
    LOOP_SIZE = 120,
    STRUCT_METHOD_BONUS = 40,
    CONSTANT_ARGUMENT_BONUS = 16,
    SCAN_LIMIT = 200,
    FORCED_SIZE = 4000,
    // With a profile, by how often the call is made. Code that has never run counts for little.
    WARM_SIZE = 120,
    HOT_SIZE = 400,
    GUIDED_SCAN_LIMIT = 1500,
    UNUSED_CODE_DISCOUNT = 4,
    RECURSIVE_SIZE = 100,
    // What one compilation may take in altogether.
    USUAL_BUDGET = 4000,
    FORCED_BUDGET = 60000,
    MAX_FRAMES = 20000,
    USUAL_DEPTH = 8,
    GUIDED_DEPTH = 12,
    MAX_RECURSION = 2,
    FORCED_DEPTH = 24,
    MAX_GENERIC_NESTING = 12,
};

static void add_traits(Method *method, uint16_t traits)
{
    __atomic_or_fetch(&method->compiler_traits, traits, __ATOMIC_RELEASE);
}

static bool generate_body(Method *method, Error *err)
{
    if (OBSERVE(method->compiler_traits) & TRAIT_BODY_GENERATED)
        return true;
    if (!method->body && !upcalls.generate_body(method, err))
        return false;
    if (!method->body && (method->impl_attributes & IMPL_ASYNC) && method_has_il(method) &&
        !async_generate_start(method, err))
        return false;
    add_traits(method, TRAIT_BODY_GENERATED);
    return true;
}

bool read_body(Method *method, Arena *arena, MethodBody *out, Error *err)
{
    if (!generate_body(method, err))
        return false;
    if (!method->body)
        return method_read_body(method, arena, out, err);
    *out = *method->body;
    return true;
}

static uint16_t scan(const IlBody *il)
{
    // A handler must not come back from an exception to the caller, whose values it could not restore.
    uint16_t traits = 0;
    for (uint32_t i = 0; i < il->clause_count; i++)
        traits |= il->clauses[i].kind == CLAUSE_FAULT || il->clauses[i].kind == CLAUSE_FINALLY
                      ? TRAIT_LARGE | TRAIT_HAS_CLEANUP
                      : TRAIT_NOT_INLINABLE;
    bool returns = false;
    IlInstruction it;
    for (uint32_t offset = 0; il_decode(il->code, offset, &it); offset = it.next) {
        returns |= it.opcode == IL_RET || it.opcode == IL_JMP;
        if (it.opcode == IL_LOCALLOC || it.opcode == IL_TAIL || it.opcode == IL_JMP)
            traits |= TRAIT_NOT_INLINABLE;
    }
    return returns ? traits : TRAIT_NOT_INLINABLE | TRAIT_NEVER_RETURNS;
}

// The size of the method's IL, or SIZE_MAX if it cannot be inlined. Notes on the way whether it ever returns.
static size_t inlinable_size(Importer *im, Method *method)
{
    Error ignored;
    IlBody il;
    // A dynamic method's IL comes from managed code, and a P/Invoke needs a frame of its own.
    uint16_t refusals = TRAIT_NOT_INLINABLE | (is_guided(im->c) ? 0 : TRAIT_LARGE);
    if ((OBSERVE(method->compiler_traits) & refusals) || method->kind == METHOD_DYNAMIC ||
        (method->impl_attributes & IMPL_SYNCHRONIZED) ||
        (!method_has_il(method) && method_module(method) != known_corelib()) || must_expand(method) ||
        !generate_body(method, &ignored))
        return SIZE_MAX;
    if (method->body)
        il = method->body->il;
    else if (!il_read_body(module_bytes_from(method_module(method),
                                             md_get(type_md(method->owner), COL_METHOD_RVA, method->token)),
                           &im->c->arena, &il))
        return SIZE_MAX;
    bool is_forced = method->impl_attributes & IMPL_AGGRESSIVE_INLINING;
    if (il.code.size > (is_forced ? FORCED_SIZE : SCAN_LIMIT) && !(OBSERVE(method->compiler_traits) & TRAIT_LARGE))
        add_traits(method, is_forced || il.code.size > GUIDED_SCAN_LIMIT ? TRAIT_NOT_INLINABLE : TRAIT_LARGE);
    if (!(OBSERVE(method->compiler_traits) & (refusals | TRAIT_SCANNED)))
        add_traits(method, scan(&il) | TRAIT_SCANNED);
    bool is_refused = (OBSERVE(method->compiler_traits) & refusals) ||
                      (method->impl_attributes & (IMPL_NO_INLINING | IMPL_NO_OPTIMIZATION));
    return is_refused ? SIZE_MAX : il.code.size;
}

static bool nests_too_deeply(const Importer *im, const Method *method, size_t size)
{
    if (im->frame->depth >= FORCED_DEPTH)
        return true;
    uint32_t recursions_left = is_guided(im->c) && size <= RECURSIVE_SIZE ? MAX_RECURSION : 0;
    for (const Frame *frame = im->frame; frame; frame = frame->caller)
        if (frame->method == method && !recursions_left--)
            return true;
    for (uint32_t i = 0; i < method->arguments.count; i++)
        if (method->arguments.items[i]->nesting > MAX_GENERIC_NESTING)
            return true;
    return method->owner->nesting > MAX_GENERIC_NESTING || im->c->frames.count >= MAX_FRAMES || !os_stack_has_room();
}

static bool is_in_loop(const Frame *frame) { return frame->is_in_loop || frame->current->is_in_loop; }

// What a method costs to inline, going by its profile. One that spends long in its own loops gains nothing.
static size_t guided_size(const Method *method, size_t size)
{
    enum { LONG_LOOP = 40 };
    Profile *profile = profile_of(method);
    size_t used = 0;
    for (uint32_t offset = 0; profile && offset < size; offset++) {
        uint32_t count = *profile_block_count(profile, offset);
        if (count / LONG_LOOP > *profile_block_count(profile, 0))
            return size * 4;
        used += count ? profile->block_sizes[offset] : 0;
    }
    return used ? used + (size - used) / UNUSED_CODE_DISCOUNT : size;
}

// A rare call, as an enumerator's first and last are, can still be all that keeps an object in the heap.
static bool may_free_receiver(const Frame *frame, const Method *method, const Value *arguments)
{
    if (method_is_static(method) || !is_fresh_object(arguments[0]))
        return false;
    bool is_made_by_compiler = method->kind == METHOD_DEFINED && type_name(method->owner).name[0] == '<';
    return is_made_by_compiler || (method_is_virtual(method) && !is_in_loop(frame));
}

static bool is_worthwhile(const Importer *im, const Method *method, const Value *arguments, size_t size)
{
    static const float warm = 0.04f, hot = 0.4f;
    const Frame *frame = im->frame;
    if (frame->current->only_throws || im->inlined_bytes > FORCED_BUDGET)
        return false;
    float frequency = is_guided(im->c) ? block_frequency(frame) : 0;
    if (size <= TRIVIAL_SIZE || (method->body && !(method->impl_attributes & IMPL_ASYNC)))
        return true;
    // Starting a machine takes more room than its IL suggests.
    if (method->impl_attributes & IMPL_ASYNC)
        return frequency >= hot;
    bool is_unused = is_guided(im->c) && frequency == 0;
    // Inlining a struct's method lets the struct live in registers.
    size_t bonus = 0;
    for (uint32_t i = 0; i < signature_argument_count(OBSERVE(method->signature)); i++)
        if (arguments[i].kind == VALUE_SCALAR)
            bonus += arguments[i].node->op == IR_SLOT || (is_guided(im->c) && is_fresh_object(arguments[i]))
                         ? STRUCT_METHOD_BONUS
                     : ir_is_const(arguments[i].node) && !is_unused ? CONSTANT_ARGUMENT_BONUS
                                                                    : 0;
    if (method->impl_attributes & IMPL_AGGRESSIVE_INLINING)
        return !is_unused || bonus || size <= USUAL_SIZE;
    if (frame->depth >= (is_guided(im->c) ? GUIDED_DEPTH : USUAL_DEPTH) || im->inlined_bytes > USUAL_BUDGET)
        return false;
    if (!is_guided(im->c))
        return size <= (is_in_loop(frame) ? LOOP_SIZE : USUAL_SIZE) + bonus;
    if (frequency < hot && may_free_receiver(frame, method, arguments))
        return size <= WARM_SIZE;
    if (frequency < warm || !method->code)
        return size <= (is_unused ? 0 : USUAL_SIZE) + bonus;
    return guided_size(method, size) <= (frequency < hot ? WARM_SIZE : HOT_SIZE) + bonus;
}

void bind_argument(Importer *im, IlVariable *variable, Value value)
{
    if (value.kind == VALUE_MEMORY) {
        variable->address = private_copy(im, value, variable->type);
    } else if (variable->is_written) {
        variable->address = new_temporary(im, variable->type);
        store_variable(im, variable, value);
        if (!variable->stores)
            note_only_value(variable, value);
    } else {
        variable->value = coerce(im, value, variable->type);
        if (value.kind == VALUE_SCALAR)
            variable->value.boxed = NULL;
    }
}

static bool may_add_handlers(const Importer *im, const Method *method)
{
    enum { MAX_HANDLERS = 16 };
    return !(OBSERVE(method->compiler_traits) & TRAIT_HAS_CLEANUP) ||
           (im->region != REGION_FILTER && im->c->handlers.count < MAX_HANDLERS);
}

// The size of its IL, or SIZE_MAX if it is to be called.
static size_t size_if_inlined(Importer *im, Method *method, const Value *arguments)
{
    const Method *root = im->c->method;
    size_t size = inlinable_size(im, method);
    signature_of(im, method);
    // A class constructor runs once, so there is nothing to gain.
    bool runs_once = method_is_static(root) && (root->attributes & METHOD_RT_SPECIAL_NAME) && !is_in_loop(im->frame);
    bool is_refused = size == SIZE_MAX || runs_once || !may_add_handlers(im, method) || debug_is_on ||
                      (root->impl_attributes & IMPL_NO_OPTIMIZATION) || !is_worthwhile(im, method, arguments, size) ||
                      nests_too_deeply(im, method, size) ||
                      (method_module(method) != method_module(root) && module_has_initializer(method_module(method)));
    return is_refused ? SIZE_MAX : size;
}

bool would_inline(Importer *im, Method *method, const Value *arguments)
{
    return size_if_inlined(im, method, arguments) != SIZE_MAX;
}

static bool is_given_doubtful_pointer(const Frame *frame, const Value *arguments)
{
    for (uint32_t i = 0; i < frame->argument_count; i++) {
        const Type *type = frame->arguments[i].type;
        bool is_pointer = type->kind == ELEMENT_BYREF || type->kind == ELEMENT_PTR;
        if ((is_pointer ? type->element : type)->is_byref_like ||
            (is_pointer && arguments[i].kind == VALUE_SCALAR && !ir_is_sure_address(arguments[i].node)))
            return true;
    }
    return false;
}

bool try_inline(Importer *im, Method *method, Value *arguments)
{
    Compile *c = im->c;
    Frame *caller = im->frame;
    size_t size = size_if_inlined(im, method, arguments);
    if (size == SIZE_MAX)
        return false;
    own_stack(im);
    Frame frame = { .caller = caller,
                    .method = method,
                    .signature = signature_of(im, method),
                    .index = c->frames.count,
                    .depth = caller->depth + 1,
                    .stack_base = im->stack.count,
                    .outer_region = im->region,
                    .is_in_handler = im->is_in_handler,
                    .is_in_loop = is_in_loop(caller),
                    .frequency = is_guided(c) ? block_frequency(caller) : 0 };
    uint32_t site = c->site;
    VECTOR_PUSH(&c->arena, c->frames, { address32(method), caller->index, c->sites.items[site].il_offset });
    im->inlined_bytes += (uint32_t)size;
    im->frame = &frame;
    im->prefixes = (Prefixes){ 0 };
    if (!read_body(method, &c->arena, &frame.body, c->err))
        import_fail(im);
    find_blocks(im, &frame);
    bool had_doubtful_pointers = c->has_doubtful_pointers;
    c->has_doubtful_pointers =
        !method_module(method)->is_framework || (had_doubtful_pointers && is_given_doubtful_pointer(&frame, arguments));
    for (uint32_t i = 0; i < frame.argument_count; i++)
        bind_argument(im, &frame.arguments[i], arguments[i]);
    import_frame(im, &frame);
    if (!enter_block(im, &frame.exit))
        im->stack.count = frame.stack_base;
    c->has_doubtful_pointers = had_doubtful_pointers;
    im->frame = caller;
    im->region = frame.outer_region;
    im->is_in_handler = frame.is_in_handler;
    c->site = site;
    return true;
}
