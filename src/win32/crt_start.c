// The C runtime's start and end, errno, signals, locks and threads.
#include "base/lock.h"
#include "win32/console.h"
#include "win32/crt.h"
#include "win32/environment.h"
#include "win32/exception.h"
#include "win32/memory.h"
#include "win32/thread.h"
#include <signal.h>
#include <unistd.h>

enum {
    LAST_COMMON_ERRNO = ERANGE,
    ERRNO_COUNT = 43,
    SIGNAL_COUNT = 23,
    CRT_SIGABRT = 22,
    EXIT_ABORTED = 3,
    LOCK_COUNT = 64
};
enum { ACTION_DEFAULT, ACTION_IGNORE };

static const uint8_t linux_errnos[ERRNO_COUNT] = { [36] = EDEADLK, [38] = ENAMETOOLONG, ENOLCK,
                                                   ENOSYS,         ENOTEMPTY,           EILSEQ };

static int errno_to_linux(int32_t code)
{
    return code <= LAST_COMMON_ERRNO ? code : code < ERRNO_COUNT && linux_errnos[code] ? linux_errnos[code] : -1;
}

int32_t crt_errno_from(int code)
{
    const uint8_t *found = memchr(linux_errnos, code, sizeof linux_errnos);
    return code == ETXTBSY || code == EISDIR ? EACCES
           : code <= LAST_COMMON_ERRNO       ? code
           : found                           ? (int32_t)(found - linux_errnos)
                                             : EINVAL;
}

static const char *error_text(int32_t code)
{
    return code ? strerrordesc_np(errno_to_linux(code)) ?: "Unknown error" : "No error";
}
static void *give_error_text(int32_t code)
{
    return call_give_part(win_thread->crt_text, sizeof win_thread->crt_text / 2, error_text(code)),
           win_thread->crt_text;
}
static int32_t copy_error_text(void *buffer, size_t capacity, int32_t code)
{
    return call_give_part(buffer, capacity, error_text(code)), 0;
}
static int32_t *errno_place(void) { return &win_thread->crt_errno; }
static void *system_error_place(void) { return win_thread->teb + TEB_LAST_ERROR * word_size; }
static int32_t set_errno(int32_t code) { return win_thread->crt_errno = code, 0; }
static int32_t get_errno(int32_t *out) { return *out = win_thread->crt_errno, 0; }

static void print_error(const char *prefix)
{
    const char *line = arena_format(call_arena(), "%s%s%s\n", prefix ?: "", prefix && *prefix ? ": " : "",
                                    error_text(win_thread->crt_errno));
    crt_write(crt_stream(STDERR_FILENO), line, strlen(line));
}

static void fill_error_texts(void *list)
{
    for (int32_t i = 0; i < ERRNO_COUNT; i++)
        pointer_set(list, (size_t)i, guest_copy(error_text(i), strlen(error_text(i)) + 1));
}

static void *lasting_variables(void)
{
    static void *lists[2];
    void **list = &lists[call_unit_size() - 1];
    return *list ?: (*list = environment_variables());
}

CRT_VARIABLE(error_texts, ERRNO_COUNT * sizeof(void *), fill_error_texts(fresh))
CRT_VARIABLE(error_count, 4, write_u32(fresh, ERRNO_COUNT))
CRT_VARIABLE(file_mode, 4)
CRT_VARIABLE(commit_mode, 4)
CRT_VARIABLE(lacks_division_bug, 4)
CRT_VARIABLE(argument_count, 4, environment_arguments(fresh))
CRT_VARIABLE(narrow_arguments, 8, pointer_set(fresh, 0, environment_arguments(&(int32_t){ 0 })))
CRT_VARIABLE(wide_arguments, 8, pointer_set(fresh, 0, environment_arguments(&(int32_t){ 0 })))
CRT_VARIABLE(narrow_variables, 8, pointer_set(fresh, 0, lasting_variables()))
CRT_VARIABLE(wide_variables, 8, pointer_set(fresh, 0, lasting_variables()))
CRT_VARIABLE(narrow_line, 8, pointer_set(fresh, 0, environment_command_line()))
CRT_VARIABLE(wide_line, 8, pointer_set(fresh, 0, environment_command_line()))

int32_t crt_default_mode(void) { return read_u32(file_mode()) == CRT_BINARY ? CRT_BINARY : CRT_TEXT; }
static int32_t set_file_mode(uint32_t mode) { return write_u32(file_mode(), mode), 0; }

// The shell has expanded any wildcards already.
static int32_t get_main_arguments(int32_t *count, void *arguments, void *variables)
{
    pointer_set(arguments, 0, environment_arguments(count));
    return pointer_set(variables, 0, lasting_variables()), 0;
}

static const void *get_variable(const char *name)
{
    const char *value = environment_get(name);
    return value && call_unit_size() > 1 ? call_copy_text(value) : value;
}

static int32_t set_variable(const char *name, const char *value)
{
    return environment_set(name, *value ? value : NULL) ? 0 : EINVAL;
}

