// Machine code and IL.
#include "inspect/commands.h"
#include "types/resolve.h"
#include "vm/helpers.h"
#include "vm/precode.h"
#include <Zydis/Zydis.h>
#include <ctype.h>
#include <dlfcn.h>

static const char *name_of_cell(Arena *arena, const uint8_t *cell)
{
    for (Helper helper = 0; helper < HELPER_COUNT; helper++)
        if ((const void *)helper_slot(helper) == cell)
            return helper == HELPER_FIXUP ? "the fixup thunk" : helper_name(helper);
    const Method *method = (const Method *)(cell - offsetof(Method, precode_target));
    if (is_method(method))
        return arena_format(arena, "goes to %p, %s", method->precode_target,
                            method->precode_target == method->code_address ? "the compiled code"
                                                                           : "the next instruction");
    return is_method(cell) ? method_display_name((const Method *)cell)
           : is_type(cell) ? type_display_name((const Type *)cell)
                           : NULL;
}

// Calls go through a method's entry, which is the first word of its descriptor.
static const char *name_of_target(Arena *arena, const ZydisDisassembledInstruction *it)
{
    const char *name = NULL;
    for (size_t i = 0; i < it->info.operand_count_visible && !name; i++) {
        const ZydisDecodedOperand *operand = &it->operands[i];
        if (operand->type == ZYDIS_OPERAND_TYPE_IMMEDIATE && !operand->imm.is_relative)
            name = name_of_cell(arena, (const uint8_t *)(operand->imm.value.u & ~(uint64_t)1));
        if (operand->type == ZYDIS_OPERAND_TYPE_MEMORY && !operand->mem.base && !operand->mem.index)
            name = name_of_cell(arena, (const uint8_t *)operand->mem.disp.value);
    }
    return name;
}

static void add_position(Request *request, json_object *row, const Code *code, const uint8_t *address,
                         const CodeSite **last)
{
    const CodeSite *site = code_site(code, address);
    InlineCursor at = inline_cursor(code, address);
    bool is_new =
        (!*last || site->il_offset != (*last)->il_offset || site->frame != (*last)->frame) && inline_next(&at);
    *last = site;
    json_add_text(row, "IL",
                  !is_new ? ""
                          : arena_format(&request->arena, "IL_%04x%s%s", at.il_offset, at.frame ? " in " : "",
                                         at.frame ? method_name(at.method) : ""));
}

static void disassemble(Request *request, const uint8_t *start, size_t size, const Code *code)
{
    // Loaded here, in the snapshot, so that no program pays for it.
    void *library = dlopen(ZYDIS_LIBRARY, RTLD_LAZY);
    __typeof__(ZydisDisassembleIntel) *decode = library ? dlsym(library, "ZydisDisassembleIntel") : NULL;
    if (!decode)
        return (void)request_fail(request, "Disassembly needs %s, which is not installed.", ZYDIS_LIBRARY);
    json_object *list = json_add_list(request->reply, "Instructions");
    const CodeSite *site = NULL;
    ZydisDisassembledInstruction it;
    for (const uint8_t *at = start, *end = start + size;
         at < end && ZYAN_SUCCESS(decode(ZYDIS_MACHINE_MODE_LONG_64, (uintptr_t)at, at, (size_t)(end - at), &it));
         at += it.info.length) {
        json_object *row = json_add_row(list);
        SCOPED_TEXT(text);
        for (const char *next = it.text; *next; next++) { // without the zeros that pad an address
            text_format(&text, "%c", tolower(*next));
            while (text_starts_with(text.chars + text.length - min_size(text.length, 2), "0x") && next[1] == '0' &&
                   isxdigit(next[2]))
                next++;
        }
        json_add_address(row, "Address", at);
        if (code)
            add_position(request, row, code, at, &site);
        json_add_text(row, "Instruction", text.chars);
        json_add_text(row, "Target", name_of_target(&request->arena, &it));
    }
}

void describe_u(Request *request)
{
    uintptr_t address = request->methods.count || request->types.count ? (uintptr_t)request_method(request) : 0;
    if (request->has_failed || (!address && !request_evaluate(request, request->words.items[0], &address)))
        return;
    const Method *method = (const Method *)address;
    const void *place = !is_method(method) ? (void *)address : method->code_address ?: address32_pointer(method->precode);
    const Code *code = code_find(place);
    if (!(method = code ? code->method : precode_owner(place)))
        return (void)request_fail(request, "0x%lx is neither code nor a method that has any.", address);
    json_add_text(request->reply, code ? "Code of" : "Precode of", method_display_name(method));
    disassemble(request, code ? code->start : address32_pointer(method->precode), code ? code->size : PRECODE_SIZE,
                code);
}

