#include "interop/marshal.h"
#include "interop/callback.h"
#include "interop/delegate.h"
#include "interop/form.h"
#include "interop/pinvoke.h"
#include "metadata/blob.h"
#include "vm/exception.h"

typedef enum {
    AS_IS,
    AS_BOOL,
    AS_PINNED_BYREF,
    AS_PINNED_ARRAY,
    AS_UTF8,
    AS_UTF16,
    AS_BUILDER,
    AS_SAFE_HANDLE,
    AS_OUT_HANDLE,
    AS_DELEGATE,
    AS_FORM, // anything else that can be converted
    AS_PINNED_OBJECT,
    UNSUPPORTED
} Conversion;

typedef struct {
    Type *managed, *native;
    Conversion conversion;
    Form *form;
    bool is_wide, is_in, is_out;
    bool is_indirect;      // the native argument is the address of the value
    uint32_t local, extra; // the native value, and whatever else its conversion keeps
    uint32_t sent;         // the native value before the call, of a handle that may come back changed
} Parameter;

static const char interop_namespace[] = "System.Runtime.InteropServices";
static Method *marshal_method(const char *name, int count)
{
    return library_method(interop_namespace, "Marshal", name, count);
}
static Method *safe_handle_method(const char *name, int count)
{
    return library_method(interop_namespace, "SafeHandle", name, count);
}

static uint8_t declared_kind(Bytes marshal_as) { return marshal_as.size ? *marshal_as.data : NATIVE_DEFAULT; }

static bool is_wide(uint8_t declared, bool by_default)
{
    return declared == NATIVE_DEFAULT || declared == NATIVE_UNSPECIFIED
               ? by_default
               : declared == NATIVE_LPWSTR || declared == NATIVE_LPTSTR || declared == NATIVE_I2 ||
                     declared == NATIVE_U2;
}

// Only these two can be made blittable, or not, by the way in which they are declared.
static bool is_blittable_field(const Field *field, Type *type)
{
    if (type->kind != ELEMENT_CHAR &&
        (type->kind != ELEMENT_VALUETYPE || type != known_type_named("System", "Decimal")))
        return type_is_blittable(type, true);
    uint8_t declared = declared_kind(form_declaration(type_md(field->owner), field->token));
    return type->kind == ELEMENT_CHAR ? is_wide(declared, field->owner->attributes & TYPEDEF_UNICODE)
                                      : declared != NATIVE_CURRENCY;
}

bool type_is_blittable(Type *type, bool strictly)
{
    if (type_is_descriptor(type))
        return type_is_pointer(type);
    if (!type_is_value(type) || type_has_references(type))
        return false;
    if (!strictly || type->primitive != ELEMENT_VALUETYPE)
        return !strictly || (type->kind != ELEMENT_BOOLEAN && type->kind != ELEMENT_CHAR);
    if (!type_layout(type) || type_layout(type) == TYPEDEF_EXTENDED)
        return type_layout(type);
    for (Field *field = type->fields; field < type->fields + type->field_count; field++) {
        Error ignored;
        Type *inner = field_is_static(field) ? NULL : field_type(field, &ignored);
        if (inner && !is_blittable_field(field, inner))
            return false;
    }
    return true;
}

// C has registers of its own choosing for these, and .NET refuses to pass them by value.
static bool is_vector(const Type *type)
{
    return type->scalar == SCALAR_V128 || type->scalar == SCALAR_V256 ||
           (type->scalar == SCALAR_STRUCT && type->arguments.count &&
            text_equal(type_name(type).space, "System.Runtime.Intrinsics"));
}

static bool has_int128(Type *type)
{
    enum { INT128_SIZE = 16 };
    if (type->scalar != SCALAR_STRUCT || type->data_size < INT128_SIZE)
        return false;
    for (Field *field = type->fields; field < type->fields + type->field_count; field++) {
        Error ignored;
        Type *inner = field_is_static(field) ? NULL : field_type(field, &ignored);
        if (inner && has_int128(inner))
            return true;
    }
    return type == known_type_named("System", "Int128") || type == known_type_named("System", "UInt128");
}

bool marshal_is_disabled(const Method *method)
{
    return md_find_attribute(module_md(method_module(method)), token_make(TABLE_ASSEMBLY, 1),
                             "System.Runtime.CompilerServices", "DisableRuntimeMarshallingAttribute");
}

