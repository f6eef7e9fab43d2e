// The class library's methods that the compiler expands itself: those whose IL is only a placeholder, and those that
// are much better known than called.
#include "jit/importer.h"
#include "types/dispatch.h"
#include "types/slots.h"
#include "vm/objects.h"

static Node *argument(const Expansion *e, uint32_t index) { return e->arguments[index].node; }
static Type *type_argument(const Expansion *e, uint32_t index)
{
    return laid_out(e->im, e->method->arguments.items[index]);
}

static bool yield(Expansion *e, Node *result)
{
    push_node(e->im, result);
    return true;
}

static bool yield_value(Expansion *e, Value result)
{
    push(e->im, result);
    return true;
}

static bool yield_int(Expansion *e, int64_t value)
{
    return yield(e, ir_const(e->c, scalar_ir_type(e->signature->result->scalar), value));
}
static bool constant(Expansion *e) { return yield_int(e, e->detail); }
static bool nothing(UNUSED Expansion *e) { return true; }
static bool identity(Expansion *e) { return yield(e, argument(e, 0)); }
static bool size_of(Expansion *e) { return yield_int(e, type_value_size(type_argument(e, 0))); }

static bool unsafe_as(Expansion *e)
{
    return yield_value(
        e, reference_value(argument(e, 0), type_is_reference(e->signature->result) ? e->signature->result : NULL));
}

static bool move_pointer(Expansion *e, uint32_t unit)
{
    Node *offset = ir_binary_imm(e->c, IR_MUL, convert_implicitly(e->im, argument(e, 1), IR_I64), unit);
    return yield(e, ir_binary(e->c, e->detail, argument(e, 0), offset));
}

static bool move_by_elements(Expansion *e) { return move_pointer(e, type_value_size(type_argument(e, 0))); }
static bool move_by_bytes(Expansion *e) { return move_pointer(e, 1); }
static bool byte_offset(Expansion *e) { return yield(e, ir_binary(e->c, IR_SUB, argument(e, 1), argument(e, 0))); }

static bool compare_addresses(Expansion *e)
{
    return yield(
        e, ir_compare(e->c, e->detail, argument(e, 0), e->signature->count == 2 ? argument(e, 1) : ir_int64(e->c, 0)));
}

static bool read_value(Expansion *e)
{
    return yield_value(e, load_for_program(e->im, type_argument(e, 0), argument(e, 0), 0, ALIAS_ANY));
}

static bool write_value(Expansion *e)
{
    store_value(e->im, type_argument(e, 0), argument(e, 0), 0, e->arguments[1], ALIAS_ANY);
    return true;
}

static bool copy_value(Expansion *e)
{
    e->arguments[1] = load_for_program(e->im, type_argument(e, 0), argument(e, 1), 0, ALIAS_ANY);
    return write_value(e);
}

static bool block_operation(Expansion *e)
{
    (e->detail == HELPER_MOVE ? move_bytes : fill_bytes)(e->im, argument(e, 0), argument(e, 1),
                                                         ir_unary(e->c, IR_ZERO_EXTEND, IR_I64, argument(e, 2)));
    return true;
}

static bool reinterpret(Expansion *e)
{
    Type *from = e->signature->params[0], *to = e->signature->result;
    if (!type_is_value(from) || !type_is_value(to) || type_is_nullable(from) || type_is_nullable(to) ||
        from->data_size != to->data_size)
        return false;
    if (from->scalar == SCALAR_STRUCT || to->scalar == SCALAR_STRUCT)
        return yield_value(e, load_value(e->im, to, private_copy(e->im, e->arguments[0], from), 0, ALIAS_ANY));
    return yield(e,
                 ir_narrow(e->c, to->scalar, ir_unary(e->c, IR_BITCAST, scalar_ir_type(to->scalar), argument(e, 0))));
}

static bool unsafe_unbox(Expansion *e) { return yield(e, unbox(e->im, e->arguments[0], type_argument(e, 0))); }

static bool array_data(Expansion *e)
{
    if (!e->method->arguments.count)
        return false;
    ir_check_null(e->c, argument(e, 0));
    return yield(e, ir_binary_imm(e->c, IR_ADD, argument(e, 0), ARRAY_DATA_OFFSET));
}

static bool length(Expansion *e) { return yield(e, load_length(e->im, argument(e, 0))); }

