// DynamicMethod. Its IL and operands live in a managed resolver, and are copied out once, before it is compiled.
#include "corelib/icall.h"
#include "types/resolve.h"
#include "vm/collectible.h"

// Each step returns false with `err` set.
typedef struct {
    Method *method;
    Object *resolver;
    IlBuilder il;
    Error *err;
} Reader;

static void need_types_of(const void *user, const Signature *signature)
{
    for (uint32_t i = 0; i <= signature->count; i++)
        loader_add_need(user, i < signature->count ? signature->params[i] : signature->result);
}

static void create(ModuleArgument module, const char *name, const uint8_t *blob, int32_t size, Object **resolver,
                   Object **out)
{
    Error err;
    SignatureReader reader = signature_reader(module.module, (Bytes){ blob, (size_t)size }, (Generics){ 0 }, &err);
    LoaderHeap *heap = collectible_for_dynamic_method();
    Signature *signature = signature_read_saved(&reader, heap);
    Type *owner = signature ? type_from_definition(module.module, token_make(TABLE_TYPE_DEF, 1), &err) : NULL;
    if (!OR_THROW(owner && type_complete(owner, &err), &err))
        return;
    Method *method = method_new_synthetic(heap, METHOD_DYNAMIC, owner, name, signature);
    loader_add_need(heap, owner);
    need_types_of(heap, signature);
    // The slot is a weak handle. The other keeps the resolver until it has been read.
    *(Handle **)domain_slot(slot_for_word(&method->object_slot)) =
        collectible_adopt_handle(heap, handle_new(domain_current()->heap, HANDLE_WEAK_TRACKING, *resolver));
    domain_slot_fill(method->resolver_slot = slot_new_reference(heap), *resolver);
    object_header(*resolver)->bits |= HEADER_FINALIZER_SUPPRESSED; // which is there only to free the method
    give(out, method_handle_object(method));
}

static Object *resolver_of(const Method *method) { return (*(Handle **)domain_slot(method->object_slot))->target; }

static bool ask(Reader *r, const char *name, Arguments arguments, void *result)
{
    arguments.items[0] = r->resolver;
    return call_virtual(type_find_method(LIBRARY_TYPE("System", "Resolver"), name, -1), arguments, result, r->err);
}

static Bytes bytes_of(const Array *array) { return array ? (Bytes){ array->data, array->length } : (Bytes){ 0 }; }
static SignatureReader reader_of(const Reader *r, const Array *blob)
{
    return signature_reader(method_module(r->method), bytes_of(blob), (Generics){ 0 }, r->err);
}

static bool convert_string(Reader *r, Token *token)
{
    Object *string;
    Slot slot = slot_new_reference(r->method);
    if (!ask(r, "GetStringLiteral", ARGUMENTS(NULL, INTEGER_ARGUMENT(*token)), &string))
        return false;
    if (!string)
        return error_set(r->err, ERROR_INVALID_PROGRAM, "Dynamic method '%s' loads a string that does not exist.",
                         r->method->name);
    domain_slot_fill(slot, string_intern((String *)string, false) ?: (String *)string);
    *token = il_operand(&r->il, TABLE_USER_STRING, address32_pointer(slot));
    return true;
}

static bool convert_signature(Reader *r, Token *token)
{
    Array *blob;
    if (!ask(r, "ResolveSignature", ARGUMENTS(NULL, INTEGER_ARGUMENT(*token), INTEGER_ARGUMENT(false)), &blob))
        return false;
    SignatureReader reader = reader_of(r, blob);
    Signature *signature = signature_read_saved(&reader, r->method);
    *token = il_operand(&r->il, TABLE_SIGNATURE, signature);
    if (signature)
        need_types_of(r->method, signature);
    return signature;
}

