// RuntimeTypeHandle: what reflection asks about types.
#include "corelib/icall.h"
#include "types/dispatch.h"
#include "types/resolve.h"
#include "vm/precode.h"

Array *type_objects(Type *element, TypeList types)
{
    Array *array = array_of(element, types.count);
    for (uint32_t i = 0; array && i < types.count; i++) {
        Object *object = type_object(types.items[i]);
        if (!object)
            return NULL;
        array_set(array, i, object);
    }
    return array;
}

static Type *public_type(void) { return LIBRARY_TYPE("System", "Type"); }

static void give_type(Object **out, Type *type, Error *err) { give(out, type ? type_object(type) : throw_error(err)); }

static Object *assembly_of(Object *type) { return assembly_object(type_from_object(type)->module); }
static Object *module_of(Object *type) { return module_object(type_from_object(type)->module); }
static TypeHandle element_of(TypeHandle type) { return type_handle(type_from_handle(type)->element); }
static bool same_definition(Object *a, Object *b)
{
    return type_from_object(a)->definition == type_from_object(b)->definition;
}
static int32_t rank_of(Object *type) { return type_from_object(type)->rank; }
static Token token_of(Object *type) { return type_from_object(type)->token ?: token_make(TABLE_TYPE_DEF, 0); }
static bool is_variable(Object *type) { return type_is_variable(type_from_object(type)); }
static int32_t variable_index(Object *type) { return type_from_object(type)->index; }
static bool is_open(Object *type) { return type_from_object(type)->is_open; }
static const char *utf8_name(const Type *type) { return type_name(type).name; }

static uint32_t attributes_of(Object *object)
{
    const Type *type = type_from_object(object);
    return type_is_descriptor(type) ? TYPEDEF_PUBLIC : type->attributes;
}

static bool is_collectible(Object *type) { return loader_is_collectible(type_from_object(type)); }

// An interface's "slots" are its virtual methods, by index.
static int32_t virtual_count(Object *object)
{
    Type *type = type_from_object(object);
    return type_is_descriptor(type)
               ? 0
               : (int32_t)(type_is_interface(type) ? type_method_count(type) : type_slot_count(type));
}

static int32_t interface_method_count(TypeArgument type) { return virtual_count(*type.object); }

static Method *method_in_slot(Type *type, uint32_t slot)
{
    if (!type_is_interface(type))
        return slot < type_slot_count(type) ? type_method_in_slot(type, slot) : throw_kind(ERROR_ARGUMENT);
    return slot < type_method_count(type) && method_is_virtual(type_method_at(type, slot)) ? type_method_at(type, slot)
                                                                                           : NULL;
}

static Method *method_from(Type *type, uint32_t index)
{
    return index < type_method_count(type) ? type_method_at(type, index) : NULL;
}
static Method *first_method(Object *type) { return method_from(type_from_object(type), 0); }
static void next_method(Method **method) { *method = method_from((*method)->owner, (*method)->index + 1); }

// Constants are read from metadata, and so are left out.
static Bool list_fields(Type *type, Field **buffer, int32_t *count)
{
    int32_t capacity = *count, found = 0;
    for (Field *field = type->fields; field < type->fields + type->field_count; field++)
        if (!(field->attributes & FIELD_LITERAL) && found++ < capacity)
            buffer[found - 1] = field;
    *count = found;
    return found <= capacity;
}

static void list_interfaces(Type *type, Object **out)
{
    TypeList all = type_interfaces(type_is_array(type) ? type->parent : type); // the class library adds a vector's own
    VECTOR(Type *) distinct = { 0 };
    for (uint32_t i = 0; i < all.count; i++) {
        uint32_t first = 0;
        while (all.items[first] != all.items[i])
            first++;
        if (first == i)
            VECTOR_PUSH(NULL, distinct, all.items[i]);
    }
    if (distinct.count)
        give(out, type_objects(public_type(), (TypeList){ distinct.items, distinct.count }));
    free(distinct.items);
}

static void list_constraints(TypeArgument type, Object **out)
{
    Error err;
    Arena scratch = { 0 };
    TypeList constraints = type_constraints(type_of(type), &scratch, &err);
    give(out, constraints.items ? type_objects(public_type(), constraints) : throw_error(&err));
    arena_release(&scratch);
}

