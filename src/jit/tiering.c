#include "jit/tiering.h"
#include "base/trace.h"
#include "jit/compile.h"
#include "jit/llvm/client.h"
#include "jit/profile.h"
#include "types/journal.h"
#include "vm/debug.h"
#include "vm/domain.h"
#include "vm/precode.h"
#include "vm/stubs.h"

enum {
    QUIET_NANOSECONDS = 40 * 1000 * 1000,       // a shorter run compiles nothing twice
    LLVM_QUIET_NANOSECONDS = 200 * 1000 * 1000, // and one shorter than this never starts LLVM
    TIME_SHARE = 4,                             // recompiling takes at most this fraction of the time
    MAX_FRESH_STARTS = 4,
    MAX_AWAITED = 8,
    TOLERATED_SURPRISES = 30000,
    MAX_TIMES_KEPT = 4, // a method that runs differently every time must not grow the image for ever
    PATIENCE_WITH_OLD_FRAME = 8,
    PATIENCE_WITH_KEPT_CODE = 32,
    HEAT_OF_SAMPLE = 10000,
    EAGER_HEAT = 40 * HEAT_OF_CALL,
    EAGER_SURPRISES = 20,
};

// One way into a method: its start, or a loop.
typedef struct Way {
    struct Way *next;
    uint32_t start, ticket, waits;
    const void **addresses;
    Code *best; // of a loop
} Way;

// Exists once a method has been hot. Whoever sets `is_busy` has the ways.
typedef struct {
    Way whole;
    Code *first; // NULL while the only code has been an image's guided code
    uint16_t generation;
    uint8_t fresh_starts, noted_tier;
    bool is_busy, serves_every_domain;
} Career;

static enum { POLICY_USUAL, POLICY_FIRST, POLICY_GUIDED, POLICY_EAGER, POLICY_TOP } policy;
static uint64_t start_time, time_spent;
// Some that LLVM is at work on. They are of the shared heap, and so cannot go away.
static Method *awaited[MAX_AWAITED];

void tiering_init(void)
{
    static const char *const names[] = { "", "first", "guided", "eager", "top" };
    const char *setting = getenv("CLOISTER_TIER") ?: "";
    for (policy = 0; !text_equal(setting, names[policy]);)
        if (++policy == COUNT_OF(names))
            fatal("CLOISTER_TIER is '%s', but must be first, guided, eager or top", setting);
    start_time = os_nanoseconds();
}

uint32_t tier_call_threshold(Tier tier)
{
    static const uint32_t calls[] = {
        [TIER_FIRST] = 16000, [TIER_WATCHED] = 2000, [TIER_GUIDED] = 250000, [TIER_TOP] = 0
    };
    return calls[tier] * HEAT_OF_CALL;
}

// A continuation that starts at an inner loop sees the outer one as part of it, so that is the last resort.
uint32_t tier_loop_threshold(Tier tier, bool is_inner_loop)
{
    enum { OUTER_TRIPS = 50000, INNER_TRIPS = 5000000 };
    return tier_call_threshold(tier) + (is_inner_loop && tier != TIER_TOP ? INNER_TRIPS : OUTER_TRIPS);
}

static Meter *meter_of(const Code *code) { return address32_pointer(code->meter); }

static void cool(const Code *code)
{
    if (!code->meter)
        return;
    uint32_t threshold =
        code->is_continuation ? tier_loop_threshold(code->tier, false) : tier_call_threshold(code->tier);
    meter_of(code)->heat = policy == POLICY_EAGER && threshold ? threshold - EAGER_HEAT : 0;
}

static bool has_time(void)
{
    return policy == POLICY_EAGER ||
           (policy != POLICY_FIRST && !debug_is_on &&
            os_nanoseconds() - start_time > QUIET_NANOSECONDS + OBSERVE(time_spent) * TIME_SHARE);
}

static Career *career_of(Method *method)
{
    if (!OBSERVE(method->career)) {
        LOADER_LOCKED;
        if (!method->career) {
            Career *career = loader_alloc_transient(method, sizeof *career);
            Code *code = address32_pointer(method->code);
            career->first = code && !code->is_kept ? code : NULL;
            PUBLISH(method->career, address32(career));
        }
    }
    return address32_pointer(method->career);
}

