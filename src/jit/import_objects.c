// The object model: fields, arrays, boxes, casts and tokens (ECMA-335 III.4).
#include "base/upcalls.h"
#include "jit/importer.h"
#include "types/dispatch.h"
#include "types/resolve.h"
#include "types/slots.h"
#include "vm/domain.h"
#include "vm/fault.h"
#include "vm/objects.h"

static Alias access_alias(const Importer *im, Alias usual) { return im->prefixes.is_volatile ? ALIAS_VOLATILE : usual; }

void initialize_class(Importer *im, Type *type)
{
    // A class constructor's own accesses need no test.
    Method *root = im->c->method;
    if (!laid_out(im, type)->has_initializer ||
        (root->owner == type && method_is_static(root) && method_is_constructor(root)) ||
        is_initialized_for_good(im->c, type))
        return;
    own_stack(im);
    ir_with_data(im->c, IR_NODE(im->c, IR_INITIALIZE, IR_VOID, domain_statics(im)), type);
}

Value new_object(Importer *im, Type *type)
{
    Node *node = ir_node(im->c, IR_NEW, IR_I64, 0, NULL);
    node->flags = NODE_NOT_NULL;
    return reference_value(ir_with_data(im->c, node, completed(im, type)), type);
}

Node *new_array(Importer *im, Type *type, Node *length)
{
    Node *node = IR_NODE(im->c, IR_NEW_ARRAY, IR_I64, convert_implicitly(im, length, IR_I64));
    node->flags = NODE_NOT_NULL;
    return ir_with_data(im->c, node, completed(im, type));
}

// Where a field is.
typedef struct {
    Node *base;
    int64_t offset;
    Alias alias;
} Place;

Node *field_data_address(Importer *im, Field *field)
{
    // Code may not hold an address from outside the loader space.
    const uint8_t *data = REQUIRE(im, field_data(field, im->c->err)), *const *cell =
                                                                          &field->owner->module->file->bytes.data;
    if (module_is_dynamic(field->owner->module))
        cell = memcpy(loader_alloc_transient(im->c->method, sizeof data), &data, sizeof data);
    Node *base = ir_load(im->c, SCALAR_I64, ir_pointer(im->c, cell), 0, ALIAS_IMMUTABLE),
         *address = ir_binary_imm(im->c, IR_ADD, base, data - *cell);
    address->flags |= NODE_NOT_NULL;
    return address;
}

static Place static_place(Importer *im, Field *field)
{
    if (field->attributes & FIELD_LITERAL) {
        error_set(im->c->err, ERROR_MISSING_FIELD, "Field not found: '%s.%s'.", type_display_name(field->owner),
                  field_name(field));
        import_fail(im);
    }
    if (field->owner->is_open)
        import_invalid(im, "field '%s' has no storage", field_name(field));
    if (field->owner->module != method_module(im->c->method) && module_has_initializer(field->owner->module))
        initialize_class(im, type_from_definition(field->owner->module, token_make(TABLE_TYPE_DEF, 1), im->c->err));
    initialize_class(im, field->owner);
    if (field->attributes & FIELD_HAS_RVA)
        return (Place){ field_data_address(im, field), 0, ALIAS_ANY };
    Slot slot = REQUIRE(im, slot_for_static(field, im->c->err));
    if (!field->is_thread_static)
        return (Place){ domain_statics(im), slot, ALIAS_STATIC };
    Node *base = ir_node(im->c, IR_CONTEXT, IR_I64, 0, NULL);
    base->imm = CONTEXT_OFFSET(thread_statics);
    return (Place){ ir_add(im->c, base), slot, ALIAS_STATIC };
}

