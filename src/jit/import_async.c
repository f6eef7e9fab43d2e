// The body of an async method: waiting, and coming back. See async.h.
#include "jit/importer.h"

enum { WORD = sizeof(void *) };

struct AsyncBody {
    AsyncPlan plan;
    Block *dispatcher, **ways_in; // by state
    uint32_t dispatcher_site;
};

// The next free word of each kind.
typedef struct {
    Node *reference_base, *word_base;
    int64_t reference, word;
} Cursor;

static Cursor cursor_at(Type *type, Node *machine, uint32_t skipped)
{
    return (Cursor){ machine, machine, async_field_offset(type, "References") + (int64_t)skipped * WORD,
                     async_field_offset(type, "Words") + (int64_t)skipped * WORD };
}

static void put(Compile *c, Cursor *at, bool is_reference, Node *value)
{
    int64_t *offset = is_reference ? &at->reference : &at->word;
    ir_store(c, is_reference ? SCALAR_REF : SCALAR_I64, is_reference ? at->reference_base : at->word_base, *offset,
             value, ALIAS_ANY);
    *offset += WORD;
}

static Node *take(Compile *c, Cursor *at, bool is_reference)
{
    int64_t *offset = is_reference ? &at->reference : &at->word;
    *offset += WORD;
    return ir_load(c, is_reference ? SCALAR_REF : SCALAR_I64, is_reference ? at->reference_base : at->word_base,
                   *offset - WORD, ALIAS_ANY);
}

static bool has_reference_at(const Type *type, uint32_t offset)
{
    for (uint32_t i = 0; i < type->reference_count; i++)
        if (type->reference_offsets[i] == offset)
            return true;
    return false;
}

static void save(Importer *im, Cursor *at, Type *type, Value value)
{
    AsyncRoom room = async_room_for(type);
    if (type_is_reference(type))
        return put(im->c, at, true, value.node);
    if (!room.references) {
        store_plainly(im, type, at->word_base, at->word, value);
        at->word += (int64_t)room.words * WORD;
        return;
    }
    Node *whole = value.kind == VALUE_MEMORY ? value.node : private_copy(im, value, type);
    for (uint32_t offset = 0; offset < type->data_size; offset += WORD)
        put(im->c, at, has_reference_at(type, offset), ir_load(im->c, SCALAR_I64, whole, offset, ALIAS_ANY));
}

static Value restore(Importer *im, Cursor *at, Type *type)
{
    AsyncRoom room = async_room_for(type);
    if (type_is_reference(type))
        return reference_value(take(im->c, at, true), type);
    if (!room.references) {
        at->word += (int64_t)room.words * WORD;
        return load_value(im, type, at->word_base, at->word - (int64_t)room.words * WORD, ALIAS_ANY);
    }
    Node *whole = new_temporary(im, type);
    for (uint32_t offset = 0; offset < type->data_size; offset += WORD)
        ir_store(im->c, SCALAR_I64, whole, offset, take(im->c, at, has_reference_at(type, offset)), ALIAS_ANY);
    return load_value(im, type, whole, 0, ALIAS_ANY);
}

// What an entry of the stack is saved as. Tiers may differ over the width of a number, and over whether null is one. So
// an integer has both a reference and a word, of which one is zero, and its type here is NULL.
static Type *type_on_stack(Importer *im, Value value)
{
    if (value.kind != VALUE_SCALAR || ir_is_integer(value.node->type))
        return value.kind != VALUE_SCALAR ? value.type : NULL;
    Type *bytes = known_type(KNOWN_BYTE);
    return laid_out(im, ir_is_float(value.node->type)
                            ? known_type(KNOWN_DOUBLE)
                            : REQUIRE(im, type_instantiate(known_type(value.node->type == IR_V128 ? KNOWN_VECTOR128
                                                                                                  : KNOWN_VECTOR256),
                                                           (TypeList){ &bytes, 1 }, im->c->err)));
}

static AsyncRoom room_for_stack(Importer *im)
{
    AsyncRoom total = { 0 };
    FOR_EACH (value, im->stack) {
        Type *type = type_on_stack(im, *value);
        AsyncRoom room = type ? async_room_for(type) : (AsyncRoom){ 1, 1 };
        total = (AsyncRoom){ total.references + room.references, total.words + room.words };
    }
    return total;
}