static MarshalOptions base_options(Method *method)
{
    const Metadata *md = type_md(method->owner);
    return (MarshalOptions){ .method = method,
                             .is_disabled = marshal_is_disabled(method),
                             .suppresses_transition = md_find_attribute(md, method->token, interop_namespace,
                                                                        "SuppressGCTransitionAttribute") };
}

MarshalOptions marshal_options_for_import(Method *method)
{
    const Metadata *md = type_md(method->owner);
    uint32_t flags = md_get(md, COL_IMPL_MAP_FLAGS, md_find(md, COL_IMPL_MAP_MEMBER, method->token));
    MarshalOptions options = base_options(method);
    options.is_unicode = (flags & PINVOKE_CHARSET_MASK) == PINVOKE_UNICODE;
    options.sets_last_error = flags & PINVOKE_SET_LAST_ERROR;
    return options;
}

MarshalOptions marshal_options_for_delegate(Type *type)
{
    enum { CHARSET_UNICODE = 3 };
    MarshalOptions options = base_options(delegate_invoke_method(type));
    BlobReader blob = blob_reader(
        md_blob(type_md(type), COL_ATTRIBUTE_VALUE,
                md_find_attribute(type_md(type), type->token, interop_namespace, "UnmanagedFunctionPointerAttribute")));
    blob_take(&blob, 6);
    for (uint64_t named = blob_fixed(&blob, 2); named && !blob.failed; named--) {
        bool is_flag = blob_fixed(&blob, 2) >> 8 == ELEMENT_BOOLEAN;
        if (!is_flag)
            blob_string(&blob);
        Bytes name = blob_string(&blob);
        uint64_t value = blob_fixed(&blob, is_flag ? 1 : 4);
        options.is_unicode |= !is_flag && value == CHARSET_UNICODE;
        options.sets_last_error |= is_flag && value && name.size && name.data[0] == 'S';
    }
    return options;
}

// Position 0 is the result.
static Token param_at(const Method *method, uint32_t position)
{
    const Metadata *md = type_md(method->owner);
    MdList params = md_list(md, COL_METHOD_PARAMS, method->token);
    for (uint32_t i = 0; i < params.count; i++)
        if (md_get(md, COL_PARAM_SEQUENCE, md_list_at(params, i)) == position)
            return md_list_at(params, i);
    return 0;
}

bool type_is_safe_handle(Type *type)
{
    return type->kind == ELEMENT_CLASS &&
           type_derives_from(type, known_completed(known_type_named(interop_namespace, "SafeHandle")));
}

static Conversion choose_conversion(Parameter *p, Bytes marshal_as, const MarshalOptions *options)
{
    Type *type = p->managed, *inner = type->element;
    uint8_t declared = declared_kind(marshal_as);
    if (declared == NATIVE_LPARRAY) // what matters here is the element
        declared = marshal_as.size > 1 ? marshal_as.data[1] : NATIVE_DEFAULT;
    p->is_wide = is_wide(declared, options->is_unicode);
    p->native = type;
    if (declared == NATIVE_CUSTOM || declared == NATIVE_LPSTRUCT || declared == NATIVE_VARIANT_BOOL ||
        declared == NATIVE_CURRENCY || declared == NATIVE_BSTR || declared == NATIVE_TBSTR)
        return UNSUPPORTED;
    if (type->kind == ELEMENT_VOID || type_is_blittable(type, !options->is_disabled) ||
        (type->kind == ELEMENT_CHAR && p->is_wide))
        return AS_IS;
    if (options->is_disabled)
        return UNSUPPORTED;
    p->native = known_type(declared == NATIVE_I1 || declared == NATIVE_U1 ? KNOWN_BYTE : KNOWN_INT32);
    if (type->kind == ELEMENT_BOOLEAN)
        return AS_BOOL;
    p->native = known_type(KNOWN_INTPTR);
    bool is_inner_plain = inner && (type_is_blittable(inner, true) || (inner->kind == ELEMENT_CHAR && p->is_wide));
    if (inner && type_is_byref(type))
        return is_inner_plain ? AS_PINNED_BYREF : type_is_safe_handle(inner) && !p->is_in ? AS_OUT_HANDLE : UNSUPPORTED;
    if (type_is_array(type))
        return is_inner_plain ? AS_PINNED_ARRAY : UNSUPPORTED;
    if (type == known_type(KNOWN_STRING))
        return declared != NATIVE_DEFAULT && declared != NATIVE_LPSTR && declared != NATIVE_UTF8 && !p->is_wide
                   ? UNSUPPORTED
               : p->is_wide ? AS_UTF16
                            : AS_UTF8;
    if (type == known_type_named("System.Text", "StringBuilder"))
        return AS_BUILDER;
    return type_is_delegate(type) ? AS_DELEGATE : type_is_safe_handle(type) ? AS_SAFE_HANDLE : UNSUPPORTED;
}

