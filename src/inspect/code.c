// Methods, types and modules.
#include "cloister.h"
#include "inspect/commands.h"
#include "metadata/pdb.h"
#include "types/binder.h"
#include "types/dispatch.h"
#include "vm/precode.h"
#include <stdio.h>

static bool is_saved(const void *address)
{
    return !((uintptr_t)address % sizeof(void *)) && space_contains(REGION_SAVED, address);
}

bool is_type(const void *address)
{
    const Type *type = address;
    return is_saved(type) && is_saved(type->definition) && type->definition->definition == type->definition &&
           is_saved(type->module) && space_contains(REGION_TRANSIENT, type->module->file) && is_saved(type->cache);
}

bool is_method(const void *address)
{
    const Method *method = address;
    return is_saved(method) && is_saved(method->definition) && method->definition->definition == method->definition &&
           is_type(method->owner) && token_table(method->token) == TABLE_METHOD;
}

Method *request_method(Request *request)
{
    uintptr_t address;
    if (request->methods.count == 1)
        return request->methods.items[0];
    if (request->methods.count || request->types.count)
        return request_fail(request, "That names %s. 'name2ee' gives each MethodDesc.",
                            request->methods.count ? "several methods" : "a type");
    if (!request_evaluate(request, request->words.items[0], &address))
        return NULL;
    return is_method((void *)address) ? (Method *)address
                                      : request_fail(request, "0x%lx is not a MethodDesc.", address);
}

Method *precode_owner(const void *address)
{
    for (const uint8_t *start = address;
         start > (const uint8_t *)address - PRECODE_SIZE && space_contains(REGION_CODE, start - sizeof(Address32));
         start--)
        if (is_method(method_from_entry(start)) && method_from_entry(start)->precode == address32(start))
            return method_from_entry(start);
    return NULL;
}

void json_add_source(json_object *parent, const Method *method, uint32_t il_offset)
{
    if (method->kind != METHOD_DEFINED || module_is_dynamic(method_module(method)))
        return;
    ModuleFile *file = module_file(method_module(method));
    if (!file->symbols.size) // only this copy of the process is changed
        file->symbols = pdb_find(&file->image, file->path);
    SCOPED_TEXT(source);
    uint32_t line = file->symbols.size ? pdb_line(file->symbols, method->token, il_offset, &source) : 0;
    text_format(&source, ":%u", line);
    json_add_text(parent, "Source", line ? source.chars : NULL);
}

static void add_origin(json_object *out, const Module *module, Token token)
{
    char text[16];
    snprintf(text, sizeof text, "0x%08x", token);
    json_add_address(out, "Module", module);
    json_add_text(out, "Assembly", module_name(module));
    json_add_text(out, "Token", text);
}

static void add_method_name(json_object *out, Method *method)
{
    Error ignored;
    SCOPED_TEXT(text);
    const Signature *signature = method_signature(method, &ignored);
    text_format(&text, "%s(", method_display_name(method));
    for (uint32_t i = 0; signature && i < signature->count; i++) {
        text_add(&text, i ? ", " : "");
        type_format(&text, signature->params[i], 0);
    }
    text_add(&text, signature ? ")" : "?)");
    json_add_text(out, "Name", text.chars);
}

static void add_code_address(json_object *out, const Method *method)
{
    if (method->code_address)
        json_add_address(out, "CodeAddress", method->code_address);
    else
        json_add_text(out, "CodeAddress",
                      method_is_open(method) ? "none: each instantiation has its own" : "not compiled yet");
}

static void add_method(json_object *out, Method *method)
{
    add_origin(out, method_module(method), method->token);
    json_add_address(out, "MethodDesc", method);
    add_method_name(out, method);
    if (method->precode)
        json_add_address(out, "Precode", address32_pointer(method->precode));
    add_code_address(out, method);
}

static void add_type(json_object *out, const Type *type)
{
    add_origin(out, type->module, type->token);
    json_add_address(out, "MethodTable", type);
    json_add_type(out, "Name", type);
}

void describe_found(Request *request)
{
    json_object *found = json_add_list(request->reply, "Found");
    FOR_EACH (type, request->types)
        add_type(json_add_row(found), *type);
    FOR_EACH (method, request->methods)
        add_method(json_add_row(found), *method);
}