static void list_arguments(TypeArgument type, Object **out, Bool as_runtime_types)
{
    give(out,
         type_objects(as_runtime_types ? known_type(KNOWN_RUNTIME_TYPE) : public_type(), type_of(type)->arguments));
}

static void list_function_pointer_types(TypeArgument type, Object **out)
{
    Signature *signature = type_of(type)->signature;
    static_assert(offsetof(Signature, params) == offsetof(Signature, result) + sizeof(Type *),
                  "the result comes just before the parameters");
    give(out, type_objects(public_type(), (TypeList){ &signature->result, signature->count + 1u }));
}

static bool is_unmanaged_function_pointer(Object *type)
{
    return type_from_object(type)->signature && type_from_object(type)->signature->convention == SIG_UNMANAGED;
}

static void verify_interface(TypeArgument type, TypeArgument interface)
{
    if (type_is_interface(type_of(type)))
        throw_new(ERROR_ARGUMENT, "'this' type cannot be an interface itself.");
    else if (!type_is_assignable(type_of(type), type_of(interface)))
        throw_new(ERROR_ARGUMENT, "Interface not found.");
}

static Method *interface_implementation(TypeArgument type, UNUSED TypeArgument interface, Method *method)
{
    Error ignored; // an abstract class may have none
    Method *found = dispatch_find_in_interface(type_of(type), method, &ignored);
    return found && !(method_is_abstract(found) && type_is_interface(found->owner)) ? found : NULL;
}

static void construct_name(TypeArgument type, uint32_t flags, Object **out)
{
    SCOPED_TEXT(text);
    type_format(&text, type_of(type), flags);
    give(out, string_from_utf8(text_string(&text)));
}

static Token parameter_owner(const Type *variable)
{
    return md_token(type_md(variable), COL_GENERIC_PARAM_OWNER, variable->token);
}

static TypeHandle definition_handle(Module *module, Token token)
{
    Error err;
    return token ? type_handle(OR_THROW(type_from_definition(module, token, &err), &err)) : 0;
}

static TypeHandle enclosing_type(Type *type)
{
    return type->element ? 0 : definition_handle(type->module, md_enclosing_type(type_md(type), type->token));
}

static TypeHandle variable_owner_type(TypeHandle handle)
{
    Type *variable = type_from_handle(handle);
    Token owner = parameter_owner(variable);
    return definition_handle(variable->module, variable->kind == ELEMENT_MVAR
                                                   ? md_list_owner(type_md(variable), COL_TYPE_DEF_METHODS, owner)
                                                   : owner);
}

static void variable_owner_method(TypeArgument type, Object **out)
{
    Error err;
    Type *variable = type_of(type);
    Method *method =
        variable->kind == ELEMENT_MVAR
            ? OR_THROW(resolve_method(variable->module, parameter_owner(variable), (Generics){ 0 }, &err), &err)
            : NULL;
    give(out, method ? method_handle_object(method) : NULL);
}

static Type *instantiate_checked(Type *definition, const TypeHandle *handles, int32_t count, Error *err)
{
    Type *items[count];
    for (int32_t i = 0; i < count; i++)
        items[i] = type_from_handle(handles[i]);
    TypeList arguments = { items, (uint32_t)count };
    for (uint32_t i = 0; i < arguments.count && i < definition->arguments.count; i++)
        if (!type_satisfies(items[i], definition->arguments.items[i], (Generics){ .type = arguments }))
            return FAIL(err, ERROR_TYPE_LOAD,
                        "GenericArguments[%u], '%s', on '%s' violates the constraint of type parameter '%s'.", i,
                        type_display_name(items[i]), type_display_name(definition),
                        type_name(definition->arguments.items[i]).name);
    return type_instantiate(definition, arguments, err);
}

static void instantiate(TypeArgument type, const TypeHandle *handles, int32_t count, Object **out)
{
    Error err;
    give_type(out, instantiate_checked(type_of(type)->definition, handles, count, &err), &err);
}

