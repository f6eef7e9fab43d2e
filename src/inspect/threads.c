// Threads, stacks, exceptions and domains.
#include "inspect/commands.h"
#include "inspect/snapshot.h"
#include "types/binder.h"
#include "vm/debug.h"
#include "vm/exception.h"
#include "vm/monitor.h"

enum { MAX_FRAMES = 1000, MAX_INNER_EXCEPTIONS = 16 };

typedef VECTOR(const ThreadContext *) Contexts;

static int compare_ids(const void *a, const void *b)
{
    return (int)(*(const ThreadContext *const *)a)->thread->id - (int)(*(const ThreadContext *const *)b)->thread->id;
}

static Contexts all_threads(Arena *arena)
{
    Contexts contexts = { 0 };
    DomainList domains = world_domains();
    FOR_EACH (domain, domains)
        for (const Visit *visit = (*domain)->visits; visit; visit = visit->next_in_domain)
            if (visit->context->thread->domain == *domain)
                VECTOR_PUSH(arena, contexts, visit->context);
    if (contexts.count)
        qsort(contexts.items, contexts.count, sizeof *contexts.items, compare_ids);
    return contexts;
}

static void add_frames(json_object *list, const uint8_t *pc, const void *frame)
{
    const Code *code = code_find(pc);
    for (InlineCursor at = code ? inline_cursor(code, pc) : (InlineCursor){ 0 }; code && inline_next(&at);) {
        if (at.method->kind == METHOD_STUB)
            continue;
        json_object *row = json_add_row(list);
        if (frame)
            json_add_address(row, "Frame", frame);
        json_add_address(row, "IP", pc + 1);
        json_add_text(row, "Method", method_display_name(at.method));
        json_add_source(row, at.method, at.il_offset);
    }
}

static json_object *frames_of(const ThreadContext *context, size_t most)
{
    json_object *list = json_object_new_array();
    Stop stop = debug_current_stop();
    if (stop.thread == context->thread) { // it has been called, but has no frame yet
        json_object *row = json_add_row(list);
        json_add_text(row, "Frame", "");
        json_add_address(row, "IP", address32_pointer(stop.method->precode));
        json_add_text(row, "Method", method_display_name(stop.method));
        json_add_source(row, stop.method, 0);
    }
    for (RestingCursor at = resting_cursor(context, NULL); json_count(list) < most && resting_next(&at);)
        add_frames(list, at.pc, at.frame);
    return list;
}

static void add_string(json_object *parent, const char *name, const String *string)
{
    SCOPED_TEXT(text);
    if (string)
        text_add_string(&text, string);
    json_add_text(parent, name, string ? text_string(&text) : NULL);
}

static const char *state_of(Arena *arena, const ThreadContext *context)
{
    const Thread *thread = context->thread;
    const Object *monitor = thread->awaited_monitor;
    if (!context->blocked_sp)
        return "running, and could not be stopped";
    if (monitor)
        return arena_format(arena, "waiting for the lock on %p, which thread %u holds", (void *)monitor,
                            object_header(monitor)->lock >> LOCK_OWNER_SHIFT);
    return debug_current_stop().thread == thread           ? "stopped"
           : thread->state & THREAD_WAITING                ? "waiting"
           : code_find(((void **)context->blocked_sp)[-1]) ? "in native code"
                                                           : "in the runtime, or running";
}

void describe_threads(Request *request)
{
    Contexts contexts = all_threads(&request->arena);
    json_object *list = json_add_list(request->reply, "Threads");
    FOR_EACH (each, contexts) {
        const ThreadContext *context = *each;
        const Handle *object = context->thread->object;
        json_object *row = json_add_row(list);
        json_add_number(row, "Id", context->thread->id);
        json_add_number(row, "OSId", context->os_id);
        add_string(row, "Name", object && object->target ? FIELD(String *, object->target, THREAD_NAME) : NULL);
        json_add_text(row, "Kind", context->thread->state & THREAD_BACKGROUND ? "background" : "foreground");
        json_add_text(row, "Domain", context->domain->name);
        json_add_text(row, "State", state_of(&request->arena, context));
        json_object *frames = frames_of(context, 1);
        json_add_text(row, "In", json_count(frames) ? json_text(json_object_array_get_idx(frames, 0), "Method") : NULL);
    }
}

// The one that has stopped at a breakpoint, or else the first.
static const ThreadContext *current_thread(Contexts contexts)
{
    FOR_EACH (context, contexts)
        if ((*context)->thread == debug_current_stop().thread)
            return *context;
    return contexts.count ? contexts.items[0] : NULL;
}

void describe_clrstack(Request *request)
{
    bool wants_all = request_flag(request, "-all");
    Contexts contexts = all_threads(&request->arena);
    const ThreadContext *current = current_thread(contexts);
    json_object *list = json_add_list(request->reply, "Stacks");
    FOR_EACH (context, contexts) {
        if (!wants_all && (request->words.count ? strtoul(request->words.items[0], NULL, 10) != (*context)->thread->id
                                                : *context != current))
            continue;
        json_object *stack = json_add_row(list);
        json_add_number(stack, "Thread", (*context)->thread->id);
        json_add_text(stack, "State", state_of(&request->arena, *context));
        json_add(stack, "Frames", frames_of(*context, MAX_FRAMES));
    }
    if (!json_count(list))
        request_fail(request, "There is no such thread. 'threads' lists them.");
}

