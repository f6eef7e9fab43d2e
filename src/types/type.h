// Types. Each is interned, so types are equal exactly when their pointers are. Every instantiation is a type of its
// own. A type starts as a shell, which is only an identity; type_lay_out adds its parent, size and fields;
// type_complete adds its vtable. Interfaces are loaded when first asked for. Threads: any thread may call these. What a
// level defines never changes once the level is reached.
#pragma once
#include "types/module.h"

// The class library reads these bits.
enum {
    TYPE_COMPONENT_SIZE_MASK = 0xFFFF,
    TYPE_GENERIC_INSTANCE = 0x10,
    TYPE_GENERIC_DEFINITION = 0x30,
    TYPE_HAS_DEFAULT_CONSTRUCTOR = 0x200,
    TYPE_BYREF_LIKE = 0x1000,
    TYPE_CATEGORY_STRUCT = 0x40000,
    TYPE_CATEGORY_NULLABLE = 0x50000,
    TYPE_CATEGORY_ENUM = 0x60000,
    TYPE_CATEGORY_PRIMITIVE = 0x70000,
    TYPE_CATEGORY_ARRAY = 0x80000,
    TYPE_CATEGORY_VECTOR = 0xA0000,
    TYPE_CATEGORY_INTERFACE = 0xC0000,
    TYPE_HAS_FINALIZER = 0x100000,
    TYPE_HAS_REFERENCES = 0x1000000,
    TYPE_HAS_GENERIC_VARIABLES = 0x20000000,
};
#define TYPE_HAS_COMPONENT_SIZE 0x80000000u

// The class library's arithmetic assumes this layout: a header, the type word that references point at, then data.
enum {
    OBJECT_HEADER_SIZE = 8,
    OBJECT_DATA_OFFSET = 8,
    OBJECT_OVERHEAD = 16,
    OBJECT_MINIMUM_SIZE = 24,
    LENGTH_OFFSET = 8,
    STRING_CHARS_OFFSET = 12,
    ARRAY_DATA_OFFSET = 16,
    ARRAY_MAX_RANK = 32,
};

typedef enum { LEVEL_SHELL, LEVEL_LAID_OUT, LEVEL_COMPLETE } TypeLevel;

// What a value of a type is to the machine.
typedef enum {
    SCALAR_VOID,
    SCALAR_I8,
    SCALAR_U8,
    SCALAR_I16,
    SCALAR_U16,
    SCALAR_I32,
    SCALAR_I64,
    SCALAR_REF,
    SCALAR_F32,
    SCALAR_F64,
    SCALAR_V128,
    SCALAR_V256,
    SCALAR_STRUCT,
} Scalar;

static inline uint32_t scalar_size(Scalar scalar)
{
    static const uint8_t sizes[] = { 0, 1, 1, 2, 2, 4, 8, 8, 4, 8, 16, 32, 0 };
    return sizes[scalar];
}

static inline bool scalar_is_vector(Scalar scalar) { return scalar == SCALAR_V128 || scalar == SCALAR_V256; }

// A small struct without overlap is "flat": a list of scalars that the compiler may keep apart.
enum { MAX_LEAVES = 8, DISPLAY_SIZE = 8 };

typedef struct {
    uint8_t offset, scalar;
} Leaf;

typedef struct {
    Type **items;
    uint32_t count;
} TypeList;

typedef struct Signature Signature;
typedef struct VtableLayout VtableLayout;
typedef struct DispatchCache DispatchCache;

struct Type {
    uint32_t flags, base_size;
    uint8_t kind; // CLASS, VALUETYPE, a primitive, SZARRAY, ARRAY, PTR, BYREF, FNPTR, VAR or MVAR
    uint8_t level, rank;
    uint8_t primitive; // the kind, except that an enum has its underlying type's
    uint16_t depth;    // the number of ancestors
    uint16_t may_have_interfaces;
    Type *parent;
    DispatchCache *cache;
    const void *auxiliary;
    void **vtable;
    Type *element;
    uint32_t nullable_value_offset, nullable_value_size;
    // The class library reads nothing from here on.

