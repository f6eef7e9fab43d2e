// What comes before the prologue, in the code of either back end.
#include "jit/x64/emitter.h"

Metering x64_metering(const Compile *c)
{
    if (!c->meter || !goal_counts(&c->goal) || c->goal.addresses)
        return METERING_NONE;
    return !goal_burns_fuel(&c->goal) ? METERING_HEAT : c->has_loops ? METERING_FUEL_AND_LOOPS : METERING_FUEL;
}

Label x64_emit_tier_tests(Assembler *a, const Code *code, Metering metering)
{
    bool tests_domain = code->domain && !code->is_continuation;
    Label leave = tests_domain || metering ? asm_label(a) : 0;
    if (tests_domain) {
        asm_alu_immediate(a, ALU_CMP, SIZE_32, in_context(CONTEXT_OFFSET(domain_id)), (int32_t)code->domain);
        asm_jump(a, CC_NE, leave);
    }
    if (!metering)
        return leave;
    Operand heat = at_address(&((Meter *)address32_pointer(code->meter))->heat);
    if (metering == METERING_HEAT) {
        asm_alu_immediate(a, ALU_ADD, SIZE_32, heat, HEAT_OF_CALL);
    } else {
        asm_alu_immediate(a, ALU_SUB, SIZE_32, in_context(CONTEXT_OFFSET(fuel)), HEAT_OF_CALL);
        asm_jump(a, CC_S, leave);
    }
    if (metering != METERING_FUEL) {
        asm_alu_immediate(a, ALU_CMP, SIZE_32, heat, (int32_t)tier_call_threshold(code->tier));
        asm_jump(a, CC_AE, leave);
    }
    return leave;
}

void x64_emit_tier_exit(Assembler *a, const Code *code, Label leave)
{
    if (!leave)
        return;
    asm_bind(a, leave);
    asm_load_immediate(a, R10, address32(code));
    asm_instruction(a, X_INDIRECT_GROUP, SIZE_32, EXT_JMP, at_address(helper_slot(HELPER_HOT)));
}