static bool fits_in_machine(AsyncRoom room)
{
    return room.references <= ASYNC_STACK_ROOM && room.words <= ASYNC_STACK_ROOM;
}

static Node *new_words(Importer *im, KnownType element, uint32_t count)
{
    return new_array(im, completed(im, type_vector_of(known_type(element))), ir_int64(im->c, count));
}

static void clear_references(Compile *c, Cursor *at, int64_t end)
{
    while (at->reference < end)
        put(c, at, true, ir_int64(c, 0));
}

static void save_stack(Importer *im, Cursor at)
{
    Compile *c = im->c;
    AsyncRoom room = room_for_stack(im);
    int64_t end = at.reference + (int64_t)ASYNC_STACK_ROOM * WORD;
    if (!fits_in_machine(room)) {
        Node *references = new_words(im, KNOWN_OBJECT, room.references),
             *words = new_words(im, KNOWN_INT64, room.words);
        put(c, &at, true, references);
        put(c, &at, true, words);
        clear_references(c, &at, end);
        at = (Cursor){ references, words, ARRAY_DATA_OFFSET, ARRAY_DATA_OFFSET };
        end = 0;
    }
    FOR_EACH (value, im->stack) {
        Type *type = type_on_stack(im, *value);
        if (type) {
            save(im, &at, type, *value);
            continue;
        }
        put(c, &at, value->type, convert_implicitly(im, value->node, IR_I64));
        put(c, &at, !value->type, ir_int64(c, 0));
    }
    clear_references(c, &at, end);
}

// In place of what the stack had when it was saved.
static void restore_stack(Importer *im, Cursor at)
{
    Compile *c = im->c;
    if (!fits_in_machine(room_for_stack(im))) {
        Node *references = take(c, &at, true);
        at = (Cursor){ references, take(c, &at, true), ARRAY_DATA_OFFSET, ARRAY_DATA_OFFSET };
    }
    VECTOR(Value) saved = { 0 };
    FOR_EACH (value, im->stack)
        VECTOR_PUSH(&c->arena, saved, *value);
    im->stack.count = 0;
    FOR_EACH (old, saved) {
        Type *type = type_on_stack(im, *old);
        Node *reference = type ? NULL : take(c, &at, true);
        Value value = type ? restore(im, &at, type) : scalar_value(ir_binary(c, IR_OR, reference, take(c, &at, false)));
        if (value.kind == VALUE_SCALAR)
            value = reference_value(
                old->node->op == IR_SLOT ? old->node : convert_implicitly(im, value.node, old->node->type), old->type);
        push(im, value);
    }
}

static IlVariable *machine_variable(const Importer *im) { return &im->frame->locals[im->frame->body.local_count - 1]; }
static Node *load_machine(Importer *im) { return load_variable(im, machine_variable(im)).node; }

static bool is_saved(const Importer *im, uint32_t number, uint32_t offset)
{
    return offset ? number + 1 < variable_count(im->frame) && async_saves(&im->async->plan, offset, number)
                  : number < im->frame->argument_count;
}

static void restore_variables(Importer *im, uint32_t offset)
{
    Cursor at = cursor_at(im->async->plan.machine, load_machine(im), ASYNC_STACK_ROOM);
    for (uint32_t number = 0; number < variable_count(im->frame); number++) {
        IlVariable *variable = variable_numbered(im->frame, number);
        if (is_saved(im, number, offset))
            store_variable(im, variable, restore(im, &at, variable->type));
    }
}

static void save_variables(Importer *im, Node *machine, uint32_t offset)
{
    const AsyncPlan *plan = &im->async->plan;
    Cursor at = cursor_at(plan->machine, machine, ASYNC_STACK_ROOM);
    for (uint32_t number = 0; number < variable_count(im->frame); number++) {
        IlVariable *variable = variable_numbered(im->frame, number);
        if (is_saved(im, number, offset))
            save(im, &at, variable->type, load_variable(im, variable));
    }
    clear_references(im->c, &at, cursor_at(plan->machine, machine, plan->room.references).reference);
}

static Method *method_named(Importer *im, Type *type, const char *name, int param_count)
{
    return type_find_method(completed(im, type), name, param_count);
}

