#include "jit/compile.h"
#include "base/os.h"
#include "jit/importer.h"
#include "jit/x64/backend.h"

#include "base/trace.h"
#include "jit/llvm/client.h"

enum { MAX_ROUNDS = 3, MAX_GUIDED_ROUNDS = 8 };

static const char *dump_filter, *dump_pass;

static JitTotals process_totals;
static _Thread_local JitTotals thread_totals;

bool jit_init(Error *err)
{
    dump_filter = getenv("CLOISTER_JIT_DUMP");
    dump_pass = getenv("CLOISTER_JIT_DUMP_PASS");

    if (!__builtin_cpu_supports("avx2") || !__builtin_cpu_supports("bmi2") || !__builtin_cpu_supports("fma"))
        return error_set(err, ERROR_PLATFORM_NOT_SUPPORTED,
                         "This processor lacks AVX2, BMI2 or FMA, which Cloister needs (x86-64-v3).");
    intrinsics_init();
    tiering_init();
    return true;
}

#define ADD_TO_TOTALS(member, amount) \
    (thread_totals.member += (amount), __atomic_add_fetch(&process_totals.member, amount, __ATOMIC_RELAXED))

JitTotals jit_totals(bool this_thread_only) { return this_thread_only ? thread_totals : process_totals; }
void jit_count_il(size_t bytes) { ADD_TO_TOTALS(il_bytes, bytes); }

bool ir_wants_dump(const Compile *c, const char *pass)
{
    return dump_filter && (!dump_pass || text_equal(dump_pass, pass)) &&
           strstr(method_display_name(c->method), dump_filter);
}

static void finish_pass(Compile *c, const char *name)
{
    if (ir_wants_dump(c, name))
        ir_dump(c, name);
    if (CLOISTER_CHECKED)
        ir_verify(c, name);
}

// A slot whose address was only kept in another slot can go once that one has, and so can an object.
static void simplify(Compile *c)
{
    int rounds = is_guided(c) ? MAX_GUIDED_ROUNDS : MAX_ROUNDS;
    for (bool again = true; again && rounds--;) {
        again = promote_slots(c);
        finish_pass(c, "promote");
        again |= optimize(c) && is_guided(c);
        remove_dead_code(c);
        finish_pass(c, "optimize");
        again |= is_guided(c) && rounds > 1 &&
                 (move_objects_to_frame(c) || (disguise_objects(c) && move_objects_to_frame(c)));
    }
}

static void run_passes(Compile *c)
{
    import_method(c);
    finish_pass(c, "import");
    thread_jumps(c);
    ir_order_blocks(c);
    finish_pass(c, "thread");
    simplify(c);
    if (c->goal.domain) {
        bind_lazy_objects(c);
        remove_dead_code(c);
    }
    if (is_guided(c) && version_loops(c)) {
        finish_pass(c, "version");
        simplify(c);
    }
    if (c->is_for_llvm && streamline_loops(c)) {
        finish_pass(c, "streamline");
        simplify(c);
    }
    if (c->has_continuations) {
        settle_exposed_slots(c);
        remove_dead_code(c);
    }
    if (is_guided(c))
        remove_spare_polls(c);
    elide_barriers(c);
}

static uintptr_t to_x64(Compile *c)
{
    x64_lower(c);
    finish_pass(c, "lower");
    return (uintptr_t)x64_emit(c, x64_allocate_registers(c));
}

static uintptr_t to_llvm(Compile *c) { return llvm_submit(c); }

static uintptr_t attempt(Compile *c, uintptr_t (*back_end)(Compile *))
{
    if (setjmp(c->failure))
        return 0;
    run_passes(c);
    c->is_imported = true;
    return back_end(c);
}

static bool may_be_replaced(const Method *method)
{
    return !method->is_native_callable && !(method->impl_attributes & IMPL_NO_OPTIMIZATION) &&
           !(method_is_static(method) && (method->attributes & METHOD_RT_SPECIAL_NAME));
}

static uintptr_t compile(Method *method, Goal goal, uintptr_t (*back_end)(Compile *), Error *err)
{
    uint64_t start = os_nanoseconds();
    Meter *meter = may_be_replaced(method) ? loader_alloc_transient(method, sizeof *meter) : NULL;
    uintptr_t result;
    // A failure inside an inlined method marks it as not to be inlined and reports no error.
    for (bool again = true; again;) {
        Compile c = { .method = method, .goal = goal, .meter = meter, .is_for_llvm = back_end == to_llvm, .err = err };
        err->kind = ERROR_NONE;
        result = attempt(&c, back_end);
        again = !c.is_imported && err->kind == ERROR_NONE;
        arena_release(&c.arena);
    }
    uint64_t elapsed = os_nanoseconds() - start;
    ADD_TO_TOTALS(methods, 1);
    ADD_TO_TOTALS(nanoseconds, elapsed);
    if (back_end == to_llvm)
        TRACE("jit", "%6lu us     for LLVM %s", elapsed / 1000, method_display_name(method));
    else
        TRACE("jit", "%6lu us %6u bytes %s", elapsed / 1000, result ? ((Code *)result)->size : 0,
              method_display_name(method));
    return result;
}

Code *jit_compile(Method *method, Goal goal, Error *err) { return (Code *)compile(method, goal, to_x64, err); }

uint32_t jit_submit(Method *method, Goal goal, Error *err) { return (uint32_t)compile(method, goal, to_llvm, err); }
