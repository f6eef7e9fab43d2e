// cloister ngen: compiling ahead of time, and looking after the cache.
#include "cli/commands.h"
#include "host/images.h"
#include "image/cache.h"
#include "image/image.h"
#include <dlfcn.h>
#include <limits.h>
#include <stdio.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

static Arena arena;

static void show_progress(size_t done, size_t total)
{
    enum { WIDTH = 40, NANOSECONDS_BETWEEN = 50000000 };
    static uint64_t last;
    static size_t filled; // the total grows as callees are found, but the bar does not go back
    if (done < total && os_nanoseconds() - last < NANOSECONDS_BETWEEN)
        return;
    last = os_nanoseconds();
    filled = max_size(filled, done * WIDTH / total);
    fputs("\r[", stderr);
    for (size_t i = 0; i < WIDTH; i++)
        fputc(i < filled ? '#' : ' ', stderr);
    fprintf(stderr, "] %zu of %zu", done, total);
}

static int refuse(const char *format, const char *subject)
{
    Error err;
    error_set(&err, ERROR_ARGUMENT, format, subject);
    return report_failure(&err);
}

static int build(const App *app, const char *folder, bool is_for_program)
{
    Error err;
    bool shows_progress = is_for_program && isatty(STDERR_FILENO),
         ok = images_build(app,
                           &(BuildOptions){ folder, .is_for_program = is_for_program, .must_wait = true,
                                            .report = shows_progress ? show_progress : NULL },
                           &err);
    fputs(shows_progress ? "\r\033[K" : "", stderr);
    return ok ? EXIT_SUCCESS : report_failure(&err);
}

static int install(int count, const char *const *arguments, const char *folder)
{
    static App app;
    Error err;
    int next = app_parse_options(&app, count, arguments, &err);
    if (next < 0 || next != count - 1)
        return report_misuse("%s", next < 0 ? err.message : "ngen install takes one program");
    if (!app_describe(&app, arguments[next], &err))
        return report_failure(&err);
    const char *program = program_identity(&app.program), *mark = cache_mark_path(&arena, folder, program);
    bool is_new = symlink(program, mark) == 0;
    int status = build(&app, folder, true);
    if (status && is_new)
        unlink(mark);
    if (!status)
        printf("Compiled %s\n", program);
    return status;
}

static int build_framework(const char *folder)
{
    static App app;
    Error err;
    return app_describe_component(&app, "/", &err) ? build(&app, folder, false) : report_failure(&err);
}

static const char *program_of_mark(const char *mark)
{
    char target[PATH_MAX] = { 0 };
    return readlink(mark, target, sizeof target - 1) > 0 ? arena_copy_text(&arena, target) : "";
}

static size_t remove_images(const char *folder, const char *program, bool keeps_current)
{
    size_t count = 0;
    ImageSummary summary;
    for (const char *const *image = directory_list(&arena, folder, ".image"); *image; image++)
        if ((!program || cache_is_of(*image, program)) &&
            !(keeps_current && image_summarize(*image, &summary) && summary.is_current)) {
            cache_remove(&arena, *image);
            count++;
        }
    return count;
}

// A process can build only once. NULL stands for the framework.
static bool build_in_child(const char *program, const char *folder)
{
    int status = -1;
    fflush(stdout);
    pid_t child = fork();
    if (!child)
        exit(program ? install(1, &program, folder) : build_framework(folder));
    return waitpid(child, &status, 0) == child && status == 0;
}

static bool has_current_image(const char *folder, const char *program)
{
    return os_is_file(cache_image_path(&arena, folder, program, image_variant(false))) ||
           os_is_file(cache_image_path(&arena, folder, program, image_variant(true)));
}

static int update(int count, const char *const *arguments, const char *folder)
{
    if (count)
        return report_misuse("unexpected argument '%s'", arguments[0]);
    remove_images(folder, NULL, true);
    bool ok = build_in_child(NULL, folder);
    for (const char *const *mark = directory_list(&arena, folder, ".installed"); *mark; mark++)
        if (!has_current_image(folder, program_of_mark(*mark)))
            ok &= build_in_child(program_of_mark(*mark), folder);
    return ok ? EXIT_SUCCESS : EXIT_CANNOT_START;
}

