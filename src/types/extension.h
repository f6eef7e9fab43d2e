// What Cloister.dll changes in the stock class library.
// A static class marked [Extends] gives a stock type each of its methods, which replaces the one with the same name and
// signature or else is added. `this` is the first parameter, and may be of a base class, and a constructor is named
// Ctor. A public type in a System namespace is supplied wherever a facade is asked for it.
#pragma once
#include "types/member.h"

#define OWN_LIBRARY "Cloister"

// As in managed/ExtendsAttribute.cs.
typedef enum { EXTENDS_ALWAYS, EXTENDS_FOR_FRAMEWORK_PROGRAMS, EXTENDS_PROXIES } ExtensionScope;

// The assembly has been offered to the binder. It is not loaded until something in it is needed.
[[nodiscard]] bool extensions_init(Error *err);
void program_set_for_framework(bool value);
bool program_is_for_framework(void);
Type *own_library_type(const char *name, Error *err);
// One of its static methods, by "Type" and name. It must exist.
Method *own_library_method(const char *type, const char *name);
#define OWN_METHOD(type, name)                                             \
    ({                                                                     \
        static Method *cached_method;                                      \
        cached_method ?: (cached_method = own_library_method(type, name)); \
    })

// Whether supplied types stand in for its own, even where it uses them itself.
bool module_is_superseded(const Module *module);
// Each of these leaves *out NULL if there is none.
[[nodiscard]] bool extension_supplied_type(const Module *asked, MdName name, Type **out, Error *err);
// The static method that does the work of a stock or added method.
[[nodiscard]] bool extension_implementation(Method *method, Method **out, Error *err);
// The static method that runs on the caller's side when the method is called on a proxy.
[[nodiscard]] bool extension_for_proxy(Method *method, Method **out, Error *err);
// A member of `owner` that only Cloister.dll has.
[[nodiscard]] bool extension_added_method(Type *owner, const char *name, const Signature *signature, Method **out,
                                          Error *err);
