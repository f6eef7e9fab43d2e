#include "interop/windows_abi.h"
#include "jit/x64/abi.h"
#include "vm/callback.h"
#include "vm/helpers.h"
#include "vm/stubs.h"
#include "win32/gate.h"
#include "win32/win32.h"
#include <alloca.h>

enum { EIGHTBYTE = 8, REGISTER_ARGUMENTS = 4 };

static bool is_struct(const Type *type) { return type->scalar == SCALAR_STRUCT; }
static bool is_real(const Type *type) { return type->scalar == SCALAR_F32 || type->scalar == SCALAR_F64; }
static size_t padded_size(const Type *type)
{
    return is_struct(type) ? align_up(type->data_size, EIGHTBYTE) : EIGHTBYTE;
}
// Windows passes anything else by its address.
static bool fits_word(const Type *type)
{
    return !is_struct(type) || (type->data_size <= EIGHTBYTE && __builtin_popcount(type->data_size) == 1);
}

static NativeClass class_of(Type *type)
{
    return is_struct(type) ? abi_classify_native(type) : (NativeClass){ 1, { is_real(type) ? IR_F64 : IR_I64 } };
}
static void move(void *in_call, uint8_t *value, bool into_call)
{
    into_call ? memcpy(in_call, value, EIGHTBYTE) : memcpy(value, in_call, EIGHTBYTE);
}

// These move a value between memory and its System V places.
static void move_argument(NativeCall *call, Abi *abi, Type *type, void *value, bool into_call)
{
    NativeClass class = class_of(type);
    bool in_registers = abi_has_registers_for(abi, class);
    for (size_t i = 0; i < padded_size(type) / EIGHTBYTE; i++) {
        void *place = !in_registers              ? (uint8_t *)(call + 1) + (abi->stack_bytes += EIGHTBYTE)
                      : class.types[i] == IR_I64 ? (void *)&call->integers[abi->integers++]
                                                 : call->vectors[abi->vectors++];
        move(place, (uint8_t *)value + i * EIGHTBYTE, into_call);
    }
}

static void move_result(NativeCall *call, NativeClass class, void *value, bool into_call)
{
    for (size_t i = 0, integers = 0; i < class.count; i++)
        move(class.types[i] == IR_I64 ? (void *)&call->results.integers[integers++]
                                      : call->results.vectors[i - integers],
             (uint8_t *)value + i * EIGHTBYTE, into_call);
}

void windows_dispatch(NativeCall *call)
{
    const Signature *signature = thread_context.windows_signature;
    const void *function = thread_context.windows_function;
    NativeClass class = class_of(signature->result);
    Abi abi = { .integers = !class.count };
    uint64_t *words = alloca((signature->count + 1u) * sizeof *words), *next = words, small[2],
             *result = class.count ? small : (uint64_t *)call->integers[0];
    if (!fits_word(signature->result))
        *next++ = (uintptr_t)result;
    for (uint32_t i = 0; i < signature->count; i++, next++) {
        void *copy = fits_word(signature->params[i]) ? NULL : alloca(padded_size(signature->params[i]));
        *next = (uintptr_t)copy;
        move_argument(call, &abi, signature->params[i], copy ?: next, false);
    }
    GuestResult returned = win32_call(function, words, (size_t)(next - words));
    if (fits_word(signature->result))
        memcpy(result, is_real(signature->result) ? (void *)&returned.real : &returned.integer,
               class.count ? EIGHTBYTE : signature->result->data_size);
    move_result(call, class, result, true);
}

GuestResult gate_dispatch_callback(Gate *gate, uint32_t callback_address)
{
    Callback *callback = address32_pointer(callback_address);
    GuestResult result = { 0 };
    if (!OBSERVE(callback->domain)) // and its signature has gone with it
        return result;
    const Signature *signature = callback->signature;
    NativeCall *call = alloca(sizeof *call + EIGHTBYTE + callback->stack_bytes);
    NativeClass class = class_of(signature->result);
    uint64_t *words = (uint64_t *)gate->stack + 1,
             *value = memset(alloca(padded_size(signature->result)), 0, padded_size(signature->result));
    size_t is_indirect = !fits_word(signature->result), size = is_indirect ? signature->result->data_size : EIGHTBYTE;
    Abi abi = { .integers = !class.count };
    call->callback = callback;
    call->integers[0] = (uintptr_t)value;
    for (size_t i = 0, place = is_indirect; i < signature->count; i++, place++) {
        Type *type = signature->params[i];
        move_argument(call, &abi, type,
                      !fits_word(type)                              ? (void *)words[place]
                      : is_real(type) && place < REGISTER_ARGUMENTS ? (void *)&gate->reals[place]
                                                                    : &words[place],
                      true);
    }
    callback_dispatch(call);
    move_result(call, class, value, false);
    result.integer = is_indirect ? (uintptr_t)memcpy((void *)words[0], value, size) : *value;
    memcpy(&result.real, value, sizeof result.real);
    return result;
}

void *windows_library_load(const char *name, Error *err)
{
    void *library;
    PUBLISH(*helper_slot(HELPER_CALLBACK), gate_callback);
    WHILE_BLOCKED(library = win32_load(name, err));
    return library;
}
