// The cloister command.
#include "host/host.h"
#include "vm/exit.h"
#include <stdio.h>

enum { EXIT_CANNOT_START = 1, EXIT_USAGE = 2 };

static const char usage[] = "Usage: cloister [run] <program.dll> [arguments...]\n"
                            "       cloister --version\n"
                            "\n"
                            "Runs a .NET program on the installed .NET 10 class library.\n";

static int report(Error *err)
{
    fputs("cloister: ", stderr);
    if (err->kind == ERROR_THROWN)
        exit_print_exception(err->thrown);
    else
        fprintf(stderr, "%.*s\n", (int)strcspn(err->message, "\n"), err->message);
    return EXIT_CANNOT_START;
}

int main(int count, char **arguments)
{
    int next = count > 1 && text_equal(arguments[1], "run") ? 2 : 1;
    const char *program = next < count ? arguments[next++] : "";
    if (text_equal(program, "--version"))
        return puts("Cloister " CLOISTER_VERSION) < 0;
    if (text_equal(program, "--help") || text_equal(program, "-h"))
        return fputs(usage, stdout) < 0;
    if (!*program || *program == '-') {
        if (*program)
            fprintf(stderr, "cloister: unknown option '%s'\n", program);
        fputs(usage, stderr);
        return EXIT_USAGE;
    }
    Error err;
    App app;
    if (app_describe(program, &app, &err) && host_start(&app, &err))
        host_run(&app, count - next, arguments + next, &err);
    return report(&err);
}
