// The apphost template: finds libcloister.so, and runs on it the program whose path has been written here.
#include "apphost/fields.h"
#include <dlfcn.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

typedef int Start(int count, char **arguments, const char *host, const char *root, const char *app);

// Not static or constant, so that the compiler assumes nothing about them.
__attribute__((used)) char app_field[APPHOST_FIELD_SIZE] = APP_PLACEHOLDER_HIGH APP_PLACEHOLDER_LOW;
__attribute__((used)) char runtime_field[APPHOST_FIELD_SIZE] = RUNTIME_PLACEHOLDER;

// In halves, so that the whole placeholder is in the file only once.
static int is_unbound(void)
{
    static const char *volatile const halves[] = { APP_PLACEHOLDER_HIGH, APP_PLACEHOLDER_LOW };
    size_t half = strlen(halves[0]);
    return strncmp(app_field, halves[0], half) == 0 && strcmp(app_field + half, halves[1]) == 0;
}

static void *load_runtime(const char *host, const char *own_folder)
{
    const char *chosen = getenv("CLOISTER_ROOT"),
               *folders[] = { chosen, own_folder, *runtime_field == '/' ? runtime_field : NULL,
                              "/usr/local/lib/cloister", "/usr/lib/cloister" };
    for (size_t i = 0; i < sizeof folders / sizeof *folders; i++) {
        char path[2 * PATH_MAX];
        if (!folders[i] || snprintf(path, sizeof path, "%s/libcloister.so", folders[i]) < 0 || access(path, F_OK) != 0)
            continue;
        void *library = dlopen(path, RTLD_LAZY);
        if (!library)
            fprintf(stderr, "%s: Cloister cannot be loaded: %s\n", host, dlerror());
        return library;
    }
    fprintf(stderr, "%s: Cloister was not found. Install it, or set CLOISTER_ROOT to the folder of libcloister.so.\n",
            host);
    return NULL;
}

int main(int count, char **arguments)
{
    char host[PATH_MAX], folder[PATH_MAX], app[2 * PATH_MAX];
    if (!realpath("/proc/self/exe", host))
        return perror("/proc/self/exe"), EXIT_FAILURE;
    if (is_unbound())
        return fprintf(stderr, "%s: This executable is not bound to a managed DLL. Make one with 'cloister apphost'.\n",
                       host),
               EXIT_FAILURE;
    snprintf(folder, sizeof folder, "%.*s", (int)(strrchr(host, '/') - host), host);
    snprintf(app, sizeof app, "%s/%s", folder, app_field);
    void *runtime = load_runtime(host, folder);
    Start *start = runtime ? (Start *)dlsym(runtime, "hostfxr_main_startupinfo") : NULL;
    return start ? start(count, arguments, host, NULL, app) : EXIT_FAILURE;
}
