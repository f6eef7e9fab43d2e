// Writes the IL that converts arguments and results between their managed and native forms.
#pragma once
#include "interop/stub.h"

// What metadata says about one call.
typedef struct {
    Method *method; // the [DllImport] method, or the delegate's Invoke
    bool is_unicode, sets_last_error, suppresses_transition, is_disabled;
} MarshalOptions;

bool marshal_is_disabled(const Method *method);
MarshalOptions marshal_options_for_import(Method *method);
MarshalOptions marshal_options_for_delegate(Type *type);

// A whole body that calls the native function held in local `target`. The arguments start at `first_argument`.
[[nodiscard]] bool marshal_call_out(IlBuilder *il, const MarshalOptions *options, uint32_t first_argument,
                                    uint32_t target, Error *err);
// The rest of a native-callable body: converts its arguments and calls the static method, or the delegate on
// the stack. Gives the native signature, or NULL.
Signature *marshal_call_in(IlBuilder *il, const MarshalOptions *options, Error *err);