static void create_other_instantiation(TypeArgument template, const TypeHandle *handles, int32_t count, Object **out)
{
    Error err;
    Type *type = instantiate_checked(type_of(template)->definition, handles, count, &err);
    Object *object = OR_THROW(type && class_initialize(type, &err), &err) ? object_new(type) : NULL;
    if (object && OR_THROW(call_managed(type_default_constructor(type), ARGUMENTS(object), NULL, &err), &err))
        give(out, object);
}

static Bool satisfies(TypeArgument parameter, TypeArgument type_context, Method *method_context, TypeArgument argument)
{
    Generics generics = method_context ? method_generics(method_context) : (Generics){ 0 };
    if (type_context.handle)
        generics.type = type_of(type_context)->arguments;
    return type_satisfies(type_of(argument), type_of(parameter), generics);
}

static bool can_be_element(Type *type)
{
    return !type_is_byref(type) ||
           throw_new(ERROR_TYPE_LOAD, "Could not create a type from the ByRef type '%s'.", type_display_name(type));
}

static void make_array(TypeArgument type, int32_t rank, Object **out)
{
    if (rank > ARRAY_MAX_RANK)
        throw_new(ERROR_TYPE_LOAD, "An array may have at most %d dimensions.", ARRAY_MAX_RANK);
    else
        give(out, type_object(type_array_of(type_of(type), (uint32_t)rank)));
}

static void make_vector(TypeArgument type, Object **out) { give(out, type_object(type_vector_of(type_of(type)))); }
static void make_byref(TypeArgument type, Object **out)
{
    give(out, can_be_element(type_of(type)) ? type_object(type_byref_to(type_of(type))) : NULL);
}
static void make_pointer(TypeArgument type, Object **out)
{
    give(out, can_be_element(type_of(type)) ? type_object(type_pointer_to(type_of(type))) : NULL);
}

// The result comes first.
static void make_function_pointer(const TypeHandle *handles, int32_t count, Bool is_unmanaged, Object **out)
{
    if (count > UINT16_MAX) {
        throw_new(ERROR_TYPE_LOAD, "A function pointer may have at most %d parameters.", UINT16_MAX);
        return;
    }
    Signature *signature =
        signature_init(memory_new(signature_size((uint32_t)count)), is_unmanaged ? SIG_UNMANAGED : SIG_DEFAULT,
                       type_from_handle(handles[0]), NULL, (uint32_t)count);
    for (int32_t i = 0; i < count; i++)
        signature->params[i] = type_from_handle(handles[i + 1]);
    give(out, type_object(type_function_pointer(signature)));
    free(signature);
}

static void generic_definition(TypeArgument type, Object **out) { give(out, type_object(type_of(type)->definition)); }

static Bool is_visible_type(const Type *type)
{
    if (type->element || type_is_descriptor(type))
        return !type->element || is_visible_type(type->element);
    for (uint32_t i = 0; i < type->arguments.count; i++)
        if (!is_visible_type(type->arguments.items[i]))
            return false;
    for (Token token = type->token; token; token = md_enclosing_type(type_md(type), token)) {
        uint32_t visibility = md_get(type_md(type), COL_TYPE_DEF_FLAGS, token) & TYPEDEF_VISIBILITY_MASK;
        if (visibility != TYPEDEF_PUBLIC && visibility != TYPEDEF_NESTED_PUBLIC)
            return false;
    }
    return true;
}

static Bool is_visible(TypeArgument type) { return is_visible_type(type_of(type)); }

static bool check_can_allocate(Type *type, ErrorKind for_abstract, Error *err)
{
    if (type->kind == ELEMENT_VOID || type_is_descriptor(type) || type_is_array(type) || type_is_delegate(type))
        return error_set(err, ERROR_ARGUMENT, "Type is not supported.");
    if (type == known_type(KNOWN_STRING))
        return error_set(err, for_abstract == ERROR_MISSING_METHOD ? for_abstract : ERROR_ARGUMENT,
                         "Uninitialized Strings cannot be created.");
    if (type->attributes & TYPEDEF_ABSTRACT)
        return error_set(err, for_abstract,
                         type_is_interface(type) ? "Cannot create an instance of an interface."
                                                 : "Cannot create an abstract class.");
    if (type->is_open)
        return error_set(err, ERROR_MEMBER_ACCESS,
                         "Cannot create a type for which Type.ContainsGenericParameters is true.");
    return !type->is_byref_like || error_set(err, ERROR_NOT_SUPPORTED, "Cannot create boxed ByRef-like values.");
}

