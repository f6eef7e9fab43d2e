// [UnsafeAccessor]: a bodiless method that stands for a private member of another type.
#pragma once
#include "types/member.h"

// Resolves the name in an [UnsafeAccessorType] attribute.
typedef Type *(*TypeNameResolver)(Method *accessor, Bytes name, Error *err);

bool is_unsafe_accessor(const Method *method);
// Sets Method.body.
[[nodiscard]] bool accessor_generate(Method *method, TypeNameResolver resolve_name, Error *err);