static bool string_char(Expansion *e)
{
    Compile *c = e->c;
    ir_check(c, COND_ULT, argument(e, 1), load_length(e->im, argument(e, 0)), ERROR_INDEX_OUT_OF_RANGE);
    Node *offset = ir_binary_imm(c, IR_SHL, ir_unary(c, IR_ZERO_EXTEND, IR_I64, argument(e, 1)), 1);
    return yield(
        e, ir_load(c, SCALAR_U16, ir_binary(c, IR_ADD, argument(e, 0), offset), STRING_CHARS_OFFSET, ALIAS_ELEMENT));
}

static bool allocate_string(Expansion *e)
{
    Type *string = known_type(KNOWN_STRING);
    return yield_value(e, reference_value(new_array(e->im, string, argument(e, e->signature->count - 1u)), string));
}

static bool span_element(Expansion *e)
{
    Compile *c = e->c;
    Node **span = load_value(e->im, e->method->owner, argument(e, 0), 0, ALIAS_ANY).leaves;
    ir_check(c, COND_ULT, argument(e, 1), span[1], ERROR_INDEX_OUT_OF_RANGE);
    uint32_t size = type_value_size(laid_out(e->im, e->method->owner->arguments.items[0]));
    return yield(e, ir_binary(c, IR_ADD, span[0],
                              ir_binary_imm(c, IR_MUL, ir_unary(c, IR_ZERO_EXTEND, IR_I64, argument(e, 1)), size)));
}

static Node *type_of_object(Expansion *e)
{
    ir_check_null(e->c, argument(e, 0));
    return load_type(e->im, argument(e, 0));
}

static bool method_table(Expansion *e) { return yield(e, type_of_object(e)); }

static bool yield_type_object(Expansion *e, Node *type)
{
    Node *node = IR_NODE(e->c, IR_TYPE_OBJECT, IR_I64, domain_statics(e->im), type);
    node->flags = NODE_NOT_NULL;
    return yield_value(e, reference_value(ir_add(e->c, node), known_type(KNOWN_RUNTIME_TYPE)));
}

static bool object_get_type(Expansion *e) { return yield_type_object(e, type_of_object(e)); }

static bool type_object_from_handle(Expansion *e)
{
    return method_is_static(e->method) &&
           yield_type_object(e, ir_binary_imm(e->c, IR_AND, argument(e, 0), ~TYPE_HANDLE_DESCRIPTOR_TAG));
}

static bool type_from_runtime_handle(Expansion *e)
{
    return yield_value(e, reference_value(e->arguments[0].leaves[0], known_type(KNOWN_RUNTIME_TYPE)));
}

static bool type_handle_of(Expansion *e)
{
    Node *handle = ir_int64(e->c, (int64_t)type_handle(completed(e->im, type_argument(e, 0))));
    return yield_value(e, struct_from_leaves(e->im, e->signature->result, &handle));
}

// The type, if the argument is a typeof.
static Type *constant_type(const Expansion *e, uint32_t index)
{
    Type *type = argument(e, index)->op == IR_TYPE_OBJECT ? argument(e, index)->data : NULL;
    return type && !type->is_open ? type : NULL;
}

static bool types_equal(Expansion *e)
{
    // Whichever way Equals is overridden, nothing else equals a RuntimeType.
    for (uint32_t i = 0; i < 2; i++)
        if (exact_type(e->arguments[i]) == known_type(KNOWN_RUNTIME_TYPE) || ir_is_int(argument(e, i), 0))
            return yield(e, ir_compare(e->c, e->detail, argument(e, 0), argument(e, 1)));
    return false;
}

enum { IS_VALUE, IS_ENUM, IS_PRIMITIVE, IS_BYREF_LIKE, IS_GENERIC };

static bool type_property(Expansion *e)
{
    Type *type = constant_type(e, 0);
    if (!type)
        return false;
    laid_out(e->im, type);
    bool answers[] = { type_is_value(type), type_is_enum(type), type_is_primitive(type) && type->kind != ELEMENT_VOID,
                       type->is_byref_like, type->arguments.count };
    return yield_int(e, answers[e->detail]);
}

static bool enum_underlying_type(Expansion *e)
{
    Type *type = constant_type(e, 0);
    return type && type_is_enum(laid_out(e->im, type)) &&
           yield_type_object(e, ir_pointer(e->c, known_element_type(type->primitive)));
}