static void give_allocator(Type *type, void **allocator, Type **argument)
{
    *allocator = method_precode(allocate_stub());
    *argument = known_completed(type);
}

static void activation_info(Object **object, void **allocator, Type **argument, void **reference_constructor,
                            void **value_constructor, Bool *is_public)
{
    Error err;
    Type *type = type_from_object(*object);
    bool has_no_constructor = type_is_array(type) || (type_is_descriptor(type) && !type->is_open);
    if (!type->is_byref_like && !has_no_constructor &&
        !OR_THROW(check_can_allocate(type, ERROR_MISSING_METHOD, &err), &err))
        return;
    Method *constructor = type_default_constructor(type);
    if (!constructor && !type_is_value(type)) {
        throw_new(ERROR_MISSING_METHOD, "No parameterless constructor defined.");
        return;
    }
    *allocator = *argument = NULL;
    if (!type_is_nullable(type))
        give_allocator(type, allocator, argument);
    *reference_constructor = constructor ? method_boxed_precode(constructor) : NULL;
    *value_constructor = constructor && type_is_value(type) ? method_precode(constructor) : NULL;
    *is_public = !constructor || (constructor->attributes & ACCESS_MASK) == ACCESS_PUBLIC;
}

// Runs the class constructors that the skipped constructors would have.
static bool initialize_ancestry(Type *type, Error *err)
{
    for (; type; type = type->parent)
        if (!(type->attributes & TYPEDEF_BEFORE_FIELD_INIT) && !class_initialize(type, err))
            return false;
    return true;
}

static void uninitialized_info(TypeArgument argument, void **allocator, Type **allocator_argument)
{
    Error err;
    Type *type = type_without_nullable(type_of(argument));
    if (OR_THROW(check_can_allocate(type, ERROR_MEMBER_ACCESS, &err) && initialize_ancestry(type, &err), &err))
        give_allocator(type, allocator, allocator_argument);
}

static void box_info(TypeArgument argument, void **allocator, Type **allocator_argument, uint32_t *nullable_offset,
                     uint32_t *size)
{
    Error err;
    Type *type = type_of(argument);
    if (!OR_THROW(check_can_allocate(type, ERROR_ARGUMENT, &err), &err))
        return;
    give_allocator(type_without_nullable(type), allocator, allocator_argument);
    *nullable_offset = type->nullable_value_offset;
    *size = type_without_nullable(type)->data_size;
}

// The values come as an array of the unsigned type of the enum's size, or of its own type if that is not an integer.
static void enum_values_and_names(TypeArgument argument, Object **values_out, Object **names_out, Bool wants_names)
{
    Type *type = type_of(argument);
    const Metadata *md = type_md(type);
    ElementType kind = type->primitive == ELEMENT_BOOLEAN ? ELEMENT_U1 : type->primitive;
    bool is_signed = (kind >= ELEMENT_I1 && kind <= ELEMENT_I8 && kind % 2 == 0) || kind == ELEMENT_I;
    size_t count = 0, next = 0;
    for (uint32_t i = 0; i < type->field_count; i++)
        count += (type->fields[i].attributes & FIELD_LITERAL) != 0;
    Array *values = array_of(known_element_type(kind + is_signed), count),
          *names = wants_names ? array_of(known_type(KNOWN_STRING), count) : NULL;
    for (Field *field = type->fields; field < type->fields + type->field_count && !exception_is_pending(); field++) {
        if (!(field->attributes & FIELD_LITERAL))
            continue;
        Bytes constant = md_blob(md, COL_CONSTANT_VALUE, md_find(md, COL_CONSTANT_PARENT, field->token));
        if (constant.size)
            memcpy(values->data + next * type->data_size, constant.data, min_size(constant.size, type->data_size));
        if (names)
            array_set(names, next, string_from_utf8(field_name(field)));
        next++;
    }
    give(values_out, values);
    give(names_out, names);
}

