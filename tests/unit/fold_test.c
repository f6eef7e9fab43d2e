// The compiler's arithmetic reasoning, against the machine's.
#include "jit/ir.h"
#include "unit.h"

static int64_t interesting_value(void)
{
    int64_t value =
        next_random() % 2 ? (int64_t)next_random() >> next_random() % 64 : (int64_t)((uint64_t)1 << next_random() % 64);
    return (int64_t)((uint64_t)value + next_random() % 3 - 1);
}

// With `x` for the one unknown.
static Node *evaluate(Compile *c, Node *node, Node *x)
{
    if (node->op == IR_CONST || node->op == IR_RECEIVE)
        return node->op == IR_CONST ? node : x;
    Node *a = evaluate(c, node->in[0], x), *b = node->count == 2 ? evaluate(c, node->in[1], x) : NULL;
    if (!b)
        return ir_unary(c, node->op, node->type, a);
    if (node->op == IR_MUL_HIGH || node->op == IR_UMUL_HIGH)
        return ir_int64(c, node->op == IR_MUL_HIGH
                               ? (int64_t)((__int128)a->imm * b->imm >> 64)
                               : (int64_t)((unsigned __int128)(uint64_t)a->imm * (uint64_t)b->imm >> 64));
    return ir_binary(c, node->op, a, b);
}

TEST(division_by_a_constant_is_exact)
{
    for (int i = 0; i < 4000; i++) {
        Compile c = { 0 };
        c.block = ir_new_block(&c);
        IrType type = i % 2 ? IR_I32 : IR_I64;
        IrOpcode op = IR_DIV + next_random() % 4;
        Node *divisor = ir_const(&c, type, interesting_value());
        Node *expansion = ir_binary(&c, op, ir_add(&c, ir_node(&c, IR_RECEIVE, type, 0, NULL)), divisor);
        for (int j = 0; j < 30 && divisor->imm > 0; j++) {
            Node *x = ir_const(&c, type,
                               j % 3 ? interesting_value() : (int64_t)((uint64_t)divisor->imm * next_random() - j % 2));
            assert_int_equal(ir_binary(&c, op, x, divisor)->imm, evaluate(&c, expansion, x)->imm);
        }
        arena_release(&c.arena);
    }
}

static bool holds(Condition cond, int64_t a, int64_t b)
{
    uint64_t x = (uint64_t)a, y = (uint64_t)b;
    bool answers[] = { a == b, a != b, a<b, a >= b, a <= b, a> b, x<y, x >= y, x <= y, x> y };
    return answers[cond];
}

TEST(ranges_decide_only_what_holds_throughout)
{
    for (int i = 0; i < 20000; i++) {
        int64_t low_a = (int64_t)(next_random() % 9) - 4, low_b = (int64_t)(next_random() % 9) - 4;
        Range a = { low_a, low_a + (int64_t)(next_random() % 3) }, b = { low_b, low_b + (int64_t)(next_random() % 3) };
        Condition cond = next_random() % (COND_UGT + 1);
        Outcome outcome = range_compare(cond, a, b);
        for (int64_t x = a.low; x <= a.high; x++)
            for (int64_t y = b.low; y <= b.high; y++) {
                assert_true(outcome == OUTCOME_UNKNOWN || outcome == holds(cond, x, y));
                assert_int_equal(holds(cond, x, y), holds(condition_swap(cond), y, x));
                assert_int_not_equal(holds(cond, x, y), holds(condition_negate(cond, IR_I64), x, y));
            }
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = { cmocka_unit_test(division_by_a_constant_is_exact),
                                        cmocka_unit_test(ranges_decide_only_what_holds_throughout) };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
