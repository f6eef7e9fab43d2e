// From names and tokens to descriptors. This runs in the program, so that they are there for later commands, and for
// the program to use. It makes only shells, which bind nothing.
#include "inspect/commands.h"
#include "types/binder.h"
#include "types/dispatch.h"
#include "vm/debug.h"
#include "vm/precode.h"

typedef struct {
    const char *module, *name;
} Name;

static bool read_name(Request *request, Name *out)
{
    const char *first = request->words.items[0], *mark = strchr(first, '!');
    if (request->words.count == 2)
        *out = (Name){ first, request->words.items[1] };
    else
        *out = mark ? (Name){ arena_format(&request->arena, "%.*s", (int)(mark - first), first), mark + 1 }
                    : (Name){ "*", first };
    return *out->name || request_fail(request, "A name is MODULE!Namespace.Type.Method.");
}

static bool require_module(Request *request, const char *name)
{
    for (const Module *module = binder_first_module(); module; module = module->next)
        if (module_is_named(module, name))
            return true;
    return request_fail(request, "No module '%s' is loaded. 'lm' lists them.", name);
}

static void add_method(Request *request, Method *method)
{
    if (!method_is_open(method))
        method_precode(method);
    VECTOR_PUSH(&request->arena, request->methods, method);
}

static void search_type(Request *request, Module *module, uint32_t row, const char *name)
{
    Error ignored;
    Token token = token_make(TABLE_TYPE_DEF, row);
    Type *type = strstr(name, md_type_name(module_md(module), token).name)
                     ? type_from_definition(module, token, &ignored)
                     : NULL;
    if (!type)
        return;
    SCOPED_TEXT(text);
    type_format(&text, type, NAME_NAMESPACE | NAME_FULL_INSTANTIATION);
    if (text_equal(text_string(&text), name))
        VECTOR_PUSH(&request->arena, request->types, type);
    for (uint32_t i = 0; text_starts_with(name, text_string(&text)) && i < type_method_count(type); i++)
        if (method_is_named(type_method_at(type, i), name))
            add_method(request, type_method_at(type, i));
}

static void add_instantiation(const Code *code, void *argument)
{
    Request *request = argument;
    Method *typical = method_typical(code->method);
    for (uint32_t i = 0; typical != code->method && code->method->code == address32(code) && i < request->methods.count;
         i++)
        if (request->methods.items[i] == typical)
            return add_method(request, code->method);
}

static void search(Request *request, Name name)
{
    for (Module *module = binder_first_module(); module; module = module->next)
        for (uint32_t row = 1;
             module_is_named(module, name.module) && row <= md_count(module_md(module), TABLE_TYPE_DEF); row++)
            search_type(request, module, row, name.name);
    if (request->methods.count && method_is_open(request->methods.items[0]))
        code_for_each(add_instantiation, request);
}

static void *fail_to_find(Request *request, Name name)
{
    return request_fail(request, "There is no type or method '%s' in %s.", name.name,
                        text_equal(name.module, "*") ? "any loaded module" : name.module);
}

void prepare_name2ee(Request *request)
{
    Name name;
    if (!read_name(request, &name) || !require_module(request, name.module))
        return;
    search(request, name);
    if (!request->methods.count && !request->types.count)
        fail_to_find(request, name);
}

void prepare_named(Request *request)
{
    Names all = request->words;
    FOR_EACH (word, all)
        if (strpbrk(*word, "!.")) {
            request->words = (Names){ word, 1, 1 };
            prepare_name2ee(request);
        }
    request->words = all;
}

void prepare_token2ee(Request *request)
{
    Error ignored;
    char *end;
    Token token = (Token)strtoul(request->words.items[1], &end, 16);
    bool is_method = token_table(token) == TABLE_METHOD;
    if (*end || (!is_method && token_table(token) != TABLE_TYPE_DEF))
        return (void)request_fail(request, "A token is 06xxxxxx for a method, or 02xxxxxx for a type.");
    if (!require_module(request, request->words.items[0]))
        return;
    for (Module *module = binder_first_module(); module; module = module->next) {
        const Metadata *md = module_is_named(module, request->words.items[0]) ? module_md(module) : NULL;
        Type *type = md && md_is_valid(md, token)
                         ? type_from_definition(
                               module, is_method ? md_list_owner(md, COL_TYPE_DEF_METHODS, token) : token, &ignored)
                         : NULL;
        uint32_t index = type && is_method ? md_list_index(md_list(md, COL_TYPE_DEF_METHODS, type->token), token) : 0;
        if (type && !is_method)
            VECTOR_PUSH(&request->arena, request->types, type);
        else if (type && index < type_method_count(type))
            add_method(request, type_method_at(type, index));
    }
    if (!request->methods.count && !request->types.count)
        request_fail(request, "%s has no token %08x.", request->words.items[0], token);
}

typedef struct {
    uintptr_t address;
    Method *method;
} MethodSearch;

static void look_for_method(Type *type, void *argument)
{
    MethodSearch *wanted = argument;
    for (uint32_t i = 0; i < type->method_count; i++)
        if (type->methods[i] && type->methods[i] == wanted->address)
            wanted->method = address32_pointer(type->methods[i]);
}

static void look_in_code(const Code *code, void *argument)
{
    MethodSearch *wanted = argument;
    wanted->method = (uintptr_t)code->method == wanted->address ? code->method : wanted->method;
}

// The address is only compared, since following it here could bring the program down.
static bool name_of_descriptor(Request *request, const char *word, Name *out)
{
    MethodSearch wanted = { strtoull(word, NULL, 16), NULL };
    binder_for_each_type(look_for_method, &wanted);
    code_for_each(look_in_code, &wanted);
    if (!wanted.method || wanted.method->kind != METHOD_DEFINED)
        return request_fail(request, "%s is not a MethodDesc.", word);
    SCOPED_TEXT(text);
    type_format(&text, wanted.method->owner->definition, NAME_NAMESPACE | NAME_FULL_INSTANTIATION);
    *out = (Name){ module_name(method_module(wanted.method)),
                   arena_join(&request->arena, text.chars, ".", method_name(wanted.method)) };
    return true;
}

static void unbind_calls(Type *type, void *method)
{
    method_rebind(type, ((Method *)method)->code_address, method_precode(method));
}

void prepare_bpmd(Request *request)
{
    Name name = { "", "" };
    if (request_flag(request, "-clearall"))
        return breakpoints_clear(), json_add_text(request->reply, "Breakpoints", "none");
    const char *descriptor = request_option(request, "-md");
    if (!descriptor && text_starts_with(request->words.items[0], "0x"))
        descriptor = request->words.items[0];
    if (!(descriptor ? name_of_descriptor(request, descriptor, &name) : read_name(request, &name)))
        return;
    search(request, name);
    bool is_loaded = false;
    for (const Module *module = binder_first_module(); module && !text_equal(name.module, "*"); module = module->next)
        is_loaded |= module_is_named(module, name.module);
    if (is_loaded && !request->methods.count)
        return (void)fail_to_find(request, name);
    json_add_number(request->reply, "Breakpoint", breakpoint_add(name.module, name.name));
    json_add_text(request->reply, "Method", name.name);
    json_add_text(request->reply, "State", request->methods.count ? "set" : "pending until it is loaded");
    if (!debug_is_on)
        json_add_text(
            request->reply, "Note",
            "Calls that have been inlined will not stop. Start the program with --debug to stop at all of them.");
    FOR_EACH (method, request->methods)
        if ((*method)->code_address) {
            method_arm(*method);
            binder_for_each_type(unbind_calls, *method);
        }
}
