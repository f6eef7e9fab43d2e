// Starting and ending the process.
#include "base/file.h"
#include "win32/console.h"
#include "win32/environment.h"
#include "win32/exception.h"
#include "win32/memory.h"
#include "win32/module.h"
#include "win32/thread.h"
#include "win32/win32.h"
#include <asm/hwcap2.h>
#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <sys/auxv.h>
#include <time.h>
#include <unistd.h>

static Arena arena;
static const char *own_path;
uint64_t process_start_time;

const char *process_path(void) { return own_path; }

static void process_init(const char *path, int count, const char *const *arguments)
{
    struct timespec now;
    clock_gettime(CLOCK_REALTIME, &now);
    process_start_time = file_time_from(now);
    const char **all = NEW_ARRAY(&arena, const char *, count + 1);
    all[0] = path_to_windows(&arena, own_path = path);
    for (int i = 0; i < count; i++)
        all[i + 1] = arguments[i];
    environment_init(count + 1, all);
    win_peb = guest_new(2 * KB);
    pointer_set(win_peb, PEB_PARAMETERS, guest_new(KB));
    pointer_set(win_peb, PEB_HEAP, process_heap());
    api_address(SYSTEM_KERNEL, (PeSymbol){ 0 });
    exceptions_init();
    atexit(console_restore);
}

static void init_in_managed_process(void) { process_init(path_resolve(&arena, "/proc/self/exe") ?: "", 0, NULL); }

static void win32_enter(void)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    if (LIKELY(win_thread))
        return;
    KEEP_ERRNO;
    pthread_once(&once, init_in_managed_process);
    win_thread_adopt();
}

GuestResult win32_call(const void *function, const uint64_t *arguments, size_t count)
{
    win32_enter();
    win_fail((uint32_t)*win_thread->host_errno);
    GuestResult result = guest_call_64(function, arguments, count);
    *win_thread->host_errno = (int)win_last_error();
    return result;
}

bool win32_is_system_library(const char *name) { return system_library_named(name) < SYSTEM_COUNT; }

void *win32_load(const char *name, Error *err)
{
    win32_enter();
    const WinModule *module = module_load(name, false, err);
    return module ? module->base : NULL;
}

void *win32_symbol(void *library, const char *name)
{
    win32_enter();
    WinModule *module = module_containing(library);
    return module ? module_export(module,
                                  *name == '#' ? (PeSymbol){ NULL, (uint32_t)atoi(name + 1) } : (PeSymbol){ name, 0 })
                  : NULL;
}

void win32_free(void *library)
{
    win32_enter();
    if (module_containing(library))
        module_release(module_containing(library));
}

static NORETURN void refuse(const Error *err)
{
    SCOPED_TEXT(line);
    text_add_escaped(&line, err->message);
    fprintf(stderr, "cloister: %s\n", line.chars);
    _exit(EXIT_FAILURE);
}

void process_run_program(void)
{
    Error err;
    WinModule *program = module_of_program();
    if (!module_attach(program, &err))
        refuse(&err);
    win_thread_exit((uint32_t)GUEST_CALL(
        program->base + read_u32(program->image.optional_header + PE_ENTRY_POINT_OFFSET), (uintptr_t)win_peb));
}

bool win32_run(const char *path, const PeImage *image, int count, const char *const *arguments, Error *err)
{
    enum { PREVENTS_EXECUTION = 0x100, MOST_STACK = 256 * MB };
    if ((image->flags & PE_IS_DLL) || !read_u32(image->optional_header + PE_ENTRY_POINT_OFFSET))
        return error_set(err, ERROR_BAD_IMAGE, "'%s' is a native Windows library, not a program.", path);
    if (!image->is_64bit && !(getauxval(AT_HWCAP2) & HWCAP2_FSGSBASE))
        return error_set(err, ERROR_PLATFORM_NOT_SUPPORTED, "'%s' is 32-bit, which needs FSGSBASE and Linux 5.9.",
                         path);
    word_size = image->is_64bit ? 8 : 4;
    pages_are_all_executable =
        !image->is_64bit && !(read_u16(image->optional_header + PE_FEATURES_OFFSET) & PREVENTS_EXECUTION);
    win_stack_size = max_size(min_size(word_get(image->optional_header + PE_STACK_SIZE_OFFSET, 0), MOST_STACK), MB);
    pages_keep_clear((void *)pe_preferred_base(image), read_u32(image->optional_header + PE_IMAGE_SIZE_OFFSET));
    process_init(path, count, arguments);
    WinModule *program = module_load_program(path, err);
    if (!program)
        return false;
    pointer_set(win_peb, PEB_IMAGE, program->base);
    sigset_t interrupt; // the one thread that takes it never has the guest's fs
    sigemptyset(&interrupt);
    sigaddset(&interrupt, SIGINT);
    pthread_sigmask(SIG_BLOCK, &interrupt, NULL);
    // The program needs a stack in its own memory, so it has a new thread.
    if (!win_thread_create(NULL, 0, 0, false, NULL))
        return error_set(err, ERROR_OUT_OF_MEMORY, "There is no room for the stack of '%s'.", path);
    pthread_sigmask(SIG_UNBLOCK, &interrupt, NULL);
    for (;;)
        pause();
}

void process_exit(uint32_t code)
{
    if (module_of_program())
        modules_while_locked(win_threads_stop_others);
    cloister_exit((int)code);
}

static WinBool terminate(WinHandle process, uint32_t code)
{
    if (!is_own_process(process))
        return false;
    console_restore();
    _exit((int)code);
}

const Api process_apis[] = {
    API("ExitProcess", "vi", process_exit),
    API("TerminateProcess", "ihi", terminate),
    END_OF_APIS,
};
