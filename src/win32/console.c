#include "win32/console.h"
#include "base/lock.h"
#include "win32/crt.h"
#include "win32/file.h"
#include "win32/module.h"
#include "win32/thread.h"
#include <semaphore.h>
#include <signal.h>
#include <stdio.h>
#include <sys/ioctl.h>
#include <termios.h>
#include <unistd.h>

enum { FIRST_STANDARD = -10, UTF8 = 65001, PLAIN = 7, MAX_HANDLERS = 32 };
enum { INPUT_SIGNALS = 1, INPUT_LINES = 2, INPUT_ECHO = 4, OUTPUT_MODE = 7 };

static Lock lock;
static WinHandle replacements[3];
static const void *handlers[MAX_HANDLERS];
static uint32_t handler_count, colours = PLAIN;
static bool ignores_interrupts;
static struct termios original;
static int changed_terminal = -1, coloured_terminal = -1;

static WinHandle *replacement_for(int32_t which)
{
    return (uint32_t)(FIRST_STANDARD - which) < COUNT_OF(replacements) ? &replacements[FIRST_STANDARD - which]
                                                                       : (win_fail(WIN_INVALID_HANDLE), NULL);
}
static WinHandle get_standard(int32_t which)
{
    return !replacement_for(which) ? INVALID_HANDLE : *replacement_for(which) ?: handle_for_descriptor(FIRST_STANDARD - which);
}
static WinBool set_standard(int32_t which, WinHandle handle)
{
    return replacement_for(which) && (*replacement_for(which) = handle ?: INVALID_HANDLE);
}
static bool is_console(WinHandle handle) { return isatty(handle_descriptor(handle)) || win_fail(WIN_INVALID_HANDLE); }
static bool is_output(WinHandle handle)
{
    return handle_descriptor(handle) == STDOUT_FILENO || handle_descriptor(handle) == STDERR_FILENO;
}

static WinBool get_mode(WinHandle handle, uint32_t *mode)
{
    struct termios now;
    if (tcgetattr(handle_descriptor(handle), &now) != 0)
        return win_fail(WIN_INVALID_HANDLE);
    *mode = is_output(handle) ? OUTPUT_MODE
                              : (now.c_lflag & ISIG ? INPUT_SIGNALS : 0) | (now.c_lflag & ICANON ? INPUT_LINES : 0) |
                                    (now.c_lflag & ECHO ? INPUT_ECHO : 0);
    return true;
}

static WinBool set_mode(WinHandle handle, uint32_t mode)
{
    struct termios now;
    if (tcgetattr(handle_descriptor(handle), &now) != 0)
        return win_fail(WIN_INVALID_HANDLE);
    if (is_output(handle)) // a terminal always acts on escape sequences
        return true;
    if (changed_terminal < 0)
        original = now, changed_terminal = handle_descriptor(handle);
    now.c_lflag = (now.c_lflag & ~(tcflag_t)(ISIG | ICANON | ECHO)) | (mode & INPUT_SIGNALS ? ISIG : 0) |
                  (mode & INPUT_LINES ? ICANON : 0) | (mode & INPUT_ECHO ? ECHO : 0);
    return win_check(tcsetattr(handle_descriptor(handle), TCSANOW, &now));
}

void console_restore(void)
{
    if (changed_terminal >= 0)
        tcsetattr(changed_terminal, TCSANOW, &original);
    if (colours != PLAIN)
        dprintf(coloured_terminal, "\033[0m");
}

static WinBool write_console(WinHandle handle, const void *text, uint32_t count, void *written)
{
    const char *utf8 = call_decode(text, count);
    return is_console(handle) && win_check(file_write_all(handle_descriptor(handle), utf8, strlen(utf8))) &&
           (PACK(written, "i", count), true);
}

// A line that the buffer has no room for is given out over several calls.
static WinBool read_console(WinHandle handle, void *buffer, uint32_t capacity, void *done)
{
    static char pending[4 * KB];
    static size_t given;
    SCOPED_LOCK(&lock);
    ssize_t size = !is_console(handle) ? -1
                   : *pending          ? 0
                                       : read(handle_descriptor(handle), pending, sizeof pending - 2);
    if (size < 0)
        return false;
    if (size)
        stpcpy(pending + size - (pending[size - 1] == '\n'), pending[size - 1] == '\n' ? "\r\n" : "");
    size_t length, unit = call_unit_size();
    const uint8_t *text = call_encode(pending, &length);
    size_t count = min_size(length - min_size(given, length), capacity);
    memcpy(buffer, text + given * unit, count * unit);
    if ((given += count) >= length)
        given = *pending = 0;
    return PACK(done, "i", count), true;
}

// The cursor is taken to be at the start of the last line.
static WinBool get_screen(WinHandle handle, void *out)
{
    struct winsize size;
    if (ioctl(handle_descriptor(handle), TIOCGWINSZ, &size) != 0)
        return win_fail(WIN_INVALID_HANDLE);
    uint64_t width = size.ws_col ?: 80, height = size.ws_row ?: 25;
    return PACK(out, "wwwwwwwwwww", width, height, 0, height - 1, colours, 0, 0, width - 1, height - 1, width,
                height) != NULL;
}