static int uninstall(int count, const char *const *arguments, const char *folder)
{
    if (count != 1)
        return report_misuse("ngen uninstall takes one program");
    Program opened;
    Error ignored; // it may have been deleted already
    const char *program = program_open(arguments[0], &arena, &opened, &ignored)
                              ? program_identity(&opened)
                              : arena_join(&arena,
                                           path_resolve(&arena, path_directory(&arena, arguments[0]))
                                               ?: path_directory(&arena, arguments[0]),
                                           "/", basename(arguments[0]));
    bool was_installed = unlink(cache_mark_path(&arena, folder, program)) == 0;
    return remove_images(folder, program, false) || was_installed
               ? EXIT_SUCCESS
               : refuse("'%s' has no native image. 'cloister ngen display' lists them.", program);
}

static void print_row(const char *kind, const char *state, uint64_t size, uint32_t assemblies, const char *subject)
{
    SCOPED_TEXT(name);
    text_add_escaped(&name, subject);
    printf("%-10s %-8s %7.1f %10u  %s\n", kind, state, (double)size / MB, assemblies, name.chars);
}

static void display_folder(const char *folder)
{
    ImageSummary summary;
    for (const char *const *image = directory_list(&arena, folder, ".image"); *image; image++) {
        if (!image_summarize(*image, &summary))
            continue;
        bool is_framework = summary.assembly_count && !*summary.program,
             is_installed = *program_of_mark(cache_mark_path(&arena, folder, summary.program));
        print_row(is_framework   ? "framework"
                  : is_installed ? "installed"
                                 : "cached",
                  summary.is_current       ? "current"
                  : summary.assembly_count ? "stale"
                                           : "damaged",
                  summary.size, summary.assembly_count, *summary.program ? summary.program : *image);
    }
}

static int display(int count, const char *const *arguments, const char *folder)
{
    if (count)
        return report_misuse("unexpected argument '%s'", arguments[0]);
    printf("%-10s %-8s %7s %10s  %s\n", "Kind", "State", "MB", "Assemblies", "Program or file");
    display_folder(arena_join(&arena, path_of_runtime(), "/", "images"));
    display_folder(folder);
    return EXIT_SUCCESS;
}

// For the build: the framework's image that is kept beside the runtime.
static int build_own(void)
{
    const char *folder = arena_join(&arena, path_of_runtime(), "/", "images");
    path_make_directories(folder, ACCESSPERMS & ~(S_IWGRP | S_IWOTH));
    remove_images(folder, NULL, false);
    return build_framework(folder);
}

static int build_in_library(int count, const char *const *arguments)
{
    void *library = dlopen(arena_join(&arena, path_of_runtime(), "/", "libcloister.so"), RTLD_LAZY);
    __typeof__(cloister_private_build) *run = library ? dlsym(library, "cloister_private_build") : NULL;
    return run ? run(count, arguments) : EXIT_FAILURE;
}

int command_ngen(int count, const char *const *arguments)
{
    static const struct {
        const char *name;
        int (*run)(int count, const char *const *arguments, const char *folder);
    } actions[] = { { "install", install }, { "update", update }, { "uninstall", uninstall }, { "display", display } };
    const char *action = count ? arguments[0] : "";
    // The runtime and its build run these four.
    if (text_equal(action, "build"))
        return cloister_private_build(count - 1, arguments + 1);
    if (text_equal(action, "build-in-library"))
        return build_in_library(count - 1, arguments + 1);
    if (text_equal(action, "build-own"))
        return build_own();
    if (text_equal(action, "record"))
        return images_record_at_exit(), command_run(count - 1, arguments + 1);
    for (size_t i = 0; i < COUNT_OF(actions); i++) {
        const char *folder = text_equal(action, actions[i].name) ? cache_folder(&arena) : "";
        if (!folder)
            return refuse(
                "%s",
                "There is no cache. Set HOME or XDG_CACHE_HOME to a folder of your own, and unset CLOISTER_CACHE.");
        if (*folder)
            return actions[i].run(count - 1, arguments + 1, folder);
    }
    return report_misuse("ngen takes install, update, uninstall or display");
}
