// The importer's main loop, and the instructions that belong to no other file.
#include "base/os.h"
#include "jit/compile.h"
#include "jit/il_builder.h"
#include "jit/importer.h"
#include "types/resolve.h"
#include "vm/domain.h"
#include <stdarg.h>
#include <stdio.h>

void import_fail(Importer *im)
{
    // The error belongs to the callee, and is to be raised only if the call is reached.
    Frame *frame = im->frame;
    if (frame && frame->caller) {
        __atomic_or_fetch(&frame->method->compiler_traits, TRAIT_NOT_INLINABLE, __ATOMIC_RELAXED);
        im->c->err->kind = ERROR_NONE;
    }
    longjmp(im->c->failure, 1);
}

void import_invalid(Importer *im, const char *cause, ...)
{
    char text[sizeof im->c->err->message];
    va_list args;
    va_start(args, cause);
    vsnprintf(text, sizeof text, cause, args);
    va_end(args);
    error_set(im->c->err, ERROR_INVALID_PROGRAM, "Invalid IL in '%s' of assembly '%s' at offset 0x%X: %s.",
              method_display_name(im->frame->method), module_name(method_module(im->frame->method)),
              im->frame->instruction.offset, text);
    import_fail(im);
}

void *resolve_operand(Importer *im, Token token, MdTable kind)
{
    const Frame *frame = im->frame;
    if (frame->body.operands) {
        if (token_table(token) != kind || token_row(token) >= frame->body.operand_count)
            import_invalid(im, "the operand is of the wrong kind");
        return frame->body.operands[token_row(token)];
    }
    Module *module = method_module(frame->method);
    Generics generics = method_generics(frame->method);
    Error *err = im->c->err;
    if (kind != TABLE_SIGNATURE)
        return REQUIRE(im, kind == TABLE_METHOD  ? (void *)resolve_method(module, token, generics, err)
                           : kind == TABLE_FIELD ? (void *)resolve_field(module, token, generics, err)
                                                 : (void *)resolve_type(module, token, generics, err));
    SignatureReader reader = signature_reader(
        module, token_table(token) == kind ? md_blob(module_md(module), COL_SIGNATURE_BLOB, token) : (Bytes){ 0 },
        generics, err);
    return REQUIRE(im, signature_read(&reader, &im->c->arena));
}

Type *laid_out(Importer *im, Type *type)
{
    if (!type_lay_out(type, im->c->err))
        import_fail(im);
    return type;
}

Type *completed(Importer *im, Type *type)
{
    if (!type_complete(type, im->c->err))
        import_fail(im);
    return type;
}

Type *resolve_laid_out_type(Importer *im, Token token)
{
    Type *type = laid_out(im, resolve_operand(im, token, TABLE_TYPE_DEF));
    if (type->is_open || type->kind == ELEMENT_VOID)
        import_invalid(im, "type '%s' can have no values", type_display_name(type));
    return type;
}

// A variable's type needs a layout only if it is a value type.
static Type *for_variable(Importer *im, Type *type)
{
    if (type->is_open)
        import_invalid(im, "type '%s' can have no values", type_display_name(type));
    return type_is_value(type) ? laid_out(im, type) : type;
}

Signature *signature_of(Importer *im, Method *method)
{
    Signature *signature = REQUIRE(im, method_signature(method, im->c->err));
    if ((signature->convention & SIG_KIND_MASK) == SIG_VARARG) {
        error_set(im->c->err, ERROR_INVALID_PROGRAM, "Vararg calling convention not supported.");
        import_fail(im);
    }
    for_variable(im, signature->result);
    for (uint32_t i = 0; i < signature->count; i++)
        for_variable(im, signature->params[i]);
    return signature;
}

static IlVariable *variable_at(Importer *im, const IlInstruction *it)
{
    bool is_argument = it->opcode <= IL_STARG;
    if (it->operand >= (is_argument ? im->frame->argument_count : im->frame->body.local_count))
        import_invalid(im, "there is no %s %ld", is_argument ? "argument" : "local", it->operand);
    return &(is_argument ? im->frame->arguments : im->frame->locals)[it->operand];
}

static void import_load_variable(Importer *im, const IlInstruction *it)
{
    IlVariable *variable = variable_at(im, it);
    Value value = load_variable(im, variable);
    if (variable->exact_type)
        value = (Value){
            .node = value.node, .type = variable->exact_type, .is_exact = true, .is_fresh = variable->is_fresh
        };
    value.is_this |= it->opcode == IL_LDARG && it->operand == 0 && signature_has_this(im->frame->signature);
    push(im, value);
}

void note_only_value(IlVariable *variable, Value value)
{
    if (variable->is_address_taken || !type_is_reference(variable->type) || value.kind != VALUE_SCALAR)
        return;
    variable->exact_type = exact_type(value);
    variable->is_fresh = is_fresh_object(value);
}

