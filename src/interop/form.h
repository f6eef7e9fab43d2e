// The native form of a managed value, for those that need more than a copy or a pin, and the conversions both ways.
#pragma once
#include "gc/object.h"
#include "types/member.h"

// UnmanagedType
enum {
    NATIVE_DEFAULT,
    NATIVE_BOOL = 2,
    NATIVE_I1,
    NATIVE_U1,
    NATIVE_I2,
    NATIVE_U2,
    NATIVE_CURRENCY = 15,
    NATIVE_BSTR = 19,
    NATIVE_LPSTR,
    NATIVE_LPWSTR,
    NATIVE_LPTSTR,
    NATIVE_BY_VALUE_STRING,
    NATIVE_BY_VALUE_ARRAY = 30,
    NATIVE_ANSI_BSTR = 35,
    NATIVE_TBSTR,
    NATIVE_VARIANT_BOOL,
    NATIVE_FUNCTION,
    NATIVE_AS_ANY = 40,
    NATIVE_LPARRAY = 42,
    NATIVE_LPSTRUCT,
    NATIVE_CUSTOM,
    NATIVE_UTF8 = 48,
    NATIVE_UNSPECIFIED = 0x50
};

typedef enum {
    FORM_BITS,
    FORM_BOOL,
    FORM_ANSI_CHAR,
    FORM_DATE,
    FORM_CURRENCY,
    FORM_STRING,
    FORM_BSTR,
    FORM_DELEGATE,
    FORM_HANDLE,
    FORM_HANDLE_REF,
    FORM_ARRAY_PART,    // ArrayWithOffset
    FORM_VALUE_POINTER, // LPStruct
    FORM_FIELDS,        // of a struct, or of an object that is given by the address of its data
    FORM_INLINE_STRING,
    FORM_INLINE_ARRAY,
    FORM_INLINE_OBJECT,
    // The rest point at contents, which can be changed in place.
    FORM_ARRAY,
    FORM_OBJECT,
    FORM_BUILDER,
    FORM_CUSTOM,
    FORM_ANY, // the object's own type decides, at each call
} FormKind;

typedef struct Form {
    Type *type;
    struct Form *inner; // the element, or an object's fields
    struct FormPart *parts;
    uint32_t kind, size, alignment;
    uint32_t count;      // of parts or inline elements; or what is added to the parameter that has an array's length
    int32_t count_index; // that parameter, or -1
    bool is_wide, is_identical; // the second: managed memory can be used as it is
    const char *marshaler, *cookie;
    Module *module;
    Slot marshaler_object;
} Form;

typedef struct FormPart {
    Field *field;
    Form *form;
    uint32_t managed_offset, offset;
} FormPart;

// Where a value is.
typedef struct {
    const void *near;
    Module *module;
    Bytes marshal_as;
    bool is_wide, is_field;
} FormSite;

// The [MarshalAs] of a field or a parameter, which is empty if it has none.
Bytes form_declaration(const Metadata *md, Token owner);
// NULL if there is none, with `err` set if that is because something cannot be loaded.
Form *form_for(Type *type, FormSite site, Error *err);
// For a struct or a class with a layout.
Form *form_of_fields(Type *type, Error *err);
// Room for a form that lasts for one conversion, and for its inner one.
typedef struct {
    Form outer, inner;
} FormScratch;

// The form of this very object, where `declared` leaves that to its type. NULL if it has none.
const Form *form_of_object(const Form *declared, const Object *object, FormScratch *scratch);
// The type of a local that holds it, and that is passed as C would pass it.
Type *form_native_type(const Form *form, const void *near);

// These may leave an exception pending. `count` is the length of a FORM_ARRAY that native code has made.
void form_store(const Form *form, void *managed, void *native);
void form_load(const Form *form, void *managed, void *native, intptr_t count);
// Frees what the native value points at.
void form_release(const Form *form, void *managed, void *native, intptr_t count);
// Whether a value of this form may have a SafeHandle in it.
bool form_may_have_handles(const Form *form);
// Keeps each SafeHandle in the value open until form_let_go, and notes it in the list `held`, which starts out null.
void form_hold(const Form *form, void *managed, Array **held);
void form_let_go(Array *held);
// For [Out] contents: these make the other side's array or object, and leave it blank.
void form_store_blank(const Form *form, void *managed, void *native);
void form_load_blank(const Form *form, void *managed, void *native, intptr_t count);
// Tells a custom marshaler that the managed value is finished with.
void form_release_managed(const Form *form, void *managed);
// For an array or object that both sides already have.
void form_store_contents(const Form *form, void *managed, void *native);
void form_load_contents(const Form *form, void *managed, void *native);