static int32_t put_variable(const char *assignment)
{
    const char *equals = strchr(assignment, '=');
    return equals &&
                   !set_variable(arena_format(call_arena(), "%.*s", (int)(equals - assignment), assignment), equals + 1)
               ? 0
               : -1;
}

static int32_t run_initializers(uint8_t *next, const uint8_t *end, bool checks)
{
    for (int32_t status; next < end; next += word_size)
        if (word_get(next, 0) && (status = (int32_t)guest_call(pointer_get(next, 0), NULL, 0).integer) && checks)
            return status;
    return 0;
}

static void initialize(uint8_t *start, const uint8_t *end) { run_initializers(start, end, false); }
static int32_t initialize_checking(uint8_t *start, const uint8_t *end) { return run_initializers(start, end, true); }

// A table of functions for the end is two words: where they start, and where they end.
static Lock exit_lock;

static void *add_to_table(void *function, void *start, void *end)
{
    SCOPED_LOCK(&exit_lock);
    size_t size = word_get(end, 0) - word_get(start, 0);
    uint8_t *grown = guest_reallocate(pointer_get(start, 0), size + word_size);
    if (!grown)
        return NULL;
    pointer_set(start, 0, grown);
    pointer_set(end, 0, PACK(grown + size, "p", (uintptr_t)function));
    return function;
}

static void *take_from_table(void *table)
{
    SCOPED_LOCK(&exit_lock);
    if (word_get(table, 0) == word_get(table, 1))
        return guest_free(pointer_get(table, 0)), PACK(table, "pp", 0), NULL;
    word_set(table, 1, word_get(table, 1) - word_size);
    return pointer_get(pointer_get(table, 1), 0);
}

static int32_t run_table(void *table)
{
    for (const void *function; (function = take_from_table(table));)
        guest_call(function, NULL, 0);
    return 0;
}

static uint64_t exit_table[2];
static int32_t register_in_table(uint8_t *table, void *function)
{
    return add_to_table(function, table, table + word_size) ? 0 : -1;
}
static int32_t initialize_table(void *table)
{
    return PACK(word_get(table, 0) == word_get(table, 1) ? table : NULL, "ppp", 0), 0;
}
static int32_t at_exit(void *function) { return register_in_table((uint8_t *)exit_table, function); }
static void *on_exit_function(void *function) { return at_exit(function) ? NULL : function; }

static void clean_up(void)
{
    run_table(exit_table);
    fflush(NULL);
}

static void exit_cleanly(uint32_t code)
{
    clean_up();
    process_exit(code);
}

static uintptr_t signal_actions[SIGNAL_COUNT];
static uintptr_t set_signal(uint32_t number, uintptr_t action)
{
    if (number == SIGINT && action != ACTION_DEFAULT)
        console_set_handler(NULL, false); // which starts the watch for it
    return number < SIGNAL_COUNT ? __atomic_exchange_n(&signal_actions[number], action, __ATOMIC_ACQ_REL)
                                 : (errno = EINVAL, UINTPTR_MAX);
}

bool crt_deliver_signal(int number)
{
    uintptr_t action = signal_actions[number];
    if (action > ACTION_IGNORE)
        GUEST_CALL(set_signal((uint32_t)number, ACTION_DEFAULT), (uint64_t)number);
    return action != ACTION_DEFAULT;
}

static int32_t raise_signal(uint32_t number)
{
    return number >= SIGNAL_COUNT            ? (errno = EINVAL, -1)
           : crt_deliver_signal((int)number) ? 0
                                             : (process_exit(EXIT_ABORTED), 0);
}

static NORETURN void abort_program(void)
{
    crt_deliver_signal(CRT_SIGABRT);
    process_exit(EXIT_ABORTED);
}

static void fail_assertion(const char *condition, const char *file, uint32_t line)
{
    fprintf(stderr, "Assertion failed: %s, file %s, line %u\n", condition, file, line);
    abort_program();
}

static void fail_with_code(uint32_t code)
{
    fprintf(stderr, "runtime error R60%02u\n", code);
    process_exit(UINT8_MAX);
}

static Lock locks[LOCK_COUNT] = { [0 ... LOCK_COUNT - 1] = PTHREAD_RECURSIVE_MUTEX_INITIALIZER_NP };
static void take_lock(uint32_t index) { lock_acquire(&locks[index % LOCK_COUNT]); }
static void release_lock(uint32_t index) { lock_release(&locks[index % LOCK_COUNT]); }

static WinHandle begin_thread_with(UNUSED void *security, uint32_t stack_size, const void *function, uintptr_t argument,
                                   uint32_t flags, uint32_t *id)
{
    return win_thread_create(function, argument, stack_size, flags & 4, id) ?: (errno = EAGAIN, 0);
}

