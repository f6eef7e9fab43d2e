// Decodes the values of custom attributes (ECMA-335 II.23.3).
#include "corelib/icall.h"
#include "metadata/blob.h"
#include <ctype.h>
#include <md5.h>

enum { PROLOG = 1, ENCODED_TYPE = 0x50, ENCODED_BOXED, NAMED_FIELD = 0x53, NAMED_PROPERTY, ENCODED_ENUM };

// Each step leaves an exception pending on failure.
typedef struct {
    BlobReader blob;
    Module *module;
} Decoder;

static void *malformed(void)
{
    return throw_new(ERROR_CUSTOM_ATTRIBUTE_FORMAT, "Binary format of the specified custom attribute was invalid.");
}
static Type *type_type(void) { return LIBRARY_TYPE("System", "Type"); }

static Type *read_type_name(Decoder *d, Bytes name)
{
    Error err;
    return OR_THROW(parse_type_name(d->module, name, NULL, &err), &err);
}

static Type *read_encoded_type(Decoder *d)
{
    uint8_t tag = blob_byte(&d->blob);
    if (tag == ELEMENT_SZARRAY) {
        Type *element = blob_peek(&d->blob) == ELEMENT_SZARRAY ? malformed() : read_encoded_type(d);
        return element ? type_vector_of(element) : NULL;
    }
    if (tag == ENCODED_ENUM)
        return read_type_name(d, blob_string(&d->blob));
    return tag == ENCODED_TYPE                               ? type_type()
           : tag == ENCODED_BOXED                            ? known_type(KNOWN_OBJECT)
           : tag >= ELEMENT_BOOLEAN && tag <= ELEMENT_STRING ? known_element_type(tag)
                                                             : malformed();
}

static Object *read_value(Decoder *d, Type *type);

static Object *read_array(Decoder *d, Type *element)
{
    uint32_t length = (uint32_t)blob_fixed(&d->blob, 4);
    Array *array = length == UINT32_MAX                ? NULL
                   : length > blob_remaining(&d->blob) ? malformed()
                                                       : array_of(element, length);
    for (size_t i = 0; array && i < length && !exception_is_pending(); i++)
        object_unbox_into(array->data + i * type_component_size(array->type), element, read_value(d, element));
    return (Object *)array;
}

// A value type's value comes boxed.
static Object *read_value(Decoder *d, Type *type)
{
    Error err;
    if (!OR_THROW(type_complete(type, &err), &err))
        return NULL;
    if (type == known_type(KNOWN_OBJECT))
        return !os_stack_has_room() ? malformed() : (type = read_encoded_type(d)) ? read_value(d, type) : NULL;
    if (type->kind == ELEMENT_SZARRAY)
        return read_array(d, type->element);
    if (type == known_type(KNOWN_STRING) || type == type_type()) {
        Bytes text = blob_string(&d->blob);
        if (d->blob.failed || !text.data)
            return d->blob.failed ? malformed() : NULL;
        return type != type_type()                ? (Object *)string_from_bytes(text)
               : (type = read_type_name(d, text)) ? type_object(type)
                                                  : NULL;
    }
    if (!type_is_value(type) || type->primitive == ELEMENT_VALUETYPE)
        return malformed();
    uint64_t bits = blob_fixed(&d->blob, type->data_size);
    return d->blob.failed ? malformed() : object_box(type, &bits);
}

static Decoder decoder(Module *module, const uint8_t *start, const uint8_t *end)
{
    return (Decoder){ blob_reader((Bytes){ start, (size_t)(end - start) }), module };
}

static void create_instance(ModuleArgument module, Object **type, Object **info, const uint8_t **cursor,
                            const uint8_t *end, int32_t *named_count, Object **out)
{
    Error err;
    Decoder d = decoder(module.module, *cursor, end);
    Method *constructor = method_on(type_from_object(*type), method_of_info(*info));
    Signature *signature = OR_THROW(method_signature(constructor, &err), &err);
    if (!signature || (blob_remaining(&d.blob) && blob_fixed(&d.blob, 2) != PROLOG && !malformed()))
        return;
    Object *values[signature->count + 1];
    void *arguments[signature->count + 1];
    for (uint32_t i = 0; i < signature->count; i++) {
        values[i] = read_value(&d, signature->params[i]);
        if (exception_is_pending())
            return;
        arguments[i] = type_is_value(signature->params[i]) ? (void *)object_data(values[i]) : &values[i];
    }
    *named_count = blob_remaining(&d.blob) ? (int32_t)blob_fixed(&d.blob, 2) : 0;
    *cursor = d.blob.next;
    Method *stub = invoke_stub(constructor, true, &err);
    OR_THROW(stub && call_managed(stub, ARGUMENTS(NULL, arguments), out, &err), &err);
}