static bool is_assignable(Expansion *e)
{
    Type *from = constant_type(e, (uint32_t)e->detail), *to = constant_type(e, !e->detail);
    return from && to &&
           yield_int(e, type_is_assignable(from, to) || from == type_without_nullable(laid_out(e->im, to)));
}

static bool is_constant(Expansion *e)
{
    return yield_int(e, e->arguments[0].kind == VALUE_SCALAR &&
                            (ir_is_const(argument(e, 0)) || argument(e, 0)->op == IR_LITERAL));
}

static bool hash_code_so_far(Expansion *e)
{
    Compile *c = e->c;
    Block *is_null = ir_new_block(c);
    own_stack(e->im);
    continue_if(e->im, COND_NE, argument(e, 0), ir_int64(c, 0), is_null);
    Node *bits =
        ir_load(c, SCALAR_I32, argument(e, 0), (int64_t)offsetof(ObjectHeader, bits) - OBJECT_HEADER_SIZE, ALIAS_ANY);
    push_node(e->im, ir_binary_imm(c, IR_AND, bits, HEADER_HASH_MASK));
    or_else(e->im, is_null, ir_int32(c, 0));
    return true;
}

static bool member_of_type(Expansion *e)
{
    Scalar scalar = e->detail == offsetof(Type, primitive) ? SCALAR_U8 : SCALAR_I32;
    return yield(e, ir_load(e->c, scalar, argument(e, 0), e->detail, ALIAS_IMMUTABLE));
}

static bool has_references(Expansion *e) { return yield_int(e, type_value_has_references(type_argument(e, 0))); }

static bool is_bitwise_equatable(Expansion *e)
{
    Type *type = type_argument(e, 0);
    return yield_int(e, type_is_value(type) && type->scalar >= SCALAR_I8 && type->scalar <= SCALAR_I64);
}

static bool enum_equals(Expansion *e)
{
    return e->arguments[0].kind == VALUE_SCALAR && yield(e, ir_compare(e->c, COND_EQ, argument(e, 0), argument(e, 1)));
}

static bool is_unsigned(const Type *type)
{
    return type->primitive == ELEMENT_U1 || type->primitive == ELEMENT_U2 || type->primitive == ELEMENT_U4 ||
           type->primitive == ELEMENT_U8 || type->primitive == ELEMENT_U;
}

static bool are_boxes_of_one_enum(const Expansion *e)
{
    const Value *self = e->arguments[0].boxed, *other = e->arguments[1].boxed;
    return self && other && exact_type(e->arguments[0]) == exact_type(e->arguments[1]) &&
           ir_is_integer(other->node->type);
}

static bool enum_has_flag(Expansion *e)
{
    if (!are_boxes_of_one_enum(e))
        return false;
    Node *self = e->arguments[0].boxed->node, *flag = e->arguments[1].boxed->node;
    return yield(e, ir_compare(e->c, COND_EQ, ir_binary(e->c, IR_AND, self, flag), flag));
}

static bool boxed_enums_equal(Expansion *e)
{
    return are_boxes_of_one_enum(e) &&
           yield(e, ir_compare(e->c, COND_EQ, e->arguments[0].boxed->node, e->arguments[1].boxed->node));
}

// The field, if the handle comes straight from ldtoken and the field has data.
static Field *constant_data_field(Value handle)
{
    const Node *node = handle.leaves[0];
    Field *field = node->op == IR_MEMBER_HANDLE && node->imm == HELPER_FIELD_HANDLE ? node->in[0]->data : NULL;
    return field && (field->attributes & FIELD_HAS_RVA) ? field : NULL;
}

static uint32_t data_size(Expansion *e, Field *field)
{
    return type_value_size(REQUIRE(e->im, field_type(field, e->c->err)));
}

static bool create_span(Expansion *e)
{
    Field *field = constant_data_field(e->arguments[0]);
    Type *element = type_argument(e, 0);
    if (!field || element->primitive == ELEMENT_VALUETYPE || !type_is_value(element))
        return false;
    Node *leaves[] = { field_data_address(e->im, field), ir_int32(e->c, data_size(e, field) / element->data_size) };
    return yield_value(e, struct_from_leaves(e->im, e->signature->result, leaves));
}

