// The two passes: find the handler, running filters; then unwind to it, running finally and fault handlers.
#include "base/os.h"
#include "metadata/blob.h"
#include "types/dispatch.h"
#include "vm/abort.h"
#include "vm/code.h"
#include "vm/domain.h"
#include "vm/exception.h"
#include "vm/report.h"
#include "vm/stubs.h"

// The second pass is stateless. Its destination travels in a register: a frame pointer and a region, or TO_BOUNDARY.
enum { TO_BOUNDARY = 0, REGION_BITS = 16, TRACE_BATCH = 64 };

typedef struct {
    Object *exception;
    uint64_t addresses[TRACE_BATCH];
    size_t count;
} Tracer;

static uint32_t thrown_count;

uint32_t exception_count(void) { return thrown_count; }

// Traces are immutable, so that one captured for ExceptionDispatchInfo stays as it was.
static Array *copy_trace(Object *exception, size_t extra)
{
    static Type *trace_type;
    if (!trace_type)
        trace_type = known_completed(type_vector_of(known_type(KNOWN_UINT64)));
    Array *old = FIELD(Array *, exception, EXCEPTION_TRACE);
    uint32_t length = old ? old->length : 0;
    Array *copy = (Array *)gc_allocate(&thread_context.allocator, trace_type, length + (uint32_t)extra);
    if (!copy)
        return NULL; // the exception matters more than its trace
    if (length)
        memcpy(copy->data, old->data, length * sizeof(uint64_t));
    SET_FIELD(exception, EXCEPTION_TRACE, copy);
    return copy;
}

static void flush_trace(Tracer *tracer)
{
    Array *trace = tracer->count ? copy_trace(tracer->exception, tracer->count) : NULL;
    if (trace)
        memcpy((uint64_t *)trace->data + trace->length - tracer->count, tracer->addresses,
               tracer->count * sizeof(uint64_t));
    tracer->count = 0;
}

static void add_to_trace(Tracer *tracer, const StackCursor *cursor)
{
    if (tracer->count == TRACE_BATCH)
        flush_trace(tracer);
    tracer->addresses[tracer->count++] = (uintptr_t)cursor->pc;
}

static bool at_boundary(const StackCursor *cursor)
{
    if (cursor->code)
        return code_site(cursor->code, cursor->pc)->region == REGION_FILTER;
    return thread_context.boundary && cursor->frame == thread_context.boundary->frame;
}

static bool wraps_what_is_thrown(const Method *method)
{
    const Metadata *md = module_md(method_module(method));
    Token attribute = md_find_attribute(md, token_make(TABLE_ASSEMBLY, 1), "System.Runtime.CompilerServices",
                                        "RuntimeCompatibilityAttribute");
    // Its only argument is the property WrapNonExceptionThrows.
    BlobReader blob = blob_reader(md_blob(md, COL_ATTRIBUTE_VALUE, attribute));
    blob_take(&blob, 6); // the prolog, the count of named arguments, and the kind and type of the first
    blob_string(&blob);
    return method->kind == METHOD_STUB || (blob_byte(&blob) && !blob.failed);
}

// What this frame's catch clauses and filters see. A method that has any is never inlined.
static Object *as_seen_by(const StackCursor *cursor, Object *exception)
{
    return UNLIKELY(exception->type == known_type(KNOWN_WRAPPED_EXCEPTION)) &&
                   !wraps_what_is_thrown(cursor->code->method)
               ? FIELD(Object *, exception, WRAPPED_OBJECT) ?: exception
               : exception;
}

static bool run_filter(const StackCursor *cursor, const CodeClause *clause, Object *exception)
{
    Boundary boundary = { .outer = thread_context.boundary };
    thread_context.boundary = &boundary;
    int32_t verdict =
        stub_call_filter(cursor->code->start + clause->filter_offset, cursor->frame, &boundary, exception);
    thread_context.boundary = boundary.outer;
    return !boundary.caught && verdict; // an exception inside a filter counts as a refusal
}

// The region of this frame whose handler takes the exception, if any.
static uint32_t find_handler(const StackCursor *cursor, Tracer *tracer)
{
    for (uint32_t region = code_site(cursor->code, cursor->pc)->region; region;
         region = cursor->code->clauses[region - 1].outer) {
        const CodeClause *clause = &cursor->code->clauses[region - 1];
        if (clause->kind == CLAUSE_CATCH &&
            dispatch_can_cast(as_seen_by(cursor, tracer->exception)->type, address32_pointer(clause->catch_type)))
            return region;
        if (clause->kind == CLAUSE_FILTER) {
            flush_trace(tracer);
            if (run_filter(cursor, clause, as_seen_by(cursor, tracer->exception)))
                return region;
        }
    }
    return REGION_NONE;
}

static uintptr_t make_target(const StackCursor *cursor, uint32_t region)
{
    return (uintptr_t)cursor->frame << REGION_BITS | region;
}

static uintptr_t first_pass(StackCursor cursor, Object *exception, bool skips_first_frame)
{
    Tracer tracer;
    tracer.exception = exception;
    tracer.count = 0;
    uint32_t region = REGION_NONE;
    bool is_unhandled = false;
    while (!region) {
        stack_step(&cursor);
        if (at_boundary(&cursor)) {
            is_unhandled = thread_context.boundary->is_outermost;
            break;
        }
        if (!cursor.code)
            continue;
        if (!skips_first_frame)
            add_to_trace(&tracer, &cursor);
        skips_first_frame = false;
        region = find_handler(&cursor, &tracer);
    }
    flush_trace(&tracer);
    if (is_unhandled && !exception_is_abort(exception))
        report_unhandled(exception);
    return region ? make_target(&cursor, region) : TO_BOUNDARY;
}

