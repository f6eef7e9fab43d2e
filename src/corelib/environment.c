// Environment variables, the host's properties and the end of the process.
// As on .NET, variables that managed code sets stay in a private copy, because setenv is not safe among threads.
#include "base/os.h"
#include "corelib/icall.h"
#include "domain/create.h"
#include "vm/exit.h"
#include "vm/report.h"
#include <cpuid.h>
#include <stdio.h>
#include <unistd.h>

enum { WIN32_VARIABLE_NOT_FOUND = 203 };

static void identify_processor(uint32_t out[4], uint32_t leaf, uint32_t subleaf)
{
    __cpuid_count(leaf, subleaf, out[0], out[1], out[2], out[3]);
}

static Lock lock;
static VECTOR(char *) variables; // "name=value"

static void copy_environment(void)
{
    static bool is_copied;
    for (char **entry = environ; !is_copied && *entry; entry++)
        VECTOR_PUSH(NULL, variables, memory_copy_text(*entry));
    is_copied = true;
}

static char **find_variable(const Text *name)
{
    copy_environment();
    FOR_EACH (entry, variables)
        if (text_starts_with(*entry, text_string(name)) && (*entry)[name->length] == '=')
            return entry;
    return NULL;
}

static uint32_t get_variable(const char16_t *wide_name, char16_t *buffer, uint32_t capacity)
{
    SCOPED_UTF8(name, wide_name);
    SCOPED_LOCK(&lock);
    char **entry = name.length ? find_variable(&name) : NULL;
    errno = entry ? 0 : WIN32_VARIABLE_NOT_FOUND;
    if (!entry)
        return 0;
    const char *value = *entry + name.length + 1;
    size_t length = utf8_to_utf16(value, strlen(value), NULL);
    if (length >= capacity)
        return (uint32_t)length + 1;
    return (uint32_t)utf8_to_utf16(value, strlen(value) + 1, buffer) - 1;
}

static Bool set_variable(const char16_t *wide_name, const char16_t *wide_value)
{
    SCOPED_UTF8(name, wide_name);
    SCOPED_LOCK(&lock);
    char **entry = find_variable(&name);
    if (entry) {
        free(*entry);
        *entry = variables.items[--variables.count];
    }
    if (wide_value) {
        text_add(&name, "=");
        text_add_utf16(&name, wide_value, utf16_length(wide_value));
        VECTOR_PUSH(NULL, variables, memory_copy_text(name.chars));
    }
    return true;
}

static char16_t *get_all_variables(void)
{
    SCOPED_TEXT(block);
    SCOPED_LOCK(&lock);
    copy_environment();
    FOR_EACH (entry, variables)
        text_add_bytes(&block, *entry, strlen(*entry) + 1);
    char16_t *wide = memory_new((block.length + 2) * sizeof *wide);
    utf8_to_utf16(block.chars, block.length, wide);
    return wide;
}

static Bool free_variables(char16_t *block)
{
    free(block);
    return true;
}

// Each is a list of paths, which the host may end with a separator, and the program sees without.
static Bool get_host_property(const char16_t *name, Object **out)
{
    const char16_t *value = domain_host_property(name);
    if (!value)
        return false;
    size_t length = utf16_length(value);
    give(out, string_from_utf16(value, length - (length && value[length - 1] == ':')));
    return true;
}

static int32_t get_exit_code(void) { return exit_code; }
static void set_exit_code(int32_t code) { exit_code = code; }

static void exit_with(int32_t code)
{
    if (!domain_ends_with_process(domain_current())) {
        SCOPED_TEXT(reason);
        text_format(&reason, "it called Environment.Exit(%d)", code);
        return domain_terminate_here(reason.chars);
    }
    exit_code = code;
    exit_gracefully();
}

static void fail_fast(UNUSED void *mark, const char16_t *wide_message, Object **exception, const char16_t *wide_source)
{
    SCOPED_UTF8(message, wide_message);
    SCOPED_UTF8(source, wide_source);
    // The class library's own threads take any exception for a disaster, even the abort of an orderly unload.
    if (OBSERVE(domain_current()->state) != DOMAIN_ALIVE)
        return throw_interruption();
    if (domain_current() != domain_default()) {
        SCOPED_TEXT(reason);
        text_format(&reason, "it called Environment.FailFast: %s", text_string(&message));
        return domain_terminate_here(reason.chars);
    }
    fprintf(stderr, "Process terminated.\n%s%s%s\n", text_string(&source), source.length ? "\n" : "",
            text_string(&message));
    report_print_stack(__builtin_frame_address(0));
    if (*exception)
        report_print_exception(*exception);
    abort();
}

const Icall environment_icalls[] = {
    QCALL("X86Base_CpuId", identify_processor),
    QCALL("GetEnvironmentVariableW", get_variable),
    QCALL("SetEnvironmentVariableW", set_variable),
    QCALL("GetEnvironmentStringsW", get_all_variables),
    QCALL("FreeEnvironmentStringsW", free_variables),
    QCALL("AppContext_TryGetHostPropertyValue", get_host_property),
    QCALL("AppContext_SetFirstChanceExceptionHandler", icall_nothing), // the unwinder looks at the event itself
    QCALL("Environment_GetProcessorCount", os_processor_count),
    ICALL("Environment", "get_ExitCode", get_exit_code),
    ICALL("Environment", "set_ExitCode", set_exit_code),
    QCALL("Environment_Exit", exit_with),
    QCALL("Environment_FailFast", fail_fast),
    END_OF_ROWS,
};