// The awaiter is on top of the stack. It is saved too if the body is to come back to it.
static void suspend(Importer *im, uint32_t state, const char *suspender, Type *awaiter_type, bool saves_awaiter)
{
    Compile *c = im->c;
    Type *type = im->async->plan.machine;
    Node *machine = load_machine(im), *awaiter = new_temporary(im, awaiter_type);
    store_value(im, awaiter_type, awaiter, 0, im->stack.items[im->stack.count - 1], ALIAS_ANY);
    im->stack.count -= !saves_awaiter;
    save_stack(im, cursor_at(type, machine, 0));
    save_variables(im, machine, im->frame->instruction.next);
    ir_store(c, SCALAR_I32, machine, async_field_offset(type, "State"), ir_int32(c, state), ALIAS_ANY);
    Method *method =
        REQUIRE(im, method_instantiate(method_named(im, type, suspender, 1), (TypeList){ &awaiter_type, 1 }, c->err));
    call_without_inlining(im, method, (Value[]){ scalar_value(machine), scalar_value(awaiter) });
    emit_return(im, scalar_value(ir_int32(c, false)));
}

// A continuation is only ever left.
static void come_back(Importer *im, uint32_t state, IlBlock *join)
{
    if (!im->async->ways_in)
        return;
    im->c->block = im->async->ways_in[state] = ir_new_block(im->c);
    im->epoch++;
    restore_stack(im, cursor_at(im->async->plan.machine, load_machine(im), 0));
    restore_variables(im, im->frame->instruction.next);
    jump_to(im, join);
}

// Calls a method of the struct or object on top of the stack, in place of which it leaves any result.
static void call_on_top(Importer *im, Type *type, const char *name)
{
    Value receiver = pop(im);
    if (type_is_value(type))
        receiver = scalar_value(private_copy(im, receiver, type));
    else
        ir_check_null(im->c, receiver.node);
    call_directly(im, method_named(im, type, name, 0), &receiver, false);
}

static void await_task(Importer *im, uint32_t state, Type *awaitable)
{
    Compile *c = im->c;
    IlBlock join = { .offset = UINT32_MAX, .predecessor_count = 1 };
    Type *awaiter = signature_of(im, method_named(im, awaitable, "GetAwaiter", 0))->result;
    call_on_top(im, awaitable, "GetAwaiter");
    Value copy = im->stack.items[im->stack.count - 1];
    copy.is_borrowed = copy.kind == VALUE_MEMORY;
    push(im, copy);
    call_on_top(im, awaiter, "get_IsCompleted");
    Node *is_completed = pop_node(im);
    own_stack(im);
    Block *waits = ir_new_block(c);
    continue_if(im, COND_NE, is_completed, ir_int32(c, 0), waits);
    jump_to(im, &join);
    c->block = waits;
    suspend(im, state, "SuspendUnsafely", awaiter, true);
    come_back(im, state, &join);
    enter_block(im, &join);
    call_on_top(im, awaiter, "GetResult");
}

static bool is_of_helpers(const Method *method)
{
    return method->impl_attributes & IMPL_ASYNC && method_module(method) == known_corelib() &&
           text_equal(type_name(method->owner).name, "AsyncHelpers");
}

bool expand_await(Importer *im, Method *method, Value *arguments)
{
    if (!is_of_helpers(method))
        return false;
    uint32_t state = 0;
    for (uint32_t i = 0; im->async && !im->frame->caller && i < im->async->plan.awaits.count; i++)
        state = im->async->plan.awaits.items[i] == im->frame->instruction.offset ? i + 1 : state;
    if (!state || im->is_in_handler)
        import_invalid(im, "'%s' is called outside an async method, or in a handler", method_display_name(method));
    Type *type = signature_of(im, method)->params[0];
    push(im, arguments[0]);
    if (text_equal(method_name(method), "Await"))
        return await_task(im, state, type), true;
    IlBlock join = { .offset = UINT32_MAX, .predecessor_count = 1 };
    own_stack(im);
    suspend(im, state, text_equal(method_name(method), "AwaitAwaiter") ? "Suspend" : "SuspendUnsafely", type, false);
    come_back(im, state, &join);
    enter_block(im, &join);
    return true;
}