static bool initialize_array(Expansion *e)
{
    Node *array = argument(e, 0);
    Field *field = constant_data_field(e->arguments[1]);
    if (!field || array->op != IR_NEW_ARRAY || !ir_is_const(array->in[0]) || type_has_references(array->data))
        return false;
    uint64_t size = (uint32_t)array->in[0]->imm * (uint64_t)type_component_size(array->data);
    if (size > data_size(e, field))
        return false;
    copy_memory(e->im, ir_binary_imm(e->c, IR_ADD, array, ARRAY_DATA_OFFSET), field_data_address(e->im, field),
                (uint32_t)size, false);
    return true;
}

static bool default_comparer(Expansion *e)
{
    Type *owner = laid_out(e->im, e->method->owner),
         *class = REQUIRE(e->im, known_default_comparer(owner->arguments.items[0], e->detail, e->c->err));
    Field *field = type_find_field(owner, "<Default>k__BackingField");
    if (!field)
        return false;
    Node *node = IR_NODE(e->c, IR_STATIC_OBJECT, IR_I64, domain_statics(e->im));
    node->flags = NODE_NOT_NULL;
    node->index = REQUIRE(e->im, slot_for_static(field, e->c->err));
    return yield_value(e, reference_value(ir_with_data(e->c, node, field), class));
}

static bool atomic(Expansion *e)
{
    Type *type = e->signature->result;
    if (e->method->arguments.count || type->scalar > SCALAR_REF)
        return false;
    own_stack(e->im);
    Node *inputs[] = { argument(e, 0), argument(e, 1), e->detail == IR_COMPARE_EXCHANGE ? argument(e, 2) : NULL };
    Node *node = ir_node(e->c, e->detail, scalar_ir_type(type->scalar), e->signature->count, inputs);
    node->scalar = type->scalar;
    return yield(e, ir_narrow(e->c, type->scalar, ir_add(e->c, node)));
}

static bool fence(Expansion *e)
{
    ir_fence(e->c, e->detail);
    return true;
}

static bool thread_id(Expansion *e)
{
    Node *node = ir_node(e->c, IR_CONTEXT, IR_I64, 0, NULL);
    node->imm = CONTEXT_OFFSET(thread);
    return yield(e, ir_load(e->c, SCALAR_I32, ir_add(e->c, node), offsetof(Thread, id), ALIAS_IMMUTABLE));
}

static bool poll(Expansion *e) { return ir_add(e->c, ir_node(e->c, IR_POLL, IR_VOID, 0, NULL)); }
static bool keep_alive(Expansion *e) { return ir_unary(e->c, IR_KEEP_ALIVE, IR_VOID, argument(e, 0)); }

static bool takes_integers(const Expansion *e, uint32_t count)
{
    for (uint32_t i = 0; i < e->signature->count; i++)
        if (e->signature->params[i]->scalar != SCALAR_I32 && e->signature->params[i]->scalar != SCALAR_I64)
            return false;
    return e->signature->count == count;
}

static Node *on_bits(Expansion *e, IrOpcode op, Node *value)
{
    return convert_implicitly(e->im, ir_unary(e->c, op, value->type, value),
                              scalar_ir_type(e->signature->result->scalar));
}
static bool bit_operation(Expansion *e)
{
    return takes_integers(e, 1) && yield(e, on_bits(e, e->detail, argument(e, 0)));
}

static bool logarithm(Expansion *e)
{
    Node *zeros = on_bits(e, IR_LEADING_ZEROS, ir_binary_imm(e->c, IR_OR, argument(e, 0), 1));
    return yield(e, ir_binary_imm(e->c, IR_XOR, zeros, ir_bits(argument(e, 0)->type) - 1));
}

static bool rotate(Expansion *e)
{
    return yield(e, ir_binary(e->c, IR_ROTATE_RIGHT, argument(e, 0),
                              e->detail ? ir_unary(e->c, IR_NEG, IR_I32, argument(e, 1)) : argument(e, 1)));
}

static bool extremum(Expansion *e)
{
    if (!takes_integers(e, 2))
        return false;
    Condition cond = e->detail + (is_unsigned(e->signature->result) ? COND_ULT - COND_LT : 0);
    return yield(e, ir_select(e->c, cond, argument(e, 0), argument(e, 1), argument(e, 0), argument(e, 1)));
}