static Place instance_place(Importer *im, Field *field, Value instance)
{
    Type *owner = field->owner;
    if (instance.kind != VALUE_SCALAR || ir_is_vector(instance.node->type))
        return (Place){ private_copy(im, coerce(im, instance, owner), owner), field->offset, ALIAS_ANY };
    if (type_is_primitive(owner) && instance.node->type != IR_I64)
        return (Place){ private_copy(im, instance, owner), 0, ALIAS_ANY };
    Node *base = as_pointer(im, instance);
    // A struct's field needs no check while a null pointer would fault where it is recognised.
    if (!type_is_value(owner) || field->offset >= NULL_PAGE_SIZE)
        ir_check_null(im->c, base);
    if (type_is_value(owner))
        return (Place){ base, field->offset, ALIAS_ANY };
    // The class library views every kind of object through these two, and a string's characters run past its fields.
    bool is_view = owner == known_type(KNOWN_RAW_DATA) || owner == known_type(KNOWN_RAW_ARRAY_DATA) ||
                   owner == known_type(KNOWN_STRING);
    return (Place){ base, OBJECT_DATA_OFFSET + field->offset, is_view ? ALIAS_ANY : ALIAS_FIELD };
}

static Place field_place(Importer *im, Field *field, bool has_instance)
{
    if (!has_instance && !field_is_static(field))
        import_invalid(im, "field '%s' is not static", field_name(field));
    Value instance = has_instance ? pop(im) : (Value){ 0 };
    return field_is_static(field) ? static_place(im, field) : instance_place(im, field, instance);
}

// A field of a struct that is on the stack.
static Value extract_field(Importer *im, Value whole, uint32_t offset, Type *type)
{
    if (whole.kind == VALUE_MEMORY) {
        Value part = load_value(im, type, whole.node, offset, ALIAS_ANY);
        part.is_borrowed &= whole.is_borrowed;
        return part;
    }
    uint32_t first = 0,
             first_offset = offset + (type->scalar == SCALAR_STRUCT && type->leaf_count ? type->leaves[0].offset : 0);
    while (first < whole.type->leaf_count && whole.type->leaves[first].offset != first_offset)
        first++;
    return type->scalar == SCALAR_STRUCT ? struct_from_leaves(im, type, whole.leaves + first)
                                         : reference_value(whole.leaves[first], type_is_reference(type) ? type : NULL);
}

// Whether the instance, which is `depth` entries down the stack, may be a proxy.
static bool may_be_remote(const Importer *im, const Field *field, uint32_t depth)
{
    if (!field->owner->is_by_reference || field_is_static(field) || im->stack.count <= im->frame->stack_base + depth)
        return false;
    const Value *instance = &im->stack.items[im->stack.count - 1 - depth];
    return instance->kind == VALUE_SCALAR && !instance->is_this && instance->node->op != IR_NEW;
}

static void access_through_method(Importer *im, Field *field, bool stores)
{
    import_call(im, REQUIRE(im, upcalls.field_accessor(field, stores, im->c->err)), true);
}

static bool is_followed_by(const Importer *im, IlOpcode opcode)
{
    IlInstruction next;
    return il_decode(im->frame->body.il.code, im->frame->instruction.next, &next) && next.opcode == opcode;
}

// The class library counts on the fault of no load of its own but one that it discards at once.
static bool counts_on_faults(const Importer *im) { return im->c->has_doubtful_pointers || is_followed_by(im, IL_POP); }

Value load_for_program(Importer *im, Type *type, Node *address, int64_t offset, Alias alias)
{
    Value value = load_value(im, type, address, offset, alias);
    if (alias != ALIAS_ANY || ir_is_sure_address(address) || !counts_on_faults(im))
        return value;
    bool has_leaves = value.kind == VALUE_LEAVES && type->leaf_count;
    ir_keep_fault(value.kind == VALUE_SCALAR ? value.node
                  : has_leaves               ? value.leaves[0]
                                             : ir_load(im->c, SCALAR_U8, address, offset, alias));
    return value;
}

Node *load_scalar_for_program(Importer *im, Scalar scalar, Node *address, int64_t offset)
{
    Node *load = ir_load(im->c, scalar, address, offset, ALIAS_ANY);
    if (counts_on_faults(im))
        ir_keep_fault(load);
    return load;
}

