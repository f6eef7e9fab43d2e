#include "vm/exit.h"
#include "base/os.h"
#include "vm/code.h"
#include "vm/exception.h"
#include <stdio.h>
#include <unistd.h>

int32_t exit_code;

// The first thread to end the process does so; any other waits for the end. Returns whether this is a repeat call.
static bool claim_exit(void)
{
    static Thread *claimant;
    Thread *first = NULL;
    if (__atomic_compare_exchange_n(&claimant, &first, thread_current(), false, __ATOMIC_ACQ_REL, __ATOMIC_ACQUIRE))
        return false;
    while (first != thread_current())
        WHILE_BLOCKED(pause());
    return true;
}

void exit_gracefully(void)
{
    if (!claim_exit())
        call_outermost(known_method(KNOWN_ON_PROCESS_EXIT), NO_ARGUMENTS);
    if (CLOISTER_CHECKED)
        loader_verify();
    thread_block();
    exit(exit_code);
}

static void describe_plainly(Text *text, const Object *exception)
{
    type_format(text, exception->type, NAME_NAMESPACE);
    const String *message = FIELD(String *, exception, EXCEPTION_MESSAGE);
    if (message) {
        text_add(text, ": ");
        text_add_string(text, message);
    }
}

void exit_print_throw(Object *exception, void *frame_address)
{
    SCOPED_TEXT(text);
    describe_plainly(&text, exception);
    fprintf(stderr, "Thrown: %s\n", text.chars);
    exit_print_stack(frame_address);
}

void exit_print_exception(Object *exception)
{
    Error ignored;
    String *string;
    SCOPED_TEXT(text);
    if (call_virtual(known_method(KNOWN_OBJECT_TO_STRING), ARGUMENTS(exception), &string, &ignored) && string) {
        text_add_string(&text, string);
    } else {
        describe_plainly(&text, exception);
    }
    fprintf(stderr, "%s\n", text_string(&text));
}

void exit_report_unhandled(Object *exception)
{
    Error ignored;
    claim_exit();
    if (!call_managed(known_method(KNOWN_ON_UNHANDLED_EXCEPTION), ARGUMENTS(exception), NULL, &ignored))
        fputs("The handlers of UnhandledException could not be run.\n", stderr);
    fputs("Unhandled exception. ", stderr);
    exit_print_exception(exception);
}

void exit_print_stack(void *frame_address)
{
    enum { MAX_LINES = 100 };
    const Method *previous = NULL;
    size_t repeats = 0, lines = 0;
    for (StackCursor cursor = stack_cursor(frame_address); lines < MAX_LINES && stack_next_managed(&cursor);) {
        for (InlineCursor inlined = inline_cursor(cursor.code, cursor.pc); inline_next(&inlined);) {
            if (inlined.method == previous) {
                repeats++;
                continue;
            }
            if (repeats)
                fprintf(stderr, "   ... repeated %zu times\n", repeats);
            fprintf(stderr, "   at %s\n", method_display_name(inlined.method));
            previous = inlined.method;
            repeats = 0;
            lines++;
        }
    }
}
