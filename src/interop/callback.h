// Native function pointers for managed code. Each belongs to the domain that asks for it.
#pragma once
#include "gc/object.h"
#include "types/member.h"

// The address at which native code can call an [UnmanagedCallersOnly] method, and the precode of any other.
void *callback_for_method(Method *method, Error *err);
// The pointer stays valid for as long as the delegate is alive.
void *callback_for_delegate(Object *delegate, Error *err);
// The delegate of this domain that a pointer stands for, or NULL.
Object *callback_delegate(const void *function);