static void import_load_field(Importer *im, Field *field, bool has_instance)
{
    if (has_instance && may_be_remote(im, field, 0))
        return access_through_method(im, field, false);
    Type *type = REQUIRE(im, field_type(field, im->c->err));
    const Value *top =
        has_instance && im->stack.count > im->frame->stack_base ? &im->stack.items[im->stack.count - 1] : NULL;
    if (top && field->owner->scalar == SCALAR_V256 && type->scalar == SCALAR_V128 && top->kind == VALUE_SCALAR &&
        top->node->type == IR_V256)
        return push_node(im, vector_half(im->c, pop_node(im), field->offset));
    if (top && top->kind != VALUE_SCALAR && !field_is_static(field))
        return push(im, extract_field(im, coerce(im, pop(im), field->owner), field->offset, type));
    if (!has_instance && field->owner == known_type(KNOWN_BIT_CONVERTER) && type->kind == ELEMENT_BOOLEAN)
        return push_node(im, ir_int32(im->c, true)); // IsLittleEndian
    if (!has_instance && (field->owner->kind == ELEMENT_I || field->owner->kind == ELEMENT_U))
        return push_node(im, ir_int64(im->c, 0)); // Zero
    if (top && field->owner == known_type(KNOWN_STRING) && !field_is_static(field) && field->offset == 0)
        return push_node(im, load_length(im, pop_pointer(im)));
    if (!has_instance && push_if_settled(im, field, type))
        return;
    Place place = field_place(im, field, has_instance);
    push(im, load_for_program(im, type, place.base, place.offset, access_alias(im, place.alias)));
}

static void import_field_address(Importer *im, Field *field, bool has_instance)
{
    // A field in another domain has no address here.
    if (has_instance && may_be_remote(im, field, 0))
        ir_check(im->c, COND_EQ, load_is_proxy(im, as_pointer(im, im->stack.items[im->stack.count - 1])),
                 ir_int32(im->c, 0), ERROR_INVALID_OPERATION);
    Place place = field_place(im, field, has_instance);
    Node *address = ir_binary_imm(im->c, IR_ADD, place.base, place.offset);
    if (has_instance && type_is_value(field->owner))
        ir_check_null(im->c, place.base);
    if (address != place.base)
        address->flags |= address->op == IR_ADD && address->in[0] == place.base ? NODE_NOT_NULL : 0;
    push_node(im, address);
}

static void import_store_field(Importer *im, Field *field, bool has_instance)
{
    if (has_instance && may_be_remote(im, field, 1))
        return access_through_method(im, field, true);
    if (field_is_static(field) && field->owner->has_initializer)
        own_stack(im); // the class constructor may run first
    Value value = pop(im);
    Place place = field_place(im, field, has_instance);
    store_value(im, REQUIRE(im, field_type(field, im->c->err)), place.base, place.offset, value,
                access_alias(im, place.alias));
}

static Node *scaled_element(Compile *c, Node *array, Node *index, uint32_t size, int64_t first_offset)
{
    Node *wide = index->type == IR_I64 ? index : ir_unary(c, IR_ZERO_EXTEND, IR_I64, index);
    Node *address =
        ir_binary_imm(c, IR_ADD, ir_binary(c, IR_ADD, array, ir_binary_imm(c, IR_MUL, wide, size)), first_offset);
    address->flags |= address->op == IR_ADD ? NODE_NOT_NULL : 0;
    return address;
}

static Node *element_address(Importer *im, Node *array, Node *index, uint32_t element_size)
{
    if (!ir_is_integer(index->type))
        import_invalid(im, "an array index is not an integer");
    Node *length = load_length(im, array);
    ir_check(im->c, COND_ULT, index, index->type == IR_I64 ? ir_unary(im->c, IR_ZERO_EXTEND, IR_I64, length) : length,
             ERROR_INDEX_OUT_OF_RANGE);
    return scaled_element(im->c, array, index, element_size, ARRAY_DATA_OFFSET);
}

// Whether an array of this element type can only be of exactly this type.
static bool is_final(const Type *type)
{
    if (type->kind == ELEMENT_ARRAY && type->rank == 1)
        return false;
    return type_is_array(type) ? type_is_reference(type->element) && is_final(type->element)
                               : (type->attributes & TYPEDEF_SEALED) && !type->has_variance &&
                                     type->level >= LEVEL_LAID_OUT && !type->is_by_reference;
}

