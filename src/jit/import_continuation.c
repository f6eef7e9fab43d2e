// Leaving a long-running loop for better code. The old frame stays on the stack, and calls a continuation: the same
// method, compiled to start at that loop. Variables travel in a buffer, which has an address for each and then their
// values. The address is null unless something may point at the variable, which then stays where it is.
#include "jit/importer.h"
#include "jit/tiering.h"

enum { VALUE_ALIGNMENT = 16 };

static bool is_always_in_memory(const IlVariable *variable)
{
    return variable->type->scalar == SCALAR_STRUCT && !variable->type->is_flat;
}

// Gives the buffer's size.
static uint32_t lay_out_buffer(const Frame *frame)
{
    uint32_t size = (uint32_t)align_up(variable_count(frame) * sizeof(void *) + 1, VALUE_ALIGNMENT);
    for (uint32_t i = 0; i < variable_count(frame); i++) {
        IlVariable *variable = variable_numbered(frame, i);
        variable->buffer_offset = size;
        size +=
            is_always_in_memory(variable) ? 0 : (uint32_t)align_up(type_value_size(variable->type), VALUE_ALIGNMENT);
    }
    return size;
}

static bool is_live(Importer *im, uint32_t number, uint32_t offset)
{
    if (!im->liveness.bits)
        im->liveness = liveness_of(&im->frame->body, im->frame->argument_count, &im->c->arena);
    return variable_numbered(im->frame, number)->is_address_taken || liveness_has(im->liveness, offset, number);
}

static Node *address_to_pass(Importer *im, IlVariable *variable)
{
    if (variable->is_indirect || is_always_in_memory(variable))
        return variable_address(im, variable);
    if (!variable->is_address_taken)
        return ir_int64(im->c, 0);
    Node *node = ir_node(im->c, IR_EXPOSED_SLOT, IR_I64, 0, NULL);
    node->index = variable->address->index;
    return ir_add(im->c, node);
}

static void fill_buffer(Importer *im, uint32_t offset)
{
    Frame *frame = im->frame;
    im->buffer = im->buffer ?: ir_new_slot(im->c, lay_out_buffer(frame), VALUE_ALIGNMENT);
    for (uint32_t i = 0; i < variable_count(frame); i++) {
        IlVariable *variable = variable_numbered(frame, i);
        bool is_needed = is_live(im, i, offset);
        ir_store(im->c, SCALAR_I64, im->buffer, (int64_t)(i * sizeof(void *)),
                 is_needed ? address_to_pass(im, variable) : ir_int64(im->c, 0), ALIAS_ANY);
        if (is_needed && !variable->is_indirect && !is_always_in_memory(variable))
            store_value(im, variable->type, im->buffer, variable->buffer_offset, load_variable(im, variable),
                        ALIAS_ANY);
    }
}

static Signature *continuation_signature(Importer *im)
{
    return signature_init(arena_alloc(&im->c->arena, signature_size(1)), SIG_DEFAULT, im->frame->signature->result,
                          (Type *[]){ laid_out(im, known_type(KNOWN_INTPTR)) }, 1);
}

// The continuation has the method's handlers too, so the call is outside them all.
static void try_to_leave(Importer *im, uint32_t offset, Block *stay)
{
    Compile *c = im->c;
    uint32_t site = c->site;
    c->has_continuations = true;
    fill_buffer(im, offset);
    VECTOR_PUSH(&c->arena, c->sites, { .il_offset = IL_OFFSET_CONTINUED });
    c->site = c->sites.count - 1;
    Node *code = CALL_HELPER(im, HELPER_CONTINUATION, IR_I64, ir_int32(c, offset), im->buffer,
                             ir_int32(c, variable_count(im->frame)));
    continue_if(im, COND_NE, code, ir_int64(c, 0), stay);
    emit_call(im, (CallTarget){ .node = code }, continuation_signature(im), &(Value){ .node = im->buffer }, false);
    emit_return(im, im->stack.count ? pop(im) : (Value){ 0 });
    c->site = site;
}

// The class library's loops end soon enough, and its code is most of every image.
static bool may_leave_here(const Importer *im)
{
    enum { MAX_VARIABLES = 512 };
    const Frame *frame = im->frame;
    return !frame->caller && !im->stack.count && !im->is_in_handler && !method_module(frame->method)->is_framework &&
           (!frame->method->body || frame->method->kind == METHOD_DYNAMIC) && variable_count(frame) <= MAX_VARIABLES;
}

void begin_loop_trip(Importer *im)
{
    Compile *c = im->c;
    const IlBlock *loop = im->frame->current;
    bool is_unwatched = is_guided(c) && im->frame->profile && !has_run(im->frame, loop);
    if (!c->meter || (!goal_counts(&c->goal) && !(is_unwatched && may_leave_here(im))))
        return;
    Node *heat = ir_pointer(c, &c->meter->heat);
    c->has_loops = true;
    if (goal_burns_fuel(&c->goal))
        ir_unary(c, IR_BURN, IR_VOID, ir_int32(c, 1));
    else
        add_count(im, heat);
    if (!may_leave_here(im))
        return;
    Block *stay = ir_new_block(c);
    continue_if(im, COND_UGE, ir_load(c, SCALAR_I32, heat, 0, ALIAS_STATIC),
                ir_int32(c, tier_loop_threshold(c->goal.tier, loop->is_inner_loop)), stay);
    c->block->is_cold = true;
    try_to_leave(im, loop->offset, stay);
    c->block = stay;
}

void receive_variables(Importer *im)
{
    Compile *c = im->c;
    Frame *frame = im->frame;
    Node *buffer = receive_one_pointer(im);
    create_locals(im, frame);
    lay_out_buffer(frame);
    for (uint32_t i = 0; i < variable_count(frame); i++) {
        IlVariable *variable = variable_numbered(frame, i);
        variable->is_written |= i >= frame->argument_count;
        if ((variable->is_indirect = c->goal.addresses[i])) {
            variable->address =
                keep_in_slot(im, ir_load(c, SCALAR_I64, buffer, (int64_t)(i * sizeof(void *)), ALIAS_ANY));
        } else if (is_live(im, i, c->goal.start)) {
            bind_argument(im, variable, load_value(im, variable->type, buffer, variable->buffer_offset, ALIAS_ANY));
        } else if (i < frame->argument_count) {
            bind_argument(im, variable, zero_value(im, variable->type));
        }
    }
}