static bool big_multiply(Expansion *e)
{
    if (!takes_integers(e, 3) || argument(e, 0)->type != IR_I64 || argument(e, 1)->type != IR_I64 ||
        e->signature->result->scalar != SCALAR_I64)
        return false;
    store_value(e->im, e->signature->result, argument(e, 2), 0,
                scalar_value(ir_binary(e->c, IR_MUL, argument(e, 0), argument(e, 1))), ALIAS_ANY);
    return yield(e, ir_binary(e->c, is_unsigned(e->signature->result) ? IR_UMUL_HIGH : IR_MUL_HIGH, argument(e, 0),
                              argument(e, 1)));
}

// The processor's own conversion is left unspecified, so the saturating one will do.
static bool convert_natively(Expansion *e)
{
    Method *saturating = REQUIRE(e->im, method_instantiate(type_find_method(e->method->owner, "ConvertToInteger", 1),
                                                           e->method->arguments, e->c->err));
    call_directly(e->im, saturating, e->arguments, false);
    return true;
}

static bool create_instance(Expansion *e)
{
    Type *type = e->method->arguments.count ? type_argument(e, 0) : NULL;
    return type && type_is_value(type) && !(type->flags & TYPE_HAS_DEFAULT_CONSTRUCTOR) &&
           yield_value(e, zero_value(e->im, type));
}

static bool has_wide_vectors(Expansion *e) { return yield_int(e, os_uses_avx2()); }

typedef enum { OPTIONAL, REQUIRED } Need;

typedef struct {
    const char *type, *method; // NULL stands for every other method of the type
    bool (*expand)(Expansion *e);
    int detail;
    Need need;
} Intrinsic;

#define FLOAT_FUNCTIONS(type)                                                                  \
    { type, "Sqrt", expand_float_function, FLOAT_SQRT, REQUIRED },                             \
        { type, "Floor", expand_float_function, FLOAT_FLOOR, REQUIRED },                       \
        { type, "Ceiling", expand_float_function, FLOAT_CEILING, REQUIRED },                   \
        { type, "Round", expand_float_function, FLOAT_ROUND, OPTIONAL },                       \
        { type, "Truncate", expand_float_function, FLOAT_TRUNCATE, OPTIONAL },                 \
        { type, "Abs", expand_float_function, FLOAT_ABS, OPTIONAL },                           \
        { type, "FusedMultiplyAdd", expand_float_function, FLOAT_FUSED, REQUIRED },            \
        { type, "ReciprocalEstimate", expand_float_function, FLOAT_RECIPROCAL, REQUIRED },     \
    {                                                                                          \
        type, "ReciprocalSqrtEstimate", expand_float_function, FLOAT_RECIPROCAL_SQRT, REQUIRED \
    }

