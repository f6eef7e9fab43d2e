#include "vm/report.h"

#include "base/upcalls.h"
#include "vm/abort.h"
#include "vm/code.h"
#include "vm/exception.h"
#include "vm/exit.h"
#include <stdio.h>

static void describe_plainly(Text *text, const Object *exception)
{
    type_format(text, exception->type, NAME_NAMESPACE);
    const String *message = FIELD(String *, exception, EXCEPTION_MESSAGE);
    if (message) {
        text_add(text, ": ");
        text_add_string(text, message);
    }
}

void report_print_throw(Object *exception, void *frame_address)
{
    SCOPED_TEXT(text);
    describe_plainly(&text, exception);
    fprintf(stderr, "Thrown: %s\n", text.chars);
    report_print_stack(frame_address);
}

void report_exception(Text *text, Object *exception)
{
    Error ignored;
    String *string;
    if (call_virtual(known_method(KNOWN_OBJECT_TO_STRING), ARGUMENTS(exception), &string, &ignored) && string) {
        text_add_string(text, string);
    } else {
        describe_plainly(text, exception);
    }
}

void report_exception_message(Text *text, Object *exception)
{
    Error ignored;
    String *message;
    if (call_virtual(known_method(KNOWN_EXCEPTION_GET_MESSAGE), ARGUMENTS(exception), &message, &ignored) && message)
        text_add_string(text, message);
}

void report_print_exception(Object *exception)
{
    SCOPED_TEXT(text);
    report_exception(&text, exception);
    fprintf(stderr, "%s\n", text_string(&text));
}

void report_unhandled(Object *exception)
{
    Error ignored;
    bool ends_process = domain_ends_with_process(domain_current());
    if (ends_process)
        WHILE_BLOCKED(exit_claim());
    if (!call_managed(known_method(KNOWN_ON_UNHANDLED_EXCEPTION), ARGUMENTS(exception), NULL, &ignored) && ends_process)
        fputs("The handlers of UnhandledException could not be run.\n", stderr);
    SCOPED_TEXT(text);
    text_add(&text, ends_process ? "Unhandled exception. " : "an exception was unhandled: ");
    report_exception(&text, exception);
    if (ends_process && domain_current() != domain_default())
        upcalls.share_unhandled(exception);
    if (ends_process)
        fprintf(stderr, "%s\n", text.chars);
    else
        domain_terminate(domain_current(), text.chars);
}

void report_print_stack(void *frame_address)
{
    SCOPED_TEXT(text);
    report_stack(&text, frame_address);
    fputs(text_string(&text), stderr);
}

void report_stack(Text *text, void *frame_address)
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
                text_format(text, "   ... repeated %zu times\n", repeats);
            text_format(text, "   at %s\n", method_display_name(inlined.method));
            previous = inlined.method;
            repeats = 0;
            lines++;
        }
    }
}
