#include "vm/exit.h"
#include "base/os.h"
#include "base/upcalls.h"
#include "vm/abort.h"
#include "vm/code.h"
#include "vm/exception.h"
#include "vm/visit.h"
#include <stdio.h>
#include <unistd.h>

typedef struct {
    void (*run)(void *argument);
    void *argument;
} Procedure;

int32_t exit_code;
static Lock procedures_lock;
static VECTOR(Procedure) procedures;

// The first thread to end the process does so; any other waits for the end.
static void claim_exit(void)
{
    static Thread *claimant;
    Thread *first = NULL;
    if (!__atomic_compare_exchange_n(&claimant, &first, thread_current(), false, __ATOMIC_ACQ_REL, __ATOMIC_ACQUIRE))
        while (first != thread_current())
            WHILE_BLOCKED(pause());
}

void exit_add_procedure(void (*run)(void *), void *argument)
{
    SCOPED_LOCK(&procedures_lock);
    VECTOR_PUSH(NULL, procedures, { run, argument });
}

static bool take_procedure(Procedure *out)
{
    SCOPED_LOCK(&procedures_lock);
    if (!procedures.count)
        return false;
    *out = procedures.items[--procedures.count];
    return true;
}

static void run_procedures(UNUSED void *argument)
{
    for (Procedure procedure; take_procedure(&procedure);)
        procedure.run(procedure.argument);
}

void exit_gracefully(void)
{
    claim_exit();
    if (domain_current() == domain_default() || !domain_run(domain_default(), run_procedures, NULL))
        run_procedures(NULL);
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

static void describe(Text *text, Object *exception)
{
    Error ignored;
    String *string;
    if (call_virtual(known_method(KNOWN_OBJECT_TO_STRING), ARGUMENTS(exception), &string, &ignored) && string) {
        text_add_string(text, string);
    } else {
        describe_plainly(text, exception);
    }
}

void exit_print_exception(Object *exception)
{
    SCOPED_TEXT(text);
    describe(&text, exception);
    fprintf(stderr, "%s\n", text_string(&text));
}

void exit_report_unhandled(Object *exception)
{
    Error ignored;
    bool ends_process = domain_ends_with_process(domain_current());
    if (ends_process)
        claim_exit();
    if (!call_managed(known_method(KNOWN_ON_UNHANDLED_EXCEPTION), ARGUMENTS(exception), NULL, &ignored) && ends_process)
        fputs("The handlers of UnhandledException could not be run.\n", stderr);
    SCOPED_TEXT(text);
    text_add(&text, ends_process ? "Unhandled exception. " : "an exception was unhandled: ");
    describe(&text, exception);
    if (ends_process && domain_current() != domain_default())
        upcalls.share_unhandled(exception);
    if (ends_process)
        fprintf(stderr, "%s\n", text.chars);
    else
        domain_terminate(domain_current(), text.chars);
}

void exit_print_stack(void *frame_address)
{
    SCOPED_TEXT(text);
    exit_describe_stack(&text, frame_address);
    fputs(text_string(&text), stderr);
}

void exit_describe_stack(Text *text, void *frame_address)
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