static bool convert_member(Reader *r, Token *token)
{
    TypeHandle type;
    Method *method;
    Field *field;
    if (!ask(r, "ResolveToken", ARGUMENTS(NULL, INTEGER_ARGUMENT(*token), &type, &method, &field), NULL))
        return false;
    if (!type && !method && !field)
        return error_set(r->err, ERROR_INVALID_PROGRAM, "Dynamic method '%s' has an operand that names nothing.",
                         r->method->name);
    loader_add_need(r->method, method ? (void *)method : field ? (void *)field : type_from_handle(type));
    *token = method  ? il_operand(&r->il, TABLE_METHOD, method)
             : field ? il_operand(&r->il, TABLE_FIELD, field)
                     : il_operand(&r->il, TABLE_TYPE_DEF, type_from_handle(type));
    return true;
}

// What does not decode is left for the compiler to report.
static bool convert_code(Reader *r, Bytes code)
{
    r->il.code.items = arena_copy(&r->il.arena, code.data, code.size);
    r->il.code.count = (uint32_t)code.size;
    IlInstruction it;
    for (uint32_t offset = 0; il_decode(code, offset, &it); offset = it.next) {
        Token token = (Token)it.operand;
        if (!il_takes_token(it.opcode))
            continue;
        if (!(it.opcode == IL_LDSTR   ? convert_string
              : it.opcode == IL_CALLI ? convert_signature
                                      : convert_member)(r, &token))
            return false;
        write_u32(r->il.code.items + it.next - sizeof token, token);
    }
    return true;
}

static bool convert_clauses(Reader *r, uint32_t count)
{
    Array *raw;
    IlBody body = { .clauses = NEW_ARRAY(&r->il.arena, IlClause, count), .clause_count = count };
    if (!ask(r, "GetRawEHInfo", NO_ARGUMENTS, &raw))
        return false;
    if (count && raw && !il_read_clauses(bytes_of(raw), &r->il.arena, &body))
        return error_set(r->err, ERROR_INVALID_PROGRAM, "Dynamic method '%s' has malformed handlers.", r->method->name);
    for (uint32_t i = 0; i < body.clause_count; i++) {
        IlClause *clause = &body.clauses[i];
        if ((!raw && !ask(r, "GetEHInfo", ARGUMENTS(NULL, INTEGER_ARGUMENT(i), clause), NULL)) ||
            (clause->kind == CLAUSE_CATCH && !convert_member(r, &clause->catch_type)))
            return false;
        VECTOR_PUSH(&r->il.arena, r->il.clauses, *clause);
    }
    return true;
}

static bool convert(Reader *r)
{
    Array *code, *locals;
    uint32_t stack_size, init_locals, clause_count;
    if (!ask(r, "GetCodeInfo", ARGUMENTS(NULL, &stack_size, &init_locals, &clause_count), &code) ||
        !ask(r, "GetLocalsSignature", NO_ARGUMENTS, &locals))
        return false;
    MethodBody body = { 0 };
    SignatureReader reader = reader_of(r, locals);
    if (bytes_of(locals).size && !signature_read_locals(&reader, &r->il.arena, &body))
        return false;
    for (uint32_t i = 0; i < body.local_count; i++)
        loader_add_need(r->method, body.locals[i].type),
            il_local(&r->il, body.locals[i].type, body.locals[i].is_pinned);
    return convert_code(r, bytes_of(code)) && convert_clauses(r, clause_count);
}

bool dynamic_method_generate(Method *method, Error *err)
{
    Reader r = { .method = method, .resolver = resolver_of(method), .il.near = method, .err = err };
    if (OBSERVE(method->body))
        return true;
    if (!convert(&r))
        return il_discard(&r.il), false;
    PUBLISH(method->body, il_finish(&r.il));
    PUBLISH(*(Object **)domain_slot(method->resolver_slot), NULL);
    return true;
}

const Icall dynamic_method_icalls[] = {
    QCALL("ModuleHandle_GetDynamicMethod", create),
    ICALL("RuntimeMethodHandle", "GetResolver", resolver_of),
    END_OF_ROWS,
};
