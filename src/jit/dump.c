// Printing and checking the IR.
#include "jit/ir.h"
#include <stdio.h>

static const char *const type_names[] = { "", "i32", "i64", "f32", "f64", "v128", "v256" };
static const char *const condition_names[] = { "eq", "ne", "lt", "ge", "le", "gt", "ult", "uge", "ule", "ugt" };
static const char *const scalar_names[] = { "",    "i8",  "u8",  "i16",  "u16",  "i32",   "i64",
                                            "ref", "f32", "f64", "v128", "v256", "struct" };

static void print_operand(Node *node)
{
    node = ir_resolve(node);
    if (node->op == IR_SLOT)
        fprintf(stderr, " &s%u+%ld", node->index, node->imm);
    else if (node->op == IR_VECTOR_CONST)
        fprintf(stderr, " <%lx %lx>", read_u64(node->data), read_u64((char *)node->data + 8));
    else if (ir_is_const(node) && ir_is_float(node->type))
        fprintf(stderr, " %g", ir_float_value(node));
    else
        fprintf(stderr, ir_is_const(node) ? " %ld" : " v%ld", ir_is_const(node) ? node->imm : node->id);
}

static void print_detail(const Node *node)
{
    switch (node->op) {
    case IR_LOAD:
    case IR_STORE:
    case IR_NARROW:
    case IR_COPY:
    case IR_CLEAR:
        fprintf(stderr, " [%s %ld]", scalar_names[node->scalar], node->imm);
        break;
    case IR_COMPARE:
    case IR_SELECT:
    case IR_CHECK:
    case IR_BRANCH:
        fprintf(stderr, " [%s]", condition_names[node->cond]);
        break;
    case IR_NEW:
    case IR_NEW_ARRAY:
    case IR_INITIALIZE:
    case IR_TYPE_OBJECT:
        fprintf(stderr, " [%s]", node->data ? type_display_name(node->data) : "");
        break;
    case IR_CALL:
    case IR_TAIL_CALL: {
        const CallSite *call = node->data;
        if (call->slot && !call->is_native)
            fprintf(stderr, " [%s]", method_display_name(call->slot));
        break;
    }
    default:
        break;
    }
}

void ir_dump(const Compile *c, const char *title)
{
    static_assert(offsetof(Method, entry) == 0, "a managed call's slot is its Method");
    fprintf(stderr, "== %s: %s\n", method_display_name(c->method), title);
    FOR_EACH_BLOCK (block, c->blocks) {
        fprintf(stderr, "b%u:%s", block->id, block->is_landing ? " landing" : "");
        FOR_EACH_BLOCK (predecessor, block->predecessors)
            fprintf(stderr, " <b%u", predecessor->id);
        FOR_EACH_NODE (node, block) {
            fprintf(stderr, node->type ? "\n    v%u:%s = " : "\n    ", node->id, type_names[node->type]);
            fputs(ir_opcodes[node->op].text, stderr);
            for (uint32_t i = 0; i < node->count; i++)
                print_operand(node->in[i]);
            print_detail(node);
        }
        for (uint32_t i = 0; i < block->successor_count; i++)
            fprintf(stderr, " >b%u", block->successors[i]->id);
        fputc('\n', stderr);
    }
}

static const char *input_problem(const Node *node, uint32_t index, const bool *defined)
{
    const Node *input = ir_resolve(node->in[index]);
    if (!input->type)
        return "an input has no value";
    bool must_match = node->op == IR_PHI || (node->op >= IR_ADD && node->op <= IR_XOR);
    if ((must_match && input->type != node->type) || (node->op == IR_BRANCH && input->type != node->in[0]->type))
        return "an input has the wrong type";
    if (ir_has(input, OP_FLOATS))
        return NULL;
    const Block *use = node->op == IR_PHI ? node->block->predecessors.items[index] : node->block;
    if (!input->block || !ir_dominates(input->block, use) || (node->op != IR_PHI && !defined[input->id]))
        return "an input does not dominate its use";
    return NULL;
}

static const char *node_problem(const Node *node, const bool *defined)
{
    if (ir_has(node, OP_ENDS_BLOCK) != (node == node->block->last))
        return "a block must end in exactly one terminator";
    if (node->op == IR_PHI &&
        (node->count != node->block->predecessors.count || (node->previous && node->previous->op != IR_PHI)))
        return "a phi is misplaced or has the wrong number of inputs";
    const char *problem = NULL;
    for (uint32_t i = 0; i < node->count && !problem; i++)
        problem = input_problem(node, i, defined);
    return problem;
}

void ir_verify(Compile *c, const char *after_pass)
{
    bool *defined = NEW_ARRAY(&c->arena, bool, c->node_count);
    ir_order_blocks(c);
    FOR_EACH_BLOCK (block, c->ordered)
        FOR_EACH_NODE (node, block) {
            const char *problem = node_problem(node, defined);
            if (problem) {
                ir_dump(c, after_pass);
                fatal("bad IR at v%u in b%u after %s: %s", node->id, block->id, after_pass, problem);
            }
            defined[node->id] = true;
        }
}
