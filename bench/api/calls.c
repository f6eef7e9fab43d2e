// Prints the processor time of each call of cloister.h, among that many domains and modules.
// Usage: calls calls.dll COUNT
#include <cloister.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

enum { MAX_COUNT = 10000, CALLS_TO_WARM_UP = 3, LONG_TEXT_BYTES = 1000000 };

static const char *app;
static size_t count;
static CloisterDomain *domains[MAX_COUNT];
static CloisterValue worker;
static char images[MAX_COUNT], long_text[LONG_TEXT_BYTES + 1];

static void check(CloisterError *error)
{
    if (error) {
        fprintf(stderr, "%s\n", error->details);
        exit(EXIT_FAILURE);
    }
}

static double microseconds(void)
{
    struct timespec now;
    clock_gettime(CLOCK_PROCESS_CPUTIME_ID, &now);
    return (double)now.tv_sec * 1e6 + (double)now.tv_nsec / 1e3;
}

static double time_batch(void (*action)(void), size_t batch)
{
    double start = microseconds();
    for (size_t i = 0; i < batch; i++)
        action();
    return microseconds() - start;
}

static void report_once(const char *name, void (*action)(void)) { printf("%s=%f\n", name, time_batch(action, 1)); }

static void report(const char *name, void (*action)(void))
{
    enum { LEAST_MICROSECONDS = 100000 };
    size_t batch = 1;
    action();
    double spent;
    while ((spent = time_batch(action, batch)) < LEAST_MICROSECONDS)
        batch *= 2;
    printf("%s=%f\n", name, spent / (double)batch);
}

static void start(void) { check(cloister_start(&(CloisterOptions){ .app = app })); }
static void stop(void) { check(cloister_stop()); }
static void load(void) { check(cloister_load(NULL, app)); }

static void create_and_unload(void)
{
    CloisterDomain *domain;
    check(cloister_create_domain("brief", NULL, &domain));
    check(cloister_unload_domain(domain));
}

static void new_and_release(void)
{
    CloisterValue object;
    check(cloister_new(NULL, "Worker", NULL, 0, &object));
    cloister_release(&object);
}

static void call(void)
{
    check(cloister_call(worker.object, "Plus", &(CloisterValue){ CLOISTER_INTEGER, .integer = 1 }, 1, NULL));
}

static void fail(void) { cloister_error_free(cloister_call(worker.object, "Fail", NULL, 0, NULL)); }

static void send_text(CloisterDomain *domain, const char *text)
{
    CloisterValue value = { CLOISTER_STRING, .string = text };
    check(cloister_call_static(domain, "Worker, calls", "Same", &value, 1, &value));
    cloister_release(&value);
}

static void send_short_text(void) { send_text(NULL, "text"); }
static void send_long_text(void) { send_text(NULL, long_text); }

static void call_each_in_turn(void)
{
    static size_t turn;
    send_text(domains[turn++ % count], "text");
}

static void find_function(void) { check(cloister_function_pointer(NULL, "Worker", "Add", &(void *){ NULL })); }
static void register_function(void) { cloister_register_function("library", "abs", abs); }

static void cycle_module(void)
{
    CloisterModule *module = cloister_register_module("brief", NULL, 0, &(CloisterUnit){ 0 }, 1);
    cloister_initialize_module(module);
    cloister_unregister_module(module);
}

static void list_modules(void)
{
    static CloisterModuleInfo modules[MAX_COUNT];
    cloister_list_modules(modules, MAX_COUNT);
}

static void find_module(void) { cloister_find_module(images, &(CloisterModuleInfo){ 0 }); }
static void do_nothing(void *context) { (void)context; }

static void set_way_out(void)
{
    cloister_set_process_exit_procedure(do_nothing, NULL);
    cloister_set_run_time_error(0, NULL);
}

static void make_crowd(void)
{
    for (size_t i = 0; i < count; i++) {
        check(cloister_create_domain("idle", NULL, &domains[i]));
        for (int call = 0; call < CALLS_TO_WARM_UP; call++)
            send_text(domains[i], "text");
        cloister_initialize_module(cloister_register_module("idle", images + i, 1, &(CloisterUnit){ 0 }, 1));
        cloister_add_exit_procedure(do_nothing, NULL);
    }
}

int main(int argument_count, char **arguments)
{
    if (argument_count != 3 || !(count = strtoul(arguments[2], NULL, 10)) || count > MAX_COUNT)
        return EXIT_FAILURE;
    app = arguments[1];
    memset(long_text, 'x', LONG_TEXT_BYTES);
    report_once("start", start);
    make_crowd();
    check(cloister_new(NULL, "Worker", NULL, 0, &worker));
    report("create_domain and unload_domain", create_and_unload);
    report("load, again", load);
    report("new and release", new_and_release);
    report("call", call);
    report("call that throws, and error_free", fail);
    report("call_static with a string", send_short_text);
    report("the same, to each domain in turn", call_each_in_turn);
    report("the same, with 1 MB", send_long_text);
    report("function_pointer", find_function);
    report("register_function", register_function);
    report("register, initialize, unregister_module", cycle_module);
    report("list_modules", list_modules);
    report("find_module, the oldest", find_module);
    report("set_process_exit_procedure and the error", set_way_out);
    cloister_release(&worker);
    report_once("stop", stop);
}
