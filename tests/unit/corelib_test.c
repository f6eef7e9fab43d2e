// Every private name that the runtime relies on exists in the installed class library.
#include "corelib/corelib.h"
#include "host/host.h"
#include "jit/importer.h"
#include "types/resolve.h"
#include "unit.h"

static int start_runtime(UNUSED void **state)
{
    Error err;
    static App app;
    return !app_describe_component(&app, ".", &err) || !host_start(&app, false, &err);
}

static void report_row(const char *type, const char *name) { print_error("no method %s %s\n", type, name); }

TEST(extern_rows_match) { assert_int_equal(0, corelib_check_rows(report_row)); }
TEST(intrinsic_rows_match) { assert_int_equal(0, intrinsics_check_rows(report_row)); }

TEST(known_names_exist)
{
    for (KnownMethod id = 0; id < KNOWN_METHOD_COUNT; id++)
        assert_non_null(known_method(id));
    for (KnownField id = 0; id < KNOWN_FIELD_COUNT; id++)
        assert_non_null(known_field(id));
    for (ErrorKind kind = ERROR_THROWN + 1; kind < ERROR_KIND_COUNT; kind++)
        assert_non_null(
            type_default_constructor(known_type_named(error_exception_namespace(kind), error_exception_name(kind))));
}

TEST(every_type_loads_within_the_loader_heap)
{
    for (uint32_t row = 1; row <= md_count(module_md(known_corelib()), TABLE_TYPE_DEF); row++) {
        Error err;
        Type *type = type_from_definition(known_corelib(), token_make(TABLE_TYPE_DEF, row), &err);
        if (!type || !type_complete(type, &err))
            fail_msg("%s", err.message);
    }
    loader_verify();
}

int main(void)
{
    const struct CMUnitTest tests[] = { cmocka_unit_test(extern_rows_match), cmocka_unit_test(intrinsic_rows_match),
                                        cmocka_unit_test(known_names_exist),
                                        cmocka_unit_test(every_type_loads_within_the_loader_heap) };
    return cmocka_run_group_tests(tests, start_runtime, NULL);
}
