// The methods that the runtime writes in IL, each made once.
#pragma once
#include "jit/il_builder.h"
#include "types/known.h"

typedef enum {
    STUB_OPEN_DELEGATE,
    STUB_MULTICAST,
    STUB_VIRTUAL_CALL,
    STUB_NATIVE_DELEGATE,
    STUB_NATIVE_ENTRY,
    STUB_DELEGATE_ENTRY,
    STUB_INVOKE,
    STUB_CONSTRUCT,
    STUB_ALLOCATE,
    STUB_PROXY,
    STUB_PROXY_TARGET,
    STUB_FIELD_LOAD,
    STUB_FIELD_STORE
} StubKind;

// Other subjects are fields, or there is none. Those stubs are not put in images for their own sake.
typedef enum { SUBJECT_METHOD, SUBJECT_TYPE, SUBJECT_OTHER } StubSubject;
StubSubject stub_subject(StubKind kind);

// The stub of that kind for `subject`, which `make` makes if there is none yet.
Method *stub_for(StubKind kind, void *subject, Method *(*make)(void *subject, Error *err), Error *err);

// A stub of this name stands for the method that is its first operand.
#define FORWARDING_STUB_NAME "Forward"

// A static signature, in a loader heap or until the calling function returns.
Signature *signature_make(const void *near, Type *result, uint32_t count, Type *const *params);
#define SIGNATURE(result, ...)                                                                         \
    signature_init(alloca(signature_size(COUNT_OF(((Type *[]){ __VA_ARGS__ })))), SIG_DEFAULT, result, \
                   (Type *[]){ __VA_ARGS__ }, COUNT_OF(((Type *[]){ __VA_ARGS__ })))
// The signature of a static method that takes what the method takes, `this` included.
Signature *signature_as_static(Method *method, Error *err);
// A public method of the class library.
Method *library_method(const char *space, const char *type, const char *name, int param_count);

// Each of these sets Method.body.
// `function` is a constant of the runtime, which may point into the C library.
void body_forward_to_runtime(Method *method, const Signature *signature, const void *const *function);
void body_forward_to_method(Method *method, Method *target);
void body_throw(Method *method, ErrorKind kind, const char *message);
// An abort ends the call, and not the thread. The method returns nothing.
void body_outliving_abort(Method *method, const Signature *signature);
void body_synchronized(Method *method, const Signature *signature);

// Gives a local that points at an array with the address of the value of each argument after `this`.
uint32_t emit_argument_addresses(IlBuilder *il, Type *const *params, uint32_t count);
// Loads a call's arguments, given that the stub's second argument is an array of pointers to them.
void emit_indirect_arguments(IlBuilder *il, const Signature *signature);
// Calls a method for reflection: object (object target, void **arguments), where each argument points at its value.
// With `constructs`, the method is a constructor and the result is a new instance.
Method *invoke_stub(Method *method, bool constructs, Error *err);
// object (Type *type), which allocates an instance and runs no constructor.
Method *allocate_stub(void);
