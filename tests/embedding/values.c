// Arguments, results and errors. The arguments are the paths of two builds of Guest.dll, and one to copy them to.
#include "expect.h"
#include <unistd.h>

static bool gives_text(const char *method, CloisterValue argument, const char *expected)
{
    CloisterValue result = call(NULL, method, &argument);
    bool matches = result.kind == CLOISTER_STRING && strcmp(result.string, expected) == 0;
    cloister_release(&result);
    return matches;
}

static void convert_values(void)
{
    CloisterValue result;
    EXPECT(gives_text("Choose", INTEGER(1), "int 1") &&
           gives_text("Choose", (CloisterValue){ CLOISTER_REAL, .real = 2 }, "double 2"));
    EXPECT(gives_text("Choose", STRING("\xC3\xA9"), "string \xC3\xA9") &&
           gives_text("Choose", STRING(NULL), "string "));
    EXPECT(gives_text("Data", STRING("key"), "value") && call(NULL, "Data", &STRING("none")).kind == CLOISTER_NULL);
    EXPECT(call(NULL, "Half", &INTEGER(3)).real == 1.5);
    EXPECT(succeeds(
               cloister_call_static(NULL, "Guest", "Next", (CloisterValue[]){ INTEGER(1), INTEGER(2) }, 2, &result)) &&
           result.integer == 3);
    EXPECT(fails(cloister_call_static(NULL, "Guest", "Next", (CloisterValue[]){ INTEGER(1), INTEGER(256) }, 2, NULL),
                 "OverflowException"));
    EXPECT(fails(cloister_call_static(NULL, "Guest", "Half", &STRING(""), 1, NULL), "no public method Half(String)"));
    EXPECT(fails(cloister_new(NULL, "Nobody", NULL, 0, NULL), "'Nobody'") &&
           fails(cloister_call(NULL, "Add", NULL, 0, NULL), "needs an object"));
    EXPECT(fails(cloister_load(NULL, "/none.dll"), "FileNotFoundException") &&
           fails(cloister_unload_domain(NULL), "default domain"));

    int (*length)(const char *, int);
    EXPECT(fails(cloister_function_pointer(NULL, "Guest", "Choose", (void **)&length), "several"));
    EXPECT(succeeds(cloister_function_pointer(NULL, "Guest", "Length", (void **)&length)) &&
           length("\xC3\xA9z", true) == 4);
}

static void contain_an_overflow(void)
{
    CloisterDomain *domain;
    EXPECT(fails(cloister_create_domain("lost", &(CloisterDomainOptions){ .base_directory = "/none" }, &domain),
                 "'/none'"));
    EXPECT(succeeds(cloister_create_domain("deep", NULL, &domain)));
    EXPECT(fails(cloister_call_static(domain, "Guest, Guest", "Overflow", &INTEGER(0), 1, NULL), "stack overflowed"));
    EXPECT(succeeds(cloister_unload_domain(domain)));
}

int main(int count, char **arguments)
{
    EXPECT(count == 4 && fails(cloister_start(&(CloisterOptions){ .app = "/none.dll" }), "No such file"));
    for (int version = 1; version <= 2; version++) {
        unlink(arguments[3]);
        EXPECT(link(arguments[version], arguments[3]) == 0);
        EXPECT(succeeds(cloister_start(
            &(CloisterOptions){ .app = arguments[3], .properties = (const char *[]){ "key", "value", NULL } })));
        EXPECT(call(NULL, "Version", NULL).integer == version);
        convert_values();
        contain_an_overflow();
        EXPECT(succeeds(cloister_stop()));
    }
    puts("passed");
}
