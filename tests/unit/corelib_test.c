// Every private name that the runtime relies on exists in the installed class library.
#include "corelib/corelib.h"
#include "host/host.h"
#include "jit/importer.h"
#include "types/resolve.h"
#include "unit.h"

#include <fnmatch.h>
#include <stdio.h>

static int start_runtime(UNUSED void **state)
{
    Error err;
    static App app;
    return !app_describe_component(&app, ".", &err) || !host_start(&app, false, &err);
}

static void report_row(const char *type, const char *name) { print_error("no method %s %s\n", type, name); }

TEST(extern_rows_match) { assert_int_equal(0, corelib_check_rows(report_row)); }
TEST(intrinsic_rows_match) { assert_int_equal(0, intrinsics_check_rows(report_row)); }

// The externs that are left unbound. Calling one throws an exception that names it.
static struct {
    const char *reason, *pattern;
    bool is_used;
} unbound[] = {
#define LEFT(why, names)                    \
    {                                       \
        .reason = (why), .pattern = (names) \
    }
    LEFT("compiled inline", "Math?(F).@(Ceiling|Floor|FusedMultiplyAdd|Sqrt)"),
    LEFT("compiled inline", "Interlocked.*ExchangeObject"),
    LEFT("compiled inline",
         "@(RuntimeHelpers.TryGetHashCode|MethodTable.Get@(NumInstanceFieldBytes|PrimitiveCorElementType))"),
    LEFT("the compiler makes strings and arrays", "@(String.@(.ctor|FastAllocateString)|QCall.Array_Ctor)"),
    LEFT("the slow path of a call that cannot fail here", "QCall.*@(Slow|WithGCTransition)"),
    LEFT("for CoreCLR's delegate stubs", "QCall.Delegate_@(AdjustTarget|Construct|InitializeVirtualCallStub)"),
    LEFT("for CoreCLR's marshalling stubs", "?(QCall.)StubHelpers[._]*"),
    LEFT("for CoreCLR's unwinder", "QCall.@(AppendExceptionStackFrame|Sfi*|CallFilterFunclet|EHEnum*)"),
    LEFT("async methods use state machines here", "QCall.AsyncHelpers_*"),
    LEFT("for CoreCLR's compiled code", "QCall.@(GenericHandleWorker|InitClassHelper|GetThreadStatics*)"),
    LEFT("for CoreCLR's compiled code", "@(*TailCall*|*.ResolveVirtualFunctionPointer|*.ExceptionNative_Throw*)"),
    LEFT("for CoreCLR's loader", "*@(_InitializeAssemblySpec|_TypeHashCode|.GetStaticFieldAddress)"),
    LEFT("the collector frees collectible code",
         "*@(MethodHandle_Destroy|LoaderAllocator_Destroy|LoaderAllocatorHandle)"),
    LEFT("private to CoreCLR's heap layout", "@(GC.GetSegmentSize|QCall.GCInterface_*FrozenSegment)"),
    LEFT("monitors and waits are the runtime's own", "*@(ObjectHeader[._]*|WaitSleepJoinState)"),
    LEFT("its callers are replaced", "QCall.MarshalNative_@(GetExceptionForHR|HasLayout)"),
    LEFT("obsolete, for Windows exceptions", "Marshal.GetException@(Pointers|Code)"),
    LEFT("COM, WinRT and Java are not supported", "QCall.@(ComWrappers|TrackerObjectManager|TypeMapLazyDictionary)_*"),
    LEFT("hot reload is not supported", "QCall.*_@(ApplyUpdate|GetEnCFieldAddr)"),
    LEFT("events reach listeners in the process only", "QCall.@(EventPipeInternal_*|LogEventSource)"),
    LEFT("a no-GC region cannot call back", "QCall.GCInterface_EnableNoGCRegionCallback"),
};

static void expect_reason(const char *type, const char *name)
{
    char full_name[256];
    snprintf(full_name, sizeof full_name, "%s.%s", type, name);
    for (size_t i = 0; i < COUNT_OF(unbound); i++)
        if (fnmatch(unbound[i].pattern, full_name, FNM_EXTMATCH) == 0) {
            unbound[i].is_used = true;
            return;
        }
    fail_msg("%s is unbound for no known reason", full_name);
}

TEST(unbound_externs_have_reasons)
{
    corelib_list_unbound(expect_reason);
    for (size_t i = 0; i < COUNT_OF(unbound); i++)
        if (!unbound[i].is_used)
            fail_msg("%s (%s) is out of date", unbound[i].pattern, unbound[i].reason);
}

TEST(damaged_signatures_match_nothing)
{
    Error err;
    Bytes empty = { (const uint8_t *)"", 0 }, absent = { 0 };
    assert_false(signatures_match(signature_reader(known_corelib(), empty, (Generics){ 0 }, &err),
                                  signature_reader(known_corelib(), absent, (Generics){ 0 }, &err)));
}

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

// The class library reads each through a cast to the stub.
TEST(method_handles_share_an_offset)
{
    static const char *const holders[] = { "RuntimeMethodInfo", "RuntimeConstructorInfo" };
    for (size_t i = 0; i < COUNT_OF(holders); i++)
        assert_int_equal(
            known_field(KNOWN_METHOD_STUB_VALUE)->offset,
            type_find_field(known_completed(known_type_named("System.Reflection", holders[i])), "m_handle")->offset);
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
    const struct CMUnitTest tests[] = { cmocka_unit_test(extern_rows_match),
                                        cmocka_unit_test(intrinsic_rows_match),
                                        cmocka_unit_test(known_names_exist),
                                        cmocka_unit_test(method_handles_share_an_offset),
                                        cmocka_unit_test(damaged_signatures_match_nothing),
                                        cmocka_unit_test(unbound_externs_have_reasons),
                                        cmocka_unit_test(every_type_loads_within_the_loader_heap) };
    return cmocka_run_group_tests(tests, start_runtime, NULL);
}