static bool serves_this_domain(const Code *code) { return !code->domain || code->domain == domain_current()->id; }

static Goal goal_for(Method *method, const Way *way, Tier tier)
{
    bool is_own = loader_is_shared(method) ? domain_current() == domain_default() : true;
    return (Goal){ .tier = tier,
                   .is_last = tier == TIER_GUIDED && (policy == POLICY_GUIDED || llvm_is_missing()),
                   .domain = is_own && tier >= TIER_GUIDED && !career_of(method)->serves_every_domain
                                 ? domain_current()->id
                                 : NO_DOMAIN,
                   .start = way->start,
                   .addresses = way->addresses };
}

// NULL while LLVM is at work.
static Code *compile_top(Method *method, Way *way, Goal goal, bool waits, Error *err)
{
    Code *code = NULL;
    JobState state = way->ticket ? llvm_collect(way->ticket, false, &code) : JOB_UNKNOWN;
    if (state == JOB_UNKNOWN && !llvm_is_missing()) {
        if (!waits && !llvm_has_room())
            return NULL;
        way->ticket = jit_submit(method, goal, err);
        state = way->ticket ? llvm_collect(way->ticket, waits, &code) : JOB_FAILED;
    }
    if (state == JOB_PENDING)
        return NULL;
    way->ticket = 0;
    goal.tier = TIER_GUIDED;
    goal.is_last = true;
    return code ?: jit_compile(method, goal, err);
}

static Code *announced(Code *code)
{
    if (code) {
        cool(code);
        TRACE("tier", "%6lu ms %-7s %6u bytes %s%s", (os_nanoseconds() - start_time) / 1000000, tier_name(code->tier),
              code->size, method_display_name(code->method), code->is_continuation ? ", from a loop" : "");
    }
    return code;
}

// The next image is to have code of that tier, unless this one has.
static void note_heat(Method *method, Tier tier)
{
    const Code *code = address32_pointer(OBSERVE(method->code));
    Career *career = career_of(method);
    if (tier < TIER_GUIDED || tier <= career->noted_tier || method->times_kept >= MAX_TIMES_KEPT ||
        (code->is_kept && (code->is_from_llvm || tier == TIER_GUIDED)))
        return;
    career->noted_tier = tier;
    journal_note(EVENT_HOT, method, tier);
}

// NULL if there is no such code yet.
static Code *advance(Method *method, Way *way, Tier tier)
{
    uint64_t start = os_nanoseconds();
    note_heat(method, tier);
    if (tier == TIER_TOP && policy != POLICY_EAGER && start - start_time < LLVM_QUIET_NANOSECONDS)
        return NULL;
    Error ignored;
    Goal goal = goal_for(method, way, tier);
    Code *code = tier == TIER_TOP ? compile_top(method, way, goal, policy == POLICY_EAGER, &ignored)
                                  : jit_compile(method, goal, &ignored);
    __atomic_add_fetch(&time_spent, os_nanoseconds() - start, __ATOMIC_RELAXED);
    if (code)
        meter_of(code)->generation = ++career_of(method)->generation;
    return announced(code);
}

static bool is_current(const Code *code) { return OBSERVE(code->method->code) == address32(code); }

// Guided code is good enough to go on running, and its callers are mended as it is sampled.
static void retire(const Code *code)
{
    if (code->tier < TIER_GUIDED && !is_current(code))
        meter_of(code)->heat = HEAT_OF_REPLACED;
}

static void replace(const Code *old, Code *code)
{
    LOADER_LOCKED;
    if (!code || !is_current(old))
        return;
    cool(code);
    method_set_code(code->method, code);
    retire(old);
}

static bool claim(Career *career) { return !__atomic_exchange_n(&career->is_busy, true, __ATOMIC_ACQUIRE); }

static void await_top_code(Method *method)
{
    for (size_t i = 0; i < MAX_AWAITED && loader_is_shared(method); i++)
        if (OBSERVE(awaited[i]) == method || __atomic_compare_exchange_n(&awaited[i], &(Method *){ NULL }, method,
                                                                         false, __ATOMIC_ACQ_REL, __ATOMIC_RELAXED))
            return;
}

