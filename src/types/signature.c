// Reads the types and method signatures in signature blobs (ECMA-335 II.23.2).
#include "types/known.h"
#include "types/resolve.h"

static void *malformed(SignatureReader *reader)
{
    return FAIL(reader->err, ERROR_BAD_IMAGE, "A signature in assembly '%s' is malformed.",
                module_name(reader->module));
}

static Type *read_handle(SignatureReader *reader)
{
    // Only the class library's own emitter writes addresses into signatures, never a file.
    const Metadata *md = module_md(reader->module);
    if ((uintptr_t)reader->blob.next - (uintptr_t)md->whole.data < md->whole.size)
        return malformed(reader);
    Type *type = (Type *)(blob_fixed(&reader->blob, sizeof(void *)) & ~(uint64_t)7);
    return space_contains(REGION_SAVED, type) ? type : malformed(reader);
}

static Type *read_instantiation(SignatureReader *reader)
{
    enum { MAX_ARGUMENTS = 4096 };
    Type *definition = signature_read_type(reader);
    if (!definition)
        return NULL;
    uint32_t count = blob_uint(&reader->blob);
    if (!count || count > MAX_ARGUMENTS)
        return malformed(reader);
    Type *arguments[count];
    for (uint32_t i = 0; i < count; i++)
        if (!(arguments[i] = signature_read_type(reader)))
            return NULL;
    return type_instantiate(definition, (TypeList){ arguments, count }, reader->err);
}

static Type *read_with_element(SignatureReader *reader, ElementType kind)
{
    Type *element = signature_read_type(reader);
    if (!element)
        return NULL;
    if (type_is_byref(element))
        return malformed(reader);
    if (kind != ELEMENT_ARRAY)
        return kind == ELEMENT_PTR     ? type_pointer_to(element)
               : kind == ELEMENT_BYREF ? type_byref_to(element)
                                       : type_vector_of(element);
    uint32_t rank = blob_array_rank(&reader->blob);
    return rank && rank <= ARRAY_MAX_RANK ? type_array_of(element, rank) : malformed(reader);
}

static Type *read_function_pointer(SignatureReader *reader)
{
    Arena scratch = { 0 };
    Signature *signature = signature_read(reader, &scratch);
    Type *type = signature ? type_function_pointer(signature) : NULL;
    arena_release(&scratch);
    return type;
}

Type *signature_read_type(SignatureReader *reader)
{
    if (!os_stack_has_room())
        return malformed(reader);
    blob_skip_modifiers(&reader->blob);
    ElementType element = blob_byte(&reader->blob);
    switch (element) {
    case ELEMENT_CLASS:
    case ELEMENT_VALUETYPE:
        return resolve_type(reader->module, blob_type_token(&reader->blob), reader->generics, reader->err);
    case ELEMENT_VAR:
    case ELEMENT_MVAR: {
        TypeList list = element == ELEMENT_VAR ? reader->generics.type : reader->generics.method;
        uint32_t index = blob_uint(&reader->blob);
        return index < list.count ? list.items[index] : malformed(reader);
    }
    case ELEMENT_GENERICINST:
        return read_instantiation(reader);
    case ELEMENT_PTR:
    case ELEMENT_BYREF:
    case ELEMENT_SZARRAY:
    case ELEMENT_ARRAY:
        return read_with_element(reader, element);
    case ELEMENT_FNPTR:
        return read_function_pointer(reader);
    case ELEMENT_PINNED: // means nothing outside a local, but .NET lets it pass
        return signature_read_type(reader);
    case ELEMENT_INTERNAL:
        return read_handle(reader);
    default: {
        Type *type = known_element_type(element);
        return type ? type : malformed(reader);
    }
    }
}

bool signature_read_modifier(SignatureReader *reader, Type **out, bool *is_required)
{
    *out = NULL;
    uint8_t element = blob_peek(&reader->blob);
    if (element != ELEMENT_CMOD_OPT && element != ELEMENT_CMOD_REQD && element != ELEMENT_CMOD_INTERNAL)
        return true;
    blob_byte(&reader->blob);
    *is_required = element == ELEMENT_CMOD_INTERNAL ? blob_byte(&reader->blob) : element == ELEMENT_CMOD_REQD;
    *out = element == ELEMENT_CMOD_INTERNAL
               ? read_handle(reader)
               : resolve_type(reader->module, blob_type_token(&reader->blob), reader->generics, reader->err);
    return *out;
}