const Icall type_icalls[] = {
    ICALL("RuntimeTypeHandle", "GetAssemblyIfExists", assembly_of),
    ICALL("RuntimeTypeHandle", "GetModuleIfExists", module_of),
    ICALL("RuntimeTypeHandle", "GetAttributes", attributes_of),
    ICALL("RuntimeTypeHandle", "GetElementTypeHandle", element_of),
    ICALL("RuntimeTypeHandle", "CompareCanonicalHandles", same_definition),
    ICALL("RuntimeTypeHandle", "GetArrayRank", rank_of),
    ICALL("RuntimeTypeHandle", "GetToken", token_of),
    ICALL("RuntimeTypeHandle", "IsGenericVariable", is_variable),
    ICALL("RuntimeTypeHandle", "GetGenericVariableIndex", variable_index),
    ICALL("RuntimeTypeHandle", "ContainsGenericVariables", is_open),
    ICALL("RuntimeTypeHandle", "GetUtf8NameInternal", utf8_name),
    ICALL("RuntimeTypeHandle", "GetNumVirtuals", virtual_count),
    ICALL("RuntimeTypeHandle", "GetFirstIntroducedMethod", first_method),
    ICALL("RuntimeTypeHandle", "GetNextIntroducedMethod", next_method),
    ICALL("RuntimeTypeHandle", "IsUnmanagedFunctionPointer", is_unmanaged_function_pointer),
    QCALL("RuntimeTypeHandle_GetNumVirtualsAndStaticVirtuals", interface_method_count),
    QCALL("RuntimeTypeHandle_GetMethodAt", method_in_slot),
    QCALL("RuntimeTypeHandle_GetFields", list_fields),
    QCALL("RuntimeTypeHandle_GetInterfaces", list_interfaces),
    QCALL("RuntimeTypeHandle_GetConstraints", list_constraints),
    QCALL("RuntimeTypeHandle_GetInstantiation", list_arguments),
    QCALL("RuntimeTypeHandle_GetArgumentTypesFromFunctionPointer", list_function_pointer_types),
    QCALL("RuntimeTypeHandle_VerifyInterfaceIsImplemented", verify_interface),
    QCALL("RuntimeTypeHandle_GetInterfaceMethodImplementation", interface_implementation),
    QCALL("RuntimeTypeHandle_ConstructName", construct_name),
    QCALL("RuntimeTypeHandle_GetDeclaringTypeHandle", enclosing_type),
    QCALL("RuntimeTypeHandle_GetDeclaringTypeHandleForGenericVariable", variable_owner_type),
    QCALL("RuntimeTypeHandle_GetDeclaringMethodForGenericParameter", variable_owner_method),
    QCALL("RuntimeTypeHandle_Instantiate", instantiate),
    QCALL("RuntimeTypeHandle_CreateInstanceForAnotherGenericParameter", create_other_instantiation),
    QCALL("RuntimeTypeHandle_SatisfiesConstraints", satisfies),
    QCALL("RuntimeTypeHandle_MakeArray", make_array),
    QCALL("RuntimeTypeHandle_MakeSZArray", make_vector),
    QCALL("RuntimeTypeHandle_MakeByRef", make_byref),
    QCALL("RuntimeTypeHandle_MakePointer", make_pointer),
    QCALL("RuntimeTypeHandle_MakeFunctionPointer", make_function_pointer),
    QCALL("RuntimeTypeHandle_GetGenericTypeDefinition", generic_definition),
    REPLACE("RuntimeType", "get_IsCollectible", 0, is_collectible),
    QCALL("RuntimeTypeHandle_RegisterCollectibleTypeDependency", icall_nothing), // types go only with their domain
    QCALL("RuntimeTypeHandle_IsVisible", is_visible),
    QCALL("RuntimeTypeHandle_GetActivationInfo", activation_info),
    QCALL("ReflectionSerialization_GetCreateUninitializedObjectInfo", uninitialized_info),
    QCALL("ReflectionInvocation_GetBoxInfo", box_info),
    QCALL("Enum_GetValuesAndNames", enum_values_and_names),
    END_OF_ROWS,
};
