// Calls: finding the target, devirtualising, and constructing objects.
#include "base/upcalls.h"
#include "jit/il_builder.h"
#include "jit/importer.h"
#include "types/dispatch.h"
#include "types/resolve.h"
#include "vm/guest_code.h"
#include "vm/precode.h"

Type *this_type(const Method *method)
{
    return type_is_value(method->owner) ? type_byref_to(method->owner) : method->owner;
}

// The first entry is left for `this` if the signature has one, and is popped only if `pops_this`.
static Value *pop_arguments(Importer *im, const Signature *signature, bool pops_this)
{
    bool has_this = signature_has_this(signature);
    Value *arguments = NEW_ARRAY(&im->c->arena, Value, signature_argument_count(signature));
    for (uint32_t i = signature->count; i--;)
        arguments[has_this + i] = coerce(im, pop(im), signature->params[i]);
    if (has_this && pops_this) {
        arguments[0] = pop(im);
        arguments[0].node = as_pointer(im, arguments[0]);
    }
    return arguments;
}

// A call that is made directly if a value is what the profile suggests. The ways meet again at `join`.
typedef struct {
    Node *value;
    const Value *arguments;
    IlBlock join;
} Speculation;

static void speculate(Importer *im, Speculation *s, const Guess *guess, Method *target, Value receiver)
{
    Compile *c = im->c;
    Value *arguments =
        arena_copy(&c->arena, s->arguments, signature_argument_count(signature_of(im, target)) * sizeof *arguments);
    if (!method_is_static(target))
        arguments[0] = receiver;
    own_stack(im);
    uint32_t depth = im->stack.count;
    Block *otherwise = ir_new_block(c);
    continue_if_guessed(im, s->value, guess, otherwise);
    if (type_is_value(target->owner) && !method_is_static(target))
        arguments[0] = scalar_value(ir_binary_imm(c, IR_ADD, receiver.node, OBJECT_DATA_OFFSET));
    float frequency = im->frame->frequency;
    im->frame->frequency *=
        (float)guess->hits_and_misses[0] / (float)(guess->hits_and_misses[0] + guess->hits_and_misses[1]);
    call_directly(im, target, arguments, false);
    im->frame->frequency = frequency;
    if (c->block)
        jump_to(im, &s->join);
    im->stack.count = depth;
    c->block = otherwise;
}

static Speculation begin_speculation(Node *value, const Value *arguments)
{
    return (Speculation){ value, arguments, { .offset = UINT32_MAX, .predecessor_count = 1 } };
}

static void end_speculation(Importer *im, Speculation *s)
{
    if (!s->join.edges.count)
        return;
    jump_to(im, &s->join);
    enter_block(im, &s->join);
}

// The code may be that of a thunk, or of a method that only casts have made to fit.
static bool fits_delegate(Importer *im, Method *method, const Signature *invoke)
{
    if (!method || (type_is_value(method->owner) && !method_is_static(method)) || method->is_native_callable ||
        signature_of(im, method)->count != invoke->count)
        return false;
    for (uint32_t i = 0; i <= invoke->count; i++) {
        const Type *a = i ? invoke->params[i - 1] : invoke->result,
                   *b = i ? method->signature->params[i - 1] : method->signature->result;
        if (a != b && !(type_is_reference(a) && type_is_reference(b)))
            return false;
    }
    return true;
}

static Node *load_from_delegate(Compile *c, Scalar scalar, Node *delegate, KnownField field)
{
    return ir_load(c, scalar, delegate, OBJECT_DATA_OFFSET + known_field(field)->offset, ALIAS_FIELD);
}

// The precode of a static method, which the delegate's own code only passes the arguments on to. It is zero for a
// delegate that is closed, multicast or native.
static Node *load_open_code(Compile *c, Node *delegate)
{
    return ir_select(c, COND_EQ, load_from_delegate(c, SCALAR_I64, delegate, KNOWN_DELEGATE_EXTRA), ir_int64(c, 0),
                     load_from_delegate(c, SCALAR_I64, delegate, KNOWN_DELEGATE_OPEN_CODE), ir_int64(c, 0));
}