static void check_element_store(Importer *im, Value array, Value element)
{
    Type *declared = array.type && type_is_array(array.type) ? array.type->element : NULL;
    Type *exact = array.node->op == IR_NEW_ARRAY   ? ((Type *)array.node->data)->element
                  : declared && is_final(declared) ? declared
                                                   : NULL;
    if (!exact || (exact != known_type(KNOWN_OBJECT) && !(element.type && type_is_assignable(element.type, exact))))
        ir_add(im->c, IR_NODE(im->c, IR_CHECK_ELEMENT, IR_VOID, array.node, as_pointer(im, element)));
}

static void check_element_type(Importer *im, Node *array, Type *type)
{
    if (type_is_reference(type) && !is_final(type) && !im->prefixes.is_readonly)
        ir_check(im->c, COND_EQ,
                 ir_load(im->c, SCALAR_I64, load_type(im, array), offsetof(Type, element), ALIAS_IMMUTABLE),
                 ir_pointer(im->c, type), ERROR_ARRAY_TYPE_MISMATCH);
}

static void import_element(Importer *im, IlOpcode access, Type *type)
{
    Value value = access == IL_STELEM ? pop(im) : (Value){ 0 };
    Node *index = pop_node(im);
    Value array = pop(im);
    array.node = as_pointer(im, array);
    Node *address = element_address(im, array.node, index, type_value_size(type));
    if (access == IL_LDELEMA) {
        check_element_type(im, array.node, type);
        push_node(im, address);
    } else if (access == IL_LDELEM) {
        bool knows_better = type_is_reference(type) && array.type && type_is_array(array.type) &&
                            type_is_reference(array.type->element);
        push(im, load_value(im, knows_better ? array.type->element : type, address, 0, ALIAS_ELEMENT));
    } else {
        if (type_is_reference(type))
            check_element_store(im, array, value);
        store_value(im, type, address, 0, value, ALIAS_ELEMENT);
    }
}

// A general array of rank one may really be a vector, which has no bounds before its elements.
static Node *rank_one_address(Importer *im, Node *array, Node *index, uint32_t element_size)
{
    Compile *c = im->c;
    Node *length = load_length(im, array), *zero = ir_int32(c, 0);
    Node *base_size = ir_load(c, SCALAR_I32, load_type(im, array), offsetof(Type, base_size), ALIAS_IMMUTABLE);
    Node *bounds_size = ir_binary_imm(c, IR_ADD, base_size, -(OBJECT_HEADER_SIZE + ARRAY_DATA_OFFSET));
    Node *shifted = ir_binary(c, IR_ADD, array, ir_unary(c, IR_ZERO_EXTEND, IR_I64, bounds_size));
    Node *before_data = ir_load(c, SCALAR_I32, shifted, ARRAY_DATA_OFFSET - sizeof(int32_t), ALIAS_ANY);
    index = ir_binary(c, IR_SUB, index, ir_select(c, COND_EQ, bounds_size, zero, zero, before_data));
    ir_check(c, COND_ULT, index, length, ERROR_INDEX_OUT_OF_RANGE);
    return scaled_element(c, shifted, index, element_size, ARRAY_DATA_OFFSET);
}

void import_array_method(Importer *im, Method *method, Value *arguments)
{
    Compile *c = im->c;
    Type *type = completed(im, method->owner), *element = type->element;
    Node *array = arguments[0].node, *address;
    if (type->kind == ELEMENT_SZARRAY) {
        address = element_address(im, array, arguments[1].node, type_value_size(element));
    } else if (type->rank == 1) {
        address = rank_one_address(im, array, arguments[1].node, type_value_size(element));
    } else {
        ir_check_null(c, array);
        Node *position = ir_int32(c, 0);
        for (uint32_t i = 0; i < type->rank; i++) {
            Node *length = ir_load(c, SCALAR_I32, array, ARRAY_DATA_OFFSET + 4 * i, ALIAS_IMMUTABLE);
            Node *index =
                ir_binary(c, IR_SUB, arguments[1 + i].node,
                          ir_load(c, SCALAR_I32, array, ARRAY_DATA_OFFSET + 4 * (type->rank + i), ALIAS_IMMUTABLE));
            ir_check(c, COND_ULT, index, length, ERROR_INDEX_OUT_OF_RANGE);
            position = ir_binary(c, IR_ADD, ir_binary(c, IR_MUL, position, length), index);
        }
        address = scaled_element(c, array, position, type_value_size(element), type->base_size - OBJECT_HEADER_SIZE);
    }
    if (method->kind == METHOD_ARRAY_GET)
        return push(im, load_value(im, element, address, 0, ALIAS_ELEMENT));
    if (method->kind == METHOD_ARRAY_ADDRESS) {
        check_element_type(im, array, element);
        return push_node(im, address);
    }
    if (type_is_reference(element))
        check_element_store(im, arguments[0], arguments[1 + type->rank]);
    store_value(im, element, address, 0, arguments[1 + type->rank], ALIAS_ELEMENT);
}

