#include "vm/precode.h"
#include "base/upcalls.h"
#include "types/dispatch.h"
#include "vm/code.h"

#include "types/journal.h"
#include "vm/debug.h"
#include "vm/exception.h"
#include "vm/helpers.h"

#define BYTES_OF(value) (uint8_t)(value), (uint8_t)((value) >> 8), (uint8_t)((value) >> 16), (uint8_t)((value) >> 24)
#define JUMP_THROUGH(place) 0xFF, 0x24, 0x25, BYTES_OF(address32(place))
#define MOVE_TO_R10(value) 0x41, 0xBA, BYTES_OF(value)
#define ADD_TO_RDI(value) 0x48, 0x83, 0xC7, (value)
enum { JUMP_SIZE = 7 };

void *method_precode(Method *method)
{
    if (!OBSERVE(method->precode)) {
        LOADER_LOCKED;
        if (!method->precode) {
            uint8_t bytes[] = { JUMP_THROUGH(&method->precode_target), MOVE_TO_R10(address32(method)),
                                JUMP_THROUGH(helper_slot(HELPER_FIXUP)) };
            static_assert(sizeof bytes == PRECODE_SIZE, "the inspector relies on this");
            uint8_t *precode = code_install_thunk(method, bytes, sizeof bytes);
            method->precode_target = method->entry ?: precode + JUMP_SIZE;
            method->entry = method->entry ?: precode;
            PUBLISH(method->precode, address32(precode));
            journal_note(EVENT_CALLEE, method, 0);
        }
    }
    return address32_pointer(method->precode);
}

static bool needs_unboxing(const Method *method)
{
    return method->kind == METHOD_DEFINED && type_is_value(method->owner) && !method_is_static(method);
}

void *method_boxed_precode(Method *method)
{
    void *precode = method_precode(method);
    if (!needs_unboxing(method))
        return precode;
    LOADER_LOCKED;
    if (!method->unboxing_entry) {
        uint8_t bytes[] = { ADD_TO_RDI(OBJECT_DATA_OFFSET), JUMP_THROUGH(&method->entry) };
        method->unboxing_entry = address32(code_install_thunk(method, bytes, sizeof bytes));
    }
    return address32_pointer(method->unboxing_entry);
}

void *precode_slot_thunk(uint32_t slot)
{
    SAVED_ROOT static VECTOR(void *) thunks;
    LOADER_LOCKED;
    while (thunks.count <= slot) {
        uint8_t bytes[] = { MOVE_TO_R10(thunks.count), JUMP_THROUGH(helper_slot(HELPER_SLOT_FIXUP)) };
        VECTOR_PUSH(loader_arena(NULL), thunks, code_install_thunk(NULL, bytes, sizeof bytes));
    }
    return thunks.items[slot];
}

void *precode_callback_thunk(struct Callback *callback)
{
    uint8_t bytes[] = { MOVE_TO_R10(address32(callback)), JUMP_THROUGH(helper_slot(HELPER_CALLBACK)) };
    return code_install_thunk(NULL, bytes, sizeof bytes);
}

struct Callback *precode_callback_at(const void *address)
{
    enum { OPERAND_OFFSET = 2 };
    if (!space_contains(REGION_CODE, address))
        return NULL;
    Address32 callback = read_u32((const uint8_t *)address + OPERAND_OFFSET);
    uint8_t bytes[] = { MOVE_TO_R10(callback), JUMP_THROUGH(helper_slot(HELPER_CALLBACK)) };
    return memcmp(address, bytes, sizeof bytes) == 0 ? address32_pointer(callback) : NULL;
}

void method_arm(Method *method)
{
    LOADER_LOCKED;
    uint8_t *precode = method_precode(method);
    PUBLISH(method->precode_target, precode + JUMP_SIZE);
    PUBLISH(method->entry, precode);
}

static void disarm(Method *method)
{
    LOADER_LOCKED;
    // A process without a thread is building an image.
    if (breakpoint_on(method) || (!thread_current() && method_module(method)->watches_first_calls))
        return method_arm(method);
    method->has_been_entered = thread_current();
    PUBLISH(method->precode_target, method->code_address);
    PUBLISH(method->entry, method->code_address);
}

void method_rebind(Type *type, const void *old, void *code)
{
    for (uint32_t slot = 0; type->level == LEVEL_COMPLETE && type->vtable && slot < type_slot_count(type); slot++)
        if (type->vtable[slot] == old)
            PUBLISH(type->vtable[slot], code);
    dispatch_cache_replace(type, address32(old), address32(code));
}

static void rebind_if_replaced(Type *type, const void *target)
{
    const Code *code = code_find(target);
    if (code && code->start == target && code->method->code_address != target)
        method_rebind(type, target, code->method->code_address);
}

void methods_rebind_all(void)
{
    for (Type *type = type_last_completed(); type; type = address32_pointer(type->completed_before)) {
        for (uint32_t slot = 0; type->vtable && slot < type_slot_count(type); slot++)
            rebind_if_replaced(type, type->vtable[slot]);
        for (size_t i = 0; i <= type->cache->byte_mask / sizeof(DispatchEntry); i++)
            rebind_if_replaced(type, address32_pointer(type->cache->entries[i].value));
    }
}

void method_set_code(Method *method, Code *code)
{
    method->code_address = code->start;
    disarm(method);
    PUBLISH(method->code, address32(code));
}

void *method_prepare(Method *method, Error *err)
{
    if (!OBSERVE(method->code)) {
        Code *code = upcalls.compile_method(method, err);
        if (!code)
            return NULL;
        // Threads that race here all compile, and the first to finish wins.
        LOADER_LOCKED;
        if (!method->code) {
            method_set_code(method, code);
            if (method->kind < METHOD_STUB)
                journal_note(EVENT_METHOD, method, 0);
        }
    }
    return method->entry;
}

void *method_prepare_boxed(Method *method, Error *err)
{
    void *code = method_prepare(method, err);
    return code && (debug_is_on || needs_unboxing(method)) ? method_boxed_precode(method) : code;
}

void *method_function_pointer(Method *method)
{
    LOADER_LOCKED;
    // Calls into an image are not seen unless they are watched for, so that begins now at the latest.
    if (!method->has_been_entered && method->code_address)
        method_arm(method);
    return debug_is_on || !method->has_been_entered ? method_precode(method) : method->code_address;
}

void *prestub(Method *method)
{
    KEEP_ERRNO;
    Error err;
    if (!method_prepare(method, &err))
        return throw_error(&err);
    uint32_t breakpoint = breakpoint_on(method);
    if (breakpoint)
        debug_stop(method, breakpoint);
    if (method->entry != method->code_address)
        disarm(method);
    return method->code_address;
}

void *method_for_slot(Type *type, uint32_t slot, Error *err)
{
    Method *method = type_method_in_slot(type, slot);
    if (type->is_proxy)
        method = upcalls.proxy_stub(method, err);
    void *code = method ? method_prepare_boxed(method, err) : NULL;
    if (!code)
        return NULL;
    PUBLISH(type->vtable[slot], code);
    journal_note(EVENT_SLOT, type, slot);
    return code;
}

void *method_for_dispatch(Type *type, Method *method, Error *err)
{
    Method *target = dispatch_resolve(type, method, err);
    void *code = target ? method_prepare_boxed(target, err) : NULL;
    if (code)
        dispatch_cache_add(type, dispatch_method_key(method), address32(code));
    return code;
}

void *prestub_for_slot(uint32_t slot, Object *receiver)
{
    KEEP_ERRNO;
    Error err;
    return method_for_slot(receiver->type, slot, &err) ?: throw_error(&err);
}