static void invoke_delegate(Importer *im, Method *invoke, Value *arguments, bool is_tail)
{
    Compile *c = im->c;
    Node *delegate = arguments[0].node;
    Signature *signature = signature_of(im, invoke);
    ir_check_null(c, delegate);
    arguments[0] = scalar_value(load_from_delegate(c, SCALAR_REF, delegate, KNOWN_DELEGATE_TARGET));
    Node *code = load_from_delegate(c, SCALAR_I64, delegate, KNOWN_DELEGATE_CODE);
    Node *open = c->goal.tier == TIER_FIRST ? ir_int64(c, 0) : load_open_code(c, delegate);
    Speculation s = begin_speculation(code, arguments);
    Guesses guesses = is_tail
                          ? (Guesses){ 0 }
                          : profile_value(im, ir_select(c, COND_NE, open, ir_int64(c, 0), open, code), SIGHTED_CODE);
    for (const Guess *guess = guesses.items; guess < guesses.items + guesses.count; guess++) {
        Method *target = method_from_entry(guess->value);
        if (!fits_delegate(im, target, signature))
            continue;
        bool is_open = method_is_static(target);
        s.value = is_open ? open : code;
        s.arguments = arguments + is_open;
        if (is_open || would_inline(im, target, arguments))
            speculate(im, &s, guess, target, arguments[0]);
    }
    emit_call(im, (CallTarget){ .node = code }, signature, arguments, is_tail);
    end_speculation(im, &s);
}

static bool is_delegate_invoke(const Method *method)
{
    return (method->impl_attributes & IMPL_CODE_TYPE_MASK) == IMPL_RUNTIME && type_is_delegate(method->owner) &&
           text_equal(method_name(method), "Invoke");
}

void call_without_inlining(Importer *im, Method *method, Value *arguments)
{
    method_precode(method);
    emit_call(im, (CallTarget){ .slot = &method->entry }, signature_of(im, method), arguments, false);
}

void call_directly(Importer *im, Method *method, Value *arguments, bool is_tail)
{
    if (method_is_open(method) && method->kind == METHOD_DEFINED)
        import_invalid(im, "'%s' is not fully instantiated", method_display_name(method));
    if (is_delegate_invoke(method))
        return invoke_delegate(im, method, arguments, is_tail);
    if (method->kind >= METHOD_ARRAY_GET && method->kind <= METHOD_ARRAY_ADDRESS)
        return import_array_method(im, method, arguments);
    if (expand_await(im, method, arguments) || expand_taking_arguments(im, method, arguments) ||
        expand_intrinsic(im, method, arguments) || (!is_tail && try_inline(im, method, arguments)))
        return;
    method_precode(method);
    emit_call(im, (CallTarget){ .slot = &method->entry }, signature_of(im, method), arguments, is_tail);
    if (im->c->block && (OBSERVE(method->compiler_traits) & TRAIT_NEVER_RETURNS))
        end_unreachable(im);
}

// The implementation for an exact type, or NULL if the call is to fail when it runs.
static Method *try_resolve(Type *type, Method *method)
{
    Error ignored;
    return type_complete(type, &ignored) ? dispatch_resolve(type, method, &ignored) : NULL;
}

static Method *devirtualize(Value receiver, Method *method)
{
    if (!method_is_virtual(method) ||
        (!type_is_interface(method->owner) &&
         ((method->attributes & METHOD_FINAL) || (method->owner->attributes & TYPEDEF_SEALED))))
        return method;
    Type *exact = exact_type(receiver), *declared = receiver.type;
    if (exact)
        return try_resolve(exact, method);
    if (!declared || declared->kind != ELEMENT_CLASS || type_is_interface(declared) || type_is_interface(method->owner))
        return NULL;
    Method *inherited = try_resolve(declared, method);
    // One that fills the slot by a MethodImpl seals only its own.
    return inherited && (inherited->attributes & METHOD_FINAL) && method_slot(inherited) == method_slot(method)
               ? inherited
               : NULL;
}

static Node *lookup_method(Importer *im, Node *object, Method *method)
{
    return ir_with_data(im->c, IR_NODE(im->c, IR_LOOKUP, IR_I64, load_type(im, object)), dispatch_method_key(method));
}