// Merges two paths: the current one with `value`, and those already linked to `join` with `otherwise`.
static Node *join_with(Importer *im, Block *join, Node *otherwise, Node *value)
{
    uint32_t earlier = join->predecessors.count;
    ir_jump(im->c, join);
    Node *phi = ir_new_phi(im->c, join, value->type);
    for (uint32_t i = 0; i <= earlier; i++)
        ir_add_phi_input(im->c, phi, i < earlier ? otherwise : value);
    // Code is laid out in the order of the list, and the join belongs after the blocks that lead to it.
    Block **blocks = im->c->blocks.items;
    uint32_t index = im->c->blocks.count - 1;
    while (blocks[index] != join)
        index--;
    memmove(blocks + index, blocks + index + 1, (im->c->blocks.count - 1 - index) * sizeof *blocks);
    im->c->block = blocks[im->c->blocks.count - 1] = join;
    return phi;
}

Value box_value(Importer *im, Type *type, Value value)
{
    value = coerce(im, value, type);
    if (type_is_reference(type))
        return value;
    if (!type_is_value(type))
        import_invalid(im, "a '%s' cannot be boxed", type_display_name(type));
    own_stack(im);
    if (type_is_nullable(type)) {
        Block *join = ir_new_block(im->c);
        Type *inner = type->arguments.items[0];
        continue_if(im, COND_NE, extract_field(im, value, 0, laid_out(im, known_type(KNOWN_BOOLEAN))).node,
                    ir_int32(im->c, 0), join);
        return scalar_value(
            join_with(im, join, ir_int64(im->c, 0),
                      box_value(im, inner, extract_field(im, value, type->nullable_value_offset, inner)).node));
    }
    Value box = new_object(im, type);
    store_value(im, type, box.node, OBJECT_DATA_OFFSET, value, ALIAS_ANY);
    box.boxed = value.kind == VALUE_MEMORY ? NULL : arena_copy(&im->c->arena, &value, sizeof value);
    return box;
}

// Continues only if the object, which is not null, is an instance of the type.
static void require_instance(Importer *im, Node *object, Type *type, Block *otherwise)
{
    Compile *c = im->c;
    Node *actual = load_type(im, object);
    if (is_final(type))
        return continue_if(im, COND_EQ, actual, ir_pointer(c, type), otherwise);
    if (type->kind == ELEMENT_CLASS && !type_is_interface(type) && !type->has_variance && type->depth < DISPLAY_SIZE)
        return continue_if(im, COND_EQ,
                           ir_load(c, SCALAR_I32, actual,
                                   (int64_t)(offsetof(Type, display) + type->depth * sizeof(Address32)),
                                   ALIAS_IMMUTABLE),
                           ir_int32(c, address32(type)), otherwise);
    Guesses guesses = profile_value(im, actual, SIGHTED_TYPES);
    Block *success = guesses.count ? ir_new_block(c) : NULL;
    for (const Guess *guess = guesses.items; guess < guesses.items + guesses.count; guess++) {
        Block *next = ir_new_block(c);
        continue_if_guessed(im, actual, guess, next);
        ir_jump(c, type_is_assignable(guess->value, type) ? success : otherwise);
        c->block = next;
    }
    continue_if(im, COND_EQ, ir_with_data(c, IR_NODE(c, IR_LOOKUP, IR_I64, actual), type), ir_int64(c, CAST_SUCCEEDS),
                otherwise);
    if (success) {
        ir_jump(c, success);
        c->block = success;
    }
}

