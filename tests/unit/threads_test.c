// Threads that race to load and compile the same things all end up with the same ones.
#include "host/host.h"
#include "types/dispatch.h"
#include "types/known.h"
#include "unit.h"
#include "vm/precode.h"

enum { THREAD_COUNT = 4, TYPE_COUNT = 150 };

typedef struct {
    Type *types[TYPE_COUNT];
    void *code[TYPE_COUNT];
} Findings;

static void *load_and_compile(void *argument)
{
    Findings *found = argument;
    Error err;
    for (uint32_t i = 0; i < TYPE_COUNT; i++) {
        Type *element = type_from_definition(known_corelib(), token_make(TABLE_TYPE_DEF, 100 + 7 * i), &err);
        if (!type_complete(element, &err) || element->is_open || element->is_byref_like)
            element = known_type(KNOWN_INT32);
        Type *list = found->types[i] =
            type_instantiate(known_type_named("System.Collections.Generic", "List`1"), (TypeList){ &element, 1 }, &err);
        if (type_complete(list, &err) && dispatch_can_cast(list, type_interfaces(list).items[0]))
            found->code[i] = method_prepare(type_find_method(list, "Remove", 1), &err);
    }
    return NULL;
}

TEST(racing_threads_agree)
{
    Error err;
    static App app;
    static Findings found[THREAD_COUNT];
    pthread_t threads[THREAD_COUNT];
    assert_true(app_describe_component(&app, ".", &err) && host_start(&app, false, &err));
    for (size_t i = 0; i < THREAD_COUNT; i++)
        assert_int_equal(0, pthread_create(&threads[i], NULL, load_and_compile, &found[i]));
    for (size_t i = 0; i < THREAD_COUNT; i++) {
        pthread_join(threads[i], NULL);
        assert_memory_equal(&found[0], &found[i], sizeof *found);
    }
    for (size_t i = 0; i < TYPE_COUNT; i++)
        assert_non_null(found[0].code[i]);
}

int main(void)
{
    const struct CMUnitTest tests[] = { cmocka_unit_test(racing_threads_agree) };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