static bool unsupported(const MarshalOptions *options, uint32_t position, const Type *type, Error *err)
{
    SCOPED_TEXT(what);
    text_format(&what, position ? "parameter #%u" : "return value", position);
    return error_set(err, ERROR_MARSHAL_DIRECTIVE,
                     "Cannot marshal '%s' of '%s': Cloister has no conversion for type '%s' there.", what.chars,
                     method_display_name(options->method), type_display_name(type));
}

static bool can_be_result(Conversion conversion)
{
    return conversion <= AS_BOOL || conversion == AS_UTF8 || conversion == AS_UTF16 || conversion == AS_DELEGATE ||
           conversion == AS_FORM;
}

// Whether the quick conversion works in that place.
static bool suits(Conversion conversion, uint32_t position, bool is_incoming)
{
    return conversion != UNSUPPORTED &&
           (can_be_result(conversion) ||
            (position ? !is_incoming || conversion == AS_PINNED_BYREF : !is_incoming && conversion == AS_SAFE_HANDLE));
}

static bool form_suits(FormKind kind, bool is_byref, uint32_t position, bool is_incoming)
{
    switch (kind) {
    case FORM_HANDLE_REF:
    case FORM_ARRAY_PART:
    case FORM_ANY:
        return position && !is_byref && !is_incoming;
    case FORM_HANDLE:
        return !is_incoming;
    case FORM_VALUE_POINTER: // it points at the managed value, which does not outlive a callback
        return !is_incoming || (position && !is_byref);
    default:
        return position || kind != FORM_ARRAY;
    }
}

static bool choose_form(Parameter *p, FormSite site, uint32_t position, bool is_incoming, Error *err)
{
    bool is_byref = type_is_byref(p->managed);
    if (!(p->form = form_for(is_byref ? p->managed->element : p->managed, site, err)) || (!position && is_byref) ||
        !form_suits(p->form->kind, is_byref, position, is_incoming))
        return false;
    p->is_indirect = is_byref;
    p->is_out &= is_byref || p->form->kind >= FORM_ARRAY;
    p->native = form_native_type(p->form, site.near);
    p->conversion =
        position && !is_incoming && !is_byref && p->form->kind == FORM_OBJECT && p->form->inner->is_identical
            ? AS_PINNED_OBJECT
            : AS_FORM;
    return true;
}

// The result comes first.
static Parameter *describe(IlBuilder *il, const MarshalOptions *options, const Signature *signature, bool is_incoming,
                           Error *err)
{
    enum { PARAM_IN = 1, PARAM_OUT };
    const Metadata *md = type_md(options->method->owner);
    Parameter *parameters = NEW_ARRAY(&il->arena, Parameter, signature->count + 1u);
    for (uint32_t i = 0; i <= signature->count; i++) {
        Parameter *p = &parameters[i];
        Token param = options->is_disabled || !token_row(options->method->token) ? 0 : param_at(options->method, i);
        Bytes marshal_as = form_declaration(md, param);
        uint32_t flags = md_get(md, COL_PARAM_FLAGS, param) & (PARAM_IN | PARAM_OUT);
        p->managed = i ? signature->params[i - 1] : signature->result;
        p->is_in = flags != PARAM_OUT;
        p->is_out = flags ? flags & PARAM_OUT
                          : type_is_byref(p->managed) || p->managed == known_type_named("System.Text", "StringBuilder");
        if (!type_lay_out(p->managed, err) || (p->managed->element && !type_lay_out(p->managed->element, err)))
            return NULL;
        if (is_vector(p->managed) || has_int128(p->managed))
            return unsupported(options, i, p->managed, err), NULL;
        p->conversion = choose_conversion(p, marshal_as, options);
        err->kind = ERROR_NONE;
        if (!suits(p->conversion, i, is_incoming) &&
            (options->is_disabled ||
             !choose_form(
                 p, (FormSite){ il->near, method_module(options->method), marshal_as, options->is_unicode, false }, i,
                 is_incoming, err)))
            return err->kind ? NULL : (unsupported(options, i, p->managed, err), NULL);
        if (p->form && p->form->count_index >= (int32_t)signature->count)
            return unsupported(options, i, p->managed, err), NULL;
        if (p->native->kind != ELEMENT_VOID)
            p->local = il_local(il, !is_incoming || !p->form ? p->native : p->form->type, false);
    }
    return parameters;
}

