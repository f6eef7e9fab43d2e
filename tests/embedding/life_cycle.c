// Starts and stops the runtime many times, around a thread of the host's own that outlives them all.
#include "expect.h"
#include <dirent.h>
#include <pthread.h>
#include <semaphore.h>
#include <unistd.h>

static int (*count)(void);
static sem_t asked, answered;
static int answer, exits;

static void *serve(void *unused)
{
    for (;;) {
        sem_wait(&asked);
        answer = count();
        sem_post(&answered);
    }
    return unused;
}

static int count_on_own_thread(void)
{
    sem_post(&asked);
    sem_wait(&answered);
    return answer;
}

static int host_answer(int value)
{
    EXPECT(fails(cloister_stop(), "from within a call"));
    return value + (int)call(NULL, "Count", NULL).integer;
}

static void host_note(const char *text) { exits += strcmp(text, "ProcessExit") == 0; }

static int entries(const char *path)
{
    int total = 0;
    DIR *directory = opendir(path);
    EXPECT(directory);
    while (readdir(directory))
        total++;
    closedir(directory);
    return total;
}

static void use_objects(CloisterDomain *domain)
{
    CloisterValue guest, result;
    EXPECT(succeeds(cloister_new(domain, "Guest, Guest", &INTEGER(4), 1, &guest)));
    EXPECT(succeeds(cloister_call(guest.object, "Add", &guest, 1, NULL)));
    EXPECT(succeeds(cloister_call(guest.object, "get_Value", NULL, 0, &result)) && result.integer == 8);
    CloisterError *error = cloister_call(guest.object, "Fail", NULL, 0, &result);
    EXPECT(error && !strcmp(error->type, "System.InvalidOperationException") && !strcmp(error->message, "at 8"));
    EXPECT(fails(error, "at Guest.Fail"));
    EXPECT(fails(cloister_call_static(NULL, "Guest, Guest", "Choose", &guest, 1, NULL), "cannot be passed"));
    EXPECT(succeeds(cloister_unload_domain(domain)));
    EXPECT(fails(cloister_call(guest.object, "Fail", NULL, 0, NULL), "AppDomainUnloadedException"));
    cloister_release(&guest);
}

static void live_once(const char *folder)
{
    CloisterDomain *domain, *forgotten;
    EXPECT(succeeds(cloister_start(&(CloisterOptions){ .base_directory = folder })));
    EXPECT(fails(cloister_start(NULL), "already running"));
    EXPECT(succeeds(cloister_function_pointer(NULL, "Guest, Guest", "Count", (void **)&count)));
    EXPECT(count() == 1 && count_on_own_thread() == 2 && call(NULL, "AskHost", &INTEGER(10)).integer == 13);
    EXPECT(succeeds(cloister_create_domain("child", NULL, &domain)));
    EXPECT(call(domain, "Count", NULL).integer == 1);
    use_objects(domain);
    EXPECT(succeeds(
        cloister_create_domain("forgotten", &(CloisterDomainOptions){ .cpu_milliseconds = 60000 }, &forgotten)));
    call(NULL, "LeaveAMess", NULL);
    EXPECT(succeeds(cloister_stop()));
    EXPECT(succeeds(cloister_unload_domain(forgotten)));
}

int main(int argument_count, char **arguments)
{
    enum { CYCLES = 100 };
    pthread_t server;
    EXPECT(argument_count == 2 && !sem_init(&asked, 0, 0) && !sem_init(&answered, 0, 0) &&
           !pthread_create(&server, NULL, serve, NULL));
    cloister_register_function("host", "host_answer", host_answer);
    cloister_register_function("host", "host_note", host_note);
    EXPECT(fails(cloister_stop(), "not running") && fails(cloister_load(NULL, "x"), "not running"));
    int threads = entries("/proc/self/task"), descriptors = 0;
    for (int cycle = 0; cycle < CYCLES; cycle++) {
        live_once(arguments[1]);
        EXPECT(cycle % 2 || (count() == 0 && count_on_own_thread() == 0));
        for (int wait = 0; entries("/proc/self/task") > threads; wait++) // the kernel may not have reaped them yet
            EXPECT(wait < 5000 && !usleep(1000));
        descriptors = cycle ? descriptors : entries("/proc/self/fd");
    }
    EXPECT(exits == CYCLES && entries("/proc/self/fd") == descriptors);
    puts("passed");
}