// Its career is claimed.
static void move_up(const Code *code)
{
    Way *way = &career_of(code->method)->whole;
    replace(code, advance(code->method, way, code->tier + 1));
    if (way->ticket)
        await_top_code(code->method);
}

// In a large program, a method may not be found hot again until long after LLVM's answer has been forgotten.
static void install_finished_code(void)
{
    for (size_t i = 0; i < MAX_AWAITED; i++) {
        Method *method = __atomic_exchange_n(&awaited[i], NULL, __ATOMIC_ACQ_REL);
        if (!method || !claim(career_of(method)))
            continue;
        const Code *code = address32_pointer(OBSERVE(method->code));
        if (code->tier == TIER_GUIDED && career_of(method)->whole.ticket && serves_this_domain(code))
            move_up(code);
        PUBLISH(career_of(method)->is_busy, false);
    }
}

static Code *first_code(Method *method)
{
    Error ignored;
    Career *career = career_of(method);
    if (!OBSERVE(career->first))
        PUBLISH(career->first, jit_compile(method, (Goal){ .tier = TIER_FIRST }, &ignored));
    return OBSERVE(career->first);
}

bool tiering_may_start_again(const Method *method)
{
    const Career *career = address32_pointer(OBSERVE(method->career));
    return !career || OBSERVE(career->fresh_starts) < MAX_FRESH_STARTS;
}

static void go_back_to_first(Method *method)
{
    const Code *code = address32_pointer(OBSERVE(method->code));
    if (code && code->tier >= TIER_GUIDED)
        replace(code, first_code(method));
}

// A program changes its ways, from phase to phase and from run to run. Each method in the code whose profile has proved
// wrong is watched afresh, and so are those that it was inlined through. Returns whether there were any.
static bool start_again_if_surprised(const Code *code)
{
    uint32_t tolerated = policy == POLICY_EAGER ? EAGER_SURPRISES : TOLERATED_SURPRISES;
    bool is_surprised = false;
    for (const CodeSite *site = code->sites; site < code->sites + code->site_count; site++) {
        InlineCursor cursor = inline_cursor(code, code->start + site->offset);
        Method *method = inline_next(&cursor) ? cursor.method : NULL;
        const Profile *profile = method ? profile_of(method) : NULL;
        if (!profile || profile->surprises < tolerated || !tiering_may_start_again(method))
            continue;
        TRACE("tier", "%s has changed its ways", method_display_name(method));
        is_surprised = true;
        __atomic_add_fetch(&career_of(method)->fresh_starts, 1, __ATOMIC_RELAXED);
        PUBLISH(method->profile, 0);
        do
            go_back_to_first(cursor.method);
        while (inline_next(&cursor));
    }
    return is_surprised;
}

// Code that LLVM has made already gains only a domain's constants from going there again.
static bool can_wait(const Code *code)
{
    Way *way = &career_of(code->method)->whole;
    return code->is_from_llvm && !way->ticket && ++way->waits % PATIENCE_WITH_KEPT_CODE;
}

// The caller may have come through a vtable or a dispatch cache that still names the old code.
static void mend_receiver(const Code *code, const Object *receiver)
{
    const Method *method = code->method;
    LOADER_LOCKED;
    retire(code);
    if (method_is_virtual(method) && !method_is_static(method) && !type_is_value(method->owner) && receiver)
        method_rebind(receiver->type, code->start, method->entry);
}

// The interval varies, so as not to keep in step with the program.
void tiering_sample(Meter *meter)
{
    meter->heat += HEAT_OF_SAMPLE;
    thread_context.fuel = policy == POLICY_EAGER
                              ? EAGER_HEAT
                              : (int32_t)(HEAT_OF_SAMPLE / 2 + __builtin_ia32_rdtsc() / 64 % HEAT_OF_SAMPLE);
}