// How to load the address of a value.
typedef struct {
    IlOpcode opcode;
    uint32_t index;
} Place;

typedef struct {
    const Parameter *items;
    uint32_t first_argument;
} Parameters;

static Place managed_argument(const Parameter *p, uint32_t argument)
{
    return (Place){ type_is_byref(p->managed) ? IL_LDARG : IL_LDARGA, argument };
}
static Place native_local(const Parameter *p) { return (Place){ IL_LDLOCA, p->local }; }

// `function` is one of form.h's.
static void emit_convert(IlBuilder *il, const Parameter *p, const void *function, Place managed, Place native,
                         Parameters all)
{
    Type *pointer = known_type(KNOWN_INTPTR);
    il_emit_pointer(il, p->form);
    il_emit_int(il, managed.opcode, managed.index);
    il_emit_int(il, native.opcode, native.index);
    il_emit_int(il, IL_LDC_I4, p->form->count);
    il_emit(il, IL_CONV_I);
    if (p->form->count_index >= 0) {
        Type *type = all.items[p->form->count_index + 1].managed;
        il_emit_int(il, IL_LDARG, all.first_argument + (uint32_t)p->form->count_index);
        if (type_is_byref(type))
            il_emit_type(il, IL_LDOBJ, type->element);
        il_emit(il, IL_CONV_I);
        il_emit(il, IL_ADD);
    }
    il_emit_runtime_call(il, function, SIGNATURE(known_type(KNOWN_VOID), pointer, pointer, pointer, pointer));
}

static Signature *native_signature(const IlBuilder *il, const Parameter *parameters, uint32_t count,
                                   bool has_result_pointer)
{
    Signature *native = signature_make(il->near, parameters[0].native, count + has_result_pointer, NULL);
    if (has_result_pointer)
        native->params[count] = known_type(KNOWN_INTPTR);
    for (uint32_t i = 0; i < count; i++)
        native->params[i] = parameters[i + 1].is_indirect ? known_type(KNOWN_INTPTR) : parameters[i + 1].native;
    return native;
}

static void emit_is_nonzero(IlBuilder *il)
{
    il_emit_int(il, IL_LDC_I4, 0);
    il_emit(il, IL_CGT_UN);
}

static void *function_for(Object *delegate)
{
    Error err;
    return !delegate ? NULL : callback_for_delegate(delegate, &err) ?: throw_error(&err);
}

static Object *delegate_for(void *function, Type *type)
{
    Error err;
    return !function ? NULL : pinvoke_delegate_for(function, type, &err) ?: throw_error(&err);
}

static void *array_data_or_null(Array *array) { return array ? array_elements(array) : NULL; }
static void *object_data_or_null(Object *object) { return object ? object_data(object) : NULL; }
static void *string_data_or_null(String *string) { return string ? string->chars : NULL; }

// A terminated copy with room for the builder's capacity, in any encoding.
static void *builder_buffer(const String *content, int32_t capacity, int32_t is_wide)
{
    enum { MAX_BYTES_PER_CHAR = 3 };
    char *buffer = memory_new(((size_t)capacity + 2) * MAX_BYTES_PER_CHAR);
    SCOPED_TEXT(text);
    text_add_string(&text, content);
    return is_wide ? memcpy(buffer, content->chars, content->length * sizeof(char16_t))
                   : memcpy(buffer, text_string(&text), text.length);
}

static void refuse_null_handle(void) { throw_new(ERROR_ARGUMENT_NULL, "SafeHandle cannot be null."); }
static void clear_errno(void) { errno = 0; }
static void save_errno(void) { thread_context.last_pinvoke_error = errno; }

