// Writes the IR as LLVM assembly. Shared by the files that do so.
#pragma once
#include "base/text.h"
#include "jit/ir.h"
#include "vm/thread.h"

// Fails for a method that only the x64 back end can compile.
bool llvm_write_module(Compile *c, Text *out);

typedef struct {
    Compile *c;
    Text *out;
    const Node *node; // the one being written
    uint32_t last_label, scope;
    const char *result_type;
    const bool *is_pinned; // by node id
    bool is_in_filter;
} Writer;

// One line, for the current node. After printf's conversions:
//   $d  its value      $t  its type      $0 to $9  its inputs      $s  the type of its first input
//   #x  a temporary or label of its own, named x; ^x defines such a label
//   $$  a dollar sign
//   $L  says which site the instruction belongs to
PRINTF(2) void put(Writer *w, const char *format, ...);
// These give text that lasts as long as the compilation.
const char *type_text(IrType type);
const char *value_text(Writer *w, const Node *node);
static inline const char *scalar_extension(Scalar scalar)
{
    return scalar == SCALAR_I8 || scalar == SCALAR_I16 ? "sext" : "zext";
}
// A pointer to a member of the thread's context, with its type.
const char *context_text(Writer *w, int32_t offset);
#define CONTEXT(w, member) context_text(w, CONTEXT_OFFSET(member))

// write_calls.c
// Goes on if the condition, an i1, is true.
void throw_unless(Writer *w, const char *condition, ErrorKind kind);
void throw_if_null(Writer *w, const Node *pointer);
// Each keeps every register, and leaves an i64 in the temporary `result`.
void call_slowly(Writer *w, const char *result, Helper helper, const char *first, const char *second);
void call_lookup(Writer *w, const char *result, const char *type, const char *key);
void call_fatally(Writer *w, Helper helper, int argument);
void write_call(Writer *w, const Node *node);
void write_return(Writer *w, const Node *node);
const char *function_result_type(Writer *w);
void write_parameters(Writer *w, Text *list);
void write_received_parameters(Writer *w);

// write_values.c
void write_value(Writer *w, const Node *node);
// Leaves the i1 in #c.
void write_condition(Writer *w, const Node *node);

// write_memory.c
void write_memory(Writer *w, const Node *node);
void write_alias_classes(Writer *w);
// What the runtime keeps to itself, and the words of an object that never change.
#define RUNTIME_MEMORY ", !tbaa !10"
#define FIXED_MEMORY ", !tbaa !11"
#define LIKELY_FIRST ", !prof !4"
#define LIKELY_SECOND ", !prof !5"

// write_runtime.c
void write_runtime(Writer *w, const Node *node);
// These three bracket two paths, of which #ok chooses the first. That leaves its result in #quick, and the other in
// #late.
void begin_fast_path(Writer *w);
void begin_slow_path(Writer *w);
void end_paths(Writer *w);
void write_poll(Writer *w);

// pins.c
// The values to keep in the frame, lest LLVM keep only a pointer to outside their objects.
const bool *find_pins(Compile *c);