static void read_named_argument(ModuleArgument module, const uint8_t **cursor, const uint8_t *end, Object **name,
                                Bool *is_property, Object **type_out, Object **value)
{
    Decoder d = decoder(module.module, *cursor, end);
    uint8_t kind = blob_byte(&d.blob);
    Type *type = kind == NAMED_FIELD || kind == NAMED_PROPERTY ? read_encoded_type(&d) : malformed();
    if (!type)
        return;
    *is_property = kind == NAMED_PROPERTY;
    give(name, string_from_bytes(blob_string(&d.blob)));
    give(value, read_value(&d, type));
    if (!exception_is_pending())
        give(type_out, type_object(type));
    *cursor = d.blob.next;
}

static Bool parse_usage(const uint8_t *data, int32_t size, uint32_t *targets, Bool *allows_multiple, Bool *is_inherited)
{
    BlobReader blob = blob_reader((Bytes){ data, (size_t)size });
    *targets = (uint32_t)(blob_fixed(&blob, 6) >> 16);
    *allows_multiple = false;
    *is_inherited = true;
    for (uint64_t named = blob_fixed(&blob, 2); named && !blob.failed; named--) {
        blob_take(&blob, 2);
        Bytes name = blob_string(&blob);
        *(name.size && name.data[0] == 'A' ? allows_multiple : is_inherited) = blob_byte(&blob);
    }
    return !blob.failed;
}

static void digest_as_utf16(MD5_CTX *md5, const Text *text)
{
    char16_t *units = memory_new((text->length + 1) * sizeof *units);
    MD5Update(md5, (const uint8_t *)units, utf8_to_utf16(text_string(text), text->length, units) * sizeof *units);
    free(units);
}

// What COM would know the assembly's type library by.
static void digest_library(MD5_CTX *md5, AssemblyName assembly)
{
    static const char label[] = "TypeLib";
    SCOPED_TEXT(name);
    text_add(&name, assembly.name);
    for (char *next = name.chars; next && *next; next++)
        *next = (char)(*next == '.' || *next == ' ' ? '_' : tolower((uint8_t)*next));
    digest_as_utf16(md5, &name);
    MD5Update(md5, (const uint8_t *)label, strlen(label));
    const uint16_t *parts = assembly.version, version[] = { parts[0], parts[0], parts[2], parts[3], parts[1] };
    MD5Update(md5, (const uint8_t *)version, sizeof version - (parts[1] ? 0 : sizeof *version));
    if (assembly.key.size)
        MD5Update(md5, assembly.key.data, assembly.key.size);
    if ((strlen(label) + assembly.key.size) % sizeof(char16_t))
        MD5Update(md5, &(uint8_t){ 0 }, 1);
}

// A name-based GUID (RFC 4122, version 3), the same as .NET's except for an interface.
static void derive_guid(const Type *type, uint8_t out[MD5_DIGEST_LENGTH])
{
    static const uint8_t name_space[] = { 0x69, 0xF9, 0xCB, 0xC9, 0xDA, 0x05, 0x11, 0xD1,
                                          0x94, 0x08, 0x00, 0x00, 0xF8, 0x08, 0x34, 0x60 };
    SCOPED_TEXT(name);
    type_format(&name, type->definition, NAME_NAMESPACE | NAME_FULL_INSTANTIATION);
    MD5_CTX md5;
    MD5Init(&md5);
    MD5Update(&md5, name_space, sizeof name_space);
    digest_as_utf16(&md5, &name);
    digest_library(&md5, module_assembly_name(type->module));
    MD5Final(out, &md5);
    out[6] = (out[6] & 0x0F) | 0x30;
    out[8] = (out[8] & 0x3F) | 0x80;
    // A Guid's first three fields are little-endian.
    write_u32(out, __builtin_bswap32(read_u32(out)));
    SWAP(out[4], out[5]);
    SWAP(out[6], out[7]);
}

static void type_guid(Type *type, void *out)
{
    Error err;
    Token attribute = md_find_attribute(type_md(type), type->token, "System.Runtime.InteropServices", "GuidAttribute");
    BlobReader blob = blob_reader(md_blob(type_md(type), COL_ATTRIBUTE_VALUE, attribute));
    blob_take(&blob, 2);
    if (!attribute)
        return derive_guid(type, out);
    String *text = string_from_bytes(blob_string(&blob));
    Type *guid = LIBRARY_TYPE("System", "Guid");
    for (uint32_t i = 0; text && i < type_method_count(guid); i++) {
        Method *method = type_method_at(guid, i);
        Signature *signature = method_is_constructor(method) ? method_signature(method, &err) : NULL;
        if (signature && signature->count == 1 && signature->params[0] == known_type(KNOWN_STRING))
            OR_THROW(call_managed(method, ARGUMENTS(out, text), NULL, &err), &err);
    }
}

const Icall attribute_icalls[] = {
    QCALL("CustomAttribute_CreateCustomAttributeInstance", create_instance),
    QCALL("CustomAttribute_CreatePropertyOrFieldData", read_named_argument),
    QCALL("CustomAttribute_ParseAttributeUsageAttribute", parse_usage),
    QCALL("ReflectionInvocation_GetGuid", type_guid),
    END_OF_ROWS,
};
