// The encoder, against an independent decoder.
#include "jit/x64/assembler.h"
#include "unit.h"
#include <Zydis/Zydis.h>

static Operand random_operand(bool is_vector)
{
    static const int32_t displacements[] = { 0, 1, -128, 128, INT32_MAX, INT32_MIN };
    if (next_random() % 4 == 0)
        return in_register(next_random() % 16 + (is_vector ? XMM0 : 0));
    Operand operand = in_memory(next_random() % 8 ? next_random() % 16 : NO_REGISTER,
                                displacements[next_random() % COUNT_OF(displacements)]);
    Register index = next_random() % 16;
    if (index != RSP && next_random() % 2) {
        operand.index = index;
        operand.scale_log = next_random() % 4;
    }
    return operand;
}

// ah to bh would come out as rax to rbx, and so be caught.
static int number_of(ZydisRegister reg)
{
    if (reg == ZYDIS_REGISTER_NONE)
        return NO_REGISTER;
    return ZydisRegisterGetId(ZydisRegisterGetLargestEnclosing(ZYDIS_MACHINE_MODE_LONG_64, reg)) +
           (ZydisRegisterGetClass(reg) == ZYDIS_REGCLASS_XMM ? XMM0 : 0);
}

static void assert_operand(Operand expected, const ZydisDecodedOperand *actual)
{
    if (expected.kind == OPERAND_REGISTER) {
        assert_int_equal(expected.base, number_of(actual->reg.value));
        return;
    }
    assert_int_equal(expected.base, number_of(actual->mem.base));
    assert_int_equal(expected.index, number_of(actual->mem.index));
    assert_int_equal(expected.index == NO_REGISTER ? 0 : 1 << expected.scale_log, actual->mem.scale);
    assert_int_equal(expected.displacement, actual->mem.disp.value);
}

static ZydisDisassembledInstruction decode(Assembler *a, ZydisMnemonic expected)
{
    ZydisDisassembledInstruction decoded;
    assert_true(ZYAN_SUCCESS(ZydisDisassembleIntel(ZYDIS_MACHINE_MODE_LONG_64, 0, a->code, a->size, &decoded)));
    assert_int_equal(a->size, decoded.info.length);
    assert_int_equal(expected, decoded.info.mnemonic);
    a->size = 0;
    return decoded;
}

TEST(instructions_decode_to_their_operands)
{
    Arena arena = { 0 };
    Assembler a = { .arena = &arena };
    for (int i = 0; i < 20000; i++) {
        Register reg = next_random() % 16, source = XMM0 + next_random() % 16;
        Size size = 1 << next_random() % 4;
        Operand operand = random_operand(false);
        asm_instruction(&a, size == SIZE_8 ? X_MOV_STORE_8 : X_MOV_STORE, size, reg, operand);
        ZydisDisassembledInstruction store = decode(&a, ZYDIS_MNEMONIC_MOV);
        assert_operand(operand, &store.operands[0]);
        assert_operand(in_register(reg), &store.operands[1]);
        assert_int_equal(size * 8, store.operands[0].size);

        operand = random_operand(true);
        asm_vex(&a, (Vex){ PREFIX_66, i % 2 ? MAP_0F38 : MAP_0F, i % 2 ? 0x40 : 0xFE, false, false }, XMM0 + reg,
                source, operand, 0);
        ZydisDisassembledInstruction vector = decode(&a, i % 2 ? ZYDIS_MNEMONIC_VPMULLD : ZYDIS_MNEMONIC_VPADDD);
        assert_operand(in_register(XMM0 + reg), &vector.operands[0]);
        assert_operand(in_register(source), &vector.operands[1]);
        assert_operand(operand, &vector.operands[2]);

        int64_t value = (int64_t)next_random() >> next_random() % 64;
        asm_load_immediate(&a, reg, value);
        ZydisDisassembledInstruction load = decode(&a, ZYDIS_MNEMONIC_MOV);
        assert_int_equal(value, load.operands[0].size == 32 ? (int64_t)(uint32_t)load.operands[1].imm.value.u
                                                            : load.operands[1].imm.value.s);
    }
    arena_release(&arena);
}

int main(void)
{
    const struct CMUnitTest tests[] = { cmocka_unit_test(instructions_decode_to_their_operands) };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
