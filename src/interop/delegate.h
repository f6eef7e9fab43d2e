// Delegates. Invoking one always calls `_methodPtr(_target, arguments...)`.
// A closed delegate holds its method and target there. An open one is its own target, and its code is a stub that
// drops that argument and calls `_methodPtrAux`. Multicast and native delegates are their own targets too.
#pragma once
#include "gc/object.h"
#include "types/member.h"

enum { DELEGATE_COUNT_NATIVE = -1 };

Method *delegate_invoke_method(Type *type);
// The runtime's body of a delegate's constructor.
void delegate_construct(Object *delegate, Object *target, void *code);
typedef struct {
    void *code, *open_code; // the second is NULL if the delegate is closed
} DelegateCode;

// What delegate_bind would put in a delegate of that type.
[[nodiscard]] bool delegate_find_code(Type *type, const Object *target, Method *method, bool is_open, bool is_virtual,
                                      DelegateCode *out, Error *err);
// With `is_virtual`, the call goes to the override for the target or the first argument.
[[nodiscard]] bool delegate_bind(Object *delegate, Object *target, Method *method, bool is_open, bool is_virtual,
                                 Error *err);
// The number of a multicast delegate's parts, DELEGATE_COUNT_NATIVE, or 0. That is `_extraData`, except that a closed
// delegate may have there the method that reflection was asked to bind.
intptr_t delegate_count(const Object *delegate);
Method *delegate_method(const Object *delegate);
Method *delegate_multicast_stub(Type *type, Error *err);

Method *delegate_open_stub(Type *type, Error *err);
Method *delegate_virtual_stub(Method *method, Error *err);

// Sets the body of BeginInvoke or EndInvoke.
void delegate_generate_asynchronous(Method *method, const Signature *signature);