static Outcome cast_outcome(Value value, Type *type)
{
    if (ir_is_int(value.node, 0) || type == known_type(KNOWN_OBJECT))
        return OUTCOME_TRUE;
    Type *exact = exact_type(value);
    if (exact)
        return type_is_assignable(exact, type);
    return value.type && value.type->level >= LEVEL_LAID_OUT && type_derives_from(value.type, type) &&
                   !type_is_interface(type)
               ? OUTCOME_TRUE
               : OUTCOME_UNKNOWN;
}

static Value cast(Importer *im, Value value, Type *type, bool throws)
{
    Compile *c = im->c;
    Node *object = value.node = as_pointer(im, value), *null = ir_int64(c, 0);
    type = type_without_nullable(type);
    Outcome outcome = cast_outcome(value, type);
    if (outcome == OUTCOME_TRUE)
        return value;
    if (outcome == OUTCOME_FALSE && !throws)
        return scalar_value(null);
    own_stack(im);
    Block *join = ir_new_block(c), *failure = throws ? ir_new_block(c) : join;
    if (!(object->flags & NODE_NOT_NULL))
        continue_if(im, COND_NE, object, null, join);
    require_instance(im, object, type, failure);
    Node *result = join_with(im, join, throws ? object : null, object);
    if (throws) {
        ir_remove(result);
        c->block = failure;
        CALL_HELPER(im, HELPER_THROW_INVALID_CAST, IR_VOID, object, ir_pointer(c, type));
        end_unreachable(im);
        c->block = join;
    }
    return reference_value(throws ? object : result, type_is_reference(type) ? type : NULL);
}

Node *unbox(Importer *im, Value value, Type *type)
{
    Compile *c = im->c;
    Node *object = as_pointer(im, value);
    if (!type_is_value(type))
        import_invalid(im, "a '%s' cannot be unboxed", type_display_name(type));
    if (type_is_nullable(type)) {
        Node *temporary = new_temporary(im, type);
        CALL_HELPER(im, HELPER_UNBOX_NULLABLE, IR_VOID, temporary, ir_pointer(c, type), object);
        return temporary;
    }
    ir_check_null(c, object);
    if (exact_type(value) != type) {
        Block *done = ir_new_block(c);
        continue_if(im, COND_NE, load_type(im, object), ir_pointer(c, type), done);
        c->block->is_cold = true;
        CALL_HELPER(im, HELPER_CHECK_UNBOX, IR_VOID, object, ir_pointer(c, type));
        ir_jump(c, done);
        c->block = done;
    }
    return ir_binary_imm(c, IR_ADD, object, OBJECT_DATA_OFFSET);
}

static Value unbox_any(Importer *im, Value value, Type *type)
{
    if (type_is_reference(type))
        return cast(im, value, type, true);
    if (value.kind == VALUE_SCALAR && value.boxed && exact_type(value) == type)
        return *value.boxed;
    return load_value(im, type, unbox(im, value, type), 0, ALIAS_ANY);
}

static void import_box(Importer *im, Type *type)
{
    // Boxing and at once unboxing is how generic code says that it knows what T is.
    IlInstruction next;
    Frame *frame = im->frame;
    if (il_decode(frame->body.il.code, frame->instruction.next, &next) && next.opcode == IL_UNBOX_ANY &&
        !frame->blocks[next.offset] && resolve_operand(im, (Token)next.operand, TABLE_TYPE_DEF) == type) {
        frame->instruction.next = next.next;
        return push(im, coerce(im, pop(im), type));
    }
    push(im, box_value(im, type, pop(im)));
}

static void import_string(Importer *im, Token token)
{
    Compile *c = im->c;
    Node *node;
    if (im->frame->body.operands) {
        node = ir_load(c, SCALAR_REF, domain_statics(im), address32(resolve_operand(im, token, TABLE_USER_STRING)),
                       ALIAS_STATIC);
    } else {
        Module *module = method_module(im->frame->method);
        if (!md_user_string(module_md(module), token).data)
            import_invalid(im, "there is no string with the token 0x%08X", token);
        node = IR_NODE(c, IR_LITERAL, IR_I64, domain_statics(im));
        node->index = token;
        ir_with_data(c, node, module);
    }
    node->flags |= NODE_NOT_NULL;
    push(im, reference_value(node, known_type(KNOWN_STRING)));
}