static void import_store_variable(Importer *im, const IlInstruction *it)
{
    IlVariable *variable = variable_at(im, it);
    Value value = pop(im);
    store_variable(im, variable, value);
    // A continuation's variables come with values.
    if (is_guided(im->c) && it->opcode == IL_STLOC && variable->stores == 1 &&
        (im->frame->caller || !im->c->goal.addresses))
        note_only_value(variable, value);
}

void import_return(Importer *im)
{
    Type *type = im->frame->signature->result;
    Value value = type->kind == ELEMENT_VOID ? (Value){ 0 } : coerce(im, pop(im), type);
    if (im->stack.count != im->frame->stack_base || (!im->frame->caller && im->region))
        import_invalid(im, "ret leaves values on the stack, or is inside a protected block");
    if (!im->frame->caller)
        return emit_return(im, value);
    if (type->kind != ELEMENT_VOID)
        push(im, value);
    jump_to(im, &im->frame->exit);
}

static void import_comparison(Importer *im, IlOpcode opcode)
{
    static const uint8_t branch_conditions[] = { COND_EQ, COND_GE,  COND_GT,  COND_LE,  COND_LT,
                                                 COND_NE, COND_UGE, COND_UGT, COND_ULE, COND_ULT };
    static const uint8_t value_conditions[] = { COND_EQ, COND_GT, COND_UGT, COND_LT, COND_ULT };
    Node *a, *b;
    pop_comparable(im, &a, &b);
    if (opcode >= IL_CEQ)
        push_node(im, ir_compare(im->c, value_conditions[opcode - IL_CEQ], a, b));
    else
        import_conditional(im, branch_conditions[opcode - IL_BEQ], a, b);
}

static void import_test(Importer *im, Condition cond)
{
    Node *value = pop_node(im);
    if (!ir_is_integer(value->type))
        import_invalid(im, "the condition is not an integer or a reference");
    import_conditional(im, cond, value, ir_zero(im->c, value->type));
}

static void import_duplicate(Importer *im)
{
    Value value = pop(im);
    if (value.kind == VALUE_SCALAR)
        value.boxed = NULL;
    push(im, value);
    value.is_borrowed = value.kind == VALUE_MEMORY; // whoever takes the other may change it
    push(im, value);
}

static void import_stack_allocation(Importer *im)
{
    enum { MAX_FIXED_SIZE = 1024 };
    Node *size = pop_node(im);
    bool clears = im->frame->body.il.init_locals;
    if (ir_is_const(size) && size->imm > 0 && size->imm <= MAX_FIXED_SIZE && !im->frame->current->is_in_loop) {
        Node *slot = ir_new_slot(im->c, (uint32_t)size->imm, 16);
        if (clears)
            clear_memory(im, slot, (uint32_t)size->imm);
        return push_node(im, slot);
    }
    if (im->frame->caller || im->region == REGION_FILTER || !ir_is_integer(size->type))
        import_invalid(im, "localloc is not allowed here");
    Node *node = IR_NODE(im->c, IR_STACK_ALLOCATE, IR_I64,
                         size->type == IR_I32 ? ir_unary(im->c, IR_ZERO_EXTEND, IR_I64, size) : size);
    node->imm = clears;
    push_node(im, ir_add(im->c, node));
}

static void import_jump(Importer *im, Method *target)
{
    for (uint32_t i = 0; i < im->frame->argument_count; i++)
        push(im, load_variable(im, &im->frame->arguments[i]));
    im->prefixes.is_tail = true;
    import_call(im, target, false);
    if (im->c->block)
        import_return(im);
}

// Returns whether the instruction is a prefix.
static bool import_prefix(Importer *im, const IlInstruction *it)
{
    switch (it->opcode) {
    case IL_CONSTRAINED:
        im->prefixes.constrained = resolve_laid_out_type(im, (Token)it->operand);
        return true;
    case IL_VOLATILE:
        return im->prefixes.is_volatile = true;
    case IL_TAIL:
        return im->prefixes.is_tail = true;
    case IL_READONLY:
        return im->prefixes.is_readonly = true;
    default:
        return it->opcode == IL_UNALIGNED || it->opcode == IL_NO;
    }
}