static void emit_conversion_call(IlBuilder *il, const void *function, KnownType from, KnownType to)
{
    il_emit_runtime_call(il, function, SIGNATURE(known_type(to), known_type(from)));
}
static Method *builder_method(const char *name, int count)
{
    return library_method("System.Text", "StringBuilder", name, count);
}
static Method *string_reader(const Parameter *p)
{
    return marshal_method(p->is_wide ? "PtrToStringUni" : "PtrToStringUTF8", 1);
}

// Takes the managed value from the stack and leaves the native one.
static void emit_to_native(IlBuilder *il, const Parameter *p)
{
    if (p->conversion == AS_BOOL)
        emit_is_nonzero(il);
    else if (p->conversion == AS_UTF8 || p->conversion == AS_UTF16)
        il_emit_method(il, IL_CALL, marshal_method(p->is_wide ? "StringToCoTaskMemUni" : "StringToCoTaskMemUTF8", 1));
    else if (p->conversion == AS_DELEGATE)
        emit_conversion_call(il, function_for, KNOWN_OBJECT, KNOWN_INTPTR);
}

static void emit_to_managed(IlBuilder *il, const Parameter *p)
{
    if (p->conversion == AS_BOOL) {
        emit_is_nonzero(il);
    } else if (p->conversion == AS_UTF8 || p->conversion == AS_UTF16) {
        il_emit_method(il, IL_CALL, string_reader(p));
    } else if (p->conversion == AS_DELEGATE) {
        il_emit_pointer(il, p->managed);
        il_emit_runtime_call(il, delegate_for,
                             SIGNATURE(known_type(KNOWN_OBJECT), known_type(KNOWN_INTPTR), known_type(KNOWN_INTPTR)));
    }
}

static void emit_pin(IlBuilder *il, Type *type)
{
    il_emit(il, IL_DUP);
    il_emit_int(il, IL_STLOC, il_local(il, type, true));
}

static bool emit_new_handle(IlBuilder *il, Parameter *p, Type *type, Error *err)
{
    Method *constructor = type_default_constructor(type);
    if (!constructor || (type->attributes & TYPEDEF_ABSTRACT))
        return error_set(err, ERROR_MISSING_METHOD, "Method not found: 'Void %s..ctor()'.", type_display_name(type));
    il_emit_method(il, IL_NEWOBJ, constructor);
    il_emit_int(il, IL_STLOC, p->extra = il_local(il, type, false));
    return true;
}

// Leaves the SafeHandle on the stack.
static void emit_fill_handle(IlBuilder *il, const Parameter *p, uint32_t native)
{
    il_emit_int(il, IL_LDLOC, p->extra);
    il_emit_int(il, IL_LDLOC, native);
    il_emit_method(il, IL_CALL, marshal_method("InitHandle", 2));
    il_emit_int(il, IL_LDLOC, p->extra);
}

static void emit_handle_check(IlBuilder *il, uint32_t argument)
{
    IlLabel is_there = il_label(il);
    il_emit_int(il, IL_LDARG, argument);
    il_emit_branch(il, IL_BRTRUE, is_there);
    il_emit_runtime_call(il, refuse_null_handle, signature_make(il->near, known_type(KNOWN_VOID), 0, NULL));
    il_bind(il, is_there);
}

static void emit_builder_in(IlBuilder *il, const Parameter *p, uint32_t argument)
{
    Type *int32 = known_type(KNOWN_INT32);
    IlLabel is_null = il_label(il);
    il_emit(il, IL_DUP);
    il_emit_branch(il, IL_BRFALSE, is_null);
    il_emit_method(il, IL_CALLVIRT, known_method(KNOWN_OBJECT_TO_STRING));
    il_emit_int(il, IL_LDARG, argument);
    il_emit_method(il, IL_CALL, builder_method("get_Capacity", 0));
    il_emit_int(il, IL_LDC_I4, p->is_wide);
    il_emit_runtime_call(il, builder_buffer,
                         SIGNATURE(known_type(KNOWN_INTPTR), known_type(KNOWN_STRING), int32, int32));
    il_bind(il, is_null);
}

static bool has_blank_contents(const Parameter *p) { return !p->is_in && p->form->kind >= FORM_ARRAY; }