static NORETURN void land(const StackCursor *cursor, uint32_t region, uintptr_t target, Object *exception)
{
    const Code *code = cursor->code;
    if (make_target(cursor, region) == target)
        exception = as_seen_by(cursor, exception);
    thread_context.landing = (__typeof__(thread_context.landing)){ region, exception, target };
    stub_land(code->start + code->clauses[region - 1].landing_offset, cursor->frame, target, exception);
}

static NORETURN void second_pass(StackCursor cursor, Object *exception, uintptr_t target)
{
    for (stack_step(&cursor); !at_boundary(&cursor) && !domain_is_halted(); stack_step(&cursor)) {
        for (uint32_t region = cursor.code ? code_site(cursor.code, cursor.pc)->region : REGION_NONE; region;) {
            const CodeClause *clause = &cursor.code->clauses[region - 1];
            if (clause->kind == CLAUSE_FINALLY || clause->kind == CLAUSE_FAULT ||
                make_target(&cursor, region) == target)
                land(&cursor, region, target, exception);
            region = clause->outer;
        }
    }
    thread_context.boundary->caught = exception;
    stub_land(stub_boundary_exit, thread_context.boundary->frame, 0, NULL);
}

void exception_go_unhandled(Object *exception)
{
    report_unhandled(exception);
    if (domain_ends_with_process(domain_current()))
        abort();
}

static void raise_first_chance(Object *exception)
{
    static _Thread_local bool is_raising;
    Slot slot = known_field(KNOWN_FIRST_CHANCE_HANDLER)->offset;
    Object *handler = slot ? *(Object **)domain_slot(slot) : NULL;
    // Raising the event allocates, and so could be its own cause for ever.
    if (!handler || exception_is_abort(exception) ||
        (is_raising && exception == domain_current()->out_of_memory->target))
        return;
    bool was_raising = is_raising;
    Error ignored;
    thread_context.pending = NULL;
    is_raising = true;
    // What a handler throws is dropped.
    if (!call_entry(known_method(KNOWN_ON_FIRST_CHANCE), ARGUMENTS(&exception), NULL, &ignored))
        thread_context.pending = NULL;
    is_raising = was_raising;
}

static bool is_tracing(void)
{
    static int setting = -1;
    return setting < 0 ? (setting = os_setting("CLOISTER_TRACE_EXCEPTIONS", 0) != 0) : setting;
}

static NORETURN void dispatch(void *frame, Object *exception, bool skips_first_frame)
{
    __atomic_add_fetch(&thrown_count, 1, __ATOMIC_RELAXED);
    thread_context.last_thrown = exception;
    if (domain_is_halted())
        second_pass(stack_cursor(frame), exception, TO_BOUNDARY);
    if (is_tracing())
        report_print_throw(exception, frame);
    raise_first_chance(exception);
    second_pass(stack_cursor(frame), exception, first_pass(stack_cursor(frame), exception, skips_first_frame));
}

static Object *take_pending(void)
{
    Object *exception = thread_context.pending;
    thread_context.pending = NULL;
    return exception;
}

static Object *as_exception(Object *thrown)
{
    if (thrown && type_derives_from(thrown->type, known_complete(KNOWN_EXCEPTION)))
        return thrown;
    Error err;
    Object *wrapper = thrown ? object_new(known_complete(KNOWN_WRAPPED_EXCEPTION)) : throw_kind(ERROR_NULL_REFERENCE);
    if (!wrapper)
        return take_pending();
    return call_managed(known_method(KNOWN_WRAPPED_EXCEPTION_NEW), ARGUMENTS(wrapper, thrown), NULL, &err)
               ? wrapper
               : exception_from_error(&err);
}

void exception_throw(Object *exception)
{
    bool keeps_trace = thread_context.keeps_next_trace;
    thread_context.keeps_next_trace = false;
    exception = as_exception(exception);
    // Reflection and task schedulers, among others, wrap whatever they catch, and an abort must still be seen as one.
    if (UNLIKELY(abort_is_requested()) && exception->type->module->is_framework &&
        FIELD(Object *, exception, EXCEPTION_INNER) &&
        FIELD(Object *, exception, EXCEPTION_INNER)->type == known_type(KNOWN_ABORT_EXCEPTION))
        exception = FIELD(Object *, exception, EXCEPTION_INNER), keeps_trace = true;
    Array *trace = keeps_trace ? copy_trace(exception, 0) : NULL;
    if (trace && trace->length)
        ((uint64_t *)trace->data)[trace->length - 1] |= TRACE_ENDS_FOREIGN_PART;
    else
        SET_FIELD(exception, EXCEPTION_TRACE, NULL);
    SET_FIELD(exception, EXCEPTION_TRACE_TEXT, NULL);
    dispatch(__builtin_frame_address(0), exception, false);
}

// A handler that was given the thrown object itself has no wrapper to give back, so the trace starts again there.
void exception_rethrow(Object *exception)
{
    Object *wrapped = as_exception(exception);
    dispatch(__builtin_frame_address(0), wrapped, wrapped == exception);
}

void exception_throw_pending(void) { dispatch(__builtin_frame_address(0), take_pending(), false); }

void exception_throw_kind(ErrorKind kind)
{
    throw_kind(kind);
    dispatch(__builtin_frame_address(0), take_pending(), false);
}

void exception_resume(Object *exception, uintptr_t target)
{
    second_pass(stack_cursor(__builtin_frame_address(0)), exception, target);
}
