// Building native images, in a process that never runs managed code.
#include "base/process.h"
#include "host/host.h"
#include "host/images.h"
#include "image/cache.h"
#include "image/image.h"
#include "image/profile.h"
#include "types/trusted.h"
#include <signal.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

static Bytes map_profile(int file)
{
    struct stat status;
    size_t size = fstat(file, &status) == 0 && S_ISREG(status.st_mode) ? (size_t)status.st_size : 0;
    const uint8_t *data = size ? mmap(NULL, size, PROT_READ, MAP_PRIVATE, file, 0) : MAP_FAILED;
    return data == MAP_FAILED ? (Bytes){ 0 } : (Bytes){ data, size };
}

// A framework's image holds what Training.dll uses of that very framework.
static bool train(const App *app, Arena *arena, Error *err)
{
    const Framework *base = &app->frameworks.items[app->frameworks.count - 1];
    const char *program = arena_join(arena, path_of_runtime(), "/", "Training.dll"),
               *arguments[] = { arena_join(arena, path_of_runtime(), "/", "cloister"),
                                "ngen",
                                "record",
                                "--fx-version",
                                base->version,
                                program,
                                NULL },
               *environment[] = { "CLOISTER_IMAGES=off", "LANG=en_US.UTF-8",
                                  arena_join(arena, "CLOISTER_DOTNET_ROOT", "=", base->root), NULL };
    int file = memfd_create("cloister-profile", MFD_CLOEXEC);
    if (file < 0 || !process_run(arguments, environment, file))
        return error_set(err, ERROR_INVALID_OPERATION, "The training run has failed. To see why, run: cloister %s",
                         program);
    profile_replay(map_profile(file));
    return true;
}

// A program may bring its own version of one of the framework's assemblies.
static bool is_all_framework(void)
{
    bool is_all = true;
    TrustedFiles files = trusted_opened();
    FOR_EACH (file, files)
        is_all &= (*file)->offer.is_framework;
    free(files.items);
    return is_all;
}

static bool start_from_framework(const App *app, const BuildOptions *options, Arena *arena, Error *err)
{
    const char *path = images_framework_path(app, arena, options->folder);
    bool has_image = path && images_load_framework(app, arena);
    if (path && !has_image && cache_claim(arena, path, true))
        has_image = images_load_framework(app, arena); // whoever had the claim may have built it
    if (!host_boot(has_image, err))
        return false;
    if (!path || has_image)
        return true;
    return train(app, arena, err) &&
           (!is_all_framework() || image_save(path, image_variant(app->framework_runtime), 0, err));
}

// Saving ends a builder's use of its heap, so a copy of the process does it.
static void save_meanwhile(const char *path, uint64_t variant, uint32_t missing)
{
    Error ignored;
    pid_t saver = fork();
    if (saver == 0)
        _exit(!image_save(path, variant, missing, &ignored));
    waitpid(saver, NULL, 0);
}

static bool build(const App *app, const BuildOptions *options, Arena *arena, Error *err)
{
    const char *folder = cache_folder(arena),
               *path = options->is_for_program ? images_program_path(app, arena, folder) : NULL;
    uint64_t variant = image_variant(app->framework_runtime);
    if (path && !cache_claim(arena, path, options->must_wait))
        return error_set(err, ERROR_FILE_LOAD, "Cannot write in '%s'.", folder);
    host_offer_assemblies(app);
    bool has_image = path && image_load(path, variant);
    if (!(has_image ? host_boot(true, err) : start_from_framework(app, options, arena, err)))
        return false;
    if (!path)
        return true;
    struct stat status;
    uint32_t missing = profile_replay(options->profile);
    if ((!has_image || !options->profile.size) &&
        lstat(cache_mark_path(arena, folder, program_identity(&app->program)), &status) == 0)
        compile_program(options->report);
    image_set_program(program_identity(&app->program));
    keep_hot_methods();
    // The next run need not wait for LLVM.
    if (hot_methods_want_polish()) {
        save_meanwhile(path, variant, missing);
        polish_hot_methods();
    }
    return image_save(path, variant, missing, err);
}

bool images_build(const App *app, const BuildOptions *options, Error *err)
{
    static Arena arena;
    signal(SIGXFSZ, SIG_IGN);
    bool ok = build(app, options, &arena, err);
    const char *folder = cache_folder(&arena);
    if (folder)
        cache_trim(&arena, folder);
    return ok;
}

// The arguments are the offset of the thread's context in the process that asks, its options, and its program if any.
int cloister_private_build(int count, const char *const *arguments)
{
    enum { BACKGROUND_NICENESS = 10 };
    static App app;
    Error err;
    int next = count ? app_parse_options(&app, count - 1, arguments + 1, &err) + 1 : 0;
    BuildOptions options = { cache_folder(&app.arena), map_profile(STDIN_FILENO), .is_for_program = next < count };
    if (next < 1 || !options.folder || nice(BACKGROUND_NICENESS) < 0)
        return EXIT_FAILURE;
    thread_compile_for_offset((int32_t)strtol(arguments[0], NULL, 10));
    bool ok =
        options.is_for_program ? app_describe(&app, arguments[next], &err) : app_describe_component(&app, "/", &err);
    return ok && images_build(&app, &options, &err) ? EXIT_SUCCESS : EXIT_FAILURE;
}