static void add_details(json_object *out, Method *method)
{
    const Code *code = address32_pointer(method->code);
    add_method(out, method);
    json_add_address(out, "MethodTable", method->owner);
    if (code) {
        json_add_number(out, "CodeSize", code->size);
        json_add_text(out, "CodeFrom", space_is_restored(REGION_CODE, code->start) ? "a native image" : "the compiler");
    }
    if (method->entry)
        json_add_address(out, "CallsGoTo", method->entry);
}

void describe_dumpmd(Request *request)
{
    Method *method = request_method(request);
    if (method)
        add_details(request->reply, method);
}

void describe_ip2md(Request *request)
{
    uintptr_t address;
    if (!request_evaluate(request, request->words.items[0], &address))
        return;
    const Code *code = code_find((void *)address);
    Method *owner = code ? code->method : precode_owner((void *)address);
    if (!owner)
        return (void)request_fail(request, "0x%lx is in no method's code or precode.", address);
    if (!code)
        json_add_text(request->reply, "Note",
                      arena_format(&request->arena, "This is not compiled code. It is the precode of %s.",
                                   method_display_name(owner)));
    add_details(request->reply, owner);
    InlineCursor at = code ? inline_cursor(code, (void *)address) : (InlineCursor){ 0 };
    if (!code || !inline_next(&at))
        return;
    json_add_text(request->reply, "Inlined", at.method != owner ? method_display_name(at.method) : NULL);
    json_add_text(request->reply, "IL", arena_format(&request->arena, "IL_%04x", at.il_offset));
    json_add_source(request->reply, at.method, at.il_offset);
}

static void list_methods(json_object *list, Type *type)
{
    for (uint32_t i = 0; i < type_method_count(type); i++) {
        json_object *row = json_add_row(list);
        if (i < type->method_count && type->methods[i])
            json_add_address(row, "MethodDesc", address32_pointer(type->methods[i]));
        else
            json_add_text(row, "MethodDesc", "not made yet");
        add_code_address(row, type_method_at(type, i));
        add_method_name(row, type_method_at(type, i));
    }
}

void describe_dumpmt(Request *request)
{
    static const char *const levels[] = { "named only", "laid out", "complete" };
    bool lists_methods = request_flag(request, "-md");
    uintptr_t address = request->types.count ? (uintptr_t)request->types.items[0] : 0;
    if (!address && !request_evaluate(request, request->words.count ? request->words.items[0] : "", &address))
        return;
    Type *type = (Type *)address;
    if (!is_type(type))
        return (void)request_fail(request, "0x%lx is not a MethodTable.", address);
    add_type(request->reply, type);
    json_add_text(request->reply, "State", levels[type->level]);
    if (type->parent) {
        json_add_type(request->reply, "Parent", type->parent);
        json_add_address(request->reply, "ParentMethodTable", type->parent);
    }
    if (type->level >= LEVEL_LAID_OUT) {
        json_add_number(request->reply, "BaseSize", type->base_size);
        json_add_number(request->reply, "ComponentSize",
                        type->flags & TYPE_HAS_COMPONENT_SIZE ? type_component_size(type) : 0);
        json_add(request->reply, "HasReferences", json_object_new_boolean(type_has_references(type)));
    }
    if (type->level == LEVEL_COMPLETE && !type_is_descriptor(type))
        json_add_number(request->reply, "VtableSlots", type_slot_count(type));
    if (lists_methods)
        list_methods(json_add_list(request->reply, "Methods"), type);
}

void describe_lm(Request *request)
{
    size_t count = cloister_list_modules(NULL, 0);
    CloisterModuleInfo *modules = NEW_ARRAY(&request->arena, CloisterModuleInfo, count);
    cloister_list_modules(modules, count);
    Table files = { 0 };
    for (const Module *module = binder_first_module(); module; module = module->next)
        table_add(&files, &request->arena, hash_pointer(0, module->file->bytes.data), module->file);
    json_object *list = json_add_list(request->reply, "Modules");
    while (count--) {
        json_object *row = json_add_row(list);
        json_add_address(row, "Start", modules[count].base);
        json_add_number(row, "Size", (int64_t)modules[count].size);
        json_add_text(row, "Kind", modules[count].is_managed ? "managed" : "native");
        json_add_text(row, "Name", modules[count].name);
        TableProbe probe = table_probe(&files, hash_pointer(0, modules[count].base));
        for (const ModuleFile *file; (file = table_next(&probe));)
            json_add_text(row, "Path", file->bytes.data == modules[count].base ? file->path : NULL);
    }
}