static bool is_exception(const Object *object)
{
    return object && type_derives_from(object->type, known_type(KNOWN_EXCEPTION));
}

void describe_pe(Request *request)
{
    Contexts contexts = all_threads(&request->arena);
    const ThreadContext *context = current_thread(contexts);
    Object *exception = request->words.count ? request_object(request)
                        : context            ? object_at(context->last_thrown)
                                             : NULL;
    if (!is_exception(exception) && !request->has_failed)
        request_fail(request, request->words.count ? "That is not an exception."
                                                   : "This thread has thrown no exception that still exists.");
    json_object *out = request->reply;
    for (int depth = 0; !request->has_failed && exception && depth < MAX_INNER_EXCEPTIONS; depth++) {
        out = depth ? json_add(out, "InnerException", json_object_new_object()) : out;
        json_add_address(out, "Exception", exception);
        json_add_type(out, "Type", exception->type);
        add_string(out, "Message", FIELD(String *, exception, EXCEPTION_MESSAGE));
        json_add_address(out, "HResult", address32_pointer(FIELD(uint32_t, exception, EXCEPTION_HRESULT)));
        const Array *trace = FIELD(Array *, exception, EXCEPTION_TRACE);
        json_object *frames = json_add_list(out, "StackTrace");
        for (uint32_t i = 0; trace && i < min_size(trace->length, MAX_FRAMES); i++)
            add_frames(frames, (const uint8_t *)(((const uint64_t *)trace->data)[i] & ~TRACE_ENDS_FOREIGN_PART), NULL);
        exception = FIELD(Object *, exception, EXCEPTION_INNER);
    }
}

// Where a domain's own assemblies are listed.
typedef struct {
    const LoadContext *root;
    json_object *list;
} Listing;

static json_object *list_for(const Table *listings, const LoadContext *root)
{
    TableProbe probe = table_probe(listings, hash_pointer(0, root));
    for (const Listing *listing; (listing = table_next(&probe));)
        if (listing->root == root)
            return listing->list;
    return NULL;
}

static void add_assemblies(json_object *neutral, const Table *listings)
{
    for (const Module *module = binder_first_module(); module; module = module->next) {
        json_object *list = loader_is_shared(module) ? neutral : list_for(listings, module->context->root);
        if (!list)
            continue;
        json_object *row = json_add_row(list);
        json_add_address(row, "Module", module);
        json_add_text(row, "Name", module_name(module));
        json_add_text(row, "Path", module->file->path);
    }
}

// These are what an unload has to wait for.
static void add_visitors(Arena *arena, json_object *out, const Domain *domain)
{
    json_object *list = json_add_list(out, "ThreadsInside");
    for (const Visit *visit = domain->visits; visit; visit = visit->next_in_domain) {
        if (visit->away_sp == visit->context->stack_top)
            continue;
        json_object *row = json_add_row(list), *frames = frames_of(visit->context, 1);
        json_add_number(row, "Id", visit->context->thread->id);
        json_add_text(row, "State",
                      visit->away_sp ? arena_format(arena, "calling domain %s", visit->context->domain->name)
                                     : state_of(arena, visit->context));
        json_add_text(row, "In", json_count(frames) ? json_text(json_object_array_get_idx(frames, 0), "Method") : NULL);
    }
}

void describe_dumpdomain(Request *request)
{
    static const char *const states[] = { "alive", "unloading", "unloading, with its code halted",
                                          "running its last finalizers" };
    Table listings = { 0 };
    json_object *neutral = json_add_list(json_add(request->reply, "Neutral", json_object_new_object()), "Assemblies");
    json_object *list = json_add_list(request->reply, "Domains");
    DomainList domains = world_domains();
    FOR_EACH (domain, domains) {
        json_object *out = json_add_row(list);
        json_add_number(out, "Id", (*domain)->id);
        json_add_text(out, "Name", (*domain)->name);
        json_add_text(out, "State", states[(*domain)->state]);
        json_add_text(out, "EndedBecause", (*domain)->end_reason);
        add_visitors(&request->arena, out, *domain);
        Listing *listing = NEW(&request->arena, Listing);
        *listing = (Listing){ (*domain)->context, json_add_list(out, "Assemblies") };
        table_add(&listings, &request->arena, hash_pointer(0, listing->root), listing);
    }
    add_assemblies(neutral, &listings);
}

static void add_statistics(Domain *domain, void *list)
{
    HeapStatistics heap = gc_statistics(domain->heap);
    json_object *row = json_add_row(list);
    json_add_number(row, "Id", domain->id);
    json_add_text(row, "Name", domain->name);
    json_add_number(row, "HeapBytes", (int64_t)heap.committed_bytes);
    json_add_number(row, "AllocatedBytes", (int64_t)heap.granted_bytes);
    json_add_number(row, "ProcessorNanoseconds", (int64_t)visits_processor_nanoseconds_so_far(domain));
    json_add_number(row, "Threads", OBSERVE(domain->inside_count));
    json_add_number(row, "Collections", (int64_t)heap.collections);
}

void prepare_stats(Request *request)
{
    int depth = loader_suspend(); // a collection that is under way may need it
    domains_for_each(add_statistics, json_add_list(request->reply, "Domains"));
    loader_resume(depth);
}