static WinHandle begin_thread(const void *function, uint32_t stack_size, uintptr_t argument)
{
    return begin_thread_with(NULL, stack_size, function, argument, 0, NULL) ?: INVALID_HANDLE;
}
static void end_thread(void) { win_thread_exit(0); }
static int32_t process_id(void) { return getpid(); }
// Settings of the start-up code that this C runtime has no use for, and handlers that it would never call.
static uintptr_t nothing_to_do(void) { return 0; }

const Api crt_start_apis[] = {
    API("_errno", "p", errno_place),
    API("__doserrno", "p", system_error_place),
    API("_set_errno", "ii", set_errno),
    API("_get_errno", "ip", get_errno),
    API("strerror", "pi", give_error_text),
    API("strerror_s", "ippi", copy_error_text),
    API("perror", "vs", print_error),
    API("_sys_errlist", "=", error_texts),
    API("_sys_nerr", "=", error_count),
    API("_fmode", "=", file_mode),
    API("__p__fmode", "p", file_mode),
    API("_set_fmode", "ii", set_file_mode),
    API("_commode", "=", commit_mode),
    API("__p__commode", "p", commit_mode),
    API("_adjust_fdiv", "=", lacks_division_bug),
    API("__argc", "=", argument_count),
    API("__p___argc", "p", argument_count),
    API("__argv", "=", narrow_arguments),
    API("__p___argv", "p", narrow_arguments),
    WIDE("__wargv", "=", wide_arguments),
    WIDE("__p___wargv", "p", wide_arguments),
    API("__initenv", "=", narrow_variables),
    API("__p___initenv", "p", narrow_variables),
    API("_environ", "=", narrow_variables),
    API("__p__environ", "p", narrow_variables),
    WIDE("__winitenv", "=", wide_variables),
    WIDE("__p___winitenv", "p", wide_variables),
    WIDE("_wenviron", "=", wide_variables),
    WIDE("__p__wenviron", "p", wide_variables),
    API("_get_initial_narrow_environment", "p", lasting_variables),
    WIDE("_get_initial_wide_environment", "p", lasting_variables),
    API("_acmdln", "=", narrow_line),
    API("__p__acmdln", "p", narrow_line),
    WIDE("_wcmdln", "=", wide_line),
    WIDE("__p__wcmdln", "p", wide_line),
    API("__getmainargs", "ipppip", get_main_arguments),
    WIDE("__wgetmainargs", "ipppip", get_main_arguments),
    API("getenv", "ps", get_variable),
    WIDE("_wgetenv", "ps", get_variable),
    API("_putenv", "is", put_variable),
    WIDE("_wputenv", "is", put_variable),
    API("_putenv_s", "iss", set_variable),
    API("_initterm", "vpp", initialize),
    API("_initterm_e", "ipp", initialize_checking),
    API("__dllonexit", "pppp", add_to_table),
    API("_initialize_onexit_table", "ip", initialize_table),
    API("_register_onexit_function", "ipp", register_in_table),
    API("_execute_onexit_table", "ip", run_table),
    API("atexit", "ip", at_exit),
    API("_crt_atexit", "ip", at_exit),
    API("_onexit", "pp", on_exit_function),
    API("_cexit", "v", clean_up),
    API("exit", "vi", exit_cleanly),
    API("_exit", "vi", process_exit),
    API("_Exit", "vi", process_exit),
    API("signal", "pip", set_signal),
    API("raise", "ii", raise_signal),
    API("abort", "v", abort_program),
    API("terminate", "v", abort_program),
    API("_purecall", "v", abort_program),
    API("_assert", "vssi", fail_assertion),
    WIDE("_wassert", "vssi", fail_assertion),
    API("_amsg_exit", "vi", fail_with_code),
    API("_lock", "vi", take_lock),
    API("_unlock", "vi", release_lock),
    API("_beginthreadex", "hpippip", begin_thread_with),
    API("_beginthread", "hpip", begin_thread),
    API("_endthreadex", "vi", win_thread_exit),
    API("_endthread", "v", end_thread),
    API("_getpid", "i", process_id),
    API("__C_specific_handler", "ipppp", seh64_c_handler),
    API("__set_app_type", "vi", nothing_to_do),
    API("_set_app_type", "vi", nothing_to_do),
    API("__setusermatherr", "vp", nothing_to_do),
    API("__lconv_init", "i", nothing_to_do),
    API("_c_exit", "v", nothing_to_do),
    API("_configure_narrow_argv", "ii", nothing_to_do),
    API("_configure_wide_argv", "ii", nothing_to_do),
    API("_initialize_narrow_environment", "i", nothing_to_do),
    API("_initialize_wide_environment", "i", nothing_to_do),
    API("_set_new_mode", "ii", nothing_to_do),
    API("_callnewh", "ip", nothing_to_do),
    API("_set_invalid_parameter_handler", "pp", nothing_to_do),
    API("__std_type_info_destroy_list", "vp", nothing_to_do),
    API("_XcptFilter", "iip", nothing_to_do),
    API("_seh_filter_exe", "iip", nothing_to_do),
    API("_seh_filter_dll", "iip", nothing_to_do),
    END_OF_APIS,
};