static Signature *read_after_header(SignatureReader *reader, SignatureHeader header, void *memory)
{
    Signature *signature = signature_init(memory, header.convention, NULL, NULL, header.param_count);
    for (bool is_required; (header.convention & SIG_KIND_MASK) == SIG_UNMANAGED;) {
        Type *modifier;
        if (!signature_read_modifier(reader, &modifier, &is_required))
            return NULL;
        if (!modifier)
            break;
        signature->suppresses_transition |= text_equal(type_name(modifier).name, "CallConvSuppressGCTransition");
    }
    if (!(signature->result = signature_read_type(reader)))
        return NULL;
    for (uint16_t i = 0; i < signature->count; i++) {
        if (blob_peek(&reader->blob) == ELEMENT_SENTINEL)
            blob_byte(&reader->blob);
        if (!(signature->params[i] = signature_read_type(reader)))
            return NULL;
        if (signature->params[i]->kind == ELEMENT_VOID)
            return malformed(reader);
    }
    return reader->blob.failed ? malformed(reader) : signature;
}

Signature *signature_read(SignatureReader *reader, Arena *arena)
{
    SignatureHeader header = blob_signature_header(&reader->blob);
    return read_after_header(reader, header, arena_alloc(arena, signature_size(header.param_count)));
}

Signature *signature_read_saved(SignatureReader *reader, const void *near)
{
    SignatureHeader header = blob_signature_header(&reader->blob);
    return read_after_header(reader, header, loader_alloc(near, signature_size(header.param_count)));
}

bool signature_read_locals(SignatureReader *reader, Arena *arena, MethodBody *out)
{
    SignatureHeader header = blob_signature_header(&reader->blob);
    if (header.convention != SIG_LOCALS || reader->blob.failed)
        return malformed(reader);
    out->local_count = header.param_count;
    out->locals = NEW_ARRAY(arena, Local, out->local_count);
    for (Local *local = out->locals; local < out->locals + out->local_count; local++) {
        blob_skip_modifiers(&reader->blob);
        local->is_pinned = blob_peek(&reader->blob) == ELEMENT_PINNED && blob_byte(&reader->blob);
        if (!(local->type = signature_read_type(reader)))
            return false;
    }
    return true;
}

static bool next_modifiers_match(SignatureReader *a, SignatureReader *b)
{
    for (;;) {
        Type *first, *second;
        bool first_required = false, second_required = false;
        if (!signature_read_modifier(a, &first, &first_required) ||
            !signature_read_modifier(b, &second, &second_required) || first != second ||
            first_required != second_required)
            return false;
        if (!first)
            return true;
    }
}

// Spares loading a type, and perhaps its assembly, only to find that it is another.
static bool next_names_differ(const SignatureReader *a, const SignatureReader *b)
{
    const char *names[2];
    for (size_t i = 0; i < COUNT_OF(names); i++) {
        SignatureReader reader = i ? *b : *a;
        uint8_t element = blob_byte(&reader.blob);
        if (element != ELEMENT_CLASS && element != ELEMENT_VALUETYPE)
            return false;
        names[i] = md_type_name(module_md(reader.module), blob_type_token(&reader.blob)).name;
    }
    return *names[0] && *names[1] && !text_equal(names[0], names[1]);
}

static bool next_types_match(SignatureReader *a, SignatureReader *b);

static bool next_lists_match(SignatureReader *a, SignatureReader *b, uint32_t count)
{
    for (; count; count--)
        if (!next_types_match(a, b))
            return false;
    return true;
}