static void import_instruction(Importer *im, const IlInstruction *it)
{
    Compile *c = im->c;
    Token token = (Token)it->operand;
    switch ((int)it->opcode) {
    case IL_NOP:
    case IL_BREAK:
        return;
    case IL_LDARG:
    case IL_LDLOC:
        return import_load_variable(im, it);
    case IL_LDARGA:
    case IL_LDLOCA:
        return push_node(im, variable_address(im, variable_at(im, it)));
    case IL_STARG:
    case IL_STLOC:
        return import_store_variable(im, it);
    case IL_LDNULL:
        return push_node(im, ir_int64(c, 0));
    case IL_LDC_I4:
        return push_node(im, ir_int32(c, it->operand));
    case IL_LDC_I8:
        return push_node(im, ir_int64(c, it->operand));
    case IL_LDC_R4:
        return push_node(im, ir_const(c, IR_F32, it->operand));
    case IL_LDC_R8:
        return push_node(im, ir_const(c, IR_F64, it->operand));
    case IL_DUP:
        return import_duplicate(im);
    case IL_POP:
        return (void)pop(im);
    case IL_JMP:
        return import_jump(im, resolve_operand(im, token, TABLE_METHOD));
    case IL_CALL:
    case IL_CALLVIRT:
        return import_call(im, resolve_operand(im, token, TABLE_METHOD), it->opcode == IL_CALLVIRT);
    case IL_CALLI:
        return import_indirect_call(im, token);
    case IL_NEWOBJ:
        return import_new_object(im, resolve_operand(im, token, TABLE_METHOD));
    case IL_LDFTN:
    case IL_LDVIRTFTN:
        return import_function_pointer(im, resolve_operand(im, token, TABLE_METHOD), it->opcode == IL_LDVIRTFTN);
    case IL_RET:
        if (im->async && !im->frame->caller)
            store_async_result(im);
        return import_return(im);
    case IL_BR:
        return jump_to(im, block_at(im, it->operand));
    case IL_BRFALSE:
        return import_test(im, COND_EQ);
    case IL_BRTRUE:
        return import_test(im, COND_NE);
    case IL_BEQ ... IL_BLT_UN:
    case IL_CEQ ... IL_CLT_UN:
        return import_comparison(im, it->opcode);
    case IL_SWITCH:
        return import_switch(im);
    case IL_ADD ... IL_NOT:
    case IL_ADD_OVF ... IL_SUB_OVF_UN:
    case IL_CKFINITE:
        return import_arithmetic(im, it->opcode);
    case IL_CONV_I1 ... IL_CONV_U8:
    case IL_CONV_R_UN:
    case IL_CONV_OVF_I1_UN ... IL_CONV_OVF_U_UN:
    case IL_CONV_OVF_I1 ... IL_CONV_OVF_U8:
    case IL_CONV_U2 ... IL_CONV_OVF_U:
    case IL_CONV_U:
        return import_conversion(im, it->opcode);
    case IL_THROW:
        CALL_HELPER(im, HELPER_THROW, IR_VOID, pop_pointer(im));
        return end_unreachable(im);
    case IL_RETHROW:
        return import_rethrow(im);
    case IL_LEAVE:
        return import_leave(im, block_at(im, it->operand)->offset);
    case IL_ENDFINALLY:
        return import_end_finally(im);
    case IL_ENDFILTER:
        return import_end_filter(im);
    case IL_LOCALLOC:
        return import_stack_allocation(im);
    case IL_ARGLIST:
        import_invalid(im, "arglist is outside a vararg method");
    default:
        return import_object_instruction(im, it);
    }
}

static void begin_site(Importer *im, uint32_t offset)
{
    Compile *c = im->c;
    VECTOR_PUSH(&c->arena, c->sites,
                { .il_offset = offset,
                  .frame = (uint16_t)im->frame->index,
                  .region = im->region,
                  .is_in_handler = im->is_in_handler });
    c->site = c->sites.count - 1;
}

static void import_block(Importer *im, IlBlock *block)
{
    Frame *frame = im->frame;
    frame->current = block;
    frame->instruction.offset = block->offset;
    if (!enter_block(im, block))
        return;
    if (frame->body.il.clause_count) {
        im->region = region_at(frame, block->offset);
        im->is_in_handler = frame->is_in_handler || is_in_handler(frame, block->offset);
        reach_handlers(im);
    }
    begin_site(im, block->offset);
    watch_block(im);
    if (block->starts_loop)
        begin_loop_trip(im);
    if ((block->polls || block->starts_loop) && im->region != REGION_FILTER) {
        Node *poll = ir_node(im->c, IR_POLL, IR_VOID, 0, NULL);
        poll->imm = !block->polls;
        ir_add(im->c, poll);
    }
    for (uint32_t offset = block->offset; im->c->block; offset = frame->instruction.next) {
        if (!il_decode(frame->body.il.code, offset, &frame->instruction))
            import_invalid(im, "control runs past the end of the method");
        if (offset != block->offset && frame->blocks[offset])
            return jump_to(im, frame->blocks[offset]);
        // As in .NET's own stack traces, an instruction is attributed to the start of its statement.
        if (im->stack.count == frame->stack_base && im->c->sites.items[im->c->site].il_offset != offset)
            begin_site(im, offset);
        if (!import_prefix(im, &frame->instruction)) {
            import_instruction(im, &frame->instruction);
            if (im->async && !frame->caller)
                type_async_result(im, &frame->instruction);
            im->prefixes = (Prefixes){ 0 };
        }
    }
}

