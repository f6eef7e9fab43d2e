// Writes the IL of the methods that the runtime generates. Operands are given directly, with no metadata.
#pragma once
#include "types/member.h"

typedef struct {
    uint32_t index;
} IlLabel;

// A builder is empty when all but `near` is zero.
typedef struct {
    const void *near; // the body goes in this one's loader heap
    Arena arena;
    VECTOR(uint8_t) code;
    VECTOR(void *) operands;
    VECTOR(Local) locals;
    VECTOR(IlClause) clauses;
    VECTOR(uint32_t) labels, branches;
} IlBuilder;

void il_emit(IlBuilder *il, IlOpcode opcode);
// The operand has the width that the opcode calls for.
void il_emit_int(IlBuilder *il, IlOpcode opcode, int64_t operand);
void il_emit_type(IlBuilder *il, IlOpcode opcode, Type *type);
void il_emit_method(IlBuilder *il, IlOpcode opcode, Method *method);
void il_emit_field(IlBuilder *il, IlOpcode opcode, Field *field);
// The signature is in the loader heap.
void il_emit_calli(IlBuilder *il, Signature *signature);
// An address in the loader space.
void il_emit_pointer(IlBuilder *il, const void *pointer);
// Loads the arguments from `first` up to, but not including, `end`.
void il_emit_arguments(IlBuilder *il, uint32_t first, uint32_t end);
// Calls a function of the runtime, whose parameters and result are those of `signature`.
void il_emit_runtime_call(IlBuilder *il, const void *function, const Signature *signature);
// The two halves of that. The address is in the runtime's own binary, but what is called need not be.
void il_emit_runtime_address(IlBuilder *il, const void *address);
void il_emit_runtime_calli(IlBuilder *il, const Signature *signature);
Token il_operand(IlBuilder *il, MdTable table, void *operand);

uint32_t il_local(IlBuilder *il, Type *type, bool is_pinned);
IlLabel il_label(IlBuilder *il);
void il_bind(IlBuilder *il, IlLabel label);
void il_emit_branch(IlBuilder *il, IlOpcode opcode, IlLabel target);
// Protects [try_start, handler_start) with a finally handler that ends here.
void il_end_finally(IlBuilder *il, uint32_t try_start, uint32_t handler_start);
void il_end_catch(IlBuilder *il, uint32_t try_start, uint32_t handler_start, Type *caught, IlLabel after);

// Moves the body into the loader heap, and frees the builder.
MethodBody *il_finish(IlBuilder *il);
void il_discard(IlBuilder *il);
// A new static method with that body.
Method *il_finish_stub(IlBuilder *il, Type *owner, const char *name, Signature *signature);

// The same signature with `this`, of the given type, as an ordinary first parameter.
Signature *signature_with_first(const void *near, const Signature *signature, Type *first);
static inline uint32_t signature_argument_count(const Signature *signature)
{
    return signature->count + signature_has_this(signature);
}