bool expand_taking_arguments(Importer *im, Method *method, const Value *arguments)
{
    const Frame *frame = im->frame;
    if (!(frame->method->impl_attributes & IMPL_ASYNC) || !text_equal(method_name(method), "TakeArguments"))
        return false;
    Cursor at = cursor_at(method->owner, arguments[0].node, ASYNC_STACK_ROOM);
    for (IlVariable *argument = frame->arguments; argument < frame->arguments + frame->argument_count; argument++)
        save(im, &at, argument->type, load_variable(im, argument));
    return true;
}

void type_async_result(Importer *im, const IlInstruction *it)
{
    IlOpcode op = it->opcode;
    bool is_call = op == IL_CALL || op == IL_CALLVIRT;
    Value *top = im->c->block && im->stack.count ? &im->stack.items[im->stack.count - 1] : NULL;
    if (!top || top->kind != VALUE_SCALAR)
        return;
    Type *type = NULL;
    if (is_call || op == IL_NEWOBJ) {
        Method *method = resolve_operand(im, (Token)it->operand, TABLE_METHOD);
        type = is_call ? signature_of(im, method)->result : method->owner;
    } else if (op == IL_UNBOX_ANY) {
        type = resolve_laid_out_type(im, (Token)it->operand);
    } else if (op == IL_LDNULL || op == IL_LDSTR || op == IL_LDIND_REF || op == IL_LDELEM_REF || op == IL_ISINST ||
               op == IL_CASTCLASS || op == IL_BOX || op == IL_NEWARR) {
        type = known_type(KNOWN_OBJECT);
    }
    if (type && type->kind != ELEMENT_VOID)
        top->type = type_is_reference(type) ? top->type ?: known_type(KNOWN_OBJECT) : NULL;
}

void store_async_result(Importer *im)
{
    const AsyncPlan *plan = &im->async->plan;
    if (plan->result->kind != ELEMENT_VOID)
        store_value(im, plan->result, load_machine(im), async_field_offset(plan->machine, "Result"), pop(im),
                    ALIAS_ANY);
    push_node(im, ir_int32(im->c, true));
}

void prepare_async_body(Importer *im, Frame *frame)
{
    MethodBody *body = &frame->body;
    im->async = NEW(&im->c->arena, AsyncBody);
    if (!async_plan(method_declared(frame->method), body, &im->c->arena, &im->async->plan, im->c->err))
        import_fail(im);
    Local *locals = NEW_ARRAY(&im->c->arena, Local, body->local_count + 1);
    for (uint32_t i = 0; i < body->local_count; i++)
        locals[i] = body->locals[i];
    locals[body->local_count++].type = type_byref_to(im->async->plan.machine);
    body->locals = locals;
    find_blocks(im, frame);
    // No instruction names it, yet it is always needed.
    machine_variable(im)->is_address_taken = true;
    for (uint32_t i = 0; i < frame->argument_count; i++)
        frame->arguments[i].is_written = true;
}

void begin_async_body(Importer *im, Node *machine)
{
    Compile *c = im->c;
    AsyncBody *async = im->async;
    create_locals(im, im->frame);
    store_variable(im, machine_variable(im), scalar_value(machine));
    for (uint32_t i = 0; i < im->frame->argument_count; i++)
        im->frame->arguments[i].address = new_temporary(im, im->frame->arguments[i].type);
    async->dispatcher = c->block;
    async->dispatcher_site = c->site;
    async->ways_in = NEW_ARRAY(&c->arena, Block *, async->plan.awaits.count + 1);
    c->block = async->ways_in[0] = ir_new_block(c);
    restore_variables(im, 0);
}

void finish_async_body(Importer *im)
{
    Compile *c = im->c;
    const AsyncBody *async = im->async;
    c->block = async->dispatcher;
    c->site = async->dispatcher_site;
    Node *state = ir_load(c, SCALAR_I32, load_machine(im), async_field_offset(async->plan.machine, "State"), ALIAS_ANY);
    for (uint32_t number = 0; number <= async->plan.awaits.count; number++)
        if (async->ways_in[number])
            continue_if(im, COND_NE, state, ir_int32(c, number), async->ways_in[number]);

    end_unreachable(im);
}