static Value handle_value(Importer *im, KnownType handle_type, Node *object)
{
    return struct_from_leaves(im, laid_out(im, known_type(handle_type)), &object);
}

static void import_token(Importer *im, Token token)
{
    MdTable table = token_table(token);
    if (table == TABLE_TYPE_DEF || table == TABLE_TYPE_REF || table == TABLE_TYPE_SPEC)
        return push(
            im, handle_value(im, KNOWN_TYPE_HANDLE, type_object_node(im, resolve_operand(im, token, TABLE_TYPE_DEF))));
    bool is_field =
        im->frame->body.operands ? table == TABLE_FIELD : token_is_field(method_module(im->frame->method), token);
    Node *node = IR_NODE(im->c, IR_MEMBER_HANDLE, IR_I64,
                         ir_pointer(im->c, resolve_operand(im, token, is_field ? TABLE_FIELD : TABLE_METHOD)));
    node->imm = is_field ? HELPER_FIELD_HANDLE : HELPER_METHOD_HANDLE;
    push(im, handle_value(im, is_field ? KNOWN_FIELD_HANDLE : KNOWN_METHOD_HANDLE, ir_add(im->c, node)));
}

// A TypedReference is an address and a type handle.
static void import_typed_reference(Importer *im, const IlInstruction *it)
{
    Compile *c = im->c;
    Type *reference_type = laid_out(im, known_type(KNOWN_TYPED_REFERENCE));
    Node *handle =
        it->opcode == IL_REFANYTYPE
            ? NULL
            : ir_int64(c, (int64_t)type_handle(completed(im, resolve_laid_out_type(im, (Token)it->operand))));
    if (it->opcode == IL_MKREFANY)
        return push(im, struct_from_leaves(im, reference_type, (Node *[]){ pop_pointer(im), handle }));
    Node **leaves = coerce(im, pop(im), reference_type).leaves;
    if (handle) {
        ir_check(c, COND_EQ, leaves[1], handle, ERROR_INVALID_CAST);
        return push_node(im, leaves[0]);
    }
    Block *join = ir_new_block(c);
    continue_if(im, COND_NE, leaves[1], ir_int64(c, 0), join);
    Node *object = ir_add(c, IR_NODE(c, IR_TYPE_OBJECT, IR_I64, domain_statics(im),
                                     ir_binary_imm(c, IR_AND, leaves[1], ~TYPE_HANDLE_DESCRIPTOR_TAG)));
    push(im, handle_value(im, KNOWN_TYPE_HANDLE, join_with(im, join, ir_int64(c, 0), object)));
}

static void import_block_operation(Importer *im, IlOpcode opcode)
{
    Node *size = pop_node(im);
    Value source = pop(im);
    Node *to = pop_pointer(im);
    own_stack(im);
    size = size->type == IR_I32 ? ir_unary(im->c, IR_ZERO_EXTEND, IR_I64, size) : convert_implicitly(im, size, IR_I64);
    if (opcode == IL_CPBLK)
        move_bytes(im, to, as_pointer(im, source), size);
    else
        fill_bytes(im, to, convert_implicitly(im, as_node(im, source), IR_I32), size);
}

static void import_indirect(Importer *im, IlOpcode access, Type *type)
{
    Value value = access == IL_STOBJ ? pop(im) : (Value){ 0 };
    Node *address = pop_pointer(im);
    if (access == IL_STOBJ)
        store_value(im, type, address, 0, value, access_alias(im, ALIAS_ANY));
    else
        push(im, load_for_program(im, type, address, 0, access_alias(im, ALIAS_ANY)));
}

static Type *implied_type(Importer *im, const uint8_t *types, int index)
{
    return laid_out(im, known_type(types[index]));
}

