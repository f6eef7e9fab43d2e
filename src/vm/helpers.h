// The runtime functions that generated code calls. It reaches them through one table, and so holds no address from
// outside the loader space.
#pragma once
#include "base/base.h"

// Those marked THROWS may return with an exception pending. The stubs have conventions of their own; see stubs.S.
#define HELPERS(X) /* id, function, throws */            \
    X(FIXUP, stub_fixup, false)                          \
    X(SLOT_FIXUP, stub_slot_fixup, false)                \
    X(SLOW_CALL, stub_slow_call, false)                  \
    X(LOOKUP, stub_lookup, false)                        \
    X(TOP_SLOW_CALL, stub_top_slow_call, false)          \
    X(TOP_LOOKUP, stub_top_lookup, false)                \
    X(HOT, stub_hot, false)                              \
    X(SAMPLE, tiering_sample, false)                     \
    X(CONTINUATION, tiering_at_loop, false)              \
    X(SIGHT, profile_sight, false)                       \
    X(POLL, thread_poll, false)                          \
    X(NEW_OBJECT, helper_new_object, true)               \
    X(NEW_ARRAY, helper_new_array, true)                 \
    X(NEW_GENERAL_ARRAY, helper_new_general_array, true) \
    X(INITIALIZE_CLASS, helper_initialize_class, true)   \
    X(TYPE_OBJECT, helper_type_object, true)             \
    X(LITERAL, helper_literal, true)                     \
    X(METHOD_HANDLE, method_handle_object, true)         \
    X(FIELD_HANDLE, field_handle_object, true)           \
    X(STATIC_OBJECT, helper_static_object, true)         \
    X(CHECK_UNBOX, helper_check_unbox, true)             \
    X(UNBOX_NULLABLE, helper_unbox_nullable, true)       \
    X(MOVE, helper_move, true)                           \
    X(MOVE_REFERENCES, helper_move_references, true)     \
    X(FILL, helper_fill, true)                           \
    X(DIVIDE_WIDE, helper_divide_wide, true)             \
    X(REMAINDER_F32, fmodf, false)                       \
    X(REMAINDER_F64, fmod, false)                        \
    X(CALLBACK, stub_callback, false)                    \
    X(WINDOWS_TARGET, helper_windows_target, false)      \
    X(FUNCTION_POINTER, helper_function_pointer, true)   \
    X(STACK_OVERFLOW, fault_stack_overflow, false)       \
    X(THROW, exception_throw, false)                     \
    X(RETHROW, exception_rethrow, false)                 \
    X(RESUME, exception_resume, false)                   \
    X(THROW_KIND, exception_throw_kind, false)           \
    X(THROW_PENDING, exception_throw_pending, false)     \
    X(THROW_INVALID_CAST, helper_throw_invalid_cast, false)

#define AS_ENUM(id, ...) HELPER_##id,
typedef enum { HELPERS(AS_ENUM) HELPER_COUNT } Helper;
#undef AS_ENUM

void helpers_init(void);
const void **helper_slot(Helper helper);
const char *helper_name(Helper helper);
bool helper_throws(Helper helper);

struct Type;
// Leaves the InvalidCastException pending that a failed cast gives.
void *throw_invalid_cast(struct Type *from, struct Type *to);
