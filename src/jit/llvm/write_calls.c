// Calls, returns and parameters. The IR has already given each value its register or place on the stack, so a
// signature is made up that leads LLVM to the same ones.
#include "jit/llvm/writer.h"
#include "jit/x64/abi.h"

enum { WORD = 8, RESULT_PARTS = INTEGER_RESULT_REGISTERS + VECTOR_RESULT_REGISTERS };

// Integer registers come first, then vector ones, then the words of the stack.
static uint32_t position_of(Location location)
{
    static const uint8_t integers[] = { [RDI] = 0, [RSI] = 1, [RDX] = 2, [RCX] = 3, [R8] = 4, [R9] = 5 };
    if (location.reg == ON_STACK)
        return INTEGER_ARGUMENT_REGISTERS + VECTOR_ARGUMENT_REGISTERS + location.offset / WORD;
    return register_is_vector(location.reg) ? INTEGER_ARGUMENT_REGISTERS + location.reg - XMM0 : integers[location.reg];
}

static uint32_t result_position_of(Location location)
{
    return register_is_vector(location.reg) ? INTEGER_RESULT_REGISTERS + (uint32_t)(location.reg - XMM0)
                                            : (location.reg == RDX) + 2u * (location.reg == RCX);
}

typedef struct {
    IrType type; // IR_VOID if nothing is there
    const char *text;
} Part;

typedef struct {
    Part *parts;
    uint32_t count, integer_count, vector_count; // the last two are of registers
} Parts;

static Parts new_arguments(Writer *w, uint32_t stack_bytes)
{
    uint32_t count = position_of((Location){ ON_STACK, stack_bytes });
    return (Parts){ NEW_ARRAY(&w->c->arena, Part, count), count, INTEGER_ARGUMENT_REGISTERS,
                    VECTOR_ARGUMENT_REGISTERS };
}

static Parts new_results(Writer *w)
{
    return (Parts){ NEW_ARRAY(&w->c->arena, Part, RESULT_PARTS), RESULT_PARTS, INTEGER_RESULT_REGISTERS,
                    VECTOR_RESULT_REGISTERS };
}

// Gives a type to each unused part that has to be passed for a later one to be in its place.
static void pad(Parts *p)
{
    uint32_t stack = p->integer_count + p->vector_count;
    bool is_needed = true;
    for (uint32_t i = p->count; i--;) {
        bool is_vector = i >= p->integer_count && i < stack;
        if (i + 1 == stack || i + 1 == p->integer_count)
            is_needed = !is_vector && p->count > stack;
        is_needed |= p->parts[i].type != IR_VOID;
        if (is_needed && !p->parts[i].type)
            p->parts[i].type = is_vector ? IR_F64 : IR_I64;
    }
}

static const char *list_of(Writer *w, Parts *p, const char *unused)
{
    SCOPED_TEXT(list);
    pad(p);
    for (const Part *part = p->parts; part < p->parts + p->count; part++)
        if (part->type)
            text_format(&list, "%s%s %s", list.length ? ", " : "", type_text(part->type), !unused ? "" : part->text ?: unused);
    return arena_copy_text(&w->c->arena, text_string(&list));
}

static const char *result_type_of(Writer *w, Parts *results)
{
    const char *list = list_of(w, results, NULL);
    return *list ? arena_format(&w->c->arena, "{%s}", list) : "void";
}

static uint32_t member_index(const Parts *results, uint32_t position)
{
    uint32_t index = 0;
    for (uint32_t i = 0; i < position; i++)
        index += results->parts[i].type != IR_VOID;
    return index;
}

static Parts results_of(Writer *w, const Node *ret)
{
    Parts results = new_results(w);
    for (uint32_t i = 0; i < ret->count; i++)
        results.parts[result_position_of(((const Location *)ret->data)[i])] =
            (Part){ ret->in[i]->type, value_text(w, ret->in[i]) };
    return results;
}

// If the method only makes tail calls, their results pass through unseen.
const char *function_result_type(Writer *w)
{
    FOR_EACH_BLOCK (block, w->c->blocks)
        if (block->last->op == IR_RETURN) {
            Parts results = results_of(w, block->last);
            return result_type_of(w, &results);
        }
    return "void";
}