void create_locals(Importer *im, Frame *frame)
{
    for (uint32_t i = 0; i < frame->body.local_count; i++) {
        IlVariable *local = &frame->locals[i];
        local->type = for_variable(im, frame->body.locals[i].type);
        if (local->type->kind == ELEMENT_VOID)
            import_invalid(im, "a local has type void");
        local->address = new_temporary(im, local->type);
        im->c->slots.items[local->address->index].stays_in_memory =
            frame->body.locals[i].is_pinned ||
            (!frame->caller && type_is_reference(local->type) && module_is_for_debugging(method_module(frame->method)));
        if (frame->body.il.init_locals || type_value_has_references(local->type))
            clear_value(im, local->type, local->address);
    }
}

// ECMA-335 II.10.5.3.1: without beforefieldinit, any of these calls is the moment to initialise the type.
static void initialize_on_entry(Importer *im, Method *method)
{
    Type *owner = method->owner;
    if (method->kind == METHOD_DEFINED && method == im->c->method && module_has_initializer(owner->module))
        initialize_class(im, type_from_definition(owner->module, token_make(TABLE_TYPE_DEF, 1), im->c->err));
    if (method->kind != METHOD_DEFINED || !owner->has_initializer || (owner->attributes & TYPEDEF_BEFORE_FIELD_INIT))
        return;
    if (method_is_static(method) || method_is_constructor(method) || type_is_value(owner) || type_is_interface(owner))
        initialize_class(im, owner);
}

static IlBlock *next_pending_block(const Frame *frame, uint32_t *cursor)
{
    // A backward branch may have made an earlier block reachable.
    if (frame->next_offset != UINT32_MAX)
        while (*cursor && frame->all_blocks.items[*cursor - 1]->offset >= frame->next_offset)
            --*cursor;
    for (; *cursor < frame->all_blocks.count; ++*cursor) {
        IlBlock *block = frame->all_blocks.items[*cursor];
        if (block->edges.count && !block->is_imported)
            return block;
    }
    return NULL;
}

void import_frame(Importer *im, Frame *frame)
{
    begin_site(im, 0);
    bool is_continuation = !frame->caller && im->c->goal.addresses;
    IlBlock *start = frame->blocks[is_continuation ? im->c->goal.start : 0];
    start->predecessor_count += is_continuation;
    if (!is_continuation && !frame->method->is_async_body) {
        forward_if_proxy(im);
        initialize_on_entry(im, frame->method);
        create_locals(im, frame);
    }
    if (frame->body.il.clause_count)
        prepare_handlers(im);
    jump_to(im, start);
    uint32_t cursor = 0;
    do {
        for (IlBlock *block; (block = next_pending_block(frame, &cursor));) {
            frame->next_offset = UINT32_MAX;
            import_block(im, block);
        }
    } while (frame->body.il.clause_count && route_finally_exits(im));
    if (frame->body.il.clause_count)
        finish_handlers(im);
}

// For a method that exists only as an intrinsic.
static MethodBody forwarding_body(Method *method, const Signature *signature)
{
    IlBuilder il = { .near = method };
    il_emit_arguments(&il, 0, signature_argument_count(signature));
    il_emit_method(&il, IL_CALL, method);
    il_emit(&il, IL_RET);
    return *il_finish(&il);
}

void import_method(Compile *c)
{
    Method *method = c->method;
    Frame frame = { .method = method, .frequency = 1 };
    Importer im = { .c = c, .frame = &frame, .epoch = 1 };
    if (method_is_open(method) && method->kind == METHOD_DEFINED) {
        error_set(c->err, ERROR_INVALID_OPERATION,
                  "Could not execute the method because either the method itself or the containing type is not fully "
                  "instantiated.");
        import_fail(&im);
    }
    completed(&im, method->owner);
    frame.signature = signature_of(&im, method);
    if (must_expand(method))
        frame.body = forwarding_body(method, frame.signature);
    else if (!read_body(method, &c->arena, &frame.body, c->err))
        import_fail(&im);
    jit_count_il(frame.body.il.code.size);
    VECTOR_PUSH(&c->arena, c->frames, { .method = address32(method) });
    c->block = ir_new_block(c);
    begin_site(&im, 0);
    (method->is_async_body ? prepare_async_body : find_blocks)(&im, &frame);
    if (c->goal.addresses)
        receive_variables(&im);
    else if (method->is_async_body)
        begin_async_body(&im, receive_one_pointer(&im));
    else
        receive_arguments(&im, &frame);
    c->has_doubtful_pointers = !method_module(method)->is_framework;
    import_frame(&im, &frame);
    c->has_doubtful_pointers = false;
    if (method->is_async_body && !c->goal.addresses)
        finish_async_body(&im);
}
