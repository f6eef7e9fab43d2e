// An existing native host, which prints the same on dotnet's hostfxr and on ours. Usage: HOSTFXR [APP ARGUMENTS]
#include <dlfcn.h>
#include <stdio.h>
#include <stdlib.h>

enum { LOAD_AND_GET_FUNCTION = 5, GET_FUNCTION = 6, LOAD_ASSEMBLY = 7 };

static void *library;
#define CALL(name, ...) ((int (*)())dlsym(library, "hostfxr_" #name))(__VA_ARGS__)
#define SHOW(call) printf("%s: %x\n", #call, call)

static void ignore(const char *message) { (void)message; }

static void use_a_component(void)
{
    void *context, *second, *unused;
    const char *value = "";
    size_t count = 1;
    int argument = 20, (*delegate)(), (*function)(void *, int);
    char *assembly = realpath("Guest.dll", NULL);
    SHOW(CALL(initialize_for_runtime_config, "none.json", NULL, &context));
    SHOW(CALL(get_runtime_property_value, NULL, "Added", &value));
    SHOW(CALL(initialize_for_runtime_config, "Guest.runtimeconfig.json", NULL, &context));
    SHOW(CALL(get_runtime_property_value, context, "Added", &value));
    SHOW(CALL(set_runtime_property_value, context, "Added", "yes"));
    SHOW(CALL(get_runtime_properties, context, &count, &unused, &unused));
    SHOW(CALL(run_app, context));
    SHOW(CALL(get_runtime_delegate, context, LOAD_AND_GET_FUNCTION, &delegate));
    SHOW(delegate(assembly, "Guest, Guest", "Missing", NULL, NULL, &function));
    SHOW(delegate(assembly, "Guest, Guest", "Component", NULL, NULL, &function));
    SHOW(function(&argument, 4));
    SHOW(CALL(set_runtime_property_value, context, "Late", "no"));
    SHOW(CALL(close, context));

    SHOW(CALL(get_runtime_property_value, NULL, "Added", &value));
    puts(value);
    SHOW(CALL(initialize_for_runtime_config, "Guest.runtimeconfig.json", NULL, &second));
    SHOW(CALL(get_runtime_delegate, second, LOAD_ASSEMBLY, &delegate));
    SHOW(delegate(assembly, NULL, NULL));
    SHOW(CALL(get_runtime_delegate, second, GET_FUNCTION, &delegate));
    SHOW(delegate("Guest, Guest", "Component", NULL, NULL, NULL, &function));
    SHOW(function(&argument, 8));
    SHOW(CALL(close, second));
    free(assembly);
}

int main(int count, char **arguments)
{
    void *context;
    setlinebuf(stdout);
    if (count < 2 || !(library = dlopen(arguments[1], RTLD_LAZY)))
        return EXIT_FAILURE;
    CALL(set_error_writer, ignore);
    if (count == 2)
        return use_a_component(), EXIT_SUCCESS;
    SHOW(CALL(initialize_for_dotnet_command_line, count - 2, arguments + 2, NULL, &context));
    SHOW(CALL(set_runtime_property_value, context, "Test.Setting", "changed"));
    SHOW(CALL(run_app, context));
    SHOW(CALL(close, context));
}