    uint32_t *reference_offsets; // from the start of the data, or of an array's element
    uint32_t reference_count;
    uint32_t data_size;              // of the instance fields; for a value type, of a value
    Address32 display[DISPLAY_SIZE]; // the ancestor at each depth, this type included
    uint8_t alignment, scalar, leaf_count, nesting;
    bool is_by_reference, is_proxy; // derives from MarshalByRefObject; stands for one in another domain
    bool holds_handles;             // an instance may point into a loader heap other than its type's
    bool is_open, is_flat, is_byref_like, has_variance, has_padding, has_initializer, has_critical_finalizer,
        is_inline_array;
    bool has_automatic_part; // a struct with automatic layout is among its fields, at any depth
    bool interfaces_loaded;
    uint16_t index; // of a generic parameter
    union {
        Leaf leaves[MAX_LEAVES];
        struct {
            Address32 invoke, open_stub, multicast_stub; // once they have been looked up
        } delegate;
    };

    Module *module;
    Token token; // TypeDef or GenericParam
    uint32_t attributes;
    Type *definition;   // the type itself unless it is an instantiation
    TypeList arguments; // a generic definition has its own parameters here
    TypeList interfaces;
    Signature *signature; // of a function pointer
    VtableLayout *layout; // on the definition
    Field *fields;
    Address32 *methods;
    uint32_t field_count, method_count;
    uint32_t serial;            // types are numbered as they are completed
    Address32 completed_before; // in the shared heap
    Slot object_slot, initialized_slot;
};
static_assert(offsetof(Type, may_have_interfaces) == 14 && offsetof(Type, parent) == 16 &&
                  offsetof(Type, auxiliary) == 32 && offsetof(Type, element) == 48 &&
                  offsetof(Type, nullable_value_offset) == 56,
              "the class library reads a Type as its MethodTable");

struct Signature {
    uint8_t convention;         // SIG_*
    uint16_t count;             // without `this`
    bool suppresses_transition; // a native call during which the thread goes on counting as running
    bool may_leave_exception;   // a call into the runtime, which may return with an exception pending
    Type *result;
    Type *params[];
};

static inline bool signature_has_this(const Signature *signature)
{
    return (signature->convention & (SIG_HAS_THIS | SIG_EXPLICIT_THIS)) == SIG_HAS_THIS;
}
static inline size_t signature_size(uint32_t count) { return sizeof(Signature) + count * sizeof(Type *); }
// `params` may be NULL, to be filled in later.
Signature *signature_init(void *memory, uint8_t convention, Type *result, Type *const *params, uint32_t count);
Signature *signature_new(const void *near, uint8_t convention, Type *result, Type *const *params, uint32_t count);
static inline Signature *signature_save(const void *near, const Signature *signature)
{
    return loader_copy(near, signature, signature_size(signature->count));
}

typedef struct {
    TypeList type, method;
} Generics;

// Identity (type.c)
Type *type_from_definition(Module *module, Token type_def, Error *err);
TypeList generic_parameters(Module *module, Token owner);
Type *type_instantiate(Type *definition, TypeList arguments, Error *err);
Type *type_with_element(ElementType kind, Type *element, uint32_t rank);
Type *type_vector_of(Type *element);
Type *type_array_of(Type *element, uint32_t rank);
Type *type_pointer_to(Type *target);
Type *type_byref_to(Type *target);
Type *type_function_pointer(const Signature *signature);
Type *type_substitute(Type *type, Generics generics, Error *err);
bool type_lists_equal(TypeList a, TypeList b);
uint32_t type_list_hash(uint32_t hash, TypeList list);
TypeList type_list_save(const void *near, TypeList list);
// Whichever of `near` and the types is in the youngest loader heap.
const void *type_list_youngest(const void *near, TypeList list);

// Levels (layout.c, vtable.c, interfaces.c)
[[nodiscard]] bool type_lay_out_slow(Type *type, Error *err);
[[nodiscard]] bool type_complete_slow(Type *type, Error *err);
[[nodiscard]] static inline bool type_lay_out(Type *type, Error *err)
{
    return OBSERVE(type->level) >= LEVEL_LAID_OUT || type_lay_out_slow(type, err);
}
[[nodiscard]] static inline bool type_complete(Type *type, Error *err)
{
    return OBSERVE(type->level) == LEVEL_COMPLETE || type_complete_slow(type, err);
}
// Every interface, inherited ones included. An instantiation's list runs parallel to its definition's.
TypeList type_interfaces(Type *type);
TypeList type_constraints(Type *parameter, Arena *arena, Error *err);
// Reports a TypeLoadException that names the type and its assembly, followed by `cause`.
PRINTF(3) bool type_load_failure(Error *err, const Type *type, const char *cause, ...);

