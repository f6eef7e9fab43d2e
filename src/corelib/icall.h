// The class library's externs. Each is an ordinary C function and one row.
// A function runs as a running thread, with its arguments as the managed signature gives them, and throws by leaving
// an exception pending. A managed `int` or BOOL is int32_t here; only a managed `bool` may be a C bool.
#pragma once
#include "corelib/corelib.h"
#include "interop/stub.h"
#include "vm/abort.h"
#include "vm/domain.h"
#include "vm/exception.h"

typedef struct {
    const char *type, *name; // a QCall has no type, and goes by its entry point
    const void *function;
    int param_count;        // for a row that replaces IL; otherwise ANY_EXTERN
    ElementType last_param; // a primitive type that tells overloads apart, if need be
} Icall;

enum { ANY_EXTERN = -1 };

#define QCALL(entry_point, function) ICALL("", entry_point, function)
#define ICALL(type, name, function) REPLACE(type, name, ANY_EXTERN, function)
#define REPLACE(type, name, param_count, function) REPLACE_OVERLOAD(type, name, param_count, ELEMENT_END, function)
#define REPLACE_OVERLOAD(type, name, param_count, last_param, function) \
    {                                                                   \
        type, name, function, param_count, last_param                   \
    }
#define END_OF_ROWS REPLACE(NULL, NULL, 0, NULL)

#define ICALL_AREAS(X)                                                                                             \
    X(object) X(array) X(delegate) X(math) X(gc) X(thread) X(wait) X(environment) X(diagnostics) X(type) X(member) \
        X(signature) X(metadata) X(attribute) X(assembly) X(loader) X(native) X(dynamic_method) X(domain) X(emit)  \
            X(legacy) X(structure)
#define AS_DECLARATION(area) extern const Icall area##_icalls[];
ICALL_AREAS(AS_DECLARATION)
#undef AS_DECLARATION

// For what has no effect, or one right answer, on this runtime.
void icall_nothing(void);
intptr_t icall_zero(void);
intptr_t icall_one(void);

typedef int32_t Bool;

// QCallTypeHandle, QCallModule and QCallAssembly.
typedef struct {
    Object **object;
    TypeHandle handle;
} TypeArgument;

typedef struct {
    Object **object;
    Module *module;
} ModuleArgument;

static inline Type *type_of(TypeArgument argument) { return type_from_handle(argument.handle); }

// Sets the variable behind an ObjectHandleOnStack or a StringHandleOnStack.
static inline void give(Object **out, const void *object) { gc_store(out, object); }

// Passes a result through, or leaves `err` pending if it is null or false.
#define OR_THROW(result, err)           \
    ({                                  \
        __auto_type outcome = (result); \
        if (!outcome)                   \
            throw_error(err);           \
        outcome;                        \
    })

// A field of a class-library object, found by name once.
uint32_t member_offset(const void *object, const char *name);
#define MEMBER_ADDRESS(object, name)                                                                 \
    ({                                                                                               \
        static uint32_t cached_offset;                                                               \
        const void *holder = (object);                                                               \
        (void *)((char *)holder + (cached_offset ?: (cached_offset = member_offset(holder, name)))); \
    })
#define MEMBER(T, object, name) (*(T *)MEMBER_ADDRESS(object, name))
#define SET_MEMBER(object, name, reference) gc_store(MEMBER_ADDRESS(object, name), reference)

// A class-library type or method, found by name once.
#define LIBRARY_TYPE(space, name)                                                      \
    ({                                                                                 \
        static Type *cached_type;                                                      \
        cached_type ?: (cached_type = known_completed(known_type_named(space, name))); \
    })
#define LIBRARY_METHOD(space, type, name, param_count)                                     \
    ({                                                                                     \
        static Method *cached_method;                                                      \
        cached_method ?: (cached_method = library_method(space, type, name, param_count)); \
    })

// Whether a static reference field has been set, found out without running any managed code.
bool static_is_set(Type *type, const char *name);
// A NULL string gives empty text.
#define SCOPED_UTF8(name, utf16) \
    SCOPED_TEXT(name);           \
    text_add_utf16(&(name), utf16, (utf16) ? utf16_length(utf16) : 0)

// Shared between areas.
Object *assembly_object(Module *module);
Object *module_object(Module *module);
Module *module_of_assembly(const Object *assembly);
Array *type_objects(Type *element, TypeList types);
// The Method behind any IRuntimeMethodInfo.
Method *method_of_info(Object *info);
// The method that a StackCrawlMark asks for, or NULL.
Method *crawl_stack(const int32_t *mark);
// A type name in reflection's syntax. `accessor` supplies generic parameters, and may be NULL.
Type *parse_type_name(Module *requester, Bytes name, Method *accessor, Error *err);
void *bind_native_import(Method *method);
// What to call for a native export: itself, unless it has to know about domains.
void *shim_interpose(const char *name, void *function);
void *children_interpose(const char *name, void *function);
// Reaps whichever have ended, of the child processes whose domains are gone.
void children_reap_orphans(void);
// The same for ICU. NULL with an exception pending if that is missing.
void *globalization_interpose(const char *name, void *function);
// The same for a restricted domain, whose calls are checked.
void *guard_interpose(const char *name, void *function);
// These leave SecurityException pending if the current domain lacks the grant.
[[nodiscard]] bool guard_native_code(void);
[[nodiscard]] bool guard_assembly_file(const char *path);
void *registered_function(const char *library, const char *name);
[[nodiscard]] bool dynamic_method_generate(Method *method, Error *err);
// The GC handle of the managed AssemblyLoadContext, or 0 if the default one has not been made.
intptr_t load_context_handle(LoadContext *context);
// The managed AssemblyLoadContext, or NULL likewise.
Object *load_context_object(LoadContext *context);
LoadContext *load_context_of(const Object *managed_context);

// The class library's NativeAssemblyNameParts.
typedef struct {
    const char16_t *name;
    uint16_t version[4];
    const char16_t *culture;
    const uint8_t *key;
    int32_t key_size;
    uint32_t flags;
} NameParts;

Object *assembly_name_object(const AssemblyName *name);