static bool may_change_handle(const Parameter *p) { return p->form->kind == FORM_HANDLE && p->is_in && p->is_out; }
static bool holds_handles(const Parameter *p) { return p->is_in && form_may_have_handles(p->form); }

static bool emit_before_call(IlBuilder *il, Parameter *p, uint32_t argument, Parameters all, Error *err)
{
    if (p->conversion == AS_FORM) {
        if (holds_handles(p))
            emit_convert(il, p, form_hold, managed_argument(p, argument),
                         (Place){ IL_LDLOCA, p->extra = il_local(il, known_type(KNOWN_OBJECT), false) }, all);
        if (p->is_in || !p->is_indirect)
            emit_convert(il, p, has_blank_contents(p) ? form_store_blank : form_store, managed_argument(p, argument),
                         native_local(p), all);
        if (may_change_handle(p)) {
            il_emit_int(il, IL_LDLOC, p->local);
            il_emit_int(il, IL_STLOC, p->sent = il_local(il, p->native, false));
        }
        return true;
    }
    if (p->conversion != AS_OUT_HANDLE)
        il_emit_int(il, IL_LDARG, argument);
    switch (p->conversion) {
    case AS_PINNED_BYREF:
        emit_pin(il, p->managed);
        break;
    case AS_PINNED_ARRAY:
    case AS_UTF16:
        emit_pin(il, p->managed);
        emit_conversion_call(il, p->conversion == AS_UTF16 ? (void *)string_data_or_null : (void *)array_data_or_null,
                             KNOWN_OBJECT, KNOWN_INTPTR);
        break;
    case AS_PINNED_OBJECT:
        emit_pin(il, p->managed);
        emit_conversion_call(il, object_data_or_null, KNOWN_OBJECT, KNOWN_INTPTR);
        break;
    case AS_BUILDER:
        emit_builder_in(il, p, argument);
        break;
    case AS_SAFE_HANDLE:
        emit_handle_check(il, argument);
        il_emit(il, IL_DUP);
        il_emit_int(il, IL_LDLOCA, p->extra = il_local(il, known_type(KNOWN_BOOLEAN), false));
        il_emit_method(il, IL_CALLVIRT, safe_handle_method("DangerousAddRef", 1));
        il_emit_method(il, IL_CALLVIRT, safe_handle_method("DangerousGetHandle", 0));
        break;
    case AS_OUT_HANDLE:
        if (!emit_new_handle(il, p, p->managed->element, err))
            return false;
        // Native code that fails may not write to it, and the handle must then stay invalid.
        il_emit_int(il, IL_LDLOC, p->extra);
        il_emit_method(il, IL_CALL, safe_handle_method("DangerousGetHandle", 0));
        il_emit_int(il, IL_STLOC, il_local(il, known_type(KNOWN_INTPTR), false)); // the local after `extra`
        il_emit_int(il, IL_LDLOCA, p->extra + 1);
        break;
    case AS_DELEGATE:
        emit_pin(il, p->managed); // keeps it alive
        __attribute__((fallthrough));
    default:
        emit_to_native(il, p);
    }
    il_emit_int(il, IL_STLOC, p->local);
    return true;
}

static void emit_after_call(IlBuilder *il, const Parameter *p, uint32_t argument, Parameters all)
{
    IlLabel done = il_label(il);
    if (p->conversion == AS_FORM && p->is_out) {
        if (may_change_handle(p)) { // one that is unchanged already has an owner, whatever the variable holds now
            il_emit_int(il, IL_LDLOC, p->local);
            il_emit_int(il, IL_LDLOC, p->sent);
            il_emit_branch(il, IL_BEQ, done);
        }
        if (p->form->kind == FORM_CUSTOM && p->is_indirect && p->is_in)
            emit_convert(il, p, form_release_managed, managed_argument(p, argument), native_local(p), all);
        emit_convert(il, p, type_is_byref(p->managed) ? (void *)form_load : (void *)form_load_contents,
                     managed_argument(p, argument), native_local(p), all);
    } else if (p->conversion == AS_OUT_HANDLE) {
        il_emit_int(il, IL_LDARG, argument);
        emit_fill_handle(il, p, p->extra + 1);
        il_emit(il, IL_STIND_REF);
    } else if (p->conversion == AS_BUILDER && p->is_out) {
        il_emit_int(il, IL_LDARG, argument);
        il_emit_branch(il, IL_BRFALSE, done);
        il_emit_int(il, IL_LDARG, argument);
        il_emit_method(il, IL_CALL, builder_method("Clear", 0));
        il_emit_int(il, IL_LDC_I4, 0);
        il_emit_int(il, IL_LDLOC, p->local);
        il_emit_method(il, IL_CALL, string_reader(p));
        il_emit_int(il, IL_LDC_I4, 1);
        il_emit_method(il, IL_CALL, builder_method("Insert", 3)); // (index, string, count) is the first with three
        il_emit(il, IL_POP);
    }
    il_bind(il, done);
}