static WinBool set_colours(WinHandle handle, uint32_t attributes)
{
    enum { BRIGHT = 8, BRIGHTER = 60 };
    static const uint8_t ansi[] = { 0, 4, 2, 6, 1, 5, 3, 7 };
    uint32_t front = attributes & 15, back = attributes >> 4 & 15;
    if (!is_console(handle))
        return false;
    colours = (uint8_t)attributes;
    return win_check(dprintf(coloured_terminal = handle_descriptor(handle), "\033[%d;%dm",
                             front == PLAIN ? 39 : 30 + ansi[front % BRIGHT] + (front & BRIGHT ? BRIGHTER : 0),
                             !back ? 49 : 40 + ansi[back % BRIGHT] + (back & BRIGHT ? BRIGHTER : 0)));
}

static WinBool set_cursor(WinHandle handle, uint32_t place)
{
    return is_console(handle) &&
           win_check(dprintf(handle_descriptor(handle), "\033[%u;%uH", (place >> 16) + 1, (uint16_t)place + 1));
}
static uint32_t get_code_page(void) { return UTF8; }
static WinBool set_code_page(uint32_t page) { return page == UTF8 || win_fail(WIN_INVALID_PARAMETER); }

static sem_t interrupts;
static struct sigaction earlier_action;

static void on_interrupt(UNUSED int number) { sem_post(&interrupts); }

// Each has a thread of its own, as on Windows.
static void *watch(UNUSED void *argument)
{
    for (;;)
        if (sem_wait(&interrupts) == 0 && !ignores_interrupts)
            handle_close(
                win_thread_create(api_address(SYSTEM_KERNEL, (PeSymbol){ "CtrlRoutine", 0 }), 0, 0, false, NULL));
    return NULL;
}

static void watch_for_interrupts(void)
{
    pthread_t watcher;
    sem_init(&interrupts, 0, 0);
    if (pthread_create(&watcher, NULL, watch, NULL) == 0)
        sigaction(SIGINT, &(struct sigaction){ .sa_handler = on_interrupt, .sa_flags = SA_RESTART }, &earlier_action);
}

WinBool console_set_handler(const void *handler, WinBool adds)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, watch_for_interrupts);
    if (!handler)
        return ignores_interrupts = adds, true;
    uint32_t index = 0;
    while (index < handler_count && (adds || handlers[index] != handler))
        index++;
    if (index == (adds ? MAX_HANDLERS : handler_count))
        return win_fail(WIN_INVALID_PARAMETER);
    if (adds)
        handlers[handler_count++] = handler;
    else
        memmove(&handlers[index], &handlers[index + 1], (--handler_count - index) * sizeof *handlers);
    return true;
}

static uint32_t run_handlers(void)
{
    enum { CONTROL_C = 0 };
    for (uint32_t i = handler_count; i--;)
        if ((WinBool)GUEST_CALL(handlers[i], CONTROL_C))
            return 0;
    if (crt_deliver_signal(SIGINT))
        return 0;
    if (earlier_action.sa_flags & SA_SIGINFO) // the class library's, which raises CancelKeyPress
        return earlier_action.sa_sigaction(SIGINT, &(siginfo_t){ .si_signo = SIGINT }, NULL), 0;
    console_restore();
    sigaction(SIGINT, &earlier_action, NULL);
    return (uint32_t)kill(getpid(), SIGINT);
}

static WinBool set_title(const char *title)
{
    SCOPED_TEXT(escaped);
    text_add_escaped(&escaped, title ?: "");
    return is_console(handle_for_descriptor(STDOUT_FILENO)) &&
           win_check(dprintf(STDOUT_FILENO, "\033]0;%s\a", escaped.chars));
}

static WinHandle no_window(void) { return 0; }
// Which is how Windows says that the process has one already.
static WinBool refuse_console(void) { return win_fail(WIN_ACCESS_DENIED); }

const Api console_apis[] = {
    API("GetStdHandle", "hi", get_standard),
    API("SetStdHandle", "iih", set_standard),
    API("GetConsoleMode", "ihp", get_mode),
    API("SetConsoleMode", "ihi", set_mode),
    API("WriteConsole*", "ihpipp", write_console),
    API("ReadConsole*", "ihpipp", read_console),
    API("GetConsoleScreenBufferInfo", "ihp", get_screen),
    API("SetConsoleTextAttribute", "ihi", set_colours),
    API("SetConsoleCursorPosition", "ihi", set_cursor),
    API("GetConsoleCP", "i", get_code_page),
    API("GetConsoleOutputCP", "i", get_code_page),
    API("SetConsoleCP", "ii", set_code_page),
    API("SetConsoleOutputCP", "ii", set_code_page),
    API("SetConsoleCtrlHandler", "ipi", console_set_handler),
    API("SetConsoleTitle*", "is", set_title),
    API("GetConsoleWindow", "h", no_window),
    API("AllocConsole", "i", refuse_console),
    API("AttachConsole", "ii", refuse_console),
    API("CtrlRoutine", "ip", run_handlers),
    END_OF_APIS,
};