void write_return(Writer *w, const Node *node)
{
    Parts results = results_of(w, node);
    uint32_t index = 0;
    for (const Part *part = results.parts; part < results.parts + results.count; part++)
        if (part->type) {
            put(w, "#r%u = insertvalue %s %s, %s %s, %u", index + 1, w->result_type,
                index ? arena_format(&w->c->arena, "#r%u", index) : "undef", type_text(part->type), part->text, index);
            index++;
        }
    index ? put(w, "ret %s #r%u", w->result_type, index) : put(w, "ret void");
}

// Integer registers take whatever is on the stack, a word at a time.
static bool is_in_words(const Node *value, Location location)
{
    return location.reg == ON_STACK && !ir_is_integer(value->type);
}
static IrType word_type(const Node *value) { return value->type == IR_F32 ? IR_I32 : IR_I64; }

void write_parameters(Writer *w, Text *list)
{
    Parts p = new_arguments(w, w->c->incoming_stack_bytes);
    for (const Node *node = w->c->blocks.items[0]->first; node->op == IR_RECEIVE; node = node->next) {
        Location location = location_unpack(node->imm);
        Part *part = &p.parts[position_of(location)];
        if (!is_in_words(node, location))
            *part = (Part){ node->type, value_text(w, node) };
        for (uint32_t i = 0; is_in_words(node, location) && i < 1u + (node->type == IR_V128); i++)
            part[i] = (Part){ word_type(node), arena_format(&w->c->arena, "%%v%u.%u", node->id, i) };
    }
    text_add(list, list_of(w, &p, ""));
}

void write_received_parameters(Writer *w)
{
    for (w->node = w->c->blocks.items[0]->first; w->node->op == IR_RECEIVE; w->node = w->node->next) {
        if (!is_in_words(w->node, location_unpack(w->node->imm)))
            continue;
        if (w->node->type == IR_V128)
            put(w, "#low = insertelement $t undef, i64 $d.0, i32 0\n$d = insertelement $t #low, i64 $d.1, i32 1");
        else
            put(w, "$d = bitcast %s $d.0 to $t", type_text(word_type(w->node)));
    }
    w->node = NULL;
}

static const char *arguments_of(Writer *w, const Node *node)
{
    const CallSite *call = node->data;
    Parts p = new_arguments(w, call->stack_bytes);
    for (uint32_t i = 0; i < call->argument_count; i++) {
        const Node *value = node->in[i];
        Part *part = &p.parts[position_of(call->locations[i])];
        *part = (Part){ value->type, value_text(w, value) };
        for (uint32_t word = 0; is_in_words(value, call->locations[i]) && word < 1u + (value->type == IR_V128);
             word++) {
            part[word] = (Part){ word_type(value), arena_format(&w->c->arena, "#a%u.%u", i, word) };
            if (value->type == IR_V128)
                put(w, "%s = extractelement <2 x i64> %s, i32 %u", part[word].text, value_text(w, value), word);
            else
                put(w, "%s = bitcast %s %s to %s", part->text, type_text(value->type), value_text(w, value),
                    type_text(part->type));
        }
    }
    return list_of(w, &p, "undef");
}

// Its line says which handlers protect it, so it must not be merged with another.
static void call(Writer *w, const char *result, const char *callee, const char *arguments, const char *attributes)
{
    put(w, "%s%snotail call %s(%s) nomerge %s$L", result ?: "", result ? " = " : "", callee, arguments, attributes);
}

// Slots change only as code is replaced, and any of their values will do.
static const char *load_slot(Writer *w, const void *slot)
{
    put(w, "%%l%u = load volatile ptr, ptr inttoptr (i64 %u to ptr)" RUNTIME_MEMORY, ++w->last_label, address32(slot));
    return arena_format(&w->c->arena, "%%l%u", w->last_label);
}