static bool needs_cleanup(const Parameter *p)
{
    return p->conversion == AS_FORM || p->conversion == AS_UTF8 || p->conversion == AS_BUILDER ||
           p->conversion == AS_SAFE_HANDLE;
}

static void emit_cleanup(IlBuilder *il, const Parameter *p, uint32_t argument, Parameters all)
{
    if (p->conversion == AS_FORM && holds_handles(p)) {
        il_emit_int(il, IL_LDLOC, p->extra);
        emit_conversion_call(il, form_let_go, KNOWN_OBJECT, KNOWN_VOID);
    }
    if (p->conversion == AS_FORM)
        return emit_convert(il, p, form_release, managed_argument(p, argument), native_local(p), all);
    if (p->conversion != AS_SAFE_HANDLE) {
        il_emit_int(il, IL_LDLOC, p->local);
        return il_emit_method(il, IL_CALL, marshal_method("FreeCoTaskMem", 1));
    }
    IlLabel done = il_label(il);
    il_emit_int(il, IL_LDLOC, p->extra);
    il_emit_branch(il, IL_BRFALSE, done);
    il_emit_int(il, IL_LDARG, argument);
    il_emit_method(il, IL_CALLVIRT, safe_handle_method("DangerousRelease", 0));
    il_bind(il, done);
}

// Leaves the managed result on the stack.
static void emit_result(IlBuilder *il, const Parameter *result, Parameters all)
{
    if (result->conversion == AS_FORM) {
        Place managed = { IL_LDLOCA, il_local(il, result->managed, false) };
        emit_convert(il, result, form_load, managed, native_local(result), all);
        emit_convert(il, result, form_release, managed, native_local(result), all);
        return il_emit_int(il, IL_LDLOC, managed.index);
    }
    if (result->conversion == AS_SAFE_HANDLE)
        return emit_fill_handle(il, result, result->local);
    il_emit_int(il, IL_LDLOC, result->local);
    emit_to_managed(il, result);
    if (result->conversion == AS_UTF8 || result->conversion == AS_UTF16)
        emit_cleanup(il, result, 0, all);
}

static void emit_native_call(IlBuilder *il, const MarshalOptions *options, const Parameter *parameters, uint32_t count,
                             uint32_t target)
{
    bool returns_status =
             (options->method->attributes & METHOD_PINVOKE) && !(options->method->impl_attributes & IMPL_PRESERVE_SIG),
         has_result_pointer = returns_status && parameters[0].native->kind != ELEMENT_VOID;
    Signature *native = native_signature(il, parameters, count, has_result_pointer),
              *no_arguments = signature_make(il->near, known_type(KNOWN_VOID), 0, NULL);
    native->result = returns_status ? known_type(KNOWN_INT32) : native->result;
    native->convention = SIG_CDECL;
    native->suppresses_transition = options->suppresses_transition;
    if (options->sets_last_error)
        il_emit_runtime_call(il, clear_errno, no_arguments);
    for (uint32_t i = 1; i <= count; i++)
        il_emit_int(il, parameters[i].is_indirect ? IL_LDLOCA : IL_LDLOC, parameters[i].local);
    if (has_result_pointer)
        il_emit_int(il, IL_LDLOCA, parameters[0].local);
    il_emit_int(il, IL_LDLOC, target);
    il_emit_calli(il, native);
    if (!returns_status && native->result->kind != ELEMENT_VOID)
        il_emit_int(il, IL_STLOC, parameters[0].local);
    if (options->sets_last_error)
        il_emit_runtime_call(il, save_errno, no_arguments);
    if (returns_status)
        il_emit_method(il, IL_CALL, marshal_method("ThrowExceptionForHR", 1));
}

