#include "types/member.h"
#include "types/known.h"
#include "types/resolve.h"

Type *field_type(Field *field, Error *err)
{
    Type *type = OBSERVE(field->type);
    if (!type) {
        SignatureReader reader =
            signature_reader(field->owner->module, md_blob(type_md(field->owner), COL_FIELD_SIGNATURE, field->token),
                             type_generics(field->owner), err);
        blob_byte(&reader.blob);
        if (!(type = signature_read_type(&reader)))
            return NULL;
        PUBLISH(field->type, type);
    }
    return !type_is_value(type) || type_lay_out(type, err) ? type : NULL;
}

const void *field_data(Field *field, Error *err)
{
    Type *type = field_type(field, err);
    if (!type)
        return NULL;
    const Metadata *md = type_md(field->owner);
    Bytes bytes = module_bytes_from(field->owner->module,
                                    md_get(md, COL_FIELD_RVA_ADDRESS, md_find(md, COL_FIELD_RVA_FIELD, field->token)));
    if (bytes.size < type_value_size(type) || type_value_has_references(type))
        return FAIL(err, ERROR_BAD_IMAGE, "The data of field '%s' is missing or holds references.", field_name(field));
    return bytes.data;
}

Field *type_find_field(Type *type, const char *name)
{
    for (uint32_t i = 0; i < type->field_count; i++)
        if (text_equal(field_name(&type->fields[i]), name))
            return &type->fields[i];
    return NULL;
}

const char *method_name(const Method *method)
{
    return method->name ? method->name : md_string(type_md(method->owner), COL_METHOD_NAME, method->token);
}

bool method_is_constructor(const Method *method)
{
    return (method->attributes & METHOD_RT_SPECIAL_NAME) &&
           (text_equal(method_name(method), ".ctor") || text_equal(method_name(method), ".cctor"));
}

bool method_is_for_native_callers(const Method *method)
{
    return method->kind == METHOD_DEFINED && method_is_static(method) &&
           md_find_attribute(type_md(method->owner), method->token, "System.Runtime.InteropServices",
                             "UnmanagedCallersOnlyAttribute");
}

bool method_is_open(const Method *method)
{
    for (uint32_t i = 0; i < method->arguments.count; i++)
        if (method->arguments.items[i]->is_open)
            return true;
    return method->owner->is_open;
}

Bytes method_signature_blob(const Method *method)
{
    return md_blob(type_md(method->owner), COL_METHOD_SIGNATURE, method->token);
}

Signature *method_signature(Method *method, Error *err)
{
    Signature *signature = OBSERVE(method->signature);
    if (signature)
        return signature;
    SignatureReader reader =
        signature_reader(method_module(method), method_signature_blob(method), method_generics(method), err);
    if (!(signature = signature_read_saved(&reader, method)))
        return NULL;
    if (signature_has_this(signature) == method_is_static(method))
        return FAIL(err, ERROR_BAD_IMAGE, "The signature of '%s' disagrees with its static flag.",
                    method_display_name(method));
    Signature *first = NULL;
    return __atomic_compare_exchange_n(&method->signature, &first, signature, false, __ATOMIC_ACQ_REL, __ATOMIC_ACQUIRE)
               ? signature
               : first;
}

bool method_has_il(const Method *method)
{
    return method->kind == METHOD_DEFINED && md_get(type_md(method->owner), COL_METHOD_RVA, method->token) &&
           !(method->impl_attributes & IMPL_CODE_TYPE_MASK);
}

bool method_read_body(Method *method, Arena *arena, MethodBody *out, Error *err)
{
    Module *module = method_module(method);
    const Metadata *md = module_md(module);
    *out = (MethodBody){ 0 };
    if (!method_has_il(method) ||
        !il_read_body(module_bytes_from(module, md_get(md, COL_METHOD_RVA, method->token)), arena, &out->il))
        return error_set(err, ERROR_BAD_IMAGE, "Method '%s' has no valid IL body.", method_display_name(method));
    if (!token_row(out->il.locals))
        return true;
    SignatureReader reader =
        signature_reader(module, md_blob(md, COL_SIGNATURE_BLOB, out->il.locals), method_generics(method), err);
    return signature_read_locals(&reader, arena, out);
}

Method *method_new_synthetic(const void *near, MethodKind kind, Type *owner, const char *name, Signature *signature)
{
    Method *method = LOADER_NEW(near, Method);
    method->kind = kind;
    method->owner = owner;
    method->definition = method;
    method->name = loader_copy(near, name, strlen(name) + 1);
    method->signature = signature;
    method->token = token_make(TABLE_METHOD, 0);
    method->attributes = ACCESS_PUBLIC | (signature_has_this(signature) ? 0 : METHOD_STATIC);
    return method;
}

// Get, Set and Address come first, then the constructors: for a vector, one for each level of nested vectors; for a
// general array, one that takes lengths and one that takes lower bounds too.
enum { ARRAY_ACCESSORS = 3 };

static uint32_t array_method_count(const Type *type)
{
    uint32_t count = type->kind == ELEMENT_ARRAY ? 2 : 0;
    for (; type->kind == ELEMENT_SZARRAY; type = type->element)
        count++;
    return ARRAY_ACCESSORS + count;
}

