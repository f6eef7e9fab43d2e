// The cloister command.
#include "cli/commands.h"
#include "host/apphost.h"
#include "host/host.h"
#include "vm/debug.h"
#include "vm/exit.h"
#include "win32/win32.h"
#include <errno.h>
#include <stdarg.h>
#include <stdio.h>
#include <unistd.h>

static const char usage[] =
    "Usage: cloister [run | exec] [--debug] [options] <program> [arguments...]\n"
    "       cloister info | check [options] <program> [--json]\n"
    "       cloister apphost <app.dll> -o <file> [--template <file>] [--gui] [--resources-from <file>]\n"
    "       cloister ngen install [options] <program> | uninstall <program> | update | display\n"
    "       cloister inspect [-c <commands>] [--json] [options] <program> [arguments...]\n"
    "       cloister inspect [-c <commands>] [--json] --pid <pid>\n"
    "       cloister top <pid> [-n <count>] [--json]\n"
    "       cloister binfmt\n"
    "       cloister --version | --help\n"
    "\n"
    "Runs a .NET or .NET Framework program on the installed .NET 11 class library.\n"
    "The program is a DLL, an EXE, an apphost or a single-file bundle, or a native Windows console program.\n"
    "\n"
    "Options:\n"
    "  --runtimeconfig <file>          in place of the program's runtimeconfig.json\n"
    "  --depsfile <file>               in place of its deps.json\n"
    "  --additional-deps <files>       more deps.json files, separated by colons\n"
    "  --additionalprobingpath <dir>   a folder of packages; may be repeated\n"
    "  --fx-version <version>          the exact version of its first framework\n"
    "  --roll-forward <policy>         Disable, LatestPatch, Minor, LatestMinor, Major or LatestMajor\n";

int report_failure(const Error *err)
{
    SCOPED_TEXT(text);
    host_describe_error(&text, err);
    fprintf(stderr, "cloister: %s\n", text.chars);
    return EXIT_CANNOT_START;
}

int report_misuse(const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    fputs("cloister: ", stderr);
    vfprintf(stderr, format, arguments);
    va_end(arguments);
    fprintf(stderr, "\n%s", usage);
    return EXIT_USAGE;
}

int command_run(int count, const char *const *arguments)
{
    Error err;
    static App app = { .runs_main = true };
    app.awaits_inspector = count && text_equal(arguments[0], "--await-inspector");
    if ((debug_is_on = app.awaits_inspector || (count && text_equal(arguments[0], "--debug"))))
        count--, arguments++;
    int next = app_parse_options(&app, count, arguments, &err);
    if (next < 0 || next == count)
        return report_misuse("%s", next < 0 ? err.message : "no program was named");
    const Program *program = &app.program;
    bool ok = app_describe(&app, arguments[next], &err)
                  ? host_start(&app, false, &err) && host_run(&app, count - next - 1, arguments + next + 1, &err)
                  : program->is_native && !debug_is_on &&
                        win32_run(program->given, &program->file.image, count - next - 1, arguments + next + 1, &err);
    return ok ? exit_code : report_failure(&err);
}

static int command_apphost(int count, const char *const *arguments)
{
    ApphostOptions options = { 0 };
    for (int i = 0; i < count; i++) {
        const char *word = arguments[i], **value = text_equal(word, "-o")                 ? &options.output
                                                   : text_equal(word, "--template")       ? &options.template
                                                   : text_equal(word, "--resources-from") ? &options.resources_from
                                                                                          : NULL;
        if (value && i + 1 < count)
            *value = arguments[++i];
        else if (text_equal(word, "--gui"))
            options.is_gui = true;
        else if (*word != '-' && !options.app)
            options.app = word;
        else
            return report_misuse(value ? "%s needs a value" : "unexpected argument '%s'", word);
    }
    if (!options.app || !options.output)
        return report_misuse("apphost needs a DLL, and -o with the file to write");
    Error err;
    static Arena arena;
    return apphost_write(&options, &arena, &err) ? EXIT_SUCCESS : report_failure(&err);
}

static int command_binfmt(int count, const char *const *arguments)
{
    static Arena arena;
    if (count)
        return report_misuse("unexpected argument '%s'", arguments[0]);
    const char *command = path_resolve(&arena, "/proc/self/exe") ?: "cloister";
    char separator = strchr(command, ':') ? '|' : ':'; // the first character of a rule chooses it
    printf("%1$ccloister%1$cM%1$c%1$cMZ%1$c%1$c%2$s%1$c\n", separator, command);
    fputs("Nothing has been installed. To let Linux start .exe files, as root, write that line to\n"
          "/proc/sys/fs/binfmt_misc/register, or keep it in /etc/binfmt.d/cloister.conf.\n",
          stderr);
    return EXIT_SUCCESS;
}

// The arguments before these are the command's own name and the subcommand's.
static int command_inspect(UNUSED int count, const char *const *arguments)
{
    Error err;
    static Arena arena;
    const char *path = arena_join(&arena, path_of_runtime(), "/", "cloister-inspect");
    execv(path, (char *const *)arguments - 2);
    error_set(&err, ERROR_FILE_LOAD, "Cannot run '%s': %s.", path, strerror(errno));
    return report_failure(&err);
}

static int command_version(UNUSED int count, UNUSED const char *const *arguments)
{
    return puts("Cloister " CLOISTER_VERSION) < 0;
}
static int command_help(UNUSED int count, UNUSED const char *const *arguments) { return fputs(usage, stdout) < 0; }

int main(int count, const char *const *arguments)
{
    static const struct {
        const char *name;
        int (*run)(int count, const char *const *arguments);
    } commands[] = { { "run", command_run },           { "exec", command_run },        { "info", command_info },
                     { "check", command_check },       { "apphost", command_apphost }, { "ngen", command_ngen },
                     { "inspect", command_inspect },   { "top", command_inspect },     { "binfmt", command_binfmt },
                     { "--version", command_version }, { "--help", command_help },     { "-h", command_help } };
    os_fill_standard_streams();
    bool wants_help = count > 2 && text_equal(arguments[2], "--help");
    for (size_t i = 0; i < COUNT_OF(commands) && count > 1; i++)
        if (text_equal(arguments[1], commands[i].name))
            return wants_help ? command_help(0, NULL) : commands[i].run(count - 2, arguments + 2);
    return command_run(count - 1, arguments + 1);
}
