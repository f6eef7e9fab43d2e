// The part of user32 that a program without windows uses.
#include "win32/crt.h"
#include "win32/handle.h"
#include "win32/module.h"
#include "win32/text.h"
#include <stdio.h>
#include <unistd.h>

enum { MAX_CHARACTER = 0xFFFF, MAX_FORMATTED = 1025 };

static int32_t message_box(UNUSED WinHandle owner, const char *text, const char *caption, uint32_t style)
{
    enum { OK = 1, CANCEL, ABORT, RETRY, IGNORE, YES, NO, TRY_AGAIN = 10, CONTINUE };
    static const uint8_t buttons[16][4] = {
        { OK },      { OK, CANCEL },    { ABORT, RETRY, IGNORE },       { YES, NO, CANCEL },
        { YES, NO }, { RETRY, CANCEL }, { CANCEL, TRY_AGAIN, CONTINUE }
    };
    fprintf(stderr, "%s: %s\n", caption ?: "Error", text ?: "");
    return buttons[style & 15][style >> 8 & 3] ?: buttons[style & 15][0] ?: win_fail(WIN_INVALID_PARAMETER);
}

static WinBool beep(void) { return fputs(isatty(STDERR_FILENO) ? "\a" : "", stderr) >= 0; }
static uint32_t upper_buffer(void *text, uint32_t count) { return call_change_case(text, count, true), count; }
static uint32_t lower_buffer(void *text, uint32_t count) { return call_change_case(text, count, false), count; }

// The argument is a string, or a character itself.
static uintptr_t change_case(uintptr_t text, bool to_upper)
{
    text > MAX_CHARACTER ? call_change_case((void *)text, call_length((void *)text, -1), to_upper)
                         : call_change_case(&text, 1, to_upper);
    return text;
}

static uintptr_t upper(uintptr_t text) { return change_case(text, true); }
static uintptr_t lower(uintptr_t text) { return change_case(text, false); }
static const uint8_t *next(const uint8_t *text)
{
    return text + (unit_at(text, 0, call_unit_size()) ? call_unit_size() : 0);
}
static const uint8_t *previous(const uint8_t *start, const uint8_t *text)
{
    return text > start ? text - call_unit_size() : start;
}
static WinBool copy_text(const char *from, char *to) { return memmove(to, from, strlen(from) + 1) != NULL; }
static WinBool copy_buffer(const char *from, char *to, uint32_t count) { return memmove(to, from, count) != NULL; }

static int32_t format(void *buffer, const char *pattern, const void *arguments)
{
    SCOPED_TEXT(text);
    crt_format(&text, pattern, arguments, FORMAT_LEGACY);
    return (int32_t)call_give_part(buffer, MAX_FORMATTED, text_string(&text));
}

// There is no screen, window or message, and for each of these that is what zero says.
static uintptr_t none(void) { return 0; }
// There is no keyboard to be Japanese, which is what Delphi's start-up asks.
static int32_t keyboard_type(void) { return win_fail(WIN_NOT_SUPPORTED); }

const Api user_apis[] = {
    API("MessageBox*", "ihssi", message_box),
    API("MessageBeep", "ii", beep),
    API("CharUpperBuff*", "ipi", upper_buffer),
    API("CharLowerBuff*", "ipi", lower_buffer),
    API("CharUpper*", "pp", upper),
    API("CharLower*", "pp", lower),
    API("CharNext*", "pp", next),
    API("CharPrev*", "ppp", previous),
    API("CharToOemA", "ipp", copy_text),
    API("OemToCharA", "ipp", copy_text),
    API("CharToOemBuffA", "ippi", copy_buffer),
    API("OemToCharBuffA", "ippi", copy_buffer),
    API("LoadString*", "ipipi", resource_load_string),
    API("wsprintf*", "ips.", format),
    API("wvsprintf*", "ipsp", format),
    API("MsgWaitForMultipleObjects", "iipiii", wait_for_handles),
    API("PeekMessage*", "iphiii", none),
    API("GetSystemMetrics", "ii", none),
    API("GetActiveWindow", "h", none),
    API("GetDesktopWindow", "h", none),
    API("GetFocus", "h", none),
    API("GetCapture", "h", none),
    API("GetClipboardOwner", "h", none),
    API("GetClipboardViewer", "h", none),
    API("GetOpenClipboardWindow", "h", none),
    API("GetProcessWindowStation", "h", none),
    API("GetInputState", "i", none),
    API("GetMessagePos", "i", none),
    API("GetMessageTime", "i", none),
    API("GetCaretPos", "ip", none),
    API("GetCursorPos", "ip", none),
    API("GetKeyboardType", "ii", keyboard_type),
    END_OF_APIS,
};