bool marshal_call_out(IlBuilder *il, const MarshalOptions *options, uint32_t first_argument, uint32_t target,
                      Error *err)
{
    Signature *signature = method_signature(options->method, err);
    Parameter *parameters = signature ? describe(il, options, signature, false, err) : NULL, *result = parameters;
    if (!parameters)
        return false;
    Parameters all = { parameters, first_argument };
    if (result->conversion == AS_SAFE_HANDLE && !emit_new_handle(il, result, result->managed, err))
        return false;
    uint32_t try_start = il->code.count, count = signature->count;
    bool has_cleanup = false;
    for (uint32_t i = 1; i <= count; i++) {
        has_cleanup |= needs_cleanup(&parameters[i]);
        if (!emit_before_call(il, &parameters[i], first_argument + i - 1, all, err))
            return false;
    }
    emit_native_call(il, options, parameters, count, target);
    for (uint32_t i = 1; i <= count; i++)
        emit_after_call(il, &parameters[i], first_argument + i - 1, all);
    if (has_cleanup) {
        IlLabel done = il_label(il);
        il_emit_branch(il, IL_LEAVE, done);
        uint32_t handler_start = il->code.count;
        for (uint32_t i = 1; i <= count; i++)
            if (needs_cleanup(&parameters[i]))
                emit_cleanup(il, &parameters[i], first_argument + i - 1, all);
        il_end_finally(il, try_start, handler_start);
        il_bind(il, done);
    }
    if (result->managed->kind != ELEMENT_VOID)
        emit_result(il, result, all);
    il_emit(il, IL_RET);
    return true;
}

static Place native_argument(const Parameter *p, uint32_t argument)
{
    return (Place){ p->is_indirect ? IL_LDARG : IL_LDARGA, argument };
}

// What native code has passed by reference is the callback's to free when it gives back something new.
static bool replaces_native(const Parameter *p) { return p->is_indirect && p->is_in && p->is_out; }

// Here a parameter's local is the managed value.
Signature *marshal_call_in(IlBuilder *il, const MarshalOptions *options, Error *err)
{
    Signature *signature = method_signature(options->method, err);
    Parameter *parameters = signature ? describe(il, options, signature, true, err) : NULL, *result = parameters;
    if (!parameters)
        return NULL;
    Parameters all = { parameters, 0 };
    for (uint32_t i = 0; i < signature->count; i++) {
        Parameter *p = &parameters[i + 1];
        if (p->form && (p->is_in || !p->is_indirect))
            emit_convert(il, p, has_blank_contents(p) ? form_load_blank : form_load, (Place){ IL_LDLOCA, p->local },
                         native_argument(p, i), all);
        if (p->form && replaces_native(p)) { // only the value as it arrived says how much there is to free
            il_emit_int(il, IL_LDLOC, p->local);
            il_emit_int(il, IL_STLOC, p->extra = il_local(il, p->form->type, false));
        }
        il_emit_int(il, !p->form ? IL_LDARG : type_is_byref(p->managed) ? IL_LDLOCA : IL_LDLOC, p->form ? p->local : i);
        emit_to_managed(il, p);
    }
    il_emit_method(il, method_is_static(options->method) ? IL_CALL : IL_CALLVIRT, options->method);
    for (uint32_t i = 0; i < signature->count; i++) {
        const Parameter *p = &parameters[i + 1];
        if (p->form && replaces_native(p))
            emit_convert(il, p, form_release, (Place){ IL_LDLOCA, p->extra }, native_argument(p, i), all);
        if (p->form && p->is_out)
            emit_convert(il, p, p->is_indirect ? form_store : form_store_contents, (Place){ IL_LDLOCA, p->local },
                         native_argument(p, i), all);
        if (p->form && p->form->kind == FORM_CUSTOM)
            emit_convert(il, p, form_release_managed, (Place){ IL_LDLOCA, p->local }, native_argument(p, i), all);
    }
    if (result->form) {
        Place native = { IL_LDLOCA, il_local(il, result->native, false) };
        il_emit_int(il, IL_STLOC, result->local);
        emit_convert(il, result, form_store, (Place){ IL_LDLOCA, result->local }, native, all);
        il_emit_int(il, IL_LDLOC, native.index);
    }
    emit_to_native(il, result);
    il_emit(il, IL_RET);
    return native_signature(il, parameters, signature->count, false);
}