void *tiering_at_entry(const Code *code, const Object *receiver)
{
    KEEP_ERRNO;
    Method *method = code->method;
    if (code->tier == TIER_GUIDED && thread_context.fuel < 0)
        tiering_sample(meter_of(code));
    bool is_hot = meter_of(code)->heat >= tier_call_threshold(code->tier);
    if (is_hot)
        cool(code);
    if (is_hot && code->tier == TIER_GUIDED)
        install_finished_code();
    if (is_current(code) && !serves_this_domain(code)) {
        career_of(method)->serves_every_domain = true;
        go_back_to_first(method);
    } else if (is_hot && is_current(code) && code->tier != TIER_TOP && has_time() && claim(career_of(method))) {
        if (code->tier != TIER_GUIDED || !(start_again_if_surprised(code) || can_wait(code)))
            move_up(code);
        PUBLISH(career_of(method)->is_busy, false);
    }
    if (!is_current(code))
        mend_receiver(code, receiver);
    return method->entry;
}

static Way *way_into_loop(Method *method, uint32_t start, const void *const *addresses, uint32_t count)
{
    Way *whole = &career_of(method)->whole, *way;
    for (way = whole->next; way; way = way->next) {
        bool matches = way->start == start;
        for (uint32_t i = 0; matches && i < count; i++)
            matches = !way->addresses[i] == !addresses[i];
        if (matches)
            return way;
    }
    way = loader_alloc_transient(method, sizeof *way + count * sizeof *addresses);
    *way = (Way){ .next = whole->next,
                  .start = start,
                  .addresses = memcpy(way + 1, addresses, count * sizeof *addresses) };
    return whole->next = way;
}

static Code *continuation_for(const Code *code, Way *way)
{
    Method *method = code->method;
    Career *career = career_of(method);
    bool is_surprised = code->tier == TIER_GUIDED && start_again_if_surprised(code);
    Profile *profile = profile_of(method);
    bool is_unwatched = !profile || !*profile_block_count(profile, way->start);
    if (code->tier >= TIER_GUIDED && (is_unwatched || is_surprised)) {
        // The profile was taken before the method came this far.
        if (is_current(code) && career->fresh_starts++ < MAX_FRESH_STARTS)
            replace(code, advance(method, &career->whole, TIER_WATCHED));
        return way->best = advance(method, way, TIER_WATCHED);
    }
    // Going only to newer code, a call cannot go round in circles.
    if (way->best && meter_of(way->best)->generation > meter_of(code)->generation &&
        (way->best->tier > code->tier || code->tier == TIER_TOP) && serves_this_domain(way->best))
        return way->best;
    // A method that is called again and again needs no continuation.
    if (code->tier == TIER_GUIDED && is_current(code))
        return move_up(code), NULL;
    if (code->tier == TIER_GUIDED && !code->is_continuation && way->waits++ < PATIENCE_WITH_OLD_FRAME)
        return NULL;
    Code *better = advance(method, way, code->tier == TIER_TOP ? TIER_GUIDED : code->tier + 1);
    return better ? way->best = better : NULL;
}

void *tiering_at_loop(uint32_t start, const void *const *addresses, uint32_t count)
{
    KEEP_ERRNO;
    const Code *code = code_find(__builtin_return_address(0)), *better = NULL;
    if (has_time() && claim(career_of(code->method))) {
        better = continuation_for(code, way_into_loop(code->method, start, addresses, count));
        PUBLISH(career_of(code->method)->is_busy, false);
    }
    // Code that is left stays hot, so that its next call moves up a tier too.
    if (better && serves_this_domain(better))
        return better->start;
    cool(code);
    return NULL;
}

void *tiering_compile_first(Method *method, Error *err)
{
    if (policy == POLICY_TOP)
        return announced(compile_top(method, &(Way){ 0 }, (Goal){ .tier = TIER_TOP }, true, err));
    Code *code = jit_compile(method, (Goal){ .tier = TIER_FIRST }, err);
    if (code && policy == POLICY_EAGER)
        cool(code);
    return code;
}

bool tiering_keep(Method *method, bool uses_llvm)
{
    Error ignored;
    Goal goal = { .tier = TIER_GUIDED, .is_kept = true };
    Code *code = uses_llvm ? NULL : jit_compile(method, goal, &ignored);
    uint32_t ticket = uses_llvm && !llvm_is_missing() ? jit_submit(method, goal, &ignored) : 0;
    if (ticket)
        llvm_collect(ticket, true, &code);
    if (code)
        method_set_code(method, code);
    // What LLVM cannot compile is not to be asked for again and again.
    method->times_kept += !uses_llvm || !code;
    return code;
}