// If no class overrides the method yet, only one that is loaded later needs the virtual call.
static bool speculate_on_hierarchy(Importer *im, Speculation *s, Method *method)
{
    Compile *c = im->c;
    Type *declared = s->arguments[0].type;
    if (!declared || declared->kind != ELEMENT_CLASS || declared->level != LEVEL_COMPLETE ||
        type_is_interface(declared) || !type_derives_from(declared, method->owner))
        declared = method->owner;
    uint32_t serial;
    Method *target = declared->is_by_reference ? NULL : dispatch_only_implementation(declared, method, &serial);
    if (!target || method_is_abstract(target) || !would_inline(im, target, s->arguments))
        return false;
    Node *type = s->value;
    Node *is_known = ir_compare(c, COND_ULE, ir_load(c, SCALAR_I32, type, offsetof(Type, serial), ALIAS_IMMUTABLE),
                                ir_int32(c, serial));
    s->value = is_known;
    speculate(im, s, &(Guess){ (void *)true, { 1000, 1 } }, target, s->arguments[0]);
    s->value = type;
    return true;
}

static void call_virtually(Importer *im, Method *method, Value *arguments, bool is_tail)
{
    Compile *c = im->c;
    Node *receiver = arguments[0].node;
    ir_check_null(c, receiver);
    Method *target = devirtualize(arguments[0], method);
    if (target) {
        if (target != method && type_is_value(target->owner))
            arguments[0] = scalar_value(ir_binary_imm(c, IR_ADD, receiver, OBJECT_DATA_OFFSET));
        return call_directly(im, target, arguments, is_tail);
    }
    bool needs_lookup = type_is_interface(completed(im, method->owner)) || method->arguments.count;
    Speculation s = begin_speculation(load_type(im, receiver), arguments);
    Guesses guesses = is_tail ? (Guesses){ 0 } : profile_value(im, s.value, SIGHTED_TYPES);
    bool is_one_type = guesses.count && !guesses.items[0].hits_and_misses[1];
    if (is_guided(c) && !is_tail && !needs_lookup && !is_one_type && speculate_on_hierarchy(im, &s, method))
        guesses.count = 0;
    for (const Guess *guess = guesses.items; guess < guesses.items + guesses.count; guess++) {
        Type *type = guess->value;
        target = type->is_proxy ? NULL : try_resolve(type, method);
        if (!target || !(needs_lookup || would_inline(im, target, arguments)))
            continue;
        speculate(im, &s, guess, target,
                  (Value){ .node = receiver, .type = type, .is_exact = type != known_type(KNOWN_OBJECT) });
    }
    CallTarget dispatch = { 0 };
    if (needs_lookup) {
        dispatch.node = lookup_method(im, receiver, method);
    } else {
        dispatch.node = ir_load(c, SCALAR_I64, s.value, offsetof(Type, vtable), ALIAS_IMMUTABLE);
        dispatch.offset = (int32_t)(method_slot(method) * sizeof(void *));
        dispatch.is_through_memory = true;
    }
    emit_call(im, dispatch, signature_of(im, method), arguments, is_tail);
    end_speculation(im, &s);
}

// ECMA-335 III.2.1. The receiver is the address of a value of the type.
static void call_constrained(Importer *im, Type *type, Method *method, Value *arguments, bool is_tail)
{
    if (type_is_enum(type) && method == known_method(KNOWN_OBJECT_GET_HASH_CODE))
        type = laid_out(im, known_element_type(type->primitive));
    Method *target = type_is_value(type) ? try_resolve(type, method) : NULL;
    if (target && target->owner == type)
        return call_directly(im, target, arguments, is_tail);
    arguments[0] = box_value(im, type, load_value(im, type, arguments[0].node, 0, ALIAS_ANY));
    call_virtually(im, method, arguments, is_tail);
}

Node *load_is_proxy(Importer *im, Node *object)
{
    ir_check_null(im->c, object);
    return ir_load(im->c, SCALAR_U8, load_type(im, object), offsetof(Type, is_proxy), ALIAS_IMMUTABLE);
}

