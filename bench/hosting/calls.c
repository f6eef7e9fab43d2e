// The cost of calling managed code from C. Usage: calls Calls.dll [HOSTFXR]
#include <cloister.h>
#include <dlfcn.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

static int (*add)(int, int);

static double seconds(void)
{
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return (double)now.tv_sec + (double)now.tv_nsec / 1e9;
}

static void measure(const char *name, int (*function)(int, int))
{
    enum { BATCH = 10000 };
    double best = 1;
    for (double end = seconds() + 1, start; (start = seconds()) < end;) {
        int sum = 0;
        for (int i = 0; i < BATCH; i++)
            sum = function(sum, 1);
        double elapsed = seconds() - start;
        best = sum == BATCH && elapsed < best ? elapsed : best;
    }
    printf("%s, ns=%f\n", name, best / BATCH * 1e9);
}

#ifdef THROUGH_HOSTFXR
int main(int count, char **arguments)
{
    const char *assembly = arguments[count - 2], *hostfxr = arguments[count - 1];
    enum { LOAD_AND_GET_FUNCTION = 5, UNMANAGED_CALLERS_ONLY = -1 };
    char config[4096];
    void *context;
    int (*load)(const char *, const char *, const char *, intptr_t, void *, void *);
    snprintf(config, sizeof config, "%.*s.runtimeconfig.json", (int)(strlen(assembly) - strlen(".dll")), assembly);
    double start = seconds();
    void *library = dlopen(hostfxr, RTLD_LAZY);
    if (!library || ((int (*)())dlsym(library, "hostfxr_initialize_for_runtime_config"))(config, NULL, &context))
        abort();
    printf("loading hostfxr and resolving, ms=%f\n", (seconds() - start) * 1e3);
    if (((int (*)())dlsym(library, "hostfxr_get_runtime_delegate"))(context, LOAD_AND_GET_FUNCTION, &load) ||
        load(assembly, "Calls, Calls", "Add", UNMANAGED_CALLERS_ONLY, NULL, &add))
        abort();
    printf("first function pointer, ms=%f\n", (seconds() - start) * 1e3);
    measure("call through a function pointer", add);
}

#else
static int add_by_name(int a, int b)
{
    CloisterValue result, arguments[] = { { CLOISTER_INTEGER, .integer = a }, { CLOISTER_INTEGER, .integer = b } };
    if (cloister_call_static(NULL, "Calls, Calls", "Plain", arguments, 2, &result))
        abort();
    return (int)result.integer;
}

int main(int count, char **arguments)
{
    CloisterDomain *domain;
    if (count < 2 || cloister_start(&(CloisterOptions){ .app = arguments[1] }) ||
        cloister_create_domain("child", NULL, &domain) ||
        cloister_function_pointer(domain, "Calls, Calls", "Add", (void **)&add))
        abort();
    measure("the same, into a child domain", add);
    measure("call by name", add_by_name);
    double start = seconds();
    if (cloister_stop() || cloister_start(&(CloisterOptions){ .app = arguments[1] }))
        abort();
    printf("stop and start again, ms=%f\n", (seconds() - start) * 1e3);
}
#endif