static void throw_if_pending(Writer *w)
{
    put(w, "#pending = load volatile i64, %s\n#clear = icmp eq i64 #pending, 0", CONTEXT(w, pending));
    throw_unless(w, "#clear", ERROR_THROWN);
}

static void call_stub(Writer *w, const char *result, Helper stub, const char *first, const char *second,
                      const char *function)
{
    call(w, result, arena_format(&w->c->arena, "preserve_allcc i64 %s", load_slot(w, helper_slot(stub))),
         arena_format(&w->c->arena, "i64 %s, i64 %s, ptr %s", first, second, function), "");
}

void call_slowly(Writer *w, const char *result, Helper helper, const char *first, const char *second)
{
    call_stub(w, result, HELPER_TOP_SLOW_CALL, first, second, load_slot(w, helper_slot(helper)));
}

void call_lookup(Writer *w, const char *result, const char *type, const char *key)
{
    call_stub(w, result, HELPER_TOP_LOOKUP, type, key, "undef");
}

void call_fatally(Writer *w, Helper helper, int argument)
{
    call(w, NULL, arena_format(&w->c->arena, "void %s", load_slot(w, helper_slot(helper))),
         arena_format(&w->c->arena, "i32 %d", argument), "noreturn cold");
    put(w, "unreachable");
}

static void throw_unless_noted(Writer *w, const char *condition, ErrorKind kind, const char *notes)
{
    uint32_t failure = ++w->last_label, success = ++w->last_label;
    put(w, "br i1 %s, label %%l%u, label %%l%u" LIKELY_FIRST "%s\nl%u:", condition, success, failure, notes, failure);
    call_fatally(w, kind == ERROR_THROWN ? HELPER_THROW_PENDING : HELPER_THROW_KIND, kind);
    put(w, "l%u:", success);
}

void throw_unless(Writer *w, const char *condition, ErrorKind kind) { throw_unless_noted(w, condition, kind, ""); }

// LLVM may leave the test to the next access, and then tells where to go if that faults.
void throw_if_null(Writer *w, const Node *pointer)
{
    const char *test = arena_format(&w->c->arena, "%%l%u", ++w->last_label);
    put(w, "%s = icmp ne %s %s, 0", test, type_text(pointer->type), value_text(w, pointer));
    throw_unless_noted(w, test, ERROR_NULL_REFERENCE, w->is_in_filter ? "" : ", !make.implicit !{}");
}

static const char *target_of(Writer *w, const Node *node)
{
    const CallSite *site = node->data;
    if (site->slot)
        return load_slot(w, site->slot);
    put(w, "#target = inttoptr i64 %s to ptr", value_text(w, node->in[site->argument_count]));
    if (!site->is_through_memory)
        return "#target";
    put(w, "#place = getelementptr i8, ptr #target, i64 %d\n#code = load ptr, ptr #place" RUNTIME_MEMORY,
        site->target_offset);
    return "#code";
}

void write_call(Writer *w, const Node *node)
{
    const CallSite *site = node->data;
    const char *arguments = arguments_of(w, node), *target = target_of(w, node);
    if (node->op == IR_TAIL_CALL)
        return text_equal(w->result_type, "void")
                   ? put(w, "musttail call tailcc void %s(%s)$L\nret void", target, arguments)
                   : put(w, "#r = musttail call tailcc %s %s(%s)$L\nret %s #r", w->result_type, target, arguments,
                         w->result_type);
    Parts results = new_results(w);
    for (const Node *value = node->next; value->op == IR_RECEIVE; value = value->next)
        results.parts[result_position_of(location_unpack(value->imm))].type = value->type;
    const char *type = result_type_of(w, &results);
    call(w, node->next->op == IR_RECEIVE ? "#r" : NULL,
         arena_format(&w->c->arena, "%s %s %s", site->is_native ? "" : "tailcc", type, target), arguments, "");
    for (const Node *value = node->next; value->op == IR_RECEIVE; value = value->next)
        put(w, "%s = extractvalue %s #r, %u", value_text(w, value), type,
            member_index(&results, result_position_of(location_unpack(value->imm))));
    if (site->may_leave_exception)
        throw_if_pending(w);
}