// An OPTIONAL method that is itself being compiled runs its IL, whose calls to itself are expanded.
static const Intrinsic rows[] = {
    { "", NULL, expand_hardware, 0, OPTIONAL },
    { "Unsafe", "AsPointer", identity, 0, REQUIRED },
    { "Unsafe", "AsRef", identity, 0, REQUIRED },
    { "Unsafe", "As", unsafe_as, 0, REQUIRED },
    { "Unsafe", "SizeOf", size_of, 0, REQUIRED },
    { "Unsafe", "Add", move_by_elements, IR_ADD, REQUIRED },
    { "Unsafe", "Subtract", move_by_elements, IR_SUB, REQUIRED },
    { "Unsafe", "AddByteOffset", move_by_bytes, IR_ADD, REQUIRED },
    { "Unsafe", "SubtractByteOffset", move_by_bytes, IR_SUB, REQUIRED },
    { "Unsafe", "ByteOffset", byte_offset, 0, REQUIRED },
    { "Unsafe", "AreSame", compare_addresses, COND_EQ, REQUIRED },
    { "Unsafe", "IsNullRef", compare_addresses, COND_EQ, REQUIRED },
    { "Unsafe", "IsAddressGreaterThan", compare_addresses, COND_UGT, REQUIRED },
    { "Unsafe", "IsAddressGreaterThanOrEqualTo", compare_addresses, COND_UGE, REQUIRED },
    { "Unsafe", "IsAddressLessThan", compare_addresses, COND_ULT, REQUIRED },
    { "Unsafe", "IsAddressLessThanOrEqualTo", compare_addresses, COND_ULE, REQUIRED },
    { "Unsafe", "NullRef", constant, 0, REQUIRED },
    { "Unsafe", "SkipInit", nothing, 0, REQUIRED },
    { "Unsafe", "Read", read_value, 0, REQUIRED },
    { "Unsafe", "ReadUnaligned", read_value, 0, REQUIRED },
    { "Unsafe", "Write", write_value, 0, REQUIRED },
    { "Unsafe", "WriteUnaligned", write_value, 0, REQUIRED },
    { "Unsafe", "Copy", copy_value, 0, REQUIRED },
    { "Unsafe", "CopyBlock", block_operation, HELPER_MOVE, REQUIRED },
    { "Unsafe", "CopyBlockUnaligned", block_operation, HELPER_MOVE, REQUIRED },
    { "Unsafe", "InitBlock", block_operation, HELPER_FILL, REQUIRED },
    { "Unsafe", "InitBlockUnaligned", block_operation, HELPER_FILL, REQUIRED },
    { "Unsafe", "Unbox", unsafe_unbox, 0, REQUIRED },
    { "Unsafe", "BitCast", reinterpret, 0, OPTIONAL },
    { "BitConverter", "DoubleToInt64Bits", reinterpret, 0, OPTIONAL },
    { "BitConverter", "Int64BitsToDouble", reinterpret, 0, OPTIONAL },
    { "BitConverter", "SingleToInt32Bits", reinterpret, 0, OPTIONAL },
    { "BitConverter", "Int32BitsToSingle", reinterpret, 0, OPTIONAL },
    { "MemoryMarshal", "GetArrayDataReference", array_data, 0, OPTIONAL },
    { "String", "get_Length", length, 0, OPTIONAL },
    { "String", "get_Chars", string_char, 0, OPTIONAL },
    { "String", "Equals", expand_string_match, MATCH_WHOLE, OPTIONAL },
    { "String", "StartsWith", expand_string_match, MATCH_START, OPTIONAL },
    { "String", "EndsWith", expand_string_match, MATCH_END, OPTIONAL },
    { "String", "FastAllocateString", allocate_string, 0, REQUIRED },
    { "Span`1", "get_Item", span_element, 0, OPTIONAL },
    { "ReadOnlySpan`1", "get_Item", span_element, 0, OPTIONAL },
    { "Object", "GetType", object_get_type, 0, REQUIRED },
    { "RuntimeTypeHandle", "GetRuntimeType", type_object_from_handle, 0, OPTIONAL },
    { "RuntimeTypeHandle", "GetRuntimeTypeFromHandle", type_object_from_handle, 0, REQUIRED },
    { "TypeHandle", "TypeHandleOf", type_handle_of, 0, OPTIONAL },
    { "Type", "GetTypeFromHandle", type_from_runtime_handle, 0, OPTIONAL },
    { "Type", "op_Equality", types_equal, COND_EQ, OPTIONAL },
    { "Type", "op_Inequality", types_equal, COND_NE, OPTIONAL },
    { "Type", "get_IsValueType", type_property, IS_VALUE, OPTIONAL },
    { "Type", "get_IsPrimitive", type_property, IS_PRIMITIVE, OPTIONAL },
    { "Type", "IsAssignableTo", is_assignable, 0, OPTIONAL },
    { "RuntimeType", "IsAssignableFrom", is_assignable, 1, OPTIONAL },
    { "RuntimeType", "get_IsEnum", type_property, IS_ENUM, OPTIONAL },
    { "RuntimeType", "get_IsActualEnum", type_property, IS_ENUM, OPTIONAL },
    { "RuntimeType", "get_IsByRefLike", type_property, IS_BYREF_LIKE, OPTIONAL },
    { "RuntimeType", "get_IsGenericType", type_property, IS_GENERIC, OPTIONAL },
    { "RuntimeType", "GetEnumUnderlyingType", enum_underlying_type, 0, OPTIONAL },
    { "RuntimeHelpers", "GetMethodTable", method_table, 0, REQUIRED },
    { "RuntimeHelpers", "IsReferenceOrContainsReferences", has_references, 0, REQUIRED },
    { "RuntimeHelpers", "IsBitwiseEquatable", is_bitwise_equatable, 0, REQUIRED },
    { "RuntimeHelpers", "IsKnownConstant", is_constant, 0, OPTIONAL },
    { "RuntimeHelpers", "TryGetHashCode", hash_code_so_far, 0, REQUIRED },
    { "MethodTable", "GetNumInstanceFieldBytes", member_of_type, offsetof(Type, data_size), REQUIRED },
    { "MethodTable", "GetPrimitiveCorElementType", member_of_type, offsetof(Type, primitive), REQUIRED },
    { "RuntimeHelpers", "EnumEquals", enum_equals, 0, OPTIONAL },
    { "RuntimeHelpers", "CreateSpan", create_span, 0, OPTIONAL },
    { "RuntimeHelpers", "InitializeArray", initialize_array, 0, OPTIONAL },
    { "Enum", "HasFlag", enum_has_flag, 0, OPTIONAL },
    { "Enum", "Equals", boxed_enums_equal, 0, OPTIONAL },
    { "Activator", "CreateInstance", create_instance, 0, OPTIONAL },
    { "EqualityComparer`1", "get_Default", default_comparer, true, OPTIONAL },
    { "Comparer`1", "get_Default", default_comparer, false, OPTIONAL },
    { "Interlocked", "Exchange", atomic, IR_EXCHANGE, OPTIONAL },
    { "Interlocked", "ExchangeAdd", atomic, IR_FETCH_ADD, OPTIONAL },
    { "Interlocked", "CompareExchange", atomic, IR_COMPARE_EXCHANGE, OPTIONAL },
    { "Interlocked", "ExchangeObject", atomic, IR_EXCHANGE, REQUIRED },
    { "Interlocked", "CompareExchangeObject", atomic, IR_COMPARE_EXCHANGE, REQUIRED },
    { "Interlocked", "MemoryBarrier", fence, FENCE_FULL, REQUIRED },
    { "Volatile", "ReadBarrier", fence, FENCE_ORDER, REQUIRED },
    { "Volatile", "WriteBarrier", fence, FENCE_ORDER, REQUIRED },
    { "Thread", "FastPollGC", poll, 0, REQUIRED },
    { "ManagedThreadId", "get_Current", thread_id, 0, REQUIRED },
    { "ManagedThreadId", "get_CurrentManagedThreadIdUnchecked", thread_id, 0, REQUIRED },
    { "GC", "KeepAlive", keep_alive, 0, OPTIONAL },
    { "StubHelpers", "NextCallReturnAddress", constant, 0, REQUIRED },
    { "BitOperations", "PopCount", bit_operation, IR_POPULATION, OPTIONAL },
    { "BitOperations", "LeadingZeroCount", bit_operation, IR_LEADING_ZEROS, OPTIONAL },
    { "BitOperations", "TrailingZeroCount", bit_operation, IR_TRAILING_ZEROS, OPTIONAL },
    { "BitOperations", "Log2", logarithm, 0, OPTIONAL },
    { "BitOperations", "RotateLeft", rotate, true, OPTIONAL },
    { "BitOperations", "RotateRight", rotate, false, OPTIONAL },
    { "BinaryPrimitives", "ReverseEndianness", bit_operation, IR_BYTE_SWAP, OPTIONAL },
    { "Math", "Min", extremum, COND_LT, OPTIONAL },
    { "Math", "Max", extremum, COND_GT, OPTIONAL },
    { "Half", "op_Explicit", expand_half_conversion, 0, OPTIONAL },
    { "Math", "BigMul", big_multiply, 0, OPTIONAL },
    FLOAT_FUNCTIONS("Math"),
    FLOAT_FUNCTIONS("MathF"),
    { "Double", "MultiplyAddEstimate", expand_float_function, FLOAT_FUSED, REQUIRED },
    { "Single", "MultiplyAddEstimate", expand_float_function, FLOAT_FUSED, REQUIRED },
    { "Double", "ConvertToIntegerNative", convert_natively, 0, REQUIRED },
    { "Single", "ConvertToIntegerNative", convert_natively, 0, REQUIRED },
    { "Vector", "get_IsHardwareAccelerated", constant, true, REQUIRED },
    { "Vector128", "get_IsHardwareAccelerated", constant, true, REQUIRED },
    { "Vector64", "get_IsHardwareAccelerated", constant, false, REQUIRED },
    { "Vector256", "get_IsHardwareAccelerated", has_wide_vectors, 0, REQUIRED },
    { "Vector512", "get_IsHardwareAccelerated", constant, false, REQUIRED },
    { "Vector", NULL, expand_vector, 0, OPTIONAL },
    { "Vector`1", NULL, expand_vector, 0, OPTIONAL },
    { "Vector128", NULL, expand_vector, 0, OPTIONAL },
    { "Vector128`1", NULL, expand_vector, 0, OPTIONAL },
    { "Vector256", NULL, expand_vector, 0, OPTIONAL },
    { "Vector256`1", NULL, expand_vector, 0, OPTIONAL },
};

