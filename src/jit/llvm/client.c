#include "jit/llvm/client.h"
#include "base/file.h"
#include "base/lock.h"
#include "base/process.h"
#include "base/trace.h"
#include "jit/install.h"
#include "jit/llvm/mailbox.h"
#include "jit/llvm/writer.h"
#include "jit/x64/backend.h"
#include <errno.h>
#include <stdio.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <unistd.h>

enum { REMEMBERED_JOBS = 32, PAUSE_NANOSECONDS = 20 * 1000 * 1000, START_SECONDS = 20 };

typedef struct {
    uint32_t ticket;
    JobState state;
    Arena arena;
    Code outline;
    Metering metering;
    Product tables; // with the compilation's sites, which the module's lines number from 1
    const Reply *reply;
} Job;

static Lock lock;
static Job jobs[REMEMBERED_JOBS];
static PostOffice *office;
static uint64_t opening_time;
static uint32_t last_ticket;
static enum { NOT_SOUGHT, INSTALLED, MISSING } presence;

static Job *job_for(uint32_t ticket) { return &jobs[ticket % REMEMBERED_JOBS]; }

static void forget(Job *job)
{
    arena_release(&job->arena);
    *job = (Job){ 0 };
}

static void find_program(Text *path) { text_format(path, "%s/cloister-llvm", path_of_runtime()); }

bool llvm_is_missing(void)
{
    if (OBSERVE(presence) == NOT_SOUGHT) {
        SCOPED_TEXT(path);
        find_program(&path);
        PUBLISH(presence, access(path.chars, X_OK) == 0 ? INSTALLED : MISSING);
    }
    return OBSERVE(presence) == MISSING;
}

static void open_office(void)
{
    struct rlimit limit; // it counts this memory as a file, and ends the process that exceeds it
    if (getrlimit(RLIMIT_FSIZE, &limit) == 0 && limit.rlim_cur < sizeof *office)
        return PUBLISH(presence, MISSING);
    int file = memfd_create("cloister-llvm", MFD_CLOEXEC);
    void *memory = file >= 0 && ftruncate(file, sizeof *office) == 0
                       ? mmap(NULL, sizeof *office, PROT_READ | PROT_WRITE, MAP_SHARED, file, 0)
                       : MAP_FAILED;
    if (memory != MAP_FAILED) {
        office = memory;
        pthread_mutexattr_t attributes;
        pthread_mutexattr_init(&attributes);
        pthread_mutexattr_setpshared(&attributes, PTHREAD_PROCESS_SHARED);
        pthread_mutexattr_setrobust(&attributes, PTHREAD_MUTEX_ROBUST);
        pthread_mutex_init(&office->life, &attributes);
        sem_init(&office->posted, true, 0);
        sem_init(&office->answered, true, 0);
        office->client = getpid();
        opening_time = os_nanoseconds();
        SCOPED_TEXT(path);
        find_program(&path);
        process_detach((const char *[]){ path.chars, NULL }, (const char *const *)environ, file);
    }
    if (file >= 0)
        close(file);
}

static bool has_process_ended(void)
{
    if (!OBSERVE(office->has_started)) {
        if (os_nanoseconds() - opening_time > START_SECONDS * 1000000000ull)
            PUBLISH(presence, MISSING);
        return presence == MISSING;
    }
    return pthread_mutex_trylock(&office->life) != EBUSY && (pthread_mutex_unlock(&office->life), true);
}

static void empty_mailboxes(void)
{
    bool has_ended = office && has_process_ended();
    for (Mailbox *box = office ? office->boxes : NULL; box && box < office->boxes + MAILBOX_COUNT; box++) {
        MailState state = OBSERVE(box->state);
        if (state == MAIL_EMPTY || (state < MAIL_DONE && !has_ended))
            continue;
        Job *job = job_for(box->ticket);
        if (state == MAIL_FAILED || state == MAIL_TAKEN)
            TRACE("tier", "LLVM has failed: %s", state == MAIL_FAILED ? box->bytes : "it has ended");
        if (job->ticket == box->ticket) {
            job->state = state == MAIL_DONE ? JOB_DONE : state == MAIL_POSTED ? JOB_UNKNOWN : JOB_FAILED;
            job->reply = state == MAIL_DONE ? arena_copy(&job->arena, box->bytes, box->size) : NULL;
        }
        PUBLISH(box->state, MAIL_EMPTY);
    }
    if (has_ended) {
        munmap(office, sizeof *office);
        office = NULL;
    }
}

static Mailbox *free_mailbox(void)
{
    empty_mailboxes();
    if (!office && presence != MISSING)
        open_office();
    for (size_t i = 0; office && i < MAILBOX_COUNT; i++)
        if (office->boxes[i].state == MAIL_EMPTY)
            return &office->boxes[i];
    return NULL;
}