static Method *array_method_new(Type *type, uint32_t index)
{
    static const char *const names[] = { "Get", "Set", "Address", ".ctor" };
    MethodKind kind = METHOD_ARRAY_GET + min_size(index, ARRAY_ACCESSORS);
    uint32_t indices = kind == METHOD_ARRAY_CONSTRUCTOR ? type->rank * (index - ARRAY_ACCESSORS + 1) : type->rank;
    Type *result = kind == METHOD_ARRAY_GET       ? type->element
                   : kind == METHOD_ARRAY_ADDRESS ? type_byref_to(type->element)
                                                  : known_type(KNOWN_VOID);
    Signature *signature = signature_new(type, SIG_HAS_THIS, result, NULL, indices + (kind == METHOD_ARRAY_SET));
    for (uint32_t i = 0; i < signature->count; i++)
        signature->params[i] = i < indices ? known_type(KNOWN_INT32) : type->element;
    Method *method = method_new_synthetic(type, kind, type, names[kind - METHOD_ARRAY_GET], signature);
    if (kind == METHOD_ARRAY_CONSTRUCTOR)
        method->attributes |= METHOD_RT_SPECIAL_NAME;
    return method;
}

static Method *defined_method_new(Type *type, uint32_t index)
{
    const Metadata *md = type_md(type);
    Method *method = LOADER_NEW(type, Method);
    method->owner = type;
    method->definition = method;
    method->token = md_list_at(md_list(md, COL_TYPE_DEF_METHODS, type->token), index);
    method->attributes = (uint16_t)md_get(md, COL_METHOD_FLAGS, method->token);
    method->impl_attributes = (uint16_t)md_get(md, COL_METHOD_IMPL_FLAGS, method->token);
    Bytes blob = method_signature_blob(method);
    if (blob.size && (blob.data[0] & SIG_GENERIC))
        method->arguments = generic_parameters(type->module, method->token);
    return method;
}

uint32_t type_method_count(Type *type)
{
    if (type_is_descriptor(type))
        return 0;
    return type_is_array(type) ? array_method_count(type)
                               : md_list(type_md(type), COL_TYPE_DEF_METHODS, type->token).count;
}

Method *type_method_at(Type *type, uint32_t index)
{
    LOADER_LOCKED;
    if (index >= type->method_count) { // only a type under construction gains methods
        uint32_t count = type_method_count(type);
        Address32 *methods = LOADER_NEW_ARRAY(type, Address32, count);
        if (type->method_count)
            memcpy(methods, type->methods, type->method_count * sizeof *methods);
        type->methods = methods;
        type->method_count = count;
    }
    if (!type->methods[index]) {
        Method *method = type_is_array(type) ? array_method_new(type, index) : defined_method_new(type, index);
        method->index = index;
        type->methods[index] = address32(method);
    }
    return address32_pointer(type->methods[index]);
}

Method *type_find_method(Type *type, const char *name, int param_count)
{
    const Metadata *md = type_md(type);
    MdList list = md_list(md, COL_TYPE_DEF_METHODS, type->token);
    for (uint32_t i = 0; i < list.count; i++) {
        Token token = md_list_at(list, i);
        if (!text_equal(md_string(md, COL_METHOD_NAME, token), name))
            continue;
        BlobReader reader = blob_reader(md_blob(md, COL_METHOD_SIGNATURE, token));
        if (param_count < 0 || blob_signature_header(&reader).param_count == (uint32_t)param_count)
            return type_method_at(type, i);
    }
    return NULL;
}

Method *type_default_constructor(Type *type) { return type_find_method(type, ".ctor", 0); }

static Method *intern_instantiation(Method *definition, TypeList arguments)
{
    if (type_lists_equal(definition->arguments, arguments))
        return definition;
    LOADER_LOCKED;
    const void *near = type_list_youngest(definition, arguments);
    Table *instantiated_methods = &loader_heap(near)->instantiated_methods;
    uint32_t hash = type_list_hash(address32(definition), arguments);
    TableProbe probe = table_probe(instantiated_methods, hash);
    for (Method *method; (method = table_next(&probe));)
        if (method->definition == definition && type_lists_equal(method->arguments, arguments))
            return method;
    Method *method = LOADER_NEW(near, Method);
    *method = (Method){ .owner = definition->owner,
                        .definition = definition,
                        .arguments = type_list_save(near, arguments),
                        .token = definition->token,
                        .index = definition->index,
                        .attributes = definition->attributes,
                        .impl_attributes = definition->impl_attributes };
    table_add(instantiated_methods, loader_arena(near), hash, method);
    return method;
}

Method *method_instantiate(Method *definition, TypeList arguments, Error *err)
{
    if (definition->arguments.count != arguments.count)
        return FAIL(err, ERROR_BAD_IMAGE, "Method '%s' was given the wrong number of generic arguments.",
                    method_display_name(definition));
    return intern_instantiation(definition->definition, arguments);
}

Method *method_on(Type *owner, Method *method)
{
    if (owner == method->owner)
        return method;
    Method *definition = type_method_at(owner, method->index);
    return method->definition == method ? definition : intern_instantiation(definition, method->arguments);
}

Method *method_twin(Method *method, Signature *signature)
{
    LOADER_LOCKED;
    if (!method->twin) {
        Method *twin = LOADER_NEW(method, Method);
        *twin = (Method){ .owner = method->owner,
                          .definition = method->definition,
                          .arguments = method->arguments,
                          .signature = signature ? signature_save(method, signature) : NULL,
                          .token = method->token,
                          .index = method->index,
                          .attributes = method->attributes & ~METHOD_VIRTUAL,
                          .impl_attributes = method->impl_attributes & ~(IMPL_SYNCHRONIZED | IMPL_ASYNC),
                          .is_twin = true,
                          .is_async_body = method->impl_attributes & IMPL_ASYNC,
                          .twin = address32(method) };
        method->twin = address32(twin);
    }
    return address32_pointer(method->twin);
}