// Method.intrinsic is an index into the rows, offset so that zero can mean that nobody has looked.
enum { NOT_LOOKED_UP, NOT_INTRINSIC, FIRST_ROW };
static Table rows_by_name;

static uint32_t hash_row(const char *type, const char *method)
{
    return hash_mix(hash_text(type), method ? hash_text(method) : 0);
}

void intrinsics_init(void)
{
    for (const Intrinsic *row = rows; row < rows + COUNT_OF(rows); row++)
        table_add(&rows_by_name, NULL, hash_row(row->type, row->method), (void *)row);
}

static const Intrinsic *find_row(const char *type, const char *method)
{
    TableProbe probe = table_probe(&rows_by_name, hash_row(type, method));
    for (const Intrinsic *row; (row = table_next(&probe));)
        if (text_equal(row->type, type) && (method ? row->method && text_equal(row->method, method) : !row->method))
            return row;
    return NULL;
}

static bool is_instruction_set(const Type *type)
{
    enum { STATIC_CLASS = TYPEDEF_ABSTRACT | TYPEDEF_SEALED };
    if ((type->attributes & STATIC_CLASS) != TYPEDEF_ABSTRACT)
        return false;
    return text_starts_with(md_outermost_name(type_md(type), type->token).space, "System.Runtime.Intrinsics.");
}