// The two are compared part by part, because a Type keeps neither modifiers nor a function pointer's convention.
static bool next_types_match(SignatureReader *a, SignatureReader *b)
{
    if (!os_stack_has_room() || !next_modifiers_match(a, b) || next_names_differ(a, b))
        return false;
    switch (blob_peek(&a->blob) == blob_peek(&b->blob) ? blob_peek(&a->blob) : ELEMENT_END) {
    case ELEMENT_PTR:
    case ELEMENT_BYREF:
    case ELEMENT_SZARRAY:
        return blob_byte(&a->blob) == blob_byte(&b->blob) && next_types_match(a, b);
    case ELEMENT_ARRAY:
        return blob_byte(&a->blob) == blob_byte(&b->blob) && next_types_match(a, b) &&
               blob_array_rank(&a->blob) == blob_array_rank(&b->blob);
    case ELEMENT_GENERICINST: {
        if (blob_byte(&a->blob) != blob_byte(&b->blob) || !next_types_match(a, b))
            return false;
        uint32_t count = blob_uint(&a->blob);
        return count == blob_uint(&b->blob) && next_lists_match(a, b, count);
    }
    case ELEMENT_FNPTR: {
        blob_byte(&a->blob);
        blob_byte(&b->blob);
        SignatureHeader first = blob_signature_header(&a->blob), second = blob_signature_header(&b->blob);
        return first.convention == second.convention && first.param_count == second.param_count &&
               next_lists_match(a, b, first.param_count + 1);
    }
    default: {
        Type *type = signature_read_type(a);
        return type && type == signature_read_type(b);
    }
    }
}

// Spares loading the types of the many overloads that plainly differ.
static bool shapes_may_match(BlobReader a, BlobReader b, uint32_t count)
{
    for (; count; count--) {
        blob_skip_modifiers(&a);
        blob_skip_modifiers(&b);
        uint8_t first = blob_peek(&a), second = blob_peek(&b);
        bool is_flexible = first == ELEMENT_VAR || second == ELEMENT_VAR || first == ELEMENT_INTERNAL ||
                           second == ELEMENT_INTERNAL || first == ELEMENT_CLASS || second == ELEMENT_CLASS ||
                           first == ELEMENT_VALUETYPE || second == ELEMENT_VALUETYPE;
        if (first != second && !is_flexible)
            return false;
        blob_skip_type(&a);
        blob_skip_type(&b);
    }
    return true;
}

// The parameters that a vararg call site shares with the method's definition.
static uint32_t count_fixed_params(BlobReader reader, uint32_t count)
{
    blob_skip_type(&reader);
    uint32_t fixed = 0;
    for (; fixed < count && blob_peek(&reader) != ELEMENT_SENTINEL; fixed++)
        blob_skip_type(&reader);
    return fixed;
}

static SignatureHeader read_comparable_header(BlobReader *reader)
{
    if (blob_peek(reader) == SIG_FIELD)
        return (SignatureHeader){ .convention = blob_byte(reader) };
    SignatureHeader header = blob_signature_header(reader);
    if ((header.convention & SIG_KIND_MASK) == SIG_VARARG)
        header.param_count = count_fixed_params(*reader, header.param_count);
    return header;
}

bool signatures_match(SignatureReader a, SignatureReader b)
{
    if (a.module == b.module && blob_remaining(&a.blob) == blob_remaining(&b.blob) && blob_remaining(&a.blob) &&
        type_lists_equal(a.generics.type, b.generics.type) &&
        !memcmp(a.blob.next, b.blob.next, blob_remaining(&a.blob)))
        return true;
    SignatureHeader first = read_comparable_header(&a.blob), second = read_comparable_header(&b.blob);
    return first.convention == second.convention && first.generic_count == second.generic_count &&
           first.param_count == second.param_count && shapes_may_match(a.blob, b.blob, first.param_count + 1) &&
           next_lists_match(&a, &b, first.param_count + 1);
}

bool method_signatures_match(const Method *a, const Method *b)
{
    Error ignored;
    return signatures_match(signature_reader(method_module(a), method_signature_blob(a), method_generics(a), &ignored),
                            signature_reader(method_module(b), method_signature_blob(b),
                                             (Generics){ b->owner->arguments, a->arguments }, &ignored));
}