// Testing in the callee covers every way of reaching it: direct calls, inlining, delegates and reflection.
void forward_if_proxy(Importer *im)
{
    Frame *frame = im->frame;
    if (!frame->method->owner->is_by_reference || !signature_has_this(frame->signature) ||
        method_is_constructor(frame->method))
        return;
    // These only wrap virtual methods, and fill the caller's buffers, so they run on the caller's side.
    if (frame->method->owner == known_type(KNOWN_STREAM) && !method_is_virtual(frame->method))
        return;
    Value self = load_variable(im, &frame->arguments[0]);
    if (self.is_this || self.node->op == IR_NEW)
        return;
    Block *local = ir_new_block(im->c);
    continue_if(im, COND_NE, load_is_proxy(im, self.node), ir_int32(im->c, 0), local);
    im->c->block->is_cold = true;
    Value *arguments = NEW_ARRAY(&im->c->arena, Value, frame->argument_count);
    for (uint32_t i = 0; i < frame->argument_count; i++)
        arguments[i] = load_variable(im, &frame->arguments[i]);
    Method *stub = REQUIRE(im, upcalls.proxy_stub(frame->method, im->c->err));
    call_without_inlining(im, stub, arguments);
    import_return(im);
    im->stack.count = frame->stack_base;
    im->c->block = local;
}

static Method *resolve_static_virtual(Importer *im, Method *method)
{
    Type *type = im->prefixes.constrained;
    return type && method_is_static(method) ? REQUIRE(im, dispatch_resolve(completed(im, type), method, im->c->err))
                                            : method;
}

void import_call(Importer *im, Method *method, bool is_virtual)
{
    method = resolve_static_virtual(im, method);
    if (is_virtual && method_is_static(method))
        import_invalid(im, "callvirt names the static method '%s'", method_display_name(method));
    Prefixes prefixes = im->prefixes;
    Value *arguments = pop_arguments(im, signature_of(im, method), true);
    if (is_virtual && prefixes.constrained)
        call_constrained(im, prefixes.constrained, method, arguments, prefixes.is_tail);
    else if (is_virtual)
        call_virtually(im, method, arguments, prefixes.is_tail);
    else if (method_is_abstract(method))
        import_invalid(im, "call names the abstract method '%s'", method_display_name(method));
    else
        call_directly(im, method, arguments, prefixes.is_tail);
}

// Windows code has another convention, and is called through a stub.
static Node *native_target(Importer *im, Node *function, const Signature *signature)
{
    Compile *c = im->c;
    Block *is_plain = ir_new_block(c);
    own_stack(im);
    continue_if(im, COND_ULT, ir_binary_imm(c, IR_SUB, function, GUEST_CODE_START),
                ir_int64(c, GUEST_CODE_END - GUEST_CODE_START), is_plain);
    c->block->is_cold = true;
    push_node(im, CALL_HELPER(im, HELPER_WINDOWS_TARGET, IR_I64, function,
                              ir_pointer(c, signature_new(c->method, SIG_CDECL, signature->result, signature->params,
                                                          signature->count))));
    or_else(im, is_plain, function);
    return pop_node(im);
}

void import_indirect_call(Importer *im, Token token)
{
    Signature *signature = resolve_operand(im, token, TABLE_SIGNATURE);
    if ((signature->convention & SIG_KIND_MASK) == SIG_VARARG)
        import_invalid(im, "vararg calls are not supported");
    for (uint32_t i = 0; i <= signature->count; i++) {
        Type *type = i < signature->count ? signature->params[i] : signature->result;
        if (type_is_value(type))
            laid_out(im, type);
    }
    Method *caller = im->frame->method, *stub = NULL;
    bool leaves_runtime = (signature->convention & SIG_KIND_MASK) != SIG_DEFAULT && !signature->may_leave_exception,
         is_programs = !method_module(caller)->is_framework,
         is_generated = caller->kind == METHOD_STUB || (caller->attributes & METHOD_PINVOKE);
    if (leaves_runtime && is_programs && !is_generated &&
        !upcalls.converting_call(caller, signature, &stub, im->c->err))
        import_fail(im);
    if (stub)
        return call_directly(im, stub, pop_arguments(im, stub->signature, false), false);
    CallTarget target = { .node = pop_pointer(im) };
    if (leaves_runtime && (caller->kind == METHOD_STUB || is_programs))
        target.node = native_target(im, target.node, signature);
    emit_call(im, target, signature, pop_arguments(im, signature, true), im->prefixes.is_tail);
}

void import_function_pointer(Importer *im, Method *method, bool is_virtual)
{
    Value pointer = { .is_method = true };
    if (is_virtual) {
        Value receiver = pop(im);
        ir_check_null(im->c, receiver.node = as_pointer(im, receiver));
        pointer.node = method_is_virtual(method) ? lookup_method(im, receiver.node, method)
                                                 : ir_pointer(im->c, method_precode(method));
    } else if (method_is_for_native_callers(method = resolve_static_virtual(im, method))) {
        pointer = scalar_value(CALL_HELPER(im, HELPER_FUNCTION_POINTER, IR_I64, ir_pointer(im->c, method)));
    } else {
        pointer.node = ir_pointer(im->c, method_precode(method));
    }
    push(im, pointer);
}