// Casts (cast.c)
// Whether an object whose type is `from` may be viewed as `to`.
bool type_is_assignable(Type *from, Type *to);
bool type_is_variant_of(Type *from, Type *to);
// `parameter` is a generic parameter, and `generics` gives the arguments of its owner.
bool type_satisfies(Type *argument, Type *parameter, Generics generics);

// Names (names.c). The flags are the class library's TypeNameFormatFlags.
enum { NAME_NAMESPACE = 1, NAME_FULL_INSTANTIATION = 2, NAME_ASSEMBLY = 4 };
enum { NAME_WITHOUT_ENCLOSING = 0x10000 }; // as a failed cast names its types, though not their arguments
void type_format(Text *text, const Type *type, unsigned flags);
void type_format_arguments(Text *text, TypeList arguments, unsigned flags);
MdName type_name(const Type *type);
// Valid until this thread has asked for a few more. For error messages.
const char *type_display_name(const Type *type);

static inline Metadata *type_md(const Type *type) { return module_md(type->module); }
static inline Generics type_generics(const Type *type) { return (Generics){ .type = type->arguments }; }
static inline bool type_is_array(const Type *type)
{
    return type->kind == ELEMENT_SZARRAY || type->kind == ELEMENT_ARRAY;
}
static inline bool type_is_variable(const Type *type)
{
    return type->kind == ELEMENT_VAR || type->kind == ELEMENT_MVAR;
}
static inline bool type_is_pointer(const Type *type)
{
    return type->kind == ELEMENT_PTR || type->kind == ELEMENT_FNPTR;
}
static inline bool type_is_byref(const Type *type) { return type->kind == ELEMENT_BYREF; }
// Whether the type can have neither members nor instances.
static inline bool type_is_descriptor(const Type *type)
{
    return type_is_pointer(type) || type_is_byref(type) || type_is_variable(type);
}
static inline bool type_is_reference(const Type *type) { return type->kind == ELEMENT_CLASS || type_is_array(type); }
static inline bool type_is_value(const Type *type) { return !type_is_reference(type) && !type_is_descriptor(type); }
static inline bool type_is_primitive(const Type *type)
{
    return type_is_value(type) && type->kind != ELEMENT_VALUETYPE;
}
static inline bool type_is_interface(const Type *type) { return type->attributes & TYPEDEF_INTERFACE; }
// TYPEDEF_SEQUENTIAL, TYPEDEF_EXPLICIT or TYPEDEF_EXTENDED; or 0 if the runtime chooses.
static inline uint32_t type_layout(const Type *type) { return type->attributes & TYPEDEF_LAYOUT_MASK; }
static inline bool type_is_generic_definition(const Type *type)
{
    return type->arguments.count && type->definition == type;
}

// These need the layout.
static inline bool type_is_enum(const Type *type)
{
    return type->kind == ELEMENT_VALUETYPE && type->primitive != ELEMENT_VALUETYPE;
}
static inline bool type_is_nullable(const Type *type) { return type->nullable_value_offset; }
static inline bool type_has_references(const Type *type) { return type->flags & TYPE_HAS_REFERENCES; }
static inline uint32_t type_component_size(const Type *type) { return type->flags & TYPE_COMPONENT_SIZE_MASK; }
// The size of a variable of the type.
static inline uint32_t type_value_size(const Type *type)
{
    return type_is_value(type) ? type->data_size : (uint32_t)sizeof(void *);
}
static inline bool type_value_has_references(const Type *type)
{
    return type_is_reference(type) || type_has_references(type);
}
static inline Type *type_without_nullable(Type *type)
{
    return type_is_nullable(type) ? type->arguments.items[0] : type;
}

static inline Type *type_ancestor(Type *type, uint32_t depth)
{
    if (depth < DISPLAY_SIZE)
        return address32_pointer(type->display[depth]);
    while (type->depth > depth)
        type = type->parent;
    return type;
}

static inline bool type_derives_from(Type *type, const Type *ancestor)
{
    return ancestor->depth <= type->depth && type_ancestor(type, ancestor->depth) == ancestor;
}
