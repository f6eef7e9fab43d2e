// Calls to native code.
// Blittable values, references to them and arrays of them pass as they are, and the rest are converted. A type that
// cannot be raises MarshalDirectiveException, naming it.
#pragma once
#include "gc/object.h"
#include "types/member.h"

// Finds the function that a [DllImport] method names. NULL with an exception pending on failure.
typedef void *(*NativeBinder)(Method *method);

// Sets Method.body.
[[nodiscard]] bool pinvoke_generate(Method *method, NativeBinder bind, Error *err);
// For a call through a native pointer, which the stub takes last. Leaves *out NULL if nothing needs converting.
[[nodiscard]] bool pinvoke_call_stub(Method *caller, const Signature *signature, Method **out, Error *err);
Object *pinvoke_delegate_for(void *function, Type *type, Error *err);

// Whether a value of the laid-out type is the same bytes in native code. With `strictly`, bool and char are not.
bool type_is_blittable(Type *type, bool strictly);
bool type_is_safe_handle(Type *type);
