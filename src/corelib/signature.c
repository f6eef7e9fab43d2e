// Signature: the parameter types and custom modifiers of a member.
#include "corelib/icall.h"
#include "types/resolve.h"

enum { CALLING_STANDARD = 1, CALLING_VARARGS = 2 };

static Generics generics_of(const Object *signature)
{
    Method *method = MEMBER(Method *, signature, "_pMethod");
    return method ? method_generics(method)
                  : type_generics(type_from_object(MEMBER(Object *, signature, "_declaringType")));
}

static Module *module_of(const Object *signature)
{
    Method *method = MEMBER(Method *, signature, "_pMethod");
    return method ? method_module(method) : type_from_object(MEMBER(Object *, signature, "_declaringType"))->module;
}

static void fill(Object *object, Signature *signature)
{
    MEMBER(uint32_t, object, "_managedCallingConventionAndArgIteratorFlags") =
        ((signature->convention & SIG_KIND_MASK) == SIG_VARARG ? CALLING_VARARGS : CALLING_STANDARD) |
        (signature->convention & (SIG_HAS_THIS | SIG_EXPLICIT_THIS));
    SET_MEMBER(object, "_returnTypeORfieldType", type_object(signature->result));
    if (!exception_is_pending())
        SET_MEMBER(object, "_arguments",
                   type_objects(known_type(KNOWN_RUNTIME_TYPE), (TypeList){ signature->params, signature->count }));
}

static void initialize(Object **self, const uint8_t *data, int32_t size, Field *field, Method *method)
{
    Error err;
    Object *object = *self;
    Bytes blob = method  ? method_signature_blob(method)
                 : field ? md_blob(type_md(field->owner), COL_FIELD_SIGNATURE, field->token)
                         : (Bytes){ data, (size_t)size };
    MEMBER(const void *, object, "_sig") = blob.data;
    MEMBER(int32_t, object, "_csig") = (int32_t)blob.size;
    MEMBER(Method *, object, "_pMethod") = method;
    if (!MEMBER(Object *, object, "_declaringType") && (method || field))
        SET_MEMBER(object, "_declaringType", type_object(method ? method->owner : field->owner));
    if (exception_is_pending() || MEMBER(Object *, object, "_returnTypeORfieldType"))
        return;
    Arena scratch = { 0 };
    SignatureReader reader = signature_reader(module_of(object), blob, generics_of(object), &err);
    if (blob_peek(&reader.blob) == SIG_FIELD && blob_byte(&reader.blob)) {
        Type *type = OR_THROW(signature_read_type(&reader), &err);
        SET_MEMBER(object, "_returnTypeORfieldType", type ? type_object(type) : NULL);
    } else {
        Signature *signature =
            OR_THROW(method ? method_signature(method, &err) : signature_read(&reader, &scratch), &err);
        if (signature)
            fill(object, signature);
    }
    arena_release(&scratch);
}

static Bool are_equal(const uint8_t *a, int32_t a_size, TypeArgument a_owner, const uint8_t *b, int32_t b_size,
                      TypeArgument b_owner)
{
    Error ignored;
    return signatures_match(signature_reader(type_of(a_owner)->module, (Bytes){ a, (size_t)a_size },
                                             type_generics(type_of(a_owner)), &ignored),
                            signature_reader(type_of(b_owner)->module, (Bytes){ b, (size_t)b_size },
                                             type_generics(type_of(b_owner)), &ignored));
}

static BlobReader reader_at(const uint8_t *data, int32_t size, int32_t offset)
{
    BlobReader reader = blob_reader((Bytes){ data, (size_t)size });
    blob_take(&reader, (size_t)offset);
    return reader;
}

static int32_t offset_after(BlobReader *reader, const uint8_t *data, int32_t skipped_types)
{
    enum { BAD_SIGNATURE = (int32_t)0x80131192 };
    for (; skipped_types > 0; skipped_types--)
        blob_skip_type(reader);
    return reader->failed ? BAD_SIGNATURE : (int32_t)(reader->next - data);
}

// Index 0 is the result, or a field's type.
static int32_t parameter_offset(const uint8_t *data, int32_t size, int32_t index)
{
    BlobReader reader = reader_at(data, size, 0);
    if (blob_peek(&reader) == SIG_FIELD)
        blob_byte(&reader);
    else
        blob_signature_header(&reader);
    return offset_after(&reader, data, index);
}

// The offset of a type's element, argument or function-pointer parameter, or -1 if it has none.
static int32_t nested_type_offset(const uint8_t *data, int32_t size, int32_t offset, int32_t index)
{
    BlobReader reader = reader_at(data, size, offset);
    blob_skip_modifiers(&reader);
    switch (blob_byte(&reader)) {
    case ELEMENT_FNPTR:
        blob_signature_header(&reader);
        return offset_after(&reader, data, index);
    case ELEMENT_GENERICINST:
        blob_skip_type(&reader);
        blob_uint(&reader);
        return offset_after(&reader, data, index);
    case ELEMENT_SZARRAY:
    case ELEMENT_ARRAY:
    case ELEMENT_PTR:
    case ELEMENT_BYREF:
        return offset_after(&reader, data, 0);
    default:
        return -1;
    }
}

static int32_t function_pointer_convention(const uint8_t *data, int32_t size, int32_t offset)
{
    BlobReader reader = reader_at(data, size, offset);
    blob_skip_modifiers(&reader);
    return blob_byte(&reader) == ELEMENT_FNPTR ? blob_byte(&reader) & SIG_KIND_MASK : 0;
}

static void list_modifiers(Object **self, int32_t offset, Bool wants_required, Object **out)
{
    Error err;
    SignatureReader reader = { reader_at(MEMBER(const uint8_t *, *self, "_sig"), MEMBER(int32_t, *self, "_csig"),
                                         offset),
                               module_of(*self), generics_of(*self), &err };
    VECTOR(Type *) found = { 0 };
    Type *modifier;
    for (bool is_required; OR_THROW(signature_read_modifier(&reader, &modifier, &is_required), &err) && modifier;)
        if (is_required == (wants_required != 0))
            VECTOR_PUSH(NULL, found, modifier);
    for (uint32_t i = 0; i < found.count / 2; i++) // .NET lists them last first
        SWAP(found.items[i], found.items[found.count - 1 - i]);
    if (!exception_is_pending())
        give(out, type_objects(LIBRARY_TYPE("System", "Type"), (TypeList){ found.items, found.count }));
    free(found.items);
}

const Icall signature_icalls[] = {
    QCALL("Signature_Init", initialize),
    QCALL("Signature_AreEqual", are_equal),
    ICALL("Signature", "GetParameterOffsetInternal", parameter_offset),
    ICALL("Signature", "GetTypeParameterOffsetInternal", nested_type_offset),
    ICALL("Signature", "GetCallingConventionFromFunctionPointerAtOffsetInternal", function_pointer_convention),
    QCALL("Signature_GetCustomModifiersAtOffset", list_modifiers),
    END_OF_ROWS,
};
