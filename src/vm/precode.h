// How a call reaches a method that may not be compiled yet.
// Calls go through Method.entry, which starts out as the method's precode. That names the method and jumps to the fixup
// thunk, which saves the arguments and calls the prestub. The prestub compiles the method, and makes both the entry and
// the precode lead straight to the code.
#pragma once
#include "types/member.h"

struct Callback;
struct Code;
struct Object;

enum { PRECODE_SIZE = 20 };

// The method's address for as long as the process lives. Makes Method.entry valid.
void *method_precode(Method *method);
// As above, but for a value type's instance method it expects a boxed `this`.
void *method_boxed_precode(Method *method);
// Compiles the method if need be.
void *method_prepare(Method *method, Error *err);
// What belongs in a vtable or a dispatch cache.
void *method_prepare_boxed(Method *method, Error *err);

// What RuntimeMethodHandle.GetFunctionPointer gives.
void *method_function_pointer(Method *method);
// Sends calls through the prestub again.
void method_arm(Method *method);
// The loader lock is held for these two. The second changes the calls that the type has bound to the code itself.
void method_set_code(Method *method, struct Code *code);
void method_rebind(Type *type, const void *old, void *code);
// For an image's builder: does that wherever the shared heap names code that has been replaced.
void methods_rebind_all(void);
// These find the code for a vtable slot, or for an interface or generic virtual method, and remember it in the type.
void *method_for_slot(Type *type, uint32_t slot, Error *err);
void *method_for_dispatch(Type *type, Method *method, Error *err);
// The first content of every vtable slot: finds the receiver's method, compiles it and fills the slot.
void *precode_slot_thunk(uint32_t slot);

// The address that native code calls for a callback, and the reverse, which is NULL for any other address.
void *precode_callback_thunk(struct Callback *callback);
struct Callback *precode_callback_at(const void *address);

// Called from stubs.S. They return NULL with an exception pending on failure.
void *prestub(Method *method);
void *prestub_for_slot(uint32_t slot, struct Object *receiver);