static const Intrinsic *intrinsic_of(Method *method)
{
    if (method_module(method) != known_corelib() || method->kind != METHOD_DEFINED)
        return NULL;
    uint16_t known = OBSERVE(method->intrinsic);
    if (known == NOT_LOOKED_UP) {
        const char *type = type_name(method->owner).name;
        const Intrinsic *row = is_instruction_set(method->owner) ? rows : find_row(type, method_name(method)) ?: find_row(type, NULL);
        PUBLISH(method->intrinsic, known = row ? (uint16_t)(FIRST_ROW + (row - rows)) : NOT_INTRINSIC);
    }
    return known == NOT_INTRINSIC ? NULL : &rows[known - FIRST_ROW];
}

size_t intrinsics_check_rows(void (*report)(const char *type, const char *name))
{
    const Metadata *md = module_md(known_corelib());
    bool is_matched[COUNT_OF(rows)] = { false };
    for (uint32_t number = 1; number <= md_count(md, TABLE_METHOD); number++) {
        const char *type = md_type_name(md, md_list_owner(md, COL_TYPE_DEF_METHODS, number)).name;
        const Intrinsic *row = find_row(type, md_string(md, COL_METHOD_NAME, number));
        if (row)
            is_matched[row - rows] = true;
    }
    size_t unmatched = 0;
    for (size_t i = 0; i < COUNT_OF(rows); i++)
        if (rows[i].method && !is_matched[i] && ++unmatched)
            report(rows[i].type, rows[i].method);
    return unmatched;
}

bool expand_intrinsic(Importer *im, Method *method, Value *arguments)
{
    const Intrinsic *row = intrinsic_of(method);
    return row && row->expand(&(Expansion){ im, im->c, method, signature_of(im, method), arguments, row->detail });
}

bool must_expand(Method *method)
{
    if (method->kind >= METHOD_ARRAY_GET && method->kind <= METHOD_ARRAY_ADDRESS)
        return true;
    if ((method->impl_attributes & IMPL_CODE_TYPE_MASK) == IMPL_RUNTIME)
        return type_is_delegate(method->owner) && text_equal(method_name(method), "Invoke");
    const Intrinsic *row = intrinsic_of(method);
    if (!row || row->need == REQUIRED)
        return row;
    // Some share a name with overloads that do have IL.
    if (row->expand == type_object_from_handle)
        return method_is_static(method);
    return row->expand == expand_float_function && !method_has_il(method);
}