static const char *name_of_opcode(Arena *arena, IlOpcode opcode)
{
#define AS_NEXT(name, size) [IL_##name] = #name,
#define AS_GIVEN(name, code, size) AS_NEXT(name, size)
    static const char *const names[] = { IL_OPCODES(AS_NEXT, AS_GIVEN) };
    char *name = arena_copy_text(arena, names[opcode]);
    for (char *next = name; *next; next++)
        *next = *next == '_' ? '.' : (char)tolower(*next);
    return name;
}

static const char *name_of_token(Arena *arena, Method *method, Token token)
{
    Error ignored;
    Module *module = method_module(method);
    Generics generics = method_generics(method);
    const void *found = NULL;
    if (token_table(token) == TABLE_USER_STRING) {
        Bytes units = md_user_string(module_md(module), token);
        SCOPED_TEXT(text);
        text_add_utf16(&text, arena_copy(arena, units.data, units.size), units.size / sizeof(char16_t));
        return arena_format(arena, "\"%s\"", text_string(&text));
    }
    if (token_is_field(module, token) && (found = resolve_field(module, token, generics, &ignored)))
        return arena_join(arena, type_display_name(((const Field *)found)->owner), ".", field_name(found));
    if ((found = resolve_method(module, token, generics, &ignored)))
        return method_display_name(found);
    return (found = resolve_type(module, token, generics, &ignored)) ? type_display_name(found)
                                                                     : arena_format(arena, "0x%08x", token);
}

static const char *describe_operand(Arena *arena, Method *method, Bytes code, const IlInstruction *it)
{
    union {
        int64_t bits;
        float single;
        double real;
    } number = { it->operand };
    SCOPED_TEXT(text);
    for (uint32_t i = 0; it->opcode == IL_SWITCH && i < it->operand; i++)
        text_format(&text, "%sIL_%04lx", i ? ", " : "", il_switch_target(code, it, i));
    return it->opcode == IL_SWITCH      ? arena_copy_text(arena, text_string(&text))
           : il_is_branch(it->opcode)   ? arena_format(arena, "IL_%04lx", it->operand)
           : it->opcode == IL_LDC_R4    ? arena_format(arena, "%.9g", number.single)
           : it->opcode == IL_LDC_R8    ? arena_format(arena, "%.17g", number.real)
           : il_takes_token(it->opcode) ? name_of_token(arena, method, (Token)it->operand)
                                        : arena_format(arena, "%ld", it->operand);
}

void describe_dumpil(Request *request)
{
    static const char *const clause_kinds[] = { "catch", "filter", "finally", "", "fault" };
    Arena *arena = &request->arena;
    Method *method = request_method(request);
    IlBody body;
    if (!method)
        return;
    if (!method_has_il(method) ||
        !il_read_body(
            module_bytes_from(method_module(method), md_get(type_md(method->owner), COL_METHOD_RVA, method->token)),
            arena, &body))
        return (void)request_fail(request, "%s has no IL in its assembly.", method_display_name(method));
    json_add_text(request->reply, "IL of", method_display_name(method));
    json_object *list = json_add_list(request->reply, "Instructions");
    IlInstruction it;
    for (uint32_t offset = 0; il_decode(body.code, offset, &it); offset = it.next) {
        const uint8_t *bytes = body.code.data + offset; // the decoder gives only the general form
        IlOpcode written = *bytes == IL_TWO_BYTE_PREFIX ? IL_ARGLIST + bytes[1] : *bytes;
        json_object *row = json_add_row(list);
        json_add_text(row, "Offset", arena_format(arena, "IL_%04x", offset));
        json_add_text(row, "Opcode", name_of_opcode(arena, written));
        json_add_text(row, "Operand", il_operand_size(written) ? describe_operand(arena, method, body.code, &it) : "");
    }
    list = body.clause_count ? json_add_list(request->reply, "Handlers") : NULL;
    for (const IlClause *clause = body.clauses; clause < body.clauses + body.clause_count; clause++) {
        json_object *row = json_add_row(list);
        json_add_text(
            row, "Try",
            arena_format(arena, "IL_%04x to IL_%04x", clause->try_start, clause->try_start + clause->try_length));
        json_add_text(row, "Kind", clause_kinds[clause->kind % COUNT_OF(clause_kinds)]);
        json_add_text(row, "Handler",
                      arena_format(arena, "IL_%04x to IL_%04x", clause->handler_start,
                                   clause->handler_start + clause->handler_length));
    }
}
