// Marshalling by reference. An Export is one object's identity outside its domain, and a proxy holds one.
// A proxy's type is a generated subclass of the nearest class that all domains share, with the shared interfaces of
// the real type. Its virtual methods are forwarding stubs; every other method of a MarshalByRefObject tests `this`.
// Lifetime: an object lives while a proxy for it does, or until its domain is unloaded.
#pragma once
#include "vm/domain.h"

typedef struct Export Export;

// For a MarshalByRefObject, a closed delegate or a proxy. The caller owns a reference to the result.
Export *export_of(Object *object);
void export_release(Export *export);
// The object itself in its own domain, and elsewhere that domain's one proxy for it. NULL if memory is exhausted.
Object *export_import(Export *export);
// Where the object really is.
Domain *domain_of(const Object *object);

// Upcalls.
Method *proxy_stub(Method *method, Error *err);
Method *proxy_field_accessor(Field *field, bool stores, Error *err);

// call.c: makes a call in the proxy's domain. Each argument points at its value, and so does `result`.
void proxy_call(Object *proxy, Method *method, void **arguments, void *result);
// The stub that makes that call on the real object.
Method *proxy_invoker(Method *method, Error *err);
// From now on, every call carries the logical call context there and back.
void calls_carry_context(void);
void raise_unhandled_in_default_domain(Object *exception);
// Valid only inside the export's domain.
Object *export_target(const Export *export);
Export *proxy_export(const Object *proxy);

// A RealProxy's transparent proxy, whose calls go to Cloister.dll. The type is an interface or a MarshalByRefObject.
Object *proxy_new_local(Type *real, Error *err);
bool proxy_is_remote(const Object *object);
