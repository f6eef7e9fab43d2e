#include "host/host.h"
#include "base/upcalls.h"
#include "corelib/corelib.h"
#include "domain/create.h"
#include "domain/proxy.h"
#include "interop/callback.h"
#include "jit/compile.h"
#include "types/extension.h"
#include "types/resolve.h"
#include "vm/domain.h"
#include "vm/exit.h"
#include "vm/fault.h"
#include "vm/helpers.h"
#include "vm/objects.h"
#include "vm/precode.h"
#include "vm/visit.h"
#include <malloc.h>

static const char16_t *wide(Arena *arena, const char *text)
{
    char16_t *units = NEW_ARRAY(arena, char16_t, strlen(text) + 1);
    utf8_to_utf16(text, strlen(text), units);
    return units;
}

bool host_start(const App *app, Error *err)
{
    // The compiler takes and frees the same memory over and over; returning it each time would cost page faults.
    enum { KEPT_MALLOC_BYTES = 4 * MB };
    mallopt(M_MMAP_THRESHOLD, KEPT_MALLOC_BYTES);
    mallopt(M_TRIM_THRESHOLD, KEPT_MALLOC_BYTES);
    upcalls = (Upcalls){ .slot_thunk = precode_slot_thunk,
                         .stop_threads = visits_stop,
                         .mark_roots = visits_mark,
                         .resume_threads = visits_resume,
                         .proxy_stub = proxy_stub,
                         .field_accessor = proxy_field_accessor,
                         .parse_type_name = corelib_parse_type_name,
                         .share_unhandled = raise_unhandled_in_default_domain,
                         .compile_method = jit_compile,
                         .generate_body = corelib_generate_body,
                         .function_pointer = callback_for_method };
    if (!jit_init(err))
        return false;
    space_init();
    helpers_init();
    gc_init();
    fault_init();
    corelib_init(app->native_directories);

    Module *corelib = module_open_file(app->corelib_path, err);
    if (!corelib || !binder_adopt(binder_default_context(), corelib, err))
        return false;
    corelib->is_framework = true;
    known_init(corelib);
    Domain *domain = domain_new("DefaultDomain", binder_default_context());
    domain_count_in(domain, false);
    thread_attach(thread_new(domain));
    domain_populate(domain);
    upcalls.resolve_assembly = corelib_resolve_assembly;
    upcalls.assembly_loaded = corelib_assembly_loaded;
    return true;
}

static Method *find_main(Module *module, Error *err)
{
    const CliHeader *cli = &module->file->cli;
    if (!token_row(cli->entry_point) || (cli->flags & CLI_NATIVE_ENTRY))
        return FAIL(err, ERROR_MISSING_METHOD, "'%s' has no entry point: it is a library.", module->file->path);
    Method *main = resolve_method(module, cli->entry_point, (Generics){ 0 }, err);
    Signature *signature = main ? method_signature(main, err) : NULL;
    if (!signature)
        return NULL;
    ElementType result = signature->result->kind;
    if (!method_is_static(main) || signature->count > 1 ||
        (signature->count && signature->params[0] != type_vector_of(known_type(KNOWN_STRING))) ||
        (result != ELEMENT_VOID && result != ELEMENT_I4 && result != ELEMENT_U4))
        return FAIL(err, ERROR_MISSING_METHOD, "The entry point of '%s' has an invalid signature.", module->file->path);
    return main;
}

static Object *initialize_command_line(const App *app, int count, char *const *arguments)
{
    Arena scratch = { 0 };
    const char16_t **items = NEW_ARRAY(&scratch, const char16_t *, count);
    for (int i = 0; i < count; i++)
        items[i] = wide(&scratch, arguments[i]);
    Object *array = call_outermost(known_method(KNOWN_INITIALIZE_COMMAND_LINE),
                                   ARGUMENTS(wide(&scratch, app->path), INTEGER_ARGUMENT(count), items));
    arena_release(&scratch);
    return array;
}

void host_run(const App *app, int argument_count, char *const *arguments, Error *err)
{
    // The program goes in before its neighbours are offered, so that no file of the same name stands in for it.
    Module *module = module_open_file(app->path, err);
    if (!module || !(module = binder_adopt(binder_default_context(), module, err)))
        return;
    bool is_for_framework = false;
    for (uint32_t row = 1; row <= md_count(module_md(module), TABLE_ASSEMBLY_REF); row++)
        is_for_framework |= text_equal(module_reference_name(module, row).name, "mscorlib");
    if (!extensions_init(app->own_library, is_for_framework, err))
        return;
    for (uint32_t i = 0; i < app->assemblies.count; i++)
        binder_trust(app->assemblies.items[i], i < app->framework_assembly_count);
    corelib_set_entry_assembly(module);
    Method *main = domain_set_up_default(is_for_framework ? basename(app->path) : module_name(module),
                                         app->properties.items, app->properties.count, err)
                       ? find_main(module, err)
                       : NULL;
    if (!main)
        return;
    void *result = call_outermost(main, ARGUMENTS(initialize_command_line(app, argument_count, arguments)));
    if (main->signature->result->kind != ELEMENT_VOID)
        exit_code = (int32_t)(intptr_t)result;
    thread_await_foreground();
    exit_gracefully();
}
