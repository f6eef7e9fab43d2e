// Prints each step of the way out. The second argument says how it is taken.
#include "expect.h"
#include <unistd.h>

static void say(void *text) { puts(text); }
static void add_another(void *text) { cloister_add_exit_procedure(say, text); }
static void finalize(void *name) { printf("finalize %s\n", (char *)name); }

static bool initialize(void *name)
{
    printf("initialize %s\n", (char *)name);
    return strcmp(name, "bad") != 0;
}

static void unloaded(const CloisterModuleInfo *module, void *prefix)
{
    if (!module->is_managed || strcmp(module->name, "Guest") == 0)
        printf("%s %s\n", (char *)prefix, module->name);
}

static void register_modules(void)
{
    static char image[64];
    CloisterUnit first[] = { { initialize, finalize, "a" }, { NULL, finalize, "b" } }, second[] = {
        { initialize, finalize, "c" }, { initialize, finalize, "bad" }, { initialize, finalize, "d" }
    };
    CloisterModule *late = cloister_register_module("second", NULL, 0, second, 3),
                   *brief = cloister_register_module("brief", NULL, 0, first, 1);
    EXPECT(cloister_initialize_module(cloister_register_module("first", image, sizeof image, first, 2)) == 2);
    EXPECT(cloister_initialize_module(late) == 1);
    cloister_unregister_module(brief);

    CloisterModuleInfo found, all[2];
    EXPECT(cloister_find_module(image + 63, &found) && !strcmp(found.name, "first") &&
           !cloister_find_module(image + 64, &found));
    EXPECT(cloister_list_modules(all, 2) > 3 && !strcmp(all[0].name, "second") && !strcmp(all[1].name, "first"));
}

static int host_answer(int value)
{
    CloisterModuleInfo caller;
    return value + (cloister_find_module(__builtin_return_address(0), &caller) && caller.is_managed &&
                    !strcmp(caller.name, "Guest"));
}

int main(int count, char **arguments)
{
    CloisterDomain *domain;
    setlinebuf(stdout);
    cloister_register_function("host", "host_note", say);
    cloister_register_function("host", "host_answer", host_answer);
    cloister_add_exit_procedure(say, "oldest");
    EXPECT(count == 3 && succeeds(cloister_start(&(CloisterOptions){ .base_directory = arguments[1] })));
    cloister_add_module_unload_procedure(unloaded, "unload");
    EXPECT(succeeds(cloister_create_domain("child", NULL, &domain)));
    EXPECT(call(domain, "AskHost", &INTEGER(0)).integer == 1 && succeeds(cloister_unload_domain(domain)));
    call(NULL, "LeaveAMess", NULL);
    register_modules();
    cloister_add_exit_procedure(add_another, "added");
    cloister_set_process_exit_procedure(say, "last");
    if (!strcmp(arguments[2], "managed"))
        call(NULL, "Exit", &INTEGER(4));
    if (!strcmp(arguments[2], "direct"))
        _exit(5);
    if (!strcmp(arguments[2], "stop"))
        return !succeeds(cloister_stop());
    cloister_set_run_time_error(200, (void *)16);
    cloister_exit(6);
}
