// cloister-inspect, which `cloister inspect` and `cloister top` hand over to. It is a program of its own so that the
// runtime does not load a line editor.
#include "base/file.h"
#include "base/text.h"
#include "inspector/connection.h"
#include <editline/readline.h>
#include <signal.h>
#include <strings.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

enum { EXIT_USAGE = 2, MAX_COMMAND_LENGTH = 4000 };

static Connection connection;
static json_object *help;
static bool as_json, has_failed, is_over;

static void show(json_object *reply)
{
    const char *error = json_text(reply, "Error");
    SCOPED_TEXT(line);
    text_add_escaped(&line, error ?: "");
    has_failed |= error != NULL;
    as_json ? (void)puts(json_compact(reply)) : error ? (void)fprintf(stderr, "%s\n", line.chars) : json_print(reply);
    fflush(stdout);
    json_object_put(reply);
}

static json_object *describe_end(void)
{
    int status;
    json_object *reply = json_object_new_object();
    json_add_text(reply, "Stopped", "the program has ended");
    if (connection.is_child && waitpid(connection.process, &status, 0) == connection.process)
        json_add_number(reply, WIFEXITED(status) ? "ExitCode" : "Signal",
                        WIFEXITED(status) ? WEXITSTATUS(status) : WTERMSIG(status));
    connection.is_child = false;
    is_over = true;
    return reply;
}

static void execute(const char *line)
{
    Arena arena = { 0 };
    char *commands = arena_copy_text(&arena, line);
    for (char *next = commands; (next = strpbrk(next, "\r\n\t"));)
        *next = *next == '\t' ? ' ' : ';';
    for (const char *list = commands, *command; !is_over && (command = list_next(&arena, &list, ';'));) {
        command += strspn(command, " ");
        const char *name = list_next(&arena, &(const char *){ command + (*command == '!') }, ' ') ?: "";
        json_object *refusal =
            strlen(command) > MAX_COMMAND_LENGTH || text_equal(name, "break") ? json_object_new_object() : NULL;
        if (refusal)
            json_add_text(refusal, "Error",
                          text_equal(name, "break") ? "Ctrl+C stops the program during 'g'."
                                                    : "The command is too long.");
        if (!strcasecmp(name, "quit") || !strcasecmp(name, "q") || !strcasecmp(name, "exit"))
            is_over = true;
        else if (*name)
            show(refusal ?: connection_ask(&connection, command) ?: describe_end());
    }
    arena_release(&arena);
}

static char *next_completion(const char *start, int is_repeat)
{
    static size_t index;
    json_object *commands = json_member(help, "Commands");
    SCOPED_TEXT(match);
    for (index = is_repeat ? index : 0; index < json_count(commands);) {
        const char *name = json_text(json_object_array_get_idx(commands, index++), "Command");
        if (strncasecmp(name, start + (*start == '!'), strlen(start + (*start == '!'))) == 0)
            return text_format(&match, "%s%s", *start == '!' ? "!" : "", name), memory_copy_text(match.chars);
    }
    return NULL;
}

static void converse(void)
{
    bool is_interactive = isatty(STDIN_FILENO);
    help = is_interactive ? connection_ask(&connection, "help") : NULL;
    rl_readline_name = "cloister";
    rl_completion_entry_function = next_completion;
    for (char *line = NULL;
         !is_over && (is_interactive ? (line = readline("> ")) != NULL : getline(&line, &(size_t){ 0 }, stdin) > 0);
         free(line), line = NULL) {
        if (is_interactive && *line)
            add_history(line);
        execute(line);
    }
    has_failed &= !is_interactive;
}

static bool launch(int count, char **arguments)
{
    Arena arena = { 0 };
    const char **command = NEW_ARRAY(&arena, const char *, count + 3);
    command[0] = arena_join(&arena, path_of_runtime(), "/", "cloister");
    command[1] = "--await-inspector";
    memcpy(command + 2, arguments, (size_t)count * sizeof *command);
    if ((connection.process = fork()) == 0) {
        prctl(PR_SET_PDEATHSIG, SIGKILL);
        signal(SIGINT, SIG_IGN); // which is for the inspector
        unsetenv("CLOISTER_INSPECT");
        execv(command[0], (char *const *)command);
        perror(command[0]);
        _exit(EXIT_FAILURE);
    }
    arena_release(&arena);
    return connection.is_child = connection.process > 0;
}

static int run_inspect(int count, char **arguments)
{
    const char *script = NULL;
    bool is_usable = true;
    for (; count && is_usable; count--, arguments++)
        if (text_equal(*arguments, "--json"))
            as_json = true;
        else if (text_equal(*arguments, "-c") && count > 1)
            script = (count--, *++arguments);
        else if (text_equal(*arguments, "--pid"))
            is_usable = count > 1 && (connection.process = parse_process((count--, *++arguments)));
        else
            break;
    if (!is_usable || !count == !connection.process || (count && text_equal(*arguments, "--help")))
        return fputs("Usage: cloister inspect [-c <commands>] [--json] [options] <program> [arguments...]\n"
                     "       cloister inspect [-c <commands>] [--json] --pid <pid>\n",
                     stderr),
               EXIT_USAGE;
    if ((count && !launch(count, arguments)) || !connection_open(&connection))
        return EXIT_FAILURE;
    if (count)
        execute("g"); // which finds it stopped before Main
    has_failed = is_over;
    script ? execute(script) : converse();
    if (connection.is_child && kill(connection.process, SIGKILL) == 0)
        waitpid(connection.process, NULL, 0);
    return has_failed;
}

int main(int count, char **arguments)
{
    return count > 1 && text_equal(arguments[1], "top") ? run_top(count - 2, arguments + 2)
                                                        : run_inspect(count > 1 ? count - 2 : 0, arguments + 2);
}
