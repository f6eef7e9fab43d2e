#include "jit/async.h"
#include "jit/il_builder.h"
#include "types/extension.h"
#include "types/known.h"

AsyncRoom async_room_for(const Type *type)
{
    uint32_t references = type_is_reference(type)                       ? 1
                          : type_is_value(type) && !type->is_byref_like ? type->reference_count
                                                                        : 0;
    return (AsyncRoom){ references,
                        (uint32_t)align_up(type_value_size(type), sizeof(void *)) / sizeof(void *) - references };
}

uint32_t async_field_offset(Type *machine, const char *name) { return type_find_field(machine, name)->offset; }

// The machine's method that starts it, or NULL if the type is no task.
static const char *starter_for(const Type *task)
{
    static const char *const starters[][2] = { { "Task", "StartTask" },
                                               { "Task`1", "StartTaskWithResult" },
                                               { "ValueTask", "StartValueTask" },
                                               { "ValueTask`1", "StartValueTaskWithResult" } };
    for (size_t i = 0; i < COUNT_OF(starters); i++)
        if (task->definition == known_type_named("System.Threading.Tasks", starters[i][0]))
            return starters[i][1];
    return NULL;
}

// Going by its name alone, so as to load nothing.
static bool may_be_await(const Metadata *md, Token token)
{
    if (token_table(token) == TABLE_METHOD_SPEC)
        token = md_token(md, COL_METHOD_SPEC_METHOD, token);
    bool is_defined = token_table(token) == TABLE_METHOD;
    if (!is_defined && token_table(token) != TABLE_MEMBER_REF)
        return false;
    const char *name = md_string(md, is_defined ? COL_METHOD_NAME : COL_MEMBER_REF_NAME, token);
    return text_equal(name, "Await") || text_equal(name, "AwaitAwaiter") || text_equal(name, "UnsafeAwaitAwaiter");
}

static Type *variable_type(Method *method, const MethodBody *body, uint32_t number)
{
    const Signature *signature = method->signature;
    uint32_t arguments = signature_argument_count(signature), has_this = signature_has_this(signature);
    return number >= arguments            ? body->locals[number - arguments].type
           : number >= has_this           ? signature->params[number - has_this]
           : type_is_value(method->owner) ? type_byref_to(method->owner)
                                          : method->owner;
}

// Makes room for the variables that are live at an offset. At the start, those are the arguments.
static bool make_room(Method *method, const MethodBody *body, uint32_t offset, AsyncPlan *plan, Error *err)
{
    AsyncRoom needed = { ASYNC_STACK_ROOM, ASYNC_STACK_ROOM };
    uint32_t count = signature_argument_count(method->signature) + (offset ? body->local_count : 0);
    for (uint32_t number = 0; number < count; number++) {
        Type *type = variable_type(method, body, number);
        if (offset && !async_saves(plan, offset, number))
            continue;
        if (type_is_value(type) && !type_lay_out(type, err))
            return false;
        needed.references += async_room_for(type).references;
        needed.words += async_room_for(type).words;
    }
    plan->room = (AsyncRoom){ (uint32_t)max_size(plan->room.references, needed.references),
                              (uint32_t)max_size(plan->room.words, needed.words) };
    return true;
}

// To a power of two, or one and a half times one.
static uint32_t round_up(uint32_t count) { return (uint32_t)align_up(count, 1u << (30 - __builtin_clz(count | 4))); }

static Type *block_of(Type *element, uint32_t count, Error *err)
{
    if (count == 1)
        return element;
    Type *pair = own_library_type("Pair`2", err), *first = pair ? block_of(element, count / 2, err) : NULL;
    Type *second = first && count % 2 ? block_of(element, count - count / 2, err) : first;
    return second ? type_instantiate(pair, (TypeList){ (Type *[]){ first, second }, 2 }, err) : NULL;
}

static Type *type_that_keeps_alive(const Method *method)
{
    for (uint32_t i = 0; loader_is_collectible(method) && i < method->arguments.count; i++)
        if (loader_heap(method->arguments.items[i]) == loader_heap(method))
            return method->arguments.items[i];
    return loader_is_collectible(method) ? method->owner : known_type(KNOWN_OBJECT);
}

bool async_plan(Method *method, const MethodBody *body, Arena *arena, AsyncPlan *out, Error *err)
{
    const Type *task = method->signature->result;
    *out = (AsyncPlan){ .result = task->arguments.count ? task->arguments.items[0] : known_type(KNOWN_VOID),
                        .saves_all = module_is_for_debugging(method_module(method)),
                        .liveness = liveness_of(body, signature_argument_count(method->signature), arena) };
    if (!make_room(method, body, 0, out, err))
        return false;
    IlInstruction it;
    for (uint32_t offset = 0; il_decode(body->il.code, offset, &it); offset = it.next) {
        if (it.opcode != IL_CALL || !may_be_await(type_md(method->owner), (Token)it.operand))
            continue;
        VECTOR_PUSH(arena, out->awaits, offset);
        if (!make_room(method, body, it.next, out, err))
            return false;
    }
    out->room = (AsyncRoom){ round_up(out->room.references), round_up(out->room.words) };
    Type *machine = own_library_type("AsyncMachine`4", err), *arguments[] = {
        task->arguments.count ? out->result : known_type_named("System.Threading.Tasks", "VoidTaskResult"),
        machine ? block_of(known_type(KNOWN_OBJECT), out->room.references, err) : NULL,
        machine ? block_of(known_type(KNOWN_INT64), out->room.words, err) : NULL, type_that_keeps_alive(method)
    };
    out->machine = arguments[1] && arguments[2]
                       ? type_instantiate(machine, (TypeList){ arguments, COUNT_OF(arguments) }, err)
                       : NULL;
    return out->machine && type_complete(out->machine, err);
}

Method *async_body_of(Method *method, Error *err)
{
    const Signature *signature = method_signature(method, err);
    if (!signature)
        return NULL;
    if (!(method->impl_attributes & IMPL_ASYNC) || !starter_for(signature->result) ||
        (method->impl_attributes & IMPL_SYNCHRONIZED))
        return FAIL(err, ERROR_INVALID_PROGRAM,
                    "'%s' is marked async, and so must return a task and not be synchronized.",
                    method_display_name(method));
    return method_twin(method, signature_init(alloca(signature_size(signature->count)), signature->convention,
                                              known_type(KNOWN_BOOLEAN), signature->params, signature->count));
}

bool async_generate_start(Method *method, Error *err)
{
    IlBuilder il = { .near = method };
    MethodBody own;
    AsyncPlan plan;
    Method *body = async_body_of(method, err);
    if (!body || !method_read_body(method, &il.arena, &own, err) || !async_plan(method, &own, &il.arena, &plan, err))
        return il_discard(&il), false;
    uint32_t machine = il_local(&il, plan.machine, false);
    il_emit_int(&il, IL_LDLOCA, machine);
    il_emit_method(&il, IL_LDFTN, body);
    il_emit_field(&il, IL_STFLD, type_find_field(plan.machine, "Body"));
    il_emit_int(&il, IL_LDLOCA, machine);
    il_emit_method(&il, IL_CALL, type_find_method(plan.machine, "TakeArguments", 0));
    il_emit_int(&il, IL_LDLOCA, machine);
    il_emit_method(&il, IL_CALL, type_find_method(plan.machine, starter_for(method->signature->result), 0));
    il_emit(&il, IL_RET);
    PUBLISH(method->body, il_finish(&il));
    return true;
}
