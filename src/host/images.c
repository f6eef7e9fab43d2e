#include "host/images.h"
#include "base/binary.h"
#include "base/process.h"
#include "base/trace.h"
#include "cloister.h"
#include "image/cache.h"
#include "image/image.h"
#include "image/profile.h"
#include "vm/debug.h"
#include "vm/symbols.h"
#include "vm/thread.h"
#include <strings.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <unistd.h>

// Anything less is not worth rewriting an image for, unless a method has been compiled.
enum { FEW_EVENTS = 500, WORTHWHILE_GROWTH = 16 /* a fraction of the hot methods that it has */ };

typedef struct {
    Arena arena;
    Names arguments, environment;
} Builder;

static bool is_loaded;

// Dumps are made as code is compiled, and perf looks for the names of code in a file in that file.
static bool are_images_on(void)
{
    return strcasecmp(getenv("CLOISTER_IMAGES") ?: "", "off") != 0 && !getenv("CLOISTER_JIT_DUMP") &&
           !symbols_are_for_perf() && !debug_is_on && !os_address_shift();
}

const char *images_framework_path(const App *app, Arena *arena, const char *folder)
{
    return folder && app->frameworks.count
               ? cache_image_path(arena, folder, app->frameworks.items[app->frameworks.count - 1].directory,
                                  image_variant(app->framework_runtime))
               : NULL;
}

const char *images_program_path(const App *app, Arena *arena, const char *folder)
{
    const Program *program = &app->program;
    return folder && program->given
               ? cache_image_path(arena, folder, program_identity(program), image_variant(app->framework_runtime))
               : NULL;
}

static bool try_load(const App *app, const char *path)
{
    return is_loaded = path && image_load(path, image_variant(app->framework_runtime));
}

bool images_load_framework(const App *app, Arena *arena)
{
    return try_load(app, images_framework_path(app, arena, arena_join(arena, path_of_runtime(), "/", "images"))) ||
           try_load(app, images_framework_path(app, arena, cache_folder(arena)));
}

bool images_load(const App *app)
{
    Arena arena = { 0 };
    bool ok =
        are_images_on() && ((app->runs_main && try_load(app, images_program_path(app, &arena, cache_folder(&arena)))) ||
                            images_load_framework(app, &arena));
    arena_release(&arena);
    return ok;
}

static void add_option(Builder *b, const char *name, const char *value)
{
    if (!value)
        return;
    VECTOR_PUSH(&b->arena, b->arguments, name);
    VECTOR_PUSH(&b->arena, b->arguments, arena_copy_text(&b->arena, value));
}

// The builder resolves the program again, elsewhere and later, so it is given nothing relative. It gets none of the
// environment that it does not need.
static void describe_builder(Builder *b, const App *app, bool is_for_program)
{
    static const char *const inherited[] = { "HOME",
                                             "XDG_CACHE_HOME",
                                             "CLOISTER_CACHE_MB",
                                             "DOTNET_ROLL_FORWARD",
                                             "DOTNET_EnableAVX2",
                                             "CLOISTER_TIER",
                                             "CLOISTER_GAC",
                                             "DOTNET_BUNDLE_EXTRACT_BASE_DIR" };
    Arena *arena = &b->arena;
    for (size_t i = 0; i < COUNT_OF(inherited); i++)
        if (getenv(inherited[i]))
            VECTOR_PUSH(arena, b->environment, arena_join(arena, inherited[i], "=", getenv(inherited[i])));
    const Framework *base = app->frameworks.count ? &app->frameworks.items[app->frameworks.count - 1] : NULL;
    if (base)
        VECTOR_PUSH(arena, b->environment, arena_join(arena, "CLOISTER_DOTNET_ROOT", "=", base->root));
    VECTOR_PUSH(arena, b->environment, NULL);
    VECTOR_PUSH(arena, b->arguments, arena_join(arena, path_of_runtime(), "/", "cloister"));
    add_option(b, "ngen", binary_is_library() ? "build-in-library" : "build");
    VECTOR_PUSH(arena, b->arguments, arena_format(arena, "%d", thread_context_offset()));
    add_option(b, "--fx-version", is_for_program ? app->options.framework_version : base ? base->version : NULL);
    if (is_for_program) {
        add_option(b, "--runtimeconfig", app->options.runtime_config ? path_resolve(arena, app->runtime_config) : NULL);
        add_option(b, "--depsfile", app->options.manifest ? app->manifest : NULL);
        add_option(b, "--roll-forward", app->options.roll_forward);
        FOR_EACH (path, app->assets.probing_paths)
            add_option(b, "--additionalprobingpath", *path);
        VECTOR_PUSH(arena, b->arguments, arena_copy_text(arena, app->program.given));
    }
    VECTOR_PUSH(arena, b->arguments, NULL);
}

static bool may_build(Arena *arena)
{
    struct rlimit limit; // a file that outgrows it ends the process that writes it
    const char *folder = are_images_on() && cache_mode() == CACHE_ON ? cache_folder(arena) : NULL;
    return folder && access(folder, W_OK) == 0 && getrlimit(RLIMIT_FSIZE, &limit) == 0 && limit.rlim_cur >= GB;
}

void images_request_framework(const App *app)
{
    Builder builder = { 0 };
    if (!is_loaded && app->frameworks.count && !app->framework_runtime && may_build(&builder.arena)) {
        describe_builder(&builder, app, false);
        process_detach(builder.arguments.items, builder.environment.items, -1);
    }
    arena_release(&builder.arena);
}

static bool write_all(int file, const Text *text)
{
    return pwrite(file, text->chars, text->length, 0) == (ssize_t)text->length;
}

static void hand_over(void *argument)
{
    Builder *builder = argument;
    SCOPED_TEXT(profile);
    ProfileSize size = profile_write(&profile, true);
    TRACE("image", "this run compiled %u methods that an image could hold, found %u hot, and did %u other things",
          size.methods, size.hot_methods, size.others);
    bool is_worthwhile = size.methods > image_missing_methods() ||
                         size.others > FEW_EVENTS + 8 * image_missing_methods() ||
                         size.hot_methods > hot_methods_kept() / WORTHWHILE_GROWTH;
    if (!is_worthwhile || !may_build(&builder->arena))
        return;
    int file = memfd_create("cloister-profile", MFD_CLOEXEC);
    if (file >= 0 && write_all(file, &profile))
        process_detach(builder->arguments.items, builder->environment.items, file);
    close(file);
}

void images_extend_at_exit(const App *app)
{
    static Builder builder;
    if (!are_images_on() || cache_mode() != CACHE_ON)
        return;
    journal_start(false);
    describe_builder(&builder, app, true);
    cloister_add_exit_procedure(hand_over, &builder);
}

static void record(UNUSED void *context)
{
    SCOPED_TEXT(profile);
    profile_write(&profile, false);
    if (!write_all(STDIN_FILENO, &profile))
        fatal("cannot write the profile");
}

void images_record_at_exit(void)
{
    journal_start(false);
    cloister_add_exit_procedure(record, NULL);
}
