// Native function pointers for managed code. Each belongs to the domain that asks for it.
#pragma once
#include "gc/object.h"
#include "types/member.h"

// Unless the method is [UnmanagedCallersOnly], its arguments are marshalled.
void *callback_for_static(Method *method, Error *err);
// The pointer stays valid for as long as the delegate is alive.
void *callback_for_delegate(Object *delegate, Error *err);
// The delegate of this domain that a pointer stands for, or NULL.
Object *callback_delegate(const void *function);

// The stubs that those pointers lead to.
Method *callback_method_entry(Method *method, Error *err);
Method *callback_delegate_entry(Type *type, Error *err);