static void construct_array(Importer *im, Method *constructor, const Value *arguments)
{
    uint32_t count = constructor->signature->count;
    Node *bounds = ir_new_slot(im->c, count * sizeof(int32_t), sizeof(int32_t));
    for (uint32_t i = 0; i < count; i++)
        ir_store(im->c, SCALAR_I32, bounds, (int64_t)(i * sizeof(int32_t)), arguments[1 + i].node, ALIAS_ANY);
    Type *type = completed(im, constructor->owner);
    push(im, reference_value(CALL_HELPER(im, HELPER_NEW_GENERAL_ARRAY, IR_I64, ir_pointer(im->c, type), bounds,
                                         ir_int32(im->c, count)),
                             type));
}

static Method *string_factory(Importer *im, const Signature *signature)
{
    Type *string = known_type(KNOWN_STRING);
    for (uint32_t i = 0; i < type_method_count(string); i++) {
        if (!text_equal(md_string(type_md(string), COL_METHOD_NAME,
                                  md_list_at(md_list(type_md(string), COL_TYPE_DEF_METHODS, string->token), i)),
                        KNOWN_STRING_FACTORY))
            continue;
        Signature *candidate = signature_of(im, type_method_at(string, i));
        if (type_lists_equal((TypeList){ candidate->params, candidate->count },
                             (TypeList){ (Type **)signature->params, signature->count }))
            return type_method_at(string, i);
    }
    import_invalid(im, "String has no such constructor");
}

// The common kind of delegate, which calls an instance method on its target, needs no help from the runtime.
static bool try_construct_closed_delegate(Importer *im, Value delegate, const Value *arguments)
{
    Node *target = arguments[1].node, *code = arguments[2].node;
    if (!arguments[2].is_method)
        return false;
    if (ir_is_const(code)) {
        Method *method = method_from_entry(code->data);
        Method *invoke = type_find_method(delegate.type, "Invoke", -1);
        if (method_is_static(method) || !invoke || signature_of(im, invoke)->count != signature_of(im, method)->count)
            return false;
        code = ir_pointer(im->c, method_boxed_precode(method));
        ir_check(im->c, COND_NE, target, ir_int64(im->c, 0), ERROR_ARGUMENT);
    }
    ir_store(im->c, SCALAR_REF, delegate.node, OBJECT_DATA_OFFSET + known_field(KNOWN_DELEGATE_TARGET)->offset, target,
             ALIAS_FIELD);
    ir_store(im->c, SCALAR_I64, delegate.node, OBJECT_DATA_OFFSET + known_field(KNOWN_DELEGATE_CODE)->offset, code,
             ALIAS_FIELD);
    return true;
}

void import_new_object(Importer *im, Method *constructor)
{
    Type *type = constructor->owner;
    Signature *signature = signature_of(im, constructor);
    if (!signature_has_this(signature) || signature->result->kind != ELEMENT_VOID || type->is_open ||
        (type->attributes & (TYPEDEF_ABSTRACT | TYPEDEF_INTERFACE)))
        import_invalid(im, "newobj cannot use '%s'", method_display_name(constructor));
    Value *arguments = pop_arguments(im, signature, false);
    if (type_is_array(type))
        return construct_array(im, constructor, arguments);
    if (type == known_type(KNOWN_STRING))
        return call_directly(im, string_factory(im, signature), arguments + 1, false);
    Value instance = type_is_value(type) ? scalar_value(new_temporary(im, type)) : new_object(im, type);
    if (type_is_value(type))
        clear_value(im, type, instance.node);
    arguments[0] = instance;
    if (!type_is_delegate(type) || signature->count != 2 || !try_construct_closed_delegate(im, instance, arguments))
        call_directly(im, constructor, arguments, false);
    if (!im->c->block)
        return;
    if (type_is_value(type)) {
        instance = load_value(im, type, instance.node, 0, ALIAS_ANY);
        instance.is_borrowed = false;
    }
    push(im, instance);
}
