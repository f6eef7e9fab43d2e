// Usage: main Greeter.dll
#include <cloister.h>
#include <stdio.h>
#include <stdlib.h>

static void check(CloisterError *error)
{
    if (error) {
        fprintf(stderr, "%s\n", error->details);
        exit(EXIT_FAILURE);
    }
}

int main(int count, char **arguments)
{
    CloisterValue greeter, text;
    int (*add)(int, int);
    check(cloister_start(NULL));
    check(cloister_load(NULL, count > 1 ? arguments[1] : "Greeter.dll"));
    check(cloister_new(NULL, "Greeter", &(CloisterValue){ CLOISTER_STRING, .string = "Hello" }, 1, &greeter));
    check(cloister_call(greeter.object, "Greet", &(CloisterValue){ CLOISTER_STRING, .string = "C" }, 1, &text));
    check(cloister_function_pointer(NULL, "Greeter", "Add", (void **)&add));
    printf("%s %d\n", text.string, add(2, 3));

    CloisterError *error =
        cloister_call(greeter.object, "Greet", &(CloisterValue){ CLOISTER_STRING, .string = "" }, 1, NULL);
    printf("%s: %s\n", error->type, error->message);
    cloister_error_free(error);
    cloister_release(&text);
    cloister_release(&greeter);
    check(cloister_stop());
}