bool llvm_has_room(void)
{
    SCOPED_LOCK(&lock);
    return free_mailbox();
}

static Product copy_tables(const Compile *c, Arena *arena)
{
    Product tables = { .sites = arena_copy(arena, c->sites.items, c->sites.count * sizeof(CodeSite)),
                       .frames = arena_copy(arena, c->frames.items, c->frames.count * sizeof(InlineFrame)),
                       .clauses = NEW_ARRAY(arena, CodeClause, c->handlers.count),
                       .site_count = c->sites.count,
                       .frame_count = c->frames.count,
                       .clause_count = c->handlers.count };
    // A filter's offset is for now the number of its function.
    for (uint32_t i = 0, filters = 0; i < c->handlers.count; i++) {
        tables.clauses[i] = c->handlers.items[i].description;
        tables.clauses[i].filter_offset = c->handlers.items[i].filter ? ++filters : 0;
    }
    return tables;
}

uint32_t llvm_submit(Compile *c)
{
    SCOPED_TEXT(module);
    if (!llvm_write_module(c, &module) || module.length >= MAILBOX_SIZE)
        return 0;
    if (ir_wants_dump(c, "llvm"))
        fprintf(stderr, "; %s\n%s", method_display_name(c->method), module.chars);
    SCOPED_LOCK(&lock);
    Job *job = job_for(++last_ticket);
    forget(job);
    Mailbox *box = free_mailbox();
    if (box) {
        *job = (Job){
            .ticket = last_ticket, .state = JOB_PENDING, .outline = code_outline(c), .metering = x64_metering(c)
        };
        job->outline.is_from_llvm = true;
        job->tables = copy_tables(c, &job->arena);
        box->ticket = last_ticket;
        memcpy(box->bytes, module.chars, (box->size = (uint32_t)module.length) + 1);
        PUBLISH(box->state, MAIL_POSTED);
        sem_post(&office->posted);
    }
    return last_ticket;
}

// Puts the tests of tiers before LLVM's code, and their way out after it.
static Bytes surround(Code *code, Metering metering, Bytes body, Arena *arena)
{
    Assembler a = { .arena = arena };
    Label leave = x64_emit_tier_tests(&a, code, metering);
    code->prologue_offset = (uint8_t)a.size;
    for (size_t i = 0; i < body.size; i++)
        asm_byte(&a, body.data[i]);
    x64_emit_tier_exit(&a, code, leave);
    asm_resolve(&a);
    return (Bytes){ a.code, a.size };
}

static Code *install(Job *job)
{
    const Reply *reply = job->reply;
    const Stretch *stretches = (const Stretch *)(reply + 1);
    const uint32_t *functions = (const uint32_t *)(stretches + reply->stretch_count);
    const Detour *detours = (const Detour *)(functions + reply->function_count);
    Code *code = loader_copy(job->outline.method, &job->outline, sizeof *code);
    Product product = job->tables;
    product.bytes =
        surround(code, job->metering, (Bytes){ (const uint8_t *)(detours + reply->detour_count), reply->code_size },
                 &job->arena);
    uint32_t shift = code->prologue_offset;
    product.detours = NEW_ARRAY(&job->arena, Detour, product.detour_count = reply->detour_count);
    for (uint32_t i = 0; i < reply->detour_count; i++)
        product.detours[i] = (Detour){ shift + detours[i].from, shift + detours[i].to };
    product.sites = NEW_ARRAY(&job->arena, CodeSite, product.site_count = reply->stretch_count);
    for (uint32_t i = 0; i < reply->stretch_count; i++) {
        CodeSite *site = &product.sites[i];
        *site = job->tables.sites[stretches[i].line - 1];
        site->offset = shift + stretches[i].offset;
    }
    for (CodeClause *clause = product.clauses; clause < product.clauses + product.clause_count; clause++) {
        clause->filter_offset = shift + functions[clause->filter_offset];
        clause->landing_offset = shift + reply->pad;
    }
    install_product(code, &product, &job->arena);
    return code;
}

static Job take(uint32_t ticket, bool waits)
{
    SCOPED_LOCK(&lock);
    Job *job = job_for(ticket), taken = { 0 };
    empty_mailboxes();
    while (waits && job->ticket == ticket && job->state == JOB_PENDING) {
        PUBLISH(office->is_awaited, true);
        await_post(&office->answered, PAUSE_NANOSECONDS);
        empty_mailboxes();
    }
    if (job->ticket != ticket || job->state == JOB_PENDING)
        return (Job){ .state = job->ticket == ticket ? JOB_PENDING : JOB_UNKNOWN };
    SWAP(taken, *job);
    return taken;
}

JobState llvm_collect(uint32_t ticket, bool waits, Code **code)
{
    Job job = take(ticket, waits);
    if (job.state == JOB_DONE)
        *code = install(&job);
    arena_release(&job.arena);
    return job.state;
}
