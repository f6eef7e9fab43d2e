// From tokens and signature blobs to types, methods and fields.
#pragma once
#include "metadata/blob.h"
#include "types/member.h"

// Types come back as shells. The owner of a method or field is laid out.
Type *resolve_type(Module *module, Token token, Generics generics, Error *err);
Method *resolve_method(Module *module, Token token, Generics generics, Error *err);
Field *resolve_field(Module *module, Token token, Generics generics, Error *err);
bool token_is_field(const Module *module, Token token);

// A top-level type, followed through forwarders. Leaves *out NULL if there is none.
[[nodiscard]] bool resolve_type_name(Module *module, MdName name, Type **out, Error *err);

typedef struct {
    BlobReader blob;
    Module *module;
    Generics generics;
    Error *err;
} SignatureReader;

static inline SignatureReader signature_reader(Module *module, Bytes blob, Generics generics, Error *err)
{
    return (SignatureReader){ blob_reader(blob), module, generics, err };
}

Type *signature_read_type(SignatureReader *reader);
// A method, property or call-site signature, in an arena or in a loader heap.
Signature *signature_read(SignatureReader *reader, Arena *arena);
Signature *signature_read_saved(SignatureReader *reader, const void *near);
[[nodiscard]] bool signature_read_locals(SignatureReader *reader, Arena *arena, MethodBody *out);
// Reads one custom modifier, or leaves *out NULL if none comes next.
[[nodiscard]] bool signature_read_modifier(SignatureReader *reader, Type **out, bool *is_required);

// Whether two method, property or field signatures agree. A type that cannot be loaded agrees with nothing.
bool signatures_match(SignatureReader a, SignatureReader b);
// As above, taking the generic parameters of the two methods to correspond.
bool method_signatures_match(const Method *a, const Method *b);

// A MemberRef's member, given its laid-out parent. The method is that of a generic type's definition.
Method *resolve_method_of(Module *module, Token member_ref, Type *owner, Error *err);
Field *resolve_field_of(Module *module, Token token, Type *owner, Error *err);