void import_object_instruction(Importer *im, const IlInstruction *it)
{
    static const uint8_t loaded[] = { KNOWN_SBYTE, KNOWN_BYTE,   KNOWN_INT16,  KNOWN_UINT16, KNOWN_INT32, KNOWN_UINT32,
                                      KNOWN_INT64, KNOWN_INTPTR, KNOWN_SINGLE, KNOWN_DOUBLE, KNOWN_OBJECT };
    static const uint8_t stored[] = { KNOWN_INTPTR, KNOWN_SBYTE,  KNOWN_INT16,  KNOWN_INT32,
                                      KNOWN_INT64,  KNOWN_SINGLE, KNOWN_DOUBLE, KNOWN_OBJECT };
    Token token = (Token)it->operand;
    int opcode = (int)it->opcode;
    switch (opcode) {
    case IL_LDIND_I1 ... IL_LDIND_REF:
        return import_indirect(im, IL_LDOBJ, implied_type(im, loaded, opcode - IL_LDIND_I1));
    case IL_STIND_I1 ... IL_STIND_R8:
        return import_indirect(im, IL_STOBJ, implied_type(im, stored, opcode - IL_STIND_REF));
    case IL_STIND_REF:
        return import_indirect(im, IL_STOBJ, known_type(KNOWN_OBJECT));
    case IL_STIND_I:
        return import_indirect(im, IL_STOBJ, implied_type(im, stored, 0));
    case IL_LDOBJ:
    case IL_STOBJ:
        return import_indirect(im, opcode, resolve_laid_out_type(im, token));
    case IL_CPOBJ:
        import_indirect(im, IL_LDOBJ, resolve_laid_out_type(im, token));
        return import_indirect(im, IL_STOBJ, resolve_laid_out_type(im, token));
    case IL_INITOBJ:
        return clear_value(im, resolve_laid_out_type(im, token), pop_pointer(im));
    case IL_CPBLK:
    case IL_INITBLK:
        return import_block_operation(im, opcode);
    case IL_LDELEM_I1 ... IL_LDELEM_REF:
        return import_element(im, IL_LDELEM, implied_type(im, loaded, opcode - IL_LDELEM_I1));
    case IL_STELEM_I ... IL_STELEM_REF:
        return import_element(im, IL_STELEM, implied_type(im, stored, opcode - IL_STELEM_I));
    case IL_LDELEM:
    case IL_STELEM:
    case IL_LDELEMA:
        return import_element(im, opcode, resolve_laid_out_type(im, token));
    case IL_LDLEN:
        return push_node(im, ir_unary(im->c, IR_ZERO_EXTEND, IR_I64, load_length(im, pop_pointer(im))));
    case IL_NEWARR: {
        Type *type = type_vector_of(resolve_laid_out_type(im, token));
        return push(im, reference_value(new_array(im, type, pop_node(im)), type));
    }
    case IL_LDFLD:
    case IL_LDSFLD:
        return import_load_field(im, resolve_operand(im, token, TABLE_FIELD), opcode == IL_LDFLD);
    case IL_LDFLDA:
    case IL_LDSFLDA:
        return import_field_address(im, resolve_operand(im, token, TABLE_FIELD), opcode == IL_LDFLDA);
    case IL_STFLD:
    case IL_STSFLD:
        return import_store_field(im, resolve_operand(im, token, TABLE_FIELD), opcode == IL_STFLD);
    case IL_BOX:
        return import_box(im, resolve_laid_out_type(im, token));
    case IL_UNBOX:
        return push_node(im, unbox(im, pop(im), resolve_laid_out_type(im, token)));
    case IL_UNBOX_ANY:
        return push(im, unbox_any(im, pop(im), resolve_laid_out_type(im, token)));
    case IL_CASTCLASS:
    case IL_ISINST:
        return push(im, cast(im, pop(im), resolve_laid_out_type(im, token), opcode == IL_CASTCLASS));
    case IL_LDSTR:
        return import_string(im, token);
    case IL_LDTOKEN:
        return import_token(im, token);
    case IL_SIZEOF:
        return push_node(im, ir_int32(im->c, type_value_size(resolve_laid_out_type(im, token))));
    case IL_MKREFANY:
    case IL_REFANYVAL:
    case IL_REFANYTYPE:
        return import_typed_reference(im, it);
    default:
        import_invalid(im, "the instruction is unknown");
    }
}
