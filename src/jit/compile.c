#include "jit/compile.h"
#include "base/os.h"
#include "jit/importer.h"
#include "jit/x64/backend.h"

#include "base/trace.h"

enum { MAX_ROUNDS = 3 };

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
    return true;
}

#define ADD_TO_TOTALS(member, amount) \
    (thread_totals.member += (amount), __atomic_add_fetch(&process_totals.member, amount, __ATOMIC_RELAXED))

JitTotals jit_totals(bool this_thread_only) { return this_thread_only ? thread_totals : process_totals; }
void jit_count_il(size_t bytes) { ADD_TO_TOTALS(il_bytes, bytes); }

static void finish_pass(Compile *c, const char *name)
{
    if (dump_filter && (!dump_pass || text_equal(dump_pass, name)) &&
        strstr(method_display_name(c->method), dump_filter))
        ir_dump(c, name);
    if (CLOISTER_CHECKED)
        ir_verify(c, name);
}

static Code *run_passes(Compile *c)
{
    import_method(c);
    finish_pass(c, "import");
    thread_jumps(c);
    ir_order_blocks(c);
    finish_pass(c, "thread");
    // A slot whose address was only kept in another slot can go once that one has.
    for (int round = 0, again = true; again && round < MAX_ROUNDS; round++) {
        again = promote_slots(c);
        finish_pass(c, "promote");
        optimize(c);
        remove_dead_code(c);
        finish_pass(c, "optimize");
    }
    x64_lower(c);
    finish_pass(c, "lower");
    return x64_emit(c, x64_allocate_registers(c));
}

static Code *attempt(Compile *c) { return setjmp(c->failure) ? NULL : run_passes(c); }

void *jit_compile(Method *method, Error *err)
{
    uint64_t start = os_nanoseconds();
    Code *code;
    // A failure inside an inlined method marks it as not to be inlined and reports no error.
    do {
        Compile c = { .method = method, .err = err };
        err->kind = ERROR_NONE;
        code = attempt(&c);
        arena_release(&c.arena);
    } while (!code && err->kind == ERROR_NONE);
    uint64_t elapsed = os_nanoseconds() - start;
    ADD_TO_TOTALS(methods, 1);
    ADD_TO_TOTALS(nanoseconds, elapsed);
    TRACE("jit", "%6lu us %6u bytes %s", elapsed / 1000, code ? code->size : 0, method_display_name(method));
    return code;
}
